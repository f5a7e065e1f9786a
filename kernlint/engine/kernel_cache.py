"""Keep each kernel's findings and figures, so that an edit redoes only the kernels that it can affect.

The linted file is split into its functions and the rest, the *context*: types, tables and directives. A
kernel's key is a hash of the settings, the headers, the context, and the functions that it reaches. So other
functions, and the comments between functions, can change freely.

Such changes move lines. A stored place therefore counts only the lines that went into the key.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from kernlint.engine.stored import digest, dumps, loads
from kernlint.grammar import ast
from kernlint.grammar.places import place_of_token
from kernlint.grammar.tokens import Macro
from kernlint.grammar.unit import TranslationUnit
from kernlint.ir.nodes import Kernel
from kernlint.ir.program import Outline, Program
from kernlint.result import Diagnostic, Place, TargetReport
from kernlint.sema.model import Function, Semantics
from kernlint.sema.program import defines_types

Entries = MutableMapping[str, str]

_COMMENT = re.compile(r"//.*|/\*(?s:.*?)(?:\*/|\Z)")
_LASTING_DIRECTIVE = re.compile(r"#\s*(?:define|undef|include|line|pragma\s+(?!(?:no)?unroll))|_Pragma")
_NAMES_A_LINE = re.compile(r"\bline \d")


class KernelResult(NamedTuple):
    """Each finding comes with the index of the launch that led to it."""

    findings: list[tuple[int, Diagnostic]]
    figures: tuple[TargetReport, ...]


class KernelCache:
    """For one linting of one file. `environment` is all else that decides results, such as the settings."""

    def __init__(self, entries: Entries, path: str, text: str, environment: str) -> None:
        self._entries, self._path = entries, path
        self._lines = ["", *re.split(r"\r\n?|\n", text)]  # by line number
        self._environment = digest(environment)
        self._programs: dict[TranslationUnit, _ProgramKeys] = {}
        self._recalled: dict[tuple[TranslationUnit, ast.Function], KernelResult] = {}

    def recall(
        self, pieces: Mapping[str, str | None], program: Program, variant: object, function: ast.Function
    ) -> Outline | None:
        """`pieces` are the files that make up the program. `variant` tells it from the file's others."""
        unit = program.unit
        if unit not in self._programs:
            read = {**pieces, **unit.inputs}
            texts = {name: text and digest(text) for name, text in read.items() if name != self._path}
            around = repr((self._environment, len(self._programs), variant, texts))
            self._programs[unit] = _ProgramKeys(unit, program.semantics, self._path, self._lines, around)
        key = self._programs[unit].key_of(function)
        if key is None:
            return None
        try:
            entry = self._entries[key.digest]
        except KeyError:
            return None
        findings, figures, (callees, *sizes), lines = loads(entry, partial(self._moved, key.lines))
        if lines and lines != _layout(key):
            return None
        self._recalled[unit, function] = KernelResult(findings, tuple(figures))
        return Outline([key.functions[index] for index in callees], *sizes)

    def result_of(self, unit: TranslationUnit, kernel: Kernel) -> KernelResult | None:
        return self._recalled.get((unit, kernel.function))

    def keep(self, unit: TranslationUnit, kernel: Kernel, result: KernelResult) -> None:
        key = self._programs[unit].key_of(kernel.function) if kernel.is_self_contained else None
        if key is None:
            return
        indices = {function: index for index, function in enumerate(key.functions)}
        lines = _layout(key) if _NAMES_A_LINE.search(dumps(result.findings)) else None
        counted = {line: index for index, line in enumerate(key.lines)} if result.findings else {}
        with suppress(KeyError):  # it points at code that is not in the key
            outline = [indices[each] for each in kernel.callees], kernel.nesting_depth, kernel.constant_bytes
            self._entries[key.digest] = dumps((*result, outline, lines), partial(self._moved, counted))

    def _moved(self, lines: Mapping[int, int] | list[int], place: Place) -> Place:
        if place.file != self._path:
            return place
        return replace(place, line=lines[place.line], end_line=lines[place.end_line])


class _Key(NamedTuple):
    digest: str
    functions: list[ast.Function]  # the kernel and all that it may call
    lines: list[int]  # the numbers of the linted file's lines that are in the key


def _layout(key: _Key) -> str:
    """A message that names a line by its number holds only until lines move."""
    return digest(repr(key.lines))


