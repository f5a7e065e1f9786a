"""Whether two accesses conflict: different work-items touch the same bytes, and the order matters.

Both race checks end here. For one pair of accesses, this module:

1. decides whether the question can be answered without guessing what the host passes, and if arguments
   shape the addresses, asks it once for each sensible guess;
2. compares the addresses lane by lane, which rules out most pairs and suggests lanes for the rest;
3. asks the solver for two work-items that both get to their accesses, and that store different values.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, reduce
from math import gcd, inf, isfinite, prod
from typing import NamedTuple

from kernlint.analysis.checks import benign, footprints, pitches
from kernlint.analysis.checks.base import Accessor, Check, Fault, Kind, is_copy, updates, writes
from kernlint.analysis.checks.footprints import Shape
from kernlint.analysis.launch import FEW_GROUPS, guessed_arguments
from kernlint.analysis.symbolic import ranges
from kernlint.analysis.symbolic.agreement import LaneInputs
from kernlint.analysis.symbolic.expressions import (
    ARGUMENT,
    ATOMIC_RESULT,
    FROM_MEMORY,
    GLOBAL,
    GRID,
    LOCAL,
    MACRO,
    OPAQUE,
    TRIP,
    ZERO,
    AffineExpr,
    Predicate,
    Symbol,
    Terms,
    arguments_in,
    minus,
    symbols_in,
)
from kernlint.analysis.symbolic.model import FIRST, SECOND, Constraint, Model
from kernlint.analysis.symbolic.substitution import Substitution
from kernlint.analysis.symbolic.trace import Event
from kernlint.analysis.symbolic.vectors import first_in
from kernlint.ir.nodes import Buffer, Value
from kernlint.ir.types import LONG, ULONG

_SMALL_INDEX = 4  # elements: all that can be assumed of an index that is loaded and never bounded
_FAR_BOUND = 64
_MOST_SUGGESTED = 4
_WORK_PER_PAIR = 15
_WORK_PER_SYMBOL = 3  # that a substitution rewrites
_NARROW_INDEX = 1 << 16

Lanes = list[tuple[int, int]]


class ValuesNeededError(Exception):
    """Two stores overlap, and the trace does not have the values that they store."""


class Conflict(NamedTuple):
    """`offset` is a byte that both touch. If `relative`, it leaves out a part that both addresses share."""

    first: Accessor
    second: Accessor
    offset: int
    relative: bool
    model: Model
    certain: bool
    view: Substitution | None  # how the second work-item sees the trace, if that involves a guess

    def fault(self, kind: Kind) -> Fault:
        return Fault(
            kind, self.second, self.first, self.offset, self.certain, self.model, relative=self.relative
        )


def is_comparable(event: Event) -> bool:
    """Whether an access can take part in a witness.

    The host may keep a loop shorter than any summary iteration; for local memory, `Conflicts` looks closer.
    An index that is only a macro might be the host's name for an id.
    """
    sources, is_local = event.offset.sources, event.buffer and event.buffer.space == "local"
    if not event.can_witness or (event.summary and event.speculative and not is_local) or sources & OPAQUE:
        return False
    return event.offset.varying or not sources & MACRO


def are_aligned(a: AffineExpr, b: AffineExpr) -> bool:
    """Whether two addresses differ only in their constants and lane vectors."""
    return a.terms == b.terms and not any(symbol.varying for symbol, _ in a.terms)


class Conflicts:
    """Finds conflicts within one group, or with `group_counts`, between two groups of such a launch."""

    def __init__(self, check: Check, group_counts: tuple[int, int, int] | None = None) -> None:
        self._check = check
        self._algebra = check.algebra
        self._limits = check.limits
        self._group_counts = group_counts
        self._substitutions: dict[tuple[object, ...], tuple[Substitution, Substitution]] = {}
        self._is_laid_out_by_host = cache(pitches.is_laid_out_by_host)
        self._group_id = cache(self._new_group_id)
        self._agree_where_they_meet = cache(_agree_where_they_meet)
        self._axes = cache(self._axes_between)
        self._is_bounded = cache(_is_bounded)
        self._is_histogram = cache(self._updates_histogram)
        self._covers_buffer = cache(self._touches_every_byte)
        self._guessed = cache(self._global_guesses)
        self._extents = cache(self._extents_in)
        self._period = cache(lambda event: footprints.period(event.offset))
        self._is_loaded = cache(lambda event: bool(_loaded_part(event.offset).terms))
        self._stored = benign.StoredValues(check.solver.budget)
        self._arguments: dict[object, list[Symbol]] = {}

    def find(self, a: Event, b: Event, extra: Sequence[Constraint] = (), apart: int = 1) -> Conflict | None:
        """`FIRST` makes `a` and `SECOND` makes `b`. The two are in different blocks of `apart` lanes."""
        if footprints.interleave(a, b, gcd(self._period(a), self._period(b))):
            return None
        conflict = None
        # The loosest guess is the quickest to rule a pair out, and the tightest gives the clearest witness.
        for guess in reversed(self._guesses(a, b)) if self._is_decidable(a, b) else ():
            start = self._check.start_from(b, guess)
            if not (conflict := self._find_under(start, a, b, extra, apart) if start else None):
                break
        return conflict

    # What can be asked without guessing

    def _is_decidable(self, a: Event, b: Event) -> bool:
        """Indices from memory are mostly kept apart by the host, so few pairs of them say anything."""
        if a.buffer not in self._limits and any(map(self._is_laid_out_by_host, (a.offset, b.offset))):
            return False
        open_ended = (each for each in (a, b) if each.summary and each.speculative)
        if not all(self._guess_sets_trip_count(each, a, b) for each in open_ended):
            return False
        loaded = [each for each in (a, b) if self._is_loaded(each)]
        if not loaded or (are_aligned(a.offset, b.offset) and not self._group_counts):
            return True
        if len(loaded) == 2:
            return a.offset == b.offset and a.kind == "load" and self._is_histogram(b)
        (indexed,), plain = loaded, b if loaded[0] is a else a
        if indexed.offset.vector and not self._is_bounded(indexed):
            return False  # `stack[lid][depth]` is meant to stay in its row
        if plain.buffer not in self._limits or plain.offset.terms:
            return False
        return not indexed.offset.sources & (LOCAL | ATOMIC_RESULT) or self._covers_buffer(plain)

    def _guess_sets_trip_count(self, event: Event, a: Event, b: Event) -> bool:
        """Whether the guess for the two addresses also says how long the loop round `event` runs.

        So it is with the radius of a filter, which also gives the width of the tile's halo.
        """
        tests = [each for each in event.active.literals if each.sources & TRIP]
        if event.kind != "load" or not tests or any(each.sources & ~(TRIP | ARGUMENT) for each in tests):
            return False
        guessed = {
            each for own in _without_common_terms(a.offset, b.offset) for each in self._arguments_in(own)
        }
        return len(guessed) == 1 and all({*self._arguments_in(each)} == guessed for each in tests)

    def _updates_histogram(self, store: Event) -> bool:
        """Whether it is `bins[x] += y`, with an `x` that two work-items may well share.

        In global memory, an unbounded `x` is more often a permutation, unless the update only counts.
        """
        if store.offset.sources & FROM_MEMORY != GLOBAL or not updates(store):
            return False
        if store.buffer in self._limits:
            return True
        assert isinstance(store.item, Value)
        low, high = ranges.of_expr(_loaded_part(store.offset))
        launch = self._check.trace.setup.launch.global_size
        counts = any(arg.op == "const" and arg.attr == 1 for arg in store.item.args[1].args)
        return counts or (high - low) / store.size < (prod(launch) - 1 if launch else _NARROW_INDEX)

    def _touches_every_byte(self, event: Event) -> bool:
        limit = self._limits[event.buffer] if event.buffer else inf
        return limit <= footprints.SPAN and footprints.covered(event) == (1 << int(limit)) - 1

    def _guesses(self, a: Event, b: Event) -> list[dict[Symbol, int]]:
        """The numbers to try for the arguments that the addresses depend on. The rest are free to choose."""
        is_local = a.buffer in self._limits
        own = [a.offset, b.offset] if self._group_counts else _without_common_terms(a.offset, b.offset)
        first, second = map(self._arguments_in, own)
        if is_local and not first and not second:
            return [{}]
        extents = tuple(dict.fromkeys(self._extents(a.active) + self._extents(b.active)))
        others = tuple(symbol for symbol in dict.fromkeys(first + second) if symbol not in extents)
        if is_local and self._only_selects_reads({*extents, *others}, a.buffer):
            return [{}]
        setup = self._check.trace.setup
        if not is_local:
            return self._guessed(extents, others, frozenset(first + second))
        bounds = [each for each in extents if each not in first + second]
        for width in prod(setup.size), max(setup.size), 2:
            guesses = guessed_arguments(
                [], [each for each in (*others, *extents) if each not in bounds], width
            )
            guesses = [
                each | dict.fromkeys(bounds, factor * width)
                for each, factor in zip(guesses, (1, _FAR_BOUND), strict=True)
            ]
            # A later group might lie wholly outside a guessed extent, and no host launches such a group.
            guesses = [each | dict.fromkeys(self._check.trace.group_ids.values(), 0) for each in guesses]
            guesses = [each for each in guesses if self._fits(a, each) and self._fits(b, each)]
            if len(guesses) == 2 or (guesses and len(others + extents) == 1):
                return guesses
        return []

    def _extents_in(self, guard: Predicate) -> list[Symbol]:
        """The arguments that `guard` compares with the ids."""
        tests = [literal for literal in guard.literals if literal.varying or literal.sources & GRID]
        return [symbol for test in tests for symbol in self._arguments_in(test)]

    def _global_guesses(
        self, extents: Sequence[Symbol], others: Sequence[Symbol], addressed: frozenset[Symbol]
    ) -> list[dict[Symbol, int]]:
        """As if the launch just covered the data. Without a launch, the first group stands for all."""
        trace = self._check.trace
        counts = self._group_counts or trace.setup.groups or (FEW_GROUPS,) * 3
        width = max(count * side for count, side in zip(counts, trace.setup.size, strict=True))
        *tight, loose = guessed_arguments(extents, others, width)
        if tight:  # pitches are so large there that the bounds can be out of the way too
            loose |= {each: _FAR_BOUND * width for each in extents if each not in addressed}
        launch = {}
        if not self._group_counts and not trace.setup.groups:
            launch = dict.fromkeys(trace.group_ids.values(), 0) | dict.fromkeys(
                trace.group_counts.values(), FEW_GROUPS
            )
        return [each | launch for each in (*tight, loose)]

    def _arguments_in(self, node: AffineExpr | Predicate) -> list[Symbol]:
        key = node if isinstance(node, Predicate) else node.terms
        if key not in self._arguments:
            self._arguments[key] = arguments_in(node)
        return self._arguments[key]

    def _only_selects_reads(self, arguments: set[Symbol], buffer: Buffer | None) -> bool:
        """Whether it is one argument that no write to `buffer` depends on.

        Such an argument is a distance or an index, and not a part of the layout. Any value may be passed.
        """
        if len(arguments) != 1 or not min(arguments, key=id).is_argument:
            return False
        stores = (each for each in self._check.trace.events if each.buffer is buffer and writes(each))
        return all(arguments.isdisjoint(self._arguments_in(each.offset)) for each in stores)

    def _fits(self, event: Event, guess: dict[Symbol, int]) -> bool:
        """A guess that takes an access out of its array is not sensible."""
        guessed = self._views(guess)[0].event(event)
        limit = self._limits[event.buffer] if event.buffer else inf
        return not guessed.active.may_mask or guessed.offset.known(first_in(guessed.active.may_mask)) < limit

    def _views(self, numbers: dict[Symbol, int]) -> tuple[Substitution, Substitution]:
        """How `FIRST` and `SECOND` see the trace under a guess."""
        key = tuple(numbers.items())
        if key not in self._substitutions:
            trace = self._check.trace
            values = {symbol: AffineExpr(number) for symbol, number in numbers.items()}
            theirs = dict(values)
            for dimension, count in enumerate(self._group_counts or ()):
                if total := trace.group_counts.get(dimension):
                    values[total] = theirs[total] = AffineExpr(count)
                if group := trace.group_ids.get(dimension):
                    values[group], theirs[group] = (
                        self._group_id(dimension, FIRST),
                        self._group_id(dimension, SECOND),
                    )
            second = Substitution(self._algebra, theirs)
            first = Substitution(self._algebra, values, other_group=True) if self._group_counts else second
            self._substitutions[key] = first, second
        return self._substitutions[key]

    def _new_group_id(self, dimension: int, work_item: int) -> AffineExpr:
        assert self._group_counts is not None
        known = self._check.trace.group_ids.get(dimension)
        last = min(self._group_counts[dimension] - 1, known.high if known else inf)
        return self._algebra.input(("group", dimension, work_item), None, GRID, (0, last)) if last else ZERO

    # The question itself

    def _find_under(
        self, start: Model, earlier: Event, later: Event, extra: Sequence[Constraint], apart: int
    ) -> Conflict | None:
        algebra, a, b, view = self._algebra, earlier, later, None
        if start.fixed or self._group_counts:
            views = self._views(dict(start.fixed))
            rewritten = views[0].work + views[1].work
            a, b, view = views[0].event(a), views[1].event(b), views[1]
            self._check.solver.budget.spend(_WORK_PER_SYMBOL * (views[0].work + views[1].work - rewritten))
            extra = [Constraint(views[lane == SECOND].predicate(each), lane) for each, lane in extra]
        numbered = self._stored.are_numbered(
            a, b
        )  # their values are then cheaper to compare than their lanes
        if numbered and self._stored.always_agree(a, b):
            return None
        first, second = _without_common_terms(a.offset, b.offset)
        if not self._check.solver.budget.spend(_WORK_PER_PAIR + algebra.count // 32):
            self._check.gave_up_at.append(later.item)
            return None
        lanes = self._suggestions(a, b, first, second, apart)
        compare_values = not numbered and a.kind == b.kind == "store" and a.operands
        if not lanes or (compare_values and self._stored.always_agree(a, b)):
            return None
        if self._take_opposite_arms(a, b):
            return None
        results = benign.atomic_results(algebra, a, b)
        if results is None or benign.is_selected_by_data(a, b):
            return None
        distance = minus(algebra.in_lane(second, SECOND), first)
        constraints = [
            Constraint(a.active, FIRST),
            Constraint(b.active, SECOND),
            Constraint(algebra.compare("lt", LONG, distance, AffineExpr(a.size or 1)), FIRST),
            Constraint(algebra.compare("lt", LONG, AffineExpr(-(b.size or 1)), distance), FIRST),
            *self._are_distinct(a, b, apart),
            *self._have_small_indices(a, b),
            *results,
            *extra,
        ]
        if a.offset == b.offset and a.offset.sources & GLOBAL:  # start with all loading the same index
            start = Model(seed=None, fixed=start.fixed)
        if a.kind == b.kind == "store":
            model = self._different_stores(a, b, distance, constraints, start, lanes)
        else:
            model = self._check.witness(later, constraints, start, lanes)
        if model is None:
            return None
        offsets = model.number(first, FIRST), model.number(second, SECOND)
        if None in offsets:  # the witness divides by zero on its way to an address
            self._check.gave_up_at.append(later.item)
            return None
        used = symbols_in(earlier.offset, later.offset, earlier.active, later.active) if start.fixed else []
        model.needed += [each for each in start.fixed.items() if each[0] in used and each not in model.needed]
        return Conflict(
            Accessor(earlier, model.lanes[0], self._group(model, FIRST)),
            Accessor(later, model.lanes[1], self._group(model, SECOND)),
            max(offsets),
            second != b.offset or later.item.op.startswith("image"),
            model,
            not start.fixed and self._check.is_certain(constraints),
            view,
        )

    def _take_opposite_arms(self, a: Event, b: Event) -> bool:
        """Whether they lie in the two arms of a test on which all lanes that could meet agree."""
        if self._group_counts or not a.size or not b.size or not are_aligned(a.offset, b.offset):
            return False
        tests = [each for each in a.active.literals if each.opposite in b.active.literals]
        ours, theirs = ((each.offset.vector, each.active.may_mask, each.size) for each in (a, b))
        gap = b.offset.constant - a.offset.constant
        return any(self._agree_where_they_meet(test, ours, theirs, gap) for test in tests)

    def _different_stores(
        self,
        a: Event,
        b: Event,
        distance: AffineExpr,
        constraints: list[Constraint],
        start: Model,
        lanes: Lanes,
    ) -> Model | None:
        """A witness in which two stores also store different values. Adds that to `constraints`."""
        if not a.operands:
            raise ValuesNeededError
        shift = 0
        if a.size != b.size or len(a.operands) > 1:  # they may overlap in part
            overlapping = self._check.witness(b, constraints, start, lanes)
            if overlapping is None:
                return None
            shift, lanes = overlapping.number(distance, FIRST), [overlapping.lanes, *lanes]
        constraints.append(Constraint(self._algebra.compare("eq", LONG, distance, AffineExpr(shift)), FIRST))
        constraints.append(Constraint(benign.store_different_values(self._algebra, a, b, shift), FIRST))
        # The values must not differ only because of an argument that the witness picks.
        guess = dict.fromkeys(arguments_in(*a.operands, *b.operands), start.size)
        looping = any(each.sources & OPAQUE for each in (*a.operands, *b.operands))
        sensible = start if looping or not guess else self._check.start_from(b, guess | dict(start.fixed))
        return sensible and self._check.witness(b, constraints, sensible, lanes)

    def _group(self, model: Model, work_item: int) -> tuple[int, int, int] | None:
        if not self._group_counts:
            return None
        x, y, z = (model.number(self._group_id(dimension, work_item), 0) for dimension in range(3))
        return x, y, z

    def _are_distinct(self, a: Event, b: Event, apart: int) -> Iterator[Constraint]:
        algebra = self._algebra
        if self._group_counts:
            ids = (
                (self._group_id(dimension, FIRST), self._group_id(dimension, SECOND))
                for dimension in range(3)
            )
            same = reduce(algebra.both, (algebra.compare("eq", LONG, *pair) for pair in ids))
            yield Constraint(algebra.negation(same), FIRST)
        elif not is_copy(a) and not is_copy(b):  # a copy belongs to no work-item
            yield Constraint(algebra.negation(algebra.same_block(apart, SECOND)), FIRST)

    def _have_small_indices(self, a: Event, b: Event) -> Iterator[Constraint]:
        """An unbounded index from memory may be meant for one part of the buffer, most likely the first."""
        for event, other, lane in (a, b, FIRST), (b, a, SECOND):
            loaded = _loaded_part(event.offset)
            if (
                loaded.terms
                and not other.offset.terms
                and not self._is_bounded(event)
                and not self._covers_buffer(other)
            ):
                yield Constraint(
                    self._algebra.compare("lt", ULONG, loaded, AffineExpr(_SMALL_INDEX * event.size)), lane
                )

    def _suggestions(self, a: Event, b: Event, first: AffineExpr, second: AffineExpr, apart: int) -> Lanes:
        """Lanes whose addresses may coincide, the farthest apart first. An empty list is a proof."""
        if not a.active.may_mask or not b.active.may_mask:
            return []
        ours: Shape = first.vector, a.active.may_mask, a.size or 1
        theirs: Shape = second.vector, b.active.may_mask, b.size or 1
        same_lane_counts = bool(self._group_counts) or is_copy(a) or is_copy(b)
        terms = (*second.terms, *first.terms)
        gap = second.constant - first.constant
        shifts = None
        if not any(symbol.varying for symbol, _ in terms):
            axes, between_groups = self._axes(first.terms, second.terms, a.active, b.active)
            shifts = footprints.shifts(axes, between_groups, ours, theirs, gap)
        if shifts is None:
            stride = gcd(*(factor for _, factor in terms))
            found = footprints.collisions(ours, theirs, gap, same_lane_counts, stride)
        else:
            found = [
                pair
                for each in shifts
                for pair in footprints.collisions(ours, theirs, gap + each, same_lane_counts)
            ]
        pairs = [(i, j) for i, j in dict.fromkeys(found) if same_lane_counts or i // apart != j // apart]
        return pairs[:_MOST_SUGGESTED]

    def _axes_between(
        self, first: Terms, second: Terms, *guards: Predicate
    ) -> tuple[footprints.Axes, int | None]:
        """How uniform symbols move one address from another, and how many leading axes may not all be 0.

        Those are the distances between the ids of two groups.
        """
        factors = dict(minus(AffineExpr(0, None, second), AffineExpr(0, None, first)).terms)
        axes: list[tuple[int, ranges.Range]] = []
        same_place_means_same_group = bool(self._group_counts)
        for dimension in range(3) if self._group_counts else ():
            ours, theirs = (self._group_id(dimension, each).symbol for each in (SECOND, FIRST))
            if ours and theirs and ours in factors and factors[ours] == -factors.get(theirs, 0):
                axes.append((factors.pop(ours), (-ours.high, ours.high)))
                del factors[theirs]
            elif ours:
                same_place_means_same_group = False
        between_groups = len(axes) if same_place_means_same_group else None
        axes += [(factor, ranges.of_counter(symbol, *guards)) for symbol, factor in factors.items()]
        return tuple(axes), between_groups


def _agree_where_they_meet(test: Predicate, a: Shape, b: Shape, gap: int) -> bool:
    inputs = LaneInputs(test)
    return all(inputs.are_equal_in(ours | theirs) for ours, theirs in footprints.meetings(a, b, gap))


def _loaded_part(offset: AffineExpr) -> AffineExpr:
    """The terms of an address that come from memory."""
    if not offset.terms:
        return ZERO
    return AffineExpr(0, None, tuple(term for term in offset.terms if _is_loaded(term[0])))


def _is_loaded(symbol: Symbol) -> bool:
    return bool(symbol.sources & FROM_MEMORY) or (
        bool(symbol.args) and any(each.op == "data" for each in symbols_in(symbol.expr))
    )


def _is_bounded(event: Event) -> bool:
    return all(map(isfinite, ranges.under_guard(_loaded_part(event.offset).terms, event.active)))


def _without_common_terms(a: AffineExpr, b: AffineExpr) -> tuple[AffineExpr, AffineExpr]:
    """Two addresses without the terms that move both alike."""
    common = [term for term in a.terms if term in b.terms and not term[0].varying]
    if not common:
        return a, b
    first, second = (
        AffineExpr(constant, vector, tuple([term for term in terms if term not in common]))
        for constant, vector, terms in (a, b)
    )
    return first, second
