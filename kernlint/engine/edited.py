"""What the front end keeps of the files in an editor, so that it reads only the edited functions again."""

from __future__ import annotations

from kernlint.grammar.parser import HeaderCache
from kernlint.grammar.source import Source
from kernlint.sema.program import Checker


class EditedFiles(HeaderCache):
    def __init__(self) -> None:
        super().__init__()
        self.checkers: dict[str, dict[object, Checker]] = {}  # by path, and then by build and GPU

    def edit(self, path: str, text: str) -> None:
        super().edit(path, text)
        self.checkers.setdefault(path, {})

    def close(self, path: str) -> None:
        super().close(path)
        self.checkers.pop(path, None)

    def checkers_of(self, source: Source) -> dict[object, Checker]:
        """Those that last checked it. A program in a host's string has none."""
        return self.checkers.get(source.path, {}) if type(source) is Source else {}
