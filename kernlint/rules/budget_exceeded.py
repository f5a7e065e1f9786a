"""A kernel uses more than the budget that the project gives it.

A budget keeps a tuned kernel's resource use from growing. It can limit registers, local bytes, scratch bytes,
or the least occupancy. Each is checked on every chosen GPU, with registers in that GPU's own unit.

Local memory is exact. Registers are estimated, so they, and an occupancy that they limit, give a warning only
when the whole interval is over budget, and a note when only the estimate is. Calibrate to make them exact. A
figure that is unknown because a macro is undefined is not checked.

Bring the kernel back under its budget, or raise the budget if the change is worth it.

Bad:
```c
// args: --gpu gfx906 --local-size 256
// kernlint.toml: [kernel.flip]
// kernlint.toml: budget = { local-bytes = 1024 }
__kernel void flip(__global float4 *data)
{
    __local float4 row[256];
    row[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = row[255 - get_local_id(0)];
}
```

Good:
```c
// args: --gpu gfx906 --local-size 256
// kernlint.toml: [kernel.flip]
// kernlint.toml: budget = { local-bytes = 1024 }
__kernel void flip(__global float *data)
{
    __local float row[256];
    row[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = row[255 - get_local_id(0)];
}
```
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.hw.demand import next_step
from kernlint.hw.wording import describe_limiters, describe_step, register_word
from kernlint.rules.base import Finding, KernelContext, Rule, Target
from kernlint.rules.shared.resources import assumption, best_case, demand_on, describe_registers
from kernlint.wording import counted, listed

# What is over, what to do about it, and whether that is certain.
_Overrun = tuple[str, str, bool]


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    if all(limit is None for limit in context.budget):
        return
    found: dict[_Overrun, list[str]] = {}
    for target in context.targets:
        for overrun in (*_overruns(context, target), *_low_occupancy(context, target)):
            found.setdefault(overrun, []).append(target.name)
    for (what, help, certain), gpus in found.items():
        message = f"on {listed(gpus)}, `{context.kernel.name}` {what}"
        yield Finding(message, context.place, help, tuple(gpus), severity=None if certain else "note")


def _overruns(context: KernelContext, target: Target) -> Iterator[_Overrun]:
    budget, usage, registers = context.budget, target.usage, target.usage.registers
    if registers and budget.registers is not None and registers.estimate > budget.registers:
        yield (
            f"needs {describe_registers(target.gpu, registers)}, over its budget of {budget.registers}",
            f"cut {counted(registers.estimate - budget.registers, register_word(target.gpu))}; "
            "`kernlint report --source` shows where they go",
            registers.low > budget.registers,
        )
    local = usage.local.total_bytes or sum(size or 0 for _, size in usage.local.allocations)
    if budget.local_bytes is not None and local > budget.local_bytes:
        what = f"uses {local} bytes of local memory, over its budget of {budget.local_bytes}"
        yield what, f"cut {counted(local - budget.local_bytes, 'byte')}, or raise the budget", True
    if budget.scratch_bytes is not None and (usage.scratch_bytes or 0) > budget.scratch_bytes:
        arrays = sum(size or 0 for _, size in usage.scratch_arrays)
        spills = registers and usage.wanted_registers and usage.wanted_registers.low > registers.estimate
        yield (
            f"uses {usage.scratch_bytes} bytes of scratch memory, over its budget of {budget.scratch_bytes}",
            "index private arrays by constants, and keep fewer values live at once",
            arrays > budget.scratch_bytes or bool(spills or (registers and registers.source == "measured")),
        )


def _low_occupancy(context: KernelContext, target: Target) -> Iterator[_Overrun]:
    least, now = context.budget.min_occupancy, target.occupancy
    if least is None or now is None or now.fraction >= least:
        return
    demand = demand_on(context, target)
    step = next_step(demand)
    yield (
        f"reaches {now.fraction:.0%} occupancy{assumption(context, demand)}, "
        f"under its budget of {least:.0%}; it is limited by {describe_limiters(now)}",
        describe_step(demand, step) if step else "`kernlint report` recommends group sizes",
        best_case(context, target).occupancy().fraction < least,
    )


RULE = Rule("budget-exceeded", "Project", "warning", __doc__, check_kernel)
