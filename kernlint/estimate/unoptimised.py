"""What a kernel uses when it is built with `-cl-opt-disable`.

Every variable then lives in scratch memory, and every built-in is a call. So the registers hardly depend on
the kernel: they are those of the calling convention, and of the longest statement.
"""

from __future__ import annotations

from kernlint.estimate.demand import parameter_bytes
from kernlint.estimate.usage import Usage, local_usage
from kernlint.hw import Gpu
from kernlint.ir.nodes import Kernel, Value, walk
from kernlint.options import Launch
from kernlint.result import Registers

_AMD = Registers(32, 32, 41, "model")
_NVIDIA = Registers(22, 18, 36, "model")
_AMD_FRAMES = 160  # bytes, for the calls of the built-ins that give the ids


def unoptimised_usage(kernel: Kernel, gpu: Gpu, launch: Launch) -> Usage:
    """Only LLVM's GCN back end and NVIDIA's were measured. For the others, only local memory is known."""
    usage = Usage(local_usage(kernel, launch, gpu), gpu.wave)
    if gpu.family not in ("gcn", "cdna", "rdna", "nvidia"):
        return usage
    values = (item for item in walk(kernel.body) if isinstance(item, Value) and item.name)
    scalars = {(value.frame and value.frame.function, value.name): value.type.size or 0 for value in values}
    arrays = sum(buffer.type.size or 0 for buffer in kernel.buffers if buffer.space == "private")
    scratch = 2 * parameter_bytes(kernel) + sum(scalars.values()) + arrays
    if gpu.family == "nvidia":
        return usage._replace(registers=_NVIDIA, scratch_bytes=scratch)
    return usage._replace(registers=_AMD, scratch_bytes=scratch + _AMD_FRAMES)
