"""Preprocessing tokens, and the macro definitions that they are expanded from.

A token's `kind` is the name of its terminal in `opencl.lark`. A macro's body is tokenised on first use.
"""

from __future__ import annotations

import re
from functools import cached_property, lru_cache
from itertools import islice

from kernlint import limits
from kernlint.grammar.source import NOWHERE, Source

_HEAD = re.compile(r"\s*((?:[^\W\d]|\$)[\w$]*)(\([^)]*\)?)?")


class Token:
    """`text` is spelt at `offset` in `source`. `space` is the white space before it."""

    __slots__ = ("expansion", "kind", "offset", "source", "space", "text", "type")
    type: str  # for the parser: `kind`, or what the scope makes of a name; set as it is handed over

    def __init__(
        self,
        kind: str,
        text: str,
        source: Source,
        offset: int,
        space: str,
        expansion: Expansion | None = None,
    ) -> None:
        self.kind = kind
        self.text = text
        self.source = source
        self.offset = offset
        self.space = space
        self.expansion = expansion

    def __repr__(self) -> str:
        return f"Token({self.text!r})"

    def recast(self, kind: str, text: str | None = None) -> Token:
        """A copy with another kind or text, at the same position."""
        return Token(kind, text or self.text, self.source, self.offset, self.space, self.expansion)


class HintedLoop(Token):
    """The keyword of a loop after an unrolling pragma. `hint` is `unroll` or `nounroll`, and a count."""

    __slots__ = ("hint",)
    hint: list[Token]

    def __eq__(self, other: object) -> bool:
        """Each reading of a program makes these anew, which must not keep a parsed body from being reused."""
        return (
            isinstance(other, HintedLoop)
            and self.expansion is other.expansion
            and len(self.hint) == len(other.hint)
            and all(map(_same_origin, [self, *self.hint], [other, *other.hint]))
        )

    def __hash__(self) -> int:
        return hash(self.text)


def _same_origin(left: Token, right: Token) -> bool:
    """Whether two tokens are spelt at one place, and came through the same uses of the same macros."""
    while (left.text, left.source, left.offset) == (right.text, right.source, right.offset):
        if not left.expansion or not right.expansion or left.expansion.macro is not right.expansion.macro:
            return left.expansion is right.expansion
        left, right = left.expansion.name, right.expansion.name
    return False


class HoleToken(Token):
    """A placeholder for the code up to `last`, which cannot be parsed without the macros `names`."""

    __slots__ = ("last", "names")
    last: Token
    names: list[str]

    @classmethod
    def standing_for(cls, first: Token, last: Token, names: list[str]) -> HoleToken:
        hole = cls("HOLE", first.text, first.source, first.offset, first.space, first.expansion)
        hole.last, hole.names = last, list(dict.fromkeys(names))
        return hole


class Expansion:
    """One use of a macro, from its name to its closing bracket. Tokens of arguments do not point here."""

    __slots__ = ("close", "macro", "name")

    def __init__(self, macro: Macro, name: Token, close: Token) -> None:
        self.macro = macro
        self.name = name
        self.close = close


_SPELLINGS = {
    "LPAR": "(", "RPAR": ")", "LSQB": "[ <:", "RSQB": "] :>", "LBRACE": "{ <%", "RBRACE": "} %>",
    "COMMA": ",", "SEMI": ";", "COLON": ":", "QUESTION": "?", "DOT": ".", "ARROW": "->", "ELLIPSIS": "...",
    "EQUALS": "=", "STAR": "*", "SIGN": "+ - &", "NOT": "! ~", "STEP": "++ --",
    "BINARY": "/ % << >> < > <= >= == != ^ | && || *= /= %= += -= <<= >>= &= ^= |=",
    "HASH": "# %:", "PASTE": "## %:%:",
    "BASIC": "void bool _Bool char short int long half float double signed __signed __signed__ unsigned",
    "QUALIFIER": """typedef extern static register auto inline __inline __inline__ _Noreturn kernel __kernel
        const __const __const__ volatile __volatile __volatile__ restrict __restrict __restrict__ _Atomic
        global __global local __local constant __constant private __private __generic
        read_only __read_only write_only __write_only read_write __read_write""",
    "RECORD": "struct union", "ENUM": "enum", "TYPEOF": "__typeof __typeof__",
    "ATTRIBUTE": "__attribute __attribute__", "ALIGNAS": "_Alignas", "ASSERT": "_Static_assert",
    "SIZEOF": "sizeof _Alignof __alignof __alignof__ vec_step", "ASM": "__asm __asm__",
    "IF": "if", "ELSE": "else", "FOR": "for", "WHILE": "while", "DO": "do", "SWITCH": "switch",
    "CASE": "case", "DEFAULT": "default", "GOTO": "goto", "JUMP": "break continue", "RETURN": "return",
}  # fmt: skip
FIXED_KINDS = {text: kind for kind, texts in _SPELLINGS.items() for text in texts.split()}
OPENERS = {"LPAR": "RPAR", "LSQB": "RSQB", "LBRACE": "RBRACE"}
CLOSERS = frozenset(OPENERS.values())

QUOTED = r""""[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'"""
_TOKEN = re.compile(
    rf"""(\s*) ( [(),;\[\]{{}}] | [a-zA-Z_$][\w$]* | \.?\d(?:[eEpP][+-]|[\w.])* | {QUOTED} | ["'].*
    | \.\.\. | <<=? | >>=? | \+\+ | -- | -> | && | \|\| | \#\#
    | %:%: | <[:%] | [:%]> | %: | [-+*/%&|^<>=!]= | [^\W\d][\w$]* | \S )""",
    re.VERBOSE,
)


