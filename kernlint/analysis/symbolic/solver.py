"""The one solver behind every check.

A check asks: are there one or two work-items, with numbers for the arguments, the group ids and memory, that
meet these constraints and everything that the host is known to do? There are three answers:

- a `Model`, which is a witness. It has been evaluated concretely, so it really meets the constraints.
- `IMPOSSIBLE`: there is no ordinary witness. `ranges.Domains` says which numbers count as ordinary.
- `GAVE_UP`: neither could be shown. The check must pass that on to the user.

The steps go from cheap to costly:

1. `refutation` may already rule it out, by the lane masks of the predicates or by unit propagation.
2. `search` tries concrete numbers, for the work-items that the check suggests. Most questions end here.
3. `smt` asks z3 about all work-items at once, within a fixed number of steps.

Once a kernel's `Budget` is spent, the answer to whatever passes step 1 is `GAVE_UP`.

A witness is then made as small as it can be, and gets the list of the inputs that it needs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from math import inf
from typing import Any

from kernlint.analysis.symbolic.expressions import (
    ARGUMENT,
    GRID,
    MACRO,
    OPAQUE,
    Predicate,
    Symbol,
    nodes_in,
    symbols_in,
)
from kernlint.analysis.symbolic.model import LARGE, Constraint, Model
from kernlint.analysis.symbolic.ranges import Domains
from kernlint.analysis.symbolic.refutation import Refutation
from kernlint.analysis.symbolic.search import search
from kernlint.analysis.symbolic.smt import Z3, Formula
from kernlint.analysis.symbolic.trace import Trace

_WORK_PER_KERNEL = 1_500_000  # a unit is about the evaluation of one symbol
_WORK_TO_START = 300
_WORK_PER_LITERAL = 10
_Z3_STEPS_PER_UNIT = 3  # of a question that z3 leaves open
_FEW_TRIPS = 2
_SMALL_NUMBERS = (1, 2, 3, 4, 8, 16, 32, 64, 128, 256, 512, 1024)


class NoWitness(Enum):
    IMPOSSIBLE = "impossible"
    GAVE_UP = "gave up"


IMPOSSIBLE, GAVE_UP = NoWitness.IMPOSSIBLE, NoWitness.GAVE_UP
Answer = Model | NoWitness


class HardQuestionError(Exception):
    """A question needs z3, and `Budget.sparing_z3` allows no more of it."""


class Budget:
    """The work that one verdict on a kernel may take, over all its traces. It counts steps, never time."""

    def __init__(self) -> None:
        self.z3 = Z3()
        self.failures: Counter[object] = Counter()  # the questions left open, by their instruction
        self._work_left = _WORK_PER_KERNEL
        self._z3_reserve: float = -inf

    @contextmanager
    def sparing_z3(self, steps: int) -> Iterator[None]:
        """Raise `HardQuestionError` at the first question for z3 after it has taken so many more steps."""
        failures, self._z3_reserve = self.failures.copy(), self.z3.steps_left - steps
        try:
            yield
        except HardQuestionError:
            self.failures = failures  # the questions will be asked again
            raise
        finally:
            self._z3_reserve = -inf

    def allows_z3(self) -> bool:
        if self.z3.steps_left <= self._z3_reserve:
            raise HardQuestionError
        return self.z3.steps_left > 0

    def spend(self, work: int) -> bool:
        """Returns whether there was enough left."""
        self._work_left -= work
        return self._work_left >= 0


class Solver:
    """Answers questions about one trace. The trace's assumptions are part of every question."""

    def __init__(self, trace: Trace, budget: Budget | None = None) -> None:
        self.trace = trace
        self.budget = budget or Budget()
        self._answers: dict[Any, NoWitness] = {}
        self._witnesses: dict[Any, Model] = {}
        self._refutation = Refutation(trace.algebra.all_lanes)
        self._assumed = set(symbols_in(*trace.assumptions))

    def solve(
        self,
        constraints: Iterable[Constraint],
        start: Model | None = None,
        suggestions: Sequence[tuple[int, int]] = ((0, 0),),
        thorough: bool = True,
    ) -> Answer:
        """`start` has the defaults and the fixed inputs. `suggestions` are lanes for `FIRST` and `SECOND`.

        Unless it is `thorough`, the solver gives up where it would have asked z3.
        """
        start = start or Model()
        asked = _literals(constraints)
        key = tuple(asked), start.size, tuple(start.fixed.items()), thorough
        if key in self._answers:
            return self._answers[key]
        search_key = key, tuple(suggestions), start.seed, tuple(start.chosen.items())
        if search_key in self._witnesses:
            return self._witnesses[search_key].copy()
        literals = asked + _literals(self._assumptions(asked))
        if self._refutation.refutes(literals):
            return IMPOSSIBLE
        if not self.budget.spend(_WORK_TO_START + _WORK_PER_LITERAL * len(literals)):
            return GAVE_UP
        domains = Domains([each.predicate for each in literals], self.trace.assumptions)
        self.budget.spend(len(domains.nodes))
        start = self._with_guesses_fixed(start, literals, domains)
        answer: Answer | None = self._search(literals, start, suggestions, domains)
        answer = answer or (self._decide(literals, start, domains) if thorough else GAVE_UP)
        if isinstance(answer, Model):
            searched = answer.work
            _minimise(answer, asked, literals, domains)
            self.budget.spend(answer.work - searched)
            self._witnesses[search_key] = answer.copy()
        else:
            self._answers[key] = answer
        return answer

    def start_from(self, numbers: dict[Symbol, int]) -> Answer:
        """A start that fixes inputs at these numbers, or at others where the assumptions demand it."""
        assumed = self._assumed
        if assumed.isdisjoint(numbers):
            return Model(fixed=numbers)
        start = Model(fixed={symbol: numbers[symbol] for symbol in numbers if symbol not in assumed})
        start.chosen.update(numbers)
        literals = _literals(self._assumptions([]))
        domains = Domains([], self.trace.assumptions)
        model = self._search(literals, start, [(0, 0)], domains) or self._decide(literals, start, domains)
        if not isinstance(model, Model):
            return model
        return Model(fixed={symbol: model.number(symbol.expr, 0) for symbol in numbers})

    def _assumptions(self, asked: list[Constraint]) -> Iterator[Constraint]:
        """An assumption holds in all lanes, but is asserted only in the first, the last and those asked."""
        lanes = dict.fromkeys((*(lane for _, lane in asked), 0, self.trace.algebra.count - 1))
        for assumption in self.trace.assumptions:
            yield from (Constraint(assumption, lane) for lane in (lanes if assumption.varying else (0,)))

    def _with_guesses_fixed(self, start: Model, literals: list[Constraint], domains: Domains) -> Model:
        """A witness may not pick the number of groups, nor a macro that is compared with the ids.

        Such a macro most likely stands for the group size.
        """
        predicates = [each.predicate for each in literals]
        guessed = [each for each in domains.nodes if isinstance(each, Symbol) and each.counts_groups]
        varying = [each for each in predicates if each.varying and each.sources & MACRO]
        for node in nodes_in(*varying):
            if isinstance(node, Predicate) and node.varying and node.op in ("lt", "eq"):
                guessed += [each for each in symbols_in(node) if each.op == "input" and each.sources == MACRO]
        numbers = {each: start.number(each.expr, 0) for each in guessed if not domains.is_assumed(each)}
        model = Model(start.size, start.seed, {**numbers, **start.fixed})
        model.chosen.update(start.chosen)
        return model

    def _search(
        self,
        literals: list[Constraint],
        start: Model,
        suggestions: Sequence[tuple[int, int]],
        domains: Domains,
    ) -> Model | None:
        # A value that a loop computes is opaque after many trips, but is known if the loop ends early.
        sizes = [start.size, *[_FEW_TRIPS] * any(each.predicate.sources & OPAQUE for each in literals)]
        for size in sizes:
            for lanes in suggestions:
                model = start.variant(lanes, size)
                found = search(model, literals, domains)
                self.budget.spend(model.work)
                if found:
                    return model
        return None

    def _decide(self, literals: list[Constraint], start: Model, domains: Domains) -> Answer:
        if not self.budget.allows_z3():
            return GAVE_UP
        formula = Formula(literals, start, domains, self.trace.setup.size, self.trace.algebra.count)
        steps_left = self.budget.z3.steps_left
        result = self.budget.z3.solve(formula)
        wasted = steps_left - self.budget.z3.steps_left if result == "unknown" else 0
        self.budget.spend(len(domains.nodes) + wasted // _Z3_STEPS_PER_UNIT)
        if isinstance(result, Model):  # the search supplies the floats, and confirms the rest
            return result if search(result, literals, domains) else GAVE_UP
        return IMPOSSIBLE if result == "unsat" else GAVE_UP


def _literals(constraints: Iterable[Constraint]) -> list[Constraint]:
    """The constraints with each conjunction split into its lane mask and its members."""
    split: dict[Constraint, None] = {}
    for predicate, lane in constraints:
        parts = (*predicate.args, predicate) if predicate.op == "and" else (predicate,)
        split.update((Constraint(part, lane if part.varying else 0), None) for part in parts)
    return list(split)


def _minimise(model: Model, asked: list[Constraint], literals: list[Constraint], domains: Domains) -> None:
    """Give each input the smallest round number that will do, and list those whose number matters."""

    def holds_with(symbol: Symbol, number: int, constraints: list[Constraint]) -> bool:
        before = model.choose(model.unknown_behind(symbol, 0), number)
        holds = all(model.holds(*each) for each in constraints)
        model.choose(model.unknown_behind(symbol, 0), before)
        return holds

    symbols = symbols_in(*(each.predicate for each in asked))
    inputs = [each for each in symbols if each.op == "input" or each.is_loaded_setting]
    for symbol in sorted(inputs, key=lambda each: each.serial):
        low, high = domains.of(symbol)
        number = model.number(symbol.expr, 0)
        is_named = symbol.sources and (not symbol.value or symbol.value.type.kind != "handle")
        if not is_named or all(holds_with(symbol, each, asked) for each in (0, 1, LARGE) if each <= high):
            continue
        if symbol not in model.fixed and symbol.sources in (ARGUMENT, GRID) and symbol.type.kind == "int":
            smaller = (each for each in _SMALL_NUMBERS if low <= each < number)
            number = next((each for each in smaller if holds_with(symbol, each, literals)), number)
            model.choose(model.unknown_behind(symbol, 0), number)
        model.needed.append((symbol, number))
