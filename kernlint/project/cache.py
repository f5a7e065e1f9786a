"""The result cache: one entry for each file under each set of settings.

An entry's name is a hash of what is known beforehand: our own code, the plugins, the working folder, the
path, the settings, the configuration and the calibration. Inside, it lists every file that was read or
sought, with a hash of its text, and counts only while all those agree. So an edit replaces an entry.

It also has the results of single kernels, which `engine/kernel_cache.py` can reuse after an edit.

Both parts are a line of JSON behind a checksum. Entries are written atomically, and whatever goes wrong with
one is a miss.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from kernlint.config.project import Project
from kernlint.engine import plugins
from kernlint.engine.failures import OUT_OF_MEMORY
from kernlint.engine.fold import Checked
from kernlint.engine.stored import digest, dumps, loads
from kernlint.files import cache_dir, write_atomically
from kernlint.grammar.source import read_source
from kernlint.limits import LimitError
from kernlint.version import __version__

PACKAGE = os.path.dirname(os.path.dirname(__file__))
MOST_BYTES = 64 << 20
PRUNE_ONE_IN = 16  # stores, since listing the folder takes a while
BLOCK_BYTES = 4096  # what a file takes at the least

_WHOLE_FILE, _KERNELS = range(2)  # the lines of an entry
_STORED = [name for name in Checked._fields if name not in ("path", "inputs")]


class KeptKernels(dict[str, str]):
    """The results of single kernels. It can look into those of the last run, and holds those of this one."""

    def __init__(self, earlier: dict[str, str]) -> None:
        self.earlier = earlier

    def __missing__(self, key: str) -> str:
        entry = self[key] = self.earlier[key]
        return entry


class ResultCache:
    """Remembers the state of each file that it has looked at, so make a new one for each run."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._folder = os.path.join(cache_dir(), "results")
        self._states: dict[str, str] = {}
        self._pruned = False

    def load(self, path: str) -> Checked | None:
        if not (stored := self._read(path, _WHOLE_FILE)):
            return None
        states, fields = stored
        if any(self._state(name) != state for name, state in states):
            return None
        values = {name: tuple(value) for name, value in zip(_STORED, fields, strict=True)}
        return Checked(path=path, inputs={name: None for name, _ in states}, **values)

    def kernels_of(self, path: str) -> KeptKernels:
        """What is left of use when `load` misses."""
        return KeptKernels(dict(self._read(path, _KERNELS) or ()))

    def _read(self, path: str, line: int) -> Any:
        with suppress(OSError, LimitError, ValueError, TypeError, LookupError):
            entry = self._entry(path)
            checksum, _, body = read_source(entry).split("\n")[line].partition(" ")
            if checksum == digest(entry + body):
                return loads(body)
        return None

    def store(self, checked: Checked, kernels: KeptKernels) -> None:
        """A result that may differ next time, as after a crash, is not stored."""
        if any(
            found.rule == "internal-error" or OUT_OF_MEMORY in found.message for found in checked.diagnostics
        ):
            return
        states = [
            (name, _state(name) if text is None else digest(text)) for name, text in checked.inputs.items()
        ]
        if any(text is None and os.path.isfile(name) for name, text in checked.inputs.items()):
            return
        fields = [getattr(checked, name) for name in _STORED]
        entry = self._entry(checked.path)
        bodies = map(dumps, ([states, fields], list(kernels.items())))
        with suppress(OSError):
            os.makedirs(self._folder, exist_ok=True)
            write_atomically(entry, "\n".join(f"{digest(entry + body)} {body}" for body in bodies).encode())
            if not self._pruned and int(entry[-4:], 16) % PRUNE_ONE_IN == 0:
                self._pruned = True
                self._prune()

    def _entry(self, path: str) -> str:
        settings = self._project.settings_for(path)
        files = [
            file and self._state(file) for file in (self._project.config_for(path).path, settings.calibration)
        ]
        return os.path.join(self._folder, digest(repr((_code(), os.getcwd(), path, settings, files))))

    def _state(self, path: str) -> str:
        if path not in self._states:
            self._states[path] = _state(path)
        return self._states[path]

    def _prune(self) -> None:
        """Keep the newest entries. Another run may be doing the same."""
        entries = []
        for entry in os.scandir(self._folder):
            with suppress(OSError):
                entries.append((entry.stat().st_mtime, max(BLOCK_BYTES, entry.stat().st_size), entry.path))
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > MOST_BYTES:
                with suppress(OSError):
                    os.unlink(path)


def _state(path: str) -> str:
    try:
        return digest(read_source(path))
    except (OSError, LimitError, ValueError) as error:
        return type(error).__name__


@cache
def _code() -> str:
    """Changes with any file of ours or of a plugin's, as under an editable install."""
    entries = [*plugins.entry_points(plugins.RULES), *plugins.entry_points(plugins.GPUS)]
    named = [(entry.name, entry.value, entry.dist and entry.dist.version) for entry in entries]
    places = dict.fromkeys([PACKAGE, *(place for entry in entries for place in plugins.code_of(entry))])
    return digest(repr((__version__, sys.version, named, [sorted(_stamps(place)) for place in places])))


def _stamps(path: str) -> Iterator[tuple[str, int, int]]:
    with suppress(OSError):
        if not os.path.isdir(path):
            status = os.stat(path)
            yield path, status.st_size, status.st_mtime_ns
        elif os.path.basename(path) != "__pycache__":
            for name in os.listdir(path):
                yield from _stamps(os.path.join(path, name))
