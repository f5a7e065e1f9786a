"""What the rules on synchronisation and memory share: a kernel's faults, with their witnesses in words."""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analysis.checks.base import Accessor, Fault, Kind
from kernlint.analysis.checks.verdict import Verdict, verdict
from kernlint.analysis.symbolic.expressions import GRID, TRIP
from kernlint.analysis.symbolic.substitution import OTHER_GROUP
from kernlint.analysis.symbolic.trace import Event, Setup
from kernlint.grammar.assumptions import assumptions_about
from kernlint.grammar.unit import Assumption
from kernlint.ir.places import place, trail
from kernlint.result import Related, Severity
from kernlint.rules.base import KernelContext
from kernlint.rules.shared.naming import coordinates, element, input_name, work_item
from kernlint.rules.shared.resources import buffer_place
from kernlint.rules.shared.size_advice import allows_smaller_last_group
from kernlint.wording import format_size, listed

_VERBS = {
    "load": "reads",
    "store": "writes",
    "atomic": "atomically updates",
    "copy-from": "reads",
    "copy-to": "writes",
}


def verdict_on(context: KernelContext) -> Verdict:
    wave = max((target.gpu.wave for target in context.targets), default=32)
    may_be_ragged = any(allows_smaller_last_group(context, target.gpu) for target in context.targets)
    launch = context.launch._replace(local_size=context.local_size)
    return context.facts.get(verdict, launch, wave, may_be_ragged)


def assumed_undefined(context: KernelContext) -> list[Assumption]:
    return assumptions_about(context.program.unit, [context.kernel.function, *context.kernel.callees])


def witnesses(context: KernelContext, kind: Kind) -> list[Witness]:
    """There are none if an `#if` took as undefined a macro that the code needs, since no host builds that."""
    found = verdict_on(context)
    if found.faults and any(each.needed for each in assumed_undefined(context)):
        return []
    return [
        Witness(context, fault, setup, found.guessed) for fault, setup in found.faults if fault.kind == kind
    ]


class Witness:
    """One fault of a kernel, in words. It was found in the group of `setup`, whose size may be `guessed`."""

    def __init__(self, context: KernelContext, fault: Fault, setup: Setup, guessed: bool) -> None:
        self.context = context
        self.fault = fault
        self.setup = setup
        self.guessed = guessed
        self.event = fault.accessor.event
        self.place = place(self.event.item)

    @property
    def severity(self) -> Severity:
        return (
            "error" if self.fault.certain and not self.guessed and self.context.kernel.complete else "warning"
        )

    @property
    def element(self) -> str:
        buffer = self.event.buffer
        assert buffer is not None
        if self.fault.relative:
            return f"an element of `{buffer.name}`"
        return element(buffer, self.fault.offset, self.event.size)

    def who(self, accessor: Accessor) -> str:
        if accessor.event.kind.startswith("copy"):
            return "an asynchronous copy"
        name = work_item(self.setup.size, accessor.lane)
        groups = [each.group for each in (self.fault.accessor, self.fault.other) if each and each.group]
        rank = max((1 + index for group in groups for index in range(3) if group[index]), default=1)
        return f"{name} of group {coordinates(accessor.group, rank)}" if accessor.group else name

    def does(self, accessor: Accessor) -> str:
        """As in `work-item 3 writes`."""
        return f"{self.who(accessor)} {_VERBS[accessor.event.kind]}"

    def conflict(self) -> str:
        """Both sides of a race, as seen from the later access."""
        accessor, other = self.fault.accessor, self.fault.other
        assert other is not None
        first = f"{self.does(accessor)} {self.element}"
        if other.event is accessor.event:
            return f"{first}, and {self.does(other)} another value to it"
        return (
            f"{first}, which {self.does(other)} at {self.line_of(other)}{_when(other.event, accessor.event)}"
        )

    def line_of(self, accessor: Accessor) -> str:
        there = place(accessor.event.item)
        return f"line {there.line}" + ("" if there.file == self.place.file else " of another file")

    def notes(self) -> tuple[Related, ...]:
        """The calls and macros that lead to the access, then the other access with its own."""
        other, notes = self.fault.other, list(trail(self.event.item))
        if other and other.event is not self.event:
            notes += Related(place(other.event.item), f"{self.does(other)} it here"), *trail(other.event.item)
        return tuple(dict.fromkeys(notes))

    def declaration(self) -> tuple[Related, ...]:
        buffer = self.event.buffer
        return (
            (Related(buffer_place(self.context, buffer), f"`{buffer.name}` is declared here"),)
            if buffer
            else ()
        )

    @property
    def _depends_on_guessed_size(self) -> bool:
        fault, offset = self.fault, self.event.offset
        any_size = fault.untouched or (fault.kind == "bounds" and bool(offset.terms) and not offset.vector)
        return self.guessed and not any_size

    def circumstances(self) -> str:
        """The group size unless it is the launch's, and every input that the witness needs."""
        parts = list(self._circumstances())
        return f" ({', '.join(parts)})" if parts else ""

    def _circumstances(self) -> Iterator[str]:
        setup, model = self.setup, self.fault.model
        if self._depends_on_guessed_size:
            yield f"in a group of {format_size(setup.size)}"
        elif setup.enqueued and setup.enqueued != setup.size:
            yield f"in the smaller last group of {format_size(setup.size)}"
        if self.fault.kind != "divergent":
            yield from (f"taking `{name}` as {number}" for name, number in setup.macros)
        buffer = self.event.buffer
        for names in ([name for name, _ in group] for group in setup.launch.aliases if self.fault.other):
            if buffer and buffer.name in names:
                yield f"where {listed([f'`{name}`' for name in names])} are one buffer"
        for symbol, number in model.needed if model else ():
            if symbol.sources == TRIP and symbol.attr[-1] == OTHER_GROUP:
                line = place(symbol.attr[0][0]).line
                yield f"with the other group in iteration {number} of the loop at line {line}"
            elif symbol.sources == TRIP:
                yield f"in iteration {number} of the loop at line {place(symbol.attr[0]).line}"
            elif symbol.sources != GRID:
                yield f"{input_name(symbol)} = {format(number, 'g' if isinstance(number, float) else '')}"
            elif number and not self.fault.accessor.group:
                axis = f" in dimension {symbol.attr[1]}" if symbol.attr[1] else ""
                yield f"{number} groups{axis}" if symbol.counts_groups else f"group id {number}{axis}"

    def advice(self, text: str) -> str:
        if not self._depends_on_guessed_size:
            return text
        return f"{text}. The group size is inferred; `--local-size` or `reqd_work_group_size` states it"


def _when(earlier: Event, later: Event) -> str:
    """What puts one access before another, where their order in the source does not."""
    numbers = {each.visit: each.number for each in earlier.iterations()}
    if any(numbers.get(each.visit, each.number) < each.number for each in later.iterations()):
        return " in an earlier iteration of the loop"
    a, b = earlier.item.frame, later.item.frame
    return (
        f" in an earlier call of `{a.function.name}`"
        if a and b and a != b and a.function is b.function
        else ""
    )
