"""The footprint of an access: the bytes that it covers, as the bits of an integer, and the lanes on each.

All of this is exact arithmetic on the constant and the lane vector of an address. Its symbols are left to
the caller.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from math import ceil, floor, gcd, isfinite

from kernlint.analysis.symbolic import ranges
from kernlint.analysis.symbolic.expressions import AffineExpr
from kernlint.analysis.symbolic.trace import Event
from kernlint.analysis.symbolic.vectors import LaneVector, extremes, first_in, lanes_in, last_in, memoised

SPAN = 1 << 18  # more bytes than any local memory has
EVERYTHING = (1 << SPAN) - 1
_MOST_SUMS = 200  # past these, z3 is faster than trying each
_FEW_SUMS = 12
_MOST_DISTANCES = 1 << 16

Shape = tuple[LaneVector | None, int, int]  # of an access: its lane vector, its lanes and its size
Axes = tuple[tuple[int, ranges.Range], ...]  # each a factor, and the range of the number that it multiplies


@memoised
def starts(vector: LaneVector | None, lanes: int) -> dict[int, int]:
    """The mask of the lanes that have each number."""
    if vector is None:
        return {0: lanes}
    found: dict[int, int] = {}
    numbers = vector.numbers
    for lane in lanes_in(lanes):
        found[numbers[lane]] = found.get(numbers[lane], 0) | 1 << lane
    return found


@memoised
def pattern(vector: LaneVector | None, lanes: int, size: int) -> tuple[int, int]:
    """The lowest offset, and the bytes covered from there on: none if they lie too far apart."""
    low, high = extremes(vector, lanes)
    if high - low + size > SPAN:
        return low, 0
    digits, ones = bytearray(b"0" * (high - low + size)), b"1" * size
    for start in starts(vector, lanes):
        digits[high - start : high - start + size] = ones
    return low, int(digits, 2)


def covered(event: Event) -> int:
    """All the bytes of its buffer that `event` may touch."""
    if not event.size:
        return EVERYTHING
    constant, vector, terms = event.offset
    low, bits = pattern(vector, event.active.may_mask, event.size)
    if not bits:
        return EVERYTHING
    if not terms:
        return shifted(bits, constant + low)
    least, most = ranges.of_terms(terms)
    first, end = max(constant + low + least, 0), min(constant + low + most + bits.bit_length(), SPAN)
    return (1 << int(end)) - (1 << int(first)) if first < end else 0


def period(offset: AffineExpr) -> int:
    """The greatest number that divides all that an address can move by; 0 if it cannot move."""
    return gcd(_vector_period(offset.vector), *(factor for _, factor in offset.terms))


@memoised
def _vector_period(vector: LaneVector | None) -> int:
    return gcd(*vector.numbers) if vector else 0


def interleave(a: Event, b: Event, common_period: int) -> bool:
    """The GCD test: whether two accesses use different bytes of each period, as a struct's members do."""
    if not common_period or not a.size or not b.size:
        return False
    return a.size <= (b.offset.constant - a.offset.constant) % common_period <= common_period - b.size


def shifted(bits: int, by: int) -> int:
    return 0 if abs(by) >= SPAN else bits << by if by >= 0 else bits >> -by


def lanes_at(event: Event, offset: int) -> int:
    """The lanes that cover one byte, leaving the address's symbols aside."""
    found = starts(event.offset.vector, event.active.may_mask)
    lanes, offset = 0, offset - event.offset.constant
    for each in _lanes_within(found, offset - event.size + 1, offset + 1):
        lanes |= each
    return lanes


def _lanes_within(found: dict[int, int], low: int, end: int, step: int = 1, stride: int = 0) -> list[int]:
    """The masks in `found` from `low` up to `end`. With a `stride`, its keys are remainders.

    A copy may span gigabytes, so this walks whichever is shorter, the range or the keys.
    """
    if end - low <= step * len(found):
        places = (each % stride if stride else each for each in range(low, end, step))
        return [found[each] for each in places if each in found]
    distances = sorted(((each - low) % stride if stride else each - low, each) for each in found)
    return [found[each] for distance, each in distances if 0 <= distance < end - low]


def wave_holding(a: int, b: int) -> int:
    """The narrowest wave that holds both lanes."""
    return 1 << (a ^ b).bit_length()


def _farthest(a: int, b: int) -> tuple[int, int]:
    """A lane of each mask, in different waves for as many wave widths as possible."""
    return max((first_in(a), last_in(b)), (last_in(a), first_in(b)), key=lambda pair: wave_holding(*pair))


