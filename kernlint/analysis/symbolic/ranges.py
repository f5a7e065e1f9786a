"""Value ranges, by interval arithmetic. They answer three different questions:

- `of_expr`: which numbers can a value take at all?
- `as_stated` and `under_guard`: which does the code show that it expects, by a clamp, a mask or a test?
- `Domains`: which may a witness give to an unknown?

`analysis.value_ranges` applies the same arithmetic to the IR, for code that is not executed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf, isfinite, trunc

from kernlint.analysis.symbolic.expressions import (
    ARGUMENT,
    ATOMIC_RESULT,
    FROM_MEMORY,
    GRID,
    LOCAL,
    MACRO,
    ONE,
    TRIP,
    AffineExpr,
    Predicate,
    Symbol,
    Terms,
    is_size_arithmetic,
    minus,
    nodes_in,
    symbols_in,
)
from kernlint.analysis.symbolic.model import LARGE
from kernlint.ir.types import Scalar

Range = tuple[float, float]
ANY: Range = (-inf, inf)

_LARGEST_SIZE = 1 << 24


def signed(number: int, type: Scalar) -> int:
    """A constant as an expression holds it: `x + 0xffffffffu` is `x - 1`."""
    return number - (1 << type.bits) if type.bits >= 32 and number >> type.bits - 1 == 1 else number


def _own(symbol: Symbol) -> Range:
    return symbol.low, symbol.high


def of_terms(terms: Terms, of_symbol: Callable[[Symbol], Range] = _own) -> Range:
    low: float = 0
    high: float = 0
    for symbol, factor in terms:
        least, most = of_symbol(symbol)
        if factor < 0:
            least, most = most, least
        low += least * factor
        high += most * factor
    return low, high


def of_expr(expr: AffineExpr, of_symbol: Callable[[Symbol], Range] = _own) -> Range:
    constant, vector, terms = expr
    if len(terms) == 1 and terms[0][1] == 1:
        low, high = of_symbol(terms[0][0])
    else:
        low, high = of_terms(terms, of_symbol) if terms else (0, 0)
    if vector:
        return low + constant + vector.low, high + constant + vector.high
    return low + constant, high + constant


def as_stated(expr: AffineExpr) -> Range:
    """The bounds that the code sets, with a clamp or a mask. A limit that only the type sets is left open."""
    known: dict[Symbol, Range] = {}

    def of_symbol(symbol: Symbol) -> Range:
        if symbol not in known:
            operands = [of_expr(arg, of_symbol) for arg in symbol.args if isinstance(arg, AffineExpr)]
            low, high = (
                of_operation(symbol, operands) if symbol.op not in ("input", "data", "opaque") else ANY
            )
            top_bits = symbol.op == "shr" and 0 <= symbol.low <= symbol.high < 256  # as good as a mask
            abridged = symbol.is_abridged and symbol.high < symbol.type.high
            if top_bits or abridged or (symbol.sources in (GRID, TRIP) and symbol.op == "input"):
                low, high = _own(symbol)
            if symbol.op in ("and", "shr") and symbol.sources & (LOCAL | ATOMIC_RESULT):
                low, high = (
                    ANY  # this unpacks a field that the kernel computed, and says nothing of its range
                )
            if symbol.op == "rem" and _is_cut_to_signed(symbol.args[0]):
                low = -high
            known[symbol] = max(low, symbol.low) if symbol.op == "rem" else low, high
        return known[symbol]

    return of_expr(expr, of_symbol)


def under_guard(terms: Terms, guard: Predicate) -> Range:
    """`as_stated` for a sum of symbols, narrowed by the comparisons in `guard` that test the same sum."""
    low, high = as_stated(AffineExpr(0, None, terms))
    for literal in guard.literals if terms else ():
        test = literal.args[0] if literal.op == "not" else literal
        if test.op == "lt" and test.type.kind == "int":
            # The test says that `tested + constant` is negative, or with `not`, that it is not.
            constant, vector, tested = minus(*test.args)
            ratio, holds = None if vector else _ratio(terms, tested), literal is test
            if ratio and (ratio > 0) == holds:
                high = min(high, (-constant - holds) * ratio)
            elif ratio:
                low = max(low, (-constant - holds) * ratio)
            if ratio and holds and ratio > 0 and not test.type.signed:
                low = max(low, -test.args[0].constant * ratio)
    return low, high


def of_counter(symbol: Symbol, *guards: Predicate) -> Range:
    """The range of a symbol. That of a loop's counter is narrowed by the tests of it alone in `guards`."""
    low, high = _own(symbol)
    is_counter = symbol.op == "input" and symbol.sources == TRIP
    for literal in (each for guard in guards for each in guard.literals) if is_counter else ():
        negative = negative_side(literal)
        if negative and len(negative.terms) == 1 and (factor := dict(negative.terms).get(symbol, 0)) > 0:
            test = literal.args[0] if literal.op == "not" else literal
            if not any(may_wrap(side, test.type) for side in test.args):
                high = min(high, (-1 - of_expr(negative._replace(terms=()))[0]) // factor)
    return low, high


def negative_side(literal: Predicate) -> AffineExpr | None:
    """The expression that is negative where an integer inequality holds."""
    test = literal.args[0] if literal.op == "not" else literal
    if test.op != "lt" or test.type.kind != "int":
        return None
    left, right = test.args
    return minus(left, right) if literal is test else minus(minus(right, left), ONE)


def may_wrap(expr: AffineExpr, type: Scalar) -> bool:
    """Whether `expr` may stand for another number in `type`. In a witness, no size overflows."""
    if type.kind != "int":
        return True
    low, high = of_expr(expr)
    is_size = type.bits >= 32 and is_size_arithmetic(expr) and (type.signed or low >= 0)
    return not (is_size or type.low <= low <= high <= type.high)


def _ratio(terms: Terms, others: Terms) -> int | None:
    """What `others` must be multiplied by to give `terms`."""
    ratio = terms[0][1] // others[0][1] if others else 0
    return ratio if terms == tuple((symbol, factor * ratio) for symbol, factor in others) else None


class Domains:
    """The ordinary numbers for each unknown of one question.

    An argument is taken to be a size, which is neither negative nor huge. It may be anything in its type only
    if an assumption mentions it, or if the code compares it with a negative or huge constant.
    """

    def __init__(self, predicates: Sequence[Predicate], assumptions: Sequence[Predicate]) -> None:
        self._assumed = set(symbols_in(*assumptions))
        self._unusual: set[Symbol | None] = set()
        self.nodes = nodes_in(*predicates)
        for node in self.nodes:
            if isinstance(node, Predicate) and node.op in ("lt", "eq") and not node.varying:
                for one, other in node.args, node.args[::-1]:
                    number = signed(other.constant, node.type)
                    is_sign_test = number == 0 and node.op == "lt" and one is node.args[0]
                    if not other.terms and (is_sign_test or not 0 <= number < _LARGEST_SIZE):
                        self._unusual.add(one.symbol)

    def is_assumed(self, symbol: Symbol) -> bool:
        return symbol in self._assumed

    def of(self, symbol: Symbol) -> Range:
        low, high = max(symbol.low, symbol.type.low), min(symbol.high, symbol.type.high)
        if symbol in self._assumed or symbol in self._unusual or symbol.sources & FROM_MEMORY:
            return low, high
        if symbol.sources & (ARGUMENT | MACRO):
            return max(low, 0), min(high, _LARGEST_SIZE)
        return low, high if symbol.high < inf else LARGE - 1 if symbol.is_group_id else _LARGEST_SIZE


def _is_cut_to_signed(expr: AffineExpr) -> bool:
    """Whether it is a cast such as `(char)hash`, which makes half of all numbers negative."""
    cast = expr.symbol
    return bool(cast and cast.op == "convert" and cast.attr.kind == "int" and -inf < cast.low < 0)


def of_operation(symbol: Symbol, operands: Sequence[Range]) -> Range:
    """The range of a derived symbol, given those of its operands that are not predicates."""
    op = symbol.op
    if op == "lanes":
        return symbol.attr.low, symbol.attr.high
    if op == "const":
        return (symbol.attr, symbol.attr) if isfinite(symbol.attr) else ANY
    if op == "convert":
        return _converted(symbol, operands[0])
    if op == "math":
        return (0, symbol.type.bits) if symbol.attr == "popcount" else _math(symbol.attr, operands)
    if op == "in_lane":
        return operands[0]
    return of_binary(op, symbol.type, *operands) if len(operands) == 2 else ANY


def of_binary(op: str, type: Scalar, a: Range, b: Range) -> Range:
    (a_low, a_high), (b_low, b_high) = a, b
    if op == "select":
        return min(a_low, b_low), max(a_high, b_high)
    if op == "min":
        return min(a_low, b_low), min(a_high, b_high)
    if op == "max":
        return max(a_low, b_low), max(a_high, b_high)
    if op == "add":
        return a_low + b_low, a_high + b_high
    if op == "sub":
        return a_low - b_high, a_high - b_low
    if op == "mul":
        if a == ANY == b:
            return ANY
        corners = [x * y if x and y else 0 for x in a for y in b]
        return min(corners), max(corners)
    return _integer(op, a, b) if type.kind == "int" else ANY


def _integer(op: str, a: Range, b: Range) -> Range:
    (a_low, a_high), (b_low, b_high) = a, b
    if op == "and":
        highs = [high for low, high in (a, b) if low >= 0]
        return (0, min(highs)) if highs else ANY
    if op in ("or", "xor") and a_low >= 0 and b_low >= 0:
        most = max(a_high, b_high)
        return 0, most if most == inf else (1 << int(most).bit_length()) - 1
    if op == "rem" and b_low >= 0:
        return (0 if a_low >= 0 else -inf), b_high - 1
    if op == "div" and b_low == b_high > 0:
        return _whole(a_low / b_low), _whole(a_high / b_low)
    if op == "shr" and b_low == b_high and 0 <= b_low < 64:
        low, high = (end if abs(end) == inf else int(end) >> int(b_low) for end in a)
        return low, high
    if op == "shl" and b_low == b_high and 0 <= b_low < 32 and 0 <= a_low <= a_high < 2 ** (31 - b_low):
        return a_low * 2**b_low, a_high * 2**b_low
    if a_low >= 0 and op in ("div", "shr") and b_low >= 0:
        return 0, a_high
    return (0, inf) if op == "shl" and a_low >= 0 else ANY


def _converted(symbol: Symbol, operand: Range) -> Range:
    type = symbol.type
    if type.kind == "float":
        return operand
    low, high = map(_whole, operand)
    return (low, high) if type.bits >= 32 or type.low <= low <= high <= type.high else ANY


def _math(name: str, operands: Sequence[Range]) -> Range:
    if name in ("fabs", "abs"):
        return 0, max(map(abs, operands[0]))
    if name in ("floor", "trunc") and operands[0][0] >= 0:
        return _whole(operands[0][0]), _whole(operands[0][1])
    if name in ("ceil", "round", "rint") and all(end == _whole(end) for end in operands[0]):
        return operands[0]
    return ANY


def _whole(number: float) -> float:
    return trunc(number) if isfinite(number) else number
