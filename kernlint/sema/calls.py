"""Calls: find the function or the built-in that is meant, and check the arguments against it."""

from __future__ import annotations

from functools import lru_cache
from typing import cast

from kernlint.grammar import ast
from kernlint.grammar.walk import walk
from kernlint.sema.builtin_functions import builtin_overloads
from kernlint.sema.builtin_names import builtin_type
from kernlint.sema.context import ANYTHING, EXPRESSIONS, STATEMENTS, Context, handles
from kernlint.sema.conversions import convert, is_number, note_overflow, promoted
from kernlint.sema.lvalues import check_order, note_assigned
from kernlint.sema.model import Error, Function, Signature, Typed, Variable
from kernlint.sema.overloads import Resolution, resolve, resolve_builtin
from kernlint.sema.types import (
    DOUBLE,
    FLOAT,
    LONG,
    UINT,
    ULONG,
    UNKNOWN,
    Array,
    Pointer,
    Term,
    Type,
    Vector,
    spell,
    vector_of,
)
from kernlint.wording import counted, listed

_TO_SPACE: dict[str, ast.Space] = {"to_global": "global", "to_local": "local", "to_private": "private"}


@handles(STATEMENTS, ast.Call)
def call_statement(cx: Context, node: ast.Call) -> None:
    """As a host macro, `SWAP(a, b);` may assign to the variables that it is given."""
    call(cx, node)
    if node in cx.notes.calls and cx.notes.calls[node] is None:
        for variable in filter(None, map(cx.notes.variables.get, node.args)):
            note_assigned(cx, variable.typed)


@handles(EXPRESSIONS, ast.Call)
def call(cx: Context, node: ast.Call) -> Typed:
    callee = node.function
    if not isinstance(callee, ast.Name):
        return _call_of_value(cx, node)
    name, symbol = callee.name, cx.lookup(callee.name)
    if symbol is not None and not isinstance(symbol, list):  # a macro with arguments may share its name
        return _call_of_value(cx, node) if cx.language.strict else _call_of_macro(cx, node, name)
    builtin = _builtin_name(name)
    if not (symbol or builtin or _is_special(name)):
        return _call_of_macro(cx, node, name)
    given_type = _first_type(node.args)
    if given_type and (symbol or builtin or not name.startswith("__builtin_")):  # an intrinsic may take one
        return _call_with_type(cx, node, name, given_type)
    args = [_argument(cx, arg) for arg in node.args]
    if symbol and (function := _own_function(cx, node, symbol, args, builtin is not None)):
        if not builtin and name not in cx.names:
            check_order(cx, callee, "function")
        return _call_function(cx, node, function, args)
    if builtin:
        return _call_builtin(cx, node, builtin, args)
    return ANYTHING if symbol else _special(cx, node, name, args)


def _call_of_macro(cx: Context, node: ast.Call, name: str) -> Typed:
    cx.undeclared(name, node.function, "function")
    if name != "__builtin_offsetof":  # whose second argument is no expression
        with cx.without_errors():
            for arg in node.args:
                _argument(cx, arg)
        cx.notes.calls[node] = None
    return ANYTHING


def _call_with_type(cx: Context, node: ast.Call, name: str, given: ast.TypeExpr) -> Typed:
    declared = cx.declared(given)
    if not declared.guessed:
        return cx.error(node, f"`{name}` takes values, and this gives it the type {{}}", declared.type)
    cx.notes.calls[node] = None
    return ANYTHING


def _call_of_value(cx: Context, node: ast.Call) -> Typed:
    typed = cx.value(node.function)
    for arg in node.args:
        _argument(cx, arg)
    return (
        ANYTHING if typed.guessed else cx.error(node.function, "this is {}, and not a function", typed.type)
    )


def _argument(cx: Context, node: ast.Expr | ast.TypeExpr) -> Typed:
    """Only a macro can take a type."""
    if type(node) in EXPRESSIONS:  # quicker than `isinstance` with so many classes
        return cx.value(cast("ast.Expr", node))
    cx.declared(cast("ast.TypeExpr", node))
    return ANYTHING


