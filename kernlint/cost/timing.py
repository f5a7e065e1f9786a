"""From one group's work to the time of a launch.

Each resource of a unit needs some cycles for each group: its *demand*. A group that runs alone also waits
for its loads and barriers. The resident groups overlap that wait, so a unit finishes a group about every

    max(each demand, the wait / resident groups)

cycles. The maximum is a soft one, since resources that are nearly as busy get in each other's way. The
groups of the last round are fewer, and hide less.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from math import prod
from typing import Literal, NamedTuple

from kernlint.cost.footprints import Axis, hull
from kernlint.cost.instructions import DOUBLE, INTEGER, SPECIAL, UNIFORM
from kernlint.cost.work import Transfer, Wait, Work
from kernlint.hw import Gpu
from kernlint.hw.rates import Rates

Resource = Literal["arithmetic", "local memory", "L1 cache", "L2 cache", "memory", "group starts", "latency"]


class Tuning(NamedTuple):
    """What no data sheet gives. These were fitted to timings on an H200."""

    softness: float = 3.3  # the exponent of the soft maximum
    peak_memory: float = 0.95  # the share of the memory's rate that long runs of addresses reach
    short_run: float = 12  # bytes: what starting another run of addresses costs
    usable_l1: float = 0.46
    usable_l2: float = 0.5
    request_cycles: float = 0.16  # of the L1 cache, for each access
    lone_issue: float = 2.3  # cycles between two instructions of one wave
    lock_step: float = 0.3  # the share of its own demand that a group with barriers cannot overlap
    free_running: float = 0.23  # the same without barriers
    least_in_flight: float = 1.1  # words that a wave loads at once
    in_flight_per_spare: float = 0.8  # more, for each register that nothing else needs
    partial_store: float = 1.3  # cycles of the L2 cache for each segment's worth of bytes that a store skips
    thrashing: float = 3.1  # how sharply reuse falls once the data outgrows a cache
    spill_traffic: float = 0.41  # accesses for each instruction, if all the registers were spilled
    group_latency: float = 600  # cycles from one group's end until the next runs in its place
    launch_cycles: float = 6000


TUNING = Tuning()
_STANDING_OUT = 1.4
_TEXELS_PER_CYCLE = 4
ADDRESSING_WORDS = 14  # with the loops' own values, these are never free to hold a load
_SEGMENT = 32  # bytes
_SAME_ADDRESS_CYCLES = 2  # between two atomics on one segment, in the whole GPU


class Load(NamedTuple):
    """What the compiled kernel takes of a unit."""

    resident: int  # groups
    registers: int  # in words
    local_bytes: int
    scratch_bytes: int
    spilled_share: float  # of the registers that it wants


class Timing(NamedTuple):
    """`demands` are in cycles for each group, with a unit as full as this launch makes it."""

    cycles: float
    demands: dict[Resource, float]
    last_round: float  # the share of the time that the units lose because the groups do not fill them

    @property
    def limit(self) -> Resource:
        """The wait includes a group's own work, so it counts as the limit only where it stands out."""
        demands = dict(self.demands)
        demands["latency"] /= _STANDING_OUT
        return max(demands, key=demands.__getitem__)


