"""Implicit conversions and casts (C99 6.3 and 6.5.16; OpenCL C 3.0, 6.4 and 6.7.9).

Mixing pointers to different types, or dropping `const`, is only a warning of compilers, and passes here.
"""

from __future__ import annotations

from functools import cache

from kernlint.grammar import ast
from kernlint.sema.arithmetic import evaluate
from kernlint.sema.constants import fold
from kernlint.sema.context import STATE_THE_VERSION, Context
from kernlint.sema.model import Constant, Error, Language, Overflow, Typed
from kernlint.sema.types import (
    BOOL,
    INT,
    SAMPLER,
    UNKNOWN,
    VOID,
    Image,
    Pointer,
    Scalar,
    Term,
    Type,
    Vector,
    kind_of,
    spell,
    width_of,
)

INTEGRAL = ("int", "bool")
NUMERIC = ("int", "bool", "float")
_INFINITY = float("inf")


def is_number(type: Type) -> bool:
    return isinstance(type, Scalar) and type.kind in NUMERIC


def is_integer(type: Type) -> bool:
    return isinstance(type, Scalar) and type.kind in INTEGRAL


def is_null(typed: Typed) -> bool:
    """Whether this is a null pointer constant: `0` or `(void *)0`."""
    return typed.constant == 0 and (isinstance(typed.type, Pointer) or is_integer(typed.type))


def promoted(type: Type) -> Type:
    """The integer promotions, which leave vectors alone."""
    return INT if isinstance(type, Scalar) and type.kind in INTEGRAL and type.bits < 32 else type


@cache
def common_scalar(left: Scalar, right: Scalar) -> Scalar:
    """The usual arithmetic conversions."""
    if left is UNKNOWN or right is UNKNOWN:
        return UNKNOWN
    return max(left, right, INT, key=rank)


def rank(type: Scalar) -> tuple[bool, int, bool]:
    return type.kind == "float", type.bits, not type.signed


def space_of(pointer: Pointer, language: Language) -> ast.Space:
    return "private" if pointer.space == "generic" and not language.generic_pointers else pointer.space


def space_fits(source: Pointer, target: Pointer, language: Language) -> bool:
    """Whether the address spaces allow an implicit conversion. Generic covers all but `__constant`."""
    given, wanted = space_of(source, language), space_of(target, language)
    return (
        given == wanted or (wanted == "generic" and given != "constant") or source.guessed or target.guessed
    )


def spaces_overlap(left: Pointer, right: Pointer, language: Language) -> bool:
    return space_fits(left, right, language) or space_fits(right, left, language)


def is_assignable(source: Typed, target: Type, language: Language) -> bool:
    given = source.type
    if given is target or source.guessed or target is UNKNOWN:
        return True
    if isinstance(target, Pointer):
        if is_null(source):
            return True
        return (
            isinstance(given, Pointer) and space_fits(given, target, language) and _inner_fit(given, target)
        )
    if is_number(target) or isinstance(target, Vector):
        return is_number(given) or (target is BOOL and isinstance(given, Pointer))
    if isinstance(target, Image):
        return isinstance(given, Image) and given.name == target.name and not (given.access and target.access)
    if target is SAMPLER:
        return is_integer(given)
    return kind_of(target) == "handle" and is_null(source)


def _inner_fit(source: Pointer, target: Pointer) -> bool:
    """Pointers to pointers have to agree in their inner address spaces."""
    given, wanted = source.target, target.target
    if not (isinstance(given, Pointer) and isinstance(wanted, Pointer)) or given.guessed or wanted.guessed:
        return True
    return given.space == wanted.space or {given.space, wanted.space} == {"private", "generic"}


def convert(cx: Context, node: ast.Node, source: Typed, target: Type, doing: str, guessed: bool) -> None:
    """Check an implicit conversion. `doing` has a `{}` for the target, which may be `guessed`."""
    if source.type is target or guessed:
        return
    if not is_assignable(source, target, cx.language):
        given = source.type
        message = f"`{spell(given)}` cannot be {doing.format(f'`{spell(target)}`')}"
        tolerated = _was_tolerated(given, target, cx.language)
        cx.report(Error(message, node, advice(given, target, cx.language), once_tolerated=tolerated))
    elif source.constant is not None:
        note_overflow(cx, node, source, target)


def _was_tolerated(given: Type, wanted: Type, language: Language) -> bool:
    if isinstance(given, Pointer) and isinstance(wanted, Pointer):
        return space_fits(given, wanted, language)
    return {kind_of(given), kind_of(wanted)} == {"pointer", "int"} and width_of(given) == width_of(wanted)


def advice(given: Type, wanted: Type, language: Language) -> str | None:
    """What to write instead of a conversion that is not allowed."""
    if isinstance(given, Pointer) and isinstance(wanted, Pointer):
        if "generic" not in (given.space, wanted.space) or "constant" in (given.space, wanted.space):
            return "a pointer cannot change its address space; give both the same one"
        if language.generic_pointers:
            return "cast it, or give both the same address space"
        space = given.space if wanted.space == "generic" else wanted.space
        return (
            f"before OpenCL C 2.0 a pointer with no address space is private; write `__{space}`, "
            f"or {STATE_THE_VERSION}"
        )
    if isinstance(given, Vector) and width_of(given) == width_of(wanted):
        return f"use `convert_{spell(wanted)}`, or `as_{spell(wanted)}` to keep the bits"
    if isinstance(given, Vector) and is_number(wanted):
        return "pick an element, such as `.x`, or make the other side a vector"
    if isinstance(given, Pointer) and kind_of(wanted) in NUMERIC:
        return "a subscript or a `*` may be missing"
    return "an `&` may be missing" if isinstance(wanted, Pointer) and wanted.target is given else None


def note_overflow(cx: Context, node: ast.Node, source: Typed, target: Type, explicit: bool = False) -> None:
    """Note a constant that `target` cannot hold. A cast between integers asks for wrapping."""
    number, element = source.constant, target.element if isinstance(target, Vector) else target
    if isinstance(number, Term) or number is None or source.guessed or not isinstance(element, Scalar):
        return
    if element.kind == "float":
        overflows = abs(number) != _INFINITY and evaluate("convert", element, abs(number)) == _INFINITY
    elif element.kind == "int" and isinstance(number, float):
        overflows = not element.low - 1 < number < element.high + 1
    else:  # either sign will do, as in `uint all = -1`, and so will the complement of a mask that fits
        overflows = (
            element.kind == "int" and not explicit and not -(1 << element.bits) <= number < 1 << element.bits
        )
    if overflows and not cx.unevaluated:
        cx.reports.overflows.append(Overflow(node, number, element))


def converted_constant(source: Typed, target: Type, node: ast.Node) -> Constant | None:
    if source.constant is None or source.type is target:
        return source.constant
    return fold("convert", target, node, source.constant) if is_number(target) else None


def is_castable(source: Typed, target: Type, language: Language) -> bool:
    given = source.type
    if target is VOID or is_assignable(source, target, language):
        return True
    if isinstance(target, Pointer):
        return spaces_overlap(given, target, language) if isinstance(given, Pointer) else is_integer(given)
    return is_integer(target) and isinstance(given, Pointer)
