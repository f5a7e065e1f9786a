"""Execute a slice of a kernel in all lanes at once, as a GPU does under an activity mask.

Both arms of an undecided branch are executed, each under its condition. A jump deactivates its lanes until
its target ends.

A loop is executed iteration by iteration while its exits are decided. Once they are not, it gets two or three
*speculative* iterations, each under the condition that it happens, and then one *summary* iteration that
stands for all the rest. In a summary, an induction variable is `start + step * k` for a symbol `k`, and the
other carried values are opaque. A long loop with a known trip count has its middle summarised, and its last
iterations executed again.

Once the work budget is spent, every loop is only summarised, so the remaining work is linear in the size of
the code. The trace lists the loops that this cuts short.
"""

from __future__ import annotations

from math import inf
from typing import Any, NamedTuple

from kernlint.analysis.symbolic import ranges, vectors
from kernlint.analysis.symbolic.expressions import (
    GLOBAL,
    LOCAL,
    OPAQUE,
    TRIP,
    ZERO,
    AffineExpr,
    Predicate,
    minus,
    plus,
    times,
)
from kernlint.analysis.symbolic.instructions import Instructions
from kernlint.analysis.symbolic.slicing import Slice, Step
from kernlint.analysis.symbolic.trace import Event, Iteration, Setup, Trace
from kernlint.ir.loops import InductionVariables, scale_of
from kernlint.ir.nodes import If, Jump, Loop, Scope, Value
from kernlint.ir.types import LONG

_SPECULATIVE_TRIPS = 2
_LAST_TRIPS = 2
_SKIPPING_STEPS = 400  # the work after which a loop with a known trip count skips to its end
_HURRY_BELOW = 0.85  # of the budget
_DEEPEST = 6  # more deeply nested loops are only summarised, or the work would grow exponentially
_ABANDON_AFTER_BUDGETS = 8  # a loop that is still open by then gets no summary

State = dict[Value, Any]


class _Exit(NamedTuple):
    active: Predicate
    jump: Jump
    results: list[Any]
    in_summary: bool


class _Start(NamedTuple):
    """The state of execution on entering a loop."""

    event: int
    steps_left: int


class _OutOfStepsError(Exception):
    """The budget is spent, in a setup that only samples its loops."""


def _depth(iteration: Iteration | None) -> int:
    return 1 + _depth(iteration.outer) if iteration else 0


def run(code: Slice, setup: Setup) -> Trace:
    """The events of one work-group. Expressions and predicates of different traces do not mix."""
    return Executor(code, setup).run()


