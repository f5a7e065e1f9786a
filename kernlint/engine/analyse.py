"""The pipeline: text, syntax tree, IR, facts, estimates, occupancy.

A program is parsed for the first GPU. That records which device macros it consulted, and
every GPU that agrees on those shares the work. The others get a parse of their own.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from kernlint.analysis.facts import Facts
from kernlint.engine.comments import launches_in
from kernlint.engine.edited import EditedFiles
from kernlint.engine.failures import LIMITS, describe
from kernlint.engine.gpus import build_for, find_gpus
from kernlint.engine.launch import budget_of, launch_of
from kernlint.engine.recorded import under_stated_facts
from kernlint.engine.settings import Settings
from kernlint.estimate import estimate
from kernlint.estimate.demand import demand_of
from kernlint.estimate.usage import LocalUsage, Usage
from kernlint.grammar import ast
from kernlint.grammar.parser import HeaderCache, parse
from kernlint.grammar.places import place_of_token
from kernlint.grammar.unit import Problem
from kernlint.hw import Gpu
from kernlint.hw.compiler import as_built, predefined_macros
from kernlint.ir.nodes import Body, Kernel
from kernlint.ir.program import Outline, Program, check_program, with_kernels
from kernlint.options import Build, Launch, UsageError
from kernlint.result import Occupancy, Place, Size3
from kernlint.rules.base import KernelContext, ProgramContext, Target

if TYPE_CHECKING:
    from kernlint.calibrate.store import Calibration
    from kernlint.grammar.source import Source


Recall = Callable[[Program, object, ast.Function], Outline | None]


def analyse(
    source: Source,
    settings: Settings,
    headers: HeaderCache | None = None,
    recall: Recall | None = None,
    on_checked: Callable[[ProgramContext], None] | None = None,
) -> Iterator[ProgramContext]:
    """One context for each set of defines and group of GPUs that see the same code. Use `run_deep`.

    `recall` knows the kernels that need no analysis. `on_checked` sees each program before it is lowered.
    """
    chosen = find_gpus(settings.gpus, settings.custom_gpus)
    start = Place(source.path, 1, 1, 1, 1)
    for program, build, alike in checked_programs(source, settings, headers or HeaderCache()):
        context = ProgramContext(
            program, start, build, alike, (), settings.replaying, settings.gpus_are_default
        )
        if on_checked:
            on_checked(context)
        known = partial(recall, program, (build, *alike)) if recall else None
        context = context._replace(program=with_kernels(program, settings.only_kernel, known))
        gpus = {name: as_built(gpu, build) for name, gpu in chosen.items()}
        yield context._replace(kernels=tuple(_kernel_contexts(context, settings, gpus)))


def checked_programs(
    source: Source, settings: Settings, headers: HeaderCache
) -> Iterator[tuple[Program, Build, dict[str, Gpu]]]:
    """The program under each build, once for each group of GPUs that see the same code."""
    chosen = find_gpus(settings.gpus, settings.custom_gpus)
    checkers = headers.checkers_of(source) if isinstance(headers, EditedFiles) else {}
    for build in settings.builds:
        gpus = {name: as_built(gpu, build) for name, gpu in chosen.items()}
        macros = {name: predefined_macros(gpu, build) for name, gpu in gpus.items()}
        builds = {name: build_for(build, name, gpu, settings.custom_gpus) for name, gpu in chosen.items()}
        waiting = list(gpus)
        while waiting:
            first, own = macros[waiting[0]], builds[waiting[0]]
            key = own, waiting[0]
            program = check_program(parse(source, own, first, headers), own, checkers.pop(key, None))
            checkers[key] = program.checker
            consulted = program.unit.consulted | _names_in_launches(program, settings)
            alike = [
                name
                for name in waiting
                if builds[name] == own and all(macros[name].get(m) == first.get(m) for m in consulted)
            ]
            waiting = [name for name in waiting if name not in alike]
            yield program, own, {name: gpus[name] for name in alike}


def _names_in_launches(program: Program, settings: Settings) -> set[str]:
    """A size may be given by a device's macro, which the source itself never consults."""
    launches = (settings.launch, *(entry.launch for entry in settings.kernels))
    texts = [text for launch in launches for each in launch.statements for text in each.expressions]
    return set(re.findall(r"\w+", " ".join([*texts, *(comment.text for comment in program.unit.comments)])))


