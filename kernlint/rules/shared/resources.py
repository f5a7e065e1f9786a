"""What the rules about a kernel's resources say alike."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING

from kernlint.estimate.demand import demand_of
from kernlint.grammar.places import place_of_token
from kernlint.hw.demand import Demand, next_step
from kernlint.hw.wording import describe_step, register_word
from kernlint.result import Limiter, Place, Registers, Related, Severity
from kernlint.rules.shared.peak import Live, peak_of
from kernlint.wording import counted, listed

if TYPE_CHECKING:
    from kernlint.estimate.usage import Allocation
    from kernlint.hw import Gpu
    from kernlint.ir.nodes import Buffer
    from kernlint.rules.base import KernelContext, Target

LOW_OCCUPANCY = 0.5  # under this, a unit has too few waves to hide the latency of memory
_NAMED = 4  # variables that one message names


def alike(
    targets: Iterable[Target], key: Callable[[Target], Hashable]
) -> Iterator[tuple[Target, tuple[str, ...], str]]:
    """For each set of targets that agree on `key`: the first, their names, and those names as words."""
    groups: dict[Hashable, list[Target]] = {}
    for target in targets:
        groups.setdefault(key(target), []).append(target)
    for group in groups.values():
        names = [target.name for target in group]
        yield group[0], tuple(names), listed(names)


def certainty(gpu: Gpu, field: str) -> Severity:
    """The severity of going past a limit: an unconfirmed one never makes an error."""
    return "error" if gpu.confirmed(field) else "warning"


def buffer_place(context: KernelContext, buffer: Buffer) -> Place:
    return place_of_token(buffer.declarator.name_token) if buffer.declarator else context.place


def largest_first(
    context: KernelContext, allocations: Iterable[Allocation]
) -> tuple[Place, tuple[Related, ...]]:
    """The place of the largest allocation, and a note for each of the next few if there are several."""
    sized = sorted((each for each in allocations if each.size), key=lambda each: -(each.size or 0))
    notes = tuple(
        Related(buffer_place(context, buffer), f"`{buffer.name}` takes {counted(size or 0, 'byte')}")
        for buffer, size in sized[:_NAMED]
    )
    return notes[0].place if notes else context.place, notes if len(notes) > 1 else ()


def describe_registers(gpu: Gpu, registers: Registers) -> str:
    """`96 VGPRs`, or `about 96 VGPRs (80 to 118)`."""
    count = counted(registers.estimate, register_word(gpu))
    return count if registers.source == "measured" else f"about {count} ({registers.low} to {registers.high})"


def assumption(context: KernelContext, demand: Demand) -> str:
    return "" if context.local_size else f", assuming groups of {demand.group_size}"


def gain(demand: Demand, resource: Limiter) -> str | None:
    """The next step of occupancy, if cutting `resource` is part of it."""
    step = next_step(demand)
    if step is None or resource not in step.amounts:
        return None
    return describe_step(demand, step)


def pressure_peak(context: KernelContext, target: Target) -> tuple[Place, str]:
    """Where most registers are live in the kernel's own body, and a clause that names what is live there."""
    if target.usage.pressure is None:
        return context.place, ""
    peak = peak_of(context, target.usage.pressure())
    live = listed(list(map(_described, peak.live)), _NAMED)
    if any(each.has_copies for each in peak.live[:_NAMED]):
        live += "; unrolling, inlining and assignments make the copies"
    return peak.place, f"live here, in 32-bit words: {live}" if live else ""


def _described(live: Live) -> str:
    if live.has_copies:
        return f"copies of `{live.name}` ({live.words})"
    return f"`{live.name}` ({live.words})" if live.name.isidentifier() else f"{live.name} ({live.words})"


def demand_on(context: KernelContext, target: Target) -> Demand:
    return demand_of(context.facts, target.gpu, target.usage, context.local_size)


def best_case(context: KernelContext, target: Target) -> Demand:
    """The demand with the fewest registers that the estimate allows."""
    registers = target.usage.registers
    return demand_on(context, target).using("registers", registers.low if registers else None)
