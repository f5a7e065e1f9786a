"""What one wave's access asks of the memory that serves it: bank passes, cache lines and segments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from functools import lru_cache
from math import gcd, lcm
from typing import NamedTuple

import numpy as np

from kernlint.cost.execution import Touch
from kernlint.hw import Gpu
from kernlint.hw.banks import WIDEST, Banks, banks_of
from kernlint.hw.segments import Segments, segments_of
from kernlint.ir.types import round_up

_SAMPLED_PIECES = 6
_KEPT_WAVES = 512
_CACHE_BANKS = Banks(32, 4, 32)  # a cache's data is banked as local memory is

_Addresses = tuple[tuple[int, int], ...]  # of one wave, each after its lane


class Requests(NamedTuple):
    """Totals over the accesses of a bundle, for an average wave."""

    instructions: float  # after neighbouring accesses were merged
    passes: float
    lines: float
    moved: float  # bytes, in whole segments
    used: float  # bytes
    queue: float  # the lanes that wait their turn at one address, which only atomics do


class RequestModel:
    """Results are kept by the pattern of the lanes, which most executions of a bundle share."""

    def __init__(self, gpu: Gpu, wave: int, line_bytes: int) -> None:
        self._wave, self._line = wave, line_bytes
        self._segments = (
            segments_of(gpu)._replace(lanes=wave) if gpu.coalescing == "segments" else segments_of(gpu)
        )
        self._local_start = gpu.local_overhead
        self._banks = banks_of(gpu) or _CACHE_BANKS
        in_order = self._segments.lanes * WIDEST if gpu.coalescing == "in-order" else 1
        self._period = lcm(line_bytes, self._segments.size, in_order, self._banks.width)
        self._merges_global = gpu.family != "nvidia"  # NVIDIA needs an alignment that it cannot prove
        self._bundles: dict[Hashable, Requests] = {}
        self._pieces: dict[Hashable, tuple[float, ...]] = {}
        self._lanes: dict[Hashable, list[dict[int, int]]] = {}

    def of(self, touch: Touch) -> Requests:
        bundle, address = touch.bundle, touch.address
        pattern = id(address.array), id(touch.mask)
        key = (
            pattern,
            address.offset % self._line,
            bundle.space,
            address.buffer,
            bundle.first.op,
            bundle.width,
            *bundle.offsets,
        )
        if key not in self._bundles:
            if pattern not in self._lanes:
                self._lanes[pattern] = self._sampled_waves(touch)
            pieces = self._merged(touch, self._lanes[pattern])
            sample = pieces[:: -(-len(pieces) // _SAMPLED_PIECES) | 1]
            costs = [self._piece(pattern, start % self._line, width, touch) for start, width in sample]
            self._bundles[key] = Requests(
                len(pieces), *(sum(column) * len(pieces) / len(sample) for column in zip(*costs, strict=True))
            )
        return self._bundles[key]

    def _sampled_waves(self, touch: Touch) -> list[dict[int, int]]:
        """The addresses of the running lanes in the first and the last wave, without the offset."""
        waves, array, found = np.flatnonzero(touch.mask.by_wave).tolist(), touch.address.array, []
        for wave in dict.fromkeys((waves[0], waves[-1])):
            lanes = np.flatnonzero(touch.mask.array[wave * self._wave : (wave + 1) * self._wave])
            addresses = [0] * len(lanes) if array is None else array[lanes + wave * self._wave].tolist()
            found.append(dict(zip(lanes.tolist(), addresses, strict=True)))
        return found

    def _merged(self, touch: Touch, waves: list[dict[int, int]]) -> list[tuple[int, int]]:
        """Each access as (start, width). Neighbours become one wider access where all lanes are aligned."""
        bundle, base, buffer = touch.bundle, touch.address.offset, touch.address.buffer
        if buffer and bundle.space == "local":  # the driver's own bytes come first
            base += round_up(self._local_start, buffer.align)
        may_merge = bundle.first.op != "atomic" and (bundle.space == "local" or self._merges_global)
        alignment = gcd(WIDEST, *waves[0].values()) if may_merge else 1
        starts = {base + offset for offset in bundle.offsets}
        pieces: list[tuple[int, int]] = []
        for start in sorted(starts):
            if pieces and start < sum(pieces[-1]):
                continue
            width = bundle.width
            while gcd(alignment, start) >= 2 * width and starts.issuperset(
                range(start + width, start + 2 * width, bundle.width)
            ):
                width *= 2
            pieces += [(start + part, min(WIDEST, width - part)) for part in range(0, width, WIDEST)]
        return pieces

    def _piece(self, pattern: Hashable, start: int, width: int, touch: Touch) -> tuple[float, ...]:
        is_local = touch.bundle.space == "local"
        key = pattern, start % self._banks.width if is_local else start, width, is_local
        if key not in self._pieces:
            costs = [self._wave_cost(wave, start, width, is_local) for wave in self._lanes[pattern]]
            self._pieces[key] = tuple(sum(column) / len(costs) for column in zip(*costs, strict=True))
        return self._pieces[key]

    def _wave_cost(self, lanes: dict[int, int], start: int, width: int, is_local: bool) -> tuple[float, ...]:
        """Waves whose addresses differ by a multiple of `_period` cost the same, in any kernel."""
        first = next(iter(lanes.values())) + start
        start -= first - first % self._period
        addresses = tuple([(lane, address + start) for lane, address in lanes.items()])
        if is_local:
            return _local_cost(addresses, width, self._banks)
        return _global_cost(addresses, width, self._banks, self._segments, self._line, self._wave)


@lru_cache(maxsize=_KEPT_WAVES)
def _local_cost(lanes: _Addresses, width: int, banks: Banks) -> tuple[float, ...]:
    addresses = dict(lanes)
    sharing = Counter(addresses.values())
    return banks.passes(addresses, width), 0, 0, width * len(sharing), max(sharing.values())


@lru_cache(maxsize=_KEPT_WAVES)
def _global_cost(
    lanes: _Addresses, width: int, banks: Banks, segments: Segments, line: int, wave: int
) -> tuple[float, ...]:
    addresses = dict(lanes)
    passes, _, _, used, queue = _local_cost(lanes, width, banks)
    lines = {(address + end) // line for address in addresses.values() for end in (0, width - 1)}
    requests = [addresses] if segments.lanes >= wave else _split(addresses, segments.lanes)
    return passes, len(lines), sum(segments.traffic(each, width).moved for each in requests), used, queue


def _split(addresses: dict[int, int], lanes: int) -> list[dict[int, int]]:
    parts: dict[int, dict[int, int]] = {}
    for lane, address in addresses.items():
        parts.setdefault(lane // lanes, {})[lane] = address
    return list(parts.values())
