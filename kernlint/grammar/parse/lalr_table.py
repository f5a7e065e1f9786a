"""The LALR table of a Lark grammar, as plain data that is kept in the user's cache folder.

Importing Lark takes longer than reading the table, so it is imported only when there is no table yet.
The file is JSON after a line with its checksum. One that is damaged, or is for another grammar, is replaced.
"""

from __future__ import annotations

import json
import os
import zlib
from contextlib import suppress
from typing import Any, NamedTuple

from kernlint.files import require_regular_file, write_atomically

START_RULES = ("external", "body", "expression")
_FORMAT = 1


class Table(NamedTuple):
    """An action is the number of the state to go to or, counting on from the last state, of a rule."""

    symbols: list[str]  # terminals are in capitals
    states: list[tuple[list[int], list[int]]]  # the symbols that each accepts, and the action for each
    rules: list[tuple[str, int, str]]  # what each gives, how many symbols it takes, and its callback's name
    starts: dict[str, tuple[int, int]]  # the first and the final state for each of the `START_RULES`


def load_table(grammar: str, folder: str) -> Table:
    key = zlib.crc32(f"{_FORMAT} {grammar}".encode())
    path = os.path.join(folder, f"{key:08x}.lalr")
    with suppress(OSError, ValueError, TypeError):
        require_regular_file(path)
        with open(path, "rb") as file:
            checksum, data = int(file.readline()), file.read()
        if checksum == zlib.crc32(data, key):
            return Table(*json.loads(data))
    data = json.dumps(_build_table(grammar), separators=(",", ":")).encode()
    with suppress(OSError, ValueError):
        os.makedirs(folder, exist_ok=True)
        write_atomically(path, b"%d\n%b" % (zlib.crc32(data, key), data))
    return Table(*json.loads(data))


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
