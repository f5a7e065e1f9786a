"""Numbers for all the work-items of a group at once.

A value is an array with an element for each lane, plus an offset. Adding a constant changes only the offset,
and equal operations give the same array. So the unrolled copies of an access share one array, and what was
worked out for it. Sums and products are taken not to overflow.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernlint.ir.fold import evaluate
from kernlint.ir.nodes import Buffer, Value
from kernlint.ir.types import Scalar

Array = NDArray[Any]

# How far a value can be trusted.
EXACT = 0
GUESSED = 1  # it depends on an argument or a size that nobody stated
LOADED = 2  # it depends on memory, so its numbers are random ones

_LARGEST_LOADED = 1 << 20


class Lanes(NamedTuple):
    """`array` is `None` where all lanes hold `offset`. An address counts bytes from the start of `buffer`."""

    array: Array | None
    offset: Any = 0
    doubt: int = EXACT
    buffer: Buffer | None = None

    def numbers(self) -> Any:
        return self.offset if self.array is None else self.array + self.offset if self.offset else self.array

    def at(self, lane: int) -> Any:
        return self.offset if self.array is None else self.array.item(lane) + self.offset


def _divide(a: Array, b: Array) -> Array:
    """C rounds towards zero."""
    return np.sign(a) * np.sign(b) * (np.abs(a) // np.maximum(1, np.abs(b)))  # type: ignore[no-any-return]


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _divide,
    "rem": lambda a, b: a - b * _divide(a, b),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": np.left_shift,
    "shr": np.right_shift,
    "min": np.minimum,
    "max": np.maximum,
    "neg": np.negative,
    "not": np.invert,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "convert": lambda a: a,
    "abs": np.abs,
    "fabs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "rint": np.rint,
    "round": np.rint,
    "trunc": np.trunc,
    "fmin": np.minimum,
    "fmax": np.maximum,
    "sqrt": np.sqrt,
    "mad": lambda a, b, c: a * b + c,
    "fma": lambda a, b, c: a * b + c,
}


class Arithmetic:
    """The pure operations of the IR, on arrays of `count` lanes."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._known: dict[
            Hashable, tuple[Array, object]
        ] = {}  # each keeps alive the arrays that its key names
        scrambled = (np.arange(1, count + 1) * 2654435761 & 0xFFFFFFFF) ** 2
        self._random = Lanes((scrambled >> 21) % _LARGEST_LOADED, 0, LOADED)

    def loaded(self, varies: bool) -> Lanes:
        return self._random if varies else Lanes(None, _LARGEST_LOADED // 3, LOADED)

    def compute(self, value: Value, args: Sequence[Lanes]) -> Lanes | None:
        """`None` for an operation that is not known here."""
        op, type = value.op, value.type
        if op == "offset":
            return self.add(args[0], self.scale(args[1], value.attr))
        if op == "select":
            return self.select(*args)
        if type.kind == "float" and any(arg.doubt == LOADED for arg in args):
            return None
        if type.kind in ("int", "pointer") and (linear := self._linear(value, args)):
            return linear
        op = value.attr if op == "math" else op
        if op not in _OPERATIONS:
            return None
        doubt, types = max(arg.doubt for arg in args), [arg.type for arg in value.args]
        if all(arg.array is None for arg in args):
            number = evaluate(op, type, *map(_scalar, args, types))
            if number is not None:
                return Lanes(None, number, doubt)
        key = (op, type, types[0], *((id(arg.array), arg.offset) for arg in args))
        return Lanes(self._once(key, args, lambda: self._apply(op, type, args, types)), 0, doubt)

    def compute_if_exact(self, value: Value, args: Sequence[Lanes]) -> Lanes | None:
        """For a value that only tests use. They ignore the numbers of one that is in doubt."""
        doubt = max([arg.doubt for arg in args])
        if doubt and (value.attr if value.op == "math" else value.op) in _OPERATIONS:
            return Lanes(None, 1, doubt)
        return self.compute(value, args)

    def _linear(self, value: Value, args: Sequence[Lanes]) -> Lanes | None:
        op, a, b = value.op, args[0], args[-1]
        if op == "add":
            return self.add(a, b)
        if op == "sub":
            return self.add(a, self.scale(b, -1))
        if op == "mul" and a.array is None:
            a, b = b, a
        if (op == "mul" or op == "shl") and b.array is None:
            factor = b.offset if op == "mul" else 1 << b.offset % value.type.bits
            return self.scale(a, factor)._replace(doubt=max(a.doubt, b.doubt))
        keeps_number = value.type.bits >= 32 and value.args[0].type.kind in ("int", "pointer")
        return a if op in ("convert", "bitcast") and keeps_number else None

    def add(self, a: Lanes, b: Lanes) -> Lanes:
        left, right = a.array, b.array
        if left is None or right is None:
            array = right if left is None else left
        else:
            array = self._once(("add", id(left), id(right)), (a, b), lambda: left + right)
        return Lanes(array, _signed(a.offset + b.offset), max(a.doubt, b.doubt), a.buffer or b.buffer)

    def scale(self, a: Lanes, factor: int) -> Lanes:
        array, factor = a.array, _signed(factor)
        if array is not None and factor != 1:
            array = self._once(("scale", id(array), factor), a, lambda: np.multiply(a.array, factor))  # type: ignore[arg-type]
        return Lanes(array, _signed(a.offset * factor), a.doubt)

    def select(self, test: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
        doubt = max(test.doubt, then.doubt, otherwise.doubt)
        if test.array is None or then is otherwise:
            return (then if test.offset else otherwise)._replace(doubt=doubt)
        if then.buffer is not otherwise.buffer:
            return (then if then.buffer else otherwise)._replace(doubt=max(doubt, GUESSED))
        return Lanes(np.where(test.numbers(), then.numbers(), otherwise.numbers()), 0, doubt, then.buffer)

    def _once(self, key: Hashable, operands: object, make: Callable[[], Array]) -> Array:
        known = self._known.get(key)
        if known is None:
            known = self._known[key] = make(), operands
        return known[0]

    def _apply(self, op: str, type: Scalar, args: Sequence[Lanes], types: Sequence[Scalar]) -> Array:
        numbers = [
            self._typed(np.asarray(arg.numbers()), each) for arg, each in zip(args, types, strict=True)
        ]
        if op in ("shl", "shr"):
            numbers[1] = numbers[1] % type.bits
        if op in ("lt", "le") and types[0].kind == "int" and not types[0].signed:
            numbers = [each.astype(np.uint64) for each in numbers]
        result = (np.divide if op == "div" and type.kind == "float" else _OPERATIONS[op])(*numbers)
        return self._typed(np.broadcast_to(result, self._count) if not result.ndim else result, type)

    def _typed(self, numbers: Array, type: Scalar) -> Array:
        if type.kind == "float":
            return numbers.astype(np.float64, copy=False)
        whole = numbers.astype(np.int64, copy=False)
        if type.kind == "bool":
            return whole & 1
        if type.kind != "int" or type.bits == 64 or (type.signed and type.bits == 32):
            return whole
        return (whole - type.low & (1 << type.bits) - 1) + type.low


def _signed(number: Any) -> Any:
    """The number as 64 bits with a sign, which is what the arrays hold."""
    return number if -(1 << 63) <= number < 1 << 63 else (int(number) + (1 << 63)) % (1 << 64) - (1 << 63)


def _scalar(value: Lanes, type: Scalar) -> Any:
    return type.wrap(int(value.offset)) if type.kind == "int" else value.offset
