"""Indices as linear functions of loop counters, and the ranges of those counters. Nothing is executed."""

from __future__ import annotations

from functools import partial
from math import isfinite
from typing import NamedTuple

from kernlint.analysis.symbolic.ranges import ANY, Range, signed
from kernlint.analysis.value_ranges import ValueRanges
from kernlint.ir.loops import constant_step
from kernlint.ir.nodes import If, Jump, Loop, Value

_DEEPEST = 16

Terms = frozenset[tuple[Value, int]]


class Linear(NamedTuple):
    """`constant + sum(factor * value)`, in mathematical integers. An address counts from its base."""

    constant: int
    terms: Terms = frozenset()

    def plus(self, other: Linear, factor: int = 1) -> Linear:
        constant = self.constant + factor * other.constant
        if not other.terms:
            return Linear(constant, self.terms)
        factors = dict(self.terms)
        for value, own in other.terms:
            factors[value] = factors.get(value, 0) + factor * own
        return Linear(constant, frozenset(term for term in factors.items() if term[1]))


class Counter(NamedTuple):
    """A loop's phi. `numbers` are those that pass the exit test, if the start and the limit are constants."""

    phi: Value
    numbers: range | None


class CounterRanges(ValueRanges):
    """Ranges for a walk in program order, which reports each exit test of a loop as it passes it."""

    def __init__(self) -> None:
        super().__init__(stated_only=False)
        self._linear: dict[Value, Linear] = {}

    def linear(self, value: Value, depth: int = _DEEPEST) -> Linear:
        if value not in self._linear:
            self._linear[value] = self._decomposed(value, depth - 1) if depth else _whole(value)
        return self._linear[value]

    def _decomposed(self, value: Value, depth: int) -> Linear:
        op, args, linear = value.op, value.args, partial(self.linear, depth=depth)
        if op == "address":
            return Linear(0)
        if op == "offset":
            return linear(args[0]).plus(linear(args[1]), value.attr)
        if _is_wide_integer(value):
            if op == "const":
                return Linear(signed(value.attr, value.type))
            if op == "convert" and _is_wide_integer(args[0]):
                return linear(args[0])
            if op in ("add", "sub"):
                return linear(args[0]).plus(linear(args[1]), 1 if op == "add" else -1)
            if op in ("mul", "shl") and not (by := linear(args[1])).terms:
                factor = by.constant if op == "mul" else 1 << by.constant % value.type.bits
                return Linear(0).plus(linear(args[0]), factor)
        return _whole(value)

    def of_linear(self, linear: Linear) -> Range:
        low: float = linear.constant
        high: float = linear.constant
        for value, factor in linear.terms:
            least, most = sorted(factor * end for end in self.of(value))
            low, high = low + least, high + most
        return low, high

    def leave_open(self, results: list[Value]) -> None:
        """The results of a scope may hold a counter that has failed its test."""
        self._known.update((phi, self._of_type(phi)) for phi in results)

    def pass_test(self, loop: Loop, branch: If) -> Counter | None:
        """Narrow the counter that `branch` tests, if it leaves `loop`. Each trip must come to it."""
        test = branch.test
        leaves = branch.then and isinstance(branch.then[-1], Jump)
        if not leaves or test.op not in ("lt", "le") or not _is_wide_integer(test.args[0]):
            return None
        left, right = test.args
        for side, limit, direction in (left, right, -1), (right, left, 1):
            shift, terms = self.linear(side)
            phi = next((value for value, factor in terms if factor == 1 and len(terms) == 1), None)
            step = constant_step(phi) if phi and phi in loop.carried and _is_wide_integer(phi) else None
            if phi is None or not step or (step := signed(step, phi.type)) * direction < 0:
                continue
            starts, limits = self.of(phi.args[0]), self.of(limit)
            first = starts[direction < 0]
            last = limits[direction > 0] - shift - direction * (test.op == "le")
            ends = (*starts, last + step)
            if not all(_fits(end, phi) and _fits(end + shift, side) for end in ends):
                return None  # it may wrap
            self._known[phi] = min(first, last), max(first, last)
            is_fixed = starts[0] == starts[1] and limits[0] == limits[1]
            return Counter(phi, range(int(first), int(last) + direction, step) if is_fixed else None)
        return None

    def _computed(self, value: Value, depth: int) -> Range:
        return super()._computed(value, depth) if value.type.kind in ("int", "bool") else ANY


def _whole(value: Value) -> Linear:
    return Linear(0, frozenset({(value, 1)}))


def _is_wide_integer(value: Value) -> bool:
    return value.type.kind == "int" and value.type.bits >= 32


def _fits(number: float, value: Value) -> bool:
    return isfinite(number) and value.type.low <= number <= value.type.high
