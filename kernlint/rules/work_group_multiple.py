"""A work-group does not fill its last wave, so some lanes idle in every group.

A GPU runs work-items in waves: 64 on most AMD GPUs, 32 on RDNA and NVIDIA. A group takes whole waves, so one
of 96 work-items costs as much as one of 128 where waves are 64 wide. Only the product of the dimensions
matters.

The finding is a note when under a tenth of the lanes idle. The rule is silent for a kernel that reads no
work-item id, since that is a single task by design. On Intel, where the compiler chooses the width, it
reports only sizes that are a multiple of none of the SIMD widths.

The sizes that it suggests suit all the chosen GPUs, the global size and the kernel's own code.

Bad:
```c
// args: --gpu gfx906,sm_90 --local-size 48
__kernel void settle(__global float *values)
{
    float v = values[get_global_id(0)];
    for (int step = 0; step < 1024; ++step)
        v = v * 0.99f + 0.01f;
    values[get_global_id(0)] = v;
}
```

Good:
```c
// args: --gpu gfx906,sm_90 --local-size 64
__kernel void settle(__global float *values)
{
    float v = values[get_global_id(0)];
    for (int step = 0; step < 1024; ++step)
        v = v * 0.99f + 0.01f;
    values[get_global_id(0)] = v;
}
```
"""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from kernlint.hw.wording import wave_word
from kernlint.ir.types import round_up
from kernlint.rules.base import Finding, KernelContext, Rule
from kernlint.rules.shared.resources import alike
from kernlint.rules.shared.size_advice import (
    advise_size,
    is_single_task,
    size_place,
    wave_multiple,
    within_limits,
)
from kernlint.wording import counted

_NEGLIGIBLE = 0.1


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    size = context.local_size
    if size is None:
        return
    total = prod(size)
    ragged = [
        target
        for target in context.targets
        if total % wave_multiple(context, target.gpu) and within_limits(context, target.gpu, size)
    ]
    if not ragged or is_single_task(context):
        return
    help, related = advise_size(context)
    for target, gpus, names in alike(ragged, lambda on: wave_multiple(context, on.gpu)):
        wave = wave_multiple(context, target.gpu)
        idle = 1 - total / round_up(total, wave)
        word = wave_word(target.gpu)
        filled = f"{round(total / wave, 2)} {word}s" if total > wave else f"only part of a {word}"
        message = (
            f"{counted(total, 'work-item')} {'fills' if total == 1 else 'fill'} {filled} of {wave} "
            f"on {names}, so {max(idle, 0.01):.0%} of the lanes idle"
        )
        yield Finding(
            message, size_place(context), help, gpus, related, "note" if idle < _NEGLIGIBLE else None
        )


RULE = Rule("work-group-multiple", "Occupancy", "warning", __doc__, check_kernel)
