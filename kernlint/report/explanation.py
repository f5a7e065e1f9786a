"""The figures of each kernel with the reasons for them, as plain data for `kernlint report`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import log2, prod
from typing import NamedTuple

from kernlint.analysis.size_dependence import size_dependence
from kernlint.engine.reports import own_defines
from kernlint.engine.settings import Settings
from kernlint.estimate.usage import Allocation
from kernlint.grammar.places import place_of
from kernlint.hw.demand import Demand, next_step
from kernlint.hw.wording import describe_step
from kernlint.ir.formula import size_formula
from kernlint.ir.places import place, place_in_kernel
from kernlint.options import Build
from kernlint.result import Occupancy, Place, Registers, Size3
from kernlint.rules.base import KernelContext, Target
from kernlint.rules.shared.gains import cost_on
from kernlint.rules.shared.peak import Peak, peak_of
from kernlint.rules.shared.resources import demand_on
from kernlint.rules.shared.size_advice import groups_in_launch, safe_sizes, totals_for_gpus, within_limits
from kernlint.wording import format_size, listed

_RECOMMENDED = 3
_USUAL_GROUP = 192  # between the two sizes that most kernels do best at


class Variable(NamedTuple):
    """Memory with a name. Where `size` is unknown, `unknown` says what it depends on."""

    name: str
    size: int | None
    unknown: str
    is_argument: bool


class Spread(NamedTuple):
    """How a launch's groups are distributed over a GPU's units."""

    groups: int
    units: int
    resident: int  # per unit


class GpuFigures(NamedTuple):
    """One kernel on one GPU. `None` is unknown, or does not apply."""

    name: str
    demand: Demand
    local_size: Size3 | None  # as it was given, which may differ by GPU
    group_shape: Size3  # what the figures are for: `local_size`, or else the size that is assumed
    group_is_too_large: bool
    local_variables: tuple[Variable, ...]
    registers: Registers | None
    scratch_bytes: int | None
    scratch_arrays: tuple[Variable, ...]
    deepest: Place | None
    occupancy: Occupancy | None
    next_step: str | None
    peak: Peak | None
    spread: Spread | None
    limit: str | None  # the resource that the cost model finds busiest
    limit_is_guessed: bool

    @property
    def lacks_arguments(self) -> bool:
        """Whether the host adds local memory that was not counted."""
        return any(each.is_argument and each.size is None for each in self.local_variables)

    @property
    def cannot_launch(self) -> bool:
        return self.group_is_too_large or bool(self.occupancy and not self.occupancy.groups_per_unit)


class Recommendation(NamedTuple):
    """A group size, with the occupancy that it gives on each GPU where that is known."""

    size: Size3
    fractions: dict[str, float]


class Explanation(NamedTuple):
    """One kernel under one set of build options."""

    name: str
    place: Place
    functions: tuple[Place, ...]  # its own text, then that of what it calls
    defines: tuple[str, ...]  # those in which it differs from the file's other builds
    build: Build
    programs: tuple[str, ...]  # the linted files that hold or include it
    gap: str | None  # why some figures are unknown
    launches: int  # how many were recorded; the figures are for the first
    nesting_depth: int | None
    targets: tuple[GpuFigures, ...]
    recommended: tuple[Recommendation, ...]
    constraints: tuple[str, ...]  # on the group size
    differs_by_program: bool = False  # another file includes it too, and gets other figures


def explain(versions: list[KernelContext], settings: Settings, program: str) -> Explanation:
    """`versions` are the kernel as each group of GPUs sees it. Use `run_deep`."""
    first = versions[0]
    by_name = {target.name: _on_gpu(version, target) for version in versions for target in version.targets}
    targets = tuple(by_name[name] for name in dict.fromkeys(settings.gpus) if name in by_name)
    functions = (each for version in versions for each in (version.kernel.function, *version.kernel.callees))
    return Explanation(
        name=first.kernel.name,
        place=first.place,
        functions=tuple(dict.fromkeys(map(place_of, functions))),
        defines=own_defines(first.build, settings),
        build=first.build,
        programs=(program,),
        gap=next(filter(None, map(_gap, versions)), None),
        launches=len(first.launches),
        nesting_depth=first.kernel.nesting_depth if first.kernel.analysed else None,
        targets=targets,
        recommended=_recommend(versions, targets),
        constraints=tuple(dict.fromkeys(each for version in versions for each in _constraints(version))),
    )


def _gap(context: KernelContext) -> str | None:
    kernel = context.kernel
    if kernel.unknown_names:
        return f"it needs {listed(sorted(kernel.unknown_names), most=6)} from the host; pass them with -D"
    if kernel.recursions:
        return "it is recursive"
    if kernel.repeats_left_out:
        return "it is too large to analyse in full, so its figures are rough"
    return None if kernel.analysed else "part of it could not be analysed"


def _on_gpu(context: KernelContext, target: Target) -> GpuFigures:
    usage, now, whole = target.usage, target.occupancy, context.launch.global_size
    demand = demand_on(context, target)
    size = context.local_size
    is_too_large = size is not None and not within_limits(context, target.gpu, size)
    if now and is_too_large:
        now = replace(now, groups_per_unit=0, waves_per_unit=0, fraction=0.0)
    step = next_step(demand) if now and not is_too_large else None
    spread = None
    if whole and now and now.groups_per_unit:
        groups = groups_in_launch(whole, context.local_size, demand.group_size)
        spread = Spread(groups, target.gpu.units, now.groups_per_unit)
    cost = cost_on(context, target) if now and now.groups_per_unit else None
    return GpuFigures(
        name=target.name,
        demand=demand,
        local_size=size,
        group_shape=size or context.kernel.size_hint or (demand.group_size, 1, 1),
        group_is_too_large=is_too_large,
        local_variables=tuple(map(_variable, usage.local.allocations)),
        registers=usage.registers,
        scratch_bytes=usage.scratch_bytes,
        scratch_arrays=tuple(map(_variable, usage.scratch_arrays)),
        deepest=place(usage.deepest) if usage.deepest else None,
        occupancy=now,
        next_step=describe_step(demand, step) if step else None,
        peak=peak_of(context, usage.pressure()) if usage.pressure else None,
        spread=spread,
        limit=cost.timing.limit if cost else None,
        limit_is_guessed=bool(cost and cost.work.guessed),
    )


def _variable(allocation: Allocation) -> Variable:
    buffer, size = allocation
    if buffer.kind == "parameter":
        return Variable(buffer.name, size, "needs --local-arg", is_argument=True)
    formula = size_formula(buffer.type) if size is None else None
    return Variable(buffer.name, size, formula.text if formula else "unknown", is_argument=False)


def _recommend(versions: list[KernelContext], targets: tuple[GpuFigures, ...]) -> tuple[Recommendation, ...]:
    """The safe group sizes, ranked by their lowest occupancy on any of the GPUs."""
    first = versions[0]
    if first.kernel.attribute("reqd_work_group_size"):
        sizes = [first.kernel.required_size] if first.kernel.required_size else []
    else:
        others = [safe_sizes(version) for version in versions[1:]]
        sizes = [size for size in safe_sizes(first) if all(size in other for other in others)]

    def recommendation(size: Size3) -> Recommendation:
        return Recommendation(size, {on.name: _fraction_at(on, size) for on in targets if on.occupancy})

    def rank(choice: Recommendation) -> tuple[float, float, float, float]:
        total, whole = prod(choice.size), first.launch.global_size
        units = max(on.demand.gpu.units for on in targets)
        busy = min(1.0, groups_in_launch(whole, choice.size, total) / units) if whole else 1.0
        fractions = list(choice.fractions.values()) or [1.0]
        unusual = abs(log2(max(1, total) / _USUAL_GROUP)) + bool(total & (total - 1))
        return -busy, -min(fractions), -round(sum(fractions), 6), unusual

    return tuple(sorted(map(recommendation, sizes), key=rank)[:_RECOMMENDED])


def _fraction_at(on: GpuFigures, size: Size3) -> float:
    if on.group_is_too_large and size == on.local_size:
        return 0.0
    return on.demand._replace(group_size=max(1, prod(size))).occupancy().fraction


def _constraints(context: KernelContext) -> Iterator[str]:
    if context.kernel.attribute("reqd_work_group_size"):
        yield "reqd_work_group_size allows no other size"
        return
    dependence, totals = context.facts.get(size_dependence), totals_for_gpus(context)
    yield f"multiples of {totals.step}, up to {totals.stop - 1}, fill whole waves on every chosen GPU"
    if dependence.fixed_at:
        line = place_in_kernel(dependence.fixed_at).line
        yield f"line {line} may rely on one group size, so no other size is suggested"
        return
    if context.launch.global_size:
        yield f"the group size must divide the global size of {format_size(context.launch.global_size)}"
    if dependence.power_of_two_at:
        yield f"line {place_in_kernel(dependence.power_of_two_at).line} needs a size that is a power of two"
    if dependence.reads_group_id:
        yield "a new size changes the number of groups, so resize any buffer that has an element per group"
    for buffer, _ in dependence.indexed:
        if buffer.kind == "parameter":
            yield f"`{buffer.name}` is indexed by the local id, so the host must resize it with the group"
        else:
            yield f"`{buffer.name}` is indexed by the local id, so the group must not outgrow it"
