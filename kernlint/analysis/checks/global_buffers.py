"""Which global buffers, images and constant tables are worth executing the accesses of.

Most kernels give each work-item an element of its own, and know nothing of their buffers' sizes. This reads
that from the IR, so that such kernels are not executed at all.
"""

from __future__ import annotations

from math import isfinite

from kernlint.analysis.counters import CounterRanges
from kernlint.analysis.id_dependence import GLOBAL_ID, IRREGULAR, LOADED, UNKNOWN_STRIDE, IdDependence
from kernlint.analysis.summary import FROM_MEMORY, Summary, image_buffer, operands
from kernlint.analysis.value_ranges import ValueRanges
from kernlint.ir.emitter import split_constant
from kernlint.ir.nodes import Buffer, Kernel, Value
from kernlint.options import Launch


def aliases_of(kernel: Kernel, launch: Launch) -> dict[Buffer, tuple[Buffer, int]]:
    """Each parameter that is known to overlap an earlier one, with that one and the bytes between them."""
    buffers = {each.name: each.buffer or image_buffer(each) for each in kernel.parameters}
    return {
        buffers[name]: (buffers[first], offset - start)
        for (first, start), *others in launch.aliases
        for name, offset in others
    }


def may_race(summary: Summary, launch: Launch, aliases: dict[Buffer, tuple[Buffer, int]]) -> set[Buffer]:
    """The buffers and images in which two work-items might conflict."""
    users: dict[Buffer, list[Value]] = {}
    for buffer, accesses in summary.by_buffer.items():
        if buffer.space == "global":
            users.setdefault(aliases.get(buffer, (buffer,))[0], []).extend(accesses)
    shared = {first for first, _ in aliases.values()}
    dependence, whole = IdDependence(summary), launch.global_size
    read = summary.dimensions("global_id", "group_id", "local_id")
    dimensions = tuple(each for each in range(3) if whole[each] > 1) if whole else read
    found = set()
    for buffer, accesses in users.items():
        ops = {access.op for access in accesses}
        if ops <= {"load", "image_read"} or ops == {"atomic"}:
            continue
        if buffer in shared or not _is_partitioned(summary, dependence, accesses, dimensions, launch):
            found.add(buffer)
    return found | {buffer for buffer, (first, _) in aliases.items() if first in found}


def _is_partitioned(
    summary: Summary,
    dependence: IdDependence,
    accesses: list[Value],
    dimensions: tuple[int, ...],
    launch: Launch,
) -> bool:
    """Whether each work-item plainly keeps to bytes of its own, or scatters stores where its data says."""
    if not dimensions:
        return not launch.local_size and not summary.with_op("query")
    if accesses[0].op.startswith("image"):
        return all(
            each.op == "image_write" and _writes_own_pixel(dependence, each, dimensions) for each in accesses
        )
    addresses = [split_constant(access.args[0]) for access in accesses]
    if all(access.op == "store" and dependence.origins(access.args[0]) == LOADED for access in accesses):
        return True
    base = addresses[0][0]
    if any(other is not base for other, _ in addresses) or dependence.origins(base) != GLOBAL_ID:
        return False
    if any(value.op == "phi" for value in operands([base])):
        return False
    ends = [start + summary.width(access) for (_, start), access in zip(addresses, accesses, strict=True)]
    span = max(ends) - min(start for _, start in addresses)
    smallest, *others = sorted(dependence.stride(base, dimension) for dimension in dimensions)
    # Rows whose pitch is an argument are apart, unless the pitch is known and so can be checked.
    rows_apart = all(UNKNOWN_STRIDE <= each < IRREGULAR for each in others) and not (
        others and launch.arguments
    )
    return smallest >= span and rows_apart


def _writes_own_pixel(dependence: IdDependence, write: Value, dimensions: tuple[int, ...]) -> bool:
    coordinates = [each for each in write.args[1:4] if each.type.kind == "int"]
    if any(dependence.origins(each) == LOADED for each in coordinates):
        return True
    moving = [each for each in coordinates if dependence.origins(each) == GLOBAL_ID]
    strides = [[dependence.stride(each, dimension) for dimension in dimensions] for each in moving]
    return all(any(row[at] >= 1 and row[at] == sum(row) for row in strides) for at in range(len(dimensions)))


def may_be_overrun(summary: Summary, launch: Launch) -> set[Buffer]:
    """The buffers of which a size or a start is known, and the constant tables that an index may leave."""
    sized = {name for name, _ in (*launch.buffers, *launch.constant_args)}
    stated = {each.args[0].attr for each in summary.with_op("buffer_size")}
    found, ranges = set(), CounterRanges()
    for buffer, accesses in summary.by_buffer.items():
        if buffer.space not in ("global", "constant") or accesses[0].op.startswith("image"):
            continue
        if buffer.kind == "variable":
            size = buffer.type.size or 0
            doubtful = (each for each in accesses if not _stays_inside(summary, ranges, each, size))
            if size and any(_may_leave(summary, access, size) for access in doubtful):
                found.add(buffer)
        elif launch.global_size or buffer.name in sized or buffer in stated:
            found.add(buffer)
    return found


def _stays_inside(summary: Summary, ranges: CounterRanges, access: Value, size: int) -> bool:
    low, high = ranges.of_linear(ranges.linear(access.args[0]))
    return low >= 0 and high + summary.width(access) <= size


def _may_leave(summary: Summary, access: Value, size: int) -> bool:
    """An index from memory counts only if the code itself bounds it."""
    address, low, high = access.args[0], 0.0, 0.0
    unbounded = []
    while address.op == "offset":
        least, most = sorted(end * address.attr for end in ValueRanges(stated_only=True).of(address.args[1]))
        if isfinite(most - least):
            low, high = low + least, high + most
        else:
            unbounded.append(address.args[1])
        address = address.args[0]
    if unbounded:
        return not any(each.op in FROM_MEMORY for each in operands(unbounded))
    return low < 0 or high + summary.width(access) > size
