"""Linting many files: from the cache where it can, the rest here or on other cores.

Nothing that analyses code is imported until a file misses the cache.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from kernlint.config.project import Project
from kernlint.engine.fold import Checked, result_of, with_macros_listed_once
from kernlint.engine.settings import DEFAULT_GPUS
from kernlint.grammar.source import read_source
from kernlint.limits import LimitError
from kernlint.output.progress import Progress
from kernlint.project.baseline import without_accepted
from kernlint.project.cache import ResultCache
from kernlint.result import Diagnostic, Place, Result

if TYPE_CHECKING:
    from kernlint.grammar.parser import HeaderCache


IDLE_HEADER_BYTES = 1 << 20  # of headers that are kept although the last file did not use them
_FRAGMENT_SIGNS = ("syntax-error", "missing-include", "no-kernel", "undeclared-name", "type-error")


def lint_text(
    project: Project,
    path: str,
    text: str,
    headers: HeaderCache | None = None,
    kept: MutableMapping[str, str] | None = None,
    on_build_errors: Callable[[Checked], None] | None = None,
) -> Checked:
    """Lint `text` as the file at `path`. The last arguments are those of `lint_file`."""
    from kernlint.engine.lint import lint_file

    project.check_once(project.config_for(path))
    return lint_file(
        path, text, project.settings_for(path), headers, kept=kept, on_build_errors=on_build_errors
    )


def result_for(project: Project, files: Sequence[Checked]) -> Result:
    """All that was found, accepted or not."""
    return result_of(files, _gpus_of(project, files))


def new_findings(
    project: Project, files: Sequence[Checked], texts: Mapping[str, str] | None = None
) -> tuple[Result, int]:
    """What the baseline does not accept, and how many faults it does. `texts` holds unsaved sources."""
    accepted = 0

    def unaccepted(faults: Result) -> Result:
        nonlocal accepted
        left = without_accepted(project, faults, texts)
        accepted = len(faults.diagnostics) - len(left.diagnostics)
        return _without_fixes_to_excluded(project, left)

    return with_macros_listed_once(result_of(files, _gpus_of(project, files), unaccepted), files), accepted


def without_fragments(files: list[Checked]) -> list[Checked]:
    """Drop each file that makes no sense alone, and that another of them includes.

    Such a fragment is checked as part of those programs. One with a kernel that they leave out stays.
    """
    real = cache(os.path.realpath)
    doubtful = {real(file.path): file for file in files if not _needs_own_check(file)}
    includers: dict[str, list[Checked]] = {}
    for file in files if doubtful else ():
        for name in {real(name) for name in file.inputs} & doubtful.keys() - {real(file.path)}:
            if real(file.path) not in map(
                real, doubtful[name].inputs
            ):  # of two that include each other, both stay
                includers.setdefault(name, []).append(file)

    def is_fragment(file: Checked) -> bool:
        programs = includers.get(real(file.path), [])
        seen = {(real(each.file), each.line) for program in programs for each in program.kernels}
        return bool(programs) and all((real(each.file), each.line) in seen for each in file.kernels)

    return [file for file in files if not is_fragment(file)]


def _needs_own_check(file: Checked) -> bool:
    """Whether linting the file alone says something true, even if another file includes it."""
    if any(found.rule == "unreadable-file" for found in file.diagnostics):
        return True  # an includer only sought it
    if file.broken_functions:
        return True  # an includer parses only the functions that it calls, so it could miss the error
    broken = any(found.rule in _FRAGMENT_SIGNS for found in file.diagnostics)
    return not broken and not file.missing_macros and all(kernel.complete for kernel in file.kernels)


def _without_fixes_to_excluded(project: Project, result: Result) -> Result:
    """An excluded file may be read as a header or through a link, but is edited only if the user names it."""

    @cache
    def is_protected(file: str) -> bool:
        return (
            file not in result.files if project.excludes(file) else project.excludes(os.path.realpath(file))
        )

    def stripped(found: Diagnostic) -> Diagnostic:
        edits = found.fix.edits if found.fix else ()
        return replace(found, fix=None) if any(is_protected(edit.place.file) for edit in edits) else found

    return replace(result, diagnostics=tuple(map(stripped, result.diagnostics)))


def _gpus_of(project: Project, files: Sequence[Checked]) -> tuple[str, ...]:
    gpus = [gpu for path in sorted(file.path for file in files) for gpu in project.settings_for(path).gpus]
    return tuple(dict.fromkeys(gpus)) or project.overrides.gpus or DEFAULT_GPUS


class Run:
    """`jobs` is the number of processes; 0 chooses it by the amount of work."""

    def __init__(self, project: Project, *, cache: bool, jobs: int = 1, progress: bool = False) -> None:
        self._project = project
        self._cached, self._jobs, self._progress = cache, jobs, progress

    def check(self, files: Sequence[str], texts: Mapping[str, str] | None = None) -> list[Checked]:
        """`texts` holds the sources and headers to use in place of those on disk. Results keep no text."""
        texts = texts or {}
        cache = ResultCache(self._project) if self._cached else None
        hits = (cache.load(file) for file in files if cache and file not in texts)
        found = {hit.path: hit for hit in hits if hit and texts.keys().isdisjoint(hit.inputs)}
        missed = [file for file in files if file not in found]
        if missed:
            with Progress(len(missed), "Linting", self._progress) as progress:
                for checked in self._lint(missed, texts, cache):
                    found[checked.path] = checked
                    progress.advance(checked.path)
        return without_fragments([found[file] for file in files])

    def _lint(
        self, files: list[str], texts: Mapping[str, str], cache: ResultCache | None
    ) -> Iterator[Checked]:
        from kernlint.grammar.parser import HeaderCache
        from kernlint.project.workers import spread

        project = self._project
        headers = HeaderCache(overlay=dict(texts))
        held: dict[str, int] = {}  # the sizes of the headers in it
        for file in files:
            project.check_once(project.config_for(file))

        def lint(path: str) -> Checked:
            nonlocal headers, held
            try:
                text = texts[path] if path in texts else read_source(path)
            except (OSError, LimitError) as error:
                return Checked(path, (_unreadable(path, error),), (), {})
            kept = cache.kernels_of(path) if cache else None
            checked = lint_text(project, path, text, headers, kept)
            if cache and kept is not None and texts.keys().isdisjoint(checked.inputs):
                cache.store(checked, kept)
            used = {name: len(header) for name, header in checked.inputs.items() if header and name != path}
            held |= used
            if sum(held.values()) - sum(used.values()) > IDLE_HEADER_BYTES:
                headers, held = HeaderCache(overlay=dict(texts)), {}
            return checked._replace(inputs=dict.fromkeys(checked.inputs))

        return spread(lint, files, self._jobs)


def _unreadable(path: str, error: Exception) -> Diagnostic:
    too_large = isinstance(error, LimitError)
    return Diagnostic(
        rule="analysis-incomplete" if too_large else "unreadable-file",
        severity="warning" if too_large else "error",
        message=f"cannot be read: {getattr(error, 'strerror', None) or error}",
        help="split the file, or exclude it" if too_large else None,
        place=Place(path, 1, 1, 1, 1),
        kernel=None,
        gpus=(),
    )
