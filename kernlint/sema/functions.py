"""Declarations of functions, and what a kernel's parameters may be (OpenCL C 3.0, 6.9 and 6.11)."""

from __future__ import annotations

from kernlint.grammar import ast
from kernlint.sema.builtin_names import DEVICE_SIZED
from kernlint.sema.context import Context
from kernlint.sema.declared_types import (
    attribute_number,
    declarator_type,
    has_attribute,
    pointer_type,
    require_half,
)
from kernlint.sema.model import Declared, Function, Signature
from kernlint.sema.types import BOOL, EVENT, VOID, Array, Image, Pointer, Record, Type, same_type

_NUMERIC_ATTRIBUTES = ("reqd_work_group_size", "work_group_size_hint", "intel_reqd_sub_group_size")


def declare_function(
    cx: Context, node: ast.Function | ast.Declarator, storage: ast.Storage | None, is_inline: bool
) -> Function:
    """Declare or define a function, merging it with earlier declarations of the same overload."""
    assert isinstance(node.type, ast.FunctionOf)
    name, result = node.name or "", cx.declared(node.type.result)
    if has_attribute(node.attributes, "host_macro") and not isinstance(result.type, Pointer):
        result = result._replace(guessed=True)
    parameters = _parameters(cx, node.type)
    signature = Signature(name, result.type, tuple(each.type for each in parameters), node.type.open_ended)
    function = Function(signature, result, parameters, list(node.attributes), cx.notes, cx.position)
    if result.space and not result.guessed:
        cx.error(node.type.result, f"the result of `{name}` cannot be `__{result.space}`")
    elif isinstance(result.type, Array | Image):
        cx.error(node.type.result, "a function cannot return {}", result.type)
    bad_varargs = signature.variadic and name != "printf" and not name.startswith("__")
    if bad_varargs or cx.blocks:  # a declaration in a block joins the overloads at file scope
        cx.file.prevent_reuse()
    if bad_varargs and not cx.file.has_problems:
        cx.error(_name_of(node), "a function of OpenCL C cannot take a varying number of arguments")
    for attribute in node.attributes:
        if attribute.name in _NUMERIC_ATTRIBUTES:
            function.numbers[attribute.name] = [attribute_number(cx, arg) for arg in attribute.args]
    overloads = cx.lookup(name) if cx.blocks else cx.in_this_scope(name)
    if overloads is not None and not isinstance(overloads, list) and not cx.blocks:
        cx.error(_name_of(node), f"`{name}` is already declared, and not as a function")
    overloads = overloads if isinstance(overloads, list) else []
    function = _merged(cx, node, function, overloads)
    cx.bind(name, overloads)
    function.static |= storage == "static"
    function.external |= storage == "extern" or not is_inline
    if isinstance(node, ast.Function):
        function.definition, function.defined_at = node, cx.position
        if node.is_kernel:
            _check_kernel(cx, node, function)
    return function


def _name_of(node: ast.Function | ast.Declarator) -> ast.Name:
    return ast.Name(node.name_token, node.name_token, node.name or "")


def _parameters(cx: Context, node: ast.FunctionOf) -> list[Declared]:
    parameters = []
    for declarator in node.parameters:
        declared = declarator_type(cx, declarator)
        if isinstance(declared.type, Array):
            declared = pointer_type(cx, declared._replace(type=declared.type.element))
        elif declared.space not in (None, "private", "generic") and not isinstance(declared.type, Image):
            help = "drop the address space, or make it a pointer"
            cx.error(declarator, f"a parameter is private, so it cannot be `__{declared.space}`", help=help)
        if declared.type is VOID and (declarator.name or len(node.parameters) > 1):
            cx.error(declarator, "a parameter cannot be `void`")
        elif declared.type is VOID:
            continue
        require_half(cx, declarator, declared.type)
        parameters.append(declared)
    return parameters


def _merged(
    cx: Context, node: ast.Function | ast.Declarator, new: Function, overloads: list[Function]
) -> Function:
    """The overload that `new` declares again, or else `new` itself, added to `overloads`."""
    name = new.signature.name
    for old in overloads:
        same = _same_parameters(old.signature, new.signature)
        overloaded = old.overloadable or new.overloadable
        if overloaded and not (same and _same_qualifiers(old.signature, new.signature)):
            continue
        guessed = any(each.guessed for each in (old.result, new.result, *old.parameters, *new.parameters))
        if old.definition and isinstance(node, ast.Function):
            if not (overloaded and guessed):
                cx.error(_name_of(node), f"`{name}` is defined twice")
            break
        if not (guessed or (same and same_type(old.signature.result, new.signature.result))):
            cx.error(_name_of(node), f"this declaration of `{name}` has other types than the earlier one")
        old.attributes += new.attributes
        old.numbers |= new.numbers
        if isinstance(node, ast.Function):
            old.signature, old.result, old.parameters = new.signature, new.result, new.parameters
            old.head = new.head
        return old
    overloads.append(new)
    return new


def _same_parameters(left: Signature, right: Signature) -> bool:
    if left.variadic or right.variadic:
        return True
    pairs = zip(left.parameters, right.parameters, strict=False)
    return len(left.parameters) == len(right.parameters) and all(same_type(*pair) for pair in pairs)


def _same_qualifiers(left: Signature, right: Signature) -> bool:
    """Overloads may differ only in the qualifiers of what their parameters point to."""
    return all(
        (a.space, a.const, a.volatile) == (b.space, b.const, b.volatile)
        for a, b in zip(left.parameters, right.parameters, strict=False)
        if isinstance(a, Pointer) and isinstance(b, Pointer)
    )


def _check_kernel(cx: Context, node: ast.Function, function: Function) -> None:
    if has_attribute(node.attributes, "host_macro"):  # that it is a kernel may be only a guess
        return
    if function.result.type is not VOID and not function.result.guessed:
        cx.error(node.type.result, "a kernel must return `void`, not {}", function.result.type)
    if node.storage == "static" or node.name == "main":
        cx.error(
            _name_of(node), f"a kernel cannot be {'called `main`' if node.name == 'main' else '`static`'}"
        )
    for declarator, declared in zip(node.type.parameters, function.parameters, strict=False):
        if not declared.guessed:
            _check_kernel_parameter(cx, declarator, declared)


def _check_kernel_parameter(cx: Context, node: ast.Declarator, declared: Declared) -> None:
    type, old = declared.type, cx.language.version < 200
    if isinstance(type, Pointer):
        if type.space in ("generic", "private") and not type.guessed:
            help = "write `__global`, `__constant` or `__local` before its type"
            cx.error(node, f"the kernel's pointer `{node.name}` needs an address space", help=help)
        elif isinstance(type.target, Pointer) and old:
            cx.error(node, "before OpenCL C 2.0 a kernel cannot take a pointer to a pointer")
    elif declared.builtin_name in DEVICE_SIZED or type is BOOL or type is EVENT:
        message = f"a kernel's parameter cannot be `{declared.builtin_name}`, whose size the host cannot know"
        cx.error(node, message, help="use an integer type of a fixed size, such as `uint` or `ulong`")
    elif isinstance(type, Record) and (held := _forbidden_member(type, old)):
        cx.error(node, "{} holds {}, so a kernel cannot take it by value", type, held)


def _forbidden_member(type: Type, pointers_too: bool) -> Type | None:
    if isinstance(type, Array):
        return _forbidden_member(type.element, pointers_too)
    if isinstance(type, Record):
        return next(
            filter(None, (_forbidden_member(field.type, pointers_too) for field in type.fields)), None
        )
    return type if type is BOOL or (pointers_too and isinstance(type, Pointer)) else None
