"""Source locations: from tokens and nodes back to what the user wrote."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernlint.grammar.ast import Node
from kernlint.grammar.source import NOWHERE, Source
from kernlint.grammar.tokens import QUOTED, Token
from kernlint.result import Place, Related

_MOST_NOTES = 8


def place_of(node: Node) -> Place:
    source, start, end = written_range(node.first, node.last)
    return source.place(start, end)


def place_of_token(token: Token) -> Place:
    """The token itself if the user wrote it there, even as an argument; else the outermost macro call."""
    source, start, end = written_range(token, token)
    return source.place(start, end)


def spelling_of(token: Token) -> Place | None:
    """Where the token's characters stand, which may be in a `#define`. `None` if they are in no file."""
    if token.source is NOWHERE:
        return None
    return token.source.place(token.offset, token.offset + len(token.text))


def macro_notes(node: Node) -> Iterator[Related]:
    """The definitions of the macros that `node` comes from, innermost first."""
    token, notes = node.first, 0
    if not node.last.expansion:  # it only starts with a macro, as `N * i` does
        return
    while token.expansion and notes < _MOST_NOTES:
        if place := spelling_of(token):
            notes += 1
            yield Related(place, f"expanded from macro `{token.expansion.macro.name}`")
        token = token.expansion.name


def text_of(node: Node) -> str:
    """The node as the user wrote it, on one line. Part of a macro's body is quoted from the `#define`."""
    first, last = node.first, node.last
    while (expansion := first.expansion) and expansion is last.expansion:
        body = expansion.macro.body
        whole = bool(body) and (first.offset, last.offset) == (body[0].offset, body[-1].offset)
        if not whole and first.source is last.source is not NOWHERE and first.offset <= last.offset:
            return _one_line(first.source.text[first.offset : last.offset + len(last.text)])
        first, last = expansion.name, expansion.close
    source, start, end = written_range(first, last)
    return _one_line(source.text[start:end])


def _one_line(text: str) -> str:
    return re.sub(rf"({QUOTED})|(?:\s|//.*|/\*(?s:.*?)\*/)+", lambda found: found[1] or " ", text)


def written_range(first: Token, last: Token) -> tuple[Source, int, int]:
    """The stretch of one source that covers both tokens, or the macro calls that made them."""
    if first is last and first.expansion is None:
        return first.source, first.offset, first.offset + len(first.text)
    written: list[Token] = []
    waiting, seen = [last, first], set()
    while waiting:
        token = waiting.pop()
        if token.expansion is None:
            written.append(token)
        elif token.expansion not in seen:
            seen.add(token.expansion)
            waiting += token.expansion.close, token.expansion.name
    source = written[0].source
    here = [token for token in written if token.source is source]
    return source, min(t.offset for t in here), max(t.offset + len(t.text) for t in here)


def on_one_line(first: Token, second: Token) -> bool:
    """Whether no line ends between two neighbouring tokens."""
    if first.source is not second.source or first.expansion is not second.expansion:
        return place_of_token(first).end_line >= place_of_token(second).line
    return "\n" not in second.space
