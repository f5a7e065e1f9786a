"""The preprocessor: runs the directives of a program and its headers, and yields one list of tokens.

A conditional that takes no branch because its macros are undefined leaves a `SkippedGroup`. If the code
around it then fails to parse, the parser names those macros instead of reporting a syntax error.
"""

from __future__ import annotations

import os
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from operator import itemgetter

from kernlint import limits
from kernlint.grammar.names import HOLE
from kernlint.grammar.places import place_of_token
from kernlint.grammar.preprocess import conditions
from kernlint.grammar.preprocess.expander import DYNAMIC_MACROS, Expander
from kernlint.grammar.preprocess.groups import CHANGES_MACROS, ConditionalGroup, SkippedGroup
from kernlint.grammar.preprocess.includes import HeaderCache, Includes, header_name
from kernlint.grammar.preprocess.predefined import predefined_macros
from kernlint.grammar.preprocess.queries import Queries
from kernlint.grammar.preprocess.scan import NEXT_BRANCH, OPENS_GROUP, Part, ScannedFile
from kernlint.grammar.source import NOWHERE, Source
from kernlint.grammar.tokens import (
    DirectiveError,
    Expansion,
    HintedLoop,
    Macro,
    Token,
    closer_of,
    is_word,
    macro_from_option,
    macro_name,
    tokenise,
)
from kernlint.grammar.unit import ExtensionPragma, Problem, TranslationUnit, needs_macros
from kernlint.options import Build
from kernlint.result import Place

_IMPLICIT_HEADERS = ("opencl-c.h", "opencl-c-base.h", "clc/clc.h", "pyopencl-")  # the runtime supplies them
_COST_OF_A_PART, _COST_OF_AN_INCLUDE = 2, 40  # in tokens, so that the limit bounds time as well


