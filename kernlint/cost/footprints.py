"""How much of a buffer the accesses cover, which tells what the caches can reuse.

The accesses of one buffer that move alike through the same loops form a *stream*. Its first execution covers
some segments. Each loop around it, and then each dimension of the launch, shifts that set by a stride. The
share of the segments that a shift adds gives the growth along that axis.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kernlint.cost.blocks import Bundle
from kernlint.cost.execution import FIRST_GROUP, LAST_GROUP, NEXT_GROUP, Execution, Touch
from kernlint.cost.lanes import LOADED, Array
from kernlint.ir.nodes import Buffer, Loop

_MOST_ADDRESSES = 20_000  # past this, a stream's further bundles are taken to cover as much as the first ones


class Axis(NamedTuple):
    """After `steps` shifts, the footprint is `growth` times as large. The difference is reuse."""

    steps: float
    growth: float


class Footprint(NamedTuple):
    """In bytes. The `loops` are innermost first. A span runs from the lowest address to the highest."""

    first: float
    first_in_lines: float  # the room that it takes in a cache
    run: float  # the length of its contiguous pieces
    loops: tuple[Axis, ...]
    groups: tuple[Axis, ...]
    group_span: tuple[int, int]
    launch_span: tuple[int, int]


class Stream(NamedTuple):
    buffer: Buffer | None
    stores: bool
    bundles: list[Bundle]
    footprint: Footprint


class _Movement(NamedTuple):
    """What the bundles of a stream have in common."""

    buffer: Buffer | None
    stores: bool
    is_random: bool
    loops: tuple[Loop, ...]
    loop_strides: tuple[int | None, ...]
    group_strides: tuple[int | None, ...]


def find_streams(run: Execution, touches: dict[Bundle, list[Touch]], segment: int, line: int) -> list[Stream]:
    alike: dict[_Movement, list[Bundle]] = defaultdict(list)
    for bundle, executions in touches.items():
        first = executions[0]
        loops = tuple(trip.loop for trip in first.trips)
        kind = first.address.buffer, bundle.first.op != "load", first.address.doubt == LOADED
        alike[_Movement(*kind, loops, _loop_strides(executions), _group_strides(first))].append(bundle)
    streams = []
    for (buffer, stores, is_random, loops, loop_strides, group_strides), bundles in alike.items():
        cover = _Cover([touches[bundle][0] for bundle in bundles], segment, line)
        in_loops = [
            cover.axis(None if is_random else stride, run.trips[loop])
            for loop, stride in zip(loops, loop_strides, strict=True)
        ]
        spans = [spans_of(touches[bundle], cover.ranges) for bundle in bundles]
        footprint = Footprint(
            cover.bytes,
            cover.in_lines,
            cover.run,
            tuple(reversed(in_loops)),
            tuple(map(cover.axis, (None,) * 3 if is_random else group_strides, run.groups)),
            hull(group for group, _ in spans),
            hull(launch for _, launch in spans),
        )
        streams.append(Stream(buffer, stores, bundles, footprint))
    return streams


def hull(spans: Iterable[tuple[int, int]]) -> tuple[int, int]:
    lows, highs = zip(*spans, strict=True)
    return min(lows), max(highs)


def _lane_of(touch: Touch) -> int:
    return int(touch.mask.array.argmax())


def _loop_strides(executions: list[Touch]) -> tuple[int | None, ...]:
    """For each open loop, from an execution that differs from the first in that loop's trip alone."""
    first = executions[0]
    lane = _lane_of(first)
    strides: list[int | None] = [None] * len(first.trips)
    for other in executions[1:]:
        differing = [at for at, trip in enumerate(other.trips) if trip != first.trips[at]]
        if len(differing) == 1 and strides[at := differing[0]] is None:
            trips = other.trips[at].number - first.trips[at].number
            strides[at] = (other.address.at(lane) - first.address.at(lane)) // trips
    return tuple(strides)


def _group_strides(touch: Touch) -> tuple[int, ...]:
    return tuple(touch.address.at(lane) - touch.address.at(0) for lane in NEXT_GROUP)


Ranges = dict[tuple[int, int], tuple[int, int]]


def reach(touch: Touch, ranges: Ranges) -> tuple[int, int]:
    """The first byte that the running lanes touch, and the one after the last. `ranges` is a cache."""
    bundle, address = touch.bundle, touch.address
    key = id(address.array), id(touch.mask)
    if key not in ranges:
        running = np.zeros(1) if address.array is None else address.array[touch.mask.array]
        ranges[key] = int(running.min()), int(running.max())
    low, high = ranges[key]
    return low + address.offset + min(bundle.offsets), high + address.offset + max(
        bundle.offsets
    ) + bundle.width


def spans_of(executions: list[Touch], ranges: Ranges) -> tuple[tuple[int, int], tuple[int, int]]:
    """That of this group, and that of all groups."""
    low, high = hull(reach(touch, ranges) for touch in executions)
    address = executions[0].address
    shifts = [0, *(address.at(lane) - address.at(0) for lane in (FIRST_GROUP, LAST_GROUP))]
    return (low, high), (low + min(shifts), high + max(shifts))


def addresses_of(touch: Touch) -> Array:
    """The distinct addresses of all its accesses and lanes, some of which may repeat."""
    address = touch.address
    lanes = np.zeros(1, np.int64) if address.array is None else distinct(address.array[touch.mask.array])
    return np.ravel(np.add.outer(lanes + address.offset, touch.bundle.offsets))


def distinct(numbers: Array) -> Array:
    """As `np.unique`, which takes longer on short arrays."""
    ordered = np.sort(numbers)
    return ordered[np.concatenate(([True], ordered[1:] != ordered[:-1]))]


class _Cover:
    """The segments that some executions touch."""

    def __init__(self, touches: list[Touch], segment: int, line: int) -> None:
        self.ranges: Ranges = {}
        self._segment = segment
        parts, size = [], 0
        for count, touch in enumerate(touches, 1):
            if size < _MOST_ADDRESSES:
                starts = addresses_of(touch)
                parts += [starts + step for step in range(0, touch.bundle.width, segment)]
                size, scale = size + len(starts), len(touches) / count
        self._segments = distinct(np.concatenate(parts) // segment)
        self._runs = 1 + int(np.count_nonzero(np.diff(self._segments) > 1))
        self.bytes = len(self._segments) * segment * scale
        self.in_lines = len(distinct(self._segments * segment // line)) * max(line, segment) * scale
        self.run = len(self._segments) * segment / self._runs

    def axis(self, stride: int | None, count: float) -> Axis:
        """With no known `stride`, nothing is reused."""
        if stride is None or count <= 1:
            return Axis(count, count)
        total = len(self._segments)
        if abs(stride) < self._segment:
            added = self._runs * abs(stride) / self._segment
        else:
            shifted = self._segments + round(stride / self._segment)
            places = np.minimum(np.searchsorted(self._segments, shifted), total - 1)
            added = int(np.count_nonzero(self._segments[places] != shifted))
        return Axis(count, 1 + (count - 1) * added / total)
