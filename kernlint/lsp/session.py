"""Linting the files that an editor has open, and knowing when their results go stale.

Each result remembers the files that it rests on: headers, configuration, baseline and calibration, the absent
ones too. An open one is known by its text, any other by a stamp taken before it was read. Polling those few
stamps works in every editor, which the protocol's file watchers do not.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from kernlint.config.file import Disk
from kernlint.config.project import Overrides, Project
from kernlint.engine.checker import internal_error
from kernlint.engine.edited import EditedFiles
from kernlint.engine.failures import describe
from kernlint.engine.fold import Checked, result_of
from kernlint.grammar.embedded import PYTHON_SUFFIXES
from kernlint.grammar.preprocess.scan import ScannedFile
from kernlint.limits import FILE_BYTES
from kernlint.options import UsageError
from kernlint.project.discovery import is_linted
from kernlint.project.run import lint_text, new_findings
from kernlint.result import Diagnostic, KernelReport, Place

CONFIGURATION = "configuration"  # stands for the rule in the finding that reports wrong settings
_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".clh", ".inc")

Stamp = str | tuple[int, ...] | None
Texts = Mapping[str, str]  # the open files, by real path


class Linted(NamedTuple):
    """One open file's findings, after the baseline."""

    checked: Checked
    stamps: dict[str, Stamp]

    def is_stale(self, texts: Texts) -> bool:
        return any(_stamp(path, texts) != stamp for path, stamp in self.stamps.items())

    def rests_on(self, real_path: str) -> bool:
        return real_path in map(os.path.realpath, self.stamps)


def failed(path: str, texts: Texts, why: str) -> Linted:
    """A finding at the top of the file, so that it does not look clean."""
    found = internal_error(why, Place(path, 1, 1, 2, 1), None, ())
    return Linted(Checked(path, (found,), (), {}), {path: _stamp(path, texts)})


def _stamp(path: str, texts: Texts) -> Stamp:
    # Most are absent configuration files, and resolving a path is slow.
    may_be_open = os.path.lexists(path) or os.path.basename(path) in map(os.path.basename, texts)
    if may_be_open and (real := os.path.realpath(path)) in texts:
        return texts[real]
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


class _WatchedFiles(Disk, EditedFiles):
    """Stamps every file that a run looks for. Headers outlive the run, and may be unsaved."""

    texts: Texts
    stamps: dict[str, Stamp]

    def watch(self, path: str) -> None:
        self.stamps.setdefault(path, _stamp(path, self.texts))

    def exists(self, path: str) -> bool:
        self.watch(path)
        return super().exists(path)

    def read(self, path: str) -> str:
        self.watch(path)
        text = self.texts.get(os.path.realpath(path))
        return super().read(path) if text is None else text.removeprefix("\ufeff")

    def header(self, path: str) -> ScannedFile:
        self.overlay = {path: self.read(path)}
        return super().header(path)


class Session:
    """Lints one file at a time, on any thread."""

    def __init__(self, overrides: Overrides) -> None:
        self._overrides = overrides
        self._files = _WatchedFiles()

    def lint(
        self,
        path: str,
        language: str,
        texts: Texts,
        kept: MutableMapping[str, str] | None = None,
        on_build_errors: Callable[[Linted], None] | None = None,
    ) -> Linted:
        """A failure becomes a finding. The last arguments are those of `lint_file`."""
        self._files.texts, self._files.stamps = texts, {}
        for closed in [each for each in self._files.checkers if os.path.realpath(each) not in texts]:
            self._files.close(closed)
        try:
            checked = self._check(path, language, kept, on_build_errors)
        except UsageError as error:
            checked = Checked(
                path, (_not_checked(CONFIGURATION, str(error), Place(path, 1, 1, 2, 1)),), (), {}
            )
        except Exception as error:
            checked = failed(path, texts, describe(error)).checked
        return Linted(checked, self._files.stamps)

    def _check(
        self,
        path: str,
        language: str,
        kept: MutableMapping[str, str] | None,
        on_build_errors: Callable[[Linted], None] | None,
    ) -> Checked:
        text = self._files.read(path)
        project = Project(self._overrides, self._files)
        if not _is_program(project, path, language):
            return Checked(path, (), (), {})
        if len(text) > FILE_BYTES:
            why = f"it is larger than the limit of {FILE_BYTES >> 20} MiB"
            return Checked(path, (_not_checked("analysis-incomplete", why, Place(path, 1, 1, 1, 1)),), (), {})
        for stored in (
            project.baseline_for(path),
            project.calibration_for(path),
            project.recording_for(path),
        ):
            self._files.watch(stored)
        if not path.endswith(PYTHON_SUFFIXES):
            self._files.edit(path, text)
        errors: list[Diagnostic] = []

        def unaccepted(checked: Checked) -> Checked:
            read = {file: content for file, content in checked.inputs.items() if content is not None}
            left = new_findings(project, [checked], read)[0]
            return Checked(path, left.diagnostics, left.kernels, {})

        def show(checked: Checked) -> None:
            errors.extend(checked.diagnostics)
            if on_build_errors:
                so_far = checked._replace(diagnostics=tuple(errors))
                on_build_errors(Linted(unaccepted(so_far) if errors else so_far._replace(inputs={}), {}))

        return unaccepted(lint_text(project, path, text, self._files, kept, show))


def _is_program(project: Project, path: str, language: str) -> bool:
    """A header is checked through the open files that include it, since alone it may not compile."""
    if is_linted(project, path):
        return True
    if (recording := project.recording_of(path)) and recording.has_piece(path):
        return not project.excludes(path)
    named = path.endswith(".py") or (language.startswith("opencl") and not path.endswith(_HEADER_SUFFIXES))
    return named and not project.excludes(path)


def _not_checked(rule: str, why: str, place: Place) -> Diagnostic:
    message = f"this file was not checked: {why}"
    return Diagnostic(
        rule=rule, severity="error", message=message, help=None, place=place, kernel=None, gpus=()
    )


class Overview(NamedTuple):
    """All the open files' results, folded, by the real path of the file that each stands in."""

    diagnostics: dict[str, list[Diagnostic]]
    kernels: dict[str, list[KernelReport]]


def overview_of(results: list[Linted]) -> Overview:
    result = result_of([each.checked for each in results], ())
    overview, real = Overview({}, {}), cache(os.path.realpath)
    for found in result.diagnostics:
        overview.diagnostics.setdefault(real(found.place.file), []).append(found)
    for kernel in result.kernels:
        in_file = overview.kernels.setdefault(real(kernel.file), [])
        if all(each.file == kernel.file or replace(each, file=kernel.file) != kernel for each in in_file):
            in_file.append(kernel)  # but not again through a link
    return overview
