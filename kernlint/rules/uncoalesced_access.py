"""Neighbouring work-items use global addresses that lie far apart.

Memory is fetched in segments of 32 to 128 bytes, and the accesses of neighbouring work-items merge when they
fall in the same one. The rule reports an access that moves three times the bytes that it would if its
elements lay side by side, or twice where each lies in another cache line. A stride that is an argument, as in
`row * width + column`, is taken to be large, unless it steps through the pixels of a row. If it is small, as
a count of channels is, state it with `--arg`.

It is silent for broadcasts, for indices that follow loaded data, for accesses by a few work-items, for a
stride that an argument gives in bytes, and where the [cost model](tuning.md#the-cost-model) puts the waste at
under 30% of the kernel's time. On GPUs with a cache it is also silent where a work-item uses all of a packed
block, as with the channels of a pixel or a block of quantised numbers, and where the groups all read the same
data.

Let dimension 0 of the ids run along the rows. Interleave the work-items' chunks instead of giving each a run
of its own. Keep each member of a structure in its own array. Where one access has to cross the rows, as in a
transposition, transpose a tile in `__local` memory.

Bad:
```c
// args: --gpu sm_90 --local-size 32,8
__kernel void brighten(__global const float *from, __global float *to, int width)
{
    const int row = get_global_id(0), column = get_global_id(1);
    to[row * width + column] = 1.5f * from[row * width + column];
}
```

Good:
```c
// args: --gpu sm_90 --local-size 32,8
__kernel void brighten(__global const float *from, __global float *to, int width)
{
    const int row = get_global_id(1), column = get_global_id(0);
    to[row * width + column] = 1.5f * from[row * width + column];
}
```
"""

from __future__ import annotations

from collections.abc import Iterable
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from kernlint.analysis.memory.coalescing import Coalescing, Waste
from kernlint.analysis.memory.cost import Costs
from kernlint.analysis.memory.patterns import AccessPattern
from kernlint.analysis.memory.samples import scattered, stride_of
from kernlint.analysis.symbolic.expressions import GRID
from kernlint.hw.segments import IN_ORDER_WIDTHS, Segments, segments_of
from kernlint.ir.places import place, trail
from kernlint.ir.types import Record, Vector
from kernlint.result import Related, Size3
from kernlint.rules.base import Finding, KernelContext, Rule, costliest_with_repeats
from kernlint.rules.shared.gains import cost_on, is_too_long
from kernlint.rules.shared.naming import VERBS, assuming, work_item_pair
from kernlint.wording import counted, listed

if TYPE_CHECKING:
    from kernlint.cost.kernel import KernelCost

_REAL_SHARE = 0.3  # of the time
_LARGEST_RECORD = 256  # bytes
_MOST_NAMED = 3
_NARROW_ITEMS, _NARROW_BYTES = 8, 32  # wider rows share their segments with the next group well enough
_TILE = "transpose a tile in `__local` memory, so that reads and writes both run along rows"
_INTERLEAVE = (
    "interleave the work-items' chunks, as in `i * get_global_size(0) + get_global_id(0)`; "
    "if each needs a row of its own, transpose the data or let a whole group share each row"
)


class _Remedy(NamedTuple):
    help: str
    related: tuple[Related, ...] = ()


def check_kernel(context: KernelContext) -> Iterable[Finding]:
    gpus: dict[Segments, list[str]] = {}
    for target in context.targets:
        gpus.setdefault(segments_of(target.gpu), []).append(target.name)
    if not context.kernel.analysed or not gpus:
        return ()
    widest = 0 if any(each.rule == "in-order" for each in gpus) else inf
    suspects = scattered(
        context.facts, "global", context.local_size, max(each.lanes for each in gpus), widest
    )
    # A kernel that reads local ids, but not that of dimension 0, has none of the usual shapes.
    shape_is_unusual = 0 not in (context.facts.summary.dimensions("local_id") or (0,))
    if not suspects or (context.local_size is None and shape_is_unusual):
        return ()
    wave = max(target.gpu.wave for target in context.targets)
    launch = context.launch._replace(local_size=context.local_size)
    return _findings(context, Coalescing(context.facts, suspects, launch, wave), gpus)


