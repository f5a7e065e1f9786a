"""Symbolic values and predicates, for all lanes of a group at once.

An `AffineExpr` is `constant + vector[lane] + sum(factor * symbol)`. An operation that is not linear becomes a
`Symbol`, which keeps its operands so that a model can still evaluate it. Expressions are mathematical
integers, and are wrapped into their C type only where that matters, as in a comparison. A float is one
symbol with the factor 1. In an address, the buffer is a symbol too.
"""

from __future__ import annotations

from math import inf
from typing import Any, NamedTuple

from kernlint.analysis.symbolic.vectors import LaneVector, scaled, summed
from kernlint.ir.nodes import Parameter, Value
from kernlint.ir.types import Scalar, component_name

# What a symbol or a predicate depends on, as the bits of its `sources`.
ARGUMENT = 1  # a kernel argument, or a global value that all lanes read from one address
GRID = 2  # the group's id, or the number of groups
MACRO = 4  # a name that the host defines
GLOBAL = 8  # global memory or an image
LOCAL = 16  # local memory
ATOMIC_RESULT = 32  # the result of an atomic or of a group function
TRIP = 64  # the number of an iteration in a loop's summary
OPAQUE = 128  # something that execution cannot follow, such as the result of an unknown function
TRUNCATED = 256  # set with `OPAQUE` where the cause is a limit of kernlint's own
FROM_MEMORY = GLOBAL | LOCAL | ATOMIC_RESULT

_HASH_MULTIPLIER = 1 << 24  # no size is multiplied by this much


class Symbol:
    """An unknown number between `low` and `high`. `op` is an IR operation on `args`, or one of these:

    - `input`: free, and the same in all lanes. `attr` names an argument, a macro, a buffer, a group id, a
      number of groups or an iteration.
    - `data`: a free function of `args`, named by `attr`, such as the contents of memory at an address.
    - `opaque`: not known, and not free to choose either.
    - `lanes`: the lane vector in `attr`, as a factor of a product.
    - `in_lane`: its operand as the lane in `attr` sees it.

    `varying` says that it may differ between lanes.
    """

    __slots__ = (
        "args",
        "attr",
        "depth",
        "high",
        "low",
        "op",
        "serial",
        "sources",
        "type",
        "value",
        "varying",
    )

    def __init__(self, op: str, type: Scalar, args: tuple[Any, ...], attr: Any, serial: int) -> None:
        self.op = op
        self.type = type
        self.args = args
        self.attr = attr
        self.serial = serial
        self.sources = 0
        self.varying = False
        self.depth = 0
        self.low: float = -inf
        self.high: float = inf
        self.value: Value | None = None  # the instruction behind an `input` or `data`

    @property
    def expr(self) -> AffineExpr:
        return AffineExpr(0, None, ((self, 1),))

    @property
    def name(self) -> str:
        """Of an argument or a macro."""
        source = self.value and self.value.attr
        if not isinstance(source, Parameter):
            return str(source)
        if len(source.elements) > 1 and self.value in source.elements:
            return f"{source.name}.{component_name(source.elements.index(self.value), len(source.elements))}"
        return source.name

    @property
    def counts_groups(self) -> bool:
        return self.op == "input" and self.sources == GRID and self.low > 0

    @property
    def is_group_id(self) -> bool:
        return self.op == "input" and self.sources == GRID and self.low == 0

    @property
    def is_abridged(self) -> bool:
        """Whether it stands for a long computation on loaded data."""
        return self.op == "data" and self.value is None

    @property
    def is_loaded_setting(self) -> bool:
        """Whether it is a number at a fixed place in a struct argument or a buffer, such as `sizes.count`."""
        is_load = self.op == "data" and self.value is not None and self.value.op == "load"
        return is_load and self.sources == ARGUMENT and bool(self.attr[0]) and not self.args[0].terms

    @property
    def is_argument(self) -> bool:
        return self.op == "input" and self.sources == ARGUMENT


Terms = tuple[tuple[Symbol, int], ...]


