"""How each vendor's compiler behaves, as far as the estimates depend on it.

AMD's thresholds are LLVM's, and NVIDIA's were read off its PTX for loops of growing size. A compiler that
could not be measured borrows the nearest model, with a wider interval.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from kernlint.estimate.calls import InlinePolicy
from kernlint.estimate.scratch import Placement, PrivateArray, place_each, place_together
from kernlint.hw import Gpu
from kernlint.ir.passes.loop_size import UnrollPolicy


class Compiler(NamedTuple):
    model: str  # a file of the folder `models`
    unrolling: UnrollPolicy
    place_arrays: Callable[[list[PrivateArray]], Placement]
    scalar_model: str | None = None
    sinks: bool = False  # whether it moves arithmetic down into the block that uses it
    reserved: int = 1  # words that every kernel takes
    empty: int = 1  # the registers of a kernel that does nothing
    scalar_share: float = 0.0  # the share of uniform integers that takes vector registers
    library_scale: float = 1.0  # its built-ins' temporaries, relative to ROCm's
    array_share: float = 1.0  # the share of arrays in registers that is live at the peak
    run_time_copies: int = 1  # how far it unrolls a loop whose trip count is unknown
    uncertainty: float = 1.0  # widens the interval on both sides
    inlining: InlinePolicy | None = None  # None: it inlines whatever it may
    corrected: bool = True  # whether the trees apply, which know the habits of the compiler that they saw
    relaxed_math: bool = False  # whether the build lets it approximate division and the short built-ins


_SAMPLED = 1.1  # where a related GPU's model was checked on a sample
_UNMEASURED = 1.35

_LLVM = Compiler(
    "gcn",
    UnrollPolicy(plain=400, for_array=2700, largest_array=960, for_local=1000, per_folding_test=200),
    partial(place_each, most_elements=16, most_bytes=256),
    sinks=True,
)
_GCN = _LLVM._replace(scalar_model="gcn-scalar", inlining=InlinePolicy())
_RDNA = _GCN._replace(model="rdna", scalar_model="rdna-scalar")
_TERASCALE = _LLVM._replace(
    model="terascale", place_arrays=partial(place_together, most_bytes=192), scalar_share=1.0
)
_NVIDIA = Compiler(
    "nvidia",
    UnrollPolicy(plain=400, for_array=2000, largest_array=960),
    partial(place_together, most_bytes=40, most_selects=200),
    reserved=7,
    empty=4,
    scalar_share=0.5,
    library_scale=0.5,
    array_share=0.5,
    run_time_copies=8,
)
_INTEL = _LLVM._replace(
    place_arrays=partial(place_together, most_bytes=192),
    sinks=False,
    uncertainty=_UNMEASURED,
    corrected=False,
)
_BORROWED = _LLVM._replace(sinks=False, scalar_share=0.5, uncertainty=_UNMEASURED, corrected=False)


_RELAXING_FLAGS = frozenset({"-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations"})


@cache
def compiler_of(gpu: Gpu, flags: tuple[str, ...] = ()) -> Compiler:
    return _default_compiler(gpu)._replace(relaxed_math=not _RELAXING_FLAGS.isdisjoint(flags))


def _default_compiler(gpu: Gpu) -> Compiler:
    if gpu.family == "nvidia":
        model = "nvidia" if gpu.max_waves >= 64 else "nvidia-consumer"  # ptxas aims at 32 or at 40 registers
        return _NVIDIA._replace(model=model, uncertainty=1.0 if gpu.generation >= 75 else _UNMEASURED)
    if gpu.family == "terascale":
        return _TERASCALE if gpu.generation > 1 else _TERASCALE._replace(uncertainty=_UNMEASURED)
    if gpu.family in ("gcn", "cdna", "rdna"):
        fitted = (gpu.family, gpu.generation) in (("gcn", 9), ("rdna", 11))
        return (_RDNA if gpu.family == "rdna" else _GCN)._replace(uncertainty=1.0 if fitted else _SAMPLED)
    return _INTEL if gpu.family == "intel" else _BORROWED
