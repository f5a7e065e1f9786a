"""A number for each lane, and sets of lanes as bit masks.

Kernels compute the same few vectors again and again, so vectors are interned and every operation on
them is memoised. They start at zero: `lid + 1` shares the vector of `lid`, and its constant stays apart.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import repeat
from math import prod
from operator import add, eq, lt, mul, sub
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])
_MOST_KEPT = 2_000
_TO_DIGITS = bytes.maketrans(b"\0\1", b"01")
_memos: list[Any] = []


class LaneVector:
    """A number for each lane. The first is zero, and not all are. Equal vectors are the same object."""

    __slots__ = ("high", "low", "numbers")

    def __init__(self, numbers: tuple[int, ...]) -> None:
        self.numbers = numbers
        self.low = min(numbers)
        self.high = max(numbers)


def memoised(function: _Function) -> _Function:
    """A cache that lasts as long as the vectors in its keys do."""
    memo: Any = cache(function)
    _memos.append(memo)
    result: _Function = memo
    return result


def trim() -> None:
    """Bound the memory of the caches. Call it only between executions, since it ends the interning."""
    if any(memo.cache_info().currsize > _MOST_KEPT for memo in _memos):
        for memo in _memos:
            memo.cache_clear()


@memoised
def _interned(numbers: tuple[int, ...]) -> LaneVector | None:
    return LaneVector(numbers) if any(numbers) else None


def split(numbers: Iterable[int]) -> tuple[int, LaneVector | None]:
    """The first number, and how the others differ from it."""
    listed = tuple(numbers)
    first = listed[0]
    return first, _interned(tuple(map(sub, listed, repeat(first))) if first else listed)


def joined(constant: int, vector: LaneVector | None, count: int) -> Iterable[int]:
    """The opposite of `split`."""
    if vector is None:
        return repeat(constant, count)
    return map(add, vector.numbers, repeat(constant)) if constant else vector.numbers


@memoised
def summed(a: LaneVector, b: LaneVector) -> LaneVector | None:
    return _interned(tuple(map(add, a.numbers, b.numbers)))


@memoised
def scaled(vector: LaneVector, factor: int) -> LaneVector | None:
    return _interned(tuple(map(mul, vector.numbers, repeat(factor))))


@memoised
def coordinate(size: tuple[int, int, int], dimension: int, count: int) -> LaneVector | None:
    """`get_local_id(dimension)` of the first `count` lanes."""
    run, side = prod(size[:dimension]), size[dimension]
    return _interned(tuple([lane // run % side for lane in range(count)]))


def position(size: tuple[int, int, int], lane: int) -> tuple[int, int, int]:
    return lane % size[0], lane // size[0] % size[1], lane // (size[0] * size[1])


def _mask_of(flags: Iterable[bool]) -> int:
    return int(bytes(flags).translate(_TO_DIGITS)[::-1], 2)


@memoised
def below(vector: LaneVector, limit: float) -> int:
    """The lanes whose number is less than `limit`."""
    return _mask_of(map(lt, vector.numbers, repeat(limit)))


@memoised
def equal_to(vector: LaneVector, number: int) -> int:
    return _mask_of(map(eq, vector.numbers, repeat(number)))


@memoised
def lanes_in(mask: int) -> tuple[int, ...]:
    return tuple(lane for lane, digit in enumerate(bin(mask)[:1:-1]) if digit == "1")


def flags_of(mask: int, count: int) -> Iterator[int]:
    """One or zero for each lane."""
    return map(int, format(mask, f"0{count}b")[::-1])


def first_in(mask: int) -> int:
    """The lowest set bit."""
    return (mask & -mask).bit_length() - 1


def last_in(mask: int) -> int:
    return mask.bit_length() - 1


@memoised
def extremes(vector: LaneVector | None, mask: int) -> tuple[int, int]:
    """The least and the greatest number among some lanes."""
    if vector is None:
        return 0, 0
    numbers = [vector.numbers[lane] for lane in lanes_in(mask)]
    return min(numbers), max(numbers)
