"""Linting one file: analyse each of its programs, run the rules, and apply the comments."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from kernlint.engine.analyse import calibration_of, calibration_stamp
from kernlint.engine.checker import Checker
from kernlint.engine.deep import run_deep
from kernlint.engine.fold import BUILD_RULES, Checked, FactUse
from kernlint.engine.gpus import find_gpus, plugin_gpus
from kernlint.engine.kernel_cache import Entries, KernelCache
from kernlint.engine.launch import configured_launches, misspelt_arguments
from kernlint.engine.programs import FilePrograms
from kernlint.engine.reports import kernel_reports
from kernlint.engine.settings import Settings
from kernlint.grammar import ast
from kernlint.grammar.places import place_of
from kernlint.ir.program import Program
from kernlint.options import UsageError
from kernlint.result import Diagnostic, KernelReport, Place
from kernlint.rules.base import ProgramContext

if TYPE_CHECKING:
    from kernlint.grammar.parser import HeaderCache

Observer = Callable[[list[ProgramContext]], None]


def lint_file(
    path: str,
    text: str,
    settings: Settings,
    headers: HeaderCache | None = None,
    observe: Observer | None = None,
    *,
    kept: Entries | None = None,
    on_build_errors: Callable[[Checked], None] | None = None,
) -> Checked:
    """Whatever `text` holds, its faults come back as findings. Only wrong settings raise `UsageError`.

    `observe` is shown the analysis of each program in the file. `kept` has the results of kernels from
    earlier runs, and gains this run's. `on_build_errors` is shown those of each program before its analysis.
    """
    find_gpus(settings.gpus, settings.custom_gpus)
    notices = list(plugin_gpus()[1])
    if calibration := calibration_of(settings):
        from kernlint.calibrate.adjust import stale_correction_notice

        if notice := stale_correction_notice(calibration):
            notices.insert(0, notice)
            kept = None  # each kernel is then corrected from all the others
    stamp = settings.calibration and calibration_stamp(settings.calibration)
    kernel_cache = None if kept is None else KernelCache(kept, path, text, repr((settings, stamp)))
    checker = Checker(path, settings, kernel_cache)
    kernels: list[KernelReport] = []
    inputs: dict[str, str | None] = {}
    fact_uses: list[FactUse] = []
    missing_macros: list[str] = []
    broken_functions: list[str] = []

    programs = FilePrograms(path, text, settings, headers)

    def show_build_errors(context: ProgramContext) -> None:
        if on_build_errors:
            read = programs.files_read(context.program.unit.inputs) | {path: text}
            on_build_errors(Checked(path, _build_errors(context, path, settings), (), read))

    def lint_programs() -> None:
        try:
            for program in programs:
                recall = partial(kernel_cache.recall, programs.files_read({})) if kernel_cache else None
                contexts = program.analysed(recall, show_build_errors)
                if program.unrecorded:
                    checker.check_recorded(contexts, cache(program.unrecorded.analysed))
                else:
                    checker.check(contexts)
                kernels.extend(kernel_reports(contexts, settings, checker.figures_of))
                for context in contexts:
                    inputs.update(context.program.unit.inputs)
                    notices.extend(misspelt_arguments(context))
                    fact_uses.extend(_fact_uses(context, settings))
                    missing_macros.extend(_missing_macros(context.program))
                    broken_functions.extend(_broken_functions(context.program, path))
                if observe:
                    observe(contexts)
        except UsageError:
            raise
        except Exception as error:
            checker.fail(error, "reading the file", Place(path, 1, 1, 1, 1), None, settings.gpus)

    run_deep(lint_programs)
    inputs = programs.files_read(inputs) | {path: text}
    notices += programs.notices
    found = checker.diagnostics()
    if any(each.fix and each.fix.safe for each in found):
        from kernlint.engine.safe_fixes import with_proved_fixes

        found = run_deep(partial(with_proved_fixes, found, path, inputs, settings))
    return Checked(
        path,
        found,
        tuple(replace(each, gave_up=each.complete and each.name in checker.gave_up) for each in kernels),
        inputs,
        tuple(dict.fromkeys(notices)),
        once_per_kernel=tuple(name for name, rule in checker.rules.items() if rule.once_per_kernel),
        once_per_file=tuple(name for name, rule in checker.rules.items() if rule.once_per_file),
        fact_uses=tuple(dict.fromkeys(fact_uses)),
        missing_macros=tuple(dict.fromkeys(missing_macros)),
        broken_functions=tuple(dict.fromkeys(broken_functions)),
    )


def _build_errors(context: ProgramContext, path: str, settings: Settings) -> tuple[Diagnostic, ...]:
    checker = Checker(path, settings)
    checker.rules = {name: rule for name, rule in checker.rules.items() if name in BUILD_RULES}
    checker.check([context])
    return checker.diagnostics()


def _missing_macros(program: Program) -> Iterator[str]:
    yield from (name for each in program.problems if each.rule == "undefined-macro" for name in each.names)
    yield from (name for kernel in program.kernels for name in kernel.unknown_names)


def _broken_functions(program: Program, path: str) -> Iterator[str]:
    lines = [
        each.place.line
        for each in program.problems
        if each.rule == "syntax-error" and each.place.file == path
    ]
    for function in program.unit.declarations if lines else ():
        if (
            isinstance(function, ast.Function)
            and (place := place_of(function)).file == path
            and any(place.line <= line <= place.end_line for line in lines)
        ):
            yield function.name
    for error in program.semantics.errors:
        if error.function and place_of(error.node).file == path and not program.semantics.undeclared:
            yield error.function.signature.name


def _fact_uses(context: ProgramContext, settings: Settings) -> Iterator[FactUse]:
    for each in context.kernels:
        for launch in (*configured_launches(each.kernel.name, settings), settings.launch):
            for statement in launch.statements:
                from kernlint.engine.stated_facts import misfit

                applied = statement in each.launch.statements
                yield FactUse(
                    str(statement), None if applied else misfit(statement, each.kernel, context.program)
                )
