"""A kernel's registers leave too few waves on a compute unit to hide memory latency.

The waves that are resident on a unit share its registers, and occupancy falls in steps. The finding points at
the place where most values are live, names them, and says how many registers the next step is away.

It reports a kernel only if the [cost model](tuning.md#the-cost-model) finds that it is latency-bound, and
would be 25% faster with twice the waves. Where each SIMD has at most two waves, 8% is enough. It is silent
if:

- occupancy is 40% or more, and the kernel uses at most 64 registers of 32 bits;
- on TeraScale, the GPRs allow 8 wavefronts;
- another resource is a tighter limit;
- the low end of the estimated range would fill more than half the unit;
- the kernel has over 30,000 operations after inlining and unrolling, which is too many for the model.

Load or compute a value where it is needed, instead of holding it across a loop. Otherwise work in chunks, or
unroll less. `kernlint report --source` shows the live registers of every line.

Bad:
```c
// args: --gpu gfx906 --local-size 256 --arg steps=1000
__kernel void follow(__global float16 *m, __global const uint *next, __global uint *ends, int steps)
{
    __global float16 *mine = m + 8 * get_global_id(0);
    const float16 a = mine[0], b = mine[1], c = mine[2], d = mine[3], e = mine[4], f = mine[5];
    uint node = get_group_id(0);
    for (int i = 0; i < steps; ++i)
        ends[get_global_id(0)] = node = next[node];
    const float x = node % 8;
    mine[0] = ((((a * x + b) * x + c) * x + d) * x + e) * x + f;
}
```

Good:
```c
// args: --gpu gfx906 --local-size 256 --arg steps=1000
__kernel void follow(__global float16 *m, __global const uint *next, __global uint *ends, int steps)
{
    __global float16 *mine = m + 8 * get_global_id(0);
    uint node = get_group_id(0);
    for (int i = 0; i < steps; ++i)
        ends[get_global_id(0)] = node = next[node];
    const float x = node % 8;
    float16 sum = 0.0f;
    #pragma unroll 1
    for (int k = 0; k < 6; ++k)
        sum = sum * x + mine[k];
    mine[0] = sum;
}
```
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.hw.demand import Demand
from kernlint.hw.wording import describe_occupancy
from kernlint.rules.base import Finding, KernelContext, Rule
from kernlint.rules.shared.gains import more_waves_help
from kernlint.rules.shared.resources import (
    LOW_OCCUPANCY,
    assumption,
    best_case,
    demand_on,
    describe_registers,
    gain,
    pressure_peak,
)

_ORDINARY_WORDS = 64
_LOW_IF_ORDINARY = 0.4
_ORDINARY_WAVES = 8  # TeraScale's GPRs are seldom packed full, so plain kernels reach no more


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    for target in context.targets:
        gpu, registers = target.gpu, target.usage.registers
        if registers is None or target.occupancy is None or target.occupancy.fraction > LOW_OCCUPANCY:
            continue
        demand, now = demand_on(context, target), target.occupancy
        step = gain(demand, "registers") if _is_low(demand, best_case(context, target)) else None
        if step is None or not more_waves_help(
            context, target, demand.most("registers", now.groups_per_unit + 1)
        ):
            continue
        place, live = pressure_peak(context, target)
        message = (
            f"`{context.kernel.name}` needs {describe_registers(gpu, registers)} on {target.name}, "
            f"which allows {describe_occupancy(gpu, now)}{assumption(context, demand)}"
        )
        yield Finding(
            f"{message}; {live}" if live else message,
            place,
            step,
            (target.name,),
        )


def _is_low(demand: Demand, at_best: Demand) -> bool:
    gpu, fraction = demand.gpu, demand.occupancy().fraction
    if not fraction or at_best.occupancy().fraction > LOW_OCCUPANCY:
        return False
    if gpu.family == "terascale" and demand.amount("registers") <= gpu.register_file // _ORDINARY_WAVES:
        return False
    if fraction == demand.using("registers", gpu.max_registers).occupancy().fraction:
        return True  # the last step, which on Mali is still half
    is_ordinary = demand.amount("registers") * gpu.register_words <= _ORDINARY_WORDS
    return fraction < (_LOW_IF_ORDINARY if is_ordinary else LOW_OCCUPANCY)


RULE = Rule("register-occupancy", "Occupancy", "note", __doc__, check_kernel, once_per_kernel=True)
