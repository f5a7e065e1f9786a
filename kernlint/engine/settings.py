"""Everything that decides how one file is linted, as plain data: its `repr` keys the result cache."""

from __future__ import annotations

from typing import Any, NamedTuple

from kernlint.options import Budget, Build, Launch
from kernlint.replay.recording import RecordedBuild
from kernlint.result import Severity

DEFAULT_GPUS = ("gfx906", "gfx1100", "sm_86")

CustomGpus = tuple[tuple[str, dict[str, Any]], ...]  # (name, its TOML table)


class KernelSettings(NamedTuple):
    """What the configuration says of the kernels whose names match a shell pattern."""

    pattern: str
    launch: Launch = Launch()
    budget: Budget = Budget()


class Settings(NamedTuple):
    """The configuration and the command line, merged for one file."""

    gpus: tuple[str, ...] = DEFAULT_GPUS
    gpus_are_default: bool = False  # the user chose none
    builds: tuple[Build, ...] = (Build(),)  # one per set of defines
    launch: Launch = Launch()  # the command line's, which wins over comments and `kernels`
    kernels: tuple[KernelSettings, ...] = ()  # later ones win
    select: tuple[str, ...] | None = None  # None: every rule
    ignore: tuple[str, ...] = ()
    severities: tuple[tuple[str, Severity], ...] = ()
    custom_gpus: CustomGpus = ()
    calibration: str | None = None  # the path of a file that exists
    strict: bool = False  # the user asked that code which is not analysed in full should fail the run
    recorded: tuple[RecordedBuild, ...] = ()  # these take the place of `builds`
    figures: bool = True  # False: the output has none, so a kernel is estimated only if a rule asks
    only_kernel: str | None = None  # the others are checked for build errors, and not analysed
    replaying: RecordedBuild | None = None  # the one that is being analysed
