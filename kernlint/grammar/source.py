"""Program text, and the way from an offset in it back to the user's line and column."""

from __future__ import annotations

import errno
import os
import re
import stat
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from kernlint import limits
from kernlint.result import Place

MARKER = "//CL//"  # PyOpenCL's, at the start of a string of OpenCL C
Piece = tuple[str, int, int]  # text, and the range of the parent's text that it stands for


def read_source(path: str | os.PathLike[str]) -> str:
    """The text of a file, with its line ends. Bytes that are not UTF-8 survive a round trip."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
        raise OSError(errno.EINVAL, f"it is {kind}, not a file", os.fspath(path))
    with open(path, "rb") as file:
        return decode_source(file.read(limits.FILE_BYTES + 1))


def decode_source(data: bytes) -> str:
    """As `read_source`, for bytes from standard input or from git."""
    if len(data) > limits.FILE_BYTES:
        raise limits.LimitError(f"the file is larger than the limit of {limits.FILE_BYTES >> 20} MiB")
    return data.decode("utf-8-sig", "surrogateescape")


def may_hold_kernel(text: str) -> bool:
    return MARKER in text or "kernel" in text.lower()


class Source:
    """The text of a file, or of a program within one."""

    __slots__ = ("_line_starts", "approximate", "path", "text")

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.approximate = False  # the host builds it at run time, so a syntax error may be our misreading
        self._line_starts: list[int] | None = None

    def place(self, start: int, end: int) -> Place:
        """Where `text[start:end]` stands in the user's file."""
        return Place(self.path, *self._position(start), *self._position(end))

    def file_range(self, start: int, end: int) -> tuple[int, int]:
        """The offsets in the user's file that `text[start:end]` came from."""
        return start, end

    def _position(self, offset: int) -> tuple[int, int]:
        if self._line_starts is None:
            self._line_starts = _line_starts(self.text)
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1


def _line_starts(text: str) -> list[int]:
    if "\r" in text:
        return [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text))]
    return list(accumulate([len(line) + 1 for line in text.split("\n")[:-1]], initial=0))


class Excerpt(Source):
    """Text put together from pieces of another: a host's string, or a file with its lines spliced."""

    __slots__ = ("_parent", "_pieces", "_starts")

    def __init__(self, parent: Source, pieces: Sequence[Piece]) -> None:
        texts = [piece[0] for piece in pieces]
        super().__init__(parent.path, "".join(texts))
        self._parent = parent
        self._pieces = pieces
        self._starts = [0, *accumulate(map(len, texts[:-1]))]

    def place(self, start: int, end: int) -> Place:
        return self._parent.place(*self._parent_range(start, end))

    def file_range(self, start: int, end: int) -> tuple[int, int]:
        return self._parent.file_range(*self._parent_range(start, end))

    def _parent_range(self, start: int, end: int) -> tuple[int, int]:
        first = self._in_parent(start)[0]
        return first, max(first, self._in_parent(end - 1)[1]) if end > start else first

    def _in_parent(self, offset: int) -> tuple[int, int]:
        """The range that one character came from: all of an escape sequence, or one character."""
        index = bisect_right(self._starts, offset) - 1
        text, start, end = self._pieces[index]
        if len(text) != end - start:
            return start, end
        start += offset - self._starts[index]
        return start, start + 1


class Unreadable(Source):
    """A placeholder for a program that could not be extracted from its file. `reason` is reported."""

    __slots__ = ("line", "reason")

    def __init__(self, path: str, reason: str, line: int) -> None:
        super().__init__(path, "")
        self.reason = reason
        self.line = line


# The home of tokens that stand in no file: those of -D options and predefined macros, and pasted ones.
NOWHERE = Source("<built-in>", "")
