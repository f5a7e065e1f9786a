"""An access outside a private array or struct, or past the end of one of its rows or members.

The GPU raises no error. The compiler may drop the access, or let it overwrite another variable, so the kernel
often works on one GPU and fails on the next. The rule follows the index through loops, helpers and pointers,
as far as the code itself takes it by a constant, a loop's limit, `clamp`, `min`, `%`, a mask or a test. An
index that is bounded only by an argument or by data, as in `for (k = 0; k < n; k++) a[k]`, is reported only
if `--arg` or a recording gives a value that is too large.

It is an error where the access happens whatever the input, and a warning where it takes certain input.

Bad:
```c
// args: --gpu gfx906
__kernel void smooth(__global const float *in, __global float *out)
{
    const size_t i = get_global_id(0);
    float taps[4];
    for (int k = 0; k <= 4; k++)
        taps[k] = in[i + k];
    out[i] = taps[0] + taps[1] + taps[2] + taps[3];
}
```

Good:
```c
// args: --gpu gfx906
__kernel void smooth(__global const float *in, __global float *out)
{
    const size_t i = get_global_id(0);
    float taps[4];
    for (int k = 0; k < 4; k++)
        taps[k] = in[i + k];
    out[i] = taps[0] + taps[1] + taps[2] + taps[3];
}
```
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.ir.types import Array
from kernlint.rules.base import Finding, KernelContext, Rule
from kernlint.rules.shared.naming import VERBS, element
from kernlint.rules.shared.single_item import involves_ids, private_witnesses
from kernlint.rules.shared.witness import Witness


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    for found, witness in private_witnesses(context, "bounds"):
        who = witness.who(found.fault.accessor) if involves_ids(found) else "this"
        message, advice = _wording(witness, f"{who} {VERBS[witness.event.kind]}s")
        yield Finding(
            message + witness.circumstances(),
            witness.place,
            witness.advice(advice),
            related=(*witness.notes(), *witness.declaration()),
            severity=witness.severity,
        )


def _wording(witness: Witness, does: str) -> tuple[str, str]:
    fault, buffer = witness.fault, witness.event.buffer
    assert buffer is not None
    when = " for some inputs" if witness.event.offset.terms else ""
    if fault.subscripts:
        _, reached, length = fault.subscripts
        return (
            f"the last subscript reaches {reached} in an array of {length}{when}, "
            f"so {does} another part of `{buffer.name}`",
            "check the limit and the order of the subscripts, or lengthen that array",
        )
    is_array = isinstance(buffer.type, Array) and buffer.kind == "variable"
    what = witness.element if is_array else f"byte {fault.offset} of `{buffer.name}`"
    if fault.offset < 0:
        return f"{does} {what}{when}, before its start", "guard the first iteration, or shift the index"
    if not is_array:
        return f"{does} {what}{when}, which has {fault.limit} bytes", "keep the access inside the variable"
    return (
        f"{does} {what}{when}, but `{buffer.name}` ends with {element(buffer, fault.limit - 1, fault.limit)}",
        "end the loop or clamp the index before that, or enlarge the array",
    )


RULE = Rule("private-out-of-bounds", "Memory", "error", __doc__, check_kernel, once_per_kernel=True)
