"""What a kernel uses on a GPU, worked out as that GPU's compiler would.

`compiled` unrolls the kernel, `calls` finds the helpers that are not inlined, and `backend` selects and
schedules the instructions. `profile`, `mix` and `features` summarise the schedule, and `registers` applies
the fitted `model` to that. Local memory, scratch and the control stack follow from the unrolled kernel.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from kernlint.analysis.facts import Facts
from kernlint.estimate.calls import Calls, kept_calls
from kernlint.estimate.compiled import CompiledKernel, compiled
from kernlint.estimate.compilers import Compiler, compiler_of
from kernlint.estimate.control_stack import deepest
from kernlint.estimate.features import scalar_features
from kernlint.estimate.model import MODELS
from kernlint.estimate.pressure import pressure
from kernlint.estimate.profile import Profile
from kernlint.estimate.registers import (
    allocate,
    baseline,
    features_of,
    register_cap,
    simd_width,
    wanted_registers,
)
from kernlint.estimate.scratch import Placement
from kernlint.estimate.unoptimised import unoptimised_usage
from kernlint.estimate.usage import Allocation, LocalUsage, Usage, layout_size, local_usage
from kernlint.hw import Gpu
from kernlint.hw.occupancy import addressable_registers
from kernlint.ir.nodes import Kernel, walk
from kernlint.ir.passes.remove_unread import remove_annotations, remove_unread
from kernlint.options import Build, Launch


class ModelInputs(NamedTuple):
    """What the fitted model is applied to."""

    compiler: Compiler
    stage: CompiledKernel
    profile: Profile
    local: LocalUsage
    arrays: Placement
    calls: Calls
    cap: int
    features: dict[str, float]


def gather(facts: Facts, gpu: Gpu, launch: Launch, build: Build) -> ModelInputs:
    compiler = compiler_of(gpu, build.flags)
    stage = facts.get(compiled, compiler.unrolling)
    profile = stage.profile(compiler)
    local = local_usage(stage.kernel, launch, gpu)
    arrays = compiler.place_arrays(stage.arrays)
    cap = register_cap(facts.kernel, gpu, build)
    array_words = layout_size(arrays.in_registers) // 4
    calls = facts.get(kept_calls, compiler.unrolling, compiler.inlining)
    local_bytes = local.static_bytes or 0
    features = features_of(facts.kernel, profile, gpu, compiler, calls, array_words, local_bytes, cap)
    return ModelInputs(compiler, stage, profile, local, arrays, calls, cap, features)


def estimate(facts: Facts, gpu: Gpu, launch: Launch, build: Build) -> Usage:
    """Of a kernel with unknown code, only local memory is known."""
    if not facts.kernel.is_known:
        return Usage(local_usage(facts.get(_readable_part), launch, gpu), gpu.wave)
    if "-cl-opt-disable" in build.flags:
        return unoptimised_usage(facts.kernel, gpu, launch)
    compiler, stage, profile, local, arrays, calls, cap, features = gather(facts, gpu, launch, build)
    wanted = wanted_registers(gpu, compiler, features)
    if facts.kernel.repeats_left_out:
        wanted = replace(wanted, low=wanted.low // 2, high=2 * wanted.high)
    wave = gpu.wave
    if gpu.family == "intel":
        wave = simd_width(stage, gpu, wanted.estimate)
        cap = addressable_registers(gpu, wave)
    registers, wanted_past_cap, spill_bytes = allocate(wanted, cap, gpu)
    spill_bytes += 4 * round(baseline(gpu, compiler, features)[1])
    in_memory = {*arrays.in_scratch, *(Allocation(variable, variable.type.size) for variable in calls.shared)}
    stack, deepest_item = deepest(stage.nests, gpu) if gpu.stack_entries else (None, None)
    explain = partial(pressure, profile, registers.estimate, arrays.in_registers, not compiler.scalar_share)
    usage = Usage(
        local,
        wave,
        registers=registers,
        scalar_registers=_scalar_registers(profile, gpu, compiler),
        scratch_bytes=layout_size(sorted(in_memory, key=lambda each: -each.buffer.align)) + spill_bytes,
        scratch_arrays=arrays.in_scratch,
        spill_bytes=spill_bytes,
        register_cap=cap,
        wanted_registers=wanted_past_cap,
        control_stack=stack,
        deepest=deepest_item,
        pressure=cache(explain) if profile.operations else None,
        operations=profile.operations,
        refused_unrolls=stage.refused_unrolls,
    )
    if facts.kernel.repeats_left_out:  # its opaque calls keep arrays in memory, as only real calls would
        return usage._replace(
            scratch_arrays=(), scratch_bytes=usage.scratch_bytes if compiler.inlining else None
        )
    return usage


def _readable_part(facts: Facts) -> Kernel:
    """Remove unread variables, unless there is unknown code, which might read any of them."""
    if not facts.kernel.analysed or any(item.op == "call" for item in walk(facts.written.body)):
        return facts.kernel
    return remove_unread(remove_annotations(facts.written))


def _scalar_registers(profile: Profile, gpu: Gpu, compiler: Compiler) -> int | None:
    if not compiler.scalar_model or not gpu.max_scalar_registers:
        return None
    count = MODELS[compiler.scalar_model].formula(scalar_features(profile))
    return min(round(count), gpu.max_scalar_registers)
