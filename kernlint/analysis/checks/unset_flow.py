"""Where the contents of an unset private variable may go, by the def-use chains alone.

This is the cheap filter before `unset_tracking`: most kernels have no value that may be unset.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from kernlint.analysis.summary import Summary
from kernlint.ir.nodes import Buffer, If, Value
from kernlint.ir.pointers import buffers_of
from kernlint.ir.types import BOOL

_ARITHMETIC = frozenset({"add", "sub", "mul", "div", "rem", "or", "xor", "min", "max", "shr", "neg", "not"})
_PROPAGATING = _ARITHMETIC | {"eq", "ne", "lt", "le", "convert", "bitcast", "offset", "select", "phi", "math"}
_MAY_IGNORE_AN_OPERAND = ("bitselect", "bitfield_", "amd_", "pack.", "unpack.", "shuffle")
_KEEPS_ADDRESS = frozenset({"offset", "select", "load", "eq", "ne", "lt", "le"})
_LARGEST_VARIABLE = 1 << 20  # bytes; the tracker keeps a bit for each


def is_unset(value: Value) -> bool:
    """Whether it is the contents of a variable before the first assignment."""
    return value.op == "undef" and value.attr is not None


def carriers(value: Value) -> Sequence[Value]:
    """The operands that leave the result undefined if they are.

    A mask or a left shift is how code replaces the bits of a word a few at a time, so those are left out.
    """
    op = value.op
    if op == "and":
        return value.args if value.type is BOOL else ()
    if op == "shl":
        return value.args[1:]
    if op == "part":
        return value.args if value.args[0].op == "load" else ()
    if op == "math" and value.attr.startswith(_MAY_IGNORE_AN_OPERAND):
        return ()
    return value.args if op in _PROPAGATING else ()


def inherits(value: Value, is_source: Callable[[Value], bool]) -> bool:
    """Whether `value` is undefined on every path on which a source is."""
    order, seen = [value], {value}
    for each in order:
        fresh = [] if is_source(each) else [arg for arg in carriers(each) if arg not in seen]
        seen.update(fresh)
        order += fresh
    # Start from all of them and strike out, so that a cycle through a loop's phi counts.
    changed = any(map(is_source, order))
    if not changed:
        return False
    while changed and value in seen:
        changed = False
        for each in reversed(order):
            if each in seen and not is_source(each):
                operands = each.args[1:] if each.op == "select" else carriers(each)
                combine = all if each.op in ("phi", "select") or each.type is BOOL else any
                if not operands or not combine(arg in seen for arg in operands):
                    seen.remove(each)
                    changed = True
    return value in seen


def is_update(store: Value) -> bool:
    """Whether a store leaves an unset element unset, as `sum[i] += x` does."""
    address, *values = store.args
    return all(inherits(each, lambda load: load.op == "load" and load.args[0] is address) for each in values)


def unset_variables(summary: Summary) -> set[Value]:
    """The undefined values of variables that something uses."""
    found = {branch.test for branch in summary.branches if branch.test.op == "undef"}
    for users in summary.instructions, summary.phis:
        found.update([arg for user in users for arg in user.args if arg.op == "undef"])
    return set(filter(is_unset, found))


def unset_buffers(summary: Summary, buffers: Iterable[Buffer]) -> set[Buffer]:
    """Those that have no initialiser, and that only the kernel's own loads and stores can reach."""
    found = {
        buffer
        for buffer in buffers
        if buffer.kind == "variable" and buffer.declarator and not buffer.declarator.init
        if (buffer.type.size or 0) <= _LARGEST_VARIABLE
    }
    for value in summary.instructions if found else ():
        if value.op not in _KEEPS_ADDRESS:
            for operand in value.args[value.op == "store" :]:
                if operand.type.space in ("private", "generic"):
                    found -= buffers_of(operand)
    return found


def consumed(value: Value, summary: Summary) -> list[Sequence[Value]]:
    """The operands whose use by `value` is a fault, in groups that count only if all of one are unset.

    A vector or a struct may well be stored with some parts unset.
    """
    op, args = value.op, value.args
    if op == "image_write":
        colour = 4 if len(args) > 5 else 1
        return [*([each] for each in args[:-colour]), args[-colour:]]
    if op in ("atomic", "printf") or (op == "collective" and _combines(value.attr)):
        return [[each] for each in args]
    if op == "image_read":  # the last of four coordinates is ignored
        return [[each] for each in args[:4]]
    if op == "store" and args[0].type.space in ("global", "local"):
        statement = summary.stores_by_statement[value.origin, value.frame]
        if value is statement[-1]:
            return [args[:1], [each for store in statement for each in store.args[1:]]]
    return [args[:1]] if op in ("load", "store") else []


def _combines(collective: str) -> bool:
    """A broadcast or a shuffle may well take its value from the one work-item that set it."""
    return "reduce" in collective or "scan" in collective


class Flow:
    """The ways from the `sources` to a use. `values` is empty if there are none.

    `values` has the instructions on those ways and at their ends, `branches` the branches at their ends, and
    `buffers` the variables in memory that they pass through.
    """

    def __init__(self, summary: Summary, sources: Iterable[Value], buffers: set[Buffer]) -> None:
        self._summary, self._candidates = summary, buffers
        self._carrying = set(sources)
        self._other_users: set[Value] = set()
        self._spread()
        self.branches: set[If] = {branch for branch in summary.branches if branch.test in self._carrying}
        self.values: set[Value] = set()
        self.buffers: set[Buffer] = set()
        used = [branch.test for branch in self.branches]
        for user in self._other_users:
            for operands in consumed(user, summary):
                if all(each in self._carrying for each in operands):
                    self.values.add(user)
                    used += operands
        if used:  # an unknown function may be a macro that sets its argument
            calls = [each for each in self._other_users if each.op == "call"]
            self.values.update(calls)
            self._trace_back([*used, *(arg for call in calls for arg in call.args)])

    def _spread(self) -> None:
        users: defaultdict[Value, list[Value]] = defaultdict(list)
        for user in *self._summary.instructions, *self._summary.phis:
            for operand in user.args:
                users[operand].append(user)
        reached = list(self._carrying)
        reloaded: set[Buffer] = set()
        for value in reached:
            for user in users[value]:
                onward = [user]
                if value not in carriers(user):
                    self._other_users.add(user)
                    stored = self._touched(user, "store")
                    onward = [load for buffer in stored - reloaded for load in self._accesses(buffer, "load")]
                    reloaded |= stored
                    if user.op == "store":  # the last store of a statement speaks for all
                        self._other_users.add(self._summary.stores_by_statement[user.origin, user.frame][-1])
                reached += [each for each in onward if each not in self._carrying]
                self._carrying.update(onward)

    def _trace_back(self, pending: list[Value]) -> None:
        seen: set[Value] = set()
        for value in pending:
            if value in self._carrying and value not in seen:
                seen.add(value)
                pending += carriers(value)
                for buffer in self._touched(value, "load") - self.buffers:
                    self.buffers.add(buffer)
                    stores = self._other_users.intersection(self._accesses(buffer, "store"))
                    self.values |= stores
                    pending += [arg for store in stores for arg in store.args]
        self.values |= seen

    def _touched(self, value: Value, op: str) -> set[Buffer]:
        return self._candidates.intersection(buffers_of(value.args[0])) if value.op == op else set()

    def _accesses(self, buffer: Buffer, op: str) -> list[Value]:
        return [access for access in self._summary.by_buffer[buffer] if access.op == op]
