"""What unrolling a loop would cost, and what each compiler is willing to pay.

As in LLVM, the cost is the trips times the instructions of one trip, leaving out those that do not change
between trips or that fold once the counter is a constant. A loop that indexes a private array may cost
more, since unrolling it frees the array from memory. Inner loops are decided first.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from kernlint import limits
from kernlint.ir.loops import constant_step, count_trips, scale_of
from kernlint.ir.nodes import EFFECTS, READS, Body, If, Jump, Loop, Value
from kernlint.ir.passes.remove_unread import variable_at

LARGEST_UNASKED = 3_000  # no policy pays more without a pragma
_FRUITLESS_TRIPS = 40_000  # per kernel: those run in search of an end that did not come
_DEEPEST = 6  # a loop with more levels of loops inside is not worth measuring
_LIBRARY_CALL = 20  # instructions, in a typical maths function or a division
_SINGLE_INSTRUCTIONS = ("native_", "mad", "fma", "fmin", "fmax", "fabs", "mul24", "floor", "ceil", "clamp")
_FREE = frozenset({"part", "bitcast", "neg"})


class LoopSize(NamedTuple):
    """One trip. `array` is the bytes of the smallest private array that it indexes by its counter."""

    instructions: int
    array: int
    indexes_local: bool
    folding_tests: int  # the `if`s that depend on the counter alone


class UnrollPolicy(NamedTuple):
    """The most instructions that a loop may unroll to."""

    plain: int
    for_array: int
    largest_array: int
    for_local: int = 0
    per_folding_test: int = 0
    asked: int = 16_384  # with `#pragma unroll`

    def unrolls(self, trips: int, size: LoopSize, asked: bool) -> bool:
        budget = self.plain + self.per_folding_test * size.folding_tests
        if 0 < size.array <= self.largest_array:
            budget = max(budget, self.for_array)
        if size.indexes_local:
            budget = max(budget, self.for_local)
        return trips * size.instructions <= (self.asked if asked else min(budget, LARGEST_UNASKED))


Question = tuple[int, LoopSize, bool]


class Unroller:
    """Decides loops by a policy. Another policy that gives the same `answers` compiles the same kernel."""

    def __init__(self, policy: UnrollPolicy) -> None:
        self.policy = policy
        self.answers: dict[Question, bool] = {}
        self.exhausted = False  # whether the kernel grew so far that its remaining loops were left alone
        self._sizes: dict[Loop, LoopSize] = {}
        self._trips_left = _FRUITLESS_TRIPS
        self._trips: dict[Loop, int | None] = {}

    def trips(self, loop: Loop, resolve: Callable[[Value], Value] | None = None) -> int | None:
        """How many trips to unroll `loop` to; `None` if it stays a loop."""
        if resolve is None:
            if loop not in self._trips:
                self._trips[loop] = self.trips(loop, lambda value: value)
            return self._trips[loop]
        first_trips = count_trips(loop, 1, resolve)
        if first_trips.total is not None and first_trips.total <= 1:
            return first_trips.total
        if loop.unroll == 1 or not first_trips.fixed:
            return None
        size = self.size(loop)
        asked = loop.unroll is not None
        most = limits.UNROLLED_TRIPS if asked else LARGEST_UNASKED // size.instructions
        most = min(most, loop.unroll or most, self._trips_left)
        trips = count_trips(loop, most, resolve).total
        if trips is None:
            self._trips_left -= most
            return None
        answer = self.answers[trips, size, asked] = self.policy.unrolls(trips, size, asked)
        return trips if answer else None

    def size(self, loop: Loop) -> LoopSize:
        if loop not in self._sizes:
            self._sizes[loop] = _Measure(self, loop).size()
        return self._sizes[loop]


_INVARIANT, _COUNTED, _VARYING = range(3)


class _Measure:
    def __init__(self, unroller: Unroller, loop: Loop) -> None:
        self._unroller = unroller
        self._depth = 0
        self._loop = loop
        self._kinds = {phi: _COUNTED if is_counter(phi) else _VARYING for phi in loop.carried}
        self._indices = {
            phi for phi in loop.carried if phi.type.kind != "float"
        }  # and what follows from them
        self._arrays: set[int] = set()
        self._indexes_local = False
        self._folding_tests = 0

    def size(self) -> LoopSize:
        instructions = max(1, self._body(self._loop.body))
        return LoopSize(instructions, min(self._arrays, default=0), self._indexes_local, self._folding_tests)

    def _body(self, body: Body) -> int:
        total = 0
        for item in body:
            if isinstance(item, Jump):
                continue
            if isinstance(item, Value):
                total += self._value(item)
                continue
            self._kinds.update(dict.fromkeys(item.results, _VARYING))
            if isinstance(item, If):
                leaves = item.then and isinstance(item.then[-1], Jump)
                self._folding_tests += self._kinds.get(item.test) == _COUNTED and not leaves
                total += 1 + self._body(item.then) + self._body(item.otherwise)
            elif isinstance(item, Loop):
                total += self._inner_loop(item)
            else:
                total += self._body(item.body)
        return total

    def _inner_loop(self, loop: Loop) -> int:
        if self._depth == _DEEPEST:
            return limits.KERNEL_STEPS
        trips = self._unroller.trips(loop)
        for phi in loop.carried:
            start = self._kinds.get(phi.args[0], _INVARIANT)
            self._kinds[phi] = start if trips is not None and is_counter(phi) else _VARYING
            if phi.args[0] in self._indices:
                self._indices.add(phi)
        self._depth += 1
        instructions = (trips or 1) * self._body(loop.body)
        self._depth -= 1
        return instructions

    def _value(self, value: Value) -> int:
        op = value.op
        kind = _INVARIANT
        for arg in value.args:
            kind = max(kind, self._kinds.get(arg, _INVARIANT))
            if arg in self._indices and op not in READS:
                self._indices.add(value)
        if op in READS or op in EFFECTS:
            self._kinds[value] = _VARYING
            return self._access(value) if op == "load" or op == "store" else 4
        if not kind:
            return 0
        self._kinds[value] = kind
        if op in _FREE or (op == "offset" and value.args[1].op == "const"):
            return 0
        if kind == _COUNTED:
            return any(arg.op != "const" and arg not in self._kinds for arg in value.args)
        if op == "math":
            cheap = value.type.kind != "float" or value.attr.startswith(_SINGLE_INSTRUCTIONS)
            return 1 if cheap else _LIBRARY_CALL
        return 4 if op == "div" or op == "rem" else 1

    def _access(self, access: Value) -> int:
        address = access.args[0]
        buffer = variable_at(address)
        if address in self._indices:
            if buffer and buffer.space == "private":
                self._arrays.add(buffer.type.size or 0)
            self._indexes_local |= address.type.space == "local"
        folds = buffer and buffer.space == "private" and self._kinds.get(address, _INVARIANT) == _INVARIANT
        return 0 if folds else 1


def is_counter(phi: Value) -> bool:
    """Whether each trip changes it by a constant."""
    scale = scale_of(phi)
    return scale.op == "const" if scale else phi.type.kind != "float" and constant_step(phi) is not None
