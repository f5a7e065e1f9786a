"""Parse a program's top-level declarations and functions one by one, recovering from errors between them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import accumulate

from kernlint import limits
from kernlint.grammar import ast
from kernlint.grammar.names import BUILT_IN_TYPES, GUESSED, VALUE, NameKind
from kernlint.grammar.parse.attempts import ParseResult, RepairingParser
from kernlint.grammar.parse.build_declarations import FunctionHead
from kernlint.grammar.parse.hidden_kernels import note_hidden_kernels
from kernlint.grammar.parse.items import KERNEL_WORDS, TopLevelItem, cut_into_items, start_of_line
from kernlint.grammar.places import place_of_token, written_range
from kernlint.grammar.preprocess.groups import ConditionalGroup, with_missing_statements
from kernlint.grammar.preprocess.preprocessor import Preprocessor
from kernlint.grammar.tokens import CLOSERS, OPENERS, Token, opener_around
from kernlint.grammar.unit import Problem, needs_macros

_DEPTH_STEPS = dict.fromkeys(OPENERS, 1) | dict.fromkeys(CLOSERS, -1)
_MOST_FAILURES = 50 * limits.REPORTED_ERRORS  # after which the rest of a program is not worth trying


class TopLevelParser:
    def __init__(self, preprocessed: Preprocessor) -> None:
        self._preprocessed = preprocessed
        self._unit = preprocessed.unit
        self._tokens = preprocessed.unit.tokens
        self._scope: dict[str, NameKind] = dict(BUILT_IN_TYPES)
        self._parser = RepairingParser(self._scope, preprocessed.tested)
        self._own_bodies: list[ast.Function] = []
        self._noted: set[str] = set()
        self.failures = 0
        self._recovering = False  # after an error at file scope, until a function is found again
        self._previous_start = 0

    def read(self) -> None:
        for item in cut_into_items(self._tokens):
            self._read_item(item)
            if self.failures > _MOST_FAILURES:
                message = "too many errors; the rest was not read"
                self._unit.report(
                    Problem("analysis-incomplete", message, place_of_token(self._tokens[item.start]))
                )
                break
        for function in self._own_bodies:
            function.body()
        note_hidden_kernels(self._preprocessed, self._own_bodies, self._scope)

    def _read_item(self, item: TopLevelItem, may_resume: bool = True) -> None:
        if item.body is None:
            tokens = with_missing_statements(
                self._tokens, item.start, item.end, self._preprocessed.skipped_groups
            )
        else:
            tokens = self._tokens[item.start : item.body + 1]
        parsed = self._parse(tokens, "external", {}, is_head=item.body is not None)
        if parsed is None:
            return
        if parsed.attempt.error:
            self._recover(item, parsed, may_resume)
            return
        feed, result = parsed.attempt.feed, parsed.attempt.result
        for name in feed.guessed:
            self._scope.setdefault(name, GUESSED)
        self._scope.update({name: meaning for name, meaning in feed.names.items() if meaning})
        if isinstance(result, FunctionHead):
            self._recovering, self._previous_start = False, item.start
            result.type.open_ended |= parsed.open_ended
            self._add_function(item, result, self._lazy_body(item, result))
        elif result is not None:
            self._unit.declarations.append(result)
            self._unit.spans[result] = slice(item.start, item.end)

    def _add_function(
        self, item: TopLevelItem, head: FunctionHead, body: Callable[[], ast.Block | None]
    ) -> None:
        name, attributes = head.declarator.name_token, head.declarator.attributes
        first, last = head.declarator.first, self._tokens[item.end - 1]
        function = ast.Function(
            first,
            last,
            name.text,
            name,
            head.type,
            head.is_kernel,
            attributes,
            body,
            head.storage,
            head.is_inline,
        )
        self._unit.declarations.append(function)
        self._unit.spans[function] = slice(item.start, item.end)
        if written_range(name, name)[0] is self._preprocessed.program.source:
            self._own_bodies.append(function)

    def _lazy_body(self, item: TopLevelItem, head: FunctionHead) -> Callable[[], ast.Block | None]:
        result: list[ast.Block | None] = []

        def body() -> ast.Block | None:
            if not result and self.failures > _MOST_FAILURES:
                result.append(None)
            elif not result:
                names: dict[str, NameKind] = {each.name: VALUE for each in head.type.parameters if each.name}
                assert item.body is not None
                tokens = with_missing_statements(
                    self._tokens, item.body, item.end, self._preprocessed.skipped_groups
                )
                parsed = self._parse(tokens, "body", names)
                if parsed and parsed.attempt.error:
                    self._explain(parsed, item.start, item.end)
                result.append(parsed.attempt.result if parsed else None)
            return result[0]

        return body

    def _parse(
        self, tokens: list[Token], start: str, parameters: Mapping[str, NameKind], is_head: bool = False
    ) -> ParseResult | None:
        """Parse, or reuse the result for the same tokens and type names. `None` if they nest too deeply."""
        source, offset, _ = written_range(tokens[0], tokens[0])
        remembered = self._preprocessed.files[source].parsed
        key = offset, tokens[0].offset  # one use of a macro may give several items
        parsed = remembered.get(key)
        if parsed is None or not parsed.is_valid_for(tokens, parameters, self._scope):
            try:
                _check_brackets(tokens)
                fed = [*tokens[:-1], tokens[-1].recast("BODY")] if is_head else tokens
                parsed = self._parser.parse(fed, start, parameters)
            except limits.LimitError:
                message = f"this code is nested more than {limits.NESTING:,} deep, so it was not analysed"
                self._unit.report(Problem("analysis-incomplete", message, place_of_token(tokens[0])))
                return None
            if not parsed.attempt.error and not parsed.macros:
                remembered[key] = parsed._replace(tokens=tokens) if is_head else parsed
        self.failures += parsed.attempt.error is not None
        self._note_macros(parsed)
        return parsed

    # Missing macros

    def _note_macros(self, parsed: ParseResult) -> None:
        feed = parsed.attempt.feed
        for token in (*parsed.macros, *feed.host_qualifiers):
            if token.text not in feed.declared and token.text not in self._noted:
                self._noted.add(token.text)
                self._unit.report(
                    needs_macros([token.text], f"`{token.text}` is not defined", place_of_token(token))
                )
        if not self._skipped_definitions:
            return
        for name in sorted(self._skipped_definitions.keys() & feed.looked_up.keys() - feed.declared):
            if feed.looked_up[name] in (None, GUESSED):
                group = self._skipped_definitions.pop(name)
                self._unit.report(
                    needs_macros(group.undefined, "no branch of this conditional is taken", group.start.place)
                )

    @cached_property
    def _skipped_definitions(self) -> dict[str, ConditionalGroup]:
        """Macros that several branches of a conditional define, where no branch was taken."""
        return {
            name: group
            for _, group in self._preprocessed.skipped_groups
            if len(group.skipped) > 1
            for name, count in Counter(name for branch in group.defines for name in branch).items()
            if count > 1
        }

    # Errors

    def _recover(self, item: TopLevelItem, parsed: ParseResult, may_resume: bool) -> None:
        """Resume at the error's line if only a `;` was missing. Otherwise still declare the function."""
        end = item.end if item.body is None else item.body + 1
        if not self._recovering:
            self._explain(parsed, self._previous_start, end)
        self._recovering = True
        error = min(max(end - parsed.attempt.remaining, item.start), end - 1) - item.start
        line = start_of_line(parsed.tokens, error)
        if (
            may_resume
            and line
            and opener_around(parsed.tokens, line) is None
            and item.start + line != item.body
        ):
            self._read_item(TopLevelItem(item.start + line, item.body, item.end), False)
        elif item.body is not None and (head := _salvage_head(parsed.tokens)):
            self._scope[head.declarator.name_token.text] = VALUE
            self._recovering = False
            self._add_function(item, head, lambda: None)

    def _explain(self, parsed: ParseResult, start: int, end: int) -> None:
        """Report the error in code that ends at `end`. Conditionals from `start` on may be to blame."""
        from kernlint.grammar.parse import diagnosis

        if not self._preprocessed.finished and end == len(self._tokens):
            return  # a limit cut it short
        self._unit.report(diagnosis.explain(parsed, self._preprocessed, start, end))


def _check_brackets(tokens: list[Token]) -> None:
    if (
        len(tokens) > limits.NESTING
        and max(accumulate([_DEPTH_STEPS.get(token.kind, 0) for token in tokens])) > limits.NESTING
    ):
        raise limits.LimitError


def _salvage_head(tokens: list[Token]) -> FunctionHead | None:
    """A function whose head did not parse, if its name is plain to see."""
    for before, name, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if name.kind == "NAME" and after.kind == "LPAR" and before.kind in ("BASIC", "NAME", "STAR", "RPAR"):
            type_ = ast.FunctionOf(tokens[0], tokens[-1], ast.NamedType(before, before, "void"), [], True)
            declarator = ast.Declarator(tokens[0], tokens[-1], name.text, name, type_, None, [])
            return FunctionHead(declarator, type_, any(token.text in KERNEL_WORDS for token in tokens))
    return None