class Preprocessor:
    """After `run`, `unit` has the tokens, and the problems, comments and inputs that reading turned up.

    `supposed` gives values to undefined names, in conditions only.
    """

    def __init__(
        self,
        source: Source,
        build: Build,
        device_macros: Mapping[str, str],
        headers: HeaderCache,
        supposed: Mapping[str, int] | None = None,
    ) -> None:
        self.unit = TranslationUnit(path=source.path)
        self.program = headers.program(source)
        self.files: dict[Source, ScannedFile] = {}
        self.skipped_groups: list[SkippedGroup] = []
        self.tested: set[str] = set()  # undefined names in conditions
        self.finished = False
        self._build = build
        self.strict = build.strict
        self._macros = predefined_macros(build, device_macros)
        self._expander = Expander(self._macros, self._report_at_token, self._dynamic_value)
        self._includes = Includes(headers, build.include_dirs, source.path, self.unit.inputs)
        self._queries = Queries(self._expander, self._includes, supposed or {})
        self._once: set[str] = set()
        self._pushed: dict[str, list[Macro | None]] = {}
        self._hints: dict[int, list[Token]] = {}  # by the index of the token that follows the pragma
        self._groups: list[ConditionalGroup] = []
        self._assuming: list[ConditionalGroup] = []  # those that ended, and that undefined names decided
        self._defined: set[str] = set()  # by any `#define`
        self._depth = self._counter = 0
        self._whole = 0  # tokens before the current part of the program's own file
        self._renumbered: dict[str, tuple[int, str]] = {}  # by path: what `#line` adds, and the name it gives
        self._part: Part | None = None

    def run(self) -> None:
        try:
            self._read_options()
            self._read(self.program)
            self._flush()
            self.finished = True
        except (limits.LimitError, RecursionError) as error:
            reason = (
                error
                if isinstance(error, limits.LimitError)
                else "macros or conditions are nested too deeply"
            )
            call, before = self._expander.interrupted()
            self.unit.tokens[self._whole :] = (
                [] if self._depth or not self._part or self._part.directive else before
            )
            place = place_of_token(call) if call else self._here()
            self.unit.report(Problem("analysis-incomplete", f"{reason}; the rest was not read", place))
        attach_hints(self.unit.tokens, self._hints)
        if not self._build.strict:
            self._list_assumptions()
        self.unit.consulted = set(filter(is_word, self._expander.consulted))
        self.unit.comments = list(dict.fromkeys(self.unit.comments))

    def _list_assumptions(self) -> None:
        names = self.tested - self._defined
        used = {token.text for token in self.unit.tokens if token.text in names} if names else set()
        for group in self._assuming:
            self.unit.assumed_undefined += group.assumptions(self._defined, used)

    def _here(self) -> Place:
        return self._part.place if self._part else self.program.source.place(0, 0)

    def _report_at_token(self, message: str, token: Token) -> None:
        self._expander.spend(_COST_OF_AN_INCLUDE)
        self.unit.report(Problem("syntax-error", message, place_of_token(token)))

    def _read_options(self) -> None:
        for option in self._build.defines:
            try:
                macro = macro_from_option(option)
                self._macros[macro.name] = macro
            except DirectiveError as error:
                self.unit.report(Problem("syntax-error", f"in `-D {option}`: {error}", self._here()))
        self.unit.initial_macros = dict(self._macros)
        for prelude in self._build.preludes:
            self._part = None
            self._enter(prelude, self._includes.open(prelude) or self._includes.find(prelude, None))

    # Files

    def _read(self, file: ScannedFile) -> None:
        if file.source not in self.files:
            self.files[file.source] = file
            for problem in file.problems:
                self.unit.report(problem)
        parts, outer = file.parts, len(self._groups)
        self._expander.spend(len(parts) * _COST_OF_A_PART + _COST_OF_AN_INCLUDE)
        index = active_from = 0
        while index < len(parts):
            part = self._part = parts[index]
            index += 1
            if not self._depth:
                self._whole = len(self.unit.tokens)
            if part.directive is None:
                self._code(part, index < len(parts) and parts[index].directive is None)
            elif part.directive not in (*OPENS_GROUP, *NEXT_BRANCH, "endif"):
                self._directive(part)
            elif not self._branch(part, outer):
                self._keep_comments(file, active_from, part.offset + len(part.text))
                index = self._groups[-1].skip(parts, index)
                active_from = parts[index].mark if index < len(parts) else len(file.code)
        self._keep_comments(file, active_from, len(file.code))
        while len(self._groups) > outer:
            start = self._groups.pop().start
            self.unit.report(
                Problem("syntax-error", f"this `#{start.directive}` has no `#endif`", start.place)
            )

    def _keep_comments(self, file: ScannedFile, start: int, end: int) -> None:
        if file.comments:
            low, high = (bisect_left(file.comments, offset, key=itemgetter(0)) for offset in (start, end))
            self._expander.spend(high - low)
            self.unit.comments += [comment for _, comment in file.comments[low:high]]

    def _include(self, part: Part) -> None:
        tokens = part.tokens
        if tokens and is_word(tokens[0].text):
            tokens = self._expand(tokens)
            if tokens and tokens[0].kind == "NAME":
                names = [tokens[0].text]
                self.unit.report(needs_macros(names, "this `#include` names no file", part.place))
                return
        name, quoted = header_name(tokens)
        if holes := HOLE.findall(name):
            self.unit.report(needs_macros(holes, "the host fills in the name of this file", part.place))
            return
        after = part.directive == "include_next"
        self._enter(name, self._includes.find(name, part.source.path if quoted or after else None, after))

    def _enter(self, name: str, found: ScannedFile | str | None) -> None:
        self._expander.spend(_COST_OF_AN_INCLUDE)
        if isinstance(found, str):
            self.unit.report(Problem("missing-include", f"cannot read `{name}`: {found}", self._here()))
        elif found is None:
            if not name.startswith(_IMPLICIT_HEADERS):
                advice = "give its folder with `-I`, or `include-dirs` in kernlint.toml"
                self.unit.report(Problem("missing-include", f"cannot find `{name}`", self._here(), advice))
        elif not self._once or found.real_path not in self._once:
            if self._depth >= limits.INCLUDE_DEPTH:
                raise limits.LimitError(
                    f"includes nest more than {limits.INCLUDE_DEPTH} deep, as when a file includes itself"
                )
            self._depth += 1
            self._read(found)
            self._depth -= 1

    # Code

    def _expand(self, tokens: list[Token]) -> list[Token]:
        return self._expander.expand(tokens).tokens

    def _code(self, part: Part, code_follows: bool) -> None:
        expander, expanded = self._expander, part.expanded
        if expander.unfinished and code_follows:  # or one long macro call would be scanned for each part
            expander.unfinished += part.tokens
            return
        if expanded and not expander.unfinished and expander.meanings(expanded.words) == expanded.macros:
            expander.spend(expanded.cost)
            expander.consulted |= expanded.words
        else:
            carried, expander.unfinished, errors = expander.unfinished, [], expander.errors
            expanded = expander.expand(carried + part.tokens, more_follows=True)
            clean = not carried and not expander.unfinished and errors == expander.errors
            part.expanded = expanded if clean and expanded.words.isdisjoint(DYNAMIC_MACROS) else None
        if "_Pragma" not in expanded.words:
            self.unit.tokens += expanded.tokens
            return
        for code, pragma in split_at_pragmas(expanded.tokens):
            self.unit.tokens += code
            self._pragma(pragma)

    def _flush(self) -> None:
        self.unit.tokens += self._expand(self._expander.unfinished)

    def _dynamic_value(self, token: Token) -> str:
        if token.text == "__COUNTER__":
            self._counter += 1
            return str(self._counter - 1)
        if token.text == "__INCLUDE_LEVEL__":
            return str(self._depth)
        self._expander.spend(_COST_OF_AN_INCLUDE)
        place = place_of_token(token)
        shift, name = self._renumbered.get(place.file, (0, place.file.replace("\\", "/")))
        if token.text == "__LINE__":
            return str(place.end_line + shift)
        return '"{}"'.format(
            (name if token.text == "__FILE__" else os.path.basename(name)).replace('"', '\\"')
        )

    # Conditionals

    def _branch(self, part: Part, outer: int) -> bool:
        """Follow a conditional directive, and tell whether the code after it is active."""
        if part.directive in OPENS_GROUP:
            if len(self._groups) == limits.NESTING:
                raise limits.LimitError(f"conditionals are nested more than {limits.NESTING:,} deep")
            self._groups.append(ConditionalGroup(part, len(self.unit.tokens)))
        elif len(self._groups) == outer:
            self.unit.report(Problem("syntax-error", f"this `#{part.directive}` has no `#if`", part.place))
            return True
        group = self._groups[-1]
        if part.directive == "endif":
            self._groups.pop()
            if self._groups:
                self._groups[-1].defines_macros |= group.defines_macros
            if group.undefined:
                group.end, group.tokens = part, slice(group.tokens.start, len(self.unit.tokens))
                self._assuming.append(group)
            if group.undefined and not group.taken:
                self.skipped_groups.append(SkippedGroup(len(self.unit.tokens), group))
            return True
        if group.had_else:
            self.unit.report(
                Problem("syntax-error", f"this `#{part.directive}` follows an `#else`", part.place)
            )
        group.had_else |= part.directive == "else"
        if group.taken:
            return False
        group.taken = part.directive == "else" or self._test(part, group)
        return group.taken

    def _test(self, part: Part, group: ConditionalGroup) -> bool:
        try:
            if part.directive in ("if", "elif"):
                group.tests_macros |= any(token.kind == "NAME" for token in part.tokens)
                tokens = self._queries.expand_condition(part.tokens, part.source.path)
                number, _, undefined = conditions.evaluate(tokens)
                group.compares_undefined |= bool(undefined) and conditions.compares(tokens, undefined)
                group.conditions += [tokens] if undefined else []
            else:
                group.tests_macros, name = True, macro_name(part.tokens)
                undefined = () if self._queries.is_defined(name) else (name,)
                number = bool(undefined) == (part.directive in ("ifndef", "elifndef"))
        except DirectiveError as error:
            number, undefined = 0, error.undefined if isinstance(error, conditions.UndecidedError) else ()
            self._report_unless_undefined(str(error), list(undefined), part)
        group.undefined += undefined
        self.tested.update(undefined)
        return bool(number)

    # Other directives

    def _directive(self, part: Part) -> None:
        name = part.directive or ""
        if self._groups and name in CHANGES_MACROS:
            self._groups[-1].defines_macros = True
        try:
            if name == "define":
                part.macro = part.macro or Macro(part.text, part.source, part.offset)
                self._set_macro(part.macro.name, part.macro)
                self._defined.add(part.macro.name)
                if part.macro.variadic:
                    self.unit.variadic_macros[part.macro] = part.place
            elif name == "undef":
                self._set_macro(macro_name(part.tokens), None)
            elif name in ("include", "include_next", "import"):
                self._include(part)
            elif name == "pragma":
                self._pragma(part.tokens)
            elif name == "error":
                self._error(part)
            elif name == "line" or name.isdecimal():
                self._line(part)
            elif name not in ("warning", "ident", "sccs") and (name or part.tokens):
                raise DirectiveError(f"`#{name or part.tokens[0].text}` is not a directive")
        except DirectiveError as error:
            self.unit.report(Problem("syntax-error", str(error), part.place))

    def _set_macro(self, name: str, macro: Macro | None) -> None:
        self.unit.macro_changes.append((len(self.unit.tokens), name, macro))
        if macro:
            self._macros[name] = macro
        else:
            self._macros.pop(name, None)

    def _error(self, part: Part) -> None:
        group = next((group for group in reversed(self._groups) if group.tests_macros), None)
        names = [name for name in group.undefined if name not in self._macros] if group else []
        if group and names and not group.had_error:
            group.had_error = True
            self.skipped_groups.append(SkippedGroup(len(self.unit.tokens), group))
        self._report_unless_undefined(" ".join(["#error", *part.text.split()])[:200], names, part)

    def _report_unless_undefined(self, message: str, undefined: list[str], part: Part) -> None:
        self._expander.spend(_COST_OF_AN_INCLUDE)
        self.unit.report(
            needs_macros(undefined, message, part.place)
            if undefined and not self._build.strict
            else Problem("syntax-error", message, part.place)
        )

    def _line(self, part: Part) -> None:
        """`#line` changes `__LINE__` and `__FILE__`. Findings still point at the lines that the user sees."""
        words = [token.text for token in self._expand(part.tokens)]
        number, *rest = (words or [""]) if part.directive == "line" else [part.directive or "", *words]
        if not number.isdecimal() or len(number) > 10:
            raise DirectiveError("expected a line number")
        place = part.place
        name = rest[0].strip('"') if rest else self._renumbered.get(place.file, (0, place.file))[1]
        self._renumbered[place.file] = int(number) - place.end_line - 1, name

    def _pragma(self, tokens: list[Token]) -> None:
        words = [token.text for token in tokens] or [""]
        if words[0] == "once" and self._part:
            self._once.add(self.files[self._part.source].real_path)
        elif words[0] in ("push_macro", "pop_macro") and len(words) == 4:
            name = words[2].strip('"')
            saved = self._pushed.setdefault(name, [])
            if words[0] == "push_macro":
                saved.append(self._macros.get(name))
            elif saved:
                self._set_macro(name, saved.pop())
        elif words[:2] == ["OPENCL", "EXTENSION"] and len(words) == 5:
            pragma = ExtensionPragma(words[2], words[4] == "enable", len(self.unit.tokens), self._here())
            self.unit.extensions.append(pragma)
        elif hint := unroll_hint(tokens):
            self._hints[len(self.unit.tokens)] = [hint[0], *self._expand(hint[1:])]


