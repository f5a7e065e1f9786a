"""Finding the files that a program includes, and sharing them between programs.

Every path that was tried is recorded, so that a cached result is dropped when a header appears there.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from kernlint.grammar.preprocess.scan import ScannedFile
from kernlint.grammar.source import Source, read_source
from kernlint.grammar.tokens import DirectiveError, Token
from kernlint.limits import LimitError


class HeaderCache:
    """Keeps headers with their tokens and parsed declarations, for as long as their text stays the same.

    It also keeps the latest program, which is read again for each group of GPUs. `overlay` holds the text
    of unsaved files by path, and may change between programs.
    """

    def __init__(self, overlay: Mapping[str, str] | None = None) -> None:
        self.overlay: Mapping[str, str] = {} if overlay is None else overlay
        self._headers: dict[str, ScannedFile] = {}
        self._program: ScannedFile | None = None
        self._edited: dict[str, ScannedFile] = {}

    def header(self, path: str) -> ScannedFile:
        """Raises as `read_source` does."""
        text = self.overlay.get(path, self.overlay.get(os.path.abspath(path))) if self.overlay else None
        if text is None:
            text = read_source(path)
        known = self._headers.get(path)
        if known is None or known.given.text != text:
            known = self._headers[path] = ScannedFile(Source(path, text))
        return known

    def edit(self, path: str, text: str) -> None:
        """Say that a file in an editor now has this text, so that parsing it reuses what has not changed.

        The units of its earlier text must not be used afterwards, since their tokens move to the new text.
        """
        from kernlint.grammar.preprocess.edits import scan_edited

        earlier = self._edited.pop(path, None)  # an interrupted move must not be continued
        if earlier and earlier.given.text == text:
            self._edited[path] = earlier
        else:
            self._edited[path] = scan_edited(Source(path, text), earlier, self._headers.values())

    def close(self, path: str) -> None:
        """Forget a file that was given to `edit`."""
        self._edited.pop(path, None)

    def program(self, source: Source) -> ScannedFile:
        edited = self._edited.get(source.path)
        if edited and type(source) is Source and not source.approximate and edited.given.text == source.text:
            return edited
        if self._program is None or self._program.given is not source:
            self._program = ScannedFile(source)
        return self._program


class Includes:
    """`inputs` is that of the translation unit. The program's own folder is searched after the `-I` ones."""

    def __init__(
        self, headers: HeaderCache, folders: Sequence[str], program: str, inputs: dict[str, str | None]
    ) -> None:
        self._headers = headers
        self._folders = [*folders, os.path.dirname(program)]
        self._inputs = inputs
        self._tried: dict[str, ScannedFile | str | None] = {}

    def find(self, name: str, includer: str | None, after: bool = False) -> ScannedFile | str | None:
        """The file, or why one of that name cannot be read, or `None`. `after` is for `#include_next`."""
        folders = self._folders
        if includer is not None:
            own = os.path.dirname(includer)
            tidy = [os.path.normpath(folder) for folder in folders]
            if not after:
                folders = [own, *folders]
            elif os.path.normpath(own) in tidy:
                folders = [f for f in tidy[tidy.index(os.path.normpath(own)) :] if f != os.path.normpath(own)]
        failure = None
        for folder in folders:
            found = self.open(os.path.join(folder, name.replace("\\", "/")))
            if isinstance(found, ScannedFile):
                return found
            failure = failure or found
        return failure

    def open(self, path: str) -> ScannedFile | str | None:
        if path not in self._tried:
            self._tried[path] = self._read(path)
        return self._tried[path]

    def _read(self, path: str) -> ScannedFile | str | None:
        written = path  # recorded too, since a link that appears before its `..` would lead elsewhere
        try:
            tidy = os.path.normpath(path)
            if ".." not in path or os.path.realpath(tidy) == os.path.realpath(path):  # no link is in the way
                path = tidy
            file = self._headers.header(path)
        except ValueError:  # not a path on this system
            return None
        except (OSError, LimitError) as error:
            self._inputs.update(dict.fromkeys((path, written) if ".." in written else (path,)))
            if isinstance(error, (FileNotFoundError, NotADirectoryError)):
                return None
            return error.strerror if isinstance(error, OSError) else str(error)
        self._inputs.update(dict.fromkeys((path, written) if ".." in written else (path,), file.given.text))
        return file


def header_name(tokens: list[Token]) -> tuple[str, bool]:
    """The name in `"name"` or `<name>`, and whether it was in quotes."""
    if tokens and tokens[0].kind == "STRING":
        return tokens[0].text[1:-1], True
    spelt = "".join((" " if token.space else "") + token.text for token in tokens).strip()
    if not spelt.startswith("<") or ">" not in spelt:
        raise DirectiveError('expected "file" or <file>')
    return spelt[1 : spelt.index(">")], False
