"""A kernel's parameters, attributes and body."""

from __future__ import annotations

from kernlint.grammar import ast
from kernlint.ir.lower.calls import has_body, run_function
from kernlint.ir.lower.context import Context
from kernlint.ir.lower.locations import Memory
from kernlint.ir.nodes import Buffer, Parameter, Value
from kernlint.ir.types import (
    Pointer,
    Record,
    Type,
    element_of,
    width_of,
)
from kernlint.result import Size3
from kernlint.sema.model import Function


def lower_head(cx: Context, function: Function) -> list[list[Value] | Memory]:
    """Fill in the attributes and parameters of `cx.kernel`, and return the arguments."""
    kernel = cx.kernel
    kernel.attributes = function.attributes
    kernel.required_size = _size(function, "reqd_work_group_size")
    kernel.size_hint = _size(function, "work_group_size_hint")
    kernel.sub_group_size = next(iter(function.numbers.get("intel_reqd_sub_group_size", ())), None)
    cx.depend_on(function.head)
    pairs = zip(kernel.function.type.parameters, function.signature.parameters, strict=False)
    return [_argument(cx, declarator, type) for declarator, type in pairs]


def lower_kernel(cx: Context, function: Function) -> None:
    """Fill in all of `cx.kernel`."""
    kernel, arguments = cx.kernel, lower_head(cx, function)
    if not has_body(function):
        kernel.analysed = False
        return
    cx.b.origin = kernel.function.body() or kernel.function
    run_function(cx, function, arguments)
    kernel.body = cx.b.root
    kernel.buffers = list(cx.buffers)
    kernel.callees = list(cx.callees)
    kernel.constant_bytes = sum(each.type.size or 0 for each in cx.buffers if each.space == "constant")


def _size(function: Function, attribute: str) -> Size3 | None:
    sizes = [number for number in function.numbers.get(attribute, ()) if number and number > 0]
    return (sizes[0], sizes[1], sizes[2]) if len(sizes) == 3 else None


def _argument(cx: Context, declarator: ast.Declarator, type: Type) -> list[Value] | Memory:
    name = declarator.name or ""
    parameter = Parameter(name, type, declarator)
    cx.kernel.parameters.append(parameter)
    if isinstance(type, Record):  # it stays among the arguments, which are read like constants
        parameter.buffer = Buffer(name, "constant", type, type.align, declarator, "parameter", by_value=True)
        return Memory(type, cx.address(parameter.buffer), False)
    if isinstance(type, Pointer):
        restrict = _is_restrict(declarator.type)
        parameter.buffer = Buffer(
            name, type.space, type.target, type.target.align, declarator, "parameter", restrict
        )
        return [cx.address(parameter.buffer)]
    for _ in range(width_of(type)):
        parameter.elements.append(Value("param", element_of(type), (), parameter, declarator, None))
    return list(parameter.elements)


def _is_restrict(type: ast.TypeExpr) -> bool:
    while isinstance(type, ast.Qualified):
        type = type.base
    return isinstance(type, ast.PointerTo) and type.restrict
