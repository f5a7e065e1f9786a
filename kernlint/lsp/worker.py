"""The process that lints for the language server. It reads and writes pickled messages.

It is sent the options, and then one `Job` after another. It answers each with any number of `Kept` and
`BuildErrors`, and then `Done`. A `CANCEL` ends the job at the next kernel.
"""

from __future__ import annotations

import gc
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from typing import IO, Any, NamedTuple

from kernlint.lsp.session import Linted, Session
from kernlint.project.cache import KeptKernels

CANCEL = "cancel"
_COLLECTION_PERIODS = 16, 256  # jobs, for the two older generations


class Job(NamedTuple):
    path: str
    language: str
    texts: dict[str, str]
    kept: dict[str, str]  # the results of its kernels, as far as they are known


class Kept(NamedTuple):
    """The result of one more kernel. The server holds these, so that they outlive a worker that it stops."""

    key: str
    entry: str


class BuildErrors(NamedTuple):
    linted: Linted


class Done(NamedTuple):
    linted: Linted | None  # None if it was cancelled
    used: list[str]  # the keys of the file's kernels


class _Cancelled(BaseException):
    """No `except Exception` on its way may take it for a failure."""


class _StreamedKernels(KeptKernels):
    def __init__(
        self, earlier: dict[str, str], send: Callable[[Kept], None], cancel: threading.Event
    ) -> None:
        super().__init__(earlier)
        self._send, self._cancel = send, cancel

    def __setitem__(self, key: str, entry: str) -> None:
        super().__setitem__(key, entry)
        if self.earlier.get(key) != entry:
            self._send(Kept(key, entry))
        if self._cancel.is_set():
            raise _Cancelled


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()
    output = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a plugin prints must not reach the server
    messages: SimpleQueue[Any] = SimpleQueue()
    cancel = threading.Event()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, messages, cancel), daemon=True).start()

    def send(message: Kept | BuildErrors | Done) -> None:
        try:
            pickle.dump(message, output)
            output.flush()
        except OSError:
            os._exit(0)

    session = Session(messages.get())
    for number in count(1):
        path, language, texts, earlier = messages.get()
        kept, linted = _StreamedKernels(earlier, send, cancel), None
        with suppress(_Cancelled):
            linted = session.lint(path, language, texts, kept, lambda errors: send(BuildErrors(errors)))
        send(Done(linted, list(kept)))
        gc.collect(sum(number % period == 0 for period in _COLLECTION_PERIODS))  # now, while nobody waits


def _listen(stream: IO[bytes], messages: SimpleQueue[Any], cancel: threading.Event) -> None:
    """The process ends as soon as the server is gone, even in the middle of a job."""
    try:
        while True:
            message = pickle.load(stream)
            if message == CANCEL:
                cancel.set()
            else:
                cancel.clear()
                messages.put(message)
    finally:
        os._exit(0)
