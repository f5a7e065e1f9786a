"""Reads of local memory that no work-item has written.

One pass keeps, for each buffer, the bytes that may have been written. An update such as `+=` writes nothing
new. What another work-item writes later in the same barrier interval is left to the race check. A read is
a fault in three cases:

1. No store at all may have written an element. A store counts under any condition, and a store with an
   unknown index counts for all that it could reach.
2. The only stores to an element are guarded by the global position or by data, and a witness skips them all.
3. An argument ends the stores too soon for the reads, at every sensible value of that argument.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from math import isfinite

from kernlint.analysis.checks import footprints
from kernlint.analysis.checks.base import Accessor, Check, Fault, reads, updates, writes
from kernlint.analysis.checks.bounds import outside_buffer, witness_of_reach
from kernlint.analysis.launch import guessed_counts
from kernlint.analysis.symbolic import ranges
from kernlint.analysis.symbolic.expressions import (
    ARGUMENT,
    ATOMIC_RESULT,
    GLOBAL,
    GRID,
    LOCAL,
    OPAQUE,
    AffineExpr,
    Predicate,
    Symbol,
    arguments_in,
)
from kernlint.analysis.symbolic.model import FIRST, LARGE, Constraint, Model
from kernlint.analysis.symbolic.substitution import Substitution
from kernlint.analysis.symbolic.trace import Event, Trace
from kernlint.analysis.symbolic.vectors import extremes, first_in, lanes_in, last_in
from kernlint.ir.nodes import Buffer, If, Value, walk
from kernlint.ir.types import LONG

_FEW_WRITERS = 4  # an element with more is a flag that the whole group may raise


def uninitialised_reads(check: Check) -> Iterator[Fault]:
    """Cases 2 and 3. Case 1 is `never_written`, which also tells how well a guessed group size fits."""
    yield from _skipped_stores(check)
    yield from _short_fills(check)


def _fills(event: Event) -> bool:
    """Whether it may give an element its first value."""
    return event.kind == "touch" or (writes(event) and not updates(event))


def _local_accesses(check: Check, events: Sequence[Event]) -> Iterator[tuple[Buffer, Event]]:
    """The accesses up to the first code that may write anything."""
    for event in events:
        if event.buffer is None and event.kind in ("touch", "unknown"):
            return
        if event.buffer and event.buffer in check.limits and event.item not in check.trace.unused_loads:
            yield event.buffer, event


class _LaterFills:
    """The fills of each barrier interval, which are gathered when a read first asks."""

    def __init__(self, events: Sequence[Event]) -> None:
        self._events = events
        self._interval = range(0)
        self._latest: dict[tuple[Buffer | None, AffineExpr, int, int], Event] = {}

    def written_meanwhile(self, read: Event) -> int:
        """What is filled after a read and before the next barrier, other than by the reader itself."""
        if read.index not in self._interval:
            self._gather(read.index)
        written = 0
        for (buffer, offset, _, _), fill in self._latest.items():
            if buffer is read.buffer and fill.index > read.index and offset != read.offset:
                written |= footprints.covered(fill)
        return written

    def _gather(self, start: int) -> None:
        self._latest, end = {}, start + 1
        for event in islice(self._events, end, None):
            if event.kind in ("barrier", "wait"):
                break
            end += 1
            if event.buffer and event.buffer.space == "local" and _fills(event):
                self._latest[event.buffer, event.offset, event.size, event.active.may_mask] = event
        self._interval = range(start, end)


# Case 1


def never_written(check: Check, events: Sequence[Event] | None = None) -> Iterator[Fault]:
    events = events or check.trace.events
    whole = {buffer: (1 << int(min(limit, footprints.SPAN))) - 1 for buffer, limit in check.limits.items()}
    unwritten, reported, later = dict(whole), set(), _LaterFills(events)
    for buffer, event in _local_accesses(check, events):
        if unwritten[buffer] and reads(event) and event.can_witness and event.item not in reported:
            untouched = unwritten[buffer] == whole[buffer]
            missing = (
                footprints.covered(event) & unwritten[buffer] if untouched or not event.speculative else 0
            )
            missing = missing and missing & ~later.written_meanwhile(event)
            if missing and (fault := _read_of(check, event, missing, untouched)):
                reported.add(event.item)
                yield fault._replace(untouched=untouched)
        if unwritten[buffer] and _fills(event):
            unwritten[buffer] &= ~footprints.covered(event)


def _read_of(check: Check, read: Event, missing: int, untouched: bool) -> Fault | None:
    constant, vector, terms = read.offset
    if terms and untouched:  # any index will do
        suggestion = [(first_in(read.active.may_mask), 0)]
        reached = not read.active.sources & OPAQUE and not read.summary
        model = check.witness(read, [Constraint(read.active, FIRST)], None, suggestion) if reached else None
        return (
            Fault("uninitialised", Accessor(read, model.lanes[0]), model=model, relative=True)
            if model
            else None
        )
    if terms:  # only the ends of the range that the code gives the index are sure to be meant
        numbers = extremes(vector, read.active.may_mask)
        ends = zip(numbers, ranges.under_guard(terms, read.active), strict=True)
        lanes = footprints.starts(vector, read.active.may_mask)
        places = [(int(constant + number + end), lanes[number]) for number, end in ends if isfinite(end)]
    else:
        places = [
            (offset, footprints.lanes_at(read, offset)) for offset in (first_in(missing), last_in(missing))
        ]
    for offset, readers in dict.fromkeys(places):
        if offset >= 0 and missing >> offset & 1 and readers:
            algebra = check.algebra
            there = (
                algebra.compare("eq", LONG, read.offset, AffineExpr(offset))
                if terms
                else algebra.mask(readers)
            )
            if model := witness_of_reach(check, read, there, readers):
                return Fault("uninitialised", Accessor(read, model.lanes[0]), None, offset, model=model)
    return None


# Case 2


def _skipped_stores(check: Check) -> Iterator[Fault]:
    """`if (gid < n) tile[lid] = in[gid]` leaves a gap in the last group or tile.

    Many kernels read such a gap and then drop the result, in work-items that are past the end themselves. So
    the witness is a reader that passes the store's test, at an element whose writers all fail it. The other
    kinds are a flag that is only ever raised, and one store that some groups skip, as under `if (gid == 0)`.
    """
    trace = check.trace
    written: dict[Buffer, int] = {}
    guarded: dict[Buffer, list[Event]] = {}
    harmless: dict[object, bool] = {}
    later = _LaterFills(trace.events)
    for buffer, event in _local_accesses(check, trace.events):
        if guarded.get(buffer) and reads(event) and _is_plain(event):
            doubtful = footprints.covered(event) & ~written.get(buffer, 0)
            if doubtful and event.item not in harmless:
                harmless[event.item] = _may_be_dropped(trace, event)
            doubtful = 0 if harmless.get(event.item, True) else doubtful & ~later.written_meanwhile(event)
            for offset in _samples(doubtful, event.size):
                if fault := _read_of_gap(check, event, guarded[buffer], offset - offset % event.size):
                    yield fault
                    return
        if not _fills(event):
            continue
        if event.kind == "store" and _is_plain(event) and _is_guarded(trace, event):
            guarded.setdefault(buffer, []).append(event)
        else:
            written[buffer] = written.get(buffer, 0) | footprints.covered(event)


def _samples(bits: int, size: int) -> list[int]:
    """The last element, the first and the second. A transposed tile has both ends on its diagonal."""
    if not bits:
        return []
    first = first_in(bits)
    rest = bits >> first + size << first + size
    return list(dict.fromkeys((last_in(bits), first, first_in(rest or bits))))


def _may_be_dropped(trace: Trace, read: Event) -> bool:
    """Whether a new test comes before the value is stored: `v = tile[j]; if (base + j < n) sum += v`."""
    derived: set[object] = set()
    earlier = set()
    within = set(walk(read.iteration.loop.body)) if read.iteration else None
    for item in walk(trace.kernel.body):
        if derived and within and item not in within:
            break
        test = item.test if isinstance(item, If) else None
        if isinstance(item, Value):
            test = item.args[0] if item.op == "select" else None
            if item is read.item or not derived.isdisjoint(item.args):
                if item is not read.item and item.op in ("store", "atomic"):
                    break
                derived.add(item)
        if test and not derived:
            earlier.add((test.op, test.args))
        elif test and (test.op, test.args) not in earlier and (test not in derived or test.op == "and"):
            return True
    return False


def _is_plain(event: Event) -> bool:
    return not (event.offset.terms or event.speculative or event.summary)


def _is_guarded(trace: Trace, store: Event) -> bool:
    tests = [literal for literal in store.active.literals if literal.varying or literal.sources == GRID]
    return bool(tests) and all(
        not test.sources & ~(GRID | GLOBAL | ARGUMENT)
        and (test.sources & (GRID | GLOBAL) or _guards_last_tile(trace, store, test))
        for test in tests
    )


def _guards_last_tile(trace: Trace, store: Event, test: Predicate) -> bool:
    """Whether the test is of a position that moves on with each iteration, as `base + lid < n` is."""
    if not store.iteration or any(
        each.varying for each in store.active.literals if each in trace.entry_tests
    ):
        return False
    again = next(
        (event for event in islice(trace.events, store.index + 1, None) if event.item is store.item), None
    )
    return again is not None and again.offset == store.offset and test not in again.active.literals


def _read_of_gap(check: Check, read: Event, stores: list[Event], offset: int) -> Fault | None:
    writers = [
        Accessor(store, lane) for store in stores for lane in lanes_in(footprints.lanes_at(store, offset))
    ]
    readers = footprints.lanes_at(read, offset)
    if not writers or not readers:
        return None
    store, reader = writers[0].event, first_in(readers)
    if any(test.varying and test not in store.active.literals for test in read.active.literals):
        return None
    if read.active.sources & (LOCAL | ATOMIC_RESULT | OPAQUE):  # a count or a flag may say what is filled
        return None
    constraints = [Constraint(read.active, reader)]
    constraints += [Constraint(check.algebra.negation(each.event.active), each.lane) for each in writers]
    if len(writers) <= _FEW_WRITERS:
        by_leader = store.active.sources == GRID and store.active.may_mask.bit_count() == 1
        constraints += [] if by_leader else [Constraint(store.active, reader)]
        model = check.witness(read, constraints)
    else:
        assert isinstance(store.item, Value)
        is_flag = store.item.args[1].op == "const" and store.active.sources & GLOBAL
        uniform_data = (Model(size, seed=None) for size in (LARGE, 2) if is_flag)
        start = next((each for each in uniform_data if all(each.holds(*one) for one in constraints)), None)
        model = start and check.witness(read, constraints, start)
    return Fault("uninitialised", Accessor(read, reader), writers[0], offset, model=model) if model else None


# Case 3


def _short_fills(check: Check) -> Iterator[Fault]:
    """`if (lid < n)` stores, and `for (i = 0; i <= n; i++)` reads.

    The host may keep such an argument at a value that suits the kernel. So a read counts only if, at every
    guess, it misses an element or leaves the array, at a place that moves with the argument.
    """
    for argument, suspects in _limiting_arguments(check).items():
        found: dict[object, list[Fault]] = {item: [] for item in suspects}
        guesses = guessed_counts(check.algebra.count)
        for number in guesses:
            substitution = Substitution(check.algebra, {argument: AffineExpr(number)})
            events = [substitution.event(event) for event in check.trace.events] if found else []
            live = [event if event.active.may_mask else _inert(event) for event in events]
            faults = list(never_written(check, live)) if live else []
            if number >= check.algebra.count:
                outside = (
                    outside_buffer(check, event) for event in live if event.item in found and event.size
                )
                faults += filter(None, outside)
            latest = {fault.accessor.event.item: fault for fault in faults}
            found = {
                item: [*earlier, latest[item]]
                for item, earlier in found.items()
                if item in latest and (not earlier or latest[item].offset > earlier[0].offset)
            }
        for first, *_ in filter(None, found.values()):
            assert first.model is not None
            first.model.needed.append((argument, guesses[0]))
            yield first


def _inert(event: Event) -> Event:
    return Event("branch", event.item, event.active, event.iteration, event.index)


def _limiting_arguments(check: Check) -> dict[Symbol, list[object]]:
    """Each argument that limits a store's lanes, and is its buffer's only one, with the reads it affects."""
    events = check.trace.events
    limited = dict.fromkeys(
        event.buffer
        for event in events
        if event.kind == "store"
        and event.buffer in check.limits
        and any(test.varying and test.sources == ARGUMENT for test in event.active.literals)
    )
    found: dict[Symbol, list[object]] = {}
    for buffer in limited:
        uses = [event for event in events if event.buffer is buffer]
        arguments = arguments_in(*{part for event in uses for part in (event.offset, event.active)})
        if (
            len(arguments) == 1
            and arguments[0].is_argument
            and not any(arguments[0] in arguments_in(each) for each in check.trace.assumptions)
        ):
            found.setdefault(arguments[0], []).extend(
                event.item for event in uses if reads(event) and event.sources & ARGUMENT
            )
    return found
