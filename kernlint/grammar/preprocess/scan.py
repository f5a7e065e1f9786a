"""Cut a file into directives and the stretches of code between them, without tokenising either.

Lines are spliced first. Comments, and the C++ around a raw string, then become spaces of the same length, so
an offset still leads to the user's text. Each part keeps what later stages make of it, so a header that
many programs include is tokenised once, and a branch that no program takes never is.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from kernlint import limits
from kernlint.grammar.source import Excerpt, Piece, Source
from kernlint.grammar.tokens import QUOTED, Token, move_tokens, tokenise
from kernlint.grammar.unit import Comment, Problem
from kernlint.result import Place

if TYPE_CHECKING:
    from kernlint.grammar.parse.attempts import ParseResult
    from kernlint.grammar.preprocess.expander import Expanded
    from kernlint.grammar.tokens import Macro

_COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_COMMENT_OR_QUOTED = re.compile(rf"""{_COMMENT}|{QUOTED}|"[^\n]*|'[^\n/]*""")
_DIRECTIVE = re.compile(r"\n[^\S\n]*(#|%:)[^\S\n]*(\w*)([^\n]*)")
_RAW_STRING = r'(?<![\w$])(?:u8)?R"(?P<tag>[^\s()\\"]{0,16})\((?P<inside>(?s:.*?))(?:\)(?P=tag)"|\Z)'
_RAW_OR_OTHER = rf"""{_RAW_STRING}|(?P<comment>{_COMMENT})|{QUOTED}|["'][^\n]*"""
# A kernel, an address space, or a function that does more than return the string.
_OPENCL_CODE = r"\b(?:__)?kernel\s+(?:void|__attr)|\b__(?:global|local|constant)\b|\)\s*\{(?!\s*return\s*;)"
OPENS_GROUP = ("if", "ifdef", "ifndef")
NEXT_BRANCH = ("elif", "elifdef", "elifndef", "else")


class Part:
    """A directive, whose `text` is what follows its name, or code, whose `directive` is `None`."""

    __slots__ = ("_tokens", "directive", "expanded", "macro", "mark", "offset", "source", "text")

    def __init__(self, source: Source, directive: str | None, mark: int, offset: int, text: str) -> None:
        self.source = source
        self.directive = directive
        self.mark = mark  # the offset of the `#`
        self.offset = offset
        self.text = text
        self._tokens: list[Token] | None = None
        self.macro: Macro | None = None
        self.expanded: Expanded | None = None

    @property
    def tokens(self) -> list[Token]:
        if self._tokens is None:
            self._tokens = tokenise(self.text, self.source, self.offset)
        return self._tokens

    @property
    def place(self) -> Place:
        return self.source.place(self.mark, self.offset + len(self.text.rstrip()))

    def move_to(self, twin: Part) -> None:
        """Take the place of a part that is spelt the same, in the edited text of the file."""
        move_tokens(self._tokens or [], twin.source, twin.offset - self.offset)
        if self.macro:
            self.macro.move(twin.source, twin.offset - self.offset)
        self.source, self.mark, self.offset = twin.source, twin.mark, twin.offset


