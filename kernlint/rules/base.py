"""What a rule is given, and what it gives back.

A rule is a module with a `RULE`, named after it, whose docstring is its documentation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from kernlint.grammar import ast
from kernlint.grammar.places import place_of_token
from kernlint.result import Fix, Occupancy, Place, Related, Severity, Size3

if TYPE_CHECKING:
    from kernlint.analysis.facts import Facts
    from kernlint.estimate.usage import Usage
    from kernlint.grammar.unit import TranslationUnit
    from kernlint.hw import Gpu
    from kernlint.ir.nodes import Kernel
    from kernlint.ir.program import Program
    from kernlint.options import Budget, Build, Launch
    from kernlint.replay.recording import RecordedBuild

_MOST_REPEATS = 8

Group = Literal[
    "Reading",
    "Limits",
    "Occupancy",
    "Portability",
    "Synchronisation",
    "Memory",
    "Access patterns",
    "Project",
    "Plugins",
]


class Finding(NamedTuple):
    """One fault. Findings of a rule at one place are folded, so a rule may yield one per GPU."""

    message: str
    place: Place
    help: str | None = None
    gpus: tuple[str, ...] | None = None  # None: all that the rule was given
    related: tuple[Related, ...] = ()
    severity: Severity | None = None  # None: the rule's own
    fix: Fix | None = None


class Target:
    """A kernel on one GPU. `name` is the GPU as the user spelt it. `estimate` runs on first use."""

    def __init__(self, name: str, gpu: Gpu, estimate: Callable[[], tuple[Usage, Occupancy | None]]) -> None:
        self.name, self.gpu = name, gpu
        self._estimate = estimate
        self._figures: tuple[Usage, Occupancy | None] | None = None

    @property
    def is_estimated(self) -> bool:
        return self._figures is not None

    @property
    def usage(self) -> Usage:
        return (self._figures or self._estimated())[0]

    @property
    def occupancy(self) -> Occupancy | None:
        """At the kernel's group size, or the GPU's typical one."""
        return (self._figures or self._estimated())[1]

    def _estimated(self) -> tuple[Usage, Occupancy | None]:
        self._figures = self._estimate()
        return self._figures


class KernelContext(NamedTuple):
    """One kernel, with the GPUs that see the same source."""

    kernel: Kernel
    place: Place  # its name
    facts: Facts
    build: Build
    launch: Launch  # as it was stated or recorded
    local_size: Size3 | None  # the launch's, else reqd_work_group_size
    budget: Budget
    targets: tuple[Target, ...]
    chosen: dict[str, Gpu]  # every GPU of the run, also those that see other source
    program: Program
    launches: tuple[Launch, ...] = ()  # all the kernel's recorded ones, with the stated facts laid over them
    others: tuple[KernelContext, ...] = ()  # for the launches after the first; the engine checks these too

    def whole_unit(self) -> TranslationUnit:
        """For a rule that reads code which the kernel does not call. Its results are then not cached."""
        self.kernel.is_self_contained = False
        return self.program.unit


class ProgramContext(NamedTuple):
    """One program, with the GPUs that see the same source, by the names that the user gave them."""

    program: Program
    start: Place  # the top of the linted file
    build: Build
    gpus: dict[str, Gpu]
    kernels: tuple[KernelContext, ...]
    recorded: RecordedBuild | None = None
    gpus_are_default: bool = False  # the user chose none, so the host may never build for these


class Rule(NamedTuple):
    """A check of each kernel, of the whole program, or of both."""

    name: str
    group: Group
    severity: Severity
    doc: str | None
    check_kernel: Callable[[KernelContext], Iterable[Finding]] | None = None
    check_program: Callable[[ProgramContext], Iterable[Finding]] | None = None
    once_per_kernel: bool = False  # fold a kernel's later findings into its first, as related places
    once_per_file: bool = False  # the same for a linted file's findings
    plugin: str | None = None  # the package that it comes from, if not ours


def costliest_with_repeats(findings: Iterable[Finding]) -> list[Finding]:
    """The first finding, with the other lines as related places. The engine would lead with the topmost."""
    lines: dict[tuple[str, int], Finding] = {}
    for each in findings:
        lines.setdefault((each.place.file, each.place.line), each)
    if not lines:
        return []
    lead, *others = lines.values()
    notes, advised = [], {lead.help}
    for each in others[:_MOST_REPEATS]:
        advice = "" if each.help in advised else f"; {each.help}"
        notes.append(Related(each.place, f"also here: {each.message}{advice}"))
        advised.add(each.help)
    if len(others) > _MOST_REPEATS:
        notes.append(Related(lead.place, f"and {len(others) - _MOST_REPEATS} more like it"))
    gpus = dict.fromkeys(name for each in lines.values() for name in each.gpus or ())
    return [lead._replace(gpus=tuple(gpus), related=(*lead.related, *notes))]


def reading_rule(name: str, severity: Severity, doc: str | None) -> Rule:
    def check(context: ProgramContext) -> Iterator[Finding]:
        for problem in context.program.problems:
            if problem.rule == name:
                yield Finding(problem.message, problem.place, problem.help)

    return Rule(name, "Reading", severity, doc, check_program=check)


def functions_read(context: ProgramContext) -> list[tuple[ast.Function, ast.Block]]:
    """The linted file's own functions, and those of headers that a kernel reaches."""
    kernels = context.program.kernels
    reached = {function for kernel in kernels for function in (kernel.function, *kernel.callees)}
    return [
        (function, body)
        for function in context.program.unit.declarations
        if isinstance(function, ast.Function)
        and (function in reached or place_of_token(function.name_token).file == context.start.file)
        and (body := function.body())
    ]
