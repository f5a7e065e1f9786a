"""Summarise a schedule as the figures that the register models read. All are in 32-bit words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from math import log

from kernlint.estimate.backend.operations import BROADCAST, CARRIED, HOISTED, LOAD, SCALAR, VECTOR, Op
from kernlint.estimate.backend.schedule import Schedule
from kernlint.estimate.backend.streams import find_streams
from kernlint.ir.nodes import Value

_FREELY_HOISTED = 96  # bytes; past that, compilers recompute invariants rather than keep them
_APPROXIMATED = 12  # bytes of temporaries; relaxed math makes so short a built-in one or two instructions
_LOCAL_COPIES = 8  # LLVM unrolls a loop of unknown length only if it reads local memory


class LoadStatistics:
    """How much a kernel loads, and its 64-bit address arithmetic. Each size is that of the largest block.

    `loop_pointers` counts the uniform pointers that loops index. `streamed` has the address spaces that
    partly unrolled loops read. `loop_constants` stands for the coefficients of the built-ins that loops call,
    which are hoisted: it is the sum of their temporaries.
    """

    def __init__(self, schedule: Schedule) -> None:
        streams = list(find_streams(schedule))
        self.streams = [stream for stream in streams if not stream.strided]
        self.strided = [stream for stream in streams if stream.strided]
        self.streamed = {space for stream in self.streams for space in stream.spaces}
        loads = [op for op in schedule.results if op.kind == LOAD]
        by_lane = [op for op in loads if op.bank <= BROADCAST]
        self.loaded = _most_in_a_block(by_lane)
        self.local = _most_in_a_block(op for op in by_lane if op.space == "local")
        self.texels = _most_in_a_block(op for op in by_lane if op.space is None)
        self.uniform = _most_in_a_block(op for op in loads if op.bank > BROADCAST)
        wide = [op for op in schedule.results if op.size == 8 and op.bank < BROADCAST]
        sums = [op for op in wide if op.source.op == "offset"]
        self.addresses = _most_in_a_block(sums)
        self.long_integers = _most_in_a_block(
            op for op in wide if isinstance(op.source, Value) and op.source.type.kind == "int"
        )
        library = {
            (op.source.op, op.source.attr, op.size): op.temporaries
            for op in schedule.results
            if op.temporaries and op.depth and isinstance(op.source, Value)
        }
        self.loop_constants = sum(library.values()) / 4
        self.loop_pointers = len(
            {arg for op in sums if op.depth for arg in op.args[:1] if arg.bank > BROADCAST}
        )


def _most_in_a_block(ops: Iterable[Op]) -> float:
    sizes: Counter[int] = Counter()
    for op in ops:
        sizes[op.whole.block] += op.size
    return max(sizes.values(), default=0) / 4


class Profile:
    """The register pressure of a schedule. The three arguments after it are fields of a `Compiler`."""

    def __init__(
        self,
        schedule: Schedule,
        scalar_share: float,
        library_scale: float,
        relaxed_math: bool,
        load_statistics: LoadStatistics,
        mix: dict[str, float],
    ) -> None:
        self.schedule = schedule
        self.load_statistics = load_statistics
        self.mix = mix
        live, order = schedule.live, schedule.order
        waived = _APPROXIMATED if relaxed_math else 0
        hoisted = _kept(live[HOISTED])
        rows = zip(order, live[VECTOR], live[CARRIED], hoisted, live[BROADCAST], live[SCALAR], strict=False)
        self.by_step = [
            (vector + carried + invariant + uniform + scalar * scalar_share) / 4
            + (op.temporaries * library_scale / 4 if op.temporaries > waived else 0)
            for op, vector, carried, invariant, uniform, scalar in rows
        ] or [0.0]
        self.needed = max(self.by_step)
        step = self.peak_step = len(self.by_step) - 1 - self.by_step[::-1].index(self.needed)
        self.carried = live[CARRIED][step] / 4
        self.broadcast = live[BROADCAST][step] / 4
        self.temporaries = order[step].temporaries / 4 if order else 0
        self.loop_carried = max((span.carried for span in schedule.selection.loops), default=0) / 4
        self.operations = len(order)
        self._beside_eager = (live[SCALAR][step] * scalar_share - live[HOISTED][step] + hoisted[step]) / 4

    @property
    def eager(self) -> float:
        """The peak of the as-soon-as-possible schedule."""
        return self.schedule.eager_peak / 4 + self._beside_eager

    def with_early_loads(self, run_time_copies: int) -> float:
        """The peak when loads are issued as early as possible, also across a partly unrolled loop."""
        by_step = self._by_step_with_loads
        most = max(by_step)
        for stream in self.load_statistics.streams:
            copies = stream.copies or (_LOCAL_COPIES if "local" in stream.spaces else run_time_copies)
            most = max(most, max(by_step[stream.steps]) + (min(copies, stream.room) - 1) * stream.loaded)
        return most

    @cached_property
    def _by_step_with_loads(self) -> list[float]:
        return [words + size / 4 for words, size in zip(self.by_step, self.schedule.early, strict=False)]


def _kept(hoisted: list[int]) -> list[int]:
    if max(hoisted) <= _FREELY_HOISTED:
        return hoisted
    return [min(size, _FREELY_HOISTED + int(32 * log(1 + size / _FREELY_HOISTED))) for size in hoisted]
