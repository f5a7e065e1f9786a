"""Reading a file again after an edit, at the cost of only what changed.

The code is cut into small parts: the head and the body of each function. A part that is spelt as one in the
earlier text is taken over, with its tokens, its macro and its expansion. The parser knows tokens by identity,
so it then reuses its trees too. The tokens are moved in place to the new text, so those trees give the new
places.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from kernlint.grammar.places import written_range
from kernlint.grammar.preprocess.scan import Part, ScannedFile
from kernlint.grammar.source import Source
from kernlint.grammar.tokens import Expansion, HintedLoop, Token

# A cut in the wrong place costs only time, so the usual layout of a function is a good enough guide.
_HEAD_END = re.compile(r"\)\s*\{")
_FUNCTION_END = re.compile(r"(?<=\n\})")


def scan_edited(source: Source, earlier: ScannedFile | None, headers: Iterable[ScannedFile]) -> ScannedFile:
    """`earlier` cannot be used afterwards. `headers` may hold expansions of the file's macros."""
    file = ScannedFile(source)
    file.parts = [
        piece for part in file.parts for piece in (_cut(part) if part.directive is None else [part])
    ]
    if earlier:
        _Move(earlier, file).run(headers)
    return file


def _cut(code: Part) -> Iterator[Part]:
    pieces: list[str] = []
    for function in _FUNCTION_END.split(code.text):
        head = _HEAD_END.search(function)
        for piece in (function[: head.end()], function[head.end() :]) if head else (function,):
            if pieces and not piece.strip():
                pieces[-1] += piece
            else:
                pieces.append(piece)
    offset = code.offset
    for text in pieces:
        yield Part(code.source, None, offset + len(text) - len(text.lstrip()), offset, text)
        offset += len(text)


def _spelling(part: Part, file: ScannedFile) -> tuple[str | None, str, str]:
    """Comments and spliced lines count too, since messages quote them and repairs look at line ends."""
    start, end = file.source.file_range(part.offset, part.offset + len(part.text))
    return part.directive, part.text, file.given.text[start:end]


class _Move:
    """Moves what is unchanged from the `old` reading of a file to the `new` one."""

    def __init__(self, old: ScannedFile, new: ScannedFile) -> None:
        self._old, self._new = old, new
        self._starts = [part.offset for part in old.parts]
        self._shifts: list[int | None] = [None] * len(old.parts)  # None: that part has changed
        self._seen: set[Expansion] = set()

    def run(self, headers: Iterable[ScannedFile]) -> None:
        self._take_parts()
        sources = self._old.source, self._new.source
        for part in self._new.parts:
            if part.expanded and part.expanded.macros:
                self._move_copies(part.expanded.tokens)
        for header in headers:
            for expanded in [part.expanded for part in header.parts if part.expanded]:
                if any(macro.source in sources for macro in expanded.macros.values()):
                    self._move_copies(expanded.tokens)
        self._take_trees()

    def _take_parts(self) -> None:
        old, new = self._old, self._new
        unused: dict[object, list[int]] = {}
        for index in reversed(range(len(old.parts))):
            unused.setdefault(_spelling(old.parts[index], old), []).append(index)
        for position, part in enumerate(new.parts):
            if alike := unused.get(_spelling(part, new)):
                index = alike.pop()
                self._shifts[index] = part.offset - self._starts[index]
                old.parts[index].move_to(part)
                new.parts[position] = old.parts[index]

    def _take_trees(self) -> None:
        for parsed in self._old.parsed.values():
            for loop in [token for token in parsed.tokens if type(token) is HintedLoop]:
                self._move_copies([loop, *loop.hint])
            first = parsed.tokens[0]
            source, offset, _ = written_range(first, first)
            if source is self._new.source:
                self._new.parsed[offset, first.offset] = parsed

    def _move_copies(self, tokens: list[Token]) -> None:
        """Move the tokens that expansion made from those of the parts, and the macro calls behind them."""
        old_source = self._old.source
        waiting = [token for token in tokens if token.expansion or token.source is old_source]
        while waiting:
            token = waiting.pop()
            if token.source is old_source:
                shift = self._shifts[bisect_right(self._starts, token.offset) - 1]
                if shift is not None:
                    token.source = self._new.source
                    token.offset += shift
            if token.expansion and token.expansion not in self._seen:
                self._seen.add(token.expansion)
                waiting += token.expansion.name, token.expansion.close
