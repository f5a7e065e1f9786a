"""Coalescing: which global accesses move far more bytes than they use, what each costs, and why."""

from __future__ import annotations

from functools import cached_property
from math import prod
from typing import NamedTuple

from kernlint.analysis.facts import Facts
from kernlint.analysis.id_dependence import IRREGULAR, PERIODIC, UNKNOWN_STRIDE
from kernlint.analysis.launch import usual_size
from kernlint.analysis.memory.cost import Costs
from kernlint.analysis.memory.patterns import AccessPattern, typical_pair
from kernlint.analysis.memory.samples import Sample, buffers_behind, fastest_dimension, sample, stride_of
from kernlint.analysis.symbolic.expressions import GRID, MACRO, Symbol
from kernlint.analysis.symbolic.trace import Setup
from kernlint.hw.segments import Segments, Traffic
from kernlint.ir.nodes import Value
from kernlint.options import Launch

_ROW = 16  # work-items: a guessed group is at least this wide
_LANES = 64
_STEPS = 6_000
_LARGE = 1 << 15
_WASTEFUL = 3  # times the bytes of the ideal
_FAR, _MANY = 128, 8  # twice the bytes is enough where this many lanes each hit another cache line
_SEGMENT_COST = 2  # of one more transaction
_LINE = 64  # bytes: a work-item that uses half of this uses its segment well
_PIXEL = 16  # bytes: a dimension that moves an address no further than this runs along a row


class Request(NamedTuple):
    """Lanes that waste their segments. `unknowns` are those of the `stride` between the two `lanes`."""

    traffic: Traffic
    ideal: Traffic
    lanes: tuple[int, int]
    stride: int
    unknowns: list[Symbol] | None


class Waste(NamedTuple):
    """An access on one kind of GPU."""

    pattern: AccessPattern
    segments: Segments
    request: Request
    contiguous: bool  # along the rows of the group
    cost: int


