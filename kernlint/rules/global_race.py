"""Two work-items use one element of global memory, at least one writes it, and nothing orders them.

The result then changes from run to run. The usual causes are a sum or a histogram without atomics, a stencil
that works in place, and an index made from the local id, which every group repeats. Work-items of one group
can be ordered by `barrier(CLK_GLOBAL_MEM_FENCE)`, but those of two groups only by ending the kernel. A plain
access also races with an atomic one. Images are checked like buffers. With a recording, two arguments that
are one buffer are checked as one.

The rule is silent where all store the same value, where indices come from data that may well be a
permutation, where an atomic or a comparison with loaded data selects one work-item to write, and where only a
pitch smaller than a row, or buffers that overlap, would make two work-items meet. A race between groups needs
a known global size, or a kernel that reads its group id.

It is an error where the race happens in a known launch whatever the input, and otherwise a warning.

Bad:
```c
// args: --gpu gfx906 --local-size 256 --global-size 65536
__kernel void histogram(__global const uchar *pixels, __global uint *bins)
{
    bins[pixels[get_global_id(0)]] += 1;
}
```

Good:
```c
// args: --gpu gfx906 --local-size 256 --global-size 65536
__kernel void histogram(__global const uchar *pixels, __global uint *bins)
{
    atomic_inc(&bins[pixels[get_global_id(0)]]);
}
```
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analysis.checks.base import updates
from kernlint.rules.base import Finding, KernelContext, Rule
from kernlint.rules.shared.witness import Witness, witnesses


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    for witness in witnesses(context, "global-race"):
        message = f"{witness.conflict()}{witness.circumstances()}"
        yield Finding(
            message, witness.place, _advice(witness), related=witness.notes(), severity=witness.severity
        )


def _advice(witness: Witness) -> str:
    accessor, other = witness.fault.accessor, witness.fault.other
    assert other is not None
    events = accessor.event, other.event
    kinds = {event.kind for event in events}
    if "atomic" in kinds:
        return "use atomics for every access to this element, or do the plain access in another kernel"
    if accessor.event.offset == other.event.offset and ("load" in kinds or any(map(updates, events))):
        return "use an atomic, or give each work-item an element of its own and combine them afterwards"
    if "load" in kinds:
        within_group = (
            "" if accessor.group else "; within one group, `barrier(CLK_GLOBAL_MEM_FENCE)` orders the two"
        )
        return f"write the results to a second buffer{within_group}"
    if accessor.group:
        return "give each group elements of its own: index with `get_global_id` or `get_group_id`"
    return "let one work-item store it, give each an element of its own, or use an atomic"


RULE = Rule("global-race", "Synchronisation", "error", __doc__, check_kernel, once_per_kernel=True)
