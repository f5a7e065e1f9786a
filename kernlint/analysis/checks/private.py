"""Run the checks on a kernel's private variables, and decide which of their faults stand.

`private_buffers` clears most variables without executing anything. For the rest, one execution of the code
that feeds the addresses serves both checks. A second follows the values that may be unset, if `unset_flow`
finds that they may reach a use. Without a known group size, a small group is tried first. If the executed
code can tell the size, a fault stands only if the usual and the largest group have it too.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from kernlint.analysis import launch as launches
from kernlint.analysis.checks.base import Accessor, Check, Fault
from kernlint.analysis.checks.private_bounds import private_out_of_bounds
from kernlint.analysis.checks.private_buffers import suspects
from kernlint.analysis.checks.unset_flow import Flow, unset_buffers, unset_variables
from kernlint.analysis.checks.unset_tracking import Unset, UnsetTracker, Use
from kernlint.analysis.checks.verdict import GaveUp
from kernlint.analysis.summary import Summary
from kernlint.analysis.symbolic.expressions import FROM_MEMORY, GRID, MACRO, OPAQUE, Predicate, symbols_in
from kernlint.analysis.symbolic.model import FIRST, Constraint
from kernlint.analysis.symbolic.slicing import Slice
from kernlint.analysis.symbolic.solver import Budget, Solver
from kernlint.analysis.symbolic.trace import Setup
from kernlint.analysis.symbolic.vectors import first_in, last_in
from kernlint.ir.nodes import Located
from kernlint.options import Launch

if TYPE_CHECKING:
    from kernlint.analysis.facts import Facts

_BOUNDS, _UNSET = "private accesses out of bounds", "uninitialised private variables"


class PrivateFault(NamedTuple):
    """A fault, and the group in which its witness lies. `unset` is given for an uninitialised value."""

    fault: Fault
    setup: Setup
    unset: Unset | None = None

    @property
    def key(self) -> object:
        return self.unset.storage.variable.declarator if self.unset else self.fault.accessor.event.item


class PrivateVerdict(NamedTuple):
    """`guessed`: the faults involve the ids, and nothing gave the group size."""

    faults: list[PrivateFault]
    guessed: bool
    gave_up: list[GaveUp]


def private_verdict(facts: Facts, launch: Launch, wave: int) -> PrivateVerdict:
    """`launch.local_size` is the group size from any source, and `wave` is the size of a sub-group."""
    subject = facts.get(_Subject)
    if not subject.has_work:
        return PrivateVerdict([], False, [])
    size = launch.local_size
    is_known = size is not None and 0 < prod(size) <= launches.LARGEST_CHECKED
    sizes = [size] if size and is_known else launches.spread_of_sizes(subject.summary)
    launch = launch if is_known else launch._replace(global_size=None)
    budget = Budget()
    faults, gave_up, depends_on_size = subject.trial(Setup(sizes[0], launch, wave), budget)
    for other in sizes[1:] if depends_on_size else ():
        if faults:
            follows_unset = any(each.unset for each in faults)
            faults_there, unconfirmed, _ = subject.trial(Setup(other, launch, wave), budget, follows_unset)
            keys = {each.key for each in faults_there}
            gave_up += unconfirmed
            faults = [each for each in faults if each.key in keys]
    found = {_UNSET if each.unset else _BOUNDS for each in faults}
    return PrivateVerdict(faults, len(sizes) > 1, [each for each in gave_up if each.check not in found])


class _Outcome(NamedTuple):
    """Of one group size. `depends_on_size`: the code that was executed can tell that size."""

    faults: list[PrivateFault]
    gave_up: list[GaveUp]
    depends_on_size: bool


class _Subject:
    """What there is to check in one kernel, whatever its launch."""

    def __init__(self, facts: Facts) -> None:
        self.kernel = facts.checked
        self.summary = summary = facts.summary if self.kernel is facts.written else Summary(self.kernel)
        in_memory = summary.by_buffer if summary.accesses["private"] or summary.accesses["generic"] else ()
        self.limits = {
            each: each.type.size for each in in_memory if each.space == "private" and each.type.size
        }
        self.buffers = unset_buffers(summary, self.limits)
        self.variables = unset_variables(summary)
        overrun, self._read_early = suspects(self.kernel, self.limits, self.buffers)
        self._watched = overrun | self._read_early
        self.has_work = self.kernel.analysed and bool(self._watched or self.variables)

    @cached_property
    def _code(self) -> Slice:
        return Slice(self.kernel, self._watched.__contains__)

    def trial(self, setup: Setup, budget: Budget, follows_unset: bool = True) -> _Outcome:
        executed: list[Slice] = []
        faults: list[PrivateFault] = []
        gave_up: list[GaveUp] = []
        sources = set(self.variables)
        if self._watched:
            tracker = UnsetTracker(self._code, setup, self.summary, self._read_early, set())
            check = Check(Solver(tracker.run(), budget), self.summary, self.limits)
            faults += [PrivateFault(fault, setup) for fault in private_out_of_bounds(check)]
            gave_up += [GaveUp(_BOUNDS, at) for at in _left_open(check)[:1]]
            sources |= tracker.unset_loads
            executed.append(self._code)
        if follows_unset and sources and (flow := Flow(self.summary, sources, self.buffers)).values:
            code = Slice(self.kernel, flow.buffers.__contains__, branches=flow.branches, wanted=flow.values)
            tracker = UnsetTracker(code, setup, self.summary, flow.buffers, flow.values)
            check = Check(Solver(tracker.run(), budget), self.summary, {})
            faults += _uninitialised(check, tracker)
            gave_up += [GaveUp(_UNSET, at) for at in [*check.gave_up_at, *check.abandoned_loops][:1]]
            executed.append(code)
        queries = self.summary.group_queries
        return _Outcome(faults, gave_up, any(not code.needed.isdisjoint(queries) for code in executed))


def _left_open(check: Check) -> list[Located]:
    """The questions that the solver left, and the accesses whose index a limit of the executor hid."""
    hidden = [each.item for each in check.trace.events if each.size and each.truncated and each.offset.terms]
    return [*check.gave_up_at, *check.abandoned_loops, *hidden]


def _uninitialised(check: Check, tracker: UnsetTracker) -> Iterator[PrivateFault]:
    """The first use of each variable that has a witness."""
    reported: set[object] = set()
    asked: set[object] = set()
    for use in tracker.uses:
        event, unset = use
        question = unset.storage, unset.condition, event.item
        if unset.storage.variable.declarator in reported or question in asked:
            continue
        reached = _reached_without_guess(check, tracker, use)
        lanes = reached.may_mask if reached else 0
        if reached is None or not lanes:
            continue
        asked.add(question)
        suggestions = list(dict.fromkeys([(first_in(lanes), 0), (last_in(lanes), 0)]))
        if model := check.witness(event, [Constraint(reached, FIRST)], None, suggestions):
            reported.add(unset.storage.variable.declarator)
            fault = Fault("uninitialised", Accessor(event, model.lanes[0]), model=model)
            yield PrivateFault(fault, check.trace.setup, unset)


def _reached_without_guess(check: Check, tracker: UnsetTracker, use: Use) -> Predicate | None:
    """The condition for a use of the unset variable; `None` if a later test may be meant to prevent it."""
    algebra, (event, unset) = check.algebra, use
    both = algebra.both(event.active, unset.condition)
    if not both.may_mask or unset.condition.sources & OPAQUE:
        return None
    if unset.since is not None:
        inputs = set(symbols_in(unset.condition))
        for test in tracker.guesses(event.active) - unset.since - set(unset.condition.literals):
            enters_loop = test in check.trace.entry_tests and not test.sources & (FROM_MEMORY | OPAQUE)
            same_position = test.sources & GRID and unset.branch and inputs.issuperset(symbols_in(test))
            if not enters_loop and not same_position:
                return None
    if any(each.sources & MACRO and each not in check.trace.entry_tests for each in both.literals):
        return None
    # A test that cannot be followed does not set the variable, and the code that it guards is meant to run.
    return algebra.all_of(both.may_mask, [each for each in both.literals if not each.sources & OPAQUE])
