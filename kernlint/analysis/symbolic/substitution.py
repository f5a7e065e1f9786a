"""Rewrite expressions and events with other values for some inputs, simplifying on the way.

The checks use this to try a guess for the arguments, and to compare one work-group with another, without
executing the kernel again.
"""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from typing import Any

from kernlint.analysis.symbolic.algebra import Algebra, wrapped
from kernlint.analysis.symbolic.expressions import (
    ATOMIC_RESULT,
    LOCAL,
    TRIP,
    AffineExpr,
    Predicate,
    Symbol,
    plus,
    times,
)
from kernlint.analysis.symbolic.trace import Event

OTHER_GROUP = "other group"  # paired with its name, this names a second group's copy of an unknown


class Substitution:
    """Replaces the inputs in `values`.

    With `other_group`, it also gives the code group ids, local memory and loop counters of its own.
    """

    def __init__(
        self, algebra: Algebra, values: Mapping[Symbol, AffineExpr], other_group: bool = False
    ) -> None:
        self._algebra = algebra
        self._other_group = other_group
        self.work = 0  # the symbols rewritten so far
        self._done: dict[Any, Any] = dict(values.items())

    def event(self, event: Event) -> Event:
        if event not in self._done:
            result = self._done[event] = copy(event)
            result.offset, result.active = self.expr(event.offset), self.predicate(event.active)
            result.operands = tuple(map(self.expr, event.operands))
        done: Event = self._done[event]
        return done

    def expr(self, expr: AffineExpr) -> AffineExpr:
        constant, vector, terms = expr
        if len(terms) == 1 and not constant and vector is None:
            return times(self._symbol(terms[0][0]), terms[0][1])
        total = AffineExpr(constant, vector)
        for symbol, factor in terms:
            total = plus(total, times(self._symbol(symbol), factor))
        return total

    def predicate(self, predicate: Predicate) -> Predicate:
        if predicate not in self._done:
            algebra, op, args = self._algebra, predicate.op, predicate.args
            if op == "and":
                result = algebra.conjunction(predicate.may_mask, [self.predicate(each) for each in args])
            elif op == "not":
                result = algebra.negation(self.predicate(args[0]))
            else:
                result = algebra.compare(op, predicate.type, self.expr(args[0]), self.expr(args[1]))
            self._done[predicate] = result
        done: Predicate = self._done[predicate]
        return done

    def _symbol(self, symbol: Symbol) -> AffineExpr:
        if symbol not in self._done:
            self._done[symbol] = self._rebuilt(symbol)
            self.work += 1
        done: AffineExpr = self._done[symbol]
        return done

    def _rebuilt(self, symbol: Symbol) -> AffineExpr:
        algebra, op, type = self._algebra, symbol.op, symbol.type
        if op == "lanes":
            return AffineExpr(0, symbol.attr)
        args: Any = tuple(
            self.predicate(arg) if isinstance(arg, Predicate) else self.expr(arg) for arg in symbol.args
        )
        if op in ("input", "data", "opaque"):
            per_group = (
                op == "opaque" or symbol.is_group_id or symbol.sources & (LOCAL | ATOMIC_RESULT | TRIP)
            )
            if self._other_group and per_group:
                return algebra.copy(symbol, (symbol if op == "opaque" else symbol.attr, OTHER_GROUP), args)
            return symbol.expr if args == symbol.args else algebra.copy(symbol, symbol.attr, args)
        if args == symbol.args:
            return symbol.expr
        if op == "select":
            chosen: AffineExpr = algebra.select(args[0], type, *args[1:])
            return chosen
        if type.kind == "int" and op == "convert" and symbol.attr.kind == "int" and not args[0].terms:
            return wrapped(args[0], type)
        if type.kind == "int" and op not in ("convert", "math"):
            return algebra.integer(op, type, *args)
        return algebra.derived(op, type, args, symbol.attr)
