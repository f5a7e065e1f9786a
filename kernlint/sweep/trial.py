"""Judge one configuration on each GPU: whether it can work, and how long the model says that it takes."""

from __future__ import annotations

from math import sqrt
from typing import NamedTuple

from kernlint.config.build_options import combined
from kernlint.cost.kernel import KernelCost
from kernlint.engine.lint import lint_file
from kernlint.engine.registry import enabled_rules
from kernlint.engine.settings import Settings
from kernlint.grammar.parser import HeaderCache
from kernlint.ir.nodes import Buffer, Value
from kernlint.limits import LimitError
from kernlint.options import Build, Launch, UsageError
from kernlint.result import Diagnostic, Size3
from kernlint.rules.base import KernelContext, ProgramContext, Target
from kernlint.rules.shared.resources import demand_on, describe_registers
from kernlint.sweep.screen import looks_sound
from kernlint.sweep.space import Configuration
from kernlint.wording import listed, suggestion

_BUILD_RULES = ("Reading", "Limits", "invalid-local-declaration", "recursion", "unsupported-double")
_FAULT_RULES = ("Synchronisation", "Memory")
_PROBED = 12  # configurations
_ADVICE = ("unused-parameter", "no-kernel", "register-limit")
# A warning of these means wrong results for some input, so it drops a configuration as any error does.
_DROPPING_WARNINGS = (
    *(
        "divergent-barrier",
        "missing-barrier",
        "wave-size-assumption",
        "global-race",
        "power-of-two-assumption",
    ),
    *("local-out-of-bounds", "global-out-of-bounds", "private-out-of-bounds", "work-group-limit"),
)


class Reason(NamedTuple):
    """`rule` names the kind of the problem."""

    rule: str
    message: str
    file: str | None = None
    line: int | None = None


class Outcome(NamedTuple):
    """One configuration on one GPU. It is valid if it has no `faults`, and then the other fields are set."""

    faults: tuple[Reason, ...]
    warnings: tuple[Reason, ...] = ()
    seconds: float = 0.0
    limit: str | None = None
    registers: int | None = None
    local_bytes: int | None = None
    scratch_bytes: int | None = None
    occupancy: float | None = None
    local_size: Size3 | None = None
    global_size: Size3 | None = None


class Trial(NamedTuple):
    outcomes: dict[str, Outcome]  # by GPU
    checked_in_full: bool = False
    guessed: bool = False  # whether the model had to guess a trip count


class Judge:
    def __init__(self, path: str, text: str, settings: Settings) -> None:
        self._path, self._text, self._settings = path, text, settings
        self._headers = HeaderCache()

    def kernel_names(self, configurations: list[Configuration]) -> list[str]:
        """Those of the first of a few configurations that has any, since one may stop at an `#error`."""
        for configuration in _spread_of(configurations):
            settings = self._settings_for(configuration, ())._replace(
                only_kernel=None, launch=Launch(), kernels=()
            )
            if kernels := lint_file(self._path, self._text, settings, self._headers).kernels:
                return list(dict.fromkeys(each.name for each in kernels))
        return []

    def check_usage(self, configurations: list[Configuration]) -> None:
        """Raise if a few configurations all have a problem that is the command's, such as a misspelt name."""
        problems: list[Reason] = []
        for configuration in _spread_of(configurations):
            reason = next(
                iter(self.judge(configuration, in_full=False, screens=False).outcomes.values())
            ).faults[:1]
            if not reason or reason[0].rule not in ("launch", "no-kernel", "undefined-macro"):
                return
            problems += reason
        if problems[0].rule == "no-kernel":
            wanted, names = self._settings.only_kernel or "", self.kernel_names(configurations)
            advice = suggestion(wanted, names, f"the file has {listed(names, 8) or 'none'}")
            raise UsageError(f"no kernel is named `{wanted}`; {advice}")
        raise UsageError(f"`{self._settings.only_kernel}` cannot be ranked: {problems[0].message}")

    def judge(self, configuration: Configuration, in_full: bool, screens: bool = True) -> Trial:
        """The full checks also run, whatever `in_full` says, where the screen has doubts."""
        settings = self._settings_for(configuration, _BUILD_RULES + _FAULT_RULES * in_full)
        seen = _Observer(screens and not in_full)
        try:
            checked = lint_file(self._path, self._text, settings, self._headers, seen.observe)
        except UsageError as error:
            return _unusable(settings, str(error))
        misfits = [
            f"`{use.statement}` does not apply: {use.problem}" for use in checked.fact_uses if use.problem
        ]
        if misfits:
            return _unusable(settings, misfits[0])
        outcomes = {
            gpu: _with_findings(seen.outcomes.get(gpu), checked.diagnostics, gpu) for gpu in settings.gpus
        }
        if seen.has_doubts and not all(each.faults for each in outcomes.values()):
            return self.judge(configuration, in_full=True)
        return Trial(outcomes, in_full, seen.guessed)

    def _settings_for(self, configuration: Configuration, rules: tuple[str, ...]) -> Settings:
        """Of `rules`, those run that the user has not turned off."""
        base = self._settings
        own = Build(tuple(f"{name}={value}" for name, value in configuration.items()))
        wanted = enabled_rules(base._replace(select=rules, ignore=_ADVICE))
        select = tuple(name for name in enabled_rules(base) if name in wanted)
        return base._replace(builds=(combined(base.builds[0], own),), select=select, recorded=())


