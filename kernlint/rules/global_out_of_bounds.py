"""An access outside a global buffer, a `__constant` buffer or a constant table.

Most GPUs do not trap it: it reads or overwrites another buffer, or crashes the driver on someone else's card.
The usual causes are a global size that is rounded up with no guard, a guard that is off by one or tests the
wrong axis, an unrolled or vector tail, a `float3` pointer over packed data, and a neighbour at the edge.

The end of a buffer is checked only if its size is known: from `kernlint record`, or from `--buffer`, as in
`--buffer p=4*n`. A negative index is found as soon as the global size is known. Constant tables are always
checked. An index that comes from memory, or from an argument that nothing states, is assumed to be in range,
unless the code bounds it itself and the bound is too wide.

If the recorded buffer size and global size clearly depend on an argument that the kernel tests, the rule also
tries the next smaller value of that argument, and says that this was inferred.

It is an error where the access happens in a known launch whatever the input, and otherwise a warning.
A guard that can never be false, such as `x - 1 >= 0` for an unsigned `x`, gets a note even if no size is
known.

Bad:
```c
// args: --gpu gfx906 --buffer values=4*count
__kernel void halve(__global float *values, int count)
{
    const int i = get_global_id(0);
    if (i <= count)
        values[i] *= 0.5f;
}
```

Good:
```c
// args: --gpu gfx906 --buffer values=4*count
__kernel void halve(__global float *values, int count)
{
    const int i = get_global_id(0);
    if (i < count)
        values[i] *= 0.5f;
}
```
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analysis.checks.vacuous_guards import VacuousGuard, vacuous_guards
from kernlint.analysis.launch import neighbouring_launches
from kernlint.analysis.symbolic.expressions import GRID
from kernlint.ir.places import place, trail
from kernlint.ir.types import Vector
from kernlint.result import Related
from kernlint.rules.base import Finding, KernelContext, Rule
from kernlint.rules.shared.naming import element
from kernlint.rules.shared.witness import Witness, witnesses


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    found = witnesses(context, "global-bounds")
    yield from map(_finding, found)
    if not found:
        yield from map(_vacuous, context.facts.get(vacuous_guards))
    for name, launch in () if found else neighbouring_launches(context.facts, context.launch):
        for witness in witnesses(context._replace(launch=launch), "global-bounds"):
            finding, number = _finding(witness), dict(launch.arguments)[name]
            inferred = (
                f"; that is for `{name}` = {number}, inferred from a recorded launch in which the global "
                f"size and the buffers follow `{name}`"
            )
            yield finding._replace(message=finding.message + inferred, severity="warning")


def _finding(witness: Witness) -> Finding:
    fault, buffer = witness.fault, witness.event.buffer
    assert buffer is not None
    access = f"{witness.does(fault.accessor)} {witness.element}"
    if fault.offset < 0:
        message = f"{access}, before the start of `{buffer.name}`"
    else:
        last = element(buffer, fault.limit - 1, fault.limit)
        message = f"{access}, but the {fault.limit} bytes of `{buffer.name}` end with {last}"
    notes = (*witness.notes(), *witness.declaration())
    message += witness.circumstances()
    return Finding(message, witness.place, _advice(witness), related=notes, severity=witness.severity)


def _vacuous(guard: VacuousGuard) -> Finding:
    return Finding(
        f"this guard has no effect: the number is an unsigned `{guard.tested.type.name}`, "
        "so it wraps instead of going below zero",
        place(guard.comparison),
        "compute the index in `int` or `long`, or compare before subtracting",
        related=(*trail(guard.comparison), Related(place(guard.access), "this access is not protected")),
        severity="note",
    )


def _advice(witness: Witness) -> str:
    event, buffer = witness.event, witness.event.buffer
    assert buffer is not None
    if witness.fault.offset < 0:
        return "guard the work-items at the first edge, or clamp the index"
    if buffer.kind == "variable":
        return "keep the index inside the table, or lengthen the table"
    if isinstance(buffer.type, Vector) and buffer.type.count == 3:
        return f"a `{buffer.type.name}` has the size of four; for packed data use `vload3` and `vstore3`"
    if event.offset.sources & GRID and not event.active.varying:
        return "guard the access with a test of the index against the length, or pass a larger buffer"
    return "make the guard cover the last element that is touched here, or pass a larger buffer"


RULE = Rule("global-out-of-bounds", "Memory", "error", __doc__, check_kernel, once_per_kernel=True)
