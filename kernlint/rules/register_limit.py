"""A kernel needs more registers than a work-item can have, so it spills or cannot launch.

All the work-items of a group take their registers from one unit. If they need more than it has, the launch
fails with `CL_OUT_OF_RESOURCES`. When the compiler knows the limit, from `reqd_work_group_size`,
`-cl-nv-maxrregcount` or the most that a work-item can address, it spills the excess to memory instead: the
kernel then runs, slowly.

Registers are estimated. The finding is a warning when even the low end of the estimated range is over the
limit, and a note when only the estimate is. On TeraScale, where compilers pack registers very differently,
spills are only a note, and only if the whole range is over the limit. A measured count that stops the launch
is an error.

The finding points at the place where most values are live. Keep fewer of them at once: work in chunks, unroll
less, or use narrower vectors. A smaller group also leaves each work-item more.

Bad:
```c
// args: --gpu sm_86 --local-size 1024
__kernel void power(__global float16 *m, int steps)
{
    __global float16 *mine = m + 8 * get_global_id(0);
    float16 a = mine[0], b = mine[1], c = mine[2], d = mine[3];
    float16 e = mine[4], f = mine[5], g = mine[6], h = mine[7];
    for (int i = 0; i < steps; ++i) {
        a *= b; b *= c; c *= d; d *= e; e *= f; f *= g; g *= h; h *= a;
    }
    mine[0] = a + b + c + d + e + f + g + h;
}
```

Good:
```c
// args: --gpu sm_86 --local-size 1024
__kernel void power(__global float2 *m, int steps)
{
    __global float2 *mine = m + 8 * get_global_id(0);
    float2 a = mine[0], b = mine[1], c = mine[2], d = mine[3];
    float2 e = mine[4], f = mine[5], g = mine[6], h = mine[7];
    for (int i = 0; i < steps; ++i) {
        a *= b; b *= c; c *= d; d *= e; e *= f; f *= g; g *= h; h *= a;
    }
    mine[0] = a + b + c + d + e + f + g + h;
}
```
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.hw.wording import register_word
from kernlint.result import Registers, Severity
from kernlint.rules.base import Finding, KernelContext, Rule, Target
from kernlint.rules.shared.resources import demand_on, describe_registers, pressure_peak
from kernlint.rules.shared.size_advice import advise_size, within_limits
from kernlint.wording import counted


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    for target in context.targets:
        registers = target.usage.registers
        finding = registers and (
            _stops_launch(context, target, registers) or _spills(context, target, registers)
        )
        if finding:
            yield finding


def _stops_launch(context: KernelContext, target: Target, registers: Registers) -> Finding | None:
    gpu, size = target.gpu, context.local_size
    if size is None or not within_limits(context, gpu, size):
        return None
    demand = demand_on(context, target).alone("registers")
    if demand.occupancy().groups_per_unit:
        return None
    cap = demand.most("registers", 1)
    severity: Severity = "warning" if registers.low > cap else "note"
    if registers.source == "measured" and gpu.confirmed("register_file") and not gpu.register_steps:
        severity = "error"
    place, live = pressure_peak(context, target)
    message = (
        f"`{context.kernel.name}` needs {describe_registers(gpu, registers)} on {target.name}, "
        f"but a group of {demand.group_size} leaves each work-item {cap}, "
        f"so the launch {'may' if severity == 'note' else 'will'} fail"
    )
    advice, related = advise_size(context, smaller=True)
    help = f"cut {counted(registers.estimate - cap, register_word(gpu))}, or for the group size, {advice}"
    if not context.kernel.required_size:
        help += ". `reqd_work_group_size` would make it launch, by spilling"
    return Finding(f"{message}; {live}" if live else message, place, help, (target.name,), related, severity)


def _spills(context: KernelContext, target: Target, registers: Registers) -> Finding | None:
    gpu, usage = target.gpu, target.usage
    wanted, cap = usage.wanted_registers, usage.register_cap or registers.estimate
    is_soft = gpu.family == "terascale"  # its compilers differ widely in how full they pack a GPR
    if usage.spill_bytes and registers.source == "measured":
        certain = True
        message = f"spills {usage.spill_bytes} bytes per work-item on {target.name}"
    elif usage.spill_bytes and wanted and (wanted.low if is_soft else wanted.estimate) > cap:
        certain = wanted.low > cap and not is_soft and gpu.confirmed("max_registers")
        message = (
            f"needs {describe_registers(gpu, wanted)} on {target.name}, but may have only {cap}, "
            f"so the rest {'spill' if certain else 'may spill'} to memory"
        )
    else:
        return None
    place, live = pressure_peak(context, target)
    help = "keep fewer values live at once: work in chunks, unroll less, or use narrower vectors"
    if gpu.family == "nvidia" and context.build.flag_value("-cl-nv-maxrregcount") == str(cap):
        help += "; or raise `-cl-nv-maxrregcount`"
    elif cap < gpu.max_registers and gpu.family != "intel" and (is_soft or context.kernel.required_size):
        help += f"; or require a smaller group with `reqd_work_group_size`, for up to {gpu.max_registers}"
    message = f"`{context.kernel.name}` {message}" + (f"; {live}" if live else "")
    return Finding(message, place, help, (target.name,), severity="warning" if certain else "note")


RULE = Rule("register-limit", "Limits", "warning", __doc__, check_kernel, once_per_kernel=True)