def _first_type(args: list[ast.Expr | ast.TypeExpr]) -> ast.TypeExpr | None:
    for arg in args:
        if type(arg) not in EXPRESSIONS:
            return cast("ast.TypeExpr", arg)
    return None


@lru_cache(maxsize=4096)
def _builtin_name(name: str) -> str | None:
    """The name in the table. Clang also has the C library's functions, as in `__builtin_fabsf`."""
    if builtin_overloads(name):
        return name
    plain = name.removeprefix("__builtin_")
    return next(filter(builtin_overloads, (plain, plain.removesuffix("f"))), None) if plain != name else None


def _may_be_several(args: list[Typed], node: ast.Call) -> bool:
    """Whether a host macro may stand for another number of arguments."""
    return any(
        isinstance(arg, ast.Name | ast.Call | ast.Hole)
        and (typed.type is UNKNOWN or isinstance(typed.constant, Term))
        for arg, typed in zip(node.args, args, strict=True)
    )


def _own_function(
    cx: Context, node: ast.Call, overloads: list[Function], args: list[Typed], builtin_too: bool
) -> Function | None:
    """The program's function that is called. One that overloads a built-in has to fit exactly."""
    if len(overloads) == 1 and not builtin_too:
        return overloads[0]
    found = resolve([function.signature for function in overloads], args, cx.language)
    function = next((each for each in overloads if each.signature is found.signature), None)
    if builtin_too:
        return function if function and (found.exact or not function.overloadable) else None
    if not any(each.guessed for function in overloads for each in function.parameters):
        _report(cx, node, [function.signature for function in overloads], args, found)
    return function


def _call_function(cx: Context, node: ast.Call, function: Function, args: list[Typed]) -> Typed:
    signature, name = function.signature, function.signature.name
    cx.depend_on(function.head.unknown_names)
    if function.definition is None:
        cx.notes.unknown_names.setdefault(name, node.function)
    elif not cx.unevaluated:
        cx.reports.callees[function] = None
    wanted = len(signature.parameters)
    if len(args) == wanted or signature.variadic:
        cx.notes.calls[node] = function if function.definition else None
        for arg, typed, parameter in zip(node.args, args, function.parameters, strict=False):
            convert(
                cx,
                arg,
                typed,
                parameter.type,
                f"passed to `{name}` as {{}}",
                parameter.guessed or signature.variadic,
            )
    elif not _may_be_several(args, node):
        cx.error(node, f"`{name}` takes {counted(wanted, 'argument')}, and this gives {len(args)}")
    return Typed(signature.result, function.result.guessed or signature.result is UNKNOWN)


def _standard_form(cx: Context, node: ast.Call, name: str, args: list[Typed]) -> tuple[str, list[Typed]]:
    """Rewrite a call of an overload that only some compilers have, and note that it is not portable."""
    first = args[0].type if args else None
    if name.startswith("atomic_") and isinstance(first, Pointer) and first.target in (LONG, ULONG):
        if builtin_overloads(wide := name.replace("atomic_", "atom_")):
            cx.uses_extension("64-bit atomic", node)
            return wide, args
    elif name.startswith(("native_", "half_")):
        for arg in args:
            if isinstance(arg.type, Vector) and arg.type.element is DOUBLE:
                cx.uses_extension("native double vector", node)
                return name, [Typed(vector_of(FLOAT, arg.type.count), True)] * len(args)
            if arg.type is DOUBLE and any(
                map(_is_double_variable, (cx.notes.variables.get(each) for each in walk(node)))
            ):
                cx.uses_extension("native double", node)
    return name, args


def _is_double_variable(variable: Variable | None) -> bool:
    """A `double` that only comes from a literal such as `0.5` is a float that was meant."""
    type = variable.declared.type if variable else None
    while isinstance(type, Pointer | Array | Vector):
        type = type.target if isinstance(type, Pointer) else type.element
    return type is DOUBLE


