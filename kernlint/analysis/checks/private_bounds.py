"""Accesses outside a private variable, or past the end of one of its rows or members.

An index counts only as far as the code itself takes it: by a constant, a loop's limit, a clamp, a mask or a
test. Where an argument or data decides how far it goes, as in `if (k < n) a[k]` or `if (hit) a[count++]`,
the host is trusted to keep it inside.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import inf, isfinite

from kernlint.analysis.checks.base import Accessor, Check, Fault
from kernlint.analysis.checks.bounds import subscripted
from kernlint.analysis.checks.private_buffers import member_bytes
from kernlint.analysis.symbolic import ranges
from kernlint.analysis.symbolic.expressions import (
    FROM_MEMORY,
    GRID,
    MACRO,
    OPAQUE,
    TRIP,
    AffineExpr,
    Predicate,
    Symbol,
    symbols_in,
)
from kernlint.analysis.symbolic.model import FIRST, Constraint, Model
from kernlint.analysis.symbolic.trace import Event
from kernlint.analysis.symbolic.vectors import extremes, first_in, last_in
from kernlint.grammar import ast
from kernlint.ir.emitter import split_constant
from kernlint.ir.nodes import Value
from kernlint.ir.types import LONG


def private_out_of_bounds(check: Check) -> Iterator[Fault]:
    accesses: dict[Value, list[Event]] = {}
    for event in check.trace.events:
        if event.buffer in check.limits and event.size and isinstance(event.item, Value):
            accesses.setdefault(event.item, []).append(event)
    for access, events in accesses.items():
        if access.op == "atomic" or access.attr.element.size:
            yield from _first_fault(check, events)


def _first_fault(check: Check, events: list[Event]) -> Iterator[Fault]:
    """`events` are the executions of one instruction."""
    harmless: set[Predicate] = set()  # tests under which it has stayed inside, so they do not limit the index
    for event in events:
        assert event.buffer is not None and isinstance(event.item, Value)
        start, end = 0, int(check.limits[event.buffer])
        member = member_bytes(event.item, event.buffer)
        low, high = reach(event.offset, event.active)
        if member and start <= low and high + event.size <= end:
            start, end = member
        if start <= low and high + event.size <= end:
            harmless.update(event.active.literals)
            continue
        is_expected = event.can_witness and _is_expected(check, event, harmless)
        if is_expected and (fault := _witness(check, event, (low, high), start, end)):
            yield fault
            return
    yield from _past_row(check, events, harmless)


def reach(expr: AffineExpr, guard: Predicate) -> ranges.Range:
    """The bounds that the code sets for `expr` where `guard` holds. Those that only a type sets stay open."""
    nearest, farthest = extremes(expr.vector, guard.may_mask)
    if not expr.terms:
        return expr.constant + nearest, expr.constant + farthest
    low, high = ranges.under_guard(expr.terms, guard)
    least, most = ranges.of_terms(expr.terms, lambda symbol: _reach_of_symbol(symbol, guard))
    return expr.constant + nearest + max(low, least), expr.constant + farthest + min(high, most)


def _reach_of_symbol(symbol: Symbol, guard: Predicate) -> ranges.Range:
    """A loop's counter is bounded by a test against anything that is bounded itself."""
    low, high = ranges.under_guard(((symbol, 1),), guard)
    for literal in guard.literals if symbol.op == "input" and symbol.sources in (TRIP, GRID) else ():
        if negative := ranges.negative_side(literal):
            factor = dict(negative.terms).get(symbol, 0)
            rest = negative._replace(terms=tuple(term for term in negative.terms if term[0] is not symbol))
            if factor > 0 and isfinite(least := ranges.as_stated(rest)[0]):
                high = min(high, (-least - 1) // factor)
    return low, high


def _is_expected(check: Check, event: Event, harmless: set[Predicate]) -> bool:
    """Whether the access goes this far without a guess about an argument, a macro or data."""
    if event.sources & OPAQUE or event.offset.sources & MACRO:
        return False
    if _is_constant_subscript(event):
        return not event.sources & MACRO
    index, choices = set(symbols_in(event.offset)), _guessed_choices(event.offset)
    if choices > 1 or (choices and any(each.number for each in event.iterations())):
        return False
    for literal in event.active.literals:
        if literal in harmless or literal in check.trace.entry_tests or _tests_position(literal):
            continue
        if literal.sources & MACRO or _guessed_choices(literal) > 1:
            return False
        if not event.speculative and _compares_floats(literal):
            continue
        only_counts = not index or event.offset.sources == TRIP
        if only_counts and index.isdisjoint(symbols_in(literal)) and not _tests_bounded_value(literal):
            return False
    return True


def _is_constant_subscript(event: Event) -> bool:
    """Whether the source says `a[4]` of the array itself, which no input can make right."""
    origin = event.item.origin
    return (
        isinstance(origin, ast.Index)
        and isinstance(origin.base, ast.Name)
        and isinstance(origin.index, ast.Number)
        and event.buffer is not None
        and origin.base.name == event.buffer.name
        and event.item.frame is None
    )


def _tests_position(literal: Predicate) -> bool:
    return bool(literal.sources & GRID) and not literal.sources & (FROM_MEMORY | MACRO)


def _compares_floats(literal: Predicate) -> bool:
    test = literal.args[0] if literal.op == "not" else literal
    return test.op in ("lt", "eq") and test.type.kind == "float"


def _tests_bounded_value(literal: Predicate) -> bool:
    """Whether it is a test such as `k < min(n, 8)`, whose limit the code chose."""
    side = ranges.negative_side(literal)
    return bool(side and all(map(isfinite, ranges.as_stated(side)[:1])))


def _guessed_choices(root: AffineExpr | Predicate) -> int:
    """How many tests of arguments or data it depends on. Two such tests may well exclude each other."""
    choices = [each for each in symbols_in(root) if each.op == "select"]
    return sum(bool(each.args[0].sources) and not _tests_position(each.args[0]) for each in choices)


def _witness(check: Check, event: Event, within: ranges.Range, start: int, end: int) -> Fault | None:
    algebra, offset, (low, high) = check.algebra, event.offset, within
    goals = []
    if end < high + event.size < inf:
        goals.append(algebra.comparison("lt", LONG, AffineExpr(end - event.size), offset))
    if -inf < low < start:
        goals.append(algebra.comparison("lt", LONG, offset, AffineExpr(start)))
    for goal in goals:
        if model := witness_of(check, event, goal):
            at = model.number(offset, FIRST)
            if at is None:
                continue
            certain = check.is_certain([Constraint(event.active, FIRST), Constraint(goal, FIRST)])
            fault = Fault("bounds", Accessor(event, model.lanes[0]), None, at, certain, model, limit=end)
            array = subscripted(event)[0]
            if array and array.count and event.buffer and (start, end) != (0, check.limits[event.buffer]):
                return fault._replace(subscripts=(0, (at - start) // (array.element.size or 1), array.count))
            return fault._replace(offset=end if start <= at < end else at)
    return None


def witness_of(check: Check, event: Event, goal: Predicate) -> Model | None:
    lanes = event.active.may_mask & goal.may_mask
    constraints = [Constraint(event.active, FIRST), Constraint(goal, FIRST)]
    suggestions = list(dict.fromkeys([(first_in(lanes), 0), (last_in(lanes), 0)])) if lanes else []
    return check.witness(event, constraints, None, suggestions) if lanes else None


def _past_row(check: Check, events: list[Event], harmless: set[Predicate]) -> Iterator[Fault]:
    """A last subscript that takes more values than a row has elements, though it stays in the variable."""
    array, is_row = subscripted(events[0])
    assert isinstance(events[0].item, Value)
    step = split_constant(events[0].item.args[0])[0]
    if not array or not is_row or not array.count or step.op != "offset" or step.attr != array.element.size:
        return
    if step.args[0].op != "offset" or step.args[0].attr != array.size:
        return  # `t[0][i]` is a way to run over the whole array
    seen: list[int] = []
    for event in events:
        index = event.subscript
        if index is None or index.terms or index.vector or not harmless.issuperset(event.active.literals):
            continue
        if seen and event.active is not events[0].active:
            return
        seen = (
            [min(index.constant, *seen[:1]), max(index.constant, *seen[1:])] if seen else [index.constant] * 2
        )
        if seen[1] - seen[0] >= array.count and not event.sources & (OPAQUE | MACRO):
            if model := witness_of(check, event, check.algebra.true):
                subscripts = 0, seen[1] - seen[0], array.count
                yield Fault("bounds", Accessor(event, model.lanes[0]), model=model, subscripts=subscripts)
            return
