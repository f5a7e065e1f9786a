"""Work-items of one wave use different words in the same bank of `__local` memory.

Successive 4-byte words lie in successive banks, 32 on most GPUs and 16 on some. A bank serves one word at a
time, so a wave that reads a column of a 32x32 tile takes 32 passes instead of one. Work-items that read the
same word share it, and neighbouring 8- or 16-byte elements do not conflict, except on NVIDIA's compute
capability 1.x.

The rule is silent where local memory is emulated or its banks are not published, where the index follows
loaded data or an unknown pitch, where a compiler can merge neighbouring accesses into one without a conflict,
and where the extra passes are a negligible part of the kernel.

The padding that it advises has been checked: it removes the conflict on every chosen GPU, slows no other
access to the array, and fits local memory. If no padding works, it suggests a skewed or swizzled index, or
another layout.

Bad:
```c
// args: --gpu sm_90 --local-size 32,8
__kernel void transpose(__global const float *from, __global float *to, int side)
{
    __local float tile[32][32];
    const int x = get_local_id(0), left = get_group_id(0) * 32, top = get_group_id(1) * 32;
    for (int y = get_local_id(1); y < 32; y += 8)
        tile[y][x] = from[(top + y) * side + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int y = get_local_id(1); y < 32; y += 8)
        to[(left + y) * side + top + x] = tile[x][y];
}
```

Good:
```c
// args: --gpu sm_90 --local-size 32,8
__kernel void transpose(__global const float *from, __global float *to, int side)
{
    __local float tile[32][33];
    const int x = get_local_id(0), left = get_group_id(0) * 32, top = get_group_id(1) * 32;
    for (int y = get_local_id(1); y < 32; y += 8)
        tile[y][x] = from[(top + y) * side + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int y = get_local_id(1); y < 32; y += 8)
        to[(left + y) * side + top + x] = tile[x][y];
}
```
"""

from __future__ import annotations

from collections.abc import Iterator
from math import inf

from kernlint.analysis.launch import likely_size
from kernlint.analysis.memory.bank_conflicts import CostlyConflict, costly_conflicts, uses_in
from kernlint.analysis.memory.cost import Costs
from kernlint.analysis.memory.layouts import Layout, LayoutSearch
from kernlint.analysis.memory.samples import buffers_behind, sample, scattered
from kernlint.analysis.symbolic.trace import Setup
from kernlint.estimate.demand import local_reserve
from kernlint.hw.banks import WIDEST, Banks, banks_of
from kernlint.ir.nodes import Buffer, Value
from kernlint.ir.places import place, trail
from kernlint.ir.types import Record, Vector
from kernlint.result import Related, Size3
from kernlint.rules.base import Finding, KernelContext, Rule, costliest_with_repeats
from kernlint.rules.shared.naming import VERBS, assuming, element, work_item_pair
from kernlint.rules.shared.resources import buffer_place
from kernlint.wording import listed

_LANES = 256
_MOST_ARRAYS = 4  # of one kernel, for which a layout is sought


def check_kernel(context: KernelContext) -> Iterator[Finding]:
    if not context.kernel.analysed or not context.facts.summary.accesses["local"]:
        return
    gpus: dict[Banks, list[str]] = {}
    for target in context.targets:
        if banks := banks_of(target.gpu):
            gpus.setdefault(banks, []).append(target.name)
    lanes = max((banks.lanes for banks in gpus), default=0)
    widest = 0 if any(banks.words_only for banks in gpus) else WIDEST
    suspects = scattered(context.facts, "local", context.local_size, lanes, widest) if gpus else []
    if suspects and (size := context.local_size or context.facts.get(likely_size)):
        yield from _findings(context, suspects, gpus, size)


def _findings(
    context: KernelContext, suspects: list[Value], gpus: dict[Banks, list[str]], size: Size3
) -> Iterator[Finding]:
    wave = max(target.gpu.wave for target in context.targets)
    found = sample(context.facts, buffers_behind(suspects), Setup(size, context.launch, wave, lanes=_LANES))
    costs = context.facts.get(Costs)
    uses = {buffer: uses_in(samples, costs) for buffer, samples in found.by_buffer.items()}
    for banks, names in gpus.items():
        arrays = []
        for buffer, samples in found.by_buffer.items():
            conflicts = costly_conflicts(banks, uses[buffer], samples)
            if certain := [each for each in conflicts if context.local_size or _in_one_row(each, size)]:
                arrays.append(certain)
        if not costs.matters(sum(conflict.cost for array in arrays for conflict in array)):
            continue
        leads, repeats = [], []
        for array in sorted(arrays, key=lambda each: -each[0].cost)[:_MOST_ARRAYS]:
            buffer = array[0].sample.buffer
            search = LayoutSearch(array[0], uses[buffer], gpus, _room(context, buffer))
            help = _advice(search, gpus, not found.rigid.isdisjoint((buffer, None)), found.complete)
            lead, *others = (
                _finding(context, each, banks, names, size)._replace(help=help) for each in array
            )
            leads.append(lead)
            repeats += others
        yield from costliest_with_repeats(leads + repeats)


