"""Tell from the cost model's run of one group whether a configuration needs the full checks.

The full checks take ten times as long as all else. This screen reports nothing by itself. It only looks for
signs of a race, an overrun or a divergent barrier, and for code that the run could not follow.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from kernlint.cost.execution import NEXT_GROUP, Barrier, Execution, Touch
from kernlint.cost.footprints import Ranges, addresses_of, distinct, reach, spans_of
from kernlint.cost.lanes import Array
from kernlint.ir.nodes import Buffer

_MOST_ELEMENTS = 1 << 19  # between two barriers


def looks_sound(run: Execution, sizes: Mapping[Buffer, int]) -> bool:
    """`sizes` has the bytes of the buffers that the host binds, where they are known."""
    touches = [event for event in run.trace if isinstance(event, Touch)]
    barriers = [event for event in run.trace if isinstance(event, Barrier) and event.mask]
    written = {touch.address.buffer for touch in touches if touch.bundle.first.op == "store"}
    watched = [touch for touch in touches if touch.address.buffer in written or touch.bundle.space == "local"]
    if any(value.op == "async_copy" for value, _ in run.streamed) or not all(
        each.certain for each in watched
    ):
        return False
    if not all(each.certain and each.mask and each.mask.count == run.everyone.count for each in barriers):
        return False
    ranges: Ranges = {}
    if not all(_is_inside(touch, sizes, ranges) for touch in touches):
        return False
    return not any(map(_has_conflict, _intervals(run, written))) and not _groups_overlap(run, watched)


def _is_inside(touch: Touch, sizes: Mapping[Buffer, int], ranges: Ranges) -> bool:
    buffer = touch.address.buffer
    size = buffer and (buffer.type.size if buffer.kind == "variable" else sizes.get(buffer))
    if not size:
        return True
    low, high = spans_of([touch], ranges)[1] if touch.bundle.space == "global" else reach(touch, ranges)
    return touch.certain and low >= 0 and high <= size


def _intervals(run: Execution, written: set[Buffer | None]) -> list[list[Touch]]:
    """The accesses to each shared buffer between two barriers, where one of them stores."""
    found: dict[tuple[int, Buffer | None], list[Touch]] = defaultdict(list)
    interval = 0
    for event in run.trace:
        if isinstance(event, Barrier):
            interval += event.orders_local
        elif event.address.buffer in written and event.bundle.space != "private":
            found[interval, event.address.buffer].append(event)
    return [each for each in found.values() if any(touch.bundle.first.op == "store" for touch in each)]


def _has_conflict(touches: list[Touch]) -> bool:
    """Whether an element that one lane stores is also used by another."""
    grain = min(touch.bundle.width for touch in touches)
    if (
        sum(each.mask.count * len(each.bundle.offsets) * each.bundle.width // grain for each in touches)
        > _MOST_ELEMENTS
    ):
        return True
    stores = [_elements(touch, grain) for touch in touches if touch.bundle.first.op == "store"]
    places, lanes = map(np.concatenate, zip(*stores, strict=True))
    order = np.argsort(places, kind="stable")
    places, lanes = places[order], lanes[order]
    if np.any((places[1:] == places[:-1]) & (lanes[1:] != lanes[:-1])):
        return True
    for touch in touches:
        if touch.bundle.first.op != "store":
            read, readers = _elements(touch, grain)
            at = np.minimum(np.searchsorted(places, read), len(places) - 1)
            if np.any((places[at] == read) & (lanes[at] != readers)):
                return True
    return False


def _elements(touch: Touch, grain: int) -> tuple[Array, Array]:
    """The index of each element that it touches, and the lane that does."""
    lanes, address = np.flatnonzero(touch.mask.array), touch.address
    starts = np.zeros_like(lanes) if address.array is None else address.array[lanes]
    offsets = np.add.outer(touch.bundle.offsets, np.arange(0, touch.bundle.width, grain)).ravel()
    return (np.add.outer(offsets + address.offset, starts) // grain).ravel(), np.tile(lanes, len(offsets))


def _groups_overlap(run: Execution, touches: list[Touch]) -> bool:
    """Whether a neighbouring group would store where this one loads or stores."""
    by_buffer: dict[Buffer | None, list[Touch]] = defaultdict(list)
    for touch in touches:
        if touch.bundle.space in ("global", "generic"):
            by_buffer[touch.address.buffer].append(touch)
    for own in by_buffer.values():
        addresses = [addresses_of(touch) for touch in own]
        used = distinct(np.concatenate(addresses))
        for lane, groups in zip(NEXT_GROUP, run.groups, strict=True):
            theirs = np.concatenate(
                [
                    places + (touch.address.at(lane) - touch.address.at(0))
                    for touch, places in zip(own, addresses, strict=True)
                    if touch.bundle.first.op == "store"
                ]
            )
            if groups > 1 and np.any(
                used[np.minimum(np.searchsorted(used, theirs), len(used) - 1)] == theirs
            ):
                return True
    return False
