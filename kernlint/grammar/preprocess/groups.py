"""Conditional groups (`#if` to `#endif`), and what their skipped branches would have supplied."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Container
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

from kernlint.grammar.preprocess.conditions import UNDEFINED
from kernlint.grammar.preprocess.scan import NEXT_BRANCH, OPENS_GROUP, Part
from kernlint.grammar.tokens import HoleToken, Token
from kernlint.grammar.unit import Assumption

CHANGES_MACROS = ("define", "undef", "include", "include_next", "import")


class ConditionalGroup:
    """An `#if` with its branches. `undefined` has the undefined names that decided its conditions."""

    def __init__(self, start: Part, first_token: int) -> None:
        self.start = self.end = start
        self.tokens = slice(first_token, first_token)  # what it gave, once it has ended
        self.defines_macros = False
        self.conditions: list[list[Token]] = []  # those of `#if` and `#elif` that tested undefined names
        self.taken = self.had_else = self.had_error = self.tests_macros = False
        self.compares_undefined = False  # as `#if WIDTH == 2` does
        self.undefined: list[str] = []
        self.skipped: list[list[Part]] = []

    def skip(self, parts: list[Part], start: int) -> int:
        """The index of the directive that ends the branch which begins at `start`."""
        depth, end = 0, len(parts)
        for index in range(start, end):
            directive = parts[index].directive
            if directive in OPENS_GROUP:
                depth += 1
            elif directive == "endif" or directive in NEXT_BRANCH:
                if not depth:
                    end = index
                    break
                depth -= directive == "endif"
        if self.undefined:
            self.skipped.append(parts[start:end])
            self.defines_macros |= any(part.directive in CHANGES_MACROS for part in parts[start:end])
        return end

    def assumptions(self, defined: Container[str], used: Container[str]) -> list[Assumption]:
        """`defined` has the names that were ever macros, and `used` those in the program's code."""
        names = [name for name in dict.fromkeys(self.undefined) if name not in defined]
        if not names:
            return []
        tokens = [token for condition in self.conditions for token in condition]
        valued = {t.text for t in tokens if t.kind == "NAME"} - {
            t.text for t in tokens if t.kind == UNDEFINED
        }
        numbers = tuple(int(token.text) for token in tokens if re.fullmatch("[0-9]{1,9}", token.text))
        place = self.start.source.place(self.start.mark, self.end.offset)
        return [
            Assumption(name, name in valued, name in used, place, self.tokens, self.defines_macros, numbers)
            for name in names
        ]

    @cached_property
    def defines(self) -> list[set[str]]:
        """The macros that each skipped branch defines."""
        heads = (
            [re.match(r"\s*(\w+)", p.text) for p in parts if p.directive == "define"]
            for parts in self.skipped
        )
        return [{head[1] for head in branch if head} for branch in heads]

    @cached_property
    def skipped_code(self) -> list[str]:
        """The code of each skipped branch that has any."""
        texts = ("".join(part.text for part in parts if part.directive is None) for parts in self.skipped)
        return [text.strip() for text in texts if text]


class SkippedGroup(NamedTuple):
    """A group that gave no code, or only an `#error`. `at` is the index of the token which follows."""

    at: int
    group: ConditionalGroup


def skipped_groups_within(skipped_groups: list[SkippedGroup], start: int, end: int) -> list[SkippedGroup]:
    return skipped_groups[
        bisect_left(skipped_groups, start, key=itemgetter(0)) : bisect_right(
            skipped_groups, end, key=itemgetter(0)
        )
    ]


def with_missing_statements(
    tokens: list[Token], start: int, end: int, skipped_groups: list[SkippedGroup]
) -> list[Token]:
    """`tokens[start:end]`, with a placeholder for each skipped group that must supply a statement.

    A group must if its alternative is an `#error`, if its branches compare an undefined macro's value, or if
    the `if` or `else` before it would otherwise govern the wrong statement.
    """
    if not skipped_groups:
        return tokens[start:end]
    result, done = [], start
    for at, group in skipped_groups_within(skipped_groups, start + 1, end - 1):
        before, branches = tokens[at - 1].kind, group.skipped_code
        chosen = len(branches) > 1 and (group.compares_undefined or before in ("RPAR", "ELSE"))
        required = (chosen or group.had_error) and before in (
            "SEMI",
            "LBRACE",
            "RBRACE",
            "RPAR",
            "ELSE",
            "COLON",
        )
        statements = all(map(_is_statement, branches))
        if branches and statements and required:
            mark = Token("SEMI", "#", group.start.source, group.start.mark, "\n")
            result += [*tokens[done:at], HoleToken.standing_for(mark, mark, group.undefined), mark]
            done = at
    return result + tokens[done:end]


def _is_statement(code: str) -> bool:
    whole = code[-1] in ";}" and code.count("{") == code.count("}")
    return whole and bool(re.match(r"(?!else\b|case\b)[\w{*]", code))
