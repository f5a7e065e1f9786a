"""The figures of each kernel, gathered from the groups of GPUs into one report."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from kernlint.engine.settings import Settings
from kernlint.hw.occupancy import wave_shape
from kernlint.options import Build, macro_of
from kernlint.result import KernelReport, TargetReport
from kernlint.rules.base import KernelContext, ProgramContext, Target

Figures = Callable[[KernelContext], tuple[TargetReport, ...]]


def figures_of(kernel: KernelContext) -> tuple[TargetReport, ...]:
    return tuple(target_report(target, kernel) for target in kernel.targets)


def kernel_reports(
    contexts: Iterable[ProgramContext], settings: Settings, figures: Figures = figures_of
) -> list[KernelReport]:
    """A kernel that the preprocessor hides from some GPU has no figures for that one."""
    return [_report(versions, settings, figures) for versions in kernel_versions(contexts)]


def kernel_versions(contexts: Iterable[ProgramContext]) -> list[list[KernelContext]]:
    """For each kernel under each build, what each group of GPUs sees of it."""
    versions: dict[tuple[Build, str], list[KernelContext]] = {}
    for context in contexts:
        for kernel in context.kernels:
            versions.setdefault((_shared(context.build), kernel.kernel.name), []).append(kernel)
    return list(versions.values())


def own_defines(build: Build, settings: Settings) -> tuple[str, ...]:
    """The defines that tell `build` from the file's other builds."""
    recorded = [each.build for each in settings.recorded]
    others = [
        _shared(other).defines for other in (recorded if recorded and build.strict else settings.builds)
    ]
    return tuple(name for name in _shared(build).defines if any(name not in other for other in others))


def _shared(build: Build) -> Build:
    """The build without the macros that vary by GPU, which do not make it another variant of the file."""
    varying = {macro_of(define) for _, define in build.gpu_defines}
    return build._replace(defines=tuple(each for each in build.defines if macro_of(each) not in varying))


def _report(versions: list[KernelContext], settings: Settings, figures: Figures) -> KernelReport:
    first = versions[0]
    targets = {target.gpu: target for version in versions for target in figures(version)}
    return KernelReport(
        name=first.kernel.name,
        file=first.place.file,
        line=first.place.line,
        complete=all(version.kernel.complete for version in versions),
        local_size=first.local_size,
        nesting_depth=first.kernel.nesting_depth if first.kernel.analysed else None,
        targets=tuple(targets.get(name) or TargetReport(gpu=name) for name in settings.gpus),
        defines=own_defines(first.build, settings),
    )


def target_report(target: Target, kernel: KernelContext) -> TargetReport:
    usage = target.usage
    return TargetReport(
        gpu=target.name,
        local_bytes=usage.local.total_bytes,
        scratch_bytes=usage.scratch_bytes,
        control_stack=usage.control_stack,
        wave_shape=wave_shape(kernel.local_size, usage.wave) if kernel.local_size else None,
        registers=usage.registers,
        scalar_registers=usage.scalar_registers,
        simd_width=usage.wave,
        occupancy=target.occupancy,
    )
