"""Calls: the program's own functions are inlined, built-ins expanded, and the rest left opaque."""

from __future__ import annotations

from kernlint import limits
from kernlint.grammar import ast
from kernlint.ir.builder import Label
from kernlint.ir.builtins import lower_builtin
from kernlint.ir.builtins.groups import all_values
from kernlint.ir.lower.context import STATEMENTS, VALUES, Activation, Context
from kernlint.ir.lower.locations import Cells, Memory
from kernlint.ir.nodes import Frame, Value
from kernlint.ir.operands import (
    NOTHING,
    Operand,
    converted,
    undefined,
)
from kernlint.ir.types import (
    UNKNOWN,
    VOID,
    Pointer,
    Scalar,
)
from kernlint.sema.context import handles
from kernlint.sema.model import Function

_STEPS_PER_CALL = 12  # setting one up takes as long as that many instructions
_LARGE_HELPER = 2_000  # steps


@handles(STATEMENTS, ast.Call)
def call_statement(cx: Context, node: ast.Call) -> None:
    call(cx, node, unknown_result=VOID)


@handles(STATEMENTS, ast.Name, ast.Hole)
def macro_statement(cx: Context, node: ast.Name | ast.Hole) -> None:
    """`PROCESS_ELEMENT;` is the host's, and may do anything."""
    variable = cx.activation.notes.variables.get(node)
    if variable and variable.space != "private":
        cx.value(node)  # the read happens, though nothing uses it
    elif isinstance(node, ast.Hole):
        cx.opaque(node, node.names[0] if node.names else "?", type=VOID)
    elif not variable and node.name in cx.activation.notes.unknown_names:
        cx.opaque(node, node.name, type=VOID)


@handles(VALUES, ast.Call)
def call(cx: Context, node: ast.Call, unknown_result: Scalar = UNKNOWN) -> Operand:
    calls = cx.activation.notes.calls
    if node not in calls or not isinstance(node.function, ast.Name):
        return cx.skip(node)
    args = [cx.value(arg) if isinstance(arg, ast.Expr) else (UNKNOWN, []) for arg in node.args]
    callee, name = calls[node], node.function.name
    if isinstance(callee, Function):
        return _inline(cx, node, callee, args)
    if callee:
        cx.b.origin = node
        return lower_builtin(cx.b, callee, name, args)
    result = cx.opaque(node, name, all_values(args), unknown_result)
    if unknown_result is VOID:
        _clobber_arguments(cx, node, name)
    return result


def _clobber_arguments(cx: Context, node: ast.Call, name: str) -> None:
    """As a macro, `SWAP(a, b);` may assign to the variables that it is given."""
    for variable in filter(None, map(cx.activation.notes.variables.get, node.args)):
        location = cx.activation.variables.get(variable)
        if isinstance(location, Cells) and not isinstance(location.type, Pointer):
            location.write(cx.b, converted(cx.b, cx.opaque(node, name), location.type))


def _inline(cx: Context, node: ast.Call, function: Function, args: list[Operand]) -> Operand:
    b, definition, result_type = cx.b, function.definition, function.signature.result
    assert definition
    steps = cx.callees.setdefault(definition, 0)
    frame = Frame(definition, node, b.frame)
    is_left_out = cx.abridges and steps > _LARGE_HELPER
    if is_left_out:
        cx.kernel.repeats_left_out.append(frame)
    if is_left_out or _recurses(cx, frame) or not has_body(function):
        cx.kernel.analysed &= function.body is not None
        unknown = cx.opaque(node, definition.name, all_values(args), VOID if result_type is VOID else UNKNOWN)
        return result_type, converted(b, unknown, result_type)
    b.origin = node
    pairs = zip(function.signature.parameters, args, strict=False)
    arguments: list[list[Value] | Memory] = [converted(b, arg, type) for type, arg in pairs]
    result = Cells(result_type, [] if result_type is VOID else [b.cell(v) for v in undefined(b, result_type)])
    b.frame, steps_left = frame, b.steps_left
    run_function(cx, function, arguments, result)
    cx.callees[definition] = max(steps, steps_left - b.steps_left)
    b.frame = frame.caller
    return result.read(b) if result_type is not VOID else NOTHING


def has_body(function: Function) -> bool:
    """Whether its body could be read. What stopped the checking of it also stops the kernel that calls it."""
    if function.failure:
        raise function.failure
    return function.body is not None


def _recurses(cx: Context, frame: Frame) -> bool:
    active, caller = [cx.kernel.function], frame.caller
    while caller:
        active.append(caller.function)
        caller = caller.caller
    if len(active) > limits.CALL_DEPTH:
        raise limits.LimitError(f"its calls nest more than {limits.CALL_DEPTH} deep")
    if frame.function in active:
        cx.kernel.recursions.append(frame)
    return frame.function in active


def run_function(
    cx: Context, function: Function, arguments: list[list[Value] | Memory], result: Cells | None = None
) -> None:
    """Emit the body of `function`. An argument is its values, or the memory where it already is."""
    b, outer, notes = cx.b, cx.activation, function.body
    body = function.definition and function.definition.body()
    assert notes and body
    b.spend((len(notes.variables) + len(notes.types)) // 3 + _STEPS_PER_CALL)
    cx.depend_on(notes)
    activation = cx.activation = Activation(notes, body)
    activation.result = result

    def emit(label: Label) -> None:
        activation.labels["return"] = label
        activation.block_depth = b.depth
        for variable, argument in zip(function.variables, arguments, strict=False):
            if isinstance(argument, Memory):
                activation.variables[variable] = argument
            elif variable.name:
                cx.define(variable, argument)
        cx.run(body)

    b.scope(emit)
    cx.activation = outer
