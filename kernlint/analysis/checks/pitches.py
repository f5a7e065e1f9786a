"""What an address leaves to the host, when it is built from arguments that nothing states.

In `row * pitch + column`, the host picks `pitch` so that rows do not overlap. So two accesses can meet only
if they agree on `row`, which is the *coordinate* of that pitch. Reading that off the address spares the
solver most questions about strided data.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

from kernlint.analysis.symbolic.expressions import (
    ARGUMENT,
    GRID,
    MACRO,
    ZERO,
    AffineExpr,
    Symbol,
    plus,
    symbols_in,
    times,
)
from kernlint.analysis.symbolic.trace import Event
from kernlint.analysis.symbolic.vectors import extremes

Pitch = tuple[Symbol, ...]  # a product of arguments and macros


def is_laid_out_by_host(offset: AffineExpr) -> bool:
    """Whether only particular arguments make sense of an address, so that no guess at them is fair.

    That is so if an argument is read as a table of bits, as in `pattern >> row & 1`, or if arguments split
    an id into several coordinates, as in `id / width` with `id % width`.
    """
    if not offset.sources & (ARGUMENT | MACRO):
        return False
    operations = [each for each in symbols_in(offset) if each.op in ("shr", "div", "rem")]
    splits = [each for each in operations if _follows_ids(each.args[0]) and _is_setting(each.args[1])]
    return len(splits) > 1 or any(
        each.op == "shr" and _is_setting(each.args[0]) and _follows_ids(each.args[1]) for each in operations
    )


def separated_dimensions(
    a: Event, b: Event, stated: Collection[Symbol], coordinates: Callable[[Event], dict[Pitch, AffineExpr]]
) -> set[int]:
    """The dimensions in which a pitch keeps the accesses of different groups apart.

    The `stated` arguments are not the host's free choice. `coordinates` is a cache of `coordinates_of`.
    """
    ours, theirs = coordinates(a), coordinates(b)
    found = set()
    for pitch, first in ours.items():
        second = theirs.get(pitch, ZERO)
        if len(first.terms) != 1 or first.terms != second.terms or any(each in stated for each in pitch):
            continue
        (group, step), gap = first.terms[0], second.constant - first.constant
        low, high = extremes(first.vector, a.active.may_mask)
        other_low, other_high = extremes(second.vector, b.active.may_mask)
        if group.is_group_id and max(gap + other_high - low, high - other_low - gap) < abs(step):
            found.add(group.attr[1])
    return found


def coordinates_of(access: Event) -> dict[Pitch, AffineExpr]:
    coordinates: dict[Pitch, AffineExpr] = {}
    for symbol, factor in access.offset.terms:
        factors = list(_factors(symbol))
        pitch = [each for each in factors if _is_setting(each.expr)]
        rest = [each for each in factors if each not in pitch]
        if pitch:
            coordinate = AffineExpr(1) if not rest else rest[0].expr if len(rest) == 1 else symbol.expr
            if len(rest) == 1 and rest[0].op == "lanes":
                coordinate = AffineExpr(0, rest[0].attr)
            key = tuple(sorted(pitch, key=lambda each: each.serial))
            coordinates[key] = plus(coordinates.get(key, ZERO), times(coordinate, factor))
    return coordinates


def _factors(symbol: Symbol) -> Iterator[Symbol]:
    if symbol.op == "mul" and symbol.type.kind == "int" and all(arg.symbol for arg in symbol.args):
        for arg in symbol.args:
            yield from _factors(arg.symbol)
    else:
        yield symbol


def _is_setting(expr: AffineExpr) -> bool:
    """Whether it depends on arguments or macros, and on nothing else."""
    return bool(expr.sources) and not expr.sources & ~(ARGUMENT | MACRO) and not expr.varying


def _follows_ids(expr: AffineExpr) -> bool:
    return expr.varying or bool(expr.sources & GRID)
