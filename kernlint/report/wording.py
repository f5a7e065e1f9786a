"""The rows and sentences that the text report and the HTML page share."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from kernlint.hw.occupancy import wave_shape
from kernlint.hw.wording import describe_limiters, register_word, unit_word
from kernlint.report.explanation import Explanation, GpuFigures, Variable
from kernlint.result import Place
from kernlint.wording import counted, format_size, listed

UNKNOWN = "unknown"
_KINDS_OF_BOUND = dict.fromkeys(("local memory", "L1 cache", "L2 cache"), "memory") | {
    "group starts": "latency"
}


def title_of(kernel: Explanation) -> str:
    return (
        f"{kernel.name} ({' '.join('-D' + each for each in kernel.defines)})"
        if kernel.defines
        else kernel.name
    )


def launch_of(kernel: Explanation) -> str:
    size = f"groups of {format_size(kernel.local_size)}" if kernel.local_size else "no group size given"
    return size if kernel.nesting_depth is None else f"{size}, nesting depth {kernel.nesting_depth}"


def figures(kernel: Explanation) -> Iterator[list[str]]:
    """A label and a cell for each GPU. A label that starts with a space details the one above it."""

    def row(label: str, cell: Callable[[GpuFigures], object]) -> Iterator[list[str]]:
        cells = [cell(target) for target in kernel.targets]
        if any(each is not None for each in cells):
            yield [label, *("-" if each is None else str(each) for each in cells)]

    def details(variables: Callable[[GpuFigures], tuple[Variable, ...]]) -> Iterator[list[str]]:
        sizes = [{each.name: _size(each) for each in variables(target)} for target in kernel.targets]
        for name in dict.fromkeys(name for by_name in sizes for name in by_name):
            yield [f"  {name}", *(by_name.get(name, "-") for by_name in sizes)]

    yield from row(
        "Local memory", lambda on: _bytes(on.demand.local_bytes) + " + arguments" * on.lacks_arguments
    )
    yield from details(lambda on: on.local_variables)
    yield from row("Registers", _registers)
    yield from row("Scalar registers", lambda on: on.demand.scalar_registers)
    yield from row("Scratch", lambda on: _bytes(on.scratch_bytes))
    yield from details(lambda on: on.scratch_arrays)
    yield from row("FCStacks", lambda on: on.demand.control_stack)
    yield from row("Wave", lambda on: _wave(kernel, on))
    yield from row(
        "Assumed group", lambda on: on.demand.group_size if on.occupancy and not kernel.local_size else None
    )
    yield from row("Groups per unit", lambda on: on.occupancy and on.occupancy.groups_per_unit)
    yield from row("Occupancy", _occupancy)
    yield from row(
        "Limited by", lambda on: on.occupancy and describe_limiters(on.occupancy).replace("the ", "")
    )
    yield from row("Speed bound by", bound_of)


def remarks(kernel: Explanation) -> Iterator[tuple[str, str]]:
    """Labelled sentences about a kernel. GPUs that get the same sentence are named together."""
    topics: dict[str, Callable[[GpuFigures], str | None]] = {
        "Next step": lambda on: on.next_step,
        "Room for arguments": _room,
        "Register peak": lambda on: _peak(kernel, on),
        "Deepest nesting": lambda on: _where(kernel, on.deepest) if on.deepest else None,
        "Spread": _spread,
    }
    if kernel.gap:
        yield "Incomplete", kernel.gap
    for label, say in topics.items():
        said: dict[str, list[str]] = {}
        for target in kernel.targets:
            if text := say(target):
                said.setdefault(text, []).append(target.name)
        for text, names in said.items():
            yield label, text if len(names) == len(kernel.targets) else f"{', '.join(names)}: {text}"
    for size, fractions in kernel.recommended:
        gives = listed([f"{fraction:.0%} on {name}" for name, fraction in fractions.items()])
        yield "Group sizes", f"{format_size(size)} gives {gives}" if gives else format_size(size)
    for constraint in kernel.constraints:
        yield "Size limits", constraint


def bound_of(on: GpuFigures) -> str | None:
    """Memory, arithmetic or latency, with the part that is meant."""
    if on.limit is None:
        return None
    kind = _KINDS_OF_BOUND.get(on.limit, on.limit)
    return ("probably " if on.limit_is_guessed else "") + (
        kind if kind == on.limit else f"{kind} ({on.limit})"
    )


def _bytes(size: int | None) -> str:
    return UNKNOWN if size is None else f"{size} B"


def _size(variable: Variable) -> str:
    return variable.unknown if variable.size is None else _bytes(variable.size)


def _registers(on: GpuFigures) -> str:
    if on.registers is None:
        return UNKNOWN
    found, word = on.registers, register_word(on.demand.gpu)
    count = str(found.estimate) if word == "register" else counted(found.estimate, word)
    if found.source == "measured":
        return f"{count} (measured)"
    return f"{count} ({found.low} to {found.high}{', calibrated' if found.source == 'calibrated' else ''})"


def _wave(kernel: Explanation, on: GpuFigures) -> str:
    size, lanes = kernel.local_size, on.demand.lanes
    shape = (
        f", as {format_size(wave_shape(size, lanes))}"
        if size and min(size) > 0 and size[1:] != (1, 1)
        else ""
    )
    return f"{lanes} lanes{shape}"


def _occupancy(on: GpuFigures) -> str:
    now = on.occupancy
    if now is None or not now.groups_per_unit:
        return UNKNOWN if now is None else "cannot launch"
    bound = "at most " if on.lacks_arguments else ""
    return f"{bound}{now.fraction:.0%} ({now.waves_per_unit} of {on.demand.gpu.wave_slots} waves)"


def _room(on: GpuFigures) -> str | None:
    if not on.lacks_arguments or not on.occupancy or not on.occupancy.groups_per_unit:
        return None
    most = on.demand.most("local-memory", on.occupancy.groups_per_unit, on.demand.gpu.local_per_group)
    room = max(0, most - on.demand.amount("local-memory") - on.demand.local_reserve)
    return f"{room} more bytes of local memory keep this occupancy"


def _where(kernel: Explanation, place: Place) -> str:
    return f"line {place.line}" if place.file == kernel.place.file else f"{place.file}:{place.line}"


def _peak(kernel: Explanation, on: GpuFigures) -> str | None:
    if on.peak is None:
        return None
    live = listed([f"{name} ({words})" for name, words in on.peak.live], most=8)
    return _where(kernel, on.peak.place) + (f"; live there, in 32-bit words: {live}" if live else "")


def _spread(on: GpuFigures) -> str | None:
    if on.spread is None:
        return None
    groups, units, resident = on.spread
    over = f"{counted(groups, 'group')} over {counted(units, unit_word(on.demand.gpu))}"
    at_once = units * resident
    if groups > at_once:
        rounds, last = -(-groups // at_once), (groups - 1) % at_once + 1
        return f"{over}, {at_once} at a time: {rounds} rounds, the last {last / at_once:.0%} full"
    each, more = divmod(groups, units)
    shares = [(more, each + 1), (units - more, each)]
    parts = [f"{count} with {share}" if share else f"{count} idle" for count, share in shares if count]
    return f"{over}: {listed(parts)}, of the {resident} that each could hold"