def calibration_of(settings: Settings) -> Calibration | None:
    path = settings.calibration
    return None if path is None else _load_calibration(path, calibration_stamp(path))


def calibration_stamp(path: str) -> tuple[int, ...]:
    """It changes whenever the file does."""
    try:
        status = os.stat(path)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    return status.st_ino, status.st_size, status.st_ctime_ns


@lru_cache(maxsize=4)
def _load_calibration(path: str, _stamp: object) -> Calibration:
    from kernlint.calibrate.store import load

    return load(path)


def _kernel_contexts(
    around: ProgramContext, settings: Settings, chosen: dict[str, Gpu]
) -> Iterator[KernelContext]:
    program, calibration = around.program, calibration_of(settings)
    commented = launches_in(program)
    for kernel in program.kernels:
        stated, facts = _launched(kernel, program, settings, commented.get(kernel, Launch()))
        recorded = (
            under_stated_facts(settings.replaying, program, stated, facts) if settings.replaying else []
        )
        launch, facts = recorded[0] if recorded else (stated, facts)
        context = KernelContext(
            kernel=kernel,
            place=place_of_token(kernel.function.name_token),
            facts=facts,
            build=around.build,
            launch=launch,
            local_size=launch.local_size or kernel.required_size,
            budget=budget_of(kernel.name, settings),
            targets=(),
            chosen=chosen,
            program=program,
            launches=tuple(each for each, _ in recorded),
        )
        first, *others = _with_targets(
            context, recorded[1:], () if kernel.is_outline else around.gpus, calibration
        )
        yield first._replace(others=tuple(others))


def _with_targets(
    first: KernelContext,
    further: Iterable[tuple[Launch, Facts]],
    gpus: Collection[str],
    calibration: Calibration | None,
) -> Iterator[KernelContext]:
    """`first`, then the kernel at each further launch. Launches that give the same figures share them."""
    estimated: dict[object, tuple[Target, ...]] = {}
    for launch, facts in ((first.launch, first.facts), *further):
        size = launch.local_size or first.kernel.required_size
        context = first._replace(facts=facts, launch=launch, local_size=size)
        if (size, launch.local_args) not in estimated:
            estimated[size, launch.local_args] = tuple(
                Target(name, context.chosen[name], partial(_estimated, name, context, calibration))
                for name in gpus
            )
        yield context._replace(targets=estimated[size, launch.local_args])


def _launched(
    kernel: Kernel, program: Program, settings: Settings, commented: Launch
) -> tuple[Launch, Facts]:
    """The kernel's launch, and its facts under what that launch assumes."""
    launch = launch_of(kernel.name, settings, commented)
    if launch == Launch():
        return launch, Facts(kernel)
    from kernlint.engine.stated_facts import check_consistent, misfit, resolved

    assumptions: Body = []
    if launch.statements:
        launch = launch_of(kernel.name, settings, commented, lambda each: not misfit(each, kernel, program))
        launch, assumptions = resolved(launch, kernel, program)
    facts = Facts(kernel, assumptions)
    if not kernel.is_outline:  # that one passed when it was analysed
        check_consistent(facts, launch)
    return launch, facts


def _estimated(
    name: str, context: KernelContext, calibration: Calibration | None
) -> tuple[Usage, Occupancy | None]:
    """Estimate one kernel on one GPU. A failure is recorded in the program, and the run goes on."""
    gpu, kernel, program = context.chosen[name], context.kernel, context.program
    try:
        usage = estimate(context.facts, gpu, context.launch, context.build)
        if calibration:
            from kernlint.calibrate.adjust import adjusted

            usage = adjusted(calibration, usage, kernel, program, gpu, context.build)
        return usage, _occupancy(context.facts, gpu, usage, context.local_size)
    except LIMITS as error:
        message = f"the resources of `{kernel.name}` were not estimated: {describe(error)}"
        program.problems.append(Problem("analysis-incomplete", message, context.place))
    except Exception as error:
        program.crashes.append((kernel, describe(error)))
    kernel.is_self_contained = False
    return Usage(LocalUsage((), None, None), gpu.wave), None


def _occupancy(facts: Facts, gpu: Gpu, usage: Usage, local_size: Size3 | None) -> Occupancy | None:
    """Unknown where the registers or the local memory are, since either might be the limit."""
    if usage.registers is None or usage.local.total_bytes is None:
        return None
    return demand_of(facts, gpu, usage, local_size).occupancy()
