"""What is in registers at a kernel's peak, in terms of the variables that the user declared.

The estimate adds up the live values by name. Unrolling and inlining turn one variable into many values, so
a name can hold far more than its declared size. Comparing the two tells the reader when that has happened.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from kernlint.estimate.usage import Pressure
from kernlint.ir.places import place_in_kernel
from kernlint.result import Place
from kernlint.rules.base import KernelContext

_WORD_BYTES = 4
_NOTABLE_SURPLUS = 4  # words; an old and a new value are often live together, which needs no remark


class Live(NamedTuple):
    """The 32-bit words that are live under one name. The name is a phrase where no variable holds them."""

    name: str
    words: int
    declared_words: int | None  # of the largest variable with this name
    helpers: tuple[str, ...]  # the functions that declare it, unless the kernel itself does

    @property
    def has_copies(self) -> bool:
        one = self.declared_words
        return one is not None and self.words - one >= max(one, _NOTABLE_SURPLUS)


class Peak(NamedTuple):
    """The point of highest register pressure."""

    place: Place  # in the kernel's own body
    live: tuple[Live, ...]  # largest first
    by_line: Callable[[], dict[tuple[str, int], int]]


def peak_of(context: KernelContext, pressure: Pressure) -> Peak:
    declared = _declared_words(context)
    live = []
    for name, words in pressure.live_at_peak:
        by_function = declared.get(name, {})
        helpers = () if context.kernel.name in by_function else tuple(by_function)
        live.append(Live(name, words, max(by_function.values(), default=None), helpers))
    return Peak(place_in_kernel(pressure.peak), tuple(live), pressure.by_line)


def _declared_words(context: KernelContext) -> dict[str, dict[str, int]]:
    """The size of each variable that the kernel reaches, by its name and then by its function's."""
    sizes: dict[str, dict[str, int]] = {}
    for definition in (context.kernel.function, *context.kernel.callees):
        function = context.program.semantics.functions.get(definition)
        if function is None or function.body is None:
            continue
        for variable in (*function.variables, *function.body.variables.values()):
            if variable.space == "private" and (size := variable.declared.type.size):
                by_function = sizes.setdefault(variable.name, {})
                words = -(-size // _WORD_BYTES)
                by_function[definition.name] = max(words, by_function.get(definition.name, 0))
    return sizes