class _ProgramKeys:
    def __init__(
        self, unit: TranslationUnit, semantics: Semantics, path: str, lines: list[str], around: str
    ) -> None:
        self._semantics = semantics
        self._ranges = dict(_separable_functions(unit, path))
        self._context = _context_lines(lines, self._ranges)
        self._identities: dict[ast.Function, str] = {}
        self._order: dict[ast.Function, int] = {}
        self._by_name: dict[str, list[ast.Function]] = {}
        before = 0  # the declarations of the context so far
        for position, item in enumerate(unit.declarations):
            own = self._ranges.get(item) if isinstance(item, ast.Function) else None
            if isinstance(item, ast.Function) and item in semantics.functions:
                text = lines[own.start : own.stop] if own else ()
                comments = [each.text for each in unit.comments if own and each.line in own]
                where = before, own and bisect_left(self._context, own.start)
                self._identities[item] = digest("\n".join([repr((item.name, where, comments)), *text]))
                self._order[item] = position
                self._by_name.setdefault(item.name, []).append(item)
            before += own is None
        macros = [(name, macro and _own_definition(macro, path)) for _, name, macro in unit.macro_changes]
        assumed = [(each.name, each.needed, each.defines_macros) for each in unit.assumed_undefined]
        counts_lines = not unit.consulted.isdisjoint(("__LINE__", "__COUNTER__"))
        state = repr((around, semantics.language, before, macros, assumed, counts_lines and lines))
        self._digest = digest("\n".join([state, *(lines[number] for number in self._context)]))
        self.key_of = cache(self._key_of)
        self._callees = cache(self._callees_of)

    def _key_of(self, kernel: ast.Function) -> _Key | None:
        """`None` if its code has an error or an unknown name, since other functions can change those."""
        reached, pending = {kernel}, [kernel]
        for function in pending:  # grows as it is read
            callees = self._callees(function)
            if callees is None:
                return None
            pending += callees - reached
            reached |= callees
        functions = sorted(reached, key=self._order.__getitem__)
        own = [line for function in functions for line in self._ranges.get(function, ())]
        parts = [self._digest, self._identities[kernel], *map(self._identities.__getitem__, functions)]
        return _Key(digest(" ".join(parts)), functions, self._context + own)

    def _callees_of(self, definition: ast.Function) -> set[ast.Function] | None:
        function = self._semantics.functions.get(definition)
        if function is None or function.body is None:
            return None
        if any(notes.has_errors or notes.unknown_names for notes in (function.head, function.body)):
            return None
        called = (each for each in function.body.calls.values() if isinstance(each, Function))
        # A calibration knows a kernel by all the functions of the names that it calls.
        return {overload for each in called for overload in self._by_name.get(each.signature.name, ())}


def _own_definition(macro: Macro, path: str) -> object:
    """The linted file may define one inside any function. A header's is known by the header's text."""
    return macro.source.path == path and (macro.parameters, macro.body_text)


def _separable_functions(unit: TranslationUnit, path: str) -> Iterator[tuple[ast.Function, range]]:
    """The file's functions that have their lines to themselves, each with the numbers of those lines."""
    tokens = unit.tokens
    for item, span in unit.spans.items():
        if not isinstance(item, ast.Function) or (first := place_of_token(tokens[span.start])).file != path:
            continue
        last = place_of_token(tokens[span.stop - 1])
        own = range(first.line, last.end_line + 1)
        neighbours = map(
            place_of_token, tokens[max(0, span.start - 1) : span.start] + tokens[span.stop : span.stop + 1]
        )
        shares_lines = any(
            each.file == path and (each.line in own or each.end_line in own) for each in neighbours
        )
        if own and last.file == path and not shares_lines and not defines_types(item):
            yield item, own


def _context_lines(lines: list[str], functions: Mapping[ast.Function, range]) -> list[int]:
    """The code between functions, and the directives inside them that have a lasting effect."""
    inside = set().union(*functions.values())
    context: list[int] = []
    for is_inside, group in groupby(range(1, len(lines)), inside.__contains__):
        numbers = list(group)
        text = "\n".join(lines[numbers[0] : numbers[-1] + 1])
        if not is_inside and _COMMENT.sub("", text).strip():
            context += [at for at in numbers if lines[at].strip() or "\\" in lines[at - 1]]
        elif is_inside and _LASTING_DIRECTIVE.search(text):
            context += [at for at in numbers if re.search("#|_Pragma", lines[at]) or "\\" in lines[at - 1]]
    return context
