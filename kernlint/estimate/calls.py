"""Which helper functions a compiler keeps as calls.

The IR has every helper inlined, and each instruction remembers the call that it came from. This module
rebuilds the tree of calls and decides each, callees first, as LLVM's inliner does for AMD GPUs:

- A helper is inlined if it is small, or if it is `static` and has one caller.
- One that is given the address of a private variable may be far larger, since inlining frees the variable.
- No function may grow past a number of basic blocks.

A call costs memory. The variables that it is given live in scratch, and so do the registers that it saves.
"""

from __future__ import annotations

from collections import Counter
from math import prod
from typing import NamedTuple

from kernlint.analysis.facts import Facts
from kernlint.estimate.backend.operations import temporaries
from kernlint.ir.nodes import EFFECTS, READS, Body, Buffer, Frame, If, Jump, Loop, Value
from kernlint.ir.passes.loop_size import Unroller, UnrollPolicy, is_counter
from kernlint.ir.passes.remove_unread import variable_at
from kernlint.sema.declared_types import has_attribute

_FREE = frozenset({"part", "bitcast", "neg"})
_INSTRUCTIONS_PER_TEMPORARY = 12  # a library function's length follows its registers
_ALL_LOOPS = -1

Trips = tuple[int, ...]  # of the unrolled loops that are open, outermost first


class InlinePolicy(NamedTuple):
    """The most instructions of a helper that is inlined. The defaults are LLVM 19's for AMD at -O3."""

    plain: int = 550
    hinted: int = 715  # with the keyword `inline`
    for_variables: int = 8_800  # more, if it is given private variables
    most_blocks: int = 1_100


class Calls(NamedTuple):
    """The calls that stay, as a kernel sees them."""

    frames: frozenset[int] = frozenset()  # the `id` of each call that stays, and of those inside it
    shared: tuple[Buffer, ...] = ()  # the private variables that cross a call
    exported: bool = False  # a callee is not `static`, so it is compiled for the largest group
    pressure: float = 0.0  # the largest helper's size, over the most that is inlined


class _Call:
    """One call in the source. Its `instructions` and `blocks` take in those of the callees it has inlined.

    The unrolled loops that are open have a bit each, by depth. An instruction is repeated only by the loops
    that it varies with, so `instructions` is counted by the mask of those loops outside the function.
    """

    def __init__(self, frame: Frame | None, outer_trips: Trips) -> None:
        self.frame = frame
        self.outer_trips = outer_trips
        self.callees: list[_Call] = []
        self.instructions: Counter[int] = Counter()
        self.blocks = 1
        self.variables: set[Buffer] = set()  # the private ones that its own code touches
        self.stays = False

    def copies(self, trips: Trips, mask: int = _ALL_LOOPS) -> int:
        """How often this function's own loops repeat code that stands in the loops with `trips`."""
        return prod(trips[depth] for depth in range(len(self.outer_trips), len(trips)) if mask >> depth & 1)

    def add(self, instructions: int, trips: Trips, mask: int = _ALL_LOOPS) -> None:
        outer_loops = (1 << len(self.outer_trips)) - 1
        self.instructions[mask & outer_loops] += instructions * self.copies(trips, mask)


def kept_calls(facts: Facts, unrolling: UnrollPolicy, policy: InlinePolicy | None) -> Calls:
    """With no `policy`, only helpers that are marked `noinline` stay."""
    callees = facts.written.callees
    if not callees or not (
        policy or any(has_attribute(function.attributes, "noinline") for function in callees)
    ):
        return Calls()
    return _CallTree(facts.kernel.body, Unroller(unrolling), policy).decide()


