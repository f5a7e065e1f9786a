"""Which kernels a report lists, and which findings belong to each."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from kernlint.engine.fold import Checked
from kernlint.output.json import coverage_of
from kernlint.report.explanation import Explanation
from kernlint.result import Diagnostic, Place, Result
from kernlint.wording import counted


def distinct_kernels(kernels: Iterable[Explanation]) -> list[Explanation]:
    """In source order. A kernel that several files include is listed once, unless its figures differ."""
    distinct: dict[tuple[object, ...], Explanation] = {}
    for kernel in kernels:
        figures = tuple((on.demand, on.local_size, on.scratch_bytes) for on in kernel.targets)
        key = *_definition(kernel), kernel.defines, figures
        first = distinct.setdefault(key, kernel)
        distinct[key] = first._replace(programs=tuple(dict.fromkeys(first.programs + kernel.programs)))
    programs: dict[tuple[object, ...], set[tuple[str, ...]]] = {}
    for kernel in distinct.values():
        programs.setdefault((_definition(kernel), kernel.defines), set()).add(kernel.programs)
    listed = (
        kernel._replace(differs_by_program=len(programs[_definition(kernel), kernel.defines]) > 1)
        for kernel in distinct.values()
    )
    return sorted(listed, key=lambda kernel: kernel.place)


def _definition(kernel: Explanation) -> tuple[str, str, int]:
    return kernel.name, os.path.realpath(kernel.place.file), kernel.place.line


def summary_of(kernels: Sequence[Explanation], result: Result) -> str:
    """Kernels are counted as linting counts them, so several builds of one count once."""
    shown = set(map(_definition, kernels))
    reports = (
        each for each in result.kernels if (each.name, os.path.realpath(each.file), each.line) in shown
    )
    coverage = coverage_of(replace(result, kernels=tuple(reports)))
    count, partial = coverage["kernels"], coverage["partial_kernels"]
    asides = [f"{len(kernels)} builds"] * (len(kernels) > count) + [f"{partial} incomplete"] * (partial > 0)
    aside = f" ({', '.join(asides)})" if asides else ""
    return f"{counted(count, 'kernel')}{aside} in {counted(len(result.files), 'file')}"


def owners_of_findings(
    kernels: Sequence[Explanation], result: Result, files: Sequence[Checked]
) -> dict[Diagnostic, list[int]]:
    """For each finding, the indices of the kernels that it was found in.

    A finding of the result names only one kernel, so this looks at each file's findings before folding.
    """
    real = cache(os.path.realpath)

    def fault(found: Diagnostic) -> tuple[object, ...]:
        return found.rule, replace(found.place, file=real(found.place.file))

    by_program: dict[str, list[int]] = {}
    for index, kernel in enumerate(kernels):
        for program in kernel.programs:
            by_program.setdefault(program, []).append(index)
    owners: dict[tuple[object, ...], set[int]] = {}
    for file in files:
        candidates = {index: kernels[index] for index in by_program.get(file.path, ())}
        for found in file.diagnostics:
            owners.setdefault(fault(found), set()).update(_owners(found, candidates))
    return {found: sorted(owners.get(fault(found), ())) for found in result.diagnostics}


def _owners(found: Diagnostic, kernels: dict[int, Explanation]) -> list[int]:
    named = [index for index, kernel in kernels.items() if found.kernel in (None, kernel.name)]
    reaching = [index for index in named if any(holds(at, found.place) for at in kernels[index].functions)]
    owners = reaching or (named if found.kernel else [])
    return [index for index in owners if _names_build(found, kernels[index])] or owners


def _names_build(found: Diagnostic, kernel: Explanation) -> bool:
    """A finding that only some sets of defines lead to ends by saying which."""
    options = " ".join(f"-D {define}" for define in kernel.defines) or "the empty set of defines"
    return found.message.endswith(f"(with {options})")


def holds(function: Place, place: Place) -> bool:
    return function.file == place.file and function.line <= place.line <= function.end_line