def _spread_of(configurations: list[Configuration]) -> list[Configuration]:
    return configurations[:: -(-len(configurations) // _PROBED)]


def _unusable(settings: Settings, problem: str) -> Trial:
    return Trial(dict.fromkeys(settings.gpus, Outcome((Reason("launch", problem),))))


def _with_findings(outcome: Outcome | None, findings: tuple[Diagnostic, ...], gpu: str) -> Outcome:
    faults: list[Reason] = []
    warnings: list[Reason] = []
    for found in findings:
        if gpu in found.gpus and (found.severity != "note" or found.rule == "analysis-incomplete"):
            drops = found.severity == "error" or (found.severity, found.rule in _DROPPING_WARNINGS) == (
                "warning",
                True,
            )
            (faults if drops else warnings).append(
                Reason(found.rule, found.message, found.place.file, found.place.line)
            )
    outcome = outcome or Outcome((Reason("no-kernel", "the kernel is not in the program"),))
    return outcome._replace(faults=tuple(faults) or outcome.faults, warnings=tuple(warnings))


class _Observer:
    """Prices the kernel while its analysis is at hand."""

    def __init__(self, screens: bool) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self.has_doubts = self.guessed = False
        self._screens = screens

    def observe(self, programs: list[ProgramContext]) -> None:
        for context in (kernel for program in programs for kernel in program.kernels):
            screened = set()
            for target in context.targets:
                if problem := _why_not(context, target):
                    self.outcomes[target.name] = Outcome((problem,))
                    continue
                try:
                    cost = KernelCost(
                        context.facts,
                        target.usage,
                        demand_on(context, target),
                        context.launch,
                        context.local_size,
                    )
                except LimitError as error:
                    self.outcomes[target.name] = Outcome((Reason("analysis-incomplete", str(error)),))
                    continue
                self.outcomes[target.name] = _priced(context, target, cost)
                self.guessed |= cost.work.guessed
                if self._screens and not self.has_doubts and cost.execution not in screened:
                    screened.add(cost.execution)
                    self.has_doubts = not looks_sound(cost.execution, _buffer_sizes(context))


def _why_not(context: KernelContext, target: Target) -> Reason | None:
    """What keeps a configuration from being ranked, apart from the findings of the rules."""
    kernel, registers, gpu = context.kernel, target.usage.registers, target.gpu
    if kernel.unknown_names:
        needed = listed([f"`{name}`" for name in sorted(kernel.unknown_names)], most=6)
        return Reason("undefined-macro", f"it needs {needed}; give each with -D or --param")
    if registers is None or target.occupancy is None:
        return Reason("analysis-incomplete", "its resources could not be worked out")
    if context.launch.global_size is None:
        return Reason(
            "launch", "its global size is not known; give --global-size, and --arg for each argument in that"
        )
    demand = demand_on(context, target)
    if demand.group_size > gpu.max_group_size:
        return Reason("work-group-limit", f"{target.name} allows no group above {gpu.max_group_size}")
    # A failed launch wastes more than a lost candidate, so this errs on the high side.
    likely = demand.alone("registers").using("registers", round(sqrt(registers.estimate * registers.high)))
    if not likely.occupancy().groups_per_unit:
        return Reason(
            "register-limit",
            f"it needs {describe_registers(gpu, registers)}, and a group of {demand.group_size} leaves each "
            f"work-item {likely.most('registers', 1)}, so the launch may fail; "
            "`reqd_work_group_size` prevents that",
        )
    return None


def _priced(context: KernelContext, target: Target, cost: KernelCost) -> Outcome:
    usage = target.usage
    assert usage.registers and target.occupancy
    return Outcome(
        faults=(),
        seconds=cost.seconds(),
        limit=cost.timing.limit,
        registers=usage.registers.estimate,
        local_bytes=usage.local.total_bytes,
        scratch_bytes=usage.scratch_bytes,
        occupancy=cost.occupancy,
        local_size=cost.execution.size,
        global_size=context.launch.global_size,
    )


def _buffer_sizes(context: KernelContext) -> dict[Buffer, int]:
    sizes = {buffer: size for buffer, size in context.targets[0].usage.local.allocations if size}
    for item in context.facts.assumptions:
        if isinstance(item, Value) and item.op == "buffer_size" and item.args[1].op == "const":
            sizes[item.args[0].attr] = item.args[1].attr
    return sizes
