"""Reporting a fault once, however many kernels, files, sets of defines and GPUs reach it.

A fault is a rule at a place. Its most severe message leads, and names every GPU on which the fault is that
severe. Messages that say something else, mostly another GPU's numbers, follow as notes at the same place.

Some rules then have all their faults in one kernel, or one file, folded into the first. The baseline must
look before that step, or a new fault would hide behind an accepted one.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from kernlint.result import SEVERITY_RANK, Diagnostic, KernelReport, Place, Related, Result
from kernlint.wording import listed

MOST_NOTES = 8  # that folding adds to one diagnostic
BUILD_RULES = ("syntax-error", "missing-include", "type-error", "undeclared-name")
UNREAD_RULES = ("syntax-error", "missing-include", "analysis-incomplete", "unreadable-file")
_MOST_MACROS = 40


@dataclass(frozen=True)
class FactUse:
    """Whether a statement of the options or the configuration applied to some kernel of a file."""

    statement: str
    problem: str | None  # why it applied to none


class Checked(NamedTuple):
    """What linting one file gave, before it is folded with the others."""

    path: str
    diagnostics: tuple[Diagnostic, ...]
    kernels: tuple[KernelReport, ...]
    inputs: dict[str, str | None]  # every file that was read, with its text; None: sought and absent
    notices: tuple[str, ...] = ()  # about the run, not the code
    once_per_kernel: tuple[str, ...] = ()  # the rules whose repeats are folded
    once_per_file: tuple[str, ...] = ()
    fact_uses: tuple[FactUse, ...] = ()
    missing_macros: tuple[str, ...] = ()
    broken_functions: tuple[str, ...] = ()  # the file's own, whose bodies have a syntax error


def result_of(
    files: Sequence[Checked], gpus: Sequence[str], keep: Callable[[Result], Result] = lambda result: result
) -> Result:
    """The order of `files` does not matter. `keep` may drop faults before their repeats are folded."""
    files = sorted(files, key=lambda file: file.path)
    faults = keep(faults_of(files, gpus))
    owners = {
        (found.rule, found.place, found.kernel): file for file in files[::-1] for found in file.diagnostics
    }
    repeats: dict[object, list[Diagnostic]] = {}
    for number, found in enumerate(faults.diagnostics):
        file = owners[found.rule, found.place, found.kernel]
        scope: object = number
        if found.rule in file.once_per_file:
            scope = found.rule, file.path
        elif found.rule in file.once_per_kernel and found.kernel:
            scope = found.rule, file.path, found.kernel
        repeats.setdefault(scope, []).append(found)
    return replace(faults, diagnostics=_in_order(_fold_repeats(same, gpus) for same in repeats.values()))


def faults_of(files: Sequence[Checked], gpus: Sequence[str]) -> Result:
    """A diagnostic for each rule and place. A kernel is listed for each program that includes it."""
    real = cache(os.path.realpath)
    faults: dict[tuple[object, ...], list[Diagnostic]] = {}
    for file in files:
        for found in file.diagnostics:
            faults.setdefault((found.rule, real(found.place.file), *_span(found.place)), []).append(found)
    return Result(
        diagnostics=_in_order(_fold_fault(same, gpus) for same in faults.values()),
        kernels=tuple(kernel for file in files for kernel in file.kernels),
        files=tuple(file.path for file in files),
        gpus=tuple(gpus),
        unread_files=tuple(file.path for file in files if any(map(is_unread, file.diagnostics))),
    )


def is_unread(found: Diagnostic) -> bool:
    """Whether the finding says that some code could not be read, rather than that one check gave up."""
    return found.rule in UNREAD_RULES and (found.rule != "analysis-incomplete" or found.kernel is None)


def with_macros_listed_once(result: Result, files: Sequence[Checked]) -> Result:
    """One finding for the macros that several files lack, since one remedy serves them all."""
    notes = [found for found in result.diagnostics if found.rule == "undefined-macro"]
    places = {found.place for found in notes}
    lacking = [
        file
        for file in files
        if any(found.place in places and found.rule == "undefined-macro" for found in file.diagnostics)
    ]
    if len(notes) < 2 or len(lacking) < 2:
        return result
    needs = {
        found.place: file.missing_macros
        for file in lacking
        for found in file.diagnostics
        if found.rule == "undefined-macro"
    }
    names = [
        name for name, _ in Counter(name for file in lacking for name in file.missing_macros).most_common()
    ]

    def quoted(names: Sequence[str], most: int) -> str:
        return listed([f"`{name}`" for name in names], most) or "the host's macros"

    lead = max(notes, key=_rank)
    folded = replace(
        lead,
        message=f"{len(lacking)} files use names that are not defined, so what depends on them is unknown: "
        + quoted(names, _MOST_MACROS),
        help="run your program once as `kernlint record -- COMMAND`, to learn what the host defines; "
        "or give them with `-D`, or `defines` in kernlint.toml",
        related=tuple(
            Related(each.place, f"needs {quoted(needs.get(each.place, ()), 3)}")
            for each in notes
            if each is not lead
        ),
        gpus=_gpus_of(notes, lead, result.gpus),
    )
    others = (found for found in result.diagnostics if found.rule != "undefined-macro")
    return replace(result, diagnostics=_in_order([*others, folded]))


def _in_order(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    return tuple(sorted(diagnostics, key=lambda found: (found.place, found.rule)))


def _fold_fault(same: Sequence[Diagnostic], order: Sequence[str]) -> Diagnostic:
    """One diagnostic for those of one rule at one place."""
    if len(same) == 1:
        return same[0]
    lead = max(same, key=_rank)
    notes: list[Related] = []
    said, covered = {lead.message}, set(lead.gpus)
    for other in same:
        if other.message not in said and (other.kernel == lead.kernel or not covered.issuperset(other.gpus)):
            lesser = "" if other.severity == lead.severity else f"({other.severity}) "
            advice = f"; {other.help}" if other.help and other.help != lead.help else ""
            notes.append(Related(lead.place, lesser + other.message + advice))
            said.add(other.message)
        covered.update(other.gpus)
    notes = _shortened(notes, lead.place)
    others = dict.fromkeys(other.kernel for other in same if other.kernel != lead.kernel)
    if kernels := [f"`{name}`" for name in others if name]:
        notes.append(Related(lead.place, f"also found in {listed(kernels, most=4)}"))
    fix = lead.fix if all(other.fix == lead.fix for other in same) else None
    return replace(lead, gpus=_gpus_of(same, lead, order), related=(*notes, *lead.related), fix=fix)


def _fold_repeats(faults: Sequence[Diagnostic], order: Sequence[str]) -> Diagnostic:
    """The other places become notes."""
    if len(faults) == 1:
        return faults[0]
    lead = max(faults, key=_rank)
    later = [Related(fault.place, f"also here: {fault.message}") for fault in faults if fault is not lead]
    fixes = [fault.fix for fault in faults if fault.fix and lead.fix and fault.fix.safe == lead.fix.safe]
    edits = tuple(dict.fromkeys(edit for fix in fixes for edit in fix.edits))
    return replace(
        lead,
        gpus=_gpus_of(faults, lead, order),
        related=(*lead.related, *_shortened(later, lead.place)),
        fix=replace(lead.fix, edits=edits) if lead.fix else None,
    )


def _span(place: Place) -> tuple[int, int, int, int]:
    return place.line, place.column, place.end_line, place.end_column


def _rank(diagnostic: Diagnostic) -> int:
    return SEVERITY_RANK[diagnostic.severity]


def _gpus_of(found: Iterable[Diagnostic], lead: Diagnostic, order: Sequence[str]) -> tuple[str, ...]:
    names = dict.fromkeys(name for other in found if other.severity == lead.severity for name in other.gpus)
    return tuple(sorted(names, key=lambda name: order.index(name) if name in order else len(order)))


def _shortened(notes: list[Related], place: Place) -> list[Related]:
    if len(notes) <= MOST_NOTES + 1:
        return notes
    return [*notes[:MOST_NOTES], Related(place, f"and {len(notes) - MOST_NOTES} more like it")]
