"""Show how each kernel's resources and occupancy have changed since a git revision.

The work tree is compared with REV, and is never touched. A regression is a fall in occupancy; registers,
local memory, scratch or FCStacks that grew by more than the tolerance; or a kernel that can no longer be
analysed.
"""

from __future__ import annotations

import math
import sys

from kernlint.cli.arguments import add_source_options, checked, new_parser, overrides_of
from kernlint.diff.compare import DEFAULT_TOLERANCE, compare
from kernlint.diff.output import format_diff_json, format_diff_markdown, format_diff_text
from kernlint.options import UsageError
from kernlint.output.terminal import wants_colour
from kernlint.project.discovery import STDIN


def main(argv: list[str]) -> int:
    parser = new_parser("diff", __doc__, usage="%(prog)s [options] REV [PATH ...]")
    parser.add_argument("revision", metavar="REV", help="a branch, tag or commit, such as main or HEAD~1")
    parser.add_argument("paths", nargs="*", default=[], metavar="PATH", help="files and folders (default: .)")
    parser.add_argument("--format", choices=("text", "json", "markdown"), default="text")
    parser.add_argument("--fail-on-regression", action="store_true", help="exit with 1 if there is one")
    parser.add_argument(
        "--tolerance",
        type=checked(_percentage),
        default=DEFAULT_TOLERANCE,
        metavar="PERCENT",
        help=f"how much a resource may grow before that is a regression (default: {DEFAULT_TOLERANCE:g})",
    )
    parser.add_argument("--no-cache", action="store_true", help="do not use the results that linting cached")
    add_source_options(parser)
    args = parser.parse_intermixed_args(argv)
    if STDIN in args.paths or args.stdin_filename:
        raise UsageError("`kernlint diff` compares files, and cannot read standard input")

    comparison = compare(args.revision, args.paths, overrides_of(args), args.tolerance, not args.no_cache)
    if args.format == "json":
        sys.stdout.write(format_diff_json(comparison))
    elif args.format == "markdown":
        sys.stdout.write(format_diff_markdown(comparison))
    else:
        sys.stdout.write(format_diff_text(comparison, wants_colour(sys.stdout)))
    return 2 if comparison.crashed else int(args.fail_on_regression and comparison.regressions > 0)


def _percentage(text: str) -> float:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise UsageError(f"expected a percentage of 0 or more, such as 10, not `{text}`")
    return value
