"""Names, subscripts, members, swizzles and dereferences, and which of them may be assigned to."""

from __future__ import annotations

from functools import lru_cache

from kernlint.grammar import ast
from kernlint.sema.builtin_names import ENUMERATORS, FUNCTION_NAMES
from kernlint.sema.constants import macro_term
from kernlint.sema.context import ANYTHING, EXPRESSIONS, Context, decayed, handles
from kernlint.sema.conversions import is_integer
from kernlint.sema.literals import string_bytes
from kernlint.sema.model import Declared, Typed, Variable
from kernlint.sema.types import (
    CHAR,
    INT,
    SAMPLER,
    UNKNOWN,
    VOID,
    Array,
    Image,
    Pointer,
    Record,
    Scalar,
    Type,
    Vector,
    vector_of,
)
from kernlint.wording import suggestion

_WIDTHS = (1, 2, 3, 4, 8, 16, 32)


@handles(EXPRESSIONS, ast.Name)
def name(cx: Context, node: ast.Name) -> Typed:
    symbol = cx.names.get(node.name)
    if symbol is None and (symbol := cx.lookup(node.name)) is not None:
        check_order(cx, node, "value")
    if type(symbol) is Variable:
        cx.notes.variables[node] = symbol
        symbol.uses += 1
        return symbol.typed
    if isinstance(symbol, Declared):
        return cx.error(node, f"`{node.name}` is a type, not a value")
    if isinstance(symbol, list):
        help = "call it; OpenCL C has no pointers to functions"
        return cx.error(node, f"the function `{node.name}` is used as a value", help=help)
    if node.name in FUNCTION_NAMES:
        return string(
            cx, ast.String(node.first, node.last, cx.function.signature.name if cx.function else "")
        )
    if not isinstance(symbol, Typed) and node.name in ENUMERATORS:
        symbol = Typed(INT, node.name.startswith("memory_"), ENUMERATORS[node.name])
    elif not isinstance(symbol, Typed):
        cx.undeclared(node.name, node, "value")
        symbol = Typed(INT, True, macro_term(node.name, INT, node))
    assert isinstance(symbol.type, Scalar) and symbol.constant is not None
    cx.notes.constants[node] = symbol.type, symbol.constant
    return symbol


def check_order(cx: Context, node: ast.Name, role: str) -> None:
    """A name at file scope can be used only after its first declaration."""
    binding = cx.file.find(node.name)
    if binding and binding.position > cx.position:
        cx.undeclared(node.name, node, role, later=True)


@handles(EXPRESSIONS, ast.String)
def string(cx: Context, node: ast.String) -> Typed:
    type = Array(CHAR, len(string_bytes(node.text)))
    return Typed(type, object=Declared(type, "constant"))


def dereference(cx: Context, node: ast.Node, operand: Typed) -> Typed:
    pointer = operand.type
    if not isinstance(pointer, Pointer):
        return ANYTHING if operand.guessed else cx.error(node, "{} is used as a pointer", pointer)
    guessed = operand.guessed or pointer.guessed or pointer.target is UNKNOWN
    object = Declared(pointer.target, pointer.space, pointer.const, pointer.volatile, None, guessed)
    return Typed(pointer.target, guessed, None, object)


@handles(EXPRESSIONS, ast.Index)
def subscript(cx: Context, node: ast.Index) -> Typed:
    base, index = cx.check(node.base), cx.value(node.index)
    if isinstance(base.type, Array):
        base = decayed(base)
    if isinstance(index.type, Pointer) and is_integer(base.type):  # `i[array]` is C too
        base, index = index, base
    if not index.guessed and not is_integer(index.type):
        cx.error(node.index, "a subscript must be an integer, and this is {}", index.type)
    if isinstance(base.type, Vector):
        return _elements(base, base.type, (0,))
    if base.type is UNKNOWN:
        return Typed(UNKNOWN, True, None, ANYTHING.object)
    if not isinstance(base.type, Pointer) and not base.guessed:
        return cx.error(node, "{} is no array, pointer or vector, so it takes no subscript", base.type)
    return dereference(cx, node, base)


