"""Find faults and wasted resources in OpenCL C, with no GPU, driver or compiler."""

from __future__ import annotations

import argparse
import os
import sys
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import TextIO

from kernlint.cli import COMMANDS, arguments
from kernlint.config.file import FAIL_LEVELS
from kernlint.config.project import Project
from kernlint.engine.fold import Checked, is_unread
from kernlint.grammar.source import decode_source
from kernlint.options import UsageError
from kernlint.output.terminal import printable, wants_colour
from kernlint.project import baseline
from kernlint.project.discovery import STDIN, discover
from kernlint.project.notices import check_stated_facts, unused_facts, unused_tables
from kernlint.project.run import Run, new_findings, result_for
from kernlint.result import Result
from kernlint.version import __version__
from kernlint.wording import counted, listed, suggestion

EPILOG = """\
other commands (kernlint COMMAND --help):
{commands}

examples:
  kernlint src/
  kernlint --gpu rtx3090,gfx1100 --local-size 16,16 -D TILE=16 blur.cl

exit status: 0 clean, 1 findings at or above --fail-on, 2 wrong usage, an unreadable file or an internal error
"""


def main(argv: list[str]) -> int:
    args = _parser().parse_intermixed_args(argv)
    project = Project(arguments.overrides_of(args)._replace(prints_figures=args.format == "json"))
    linter = _Linter(project, args)
    if args.update_baseline:
        return _update_baseline(linter)
    stream, failed = sys.stdout, False
    if args.fix or args.unsafe_fixes:
        result, failed = linter.fix(unsafe=args.unsafe_fixes)
        stream = sys.stderr if linter.texts else stream  # the fixed text takes standard output
    else:
        result = linter.lint()
    for notice in linter.notices:
        _say(f"note: {notice}")
    _report_unread(result, linter)
    fails = _fails(result, project, args.fail_on)
    if (
        linter.partial
        and not fails
        and (args.fail_on or project.config_for(result.files[0]).fail_on) != "never"
    ):
        names = listed(list(dict.fromkeys(linter.partial)), 5)
        _say(f"error: --strict fails, since {names} could be analysed only in part")
        fails = True
    stream.write(_formatted(result, args.format, linter, stream))
    return 2 if failed or _run_failed(result) else int(fails)


def _parser() -> argparse.ArgumentParser:
    commands = "\n".join(f"  {name:11}{purpose}" for name, purpose in COMMANDS.items())
    usage = "kernlint [options] [PATH ...]\n       kernlint COMMAND ..."
    parser = arguments.new_parser("", __doc__, usage=usage, epilog=EPILOG.format(commands=commands))
    paths_help = "files, and folders of *.cl, *.opencl, *.ocl and *.clc; - is standard input (default: .)"
    parser.add_argument("paths", nargs="*", metavar="PATH", help=paths_help)
    parser.add_argument("--version", action="version", version=f"kernlint {__version__}")
    parser.add_argument("--format", choices=("text", "json", "sarif", "github"), default="text")
    parser.add_argument("--fix", action="store_true", help="apply the fixes that cannot change a result")
    parser.add_argument("--unsafe-fixes", action="store_true", help="also apply those that may change it")
    affected_help = "take PATHs as changed: lint them and the files that include them, unless excluded"
    parser.add_argument("--affected", action="store_true", help=affected_help)
    headers_help = "with --affected: also lint changed C and C++ headers whose strings hold kernels"
    parser.add_argument("--host-headers", action="store_true", help=headers_help)
    parser.add_argument("--no-cache", action="store_true", help="neither read nor write cached results")
    parser.add_argument(
        "--jobs", type=int, default=0, metavar="N", help="processes (default: chosen by the amount of work)"
    )
    arguments.add_source_options(parser)
    rules = arguments.add_rule_options(parser)
    rules.add_argument(
        "--fail-on", choices=FAIL_LEVELS, help="the lowest severity that fails the run (default: warning)"
    )
    rules.add_argument(
        "--baseline", metavar="FILE", help="accepted findings (default: kernlint-baseline.json)"
    )
    choice = rules.add_mutually_exclusive_group()
    choice.add_argument(
        "--update-baseline", action="store_true", help="accept today's findings in these files"
    )
    choice.add_argument("--no-baseline", action="store_true", help="show the accepted findings too")
    return parser


