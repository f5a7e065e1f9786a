"""The command line. Each command is a module with `main(argv)`, imported only when it is used."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

COMMANDS = {
    "record": "run a host program, and learn its builds and launches",
    "report": "each kernel's resources and occupancy, and what limits them",
    "sweep": "rank the configurations of a tunable kernel, and drop the faulty ones",
    "explain": "what a rule flags and how to fix it; with no rule, list them",
    "gpus": "list, describe or detect GPUs",
    "occupancy": "the occupancy calculator",
    "diff": "how resources changed since a git revision",
    "calibrate": "correct the estimates from a real compiler's figures",
    "lsp": "the language server",
}

INTERRUPTED, PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    # numpy's BLAS would start a spinning thread on every core, and we use none of them.
    if list(sys.argv[1:] if argv is None else argv)[:1] != ["record"]:  # its host would inherit this
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        try:
            return _dispatch(list(sys.argv[1:] if argv is None else argv))
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except Exception as error:
        with suppress(OSError):  # standard error may be what failed
            _complain(error)
        _discard_output()
        return 2


def run() -> None:
    """The program. Unlike `main`, it takes over the process."""
    import gc

    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        stream: Any = getattr(sys, name) or open(os.devnull, mode)  # noqa: SIM115 (it was closed for us)
        if name != "stdin" and isinstance(stream.buffer, io.RawIOBase):
            # Under PYTHONUNBUFFERED, a write that is cut short would lose the rest without an error.
            stream = open(stream.fileno(), mode, 1, stream.encoding, closefd=False)  # noqa: SIM115
        stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)
    if sys.argv[1:2] != ["lsp"]:
        gc.disable()  # `run_deep` collects between files
    status = main()
    gc.freeze()  # or Python would free the trees one object at a time on its way out
    sys.exit(status)


def _dispatch(argv: list[str]) -> int:
    command = argv.pop(0) if argv and argv[0] in COMMANDS else "lint"
    try:
        status: int = import_module(f"{__name__}.{command}").main(argv)
    except SystemExit as leaving:  # argparse, after --help or wrong usage
        if not isinstance(leaving.code, int):
            raise
        return leaving.code
    return status


def _complain(error: Exception) -> None:
    from kernlint.engine.failures import describe
    from kernlint.options import UsageError
    from kernlint.output.terminal import printable

    if isinstance(error, UsageError):
        message = f"error: {error}"
    elif isinstance(error, OSError):
        message = f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
    else:
        message = f"internal error: {describe(error)}\nPlease report it; KERNLINT_TRACEBACK=1 shows more."
    print("kernlint:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def _discard_output() -> None:
    """Python would try a stream that failed again on its way out, and change the exit status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
