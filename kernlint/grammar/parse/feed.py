"""The token stream for the LALR parser, with C's "lexer hack": it tells type names from other identifiers.

A declared name is looked up in the scopes, which the tree builder fills as it reduces declarators. An
undeclared one is probably a macro that the host would have defined, and the tokens around it decide its kind:
a type in `T x`, `T *p = ...` and `(T)x`, a qualifier in `Q float x`, and otherwise a value or a function.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from operator import length_hint

from kernlint.grammar import ast
from kernlint.grammar.names import (
    GUESSED,
    TYPES,
    VALUE,
    NameKind,
    jumbled_keyword,
    looks_like_macro,
    looks_like_qualifier,
    misspelt_keyword,
)
from kernlint.grammar.places import on_one_line
from kernlint.grammar.source import NOWHERE
from kernlint.grammar.tokens import Token

END = Token("$END", "", NOWHERE, 0, "")  # follows the last token of every feed
END.type = END.kind
STATEMENT_ENDS = frozenset({"", "SEMI", "LBRACE", "RBRACE", "COLON"})  # "" is the start of the feed
_BEFORE_PLAIN_NAME = frozenset({"DOT", "ARROW", "RECORD", "ENUM", "GOTO"})
_TYPE_WORDS = frozenset({"BASIC", "TYPE", "RECORD", "ENUM", "TYPEOF"})
_WORDS = _TYPE_WORDS | {"NAME", "QUALIFIER"}
_AFTER_TYPE = _WORDS | {"STAR", "ATTRIBUTE"}
_STARTS_OPERAND = frozenset(
    {"NAME", "NUMBER", "CHARACTER", "STRING", "LPAR", "LBRACE", "NOT", "SIZEOF", "HOLE"}
)
_LONGEST_RUN = 12  # of words in one declaration's specifiers


class ParseError(Exception):
    """The parser rejected the current token or, if `late`, the one before it.

    `expected` has the kinds of token that it would have accepted.
    """

    def __init__(self, expected: frozenset[str] = frozenset(), late: bool = False) -> None:
        super().__init__()
        self.late = late
        self.expected = expected


class TokenFeed:
    """The tokens and scopes of one parse. `names` starts with the function's parameters."""

    def __init__(
        self,
        tokens: list[Token],
        file_scope: Mapping[str, NameKind],
        names: Mapping[str, NameKind],
        in_body: bool,
    ) -> None:
        self.tokens = tokens
        self.in_body = in_body
        self.names: dict[str, NameKind | None] = dict(names)
        self.looked_up: dict[str, NameKind | None] = {}  # look-ups in the file's scope, for caching
        self.declared: set[str] = set()
        self.guessed: set[str] = set()
        self.host_qualifiers: list[Token] = []
        self.hinted_loops: list[tuple[ast.Loop, list[Token]]] = []
        self.shadowed: list[tuple[str, NameKind | None]] = []  # what to restore as scopes close
        self._file_scope = file_scope
        self._rest = iter(tokens)
        self._ended = False

    @property
    def position(self) -> int:
        """The index of the token that the parser is looking at."""
        return len(self.tokens) - length_hint(self._rest) - (not self._ended)

    def __iter__(self) -> Iterator[Token]:
        names, scopes, previous = self.names, [], ""
        for token in self._rest:
            kind = token.kind
            if kind == "NAME" and names.get(token.text) is not VALUE and previous not in _BEFORE_PLAIN_NAME:
                kind = self._classify(token, previous)
            token.type = previous = kind
            yield token
            if kind == "LBRACE":
                scopes.append(len(self.shadowed))
            elif kind == "RBRACE" and scopes:
                self._restore(scopes.pop())
        self._ended = True
        yield END

    def meaning(self, name: str) -> NameKind | None:
        meaning = self.names.get(name)
        if meaning is None:
            meaning = self.looked_up[name] = self._file_scope.get(name)
        return meaning or (GUESSED if name in self.guessed else None)

    def is_undeclared(self, index: int) -> bool:
        return (
            self.kind_at(index) == "NAME"
            and self.kind_at(index - 1) not in _BEFORE_PLAIN_NAME
            and self.meaning(self.tokens[index].text) in (None, GUESSED)
        )

    def kind_at(self, index: int) -> str:
        return self.tokens[index].kind if 0 <= index < len(self.tokens) else ""

    def declare(self, name: str, meaning: NameKind) -> None:
        self.shadowed.append((name, self.names.get(name)))
        self.names[name] = meaning
        self.declared.add(name)

    def _restore(self, mark: int) -> None:
        while len(self.shadowed) > mark:
            name, self.names[name] = self.shadowed.pop()

    def close_loop_scope(self, mark: int) -> None:
        """The parser has read one token past a `for` loop, and that token may name a type again."""
        self._restore(mark)
        if (
            self.kind_at(self.position) == "NAME"
            and self.meaning((token := self.tokens[self.position]).text) in TYPES
        ):
            token.type = "TYPE"

    def _classify(self, token: Token, previous: str) -> str:
        meaning = self.meaning(token.text)
        if meaning is VALUE:
            return "NAME"
        if meaning in TYPES:
            return "TYPE"
        index = self.position
        following = self.kind_at(index + 1)
        if following == "LPAR" and previous != "QUALIFIER" and token.text not in ("asm", "typeof"):
            return "NAME"  # most undeclared names are calls of built-in functions
        if token.text == "asm" and following in ("LPAR", "QUALIFIER"):
            return "ASM"
        if (
            token.text == "generic"
            and following in _AFTER_TYPE
            and previous in (*STATEMENT_ENDS, "LPAR", "COMMA", "QUALIFIER")
        ):
            return "QUALIFIER"
        if token.text == "pipe" and following in _WORDS and not self.in_body:
            return "STRAY"
        if token.text == "typeof" and following == "LPAR":
            return "TYPEOF"
        kind = self._guess(index, previous, following, meaning is GUESSED)
        if kind == "TYPE" and jumbled_keyword(token.text):
            return "NAME"
        if kind == "TYPE":
            self.guessed.add(token.text)
        elif kind == "QUALIFIER":
            self.host_qualifiers.append(token)
        return kind

    def _guess(self, index: int, previous: str, following: str, was_type: bool) -> str:
        if previous == "QUALIFIER":
            if self._follows_type(index):
                return "NAME"
            if following not in _WORDS:
                return "NAME" if following in ("EQUALS", "SEMI") else "TYPE"
        elif following not in _AFTER_TYPE:
            alone = previous == "LPAR" and following == "RPAR"
            return "TYPE" if alone and self._is_cast(index, was_type) else "NAME"
        declaring = previous == "QUALIFIER" or self._may_declare(index, previous)
        if not declaring and previous not in ("LPAR", "COMMA"):
            return "NAME"
        if following == "STAR":
            return "TYPE" if self._is_pointer_type(index, declaring, was_type) else "NAME"
        return self._kind_in_specifiers(index, declaring)

    def _may_declare(self, index: int, previous: str) -> bool:
        """Whether a declaration can start here."""
        if previous == "LPAR" and self.kind_at(index - 2) == "FOR":
            return True
        if previous == "RPAR":  # after an attribute
            return (
                self.kind_at(index - 2) == "RPAR" and self.kind_at(index + 1) in _WORDS and not self.in_body
            )
        in_parameters = not self.in_body and previous in ("LPAR", "COMMA") and not self._has_values
        return previous in STATEMENT_ENDS or in_parameters

    @cached_property
    def _has_values(self) -> bool:
        return any(token.kind in ("EQUALS", "LBRACE") for token in self.tokens)

    def _follows_type(self, index: int) -> bool:
        """Whether the qualifiers before a name come after a type, so that the name is the declared one."""
        start = index - 1
        while start > max(0, index - _LONGEST_RUN) and self.tokens[start].type == "QUALIFIER":
            start -= 1
        before = self.tokens[start].type
        return before in ("BASIC", "TYPE", "STAR") or (
            before == "NAME" and self.kind_at(start - 1) in ("RECORD", "ENUM")
        )

    def _is_cast(self, index: int, was_type: bool) -> bool:
        """Whether the undeclared name in `(name)` is a type."""
        before = self.kind_at(index - 2)
        if before in ("NAME", "IF", "WHILE", "SWITCH", "RSQB", "ATTRIBUTE", "STRING"):
            return False
        after = self.kind_at(index + 2)
        if before in ("SIZEOF", "TYPEOF") or after not in _STARTS_OPERAND:
            return was_type and (before == "SIZEOF" or after in ("SIGN", "STAR", "STEP"))
        return True

    def _is_pointer_type(self, index: int, declaring: bool, was_type: bool) -> bool:
        """Whether the undeclared name in `name *` is a type."""
        end = index + 1
        while end < index + _LONGEST_RUN and self.kind_at(end) in ("STAR", "QUALIFIER"):
            end += 1
        if self.kind_at(end) in ("RPAR", "COMMA") or self.kind_at(end - 1) == "QUALIFIER":
            return True
        if not declaring or self.kind_at(end) != "NAME":
            return False
        if self.kind_at(index - 1) in ("LBRACE", "COLON"):  # `{N * x, y}` and `a ? b : N * x;` are values
            after = self.kind_at(end + 1)
            in_list = (
                self.kind_at(index - 2) in ("EQUALS", "COMMA", "LBRACE") or self.kind_at(index - 1) == "COLON"
            )
            return was_type or after == "EQUALS" or (not in_list and after in ("SEMI", "COMMA", "LSQB"))
        return True

    def _kind_in_specifiers(self, index: int, declaring: bool) -> str:
        """The kind of an undeclared name that more identifiers follow, as in `A B c`.

        Such a run ends in a type and the declared name, or in a type and a `*`. What comes before qualifies.
        """
        tokens, name = self.tokens, self.tokens[index].text
        others: list[str] = []
        end = index + 1
        while end < index + _LONGEST_RUN and (kind := self.kind_at(end)) in _WORDS:
            if self.in_body and not on_one_line(tokens[end - 1], tokens[end]):
                break
            if kind in _TYPE_WORDS or (kind == "NAME" and self._names_a_type(end)):
                return "NAME" if misspelt_keyword(name) else "QUALIFIER"
            if kind == "NAME":
                others.append(tokens[end].text)
            end += 1
        pointer = self.kind_at(end) == "STAR"
        if not declaring and not (pointer and self._is_pointer_type(end - 1, False, False)):
            return "NAME"
        if len(others) + pointer < 2:
            return "TYPE" if others or pointer or self.kind_at(end) == "ATTRIBUTE" else "NAME"
        names_function = (
            self.kind_at(end) == "LPAR"
            and not self.in_body
            and self.kind_at(index - 1) not in ("LPAR", "COMMA")
        )
        ends_in_macro = (
            not (pointer or names_function)
            and looks_like_macro(others[-1])
            and not looks_like_macro(others[-2])
        )
        if looks_like_qualifier(name):
            return "QUALIFIER"
        return (
            "TYPE"
            if ends_in_macro or looks_like_qualifier(others[0]) or not looks_like_macro(name)
            else "QUALIFIER"
        )

    def _names_a_type(self, index: int) -> bool:
        """Whether a word is a known type, and not the name that a typedef gives again."""
        return self.meaning(self.tokens[index].text) in TYPES and self.kind_at(index + 1) not in (
            "SEMI",
            "EQUALS",
        )
