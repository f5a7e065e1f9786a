"""A private variable, element or member that is used before it is set.

It holds whatever was in the register. That is often 0 on one GPU and not on the next, and a compiler may
also delete the code that uses it. The rule follows the value through arithmetic, copies, helpers and
pointers, and reports it when it decides a branch or an address, or is written out.

It is reported if nothing sets the variable, or if a single `if` leaves it unset. The rule is silent where the
use is under the same condition, where only a loop that might not run or a `switch` without a `default` leaves
it unset, and where some parts of a vector or a struct are only copied along with the rest.

Bad:
```c
// args: --gpu gfx906
__kernel void row_sums(__global const float *matrix, __global float *sums, int rows, int columns)
{
    const int row = get_global_id(0);
    float sum;
    for (int k = 0; k < columns; k++)
        sum += matrix[k * rows + row];
    sums[row] = sum;
}
```

Good:
```c
// args: --gpu gfx906
__kernel void row_sums(__global const float *matrix, __global float *sums, int rows, int columns)
{
    const int row = get_global_id(0);
    float sum = 0.0f;
    for (int k = 0; k < columns; k++)
        sum += matrix[k * rows + row];
    sums[row] = sum;
}
```
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analysis.checks.unset_tracking import Unset
from kernlint.grammar.assumptions import assumptions_about
from kernlint.grammar.mentions import Mentions
from kernlint.ir.nodes import Buffer, Located
from kernlint.ir.places import place, trail
from kernlint.ir.types import Array, Record
from kernlint.result import Related
from kernlint.rules.base import Finding, KernelContext, Rule
from kernlint.rules.shared.naming import element
from kernlint.rules.shared.resources import buffer_place
from kernlint.rules.shared.single_item import involves_ids, private_witnesses
from kernlint.rules.shared.witness import Witness

_USES = {"if": "decides a branch", "load": "is part of an address", "printf": "is printed"}


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    for found, witness in private_witnesses(context, "uninitialised"):
        assert found.unset is not None
        variable = found.unset.storage.variable
        if variable.declarator and not _another_build_may_set(context, variable):
            who = f" by {witness.who(found.fault.accessor)}" if involves_ids(found) else ""
            yield _finding(witness, found.unset, who)


def _another_build_may_set(context: KernelContext, variable: Buffer) -> bool:
    """As in `#if defined(A) ... #elif defined(B) ... #endif`, where the host always defines one."""
    unit, kernel = context.program.unit, context.kernel
    if context.launches or not assumptions_about(unit, [kernel.function, *kernel.callees]):
        return False
    if Mentions(context.whole_unit()).in_skipped_code(variable.name):
        return True
    return variable in kernel.buffers and bool(assumptions_about(unit, kernel.callees))


def _finding(witness: Witness, unset: Unset, who: str) -> Finding:
    (variable, offset, size), use = unset.storage, witness.event.item
    what = element(variable, offset, size) if size else f"`{variable.name}`"
    at: Located = unset.first_use or use
    notes = list(trail(at))
    if place(at).line != place(use).line:
        notes.append(Related(place(use), f"the result {_USES.get(use.op, 'is used')} here"))
    if unset.branch:
        notes.append(Related(place(unset.branch), "one outcome of this test leaves it unset"))
    notes.append(Related(buffer_place(witness.context, variable), f"`{variable.name}` is declared here"))
    value = "{0}" if isinstance(variable.type, Array | Record) else "0"
    remedy = f"give `{variable.name}` a value where it is declared, such as `= {value}`"
    message = f"{what} {'may be' if unset.branch else 'is'} used{who} before it is set"
    return Finding(
        message + witness.circumstances(),
        place(at),
        witness.advice(f"set it on every path, or {remedy}" if unset.branch else remedy),
        related=tuple(notes),
    )


RULE = Rule("uninitialized-private", "Memory", "warning", __doc__, check_kernel)
