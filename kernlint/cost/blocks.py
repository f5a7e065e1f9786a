"""The compiled kernel as a tree of basic blocks, each with what one pass through it costs.

The instructions are those that the estimate's back end selected, so repeated loads are merged and invariants
are hoisted. Three more things that compilers do are applied here:

- A product that only feeds a sum is fused with it.
- Addresses that differ by a constant are computed once. Their accesses form one *bundle*.
- Loads may pass a store to another buffer, if either is `restrict`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from kernlint.cost import instructions
from kernlint.estimate.backend.operations import Op
from kernlint.estimate.backend.schedule import Schedule
from kernlint.ir.nodes import READS, Body, Buffer, If, Jump, Loop, Scope, Value
from kernlint.ir.pointers import base_of

_TOUCHING = frozenset({"load", "store", "atomic"})
_STREAMED = frozenset({"image_read", "image_write", "async_copy"})
_LINEAR = frozenset({"add", "sub", "mul", "convert", "offset"})
_FAR = ("global", "generic")


class Bundle:
    """Accesses of one kind and width in one block. They lie `offsets` bytes from the `first`."""

    __slots__ = ("accesses", "block", "first", "offsets", "origin", "space", "width")

    def __init__(self, first: Value, origin: int, width: int, block: Block) -> None:
        self.first = first
        self.origin = origin  # the constant part of the first one's address
        self.width = width
        self.space = first.args[0].type.space
        self.block = block
        self.offsets: list[int] = []
        self.accesses: list[Value] = []


class Chain(NamedTuple):
    """The longest run of dependent instructions that leads to a value."""

    far_loads: int = 0
    local_loads: int = 0
    instructions: int = 0


class Block:
    """`steps` are what the execution must do in it: values to compute, bundles and barriers."""

    __slots__ = ("bundles", "chain", "counts", "far_words", "length", "loop", "ordered", "steps")

    def __init__(self, loop: Loop | None) -> None:
        self.loop = loop  # the innermost one around it
        self.counts = [0.0] * instructions.KINDS
        self.steps: list[Value | Bundle] = []
        self.length = 0  # what the block counts for against the execution's limit
        self.bundles: dict[tuple[object, ...], Bundle] = {}
        self.chain = Chain()
        self.far_words = 0.0  # that its far loads fill
        self.ordered = False  # it has a store that the loads of a later trip must wait for


class Region(NamedTuple):
    """An `if` with its two arms, or a loop or scope with its body. `before` has what a loop's code hoists."""

    item: If | Scope
    arms: tuple[list[Node], ...]
    before: Block | None = None


Node = Block | Region | Jump


