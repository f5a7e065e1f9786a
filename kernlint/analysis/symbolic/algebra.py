"""Build symbolic expressions for the IR's operations.

The result is exact where no symbol is involved, and stays linear for as long as it can. The depth of an
expression is limited, so that evaluating it stays cheap. A long computation on loaded data is replaced by a
free function of that data. Any other becomes `TRUNCATED`, and a check that needs it gives up.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from math import inf
from typing import Any

from kernlint.analysis.symbolic import ranges
from kernlint.analysis.symbolic.expressions import (
    FROM_MEMORY,
    GRID,
    ONE,
    OPAQUE,
    TRUNCATED,
    ZERO,
    AffineExpr,
    Predicate,
    Symbol,
    minus,
    plus,
    times,
)
from kernlint.analysis.symbolic.predicates import PredicateBuilder
from kernlint.analysis.symbolic.vectors import coordinate, flags_of, joined, memoised, split
from kernlint.ir.fold import evaluate
from kernlint.ir.nodes import Value
from kernlint.ir.types import INT, LONG, Scalar

_MOST_TERMS = 12
_DATA_DEPTH = 40
_MOST_DEPTH = 150
_MOST_LITERALS = 200
_HUGE = 1 << 64
_HUGE_PITCH = 1 << 256  # guessed pitches lie far apart, and an address must stay linear in the group ids
_ON_NATURALS: dict[str, Callable[[int, int], int]] = {"div": operator.floordiv, "rem": operator.mod}
_ON_INTEGERS: dict[str, Callable[[int, int], int]] = {
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": min,
    "max": max,
}


def number_type(value: Value) -> Scalar:
    """The type to compute `value` in. A type that the host defines counts as `int`."""
    type = value.type
    return type if type.kind in ("int", "float", "bool") else LONG if type.kind == "pointer" else INT


def wrapped(expr: AffineExpr, type: Scalar) -> AffineExpr:
    """`expr` as `type` holds it. One with symbols is wrapped only when a model evaluates it."""
    constant, vector, terms = expr
    if terms:
        return expr
    if vector is None:
        return expr if type.low <= constant <= type.high else AffineExpr(type.wrap(constant))
    if type.low <= constant + vector.low and constant + vector.high <= type.high:
        return expr
    return _wrapped_lanes(expr, type)


@memoised
def _wrapped_lanes(expr: AffineExpr, type: Scalar) -> AffineExpr:
    return AffineExpr(*split(map(type.wrap, joined(expr.constant, expr.vector, 1))))


@memoised
def _lane_by_lane(op: str, type: Scalar, a: AffineExpr, b: AffineExpr, count: int) -> AffineExpr:
    function = _ON_INTEGERS.get(op)
    if ranges.of_expr(a)[0] >= 0 and ranges.of_expr(b)[0] > 0:
        function = _ON_NATURALS.get(op, function)
    pair = joined(a.constant, a.vector, count), joined(b.constant, b.vector, count)
    return AffineExpr(*split(map(function or (lambda x, y: int(evaluate(op, type, x, y) or 0)), *pair)))


@memoised
def _masked(expr: AffineExpr, lanes: int, count: int) -> AffineExpr:
    """`expr`, which has no symbols, in `lanes`, and zero elsewhere."""
    return AffineExpr(
        *split(map(operator.mul, joined(expr.constant, expr.vector, count), flags_of(lanes, count)))
    )


class Algebra(PredicateBuilder):
    """Makes the symbols and predicates of one trace. Equal derived symbols are the same object."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._symbols: dict[tuple[Any, ...], AffineExpr] = {}
        self._first_load: dict[Symbol | Predicate, Symbol | None] = {}
        self._made = 0
        self.lane = AffineExpr(0, coordinate((count, 1, 1), 0, count))

    def _new(self, op: str, type: Scalar, args: tuple[Any, ...], attr: Any) -> Symbol:
        self._made += 1
        symbol = Symbol(op, type, args, attr, self._made)
        sources, varying, depth = 0, False, -1
        for arg in args:
            if isinstance(arg, Predicate):
                sources, varying, depth = sources | arg.sources, varying or arg.varying, max(depth, arg.depth)
                continue
            varying, depth = varying or arg.vector is not None, depth if depth > 0 else 0
            for inner, _ in arg.terms:  # one loop is much quicker than the three properties of `arg`
                sources, varying = sources | inner.sources, varying or inner.varying
                depth = depth if depth > inner.depth else inner.depth
        symbol.sources, symbol.varying, symbol.depth = sources, varying, depth + 1
        if type.kind == "int":
            symbol.low = type.low if type.bits < 32 or not type.signed else -inf
            symbol.high = type.high if type.bits < 32 else inf
        return symbol

    def input(
        self, name: Any, value: Value | None, sources: int, within: ranges.Range | None = None
    ) -> AffineExpr:
        """A free, uniform unknown."""
        expr = self._symbols.get(("input", name))
        if expr is None:
            symbol = self._new("input", number_type(value) if value else LONG, (), name)
            symbol.sources, symbol.value = sources, value
            symbol.low, symbol.high = within or (symbol.low, symbol.high)
            expr = self._symbols["input", name] = symbol.expr
        return expr

    def data(self, name: Any, value: Value, args: tuple[AffineExpr, ...], sources: int) -> AffineExpr:
        """A free function of `args`, such as what a buffer holds at an address."""
        key = ("data", name, args)
        expr = self._symbols.get(key)
        if expr is None:
            symbol = self._new("data", number_type(value), args, name)
            symbol.sources, symbol.value = sources, value
            expr = self._symbols[key] = self._shallow(symbol)
            if symbol.varying and symbol.depth < _DATA_DEPTH // 2:
                self._first_load[symbol] = symbol
        return expr

    def copy(self, symbol: Symbol, name: Any, args: tuple[AffineExpr, ...]) -> AffineExpr:
        """An unknown like `symbol`, with another name or other operands."""
        key = (symbol.op, name, args) if symbol.op == "data" else (symbol.op, name)
        if key not in self._symbols:
            copy = self._new(symbol.op, symbol.type, args, name)
            copy.sources, copy.value, copy.low, copy.high = (
                symbol.sources,
                symbol.value,
                symbol.low,
                symbol.high,
            )
            copy.varying = copy.varying if symbol.op == "data" else symbol.varying
            self._symbols[key] = copy.expr
        return self._symbols[key]

    def opaque(
        self, type: Scalar, varying: bool, within: ranges.Range | None = None, truncated: bool = False
    ) -> AffineExpr:
        symbol = self._new("opaque", type, (), None)
        symbol.sources, symbol.varying = OPAQUE | TRUNCATED * truncated, varying
        symbol.low, symbol.high = within or (symbol.low, symbol.high)
        return symbol.expr

    def derived(self, op: str, type: Scalar, args: tuple[Any, ...], attr: Any = None) -> AffineExpr:
        """The result of an operation that is not linear."""
        key = (op, type, args, attr)
        expr = self._symbols.get(key)
        if expr is None:
            symbol = self._new(op, type, args, attr)
            symbol.varying = op == "lanes" or (symbol.varying and op != "in_lane")
            operands = [ranges.of_expr(arg) for arg in args if isinstance(arg, AffineExpr)]
            if op in ("mul", "select", "lanes", "in_lane"):  # like affine expressions, these are not wrapped
                symbol.low, symbol.high = ranges.of_operation(symbol, operands)
            else:
                if symbol.low == 0 and op not in ("convert", "math"):
                    most = type.high if op == "shr" else inf
                    operands = [(low, min(high, most)) if low >= 0 else (0, most) for low, high in operands]
                low, high = ranges.of_operation(symbol, operands)
                if low >= symbol.low:
                    symbol.low, symbol.high = low, min(high, symbol.high)
            expr = self._symbols[key] = self._shallow(symbol)
        return expr

    def _shallow(self, symbol: Symbol) -> AffineExpr:
        """`symbol`, without its operands if they nest too deeply."""
        if symbol.depth > _DATA_DEPTH and symbol.sources & FROM_MEMORY and not symbol.sources & OPAQUE:
            load = self._varying_load(symbol)
            if load or not symbol.varying:
                symbol.op, symbol.args, symbol.attr = "data", (load.expr,) if load else (), symbol.serial
                symbol.depth = load.depth + 1 if load else 0
        if symbol.depth > _MOST_DEPTH:
            symbol.op, symbol.args, symbol.attr, symbol.depth = "opaque", (), None, 0
            symbol.sources |= 0 if symbol.sources & OPAQUE else OPAQUE | TRUNCATED
        return symbol.expr

    def _varying_load(self, node: Symbol | Predicate) -> Symbol | None:
        """A load that makes `node` differ between lanes. Lanes that load the same are taken to agree."""
        if node not in self._first_load:
            inner = (
                each
                for arg in node.args
                for each in ([arg] if isinstance(arg, Predicate) else [symbol for symbol, _ in arg.terms])
                if each.varying and each.sources & FROM_MEMORY
            )
            self._first_load[node] = next(filter(None, map(self._varying_load, inner)), None)
        return self._first_load[node]

    def in_lane(self, expr: AffineExpr, lane: int) -> AffineExpr:
        """`expr` as `lane` sees it. With this, one predicate can relate two work-items."""
        uniform = AffineExpr(expr.constant, None, tuple(term for term in expr.terms if not term[0].varying))
        varying = minus(expr, uniform)
        type = expr.terms[0][0].type if expr.symbol else LONG
        return plus(uniform, self.derived("in_lane", type, (varying,), lane)) if varying != ZERO else expr

    def same_block(self, width: int, lane: int) -> Predicate:
        """That a lane and `lane` are in the same run of `width` lanes."""
        block = self.integer("div", LONG, self.lane, AffineExpr(width))
        return self.compare("eq", LONG, block, self.in_lane(block, lane))

    def integer(self, op: str, type: Scalar, a: AffineExpr, b: AffineExpr) -> AffineExpr:
        """Any binary operation on integers but a comparison."""
        if op == "add" or op == "sub":
            expr = plus(a, b) if op == "add" else minus(a, b)
            return self.derived(op, type, (a, b)) if len(expr.terms) > _MOST_TERMS else expr
        if op == "mul":
            return self.product(type, a, b)
        if op == "shl" and b.vector is None and not b.terms:
            return self.product(type, a, AffineExpr(1 << b.constant % type.bits))
        a, b = wrapped(a, type), wrapped(b, type)
        if a.terms or b.terms:
            return self._simplified(op, type, a, b) or self.derived(op, type, (a, b))
        if a.vector or b.vector:
            return _lane_by_lane(op, type, a, b, self.count)
        return AffineExpr(int(evaluate(op, type, a.constant, b.constant) or 0))

    def product(self, type: Scalar, a: AffineExpr, b: AffineExpr) -> AffineExpr:
        if a.vector is None and not a.terms:
            a, b = b, a
        if b.vector is None and not b.terms:
            expr = times(a, b.constant)
        elif not a.terms and not b.terms:
            expr = _lane_by_lane("mul", type, a, b, self.count)
        elif (len(a.terms) + 1) * (len(b.terms) + 1) > _MOST_TERMS:
            return self.derived("mul", LONG, (a, b))
        else:
            expr = self._expanded(a, b)
        constant, vector, terms = expr
        largest = max([abs(factor) for _, factor in terms]) if terms else 0
        if largest > _HUGE and (largest > _HUGE_PITCH or expr.sources != GRID):
            return self.derived("mul", LONG, (a, b))
        if abs(constant) > _HUGE or (vector and vector.high - vector.low > _HUGE):
            constant, vector, _ = wrapped(AffineExpr(constant, vector), type)
            return AffineExpr(constant, vector, terms)
        return expr

    def _expanded(self, a: AffineExpr, b: AffineExpr) -> AffineExpr:
        """Multiply out, so that `(x + 1) * width` and `x * width` differ by `width`."""
        total = self.product(LONG, AffineExpr(a.constant, a.vector), AffineExpr(b.constant, b.vector))
        for this, other in (a, b), (b, a):
            total = plus(total, times(AffineExpr(0, None, this.terms), other.constant))
            if other.vector:
                lanes = self.derived("lanes", LONG, (), other.vector)
                for symbol, factor in this.terms:
                    total = plus(total, times(self.derived("mul", LONG, (lanes, symbol.expr)), factor))
        for left, left_factor in a.terms:
            for right, right_factor in b.terms:
                pair = (left.expr, right.expr) if left.serial < right.serial else (right.expr, left.expr)
                total = plus(total, times(self.derived("mul", LONG, pair), left_factor * right_factor))
        return total

    def _simplified(self, op: str, type: Scalar, a: AffineExpr, b: AffineExpr) -> AffineExpr | None:
        if op == "min" or op == "max":
            less = self.comparison("lt", type, a, b)
            return self.select(less, type, *((a, b) if op == "min" else (b, a))) if less.exact else None
        if op in ("and", "or") and all(0 <= end <= 1 for expr in (a, b) for end in ranges.of_expr(expr)):
            combine = self.both if op == "and" else self.either
            return self.number_of(combine(self.non_zero(type, a), self.non_zero(type, b)))
        if b.terms or b.vector:
            return None
        # Where the symbols only add multiples of a divisor, as the group's part of a global id does.
        number = b.constant
        if op in ("div", "rem"):
            divisor = number if ranges.of_expr(a)[0] >= 0 <= ranges.of_expr(a._replace(terms=()))[0] else 0
        elif op == "shr":
            divisor = 1 << number % type.bits
        else:
            number = ranges.signed(number, type)
            divisor = (
                1 << (number if number >= 0 else ~number).bit_length() if op in ("and", "or", "xor") else 0
            )
        if divisor <= 0 or any(factor % divisor for _, factor in a.terms):
            return None
        if op == "shr" and not type.signed and ranges.of_expr(a)[0] < 0:
            return None
        known = self.integer(op, LONG, AffineExpr(a.constant, a.vector), AffineExpr(number))
        if op in ("div", "shr"):
            return known._replace(terms=tuple((symbol, factor // divisor) for symbol, factor in a.terms))
        if op == "rem" or (op == "and") == (number >= 0):
            return None if op == "xor" else known
        return known._replace(terms=a.terms)

    def compare(self, op: str, type: Scalar, a: AffineExpr, b: AffineExpr) -> Predicate:
        if type.kind == "int":
            a, b = wrapped(a, type), wrapped(b, type)
        if op == "lt":
            return self.comparison("lt", type, a, b)
        if op == "le":
            return self.negation(self.comparison("lt", type, b, a))
        symbol = a.symbol
        if b == ZERO and symbol and symbol.op == "select" and symbol.args[1:] == (ONE, ZERO):
            equal = self.negation(symbol.args[0])
        else:
            equal = self.comparison("eq", type, a, b)
        return equal if op == "eq" else self.negation(equal)

    def non_zero(self, type: Scalar, expr: AffineExpr) -> Predicate:
        return self.compare("ne", type, expr, ZERO)

    def number_of(self, predicate: Predicate) -> AffineExpr:
        expr: AffineExpr = self.select(predicate, INT, ONE, ZERO)
        return expr

    def select(self, test: Predicate, type: Scalar, then: Any, otherwise: Any) -> Any:
        """A choice between two expressions, or between two predicates."""
        if then == otherwise or test is self.true:
            return then
        if test is self.false:
            return otherwise
        if isinstance(then, Predicate):
            return self.shallow(self.either(self.both(test, then), self.both(self.negation(test), otherwise)))
        if test.exact and type.kind != "float" and then.terms == otherwise.terms:
            return plus(otherwise, _masked(minus(then, otherwise), test.may_mask, self.count))
        if test.op == "not":
            test, then, otherwise = test.args[0], otherwise, then
        if test.op == "lt" and test.type is type:  # a clamp that is written out
            if test.args == (then, otherwise):
                return self.derived("min", type, test.args)
            if test.args == (otherwise, then):
                return self.derived("max", type, test.args)
        return self.derived("select", type, (test, then, otherwise))

    def shallow(self, predicate: Predicate) -> Predicate:
        """`predicate`, or if it has grown too large, a `TRUNCATED` one that has the same masks."""
        if predicate.depth <= _MOST_DEPTH and len(predicate.args) <= _MOST_LITERALS:
            return predicate
        unknown = self.non_zero(INT, self.opaque(INT, predicate.varying, truncated=True))
        return self.both(self.mask(predicate.may_mask), self.either(self.mask(predicate.must_mask), unknown))

    def converted(self, expr: AffineExpr, source: Scalar, type: Scalar) -> AffineExpr:
        """A conversion between types that are not bool."""
        if "float" in (source.kind, type.kind):
            return self.derived("convert", type, (wrapped(expr, source),), source)
        if not expr.terms:
            return wrapped(expr, source) if type.bits > source.bits else expr
        narrow = source if type.bits > source.bits else type
        low, high = ranges.of_expr(expr)
        if narrow.bits >= 32 or narrow.low <= low <= high <= narrow.high:
            return expr
        return self.derived("convert", narrow, (expr,), LONG)
