"""From a file's path to its settings: the nearest configuration, with the command line over it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cache, partial
from typing import NamedTuple

from kernlint.config.build_options import combined, with_paths
from kernlint.config.file import (
    Config,
    Disk,
    Section,
    check_names,
    config_of_folder,
    folders_from,
    load_config,
    shown_path,
)
from kernlint.config.patterns import matches_any
from kernlint.config.recordings import Recording, load_recording
from kernlint.engine.launch import split_at_commas
from kernlint.engine.settings import DEFAULT_GPUS, Settings
from kernlint.options import Build, Launch, UsageError
from kernlint.replay.recording import FILE_NAME as RECORDING_NAME

BASELINE_NAME, CALIBRATION_NAME = "kernlint-baseline.json", "kernlint-calibration.json"


class Overrides(NamedTuple):
    """What the command line says. An empty value leaves it to the configuration."""

    gpus: tuple[str, ...] = ()
    build: Build = Build()
    launch: Launch = Launch()
    select: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    config: str | None = None
    no_config: bool = False
    calibration: str | None = None
    no_calibration: bool = False
    baseline: str | None = None
    no_baseline: bool = False
    launches: str | None = None
    no_launches: bool = False
    prints_figures: bool = True


def split_names(values: Iterable[str]) -> tuple[str, ...]:
    """Split at commas, but not in brackets, where a driver's name for a device may have some."""
    return tuple(name for value in values for name in map(str.strip, split_at_commas(value)) if name)


