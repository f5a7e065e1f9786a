"""A launch has too few work-groups to fill the GPU.

A group runs on one compute unit, and a unit holds several groups at once to hide the latency of memory. With
fewer groups than units, some units do nothing. The rule reports a launch that idles a unit, or that has under
three quarters of the groups that could be resident.

It needs `--global-size`, and is silent for a single task: one work-item that reads no id.

Give each work-item less to do and launch more of them, or batch several launches into one. If there are
enough work-items but too few groups, smaller groups spread the same work-items over more of them.

It is also silent where the [cost model](tuning.md#the-cost-model) finds that a full GPU would save under 30%
of the time, or under half for a kernel that mostly computes.

Bad:
```c
// args: --gpu gfx906 --local-size 256 --global-size 1024
__kernel void square(__global float *values, uint count)
{
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        values[i] *= values[i];
}
```

Good:
```c
// args: --gpu gfx906 --local-size 256 --global-size 1048576
__kernel void square(__global float *values, uint count)
{
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        values[i] *= values[i];
}
```
"""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from kernlint.hw.wording import unit_word
from kernlint.rules.base import Finding, KernelContext, Rule
from kernlint.rules.shared.gains import more_groups_help
from kernlint.rules.shared.resources import assumption, demand_on
from kernlint.rules.shared.size_advice import groups_in_launch, is_single_task
from kernlint.wording import counted

_FULL_ENOUGH = 0.75


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    whole = context.launch.global_size
    if whole is None or (prod(whole) == 1 and is_single_task(context)):
        return
    for target in context.targets:
        gpu, registers = target.gpu, target.usage.registers
        demand = demand_on(context, target)
        resident = demand.occupancy().groups_per_unit
        surely = demand.using("registers", registers.high).occupancy().groups_per_unit if registers else 1
        groups = groups_in_launch(whole, context.local_size, demand.group_size)
        if not resident or groups >= max(gpu.units, _FULL_ENOUGH * surely * gpu.units):
            continue
        if not more_groups_help(context, target):
            continue
        units = counted(gpu.units, unit_word(gpu))
        message = f"the launch has {counted(groups, 'group')}{assumption(context, demand)}, "
        if groups < gpu.units:
            message += f"which leaves {gpu.units - groups} of the {units} of {target.name} idle"
        else:
            message += f"but the {units} of {target.name} hold {resident} each, {resident * gpu.units} in all"
        filling = resident * gpu.units
        enough = f"{filling} groups ({filling * demand.group_size} work-items)"
        help = f"launch {enough} or more, with less work for each"
        yield Finding(message, context.place, help, (target.name,))


RULE = Rule("device-underfilled", "Occupancy", "note", __doc__, check_kernel)
