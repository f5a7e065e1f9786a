"""Arithmetic that a literal such as `0.99` silently turns from `float` into `double`.

The operands are widened, the operation runs on the few double-precision units, and the result is narrowed
again. Add the `f` suffix, or use `M_PI_F` for `M_PI`. That changes the last bits of the result, so only
`--unsafe-fixes` does it. If the literal is in a macro that other code also uses, the fix adds a cast at this
use instead. It leaves alone a literal that `float` cannot hold, and code whose type another build makes
`double`.

It is silent where a compiler removes the cost: a literal that is converted at once, a lone
comparison, and a single operation with a literal that `float` holds exactly (`x * 0.5`). It is also
silent where a cast or a variable asks for `double`, under `-cl-single-precision-constant`, and on GPUs
without double precision.

Bad:
```c
// args: --gpu sm_86
__kernel void decay(__global float *values)
{
    float v = values[get_global_id(0)];
    for (int step = 0; step < 512; ++step)
        v = v * 0.99 + 0.01;
    values[get_global_id(0)] = v;
}
```

Good:
```c
// args: --gpu sm_86
__kernel void decay(__global float *values)
{
    float v = values[get_global_id(0)];
    for (int step = 0; step < 512; ++step)
        v = v * 0.99f + 0.01f;
    values[get_global_id(0)] = v;
}
```
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from kernlint.grammar import ast
from kernlint.grammar.places import place_of, spelling_of, text_of
from kernlint.grammar.preprocess.scan import ScannedFile
from kernlint.grammar.source import NOWHERE, Source
from kernlint.grammar.tokens import Expansion, Token, tokenise
from kernlint.ir.fold import rounded
from kernlint.ir.nodes import Value, walk
from kernlint.ir.places import place, trail
from kernlint.ir.types import BOOL, DOUBLE, FLOAT
from kernlint.result import Edit, Fix
from kernlint.rules.base import Finding, KernelContext, Rule
from kernlint.sema.literals import number_literal

_ARITHMETIC = frozenset({"add", "sub", "mul", "div", "math"})
_FREE = frozenset({"neg", "select", "min", "max"})
_FLT_MIN, _FLT_MAX = 2.0**-126, (2 - 2.0**-23) * 2.0**127
_MATH_CONSTANTS = {
    f"M_{name}" for name in "E LOG2E LOG10E LN2 LN10 PI PI_2 PI_4 1_PI 2_PI 2_SQRTPI SQRT2 SQRT1_2".split()
}


class _Widening(NamedTuple):
    """An expression that is computed in double precision and then narrowed."""

    doubles: list[Value]  # outermost first
    operations: list[Value]  # those of them that cost time
    literals: list[ast.Number]


def check(context: KernelContext) -> Iterator[Finding]:
    gpus = tuple(target.name for target in context.targets if target.gpu.fp64)
    version = context.build.flag_value("-cl-std") or "CL1.2"
    if not gpus or version in ("CL1.0", "CL1.1"):  # there, doubles are off until a pragma says otherwise
        return
    values = [item for item in walk(context.facts.written.body) if isinstance(item, Value)]
    widenings = []
    for root in values:
        if root.args and root.args[0].type is DOUBLE and _narrows(root):
            doubles = _doubles_behind(root)
            operations = [value for value in doubles if value.op in _ARITHMETIC]
            if operations and not _compiler_narrows(root, operations):
                own = {function.name for function in context.kernel.callees}
                if any(next(_literals(each.origin, own), None) for each in operations):
                    # A conversion is shared by all that widen the same float, and may stand elsewhere.
                    origins = (each.origin for each in doubles if each.op != "convert")
                    literals = {found: None for origin in origins for found in _literals(origin, own)}
                    widenings.append(_Widening(doubles, operations, sorted(literals, key=place_of)))
    if widenings:
        editor = _Editor(context, values, widenings)
        yield from (_finding(widening, editor.edits(widening), gpus) for widening in widenings)


def _narrows(value: Value) -> bool:
    return value.type is not DOUBLE and (value.op == "convert" or value.type is BOOL)


def _doubles_behind(root: Value) -> list[Value]:
    """The double values behind `root`, outermost first; none if the source asks for a double."""
    seen: dict[Value, None] = {}
    pending = list(root.args)
    for value in pending:
        if value.type is not DOUBLE or value.op == "const" or value in seen:
            continue
        if value.op == "convert" and isinstance(value.origin, ast.Cast):
            return []
        if value.name or not (value.op == "convert" or value.op in _ARITHMETIC or value.op in _FREE):
            return []
        seen[value] = None
        pending += value.args
    return list(seen)


def _compiler_narrows(root: Value, operations: list[Value]) -> bool:
    """One operation on floats, rounded to float, gives the same bits in either precision."""

    def is_float(value: Value) -> bool:
        if value.op == "const":
            return bool(rounded(FLOAT, value.attr) == value.attr)
        return value.op == "convert" and value.args[0].type is FLOAT

    only = operations[0]
    return root.type is FLOAT and len(operations) == 1 and only.op != "math" and all(map(is_float, only.args))


def _literals(node: ast.Node, own_functions: set[str]) -> Iterator[ast.Number]:
    """The double literals that give an expression its type. A built-in takes the type of its arguments."""
    pending = [node]
    for each in pending:
        if isinstance(each, ast.Number):
            literal = number_literal(each.text)
            if literal and literal[0] is DOUBLE and each.text[-1] not in "lL":
                yield each
        elif isinstance(each, ast.Binary):
            pending += each.left, each.right
        elif isinstance(each, ast.Conditional):
            pending += each.then, each.otherwise
        elif isinstance(each, ast.Unary):
            pending.append(each.operand)
        elif isinstance(each, ast.Call) and isinstance(each.function, ast.Name):
            if each.function.name not in own_functions and not each.function.name.startswith(
                ("as_", "convert_")
            ):
                pending += each.args
        elif each is node and isinstance(each, ast.Assign):
            pending.append(each.value)


class _Editor:
    """Makes the edits for one kernel's widenings, where they change no other code."""

    def __init__(self, context: KernelContext, values: list[Value], widenings: list[_Widening]) -> None:
        self._unit, self._kernel = context.whole_unit(), context.kernel
        literals = {literal for each in widenings for literal in each.literals}
        self._flagged = [literal.first for literal in literals]
        doubles = {value for each in widenings for value in each.doubles}
        phis = [phi for item in walk(context.facts.written.body) for phi in getattr(item, "results", ())]
        others = (value for value in (*values, *phis) if value not in doubles)
        # Equal expressions share one value, so a double store may use the one that is narrowed here.
        self._kept_wide = {arg for value in others if not _narrows(value) for arg in value.args}
        self._numbers = [token for token in self._unit.tokens if token.kind == "NUMBER"]

    def edits(self, widening: _Widening) -> list[Edit]:
        """One for each literal, or none: half an edit would leave a built-in's overload ambiguous."""
        constants = [arg.attr for each in widening.doubles for arg in each.args if arg.op == "const"]
        constants += [
            value for each in widening.literals for _, value in filter(None, [number_literal(each.text)])
        ]
        if any(value and not _FLT_MIN <= abs(value) <= _FLT_MAX for value in constants):
            return []
        if not self._kept_wide.isdisjoint(widening.operations) or self._may_be_double(widening.operations[0]):
            return []
        edits = [self._edit(literal.first) for literal in widening.literals]
        return list(dict.fromkeys(filter(None, edits))) if all(edits) else []

    def _edit(self, token: Token) -> Edit | None:
        expansion = token.expansion
        if self._all_flagged(token, lambda each: each) and (not expansion or self._is_private(expansion)):
            return Edit(where, token.text + "f") if (where := spelling_of(token)) else None
        if not expansion or not (where := spelling_of(expansion.name)):
            return None
        name, body = expansion.name, [each for each in expansion.macro.body if each.text not in "()+-"]
        if len(body) > 1 or expansion.macro.parameters is not None:
            return None
        if not self._all_flagged(token, lambda each: each.expansion.name if each.expansion else each):
            return None
        if name.expansion and not self._is_private(name.expansion):
            return None
        is_predefined = expansion.macro.source is NOWHERE and name.text in _MATH_CONSTANTS
        return Edit(where, f"{name.text}_F" if is_predefined else f"(float){name.text}")

    def _all_flagged(self, token: Token, spelt: Callable[[Token], Token]) -> bool:
        """Whether every number that comes from the same characters as `token` is one to be narrowed."""
        at = spelt(token)

        def count(tokens: list[Token]) -> int:
            return sum(each.offset == at.offset and each.source is at.source for each in map(spelt, tokens))

        return count(self._numbers) == count(self._flagged)

    def _is_private(self, expansion: Expansion) -> bool:
        """Whether the macro is in the kernel's own file, and no other code names it, even under an `#if`."""
        macro = expansion.macro
        uses = {
            token.expansion.name
            for token in self._flagged
            if token.expansion and token.expansion.macro is macro
        }
        if macro.source is not self._kernel.function.last.source or any(name.expansion for name in uses):
            return False
        return sum(token.text == macro.name for token in _spelt_tokens(macro.source.text)) == len(uses) + 1

    def _may_be_double(self, value: Value) -> bool:
        """Whether its function takes a type from the host, or from a name that some branch makes `double`."""
        function = value.frame.function if value.frame else self._kernel.function
        tokens = self._unit.tokens[self._unit.spans[function]]
        macros = [
            token.expansion.macro for token in tokens if token.expansion and token.text.startswith("float")
        ]
        if any(macro.source is NOWHERE and len(macro.body) == 1 for macro in macros):
            return True
        texts = filter(None, (function.last.source.text, *self._unit.inputs.values()))
        aliases = {name for text in texts for name in _double_aliases(text)}
        return any(each.text in aliases for each in tokens) or any(macro.name in aliases for macro in macros)