class Coalescing:
    """The `suspects` of one kernel in groups of `size`, whose lanes lie `along` that dimension."""

    def __init__(self, facts: Facts, suspects: list[Value], launch: Launch, wave: int) -> None:
        self._facts = facts
        self.size = launch.local_size or usual_size(range(facts.summary.rank), row=_ROW)
        self.along = fastest_dimension(self.size)
        whole = launch.global_size
        large = max(_LARGE, min(_LANES * prod(whole), 1 << 29)) if whole else _LARGE
        setup = Setup(self.size, launch, wave, lanes=_LANES, trips=2, steps=_STEPS)
        executions: dict[Value, list[Sample]] = {}
        for samples in sample(facts, buffers_behind(suspects), setup).by_buffer.values():
            for each in samples:
                executions.setdefault(each.access, []).append(each)
        patterns = {access: AccessPattern(found, large) for access, found in executions.items()}
        self.suspects = [patterns[access] for access in suspects if access in patterns]
        self._alike: dict[object, list[AccessPattern]] = {}
        for pattern in patterns.values():
            self._alike.setdefault(pattern.family, []).append(pattern)
        self._requests: dict[object, Request | None] = {}
        self._footprints: dict[object, set[int]] = {}

    def on(self, segments: Segments) -> list[Waste]:
        return [waste for pattern in self.suspects if (waste := self._waste(pattern, segments))]

    def runs_along_rows(self, access: Value, dimension: int) -> bool:
        """Whether that dimension of the ids walks through neighbouring elements."""
        return 0 < stride_of(self._facts, access, dimension) <= max(_PIXEL, self._facts.summary.width(access))

    def row_dimension(self, access: Value) -> int | None:
        """The dimension that the lanes should lie along instead."""
        others = (each for each in range(self._facts.summary.rank) if each != self.along)
        return next((each for each in others if self.runs_along_rows(access, each)), None)

    def better_dimension(self, access: Value) -> int | None:
        """`row_dimension`, or the swap that cures another access and makes this one a broadcast."""
        row, swap = self.row_dimension(access), self._swap
        return swap if row is None and swap is not None and not stride_of(self._facts, access, swap) else row

    @cached_property
    def _swap(self) -> int | None:
        rows = (self.row_dimension(pattern.sample.access) for pattern in self.suspects)
        return next((row for row in rows if row is not None), None)

    def harmed_by_swap(self, row: int) -> Value | None:
        """An access that coalesces now, and would not if the lanes lay along dimension `row`."""
        for other in self._facts.summary.accesses["global"]:
            moves = 0 < stride_of(self._facts, other, row) < IRREGULAR
            if self.runs_along_rows(other, self.along) and moves and not self.runs_along_rows(other, row):
                return other
        return None

    def steps_by_byte_stride(self, waste: Waste) -> bool:
        """Whether an argument gives the stride in bytes, which is mostly the size of an element."""
        access, _, _, width, *_ = waste.pattern.sample
        address, scales = access.args[0], []
        while address.op == "offset":
            if self._facts.id_dependence.stride(address.args[1], self.along):
                scales.append(address.attr)
            address = address.args[0]
        return waste.request.unknowns is not None and width > 1 and set(scales) == {1}

    def may_be_harmless(self, waste: Waste) -> bool:
        """A small table that all groups share, or an unknown stride that may well be the size of a pixel."""
        access, _, offset, *_ = waste.pattern.sample
        facts, unknowns = self._facts, waste.request.unknowns
        if unknowns is None:
            shared = access.op == "load" and not offset.terms
            return shared and bool(facts.id_dependence.origins(access.args[0]) & PERIODIC)
        # Where something else picks the row, the stride is a step within it.
        others = (each for each in range(facts.summary.rank) if each != self.along)
        return (
            any(each.sources & MACRO for each in unknowns)
            or any(stride_of(facts, access, each) >= UNKNOWN_STRIDE for each in others)
            or any(step.terms and not step.sources & GRID for step in waste.pattern.steps.values())
        )

    def _waste(self, pattern: AccessPattern, segments: Segments) -> Waste | None:
        access, _, offset, width, lanes, _ = pattern.sample
        contiguous = stride_of(self._facts, access, self.along) <= width
        shape = offset if segments.rule == "in-order" else pattern.shape
        key = (shape, width, lanes, segments, contiguous)
        if key not in self._requests:
            self._requests[key] = _wasteful_request(pattern, segments, contiguous)
        request = self._requests[key]
        if request is None:
            return None
        if (
            segments.rule == "segments"
            and not contiguous
            and self._uses_the_rest(pattern, request.stride, segments)
        ):
            return None
        extra = request.traffic.segments - request.ideal.segments
        cost = _SEGMENT_COST * extra * self._facts.get(Costs).repeats(access)
        return Waste(pattern, segments, request, contiguous or request.stride <= width, cost)

    def _uses_the_rest(self, pattern: AccessPattern, stride: int, segments: Segments) -> bool:
        """Whether the work-item soon uses half of what it fetches, which a cache then serves."""
        access, family = pattern.sample.access, pattern.family
        if stride <= pattern.sample.width or (
            stride > segments.size and self.row_dimension(access) is not None
        ):
            return False
        if family not in self._footprints:
            costs = self._facts.get(Costs)
            self._footprints[family] = {
                byte for each in self._alike[family] for byte in each.footprint(stride, costs)
            }
        start, window = pattern.sample.offset.constant, min(stride, segments.size, _LINE)
        near = self._footprints[family].intersection(range(start - window + 1, start + window))
        return 2 * len({byte % window for byte in near}) >= window


def _wasteful_request(pattern: AccessPattern, segments: Segments, contiguous: bool) -> Request | None:
    """`contiguous`: along the rows of the group, so that any gaps lie between them."""
    addresses, width = pattern.request(segments.lanes), pattern.sample.width
    if len(set(addresses.values())) < _WASTEFUL:
        return None
    traffic = segments.traffic(_placed(pattern.sample, addresses, segments), width)
    ideal = segments.ideal(len(addresses), width)
    first, second = typical_pair(addresses, farthest=contiguous)
    stride = abs(addresses[second] - addresses[first])
    far = stride >= _FAR and traffic.segments >= _MANY and not contiguous
    if traffic.segments < _WASTEFUL or traffic.moved < (2 if far else _WASTEFUL) * ideal.moved:
        return None
    return Request(traffic, ideal, (first, second), stride, pattern.unknowns(first, second))


def _placed(sample: Sample, request: dict[int, int], segments: Segments) -> dict[int, int]:
    """`request` at the best alignment that it may have."""
    block = segments.lanes * sample.width
    if segments.rule == "in-order" and not any(factor % block for _, factor in sample.offset.terms):
        return request
    lane = min(request, key=request.__getitem__)
    start = request[lane] - (lane % segments.lanes * sample.width if segments.rule == "in-order" else 0)
    return {lane: address - start for lane, address in request.items()}
