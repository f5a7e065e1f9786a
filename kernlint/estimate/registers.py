"""Registers per work-item: the model's interval, limited by the compiler's register cap.

The cap is the most registers with which one group of the size that the compiler plans for fits a unit.
Only `reqd_work_group_size` tells it that size; the launch does not. Registers past the cap are spilled.

A helper that stays a call is compiled by itself. Unless it is `static`, the compiler plans for the largest
group there, so it has a lower cap of its own.
"""

from __future__ import annotations

from functools import lru_cache
from math import log, prod, sqrt
from typing import NamedTuple

from kernlint.analysis.uniformity import WAVE
from kernlint.estimate.calls import Calls
from kernlint.estimate.compiled import CompiledKernel
from kernlint.estimate.compilers import Compiler
from kernlint.estimate.features import Features, call_features, terascale_features, vector_features
from kernlint.estimate.model import MODELS
from kernlint.estimate.profile import Profile
from kernlint.hw import Gpu
from kernlint.hw.demand import Demand
from kernlint.hw.occupancy import choose_wave
from kernlint.ir.loops import exit_tests
from kernlint.ir.nodes import Kernel
from kernlint.options import Build
from kernlint.result import Registers

_LEAST_MAXRREGCOUNT = 24  # ptxas 13 raises a smaller request
_WELL_SAMPLED = 64  # registers; far past that, a better order than ours may save most of them
_BORROWED_BUDGET = 32  # words, for the compilers that borrow a model
_UNSAVED_REGISTERS = 40  # past these, a callee must save every other block of eight, and so skips them
_SAVING_FROM = 0.8  # of its cap; a callee that wants more uses the blocks that it must save
_CALLING_REGISTERS = 32  # the calling convention passes the work-item's id in the last of these


class Allocated(NamedTuple):
    """`wanted` is set only where the cap makes the kernel spill."""

    registers: Registers
    wanted: Registers | None
    spill_bytes: int


def register_cap(kernel: Kernel, gpu: Gpu, build: Build) -> int:
    cap = gpu.default_max_registers
    if kernel.required_size:
        cap = _most_registers(gpu, prod(kernel.required_size), 1) or gpu.max_registers
    asked = build.flag_value("-cl-nv-maxrregcount") if gpu.family == "nvidia" else None
    if asked and asked.isdecimal() and len(asked) < 10 and int(asked):
        cap = min(cap, max(_LEAST_MAXRREGCOUNT, int(asked)))
    return cap


@lru_cache(maxsize=1024)
def _most_registers(gpu: Gpu, group_size: int, groups: int) -> int:
    return Demand(gpu, group_size).most("registers", groups, gpu.max_registers)


@lru_cache(maxsize=4096)
def _budget(gpu: Gpu, registers: int, group_size: int, local_bytes: int) -> int:
    groups = Demand(gpu, group_size, registers, local_bytes=local_bytes).occupancy().groups_per_unit
    return _most_registers(gpu, group_size, groups) if groups else 0


def features_of(
    kernel: Kernel,
    profile: Profile,
    gpu: Gpu,
    compiler: Compiler,
    calls: Calls,
    array_words: int,
    local_bytes: int,
    cap: int,
) -> Features:
    required = prod(kernel.required_size) if kernel.required_size else 0
    size = required or (256 if local_bytes else 64)  # a large group shares local memory; else any will do

    def budget_for(words: int) -> int:
        borrows = gpu.family not in ("gcn", "cdna", "rdna", "nvidia")
        return _BORROWED_BUDGET if borrows else min(cap, _budget(gpu, words, size, local_bytes))

    features = vector_features(profile, compiler, array_words, budget_for) | profile.mix
    if gpu.family == "terascale":
        features |= terascale_features(profile.schedule, array_words)
    has_own_cap = calls.exported and compiler.inlining
    callee_cap = _most_registers(gpu, gpu.max_group_size, 1) if has_own_cap else cap
    return features | call_features(profile, calls) | {
        "floor": profile.loop_carried / gpu.register_words + features.get("indexed", 0),
        "cap": cap,
        "callee_cap": callee_cap,
        "required_size": required,
        "local_bytes": local_bytes,
        "relaxed_math": compiler.relaxed_math,
    }  # fmt: skip


def baseline(gpu: Gpu, compiler: Compiler, features: Features) -> tuple[float, float]:
    """The formula's count, and how many registers the functions that stay calls save or spill.

    Loop-carried values cannot be rematerialised, so they are a lower bound. So is an indexed array on
    TeraScale, which takes a GPR for each element.
    """
    count = MODELS[compiler.model].formula(features) / (
        1 if gpu.family == "terascale" else gpu.register_words
    )
    count = max(count, features["floor"] + compiler.reserved / gpu.register_words)
    if not features["has_calls"] or not compiler.inlining:
        return count, 0.0
    callee, cap = count * features["callee_share"], features["callee_cap"]
    highest = max(callee, 2 * callee - _UNSAVED_REGISTERS)
    held = max(_CALLING_REGISTERS, count * features["caller_share"], min(highest, cap))
    return held, max(0.0, callee - _SAVING_FROM * cap)


def with_baseline(features: Features, count: float) -> Features:
    """The inputs of the trees."""
    return features | {"baseline": count, "past_cap": log(count / features["cap"])}


def wanted_registers(gpu: Gpu, compiler: Compiler, features: Features) -> Registers:
    """The registers that the kernel would take if there were no cap.

    On TeraScale the interval also covers the schedule's own count.
    """
    if not features["operations"]:
        return Registers(compiler.empty, max(0, compiler.empty - 2), compiler.empty + 2, "model")
    count, _ = baseline(gpu, compiler, features)
    factors = MODELS[compiler.model].factors(with_baseline(features, count))
    low, middle, high = (count * factor / (1 if compiler.corrected else factors[1]) for factor in factors)
    floor = min(count, features["floor"])
    middle = max(middle, floor)
    low /= compiler.uncertainty
    low = max(min(low, sqrt(low * _WELL_SAMPLED / gpu.register_words)), 0.9 * floor)
    high = max(high, middle, features.get("scheduled", 0)) * compiler.uncertainty
    return Registers(max(1, round(middle)), max(1, round(low)), max(1, round(high)), "model")


def allocate(wanted: Registers, cap: int, gpu: Gpu) -> Allocated:
    held = Registers(min(wanted.estimate, cap), min(wanted.low, cap), min(wanted.high, cap), "model")
    spilled = max(0, wanted.estimate - cap) * 4 * gpu.register_words
    return Allocated(held, wanted if spilled else None, spilled)


def simd_width(stage: CompiledKernel, gpu: Gpu, registers: int) -> int:
    """What `intel_reqd_sub_group_size` asks for, else the widest SIMD width that does not spill.

    The compiler avoids 32 lanes where they may leave a loop at different times.
    """
    asked = stage.kernel.sub_group_size
    if asked and asked in gpu.simd_widths:
        return asked
    width = choose_wave(gpu, gpu.typical_group_size, registers)
    tests = (branch.test for loop in stage.loops for branch, _ in exit_tests(loop))
    return min(width, 16) if any(stage.uniformity.level(test) > WAVE for test in tests) else width
