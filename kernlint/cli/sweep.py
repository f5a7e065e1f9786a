"""Rank the configurations of a tunable kernel, and drop those that fail to build or launch, or have bugs."""

from __future__ import annotations

import argparse
import sys

from kernlint.cli import arguments
from kernlint.config.file import StoredSpace
from kernlint.config.project import Project
from kernlint.engine.gpus import find_gpus
from kernlint.engine.launch import overlay
from kernlint.engine.settings import Settings
from kernlint.limits import LimitError
from kernlint.options import Launch, UsageError
from kernlint.output.terminal import wants_colour
from kernlint.sweep.output import format_json, format_text
from kernlint.sweep.ranking import rank
from kernlint.sweep.space import MOST_CONFIGURATIONS, Configuration, Space, parse_parameter
from kernlint.sweep.trial import Judge
from kernlint.wording import listed

EPILOG = """\
example:
  kernlint sweep gemm.cl --gpu h200 --param TX=8,16,32 --param RX=1,2,4 --where 'TX * RX <= 64' \\
      --local-size TX,8 --global-size n/RX,n --arg n=2048

exit status: 0 some configuration works on each GPU, 1 none does on some GPU, 2 wrong usage
"""


def main(argv: list[str]) -> int:
    args = _parser().parse_intermixed_args(argv)
    project = Project(arguments.overrides_of(args))
    try:
        path, text = arguments.read_input(args.path, args)
    except (OSError, LimitError) as error:
        raise UsageError(f"cannot read {args.path}: {getattr(error, 'strerror', None) or error}") from None
    config = project.config_for(path)
    project.check_once(config)
    stored = _stored_space(config.spaces, args, text)
    settings = project.settings_for(path)
    settings = settings._replace(launch=overlay(stored.launch, settings.launch))
    if len(settings.builds) > 1:
        raise UsageError("a sweep takes one set of defines; turn this file's `define-sets` into parameters")
    gpus = find_gpus(settings.gpus, settings.custom_gpus)
    configurations = _configurations(stored, settings, args)
    kernel = stored.kernel or _only_kernel(Judge(path, text, settings), configurations)

    judge = Judge(path, text, settings._replace(only_kernel=kernel))
    judge.check_usage(configurations)
    ranking = rank(
        judge, kernel, configurations, top=args.top, check_all=args.check_all, jobs=max(0, args.jobs)
    )
    if any(trial.guessed for trial in ranking.trials):
        note = (
            "a loop's length depends on the data or on an argument that --arg does not give, so it is a guess"
        )
        print(f"kernlint: note: {note}", file=sys.stderr)
    if args.format == "json":
        sys.stdout.write(format_json(ranking, gpus))
    else:
        sys.stdout.write(format_text(ranking, gpus, args.top, args.show_dropped, wants_colour(sys.stdout)))
    return int(not all(ranking.order.values()))


def _parser() -> argparse.ArgumentParser:
    def count(text: str) -> int:
        if not text.isdecimal() or len(text) > 9 or not 0 < int(text) <= MOST_CONFIGURATIONS:
            raise argparse.ArgumentTypeError(f"expected a number from 1 to {MOST_CONFIGURATIONS}")
        return int(text)

    parser = arguments.new_parser("sweep", __doc__, epilog=EPILOG)
    add = parser.add_argument
    add("path", metavar="FILE", help="the source; - is standard input")
    add("--kernel", metavar="NAME", help="the kernel to tune (default: the only one)")
    add(
        "--param",
        action="append",
        default=[],
        type=arguments.checked(parse_parameter),
        metavar="NAME=A,B,...",
        help="a macro and the values to try; repeat it",
    )
    where_help = "a condition that a configuration must meet, as in 'TX * TY <= 256'; repeat it"
    add("--where", action="append", default=[], metavar="EXPRESSION", help=where_help)
    add("--sample", type=count, metavar="N", help="rank only N configurations, picked at random")
    add("--top", type=count, default=5, metavar="N", help="show the best N for each GPU (default: 5)")
    add("--show-dropped", action="store_true", help="list every dropped configuration, with the reason")
    add("--check-all", action="store_true", help="run the full checks for races and overruns on all")
    add("--format", choices=("text", "json"), default="text")
    add("--jobs", type=int, default=0, metavar="N", help="processes (default: one for each core)")
    arguments.add_source_options(parser)
    arguments.add_rule_options(parser)
    return parser


def _stored_space(spaces: tuple[StoredSpace, ...], args: argparse.Namespace, text: str) -> StoredSpace:
    """The configuration's space for this kernel. With no `--kernel`, the one that the file names."""
    fitting = [
        each for each in spaces if each.kernel == args.kernel or (not args.kernel and each.kernel in text)
    ]
    if len(fitting) > 1:
        raise UsageError(f"choose {listed([each.kernel for each in fitting], last='or')} with --kernel")
    return fitting[0] if fitting else StoredSpace(args.kernel or "", {}, (), Launch())


def _configurations(stored: StoredSpace, settings: Settings, args: argparse.Namespace) -> list[Configuration]:
    names = [name for name, _ in args.param]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"--param gives `{twice[0]}` twice; list all its values in one")
    parameters = stored.parameters | dict(args.param)
    if not parameters:
        raise UsageError("give the macros to vary, as in --param TILE=8,16,32, or a [sweep.KERNEL] table")
    defines = (define.partition("=") for define in settings.builds[0].defines)
    constants = {name: value if equals else "1" for name, equals, value in defines}
    constants |= {
        each.name: each.expressions[0] for each in settings.launch.statements if each.option == "--arg"
    }
    space = Space(parameters, [*stored.conditions, *args.where], constants)
    configurations = space.sampled(args.sample) if args.sample else space.listed()
    if not configurations:
        raise UsageError("no configuration meets the conditions")
    return configurations


def _only_kernel(judge: Judge, configurations: list[Configuration]) -> str:
    names = judge.kernel_names(configurations)
    if len(names) != 1:
        raise UsageError(f"choose {listed(names, 8, 'or')} with --kernel" if names else "no kernel was found")
    return names[0]
