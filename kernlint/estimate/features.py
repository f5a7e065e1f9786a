"""The inputs of the register models.

The schedule gives the least number of registers that a kernel needs. Compilers use more to hide latency, as
long as that costs no occupancy. The *budget* is the largest count that keeps the same occupancy. Most
features are logarithms of ratios, so a coefficient of 0.5 means that the compiler goes half the way.
"""

from __future__ import annotations

from collections.abc import Callable
from math import log

from kernlint.estimate.backend.operations import MASK, PURE, SCALAR, Op
from kernlint.estimate.backend.schedule import Schedule
from kernlint.estimate.calls import Calls
from kernlint.estimate.compilers import Compiler
from kernlint.estimate.profile import Profile
from kernlint.ir.nodes import Value

Features = dict[str, float]

_TYPICAL_WORDS = 32
_LONG_KERNEL = 1000  # operations: enough to find a use for every register

_ID_GPRS = 2  # the local and group ids arrive in the first two


def vector_features(
    profile: Profile, compiler: Compiler, array_words: int, budget_for: Callable[[int], int]
) -> Features:
    """`array_words` are those of the private arrays that stay in registers."""
    arrays = array_words * compiler.array_share
    fixed = compiler.reserved + arrays
    need = profile.needed + fixed
    budget = max(need, budget_for(int(need) + 1))
    eager = max(need, profile.eager + fixed)
    loads = profile.with_early_loads(compiler.run_time_copies) + fixed
    used = min(max(eager, loads), budget)
    load_statistics = profile.load_statistics
    streams, strided = load_statistics.streams, load_statistics.strided
    spare = max(0.0, log(_TYPICAL_WORDS / used))
    return {
        "constant": 1.0,
        "needed": log(need),
        "large": max(0.0, log(need / _TYPICAL_WORDS)),
        "size": log(1 + profile.operations),
        "overlap": log(min(eager, budget) / need),
        "loads": log(min(loads, budget) / need),
        "spare": spare,
        "spare_by_size": spare * log(1 + profile.operations),
        "spare_when_unrolled": spare if load_statistics.streams else 0.0,
        "spare_budget_when_long": log(budget / used) * min(1, profile.operations / _LONG_KERNEL),
        "loaded": log(1 + min(64, load_statistics.loaded) / need),
        "local_loads": log(1 + min(8, load_statistics.local) / need),
        "image_loads": log(1 + min(64, load_statistics.texels) / need),
        "uniform_loads": log(1 + min(8, load_statistics.uniform) / need),
        "global_stream": log(1 + 8 * ("global" in load_statistics.streamed) / need),
        "local_stream": log(1 + 8 * ("local" in load_statistics.streamed) / need),
        "long_integers": log(1 + min(64, load_statistics.long_integers / 2) / need),
        "addresses": log(1 + min(8, load_statistics.addresses / 2) / need),
        "has_loop": log(1 + 4 * bool(profile.schedule.selection.loops) / need),
        "loop_pointers": log(1 + load_statistics.loop_pointers / need),
        "carried_share": profile.carried / need,
        "broadcast_share": profile.broadcast / need,
        "array_share": arrays / need,
        "loop_constants": log(1 + load_statistics.loop_constants / need),
        "library_overlap": log(1 + min(4, profile.mix["library_calls"]) * profile.temporaries / need),
        "sub_groups": log(1 + 4 * bool(profile.mix["collectives"]) / need),
        "ids": log(1 + profile.mix["id_dimensions"] / need),
        "queries": log(1 + min(4, profile.mix["queries"]) / need),
        "strided_loads": log(1 + min(24, 3 * max((each.loaded for each in strided), default=0)) / need),
        "spare_when_strided": spare if strided else 0.0,
        "half_eager": log(min((eager + need) / 2, budget) / need),
        "past_budget": log(max(1, min(eager, 2 * budget) / budget)),
        "spare_budget": log(budget / used),
        "overlap_by_size": log(min(eager, budget) / need) * log(1 + profile.operations) / 5,
        "branches_share": min(1, 10 * profile.mix["branches"] / max(1, profile.operations)),
        "stream_addresses": log(1 + min(16, max((each.addresses for each in streams), default=0) * 6) / need),
        "budget": budget,
        "budget_room": log(budget / need),
        "eager_room": log(eager / need),
        "load_room": log(loads / need),
        "peak_temporaries": profile.temporaries,
        "most_loaded": load_statistics.loaded,
        "most_addresses": load_statistics.addresses,
        "streams": len(streams),
        "stream_words": max((stream.loaded for stream in streams), default=0),
        "stream_copies": max((stream.copies for stream in streams), default=0),
        "stream_room": max((stream.room for stream in streams), default=0),
        "stream_depth": max((stream.depth for stream in streams), default=0),
        "stream_reach": max((stream.loaded * stream.room for stream in streams), default=0),
        "stream_stores": sum(stream.stores for stream in streams),
    }