def _call_builtin(cx: Context, node: ast.Call, name: str, args: list[Typed]) -> Typed:
    spelt_otherwise = isinstance(node.function, ast.Name) and node.function.name != name
    name, args = _standard_form(cx, node, name, args)
    found = resolve_builtin(name, args, cx.language)
    signature = found.signature
    if found.problem and not spelt_otherwise:
        _report(cx, node, builtin_overloads(name), args, found)
    if signature is None:
        return (spelt_otherwise and _intrinsic(cx, node, f"__builtin_{name}", args)) or ANYTHING
    cx.notes.calls[node] = signature
    for arg, typed, parameter in zip(node.args, args, signature.parameters, strict=False):
        if typed.constant is not None and typed.type is not parameter and not found.guessed:
            note_overflow(cx, arg, typed, parameter)
    return Typed(signature.result, found.guessed or spelt_otherwise or bool(found.problem))


def _report(
    cx: Context, node: ast.Call, overloads: list[Signature], args: list[Typed], found: Resolution
) -> None:
    name, counts = overloads[0].name, sorted({len(each.parameters) for each in overloads})
    given = f"`{name}({', '.join(spell(arg.type) if not arg.guessed else '...' for arg in args)})`"
    if not found.problem or (found.signature is None and _may_be_several(args, node)):
        return
    if found.problem == "ambiguous":
        help = "cast the arguments so that one overload fits exactly"
        cx.report(
            Error(f"{given} is ambiguous: several overloads fit equally well", node, help, found.needs_fp64)
        )
    elif len(args) not in counts and not overloads[0].variadic:
        wanted = listed([*map(str, counts[:-1]), counted(counts[-1], "argument")], last="or")
        cx.error(node, f"`{name}` takes {wanted}, and this gives {len(args)}")
    else:
        cx.report(Error(f"there is no {given}", node, _nearest(overloads, args)))


def _nearest(overloads: list[Signature], args: list[Typed]) -> str | None:
    """Show the overload that has the most parameters in common with the arguments."""

    def likeness(signature: Signature) -> int:
        return sum(
            2 * (spell(wanted) == spell(arg.type))
            + (wanted.name == arg.type.name)
            + (is_number(wanted) == is_number(arg.type))
            for wanted, arg in zip(signature.parameters, args, strict=False)
        )

    best = max(
        (each for each in overloads if len(each.parameters) == len(args) or each.variadic), key=likeness
    )
    return f"the nearest is `{best.name}({', '.join(map(spell, best.parameters))})`"


def _is_special(name: str) -> bool:
    """Whether this is one of the built-ins whose types no list of overloads can give."""
    if name.startswith("as_"):
        type = builtin_type(name[3:])
        return type is not None and (isinstance(type, Vector) or is_number(type))
    return name in _TO_SPACE or (name.startswith("__builtin_") and name != "__builtin_offsetof")


def _special(cx: Context, node: ast.Call, name: str, args: list[Typed]) -> Typed:
    if name.startswith("__builtin_"):
        return _intrinsic(cx, node, name, args)
    result = builtin_type(name.removeprefix("as_"))
    if len(args) != 1:
        return cx.error(node, f"`{name}` takes 1 argument, and this gives {len(args)}")
    given = args[0].type
    if result is None:
        result = (
            Pointer(given.target, _TO_SPACE[name], given.volatile) if isinstance(given, Pointer) else UNKNOWN
        )
    elif given.size != result.size and not args[0].guessed and not isinstance(given, Pointer):
        message = f"`{name}` needs an operand of {result.size} bytes, and {{}} has {given.size}"
        cx.error(node, message, given, help=f"`convert_{name[3:]}` converts the value instead of its bits")
    cx.notes.calls[node] = Signature(name, result, (given,), origin="2.0" if name in _TO_SPACE else None)
    return Typed(result, result is UNKNOWN)


def _intrinsic(cx: Context, node: ast.Call, name: str, args: list[Typed]) -> Typed:
    """A compiler's own function that the table lacks. Its result is guessed from its first argument."""
    result: Type = promoted(args[0].type) if args else UINT
    if isinstance(result, Vector):
        result = result.element
    if not is_number(result) and result is not UNKNOWN:
        result = FLOAT if name.endswith("f") else UINT
    cx.notes.calls[node] = Signature("__builtin_", result, (), True)
    return Typed(result, True)
