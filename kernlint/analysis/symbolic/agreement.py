"""Quick proofs that several lanes agree on a value or a condition, whatever the unknowns are."""

from __future__ import annotations

from math import gcd

from kernlint.analysis.symbolic import ranges
from kernlint.analysis.symbolic.expressions import AffineExpr, Predicate, minus, nodes_in
from kernlint.analysis.symbolic.vectors import LaneVector, extremes


class LaneInputs:
    """The lane vectors and masks that some expressions or predicates are computed from."""

    def __init__(self, *roots: AffineExpr | Predicate) -> None:
        nodes = nodes_in(*roots)
        self.size = len(nodes)
        self._masks: set[int] = set()
        self._vectors = _vectors_of(roots)
        self._has_unknown = False  # one that differs between lanes for no known reason
        for node in nodes:
            if not node.varying:
                continue
            self._vectors |= _vectors_of(node.args)
            if isinstance(node, Predicate):
                self._masks.update((node.may_mask, node.must_mask))
            elif node.op == "lanes":
                self._vectors.add(node.attr)
            elif not node.args:
                self._has_unknown = True

    def are_equal_in(self, lanes: int) -> bool:
        """If they are, those lanes compute the same."""
        return (
            not self._has_unknown
            and all(lanes & mask in (0, lanes) for mask in self._masks)
            and all(len(set(extremes(vector, lanes))) == 1 for vector in self._vectors)
        )


def _vectors_of(operands: tuple[AffineExpr | Predicate, ...]) -> set[LaneVector]:
    return {each.vector for each in operands if isinstance(each, AffineExpr) and each.vector}


def may_split(predicate: Predicate, all_lanes: int) -> bool:
    """Whether lanes may disagree. They do not on `32 * group + lid < 32 * tiles` if there are only 32."""
    if not predicate.varying:
        return False
    if predicate.must_mask or predicate.may_mask != all_lanes or predicate.op == "eq":
        return True
    if predicate.op != "lt":
        return any(may_split(each, all_lanes) for each in predicate.args)
    constant, vector, terms = minus(*predicate.args)
    unit = gcd(*(factor for _, factor in terms))
    if not vector or not unit or any(symbol.varying for side in predicate.args for symbol, _ in side.terms):
        return True
    same_quotient = (constant + vector.low) // unit == (constant + vector.high) // unit
    return not same_quotient or any(ranges.may_wrap(side, predicate.type) for side in predicate.args)
