"""The machine operations whose registers are counted, and the temporaries that library calls need.

A built-in's temporaries were measured with LLVM and ROCm's device libraries, as the registers that a small
kernel takes when it calls the built-in instead of adding. Other vendors' libraries differ in size but rank
the built-ins alike, so each model scales this table. The figures for division are fitted instead.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.ir.nodes import Item, Value

# Register banks. Those up to BROADCAST take a vector register on every GPU.
VECTOR = 0  # differs between lanes
CARRIED = 1  # likewise, and is a phi
HOISTED = 2  # likewise, and was moved out of a loop
BROADCAST = 3  # uniform, but made by the vector unit (float arithmetic, a load from local memory)
SCALAR = 4  # uniform, and computable by a scalar unit
MASK = 5  # a condition
ARGUMENT = 6  # a kernel argument or a launch size, which most GPUs read in place
BANKS = range(7)

# How an operation may move.
PURE = 0  # anywhere between its operands and its uses
LOAD = 1  # likewise, but not past a store to the same memory
EFFECT = 2  # stays, and is never dead
FENCE = 3  # likewise, and nothing moves past it: a barrier, or the end of a block
PHI = 4  # stays, and costs no time

_BY_WORDS = {  # (float, double): names
    (13, 30): "sin cos tan tgamma",
    (14, 26): "pow pown rootn half_powr",
    (13, 22): "asinh acosh atanh log1p powr",
    (9, 24): "lgamma lgamma_r",
    (9, 20): "sinh cosh",
    (8, 12): "atan2 atan2pi erfc sinpi cospi tanpi",
    (6, 10): "fmod remainder remquo",
    (5, 10): "asin acos asinpi acospi atan atanpi expm1 native_sqrt half_sqrt",
    (3, 10): "tanh erf cbrt hypot smoothstep half_sin half_cos half_tan",
    (2, 12): "log log10",
    (2, 4): "exp exp10",
    (1, 11): "log2",
    (1, 4): "exp2 sqrt round native_log native_log2 native_log10 native_powr native_divide native_rsqrt",
}
_MATH = {name: words for words, names in _BY_WORDS.items() for name in names.split()}
_DIVISION = {"float": (3, 8), "int": (2, 6)}
_DIVISION_BY_CONSTANT = {"float": (1, 8), "int": (0, 6)}
LONG_PRODUCT_WORDS = 2  # the cross terms
ASYNC_COPY_WORDS = 5  # it is a loop over the flat local id
_SIMPLE_EXPONENTS = (0, 1, -1, 2, 0.5, -0.5)


class Op:
    """An operation and the register of its result. A vector load has one for each of its `parts`.

    `block` numbers its basic block, and `depth` counts the loops around it.
    """

    __slots__ = (
        "after",
        "args",
        "bank",
        "block",
        "depth",
        "done",
        "first",
        "index",
        "kind",
        "last",
        "limit",
        "parts",
        "size",
        "source",
        "start",
        "temporaries",
        "until",
        "users",
        "whole",
        "wide",
    )

    def __init__(self, source: Item, kind: int, args: Sequence[Op], bank: int = VECTOR, size: int = 0):
        self.source = source
        self.kind = kind
        self.args = args
        self.bank = bank
        self.size = size  # bytes
        self.temporaries = 0  # bytes, while it runs
        self.whole = self  # for an element of a vector load, that load
        self.parts: Sequence[Op] = ()
        self.block = self.depth = self.users = 0
        self.index = 0  # program order, among the operations that a load may have to follow
        self.after: Op | None = None  # the latest load that it uses; for a load, what it must follow
        self.limit: Op | None = None  # for a load, the store that it must precede
        self.wide = False  # whether a use needs the upper half of a 64-bit integer
        self.first = self.last = 0  # its definition and last use, in steps before the end; 0 for none
        self.start = self.done = self.until = 0  # in the eager order: cycles of issue, result and last use

    @property
    def space(self) -> str | None:
        """The address space that a load, or a part of one, reads; `None` for an image."""
        source = self.whole.source
        return source.args[0].type.space if isinstance(source, Value) and source.op == "load" else None


def temporaries(value: Value) -> int:
    """In 32-bit words, of a `math`, `div` or `rem` instruction."""
    constant = value.args[-1].attr if value.args and value.args[-1].op == "const" else None
    if value.op == "math":
        simple = value.attr.startswith("pow") and (constant in _SIMPLE_EXPONENTS)
        words = None if simple else _MATH.get(value.attr)
    elif constant is None:
        words = _DIVISION.get(value.type.kind)
    else:
        shifts = isinstance(constant, int) and constant & constant - 1 == 0
        words = None if shifts else _DIVISION_BY_CONSTANT.get(value.type.kind)
    return words[value.type.size == 8] if words else 0
