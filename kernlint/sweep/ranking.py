"""Judge all the configurations, on all cores, and rank them.

A small space gets the full checks throughout. In a large one they run where the screen has doubts, on the
best configurations, and on a few that between them have every value of every parameter. If one of the latter
has a fault that the screen missed, the screen is not to be trusted for this kernel, and all are checked.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from kernlint.output.progress import Progress
from kernlint.project.workers import cores, spread
from kernlint.sweep.space import Configuration
from kernlint.sweep.trial import Judge, Trial

SMALL_SPACE = 48


class Ranking(NamedTuple):
    """`order` has, for each GPU, the indices of its valid configurations, the fastest first."""

    kernel: str
    configurations: list[Configuration]
    trials: list[Trial]
    order: dict[str, list[int]]

    def slowdown(self, index: int, gpu: str) -> float:
        """Its time over that of the GPU's best."""
        best = self.trials[self.order[gpu][0]]
        return self.trials[index].outcomes[gpu].seconds / best.outcomes[gpu].seconds

    def best_overall(self) -> int | None:
        """Of those that are valid on all the GPUs, the one that loses least where it does worst."""

        def loss(index: int) -> tuple[float, float, int]:
            slowdowns = [self.slowdown(index, gpu) for gpu in self.order]
            return max(slowdowns), sum(slowdowns), index

        return min(set.intersection(*map(set, self.order.values())), key=loss, default=None)


def rank(
    judge: Judge, kernel: str, configurations: list[Configuration], *, top: int, check_all: bool, jobs: int
) -> Ranking:
    trials: dict[int, Trial] = {}

    def run(indices: Iterable[int], in_full: bool) -> None:
        names = list(map(str, indices))

        def work(name: str) -> tuple[int, Trial]:
            return int(name), judge.judge(configurations[int(name)], in_full)

        with Progress(len(names), "Checking" if in_full else "Ranking", has_bar=True) as progress:
            for index, trial in spread(work, names, jobs or cores()):
                trials[index] = trial
                progress.advance("")

    def ranking() -> Ranking:
        every = [trials[index] for index in range(len(configurations))]
        valid = {
            gpu: [at for at, each in enumerate(every) if not each.outcomes[gpu].faults]
            for gpu in every[0].outcomes
        }
        order = {
            gpu: sorted(own, key=lambda at: every[at].outcomes[gpu].seconds) for gpu, own in valid.items()
        }
        return Ranking(kernel, configurations, every, order)

    run(range(len(configurations)), check_all or len(configurations) <= SMALL_SPACE)
    before = ranking()
    best = {index for order in before.order.values() for index in order[:top]} | {before.best_overall()}
    valid = sorted({index for order in before.order.values() for index in order})
    chosen = [index for index in valid if index in best]
    chosen += _covering(configurations, valid, chosen + [at for at in valid if trials[at].checked_in_full])
    if unchecked := [index for index in chosen if not trials[index].checked_in_full]:
        run(unchecked, in_full=True)
    if ranking().order != before.order and (rest := [at for at in valid if not trials[at].checked_in_full]):
        run(rest, in_full=True)
    return ranking()


def _covering(configurations: list[Configuration], candidates: list[int], taken: list[int]) -> list[int]:
    """A few more candidates, so that with those `taken` they have every value that any candidate has."""
    missing = {pair for index in candidates for pair in configurations[index].items()}
    missing.difference_update(*(configurations[index].items() for index in taken))
    more = []
    while missing:
        more.append(max(candidates, key=lambda index: len(missing & configurations[index].items())))
        missing -= configurations[more[-1]].items()
    return more
