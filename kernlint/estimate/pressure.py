"""Where the registers go: the peak, the variables that are live there, and the count on each line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cache, partial

from kernlint.estimate.backend.operations import BROADCAST, SCALAR, Op
from kernlint.estimate.profile import Profile
from kernlint.estimate.usage import Allocation, Pressure
from kernlint.grammar import ast
from kernlint.grammar.places import place_of
from kernlint.ir.nodes import Located, Value

_NAME_REACH = 8  # operands to follow in search of a name
_USERS = {"async_copy": "the copy"}


def pressure(
    profile: Profile,
    estimate: int,
    arrays: tuple[Allocation, ...],
    has_scalar_unit: bool,
) -> Pressure:
    """The counts by line are scaled so that the peak shows `estimate`."""
    peak = _peak(profile)
    live: Counter[str] = Counter()
    for op in profile.schedule.results:
        if op.last < peak.first <= op.first and op.bank <= (BROADCAST if has_scalar_unit else SCALAR):
            live[_name(op)] += op.size
    if peak.temporaries and isinstance(peak.source, Value):
        user = peak.source.attr if peak.source.op == "math" else _USERS.get(peak.source.op, "the division")
        live[f"temporaries of {user}"] = peak.temporaries
    for buffer, size in arrays:
        live[buffer.name] += size or 0
    words = tuple((name, -(-size // 4)) for name, size in live.most_common() if size)
    return Pressure(peak.source, words, cache(partial(_by_line, profile, estimate)))


def _peak(profile: Profile) -> Op:
    """Of the steps at the peak, the first that computes something."""
    steps = range(profile.peak_step, -1, -1)
    at_peak = (profile.schedule.order[step] for step in steps if profile.by_step[step] == profile.needed)
    computing = (op for op in at_peak if isinstance(op.source, Value) and op.source.op != "phi")
    return next(computing, profile.schedule.order[profile.peak_step])


def _name(op: Op) -> str:
    value = op.source
    for _ in range(_NAME_REACH):
        if not isinstance(value, Value):
            break
        if value is op.source and value.name:
            return value.name
        if value.op == "address":
            loaded = op.source.op != "offset"
            return f"{'values from' if loaded else 'addresses in'} {value.attr.name}"
        if value.op not in ("offset", "load", "part"):
            break
        value = value.args[0]
    return "intermediate results"


def _by_line(profile: Profile, estimate: int) -> dict[tuple[str, int], int]:
    most: dict[tuple[int, int], tuple[float, Located]] = {}
    for op, words in zip(profile.schedule.order[1:], profile.by_step[1:], strict=True):
        key = id(op.source.origin), id(op.source.frame)
        if isinstance(op.source, Value) and (key not in most or words > most[key][0]):
            most[key] = words, op.source
    lines: dict[tuple[str, int], int] = {}
    line_of = cache(_line_of)
    for words, item in most.values():
        count = max(1, round(estimate * (1 + words) / (1 + profile.needed)))
        for line in map(line_of, _origins(item)):
            lines[line] = max(count, lines.get(line, 0))
    return lines


def _origins(item: Located) -> Iterator[ast.Node]:
    """The instruction's own source, and the calls that it was inlined through."""
    yield item.origin
    frame = item.frame
    while frame:
        yield frame.call
        frame = frame.caller


def _line_of(node: ast.Node) -> tuple[str, int]:
    place = place_of(node)
    return place.file, place.line
