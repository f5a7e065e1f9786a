"""A tree reduction that skips elements because the work-group size is not a power of two.

A reduction that adds `part[lid + step]` to `part[lid]` and halves `step` covers everything only if the size
is a power of two. With 192 work-items the steps are 96, 48, 24, 12, 6, 3 and 1: after step 3 three sums are
left, and step 1 adds only two of them. The result is quietly wrong.

The rule reports an element that is stored and never read again, or a partial sum that is never added to the
total. It is silent where other code adds the leftover element. Use a group size that is a power of two, or
start at the next power of two and test `lid + step < size`.

Bad:
```c
// args: --gpu gfx906 --local-size 192
__kernel void total(__global int *values, __local int *part)
{
    const uint lid = get_local_id(0), size = get_local_size(0);
    part[lid] = values[get_global_id(0)];
    for (uint step = size / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < step)
            part[lid] += part[lid + step];
    }
    if (lid == 0)
        values[get_global_id(0)] = part[0];
}
```

Good:
```c
// args: --gpu gfx906 --local-size 192
__kernel void total(__global int *values, __local int *part)
{
    const uint lid = get_local_id(0), size = get_local_size(0);
    part[lid] = values[get_global_id(0)];
    for (uint step = 1 << (31 - clz(size)); step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < step && lid + step < size)
            part[lid] += part[lid + step];
    }
    if (lid == 0)
        values[get_global_id(0)] = part[0];
}
```
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.ir.places import place, trail
from kernlint.result import Related
from kernlint.rules.base import Finding, KernelContext, Rule
from kernlint.rules.shared.witness import witnesses
from kernlint.wording import counted, format_size

_ADVICE = "use a group size that is a power of two, or start at the next one and test `lid + step < size`"


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    for witness in witnesses(context, "dropped"):
        fault, loop = witness.fault, witness.fault.through
        assert loop is not None
        stored = f"{witness.does(fault.accessor)} {witness.element}"
        fate = "never hands its sum on" if witness.event.kind == "load" else "nothing reads it"
        message = (
            f"in a group of {format_size(witness.setup.size)} this loop takes the steps "
            f"{', '.join(map(str, fault.steps))} and drops {counted(fault.dropped, 'element')}: "
            f"{stored} at {witness.line_of(fault.accessor)}, and {fate}"
        )
        notes = (*trail(loop), Related(witness.place, f"{stored} here"))
        yield Finding(message, place(loop), witness.advice(_ADVICE), related=notes)


RULE = Rule(
    "power-of-two-assumption", "Synchronisation", "warning", __doc__, check_kernel, once_per_kernel=True
)
