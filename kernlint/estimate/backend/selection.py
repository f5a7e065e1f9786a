"""Instruction selection: turn the structured IR into one list of machine operations.

- Constants, reinterpretations, sign changes and constant address offsets are free: they are
  immediates, modifiers or addressing modes.
- A uniform or constant operand of a store or an image read is copied to a vector register.
- Loop-invariant code is hoisted, and so is live throughout the loop, unless it is under a branch.
- A load that repeats an earlier one, with no store between, reuses its result.
- A short `if` without effects or loads becomes selects.

Each basic block ends in a fence, which uses the branch condition and the incoming values of phis. The fence
after a loop uses every value that is live into the loop.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from kernlint.analysis.uniformity import WAVE, Uniformity
from kernlint.estimate.backend.operations import (
    ARGUMENT,
    ASYNC_COPY_WORDS,
    BROADCAST,
    CARRIED,
    EFFECT,
    FENCE,
    HOISTED,
    LOAD,
    LONG_PRODUCT_WORDS,
    MASK,
    PHI,
    PURE,
    SCALAR,
    VECTOR,
    Op,
    temporaries,
)
from kernlint.ir.nodes import EFFECTS, READS, Body, If, Item, Jump, Kernel, Loop, Value, walk
from kernlint.ir.types import BOOL, HALF, Scalar

_SELECTS_UP_TO = 6  # instructions in an `if`
_LAUNCH_SIZES = frozenset({"local_size", "global_size", "num_groups", "global_offset"})
_MAYBE_FREE = frozenset({"convert", "bitcast", "offset", "neg", "math"})
_LIBRARY = frozenset({"math", "div", "rem"})
_SPECIAL = EFFECTS | READS | _LAUNCH_SIZES | {"part", "local_id", "global_id"}
_NOT_PLAIN = _SPECIAL | _MAYBE_FREE | _LIBRARY
_NOT_ARITHMETIC = EFFECTS | READS | {"loop", "scope", "jump"}
_SHARED_MEMORY = ("global", "local", "generic")
_OFF_CHIP = ("global", "constant")
_COPIES = "copies"


class LoopSpan(NamedTuple):
    """A loop, with the fences before and after it."""

    loop: Loop
    before: Op
    after: Op
    innermost: bool
    carried: int  # bytes of vector registers that are loop-carried


class _OpenLoop(NamedTuple):
    """`operations` and `block` are those of the code before the loop. `outer` has its live-in values."""

    operations: list[Op]
    block: int
    outer: dict[Op, None]


class Selection:
    """`operations` holds the operations in program order, apart from the kernel's `arguments`."""

    def __init__(self, kernel: Kernel, uniformity: Uniformity) -> None:
        self.operations: list[Op] = []
        self.loops: list[LoopSpan] = []
        self.arguments: list[Op] = []
        self._levels = uniformity.levels
        self._ops: dict[Value, Op | None] = {}
        self._ids: dict[int, Op] = {}
        self._open: list[_OpenLoop] = []
        self._index = self._block = 0
        self._hoist_limit = 0  # the depth that nothing is hoisted above
        self._fence: Op | None = None  # the one that began this block
        self._stores: dict[str | None, Op] = {}  # this block's latest, by address space
        self._loads: dict[str | None, list[Op]] = {}  # those since then
        self._reusable: dict[str | None, dict[Hashable, Op]] = {}  # loads by address space, and copies
        self._body(kernel.body)
        self.operations[:0] = self._ids.values()

    def _body(self, body: Body) -> None:
        for item in body:
            if isinstance(item, Value):
                if item.op not in _NOT_PLAIN:
                    op = self._add_hoisted(self._new(item, PURE, self._operands(item.args)))
                    if op.size == 8 and item.op == "mul" and _is_long_product(op, item):
                        op.temporaries = 4 * LONG_PRODUCT_WORDS
                elif item.op in _SPECIAL:
                    self._special(item)
                elif item.op in _MAYBE_FREE and _is_free(item):
                    self._ops[item] = self._op_of(item.args[0])
                elif item.op == "offset" and item.type.space in _OFF_CHIP:
                    self._address(item)
                else:
                    op = self._add_hoisted(self._new(item, PURE, self._operands(item.args)))
                    if item.op in _LIBRARY:
                        op.temporaries = 4 * temporaries(item)
            elif isinstance(item, If):
                self._branch(item)
            elif isinstance(item, Jump):
                self._end_block(item, [phi.args[item.index] for phi in item.target.results])
            else:
                if isinstance(item, Loop):
                    self._loop(item)
                else:
                    self._region(item.body)
                self._phis(item.results)

    def _special(self, value: Value) -> None:
        if value.op == "part":
            self._part(value)
        elif value.op in READS:
            self._load(value)
        elif value.op in EFFECTS:
            self._effect(value)
        elif value.op in _LAUNCH_SIZES:
            self._argument(value)
        else:
            self._work_item(value)

    def _op_of(self, value: Value) -> Op | None:
        if value.op == "param" or (value.op == "address" and value.attr.kind == "parameter"):
            return self._ops.get(value) or self._argument(value)
        return self._ops.get(value)

    def _operands(self, values: Sequence[Value]) -> list[Op]:
        known, found = self._ops, []
        for value in values:  # faster than a comprehension, for so few
            if value in known:
                if op := known[value]:
                    found.append(op)
            elif value.op != "const" and (op := self._op_of(value)):
                found.append(op)
        return found

    def _argument(self, value: Value) -> Op:
        size = 4 if value.op in _LAUNCH_SIZES else _size(value.type)
        op = self._ops[value] = Op(value, PHI, (), ARGUMENT, size)
        self.arguments.append(op)
        return op

    def _new(self, value: Value, kind: int, args: list[Op]) -> Op:
        type = value.type
        if type is BOOL:
            bank = MASK
        elif self._levels.get(value, 0) > WAVE:
            bank = CARRIED if kind == PHI else VECTOR
        elif kind != LOAD and type.kind == "float" and value.op != "select":
            bank = BROADCAST
        else:
            bank = SCALAR
            for arg in args:
                if arg.bank <= BROADCAST:
                    bank = BROADCAST
        size = _size(type) if type.size == 8 else 2 if type is HALF else 4  # two halves share a register
        op = self._ops[value] = Op(value, kind, args, bank, size)
        return op

    def _append(self, op: Op) -> Op:
        depth = op.depth = len(self._open)
        op.block = self._block
        op.index = self._index = self._index + 1
        for arg in op.args:
            arg.whole.users += 1
            if arg.depth < depth:
                self._open[arg.depth].outer[arg] = None
        self.operations.append(op)
        return op

    def _add_hoisted(self, op: Op) -> Op:
        """Add a pure operation, hoisted out of as many loops as its operands allow."""
        depth, after = self._hoist_limit, None
        for arg in op.args:
            arg.whole.users += 1
            if arg.depth > depth:
                depth = arg.depth
            load = arg.whole if arg.kind == LOAD else arg.after
            if load is not None and (after is None or load.index > after.index):
                after = load
        op.depth, op.after = depth, after
        if depth:
            for arg in op.args:
                if arg.depth < depth:
                    self._open[arg.depth].outer[arg] = None
        if depth < len(self._open):
            operations, op.block, _ = self._open[depth]
            operations.append(op)
            if op.bank == VECTOR:
                op.bank = HOISTED
        else:
            op.block = self._block
            self.operations.append(op)
        return op

    def _copy(self, user: Value, values: Sequence[Value], size: int) -> Op:
        """Vector registers that are filled from `values`."""
        copies = self._reusable.setdefault(_COPIES, {})
        key = (user.op, *values)
        if key not in copies:
            args = self._operands(values)
            bank = VECTOR if any(arg.bank < BROADCAST for arg in args) else BROADCAST
            copies[key] = self._add_hoisted(Op(user, PURE, args, bank, size))
        return copies[key]

    def _address(self, value: Value) -> None:
        """An index that differs between lanes is widened and scaled once, for all the buffers it indexes."""
        base, index = value.args
        args = self._operands(value.args)
        if self._levels.get(base, 0) > WAVE or self._levels.get(index, 0) <= WAVE:
            self._add_hoisted(self._new(value, PURE, args))
        elif _is_small(index):  # the access itself adds it to the uniform base
            self._add_hoisted(self._new(value, PURE, args)).size = 4
        else:
            copies, key = self._reusable.setdefault(_COPIES, {}), (index, value.attr)
            if key not in copies:
                copies[key] = self._add_hoisted(Op(value, PURE, self._operands([index]), VECTOR, 8))
            self._add_hoisted(self._new(value, PURE, [*self._operands([base]), copies[key]]))

    def _work_item(self, value: Value) -> None:
        """The local ids arrive in registers, which stay taken until their last use."""
        if self._levels.get(value, 0) <= WAVE:
            self._add_hoisted(self._new(value, PURE, []))
            return
        local = self._ids.get(value.attr)
        if local is None:
            local = self._ids[value.attr] = Op(value, PHI, (), VECTOR, 4)
        if value.op == "local_id":
            self._ops[value] = local
        else:
            self._add_hoisted(self._new(value, PURE, [local]))

    def _load(self, value: Value) -> None:
        image = value.op == "image_read"
        space = "image" if image else value.args[0].type.space
        loaded = self._reusable.setdefault(space, {})
        key = (value.args, value.attr)
        if key in loaded and (image or not value.attr.volatile):
            self._ops[value] = loaded[key]
            return
        args = self._image_operands(value) if image else self._operands(value.args)
        op = loaded[key] = self._append(self._new(value, LOAD, args))
        if op.bank == SCALAR and space not in ("global", "constant"):
            op.bank = BROADCAST
        if image or value.attr.count > 1:
            op.size = 0
        op.after = self._stores.get(space, self._fence)
        if not image and value.attr.volatile and self._loads.get(space):
            op.after = self._loads[space][-1]
        for arg in args:
            bound = arg.whole if arg.kind == LOAD else arg.after
            if bound and (op.after is None or bound.index > op.after.index):
                op.after = bound
        self._loads.setdefault(space, []).append(op)

    def _image_operands(self, read: Value) -> list[Op]:
        """A sampler takes its coordinates as floats."""
        handles = [arg for arg in read.args if arg.type.kind == "handle"]
        coordinates = read.args[len(handles) :]
        if len(handles) < 2 or not coordinates or coordinates[0].type.kind != "int":
            return self._operands(read.args)
        return [*self._operands(handles), self._copy(read, coordinates, 4 * len(coordinates))]

    def _part(self, value: Value) -> None:
        whole = self._ops.get(value.args[0])
        if whole is None:
            return
        for part in whole.parts:
            if part.index == value.attr:
                self._ops[value] = part
                return
        part = self._ops[value] = Op(value, whole.kind, (), whole.bank, value.type.size or 4)
        part.whole, part.depth, part.index = whole, whole.depth, value.attr
        whole.parts = [*whole.parts, part]

    def _effect(self, value: Value) -> None:
        args = self._operands(value.args)
        if value.op == "store" or value.op == "image_write":
            args += self._store_copies(value)
        op = self._append(self._new(value, FENCE if value.op == "barrier" else EFFECT, args))
        op.bank = VECTOR
        if value.type.kind == "void" or value.op == "asm":
            op.size = 0
        if value.op == "image_write":
            return
        if value.op == "async_copy":
            op.temporaries = 4 * ASYNC_COPY_WORDS
        to_one_space = value.op == "store" or value.op == "atomic"
        for space in (value.args[0].type.space,) if to_one_space else _SHARED_MEMORY:
            self._stores[space] = op
            self._reusable.pop(space, None)
            for load in self._loads.pop(space, ()):
                load.limit = op

    def _store_copies(self, store: Value) -> list[Op]:
        """A store takes its address and each element, up to four words, from a vector register of its own."""
        data = store.args[1:] if store.op == "store" else store.args[-4:]
        if store.op == "store":
            count = store.attr.count
        else:  # the last channel repeats by itself
            count = 1 if data[0].op == "const" and len(set(data)) == 1 else len(data)
        missing = count - len({op for op in self._operands(data) if op.bank <= BROADCAST})
        size = min(16, missing * (data[0].type.size or 4) + 3) & ~3
        copies = [self._copy(store, data, size)] if size > 0 else []
        address = self._op_of(store.args[0])
        if store.op == "store" and (address is None or address.bank > BROADCAST):
            copies.append(self._copy(store, (), 4))
        return copies

    def _end_block(self, item: Item, values: Sequence[Value]) -> Op:
        fence = self._fence = self._append(Op(item, FENCE, self._operands(values)))
        self._block = fence.index
        self._stores.clear()
        self._loads.clear()
        return fence

    def _phis(self, phis: list[Value]) -> None:
        for phi in phis:
            self._append(self._new(phi, PHI, []))

    def _branch(self, branch: If) -> None:
        if _is_short_arithmetic(branch):
            self._body(branch.then + branch.otherwise)
            for phi in branch.results:
                self._add_hoisted(self._new(phi, PURE, self._operands([branch.test, *phi.args])))
            return
        self._end_block(branch, [branch.test])
        floor, self._hoist_limit = self._hoist_limit, len(self._open)
        for side, arm in enumerate((branch.then, branch.otherwise)):
            if arm or branch.results:
                self._region(arm)
                self._end_block(branch, [phi.args[side] for phi in branch.results])
        self._hoist_limit = floor
        self._phis(branch.results)

    def _region(self, body: Body) -> None:
        """Earlier loads can be reused in a region, and after it unless it stores. Its own end with it."""
        before = {space: (ops, len(ops)) for space, ops in self._reusable.items()}
        self._body(body)
        inside, self._reusable = self._reusable, {}
        for space, (ops, count) in before.items():
            if inside.get(space) is ops:
                self._reusable[space] = ops
                while len(ops) > count:
                    ops.popitem()

    def _loop(self, loop: Loop) -> None:
        opened = _OpenLoop(self.operations, self._block, {})
        earlier_loops = len(self.loops)
        self.operations = []
        before = self._end_block(loop, [phi.args[0] for phi in loop.carried])
        self._open.append(opened)
        self._reusable = {}
        self._phis(loop.carried)
        self._region(loop.body)
        self._end_block(loop, [phi.args[1] for phi in loop.carried])
        self._open.pop()
        after = self._append(Op(loop, FENCE, list(opened.outer)))
        carried = sum(op.size for op in self._operands(loop.carried) if op.bank == CARRIED)
        self.loops.append(LoopSpan(loop, before, after, len(self.loops) == earlier_loops, carried))
        opened.operations.extend(self.operations)
        self.operations = opened.operations


def _is_short_arithmetic(branch: If) -> bool:
    if len(branch.then) + len(branch.otherwise) >= _SELECTS_UP_TO:
        return False
    for count, item in enumerate(walk([branch])):
        if count == _SELECTS_UP_TO or item.op in _NOT_ARITHMETIC:
            return False
    return True


def _is_long_product(op: Op, product: Value) -> bool:
    """Whether the lanes multiply two 64-bit integers, neither of which is a constant."""
    return op.bank < BROADCAST and len(op.args) == 2 and product.type.kind == "int"


def _is_free(value: Value) -> bool:
    op, type = value.op, value.type
    if op == "offset":
        return value.args[1].op == "const"
    if op == "convert":
        source = value.args[0].type
        return source.size == type.size and "float" not in (source.kind, type.kind) and source is not BOOL
    if op == "math":
        return bool(value.attr == "fabs")
    return op == "bitcast" or type.kind == "float"


def _is_small(index: Value) -> bool:
    source = index.args[0] if index.op == "convert" else index
    return source.op == "local_id" or source.type.align < 4


def _size(type: Scalar) -> int:
    """Narrow numbers fill a register, and addresses on the chip need only one."""
    return 8 if type.size == 8 and type.space != "local" and type.space != "private" else 4
