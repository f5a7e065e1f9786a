"""A name that nothing declares, and that cannot be a macro of the host.

Under `--strict` or a recording the build options are complete, so every undeclared name is an error.
Otherwise most are taken for the host's macros, and `undefined-macro` lists them. These are not:

- a name that is one typo away from a variable in scope, a function or a built-in;
- a variable that is used outside its block;
- a function or constant that is used before its declaration.

A name in capitals, or one that a directive or a skipped branch mentions, always counts as a macro.

Bad:
```c
// args: --gpu gfx906
__kernel void scale(__global float *values, float factor)
{
    values[get_global_id(0)] *= factr;
}
```

Good:
```c
// args: --gpu gfx906
__kernel void scale(__global float *values, float factor)
{
    values[get_global_id(0)] *= factor;
}
```
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kernlint import limits
from kernlint.grammar.mentions import Mentions
from kernlint.grammar.names import looks_like_macro
from kernlint.grammar.places import macro_notes, place_of
from kernlint.ir.program import Program
from kernlint.rules.base import Finding, ProgramContext, Rule
from kernlint.sema.builtin_functions import builtin_function_names
from kernlint.sema.builtin_names import builtin_names
from kernlint.sema.model import Undeclared

_SHORTEST = 4  # a shorter name is one slip away from too many others
_MOST_CANDIDATES = 60  # a program with more undeclared names than this lacks a header


class Missing(NamedTuple):
    name: str
    finding: Finding


def check(context: ProgramContext) -> Iterator[Finding]:
    return (each.finding for each in certainly_undeclared(context)[: limits.REPORTED_ERRORS])


def certainly_undeclared(context: ProgramContext) -> list[Missing]:
    """Each name once. A declaration may be among what could not be read, so there are none after that."""
    program = context.program
    if any(
        each.rule in ("syntax-error", "missing-include", "analysis-incomplete")
        for each in program.unit.problems
    ):
        return []
    uses: dict[str, Undeclared] = {}
    for use in program.semantics.undeclared:
        uses.setdefault(use.name, use)
    if context.build.strict:
        found = [Missing(name, _finding(use, _meant(use, program))) for name, use in uses.items()]
        return found + [each for each in _passed_over(program) if each.name not in uses]
    candidates = [use for use in uses.values() if not looks_like_macro(use.name)]
    if len(candidates) > _MOST_CANDIDATES:
        return []
    meant = {use.name: _meant(use, program) for use in candidates}
    unexplained = [
        use for use in candidates if not (meant[use.name] or use.declared_later or _is_out_of_scope(use))
    ]
    mentions = Mentions(program.unit)
    return [
        Missing(use.name, _finding(use, meant[use.name]))
        for use in candidates
        if _is_mistake(use, meant[use.name], len(uses) == 1, bool(unexplained))
        and not (use.node.first.source.approximate or use.name in mentions.in_directives)
        and not mentions.in_skipped_code(use.name)
        and (use.declared_later or _is_out_of_scope(use) or not mentions.in_comment(use.name))
    ]


def _passed_over(program: Program) -> Iterator[Missing]:
    """The names that the parser had to leave out or guess at, such as a misspelt qualifier."""
    for problem in program.unit.problems:
        about_names = problem.message.endswith(("` is not defined", "without its macros"))
        for name in problem.names if problem.rule == "undefined-macro" and about_names else ():
            yield Missing(name, Finding(f"`{name}` is not declared here", problem.place))


def _is_mistake(use: Undeclared, meant: str | None, alone: bool, host_uses_lower_case: bool) -> bool:
    """The more that the program leaves to its host, the better the evidence has to be."""
    if use.declared_later:  # a header of the host's may declare it first
        return not host_uses_lower_case
    if _is_out_of_scope(use):
        return True
    if meant is None or len(use.name) < _SHORTEST or use.name[:-1] == meant:  # as `rows` or `srcT` is
        return False
    if use.role == "type" and use.name.endswith(meant):  # hosts choose a precision with `vfloat` or `cdouble`
        return False
    if _is_variant(use.name, meant):
        return alone or (meant[:-1] == use.name and not host_uses_lower_case)
    return use.role == "value" or not host_uses_lower_case


def _is_out_of_scope(use: Undeclared) -> bool:
    """Whether the same function declares a variable of this name. A macro would have replaced that too."""
    body = use.function.body if use.function and use.role == "value" else None
    return body is not None and any(each.name == use.name for each in body.variables.values())


def _is_variant(name: str, other: str) -> bool:
    """Whether two names differ as members of one family do: at an end, or in a digit or a capital."""
    start = _shared_start(name, other)
    end = _shared_start(name[start:][::-1], other[start:][::-1])
    differing = name[start : len(name) - end] + other[start : len(other) - end]
    return start == 0 or end == 0 or any(letter.isdigit() or letter.isupper() for letter in differing)


def _shared_start(a: str, b: str) -> int:
    return next(
        (at for at, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), min(len(a), len(b))
    )


def _meant(use: Undeclared, program: Program) -> str | None:
    if use.declared_later or _is_out_of_scope(use) or len(use.name) < 3:
        return None
    builtins = builtin_function_names() if use.role == "function" else builtin_names()
    local = use.visible[::-1] if use.role != "function" else ()
    return _nearest(use.name, [*local, *program.semantics.file_names, *builtins])


def _nearest(name: str, choices: Iterable[str]) -> str | None:
    return next((choice for choice in choices if _is_one_slip(name, choice)), None)


def _is_one_slip(a: str, b: str) -> bool:
    """One letter missing, added, changed or swapped with the next; or only another case or underscores."""
    if a == b or abs(len(a) - len(b)) > 2:
        return False
    if a.lower().replace("_", "") == b.lower().replace("_", ""):
        return True
    at = _shared_start(a, b)
    a, b = a[at:], b[at:]
    return a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])


def _finding(use: Undeclared, meant: str | None) -> Finding:
    place = place_of(use.node)
    related = tuple(macro_notes(use.node))
    if use.declared_later:
        advice = "move it up" + (", or put a prototype before this" if use.role == "function" else "")
        return Finding(f"`{use.name}` is used before its declaration", place, advice, related=related)
    if _is_out_of_scope(use):
        advice = "its declaration is in another block, or further down"
    elif meant:
        advice = f"did you mean `{meant}`?"
    else:
        advice = "declare it, or pass the `-D` or `--include` by which the host does"
    return Finding(f"`{use.name}` is not declared here", place, advice, related=related)


RULE = Rule("undeclared-name", "Reading", "error", __doc__, check_program=check)
