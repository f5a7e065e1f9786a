"""Move private variables from memory into SSA, where every access is at a constant offset.

A buffer is cut into slots, one for each widest scalar that is read or written there. A narrower or
differently typed access, as through a union, becomes shifts and masks on its slot.
"""

from __future__ import annotations

from collections.abc import Iterable

from kernlint.ir.builder import Cell
from kernlint.ir.emitter import split_constant
from kernlint.ir.nodes import Body, Buffer, If, Jump, Kernel, Loop, Storage, Value
from kernlint.ir.passes.remove_dead_code import remove_dead_code
from kernlint.ir.passes.rewrite import Rewriter
from kernlint.ir.pointers import base_of
from kernlint.ir.types import Scalar

_ROUNDS = 3  # promoting a struct can free the array that it pointed to

Use = tuple[Buffer, int, Value]  # a load or store, at its offset


def promote_private(kernel: Kernel, keep_local_reads: bool = False, keep_overruns: bool = False) -> Kernel:
    """`kernel`, which must have no dead code, or a copy with fewer private buffers.

    `keep_overruns` leaves a buffer in memory if an access lies outside it, so that a check can see that.
    """
    for _ in range(_ROUNDS):
        if not any(buffer.space == "private" for buffer in kernel.buffers):
            break
        uses = _Uses(kernel)
        slots = {
            buffer: _cut(found) for buffer, found in uses.by_buffer.items() if buffer not in uses.escaped
        }
        promoted = {
            buffer: found
            for buffer, found in slots.items()
            if found is not None and not (keep_overruns and _overruns(buffer, found))
        }
        if not promoted:
            break
        kernel = remove_dead_code(_Promoter(kernel, promoted, uses.stored_in).run(), keep_local_reads)
        left = (uses.escaped | slots.keys()) - promoted.keys()
        kernel.buffers = [buffer for buffer in kernel.buffers if buffer.space != "private" or buffer in left]
    return kernel


def _overruns(buffer: Buffer, slots: dict[int, Scalar]) -> bool:
    return bool(slots) and (min(slots) < 0 or max(slots) >= (buffer.type.size or 0))


def _private_root(address: Value) -> Buffer | None:
    address = base_of(address)
    return address.attr if address.op == "address" and address.attr.space == "private" else None


class _Uses:
    """The accesses to each private buffer, and the buffers that are used in any other way."""

    def __init__(self, kernel: Kernel) -> None:
        self.by_buffer: dict[Buffer, list[Use]] = {}
        self.escaped: set[Buffer] = set()
        self.stored_in: dict[Loop, list[Use]] = {}
        self._body(kernel.body, [])

    def _body(self, body: Body, stores: list[Use]) -> None:
        for item in body:
            if isinstance(item, Value):
                self._instruction(item, stores)
            elif isinstance(item, If):
                self._escape(arg for phi in item.results for arg in phi.args)
                self._body(item.then, stores)
                self._body(item.otherwise, stores)
            elif not isinstance(item, Jump):
                first = len(stores)
                self._body(item.body, stores)
                self._escape(arg for phi in item.results for arg in phi.args)
                if isinstance(item, Loop):
                    self._escape(arg for phi in item.carried for arg in phi.args)
                    self.stored_in[item] = stores[first:]

    def _instruction(self, value: Value, stores: list[Use]) -> None:
        args = value.args
        if value.op == "load" or value.op == "store":
            base, offset = split_constant(args[0])
            fixed = base.op == "address" and base.attr.space == "private" and base.attr.type.size is not None
            if fixed and not value.attr.volatile and value.attr.element.size:
                use = base.attr, offset, value
                self.by_buffer.setdefault(base.attr, []).append(use)
                stores += [use] if value.op == "store" else []
                args = args[1:]
        elif value.op == "offset":
            return
        for arg in args:
            if arg.type.space:
                self._escape((arg,))

    def _escape(self, values: Iterable[Value]) -> None:
        self.escaped.update(filter(None, map(_private_root, values)))


def _is_fill(value: Value) -> bool:
    return value.op == "store" and bool(value.attr.count >= len(value.args))


