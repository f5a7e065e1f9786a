"""Put measurements, or the correction that was fitted to them, in place of the default model's figures."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from weakref import WeakKeyDictionary

from kernlint.analysis.facts import Facts
from kernlint.calibrate.correction import corrected, is_current, refitted
from kernlint.calibrate.fingerprint import code_of
from kernlint.calibrate.store import Calibration, Figures, Target, target_name
from kernlint.estimate import estimate
from kernlint.estimate.registers import allocate
from kernlint.estimate.usage import LocalUsage, Pressure, Usage
from kernlint.grammar.unit import TranslationUnit
from kernlint.hw import Gpu
from kernlint.hw.occupancy import addressable_registers
from kernlint.ir.nodes import Kernel
from kernlint.ir.program import Program
from kernlint.options import Build, Launch
from kernlint.result import Registers

_DIRECT = ("scalar_registers", "scratch_bytes", "spill_bytes", "control_stack", "wave")
_MOST_PADDING = 32
_refits: WeakKeyDictionary[TranslationUnit, dict[Gpu, Target]] = WeakKeyDictionary()


def stale_correction_notice(calibration: Calibration) -> str | None:
    """What to tell the user if a correction belongs to another release's model."""
    fitted = {name: each.correction for name, each in calibration.targets.items() if each.correction}
    stale = [name for name, correction in fitted.items() if not is_current(correction)]
    if not stale:
        return None
    return (
        f"the correction for {', '.join(stale)} was fitted by another release, so each file is corrected "
        "from its own measured kernels alone; run `kernlint calibrate --refit`, which needs no GPU"
    )


def adjusted(
    calibration: Calibration, usage: Usage, kernel: Kernel, program: Program, gpu: Gpu, build: Build
) -> Usage:
    """`usage` as measured if this very kernel was, and otherwise corrected."""
    target = calibration.targets.get(target_name(gpu))
    if target is None:
        return usage
    code = code_of(kernel, program, build)
    measurement = target.by_fingerprint.get(code.fingerprint)
    figures = measurement.figures if measurement else Figures()
    if (count := figures.registers) is not None:
        usage = _with_registers(usage, Registers(count, count, count, "measured"))
    elif usage.registers:
        if target.correction and not is_current(target.correction):
            target = _refitted_here(target, program, gpu, build)
        usage = _with_registers(usage, corrected(target, usage, kernel.name, code.sketch, gpu))
    return _with_figures(usage, figures, gpu)


def _refitted_here(target: Target, program: Program, gpu: Gpu, build: Build) -> Target:
    """A correction for another model cannot be used, so fit one to this program's measured kernels."""
    refits = _refits.setdefault(program.unit, {})
    if gpu not in refits:
        estimates = {}
        for kernel in program.kernels:
            fingerprint = code_of(kernel, program, build).fingerprint
            if fingerprint in target.by_fingerprint:
                registers = estimate(Facts(kernel), gpu, Launch(), build).registers
                estimates[fingerprint] = registers.estimate if registers else None
        refits[gpu] = refitted(target, estimates)
    return refits[gpu]


def _with_registers(usage: Usage, registers: Registers | None) -> Usage:
    model, pressure = usage.registers, usage.pressure
    if not (model and registers and pressure):
        return usage._replace(registers=registers)

    scale = registers.estimate / max(1, model.estimate)

    def rescaled() -> Pressure:
        found = pressure()
        return found._replace(
            by_line=cache(lambda: {line: round(count * scale) for line, count in found.by_line().items()})
        )

    return usage._replace(registers=registers, pressure=rescaled)


def _with_figures(usage: Usage, figures: Figures, gpu: Gpu) -> Usage:
    usage = _with_spills(usage, figures, gpu)
    usage = usage._replace(**{field: value for field, value in figures.known().items() if field in _DIRECT})
    if figures.local_bytes is not None and not gpu.local_emulated:
        usage = usage._replace(local=_with_static_bytes(usage.local, figures.local_bytes, gpu))
    if figures.scratch_bytes is not None:  # the model's arrays stay there, as far as it has room for them
        room = figures.scratch_bytes - (figures.spill_bytes or 0)
        arrays = tuple(array for array in usage.scratch_arrays if room > 0 and (array.size or 0) <= room)
        usage = usage._replace(scratch_arrays=arrays)
    return usage


def _with_spills(usage: Usage, figures: Figures, gpu: Gpu) -> Usage:
    """Keep the model's spill only if the measurement leaves it open, and add one that it shows."""
    arrays = None if usage.scratch_bytes is None else usage.scratch_bytes - (usage.spill_bytes or 0)
    denied = figures.spills is False or figures.scratch_bytes == 0
    if denied or figures.registers is not None:
        usage = usage._replace(scratch_bytes=arrays, spill_bytes=0 if denied else None, wanted_registers=None)
    model = usage.registers
    if not model or figures.registers is not None or not figures.wave:
        return usage
    # Intel's compiler gives no count, but its SIMD width sets a cap, which a kernel that spills has reached.
    cap = addressable_registers(gpu, figures.wave)
    if not figures.spills:
        return _with_registers(usage, replace(allocate(model, cap, gpu).registers, source=model.source))
    wanted = usage.wanted_registers or model
    count = cap + -(-figures.spill_bytes // 4) if figures.spill_bytes else max(cap + 1, wanted.estimate)
    return _with_registers(usage, Registers(cap, cap, cap, "calibrated"))._replace(
        wanted_registers=Registers(count, cap + 1, max(count, wanted.high), "calibrated"),
        spill_bytes=4 * (count - cap),
        scratch_bytes=(arrays or 0) + 4 * (count - cap),
    )


def _with_static_bytes(local: LocalUsage, static_bytes: int, gpu: Gpu) -> LocalUsage:
    """NVIDIA's figure includes the driver's own bytes, which the rules and occupancy add by themselves."""
    drivers_own = _MOST_PADDING + (gpu.parameter_bytes if gpu.generation < 20 else 0)
    if (
        gpu.local_overhead
        and local.static_bytes is not None
        and 0 <= static_bytes - local.static_bytes <= drivers_own
    ):
        return local
    arguments = sum(each.size or 0 for each in local.allocations if each.buffer.kind == "parameter")
    return local._replace(static_bytes=static_bytes, total_bytes=static_bytes + arguments)
