"""A quick proof that each work-item of a known launch keeps to its own elements of a global buffer.

Tiled kernels make hundreds of stores, and comparing each pair takes long. Here all of a group's accesses are
laid out as one set of elements. If no element has two lanes, and no other group's copy of the set overlaps
it, there is no race. Guards are left out, which only adds elements.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from math import isfinite

from kernlint.analysis.checks import footprints
from kernlint.analysis.symbolic import ranges
from kernlint.analysis.symbolic.expressions import TRIP
from kernlint.analysis.symbolic.trace import Event, Trace
from kernlint.ir.nodes import Buffer

_FEWEST_ACCESSES = 6  # fewer are as quick to compare in pairs
_MOST_ELEMENTS = 1 << 17
_WIDEST_SPAN = 1 << 23  # elements


def owned_buffers(trace: Trace, events: Iterable[Event]) -> set[Buffer]:
    by_buffer: dict[Buffer, list[Event]] = defaultdict(list)
    for event in events if trace.setup.groups and not trace.setup.enqueued else ():
        if event.buffer and event.buffer.space == "global":
            by_buffer[event.buffer].append(event)
    return {
        buffer
        for buffer, accesses in by_buffer.items()
        if len(accesses) >= _FEWEST_ACCESSES and _is_owned(trace, accesses)
    }


def _is_owned(trace: Trace, accesses: list[Event]) -> bool:
    size = accesses[0].size
    strides = {symbol: factor for symbol, factor in accesses[0].offset.terms if symbol.is_group_id}
    owners: dict[int, int] = {}
    work = 0
    for event in accesses:
        constant, vector, terms = event.offset
        trips = [term for term in terms if term[0] not in strides]
        same_strides = {symbol: factor for symbol, factor in terms if symbol in strides} == strides
        if not size or event.size != size or event.truncated or not same_strides:
            return False
        starts, shifts = footprints.starts(vector, event.active.may_mask), [constant]
        for symbol, factor in trips:
            low, high = ranges.under_guard(((symbol, 1),), event.active)
            is_counter = symbol.op == "input" and symbol.sources == TRIP and isfinite(high - low)
            if not is_counter or len(shifts) * (high - low + 1) > _MOST_ELEMENTS:
                return False
            shifts = [shift + factor * trip for shift in shifts for trip in range(int(low), int(high) + 1)]
        work += len(starts) * len(shifts)
        if work > _MOST_ELEMENTS or any(lanes & lanes - 1 for lanes in starts.values()):
            return False
        for shift in shifts:
            if any(owners.setdefault(start + shift, lane) != lane for start, lane in starts.items()):
                return False
    if any(each % size for each in (*owners, *strides.values())):
        return False
    by_dimension = {symbol.attr[1]: factor // size for symbol, factor in strides.items()}
    return _groups_are_apart([each // size for each in owners], by_dimension, trace.setup.groups or ())


def _groups_are_apart(elements: list[int], strides: dict[int, int], counts: Iterable[int]) -> bool:
    several = {dimension: count for dimension, count in enumerate(counts) if count > 1}
    low, span = min(elements, default=0), max(elements, default=0) - min(elements, default=0)
    if span > _WIDEST_SPAN or not several.keys() <= strides.keys():
        return False
    axes = [(strides[dimension], (1 - count, count - 1)) for dimension, count in several.items()]
    steps = footprints.sums_within(axes, (0, span), most=2_000)
    if steps is None:
        return False
    bitmap = bytearray(span // 8 + 1)
    for element in elements:
        bitmap[element - low >> 3] |= 1 << (element - low & 7)
    bits = int.from_bytes(bitmap, "little")
    distances = (
        sum(stride * step for (stride, _), step in zip(axes, each, strict=True))
        for each in steps
        if any(each)
    )
    return not any(bits >> distance & bits for distance in distances)