class _CallTree:
    def __init__(self, body: Body, unroller: Unroller, policy: InlinePolicy | None) -> None:
        self._unroller = unroller
        self._policy = policy
        self._root = _Call(None, ())
        self._calls = {id(None): self._root}
        self._seen: set[tuple[int, int, str]] = set()
        self._trips: Trips = ()
        self._masks: dict[Value, int] = {}  # the unrolled loops that each value varies with
        self._folded: set[Value] = set()  # the values that unrolling turns into constants
        self._pressure = 0.0
        self._measure(body)
        sites = {(call.frame.function, call.frame.call) for call in self._calls.values() if call.frame}
        self._sites = Counter(function for function, _ in sites)
        self._users = Counter(buffer for call in self._calls.values() for buffer in call.variables)

    def _call(self, frame: Frame | None) -> _Call:
        if frame and id(frame) not in self._calls:
            caller = self._call(frame.caller)
            self._calls[id(frame)] = _Call(frame, self._trips)
            caller.callees.append(self._calls[id(frame)])
        return self._calls[id(frame)]

    def _measure(self, body: Body) -> None:
        frame, call = None, self._root
        for item in body:
            if isinstance(item, Jump):
                continue
            if item.frame is not frame:
                frame, call = item.frame, self._call(item.frame)
            if isinstance(item, Value):
                mask = self._follow(item) if self._trips else 0
                if item not in self._folded and (instructions := self._instructions(item, call)):
                    call.add(instructions, self._trips, mask)
                continue
            if isinstance(item, If):
                if item.test not in self._folded:
                    call.add(1, self._trips)
                    call.blocks += call.copies(self._trips) * (1 + bool(item.otherwise) + bool(item.results))
                self._measure(item.then)
                self._measure(item.otherwise)
            elif isinstance(item, Loop):
                self._measure_loop(item)
            else:
                self._measure(item.body)
            self._masks.update(dict.fromkeys(item.results, self._open_loops))

    def _measure_loop(self, loop: Loop) -> None:
        outer, trips = self._trips, self._unroller.trips(loop)
        for phi in loop.carried:
            start = phi.args[0]
            if trips and is_counter(phi):
                self._masks[phi] = self._masks.get(start, 0) | 1 << len(outer)
                if self._folds(start):
                    self._folded.add(phi)
            else:
                self._masks[phi] = (1 << len(outer) + bool(trips)) - 1
        self._trips = (*outer, trips) if trips else outer
        self._measure(loop.body)
        self._trips = outer

    @property
    def _open_loops(self) -> int:
        return (1 << len(self._trips)) - 1

    def _folds(self, value: Value) -> bool:
        return value.op == "const" or value in self._folded

    def _follow(self, value: Value) -> int:
        """Note what unrolling does to an instruction, and return its mask."""
        mask = 0
        if value.op in READS or value.op in EFFECTS:
            mask = self._open_loops
        elif value.args and all(map(self._folds, value.args)):
            self._folded.add(value)
        for arg in value.args:
            mask |= self._masks.get(arg, 0)
        self._masks[value] = mask
        return mask

    def _instructions(self, value: Value, call: _Call) -> int:
        """The elements of a vector share one instruction, and the inliner counts no constant offset."""
        op = value.op
        if op in _FREE or (op == "offset" and self._folds(value.args[1])) or _is_fused(value):
            return 0
        if (op == "load" or op == "store") and value.args[0].type.space == "private":
            variable = variable_at(value.args[0])
            if variable:
                call.variables.add(variable)
                return 0
        key = id(value.origin), id(value.frame), op
        if key in self._seen:
            return 0
        self._seen.add(key)
        return 1 + (_INSTRUCTIONS_PER_TEMPORARY * temporaries(value) if op == "math" else 0)

    def decide(self) -> Calls:
        self._inline_into(self._root)
        frames: set[int] = set()
        owners: dict[Buffer, set[_Call]] = {}
        pending = [(self._root, self._root)]
        for call, owner in pending:  # grows as it is read
            if owner is not self._root:
                frames.add(id(call.frame))
            for variable in call.variables:
                owners.setdefault(variable, set()).add(owner)
            pending += [(callee, callee if callee.stays else owner) for callee in call.callees]
        kept = [call.frame.function for call in self._calls.values() if call.stays and call.frame]
        shared = [variable for variable, users in owners.items() if len(users) > 1]
        return Calls(
            frozenset(frames),
            tuple(sorted(shared, key=lambda variable: (-variable.align, variable.name))),
            any(function.storage != "static" for function in kept),
            self._pressure,
        )

    def _inline_into(self, caller: _Call) -> Counter[Buffer]:
        """Decide the calls below `caller`. Returns how many of these functions touch each variable."""
        users = Counter(caller.variables)
        for call in caller.callees:
            below = self._inline_into(call)
            users += below
            is_given_variables = any(count < self._users[variable] for variable, count in below.items())
            call.stays = self._stays(call, caller, is_given_variables)
            if not call.stays:
                for mask, instructions in call.instructions.items():
                    caller.add(instructions, call.outer_trips, mask)
                caller.blocks += caller.copies(call.outer_trips) * (call.blocks - 1)
        return users

    def _stays(self, call: _Call, caller: _Call, is_given_variables: bool) -> bool:
        assert call.frame
        function, policy = call.frame.function, self._policy
        if has_attribute(function.attributes, "noinline"):
            return True
        if not policy or has_attribute(function.attributes, "always_inline"):
            return False
        if not function.is_inline and call.blocks > 1 and caller.blocks + call.blocks > policy.most_blocks:
            return True
        if function.storage == "static" and self._sites[function] == 1:
            return False
        most = policy.hinted if function.is_inline else policy.plain
        most += policy.for_variables if is_given_variables else 0
        pressure = call.instructions.total() / (most * (1.5 if call.blocks <= 1 else 1))
        self._pressure = max(self._pressure, pressure)
        return pressure > 1


def _is_fused(value: Value) -> bool:
    """Clang makes one instruction of a product and a sum of floats."""
    is_sum = value.type.kind == "float" and (value.op == "add" or value.op == "sub")
    return is_sum and (value.args[0].op == "mul" or value.args[1].op == "mul")
