"""Code that kernlint could not analyse, so it may have bugs that are not reported.

The causes are constructs outside its reach (blocks, pipes, C++ for OpenCL, templates, a `goto` or
`case` that enters a nested block) and input past a stated limit.
The kernel is marked `"complete": false`, and its registers are unknown.

A kernel that is too large once its calls are inlined is checked with each large function analysed at its
first call only. Its registers get a rough estimate.

A `#pragma unroll` that asks for more than kernlint will unroll is only a note: the kernel is checked, and its
estimates assume that the loop is not unrolled. It is also a note when a check for races, barriers or bounds
gives up: the note names the check and the place, and the other checks still stand.

Bad:
```c
// args: --gpu gfx906
__kernel void skip_ahead(__global int *values, int resume)
{
    if (resume)
        goto inside;
    while (values[0] > 0) {
        values[0] -= 1;
inside:
        values[1] += 1;
    }
}
```

Good:
```c
// args: --gpu gfx906
__kernel void skip_ahead(__global int *values, int resume)
{
    if (resume)
        values[1] += 1;
    while (values[0] > 0) {
        values[0] -= 1;
        values[1] += 1;
    }
}
```
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint import limits
from kernlint.analysis.checks.overflow import overflow_verdict
from kernlint.analysis.checks.private import private_verdict
from kernlint.analysis.checks.verdict import verdict
from kernlint.ir.places import place, trail
from kernlint.rules.base import Finding, KernelContext, reading_rule


def check_unrolling(context: KernelContext) -> Iterator[Finding]:
    for target in context.targets:
        for loop in target.usage.refused_unrolls if target.is_estimated else ():
            yield Finding(
                f"unrolling this loop in full is past kernlint's limits ({limits.UNROLLED_TRIPS:,} trips, "
                f"{limits.KERNEL_STEPS:,} operations), so the figures take it as a loop",
                place(loop),
                "a compiler will refuse it too, or take very long; give the pragma a count, or drop it",
                (target.name,),
                trail(loop),
                "note",
            )


def check_verdict(context: KernelContext) -> Iterator[Finding]:
    """The engine runs this rule last, so it speaks of just the checks that the other rules asked for."""
    kernel, facts = context.kernel.name, context.facts
    launch = context.launch._replace(local_size=context.local_size)
    gave_up = [
        *(each for found in facts.found_by(verdict, launch) for each in found.gave_up),
        *(each for found in facts.found_by(private_verdict, launch) for each in found.gave_up),
        *(each for found in facts.found_by(overflow_verdict, launch) for each in found.gave_up),
    ]
    for check, at in dict(reversed(gave_up)).items():
        if check:
            message = f"the check for {check} gave up here, so it may have missed a fault in `{kernel}`"
        elif at:
            message = (
                f"the checks for races, barriers and bounds could not follow all of this code in `{kernel}`"
            )
        else:
            message = f"the checks for races, barriers and bounds do not handle the group size of `{kernel}`"
        help = "state the launch and the arguments, as with `--local-size` and `--arg`, or run it in Oclgrind"
        yield Finding(
            message,
            place(at) if at else context.place,
            help,
            related=trail(at) if at else (),
            severity="note",
        )


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    yield from check_unrolling(context)
    yield from check_verdict(context)


RULE = reading_rule("analysis-incomplete", "warning", __doc__)._replace(check_kernel=check_kernel)