class AffineExpr(NamedTuple):
    """`terms` are in the order in which their symbols were made."""

    constant: int
    vector: LaneVector | None = None
    terms: Terms = ()

    @property
    def sources(self) -> int:
        sources = 0
        for symbol, _ in self.terms:
            sources |= symbol.sources
        return sources

    @property
    def varying(self) -> bool:
        return self.vector is not None or True in [symbol.varying for symbol, _ in self.terms]

    @property
    def depth(self) -> int:
        return max([symbol.depth for symbol, _ in self.terms]) if self.terms else 0

    @property
    def symbol(self) -> Symbol | None:
        """The symbol, if the expression is nothing else."""
        alone = len(self.terms) == 1 and self.terms[0][1] == 1 and not self.constant and self.vector is None
        return self.terms[0][0] if alone else None

    def known(self, lane: int) -> int:
        """The part without symbols."""
        return self.constant + (self.vector.numbers[lane] if self.vector else 0)


class Predicate:
    """A condition. It holds in the lanes of `must_mask`, and fails in all lanes outside `may_mask`.

    `op` is `lt` or `eq` of two expressions of `type`, `not`, or `and`. An `and` holds in the lanes of
    `may_mask` in which all `args` hold. It never contains another `and`, and without `args` it is a plain
    mask. Equal predicates are the same object.
    """

    __slots__ = ("args", "depth", "may_mask", "must_mask", "op", "opposite", "sources", "type", "varying")
    type: Scalar

    def __init__(self, op: str, args: tuple[Any, ...], may_mask: int, must_mask: int, varying: bool) -> None:
        self.op = op
        self.args = args
        self.may_mask = may_mask
        self.must_mask = must_mask
        self.opposite: Predicate | None = None
        self.sources = self.depth = 0
        for arg in args:
            self.sources |= arg.sources
            self.depth = max(self.depth, arg.depth + 1)
            varying = varying or arg.varying
        self.varying: bool = varying

    @property
    def exact(self) -> bool:
        return not self.args

    @property
    def literals(self) -> tuple[Predicate, ...]:
        """The undecided conditions that must all hold."""
        return self.args if self.op == "and" else (self,)


ZERO, ONE = AffineExpr(0), AffineExpr(1)


def plus(a: AffineExpr, b: AffineExpr) -> AffineExpr:
    a_constant, vector, terms = a
    b_constant, b_vector, b_terms = b
    if b_vector:
        vector = summed(vector, b_vector) if vector else b_vector
    if b_terms:
        terms = _merged(terms, b_terms) if terms else b_terms
    return AffineExpr(a_constant + b_constant, vector, terms)


def times(expr: AffineExpr, factor: int) -> AffineExpr:
    if factor == 1:
        return expr
    if factor == 0:
        return ZERO
    constant, vector, terms = expr
    if terms:
        terms = tuple([(symbol, own * factor) for symbol, own in terms])
    return AffineExpr(constant * factor, vector and scaled(vector, factor), terms)


def minus(a: AffineExpr, b: AffineExpr) -> AffineExpr:
    if b.vector is None and not b.terms:
        return AffineExpr(a.constant - b.constant, a.vector, a.terms)
    return plus(a, times(b, -1))


def _merged(a: Terms, b: Terms) -> Terms:
    if a[-1][0].serial < b[0][0].serial:
        return a + b
    factors = dict(a)
    for symbol, factor in b:
        factors[symbol] = factors.get(symbol, 0) + factor
    return tuple(sorted([term for term in factors.items() if term[1]], key=lambda term: term[0].serial))


def is_size_arithmetic(expr: AffineExpr) -> bool:
    """Whether `expr` is computed from ids and arguments in a way that is not meant to wrap."""
    return (
        bool(expr.terms)
        and not expr.sources & (FROM_MEMORY | OPAQUE)
        and all(abs(factor) < _HASH_MULTIPLIER for _, factor in expr.terms)
    )


def nodes_in(*roots: AffineExpr | Predicate) -> list[Symbol | Predicate]:
    """Every symbol and predicate in `roots`, the outermost first."""
    found: dict[Symbol | Predicate, None] = {}
    queue = list(roots)
    for each in queue:
        for node, _ in ((each, 1),) if isinstance(each, Predicate) else each.terms:
            if node not in found:
                found[node] = None
                queue += node.args
    return list(found)


def symbols_in(*roots: AffineExpr | Predicate) -> list[Symbol]:
    return [node for node in nodes_in(*roots) if isinstance(node, Symbol)]


def arguments_in(*roots: AffineExpr | Predicate) -> list[Symbol]:
    """The integer arguments and macros in `roots`, in the order of their first use."""
    found = [
        each
        for each in symbols_in(*roots)
        if each.op == "input" and each.sources in (ARGUMENT, MACRO) and each.type.kind != "float"
    ]
    return sorted(found, key=lambda each: each.serial)
