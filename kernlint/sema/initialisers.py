"""Match an initialiser to the object that it fills, with designators and elided braces (C99 6.7.8)."""

from __future__ import annotations

from collections import deque

from kernlint.grammar import ast
from kernlint.sema.context import Context
from kernlint.sema.conversions import convert, converted_constant
from kernlint.sema.literals import string_bytes
from kernlint.sema.model import Constant, Declared, Entry, Typed
from kernlint.sema.types import UNKNOWN, Array, Record, Term, Type, Vector, vector_of, width_of

_INITIALISE = "used to initialise {}"


class _Item:
    """One item of a list, checked at most once."""

    __slots__ = ("designators", "init", "typed")

    def __init__(self, designators: list[str | ast.Expr], init: ast.Expr | ast.InitList) -> None:
        self.designators = list(designators)
        self.init = init
        self.typed: Typed | None = None


def check_initialiser(
    cx: Context, declared: Declared, init: ast.Expr | ast.InitList
) -> tuple[Type, list[Entry], Constant | None]:
    """The object's type, what `init` stores in it, and its value if that is a constant number.

    An array of open length gets its length here.
    """
    type = declared.type
    if not isinstance(init, ast.InitList) and not _is_text(type, init):
        typed = cx.value(init)
        if typed.type is type:
            return type, [Entry(0, type, init)], typed.constant
        if not isinstance(type, Array):
            convert(cx, init, typed, type, _INITIALISE, declared.guessed)
            return type, [Entry(0, type, init)], converted_constant(typed, type, init)
        if not typed.guessed and not isinstance(init, ast.CompoundLiteral) and type.element is not UNKNOWN:
            cx.error(init, "the array {} needs a list in braces as its initialiser", type)
        return type, [], None
    filler = _Filler(cx, declared.guessed)
    count = filler.member(type, 0, deque([_Item([], init)]))
    if isinstance(type, Array) and type.count is None and not type.count_formula and not filler.met_macro:
        type = Array(type.element, count)
    return type, filler.entries, None


def check_vector_parts(
    cx: Context, node: ast.Node, type: Vector, parts: list[tuple[ast.Expr, Typed]]
) -> None:
    """A vector is made of scalars and of shorter vectors with its own element type."""
    for part, typed in parts:
        wanted = vector_of(type.element, width_of(typed.type))
        convert(cx, part, typed, wanted, "converted to {} in a vector literal", False)
    count = sum(width_of(typed.type) for _, typed in parts)
    if count > type.count or (count < type.count and not any(typed.guessed for _, typed in parts)):
        help = f"write `({type.name})(x)` to give all elements one value" if count == 1 else None
        cx.error(node, f"{{}} needs {type.count} elements, and this gives {count}", type, help=help)


class _Filler:
    def __init__(self, cx: Context, guessed: bool) -> None:
        self.cx = cx
        self.entries: list[Entry] = []
        self.met_macro = False  # one may stand for any number of items
        self.guessed = guessed  # whether the items may belong to other members than it seems

    def member(self, type: Type, offset: int, items: deque[_Item]) -> int:
        """Fill one object from the front of `items`. Returns how many of its elements that reached."""
        cx, item = self.cx, items[0]
        init = item.init
        self.guessed |= type.size is None and not (
            isinstance(type, Array) and offset == 0 and not self.entries
        )
        if isinstance(init, ast.InitList):
            items.popleft()
            return self.braced(type, offset, init)
        if isinstance(type, Array) and isinstance(init, ast.String) and _is_text(type, init):
            items.popleft()
            length = len(string_bytes(init.text)[: type.count])
            self.entries.append(Entry(offset, Array(type.element, length), init))
            return length
        typed = item.typed = item.typed or cx.value(init)
        if typed.type is UNKNOWN or (isinstance(typed.constant, Term) and typed.constant.op == "macro"):
            self.met_macro = self.guessed = True
        if isinstance(type, Array | Record) and typed.type is not type:
            return self.members(type, offset, items, braced=False)
        items.popleft()
        convert(cx, init, typed, type, _INITIALISE, self.guessed)
        self.entries.append(Entry(offset, type, init))
        return 1

    def braced(self, type: Type, offset: int, init: ast.InitList) -> int:
        items = deque(_Item(*item) for item in init.items)
        if isinstance(type, Array | Record) and not (len(items) == 1 and _is_text(type, items[0].init)):
            return self.members(type, offset, items, braced=True)
        if not items or (
            isinstance(type, Vector) and not any(isinstance(i.init, ast.InitList) for i in items)
        ):
            parts = [
                (item.init, self.cx.value(item.init)) for item in items if isinstance(item.init, ast.Expr)
            ]
            if parts and isinstance(type, Vector) and not self.guessed:
                check_vector_parts(self.cx, init, type, parts)
            self.entries.append(Entry(offset, type, init))
            return 1
        self.guessed |= isinstance(type, Vector)
        count = self.member(type, offset, items)
        while items:
            self.drop(items.popleft())
        return count

    def drop(self, item: _Item) -> None:
        """Compilers only warn of an item that has no place. Its names are still resolved."""
        if isinstance(item.init, ast.InitList):
            for inner in item.init.items:
                self.drop(_Item(*inner))
        elif item.typed is None:
            self.cx.value(item.init)

    def members(self, type: Array | Record, offset: int, items: deque[_Item], braced: bool) -> int:
        index = reached = 0
        while items:
            designators, left = items[0].designators, len(items)
            designated = bool(designators)
            if designated:
                if reached and not braced:  # it names a member of an enclosing object
                    break
                index = self.position(type, items[0])
            inner = _member_at(type, index, designated)
            if inner is None and not braced and not designated:
                break
            if inner and designators and isinstance(inner[0], Array | Record):
                self.members(inner[0], offset + inner[1], items, braced=False)
            elif inner:
                self.member(inner[0], offset + inner[1], items)
            if len(items) == left and (inner is None or isinstance(type, Array)):  # no element takes it
                self.drop(items.popleft())
            if inner:
                index += 1
                reached = max(reached, index)
        return reached

    def position(self, type: Array | Record, item: _Item) -> int:
        """Take the first designator; it stays if it names something inside an anonymous member."""
        designator = item.designators[0]
        if not isinstance(designator, str):
            del item.designators[0]
            if isinstance(designator, ast.Hole) and not designator.names:
                self.entries.append(Entry(0, UNKNOWN, designator))  # for lowering to report
            number = self.cx.value(designator).constant
            self.guessed |= not isinstance(number, int)
            return number if isinstance(number, int) else -1
        for index, field in enumerate(type.fields if isinstance(type, Record) else ()):
            if field.name == designator:
                del item.designators[0]
                return index
            if not field.name and isinstance(field.type, Record) and field.type.field(designator):
                return index
        if not self.guessed and not (isinstance(type, Record) and not type.complete):
            self.cx.error(item.init, f"{{}} has no member `{designator}`", type)
        return -1


def _is_text(type: Type, init: ast.Node) -> bool:
    return isinstance(init, ast.String) and isinstance(type, Array) and type.element.size == 1


def _member_at(type: Array | Record, index: int, designated: bool) -> tuple[Type, int] | None:
    if isinstance(type, Array):
        inside = index >= 0 and (type.count is None or index < type.count)
        return (type.element, index * (type.element.size or 4)) if inside else None
    if not 0 <= index < len(type.fields) or (type.union and index and not designated):
        return None
    return type.fields[index].type, type.fields[index].offset or 0