def _in_one_row(found: CostlyConflict, size: Size3) -> bool:
    """A conflict between rows may be due to the shape that was guessed."""
    rows = [lane // size[0] for lane in found.conflict.lanes]
    return len(set(rows)) < len(rows)


def _room(context: KernelContext, buffer: Buffer) -> float:
    """The share by which `buffer` may grow on every GPU, where that is known."""
    room = inf
    for target in context.targets:
        local, gpu = target.usage.local, target.gpu
        own = dict(local.allocations).get(buffer)
        if own and local.total_bytes:
            free = gpu.local_per_group - local_reserve(context.kernel, gpu) - local.total_bytes
            room = min(room, free / own)
    return max(room, 0)


def _finding(
    context: KernelContext, found: CostlyConflict, banks: Banks, names: list[str], size: Size3
) -> Finding:
    access, buffer, offset, width, *_ = found.sample
    first, second = found.conflict.lanes[:2]
    if offset.terms:
        distance = abs(offset.known(second) - offset.known(first))
        elements = f"elements of `{buffer.name}` that lie {distance} bytes apart"
    else:
        elements = " and ".join(element(buffer, offset.known(lane), width) for lane in (first, second))
    message = (
        f"{found.conflict.degree}-way conflict on the {banks.number} banks of {listed(names)}: "
        f"{work_item_pair(size, first, second)} {VERBS[access.op]} {elements}, in the same bank"
    )
    declared = Related(buffer_place(context, buffer), f"`{buffer.name}` is declared here")
    return Finding(
        message + assuming(context, size), place(access), None, tuple(names), (*trail(access), declared)
    )


def _advice(search: LayoutSearch, gpus: dict[Banks, list[str]], rigid: bool, complete: bool) -> str:
    """`rigid`: other code relies on the layout. `complete`: every access to the array was examined."""
    general = _general_advice(search, any(banks.words_only for banks in gpus))
    if rigid:
        return f"{general}; padding would not suit the copy or call that is given the array"
    if search.is_tree():
        other = search.skew_or_swizzle()
        return f"{general}; or {_describe(search, other)}" if other else general
    if padding := search.padding():
        effect = "removes the conflict and slows no other access" if complete else "removes the conflict"
        return f"{_describe(search, padding)}; that {effect}"
    parts = []
    if search.padding(ignore_room=True):
        parts.append("padding would overflow local memory")
    elif search.paddings:
        parts.append("no padding removes it without slowing another access")
    other = search.skew_or_swizzle()
    parts.append(f"{_describe(search, other)}, which removes the conflict" if other else general)
    if tradeoff := search.tradeoff():
        cost = f"a {tradeoff.degree}-way conflict at line {place(tradeoff.access).line}"
        parts.append(f"or {_describe(search, tradeoff.layout)}, which trades it for {cost}")
    return "; ".join(parts)


def _describe(search: LayoutSearch, layout: Layout) -> str:
    buffer, (kind, row, pad, size, dimension) = search.buffer, layout
    if kind == "declared rows":
        counts = [
            count and count + (at == dimension) * pad * count // row for at, count in enumerate(search.counts)
        ]
        shape = "".join(f"[{count or '...'}]" for count in counts)
        return f"declare it as `{buffer.name}{shape}`"
    if kind == "structures":
        return f"add {pad} bytes of padding to the structure in `{buffer.name}`"
    if kind == "swizzle":
        column = f"x ^ (y % {row // size})"
        index = f"[y * {row // size} + ({column})]" if dimension is None else f"[y][{column}]"
        return f"use `{buffer.name}{index}` for row `y` and column `x` in every access"
    moved = f"i + i / {row // size}" + (f" * {pad // size}" if pad > size else "")
    total = None if buffer.kind == "parameter" else buffer.type.size
    room = (
        f"{(total + -(-total // row) * pad) // size} elements"
        if total
        else f"{pad} more bytes for every {row}"
    )
    if kind == "skew":
        return f"index `{buffer.name}` with `{moved}` for every `i`, and give it {room}"
    return (
        f"put the rows of `{buffer.name}` {(row + pad) // size} elements apart instead of {row // size}, "
        f"so that element `i` moves to `{moved}`, and give it {room}"
    )


def _general_advice(search: LayoutSearch, words_only: bool) -> str:
    name, type = search.buffer.name, search.element
    if search.is_tree():
        return "keep the working elements together: let work-item `i` combine `i` and `i + s`, and halve `s`"
    if isinstance(type, Record):
        return f"split `{name}` into one array for each member"
    if isinstance(type, Vector) and search.stride == type.size:
        return f"split `{name}` into several arrays of narrower elements than `{type.name}`"
    if search.conflict.sample.width != 4 and words_only:
        return "let each work-item use a 4-byte word of its own, next to its neighbour's"
    return "index it so that neighbouring work-items use neighbouring elements"


RULE = Rule("bank-conflict", "Access patterns", "note", __doc__, check_kernel, once_per_kernel=True)
