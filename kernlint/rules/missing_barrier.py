"""Two work-items use one element of local memory, at least one writes it, and no barrier lies between.

Their order is then undefined, so the result changes with the GPU, the driver and the load. A barrier is
needed between a write and another work-item's read, and again between that read and the next write: the
second is often forgotten in loops, and in functions that are called twice. An asynchronous copy must be
waited for, and needs a barrier between it and the group's earlier use of the same memory.

Atomics do not race with each other, and work-items that all store the same value are no fault. A race that
only 64 or fewer neighbouring work-items take part in is `wave-size-assumption`, unless they store to the
element at the same moment, as in `count += 1`: use an atomic for that.

It is an error where the race happens whatever the input, and a warning where it takes a certain argument,
certain data or an inferred group size.

Bad:
```c
// args: --gpu gfx906 --local-size 256
__kernel void smooth(__global float *rows, int count)
{
    __local float row[256];
    const int lid = get_local_id(0);
    for (int r = 0; r < count; ++r) {
        row[lid] = rows[r * 256 + lid];
        barrier(CLK_LOCAL_MEM_FENCE);
        rows[r * 256 + lid] = row[lid] + row[(lid + 1) % 256];
    }
}
```

Good:
```c
// args: --gpu gfx906 --local-size 256
__kernel void smooth(__global float *rows, int count)
{
    __local float row[256];
    const int lid = get_local_id(0);
    for (int r = 0; r < count; ++r) {
        row[lid] = rows[r * 256 + lid];
        barrier(CLK_LOCAL_MEM_FENCE);
        rows[r * 256 + lid] = row[lid] + row[(lid + 1) % 256];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
```
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.rules.base import Finding, KernelContext, Rule
from kernlint.rules.shared.witness import Witness, witnesses


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    for witness in witnesses(context, "race"):
        if not witness.fault.hidden:
            gap, advice = _remedy(witness)
            message = f"{witness.conflict()}{gap}{witness.circumstances()}"
            yield Finding(message, witness.place, advice, related=witness.notes(), severity=witness.severity)


def _remedy(witness: Witness) -> tuple[str, str]:
    fault = witness.fault
    assert fault.other is not None
    if fault.other.event.kind.startswith("copy"):
        return (
            ", before the copy is waited for",
            "call `wait_group_events` first; a barrier does not end a copy",
        )
    if fault.other.event is witness.event:
        return "", "let one work-item store it, give each an element of its own, or use an atomic"
    if not fault.lockstep and witness.event.kind == "store":
        return (
            ", and several work-items write it at once",
            "use an atomic, or give each work-item its own element and combine them after a barrier",
        )
    return (
        ", with no barrier between",
        "put `barrier(CLK_LOCAL_MEM_FENCE)` between the two, where every work-item reaches it",
    )


RULE = Rule("missing-barrier", "Synchronisation", "error", __doc__, check_kernel, once_per_kernel=True)
