"""What kinds of instructions a kernel has, as inputs of the learned correction.

These are plain counts. Trees need no scaling, and find for themselves where a count starts to matter.
"""

from __future__ import annotations

from collections import Counter

from kernlint.estimate.backend.operations import BROADCAST, HOISTED, LOAD, MASK, SCALAR
from kernlint.estimate.backend.schedule import Schedule
from kernlint.ir.nodes import Value

_KINDS = {
    "branches": "if",
    "barriers": "barrier",
    "atomics": "atomic",
    "collectives": "collective",
    "queries": "query",
    "stores": "store image_write",
    "selects": "select min max",
    "conversions": "convert",
    "products": "mul",
    "bit_operations": "and or xor shl shr",
    "divisions": "div rem",
    "math": "math",
    "offsets": "offset",
    "phis": "phi",
}


def instruction_mix(schedule: Schedule) -> dict[str, float]:
    ops = Counter([op.source.op for op in schedule.order])
    total = max(1, len(schedule.order))
    values = [op.source for op in schedule.results if isinstance(op.source, Value)]
    types = Counter([value.type for value in values])
    loads = [op for op in schedule.order if op.kind == LOAD]
    spaces = Counter([op.space for op in loads if op.bank <= BROADCAST])
    loops, live = schedule.selection.loops, schedule.live
    library = [op for op in schedule.order if op.temporaries]

    def share(kind: str, size: int) -> float:
        return sum(count for type, count in types.items() if type.kind == kind and type.size == size) / total

    return {name: sum(ops[op] for op in names.split()) for name, names in _KINDS.items()} | {
        "operations": len(schedule.order),
        "half_share": share("float", 2),
        "float_share": share("float", 4),
        "double_share": share("float", 8),
        "narrow_share": share("int", 1) + share("int", 2),
        "long_share": share("int", 8),
        "global_loads": spaces["global"] + spaces["constant"] + spaces["generic"],
        "shared_loads": spaces["local"],
        "private_loads": spaces["private"],
        "texel_loads": spaces[None],
        "scalar_loads": len(loads) - spaces.total(),
        "vector_loads": sum(bool(op.parts) for op in loads),
        "loads_in_loops": sum(op.depth > 0 for op in loads),
        "loops": len(loops),
        "innermost_loops": sum(span.innermost for span in loops),
        "loop_depth": max((op.depth for op in schedule.order), default=0),
        "arguments": len(schedule.selection.arguments),
        "id_dimensions": len({value.attr for value in values if value.op in ("local_id", "global_id")}),
        "library_calls": len(library),
        "largest_library_call": max((op.temporaries for op in library), default=0) / 4,
        "long_divisions": sum(op.size == 8 and op.source.op != "math" for op in library),
        "hoisted": max(live[HOISTED], default=0) / 4,
        "scalars": max(live[SCALAR], default=0) / 4,
        "masks": max(live[MASK], default=0) / 4,
    }
