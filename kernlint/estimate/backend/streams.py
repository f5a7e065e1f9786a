"""The loops that a compiler can unroll in part, so that the loads of several trips go out together."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.estimate.backend.operations import BROADCAST, EFFECT, FENCE, LOAD
from kernlint.estimate.backend.schedule import Schedule
from kernlint.ir.emitter import split_constant
from kernlint.ir.loops import InductionVariables, constant_step, count_trips, exit_tests
from kernlint.ir.nodes import Loop

_PARTLY_UNROLLED = 200  # the instructions that the copies of one trip may come to
_MOST_ASKED = 32
_STRAIGHT_LOOP_FENCES = 4  # those of a loop whose body has no branch
_PAST_BRANCHES = 0.6  # the share of loads that still go out together when it has


class Stream(NamedTuple):
    loop: Loop
    steps: slice
    loaded: float  # the words that each further copy of a trip loads early
    spaces: set[str | None]  # those that the lanes load from
    copies: int  # how many trips run as one; 0 if its length is unknown, so that the compiler decides
    room: int  # the most copies that its size allows
    depth: int  # the loops that are open in its body
    stores: bool  # whether it stores, which keeps later loads from going out early
    strided: bool  # its step is known only at run time, which stops all but NVIDIA's compiler
    addresses: int  # the 64-bit addresses that one trip computes


def find_streams(schedule: Schedule) -> Iterator[Stream]:
    for span in schedule.selection.loops:
        steps_evenly = span.innermost and _is_counted(span.loop)
        if not (steps_evenly or (span.innermost and _strides(span.loop))):
            continue
        steps = slice(span.after.first, span.before.first)
        ops = schedule.order[steps]
        fences = [op.source.op for op in ops if op.kind == FENCE]
        if "barrier" not in fences:
            loads = [op for op in ops if op.kind == LOAD]
            loaded = sum(op.size + sum(part.size for part in op.parts) for op in loads) / 4
            yield Stream(
                span.loop,
                steps,
                loaded if len(fences) <= _STRAIGHT_LOOP_FENCES else loaded * _PAST_BRANCHES,
                {op.space for op in loads if op.bank <= BROADCAST},
                _copies(span.loop) if loaded else 1,
                _MOST_ASKED if span.loop.unroll else max(1, _PARTLY_UNROLLED // len(ops)),
                span.after.depth + 1,
                any(op.kind == EFFECT for op in ops),
                not steps_evenly,
                sum(op.source.op == "offset" and op.size == 8 for op in ops),
            )


def _is_counted(loop: Loop) -> bool:
    """Whether its only exit compares a counter that has a constant step."""
    tests = exit_tests(loop)
    if len(loop.exits) != 1 or not tests or loop.unroll == 1:
        return False
    counters = set(filter(constant_step, loop.carried))
    compared = (arg.args[0] if arg.op == "convert" else arg for arg in tests[0][0].test.args)
    return any(split_constant(value)[0] in counters for value in compared)


def _strides(loop: Loop) -> bool:
    """Whether its only exit compares a counter that has a loop-invariant step."""
    return len(loop.exits) == 1 and loop.unroll != 1 and bool(InductionVariables(loop).counter_test)


def _copies(loop: Loop) -> int:
    return loop.unroll or (16 if count_trips(loop, 1).fixed else 8 if loop.unroll == 0 else 0)
