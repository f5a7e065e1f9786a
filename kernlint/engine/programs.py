"""The programs to analyse for one file: its recorded builds, and whatever else it holds."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kernlint.engine.analyse import Recall, analyse
from kernlint.engine.settings import Settings
from kernlint.grammar.embedded import programs_in
from kernlint.grammar.parser import HeaderCache
from kernlint.grammar.source import Source
from kernlint.options import macro_of
from kernlint.replay.recording import FILE_NAME, RecordedBuild
from kernlint.replay.sources import Assembler, MissingPieceError, RecordedHeaders, without_defines
from kernlint.rules.base import ProgramContext

NOT_APPLIED = "was not applied"
MOST_BUILDS = 64  # of one file. A tuner may record thousands.


class FileProgram(NamedTuple):
    """The arguments of `analyse`. A recorded build has a twin in `unrecorded`, without the recording."""

    source: Source
    settings: Settings
    headers: HeaderCache
    unrecorded: FileProgram | None = None

    def stored_headers(self) -> tuple[tuple[str, str], ...]:
        return self.headers.texts() if isinstance(self.headers, RecordedHeaders) else ()

    def analysed(
        self, recall: Recall | None = None, on_checked: Callable[[ProgramContext], None] | None = None
    ) -> list[ProgramContext]:
        return list(analyse(self.source, self.settings, self.headers, recall, on_checked))


class FilePrograms:
    """Iterate over it once. `notices` then says which recorded builds were left out."""

    def __init__(self, path: str, text: str, settings: Settings, headers: HeaderCache | None = None) -> None:
        self.notices: list[str] = []
        self._path, self._text, self._settings = path, text, settings
        self._headers = headers or HeaderCache()
        self._recording = settings.recorded[0].recording if settings.recorded else ""
        self._assembler = Assembler(self._recording, self._read)

    def __iter__(self) -> Iterator[FileProgram]:
        applied = False
        for build in self._builds():
            try:
                program = self._replayed(build)
            except MissingPieceError as error:
                self.notices.append(f"a build in {self._recording} {NOT_APPLIED}, as {error}; record again")
            else:
                applied = True
                yield program
        taken = [
            each.file_range(0, len(each.text))
            for each in self._assembler.used_strings
            if each.path == self._path
        ]
        is_recording = self._recording and os.path.realpath(self._path) == os.path.realpath(self._recording)
        if is_recording or os.path.basename(self._path) == FILE_NAME or (applied and not taken):
            return
        for source in programs_in(self._path, self._text):
            # What the host puts together at run time is known from the recording, if it was ever built.
            if not taken or (source.text and not source.approximate and not _overlaps(source, taken)):
                yield FileProgram(source, self._settings, self._headers)

    def files_read(self, inputs: Mapping[str, str | None]) -> dict[str, str | None]:
        """`inputs` with the pieces of the recorded builds, and without the recording's stored headers."""
        stored = os.path.join(os.path.normpath(self._recording), "")
        on_disk = {
            name: text for name, text in inputs.items() if not (self._recording and name.startswith(stored))
        }
        return on_disk | self._assembler.inputs

    def _builds(self) -> Sequence[RecordedBuild]:
        """If there are too many, first one for each launched kernel, and then a spread of the others."""
        builds = self._settings.recorded
        if len(builds) <= MOST_BUILDS:
            return builds
        needed = {kernel.name: at for at, build in enumerate(builds) for _, kernel in build.kernels}
        spread = (at * len(builds) // MOST_BUILDS for at in range(MOST_BUILDS))
        chosen = list(dict.fromkeys([*needed.values(), *spread]))[: max(MOST_BUILDS, len({*needed.values()}))]
        if len(chosen) < len(builds):
            self.notices.append(
                f"{self._path}: {len(chosen)} of its {len(builds)} recorded builds were checked"
            )
        return [builds[at] for at in sorted(chosen)]

    def _replayed(self, build: RecordedBuild) -> FileProgram:
        made, settings = self._assembler, self._settings
        headers = RecordedHeaders(self._headers, build, made)
        files = tuple(piece for piece in build.source if piece.file)
        plain = settings._replace(builds=(build.stated._replace(include_dirs=build.build.include_dirs),))
        return FileProgram(
            made.source(self._path, without_defines(build.source, [*map(macro_of, build.stated.defines)])),
            settings._replace(builds=(build.build,), replaying=build),
            headers,
            FileProgram(made.source(self._path, files), plain, headers),
        )

    def _read(self, file: str) -> str:
        return self._text if file == self._path else self._headers.header(file).given.text


def _overlaps(source: Source, ranges: Sequence[tuple[int, int]]) -> bool:
    own_start, own_end = source.file_range(0, len(source.text))
    return any(own_start < end and start < own_end for start, end in ranges)
