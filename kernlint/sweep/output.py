"""A ranking as a table for people, or as JSON for a tuner."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from math import isfinite
from typing import Any

from kernlint.hw import Gpu
from kernlint.hw.rates import rates_of, timed_cards
from kernlint.output.terminal import aligned, paint, printable
from kernlint.sweep.ranking import Ranking
from kernlint.sweep.space import Configuration
from kernlint.sweep.trial import Outcome, Reason
from kernlint.wording import counted, listed

VERSION = 1


def format_json(ranking: Ranking, gpus: Mapping[str, Gpu]) -> str:
    entries = []
    for gpu, order in ranking.order.items():
        ranks = {index: at for at, index in enumerate(order, 1)}
        dropped = (index for index in range(len(ranking.trials)) if index not in ranks)
        entries += [_entry(ranking, gpu, index, ranks.get(index)) for index in (*order, *dropped)]
    best = ranking.best_overall()
    document = {
        "version": VERSION,
        "kernel": ranking.kernel,
        "gpus": [{"name": name, "ranking_checked": rates_of(gpu).timed} for name, gpu in gpus.items()],
        "best": None if best is None else _typed(ranking.configurations[best]),
        "configurations": entries,
    }
    return json.dumps(document, indent=2) + "\n"


def _entry(ranking: Ranking, gpu: str, index: int, rank: int | None) -> dict[str, Any]:
    trial = ranking.trials[index]
    outcome = trial.outcomes[gpu]
    return {
        "parameters": _typed(ranking.configurations[index]),
        "gpu": gpu,
        "valid": rank is not None,
        "rank": rank,
        "relative_time": rank and round(ranking.slowdown(index, gpu), 3),
        "limited_by": rank and outcome.limit,
        "registers": outcome.registers,
        "local_bytes": outcome.local_bytes,
        "scratch_bytes": outcome.scratch_bytes,
        "occupancy": outcome.occupancy,
        "local_size": outcome.local_size,
        "global_size": outcome.global_size,
        "checked_in_full": trial.checked_in_full,
        "reasons": [each._asdict() for each in outcome.faults],
        "warnings": [each._asdict() for each in outcome.warnings],
    }


def _typed(configuration: Configuration) -> dict[str, int | float | str]:
    """A value becomes a number only if it is written just as JSON would write that number."""

    def typed(text: str) -> int | float | str:
        if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text):
            return int(text)
        is_float = re.fullmatch(r"-?[0-9.e+-]+", text) and re.fullmatch(r"-?\d+(\.\d+)?(e[+-]\d+)?", text)
        return float(text) if is_float and isfinite(float(text)) and repr(float(text)) == text else text

    return {name: typed(text) for name, text in configuration.items()}


def format_text(ranking: Ranking, gpus: Mapping[str, Gpu], top: int, every_drop: bool, colour: bool) -> str:
    lines: list[str] = []
    for name, gpu in gpus.items():
        order, total = ranking.order[name], len(ranking.trials)
        heading = f"{ranking.kernel} on {name}: {len(order)} of {counted(total, 'configuration')} can work"
        mark = "" if rates_of(gpu).timed else " (ranking unchecked on this GPU)"
        lines.append(paint(printable(heading), "bold", colour) + mark)
        if order:
            first, *rest = aligned(list(_table(ranking, name, order[:top])), "  ")
            lines += [paint(first, "frame", colour), *rest]
        lines += map(printable, _warnings(ranking, name, order[:top]))
        lines += map(printable, _drops(ranking, name, every_drop))
        lines.append("")
    lines += map(printable, _summary(ranking, gpus))
    return "\n".join(lines) + "\n"


def _table(ranking: Ranking, gpu: str, indices: list[int]) -> Iterator[list[str]]:
    yield ["Rank", *ranking.configurations[0], "Time", "Limited by", "Registers", "Local bytes", "Occupancy"]
    for rank, index in enumerate(indices, 1):
        outcome = ranking.trials[index].outcomes[gpu]
        yield [
            str(rank),
            *ranking.configurations[index].values(),
            f"{ranking.slowdown(index, gpu):.2f}x",
            outcome.limit or "",
            f"~{outcome.registers}" + (" + scratch" if outcome.scratch_bytes else ""),
            str(outcome.local_bytes),
            f"{outcome.occupancy or 0:.0%}",
        ]


def _spelt(configuration: Configuration) -> str:
    return " ".join(f"{name}={value}" for name, value in configuration.items())


def _said(reason: Reason) -> str:
    return f"{reason.file}:{reason.line}: {reason.message}" if reason.file else reason.message


def _warnings(ranking: Ranking, gpu: str, indices: list[int]) -> Iterator[str]:
    ranks: dict[Reason, list[str]] = {}
    for rank, index in enumerate(indices, 1):
        for reason in ranking.trials[index].outcomes[gpu].warnings:
            ranks.setdefault(reason, []).append(str(rank))
    for reason, own in ranks.items():
        yield f"  Rank {listed(own)}, {reason.rule}: {_said(reason)}"


def _drops(ranking: Ranking, gpu: str, every: bool) -> Iterator[str]:
    by_rule: dict[str, list[tuple[Configuration, Outcome]]] = {}
    for configuration, trial in zip(ranking.configurations, ranking.trials, strict=True):
        if (outcome := trial.outcomes[gpu]).faults:
            by_rule.setdefault(outcome.faults[0].rule, []).append((configuration, outcome))
    for rule, dropped in by_rule.items():
        is_cut = len(dropped) > 1 and not every
        yield f"  Dropped {len(dropped)} because of {rule}" + (", for example:" if is_cut else ":")
        for configuration, outcome in dropped[:1] if is_cut else dropped:
            yield f"    {_spelt(configuration)}: {_said(outcome.faults[0])}"


def _summary(ranking: Ranking, gpus: Mapping[str, Gpu]) -> Iterator[str]:
    best = ranking.best_overall()
    if best is not None and len(gpus) > 1:
        times = listed([f"{ranking.slowdown(best, gpu):.2f}x on {gpu}" for gpu in gpus])
        yield f"Best across the GPUs: {_spelt(ranking.configurations[best])} ({times})."
    elif best is None:
        yield "No configuration works" + (" on all the GPUs." if len(gpus) > 1 else ".")
    valid = {index for order in ranking.order.values() for index in order}
    if valid:
        checked = listed(timed_cards())
        yield f"Times are estimates, relative to each GPU's best. The ranking was checked only on {checked}."
    if screened := sum(not ranking.trials[index].checked_in_full for index in valid):
        yield (
            f"Those shown had the full checks for races and overruns. {screened} others had a quick one; "
            "--check-all runs the full ones on all."
        )
    if any(len([each for each in ranking.trials if each.outcomes[gpu].faults]) > 1 for gpu in gpus):
        yield "--show-dropped lists each dropped configuration."
