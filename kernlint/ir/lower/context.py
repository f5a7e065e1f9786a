"""The state of lowering one kernel, and the dispatch on kinds of node.

The constructs of C refer to one another in a circle. Each module registers those it handles, and
reaches the rest through `Context`, so that the modules need not import one another.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from kernlint.grammar import ast
from kernlint.grammar.places import place_of
from kernlint.grammar.unit import Problem
from kernlint.ir.builder import Builder, Cell, Label
from kernlint.ir.lower.locations import Cells, Location, Memory
from kernlint.ir.nodes import Buffer, Kernel, Storage, Value
from kernlint.ir.operands import (
    Operand,
    converted,
    undefined,
)
from kernlint.ir.types import (
    ADDRESS,
    BOOL,
    UNKNOWN,
    Array,
    Record,
    Scalar,
    Type,
    element_of,
    width_of,
)
from kernlint.sema.model import Annotations, Language, Variable

T = TypeVar("T")

VALUES: dict[type, Callable[[Context, Any], Operand]] = {}
LOCATIONS: dict[type, Callable[[Context, Any], Location]] = {}
STATEMENTS: dict[type, Callable[[Context, Any], object]] = {}

Statics = dict[object, Buffer]  # the strings and lasting variables of a program, which its kernels share


class Activation:
    """One function that is being lowered or inlined, or one declaration at file scope."""

    def __init__(self, notes: Annotations, body: ast.Block | None = None) -> None:
        self.notes = notes
        self.body = body
        self.variables: dict[Variable, Location] = {}  # the private ones that are in scope
        self.labels: dict[str, Label] = {}  # where break, continue, return and each goto lead
        self.result: Cells | None = None
        self.block_depth = 0  # the builder's depth where the innermost block began


class Context:
    """With `abridges`, a large helper is inlined only once, and its other calls are opaque."""

    def __init__(
        self, kernel: Kernel, language: Language, statics: Statics, budget: int, abridges: bool = False
    ) -> None:
        self.abridges = abridges
        self.statics = statics
        self.kernel = kernel
        self.language = language
        self.b = Builder(kernel.function, budget)
        self.activation = Activation(Annotations())
        self.nesting = 0
        self.buffers: dict[Buffer, None] = {}
        self.callees: dict[ast.Function, int] = {}  # each with the most steps that inlining it took
        self.problems: list[Problem] = []
        self.skipped: list[ast.Node] = []  # what an error or a missing host macro left without a meaning
        self.has_errors = False  # whether `sema` reported any in the code that was lowered

    def value(self, node: ast.Expr) -> Operand:
        return VALUES[type(node)](self, node)

    def value_as(self, node: ast.Expr, wanted: Type) -> list[Value]:
        operand = VALUES[type(node)](self, node)
        if operand[0] is wanted:
            return operand[1]
        self.b.origin = node
        return converted(self.b, operand, wanted)

    def test(self, node: ast.Expr) -> Value:
        return self.value_as(node, BOOL)[0]

    def location(self, node: ast.Expr) -> Location:
        """Where `node` is; a temporary if it is no lvalue."""
        handler = LOCATIONS.get(type(node))
        return handler(self, node) if handler else self.temporary(self.value(node))

    def run(self, node: ast.Stmt) -> None:
        self.b.origin = node
        (STATEMENTS.get(type(node)) or VALUES[type(node)])(self, node)

    def allocate(self, variable: Variable) -> Location:
        """Make room for a private variable: SSA cells if it needs no address, else a buffer."""
        declared, name = variable.declared, variable.name
        type = declared.type
        location: Location
        buffer = Buffer(name, "private", type, variable.alignment, variable.declarator)
        if variable.address_taken or isinstance(type, (Array, Record)):
            location = Memory(type, self.address(buffer), declared.volatile)
        else:
            element, cells = element_of(type), []
            for index in range(width_of(type)):
                storage = Storage(buffer, index * element.align, element.align)
                unset = Value("undef", element, (), storage, variable.declarator, self.b.frame)
                cells.append(Cell(unset, name, self.activation.block_depth))
            location = Cells(type, cells)
        self.activation.variables[variable] = location
        return location

    def define(self, variable: Variable, values: list[Value]) -> None:
        """Give a private variable its first values."""
        activation, type, depth = self.activation, variable.declared.type, self.b.depth
        location = activation.variables.get(variable)
        is_plain = not (location or variable.address_taken or isinstance(type, (Array, Record)))
        if not (is_plain and activation.block_depth == depth and len(values) == width_of(type)):
            (location or self.allocate(variable)).write(self.b, values)
            return
        name, cells = variable.name, []
        for value in values:  # it is never unset, so it needs no undefined values
            cells.append(Cell(value, name, depth))
            if value.name is None:
                value.name = name
        activation.variables[variable] = Cells(type, cells)

    def in_block(self, lower: Callable[[], T]) -> T:
        """Run `lower`, and forget the variables that it declares."""
        activation = self.activation
        mark, outer_depth = len(activation.variables), activation.block_depth
        activation.block_depth = self.b.depth
        result = lower()
        activation.block_depth = outer_depth
        while len(activation.variables) > mark:
            activation.variables.popitem()
        return result

    def depend_on(self, notes: Annotations) -> None:
        """The kernel includes the code that `notes` are about."""
        self.has_errors |= notes.has_errors
        for name, node in notes.unknown_names.items():
            self.kernel.unknown_names.setdefault(name, node)

    def aside(self, lower: Callable[[], T], activation: Activation | None = None) -> T:
        """Run `lower` without emitting into the kernel, as for the initialiser of a `__constant` table."""
        outer = self.activation
        labels, outer.labels = outer.labels, {}
        self.activation = activation or outer
        result = self.b.aside(lower)
        self.activation, outer.labels = outer, labels
        return result

    def number(self, node: ast.Expr) -> int | None:
        """The integer that `node` folds to here, if it does."""
        values = self.aside(lambda: self.value(node)[1])
        return (
            values[0].attr if values and values[0].op == "const" and values[0].type.kind != "float" else None
        )

    def address(self, buffer: Buffer) -> Value:
        if buffer.kind == "variable":
            self.buffers[buffer] = None
        return self.b.leaf("address", ADDRESS[buffer.space], buffer)

    def temporary(self, operand: Operand) -> Location:
        type, values = operand
        if not isinstance(type, (Record, Array)):
            return Cells(type, [self.b.cell(value) for value in values or undefined(self.b, type)])
        memory = Memory(type, self.address(Buffer("(temporary)", "private", type, type.align, None)), False)
        memory.write(self.b, values)
        return memory

    def opaque(
        self, node: ast.Node, name: str, args: tuple[Value, ...] = (), type: Scalar = UNKNOWN
    ) -> Operand:
        """Stand in for code that is not here."""
        self.b.origin = node
        return type, [self.b.effect("call", type, args, name)]

    def skip(self, node: ast.Node) -> Operand:
        """Stand in for a node that `sema` could give no meaning."""
        self.skipped.append(node)
        return self.opaque(node, "?")

    def decline(self, node: ast.Node, reason: str, advice: str) -> None:
        """Report valid code that cannot be lowered."""
        message = f"`{self.kernel.name}` was not analysed in full: {reason}"
        self.problems.append(Problem("analysis-incomplete", message, place_of(node), advice))
        self.kernel.analysed = False