def call_features(profile: Profile, calls: Calls) -> Features:
    """The peaks in the kernel and in its callees, as shares of the peak with everything inlined.

    The variables that cross a call are in memory, though the schedule has them in registers.
    """
    shared = sum(variable.type.size or 0 for variable in calls.shared) / 4
    peaks, lower_peak = [0.0, 0.0], 0.0
    if calls.frames:
        for op, words in zip(profile.schedule.order, profile.by_step, strict=False):
            if words > lower_peak:
                is_inside = id(op.source.frame) in calls.frames
                peaks[is_inside] = max(peaks[is_inside], words)
                lower_peak = min(peaks)
    caller, callee = (max(words / 2, words - shared) / max(1, profile.needed) for words in peaks)
    return {
        "has_calls": bool(calls.frames),
        "caller_share": caller,
        "callee_share": callee,
        "shared_words": shared,
        "helper_size": calls.pressure,
    }


def scalar_features(profile: Profile) -> Features:
    """AMD's SGPRs hold the arguments, uniform integers, masks, and eight words for each image in use."""
    live, selection = profile.schedule.live, profile.schedule.selection
    sources = (op.source for op in selection.arguments)
    images = sum(isinstance(source, Value) and source.type.kind == "handle" for source in sources)
    return {
        "constant": 1.0,
        "scalars": log(8 + (max(live[SCALAR]) + sum(op.size for op in selection.arguments)) / 4),
        "masks": log(1 + max(live[MASK]) / 4),
        "images": log(1 + images),
        "loops": log(1 + len(selection.loops)),
        "size": log(1 + profile.operations),
    }


def terascale_features(schedule: Schedule, array_words: int) -> Features:
    """A GPR has four channels, and most values are tied to one, so the fullest channel decides the count.

    An indexed array takes the X channel of one GPR for each element, after those of the ids.
    """
    from kernlint.estimate.backend.vliw import live_by_channel  # no default GPU needs this scheduler
    from kernlint.estimate.backend.vliw_selection import VliwSelection

    steps = live_by_channel(VliwSelection(schedule).blocks)
    indexed = array_words and array_words + _ID_GPRS
    packed = (indexed + max(map(sum, steps))) / 4
    crowded = max(max(x + indexed, y, z, w) for x, y, z, w, _ in steps)
    return {
        "constant": 1.0,
        "crowded": log(max(_ID_GPRS, crowded, packed)),
        "packed": log(1 + packed),
        "size": log(1 + len(steps)),
        "narrow_vectors": any(map(_moves_narrow_vector, schedule.order)),
        "library": any(op.temporaries and op.source.op == "math" for op in schedule.order),
        "indexed": indexed,
        "scheduled": crowded + 1,
    }


def _moves_narrow_vector(op: Op) -> bool:
    """LLVM puts vectors of bytes and shorts together in a stack of indexed GPRs."""
    value = op.source
    if op.kind == PURE or not isinstance(value, Value) or value.op not in ("load", "store"):
        return False
    return bool(value.attr.element.align < 4 and value.attr.count > 1)
