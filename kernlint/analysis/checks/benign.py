"""Conflicts that are harmless, because the outcome is the same in either order or only one work-item acts."""

from __future__ import annotations

from functools import cache
from itertools import product

from kernlint.analysis.checks import footprints
from kernlint.analysis.checks.base import writes
from kernlint.analysis.symbolic import ranges
from kernlint.analysis.symbolic.agreement import LaneInputs
from kernlint.analysis.symbolic.algebra import Algebra
from kernlint.analysis.symbolic.expressions import (
    ATOMIC_RESULT,
    GLOBAL,
    LOCAL,
    AffineExpr,
    Predicate,
    Symbol,
    symbols_in,
)
from kernlint.analysis.symbolic.model import FIRST, SECOND, Constraint
from kernlint.analysis.symbolic.solver import Budget
from kernlint.analysis.symbolic.trace import Event
from kernlint.analysis.symbolic.vectors import lanes_in
from kernlint.ir.fold import reinterpret
from kernlint.ir.nodes import Value
from kernlint.ir.types import LONG, UNSIGNED, Scalar

_ADDRESSES_PER_UNIT = 64
_UNITS_PER_NODE = 4
_MIXED = (-1,)  # the lanes of one store disagree


class StoredValues:
    """Value numbering of what each lane stores. It settles most pairs of stores without the solver."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._numbers: dict[object, int] = {}
        self._known: dict[tuple[object, int], int] = {}
        self._stored: dict[Event, dict[int, int]] = {}
        self._common: dict[tuple[Event, int], tuple[int, ...]] = {}
        self._inputs: dict[tuple[AffineExpr, ...], LaneInputs] = {}
        self._is_abridged = cache(lambda values: any(each.is_abridged for each in symbols_in(*values)))

    def are_numbered(self, a: Event, b: Event) -> bool:
        """Whether `always_agree` has seen both stores before, so that asking it again is cheap."""
        return a in self._stored and b in self._stored

    def always_agree(self, a: Event, b: Event) -> bool:
        """Whether all work-items that store to one element compute its value in the same way.

        Stores of a long computation that was abridged in two different ways are taken to agree too.
        """
        aligned = a.offset.terms == b.offset.terms and not any(symbol.varying for symbol, _ in a.offset.terms)
        if aligned and a.size == b.size and self._agree_where_they_meet(a, b):
            return True
        return a.operands != b.operands and (self._is_abridged(a.operands) or self._is_abridged(b.operands))

    def _agree_where_they_meet(self, a: Event, b: Event) -> bool:
        """The two have the same symbols in their addresses, and the same size."""
        ours, theirs = self._by_address(a), self._by_address(b)
        self._budget.spend((len(ours) + len(theirs)) // _ADDRESSES_PER_UNIT)
        if len({address % a.size for address in (*ours, *theirs)}) > 1:
            return False
        return all(self._agree(a, ours[each], b, theirs[each]) for each in ours.keys() & theirs.keys())

    def _by_address(self, store: Event) -> dict[int, int]:
        """The lanes that store to each address, less its symbols."""
        if store not in self._stored:
            starts = footprints.starts(store.offset.vector, store.active.may_mask)
            self._stored[store] = {store.offset.constant + start: lanes for start, lanes in starts.items()}
        return self._stored[store]

    def _agree(self, a: Event, a_lanes: int, b: Event, b_lanes: int) -> bool:
        if a.operands == b.operands and self._are_interchangeable(a, a_lanes | b_lanes):
            return True
        return self._common_value(a, a_lanes) == self._common_value(b, b_lanes) != _MIXED

    def _common_value(self, store: Event, lanes: int) -> tuple[int, ...]:
        if (store, lanes) not in self._common:
            numbered = len(self._known)
            values = (
                tuple(self._of_expr(operand, lane) for operand in store.operands)
                for lane in lanes_in(lanes & -lanes if self._are_interchangeable(store, lanes) else lanes)
            )
            first = next(values)
            self._common[store, lanes] = first if all(each == first for each in values) else _MIXED
            self._budget.spend(1 + _UNITS_PER_NODE * (len(self._known) - numbered))
        return self._common[store, lanes]

    def _are_interchangeable(self, store: Event, lanes: int) -> bool:
        """Whether nothing that the stored values are computed from tells these lanes apart."""
        if not lanes & lanes - 1:
            return True
        if store.operands not in self._inputs:
            self._inputs[store.operands] = LaneInputs(*store.operands)
            self._budget.spend(self._inputs[store.operands].size)
        return self._inputs[store.operands].are_equal_in(lanes)

    def _of_expr(self, expr: AffineExpr, lane: int) -> int:
        terms = sorted([(self._of_node(symbol, lane), by) for symbol, by in expr.terms])
        return self._numbers.setdefault((expr.known(lane), *terms), len(self._numbers))

    def _of_node(self, node: Predicate | Symbol, lane: int) -> int:
        key = node, lane if node.varying else 0
        number = self._known.get(key)
        if number is None:
            number = self._known[key] = self._numbers.setdefault(self._shape(node, lane), len(self._numbers))
        return number

    def _shape(self, node: Predicate | Symbol, lane: int) -> object:
        if isinstance(node, Predicate) and (node.must_mask >> lane & 1 or not node.may_mask >> lane & 1):
            return bool(node.may_mask >> lane & 1)
        if isinstance(node, Symbol) and not node.args:
            return ("lanes", node.attr.numbers[lane]) if node.op == "lanes" else (node, lane * node.varying)
        operands = [
            self._of_expr(arg, lane) if isinstance(arg, AffineExpr) else self._of_node(arg, lane)
            for arg in node.args
        ]
        return node.op, getattr(node, "type", None), getattr(node, "attr", None), *operands


def store_different_values(algebra: Algebra, a: Event, b: Event, shift: int) -> Predicate:
    """That `FIRST` at `a` and `SECOND` at `b` put different values into some byte.

    `b` starts `shift` bytes after `a`. The two may store elements of different widths.
    """
    differs = algebra.false
    a_width, b_width = (each.size // len(each.operands) for each in (a, b))
    for (i, x), (j, y) in product(enumerate(a.operands), enumerate(b.operands)):
        x_start, y_start = i * a_width, shift + j * b_width
        low, high = max(x_start, y_start), min(x_start + a_width, y_start + b_width)
        if low < high:
            x, y = (
                _bytes_of(algebra, x, low - x_start, high - low),
                _bytes_of(algebra, y, low - y_start, high - low),
            )
            type = _float_type(x) or _float_type(y) or LONG
            differs = algebra.either(differs, algebra.compare("ne", type, x, algebra.in_lane(y, SECOND)))
    return differs


def _bytes_of(algebra: Algebra, value: AffineExpr, first: int, count: int) -> AffineExpr:
    """Part of a stored value. A float that is not a constant stays whole."""
    symbol = value.symbol
    if symbol and symbol.op == "const":
        value = AffineExpr(int(reinterpret(symbol.attr, symbol.type, UNSIGNED[symbol.type.align])))
    if _float_type(value) or (value.terms and not first and count >= 4):
        return value
    shifted = algebra.integer("shr", LONG, value, AffineExpr(8 * first)) if first else value
    return algebra.integer("and", LONG, shifted, AffineExpr((1 << 8 * count) - 1))


def _float_type(value: AffineExpr) -> Scalar | None:
    return next((symbol.type for symbol, _ in value.terms if symbol.type.kind == "float"), None)


def is_selected_by_data(a: Event, b: Event) -> bool:
    """Whether a match on loaded data picks the work-items that write, as in `if (mine == best) winner = lid`.

    The data then mostly ensures that they do not meet. In local memory this is assumed only of two stores.
    """
    if b.buffer and b.buffer.space == "local" and not a.kind == b.kind == "store":
        return False
    counts = a.kind == "load" and a.offset == b.offset  # `if (x[gid] == 0) ++*zeros` is not a selection
    tests = (literal for each in (a, b) if writes(each) for literal in each.active.literals)
    return not counts and any(
        each.op == "eq" and each.varying and each.sources & (GLOBAL | LOCAL) for each in tests
    )


def reads_among_equal_stores(a: Event, b: Event, lanes: tuple[int, int], offset: int) -> bool:
    """Whether a read conflicts only with stores of the value that its own work-item stores.

    Examples are `n = 4; use(n)` and `if (!found) found = 1`. If the values do differ, the stores race with
    each other, and that is reported.
    """
    if (a.kind, b.kind) == ("store", "load"):
        stored_too = a.offset.terms == b.offset.terms and footprints.lanes_at(a, offset) >> lanes[1] & 1
        return bool(stored_too) and set(a.active.literals) <= set(b.active.literals)
    if a.kind != "load" or not writes(b) or (a.offset, a.iteration) != (b.offset, b.iteration):
        return False
    assert isinstance(b.item, Value)
    idempotent = b.kind == "atomic" or all(value.op == "const" for value in b.item.args[1:])
    added = [literal for literal in b.active.literals if literal not in a.active.literals]
    tested = any(symbol.value is a.item for symbol in symbols_in(*added))
    return idempotent and tested and (b.item.attr in ("min", "max", "or") or b.kind == "store")


def cmpxchg_expected_loads(events: list[Event]) -> set[object]:
    """The loads of the value that an `atomic_cmpxchg` expects. It checks them, so they act as atomics."""
    atomics = {each.item for each in events if each.kind == "atomic"}
    values = [each.args[1] for each in atomics if isinstance(each, Value) and each.attr == "cmpxchg"]
    seen = set(values)
    for value in values:
        fresh = set(value.args) - seen if value.op in ("phi", "bitcast", "convert") else set()
        seen |= fresh
        values += fresh
    return {value for value in seen if value.op == "load"}


def atomic_results(algebra: Algebra, a: Event, b: Event) -> list[Constraint] | None:
    """What an atomic returns to the two work-items, if that decides whether they reach their accesses.

    A test of an atomic's result mostly picks one winner, so the solver may not choose the result freely, and
    the answer is `None`. But the first two to increment a counter get 0 and 1, and two work-items can each
    beat a running best in turn.
    """
    tests = [test for each in (a, b) for test in each.active.literals if test.sources & ATOMIC_RESULT]
    if not tests:
        return []
    results = [each for each in symbols_in(*tests) if each.op == "data" and each.sources & ATOMIC_RESULT]
    atomic = results[0].value if len(results) == 1 else None
    if atomic is None or atomic.op != "atomic" or atomic.args[0].type.space != "local":
        return None
    if atomic.attr == "inc":
        numbers = 0, 1
    elif atomic.attr in ("min", "max") and atomic.type.kind == "int" and all(map(_compares_scores, tests)):
        numbers = (atomic.type.high if atomic.attr == "min" else atomic.type.low,) * 2
    else:
        return None
    return [
        Constraint(algebra.compare("eq", LONG, results[0].expr, AffineExpr(number)), lane)
        for number, lane in zip(numbers, (FIRST, SECOND), strict=True)
    ]


def _compares_scores(test: Predicate) -> bool:
    """As `atomic_max(&best, mine) < mine` does, if `mine` is more than a flag."""
    test = test.args[0] if test.op == "not" else test
    if test.op != "lt" or not all(side.varying for side in test.args):
        return False
    return all(high - low > 1 for low, high in map(ranges.of_expr, test.args))


class ReleaseAcquire:
    """The order that atomics with release and acquire semantics give to plain accesses.

    An access is taken to happen before another if its work-item releases after it, and the other work-item
    acquires before its own. That assumes that the acquire does observe the release.
    """

    def __init__(self, events: list[Event]) -> None:
        self._releases = [event for event in events if event.kind == "release"]
        self._acquires = [event for event in events if event.kind == "acquire"]

    def orders(self, a: Event, b: Event, lanes: tuple[int, int]) -> bool:
        return self._happens_before(a, lanes[0], b, lanes[1]) or self._happens_before(
            b, lanes[1], a, lanes[0]
        )

    def _happens_before(self, a: Event, a_lane: int, b: Event, b_lane: int) -> bool:
        released = any(each.index > a.index and each.active.may_mask >> a_lane & 1 for each in self._releases)
        return released and any(
            each.index < b.index and each.active.may_mask >> b_lane & 1 for each in self._acquires
        )
