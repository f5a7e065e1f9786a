"""Run the checks on one kernel, and decide which of their faults stand.

With a known group size, the checks run on that group, and on each smaller last group of the launch. Without
one, a fault stands only if it shows at every plausible size. A size is plausible if no other size makes fewer
accesses leave the arrays or read what is unwritten, and if it uses about as much of the code and the arrays
as any other. The other sizes are tried only once the likeliest shows a fault or keeps z3 busy, so most sound
kernels cost one or two executions.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from math import inf, prod
from typing import TYPE_CHECKING, NamedTuple, get_args

from kernlint.analysis import launch as launches
from kernlint.analysis.checks import footprints, global_buffers
from kernlint.analysis.checks.base import Buffers, Check, Fault, Kind, Pairs
from kernlint.analysis.checks.bounds import out_of_bounds
from kernlint.analysis.checks.conflicts import ValuesNeededError
from kernlint.analysis.checks.divergence import divergent_calls
from kernlint.analysis.checks.global_bounds import outside_global_buffers
from kernlint.analysis.checks.group_races import group_races
from kernlint.analysis.checks.halving import dropped_elements
from kernlint.analysis.checks.races import races
from kernlint.analysis.checks.uninitialised import never_written, uninitialised_reads
from kernlint.analysis.summary import Summary
from kernlint.analysis.symbolic.executor import run
from kernlint.analysis.symbolic.slicing import Slice
from kernlint.analysis.symbolic.solver import IMPOSSIBLE, Budget, HardQuestionError, Solver
from kernlint.analysis.symbolic.trace import Setup, Trace
from kernlint.ir.nodes import Buffer, Located
from kernlint.options import Launch
from kernlint.result import Size3

if TYPE_CHECKING:
    from kernlint.analysis.facts import Facts

_NEARLY_AS_FULL = 0.85
_COMMON_GROUP = 256
_EASY_Z3_STEPS = 60_000  # about ten easy questions
_SMALL_SIZES_TRIED = 2
_UNITS_PER_STEP, _LITERALS_PER_UNIT = 2, 2  # of the budget

Finder = Callable[[Check], Iterable[Fault]]


class GaveUp(NamedTuple):
    """A check left a question open. `check` names what it looks for, and is `None` if all were cut short."""

    check: str | None
    at: Located | None  # `None`: the whole kernel


class Verdict(NamedTuple):
    """Each fault comes with the group in which its witness lies. `guessed`: nothing gave the group size."""

    faults: list[tuple[Fault, Setup]]
    guessed: bool
    gave_up: list[GaveUp]


class _BudgetSpentError(Exception):
    """The kernel's budget does not allow for trying another group size."""


def verdict(facts: Facts, launch: Launch, wave: int, may_be_ragged: bool) -> Verdict:
    """`launch.local_size` is the group size from any source, and `wave` is the size of a sub-group.

    `may_be_ragged`: the group size need not divide the global size.
    """
    subject = _Subject(facts, launch, wave)
    size = launch.local_size
    if not subject.has_work or (size and prod(size) <= 0):
        return Verdict([], False, [])
    if size is None and launch.global_size and subject.summary.ignores_groups:
        size = launches.dividing_size(launch.global_size)
    if size and prod(size) > launches.LARGEST_CHECKED:
        return Verdict([], False, [GaveUp(None, None)])
    if size is None and subject.dimensions:
        return _for_unknown_size(subject)
    setups = launches.setups_of(subject.setup(size or (1, 1, 1)), may_be_ragged)
    trials = [_Trial(subject, setup) for setup in setups]
    if setups[0].macros:
        return _common_faults([trials[0], subject.trial(setups[0].size, 2)], guessed=False)
    faults = [(fault, trial.setup) for trial in trials for fault in trial.faults]
    first_seen = {fault.key: setup for fault, setup in reversed(faults)}
    return Verdict(
        [each for each in faults if first_seen[each[0].key] is each[1]],
        False,
        [each for trial in trials for each in trial.gave_up],
    )