@lru_cache(maxsize=1 << 16)
def kind_of(text: str) -> str:
    if text in FIXED_KINDS:
        return FIXED_KINDS[text]
    if text.lstrip(".")[:1].isdecimal():
        return "NUMBER"
    if text[0] in "\"'":
        return "STRAY" if not re.fullmatch(QUOTED, text) else "STRING" if text[0] == '"' else "CHARACTER"
    return "NAME" if is_word(text) else "STRAY"


def is_word(text: str) -> bool:
    """Whether a token is an identifier to the preprocessor, which knows no keywords."""
    return text[0].isalpha() or text[0] in "_$"


def tokenise(text: str, source: Source, offset: int = 0) -> list[Token]:
    """The tokens of `text`, which holds no comments and starts at `offset` in `source`."""
    text = text.rstrip()  # or the search would start again at each trailing space
    most = limits.EXPANDED_TOKENS
    if len(text) > most and next(islice(_TOKEN.finditer(text), most, None), None):
        raise limits.LimitError(f"the program has more than {most:,} tokens")
    parts = _TOKEN.split(text)  # unlike `findall`, it makes no tuple for each token
    tokens = []
    for space, spelt in zip(parts[1::3], parts[2::3], strict=True):
        offset += len(space)
        tokens.append(Token(kind_of(spelt), spelt, source, offset, space))
        offset += len(spelt)
    return tokens


def move_tokens(tokens: list[Token], source: Source, shift: int) -> None:
    for token in tokens:
        token.source = source
        token.offset += shift


def closer_of(tokens: list[Token], opener: int) -> int | None:
    """The index of the bracket that closes `tokens[opener]`."""
    kind = tokens[opener].kind
    closing, depth = OPENERS[kind], 0
    for index in range(opener, len(tokens)):
        depth += (tokens[index].kind == kind) - (tokens[index].kind == closing)
        if not depth:
            return index
    return None


def opener_around(tokens: list[Token], index: int) -> int | None:
    """The index of the innermost bracket that is open just before `tokens[index]`."""
    depth = 0
    for earlier in range(index - 1, -1, -1):
        depth += (tokens[earlier].kind in CLOSERS) - (tokens[earlier].kind in OPENERS)
        if depth < 0:
            return earlier
    return None


_ESCAPES = {"a": 7, "b": 8, "e": 27, "f": 12, "n": 10, "r": 13, "t": 9, "v": 11}


def character_code(literal: str) -> int:
    """The value of a character literal. OpenCL's `char` is signed."""
    codes = [
        int(octal, 8)
        if octal
        else int(hexa, 16)
        if hexa
        else ord(plain)
        if plain
        else _ESCAPES.get(c, ord(c))
        for octal, hexa, c, plain in re.findall(r"\\([0-7]{1,3})|\\x([0-9a-fA-F]+)|\\(.)|(.)", literal[1:-1])
    ]
    return int.from_bytes(bytes(code & 0xFF for code in codes[-4:]), "big", signed=len(codes) in (1, 4))


class DirectiveError(Exception):
    """A directive or a macro call is malformed."""


class Macro:
    """`text` is what follows `#define`. `parameters` is `None` for an object-like macro."""

    def __init__(self, text: str, source: Source, offset: int) -> None:
        head = _HEAD.match(text)
        if not head or head[1] == "defined":
            raise DirectiveError("expected the name of a macro")
        self.name = head[1]
        self.source = source
        self.variadic = False
        self.parameters = self._read_parameters(head[2]) if head[2] else None
        self._body = text[head.end() :], source, offset + head.end()

    def _read_parameters(self, listed: str) -> dict[str, int]:
        names = [name.strip() for name in listed[1:-1].split(",")] if listed[1:-1].strip() else []
        if names and names[-1].endswith("..."):
            self.variadic = True
            names[-1] = names[-1][:-3].rstrip() or "__VA_ARGS__"
        positions = {name: position for position, name in enumerate(names)}
        valid = all(name.replace("$", "_").isidentifier() for name in names)
        if not valid or len(positions) < len(names) or listed[-1] != ")":
            raise DirectiveError(f"the parameters of macro `{self.name}` must be distinct names in brackets")
        return positions

    def move(self, source: Source, shift: int) -> None:
        """Follow the definition into the edited text of its file."""
        text, _, offset = self._body
        self.source, self._body = source, (text, source, offset + shift)
        if "body" in vars(self):
            move_tokens(self.body, source, shift)

    @property
    def body_text(self) -> str:
        return self._body[0]

    @cached_property
    def body(self) -> list[Token]:
        return tokenise(*self._body)

    @cached_property
    def words(self) -> frozenset[str]:
        """What a rescan of the body will look up."""
        return frozenset(token.text for token in self.body).difference(self.parameters or ())

    @cached_property
    def has_operators(self) -> bool:
        return not self.words.isdisjoint(("#", "##", "%:", "%:%:", "__VA_OPT__"))


def macro_name(tokens: list[Token]) -> str:
    if not tokens or not is_word(tokens[0].text):
        raise DirectiveError("expected the name of a macro")
    return tokens[0].text


@lru_cache(maxsize=4096)
def macro_from_option(option: str) -> Macro:
    """The macro of `-D option`. Equal options give the same object, so that work done with it is reused."""
    name, equals, value = option.partition("=")
    return Macro(f"{name} {value if equals else 1}", NOWHERE, 0)
