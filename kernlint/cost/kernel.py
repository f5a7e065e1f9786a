"""The cost of one kernel on one GPU, and what a change would gain."""

from __future__ import annotations

from collections.abc import Mapping
from math import exp, log, prod, sqrt

from kernlint.analysis.facts import Facts
from kernlint.cost.execution import Execution, Touch
from kernlint.cost.timing import ADDRESSING_WORDS, Load, Timing, timing_of
from kernlint.cost.work import Transfer, Work, execution_of, work_of
from kernlint.estimate.usage import Usage
from kernlint.hw.demand import Demand
from kernlint.hw.rates import rates_of
from kernlint.ir.nodes import Value
from kernlint.options import Launch
from kernlint.result import Size3

# ptxas reorders code towards the registers that its loops need: some words, and more for each carried one.
_AIMED_WORDS, _AIMED_PER_CARRIED, _LEAST_AIMED = 24, 1.5, 32
_USUAL_ROW = 32
_MOST_BYTES = 0.45


class KernelCost:
    """Without a `size`, the group has the usual shape for `demand.group_size`. Raises `LimitError`."""

    def __init__(
        self, facts: Facts, usage: Usage, demand: Demand, launch: Launch, size: Size3 | None
    ) -> None:
        assert usage.registers
        self._registers, self._usage, self._demand = usage.wanted_registers or usage.registers, usage, demand
        self._gpu, self._rates = demand.gpu, rates_of(demand.gpu)
        arguments = demand.gpu, launch, size or _usual_shape(facts, demand.group_size), demand.lanes
        self.work: Work = facts.get(work_of, *arguments)
        self.execution: Execution = execution_of(facts, *arguments)
        self._load = self._load_at(self._registers.estimate)
        self.timing = self._timing(self.work, self._load)

    @property
    def occupancy(self) -> float:
        return self._load.resident * self.work.waves / self._gpu.wave_slots

    @property
    def least_words(self) -> float:
        """The registers that no reordering can save."""
        return self.work.carried_words + ADDRESSING_WORDS

    def seconds(self) -> float:
        """For comparing configurations. It averages over register counts, since occupancy falls in steps."""
        registers = self._registers
        loads: dict[Load, float] = {}
        middle = registers.estimate
        for count, weight in (
            (middle, 0.5),
            (sqrt(middle * registers.low), 0.25),
            (sqrt(middle * registers.high), 0.25),
        ):
            load = self._load_at(round(self._as_allocated(count)))
            loads[load] = loads.get(load, 0.0) + weight
        cycles = exp(
            sum(weight * log(self._timing(self.work, load).cycles) for load, weight in loads.items())
        )
        return cycles / self._rates.clock_mhz / 1e6

    def speed_up_with_twice_the_waves(self) -> float:
        """As far as a unit has slots for them, and if nothing else changed."""
        most = self._demand.alone(None).occupancy().groups_per_unit
        resident = max(self._load.resident, min(most, 2 * self._load.resident))
        return self.timing.cycles / self._timing(self.work, self._load._replace(resident=resident)).cycles

    def share_of_waste(self, excess: Mapping[Value, float]) -> float:
        """The share of the time that goes on bytes that nobody uses.

        `excess` has those bytes for one wave's access. Accesses are matched by their place in the source.
        """
        by_origin = {id(access.origin): size for access, size in excess.items()}
        run, wasted = self.execution, 0.0
        for bundle in {event.bundle for event in run.trace if isinstance(event, Touch)}:
            sizes = (by_origin.get(id(access.origin), 0) for access in bundle.accesses)
            wasted += run.wave_passes[bundle.block] * sum(sizes)

        def coalesced(transfer: Transfer) -> Transfer:
            if by_origin.keys().isdisjoint(id(each.origin) for each in transfer.accesses):
                return transfer
            requests = transfer.requests
            lines = max(requests.instructions, requests.used / self._rates.line_bytes)
            return transfer._replace(
                requests=requests._replace(passes=lines, lines=lines, moved=requests.used)
            )

        rest = self._timing(
            self.work._replace(transfers=tuple(map(coalesced, self.work.transfers))), self._load
        )
        wasted /= self._rates.memory_rate if rest.limit == "memory" else self._rates.l2_rate
        return wasted / (wasted + max(rest.demands.values()))

    def is_shared_between_groups(self, access: Value) -> bool:
        """Whether the next group reads just the same, so that the data stays in the caches."""
        along = [each.footprint.groups[0] for each in self._transfers_of(access)]
        return access.op == "load" and bool(along) and all(axis.growth == 1 < axis.steps for axis in along)

    def uses_what_it_fetches(self, access: Value) -> bool:
        """Whether a group uses most of the bytes in the segments that this access touches."""
        for transfer in self._transfers_of(access):
            alike = (
                each
                for each in self.work.transfers
                if (each.buffer, each.stores) == (transfer.buffer, transfer.stores)
            )
            fetched = transfer.footprint.first * prod(axis.growth for axis in transfer.footprint.loops)
            if sum(each.requests.used for each in alike) < _MOST_BYTES * fetched:
                return False
        return True

    def _transfers_of(self, access: Value) -> list[Transfer]:
        return [
            each for each in self.work.transfers if any(own.origin is access.origin for own in each.accesses)
        ]

    def _timing(self, work: Work, load: Load) -> Timing:
        return timing_of(work, self._gpu, self._rates, load)

    def _as_allocated(self, count: float) -> float:
        if self._gpu.family != "nvidia" or self._registers.source == "measured":
            return count
        aimed = max(_LEAST_AIMED, _AIMED_WORDS + _AIMED_PER_CARRIED * self.work.carried_words)
        return sqrt(count * min(aimed, max(count, self._usage.register_cap or count)))

    def _load_at(self, wanted: int) -> Load:
        usage, gpu = self._usage, self._gpu
        held = min(wanted, usage.register_cap or wanted)
        demand, local_bytes = self._demand.using("registers", held), self._demand.local_bytes or 0
        resident = demand.occupancy().groups_per_unit
        if not resident and local_bytes and gpu.local_per_unit:  # a driver may run it past the stated limit
            by_local = gpu.local_per_unit // (local_bytes + gpu.local_reserved)
            resident = min(by_local, demand.using("local-memory", 0).occupancy().groups_per_unit)
        arrays = (usage.scratch_bytes or 0) - (usage.spill_bytes or 0) * bool(usage.wanted_registers)
        scratch = arrays + 4 * gpu.register_words * (wanted - held)
        return Load(
            max(1, resident), held * gpu.register_words, local_bytes, scratch, 1 - held / max(1, wanted)
        )


def _usual_shape(facts: Facts, total: int) -> Size3:
    row = total if facts.summary.rank < 2 else min(_USUAL_ROW, total)
    return row, total // row, 1