def split_at_pragmas(tokens: list[Token]) -> Iterator[tuple[list[Token], list[Token]]]:
    """Stretches of code, each with the tokens of the `_Pragma("...")` that ends it, if one does."""
    done = 0
    for index, token in enumerate(tokens):
        operand = tokens[index + 1 : index + 4] if token.text == "_Pragma" else []
        if [each.kind for each in operand] == ["LPAR", "STRING", "RPAR"]:
            use = Expansion(macro_from_option("_Pragma="), token, operand[2])
            words = tokenise(re.sub(r'\\(["\\])', r"\1", operand[1].text[1:-1]), NOWHERE)
            for word in words:
                word.expansion = use
            yield tokens[done:index], words
            done = index + 4
    yield tokens[done:], []


def unroll_hint(tokens: list[Token]) -> list[Token] | None:
    """Any spelling of an unrolling pragma as `nounroll`, `unroll`, or `unroll` and a count."""
    words = [token.text for token in tokens]
    if words[:1] in (["unroll"], ["nounroll"]):
        return tokens
    if words[:2] == ["GCC", "unroll"]:
        return tokens[1:]
    if words[:2] == ["clang", "loop"]:
        for index, word in enumerate(words[:-2]):
            if word == "unroll":
                return [tokens[index].recast("NAME", "nounroll" if words[index + 2] == "disable" else word)]
            if word == "unroll_count" and words[index + 1] == "(":
                count = tokens[index + 2 : closer_of(tokens, index + 1)]
                return [tokens[index].recast("NAME", "unroll"), *count]
    return None


def attach_hints(tokens: list[Token], hints: dict[int, list[Token]]) -> None:
    """Give each hint to the token at its index, if that starts a loop."""
    for index, hint in hints.items():
        if index < len(tokens) and (word := tokens[index]).kind in ("FOR", "WHILE", "DO"):
            loop = HintedLoop(word.kind, word.text, word.source, word.offset, word.space, word.expansion)
            loop.hint = hint
            tokens[index] = loop
