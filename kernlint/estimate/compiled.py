"""A kernel after unrolling, shared between the compilers that make the same unrolling decisions."""

from __future__ import annotations

from functools import cache, cached_property

from kernlint.analysis.facts import Facts
from kernlint.analysis.uniformity import Uniformity
from kernlint.estimate.backend.schedule import Schedule
from kernlint.estimate.backend.selection import Selection
from kernlint.estimate.compilers import Compiler
from kernlint.estimate.control_stack import Nesting, find_nests
from kernlint.estimate.mix import instruction_mix
from kernlint.estimate.profile import LoadStatistics, Profile
from kernlint.estimate.scratch import PrivateArray, find_private_arrays
from kernlint.ir.nodes import Kernel, Located, Loop
from kernlint.ir.passes.loop_size import Unroller, UnrollPolicy
from kernlint.ir.passes.remove_unread import remove_annotations, remove_unread
from kernlint.ir.passes.unroll import refused_unrolls, unroll

_HARMLESS_SINKS = 16


class CompiledKernel:
    """The kernel under one set of unrolling decisions. Its schedules are computed on demand."""

    def __init__(self, kernel: Kernel, unroller: Unroller) -> None:
        self.kernel = kernel
        self.answers = unroller.answers
        self._exhausted = unroller.exhausted
        self._profiles: dict[tuple[Schedule, float, float, bool], Profile] = {}
        self._loads = cache(LoadStatistics)
        self._mixes = cache(instruction_mix)

    def schedule(self, sinks: bool) -> Schedule:
        """Compilers that do not sink reuse the schedule with sinking, if that barely changed it."""
        sunk = self._sunk
        return sunk if sinks or sunk.costly_sinks <= _HARMLESS_SINKS else self._unsunk

    def profile(self, compiler: Compiler) -> Profile:
        key = (
            self.schedule(compiler.sinks),
            compiler.scalar_share,
            compiler.library_scale,
            compiler.relaxed_math,
        )
        if key not in self._profiles:
            self._profiles[key] = Profile(*key, self._loads(key[0]), self._mixes(key[0]))
        return self._profiles[key]

    @cached_property
    def uniformity(self) -> Uniformity:
        return Uniformity(self.kernel)

    @cached_property
    def _sunk(self) -> Schedule:
        return Schedule(Selection(self.kernel, self.uniformity), sinks=True)

    @cached_property
    def _unsunk(self) -> Schedule:
        return Schedule(Selection(self.kernel, self.uniformity), sinks=False)

    @cached_property
    def arrays(self) -> list[PrivateArray]:
        return find_private_arrays(self.kernel)

    @property
    def loops(self) -> list[Loop]:
        return [span.loop for span in self._sunk.selection.loops]

    @cached_property
    def refused_unrolls(self) -> tuple[Loop, ...]:
        return refused_unrolls(self.loops, self._exhausted)

    @cached_property
    def nests(self) -> dict[Nesting, Located]:
        return find_nests(self.kernel)


def compiled(facts: Facts, policy: UnrollPolicy) -> CompiledKernel:
    stages = facts.get(_stages)
    for stage in stages:
        if all(policy.unrolls(*question) == answer for question, answer in stage.answers.items()):
            return stage
    unroller = Unroller(policy)
    stages.append(
        CompiledKernel(remove_unread(unroll(remove_annotations(facts.written), unroller)), unroller)
    )
    return stages[-1]


def _stages(facts: Facts) -> list[CompiledKernel]:
    return []
