"""Copy a kernel through the builder, so that whatever a pass made constant is folded on the way.

The phis of the old kernel become cells, and the builder makes new ones where they are still needed.
A pass is a subclass that emits something else for some items.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from kernlint.ir.builder import Builder, Cell, Label
from kernlint.ir.nodes import Body, If, Jump, Kernel, Loop, Scope, Value


class Copies(dict[Value, Value]):
    """Each old value's latest copy. Leaves are shared, apart from constants."""

    def __init__(self, b: Builder) -> None:
        self.b = b

    def __missing__(self, leaf: Value) -> Value:
        copy = self[leaf] = self.b.const(leaf.type, leaf.attr) if leaf.op == "const" else leaf
        return copy


class Rewriter:
    speculate = 0  # see Builder.branch

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.b = Builder(kernel.function)
        self.copies = Copies(self.b)
        self.exits: dict[Scope, tuple[Label, list[Cell]]] = {}

    def run(self) -> Kernel:
        self.body(self.kernel.body)
        return replace(self.kernel, body=self.b.root)

    def body(self, body: Body) -> None:
        b = self.b
        b.spend(len(body) // 2)
        for item in body:
            b.origin, b.frame = item.origin, item.frame
            if isinstance(item, Value):
                self.instruction(item)
                continue
            if isinstance(item, If):
                self.branch(item)
            elif isinstance(item, Jump):
                self.jump(item)
            elif isinstance(item, Loop):
                self.loop(item)
            else:
                self.scope(item)
            if not b.live:
                break

    def instruction(self, value: Value) -> None:
        copies, args = self.copies, value.args
        args = (copies[args[0]], copies[args[1]]) if len(args) == 2 else (*map(copies.__getitem__, args),)
        copy = copies[value] = self.b.make(value.op, value.type, args, value.attr)
        if copy.name is None:
            copy.name = value.name

    def branch(self, node: If) -> None:
        cells = self.cells_for(node.results)

        def arm(body: Body, index: int) -> None:
            self.body(body)
            self.give(cells, node.results, index)

        test = self.copies[node.test]
        self.b.branch(test, lambda: arm(node.then, 0), lambda: arm(node.otherwise, 1), self.speculate)
        self.take(node.results, cells)

    def jump(self, node: Jump) -> None:
        label, cells = self.exits[node.target]
        self.give(cells, node.target.results, node.index)
        self.b.jump(label)

    def scope(self, node: Scope, trips: int = 1) -> None:
        """A scope; or a loop that is certain to be left within `trips` passes through its body, unrolled."""
        results = self.cells_for(node.results)
        carried = node.carried if isinstance(node, Loop) else []

        def emit(label: Label) -> None:
            self.exits[node] = label, results
            for trip in range(trips):
                if self.b.live:
                    self.copies.update([(phi, self.copies[phi.args[min(trip, 1)]]) for phi in carried])
                    self.body(node.body)

        self.b.scope(emit)
        self.take(node.results, results)

    def loop(self, node: Loop, also_carried: Iterable[Cell] = ()) -> None:
        if node.body and isinstance(node.body[-1], Jump):  # it never starts again
            self.scope(node)
            return
        results = self.cells_for(node.results)
        self.copies.update([(phi, self.copies[phi.args[0]]) for phi in node.carried])
        changing = [phi for phi in node.carried if phi.args[1] not in (phi, phi.args[0])]
        cells = [self.b.cell(self.copies[phi], phi.name) for phi in changing]

        def trip(label: Label) -> None:
            self.exits[node] = label, results
            self.take(changing, cells)
            self.body(node.body)
            self.give(cells, changing, 1)

        self.b.loop([*cells, *also_carried], trip, node.unroll)
        self.take(node.results, results)

    def cells_for(self, phis: list[Value]) -> list[Cell]:
        b = self.b
        return [Cell(b.leaf("undef", phi.type), phi.name, b.depth) for phi in phis] if phis else []

    def give(self, cells: list[Cell], phis: list[Value], index: int) -> None:
        """End a path: each cell gets what its phi takes from that path."""
        if cells and self.b.live:
            for cell, phi in zip(cells, phis, strict=True):
                self.b.assign(cell, self.copies[phi.args[index]])

    def take(self, phis: list[Value], cells: list[Cell]) -> None:
        for index, phi in enumerate(phis):
            self.copies[phi] = cells[index].value