def _findings(context: KernelContext, analysis: Coalescing, gpus: dict[Segments, list[str]]) -> list[Finding]:
    found: dict[AccessPattern, tuple[list[Waste], _Remedy]] = {}
    for segments in gpus:
        curable = [
            (each, remedy) for each in analysis.on(segments) if (remedy := _remedy(context, analysis, each))
        ]
        worth_curing = _worth_curing(context, gpus[segments], [waste for waste, _ in curable])
        for waste, remedy in curable:
            if waste in worth_curing:
                found.setdefault(waste.pattern, ([], remedy))[0].append(waste)
    assumption = assuming(context, analysis.size) if analysis.size[1] > 1 else ""
    findings = []
    for same, remedy in sorted(found.values(), key=lambda each: -max(waste.cost for waste in each[0])):
        access = same[0].pattern.sample.access
        names = tuple(name for waste in same for name in gpus[waste.segments])
        message = f"{_figures(same, gpus)}: {_witness(same[0], analysis.size)}{assumption}"
        findings.append(
            Finding(message, place(access), remedy.help, names, (*trail(access), *remedy.related))
        )
    return costliest_with_repeats(findings)


def _worth_curing(context: KernelContext, gpus: list[str], wastes: list[Waste]) -> list[Waste]:
    """The cost model decides where it can. The rough count comes first, since it is far cheaper."""
    if not wastes or not context.facts.get(Costs).matters(sum(waste.cost for waste in wastes)):
        return []
    target = next(target for target in context.targets if target.name in gpus)
    if is_too_long(target):  # one access is then hardly a real share
        return []
    cost = cost_on(context, target)
    if cost is None:
        return [each for each in wastes if not (_is_short(each) and each.pattern.sample.access.op == "load")]
    wastes = [waste for waste in wastes if not _is_served_by_cache(cost, waste)]
    excess = {
        each.pattern.sample.access: (each.request.traffic.moved - each.request.ideal.moved)
        * cost.work.lanes
        / each.segments.lanes
        for each in wastes
    }
    return wastes if wastes and cost.share_of_waste(excess) >= _REAL_SHARE else []


def _is_served_by_cache(cost: KernelCost, waste: Waste) -> bool:
    """So is data that all groups read, and a packed block that one work-item uses in full.

    Such a block is a unit of a format, which cannot change. A run of plain numbers can be interleaved.
    """
    access, buffer, _, width, *_ = waste.pattern.sample
    is_packed = width < 4 or isinstance(buffer.type, Record)
    if _is_short(waste) and is_packed and cost.uses_what_it_fetches(access):
        return True
    return _has_cache(waste) and waste.request.unknowns is None and cost.is_shared_between_groups(access)


def _has_cache(waste: Waste) -> bool:
    return waste.segments.rule == "segments" and not waste.contiguous


def _is_short(waste: Waste) -> bool:
    return _has_cache(waste) and waste.request.unknowns is None and waste.request.stride <= _LARGEST_RECORD


def _figures(same: list[Waste], gpus: dict[Segments, list[str]]) -> str:
    counts: dict[tuple[int, int], list[str]] = {}
    for _, segments, request, *_ in same:
        counts.setdefault((request.traffic.segments, request.ideal.segments), []).extend(gpus[segments])
    ((touched, ideal), names), *others = counts.items()
    access, buffer, *_ = same[0].pattern.sample
    most = "" if same[0].request.unknowns is None else "up to "
    return (
        f"neighbouring work-items {VERBS[access.op]} {most}{touched} segments of `{buffer.name}` "
        f"on {listed(names)}, where a coalesced access needs {ideal}"
    ) + "".join(f"; {touched} against {ideal} on {listed(names)}" for (touched, ideal), names in others)