def timing_of(work: Work, gpu: Gpu, rates: Rates, load: Load, tuning: Tuning = TUNING) -> Timing:
    per_unit = -(-work.groups // gpu.units)
    resident = min(load.resident, per_unit)
    unit = _Unit(work, gpu, rates, load._replace(resident=resident), tuning)
    demands, alone = unit.demands(), unit.waiting()
    alone += max(demands.values()) * (tuning.lock_step if work.barriers else tuning.free_running)

    def round_of(groups: int) -> float:
        return (
            unit.soft_maximum([groups * demand for demand in demands.values()] + [alone]) if groups else 0.0
        )

    rounds, rest = divmod(per_unit, resident)
    cycles = rounds * round_of(resident) + round_of(rest)
    if_even = work.groups / gpu.units * round_of(load.resident) / load.resident
    demands["latency"] = alone / resident
    return Timing(
        max(cycles, unit.contention()) + tuning.launch_cycles, demands, max(0, 1 - if_even / cycles)
    )


class _Unit:
    """One unit, with the traffic that each transfer of a group sends to the L2 cache and to memory."""

    def __init__(self, work: Work, gpu: Gpu, rates: Rates, load: Load, tuning: Tuning) -> None:
        self._work, self._gpu, self._rates, self._load, self._tuning = work, gpu, rates, load, tuning
        carved_out = load.resident * load.local_bytes * rates.l1_holds_local
        self._l1 = max(rates.l1_bytes / 16, rates.l1_bytes - carved_out) * tuning.usable_l1 / load.resident
        self._l2 = rates.l2_bytes * gpu.units * tuning.usable_l2
        spare = max(0, load.registers - work.carried_words - ADDRESSING_WORDS)
        self._in_flight = tuning.least_in_flight + tuning.in_flight_per_spare * spare
        loads = [each.requests for each in work.transfers if not each.stores and each.requests.instructions]
        open_lines = sum(each.lines / each.instructions for each in loads) * work.waves
        self._kept_at_once = self._kept(self._l1, open_lines * rates.line_bytes)
        self._to_l2 = [self._missing_l1(each) for each in work.transfers]
        self._to_memory = self._missing_l2()
        self._spills = load.spilled_share * sum(work.counts) * tuning.spill_traffic
        self._scratch = work.scratch_accesses + self._spills
        self._scratch_misses = 1 - self._kept(self._l1, load.scratch_bytes * work.waves * work.lanes)

    def soft_maximum(self, terms: Iterable[float]) -> float:
        softness = self._tuning.softness
        return float(sum([term**softness for term in terms]) ** (1 / softness))

    def _kept(self, capacity: float, room: float) -> float:
        """The share of the reuse that a cache catches, when `room` bytes pass between two uses."""
        return 1.0 if room <= capacity else float((capacity / room) ** self._tuning.thrashing)

    def _missing_l1(self, transfer: Transfer) -> float:
        """A loop's reuse is caught as far as the cache holds what one trip touches. Stores all go through."""
        footprint, moved = transfer.footprint, transfer.requests.moved
        if transfer.stores:
            return moved
        fetched, room = footprint.first, footprint.first_in_lines
        ideal = fetched
        for axis in footprint.loops:
            fetched *= _growth(axis, self._kept(self._l1, room))
            room, ideal = room * axis.growth, ideal * axis.growth
        fetched *= min(1, _length(footprint.group_span) / ideal) ** self._kept(self._l1, room)
        is_common = all(axis.growth == 1 for axis in footprint.groups)  # the resident groups share it
        fetched = min(moved, fetched / (self._load.resident if is_common else 1))
        return moved - (moved - fetched) * self._kept_at_once

    def _missing_l2(self) -> list[float]:
        """The same for reuse between groups. Data that fits is still there from the launch before."""
        work, by_buffer = self._work, defaultdict(list)
        for index, each in enumerate(work.transfers):
            by_buffer[each.buffer, each.stores].append(index)
        fetched, total = [0.0] * len(work.transfers), 0.0
        for indices in by_buffer.values():
            footprints = [work.transfers[index].footprint for index in indices]
            covered = 0.0
            for index, footprint in zip(indices, footprints, strict=True):
                room = footprint.first * prod(axis.growth for axis in footprint.loops)
                room = fetched[index] = min(room, _length(footprint.group_span), self._to_l2[index] * 8 + 1)
                for axis in footprint.groups:
                    fetched[index] *= _growth(axis, self._kept(self._l2, room))
                    room *= axis.growth
                covered += room
            distinct = min(covered, _length(hull(each.launch_span for each in footprints)))
            total += distinct
            for index in indices:
                fetched[index] *= distinct / covered / work.groups
        cold = min(1, max(0, total / self._l2 - 1))
        return [min(each * cold, most) for each, most in zip(fetched, self._to_l2, strict=True)]

    def demands(self) -> dict[Resource, float]:
        work, rates, tuning, counts = self._work, self._rates, self._tuning, self._work.counts
        issued = sum(counts) - counts[UNIFORM] * (1 - rates.scalar_share) + self._spills
        pipes = (
            issued / rates.float_lanes,
            (counts[INTEGER] + counts[UNIFORM] * rates.scalar_share / 2) / rates.integer_lanes,
            counts[DOUBLE] / rates.double_lanes,
            counts[SPECIAL] / rates.special_lanes,
        )
        scratch_bytes = self._scratch * self._scratch_misses * work.lanes * 4
        cached = self._scratch + work.texels / _TEXELS_PER_CYCLE
        storing, from_memory = 0.0, work.streamed_bytes
        for transfer, size in zip(work.transfers, self._to_memory, strict=True):
            requests = transfer.requests
            cached += max(requests.passes, requests.lines * rates.line_cycles)
            cached += requests.instructions * tuning.request_cycles
            if transfer.stores:
                storing += (requests.lines + requests.queue * transfer.atomic) * rates.l2_store_cycles
                storing += max(0, requests.moved - requests.used) / _SEGMENT * tuning.partial_store
            from_memory += size * (1 + tuning.short_run / transfer.footprint.run)
        through_l2 = sum(self._to_l2) + work.streamed_bytes + scratch_bytes
        shared_by = min(1, work.groups / self._gpu.units)
        # Local memory and the L1 cache share one path, which takes the name of its larger user.
        return {
            "arithmetic": self.soft_maximum(pipes) * work.lanes,
            "local memory" if work.local_passes > cached else "L1 cache": work.local_passes + cached,
            "L2 cache": self.soft_maximum((through_l2 / rates.l2_rate, storing)),
            "memory": from_memory * shared_by / (rates.memory_rate * tuning.peak_memory),
            "group starts": rates.group_cycles,
        }

    def waiting(self) -> float:
        """The cycles that a group takes if every resource is free."""
        work, rates = self._work, self._rates
        cycles = self._tuning.group_latency + work.barriers * rates.barrier_latency * (work.waves > 1)
        spill_latency = rates.l1_latency + self._scratch_misses * rates.l2_latency
        cycles += self._scratch / work.waves * spill_latency / self._in_flight
        return cycles + sum(each.passes * self._one_pass(each) for each in work.waits)

    def _one_pass(self, wait: Wait) -> float:
        rates, tuning = self._rates, self._tuning
        far, local, length = (count / wait.copies for count in wait.chain)
        computing = max(wait.instructions * tuning.lone_issue, length * rates.arithmetic_latency)
        far = max(far, wait.far_words / self._in_flight)
        return computing + local * rates.local_latency + (far and far * self._load_latency(wait, far))

    def _load_latency(self, wait: Wait, rounds: float) -> float:
        """A round of loads takes as long as its slowest, so one miss among them is enough."""
        rates = self._rates
        if not wait.transfers:
            return rates.l2_latency if self._work.streamed_bytes else rates.l1_latency
        transfers = self._work.transfers
        moved = max(1e-9, sum(transfers[index].requests.moved * share for index, share in wait.transfers))
        together = max(1, wait.far_words / rounds)
        to_l2, to_memory = (
            min(1, together * sum(missed[index] * share for index, share in wait.transfers) / moved)
            for missed in (self._to_l2, self._to_memory)
        )
        beyond_l1 = to_l2 * (rates.l2_latency - rates.l1_latency)
        return rates.l1_latency + beyond_l1 + to_memory * (rates.memory_latency - rates.l2_latency)

    def contention(self) -> float:
        """The cycles that the atomics on the busiest addresses take, one after the other."""
        atomics = (each for each in self._work.transfers if each.atomic)
        return max(
            (
                each.requests.moved
                * self._work.groups
                / _length(each.footprint.launch_span)
                * _SAME_ADDRESS_CYCLES
                for each in atomics
            ),
            default=0.0,
        )


def _length(span: tuple[int, int]) -> int:
    return max(_SEGMENT, span[1] - span[0])


def _growth(axis: Axis, kept: float) -> float:
    return kept * axis.growth + (1 - kept) * axis.steps
