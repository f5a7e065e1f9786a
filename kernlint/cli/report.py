"""Show what each kernel uses on each GPU, what limits its occupancy, and where its registers go."""

from __future__ import annotations

import argparse
import os
import sys
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

from kernlint.cli import arguments
from kernlint.config.project import Project, split_names
from kernlint.engine.failures import describe
from kernlint.engine.fold import Checked
from kernlint.engine.lines import SourceLines
from kernlint.engine.lint import lint_file
from kernlint.engine.reports import kernel_versions
from kernlint.engine.settings import Settings
from kernlint.files import write_atomically
from kernlint.grammar.parser import HeaderCache
from kernlint.limits import LimitError
from kernlint.options import UsageError
from kernlint.output.progress import Progress
from kernlint.output.terminal import printable, wants_colour
from kernlint.output.text import format_findings
from kernlint.project.discovery import find_files
from kernlint.project.notices import check_stated_facts
from kernlint.project.run import result_for, without_fragments
from kernlint.report.contents import distinct_kernels, owners_of_findings, summary_of
from kernlint.report.explanation import Explanation, explain
from kernlint.report.text import format_report
from kernlint.result import Result
from kernlint.rules.base import ProgramContext
from kernlint.wording import suggestion

# The findings that say a figure is missing or cannot be trusted.
_READING = ("syntax-error", "missing-include", "analysis-incomplete", "internal-error", "invalid-comment")


def main(argv: list[str]) -> int:
    args = _parser().parse_intermixed_args(argv)
    if (
        args.html is not None
        and not args.html.lower().endswith((".html", ".htm"))
        and os.path.isfile(args.html)
    ):
        raise UsageError(f"--html would overwrite {args.html}; name the page first, as in --html report.html")
    project = Project(arguments.overrides_of(args))
    analysis = _Analysis(project, args)
    files = find_files(project, args.paths)
    with Progress(len(files), "Analysing") as progress:
        for file in files:
            analysis.add(file)
            progress.advance(file)
    checked = without_fragments(analysis.checked)
    check_stated_facts(project, checked)
    result = result_for(project, checked)
    every = distinct_kernels(kernel for file in checked for kernel in analysis.kernels.get(file.path, ()))
    kernels = _chosen(every, args.kernel)

    gaps = replace(result, diagnostics=tuple(found for found in result.diagnostics if found.rule in _READING))
    sys.stderr.write(format_findings(gaps, wants_colour(sys.stderr), analysis.texts))
    for failure in analysis.failures:
        print(f"kernlint: error: {printable(failure)}", file=sys.stderr)
    lines = SourceLines(analysis.texts)
    if args.html is not None:
        _write_page(args.html, kernels, result, checked, lines, narrowed=bool(args.kernel))
    else:
        sys.stdout.write(format_report(kernels, lines if args.source else None, wants_colour(sys.stdout)))
        print(summary_of(kernels, result))
    if analysis.failures or any(found.rule == "internal-error" for found in gaps.diagnostics):
        return 2
    return int(any(found.severity != "note" for found in gaps.diagnostics))


def _parser() -> argparse.ArgumentParser:
    parser = arguments.new_parser("report", __doc__)
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files and folders; - is standard input (default: .)")
    add("--kernel", action="append", metavar="NAME", help="only these kernels; repeat it, or use commas or *")
    add(
        "--source",
        action="store_true",
        help="print each kernel's source with the live registers of each line",
    )
    add("--html", metavar="FILE", help="write one self-contained page, with charts and the findings")
    arguments.add_source_options(parser)
    arguments.add_rule_options(parser)
    return parser


class _Analysis:
    """The findings and the explanations of some files, from one analysis of each."""

    def __init__(self, project: Project, args: argparse.Namespace) -> None:
        self.checked: list[Checked] = []
        self.kernels: dict[str, list[Explanation]] = {}  # by the linted file
        self.texts: dict[str, str] = {}
        self.failures: list[str] = []
        self._project, self._args = project, args
        self._headers = HeaderCache()

    def add(self, file: str) -> None:
        try:
            path, text = arguments.read_input(file, self._args)
        except (OSError, LimitError) as error:
            self.failures.append(f"{file}: cannot be read: {getattr(error, 'strerror', None) or error}")
            return
        self.texts[path] = text
        self._project.check_once(self._project.config_for(path))
        settings = self._settings(path)
        checked = lint_file(path, text, settings, self._headers, partial(self._explain, path, settings))
        self.checked.append(checked._replace(inputs=dict.fromkeys(checked.inputs)))

    def _explain(self, path: str, settings: Settings, contexts: list[ProgramContext]) -> None:
        for versions in kernel_versions(contexts):
            try:
                self.kernels.setdefault(path, []).append(explain(versions, settings, path))
            except Exception as error:  # spare the other kernels
                name, place = versions[0].kernel.name, versions[0].place
                self.failures.append(f"{place.file}: `{name}` could not be explained: {describe(error)}")

    def _settings(self, path: str) -> Settings:
        """The text report shows only the findings about reading, so it runs no other rule."""
        settings = self._project.settings_for(path)
        return settings if self._args.html is not None else settings._replace(select=("Reading",))


def _chosen(kernels: list[Explanation], patterns: list[str] | None) -> list[Explanation]:
    wanted = split_names(patterns or ["*"])
    names = [kernel.name for kernel in kernels]
    for pattern in wanted if patterns else ():
        if not any(fnmatchcase(name, pattern) for name in names):
            advice = suggestion(pattern, names, "leave out --kernel to see them all")
            raise UsageError(f"no kernel is named `{pattern}`; {advice}")
    return [kernel for kernel in kernels if any(fnmatchcase(kernel.name, each) for each in wanted)]


def _write_page(
    path: str,
    kernels: list[Explanation],
    result: Result,
    checked: list[Checked],
    lines: SourceLines,
    *,
    narrowed: bool,
) -> None:
    from kernlint.report.html import format_html

    findings = owners_of_findings(kernels, result, checked)
    if narrowed:
        findings = {found: owners for found, owners in findings.items() if owners or found.kernel is None}
    try:
        write_atomically(path, format_html(kernels, findings, result, lines).encode())
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from None
    print(f"Wrote {printable(path)}: {summary_of(kernels, result)}")
