"""An access outside a local array, or outside the bytes that the host gives a `__local` argument.

The GPU raises no error: it reads or overwrites the next row, another array, or another group's memory. The
rule computes each work-item's index, and for an index that comes from data, the range that `clamp`, `min`,
`max`, `%`, a mask or a test leaves it. An index that nothing bounds is not reported, and nor is one that an
argument keeps small, as in `if (lid < n)`. Give `--local-arg NAME=BYTES` to have the end of an argument
checked.

It is an error where the access happens whatever the input, and a warning where it takes certain data or an
inferred group size. Remember that `clamp` and `min` include their limit.

Bad:
```c
// args: --gpu gfx906 --local-size 64
__kernel void differences(__global float *values)
{
    __local float row[64];
    const uint lid = get_local_id(0);
    row[lid] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    values[get_global_id(0)] = row[min(lid + 1, 64u)] - row[lid];
}
```

Good:
```c
// args: --gpu gfx906 --local-size 64
__kernel void differences(__global float *values)
{
    __local float row[64];
    const uint lid = get_local_id(0);
    row[lid] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    values[get_global_id(0)] = row[min(lid + 1, 63u)] - row[lid];
}
```
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.rules.base import Finding, KernelContext, Rule
from kernlint.rules.shared.naming import element
from kernlint.rules.shared.witness import Witness, witnesses


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    for witness in witnesses(context, "bounds"):
        message, advice = _overrun(witness) if witness.fault.subscripts else _outside(witness)
        severity = witness.severity
        if _is_global_id(witness) and witness.event.kind == "load" and not witness.setup.groups:
            severity = "note"  # harmless in a launch of one group
        notes = (*witness.notes(), *witness.declaration())
        yield Finding(
            message + witness.circumstances(), witness.place, advice, related=notes, severity=severity
        )


def _is_global_id(witness: Witness) -> bool:
    terms = witness.event.offset.terms
    return len(terms) == 1 and terms[0][0].is_group_id


def _outside(witness: Witness) -> tuple[str, str]:
    fault, buffer = witness.fault, witness.event.buffer
    assert buffer is not None
    access, limit = f"{witness.does(fault.accessor)} {witness.element}", fault.limit
    if witness.event.offset.terms and not _is_global_id(witness):
        access += " for some inputs"
    if fault.offset < 0:
        return (
            f"{access}, before the start of `{buffer.name}`",
            "guard the first work-items, or shift the index",
        )
    last = element(buffer, limit - 1, limit)
    ends = f"the {limit} bytes of `{buffer.name}` end" if buffer.type.size else f"`{buffer.name}` ends"
    message = f"{access}, but {ends} with {last}"
    if _is_global_id(witness):
        return message, "each group has its own array: index it with `get_local_id`, not `get_global_id`"
    larger = "have the host pass more bytes" if buffer.kind == "parameter" else "enlarge the array"
    return message, witness.advice(f"keep the index inside, or {larger}")


def _overrun(witness: Witness) -> tuple[str, str]:
    assert witness.fault.subscripts and witness.event.buffer
    first, last, length = witness.fault.subscripts
    message = (
        f"the last subscript runs from {first} to {last} in an array of {length}, "
        f"so {witness.does(witness.fault.accessor)} another part of `{witness.event.buffer.name}`"
    )
    return message, witness.advice("check the order of the subscripts, or lengthen that dimension")


RULE = Rule("local-out-of-bounds", "Synchronisation", "error", __doc__, check_kernel, once_per_kernel=True)
