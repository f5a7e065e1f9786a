"""The LALR table of a Lark grammar, as plain data.

Importing Lark takes longer than reading a stored table, so it is imported only when there is none yet.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from kernlint.derived import derived

START_RULES = ("external", "body", "expression")


class Table(NamedTuple):
    """An action is the number of the state to go to or, counting on from the last state, of a rule."""

    symbols: list[str]  # terminals are in capitals
    states: list[tuple[list[int], list[int]]]  # the symbols that each accepts, and the action for each
    rules: list[tuple[str, int, str]]  # what each gives, how many symbols it takes, and its callback's name
    starts: dict[str, tuple[int, int]]  # the first and the final state for each of the `START_RULES`


def load_table(grammar: str) -> Table:
    return Table(*derived("lalr", grammar, _build_table))


def _build_table(grammar: str) -> Table:
    from lark import Lark
    from lark.parsers.lalr_analysis import Shift

    parser: Any = Lark(
        grammar,
        parser="lalr",
        start=list(START_RULES),
        lexer="basic",
        keep_all_tokens=True,
        maybe_placeholders=False,
    )
    table = parser.parse_interactive("", START_RULES[0]).parser_state.parse_conf.parse_table
    rows = [table.states[number] for number in range(len(table.states))]
    symbols = {symbol: number for number, symbol in enumerate(sorted(set().union(*rows)))}
    rules = {rule: number for number, rule in enumerate(parser.rules, len(rows))}
    return Table(
        list(symbols),
        [
            (
                [symbols[symbol] for symbol in row],
                [target if action is Shift else rules[target] for action, target in row.values()],
            )
            for row in rows
        ],
        [(rule.origin.name, len(rule.expansion), rule.alias or rule.origin.name) for rule in rules],
        {start: (table.start_states[start], table.end_states[start]) for start in START_RULES},
    )
