"""A tuning space: macros with the values to try, and conditions that the values must meet together."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping
from math import prod

from kernlint.engine.launch import split_at_commas
from kernlint.grammar.preprocess.conditions import evaluate
from kernlint.grammar.source import NOWHERE
from kernlint.grammar.tokens import DirectiveError, Token, is_word, tokenise
from kernlint.limits import LimitError
from kernlint.options import UsageError
from kernlint.wording import suggestion

Configuration = dict[str, str]

MOST_CONFIGURATIONS = 20_000
_MOST_STEPS = 2_000_000  # values tried, in listing a space or in sampling it
_DEEPEST_DEFINE = 8
_FIRST_WORD = 1 << 40  # values such as `float` are numbered from here, so that conditions can compare them


def parse_parameter(text: str) -> tuple[str, tuple[str, ...]]:
    name, _, values = text.partition("=")
    parts = [part.strip() for part in split_at_commas(values)]
    if not name.strip().isidentifier() or not all(parts):
        raise UsageError(f"`{text}` is not NAME=VALUE,VALUE...; write it as in TILE=8,16,32")
    return name.strip(), tuple(parts)


class Space:
    """`constants` are the other names that a condition may use, each with its text."""

    def __init__(
        self, parameters: Mapping[str, tuple[str, ...]], conditions: list[str], constants: Mapping[str, str]
    ) -> None:
        self.parameters = {name: tuple(dict.fromkeys(values)) for name, values in parameters.items()}
        words = sorted({value for values in parameters.values() for value in values if value.isidentifier()})
        numbered = {word: str(_FIRST_WORD + at) for at, word in enumerate(words)}
        known = {name: text for name, text in {**numbered, **constants}.items() if name not in parameters}
        self._conditions = [_Condition(text, list(parameters), known) for text in conditions]

    @property
    def size(self) -> int:
        """Before the conditions are applied."""
        return prod(map(len, self.parameters.values()))

    def listed(self) -> list[Configuration]:
        """Each condition is tested as soon as its parameters have values, which prunes whole branches."""
        names = list(self.parameters)
        found: list[Configuration] = []
        due = [[each for each in self._conditions if each.last == at] for at in range(-1, len(names))]
        steps = 0

        def extend(chosen: Configuration) -> None:
            nonlocal steps
            steps += 1
            if steps > _MOST_STEPS or len(found) > MOST_CONFIGURATIONS:
                raise UsageError(
                    f"the space has {self.size:,} combinations, and a sweep takes at most "
                    f"{MOST_CONFIGURATIONS:,}; narrow it with --where or fewer values, "
                    "or rank a random part of it with --sample 2000"
                )
            if not all(each.holds(chosen) for each in due[len(chosen)]):
                return
            if len(chosen) == len(names):
                found.append(chosen)
            for value in self.parameters[names[len(chosen)]] if len(chosen) < len(names) else ():
                extend({**chosen, names[len(chosen)]: value})

        extend({})
        return found

    def sampled(self, count: int) -> list[Configuration]:
        """Up to `count` configurations. The choice is the same in every run."""
        tries = min(self.size, _MOST_STEPS // max(1, len(self.parameters)))
        rng, found = random.Random(0), {}
        numbers = rng.sample(range(self.size), tries) if self.size < 1 << 60 else None
        for attempt in range(tries):
            number = numbers[attempt] if numbers else rng.randrange(self.size)
            chosen = dict(self._numbered(number))
            if all(each.holds(chosen) for each in self._conditions):
                found[number] = {name: chosen[name] for name in self.parameters}
            if len(found) == count:
                break
        return [found[number] for number in sorted(found)]

    def _numbered(self, number: int) -> Iterator[tuple[str, str]]:
        for name, values in reversed(self.parameters.items()):
            number, at = divmod(number, len(values))
            yield name, values[at]


class _Condition:
    """An integer expression, as in `#if`. `last` is the position of the last parameter that it names."""

    def __init__(self, text: str, parameters: list[str], constants: Mapping[str, str]) -> None:
        self._text, self._constants = text, constants
        self._tokens = self._expanded(text, parameters)
        self._names = [name for name in parameters if any(token.text == name for token in self._tokens)]
        self.last = parameters.index(self._names[-1]) if self._names else -1
        self._known: dict[tuple[str, ...], bool] = {}

    def _expanded(self, text: str, parameters: list[str], depth: int = 0) -> list[Token]:
        tokens = []
        for token in tokenise(text, NOWHERE):
            if token.text in self._constants and depth < _DEEPEST_DEFINE:
                tokens += self._expanded(f"({self._constants[token.text]})", parameters, depth + 1)
            elif is_word(token.text) and token.text not in parameters:
                names = [*parameters, *self._constants]
                advice = suggestion(token.text, names, "it may name parameters, -D macros and --arg values")
                raise UsageError(f"the condition `{self._text}` cannot use `{token.text}`; {advice}")
            else:
                tokens.append(token)
        return tokens

    def holds(self, chosen: Configuration) -> bool:
        key = tuple([chosen[name] for name in self._names])
        if key not in self._known:
            values = {name: self._expanded(f"({chosen[name]})", []) for name in self._names}
            tokens = [each for token in self._tokens for each in values.get(token.text, [token])]
            try:
                self._known[key] = bool(evaluate(tokens).number)
            except (DirectiveError, LimitError, RecursionError) as error:
                given = ", ".join(f"{name}={chosen[name]}" for name in self._names)
                raise UsageError(f"in `{self._text}`{given and ' with '}{given}: {error}") from None
        return self._known[key]