def _for_unknown_size(subject: _Subject) -> Verdict:
    hint = subject.kernel.size_hint
    if hint and 0 < prod(hint) <= launches.LARGEST_CHECKED:
        sizes = [hint]
    else:
        probe = subject.trial(launches.usual_size(subject.dimensions))
        sizes = launches.candidate_sizes(subject.summary, probe.trace)
    first = next((trial for trial in map(subject.trial, sizes) if trial.is_allowed), None)
    if first is None and (size := launches.assumed_size(subject.kernel, subject.launch, subject.dimensions)):
        sizes, first = [size], subject.trial(size)
    if first is None or not first.is_allowed:
        return Verdict([], True, [GaveUp(None, None)])
    if subject.summary.ignores_groups and len(subject.dimensions) == 1 and not first.trace.assumptions:
        # The size only says how far apart the work-items of a group are, so the smallest clears the most.
        sizes = list(dict.fromkeys((sizes[0], min(sizes, key=prod))))
    try:
        if _is_cleared(subject, first, sizes):
            return Verdict([], True, first.unexplored)
        return _common_faults(subject.trials(sizes), guessed=True)
    except _BudgetSpentError:  # no other size could confirm a fault
        places = [GaveUp(None, fault.accessor.event.item) for fault in first.faults]
        return Verdict([], True, first.gave_up or places[:1])


def _is_cleared(subject: _Subject, first: _Trial, sizes: list[Size3]) -> bool:
    """Whether the likeliest size is sound, or where that is hard to show, a small one that is plausible."""
    with suppress(HardQuestionError), subject.budget.sparing_z3(_EASY_Z3_STEPS):
        return first.is_sound
    with suppress(_BudgetSpentError):
        for trial in sorted(_plausible(subject.trials(sizes)), key=_size)[:_SMALL_SIZES_TRIED]:
            with suppress(HardQuestionError), subject.budget.sparing_z3(0):
                if trial.is_sound and not trial.unexplored:
                    return True
    return first.is_sound


def _size(trial: _Trial) -> int:
    return prod(trial.setup.size)


def _common_faults(trials: list[_Trial], guessed: bool) -> Verdict:
    """The faults that all plausible trials have, each with its witness from a group of an ordinary size."""
    plausible = _plausible(trials)
    keys = {fault.key for fault in plausible[0].faults}
    unconfirmed: list[GaveUp] = []
    others = sorted(plausible[1:], key=_size)  # small groups clear most
    for trial in others:
        if keys:
            faults_there, unconfirmed = trial.recheck(
                [each for each in plausible[0].faults if each.key in keys]
            )
            keys &= {fault.key for fault in faults_there}
    faults: list[tuple[Fault, Setup]] = []
    for trial in *plausible, *trials:
        if keys and (not guessed or launches.is_ordinary(trial.setup.size)):
            faults += [(fault, trial.setup) for fault in trial.faults if fault.key in keys]
            keys -= {fault.key for fault in trial.faults}
    if trials[0].setup.macros:  # an access must leave its array by the same amount, whatever the macros are
        always = set.intersection(*(set(map(_overshoot, trial.misfits)) for trial in trials))
        faults = [each for each in faults if each[0].kind != "bounds" or _overshoot(each[0]) in always]
    # A question that is settled at one plausible size could not have led to a finding.
    left_open = plausible[0].gave_up + ([] if faults else plausible[0].left_beside_faults)
    gave_up = [each for each in left_open if not any(trial.settles(each) for trial in others)]
    return Verdict(faults, guessed, gave_up if faults else gave_up + unconfirmed)


def _overshoot(fault: Fault) -> tuple[object, int]:
    return fault.key, fault.offset - (fault.limit if fault.offset >= 0 else 0)


def _plausible(trials: list[_Trial]) -> list[_Trial]:
    fewest = min(len(trial.misfits) for trial in trials)
    trials = [trial for trial in trials if len(trial.misfits) == fewest]
    fullest = max(trial.fill for trial in trials)
    trials = [trial for trial in trials if trial.fill >= _NEARLY_AS_FULL * fullest]
    coverages = [trial.coverage for trial in trials if prod(trial.setup.size) <= _COMMON_GROUP]
    return [trial for trial in trials if trial.coverage >= max(coverages, default=0)]


