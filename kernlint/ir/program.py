"""Lower all the kernels of a program. A fault in one spares the others."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from kernlint import limits
from kernlint.grammar import ast
from kernlint.grammar.places import place_of, place_of_token
from kernlint.grammar.unit import Problem, TranslationUnit
from kernlint.ir.lower import lower_head, lower_kernel
from kernlint.ir.lower.context import Context, Statics
from kernlint.ir.nodes import Kernel
from kernlint.options import Build
from kernlint.sema.model import Semantics
from kernlint.sema.program import Checker, language_of


class Program(NamedTuple):
    """`crashes` are our own bugs."""

    unit: TranslationUnit
    kernels: list[Kernel]
    problems: list[Problem]
    crashes: list[tuple[Kernel, str]]
    checker: Checker

    @property
    def semantics(self) -> Semantics:
        return self.checker.semantics


class Outline(NamedTuple):
    """What the rules of a whole program need to know of a kernel's body."""

    callees: list[ast.Function]
    nesting_depth: int
    constant_bytes: int


def lower_program(unit: TranslationUnit, build: Build) -> Program:
    return with_kernels(check_program(unit, build))


def check_program(unit: TranslationUnit, build: Build, earlier: Checker | None = None) -> Program:
    """The program with its names and types checked, and no kernel lowered yet."""
    checker = Checker(unit, language_of(unit, build), earlier)
    checker.run()
    return Program(unit, [], list(unit.problems), [], checker)


def with_kernels(
    program: Program,
    only_kernel: str | None = None,
    recall: Callable[[ast.Function], Outline | None] | None = None,
) -> Program:
    """Of a kernel that `recall` knows, only the head is lowered."""
    unit, semantics = program.unit, program.semantics
    statics: Statics = {}
    functions = [each for each in unit.declarations if isinstance(each, ast.Function) and each.is_kernel]
    functions = [each for each in functions if only_kernel in (None, each.name)]
    kernels = [Kernel(function.name, function) for function in functions]
    problems: list[Problem] = []
    crashes = []
    budget, abridged = limits.KERNEL_STEPS, 0
    for index, definition in enumerate(functions):
        has_full_budget = budget == limits.KERNEL_STEPS  # else its results depend on the kernels before it
        if recall and has_full_budget and (outline := recall(definition)):
            kernels[index] = _outlined(semantics, definition, outline)
            continue
        try:
            cx = _lowered(semantics, definition, statics, budget)
        except (limits.LimitError, RecursionError) as error:
            reason = str(error) if isinstance(error, limits.LimitError) else "it nests too deeply"
            message = f"`{definition.name}` was not analysed: {reason}"
            problems.append(Problem("analysis-incomplete", message, place_of_token(definition.name_token)))
            _abandon(kernels[index], statics)
            budget = _cut(budget)
        except Exception as error:
            crashes.append((kernels[index], f"{type(error).__name__}: {error}"))
            _abandon(kernels[index], statics)
        else:
            kernels[index] = cx.kernel
            problems += cx.problems + _unexplained(cx, unit)
            is_sound = cx.kernel.complete and not (cx.problems or cx.has_errors)
            cx.kernel.is_self_contained = is_sound and has_full_budget
            abridged += cx.abridges
            if cx.abridges and abridged > limits.ABRIDGED_KERNELS:
                budget = _cut(budget)
    for definition, function in semantics.functions.items():
        if function.failure:
            reason = (
                "it nests too deeply"
                if isinstance(function.failure, RecursionError)
                else repr(function.failure)
            )
            message = f"the types in `{definition.name}` were not checked: {reason}"
            problems.append(Problem("analysis-incomplete", message, place_of_token(definition.name_token)))
    return Program(unit, kernels, [*unit.problems, *dict.fromkeys(problems)], crashes, program.checker)


def _cut(budget: int) -> int:
    """What later kernels get. Without a cut, kernels that share a runaway helper would take minutes."""
    return max(budget // 4, 1000)


def _outlined(semantics: Semantics, function: ast.Function, outline: Outline) -> Kernel:
    kernel = Kernel(function.name, function, is_outline=True, **outline._asdict())
    lower_head(Context(kernel, semantics.language, {}, limits.KERNEL_STEPS), semantics.functions[function])
    return kernel


def _lowered(semantics: Semantics, function: ast.Function, statics: Statics, budget: int) -> Context:
    """A kernel that is past the budget is lowered again, with each large helper inlined only once."""
    known = len(statics)
    cx = Context(Kernel(function.name, function), semantics.language, statics, budget)
    try:
        lower_kernel(cx, semantics.functions[function])
    except limits.LimitError as error:
        while len(statics) > known:  # these may be half made
            statics.popitem()
        cx = Context(Kernel(function.name, function), semantics.language, statics, budget, abridges=True)
        lower_kernel(cx, semantics.functions[function])
        message = f"`{function.name}` was not analysed in full: {error}"
        advice = "only the first call of each large helper was checked, and the estimates are rough"
        cx.problems.append(
            Problem("analysis-incomplete", message, place_of_token(function.name_token), advice)
        )
    return cx


def _abandon(kernel: Kernel, statics: Statics) -> None:
    kernel.analysed = False
    statics.clear()  # some may be half made


def _unexplained(cx: Context, unit: TranslationUnit) -> list[Problem]:
    """Report code that was skipped, unless a missing macro or an error already tells the user why."""
    kernel = cx.kernel
    if not cx.skipped or (kernel.unknown_names and not cx.has_errors):
        return []
    kernel.analysed = False
    if cx.has_errors or unit.problems:
        return []
    message = (
        f"`{kernel.name}` was not analysed in full: the type or the size of this could not be worked out"
    )
    advice = "if the program builds, pass the host's -D, -I or --include"
    return [Problem("analysis-incomplete", message, place_of(cx.skipped[0]), advice)]
