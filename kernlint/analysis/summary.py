"""An index of one kernel: its instructions by operation, its memory accesses, its branches and its loops.

One walk makes it. The other analyses look here first, and skip a kernel that has nothing for them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from weakref import WeakKeyDictionary

from kernlint.ir.nodes import READS, Buffer, If, Jump, Kernel, Loop, Parameter, Value, walk
from kernlint.ir.pointers import buffers_of
from kernlint.ir.types import Array, Record

ACCESSES = frozenset({"load", "store", "atomic"})
GROUP_FUNCTIONS = frozenset({"barrier", "collective", "async_copy", "wait"})
FROM_MEMORY = READS | {"atomic", "collective"}  # results that do not follow from the operands

_IMAGE_BUFFERS: WeakKeyDictionary[Parameter, Buffer] = WeakKeyDictionary()


class Summary:
    """All lists are in program order. `accesses` has the loads, stores and atomics of each address space."""

    def __init__(self, kernel: Kernel) -> None:
        self.instructions: list[Value] = []
        self.phis: list[Value] = []
        self.branches: list[If] = []
        self.loops: list[Loop] = []
        self.accesses: defaultdict[str | None, list[Value]] = defaultdict(list)
        self._by_op: defaultdict[str, list[Value]] = defaultdict(list)
        for item in walk(kernel.body):
            if isinstance(item, Value):
                self.instructions.append(item)
                self._by_op[item.op].append(item)
                if item.op in ACCESSES:
                    self.accesses[item.args[0].type.space].append(item)
            elif not isinstance(item, Jump):
                self.phis += item.results
                if isinstance(item, If):
                    self.branches.append(item)
                elif isinstance(item, Loop):
                    self.loops.append(item)
                    self.phis += item.carried

    def with_op(self, *ops: str) -> list[Value]:
        """The instructions with the first operation, then those with the second, and so on."""
        return [value for op in ops for value in self._by_op[op]]

    def dimensions(self, *ops: str) -> tuple[int, ...]:
        """The dimensions that the kernel passes to these work-item functions."""
        return tuple(sorted({value.attr for value in self.with_op(*ops) if value.attr in range(3)}))

    @cached_property
    def rank(self) -> int:
        """The number of dimensions of the launch, to judge by the ids that the kernel reads."""
        return max(self.dimensions("local_id", "global_id"), default=0) + 1

    @cached_property
    def uses_sub_groups(self) -> bool:
        return any("sub_group" in value.attr for value in self.with_op("query", "collective", "barrier"))

    @property
    def synchronises(self) -> bool:
        return bool(self.accesses["local"] or self.with_op(*GROUP_FUNCTIONS))

    @property
    def group_queries(self) -> list[Value]:
        """The instructions whose results depend on how the launch is cut into groups."""
        queries = [value for value in self.with_op("query") if "local" in value.attr or "group" in value.attr]
        return [*self.with_op("local_id", "local_size", "group_id", "num_groups", "collective"), *queries]

    @property
    def ignores_groups(self) -> bool:
        """Whether the kernel does the same at any group size."""
        return not (self.group_queries or self.synchronises)

    @cached_property
    def stores_by_statement(self) -> dict[object, list[Value]]:
        """By origin and frame. One assignment of a struct or a swizzle is several stores."""
        stores: dict[object, list[Value]] = {}
        for store in self._by_op["store"]:
            stores.setdefault((store.origin, store.frame), []).append(store)
        return stores

    @cached_property
    def by_buffer(self) -> dict[Buffer, list[Value]]:
        """The accesses that may touch each buffer or image."""
        found: dict[Buffer, list[Value]] = {}
        for accesses in self.accesses.values():
            for access in accesses:
                for buffer in filter(None, buffers_of(access.args[0])):
                    found.setdefault(buffer, []).append(access)
        for access in self.with_op("image_read", "image_write"):
            if access.args[0].op == "param":
                found.setdefault(image_buffer(access.args[0].attr), []).append(access)
        return found

    def extent(self, access: Value) -> tuple[int, int]:
        """The offset and the number of the bytes that one work-item moves; no bytes for an unknown type.

        Of a structure, compilers load only the members that are used.
        """
        if access.op == "atomic":
            return 0, access.type.size or 0
        size = access.attr.element.size or 0
        used = self._used_elements.get(access) if _loads_structure(access) else None
        return (
            (min(used) * size, (max(used) - min(used) + 1) * size) if used else (0, size * access.attr.count)
        )

    def width(self, access: Value) -> int:
        return self.extent(access)[1]

    @cached_property
    def _used_elements(self) -> dict[Value, list[int]]:
        used: dict[Value, list[int]] = {}
        for part in self._by_op["part"]:
            used.setdefault(part.args[0], []).append(part.attr)
        return used


def image_buffer(image: Parameter) -> Buffer:
    """A buffer that stands for an image, so that its pixels can be checked like elements."""
    if image not in _IMAGE_BUFFERS:
        _IMAGE_BUFFERS[image] = Buffer(image.name, "global", image.type, 1, image.declarator, "parameter")
    return _IMAGE_BUFFERS[image]


def operands(roots: Iterable[Value], stop_at: Collection[str] = FROM_MEMORY) -> Iterator[Value]:
    """`roots` and the values that they are computed from, as far back as the operations in `stop_at`."""
    pending = list(dict.fromkeys(roots))
    seen = set(pending)
    for value in pending:
        yield value
        if value.op not in stop_at:
            fresh = [arg for arg in value.args if arg not in seen]
            seen.update(fresh)
            pending += fresh


def _loads_structure(access: Value) -> bool:
    if access.op != "load" or access.attr.count == 1:
        return False
    types = [buffer.type for buffer in buffers_of(access.args[0]) if buffer]
    while types and isinstance(types[0], Array):
        types[0] = types[0].element
    return bool(types) and isinstance(types[0], Record)
