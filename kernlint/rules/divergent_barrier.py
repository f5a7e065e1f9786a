"""A barrier, or another group function, that some work-items of a group reach and others do not.

Every work-item must reach the same barrier the same number of times. Otherwise the behaviour is undefined:
one GPU hangs, and another goes on with wrong data. The same holds for `async_work_group_copy`,
`wait_group_events` and the `work_group_*` functions, and within a sub-group for the `sub_group_*` ones.
All work-items must also pass the same flags to a barrier, and the same arguments to an asynchronous copy.

The usual causes are a branch on the work-item's id, an early `return` for those past the end of the data,
and a loop that work-items leave at different times. Kernel arguments, group ids and a flag that all read
from one address are the same for the whole group. A value loaded from an address that differs by work-item
is not.

It is an error where the group splits whatever the input, and a warning where that takes a certain argument,
certain data or an inferred group size. Let every work-item reach the barrier, and make only the work
conditional.

Bad:
```c
// args: --gpu gfx906 --local-size 256
__kernel void reverse(__global float *values, uint count)
{
    __local float block[256];
    const uint lid = get_local_id(0), gid = get_global_id(0);
    if (gid >= count)
        return;
    block[lid] = values[gid];
    barrier(CLK_LOCAL_MEM_FENCE);
    values[gid] = block[255 - lid];
}
```

Good:
```c
// args: --gpu gfx906 --local-size 256
__kernel void reverse(__global float *values, uint count)
{
    __local float block[256];
    const uint lid = get_local_id(0), gid = get_global_id(0);
    block[lid] = gid < count ? values[gid] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (gid < count)
        values[gid] = block[255 - lid];
}
```
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analysis.uniformity import Uniformity
from kernlint.grammar import ast
from kernlint.ir.nodes import If, Loop, Value
from kernlint.ir.places import place, trail
from kernlint.result import Related
from kernlint.rules.base import Finding, KernelContext, Rule
from kernlint.rules.shared.witness import Witness, witnesses

_NAMES = {"async_copy": "async_work_group_copy", "wait": "wait_group_events"}
_COPY_ARGUMENTS = "destinations", "sources", "lengths", "strides"
_SOURCES = {
    "local_id": "`get_local_id` differs by work-item",
    "global_id": "`get_global_id` differs by work-item",
    "load": "this is loaded from an address that differs by work-item",
    "image_read": "this is read from a place that differs by work-item",
    "atomic": "an atomic gives each work-item a result of its own",
    "collective": "this result differs within the group",
    "query": "this differs within the group",
}
_ADVICE = {
    "returns": "let every work-item reach it: guard the work instead of returning, or return after it",
    "leaves the loop": "give the loop one bound for the whole group, and guard the work inside it",
    "jumps past it": "let every work-item reach it: guard the work instead of jumping over it",
    "takes the other branch": "move it out of the branch, and keep the condition round the work alone",
}


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    found = witnesses(context, "divergent")
    uniformity = Uniformity(context.facts.checked) if found else None
    for witness in found:
        fault, call = witness.fault, witness.event.item
        assert fault.other and uniformity and isinstance(call, Value)
        if fault.operand is not None:
            yield _different_arguments(witness, call, uniformity)
            continue
        how, absent, notes = _how(witness), witness.who(fault.other), list(trail(call))
        if isinstance(fault.through, If):
            notes += (
                Related(place(fault.through.test), f"{absent} {how} here"),
                *_path(uniformity, fault.through.test),
            )
        name = _NAMES.get(call.op, call.attr)
        message = f"{witness.who(fault.accessor)} reaches this `{name}`, but {absent} {how}"
        message += witness.circumstances()
        yield Finding(message, witness.place, _ADVICE[how], related=tuple(notes), severity=witness.severity)


def _different_arguments(witness: Witness, call: Value, uniformity: Uniformity) -> Finding:
    fault = witness.fault
    assert fault.other and fault.operand is not None
    what = "flags" if call.op == "barrier" else _COPY_ARGUMENTS[fault.operand]
    message = (
        f"{witness.who(fault.accessor)} and {witness.who(fault.other)} pass different {what} "
        f"to this `{_NAMES.get(call.op, call.attr)}`{witness.circumstances()}"
    )
    advice = "pass the same arguments in every work-item"
    if call.op == "async_copy":
        advice += ": the group makes one copy together, so compute them from `get_group_id`"
    notes = (*trail(call), *_path(uniformity, call.args[fault.operand]))
    return Finding(message, witness.place, advice, related=notes, severity=witness.severity)


def _how(witness: Witness) -> str:
    jump = witness.fault.escape
    if jump is None:
        return "takes the other branch"
    if isinstance(jump.origin, ast.Return):
        return "returns"
    return "leaves the loop" if isinstance(jump.target, Loop) else "jumps past it"


def _path(uniformity: Uniformity, value: Value) -> list[Related]:
    """Where the difference between work-items starts, and the loads that it passes through."""
    causes = [each for each in uniformity.cause(value) if each.op in _SOURCES]
    return [Related(place(each), _SOURCES[each.op]) for each in reversed(causes[:1] + causes[1:][-2:])]


RULE = Rule("divergent-barrier", "Synchronisation", "error", __doc__, check_kernel, once_per_kernel=True)
