"""Names that the source uses and nothing defines; the host usually passes them with `-D`.

Each is read as an unknown constant, type or function, by its position. What depends on one is reported as
unknown, never as zero, and the rest of the kernel is still checked. One note lists the names for all the
files of a run. If a `__local` size depends on a single macro, the note for that file says how large that
macro may be.

Bad:
```c
// args: --gpu gfx906
__kernel void amplify(__global real *values)
{
    values[get_global_id(0)] *= GAIN;
}
```

Good:
```c
// args: --gpu gfx906 -D real=float -D GAIN=2
__kernel void amplify(__global real *values)
{
    values[get_global_id(0)] *= GAIN;
}
```
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.grammar.places import place_of
from kernlint.result import Place, Related
from kernlint.rules.base import Finding, ProgramContext, Rule
from kernlint.rules.shared.macro_bounds import macro_bounds
from kernlint.rules.undeclared_name import certainly_undeclared
from kernlint.wording import listed

_MOST_NAMES = 40
_MOST_RELATED = 4


def check(context: ProgramContext) -> Iterator[Finding]:
    problems = [problem for problem in context.program.problems if problem.rule == "undefined-macro"]
    uses: list[tuple[Place, str]] = [(problem.place, name) for problem in problems for name in problem.names]
    for kernel in context.program.kernels:
        uses += [(place_of(node), name) for name, node in kernel.unknown_names.items()]
    reported = {each.name for each in certainly_undeclared(context)}
    uses = [use for use in uses if use[1] not in reported]
    problems = [each for each in problems if not (each.names and reported.issuperset(each.names))]
    if not uses and not problems:
        return
    uses.sort(key=lambda use: (use[0].file != context.start.file, use[0]))
    names = list(dict.fromkeys(name for _, name in uses))
    place = uses[0][0] if uses and uses[0][0].file == context.start.file else context.start
    related = [Related(problem.place, problem.message) for problem in problems[:_MOST_RELATED]]
    bounds = dict.fromkeys(bound for kernel in context.kernels for bound in macro_bounds(kernel))
    advice = (
        f"define them as the host does, with `-D {names[0] if names else 'NAME'}=...`, `--include FILE` "
        "or `defines` in kernlint.toml; or record its options with `kernlint record -- COMMAND`"
    )
    yield Finding("; ".join([_summary(names), *bounds]), place, advice, related=tuple(related))


def _summary(names: list[str]) -> str:
    quoted = [f"`{name}`" for name in names[:_MOST_NAMES]]
    if len(names) > _MOST_NAMES:
        quoted.append(f"{len(names) - _MOST_NAMES} more")
    if len(names) == 1:
        return f"{quoted[0]} is not defined, so what depends on it is unknown"
    subject = listed(quoted) if names else "the host's macros"
    return f"{subject} are not defined, so what depends on them is unknown"


RULE = Rule("undefined-macro", "Reading", "note", __doc__, check_program=check, once_per_file=True)
