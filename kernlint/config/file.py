"""Reading `kernlint.toml`, or `[tool.kernlint]` in `pyproject.toml`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from kernlint.config.build_options import checked_define, combined, parse_build_options, with_paths
from kernlint.engine.launch import overlay, parse_option
from kernlint.engine.settings import CustomGpus, KernelSettings
from kernlint.grammar.source import read_source
from kernlint.limits import LimitError
from kernlint.options import GEOMETRY_OPTIONS, Budget, Build, Launch, UsageError
from kernlint.result import SEVERITY_RANK, Severity
from kernlint.tables import Table, is_text, is_texts, refuse_utf16

VERSION = 1
FILE_NAME, PYPROJECT = "kernlint.toml", "pyproject.toml"
FAIL_LEVELS = (*reversed(SEVERITY_RANK), "never")

BUILD_KEYS = ("defines", "define-sets", "include-dirs", "preludes", "build-options", "gpu-defines", "strict")
SECTION_KEYS = ("gpus", "select", "ignore", "severity", *BUILD_KEYS, "kernel")
PROJECT_KEYS = (
    "version",
    "files",
    "python-files",
    "exclude",
    "fail-on",
    "baseline",
    "calibration",
    "path",
    "gpu",
    "sweep",
)
LAUNCH_KEYS = {
    "local-size": "--local-size",
    "global-size": "--global-size",
    "global-offset": "--global-offset",
    "args": "--arg",
    "buffers": "--buffer",
    "local-args": "--local-arg",
    "constant-args": "--constant-arg",
    "assume": "--assume",
}
KERNEL_KEYS = (*LAUNCH_KEYS, "budget")
SWEEP_KEYS = ("params", "where", *LAUNCH_KEYS)
BUDGET_KEYS = ("registers", "local-bytes", "scratch-bytes", "min-occupancy")

# In TOML a key belongs to the last header above it, which is the usual way to misplace one.
_MISPLACED = {
    **dict.fromkeys(PROJECT_KEYS + SECTION_KEYS, "move it above the first [table] header"),
    **dict.fromkeys(KERNEL_KEYS, 'it belongs under [kernel.NAME], or [kernel."*"] for all'),
    **dict.fromkeys(BUDGET_KEYS, "it belongs in a kernel's budget, as in budget = { registers = 64 }"),
}


class Disk:
    """Where configuration is read from. `kernlint diff` puts a git revision in its place."""

    def exists(self, path: str) -> bool:
        return os.path.lexists(path)

    def read(self, path: str) -> str:
        return read_source(path)


class Section(NamedTuple):
    """The top of the file, or a `[path."PATTERN"]` table. Its paths are absolute."""

    pattern: str
    table: Table
    gpus: tuple[str, ...]
    select: tuple[str, ...] | None
    ignore: tuple[str, ...]
    severities: tuple[tuple[str, Severity], ...]
    build: Build
    define_sets: tuple[tuple[str, ...], ...] | None
    kernels: tuple[KernelSettings, ...]
    strict: bool | None


class StoredSpace(NamedTuple):
    """A `[sweep.KERNEL]` table."""

    kernel: str
    parameters: dict[str, tuple[str, ...]]
    conditions: tuple[str, ...]
    launch: Launch


class Config(NamedTuple):
    """One configuration file. Without one, `path` is `None` and `root` is the current folder."""

    path: str | None
    root: str
    sections: tuple[Section, ...] = ()
    files: tuple[str, ...] = ()
    python_files: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    fail_on: str | None = None
    baseline: str | None = None
    calibration: str | None = None
    custom_gpus: CustomGpus = ()
    spaces: tuple[StoredSpace, ...] = ()

    def relative(self, path: str) -> str:
        return path_from(self.root, path)


def path_from(folder: str, path: str) -> str:
    """With `/` between the names, on any system."""
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:  # on another drive
        return os.path.abspath(path).replace(os.sep, "/")


def shown_path(path: str) -> str:
    return path_from(os.curdir, path)


def folders_from(folder: str) -> Iterator[str]:
    """The absolute `folder`, then each one above it."""
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def config_of_folder(folder: str, disk: Disk) -> Config | None:
    """The configuration that lies in this very folder."""
    own, shared = os.path.join(folder, FILE_NAME), os.path.join(folder, PYPROJECT)
    if disk.exists(own):
        return load_config(own, disk)
    # Most have nothing for us. Those are not worth parsing, and their faults are not ours to report.
    if disk.exists(shared) and "kernlint" in (text := _read(shared, disk)).replace("\0", ""):
        table = _own_table(shared, text)
        return _config(shared, table) if table else None
    return None


def load_config(path: str, disk: Disk) -> Config:
    table = _own_table(path, _read(path, disk))
    if table is None:
        raise UsageError(f"{shown_path(path)} has no [tool.kernlint] table")
    return _config(os.path.abspath(path), table)


def check_names(config: Config) -> None:
    """Check the rules and GPUs that `config` names, which takes loading them."""
    from kernlint.engine.gpus import check_gpu_selectors, extra_gpus, find_gpus
    from kernlint.engine.registry import rules_named

    def check(section: Section) -> None:
        table = section.table
        table.checked("gpu", lambda: extra_gpus(config.custom_gpus))
        table.checked("gpus", lambda: find_gpus(section.gpus, config.custom_gpus))
        selectors = dict(section.build.gpu_defines)
        table.checked("gpu-defines", lambda: check_gpu_selectors(selectors, config.custom_gpus))
        table.checked("select", lambda: [rules_named(name) for name in section.select or ()])
        table.checked("ignore", lambda: [rules_named(name) for name in section.ignore])
        table.checked("severity", lambda: [rules_named(name) for name, _ in section.severities])

    for section in config.sections:
        check(section)


def _read(path: str, disk: Disk) -> str:
    try:
        return disk.read(path)
    except (OSError, LimitError) as error:
        raise UsageError(
            f"cannot read {shown_path(path)}: {getattr(error, 'strerror', None) or error}"
        ) from None


def _own_table(path: str, text: str) -> Table | None:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    refuse_utf16(text, shown_path(path))
    try:
        document = Table(tomllib.loads(text), shown_path(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{shown_path(path)} is not valid TOML: {error}") from None
    tool = document.table("tool")
    if "kernlint" in tool.values and (os.path.basename(path) == PYPROJECT or len(document.values) == 1):
        return tool.table("kernlint")
    return None if os.path.basename(path) == PYPROJECT else document


def _config(path: str, top: Table) -> Config:
    root = os.path.dirname(path)
    version = top.get("version", lambda value: type(value) is int and value > 0, f"the number {VERSION}")
    if version and version > VERSION:
        raise top.error("version", f"this kernlint reads version {VERSION}, not {version}; upgrade it")
    top.allow(SECTION_KEYS + PROJECT_KEYS, _MISPLACED)
    sections = [_section("**", top, root)]
    for pattern, table in top.named_tables("path", '"src/*.cl"'):
        table.allow(SECTION_KEYS, _MISPLACED)
        sections.append(_section(pattern, table, root))
    if is_texts(top.values.get("gpu")) or isinstance(top.values.get("gpu"), str):
        raise top.error("gpu", 'this key defines a GPU; to choose some, write gpus = ["gfx906", "sm_86"]')
    baseline, calibration = top.text("baseline"), top.text("calibration")
    return Config(
        path=path,
        root=root,
        sections=tuple(sections),
        files=top.texts("files"),
        python_files=top.texts("python-files"),
        exclude=top.texts("exclude"),
        fail_on=top.choice("fail-on", FAIL_LEVELS),
        baseline=baseline and os.path.join(root, baseline),
        calibration=calibration and os.path.join(root, calibration),
        custom_gpus=tuple((name, dict(table.values)) for name, table in top.named_tables("gpu", "my-card")),
        spaces=tuple(_space(name, table) for name, table in top.named_tables("sweep", "gemm")),
    )


def _section(pattern: str, table: Table, root: str) -> Section:
    if table.values.get("gpus") == []:
        raise table.error("gpus", "name at least one GPU, or leave the key out")
    severity = table.table("severity")
    return Section(
        pattern=pattern,
        table=table,
        gpus=table.texts("gpus"),
        select=table.texts("select") if "select" in table.values else None,
        ignore=table.texts("ignore"),
        severities=tuple((name, level) for name in severity.values if (level := _severity(severity, name))),
        build=with_paths(_build(table), lambda path: os.path.join(root, path)),
        define_sets=_define_sets(table),
        kernels=tuple(_kernel(name, kernel) for name, kernel in table.named_tables("kernel", "blur")),
        strict=table.flag("strict"),
    )


def _severity(table: Table, name: str) -> Severity | None:
    if name in _MISPLACED and name != "all":
        raise table.error(name, f"this is not a rule; {_MISPLACED[name]}")
    if table.values[name] in ("off", "ignore", False):
        raise table.error(
            name, f'to turn a rule off, write ignore = ["{name}"] above the first [table] header'
        )
    return table.choice(name, SEVERITY_RANK)


def _build(table: Table) -> Build:
    text, defines = table.text("build-options"), table.texts("defines")
    options = table.checked("build-options", lambda: parse_build_options(text) if text else Build())
    defines = table.checked("defines", lambda: tuple(map(checked_define, defines)))
    by_gpu = table.table("gpu-defines")
    pairs = [(which, define) for which in by_gpu.values for define in by_gpu.texts(which)]
    table.checked("gpu-defines", lambda: [checked_define(define) for _, define in pairs])
    own = Build(defines, table.texts("include-dirs"), table.texts("preludes"), gpu_defines=tuple(pairs))
    return combined(options, own)


def _define_sets(table: Table) -> tuple[tuple[str, ...], ...] | None:
    def fits(value: Any) -> bool:
        return isinstance(value, list) and all(map(is_texts, value))

    sets = table.get("define-sets", fits, 'a list of lists, such as [["T=float"], ["T=int", "EXACT"]]')
    if sets is None:
        return None
    return table.checked("define-sets", lambda: tuple(tuple(map(checked_define, each)) for each in sets))


def _kernel(pattern: str, table: Table) -> KernelSettings:
    table.allow(KERNEL_KEYS, _MISPLACED)
    budget = table.table("budget")
    budget.allow(BUDGET_KEYS)
    share = budget.get(
        "min-occupancy", lambda v: type(v) in (int, float) and 0 <= v <= 1, "a fraction from 0 to 1"
    )
    return KernelSettings(
        pattern,
        _launch(table),
        Budget(budget.count("registers"), budget.count("local-bytes"), budget.count("scratch-bytes"), share),
    )


def _space(kernel: str, table: Table) -> StoredSpace:
    def fits(values: Any) -> bool:
        is_list = isinstance(values, list) and bool(values)
        return is_list and all(type(each) in (int, float) or (is_text(each) and each) for each in values)

    table.allow(SWEEP_KEYS, _MISPLACED)
    given, parameters = table.table("params"), {}
    for name in given.values:
        if not name.isidentifier():
            raise given.error(name, "a parameter is named as a macro is")
        parameters[name] = tuple(map(str, given.get(name, fits, "a list of values, such as [8, 16, 32]")))
    return StoredSpace(kernel, parameters, table.texts("where"), _launch(table))


def _launch(table: Table) -> Launch:
    """Each value is put as the command line would give it, and read by the same parser."""
    launch = Launch()
    for key, option in LAUNCH_KEYS.items():
        for text in _option_values(table, key, option):
            launch = overlay(launch, table.checked(key, partial(parse_option, option, text)))
    return launch


def _option_values(table: Table, key: str, option: str) -> list[str]:
    least = int(option in ("--local-size", "--global-size"))

    def fits(value: Any) -> bool:
        is_number = (
            type(value) in (int, float) if option == "--arg" else type(value) is int and value >= least
        )
        return is_number or is_text(value)

    def as_list(value: Any) -> list[Any]:
        return value if isinstance(value, list) else [value]

    if key not in table.values:
        return []
    if option == "--assume":
        return as_list(
            table.get(key, lambda value: is_texts(as_list(value)), 'conditions, such as ["n > 0"]')
        )
    if option in GEOMETRY_OPTIONS:
        expected = f"one to three {'positive ' * least}numbers or expressions, such as [16, 16]"
        value = table.get(key, lambda value: all(map(fits, as_list(value))), expected)
        return [",".join(map(str, as_list(value)))]
    named = table.table(key)
    expected = f"a {'' if option == '--arg' else 'whole '}number, or an expression in quotes"
    return [f"{name}={named.get(name, fits, expected)}" for name in named.values]
