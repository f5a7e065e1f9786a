"""What an lvalue names: SSA cells, or memory."""

from __future__ import annotations

from kernlint.ir.builder import Builder, Cell
from kernlint.ir.builtins.relational import pick
from kernlint.ir.nodes import Value
from kernlint.ir.operands import (
    Operand,
)
from kernlint.ir.types import (
    Array,
    Pointer,
    Record,
    Type,
    element_of,
    runs_of,
    vector_of,
    width_of,
)


class Cells:
    """A scalar or vector variable whose address is never taken, or some of its elements."""

    __slots__ = ("cells", "type")

    def __init__(self, type: Type, cells: list[Cell]) -> None:
        self.type = type
        self.cells = cells

    def read(self, b: Builder) -> Operand:
        return self.type, [cell.value for cell in self.cells]

    def write(self, b: Builder, values: list[Value]) -> None:
        if len(values) == 1 == len(self.cells):
            b.assign(self.cells[0], values[0])
            return
        for cell, value in zip(self.cells, values, strict=False):
            b.assign(cell, value)

    def elements(self, b: Builder, picks: list[int]) -> Cells:
        element = element_of(self.type)
        cells = [self.cells[at] if at < len(self.cells) else b.cell(b.leaf("undef", element)) for at in picks]
        return Cells(vector_of(element, len(picks)), cells)


class ChosenCell(Cells):
    """The element of a vector variable that `index` picks at run time."""

    __slots__ = ("index",)

    def __init__(self, vector: Cells, index: Value) -> None:
        super().__init__(element_of(vector.type), vector.cells)
        self.index = index

    def read(self, b: Builder) -> Operand:
        return self.type, [pick(b, [cell.value for cell in self.cells], self.index)]

    def write(self, b: Builder, values: list[Value]) -> None:
        for position, cell in enumerate(self.cells):
            chosen = b.compare("eq", self.index, b.const(self.index.type, position))
            b.assign(cell, b.select(chosen, values[0], cell.value))


class Memory:
    """An object at `address`. `picks` are the elements of a swizzle that is out of order."""

    __slots__ = ("address", "picks", "type", "volatile")

    def __init__(self, type: Type, address: Value, volatile: bool, picks: list[int] | None = None) -> None:
        self.type = type
        self.address = address
        self.volatile = volatile
        self.picks = picks

    def pointer(self, target: Type) -> Operand:
        return Pointer(target, self.address.type.space or "generic", self.volatile), [self.address]

    def read(self, b: Builder) -> Operand:
        type = self.type
        if isinstance(type, Array):
            return self.pointer(type.element)
        if isinstance(type, Record):
            b.spend((type.size or 0) // 4)
            runs = [self._load(b, *run) for run in runs_of(type)]
            return type, [value for run in runs for value in run]
        if self.picks is None:
            return type, b.load(self.address, element_of(type), width_of(type), self.volatile)
        first, element = min(self.picks), element_of(type)
        span = self._load(b, first * element.align, element, max(self.picks) - first + 1)
        return type, [span[at - first] for at in self.picks]

    def _load(self, b: Builder, offset: int, element: Type, count: int) -> list[Value]:
        return (
            b.load(b.advance(self.address, offset), element_of(element), count, self.volatile)
            if count
            else []
        )

    def write(self, b: Builder, values: list[Value]) -> None:
        element = element_of(self.type)
        runs = [(at * element.align, element, 1) for at in self.picks] if self.picks else runs_of(self.type)
        done = 0
        for offset, element, count in runs:
            if run := values[done : done + count]:
                b.store(b.advance(self.address, offset), element, run, self.volatile)
            done += count

    def elements(self, b: Builder, picks: list[int]) -> Memory:
        if self.picks:
            picks = [self.picks[at % len(self.picks)] for at in picks]
        element = element_of(self.type)
        type = vector_of(element, len(picks))
        if picks != list(range(picks[0], picks[0] + len(picks))):
            return Memory(type, self.address, self.volatile, picks)
        return Memory(type, b.advance(self.address, picks[0] * element.align), self.volatile)


Location = Cells | Memory
