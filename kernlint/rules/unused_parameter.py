"""A parameter that no branch of the source reads.

It often means that a copied line still uses a similar parameter. A parameter counts as read if a skipped
`#if` branch, a comment in the body or any macro mentions it, or if `(void)name;` does.

It is silent where a signature is evidently fixed from outside: on a stub, on one of several functions with
the same parameters, and on a kernel's integers, which hosts often pass for every dimension, unless a
parameter of nearly the same name is read more than once.

Bad:
```c
// args: --gpu gfx906
float area(float width, float height)
{
    return width * width;
}

__kernel void areas(__global const float2 *sides, __global float *out)
{
    out[get_global_id(0)] = area(sides[get_global_id(0)].x, sides[get_global_id(0)].y);
}
```

Good:
```c
// args: --gpu gfx906
float area(float width, float height)
{
    return width * height;
}

__kernel void areas(__global const float2 *sides, __global float *out)
{
    out[get_global_id(0)] = area(sides[get_global_id(0)].x, sides[get_global_id(0)].y);
}
```
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from kernlint.grammar.mentions import Mentions
from kernlint.grammar.places import place_of_token, written_range
from kernlint.result import Related
from kernlint.rules.base import Finding, ProgramContext, Rule
from kernlint.sema.model import Function, Variable
from kernlint.sema.types import kind_of
from kernlint.wording import listed

_MOST_UNREAD = 3  # a function that leaves more unread has its signature from elsewhere
_MEANT_UNREAD = re.compile(r"^_|unused|dummy|ignore|not_?used|reserved|pad", re.IGNORECASE)
_EXTENT = re.compile(r"size|rows|cols|width|height|depth|len|dim|^n[a-z]?$", re.IGNORECASE)


def check(context: ProgramContext) -> Iterator[Finding]:
    functions, mentions = context.program.semantics.functions, Mentions(context.program.unit)
    signatures = Counter(_names(function) for function in functions.values())
    unread_names = Counter(each.name for function in functions.values() for each in _unread(function))
    for definition, function in functions.items():
        unread = _unread(function)
        if not unread or len(unread) > _MOST_UNREAD or signatures[_names(function)] > 1:
            continue
        source, start, end = written_range(definition.first, definition.last)
        unread = [
            each
            for each in unread
            if source.path == context.start.file
            and unread_names[each.name] == 1
            and not _is_excused(each, function)
            and len(re.findall(rf"\b{re.escape(each.name)}\b", source.text[start:end])) == 1
            and each.name not in mentions.in_directives
        ]
        if unread:
            yield _finding(function, unread)


def _names(function: Function) -> tuple[str, ...]:
    return tuple(each.name for each in function.variables)


def _unread(function: Function) -> list[Variable]:
    """None of a stub, nor where a missing macro or an error may hide a use."""
    body = function.body
    if body is None or body.unknown_names or body.has_errors or not body.variables:
        return []
    return [each for each in function.variables if each.name and not each.uses]


def _is_excused(variable: Variable, function: Function) -> bool:
    declarator, name = variable.declarator, variable.name
    marked = any(each.name in ("unused", "maybe_unused") for each in declarator.attributes)
    if marked or _MEANT_UNREAD.search(name) or declarator.name_token.expansion:
        return True
    if not (
        function.definition and function.definition.is_kernel and kind_of(variable.declared.type) == "int"
    ):
        return False
    twins = (each for each in function.variables if each.uses > 1 and _differ_in_one_letter(each.name, name))
    return bool(_EXTENT.search(name)) or not any(twins)


def _differ_in_one_letter(a: str, b: str) -> bool:
    return len(a) == len(b) > 1 and sum(x != y for x, y in zip(a, b, strict=True)) == 1


def _finding(function: Function, unread: list[Variable]) -> Finding:
    first, *others = (place_of_token(each.declarator.name_token) for each in unread)
    names = listed([f"`{each.name}`" for each in unread], most=4)
    return Finding(
        f"`{function.signature.name}` never reads its {'parameters' if others else 'parameter'} {names}",
        first,
        f"check that no other name stands in its place; else drop it, or write `(void){unread[0].name};`",
        related=tuple(Related(place, "this one is not read either") for place in others[:4]),
    )


RULE = Rule("unused-parameter", "Reading", "note", __doc__, check_program=check, once_per_file=True)
