"""A recorded argument does not suit its parameter.

`clSetKernelArg` takes only a size and some bytes, so no compiler checks the host against the kernel. An
argument that is never set, has the wrong size or is of the wrong kind is an error. A strict driver refuses
it, and a lenient one passes the kernel garbage.

It is a warning when the size is right but the bits are plainly another type's. A `float` that is given the
integer 1 reads it as 1.4e-45, and an `int` that is given `1.0f` reads 1065353216. The rule is silent for a
parameter that the kernel does not use, or that it reinterprets with `as_int` and the like.

The rule needs a recording from `kernlint record`. After fixing the host, record again. A host with this
fault passes `cl_int one = 1` for a `float gain`, where it should pass `cl_float one = 1`.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analysis.facts import Facts
from kernlint.grammar.places import place_of_token
from kernlint.ir.nodes import If, Jump, Parameter, Scope, Value, walk
from kernlint.ir.program import with_kernels
from kernlint.ir.types import Scalar
from kernlint.replay.arguments import (
    bits_of,
    expected_kind,
    float_in_integer,
    integer_in_float,
    misfit,
    number_in,
    why_stale,
)
from kernlint.replay.recording import Argument
from kernlint.rules.base import Finding, KernelContext, ProgramContext, Rule
from kernlint.wording import counted

_HELP = {
    "local": "pass its size in bytes, and NULL for the value",
    "buffer": "pass `sizeof(cl_mem)` and the address of a buffer's handle",
    "image": "pass `sizeof(cl_mem)` and the address of an image's handle",
    "sampler": "pass `sizeof(cl_sampler)` and the address of a sampler's handle",
}
_AGAIN = "; then record again"


def check(context: ProgramContext) -> Iterator[Finding]:
    kernels = {each.kernel.name: each for each in context.kernels}
    for _, recorded in context.recorded.kernels if context.recorded else ():
        kernel = kernels.get(recorded.name)
        if kernel and not why_stale(recorded, kernel.kernel):
            passed = (pair for launch in recorded.launches for pair in enumerate(launch.arguments))
            for index, argument in dict.fromkeys(passed):
                yield from _check_argument(kernel, index, argument)


def _check_argument(context: KernelContext, index: int, argument: Argument) -> Iterator[Finding]:
    kernel = context.kernel
    if index >= len(kernel.parameters):
        if argument.kind != "unknown":
            has = counted(len(kernel.parameters), "parameter")
            message = f"the host sets argument {index} of `{kernel.name}`, which has {has}"
            yield Finding(message, context.place, "arguments count from 0; correct the host" + _AGAIN)
        return
    parameter = kernel.parameters[index]
    place = place_of_token(parameter.declarator.name_token) if parameter.name else context.place
    subject = f"`{parameter.name}`, argument {index} of `{kernel.name}`,"
    if problem := misfit(parameter, argument):
        help = (
            "set it with `clSetKernelArg` before the launch"
            if argument.kind == "unset"
            else _remedy(parameter)
        )
        yield Finding(f"{subject} {problem}", place, help + _AGAIN)
    elif (problem := _other_types_bits(parameter, argument)) and _is_used_as_number(context, index):
        yield Finding(f"{subject} {problem}", place, _remedy(parameter) + _AGAIN, severity="warning")


def _remedy(parameter: Parameter) -> str:
    type = parameter.type
    if type.name.startswith(("struct", "union")) or (
        expected_kind(type) == "value" and not type.name.isalnum()
    ):
        return "make the host's struct agree with the kernel's in members, alignment and padding"
    return _HELP.get(expected_kind(type), f"pass a `cl_{type.name}`, or change the parameter's type")


def _other_types_bits(parameter: Parameter, argument: Argument) -> str | None:
    type = parameter.type
    data = bits_of(argument, type)
    if not data or not isinstance(type, Scalar):
        return None
    read = number_in(data, type)
    if type.kind == "float" and (whole := integer_in_float(data)):
        return f"is given the bits of the integer {whole}, which `{type.name}` reads as {read:.2g}"
    if type.kind == "int" and (real := float_in_integer(data)):
        source = "float" if len(data) == 4 else "double"
        return f"is given the bits of the {source} {real}, which `{type.name}` reads as {read}"
    return None


def _is_used_as_number(context: KernelContext, index: int) -> bool:
    """An integer that only takes part in bitwise operations is a mask or a seed, and any bits will do."""
    facts = context.facts
    if facts.kernel.is_outline:
        lowered = with_kernels(context.program, facts.kernel.name).kernels
        facts = Facts(next(each for each in lowered if each.function is facts.kernel.function))
    parameter = facts.kernel.parameters[index]
    uses = {
        item.op
        for item in walk(facts.written.body)
        for operand in _operands(item)
        if operand.op == "param" and operand.attr is parameter
    }
    is_integer = isinstance(parameter.type, Scalar) and parameter.type.kind == "int"
    return "bitcast" not in uses and bool(uses - {"and", "or", "xor"} if is_integer else uses)


def _operands(item: Value | If | Scope | Jump) -> tuple[Value, ...]:
    if isinstance(item, Value):
        return item.args
    phis = (*getattr(item, "results", ()), *getattr(item, "carried", ()))
    return tuple(operand for phi in phis for operand in phi.args)


RULE = Rule("argument-mismatch", "Limits", "error", __doc__, check_program=check)
