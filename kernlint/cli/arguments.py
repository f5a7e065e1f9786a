"""The options that the commands share."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import partial, reduce
from typing import Any, TypeVar

from kernlint.config.build_options import checked_define, combined, parse_build_options, parse_gpu_define
from kernlint.config.project import Overrides, split_names
from kernlint.engine.launch import LAUNCH_OPTIONS, parse_launch, parse_option, parse_size
from kernlint.engine.settings import DEFAULT_GPUS
from kernlint.grammar.source import decode_source, read_source
from kernlint.limits import FILE_BYTES
from kernlint.options import Build, UsageError
from kernlint.project.discovery import STDIN
from kernlint.tables import refuse_utf16

T = TypeVar("T")

STDIN_NAME = "<stdin>"
_USUAL_WIDTH = 80

_LAUNCH_HELP = {
    "--local-size": "the work-group size; sizes may be C expressions over arguments and macros",
    "--global-size": "the global work size",
    "--global-offset": "the first global id (default: 0, if a global size is given)",
    "--arg": "the value of a scalar argument",
    "--buffer": "the size of the buffer bound to a __global parameter, as in out=4*n",
    "--local-arg": "the same for a __local parameter",
    "--constant-arg": "the same for a __constant parameter",
    "--assume": "a condition that always holds, as in 'rows %% 64 == 0'",
}


def new_parser(command: str, description: str | None, **more: Any) -> argparse.ArgumentParser:
    """Options cannot be abbreviated, since a later one would make today's abbreviation ambiguous."""
    return _Parser(
        prog=f"kernlint {command}".strip(),
        description=description,
        formatter_class=_Formatter,
        allow_abbrev=False,
        **more,
    )


class _Formatter(argparse.RawDescriptionHelpFormatter):
    """argparse makes one for every option, and would import `shutil` only to learn the terminal's width."""

    def __init__(self, prog: str) -> None:
        super().__init__(prog, width=_terminal_width() - 2)


def _terminal_width() -> int:
    with suppress(KeyError, ValueError):
        if (columns := int(os.environ["COLUMNS"])) > 0:
            return columns
    with suppress(OSError):
        return os.get_terminal_size(1).columns or _USUAL_WIDTH
    return _USUAL_WIDTH


class _Parser(argparse.ArgumentParser):
    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        return super().parse_args(list(_unambiguous(args)), namespace)

    def parse_intermixed_args(self, args: Any = None, namespace: Any = None) -> Any:
        return super().parse_intermixed_args(list(_unambiguous(args)), namespace)

    def error(self, message: str) -> Any:
        if message.startswith("unrecognized arguments: -"):
            from kernlint.wording import suggestion

            option = message.split()[2].partition("=")[0]
            advice = (
                "a compiler's options go in --build-options" if option.startswith("-cl-") else "see --help"
            )
            message = f"unknown option {option}; {suggestion(option, self._option_string_actions, advice)}"
        self.exit(2, f"{self.format_usage()}{self.prog}: error: {message}\n")


def _unambiguous(args: Iterable[str]) -> Iterator[str]:
    """argparse takes a value that starts with `-` for an option, and loses `--` among intermixed paths.

    Nor does it know a value that is joined to a long option, as C compilers do for `-include`.
    """
    words = iter(args)
    for word in words:
        if word == "--":
            yield from (f"./{path}" if path.startswith("-") and path != STDIN else path for path in words)
        elif joined := re.fullmatch(r"--?include(?![-=]|s?$)(.+)", word):
            yield f"--include={joined[1]}"
        else:
            yield f"{word}={next(words, '')}" if word in ("--build-options", "--assume", "--where") else word


def checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    """An argparse type whose `UsageError` is shown with the option's name."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except UsageError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


size = checked(parse_size)


def add_config_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("configuration")
    group.add_argument(
        "--config", metavar="FILE", help="use this file, not the kernlint.toml nearest each source"
    )
    group.add_argument("--no-config", action="store_true", help="read no configuration file")


def add_source_options(parser: argparse.ArgumentParser) -> None:
    """How the sources are built and launched, and on what."""
    build = parser.add_argument_group("how the host builds the kernels")
    launch = parser.add_argument_group("where and how it launches them")

    def repeatable(group: Any, *names: str, metavar: str, help: str, **more: Any) -> None:
        group.add_argument(*names, action="append", default=[], metavar=metavar, help=help, **more)

    repeatable(
        build,
        "-D",
        dest="defines",
        type=checked(checked_define),
        metavar="NAME[=VALUE]",
        help="define a macro",
    )
    repeatable(
        build,
        "--gpu-define",
        dest="gpu_defines",
        type=checked(parse_gpu_define),
        metavar="GPU:NAME[=VALUE]",
        help="define it only for a GPU, a vendor or a pattern, as in nvidia:WAVE=32",
    )
    repeatable(build, "-I", dest="include_dirs", metavar="FOLDER", help="search it for included files")
    repeatable(
        build, "--include", "-include", dest="preludes", metavar="FILE", help="read it before each source"
    )
    text_help = "the string that the host gives clBuildProgram"
    repeatable(build, "--build-options", type=checked(parse_build_options), metavar="TEXT", help=text_help)
    strict_help = "fail on undeclared names and partly analysed kernels; give all the host's options"
    build.add_argument("--strict", action="store_true", help=strict_help)
    build.add_argument("--stdin-filename", metavar="PATH", help="the file name to assume for standard input")

    gpu_help = f"a card, target or device name; repeat it or use commas (default: {','.join(DEFAULT_GPUS)})"
    repeatable(launch, "--gpu", metavar="NAME", help=gpu_help)
    for option, metavar in LAUNCH_OPTIONS.items():
        repeatable(
            launch,
            option,
            dest="launch",
            type=checked(partial(_launch_option, option)),
            metavar=metavar,
            help=_LAUNCH_HELP[option],
        )
    launch.add_argument(
        "--launches", metavar="FILE", help="use this recording (default: kernlint-launches.json)"
    )
    launch.add_argument("--no-launches", action="store_true", help="use no recording")
    launch.add_argument("--calibration", metavar="FILE", help="use these measurements")
    launch.add_argument("--no-calibration", action="store_true", help="ignore the calibration file")
    add_config_options(parser)


def _launch_option(option: str, text: str) -> tuple[str, str]:
    parse_option(option, text)  # now, so that argparse names the option at fault
    return option, text


def add_rule_options(parser: argparse.ArgumentParser) -> Any:
    """Returns the group, to which a command may add its own options about findings."""
    group = parser.add_argument_group("rules")
    group.add_argument(
        "--select", action="append", metavar="RULES", help="run only these rules or groups of rules"
    )
    group.add_argument("--ignore", action="append", metavar="RULES", help="do not run these")
    return group


def overrides_of(args: argparse.Namespace) -> Overrides:
    """Collect the shared options. A command need not have all of them."""
    given = vars(args)

    def each(name: str) -> tuple[Any, ...]:
        return tuple(given.get(name) or ())

    direct = Build(
        each("defines"),
        each("include_dirs"),
        each("preludes"),
        strict=given.get("strict", False),
        gpu_defines=each("gpu_defines"),
    )
    if given.get("gpu") and not split_names(each("gpu")):
        raise UsageError("--gpu names no GPU; `kernlint gpus` lists them")
    return Overrides(
        gpus=split_names(each("gpu")),
        build=reduce(combined, (*each("build_options"), direct), Build()),
        launch=parse_launch(each("launch")),
        select=split_names(each("select")) if given.get("select") else None,
        ignore=split_names(each("ignore")),
        config=given.get("config"),
        no_config=given.get("no_config", False),
        launches=given.get("launches"),
        no_launches=given.get("no_launches", False),
        calibration=given.get("calibration"),
        no_calibration=given.get("no_calibration", False),
        baseline=given.get("baseline"),
        no_baseline=given.get("no_baseline", False),
    )


def read_input(path: str, args: argparse.Namespace) -> tuple[str, str]:
    """The name and the text of a file, or for `-`, of standard input. Raises as `read_source` does."""
    if path != STDIN:
        return path, read_source(path)
    return args.stdin_filename or STDIN_NAME, decode_source(read_stdin())


def read_stdin() -> bytes:
    data = sys.stdin.buffer.read(FILE_BYTES + 1)
    if len(data) > FILE_BYTES:
        raise UsageError(f"standard input is larger than the limit of {FILE_BYTES >> 20} MiB")
    return data


def read_saved_output(path: str) -> str:
    """What another program printed. Unlike a source, it may come through a pipe and be of any size."""
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    text = data.decode("utf-8-sig", "replace")
    refuse_utf16(text, path)
    return text.replace("\N{NO-BREAK SPACE}", " ")  # as a web page gives them