def _witness(waste: Waste, size: Size3) -> str:
    request = waste.request
    lanes = work_item_pair(size, *request.lanes)
    if request.unknowns is not None:
        names = ("the global size" if each.sources == GRID else f"`{each.name}`" for each in request.unknowns)
        inputs = listed(list(dict.fromkeys(names))[:_MOST_NAMED])
        return f"the distance between {lanes} depends on {inputs or 'a loaded size'}"
    if request.stride == waste.pattern.sample.width:
        return f"{lanes} use neighbouring elements, but not in a way that this GPU can merge"
    return f"{lanes} are {counted(request.stride, 'byte')} apart"


def _remedy(context: KernelContext, analysis: Coalescing, waste: Waste) -> _Remedy | None:
    """`None` where there may be nothing to gain."""
    access, buffer, *_ = waste.pattern.sample
    if waste.contiguous:
        return _for_rows(context, analysis, waste)
    if (row := analysis.better_dimension(access)) is not None:
        return _for_axes(analysis, row)
    if analysis.steps_by_byte_stride(waste):
        return None
    if waste.pattern.transposes:
        return _Remedy(f"{_TILE}, or number the work-items along the rows of `{buffer.name}`")
    return None if analysis.may_be_harmless(waste) else _for_stride(waste)


def _for_axes(analysis: Coalescing, row: int) -> _Remedy:
    if other := analysis.harmed_by_swap(row):
        note = Related(place(other), "this access is coalesced, and swapping the ids would make it strided")
        return _Remedy(f"{_TILE}; swapping the ids would only move the cost", (note,))
    swap = f"swap the axes, so that dimension {analysis.along} runs along a row and {row} picks the row"
    return _Remedy(f"make the groups wide in dimension {row}, or {swap}" if row < analysis.along else swap)


def _for_rows(context: KernelContext, analysis: Coalescing, waste: Waste) -> _Remedy | None:
    """For an access that is contiguous along the rows of its group."""
    access, _, _, width, *_ = waste.pattern.sample
    rule, _, lanes = waste.segments
    side = analysis.size[analysis.along]
    if side < lanes and stride_of(context.facts, access, analysis.along):
        narrow = rule == "in-order" or (side < _NARROW_ITEMS and side * width < _NARROW_BYTES)
        return _Remedy(f"use groups whose rows have at least {lanes} work-items") if narrow else None
    if rule != "in-order":
        return None
    if width not in IN_ORDER_WIDTHS:
        return _Remedy("read or write 4, 8 or 16 bytes in each work-item, with a vector type if need be")
    return _Remedy(
        f"let work-item `k` use element `k` of an aligned block of {lanes}, "
        "and shift or reorder the elements in `__local` memory"
    )


def _for_stride(waste: Waste) -> _Remedy:
    _, buffer, _, width, *_ = waste.pattern.sample
    stride = waste.request.stride
    walked = [loop for loop, step in waste.pattern.walks.items() if abs(step) < stride]
    if isinstance(buffer.type, Record | Vector) and width < stride == buffer.type.size:
        part = "member" if isinstance(buffer.type, Record) else "component"
        help = f"split `{buffer.name}` into one array for each {part} (a structure of arrays)"
        return _Remedy(help + (", with the work-item as the last index" if walked else ""))
    if waste.segments.rule != "segments" and stride in IN_ORDER_WIDTHS:
        return _Remedy(
            f"move each work-item's {stride} bytes as one vector, or keep one array for each field"
        )
    if walked:
        note = Related(place(walked[-1]), "each work-item walks through its own chunk in this loop")
        return _Remedy(_INTERLEAVE, (note,))
    unless = "" if waste.request.unknowns is None else "unless the stride is one or two elements, "
    return _Remedy(
        f"{unless}lay `{buffer.name}` out so that neighbouring work-items use neighbouring elements, "
        "with one array for each field (a structure of arrays)"
    )


RULE = Rule("uncoalesced-access", "Access patterns", "note", __doc__, check_kernel, once_per_kernel=True)
