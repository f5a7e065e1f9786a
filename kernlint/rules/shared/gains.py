"""What the cost model says that a change would gain. Advice is given only where that is worth the work."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernlint.limits import LimitError
from kernlint.rules.shared.resources import demand_on

if TYPE_CHECKING:
    from kernlint.cost.kernel import KernelCost
    from kernlint.rules.base import KernelContext, Target

_CLEAR_GAIN, _SMALL_GAIN = 1.25, 1.08  # speed-ups
_IDLE_SHARE = 0.3  # of the time
_IDLE_SHARE_COMPUTING = 0.5  # a few waves keep the arithmetic units busier than the model thinks
_MOST_OPERATIONS = 30_000  # the model would take seconds for more
_FEW_WAVES = 2  # for each SIMD


def is_too_long(target: Target) -> bool:
    return target.usage.operations > _MOST_OPERATIONS


def cost_on(context: KernelContext, target: Target) -> KernelCost | None:
    """`None` where the kernel's resources are unknown, or it is too long for the model."""
    size = context.local_size
    if (
        target.occupancy is None
        or not context.kernel.complete
        or is_too_long(target)
        or (size and not 0 < size[0] * size[1] * size[2] <= target.gpu.max_group_size)
    ):
        return None
    from kernlint.cost.kernel import KernelCost

    try:
        return KernelCost(context.facts, target.usage, demand_on(context, target), context.launch, size)
    except LimitError:
        return None


def more_waves_help(context: KernelContext, target: Target, most_registers: int | None = None) -> bool:
    """Whether the kernel mostly waits, so that twice the waves would make it clearly faster.

    `most_registers` is what the next step of occupancy allows, which must hold what the loops carry.
    With very few waves, stalls that the model does not see come through too, so a small gain is enough.
    """
    cost = cost_on(context, target)
    if cost is None or target.occupancy is None:
        return False
    gain = cost.speed_up_with_twice_the_waves()
    is_starved = target.occupancy.waves_per_unit <= _FEW_WAVES * target.gpu.simds
    if is_starved:
        return gain >= _SMALL_GAIN
    is_reachable = most_registers is None or cost.least_words <= most_registers * target.gpu.register_words
    return is_reachable and cost.timing.limit == "latency" and gain >= _CLEAR_GAIN


def more_groups_help(context: KernelContext, target: Target) -> bool:
    """Whether the launch would be clearly faster if it filled the GPU. Without the model, it is taken to."""
    cost = cost_on(context, target)
    if cost is None:
        return True
    demands = {resource: cycles for resource, cycles in cost.timing.demands.items() if resource != "latency"}
    computes = max(demands, key=demands.__getitem__) == "arithmetic"
    return cost.timing.last_round >= (_IDLE_SHARE_COMPUTING if computes else _IDLE_SHARE)
