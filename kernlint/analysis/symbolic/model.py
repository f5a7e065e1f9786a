"""A model gives a number to every unknown, so that expressions and predicates can be evaluated."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from zlib import crc32

from kernlint.analysis.symbolic.expressions import (
    FROM_MEMORY,
    GLOBAL,
    GRID,
    LOCAL,
    TRIP,
    AffineExpr,
    Predicate,
    Symbol,
    is_size_arithmetic,
)
from kernlint.ir.fold import evaluate, evaluate_math
from kernlint.ir.types import Scalar

LARGE = 4096  # the default of arguments, macros and the number of groups
FIRST, SECOND = -1, -2  # these stand for the lanes of two work-items that the solver chooses

_LARGEST_PRODUCT = 1 << 512  # repeated squaring would otherwise fill the memory
_MORE_MATH: dict[str, Callable[..., Any]] = {
    "round": lambda type, x: math.copysign(math.floor(abs(x) + 0.5), x),
    "popcount": lambda type, x: (x % (1 << type.bits)).bit_count(),
    "clz": lambda type, x: type.bits - (x % (1 << type.bits)).bit_length(),
    "abs_diff": lambda type, x, y: abs(x - y),
}


class Constraint(NamedTuple):
    """`predicate` must hold in `lane`, which may be `FIRST` or `SECOND`."""

    predicate: Predicate
    lane: int


class Model:
    """Every unknown has a default, which `chosen` overrides. The solver never changes those in `fixed`.

    Arguments and macros default to `size`, and the group to the first. Memory defaults to small numbers
    that vary with the address and with `seed`. Without a seed, all of memory holds the same number.

    An unknown is an `input` symbol, or a `data` symbol's name together with the numbers of its operands.
    """

    def __init__(
        self, size: int = LARGE, seed: int | None = 0, fixed: Mapping[Symbol, Any] | None = None
    ) -> None:
        self.size = size
        self.seed = seed
        self.fixed = fixed or {}
        self.chosen: dict[Any, Any] = dict(self.fixed)
        self.lanes = 0, 0  # of `FIRST` and `SECOND`
        self.needed: list[tuple[Symbol, Any]] = []  # of a witness: the inputs whose numbers matter
        self.work = 0  # the symbols evaluated so far
        self._memo: dict[object, Any] = {}
        self._read: dict[Any, tuple[Symbol, Any]] = {}

    def variant(self, lanes: tuple[int, int], size: int | None = None) -> Model:
        """A copy for other work-items, and perhaps with another default size."""
        copy = Model(size or self.size, self.seed, self.fixed)
        copy.chosen.update(self.chosen)
        copy.lanes = lanes
        return copy

    def copy(self) -> Model:
        copy = self.variant(self.lanes)
        copy.needed = list(self.needed)
        return copy

    def choose(self, unknown: Any, number: Any) -> Any:
        """Set an unknown, or reset it with `None`. Returns the earlier choice."""
        before = self.chosen.pop(unknown, None)
        if number is not None:
            self.chosen[unknown] = number
        self._memo = {}
        return before

    def number(self, expr: AffineExpr, lane: int) -> Any:
        """The value of `expr` in `lane`. `None` if it depends on something opaque, or is undefined."""
        lane = lane if lane >= 0 else self.lanes[~lane]
        (total, vector, terms), memo = expr, self._memo
        if vector:
            total += vector.numbers[lane]
        for symbol, factor in terms:
            key = (symbol, lane) if symbol.varying else symbol
            number = memo.get(key)
            if number is None and key not in memo:
                number = memo[key] = self._evaluate(symbol, lane)
            if number is None:
                return None
            total += number * factor
        return total

    def holds(self, predicate: Predicate, lane: int) -> bool | None:
        lane = lane if lane >= 0 else self.lanes[~lane]
        if predicate.must_mask >> lane & 1 or not predicate.may_mask >> lane & 1:
            return bool(predicate.must_mask >> lane & 1)
        key = predicate, lane if predicate.varying else 0
        if key not in self._memo:
            self._memo[key] = self._decide(predicate, lane)
        result: bool | None = self._memo[key]
        return result

    def difference(self, comparison: Predicate, lane: int) -> Any:
        """The left side of a comparison minus the right, before either is wrapped into its type."""
        a, b = (self.number(side, lane) for side in comparison.args)
        return None if a is None or b is None else a - b

    def unknowns_in(self, comparison: Predicate, lane: int) -> list[tuple[Any, Symbol, Any]]:
        """The unknowns that a comparison reads in this model, each with its symbol and its number."""
        self._memo, self._read = {}, {}
        self.difference(comparison, lane)
        return [(unknown, *read) for unknown, read in self._read.items()]

    def unknown_behind(self, symbol: Symbol, lane: int) -> Any:
        if symbol.op == "input":
            return symbol
        return symbol.attr, tuple([self.number(arg, lane) for arg in symbol.args])

    def _decide(self, predicate: Predicate, lane: int) -> bool | None:
        if predicate.op == "not":
            inner = self.holds(predicate.args[0], lane)
            return None if inner is None else not inner
        if predicate.op == "and":
            result: bool | None = True
            for literal in predicate.args:
                holds = self.holds(literal, lane)
                if holds is False:
                    return False
                result = result and holds
            return result
        (left, right), type = predicate.args, predicate.type
        a, b = self._as_type(left, type, lane), self._as_type(right, type, lane)
        return None if a is None or b is None else bool(a < b if predicate.op == "lt" else a == b)

    def _as_type(self, expr: AffineExpr, type: Scalar, lane: int) -> Any:
        """Integers wrap as in C. A size that overflows is undefined, since no host would launch that."""
        number = self.number(expr, lane)
        if number is None or type.kind != "int" or type.low <= number <= type.high:
            return number
        overflows = (type.signed or number > 0) and type.bits >= 32 and is_size_arithmetic(expr)
        return None if overflows else type.wrap(int(number))

    def _evaluate(self, symbol: Symbol, lane: int) -> Any:
        op, type = symbol.op, symbol.type
        self.work += 1
        if op == "input" or op == "data":
            return self._look_up(symbol, self.unknown_behind(symbol, lane))
        if op == "select":
            holds = self.holds(symbol.args[0], lane)
            return None if holds is None else self.number(symbol.args[1 if holds else 2], lane)
        if op == "in_lane":
            return self.number(symbol.args[0], symbol.attr)
        if op in ("lanes", "const", "opaque"):
            return symbol.attr.numbers[lane] if op == "lanes" else symbol.attr if op == "const" else None
        if type.kind == "float" and len(symbol.args) == 2 and op != "math":  # the commonest in long chains
            a, b = self.number(symbol.args[0], lane), self.number(symbol.args[1], lane)
            return None if a is None or b is None else evaluate(op, type, a, b)
        exact = op == "math" or (op == "mul" and type.kind == "int")
        source = symbol.attr if op == "convert" else type
        numbers = [
            self.number(arg, lane) if exact else self._as_type(arg, source, lane) for arg in symbol.args
        ]
        if None in numbers:
            return None
        if op == "math":
            return self._math(symbol, tuple(numbers))
        if not exact:
            return evaluate(op, type, *numbers)
        product = numbers[0] * numbers[1]
        if abs(product) < _LARGEST_PRODUCT:
            return product
        return type.wrap(product) if symbol.sources & FROM_MEMORY else None

    def _math(self, symbol: Symbol, numbers: tuple[Any, ...]) -> Any:
        result = evaluate_math(symbol.attr, symbol.type, *numbers)
        if result is None and symbol.attr in _MORE_MATH and all(abs(each) < math.inf for each in numbers):
            result = evaluate("convert", symbol.type, _MORE_MATH[symbol.attr](symbol.type, *numbers))
        if result is None and symbol.sources & (GLOBAL | LOCAL):  # a function of data is as free as data
            return self._look_up(symbol, (symbol.attr, symbol.type, numbers))
        return result

    def _look_up(self, symbol: Symbol, unknown: Any) -> Any:
        number = self.chosen.get(unknown)
        if number is None:
            number = self._default(symbol, unknown)
        self._read[unknown] = symbol, number
        return number

    def _default(self, symbol: Symbol, unknown: Any) -> Any:
        if symbol.sources & FROM_MEMORY:
            mixed = 5 if self.seed is None else crc32(repr((self.seed, unknown[-1])).encode()) >> 8
            if symbol.type.kind == "float":
                return mixed % 61 / 64
            return int(min(max(mixed % 61, symbol.low), symbol.high))
        if symbol.type.kind == "float":
            return 1.0
        if not symbol.sources:  # a buffer gets an address that is far from all others
            return symbol.serial << 32
        if symbol.sources in (GRID, TRIP):
            return LARGE if symbol.counts_groups else int(symbol.low)
        return int(min(self.size, symbol.high))
