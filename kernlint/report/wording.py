"""The rows and sentences that the text report and the HTML page share."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from kernlint.hw.occupancy import wave_shape
from kernlint.hw.wording import describe_limiters, register_word, unit_word
from kernlint.report.explanation import Explanation, GpuFigures, Recommendation, Variable
from kernlint.result import Place
from kernlint.rules.shared.peak import Live
from kernlint.wording import counted, dimensions_of, format_size, listed

UNKNOWN = "unknown"
_MOST_LIVE = 6  # names that are listed at the peak
_IF_ROOM = ", if the `__local` arguments leave room"
_KINDS_OF_BOUND = dict.fromkeys(("local memory", "L1 cache", "L2 cache"), "memory") | {
    "group starts": "latency"
}


def title_of(kernel: Explanation) -> str:
    build = build_of(kernel)
    return f"{kernel.name} ({build})" if build else kernel.name


def build_of(kernel: Explanation) -> str:
    """What tells this build of the kernel from the others in the report."""
    parts = [" ".join(f"-D{each}" for each in kernel.defines)]
    if kernel.differs_by_program:
        parts.append(f"built in {listed(kernel.programs, most=2)}")
    return ", ".join(filter(None, parts))


def group_of(kernel: Explanation) -> str | None:
    sizes = dict.fromkeys(format_size(on.local_size) for on in kernel.targets if on.local_size)
    return f"groups of {listed(list(sizes), last='or')}" if sizes else None


def launch_of(kernel: Explanation) -> str:
    group, depth = group_of(kernel) or "no group size given", kernel.nesting_depth
    return group + (f", branches and loops nested {depth} deep" if depth else "")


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

    yield from row("Local memory", local_memory_of)
    yield from details(lambda on: on.local_variables)
    yield from row("Registers", _registers)
    yield from row("Scalar registers", lambda on: on.demand.scalar_registers)
    yield from row("Scratch", lambda on: bytes_of(on.scratch_bytes))
    yield from details(lambda on: on.scratch_arrays)
    yield from row("FCStacks", lambda on: on.demand.control_stack)
    yield from row("Group size", group_size_of)
    yield from row("Wave", _wave)
    yield from row("Groups per unit", _groups_per_unit)
    yield from row("Occupancy", _occupancy_in_waves)
    yield from row("Limited by", limiter_of)
    yield from row("Speed bound by", bound_of)


def remarks(kernel: Explanation) -> Iterator[tuple[str, str]]:
    """Labelled sentences about a kernel. GPUs that get the same sentence are named together."""
    topics: dict[str, Callable[[GpuFigures], str | None]] = {
        "Next step": lambda on: on.next_step and on.next_step + _IF_ROOM * on.lacks_arguments,
        "Room for arguments": _room,
        "Register peak": lambda on: peak_sentence(kernel, on),
        "Copies": copies_sentence,
        "Deepest nesting": lambda on: _where(kernel, on.deepest) if on.deepest else None,
        "Spread": _spread,
    }
    if kernel.gap:
        yield "Incomplete", kernel.gap
    if kernel.launches > 1:
        yield "Launches", f"these figures are for the largest of {kernel.launches} recorded launches"
    for label, say in topics.items():
        said: dict[str, list[str]] = {}
        for target in kernel.targets:
            if text := say(target):
                said.setdefault(text, []).append(target.name)
        for text, names in said.items():
            yield label, text if len(names) == len(kernel.targets) else f"{', '.join(names)}: {text}"
    for choice in kernel.recommended:
        yield "Sizes to try", _recommendation(kernel, choice)
    for constraint in kernel.constraints:
        yield "Size limits", constraint


def local_memory_of(on: GpuFigures) -> str:
    size = on.demand.local_bytes
    if size is None or not on.lacks_arguments:
        return bytes_of(size)
    return f"{size} B + arguments" if size else "set by the host"


def group_size_of(on: GpuFigures) -> str:
    return format_size(on.group_shape) + ("" if on.local_size else " (assumed)")


def occupancy_of(on: GpuFigures) -> str:
    """A percentage, which is only an upper bound while the size of a `__local` argument is unknown."""
    if on.cannot_launch:
        return "may not launch" if _launches_with_fewest_registers(on) else "cannot launch"
    return f"{_at_most(on)}{on.occupancy.fraction:.0%}" if on.occupancy else UNKNOWN


def limiter_of(on: GpuFigures) -> str | None:
    now = on.occupancy
    if on.group_is_too_large:
        return "group size"
    if now is None:
        return None
    known = describe_limiters(now).replace("the ", "") if now.fraction < 1 else ""
    if on.lacks_arguments and not on.cannot_launch and "local memory" not in known:
        return f"{known}, perhaps local memory" if known else "perhaps local memory"
    return known or "nothing"


def bound_of(on: GpuFigures) -> str | None:
    """Memory, arithmetic or latency, with the part that is meant."""
    if on.limit is None:
        return None
    kind = _KINDS_OF_BOUND.get(on.limit, on.limit)
    return ("probably " if on.limit_is_guessed else "") + (
        kind if kind == on.limit else f"{kind} ({on.limit})"
    )


def bytes_of(size: int | None) -> str:
    return UNKNOWN if size is None else f"{size} B"


def _size(variable: Variable) -> str:
    return variable.unknown if variable.size is None else bytes_of(variable.size)


def _registers(on: GpuFigures) -> str:
    if on.registers is None:
        return UNKNOWN
    found, word = on.registers, register_word(on.demand.gpu)
    count = str(found.estimate) if word == "register" else counted(found.estimate, word)
    if found.source == "measured":
        return f"{count} (measured)"
    return f"{count} ({found.low} to {found.high}{', calibrated' if found.source == 'calibrated' else ''})"


def _wave(on: GpuFigures) -> str:
    size, lanes = on.group_shape, on.demand.lanes
    if min(size) < 1 or size[1:] == (1, 1):
        return f"{lanes} lanes"
    shape = wave_shape(size, lanes)[: dimensions_of(size)]
    return f"{lanes} lanes, as {'x'.join(map(str, shape))}"


def _at_most(on: GpuFigures) -> str:
    return "at most " if on.lacks_arguments else ""


def _launches_with_fewest_registers(on: GpuFigures) -> bool:
    if on.group_is_too_large or on.registers is None:
        return False
    return on.demand.using("registers", on.registers.low).occupancy().groups_per_unit > 0


def _groups_per_unit(on: GpuFigures) -> str | None:
    if on.occupancy is None or on.cannot_launch:
        return None
    return f"{_at_most(on)}{on.occupancy.groups_per_unit}"


def _occupancy_in_waves(on: GpuFigures) -> str:
    if on.occupancy is None or on.cannot_launch:
        return occupancy_of(on)
    return f"{occupancy_of(on)} ({on.occupancy.waves_per_unit} of {on.demand.gpu.wave_slots} waves)"


def _recommendation(kernel: Explanation, choice: Recommendation) -> str:
    gpus: dict[str, list[str]] = {}
    for on in kernel.targets:
        if fraction := choice.fractions.get(on.name):
            gpus.setdefault(f"{_at_most(on)}{fraction:.0%}", []).append(on.name)
    gives = "; ".join(f"{occupancy} on {listed(names)}" for occupancy, names in gpus.items())
    refused = listed([name for name, fraction in choice.fractions.items() if not fraction])
    clauses = [gives and f"gives {gives}", refused and f"does not fit on {refused}"]
    return f"{format_size(choice.size)} {', but '.join(filter(None, clauses))}".rstrip()


def _room(on: GpuFigures) -> str | None:
    if not on.lacks_arguments or not on.occupancy or not on.occupancy.groups_per_unit:
        return None
    most = on.demand.most("local-memory", on.occupancy.groups_per_unit, on.demand.gpu.local_per_group)
    room = max(0, most - on.demand.amount("local-memory") - on.demand.local_reserve)
    return f"the `__local` arguments can take {room} bytes before occupancy falls"


def _where(kernel: Explanation, place: Place) -> str:
    return f"line {place.line}" if place.file == kernel.place.file else f"{place.file}:{place.line}"


def peak_sentence(kernel: Explanation, on: GpuFigures) -> str | None:
    if on.peak is None:
        return None
    live = listed([_live(each) for each in on.peak.live], most=_MOST_LIVE)
    return _where(kernel, on.peak.place) + (f" holds {live}" if live else "")


def _live(live: Live) -> str:
    name = f"`{live.name}`" if live.name.isidentifier() else live.name
    helpers = listed([f"`{each}`" for each in live.helpers], most=2, last="or")
    return f"{name}{helpers and f' in {helpers}'} ({counted(live.words, 'word')})"


def copies_sentence(on: GpuFigures) -> str | None:
    """Why a variable holds more words at the peak than its type has."""
    copied = [each for each in on.peak.live[:_MOST_LIVE] if each.has_copies] if on.peak else []
    if not copied:
        return None
    sizes = listed([f"one `{each.name}` is {counted(each.declared_words or 0, 'word')}" for each in copied])
    return (
        f"{sizes}, but several copies are live at once, because each unrolled iteration, "
        "inlined call and assignment makes a new one"
    )


def _spread(on: GpuFigures) -> str | None:
    if on.spread is None:
        return None
    groups, units, resident = on.spread
    over = f"{counted(groups, 'group')} over {counted(units, unit_word(on.demand.gpu))}"
    at_once, caveat = units * resident, _IF_ROOM * on.lacks_arguments
    if groups > at_once:
        rounds, last = -(-groups // at_once), (groups - 1) % at_once + 1
        fill = f"the last is {last / at_once:.0%} full"
        return f"{over} run {at_once} at a time, in {rounds} rounds; {fill}{caveat}"
    each, more = divmod(groups, units)
    shares = [(more, each + 1), (units - more, each)]
    parts = [
        f"{count} with {counted(share, 'group')}" if share else f"{count} idle"
        for count, share in shares
        if count
    ]
    return f"{over}: {listed(parts)}; each could hold {_at_most(on)}{resident}"