@handles(EXPRESSIONS, ast.Member)
def member(cx: Context, node: ast.Member) -> Typed:
    base = cx.value(node.base)
    if node.arrow:
        if isinstance(base.type, Record | Vector) and not base.guessed:
            return cx.error(node, "`->` needs a pointer, and this is {}", base.type, help="write `.` instead")
        base = dereference(cx, node, base)
    type = base.type
    if isinstance(type, Vector) and (picks := swizzle(node.name, type.count)):
        cx.notes.members[node] = picks
        return _elements(base, type, picks)
    if isinstance(type, Record):
        cx.depend_on_type(type)
        if field := type.field(node.name):
            cx.notes.members[node] = field
            guessed = base.guessed or field.guessed or field.type is UNKNOWN
            object = whole = base.object
            if whole:
                const = whole.const or field.const
                object = Declared(field.type, whole.space, const, whole.volatile, None, guessed)
            return Typed(field.type, guessed, None, object, base.variable)
    if type is UNKNOWN:
        cx.notes.members[node] = None
        return Typed(UNKNOWN, True, None, ANYTHING.object, base.variable)
    return ANYTHING if base.guessed else _missing_member(cx, node, base)


def _missing_member(cx: Context, node: ast.Member, base: Typed) -> Typed:
    type, help = base.type, None
    if isinstance(type, Record):
        if not type.complete:
            cx.require_definition(type, node)
            return ANYTHING
        if any(field.type is UNKNOWN and field.guessed for field in type.fields):
            return ANYTHING  # a host macro stands for more members
        help = suggestion(node.name, [field.name for field in type.fields if field.name], "") or None
    elif isinstance(type, Pointer) and isinstance(type.target, Record | Vector):
        help = "write `->`, or add a subscript"
    return cx.error(node, f"{{}} has no member `{node.name}`", type, help=help)


def _elements(base: Typed, vector: Vector, picks: tuple[int, ...]) -> Typed:
    type, whole = vector_of(vector.element, len(picks)), base.object
    return Typed(type, base.guessed, None, whole and _part_of(whole, type), base.variable, picks)


@lru_cache(maxsize=512)
def _part_of(whole: Declared, type: Type) -> Declared:
    return Declared(type, whole.space, whole.const, whole.volatile, None, whole.guessed)


@lru_cache(maxsize=1024)
def swizzle(name: str, count: int) -> tuple[int, ...] | None:
    """The elements that `.name` picks. The halves of a vector of three take in an undefined fourth."""
    room = 4 if count == 3 else count
    halves = {"lo": range(room // 2), "hi": range(room // 2, room), "even": range(0, room, 2)}
    halves["odd"] = range(1, room, 2)
    if name in halves:
        return tuple(halves[name])
    numbered = name[0] in "sS"
    letters = "0123456789abcdefghijklmnopqrstuv" if numbered else "xyzw" if name[0] in "xyzw" else "rgba"
    picks = tuple(letters.find(letter) for letter in (name[1:].lower() if numbered else name))
    return picks if len(picks) in _WIDTHS and min(picks) >= 0 and max(picks) < count else None


def note_assigned(cx: Context, target: Typed) -> None:
    if target.variable:
        cx.assigned[target.variable] = None


def require_modifiable(cx: Context, node: ast.Expr, target: Typed) -> bool:
    """Check the target of an assignment. Returns whether it is an object that can hold a value at all."""
    note_assigned(cx, target)
    object, type = target.object, target.type
    if target.guessed and not (object and object.space == "constant"):
        return True
    if object is None:
        cx.error(node, "this {} is a value, not an object that can be assigned to", type)
    elif isinstance(type, Array | Image) or type is VOID or type is SAMPLER:
        cx.error(node, "{} cannot be assigned to", type)
    else:
        subject = f"`{target.variable.name}`" if target.variable else "this"
        if object.space == "constant":
            cx.error(node, f"{subject} is in `__constant` memory, so it cannot be changed")
        elif object.const:
            cx.error(
                node, f"{subject} is `const`, so it cannot be changed", help="drop `const`, or use a copy"
            )
        elif isinstance(type, Record) and any(field.const for field in type.fields):
            cx.error(node, "{} has a `const` member, so it cannot be assigned to", type)
        elif len(target.picks) > len(set(target.picks)):
            cx.error(node, "a swizzle that names an element twice cannot be assigned to")
        return True
    return False