@memoised
def collisions(
    a: Shape, b: Shape, gap: int, same_lane_counts: bool, stride: int = 0
) -> list[tuple[int, int]]:
    """A few pairs of lanes that cover one byte, the farthest apart first. `b` lies `gap` bytes after `a`.

    With a `stride`, either access may also be moved by any multiple of it.
    """
    found = [(i, j) for i, j in meetings(a, b, gap, stride) if same_lane_counts or i != j or j & j - 1]
    if not found:
        return []
    widest = max(
        found, key=lambda pair: wave_holding(first_in(pair[0] | pair[1]), last_in(pair[0] | pair[1]))
    )
    return list(
        dict.fromkeys(_farthest(*pair) for pair in (widest, found[0], found[-1], found[len(found) // 2]))
    )


def meetings(a: Shape, b: Shape, gap: int, stride: int = 0) -> list[tuple[int, int]]:
    """For each two starts whose accesses overlap, the lanes of `a` and of `b` that have them."""
    (a_low, a_bits), (b_low, b_bits) = pattern(*a), pattern(*b)
    if not stride and a_bits and b_bits and not a_bits & shifted(b_bits, b_low + gap - a_low):
        return []
    firsts, seconds = starts(*a[:2]), starts(*b[:2])
    step = gcd(a[2], b[2], gap, stride, *firsts, *seconds)
    if stride:
        residues: dict[int, int] = {}
        for start, lanes in firsts.items():
            residues[start % stride] = residues.get(start % stride, 0) | lanes
        firsts = residues
    reach = range(gap + step - a[2], gap + b[2], step)
    if not stride and a[2] + b[2] <= step * (len(firsts) + 1):
        return [
            (firsts[at], lanes)
            for start, lanes in seconds.items()
            for by in reach
            if (at := start + by) in firsts
        ]
    return [
        (others, lanes)
        for start, lanes in seconds.items()
        for others in _lanes_within(firsts, start + reach.start, start + reach.stop, step, stride)
    ]


def _window(a: Shape, b: Shape, gap: int) -> tuple[int, int]:
    """The least and the most that `b`, which lies `gap` bytes after `a`, can move and still reach `a`."""
    (a_low, a_high), (b_low, b_high) = extremes(*a[:2]), extremes(*b[:2])
    return a_low - b_high - b[2] + 1 - gap, a_high + a[2] - 1 - b_low - gap


@memoised
def shifts(axes: Axes, not_all_zero: int | None, a: Shape, b: Shape, gap: int) -> list[int] | None:
    """The sums along `axes` that may move `b` onto `a`; `None` if many do.

    A sum does not count if its numbers are zero on all of the first `not_all_zero` axes.
    """
    solutions = sums_within(axes, _window(a, b, gap), _FEW_SUMS)
    if solutions is None:  # the distances between all lanes take a while to list, but rule out most
        is_bounded = sum(not isfinite(high - low) for _, (low, high) in axes) < 2
        solutions = sums_within(axes, _window(a, b, gap), keep=_can_meet(a, b, gap) if is_bounded else None)
    if solutions is None:
        return None
    return [
        sum(factor * number for (factor, _), number in zip(axes, numbers, strict=True))
        for numbers in solutions
        if not_all_zero is None or any(numbers[:not_all_zero])
    ]


def _can_meet(a: Shape, b: Shape, gap: int) -> Callable[[float, float], bool] | None:
    """A test of whether a move of `b` in some range makes it meet `a`; `None` if there are many lanes."""
    if len(starts(*a[:2])) * len(starts(*b[:2])) > _MOST_DISTANCES:
        return None
    distances = _distances(a[:2], b[:2])

    def test(least: float, most: float) -> bool:
        index = bisect_right(distances, least + gap - a[2])
        return index < len(distances) and distances[index] < most + gap + b[2]

    return test


@memoised
def _distances(a: tuple[LaneVector | None, int], b: tuple[LaneVector | None, int]) -> list[int]:
    return sorted({first - second for first in starts(*a) for second in starts(*b)})


def sums_within(
    axes: Sequence[tuple[int, ranges.Range]],
    wanted: ranges.Range,
    most: int = _MOST_SUMS,
    keep: Callable[[float, float], bool] | None = None,
) -> list[list[int]] | None:
    """All numbers, each in its axis's range, whose sum with the axes' factors is in `wanted`.

    `keep` says whether a range of sums holds any that matter. Returns `None` if there are more than `most`.
    """
    partial: list[tuple[tuple[int, ...], int]] = [((), 0)]
    order = sorted(range(len(axes)), key=lambda index: -abs(axes[index][0]))
    spans = [sorted(end * axes[index][0] for end in axes[index][1]) for index in order]
    for done, index in enumerate(order, 1):
        factor, (low, high) = axes[index]
        below, above = sum([each[0] for each in spans[done:]]), sum([each[1] for each in spans[done:]])
        extended: list[tuple[tuple[int, ...], int]] = []
        for numbers, total in partial:
            ends = sorted(((wanted[0] - total - above) / factor, (wanted[1] - total - below) / factor))
            first, last = max(low, ends[0]), min(high, ends[1])
            if not last - first + len(extended) <= most:
                return None
            for number in range(ceil(first), floor(last) + 1):
                moved = total + number * factor
                if keep is None or keep(moved + below, moved + above):
                    extended.append(((*numbers, number), moved))
        partial = extended
    places = [order.index(index) for index in range(len(axes))]
    return [[numbers[place] for place in places] for numbers, _ in partial]
