"""A kernel's `__local` memory leaves a compute unit less than half full.

The groups that are resident on a unit share its local memory. When each takes much of it, few waves are left
to run while others wait for memory. What counts is bytes per work-item: a large array is fine in a large
group.

The rule is silent when something else is nearly as tight a limit. With no group size given, it assumes a
typical one, says so, and reports only under 40%. It is also silent unless the
[cost model](tuning.md#the-cost-model) finds that the kernel is latency-bound, and would be 25% faster with
twice the waves. Where each SIMD has at most two waves, 8% is enough.

Shrink the arrays to the size that the finding gives, or share them among more work-items.

Bad:
```c
// args: --gpu sm_75 --local-size 64
__kernel void lookup(__global const uint *table, __global uint *words)
{
    __local uint copy[6144];
    for (uint i = get_local_id(0); i < 6144; i += get_local_size(0))
        copy[i] = table[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint word = words[get_global_id(0)];
    for (int round = 0; round < 256; ++round)
        word = word * 5 + copy[word % 6144];
    words[get_global_id(0)] = word;
}
```

Good:
```c
// args: --gpu sm_75 --local-size 512
__kernel void lookup(__global const uint *table, __global uint *words)
{
    __local uint copy[6144];
    for (uint i = get_local_id(0); i < 6144; i += get_local_size(0))
        copy[i] = table[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint word = words[get_global_id(0)];
    for (int round = 0; round < 256; ++round)
        word = word * 5 + copy[word % 6144];
    words[get_global_id(0)] = word;
}
```
"""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from kernlint.hw.demand import Demand
from kernlint.hw.wording import describe_occupancy
from kernlint.rules.base import Finding, KernelContext, Rule
from kernlint.rules.shared.gains import more_waves_help
from kernlint.rules.shared.resources import LOW_OCCUPANCY, assumption, demand_on, gain, largest_first
from kernlint.rules.shared.size_advice import safe_sizes
from kernlint.wording import counted, format_size

_LOW_AT_ASSUMED_SIZE = 0.4
_WORTHWHILE = 1.25  # how many times more waves would fit with no local memory


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    for target in context.targets:
        local = target.usage.local
        if not local.total_bytes:
            continue
        demand = demand_on(context, target)
        now = demand.occupancy()
        if not 0 < now.fraction < (LOW_OCCUPANCY if context.local_size else _LOW_AT_ASSUMED_SIZE):
            continue
        if demand.using("local-memory", 0).occupancy().fraction < _WORTHWHILE * now.fraction:
            continue
        if not more_waves_help(context, target):
            continue
        message = (
            f"{local.total_bytes} bytes of local memory leave room for "
            f"{counted(now.groups_per_unit, 'group')} on {target.name}: "
            f"{describe_occupancy(target.gpu, now)}{assumption(context, demand)}"
        )
        steps = [gain(demand, "local-memory") or "use less local memory", *_larger_group(context, demand)]
        place, related = largest_first(context, local.allocations)
        yield Finding(message, place, "; or ".join(steps), (target.name,), related)


def _larger_group(context: KernelContext, demand: Demand) -> Iterator[str]:
    """The smallest group that shares the same arrays widely enough."""
    for size in [] if context.kernel.required_size else safe_sizes(context):
        fraction = demand._replace(group_size=prod(size)).occupancy().fraction
        if fraction >= LOW_OCCUPANCY:
            yield f"groups of {format_size(size)} give {fraction:.0%}"
            return


RULE = Rule("local-memory-occupancy", "Occupancy", "note", __doc__, check_kernel)
