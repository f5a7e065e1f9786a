"""Run one work-group on numbers, to find how often each block runs and which addresses its lanes use.

The group is the one in the middle of the launch. A few more lanes stand for the first work-item of other
groups. They compute but never run, and show how each address moves from group to group.

A counted loop runs its first, middle and last trips, and the middle one stands for all that were skipped.
Where a test depends on memory or on an unknown argument, both arms run, and an early exit is not taken.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from kernlint.analysis.uniformity import WAVE, Uniformity
from kernlint.cost.blocks import Block, Blocks, Bundle, Node, Region
from kernlint.cost.lanes import EXACT, GUESSED, LOADED, Arithmetic, Array, Lanes
from kernlint.ir.loops import InductionVariables, exit_tests
from kernlint.ir.nodes import LOCAL_FENCE, WORK_ITEM, If, Jump, Loop, Scope, Value, walk
from kernlint.limits import LimitError
from kernlint.options import Launch
from kernlint.result import Size3

GUESSED_TRIPS = 32
_GUESSED_ARGUMENT = 1024
_GUESSED_GROUPS = 16_384
_UNSAMPLED_TRIPS = 4  # a shorter loop runs in full
_MOST_TRIPS = 40  # of a loop that has no counter, such as a halving one
_ENDLESS_TRIPS = 1 << 40  # more would overflow when the waves' trips are added up
_MOST_STEPS = 60_000  # from half of this on, one trip stands for a whole loop

# The extra lanes, counted from the end: the next group in each dimension, the first group and the last.
NEXT_GROUP, FIRST_GROUP, LAST_GROUP = (-5, -4, -3), -2, -1
_PROBES = 5


class Mask:
    """The lanes that run. `by_wave` says for each wave whether any of its lanes does."""

    __slots__ = ("array", "by_wave", "count", "waves")

    def __init__(self, array: Array, wave: int) -> None:
        self.array = array
        self.count = int(np.count_nonzero(array))
        self.by_wave: Array = np.asarray(array[:-_PROBES].reshape(-1, wave).any(axis=1))
        self.waves = int(np.count_nonzero(self.by_wave))


class Trip(NamedTuple):
    loop: Loop
    number: int


class Touch(NamedTuple):
    """One execution of a bundle, which stands for `weight` of them. `trips` are those of the open loops."""

    bundle: Bundle
    address: Lanes
    mask: Mask
    weight: float
    trips: tuple[Trip, ...]
    certain: bool  # whether it happens just so, whatever the data and the unknown arguments


class Barrier(NamedTuple):
    """With no `mask`, it only marks a gap of skipped trips that have barriers."""

    mask: Mask | None
    certain: bool
    orders_local: bool = True  # among all the work-items of the group


class Execution:
    """`passes` counts how often any wave runs each block, and `wave_passes` adds that up over the waves."""

    def __init__(
        self, blocks: Blocks, uniformity: Uniformity, launch: Launch, size: Size3, wave: int
    ) -> None:
        self.size, self.wave = size, wave
        self.groups = _groups_of(launch, size)
        self.trace: list[Touch | Barrier] = []
        self.passes: dict[Block, float] = defaultdict(float)
        self.wave_passes: dict[Block, float] = defaultdict(float)
        self.trips: dict[Loop, float] = {}  # the most that each made
        self.barriers = 0.0
        self.streamed: dict[tuple[Value, Block], float] = defaultdict(float)  # texels, or copied elements
        self.guessed = launch.global_size is None  # whether a trip count or the launch's size was guessed
        self._needed, self._uniformity, self._launch = blocks.needed, uniformity, launch
        self._addressing = blocks.addressing
        self._leaves_outer = cache(_jumps_further)
        lanes = -(-prod(size) // wave) * wave + _PROBES
        self._math = Arithmetic(lanes)
        self._arguments = dict(launch.arguments)
        self._values: dict[Value, Lanes] = {}
        self._exits: dict[Scope, list[tuple[Mask, list[Lanes], bool]]] = {}
        self._inductions: dict[Loop, InductionVariables] = {}
        self._splits: dict[tuple[int, int], tuple[Mask | None, Mask | None, object]] = {}
        self._open: tuple[Trip, ...] = ()
        self._weight, self._certain, self._steps = 1.0, True, 0
        self.everyone = Mask(np.arange(lanes) < prod(size), wave)
        with np.errstate(all="ignore"):
            self._run(blocks.tree, self.everyone)

    def _get(self, value: Value) -> Lanes:
        known = self._values.get(value)
        if known is None:
            known = self._values[value] = self._leaf(value)
        return known

    def _leaf(self, value: Value) -> Lanes:
        op, attr = value.op, value.attr
        if op == "const":
            return Lanes(None, attr - (1 << 64) if attr >= 1 << 63 and value.type.kind != "float" else attr)
        if op == "address":
            return Lanes(None, 0, EXACT, attr)
        if op == "param" and attr.name in self._arguments:
            return Lanes(None, self._arguments[attr.name])
        if op == "param":
            return Lanes(None, 1.0 if value.type.kind == "float" else _GUESSED_ARGUMENT, GUESSED)
        return self._math.loaded(self._uniformity.level(value) > WAVE)

    def _compute(self, value: Value) -> Lanes:
        if value.op in WORK_ITEM:
            return self._work_item(value.op, value.attr)
        if value.op == "query" and "sub_group" in value.attr:
            return self._sub_group(value.attr)
        is_pure = value.args and value.op not in ("load", "atomic")
        compute = self._math.compute if value in self._addressing else self._math.compute_if_exact
        known = is_pure and compute(value, [self._get(arg) for arg in value.args])
        if value.op == "query" or (value.op == "load" and value.args[0].type.space == "constant"):
            return self._leaf(value) if self._uniformity.level(value) > WAVE else Lanes(None, 64, GUESSED)
        return known or self._leaf(value)

    def _work_item(self, op: str, dimension: int) -> Lanes:
        extent, groups = self.size[dimension], self.groups[dimension]
        doubt = EXACT if self._launch.global_size else GUESSED
        start = (self._launch.global_offset or (0, 0, 0))[dimension]
        sizes = {"local_size": extent, "num_groups": groups, "global_size": extent * groups}
        if op in sizes or op == "global_offset":
            return Lanes(None, sizes.get(op, start), EXACT if op == "local_size" else doubt)
        own = np.arange(len(self.everyone.array)) // prod(self.size[:dimension]) % extent
        own[-_PROBES:] = 0
        if op == "local_id":
            return Lanes(own)
        group = np.full_like(own, (groups - 1) // 2)
        group[NEXT_GROUP[dimension]] += 1
        group[FIRST_GROUP], group[LAST_GROUP] = 0, groups - 1
        return Lanes(group if op == "group_id" else group * extent + own + start, 0, doubt)

    def _sub_group(self, name: str) -> Lanes:
        if name.endswith("_id"):
            lane = np.arange(len(self.everyone.array))
            lane[-_PROBES:] = 0
            return Lanes(lane % self.wave if "local" in name else lane // self.wave)
        return Lanes(None, self.wave if name.endswith("size") else self.everyone.waves)

    def _run(self, nodes: list[Node], mask: Mask | None) -> Mask | None:
        """Returns the lanes that reach the end."""
        for node in nodes:
            if mask is None:
                break
            if isinstance(node, Block):
                self._block(node, mask)
            elif isinstance(node, Jump):
                results = [self._get(phi.args[node.index]) for phi in self._wanted(node.target.results)]
                self._exits[node.target].append((mask, results, self._certain))
                return None
            elif isinstance(node.item, If):
                mask = self._branch(node, node.item, mask)
            else:
                mask = self._scope(node, node.item, mask)
        return mask

    def _wanted(self, phis: list[Value]) -> list[Value]:
        return [phi for phi in phis if phi in self._needed and phi.type.kind != "float"]

    def _block(self, block: Block, mask: Mask) -> None:
        weight, values = self._weight, self._values
        self.passes[block] += weight
        self.wave_passes[block] += weight * mask.waves
        self._steps += 2 + block.length
        if self._steps > _MOST_STEPS:
            raise LimitError("it is too long for the cost model")
        for step in block.steps:
            if isinstance(step, Bundle):
                address = self._get(step.first.args[0])
                certain = self._certain and not address.doubt
                self.trace.append(Touch(step, address, mask, weight, self._open, certain))
            elif step.op == "barrier":
                is_whole, flags = step.attr != "sub_group_barrier", self._get(step.args[0])
                self.barriers += weight * is_whole
                self.trace.append(Barrier(mask, self._certain, is_whole and bool(flags.at(0) & LOCAL_FENCE)))
            elif step.op == "async_copy":
                count = self._get(step.args[2])
                elements = prod(self.size) if count.doubt else max(0, count.at(0))  # as a signed number
                self.streamed[step, block] += weight * elements
            elif step.op in ("image_read", "image_write"):
                self.streamed[step, block] += weight * mask.count
            else:
                values[step] = self._compute(step)

    def _branch(self, node: Region, branch: If, mask: Mask) -> Mask | None:
        test, phis = self._get(branch.test), self._wanted(branch.results)
        outer = self._weight, self._certain
        masks = (mask, mask) if test.doubt else self._split(mask, test)
        ends, results = [], []
        for side, (arm, lanes) in enumerate(zip(node.arms, masks, strict=True)):
            if test.doubt:
                self._weight, self._certain = outer[0] * self._share(node, branch, test), False
            if lanes and (end := self._run(arm, lanes)):
                ends.append(end)
                results.append([self._get(phi.args[side]) for phi in phis])
        self._weight, self._certain = outer
        if test.doubt and len(ends) < 2:
            self._certain = False  # until the scope ends that the other arm may have left
        for phi, *values in zip(phis, *results, strict=True) if results else ():
            if test.doubt:
                self._values[phi] = values[0]._replace(doubt=max(test.doubt, values[0].doubt))
            else:
                self._values[phi] = self._math.select(test, *values) if len(values) == 2 else values[0]
        return mask if test.doubt and ends else self._union(ends, mask)

    def _share(self, node: Region, branch: If, test: Lanes) -> float:
        """How often a wave runs each arm of an `if` whose test is unknown."""
        lanes_differ = test.doubt == LOADED and self._uniformity.level(branch.test) > WAVE
        leaves = any(arm and isinstance(arm[-1], Jump) for arm in node.arms)
        return 0.5 if leaves or (all(node.arms) and not lanes_differ) else 1.0

    def _split(self, mask: Mask, test: Lanes) -> tuple[Mask | None, Mask | None]:
        if test.array is None:
            return (mask, None) if test.offset else (None, mask)
        key = id(mask), id(test.array)
        if key not in self._splits:
            taken = mask.array & (test.array != 0)
            count = np.count_nonzero(taken)
            if count in (0, mask.count):
                self._splits[key] = (mask, None, test) if count else (None, mask, test)
            else:
                self._splits[key] = Mask(taken, self.wave), Mask(mask.array ^ taken, self.wave), (mask, test)
        return self._splits[key][:2]

    def _union(self, masks: list[Mask], whole: Mask) -> Mask | None:
        if len(masks) < 2:
            return masks[0] if masks else None
        array = np.logical_or.reduce([mask.array for mask in masks])
        return whole if np.count_nonzero(array) == whole.count else Mask(array, self.wave)

    def _scope(self, node: Region, scope: Scope, mask: Mask) -> Mask | None:
        exits = self._exits[scope] = []
        certain = self._certain
        if isinstance(scope, Loop):
            assert node.before
            self._block(node.before, mask)
            staying = self._loop(node.arms[0], scope, mask)
        else:
            staying = self._run(node.arms[0], mask)
        for at, phi in enumerate(self._wanted(scope.results)):
            merged = exits[-1][1][at] if exits else self._leaf(phi)
            for lanes, results, _ in exits[-2::-1]:
                merged = self._math.select(Lanes(lanes.array), results[at], merged)
            is_exact = not staying and all(was_certain for _, _, was_certain in exits)
            self._values[phi] = merged if is_exact else merged._replace(doubt=max(merged.doubt, GUESSED))
        leaving = self._union([*(lanes for lanes, _, _ in exits), *filter(None, [staying])], mask)
        self._certain = certain and (self._certain or not self._leaves_outer(scope))
        return leaving

    def _loop(self, body: list[Node], loop: Loop, mask: Mask) -> Mask | None:
        """Returns the lanes that are still in the loop when its run is cut short."""
        phis = self._wanted(loop.carried)
        starts = [self._get(phi.args[0]) for phi in phis]
        outer_weight, outer_trips, barriers = self._weight, self._open, self.barriers

        def trip(number: int, values: list[Lanes], lanes: Mask, weight: float = 1.0) -> Mask | None:
            self._values.update(zip(phis, values, strict=True))
            self._weight, self._open = outer_weight * weight, (*outer_trips, Trip(loop, number))
            staying = self._run(body, lanes)
            self._weight, self._open = outer_weight, outer_trips
            return staying

        is_hurried = self._steps > _MOST_STEPS // 2
        staying = trip(0, starts, mask, GUESSED_TRIPS if is_hurried else 1)
        counts = self._trip_counts(loop, staying) if staying and not is_hurried else None
        total = 1 if counts is None else int(counts.max())
        self.guessed |= is_hurried
        if staying and counts is not None and total > _UNSAMPLED_TRIPS:
            for number, weight in _samples(total, counts, staying):
                if staying and number == total - 1 and self.barriers > barriers:
                    self.trace.append(Barrier(None, True))
                if staying:
                    staying = trip(
                        number, self._skipped_to(loop, phis, starts, number, counts), staying, weight
                    )
        elif not is_hurried:
            total = 0
            while staying and total < _MOST_TRIPS:
                total += 1
                staying = trip(total, [self._get(phi.args[1]) for phi in phis], staying)
        self.trips[loop] = max(self.trips.get(loop, 1), GUESSED_TRIPS if is_hurried else total)
        return staying

    def _trip_counts(self, loop: Loop, mask: Mask) -> Array | None:
        """How many trips each lane finishes, told from the first. `None`: only running the loop tells."""
        tests = [self._get(branch.test) for branch, _ in exit_tests(loop)]
        if loop not in self._inductions:
            self._inductions[loop] = InductionVariables(loop)
        induction = self._inductions[loop]
        test = induction.counter_test
        if test:
            gap = self._get(test.left).numbers() - self._get(test.right).numbers()
            rates = [self._step(loop, induction.split_invariant(side)[0]) for side in test[1:]]
            closing = rates[1].numbers() - rates[0].numbers()
            doubts = [each.doubt for each in (*rates, self._get(test.left), self._get(test.right))]
            if not any(doubts) and np.all((gap * closing > 0) | (test.op == "lt") | ~mask.array):
                steps = np.maximum(1, np.abs(closing))
                counts = np.abs(gap) // steps + 1 if test.op == "lt" else -(-np.abs(gap) // steps)
                has_overflowed = (counts < 0) | (counts > _ENDLESS_TRIPS)
                return np.where(mask.array, np.where(has_overflowed, _ENDLESS_TRIPS, counts), 0)
        if tests and not any(each.doubt for each in tests):
            return None
        self.guessed, self._certain = True, False
        is_halving = test is None and any(
            phi.args[1].op in ("shr", "shl", "div", "mul") for phi in loop.carried
        )
        return np.where(mask.array, _UNSAMPLED_TRIPS * 2 if is_halving else GUESSED_TRIPS, 0)

    def _step(self, loop: Loop, phi: Value) -> Lanes:
        total = Lanes(None)
        for amount, factor in self._inductions[loop].steps.get(phi, ()):
            total = self._math.add(total, self._math.scale(self._get(amount), factor))
        return total

    def _skipped_to(
        self, loop: Loop, phis: list[Value], starts: list[Lanes], number: int, counts: Array
    ) -> list[Lanes]:
        """The loop's variables at the start of a later trip. A lane that has left stays at its end."""
        values = []
        has_ended = bool(np.any((counts > 0) & (counts < number)))
        for phi, start in zip(phis, starts, strict=True):
            step = self._step(loop, phi)
            if phi not in self._inductions[loop].steps and phi.args[1] is not phi:
                latest = self._get(phi.args[1])
                values.append(latest._replace(doubt=max(latest.doubt, GUESSED)))
            elif has_ended:
                trips = np.where(counts > 0, np.minimum(counts, number), number)
                values.append(self._math.add(start, Lanes(trips * step.numbers(), 0, step.doubt)))
            else:
                values.append(self._math.add(start, self._math.scale(step, number)))
        return values


