"""Variables and their initialisers."""

from __future__ import annotations

from kernlint.grammar import ast
from kernlint.ir.lower.context import LOCATIONS, STATEMENTS, Activation, Context
from kernlint.ir.lower.locations import Cells, Location, Memory
from kernlint.ir.nodes import Access, Buffer, Value
from kernlint.ir.operands import (
    Operand,
)
from kernlint.ir.types import (
    UNKNOWN,
    VOID,
    Array,
    Record,
    Type,
    element_of,
    runs_of,
    width_of,
    words_of,
)
from kernlint.sema.context import handles
from kernlint.sema.literals import string_bytes
from kernlint.sema.model import Entry, Variable


@handles(STATEMENTS, ast.Declaration)
def declaration(cx: Context, node: ast.Declaration) -> None:
    for declarator in node.declarators if node.storage != "extern" else ():
        variable = cx.activation.notes.variables.get(declarator)
        if variable is None:
            continue
        if variable.declared.type.size is None and not cx.kernel.unknown_names:
            cx.skipped.append(declarator)
        if variable.space != "private":
            static_variable(cx, variable)
            continue
        type, init = variable.declared.type, declarator.init
        if init is None:
            cx.allocate(variable)
        elif isinstance(init, ast.InitList) or isinstance(type, Array):
            _initialise(cx, cx.allocate(variable), init, variable.entries or [])
        elif variable.address_taken or isinstance(type, Record):
            cx.allocate(variable).write(cx.b, cx.value_as(init, type))
        else:
            cx.define(variable, cx.value_as(init, type))


def static_variable(cx: Context, variable: Variable) -> Memory:
    """A variable that outlives its function. It exists once, however often that is inlined."""
    buffer, type = cx.statics.get(variable), variable.declared.type
    if buffer is None:
        buffer = Buffer(variable.name, variable.space, type, variable.alignment, variable.declarator)
        cx.statics[variable] = buffer
        entries = variable.entries
        if entries is not None and variable.space == "constant" and type.size is not None:
            own = variable.annotations is cx.activation.notes
            activation = None if own else Activation(variable.annotations)
            buffer.contents = cx.aside(lambda: _contents(cx, entries), activation)
    return Memory(type, cx.address(buffer), variable.declared.volatile)


def _contents(cx: Context, entries: list[Entry]) -> dict[int, Value]:
    contents: dict[int, Value] = {}
    for entry in entries:
        runs = runs_of(entry.type, entry.offset)
        offsets = (offset + at * element.align for offset, element, count in runs for at in range(count))
        contents.update(zip(offsets, _values(cx, entry), strict=False))
    return contents


def _values(cx: Context, entry: Entry) -> list[Value]:
    _, type, source = entry
    cx.b.spend(1)
    if isinstance(source, ast.InitList):
        return vector_values(
            cx, type, [cx.value(item) for _, item in source.items if isinstance(item, ast.Expr)]
        )
    if isinstance(source, ast.String) and isinstance(type, Array):
        element = element_of(type.element)
        return [cx.b.const(element, element.wrap(code)) for code in string_bytes(source.text)[: type.count]]
    return cx.value_as(source, type)


def vector_values(cx: Context, type: Type, operands: list[Operand]) -> list[Value]:
    """A vector made of scalars and shorter vectors. A host macro among them may stand for several."""
    b, element, width = cx.b, element_of(type), width_of(type)
    values = [b.convert(value, element) for _, values in operands for value in values][:width]
    unsure = any(source is UNKNOWN or own[0].op == "macro" for source, own in operands if own)
    return values + [values[-1] if unsure else b.const(element, 0)] * (width - len(values))


def _initialise(cx: Context, location: Location, init: ast.Node, entries: list[Entry]) -> None:
    b, size = cx.b, location.type.size
    all_values = [_values(cx, entry) for entry in entries]
    b.origin = init
    if isinstance(location, Cells):
        location.write(b, all_values[0] if entries else [])
        return
    if size and sum(entry.type.size or 0 for entry in entries) < size:
        _, element, count = words_of(size)
        b.effect("store", VOID, (location.address, b.const(element, 0)), Access(element, count, False))
    for entry, values in zip(entries, all_values, strict=True):
        Memory(entry.type, b.advance(location.address, entry.offset), location.volatile).write(b, values)


@handles(LOCATIONS, ast.CompoundLiteral)
def compound_literal(cx: Context, node: ast.CompoundLiteral) -> Location:
    notes = cx.activation.notes
    location = cx.temporary((notes.types[node], []))
    _initialise(cx, location, node.init, notes.entries[node])
    return location
