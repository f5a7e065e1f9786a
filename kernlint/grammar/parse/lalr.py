"""The shift-reduce loop that runs the LALR table of `opencl.lark`.

A state is a dictionary from each symbol that it accepts to the next state or to a reduction. The current
state is not on the stack, so a rule that only renames its one symbol costs a single look-up.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from kernlint.grammar.parse.build_expressions import Values
from kernlint.grammar.parse.build_statements import Builder
from kernlint.grammar.parse.feed import END, ParseError, TokenFeed
from kernlint.grammar.parse.lalr_table import load_table

_State = dict[str, Any]
_Reduction = tuple[str, int, Callable[[Values], Any] | None]  # the rule's name, length and callback

_BUILDER = Builder()
_LOCK = threading.Lock()  # for the builder, and for the tokens that programs share


def run_parser(feed: TokenFeed, start: str) -> Any:
    """What the builder makes of `feed` as the rule `start`. Raises `ParseError`."""
    with _LOCK:
        _BUILDER.begin(feed)
        return _parse(feed, *_automaton()[start])


def _parse(feed: TokenFeed, state: _State, final: _State) -> Any:
    states: list[_State] = []
    values: Values = []
    for token in feed:
        action = state.get(token.type)
        while type(action) is tuple:
            symbol, length, build = action
            if build is None:
                pass
            elif length == 1:
                values.append(build([values.pop()]))
            elif length:
                taken = values[-length:]
                del values[-length:], states[1 - length :]
                values.append(build(taken))
            else:
                states.append(state)
                values.append(build([]))
            state = states[-1][symbol]
            action = state.get(token.type)  # a callback may have changed the type
        if action is None:
            if state is final and token is END:
                break
            raise ParseError(expected=frozenset(filter(str.isupper, state)))
        states.append(state)
        values.append(token)
        state = action
    return values[0]


@cache
def _automaton() -> dict[str, tuple[_State, _State]]:
    """The first and the final state for each start rule."""
    with open(os.path.join(os.path.dirname(__file__), os.pardir, "opencl.lark"), encoding="utf-8") as file:
        table = load_table(file.read())
    states: list[_State] = [{} for _ in table.states]
    actions = [*states, *(_reduction(*rule) for rule in table.rules)]
    names = list(map(sys.intern, table.symbols))
    for state, (symbols, numbers) in zip(states, table.states, strict=True):
        state.update(zip(map(names.__getitem__, symbols), map(actions.__getitem__, numbers), strict=True))
    return {start: (states[first], states[final]) for start, (first, final) in table.starts.items()}


def _reduction(symbol: str, length: int, callback: str) -> _Reduction:
    only_renames = callback == "first" and length == 1
    return sys.intern(symbol), length, None if only_renames else getattr(_BUILDER, callback)
