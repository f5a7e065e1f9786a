"""The solver's first step: contradictions that show in the lane masks and in the logic alone."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from kernlint.analysis.symbolic.agreement import may_split
from kernlint.analysis.symbolic.expressions import Predicate
from kernlint.analysis.symbolic.model import FIRST, SECOND, Constraint

_Atom = tuple[Predicate, int]  # a condition in a lane, which is 0 if all lanes agree on it


class Refutation:
    """For the questions about one trace."""

    def __init__(self, all_lanes: int) -> None:
        self._may_split = cache(lambda predicate: may_split(predicate, all_lanes))

    def refutes(self, literals: Sequence[Constraint]) -> bool:
        """Each conjunction among `literals` must come with its members."""
        possible = {FIRST: -1, SECOND: -1}
        for predicate, lane in literals:
            possible[lane] = possible.get(lane, 1 << max(lane, 0)) & predicate.may_mask
            if not possible[lane]:
                return True
        clauses = [
            [self._atom(member, lane) for member in predicate.args[0].args]
            for predicate, lane in literals
            if predicate.op == "not"
            and predicate.args[0].op == "and"
            and not possible[lane] & ~predicate.args[0].may_mask
        ]
        return _propagates_to_conflict({self._atom(*each) for each in literals}, clauses)

    def _atom(self, predicate: Predicate, lane: int) -> _Atom:
        return predicate, lane if predicate.varying and self._may_split(predicate) else 0


def _propagates_to_conflict(holding: set[_Atom], clauses: list[list[_Atom]]) -> bool:
    """Unit propagation. Some member of each clause must fail, so if all others hold, the last one does."""
    failing = _opposites(holding)
    while holding.isdisjoint(failing):
        undecided = [[member for member in clause if member not in holding] for clause in clauses]
        units = {members[0] for members in undecided if len(members) == 1} - failing
        if not all(undecided) or not units:
            return not all(undecided)
        failing |= units
        holding |= _opposites(units)
    return True


def _opposites(atoms: set[_Atom]) -> set[_Atom]:
    return {(predicate.opposite, lane) for predicate, lane in atoms if predicate.opposite}