class _Subject:
    """A kernel with its launch, and the trials made of it so far."""

    def __init__(self, facts: Facts, launch: Launch, wave: int) -> None:
        self.kernel = facts.checked
        self.summary = facts.summary if self.kernel is facts.written else Summary(self.kernel)
        self.dimensions = launches.group_dimensions(self.summary)
        self.budget = Budget()
        self.launch = launch
        self._wave = wave
        self._trials: dict[Setup, _Trial] = {}

    @property
    def has_work(self) -> bool:
        return self.kernel.analysed and (self.summary.synchronises or any(self.buffers[:2]))

    @cached_property
    def buffers(self) -> Buffers:
        aliases = global_buffers.aliases_of(self.kernel, self.launch)
        raced = global_buffers.may_race(self.summary, self.launch, aliases)
        return Buffers(raced, global_buffers.may_be_overrun(self.summary, self.launch), aliases)

    def _watches(self, buffer: Buffer) -> bool:
        return buffer.space == "local" or buffer in self.buffers.raced or buffer in self.buffers.bounded

    @cached_property
    def code(self) -> Slice:
        return Slice(self.kernel, self._watches)

    @cached_property
    def code_with_values(self) -> Slice:
        return Slice(self.kernel, self._watches, values=True)

    def setup(self, size: Size3, macro_factor: int = 1) -> Setup:
        return Setup(
            size, self.launch, self._wave, macros=launches.guessed_macros(self.kernel, size, macro_factor)
        )

    def trial(self, size: Size3, macro_factor: int = 1) -> _Trial:
        setup = self.setup(size, macro_factor)
        return self._trials.get(setup) or self._trials.setdefault(setup, _Trial(self, setup))

    def trials(self, sizes: list[Size3]) -> list[_Trial]:
        """All the trials that could clear the kernel of the likeliest size's faults."""
        return [trial for trial in self._candidates(sizes) if trial.is_allowed]

    def _candidates(self, sizes: list[Size3]) -> list[_Trial]:
        if self.trial(sizes[0]).setup.macros:
            return [self._further_trial(size, factor) for size in sizes[:2] for factor in (1, 2)]
        trials, dimensions = list(map(self._further_trial, sizes)), self.dimensions
        if len(trials) > 1 and all(trial.misfits for trial in trials):
            sides = launches.unusual_sides(self.summary)
            for start in dict.fromkeys((launches.usual_size(dimensions), sizes[0])):
                trials += map(self._further_trial, launches.reshaped(start, dimensions, sides))
        if len(trials) > 1 and len(dimensions) > 1:  # tiles may be thin
            thin = launches.reshaped(_plausible(trials)[0].setup.size, dimensions, (2,))
            trials += map(self._further_trial, thin)
        return trials

    def _further_trial(self, size: Size3, macro_factor: int = 1) -> _Trial:
        if not self.budget.spend(0):
            raise _BudgetSpentError
        return self.trial(size, macro_factor)

    def execute(self, code: Slice, setup: Setup) -> Trace:
        trace = run(code, setup)
        self.budget.spend(_UNITS_PER_STEP * trace.steps + trace.algebra.work // _LITERALS_PER_UNIT)
        return trace


class _Trial:
    """One group, and what the checks find in it."""

    def __init__(self, subject: _Subject, setup: Setup) -> None:
        self.setup = setup
        self.trace = subject.execute(subject.code, setup)
        self._subject = subject
        self._solver = Solver(self.trace, subject.budget)
        self._limits = launches.local_limits(self.trace)
        self._gave_up: list[GaveUp] = []
        self.left_beside_faults: list[GaveUp] = []  # these matter only if no fault stands

    @cached_property
    def is_allowed(self) -> bool:
        """Whether the assumptions can hold in this group."""
        return not self.trace.assumptions or self._solver.solve([]) is not IMPOSSIBLE

    def _run(
        self, name: str, finder: Finder, solver: Solver | None = None, only: Pairs | None = None
    ) -> list[Fault]:
        check = Check(
            solver or self._solver,
            self._subject.summary,
            self._limits,
            self._subject.buffers,
        )
        check.only = only
        try:
            faults = list(finder(check))
        except ValuesNeededError:
            if not self._subject.budget.spend(0):
                self._gave_up.append(GaveUp(name, None))
                return []
            return self._run(name, finder, self._solver_with_values, only)
        left_open = self.left_beside_faults if faults else self._gave_up
        left_open += [GaveUp(name, at) for at in check.gave_up_at[:1]]
        return faults

    @cached_property
    def _solver_with_values(self) -> Solver:
        return Solver(self._subject.execute(self._subject.code_with_values, self.setup), self._subject.budget)

    @cached_property
    def misfits(self) -> list[Fault]:
        """Local overruns and reads of what is never written. They suggest that the size is a wrong one."""
        return self._run("accesses out of bounds", out_of_bounds) + self._run(
            "uninitialised reads", never_written
        )

    @cached_property
    def faults(self) -> list[Fault]:
        return self._find(set(get_args(Kind)), None)

    def recheck(self, faults: list[Fault]) -> tuple[list[Fault], list[GaveUp]]:
        """Look in this group for the `faults` of another. Also returns the questions that this left open."""
        items = {item for fault in faults for item in fault.items}
        earlier = len(self._gave_up)
        found = self._find({fault.kind for fault in faults}, {fault.items for fault in faults})
        return found, [each for each in self._gave_up[earlier:] if each.at in items]

    def _find(self, kinds: set[Kind], only: Pairs | None) -> list[Fault]:
        faults = self._run("divergent barriers", divergent_calls) if "divergent" in kinds else []
        if kinds & {"race", "fence", "global-race"}:
            faults += self._run("races", races, only=only)
        if kinds & {"cross-group", "global-race"} and self._subject.buffers.raced:
            faults += self._run("races between groups", group_races, only=only)
        if "global-bounds" in kinds and self._subject.buffers.bounded:
            faults += self._run("accesses outside global buffers", outside_global_buffers)
        faults += self.misfits
        if self.setup.macros:  # array lengths that are only guessed say little about what is written
            return [fault for fault in faults if fault.kind != "uninitialised" or fault.untouched]
        if "uninitialised" in kinds and not self.misfits:
            faults += self._run("uninitialised reads", uninitialised_reads)
        dropped = self._run("dropped elements", dropped_elements) if "dropped" in kinds else []
        if any(fault.accessor.event.kind == "load" for fault in dropped):  # the sum may go to global memory
            whole = self._subject.execute(Slice(self._subject.kernel, lambda _: True), self.setup)
            dropped = self._run("dropped elements", dropped_elements, Solver(whole, self._subject.budget))
        return faults + dropped

    @property
    def is_sound(self) -> bool:
        """Whether every check finishes, and finds nothing."""
        return not self.faults and not any(each.check for each in self.gave_up)

    @property
    def gave_up(self) -> list[GaveUp]:
        """What the checks left open, and the code that they never saw executed."""
        found_in = {fault.accessor.event.item for fault in self.faults}
        return [*self.unexplored, *(each for each in self._gave_up if each.at not in found_in)]

    @cached_property
    def unexplored(self) -> list[GaveUp]:
        seen = {event.item for event in self.trace.events if event.can_witness}
        unseen = [
            event.item for event in self.trace.events if event.item not in seen and event.kind != "unknown"
        ]
        places: list[Located] = [*self.trace.cut_short, *unseen]
        return [GaveUp(None, at) for at in places[:1]]

    def settles(self, question: GaveUp) -> bool:
        """Whether a check that gave up at another size finishes at this one, with no fault at that place."""
        faulty = any(question.at in fault.items for fault in self.faults) if question.check else True
        return not faulty and all(each.check not in (question.check, None) for each in self.gave_up)

    @cached_property
    def fill(self) -> float:
        """The share of the local arrays that accesses at known places use."""
        used = {buffer: 0 for buffer, limit in self._limits.items() if limit < inf}
        for event in self.trace.events:
            if (
                event.buffer
                and event.buffer in used
                and event.size
                and (event.summary or not event.offset.terms)
            ):
                inside = (1 << int(min(self._limits[event.buffer], footprints.SPAN))) - 1
                used[event.buffer] |= footprints.covered(event) & inside
        return (
            sum(map(int.bit_count, used.values())) / sum(map(self._limits.__getitem__, used)) if used else 1
        )

    @cached_property
    def coverage(self) -> int:
        """How many accesses and barriers are executed, and if no array has a size, how many tests diverge."""
        items = {event.item for event in self.trace.events}
        if all(limit == inf for limit in self._limits.values()):
            items.update(split.item for split in self.trace.splits)
        return len(items)
