"""The fitted models, which `python -m bench.fit` writes to the folder `models`.

A model has a short formula: a weighted sum of features, which is the logarithm of the register count.
Boosted regression trees correct that formula, and give the ends of the interval.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from math import exp
from typing import Any, NamedTuple

FOLDER = os.path.join(os.path.dirname(__file__), "models")

# A leaf is a number. A branch is [input, threshold, the tree for inputs up to that, the tree for the rest].
Tree = Any


class Model(NamedTuple):
    """Each forest adds up to a logarithm. Its trees read the features that `inputs` names, by position."""

    weights: Mapping[str, float]
    inputs: Sequence[str] = ()
    correction: Sequence[Tree] = ()  # of the count over the formula's
    below: Sequence[Tree] = ()  # of the interval's low end over the corrected count
    above: Sequence[Tree] = ()

    def formula(self, features: Mapping[str, float]) -> float:
        return exp(sum(weight * features[name] for name, weight in self.weights.items()))

    def factors(self, features: Mapping[str, float]) -> tuple[float, float, float]:
        """What to multiply the formula's count by, for the low end, the estimate and the high end."""
        values = [features[name] for name in self.inputs]
        middle = _sum_of_leaves(self.correction, values)
        below, above = _sum_of_leaves(self.below, values), _sum_of_leaves(self.above, values)
        return exp(middle + min(0.0, below)), exp(middle), exp(middle + max(0.0, above))


def _sum_of_leaves(forest: Sequence[Tree], values: list[float]) -> float:
    total = 0.0
    for node in forest:
        while type(node) is list:
            node = node[2] if values[node[0]] <= node[1] else node[3]
        total += node
    return total


class _Models(dict[str, Model]):
    """Each is read on first use, since a run needs few of them."""

    def __missing__(self, name: str) -> Model:
        with open(os.path.join(FOLDER, f"{name}.json"), encoding="utf-8") as file:
            model = self[name] = Model(**json.load(file))
        return model


MODELS = _Models()
