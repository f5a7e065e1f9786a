"""What one kernel uses on one GPU, and the layout of its `__local` memory.

Local memory holds the variables that survive compilation, then the arguments. A variable that the kernel
never reads takes no room. LLVM's AMD back end sorts the variables by alignment, which leaves no gaps; the
other compilers keep their order and pad.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

from kernlint.hw import Gpu
from kernlint.ir.nodes import Buffer, Kernel, Located, Loop
from kernlint.ir.types import round_up
from kernlint.options import Launch
from kernlint.result import Registers


class Allocation(NamedTuple):
    """A buffer and its bytes, where they are known."""

    buffer: Buffer
    size: int | None


class LocalUsage(NamedTuple):
    """`__local` memory per group. Arguments whose size was not given are listed but not counted."""

    allocations: tuple[Allocation, ...]
    static_bytes: int | None  # the kernel's own variables, with padding
    total_bytes: int | None


class Pressure(NamedTuple):
    """Register pressure, in the unit of the estimate."""

    peak: Located
    live_at_peak: tuple[tuple[str, int], ...]  # (variable, 32-bit words), largest first
    by_line: Callable[[], dict[tuple[str, int], int]]  # the most registers live at each file and line


class Usage(NamedTuple):
    """`None` is unknown, or does not apply to the GPU."""

    local: LocalUsage
    wave: int  # lanes per wave; on Intel, the predicted SIMD width
    registers: Registers | None = None
    scalar_registers: int | None = None
    scratch_bytes: int | None = None  # private arrays in memory, plus spills
    scratch_arrays: tuple[Allocation, ...] = ()
    spill_bytes: int | None = None
    register_cap: int | None = None  # the most registers that the compiler would give this kernel
    wanted_registers: Registers | None = None  # what it would take with no cap, where a cap makes it spill
    control_stack: int | None = None
    deepest: Located | None = None  # where the control stack peaks
    pressure: Callable[[], Pressure] | None = None  # costs a walk, so it is made on request
    operations: int = 0  # after unrolling and inlining
    refused_unrolls: tuple[Loop, ...] = ()  # asked to unroll in full, but past kernlint's limits


def local_usage(kernel: Kernel, launch: Launch, gpu: Gpu) -> LocalUsage:
    """Unknown where code is missing, or where a host macro gives a variable's size or address space."""
    variables = [
        Allocation(buffer, buffer.type.size)
        for buffer in kernel.buffers
        if buffer.space == "local" and buffer.kind == "variable"
    ]
    given = dict(launch.local_args)
    arguments = [
        Allocation(parameter.buffer, given.get(parameter.name))
        for parameter in kernel.parameters
        if parameter.buffer and parameter.buffer.space == "local"
    ]
    allocations = (*variables, *arguments)
    undecided = any(buffer.space == "generic" and buffer.kind == "variable" for buffer in kernel.buffers)
    if undecided or not kernel.analysed or any(size is None for _, size in variables):
        return LocalUsage(allocations, None, None)
    if gpu.family in ("gcn", "cdna", "rdna"):
        variables.sort(key=lambda variable: -variable.buffer.align)
    static = layout_size(variables)
    return LocalUsage(allocations, static, layout_size(arguments, static))


def layout_size(allocations: Collection[Allocation], end: int = 0) -> int:
    """The offset at which `allocations` end, when they are placed from `end` on with their alignment."""
    for buffer, size in allocations:
        if size:
            end = round_up(end, buffer.align) + size
    return end
