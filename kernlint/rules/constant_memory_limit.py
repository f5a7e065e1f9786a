"""A kernel has more `__constant` data, or more `__constant` arguments, than the GPU allows.

A constant buffer holds 64 KiB on NVIDIA and on older AMD GPUs, and a kernel may take only 8 or 9 of them.
NVIDIA puts all the `__constant` variables of a program into one such buffer, and the build fails when they
overflow it. Arguments count when `--constant-arg` gives their size. Arguments passed by value have a limit of
their own, which a large struct can pass.

Tables that no kernel reads, or whose every read folds to a constant, are not counted.

Pass large or numerous tables as `__global const` pointers. Mind that a `float3` takes 16 bytes.

Bad:
```c
// args: --gpu sm_86 --constant-arg curve=262144
__kernel void grade(__global float *pixels, __constant float *curve)
{
    const size_t at = get_global_id(0);
    pixels[at] = curve[convert_ushort_sat(pixels[at] * 65535.0f)];
}
```

Good:
```c
// args: --gpu sm_86
__kernel void grade(__global float *pixels, __global const float *curve)
{
    const size_t at = get_global_id(0);
    pixels[at] = curve[convert_ushort_sat(pixels[at] * 65535.0f)];
}
```
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analysis.facts import Facts
from kernlint.estimate.demand import parameter_bytes
from kernlint.estimate.usage import Allocation
from kernlint.ir.nodes import Buffer, Value, walk
from kernlint.ir.pointers import buffers_of
from kernlint.ir.program import with_kernels
from kernlint.ir.types import Pointer
from kernlint.rules.base import Finding, KernelContext, ProgramContext, Rule
from kernlint.rules.shared.resources import alike, buffer_place, certainty, largest_first
from kernlint.wording import counted, listed

_USE_GLOBAL = "pass the data as a `__global const` pointer instead"


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    arguments = [
        parameter.buffer
        for parameter in context.kernel.parameters
        if parameter.buffer and isinstance(parameter.type, Pointer) and parameter.type.space == "constant"
    ]
    yield from _check_count(context, arguments)
    yield from _check_sizes(context, arguments)
    yield from _check_parameters(context)


def _check_count(context: KernelContext, arguments: list[Buffer]) -> Iterator[Finding]:
    over = [target for target in context.targets if len(arguments) > target.gpu.constant_args]
    for target, gpus, names in alike(
        over, lambda on: (on.gpu.constant_args, on.gpu.confirmed("constant_args"))
    ):
        gpu = target.gpu
        yield Finding(
            f"`{context.kernel.name}` takes {len(arguments)} `__constant` arguments, "
            f"which exceeds the stated limit of {gpu.constant_args} on {names}",
            buffer_place(context, arguments[-1]),
            f"make {len(arguments) - gpu.constant_args} of them `__global const`, or merge buffers",
            gpus,
            # Where constant buffers are ordinary memory, no hardware stands behind the limit.
            severity=certainty(gpu, "constant_args") if gpu.constant_bytes else "warning",
        )


def _check_sizes(context: KernelContext, arguments: list[Buffer]) -> Iterator[Finding]:
    given = dict(context.launch.constant_args)
    bound = [Allocation(buffer, given[buffer.name]) for buffer in arguments if buffer.name in given]
    at_most = _total(bound) + context.kernel.constant_bytes
    over = [target for target in context.targets if at_most > (target.gpu.constant_bytes or at_most)]
    for target, gpus, names in alike(
        over, lambda on: (on.gpu.constant_bytes, on.gpu.confirmed("constant_bytes"), on.gpu.family)
    ):
        limit, tables = target.gpu.constant_bytes or 0, context.facts.get(_tables_read)
        too_large = [(buffer, size) for buffer, size in (*tables, *bound) if size and size > limit]
        for buffer, size in too_large:
            yield Finding(
                f"`{buffer.name}` takes {size} bytes, but a constant buffer holds {limit} on {names}",
                buffer_place(context, buffer),
                f"cut {counted(size - limit, 'byte')}, or {_USE_GLOBAL}",
                gpus,
                severity=certainty(target.gpu, "constant_bytes"),
            )
        total = _total([*tables, *bound])
        if not too_large and _total(tables) <= limit < total and target.gpu.family == "nvidia":
            place, related = largest_first(context, [*tables, *bound])
            message = (
                f"`{context.kernel.name}` reads {total} bytes of `__constant` data in all, "
                f"which exceeds the {limit} bytes of constant memory on {names}"
            )
            yield Finding(message, place, f"for the largest, {_USE_GLOBAL}", gpus, related, "warning")


def _check_parameters(context: KernelContext) -> Iterator[Finding]:
    used = parameter_bytes(context.kernel)
    over = [target for target in context.targets if used > target.gpu.parameter_bytes]
    for target, gpus, names in alike(over, lambda on: on.gpu.parameter_bytes):
        message = (
            f"the arguments of `{context.kernel.name}` take at least {used} bytes, "
            f"which exceeds the stated limit of {target.gpu.parameter_bytes} on {names}"
        )
        yield Finding(message, context.place, "pass large structs by pointer", gpus, severity="warning")


def check_program(context: ProgramContext) -> Iterator[Finding]:
    """NVIDIA's assembler puts the tables of all of a program's kernels into one bank."""
    gpus = {name: gpu for name, gpu in context.gpus.items() if gpu.family == "nvidia" and gpu.constant_bytes}
    limit = min((gpu.constant_bytes or 0 for gpu in gpus.values()), default=0)
    if not limit or sum(each.kernel.constant_bytes for each in context.kernels) <= limit:
        return
    all_facts = [each.facts for each in context.kernels]
    if any(facts.kernel.is_outline for facts in all_facts):
        all_facts = list(map(Facts, with_kernels(context.program).kernels))
    tables = list(dict.fromkeys(table for facts in all_facts for table in facts.get(_tables_read)))
    total = _total(tables)
    if total > limit and all((size or 0) <= limit for _, size in tables):
        place, related = largest_first(context.kernels[0], tables)
        message = (
            f"the program's `__constant` variables take {total} bytes together, "
            f"but they share one buffer of {limit} on {listed(list(gpus))}"
        )
        help = f"cut {counted(total - limit, 'byte')}, or for the largest, {_USE_GLOBAL}"
        severity = certainty(next(iter(gpus.values())), "constant_bytes")
        yield Finding(message, place, help, tuple(gpus), related, severity)


def _total(allocations: list[Allocation]) -> int:
    return sum(size or 0 for _, size in allocations)


def _tables_read(facts: Facts) -> list[Allocation]:
    read: set[Buffer | None] = set()
    for item in walk(facts.written.body):
        if isinstance(item, Value) and item.op == "load" and item.args[0].type.space == "constant":
            read |= buffers_of(item.args[0])
    variables = [buffer for buffer in facts.kernel.buffers if buffer in read and buffer.kind == "variable"]
    return [Allocation(buffer, buffer.type.size) for buffer in variables]


RULE = Rule("constant-memory-limit", "Limits", "error", __doc__, check_kernel, check_program)
