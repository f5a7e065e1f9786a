"""Which private variables in memory are worth executing the accesses of.

Most private arrays are indexed by the counters of plain loops, and are filled before they are read. One walk
shows that, by interval arithmetic and a definite-assignment analysis. The walk keeps the bytes that every
path has stored to. Inside a loop these are relative to its counter. At the loop's end they become the bytes
of all its trips.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import NamedTuple

from kernlint.analysis.counters import Counter, CounterRanges, Terms
from kernlint.analysis.summary import ACCESSES
from kernlint.grammar import ast
from kernlint.ir.emitter import split_constant
from kernlint.ir.nodes import Body, Buffer, If, Jump, Kernel, Loop, Scope, Value
from kernlint.ir.pointers import base_of, buffers_of
from kernlint.ir.types import Array, Record

_LARGEST_FOLLOWED = 1 << 16  # bytes
_NO_TERMS: Terms = frozenset()

# For each variable and each variable part of an offset, the bytes that are set, as a bit mask.
Assigned = dict[tuple[Buffer, Terms], int]


class Suspects(NamedTuple):
    """The variables that an access may leave, and those of which a load may read what is unset."""

    overrun: set[Buffer]
    unset: set[Buffer]


def suspects(kernel: Kernel, limits: Mapping[Buffer, int], unset: set[Buffer]) -> Suspects:
    """`limits` has the size of each variable to look at. Those in `unset` have no initialiser."""
    walk = _Walk(limits, unset)
    if limits:
        walk.body(kernel.body, {})
    return walk.found


def member_bytes(access: Value, buffer: Buffer) -> tuple[int, int] | None:
    """The bytes of the member array that an access subscripts, in a variable that is one struct."""
    origin, type = access.origin, buffer.type
    if not isinstance(origin, ast.Index) or not isinstance(origin.base, ast.Member):
        return None
    if isinstance(origin.base.base, ast.Member) or not isinstance(type, Record) or type.union:
        return None
    field = type.field(origin.base.name)
    if field is None or field.offset is None or not isinstance(field.type, Array) or not field.type.size:
        return None
    return field.offset, field.offset + field.type.size


class _Walk:
    def __init__(self, limits: Mapping[Buffer, int], unset: set[Buffer]) -> None:
        self.found = Suspects(set(), set())
        self._limits = limits
        self._unset = unset
        self._ranges = CounterRanges()
        self._at_exits: defaultdict[Scope, list[Assigned]] = defaultdict(list)
        self._counters: dict[Loop, Counter] = {}  # of the loops that only their counter ends

    def body(self, body: Body, assigned: Assigned, loop: Loop | None = None) -> Assigned | None:
        """What is set at the end, or `None` if no path gets there. `loop` is the one whose body this is."""
        for item in body:
            if isinstance(item, Value):
                if item.op in ACCESSES and item.args[0].type.space in ("private", "generic"):
                    self._access(item, assigned)
                continue
            if isinstance(item, Jump):
                self._at_exits[item.target].append(assigned)
                return None
            after = (
                self._branch(item, assigned, loop) if isinstance(item, If) else self._scope(item, assigned)
            )
            if after is None:
                return None
            assigned = after
        return assigned

    def _branch(self, branch: If, assigned: Assigned, loop: Loop | None) -> Assigned | None:
        ends = [self.body(branch.then, dict(assigned)), self.body(branch.otherwise, assigned)]
        counter = self._ranges.pass_test(loop, branch) if loop else None
        if loop and counter and branch.then == loop.exits:
            self._counters[loop] = counter
        return _on_all_paths(ends)

    def _scope(self, scope: Scope, assigned: Assigned) -> Assigned | None:
        loop = scope if isinstance(scope, Loop) else None
        self._ranges.leave_open(scope.results)
        at_end = self.body(scope.body, assigned, loop)
        after = _on_all_paths([*self._at_exits.pop(scope, ()), None if loop else at_end])
        if loop in self._counters and at_end and after is not None:
            _add_all_trips(after, at_end, self._counters[loop])
        return after

    def _access(self, access: Value, assigned: Assigned) -> None:
        address, base = access.args[0], base_of(access.args[0])
        size = 0 if access.op == "atomic" else (access.attr.element.size or 0) * access.attr.count
        if base.op == "address" and base.attr not in self._limits:
            return
        if base.op != "address" or not size:
            for buffer in self._limits.keys() & buffers_of(address):
                self._suspect(buffer)
            return
        buffer, offset = base.attr, self._ranges.linear(address)
        low, high = self._ranges.of_linear(offset)
        start, end = member_bytes(access, buffer) or (0, self._limits[buffer])
        is_inside = start <= low and high + size <= end
        if not is_inside or self._may_leave_row(access):
            self.found.overrun.add(buffer)
        if buffer not in self._unset:
            return
        is_followed = 0 <= offset.constant < self._limits[buffer] <= _LARGEST_FOLLOWED
        key, own = (buffer, offset.terms), _bytes(offset.constant, size) if is_followed else 0
        if access.op == "store":
            assigned[key] = assigned.get(key, 0) | own
        elif not own or own & ~assigned.get(key, 0):
            first, last = (int(low), int(high) + size) if is_inside else (0, self._limits[buffer])
            if last > _LARGEST_FOLLOWED or _bytes(first, last - first) & ~assigned.get(
                (buffer, _NO_TERMS), 0
            ):
                self.found.unset.add(buffer)

    def _suspect(self, buffer: Buffer) -> None:
        self.found.overrun.add(buffer)
        if buffer in self._unset:
            self.found.unset.add(buffer)

    def _may_leave_row(self, access: Value) -> bool:
        """Whether the last of several subscripts may span more than one step of the subscript before it."""
        origin, step = access.origin, split_constant(access.args[0])[0]
        if not isinstance(origin, ast.Index) or not isinstance(origin.base, ast.Index):
            return False
        if step.op != "offset" or step.args[0].op != "offset":
            return False
        low, high = self._ranges.of_linear(self._ranges.linear(step.args[1]))
        return bool((high - low) * step.attr >= step.args[0].attr > step.attr)


def _bytes(start: int, size: int) -> int:
    return (1 << size) - 1 << start


def _on_all_paths(paths: list[Assigned | None]) -> Assigned | None:
    reached = [each for each in paths if each is not None]
    if not reached:
        return None
    common = reached[0]
    for other in reached[1:]:
        common = {key: bits & other[key] for key, bits in common.items() if key in other}
    return common


def _add_all_trips(after: Assigned, in_one_trip: Assigned, counter: Counter) -> None:
    """Add what a whole loop sets, given what each of its trips does."""
    if not counter.numbers:
        return
    for (buffer, terms), bits in in_one_trip.items():
        factor = dict(terms).get(counter.phi, 0)
        if factor and max(abs(counter.numbers[end] * factor) for end in (0, -1)) > _LARGEST_FOLLOWED:
            continue
        shifts = [number * factor for number in counter.numbers] if factor else [0]
        key = buffer, terms - {(counter.phi, factor)}
        moved = (bits << shift if shift >= 0 else bits >> -shift for shift in shifts)
        after[key] = reduce(or_, moved, after.get(key, 0))
