"""Barrier divergence: a group function that one work-item reaches and another does not, or that they call
with different arguments.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analysis.checks.base import Accessor, Check, Fault, within_wave
from kernlint.analysis.symbolic.agreement import LaneInputs
from kernlint.analysis.symbolic.expressions import OPAQUE, TRUNCATED, Predicate
from kernlint.analysis.symbolic.model import FIRST, SECOND, Constraint, Model
from kernlint.analysis.symbolic.trace import Event, Trace
from kernlint.analysis.symbolic.vectors import first_in, last_in
from kernlint.ir.nodes import Body, If, Item, Jump, Scope, walk
from kernlint.ir.types import LONG

_NARROWEST_WAVE = 4
_NEED_EVERY_LANE = tuple(
    f"sub_group_{name}" for name in ("barrier", "all", "any", "broadcast", "reduce", "scan")
)


def divergent_calls(check: Check) -> Iterator[Fault]:
    reported = set()
    for event in check.trace.events:
        if event.item in reported or not _needs_every_lane(event) or not event.can_witness:
            continue
        if fault := _skipped(check, event) or _with_different_arguments(check, event):
            reported.add(event.item)
            yield fault


def _needs_every_lane(event: Event) -> bool:
    if event.kind not in ("barrier", "collective", "async_copy", "wait"):
        return False
    name = str(getattr(event.item, "attr", ""))
    return not within_wave(event) or (name.startswith(_NEED_EVERY_LANE) and not name.endswith("_first"))


def _skipped(check: Check, event: Event) -> Fault | None:
    """Look for one lane that is active and one that is not."""
    active, absent = event.active, check.algebra.negation(event.active)
    if not active.varying:
        return None
    if within_wave(event) and all(map(LaneInputs(active).are_equal_in, _peers(check.trace, event))):
        return None
    suggestions = _split_pairs(check.trace, event, active, absent)
    constraints = [Constraint(active, FIRST), Constraint(absent, SECOND), *_are_peers(check, event)]
    model = check.witness(event, constraints, None, suggestions) if suggestions else None
    if model is None:
        return None
    branch, jump = _blamed(check.trace, event, model)
    return _fault(check, event, model, constraints)._replace(through=branch, escape=jump)


def _with_different_arguments(check: Check, event: Event) -> Fault | None:
    algebra, active = check.algebra, event.active
    for index, operand in enumerate(event.operands if event.kind in ("barrier", "async_copy") else ()):
        if operand.varying and operand.sources & (OPAQUE | TRUNCATED) != OPAQUE:
            differs = algebra.compare("ne", LONG, operand, algebra.in_lane(operand, SECOND))
            constraints = [Constraint(active, FIRST), Constraint(active, SECOND), Constraint(differs, FIRST)]
            constraints += _are_peers(check, event)
            if model := check.witness(
                event, constraints, None, _split_pairs(check.trace, event, active, active)
            ):
                return _fault(check, event, model, constraints)._replace(operand=index)
    return None


def _are_peers(check: Check, event: Event) -> list[Constraint]:
    """The constraint that both lanes take part in the same call: for a sub-group function, in one wave."""
    if not within_wave(event):
        return []
    return [Constraint(check.algebra.same_block(check.trace.wave, SECOND), FIRST)]


def _peers(trace: Trace, event: Event) -> list[int]:
    """The lanes that take part in each call: a wave for a sub-group function, and otherwise the group."""
    algebra = trace.algebra
    width = trace.wave if within_wave(event) else algebra.count
    return [algebra.all_lanes & (1 << width) - 1 << start for start in range(0, algebra.count, width)]


def _split_pairs(trace: Trace, event: Event, first: Predicate, second: Predicate) -> list[tuple[int, int]]:
    """Lanes of one group or wave that may meet the two predicates. A wave that surely splits is preferred."""
    waves = _peers(trace, event)
    waves = [
        lanes for lanes in waves if lanes & first.may_mask and lanes & second.may_mask and lanes & lanes - 1
    ]
    if not waves:
        return []
    lanes = next((lanes for lanes in waves if lanes & second.must_mask), waves[0])
    ones, others = lanes & first.may_mask, lanes & second.must_mask or lanes & second.may_mask
    nearest = first_in(ones), first_in(others & ~(ones & -ones) or others)
    ends = [(first_in(ones), last_in(others)), (last_in(ones), first_in(others))]
    pairs = [nearest, *ends] if lanes & second.must_mask else [*ends, nearest]
    return list(dict.fromkeys(pairs))


def _fault(check: Check, event: Event, model: Model, constraints: list[Constraint]) -> Fault:
    here, away = model.lanes
    certain = check.is_certain(constraints)
    if within_wave(event):  # the compiler may choose narrower sub-groups
        certain = certain and here // _NARROWEST_WAVE == away // _NARROWEST_WAVE
    return Fault("divergent", Accessor(event, here), Accessor(event, away), certain=certain, model=model)


def _blamed(trace: Trace, event: Event, model: Model) -> tuple[If | None, Jump | None]:
    """The latest branch at which the two lanes diverge, and that contains the call or a jump past it."""
    enclosing = set(_enclosing(trace.kernel.body, event.item) or ())
    for split in reversed(trace.splits):
        both_arrive = split.index <= event.index and all(
            model.holds(split.active, lane) for lane in model.lanes
        )
        if both_arrive and {model.holds(split.test, lane) for lane in model.lanes} == {True, False}:
            assert isinstance(split.item, If)
            if split.item in enclosing:
                return split.item, None
            for item in walk([split.item]):
                if isinstance(item, Jump) and item.target in enclosing:
                    return split.item, item
    return None, None


def _enclosing(body: Body, wanted: Item) -> list[Item] | None:
    for item in body:
        if item is wanted:
            return []
        arms = (
            [item.then, item.otherwise]
            if isinstance(item, If)
            else [item.body]
            if isinstance(item, Scope)
            else []
        )
        for arm in arms:
            if (inner := _enclosing(arm, wanted)) is not None:
                inner.append(item)
                return inner
    return None
