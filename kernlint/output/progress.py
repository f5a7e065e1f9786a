"""One line of progress on standard error, drawn only on a terminal and only once a run proves long."""

from __future__ import annotations

import os
import sys
import time
from typing import TYPE_CHECKING

from kernlint.output.terminal import is_terminal, printable, width_of

if TYPE_CHECKING:
    from threading import Timer

QUIET_SECONDS = 0.5
REDRAW_SECONDS = 0.1
BAR_CELLS = 24


class Progress:
    """`with Progress(len(files), "Linting") as progress:`, then `progress.advance(name)` after each."""

    def __init__(self, total: int, verb: str, shown: bool = True, has_bar: bool = False) -> None:
        self._has_bar = has_bar
        self._total, self._verb, self._done = total, verb, 0
        self._shown = shown and is_terminal(sys.stderr)
        self._next_draw = time.monotonic() + QUIET_SECONDS
        self._width = 0
        self._timer: Timer | None = None

    def __enter__(self) -> Progress:
        if self._shown:  # the first item may itself be the long one
            from threading import Timer

            self._timer = Timer(QUIET_SECONDS, self._draw, [""])
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def advance(self, name: str) -> None:
        self._stop_timer()
        self._done += 1
        if self._shown and time.monotonic() >= self._next_draw:
            self._next_draw = time.monotonic() + REDRAW_SECONDS
            self._draw(name)

    def clear(self) -> None:
        """Make way for other output."""
        self._stop_timer()
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
            self._width = 0

    def _draw(self, name: str) -> None:
        filled = BAR_CELLS * self._done // max(1, self._total)
        bar = f" [{'#' * filled:{BAR_CELLS}}]" if self._has_bar else ""
        line, room = (
            f"{self._verb}{bar} {self._done}/{self._total} {printable(name)}".rstrip(),
            _columns() - 1,
        )
        while width_of(line) > room:
            line = line[: min(len(line) - 1, room)]
        print(f"\r{line}{' ' * (self._width - width_of(line))}", end="", file=sys.stderr, flush=True)
        self._width = width_of(line)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
            self._timer = None


def _columns() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except OSError:
        return 80