@lru_cache(maxsize=4)
def _spelt_tokens(text: str) -> list[Token]:
    """The tokens before preprocessing, so with those of directives and of branches that are not taken."""
    return tokenise(ScannedFile(Source("", text)).code, NOWHERE)


@lru_cache(maxsize=64)
def _double_aliases(text: str) -> set[str]:
    """Each `real` of `typedef double real` and `#define real double`."""
    words = [token.text for token in _spelt_tokens(text)] if "double" in text else []
    return {
        second if keyword == "define" else third
        for keyword, second, third in zip(words, words[1:], words[2:], strict=False)
        if keyword in ("define", "typedef")
        and (third if keyword == "define" else second).startswith("double")
    }


def _finding(widening: _Widening, edits: list[Edit], gpus: tuple[str, ...]) -> Finding:
    operations = widening.operations
    spelt = ", ".join(dict.fromkeys(f"`{edit.text}`" for edit in edits[:4]))
    count = f"{len(operations)} operations run" if len(operations) > 1 else "this operation runs"
    return Finding(
        f"`{text_of(widening.literals[0])[:40]}` is a double, so {count} in double precision, "
        "with conversions to and from it",
        place(operations[0]),
        f"write {spelt}" if edits else "if `float` has the range and precision, cast the literal to it here",
        gpus,
        trail(operations[0]),
        fix=Fix("Use float literals", tuple(edits), safe=False) if edits else None,
    )


RULE = Rule("implicit-double", "Portability", "warning", __doc__, check_kernel=check, once_per_kernel=True)
