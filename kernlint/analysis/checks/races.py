"""Data races within one work-group: conflicting accesses by two work-items, with no barrier between.

Each access is compared with the earlier accesses of its barrier interval (`intervals`). For each pair that
may overlap, `conflicts` looks for a witness, under the added constraint that no barrier between the two is
executed. One race is kept for each pair of instructions: that of the lanes farthest apart, since lock-step
may hide the others.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

from kernlint.analysis.checks import benign, footprints
from kernlint.analysis.checks.base import Check, Fault, Kind, is_copy, writes
from kernlint.analysis.checks.conflicts import Conflict, Conflicts, is_comparable
from kernlint.analysis.checks.intervals import Intervals, PendingAccess
from kernlint.analysis.symbolic.model import FIRST, SECOND, Constraint
from kernlint.analysis.symbolic.trace import Event, Iteration

_WIDEST_WAVE = 64
_WORK_PER_CANDIDATE = 4
_ENOUGH_RACES = 12  # of one kind; a finding lists no more
_SYNCHRONISING = ("barrier", "wait", "unknown", "collective")


def races(check: Check) -> Iterator[Fault]:
    found = _Races(check).found
    wide = [fault for fault in found if fault.kind == "race" and _span(fault.lockstep) > _WIDEST_WAVE]
    for fault in found:  # a narrow race that lacks the same barrier as a wide one is part of that fault
        yield fault._replace(hidden=not any(_lack_same_barrier(fault, each) for each in wide))


class _Races:
    def __init__(self, check: Check) -> None:
        events = check.trace.events
        self._check = check
        self._conflicts = Conflicts(check)
        self._order = benign.ReleaseAcquire(events)
        self._expected_loads = benign.cmpxchg_expected_loads(events)
        self._barrier_loops = {
            each.loop for event in events if event.kind in _SYNCHRONISING for each in event.iterations()
        }
        self._by_pair: dict[Any, Fault] = {}
        self._widest: dict[Kind, int] = {}  # of each kind that has enough races
        self._summaries = cache(self._summaries_with_barriers)
        intervals = Intervals(check.trace)
        for event in check.racing_events():
            if event.kind in _SYNCHRONISING:
                intervals.synchronise(event)
            elif event.buffer:
                self._access(event, intervals)
                if not check.solver.budget.spend(intervals.comparisons // 4):
                    check.gave_up_at.append(event.item)
                    break
                intervals.comparisons = 0
        self.found = list(self._by_pair.values())

    def _access(self, event: Event, intervals: Intervals) -> None:
        if event.truncated:
            self._check.gave_up_at.append(event.item)
        if not is_comparable(event):
            return
        access, writing = PendingAccess(event), writes(event)
        earlier = list(intervals.near(access, writes=True))
        if writing:
            earlier += [*intervals.near(access, writes=False), *[access] * (event.kind == "store")]
        for first in earlier:
            if self._may_race(first.event, event):
                self._check.solver.budget.spend(_WORK_PER_CANDIDATE)
                self._compare(first, event)
        intervals.add(access, writing)

    def _may_race(self, a: Event, b: Event) -> bool:
        expected = self._expected_loads
        atomic = (a.kind == "atomic" or a.item in expected) and (b.kind == "atomic" or b.item in expected)
        if atomic or not self._check.wants(a, b) or (is_copy(a) and is_copy(b)):
            return False
        # The iterations between a summary and the rest are not in the trace, and nor are their barriers.
        return self._summaries(a) == self._summaries(b)

    def _summaries_with_barriers(self, event: Event) -> list[Iteration]:
        return [each for each in event.iterations() if each.summary and each.loop in self._barrier_loops]

    def _compare(self, first: PendingAccess, b: Event) -> None:
        a, weak = first.event, first.weak_barrier.item if first.weak_barrier else None
        pair = frozenset((a.item, b.item)), weak
        known = self._by_pair.get(pair)
        is_local = bool(b.buffer and b.buffer.space == "local")
        needs_widest = is_local and not weak and self._check.only is None
        if known and (_span(known.lockstep) > _WIDEST_WAVE or not needs_widest):
            return
        kind: Kind = "fence" if weak else "race" if is_local else "global-race"
        # The two lanes must lie in different blocks of this size.
        block_size = max(known.lockstep if known else 1, self._check.trace.wave if first.wave_ordered else 1)
        if kind in self._widest:
            block_size = self._widest[kind]
            if not needs_widest or block_size > _WIDEST_WAVE:  # only a wider race would add anything
                return
        unordered = self._no_barrier_between(first, b)
        if unordered is None:
            return
        while block_size < self._check.algebra.count or is_copy(a) or is_copy(b):
            conflict = self._conflicts.find(a, b, unordered, block_size)
            if conflict is None or self._is_benign(conflict):
                return
            lanes = conflict.model.lanes
            block_size = 0 if _defeats_lockstep(a, b) else footprints.wave_holding(*lanes)
            self._by_pair[pair] = conflict.fault(kind)._replace(through=weak, lockstep=block_size)
            alike = [each for each in self._by_pair.values() if each.kind == kind]
            if len(alike) >= _ENOUGH_RACES and self._check.only is None:
                self._widest[kind] = max(_span(each.lockstep) for each in alike)
            if _span(block_size) > _WIDEST_WAVE and needs_widest:
                self._check.thorough = False
            if _span(block_size) > _WIDEST_WAVE or not needs_widest:
                return

    def _is_benign(self, conflict: Conflict) -> bool:
        a, b, lanes = conflict.first.event, conflict.second.event, conflict.model.lanes
        return self._order.orders(a, b, lanes) or benign.reads_among_equal_stores(
            a, b, lanes, conflict.offset
        )

    def _no_barrier_between(self, first: PendingAccess, later: Event) -> list[Constraint] | None:
        """That each barrier since `first` is skipped; `None` if one is executed whenever `later` is."""
        algebra, reached = self._check.algebra, later.active.literals
        guards = [[literal for literal in guard if literal not in reached] for guard in first.barrier_guards]
        exclusive = any(not each.varying and each.opposite in reached for each in first.event.active.literals)
        if exclusive or not all(guards):
            return None
        skipped = [
            Constraint(algebra.negation(algebra.all_of(algebra.all_lanes, each)), SECOND) for each in guards
        ]
        return [*skipped, Constraint(first.weak_barrier.active, FIRST)] if first.weak_barrier else skipped


def _lack_same_barrier(a: Fault, b: Fault) -> bool:
    assert a.other and b.other
    overlap = max(a.other.event.index, b.other.event.index) < min(
        a.accessor.event.index, b.accessor.event.index
    )
    return overlap or not a.items.isdisjoint(b.items)


def _span(lockstep: int) -> int:
    """How many lanes a race spans. Those that no wave hides all count alike."""
    return lockstep if 0 < lockstep <= _WIDEST_WAVE else 2 * _WIDEST_WAVE


def _defeats_lockstep(first: Event, second: Event) -> bool:
    """A copy does, and so do lanes that store to one element at once, as in `count += 1`."""
    if second.kind != "store" or first.offset != second.offset or first.kind == "atomic":
        return is_copy(first) or is_copy(second)
    vector, lanes = second.offset.vector, second.active.may_mask
    return (
        first.kind != "store" and len(footprints.starts(vector, lanes)) < lanes.bit_count()
    ) or first is second