class ScannedFile:
    """`code` is the text of `source` without comments. `given` is the source before lines were spliced."""

    def __init__(self, given: Source) -> None:
        self.given = given
        self.problems: list[Problem] = []
        if max(given.text.count("\n"), given.text.count("\r")) > limits.FILE_LINES:
            message = f"this file has more than {limits.FILE_LINES:,} lines, so it was not read"
            self.problems.append(Problem("analysis-incomplete", message, Place(given.path, 1, 1, 1, 1)))
        self.source = Source(given.path, "") if self.problems else _splice(given)
        self._notes: list[re.Match[str]] = []
        # Declarations and bodies, by the offsets at which their first token is used and is spelt.
        self.parsed: dict[tuple[int, int], ParseResult] = {}
        text = self.source.text
        if "\r" in text:
            text = re.sub(r"\r(?!\n)", "\n", text)
        unwrapped = unwrap_raw_strings(text)
        if unwrapped is not text:
            self._note_code_outside_raw_strings(text)
        self.code = _COMMENT_OR_QUOTED.sub(self._blank_comment, unwrapped)
        if "\0" in self.code:
            message = "this is not source text: it holds NUL bytes, as binary and UTF-16 files do"
            self.problems = [
                Problem("syntax-error", message, given.place(0, 0), "save source files as UTF-8")
            ]
            self.code = ""
        self.parts = self._cut()
        self.comments = list(self._comments()) if self.code else []  # with their offsets

    @cached_property
    def real_path(self) -> str:
        return os.path.realpath(self.given.path)

    def _note_code_outside_raw_strings(self, text: str) -> None:
        outside = re.sub(_RAW_OR_OTHER, lambda found: " " * len(found[0]), text)
        if found := re.search(_OPENCL_CODE, outside):
            message = "this code is outside the file's raw strings, so it was not analysed"
            advice = 'move it inside `R"( ... )"`, or to a file without raw strings'
            self.problems.append(
                Problem("analysis-incomplete", message, self.source.place(*found.span()), advice)
            )

    def _blank_comment(self, found: re.Match[str]) -> str:
        text = found[0]
        if text[0] != "/":
            return text
        if text[1] == "*" and not text.endswith("*/", 2):
            place = self.source.place(found.start(), found.start() + 2)
            self.problems.append(Problem("syntax-error", "this comment is never closed", place, "add `*/`"))
        elif "kernlint:" in text:
            self._notes.append(found)
        return " " * len(text)

    def _comments(self) -> Iterator[tuple[int, Comment]]:
        following = seen = 0  # the offsets of the next code, and of the comment before
        trails_code = False
        for found in self._notes:
            text, start = found[0].rstrip(), found.start()
            inner = (text[2:-2] if text[1] == "*" else text).lstrip("/*!").strip()
            if not inner.startswith("kernlint:"):
                continue
            place = self.source.place(start, start + len(text))
            if following <= start and (gap := re.compile(r"(?:\s|#[ \t]*pragma.*)*").match(self.code, start)):
                following = gap.end()
            line = found.string.rfind("\n", seen, start) + 1
            trails_code = (trails_code and not line) or bool(self.code[line or seen : start].strip())
            seen = start
            about = (
                place
                if trails_code or following == len(self.code)
                else self.source.place(following, following)
            )
            yield start, Comment(inner.removeprefix("kernlint:").strip(), place, about.line)

    def _cut(self) -> list[Part]:
        code, source = self.code, self.source
        parts, done = [], 0
        for found in _DIRECTIVE.finditer("\n" + code):  # so its offsets are one too high
            if (between := code[done : found.start()]).strip():
                parts.append(Part(source, None, done + len(between) - len(between.lstrip()), done, between))
            parts.append(Part(source, found[2], found.start(1) - 1, found.start(3) - 1, found[3]))
            done = found.end() - 1
        if (rest := code[done:]).strip():
            parts.append(Part(source, None, len(code) - len(rest.lstrip()), done, rest))
        return parts


def _splice(source: Source) -> Source:
    pieces: list[Piece] = []
    text, done = source.text, 0
    for found in re.finditer(r"\\[ \t]*(?:\r\n?|\n)", text):
        pieces.append((text[done : found.start()], done, found.start()))
        done = found.end()
    return Excerpt(source, [*pieces, (text[done:], done, len(text))]) if pieces else source


def unwrap_raw_strings(text: str) -> str:
    """If the text has C++ raw strings, blank all but their contents and the comments between them."""
    if 'R"' not in text:
        return text
    kept: list[str] = []
    done, wrapped = 0, False
    for found in re.finditer(_RAW_OR_OTHER, text):
        if group := found.lastgroup:
            wrapped |= group == "inside"
            kept += re.sub(r"[^\n]", " ", text[done : found.start(group)]), found[group]
            done = found.end(group)
            if group == "inside" and done < len(text):  # a directive or a comment ends with its string
                kept.append("\n")
                done += 1
    return "".join(kept) if wrapped else text