class Blocks:
    """`tree` is the kernel's body. `needed` has the values to compute, and `addressing` those in addresses.

    A test of loaded data is unknown whatever its numbers are, so nothing is computed for it.
    """

    def __init__(self, body: Body, schedule: Schedule) -> None:
        self.all: list[Block] = []
        self._ops: dict[object, Op] = {op.source: op for op in schedule.order}
        self._uses = Counter([arg for op in schedule.order for arg in op.args])
        self._forms: dict[Value, tuple[object, int]] = {}
        self._numbers: dict[tuple[object, ...], int] = {}
        self._roots: list[Value] = []
        self._tests: list[Value] = []
        self._loaded: set[Value] = set()
        self._open: list[tuple[Loop, Block]] = []
        self.tree = self._nodes(body)
        self.addressing = _closure(self._roots)
        self.needed = self.addressing | _closure(self._tests, self._loaded)
        feeding = self.addressing | _closure(self._tests, self.addressing)
        for block in self.all:
            block.length = sum([_is_event(step) or step in feeding for step in block.steps])
            block.steps = [step for step in block.steps if step in self.needed or _is_event(step)]

    def _block(self) -> Block:
        self.all.append(Block(self._open[-1][0] if self._open else None))
        return self.all[-1]

    def _nodes(self, body: Body) -> list[Node]:
        nodes: list[Node] = []
        run: list[Value] = []
        for item in (*body, None):
            if isinstance(item, Value):
                run.append(item)
                continue
            if run or isinstance(item, If):
                nodes.append(block := self._block())
                self._fill(block, run)
                block.counts[instructions.OTHER] += isinstance(item, If)
                run = []
            if isinstance(item, If):
                self._tests.append(item.test)
                nodes.append(Region(item, (self._nodes(item.then), self._nodes(item.otherwise))))
            elif isinstance(item, Loop):
                self._open.append((item, before := self._block()))
                nodes.append(Region(item, (self._nodes(item.body),), before))
                self._open.pop()
            elif item:
                nodes.append(Region(item, (self._nodes(item.body),)) if isinstance(item, Scope) else item)
        return nodes

    def _fill(self, block: Block, values: list[Value]) -> None:
        chains: dict[Value, Chain] = {}
        stored: dict[Buffer | None, int] = {}  # the far loads that lead to each buffer's latest store
        computed: set[object] = set()
        depth, none = len(self._open), Chain()
        most_far = most_local = longest = 0
        for value in values:
            block.steps.append(value)
            name, op = value.op, self._ops.get(value)
            if _is_loaded(value, self._loaded):
                self._loaded.add(value)
            far = local = length = 0
            for arg in value.args:
                chain = chains.get(arg, none)
                if chain is not none:
                    far, local, length = max(far, chain[0]), max(local, chain[1]), max(length, chain[2])
            if op is not None and op.depth < depth:
                instructions.count(value, op, self._open[op.depth][1].counts)
            elif op is not None and not self._is_absorbed(value, op, computed):
                instructions.count(value, op, block.counts)
                length += 1
                if name in _TOUCHING:
                    self._bundle(value, block)
                elif name == "async_copy":
                    self._roots += value.args[2:3]
                space = value.args[0].type.space if name in _TOUCHING else "global"
                if name == "store" and space in _FAR:
                    stored[_buffer_of(value)] = far
                elif name in READS or name == "atomic":
                    if space == "local" or space == "constant":
                        local += 1
                    else:
                        far = 1 + max(
                            [far, *(wait for each, wait in stored.items() if _may_alias(value, each))]
                        )
                        block.far_words += (op.size + sum(part.size for part in op.parts)) / 4
                elif name == "barrier":  # nothing passes it, so the chains start again
                    block.chain = _joined(block.chain, Chain(most_far, most_local, longest))
                    most_far = most_local = longest = far = local = length = 0
                    chains.clear()
                    stored.clear()
                    block.bundles = {}
            if length:
                chains[value] = Chain(far, local, length)
                most_far, most_local, longest = (
                    max(most_far, far),
                    max(most_local, local),
                    max(longest, length),
                )
        block.chain = _joined(block.chain, Chain(most_far, most_local, longest))
        loads = (value for value in values if value.op == "load" and value.args[0].type.space in _FAR)
        block.ordered = bool(stored) and any(_may_alias(load, each) for load in loads for each in stored)

    def _is_absorbed(self, value: Value, op: Op, computed: set[object]) -> bool:
        """Whether another instruction does its work."""
        name = value.op
        if name in _LINEAR and value.type.kind in ("int", "pointer"):
            form, _ = self._form(value)
            if form in computed:
                return True
            computed.add(form)
        if name == "add" or name == "sub":
            for arg in op.args:
                if arg.source.op == "mul" and self._uses[arg] == 1 and arg.depth == op.depth:
                    return True
        return False

    def _form(self, value: Value) -> tuple[object, int]:
        """An integer or an address as a constant plus a part that has the same name wherever it is equal."""
        if value.op == "const":
            return None, int(value.attr) if value.type.kind != "float" else 0
        if value.op not in _LINEAR or value.args[0].type.kind not in ("int", "pointer"):
            return value, 0
        if value not in self._forms:
            (left, constant), (right, other) = self._form(value.args[0]), self._form(value.args[-1])
            scale = value.attr if value.op == "offset" else -1 if value.op == "sub" else 1
            if value.op == "convert":
                form = (
                    (left, constant) if value.type.bits >= 32 and value.type.kind != "float" else (value, 0)
                )
            elif value.op == "mul":
                form = (self._name("scaled", left, other), constant * other) if right is None else (value, 0)
            else:
                part = left if right is None else self._name("sum", left, right, scale)
                form = part, constant + scale * other
            self._forms[value] = form
        return self._forms[value]

    def _name(self, *parts: object) -> int:
        return self._numbers.setdefault(parts, len(self._numbers))

    def _bundle(self, access: Value, block: Block) -> None:
        form, constant = self._form(access.args[0])
        element = access.type if access.op == "atomic" else access.attr.element
        width = (element.size or 4) * (1 if access.op == "atomic" else access.attr.count)
        key = form, access.op, width
        if key not in block.bundles:
            block.bundles[key] = Bundle(access, constant, width, block)
            block.steps.append(block.bundles[key])
            self._roots.append(access.args[0])
        bundle = block.bundles[key]
        bundle.offsets.append(constant - bundle.origin)
        bundle.accesses.append(access)


def _joined(first: Chain, second: Chain) -> Chain:
    return Chain(*(a + b for a, b in zip(first, second, strict=True)))


def _buffer_of(access: Value) -> Buffer | None:
    base = base_of(access.args[0])
    return base.attr if base.op == "address" else None


def _may_alias(load: Value, stored: Buffer | None) -> bool:
    if load.op == "image_read":
        return False
    loaded = _buffer_of(load)
    return not loaded or not stored or loaded is stored or not (loaded.restrict or stored.restrict)


def _is_event(step: Value | Bundle) -> bool:
    return isinstance(step, Bundle) or step.op == "barrier" or step.op in _STREAMED


def _is_loaded(value: Value, loaded: set[Value]) -> bool:
    """Whether the execution is sure to give it random numbers. `loaded` has the earlier such values."""
    if value.op == "load":
        return value.args[0].type.space != "constant"
    return value.op == "image_read" or (value.op != "query" and not loaded.isdisjoint(value.args))


def _closure(roots: list[Value], without: Container[Value] = ()) -> set[Value]:
    """`roots` and all that they are computed from, up to loads and to floats that a loop carries."""
    values = list(roots)
    needed: set[Value] = set()
    for value in values:  # grows as it is read
        if value not in needed and value not in without:
            needed.add(value)
            if value.op not in READS and not (value.op == "phi" and value.type.kind == "float"):
                values += value.args
    return needed
