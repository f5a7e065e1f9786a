"""Proving that a safe fix is safe, before anyone is offered it.

The fix is applied to a copy of the text, which is parsed and lowered again under every build and GPU.
It must give the same IR and no new problem. Otherwise the finding is reported without a fix.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from kernlint.engine.analyse import checked_programs
from kernlint.engine.edits import Document
from kernlint.engine.failures import LIMITS
from kernlint.engine.programs import FilePrograms
from kernlint.engine.settings import Settings
from kernlint.grammar.parser import HeaderCache
from kernlint.ir.nodes import Kernel
from kernlint.ir.printer import print_kernel
from kernlint.ir.program import with_kernels
from kernlint.result import Diagnostic, Fix

MOST_PROVED = 20  # in one file, since each costs a parse; `--fix` reaches the others in later rounds


def with_proved_fixes(
    found: Sequence[Diagnostic], path: str, inputs: Mapping[str, str | None], settings: Settings
) -> tuple[Diagnostic, ...]:
    """`inputs` has the text of the file at `path` and of all that it includes. Use `run_deep`."""
    texts = {name: text for name, text in inputs.items() if text is not None}
    original = cache(lambda: _meaning(path, texts, settings))

    def is_proved(fix: Fix) -> bool:
        edited = dict(texts)
        for file in {edit.place.file for edit in fix.edits}:
            document = Document(texts.get(file, ""))
            splices = document.splices(file, (edit for edit in fix.edits if edit.place.file == file))
            if not splices:
                return False
            edited[file] = document.spliced(splices)
        try:
            return _meaning(path, edited, settings) == original()
        except LIMITS:
            return False

    safe = list(dict.fromkeys(each.fix for each in found if each.fix and each.fix.safe))
    refused = {fix for number, fix in enumerate(safe) if number >= MOST_PROVED or not is_proved(fix)}
    return tuple(replace(each, fix=None) if each.fix in refused else each for each in found)


def _meaning(path: str, texts: Mapping[str, str], settings: Settings) -> list[object]:
    """What each of the file's programs computes, in a form that has no line numbers."""
    headers = HeaderCache(overlay=texts)
    return [
        (sorted(problem.rule for problem in program.problems), list(map(_described, program.kernels)))
        for each in FilePrograms(path, texts[path], settings, headers)
        for checked, _, _ in checked_programs(each.source, each.settings, each.headers)
        for program in [with_kernels(checked)]
    ]


def _described(kernel: Kernel) -> object:
    buffers = sorted((each.name, each.space, each.type.size or 0, each.align) for each in kernel.buffers)
    return print_kernel(kernel), buffers, kernel.analysed, sorted(kernel.unknown_names)
