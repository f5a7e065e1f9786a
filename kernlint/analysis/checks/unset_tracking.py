"""Symbolic execution that also tracks which private values are unset, in the manner of MemorySanitizer.

Beside each value stands its *shadow*: the unset variables that it may come from, each with the condition
under which it does. Arithmetic and copies pass a shadow on. It is reported only at a *use*: a branch, an
address, or a result that leaves the work-item.

A shadow is kept only while its condition rests on no guess. The kernel shows that it expects both outcomes of
each `if`, so one undecided test may be taken either way. That two tests fail together, that a loop makes no
iteration, or that data lets a later iteration come first, is the host's business.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial, reduce
from math import inf
from operator import or_
from typing import Any, NamedTuple

from kernlint.analysis.checks import footprints
from kernlint.analysis.checks.unset_flow import carriers, consumed, inherits, is_unset, is_update
from kernlint.analysis.summary import Summary
from kernlint.analysis.symbolic import ranges
from kernlint.analysis.symbolic.executor import Executor, State
from kernlint.analysis.symbolic.expressions import GRID, MACRO, OPAQUE, AffineExpr, Predicate, plus
from kernlint.analysis.symbolic.slicing import Slice, Step
from kernlint.analysis.symbolic.trace import Event, Iteration, Setup
from kernlint.grammar import ast
from kernlint.ir.nodes import Buffer, If, Jump, Loop, Scope, Storage, Value, walk
from kernlint.ir.pointers import buffers_of
from kernlint.ir.types import BOOL, LONG, VOID

Literals = frozenset[Predicate]


class Unset(NamedTuple):
    """A value comes from the unset `storage` where `condition` holds."""

    storage: Storage
    condition: Predicate
    since: Literals | None = None  # the tests in force when it came to depend on the path; None if it doesn't
    carried: bool = False  # a later iteration may set it
    first_use: Value | None = None  # the first instruction that computes with it
    branch: Value | If | None = None  # the undecided test that leaves it unset


Shadow = tuple[Unset, ...]


class Use(NamedTuple):
    """`event` has the instruction or branch that consumes an unset value, and the lanes that reach it."""

    event: Event
    unset: Unset


class _Memory:
    """The shadow of one private buffer. Sets of bytes are bit masks."""

    def __init__(self) -> None:
        self.written: dict[Predicate, int] = {}  # by the condition of the store
        self.perhaps_written = 0
        self.held: dict[int, tuple[int, Predicate, Shadow]] = {}  # by offset: size, condition, stored shadow
        self.updated_at: Value | None = None


class UnsetTracker(Executor):
    """Follows the variables in `buffers`, and the shadows of the `followed` values."""

    def __init__(
        self, code: Slice, setup: Setup, summary: Summary, buffers: set[Buffer], followed: set[Value]
    ) -> None:
        super().__init__(code, setup)
        self.uses: list[Use] = []
        self.unset_loads: set[Value] = set()
        self._summary = summary
        self._followed = followed
        self._memory = {buffer: _Memory() for buffer in buffers if buffer.type.size}
        self._known = GRID if setup.groups else 0
        self._shadows: dict[Value, Shadow] = {}
        self._elements: dict[Value, dict[int, Shadow]] = {}  # of each load
        self._jumps: defaultdict[Scope, list[tuple[Predicate, dict[Value, Shadow]]]] = defaultdict(list)
        self._next: dict[int, dict[Value, Shadow]] = {}  # of a loop's phis, by visit
        self._entered: dict[int, Literals] = {}  # the tests in force before a loop, by visit
        self._tests: dict[Literals, tuple[Value | If, Literals]] = {}  # with those in force before each
        self._loop_tests: set[Predicate] = set()
        self._handed: set[Buffer] = set()  # variables that an unknown macro may have set
        self._after_unknown_code = False
        self._is_update = cache(is_update)
        self._stays_unset = cache(lambda phi: inherits(phi.args[1], lambda each: each is phi))
        self._set_in = cache(self._buffers_set_in)
        self._items_in = cache(lambda loop: set(walk(loop.body)))
        if followed:
            self.handlers["image_write"] = lambda _: None
            self.handlers = {op: partial(self._execute, handler) for op, handler in self.handlers.items()}

    def _shadow(self, value: Value) -> Shadow:
        if is_unset(value):
            return (Unset(value.attr, self.algebra.true),)
        return self._shadows.get(value, ())

    # Conditions

    def guesses(self, condition: Predicate) -> Literals:
        """The parts of a condition that the known launch does not decide."""
        return frozenset(each for each in condition.literals if each.sources & ~self._known)

    def _where(self, shadow: Shadow, test: Predicate) -> Shadow:
        """What is left of a shadow on the paths where `test` holds."""
        if test is self.algebra.true:
            return shadow
        kept = []
        for unset in shadow:
            condition = self.algebra.both(unset.condition, test)
            guesses = self.guesses(condition)
            if not condition.may_mask:
                continue
            if guesses == self.guesses(unset.condition):
                kept.append(unset._replace(condition=condition))
            elif not unset.carried and (found := self._single_test(guesses)):
                kept.append(unset._replace(condition=condition, branch=found[0], since=found[1]))
        return tuple(kept)

    def _single_test(self, guesses: Literals) -> tuple[Value | If, Literals] | None:
        """The one test of which these are an outcome. A `case` also fails the cases before it."""
        if any(each.sources & (MACRO | OPAQUE) or each in self._loop_tests for each in guesses):
            return None
        cases = [each for each in guesses if each.op == "eq"]
        if len(cases) == 1 and all(
            each.op == "not" and each.args[0].op == "eq" and each.args[0].args[0] == cases[0].args[0]
            for each in guesses.difference(cases)
        ):
            guesses = frozenset(cases)
        return self._tests.get(guesses)

    def _note_outcomes(self, item: Value | If, test: Predicate) -> None:
        for outcome in (test, self.algebra.negation(test)) if test.sources else ():
            self._tests.setdefault(self.guesses(outcome), (item, frozenset(self.active.literals)))
            if isinstance(item, If) and any(map(_leaves_loop, item.then[-1:] + item.otherwise[-1:])):
                self._loop_tests.update(outcome.literals)

    def _merged(self, paths: Sequence[tuple[Predicate, Shadow]]) -> Shadow:
        """The shadow where paths meet. What is unset on all of them needs no condition."""
        common = set.intersection(*({each.condition for each in shadow} for _, shadow in paths))
        kept = [each for _, shadow in paths for each in shadow if each.condition in common]
        for test, shadow in paths:
            kept += self._where(tuple(each for each in shadow if each.condition not in common), test)
        return _distinct(kept)

    # Instructions

    def _execute(self, handler: Callable[[Value], Any], value: Value) -> Any:
        result = handler(value)
        if value.op == "call":
            self._after_unknown_code |= value.type is VOID
            self._handed.update(each.storage.variable for arg in value.args for each in self._shadow(arg))
        elif value in self._followed:
            self._consume(value)
            if value.op != "load":
                self._shadows[value] = self._result(value)
        return result

    def _result(self, value: Value) -> Shadow:
        algebra, op = self.algebra, value.op
        shadows = [self._shadow(operand) for operand in carriers(value)]
        if op == "part":
            return self._elements.get(value.args[0], {}).get(value.attr, ())
        if not any(shadows):
            return ()
        if op == "select" and not shadows[0]:
            test = self.get(value.args[0])
            if isinstance(value.origin, ast.Conditional | ast.If):  # other selects pick a vector's element
                self._note_outcomes(value, test)
            return self._merged([(test, shadows[1]), (algebra.negation(test), shadows[2])])
        if op == "select":
            shadows = shadows[:1]
        elif value.type is BOOL and op in ("and", "or") and not all(shadows):
            other = self.get(value.args[bool(shadows[0])])
            matters = other if op == "and" else algebra.negation(other)
            self._note_outcomes(value, other)
            shadows = [self._where(shadows[0] or shadows[1], matters)]
        is_copy = op in ("convert", "bitcast")
        return _distinct(
            each if each.first_use or is_copy else each._replace(first_use=value)
            for shadow in shadows
            for each in shadow
        )

    def _consume(self, value: Value) -> None:
        for operands in consumed(value, self._summary):
            shadow = self._in_all(operands)
            if value.op == "store" and value.args[0].type.space == "local" and value.args[0] not in operands:
                # The readers of local memory may well make the same test.
                shadow = tuple(each for each in shadow if each.condition is self.algebra.true)
            self._use(value, shadow)

    def _in_all(self, values: Sequence[Value]) -> Shadow:
        """The part of the first value's shadow that all the others share."""
        first, *others = map(self._shadow, values)
        return tuple(
            each
            for each in first
            if all(any(one.condition is each.condition for one in other) for other in others)
        )

    def _use(self, item: Value | If, shadow: Shadow) -> None:
        if not self._after_unknown_code and not (self.iteration and self.iteration.inexact):
            for unset in shadow:
                if unset.storage.variable not in self._handed:
                    event = Event("load", item, self.active, self.iteration, len(self.trace.events))
                    self.uses.append(Use(event, unset))

    # Memory

    def _load(self, load: Value) -> Any:
        mark = len(self.trace.events)
        result = super()._load(load)
        elements: dict[int, Shadow] = {}
        size = load.attr.element.size
        wanted = iter(sorted(self.code.parts.get(load) or range(load.attr.count)))
        events = self.trace.events[mark:]
        if size and all(each.buffer is events[0].buffer and each.active is self.active for each in events):
            for event in events:
                if event.kind == "load" and event.buffer in self._memory:
                    for skip, index in zip(range(0, event.size, size), wanted, strict=False):
                        if shadow := self._read(event, skip, size):
                            elements[index] = shadow
        if elements:
            self.unset_loads.add(load)
        self._elements[load] = elements
        self._shadows[load] = elements.get(0, ()) if load.attr.count == 1 else ()
        return result

    def _read(self, event: Event, skip: int, size: int) -> Shadow:
        buffer, offset, algebra = event.buffer, event.offset, self.algebra
        assert buffer is not None
        memory, shadow = self._memory[buffer], ()  # type: _Memory, Shadow
        setting = [each for each in event.iterations() if buffer in self._set_in(each.loop)]
        if any(each.summary for each in setting):
            return ()
        first_use = memory.updated_at
        if offset.terms:
            if not memory.written and not memory.perhaps_written:
                shadow = (Unset(Storage(buffer), algebra.true, first_use=first_use),)
            elif offset.sources == GRID:
                shadow = self._read_by_position(buffer, plus(offset, AffineExpr(skip)), size)
        else:
            for start, lanes in footprints.starts(offset.vector, self.active.may_mask).items():
                found = self._read_at(buffer, offset.constant + start + skip, size)
                shadow += self._where(found, algebra.mask(lanes)) if offset.vector else found
        if setting:
            since = self._entered[setting[-1].visit]
            shadow = tuple(
                each if each.branch else each._replace(carried=True, since=since) for each in shadow
            )
            inside = self._items_in(setting[-1].loop)
            return tuple(each for each in shadow if each.branch not in inside)
        return shadow

    def _read_by_position(self, buffer: Buffer, offset: AffineExpr, size: int) -> Shadow:
        """The first element that was never stored to, among those that an index such as `id % 8` selects."""
        memory, limit = self._memory[buffer], buffer.type.size or 0
        stored = reduce(or_, memory.written.values(), memory.perhaps_written)
        low, high = ranges.of_expr(offset)
        for start in range(offset.constant % size, limit - size + 1, size):
            if low <= start <= high and not stored & _bytes(start, size):
                selected = self.algebra.compare("eq", LONG, offset, AffineExpr(start))
                return (Unset(Storage(buffer, start, size), selected, first_use=memory.updated_at),)
        return ()

    def _read_at(self, buffer: Buffer, start: int, size: int) -> Shadow:
        algebra, memory = self.algebra, self._memory[buffer]
        if not 0 <= start <= (buffer.type.size or 0) - size:
            return ()
        wanted = _bytes(start, size)
        if memory.perhaps_written & wanted:
            return ()
        if start in memory.held:
            _, stored_if, held = memory.held[start]
            if algebra.given(stored_if, self.active) is algebra.true:
                return held
        missed = algebra.true
        for stored_if, written in memory.written.items():
            if written & wanted:
                missed = algebra.both(missed, algebra.negation(algebra.given(stored_if, self.active)))
                if not missed.may_mask:
                    return ()
        unset = Unset(Storage(buffer, start, size), algebra.true, first_use=memory.updated_at)
        return self._where((unset,), missed)

    def _store(self, store: Value) -> None:
        mark = len(self.trace.events)
        super()._store(store)
        for event in self.trace.events[mark:]:
            if event.buffer in self._memory:
                self._write(self._memory[event.buffer], event, store)

    def _write(self, memory: _Memory, event: Event, store: Value) -> None:
        offset, limit = event.offset, (event.buffer and event.buffer.type.size) or 0
        if self._is_update(store):
            first_uses = (each.first_use for each in self._shadow(store.args[1]))
            memory.updated_at = memory.updated_at or next(filter(None, first_uses), None)
            return
        if event.kind == "touch" or offset.terms or event.summary or not store.attr.element.size:
            exact = event.kind == "store" and store.attr.element.size
            low, high = ranges.of_expr(offset) if exact else (-inf, inf)
            start, end = int(min(max(low, 0), limit)), int(max(min(high + event.size, limit), 0))
            memory.perhaps_written |= _bytes(start, max(end - start, 0))
            return
        for start, lanes in footprints.starts(offset.vector, event.active.may_mask).items():
            start += offset.constant
            if 0 <= start < limit:
                condition = self.algebra.both(event.active, self.algebra.mask(lanes))
                memory.written[condition] = memory.written.get(condition, 0) | _bytes(start, event.size)
                self._hold(memory, store, start, condition)

    def _hold(self, memory: _Memory, store: Value, start: int, condition: Predicate) -> None:
        """Keep the shadows of the stored values, in place of those that they overwrite."""
        size = store.attr.element.size
        end = start + size * store.attr.count
        for at in [at for at, (length, _, _) in memory.held.items() if start - length < at < end]:
            del memory.held[at]
        for index, value in enumerate(store.args[1:]):
            if shadow := self._shadow(value):
                memory.held[start + index * size] = size, condition, shadow

    def _buffers_set_in(self, loop: Loop) -> set[Buffer | None]:
        stores = [each for each in walk(loop.body) if isinstance(each, Value) and each.op == "store"]
        watched = self.code.watched
        return set().union(
            *(buffers_of(each.args[0]) for each in stores if each in watched and not self._is_update(each))
        )

    # Control flow

    def _branch(self, branch: If, step: Step) -> None:
        algebra, test, before = self.algebra, self.get(branch.test), self.active
        self._note_outcomes(branch, test)
        if self._followed:
            self._use(branch, self._shadow(branch.test))
        super()._branch(branch, step)
        for phi in filter(self._followed.__contains__, step.phis):
            self._shadows[phi] = self._merged(
                [
                    (algebra.given(outcome, before), self._shadow(arg))
                    for outcome, arg in zip((test, algebra.negation(test)), phi.args, strict=True)
                    if algebra.both(before, outcome).may_mask
                ]
            )

    def _jump(self, jump: Jump) -> None:
        if phis := [phi for phi in self._phis[jump.target] if phi in self._followed]:
            shadows = {phi: self._shadow(phi.args[jump.index]) for phi in phis}
            self._jumps[jump.target].append((self.active, shadows))
        super()._jump(jump)

    def _scope(self, scope: Scope, step: Step) -> None:
        before = self.active
        super()._scope(scope, step)
        jumps = self._jumps.pop(scope, [])
        for phi in filter(self._followed.__contains__, step.phis):
            paths = [(self.algebra.given(active, before), shadows[phi]) for active, shadows in jumps]
            self._shadows[phi] = self._merged(paths) if paths else ()

    def _iterate(self, step: Step, iteration: Iteration, state: State) -> State:
        since = self._entered.setdefault(iteration.visit, frozenset(self.active.literals))
        phis = [phi for phi in step.carried if phi in self._followed]
        shadows = self._next.get(iteration.visit) or {phi: self._shadow(phi.args[0]) for phi in phis}
        for phi, shadow in shadows.items():
            if shadow and not self._stays_unset(phi):
                shadow = tuple(each._replace(carried=True, since=since) for each in shadow if not each.branch)
                shadow = () if iteration.summary else shadow
            self._shadows[phi] = shadow
        state = super()._iterate(step, iteration, state)
        self._next[iteration.visit] = {
            phi: self._shadow(phi.args[1]) if not iteration.summary or self._stays_unset(phi) else ()
            for phi in phis
        }
        return state


def _bytes(start: int, size: int) -> int:
    return (1 << size) - 1 << start


def _leaves_loop(item: object) -> bool:
    return isinstance(item, Jump) and isinstance(item.target, Loop)


def _distinct(shadow: Iterable[Unset]) -> Shadow:
    """One entry for each variable and condition, by preference one that has been computed with."""
    found: dict[tuple[Buffer, Predicate], Unset] = {}
    for unset in shadow:
        key = unset.storage.variable, unset.condition
        if key not in found or (unset.first_use and not found[key].first_use):
            found[key] = unset
    return tuple(found.values())