class Project:
    """Remembers the configuration files that it has read, so make a new one to see edits."""

    def __init__(self, overrides: Overrides | None = None, disk: Disk | None = None) -> None:
        self._disk = disk = disk or Disk()
        self.overrides = given = overrides or Overrides()
        self._none = Config(None, os.getcwd())
        self._chosen = (
            load_config(given.config, disk) if given.config else self._none if given.no_config else None
        )
        self._own_config = cache(partial(config_of_folder, disk=disk))
        self._nearest: dict[str, Config] = {}
        self._found: dict[tuple[str, str], str] = {}
        self._checked: set[str | None] = set()
        self._settings: dict[str, Settings] = {}
        self._recordings: dict[str, Recording | None] = {}
        if given.launches and not disk.exists(given.launches):
            raise UsageError(f"there is no recording {given.launches}; `kernlint record` writes one")
        if given.calibration and not disk.exists(given.calibration):
            raise UsageError(
                f"there is no calibration file {given.calibration}; `kernlint calibrate` writes one"
            )

    def config_in(self, folder: str) -> Config:
        if folder not in self._nearest:
            found = filter(None, map(self._own_config, folders_from(os.path.abspath(folder))))
            self._nearest[folder] = self._chosen or next(found, self._none)
        return self._nearest[folder]

    def config_for(self, path: str) -> Config:
        return self.config_in(os.path.dirname(path))

    def check_once(self, config: Config) -> None:
        """Check the names of rules and GPUs. A cached run need not: wrong ones never fill the cache."""
        if config.path not in self._checked:
            from kernlint.engine.gpus import check_gpu_selectors, find_gpus
            from kernlint.engine.registry import rules_named

            check_names(config)
            find_gpus(self.overrides.gpus, config.custom_gpus)
            check_gpu_selectors(dict(self.overrides.build.gpu_defines), config.custom_gpus)
            for name in (*(self.overrides.select or ()), *self.overrides.ignore):
                rules_named(name)
            self._checked.add(config.path)

    def excludes(self, path: str) -> bool:
        """Whether its own configuration excludes it, or that of an enclosing project."""
        config, end = self.config_for(path), "/" * os.path.isdir(path)
        while config.path and not matches_any(config.exclude, config.relative(path) + end):
            outer = self.config_for(config.root)
            if outer is config:
                return False
            config = outer
        return config.path is not None

    def settings_for(self, path: str) -> Settings:
        if path not in self._settings:
            self._settings[path] = self._merged(path)
        return self._settings[path]

    def _merged(self, path: str) -> Settings:
        config, given = self.config_for(path), self.overrides
        relative = config.relative(path)
        sections = [section for section in config.sections if matches_any([section.pattern], relative)]
        layers: list[Section | Overrides] = [*sections, given]
        select, ignore = _selection(layers)
        gpus = next((layer.gpus for layer in reversed(layers) if layer.gpus), ())
        calibration = self.calibration_for(path)
        strict = given.build.strict or next(
            (s.strict for s in reversed(sections) if s.strict is not None), False
        )
        builds = tuple(build._replace(strict=strict) for build in self._builds(sections))
        recording = self.recording_of(path)
        return Settings(
            gpus=tuple(dict.fromkeys(gpus or DEFAULT_GPUS)),
            gpus_are_default=not gpus,
            builds=builds,
            recorded=recording.builds_of(path, builds) if recording else (),
            strict=strict,
            figures=given.prints_figures or select is None,  # the default rules need them anyway
            launch=given.launch,
            kernels=tuple(kernel for section in sections for kernel in section.kernels),
            select=select,
            ignore=ignore,
            severities=tuple(pair for section in sections for pair in section.severities),
            custom_gpus=config.custom_gpus,
            calibration=calibration if self._disk.exists(calibration) and not given.no_calibration else None,
        )

    def baseline_for(self, path: str, writing: bool = False) -> str:
        """Where the baseline of the file at `path` is, or would be."""
        named = self.overrides.baseline or self.config_for(path).baseline
        return os.path.abspath(named) if named else self._stored(path, BASELINE_NAME, writing)

    def calibration_for(self, path: str, writing: bool = False) -> str:
        """Where the calibration of the file at `path` is, or would be."""
        named = self.overrides.calibration or self.config_for(path).calibration
        return os.path.abspath(named) if named else self._stored(path, CALIBRATION_NAME, writing)

    def recording_for(self, path: str, writing: bool = False) -> str:
        """Where the recording of the file at `path` is, or would be."""
        named = self.overrides.launches
        return os.path.abspath(named) if named else self._stored(path, RECORDING_NAME, writing)

    def recording_of(self, path: str) -> Recording | None:
        if self.overrides.no_launches:
            return None
        if (file := self.recording_for(path)) not in self._recordings:
            disk, root = self._disk, self.root_of_recording(file)
            programs = load_recording(file, disk) if disk.exists(file) else ()
            self._recordings[file] = Recording(file, root, programs, disk) if programs else None
        return self._recordings[file]

    def root_of_recording(self, file: str) -> str:
        """The folder that its paths start from: its own, unless it was put aside by name."""
        folder, root = os.path.dirname(file), self.config_in(os.curdir).root
        in_line = folder in folders_from(root) or root in folders_from(folder)
        return folder if not self.overrides.launches or (in_line and file.endswith(RECORDING_NAME)) else root

    def _stored(self, path: str, name: str, writing: bool = False) -> str:
        """The file in the root, else the nearest above `path`. One above the project is only ever read."""
        folder = os.path.dirname(path)
        root = self.config_in(folder).root
        if (folder, name) not in self._found:
            places = [os.path.join(each, name) for each in (root, *folders_from(os.path.abspath(folder)))]
            self._found[folder, name] = next(filter(self._disk.exists, places), places[0])
        found = self._found[folder, name]
        top = self._top_of(folder) if writing else None
        if top is None or os.path.dirname(found) not in set(folders_from(top)) - {top, root, os.getcwd()}:
            return found
        return os.path.join(root if self.config_in(folder).path else top, name)

    def _top_of(self, folder: str) -> str | None:
        """The git work tree that holds `folder`, else the folder of its configuration."""
        config = self.config_in(folder)
        trees = (each for each in folders_from(os.path.abspath(folder)) if os.path.lexists(f"{each}/.git"))
        return next(trees, config.root if config.path else None)

    def _builds(self, sections: list[Section]) -> tuple[Build, ...]:
        shared = Build()
        for section in sections:
            shared = combined(shared, with_paths(section.build, shown_path))
        sets = next((s.define_sets for s in reversed(sections) if s.define_sets is not None), ()) or ((),)
        builds = (combined(combined(shared, Build(defines)), self.overrides.build) for defines in sets)
        return tuple(dict.fromkeys(builds))


def _selection(layers: list[Section | Overrides]) -> tuple[tuple[str, ...] | None, tuple[str, ...]]:
    """A `select` replaces the earlier `select` and `ignore`; an `ignore` adds to them."""
    select: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    for layer in layers:
        if layer.select is not None:
            select, ignore = layer.select, ()
        ignore += layer.ignore
    return select, ignore
