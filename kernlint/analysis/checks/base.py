"""What a check is given, what it returns, and what an access does to memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any, Literal, NamedTuple

from kernlint.analysis.checks.ownership import owned_buffers
from kernlint.analysis.summary import Summary, operands
from kernlint.analysis.symbolic.expressions import GRID, TRIP, AffineExpr, Symbol, plus
from kernlint.analysis.symbolic.instructions import only_reads
from kernlint.analysis.symbolic.model import Constraint, Model
from kernlint.analysis.symbolic.solver import GAVE_UP, Solver
from kernlint.analysis.symbolic.trace import Event
from kernlint.ir.nodes import Buffer, Jump, Located, Value

Kind = Literal[
    "divergent",
    "race",
    "fence",
    "global-race",
    "cross-group",
    "uninitialised",
    "bounds",
    "global-bounds",
    "dropped",
]

Pairs = set[frozenset[Any]]  # of instructions

_FAILURES_PER_INSTRUCTION = 2  # after these, z3 would most likely fail on its other executions too


class Accessor(NamedTuple):
    """One work-item at one event. `group` is set if the fault involves two groups."""

    event: Event
    lane: int
    group: tuple[int, int, int] | None = None


class Fault(NamedTuple):
    """A fault with its witness. `accessor` hits it, and `other` is the other work-item involved."""

    kind: Kind
    accessor: Accessor
    other: Accessor | None = None
    offset: int = 0  # of the element, in bytes
    certain: bool = False  # it happens in this launch, whatever the unknown arguments and the data are
    model: Model | None = None  # the inputs with which it happens
    through: Located | None = None  # the barrier, branch or loop that is to blame
    escape: Jump | None = None  # the jump by which the other work-item skips a barrier
    operand: int | None = None  # the argument of a group function on which the two disagree
    lockstep: int = 0  # a race stays hidden while so many lanes advance together; 0 if it never does
    hidden: bool = False  # within 64 lanes, and no race beyond 64 lanes shares its missing barrier
    relative: bool = False  # `offset` counts from a place that depends on the arguments or the group
    limit: int = 0  # the bytes of the buffer that an access leaves
    untouched: bool = False  # nothing at all has been written to the buffer
    subscripts: tuple[int, int, int] | None = None  # the first, the last, and the length of a row or member
    dropped: int = 0  # the elements that a halving loop drops
    steps: tuple[int, ...] = ()  # of a halving loop

    @property
    def items(self) -> frozenset[Any]:
        return frozenset(each.event.item for each in (self.accessor, self.other) if each)

    @property
    def key(self) -> tuple[Any, ...]:
        """Identifies one fault across different group sizes."""
        if self.kind in ("uninitialised", "bounds"):  # a read past the written part, or past the end
            return ("misfit", self.accessor.event.item)
        if self.kind == "dropped":
            return (self.kind, self.through, self.accessor.event.buffer)
        return (self.kind, self.items)


class Buffers(NamedTuple):
    """The buffers that the checks look at, apart from local memory, which they always do."""

    raced: set[Buffer]  # global buffers and images to check for races
    bounded: set[Buffer]  # global buffers and constant tables to check for accesses out of bounds
    aliases: dict[Buffer, tuple[Buffer, int]]  # a parameter that lies so many bytes into another


class Check:
    """What one check works with. It lists the places that it leaves undecided in `gave_up_at`."""

    def __init__(
        self, solver: Solver, summary: Summary, limits: Mapping[Buffer, float], buffers: Buffers | None = None
    ) -> None:
        self.solver = solver
        self.trace = solver.trace
        self.algebra = solver.trace.algebra
        self.summary = summary
        self.limits = limits  # the bytes of each local buffer; infinity where they are not known
        self.buffers = buffers or Buffers(set(), set(), {})
        self.only: Pairs | None = None  # if set, races between other pairs of instructions do not matter
        self.thorough = True  # a check that has enough to report need not spend z3's time on more
        self.gave_up_at: list[Located] = []

    def witness(
        self,
        at: Event,
        constraints: Iterable[Constraint],
        start: Model | None = None,
        suggestions: Sequence[tuple[int, int]] = ((0, 0),),
    ) -> Model | None:
        """Ask the solver, and record it if the solver gives up."""
        failures = self.solver.budget.failures
        thorough = self.thorough and failures[at.item] < _FAILURES_PER_INSTRUCTION
        answer = self.solver.solve(constraints, start, suggestions, thorough)
        if answer is GAVE_UP:
            failures[at.item] += thorough
            self.gave_up_at.append(at.item)
        return answer if isinstance(answer, Model) else None

    @property
    def abandoned_loops(self) -> list[Located]:
        """The loops that the executor left without even a summary."""
        return [each.item for each in self.trace.events if each.kind == "unknown" and each.item.op == "loop"]

    def start_from(self, at: Event, guess: dict[Symbol, int]) -> Model | None:
        """A start for `witness` that follows a guess as far as the host's known facts allow."""
        answer = self.solver.start_from(guess)
        if answer is GAVE_UP:
            self.gave_up_at.append(at.item)
        return answer if isinstance(answer, Model) else None

    def racing_events(self) -> Iterator[Event]:
        """The events that order memory, and the accesses to check for races, with aliases resolved."""
        events = list(self._resolved_events())
        if self.trace.owned is None:
            self.trace.owned = owned_buffers(self.trace, events)
        wanted = None if self.only is None else set().union(*self.only)
        for event in events:
            if not event.buffer or (
                event.buffer not in self.trace.owned and (wanted is None or event.item in wanted)
            ):
                yield event

    def _resolved_events(self) -> Iterator[Event]:
        for event in self.trace.events:
            buffer = event.buffer
            if event.kind == "touch" or (
                buffer and buffer not in self.limits and buffer not in self.buffers.raced
            ):
                continue
            if buffer and buffer in self.buffers.aliases:
                event = copy(event)
                event.buffer, distance = self.buffers.aliases[buffer]
                event.offset = plus(event.offset, AffineExpr(distance))
            yield event

    def group_of(self, model: Model) -> tuple[int, int, int] | None:
        """The group that a witness is in, if the launch has several."""
        ids = self.trace.group_ids
        if not ids or self.trace.setup.enqueued not in (None, self.trace.setup.size):
            return None
        x, y, z = (model.number(ids[each].expr, 0) if each in ids else 0 for each in range(3))
        return x, y, z

    def wants(self, a: Event, b: Event) -> bool:
        return self.only is None or frozenset((a.item, b.item)) in self.only

    def is_certain(self, constraints: Iterable[Constraint]) -> bool:
        """Whether the constraints depend on nothing but a known launch."""
        known = TRIP | (GRID if self.trace.setup.groups else 0)
        return not any(predicate.sources & ~known for predicate, _ in constraints)


def is_copy(event: Event) -> bool:
    return event.kind in ("copy-from", "copy-to")


def within_wave(event: Event) -> bool:
    """Whether it is a sub-group function."""
    return isinstance(event.item, Value) and "sub_group" in str(event.item.attr)


def writes(event: Event) -> bool:
    if event.kind == "atomic":
        return isinstance(event.item, Value) and not only_reads(event.item)
    return event.kind in ("store", "copy-to")


def reads(event: Event) -> bool:
    if event.kind == "atomic":
        return isinstance(event.item, Value) and event.item.attr not in ("store", "xchg")
    return event.kind == "load" or (event.kind == "copy-from" and event.size > 0)


def updates(event: Event) -> bool:
    """Whether it computes the element from its old value, as `sum[i] += x` and most atomics do."""
    if event.item.op != "store" or not isinstance(event.item, Value):
        return event.kind == "atomic" and reads(event)
    address, stored = event.item.args[:2]
    sources = operands([stored], stop_at={"phi", "select", "load"})
    return any(value.op == "load" and value.args[0] is address for value in sources)