def _samples(total: int, counts: Array, mask: Mask) -> Iterator[tuple[int, float]]:
    """The trips to run after the first, with their weights. In the one after the last, the lanes leave.

    The middle one is odd, so that a loop which swaps two buffers is seen in both states.
    """
    by_wave = counts[:-_PROBES].reshape(len(mask.by_wave), -1).max(axis=1)
    middle = int(np.median(by_wave[by_wave > 0])) // 2 | 1
    skipped = by_wave.sum() - mask.waves - np.count_nonzero(by_wave == total)
    yield middle, float(skipped) / max(1, int(np.count_nonzero(by_wave > middle)))
    yield total - 1, 1.0
    yield total, 1.0


def _jumps_further(scope: Scope) -> bool:
    """Whether code in `scope` may leave a scope around it."""
    inner = {item for item in walk(scope.body) if isinstance(item, Scope)} | {scope}
    return any(isinstance(item, Jump) and item.target not in inner for item in walk(scope.body))


def _groups_of(launch: Launch, size: Size3) -> Size3:
    if launch.global_size:
        x, y, z = (-(-whole // part) for whole, part in zip(launch.global_size, size, strict=True))
        return x, y, z
    return (_GUESSED_GROUPS, 1, 1) if size[1:] == (1, 1) else (128, _GUESSED_GROUPS // 128, 1)
