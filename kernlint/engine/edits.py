"""Applying the edits of fixes to text, so that every other character stays as it was."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import NamedTuple

from kernlint.grammar.embedded import keeps_host_code
from kernlint.result import Edit, Place

_LINE_END = re.compile(r"\r\n|\r|\n")
_BOM = "\ufeff"


class Splice(NamedTuple):
    """An edit, by offsets into one text."""

    start: int
    end: int
    text: str
    place: Place

    def touches(self, other: Splice) -> bool:
        """Two edits with one start conflict even when they only insert: their order is not defined."""
        return self.start == other.start or (self.start < other.end and other.start < self.end)


class Document:
    """A file's text, with its byte order mark if it has one. Columns do not count the mark."""

    def __init__(self, text: str) -> None:
        self.text = text
        offsets = list(accumulate(map(len, re.split(f"({_LINE_END.pattern})", text))))
        self._starts = [int(text.startswith(_BOM)), *offsets[1::2]]
        self._ends = offsets[::2]

    def line(self, number: int) -> str:
        """Line `number` without its end; empty past the last line."""
        if not 1 <= number <= len(self._starts):
            return ""
        return self.text[self._starts[number - 1] : self._ends[number - 1]]

    def splices(self, path: str, edits: Iterable[Edit]) -> list[Splice]:
        """The edits of one fix to this text, which is that of `path`; none unless they all fit it."""
        wanted = [self._splice(edit) for edit in dict.fromkeys(edits)]
        splices = sorted(filter(None, wanted), key=_extent)
        if len(splices) < len(wanted) or any(left.end > right.start for left, right in pairwise(splices)):
            return []
        if all(self.text[splice.start : splice.end] == splice.text for splice in splices):
            return []
        # A kernel in a host's string may have no room for what is inserted, such as a new line.
        after = self.spliced(splices)
        fits = _is_python(after) if path.endswith(".py") else keeps_host_code(path, self.text, after)
        return splices if fits else []

    def spliced(self, splices: Iterable[Splice]) -> str:
        pieces, kept_from = [], 0
        for splice in sorted(splices, key=_extent):
            pieces += [self.text[kept_from : splice.start], splice.text]
            kept_from = splice.end
        return "".join(pieces) + self.text[kept_from:]

    def _splice(self, edit: Edit) -> Splice | None:
        """`edit` with the line ends used where it lands, or `None` if its place is not in this text."""
        place = edit.place
        start, end = self._offset(place.line, place.column), self._offset(place.end_line, place.end_column)
        if start is None or end is None or end < start:
            return None
        nearest = _LINE_END.search(self.text, start) or _LINE_END.search(self.text)
        return Splice(start, end, _LINE_END.sub(nearest.group() if nearest else "\n", edit.text), place)

    def _offset(self, line: int, column: int) -> int | None:
        if (line, column) == (len(self._starts) + 1, 1):  # the end of a last line that has no line end
            return len(self.text)
        if not 1 <= line <= len(self._starts) or column < 1:
            return None
        offset = self._starts[line - 1] + column - 1
        return offset if offset <= self._ends[line - 1] else None


def _extent(splice: Splice) -> tuple[int, int]:
    return splice.start, splice.end


def _is_python(text: str) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(text.encode("utf-8", "surrogateescape"))
    except (SyntaxError, ValueError):
        return False
    return True