class _Linter:
    """The files of one command, which `--fix` lints more than once."""

    def __init__(self, project: Project, args: argparse.Namespace) -> None:
        self.project = project
        self.texts: dict[str, str] = {}
        self.accepted = 0
        self.unread: list[str] = []  # the files whose reading errors the baseline hides
        self.links: list[str] = []
        self.partial: list[str] = []  # the kernels that fail `--strict`
        self.notices: list[str] = []
        self._run = Run(project, cache=not args.no_cache, jobs=max(0, args.jobs), progress=True)
        self._keep: Callable[[Checked], bool] = lambda _: True
        paths = args.paths or ([STDIN] if args.stdin_filename else [])
        _check_usage(paths, args)
        self._walked = None if args.affected else paths
        if args.affected:
            from kernlint.project.affected import Change

            change = Change(project, paths, host_headers=args.host_headers)
            self.files, self._keep = change.candidates(), change.affects
        else:
            self.files, self.links = discover(project, paths)
            if not self.files:
                project.check_once(project.config_in(os.curdir))
        if STDIN in self.files:
            name, data = args.stdin_filename or arguments.STDIN_NAME, arguments.read_stdin()
            self._mark = "\ufeff" if data.startswith(BOM_UTF8) else ""
            self.texts[name] = decode_source(data)
            self.files = [*(file for file in self.files if file not in (STDIN, name)), name]

    def check(self, texts: dict[str, str]) -> list[Checked]:
        checked = list(filter(self._keep, self._run.check(self.files, texts)))
        self.notices = sorted({notice for each in checked for notice in each.notices})
        if self._walked is not None:
            check_stated_facts(self.project, checked)
            self.notices += [*unused_tables(self.project, self._walked, checked), *unused_facts(checked)]
        self.notices += (
            f"{link} is a link to a folder, so it was passed over; name it to lint it" for link in self.links
        )
        strict = (each for each in checked if self.project.settings_for(each.path).strict)
        self.partial = [
            f"`{kernel.name}`"
            for each in strict
            for kernel in each.kernels
            if not kernel.complete or kernel.gave_up
        ]
        return checked

    def lint(self, unsaved: dict[str, str] | None = None) -> Result:
        texts = self.texts | (unsaved or {})
        checked = self.check(texts)
        result, self.accepted = new_findings(self.project, checked, texts)
        shown = {(found.rule, found.place) for found in result.diagnostics}
        self.unread = [
            each.path
            for each in checked
            if each.path in result.unread_files
            and not any(is_unread(found) and (found.rule, found.place) in shown for found in each.diagnostics)
        ]
        return result

    def fix(self, unsafe: bool) -> tuple[Result, bool]:
        """Returns the findings that are left, and whether some file could not be fixed."""
        from kernlint.fix.apply import fix_files, fix_text

        if self.texts:
            (name,) = self.texts
            fixed, outcome = fix_text(
                self._mark + self.texts[name], name, lambda text: self.lint({name: text}), unsafe=unsafe
            )
            self.texts[name] = fixed.removeprefix("\ufeff")
            sys.stdout.buffer.write(fixed.encode("utf-8", "surrogateescape"))
        else:
            outcome = fix_files(self.lint, unsafe=unsafe)
        sys.stderr.write(outcome.summary())
        return outcome.result, bool(outcome.failures)


def _check_usage(paths: list[str], args: argparse.Namespace) -> None:
    fixing = args.fix or args.unsafe_fixes
    if STDIN in paths and (args.affected or args.update_baseline):
        raise UsageError("--affected and --update-baseline need files, not standard input")
    if STDIN in paths and fixing and len(paths) > 1:
        raise UsageError(
            "fix standard input in a run of its own, since the fixed text goes to standard output"
        )
    if args.update_baseline and fixing:
        raise UsageError("run --fix first, and --update-baseline afterwards")
    if args.stdin_filename and STDIN not in paths:
        raise UsageError("--stdin-filename names standard input; give - as the path")
    if paths and paths[0].isalpha() and not os.path.lexists(paths[0]):
        if paths[0] in COMMANDS:
            raise UsageError(f"the command comes before its options: write `kernlint {paths[0]} [options]`")
        advice = suggestion(paths[0], COMMANDS, "--help lists the commands; to lint, give paths alone")
        raise UsageError(f"`{paths[0]}` is neither a command nor a path that exists; {advice}")


def _update_baseline(linter: _Linter) -> int:
    checked = linter.check({})
    for path, count in baseline.update(linter.project, checked).items():
        _say(f"{path} accepts {counted(count, 'finding')}")
    result = result_for(linter.project, checked)
    for found in result.diagnostics:
        if found.rule in baseline.NEVER_ACCEPTED:
            _say(f"error: {found.place.file}: {found.message}")
    failed = {found.place.file for found in result.diagnostics if found.rule in baseline.NEVER_ACCEPTED}
    for path in (path for path in result.unread_files if path not in failed):
        _say(f"warning: {path} could not be read in full; the baseline accepts that, so code goes unchecked")
    for notice in linter.notices:
        _say(f"note: {notice}")
    return 2 if failed else 0


def _formatted(result: Result, form: str, linter: _Linter, stream: TextIO) -> str:
    if form == "json":
        from kernlint.output.json import format_json

        return format_json(result)
    if form == "sarif":
        from kernlint.engine.registry import all_rules
        from kernlint.output.sarif import format_sarif

        return format_sarif(result, all_rules())
    if form == "github":
        from kernlint.output.github import format_github

        return format_github(result)
    from kernlint.output.text import format_text

    return format_text(result, wants_colour(stream), linter.texts, linter.accepted, len(linter.links))


def _report_unread(result: Result, linter: _Linter) -> None:
    for found in result.diagnostics:
        if found.rule == "unreadable-file":
            _say(f"error: {found.place.file}: {found.message}")
    if linter.accepted and linter.unread:
        files = listed(linter.unread, 5)
        _say(f"warning: {files} could not be read in full, which the baseline hides; --no-baseline says why")


def _run_failed(result: Result) -> bool:
    return any(found.rule in baseline.NEVER_ACCEPTED for found in result.diagnostics)


def _fails(result: Result, project: Project, level: str | None) -> bool:
    """Without `level`, each finding is judged by the `fail-on` of its own configuration."""
    configs = [project.config_for(file) for file in result.files]
    for found in result.diagnostics:
        own = project.config_for(found.place.file)
        least = (
            level or (own if any(own is config for config in configs) else configs[0]).fail_on or "warning"
        )
        if found.severity in FAIL_LEVELS[: FAIL_LEVELS.index(least) + 1] and least != "never":
            return True
    return False


def _say(message: str) -> None:
    print(f"kernlint: {printable(message)}", file=sys.stderr)