def _offsets(offset: int, value: Value) -> range:
    size = value.attr.element.align
    return range(offset, offset + value.attr.count * size, size)


def _cut(uses: list[Use]) -> dict[int, Scalar] | None:
    """The slots by offset, or `None` if two accesses overlap and neither holds the other."""
    wanted: dict[int, Scalar] = {}
    for _, start, value in uses:
        element = value.attr.element
        if wanted.get(start) is element and value.attr.count == 1:
            continue
        for offset in () if _is_fill(value) else _offsets(start, value):
            if offset not in wanted or wanted[offset].align < element.align:
                wanted[offset] = element
    slots, end = {}, None
    for offset, element in sorted(wanted.items()):
        if end is None or offset >= end:
            slots[offset], end = element, offset + element.align
        elif offset + element.align > end:
            return None
    return slots


class _Promoter(Rewriter):
    def __init__(
        self, kernel: Kernel, slots: dict[Buffer, dict[int, Scalar]], stored_in: dict[Loop, list[Use]]
    ) -> None:
        super().__init__(kernel)
        b = self.b
        self.stored_in = stored_in
        self.cells = {
            buffer: {
                offset: b.cell(b.leaf("undef", type, Storage(buffer, offset, type.align)), buffer.name)
                for offset, type in found.items()
            }
            for buffer, found in slots.items()
        }
        self.types = slots
        self.loaded: dict[Value, list[Value]] = {}

    def instruction(self, value: Value) -> None:
        if value.op == "load" or value.op == "store":
            base, offset = split_constant(value.args[0])
            if base.op == "address" and base.attr in self.cells:
                (self._load if value.op == "load" else self._store)(base.attr, offset, value)
                return
        elif value.op == "part" and value.args[0] in self.loaded:
            self.copies[value] = self.loaded[value.args[0]][value.attr]
            return
        Rewriter.instruction(self, value)  # `super()` would cost a twentieth of the pass

    def _slot(self, buffer: Buffer, offset: int) -> tuple[Cell, int]:
        """The cell that holds the byte at `offset`, and how far into it that is."""
        cells, inside = self.cells[buffer], 0
        while offset - inside not in cells:
            inside += 1
        return cells[offset - inside], inside

    def _load(self, buffer: Buffer, start: int, value: Value) -> None:
        cell = self.cells[buffer].get(start)
        if cell and value.attr.count == 1 and cell.value.type is value.type:  # by far the commonest case
            self.copies[value] = cell.value
            return
        slots = (self._slot(buffer, offset) for offset in _offsets(start, value))
        self.loaded[value] = [self.b.piece(cell.value, inside, value.type) for cell, inside in slots]
        self.copies[value] = self.loaded[value][0]

    def _store(self, buffer: Buffer, start: int, value: Value) -> None:
        b = self.b
        if len(value.args) == 2 and value.attr.count == 1 and (cell := self.cells[buffer].get(start)):
            piece = self.copies[value.args[1]]
            if piece.type is cell.value.type:  # by far the commonest case
                b.assign(cell, piece)
                return
        if _is_fill(value):  # always of a whole buffer, with zeros
            for offset, cell in self.cells[buffer].items():
                b.assign(cell, b.const(self.types[buffer][offset], 0))
            return
        for offset, stored in zip(_offsets(start, value), value.args[1:], strict=True):
            cell, inside = self._slot(buffer, offset)
            piece = self.copies[stored]
            whole = piece.type.space and piece.type.size == cell.value.type.size
            b.assign(cell, piece if whole else b.with_piece(cell.value, inside, piece))

    def loop(self, node: Loop, also_carried: Iterable[Cell] = ()) -> None:
        changed: dict[Cell, None] = {}
        for buffer, start, store in self.stored_in[node]:
            if buffer in self.cells and _is_fill(store):
                changed.update(dict.fromkeys(self.cells[buffer].values()))
            elif buffer in self.cells:
                changed.update((self._slot(buffer, offset)[0], None) for offset in _offsets(start, store))
        super().loop(node, changed)
