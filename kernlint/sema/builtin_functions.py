"""The overloads of the built-in functions, expanded on demand from the table in `builtin_functions.txt`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple, cast

from kernlint.grammar import ast
from kernlint.sema.builtin_names import builtin_type
from kernlint.sema.model import Signature
from kernlint.sema.types import SIGNED, UNSIGNED, Image, Pointer, Type, image_of

_VARIABLE = re.compile(r"\$(\w)")
_SUFFIXES = {
    "f": "float",
    "h": "half",
    "i": "int",
    "ui": "uint",
    "uc": "uchar",
    "us": "ushort",
    "ul": "ulong",
}


class _Entry(NamedTuple):
    """A word at the start of a line of the table, which stands for names that have that line's overloads."""

    word: str
    stem: str
    patterns: str
    variables: dict[str, list[str]]  # the values that each takes there
    origin: str | None


@cache
def _table() -> list[_Entry]:
    table: list[_Entry] = []
    sets: dict[str, list[str]] = {}
    origin = None
    with open(os.path.join(os.path.dirname(__file__), "builtin_functions.txt"), encoding="utf-8") as file:
        text = file.read()
    for line in re.sub(r"#.*", "", text).replace("\n    ", " ").splitlines():
        if line.startswith("["):
            origin = None if line == "[1.0]" else line.strip("[]")
        elif "=" in line:
            name, _, values = line.partition(" = ")
            words = [word for each in values.split() for word in sets.get(each, [each.strip("'")])]
            sets = sets | {name: words}
        elif line.strip():
            names, _, patterns = line.partition(": ")
            table += [_Entry(word, _stem(word), patterns, sets, origin) for word in names.split()]
    return table


def _stem(word: str) -> str:
    """What all the names of a word start with."""
    return word.partition("$")[0].partition("{")[0]


def _names(
    word: str, variables: dict[str, list[str]], wanted: str | None = None
) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """The names that a word stands for. A variable in a name keeps its value in that name's overloads.

    Some words stand for hundreds, so only the `wanted` name is made, if there is one.
    """
    stem = _stem(word)
    if wanted is not None and not wanted.startswith(stem):
        return
    if stem == word:
        if wanted in (None, word):
            yield word, variables
    elif "$" in word:
        letter = word[word.index("$") + 1]
        for value in variables[letter]:
            yield from _names(word.replace(f"${letter}", value), variables | {letter: [value]}, wanted)
    else:
        before, choices, after = re.split("[{}]", word, maxsplit=2)
        for choice in choices.split(","):
            yield from _names(before + choice + after, variables, wanted)


@cache
def builtin_function_names() -> list[str]:
    return list(dict.fromkeys(name for each in _table() for name, _ in _names(each.word, each.variables)))


@lru_cache(maxsize=4096)
def builtin_overloads(name: str) -> list[Signature]:
    """Empty if `name` is not in the table."""
    found: dict[tuple[Type, ...], Signature] = {}
    lines = [
        (entry.patterns, variables, entry.origin)
        for entry in _table()
        if name.startswith(entry.stem)
        for _, variables in _names(entry.word, entry.variables, name)
    ]
    for patterns, variables, origin in lines:
        for pattern in patterns.split("; "):
            used = sorted({"T" if letter in "SUW" else letter for letter in _VARIABLE.findall(pattern)})
            for values in product(*(variables[letter] for letter in used)):
                result, _, rest = _filled(pattern, dict(zip(used, values, strict=True))).partition("(")
                words = [word for word in rest.rstrip(")").split(", ") if word]
                parameters = tuple(_type(word) for word in words if word != "...")
                found.setdefault(
                    parameters, Signature(name, _type(result), parameters, "..." in words, origin)
                )
    return list(found.values())


def _filled(pattern: str, values: dict[str, str]) -> str:
    if "T" in values:
        size = _type(values["T"]).align
        wider = (UNSIGNED if values["T"][0] == "u" else SIGNED)[min(2 * size, 8)]
        values |= {"S": SIGNED[size].name, "U": UNSIGNED[size].name, "W": wider.name}
    for letter, value in values.items():
        pattern = pattern.replace(f"${letter}", _SUFFIXES.get(value, value))
    return pattern


@cache
def _type(text: str) -> Type:
    *qualifiers, name = text.rstrip("*").split()
    type = builtin_type(name)
    assert type, f"`{name}` in the table of built-ins is no type"
    if isinstance(type, Image):
        return image_of(name, cast("ast.ImageAccess", qualifiers[0]))
    if not text.endswith("*"):
        return type
    space = cast("ast.Space", qualifiers[-1])
    return Pointer(type, space, "volatile" in qualifiers, "const" in qualifiers)