class Executor(Instructions):
    """A check that needs more than the events can extend this."""

    def __init__(self, code: Slice, setup: Setup) -> None:
        super().__init__(code, setup)
        self._steps_left = setup.steps
        self._exits: list[_Exit] = []  # the jumps taken to scopes that are still open
        self._phis: dict[Scope, tuple[Value, ...]] = {}
        self._inductions: dict[Loop, InductionVariables] = {}

    def run(self) -> Trace:
        vectors.trim()
        try:
            self.body(self.code.steps)
        except _OutOfStepsError:
            self.trace.complete = False
        self.trace.steps = self.setup.steps - self._steps_left
        return self.trace

    def body(self, steps: list[Step]) -> None:
        self._steps_left -= len(steps) + 1
        if self._steps_left < 0 and self.setup.trips:
            raise _OutOfStepsError
        values, handlers = self.values, self.handlers
        for step in steps:
            item = step[0]
            if isinstance(item, Value):
                values[item] = handlers[item.op](item)
                continue
            if isinstance(item, If):
                self._branch(item, step)
            elif isinstance(item, Jump):
                self._jump(item)
            else:
                self._scope(item, step)
            if not self.active.may_mask:
                return

    def _jump(self, jump: Jump) -> None:
        results = [self.get(phi.args[jump.index]) for phi in self._phis[jump.target]]
        self._exits.append(_Exit(self.active, jump, results, self._leaves_exact_summary(jump)))
        self.active = self.algebra.false

    def _leaves_exact_summary(self, jump: Jump) -> bool:
        iteration = self.iteration
        return bool(
            iteration and iteration.loop is jump.target and iteration.summary and not iteration.inexact
        )

    def _branch(self, branch: If, step: Step) -> None:
        algebra, before, mark = self.algebra, self.active, len(self._exits)
        test = self.get(branch.test)
        opposite = algebra.negation(test)
        if test.args or test.varying:
            self._note_test(branch, test, opposite)
        if branch in self.code.branches:
            self.emit("branch", branch).test = test
        ends = []
        for index, (arm, condition) in enumerate(((step.first, test), (step.second, opposite))):
            self.active = algebra.shallow(algebra.both(before, condition))
            if arm and self.active.may_mask:
                self.body(arm)
            if self.active.may_mask:
                ends.append((self.active, [phi.args[index] for phi in step.phis]))
        if len(ends) == 2:
            self.active = self._staying(before, mark)
            for phi, then, otherwise in zip(step.phis, ends[0][1], ends[1][1], strict=True):
                if "undef" in (then.op, otherwise.op):
                    self.values[phi] = self.get(otherwise if then.op == "undef" else then)
                else:
                    self.values[phi] = self.choose(test, phi, self.get(then), self.get(otherwise))
        elif ends:
            self.active = ends[0][0]
            self.values.update(zip(step.phis, map(self.get, ends[0][1]), strict=True))

    def _note_test(self, branch: If, test: Predicate, opposite: Predicate) -> None:
        iteration = self.iteration
        if test.varying:
            split = Event("branch", branch, self.active, iteration, len(self.trace.events))
            split.test = test
            self.trace.splits.append(split)
        if (
            iteration
            and iteration.number == 0
            and iteration.loop.exits
            and branch.then[-1:] == iteration.loop.exits[:1]
        ):
            self.trace.entry_tests.update(opposite.literals)

    def _staying(self, before: Predicate, mark: int) -> Predicate:
        """The lanes of `before` that took none of the jumps from `mark` on."""
        algebra = self.algebra
        for exit in self._exits[mark:]:
            before = algebra.shallow(
                algebra.both(before, algebra.negation(algebra.given(exit.active, before)))
            )
        return before

    def _scope(self, scope: Scope, step: Step) -> None:
        before, mark = self.active, len(self._exits)
        self._phis[scope] = step.phis
        finished = True
        if isinstance(scope, Loop):
            finished = self._loop(scope, step)
        else:
            self.body(step.first)
        taken = self._exits[mark:]
        own = [exit for exit in taken if exit.jump.target is scope]
        self._exits[mark:] = [exit for exit in taken if exit.jump.target is not scope]
        reaches_end = own or not finished or (self.active.may_mask and not isinstance(scope, Loop))
        self.active = self._staying(before, mark) if reaches_end else self.algebra.false
        for index, phi in enumerate(step.phis):
            exits = [exit for exit in own if phi.args[exit.jump.index].op != "undef"]
            if not finished or not exits:
                self.values[phi] = self.unknown(phi, any(self.values[each].varying for each in step.carried))
                continue
            result = exits[-1].results[index]
            if exits[-1].in_summary and result.sources & TRIP:  # nothing makes `k` the last iteration
                within = ranges.of_expr(result) if isinstance(result, AffineExpr) else None
                result = self.unknown(phi, result.varying, within)
            for exit in reversed(exits[:-1]):
                result = self.choose(
                    self.algebra.given(exit.active, before), phi, exit.results[index], result
                )
            self.values[phi] = result

    def _loop(self, loop: Loop, step: Step) -> bool:
        """Returns whether the iterations that were executed cover the whole loop."""
        outer, start = self.iteration, _Start(len(self.trace.events), self._steps_left)
        iteration = Iteration(
            loop, len(self.trace.carried), 0, outer, outer is not None and outer.speculative
        )
        history = self.trace.carried[iteration.visit] = []
        state: State = {phi: self.get(phi.args[0]) for phi in step.carried}
        # The first iterations of the outer loops have already shown what these would.
        repeated = outer and (outer.summary or (outer.speculative and outer.outer and not self.setup.trips))
        if repeated or self._steps_left < 0 or (_depth(outer) >= _DEEPEST and not self.setup.trips):
            self._summarise(step, iteration, state, 0)
            if not repeated:
                self._cut_short(loop, start)
            return True
        speculated = 0
        while self.active.may_mask:
            known = set(self.active.literals)
            history.append(state)
            state = self._iterate(step, iteration, state)
            if not self.active.may_mask or iteration.number + 1 == self.setup.trips:
                return not self.active.may_mask
            if self._steps_left < -_ABANDON_AFTER_BUDGETS * self.setup.steps:
                self.emit("unknown", loop)
                self.trace.cut_short.append(loop)
                return False
            speculated += bool(speculated) or not known.issuperset(self.active.literals)
            iteration = iteration._replace(
                number=iteration.number + 1, speculative=iteration.speculative or speculated > 0
            )
            if iteration.number == 1 and not speculated and self._may_hurry(start):
                skipped = self._trips_left(loop, state)
                if skipped > 1 and self._induction(loop).is_counted:
                    state = self._summarise(step, iteration, state, skipped)
                    iteration = iteration._replace(number=iteration.number + skipped)
                    continue
            if self.setup.trips or (iteration.number < 2 and self._steps_left >= -self.setup.steps):
                continue
            if self._has_speculated_enough(loop, start, speculated):
                self._summarise(step, iteration, state, 0)
                return True
            exhausted = self._steps_left < max(start.steps_left - self.setup.steps // 2, 0)
            if not speculated and (exhausted or start.steps_left - self._steps_left > _SKIPPING_STEPS):
                skipped = self._trips_left(loop, state) - _LAST_TRIPS
                if skipped > 1:
                    state = self._summarise(step, iteration, state, skipped)
                    iteration = iteration._replace(number=iteration.number + skipped)
                    start = start._replace(steps_left=self._steps_left)
                if skipped > -_LAST_TRIPS:
                    continue
            if exhausted:
                self._summarise(step, iteration, state, 0)
                self._cut_short(loop, start, explored=iteration.number > 1)
                return True
        return True

    def _may_hurry(self, start: _Start) -> bool:
        """A loop that only reads needs no more than its summary, which matters once the budget is going."""
        if self.setup.trips or self._steps_left > self.setup.steps * _HURRY_BELOW:
            return False
        events = self.trace.events[start.event :]
        return bool(events) and all(
            event.kind == "load" and event.buffer and event.buffer.space != "private" for event in events
        )

    def _has_speculated_enough(self, loop: Loop, start: _Start, speculated: int) -> bool:
        """A halving step or a double buffer needs one more iteration before its accesses meet."""
        if speculated == _SPECULATIVE_TRIPS and not any(map(scale_of, loop.carried)):
            return not any(event.kind == "barrier" for event in self.trace.events[start.event :])
        return speculated > _SPECULATIVE_TRIPS

    def _cut_short(self, loop: Loop, start: _Start, explored: bool = False) -> None:
        """Note a loop that a limit ended, unless its summary tells the checks all that they need.

        A race from one iteration to the next shows only if two iterations were `explored`.
        """
        events = self.trace.events[start.event :]
        writes = any(event.kind not in ("load", "branch") for event in events)
        if not all(event.can_witness for event in events) or (writes and not explored):
            self.trace.cut_short.append(loop)

    def _iterate(self, step: Step, iteration: Iteration, state: State) -> State:
        """Execute one iteration, and return the carried values for the next."""
        self.values.update(state)
        self.iteration = iteration
        self.body(step.first)
        self.iteration = iteration.outer
        return {phi: self.get(phi.args[1]) for phi in state} if self.active.may_mask else state

    def _summarise(self, step: Step, iteration: Iteration, state: State, count: int) -> State:
        """Execute one iteration for `count` of them, or with 0 for any number. Returns the state after."""
        algebra, outer, first = self.algebra, iteration.outer, iteration.number
        induction, strides = self._induction(iteration.loop), self._strides(iteration.loop, state)
        exact = induction.is_counted and not (outer and outer.inexact)
        exact = exact and bool(count or (induction.counter_test and induction.counter_test.op != "eq"))
        # A lane that leaves on its own data can stay for any number of iterations.
        data_driven = not count and any(
            each.varying and each.sources & (GLOBAL | LOCAL) for each in self.active.literals
        )
        within: ranges.Range = (first, first + count - 1 if count else inf)
        if exact or data_driven:
            number = algebra.input((iteration.loop, iteration.visit, first), None, TRIP, within)
        else:
            number = algebra.opaque(LONG, False, within)
        elapsed = minus(number, AffineExpr(first))
        moved = {phi: plus(state[phi], algebra.product(LONG, elapsed, by)) for phi, by in strides.items()}
        others = {phi: value for phi, value in state.items() if phi not in strides}
        self._iterate(
            step, iteration._replace(summary=True, inexact=not exact), self._widened(others) | moved
        )
        return self._widened(others) | {
            phi: plus(state[phi], times(by, count)) for phi, by in strides.items()
        }

    def _widened(self, state: State) -> State:
        """What is known of carried values after any number of iterations: only that data stays data."""
        widened: State = {}
        for phi, value in state.items():
            loaded = value.sources & (GLOBAL | LOCAL)
            if phi.args[1] is phi:
                widened[phi] = value
            elif isinstance(value, AffineExpr) and loaded and not value.sources & OPAQUE:
                widened[phi] = self.algebra.data((phi, self._steps_left), phi, (value,), value.sources)
            else:
                widened[phi] = self.unknown(phi, value.varying)
        return widened

    def _induction(self, loop: Loop) -> InductionVariables:
        return self._inductions.get(loop) or self._inductions.setdefault(loop, InductionVariables(loop))

    def _strides(self, loop: Loop, state: State) -> State:
        """What an iteration adds to each induction variable in `state`."""
        self.values.update((phi, value) for phi, value in state.items() if phi.args[1] is phi)
        pending = set(loop.body)

        def compute(invariant: Value) -> None:
            if invariant in pending:
                pending.remove(invariant)
                for arg in invariant.args:
                    compute(arg)
                self.values[invariant] = self.handlers[invariant.op](invariant)

        strides: State = {}
        for phi, amounts in self._induction(loop).steps.items():
            if phi in state:
                strides[phi] = ZERO
                for amount, factor in amounts:
                    compute(amount)
                    strides[phi] = plus(strides[phi], times(self.index(amount), factor))
        return strides

    def _trips_left(self, loop: Loop, state: State) -> int:
        """How many more iterations pass the loop's test in all active lanes; 0 if that is unknown."""
        induction, strides = self._induction(loop), self._strides(loop, state)
        if induction.counter_test is None:
            return 0
        op, sides = induction.counter_test.op, induction.counter_test[1:]
        left, right = (strides.get(induction.split_invariant(side)[0], ZERO) for side in sides)
        # The loop ends when the gap between the two sides has closed.
        gap, closing = minus(*map(self.get, sides)), minus(right, left)
        if gap.terms or closing.terms or closing.vector or not closing.constant:
            return 0
        low, high = (gap.constant + end for end in vectors.extremes(gap.vector, self.active.may_mask))
        if op == "eq" and closing.constant < 0:
            return max(0, (-high - 1) // -closing.constant)
        return max(0, (low - (op != "lt")) // closing.constant)
