"""Data races between two work-groups, on global memory.

No barrier orders two groups, so every write is compared with every other access to its buffer. If a barrier
lies between a write and a read, the author probably relied on it, and the fault is `cross-group`. Work that
is guarded by an atomic or by local memory is left alone: that is how the last group learns that it is the
last.
"""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterator
from functools import cache, partial
from math import gcd

from kernlint.analysis.checks import benign, pitches
from kernlint.analysis.checks.base import Check, Fault, reads, writes
from kernlint.analysis.checks.conflicts import Conflict, Conflicts, is_comparable
from kernlint.analysis.launch import FEW_GROUPS
from kernlint.analysis.symbolic.expressions import (
    ATOMIC_RESULT,
    FROM_MEMORY,
    GLOBAL,
    GRID,
    LOCAL,
    OPAQUE,
    TRIP,
    AffineExpr,
    symbols_in,
)
from kernlint.analysis.symbolic.model import SECOND
from kernlint.analysis.symbolic.trace import Event, Trace
from kernlint.analysis.symbolic.vectors import lanes_in
from kernlint.ir.nodes import Buffer
from kernlint.result import Size3


def group_races(check: Check) -> Iterator[Fault]:
    trace = check.trace
    counts = trace.setup.groups or _guessed_group_counts(check)
    if counts == (1, 1, 1) or (not trace.setup.groups and _is_for_one_group(trace)):
        return
    conflicts_at = cache(partial(Conflicts, check))
    coordinates, dimensions_in = cache(pitches.coordinates_of), cache(_group_dimensions)
    stated = set(symbols_in(*trace.assumptions))
    barriers = [event for event in trace.events if event.kind == "barrier"]
    indices = [event.index for event in barriers]
    knows_groups = bool(check.summary.dimensions("group_id", "num_groups"))
    ordering = benign.ReleaseAcquire(trace.events)
    reported = set()
    for accesses in _accesses_by_buffer(check, indices).values():
        for write, other in _pairs(trace, accesses):
            intervals = sorted(bisect(indices, each.index) for each in (write, other))
            relies_on_barrier = reads(other) and intervals[0] != intervals[1]
            # Without a launch, a plain store that ignores the group may be meant for a single one.
            placed = (write.sources | other.sources) & GRID
            expects_groups = trace.setup.groups or (knows_groups and (placed or reads(other)))
            if not (relies_on_barrier or expects_groups) or not check.wants(write, other):
                continue
            if (write.item, other.item) in reported:
                continue
            if not check.solver.budget.spend(1):
                check.gave_up_at.append(write.item)
                return
            several = {0, 1, 2}
            if not trace.setup.groups and not relies_on_barrier:  # `sums[row]` suggests one group a row
                several = dimensions_in(write.offset) or several
            several = several - pitches.separated_dimensions(write, other, stated, coordinates)
            x, y, z = (count if dimension in several else 1 for dimension, count in enumerate(counts))
            conflict = conflicts_at((x, y, z)).find(write, other) if x * y * z > 1 else None
            if conflict and not _is_benign(trace, conflict, ordering):
                reported.add((write.item, other.item))
                barrier = barriers[intervals[0]].item if relies_on_barrier else None
                yield conflict.fault("cross-group" if barrier else "global-race")._replace(through=barrier)
                break


def _guessed_group_counts(check: Check) -> Size3:
    """A few in each dimension that the kernel reads, or as many as make `in[1023 - gid]` end at zero.

    A local array that is indexed by a global id has room for only one group in that dimension.
    """
    counts = dict.fromkeys(check.summary.dimensions("global_id", "group_id"), FEW_GROUPS)
    for event in reversed(check.trace.events):
        constant, _, terms = event.offset
        if len(terms) == 1 and terms[0][0].is_group_id and terms[0][1] < 0:
            counts[terms[0][0].attr[1]] = max(2, (constant + event.size) // -terms[0][1])
    local = [event.offset for event in check.trace.events if event.buffer in check.limits]
    counts |= {symbol.attr[1]: 1 for offset in local for symbol, _ in offset.terms if symbol.is_group_id}
    return counts.get(0, 1), counts.get(1, 1), counts.get(2, 1)


def _group_dimensions(offset: AffineExpr) -> set[int]:
    return {each.attr[1] for each in symbols_in(offset) if each.is_group_id}


def _is_for_one_group(trace: Trace) -> bool:
    """Whether work-items read global memory by their local id alone."""
    written = {
        each.buffer for each in trace.events if writes(each) and each.buffer and each.buffer.space == "global"
    }
    return any(
        event.buffer in written and reads(event) and event.offset.vector and not event.sources & GRID
        for event in trace.events
    )


def _accesses_by_buffer(check: Check, barriers: list[int]) -> dict[Buffer, list[Event]]:
    found: dict[Buffer, dict[object, Event]] = {}
    for event in check.racing_events():
        buffer = event.buffer
        if not buffer or buffer.space != "global":
            continue
        if event.truncated:
            check.gave_up_at.append(event.item)
        if is_comparable(event) and not event.active.sources & (LOCAL | ATOMIC_RESULT):
            key = event.item, event.offset, event.active, bisect(barriers, event.index)
            found.setdefault(buffer, {}).setdefault(key, event)
    return {buffer: list(accesses.values()) for buffer, accesses in found.items()}


def _pairs(trace: Trace, accesses: list[Event]) -> Iterator[tuple[Event, Event]]:
    """Each write with each read, and then with each write, but for pairs of atomics."""
    expected_loads = benign.cmpxchg_expected_loads(trace.events)
    written = list(filter(writes, accesses))
    pairs = [(write, other) for other in accesses if reads(other) for write in written]
    pairs += [
        (write, other) for at, other in enumerate(written) if not reads(other) for write in written[: at + 1]
    ]
    for pair in pairs:
        if not all(each.kind == "atomic" or each.item in expected_loads for each in pair):
            yield pair


def _is_benign(trace: Trace, conflict: Conflict, ordering: benign.ReleaseAcquire) -> bool:
    write, other = conflict.first.event, conflict.second.event
    if ordering.orders(write, other, conflict.model.lanes):
        return True
    if other.kind != "load":
        return False
    if other.active.sources & GLOBAL and other.offset != write.offset:  # a flag may say that it is ready
        return True
    return benign.reads_among_equal_stores(other, write, conflict.model.lanes, 0) or any(
        event.buffer is other.buffer
        and (event.kind == "touch" or (event.kind == "store" and _covers(event, conflict)))
        for event in trace.events[: other.index]
    )


def _covers(store: Event, conflict: Conflict) -> bool:
    """Whether the reading group may itself have stored the element, and so reads its own value."""
    assert conflict.view is not None
    model, store = conflict.model, conflict.view.event(store)
    wanted = model.number(conflict.view.expr(conflict.second.event.offset), SECOND)
    free = [term for term in store.offset.terms if term[0].sources & (TRIP | OPAQUE | FROM_MEMORY)]
    known = store.offset._replace(terms=tuple(term for term in store.offset.terms if term not in free))
    stride = gcd(*(factor for _, factor in free)) or 1 << 64
    for lane in lanes_in(store.active.may_mask):
        start = model.number(known, lane)
        reaches = wanted is None or start is None or (wanted - start) % stride < store.size
        if reaches and (free or model.holds(store.active, lane) is not False):
            return True
    return False
