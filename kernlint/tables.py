"""Reading what users store: the configuration, GPU definitions, the baseline, calibrations and recordings.

A `Table` gives typed values out of parsed TOML or JSON, and its errors name the file and the key.
A `JsonFormat` opens and saves one kind of versioned JSON file.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from kernlint.files import require_regular_file, write_atomically
from kernlint.options import UsageError
from kernlint.wording import listed, suggestion

T = TypeVar("T")
Choice = TypeVar("Choice", bound=str)


class Table:
    """Each getter checks the type of its key, and gives `None` or an empty value if the key is absent.

    An error starts with `source`, goes on with the `trail` of keys that leads here, and ends with `remedy`.
    """

    def __init__(
        self, values: Mapping[str, Any], source: str, trail: tuple[str | int, ...] = (), remedy: str = ""
    ) -> None:
        self.values, self._source, self._trail, self._remedy = values, source, trail, remedy

    def error(self, key: str, problem: str) -> UsageError:
        path = "".join(map(_path_step, (*self._trail, key))).removeprefix(".")
        return UsageError(f"{self._source}: {path}: {problem}{self._remedy and '. '}{self._remedy}")

    def allow(self, keys: Collection[str], hints: Mapping[str, str] | None = None, help: str = "") -> None:
        """Refuse other keys. `hints` has advice for misplaced ones, and `help` for unheard-of ones."""
        for key in self.values:
            if key not in keys:
                otherwise = help or f"the keys here are {listed(list(keys))}"
                advice = (hints or {}).get(key) or suggestion(str(key), keys, otherwise)
                raise self.error(str(key), f"unknown key; {advice}")

    def require(self, *keys: str) -> None:
        for key in keys:
            if self.values.get(key) is None:
                raise self.error(key, "this key is missing")

    def checked(self, key: str, check: Callable[[], T]) -> T:
        """Run `check`, and put the file and the key in front of its `UsageError`."""
        try:
            return check()
        except UsageError as error:
            raise self.error(key, str(error)) from None

    def get(self, key: str, fits: Callable[[Any], bool], expected: str) -> Any:
        value = self.values.get(key)
        if value is not None and not fits(value):
            raise self.error(key, f"expected {expected}, not {_shown(value)}")
        return value

    def text(self, key: str) -> str | None:
        value: str | None = self.get(key, is_text, "a string in quotes")
        return value

    def required_text(self, key: str) -> str:
        """Any string at all, as a program may have written it."""
        self.require(key)
        value: str = self.get(key, lambda item: isinstance(item, str), "a string in quotes")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        value = self.values.get(key)
        if value is None:
            return ()
        example = _shown([value] if isinstance(value, str) else ["a", "b"])
        return tuple(self.get(key, is_texts, f"a list of strings, such as {example}"))

    def choice(self, key: str, choices: Collection[Choice]) -> Choice | None:
        if is_text(value := self.values.get(key)) and value in choices:
            return next(choice for choice in choices if choice == value)
        allowed = f"one of {', '.join(map(_shown, choices))}"
        if (wrong := self.get(key, is_text, allowed)) is None:
            return None
        advice = suggestion(wrong, choices, "write " + allowed)
        raise self.error(key, f"{_shown(wrong)} is not a choice; {advice}")

    def flag(self, key: str) -> bool | None:
        value: bool | None = self.get(key, lambda item: type(item) is bool, "true or false")
        return value

    def count(self, key: str, least: int = 0, most: int | None = None) -> int | None:
        def fits(item: Any) -> bool:
            return type(item) is int and item >= least and (most is None or item <= most)

        bounds = f", {least} or more" if most is None else f" from {least} to {most}"
        value: int | None = self.get(key, fits, f"a whole number{bounds}")
        return value

    def table(self, key: str) -> Table:
        return self._inner(self.get(key, _is_table, "a table") or {}, key)

    def tables(self, key: str) -> list[Table]:
        """The tables in a list."""
        rows = self.get(
            key, lambda item: type(item) is list and all(map(_is_table, item)), "a list of tables"
        )
        return [self._inner(row, key, index) for index, row in enumerate(rows or ())]

    def named_tables(self, key: str, example: str) -> Iterator[tuple[str, Table]]:
        def fits(item: Any) -> bool:
            return _is_table(item) and all(map(_is_table, item.values()))

        for name, values in (
            self.get(key, fits, f"tables with names, such as [{key}.{example}]") or {}
        ).items():
            yield name, self._inner(values, key, name)

    def _inner(self, values: Mapping[str, Any], *steps: str | int) -> Table:
        return Table(values, self._source, (*self._trail, *steps), self._remedy)


class JsonFormat(NamedTuple):
    """One kind of JSON file, whose top table has a `version`."""

    version: int  # the newest that this release reads
    remedy: str  # a sentence that says what to do about a damaged file

    def load(self, path: str | os.PathLike[str], name: str | None = None) -> Table:
        """`name` is what messages call the file. Every failure is a `UsageError`."""
        name = name or os.fspath(path)
        try:
            require_regular_file(path)
            with open(path, encoding="utf-8-sig", errors="surrogateescape") as stream:
                return self.parse(stream.read(), name)
        except OSError as error:
            raise UsageError(f"cannot read {name}: {error.strerror}") from None

    def parse(self, text: str, name: str) -> Table:
        refuse_utf16(text, name)
        damaged = f"{name} is damaged"
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{damaged}: {error}. {self.remedy}") from None
        top = Table(document if _is_table(document) else {}, damaged, remedy=self.remedy)
        top.require("version")
        if (version := top.count("version", 1) or 0) > self.version:
            raise UsageError(
                f"{name} is from a newer kernlint (version {version}; this one reads up to {self.version}): "
                "upgrade kernlint"
            )
        return top

    def save(self, path: str | os.PathLike[str], text: str, name: str | None = None) -> None:
        try:
            write_atomically(path, text.encode())
        except OSError as error:
            raise UsageError(f"cannot write {name or path}: {error.strerror}") from None


def refuse_utf16(text: str, name: str) -> None:
    """`text` was decoded as UTF-8. UTF-16, which PowerShell's `>` writes, leaves NULs between its letters."""
    if re.search(r"(?:[ -~]\0{1,3}){3}", text[:1000]):
        raise UsageError(f"{name} is not UTF-8, and looks like UTF-16; save it as UTF-8")


def is_text(value: Any) -> bool:
    """No file name can hold a NUL, nor a surrogate other than those that stand for undecodable bytes."""
    return isinstance(value, str) and not re.search(r"[\0\ud800-\udc7f\udd00-\udfff]", value)


def is_texts(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(map(is_text, value))


def _is_table(value: Any) -> bool:
    return isinstance(value, Mapping)


def _path_step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return "." + (step if re.fullmatch(r"[\w-]+", step) else json.dumps(step))


def _shown(value: Any) -> str:
    text = json.dumps(value, default=str, ensure_ascii=False, skipkeys=True)
    return text if len(text) <= 60 else text[:57] + "..."
