"""How much calibration helps, on kernels that were never measured and on kernels edited since.

    python -m bench.calibration

Halves: each project is calibrated on a random half of its kernels, for each GPU by itself, and scored
on the other half. The halves then swap, and the errors of several such splits are pooled.
Edits: each project is calibrated on all its kernels, and scored on those of bench.calibration_edits.

The figures are median errors of the register count. No compiler is needed.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from bench.calibration_edits import EDITS, edited_text, load_edits
from bench.corpus import CORPUS, ROOT, Row, Unit, load_truth, load_units, read_rows
from kernlint.calibrate.correction import corrected, refitted
from kernlint.calibrate.store import Figures, Origin, Target
from kernlint.calibrate.subject import Subject, subject_of
from kernlint.engine.analyse import analyse
from kernlint.engine.deep import run_deep
from kernlint.engine.settings import Settings
from kernlint.estimate.usage import Usage
from kernlint.grammar.preprocess.includes import HeaderCache
from kernlint.grammar.source import Source, read_source
from kernlint.hw import find_gpu

GPUS = ("gfx906", "gfx1100", "sm_90", "hd5870")
SPLITS = 5


class Case(NamedTuple):
    """One kernel on one GPU, with a real compiler's count."""

    unit: Unit
    gpu: str
    subject: Subject
    usage: Usage
    true: int


class Score(NamedTuple):
    """The relative errors of one case, and whether the calibrated interval holds the true count."""

    case: Case
    default: float
    calibrated: float
    holds: bool


def cases_of(unit: Unit, text: str, truth: list[Row], headers: HeaderCache) -> list[Case]:
    counts = {(row["gpu"], row["kernel"]): row["registers"] for row in truth}
    settings = Settings(gpus=tuple(dict.fromkeys(gpu for gpu, _ in counts)), builds=(unit.build(),))
    cases = []
    for context in analyse(Source(str(ROOT / unit.path), text), settings, headers):
        for each in context.kernels:
            for target in each.targets:
                gpu, usage = target.name, target.usage
                if usage.registers and (true := counts.get((gpu, each.kernel.name))):
                    subject = subject_of(each.kernel, context.program, context.build, usage, unit.path)
                    light = usage._replace(
                        local=None, scratch_arrays=(), deepest=None, pressure=None, refused_unrolls=()
                    )
                    cases.append(Case(unit, gpu, subject, light, true))
    return cases


def load_cases(folder: Path, truth: list[Row], text_of: Callable[[Unit], str]) -> list[Case]:
    by_unit = grouped([row for row in truth if row["gpu"] in GPUS], lambda row: row["unit"])
    headers = HeaderCache()
    units = [unit for unit in load_units(folder) if unit.id in by_unit]
    return [
        case
        for unit in units
        for case in run_deep(partial(cases_of, unit, text_of(unit), by_unit[unit.id], headers))
    ]


def measured_cases(folder: Path = CORPUS) -> list[Case]:
    return load_cases(folder, load_truth(folder), lambda unit: read_source(ROOT / unit.path))


def edited_cases() -> list[Case]:
    edits = load_edits()
    files = [EDITS / f"{gpu}.jsonl" for gpu in GPUS]
    truth = [{**row, "gpu": file.stem} for file in files if file.exists() for row in read_rows(file)]
    return load_cases(CORPUS, truth, lambda unit: edited_text(unit, edits[unit.id]))


def grouped(items: list, key: Callable) -> dict:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def calibration_of(case: Case) -> tuple[str, str]:
    return case.unit.project, case.gpu


def scored(measured: list[Case], others: list[Case]) -> Iterator[Score]:
    """`others` under a calibration on `measured`."""
    origin = Origin("", "", "")
    target = Target().merged(case.subject.measurement(origin, Figures(case.true)) for case in measured)
    target = refitted(
        target, {case.subject.fingerprint: case.subject.estimate.registers for case in measured}
    )
    for case in others:
        model = case.usage.registers
        found = corrected(target, case.usage, case.subject.kernel, case.subject.sketch, find_gpu(case.gpu))
        errors = (abs(each.estimate - case.true) / case.true for each in (model, found))
        yield Score(case, *errors, found.low <= case.true <= found.high)


def halves(cases: list[Case], together: Callable[[Case], str]) -> Iterator[Score]:
    """Cases with the same `together` fall into the same half."""
    for own in grouped(cases, calibration_of).values():
        distinct = {case.subject.fingerprint: case for case in own}
        parts = list(grouped(list(distinct.values()), together).values())
        for seed in range(SPLITS):
            random.Random(seed).shuffle(parts)
            first, second = ([case for part in parts[start::2] for case in part] for start in (0, 1))
            yield from scored(first, second)
            yield from scored(second, first)


def edits(measured: list[Case], edited: list[Case]) -> Iterator[Score]:
    before = grouped(measured, calibration_of)
    for key, own in grouped(edited, calibration_of).items():
        known = {(case.unit.id, case.subject.kernel) for case in before[key]}
        yield from scored(before[key], [case for case in own if (case.unit.id, case.subject.kernel) in known])


def print_table(title: str, scores: list[Score], *keys: Callable[[Score], str]) -> None:
    print(f"\n{title:32} kernels  default  calibrated   mean: default  calibrated   interval holds")
    for key in (*keys, lambda _: "all"):
        for name, own in sorted(grouped(scores, key).items()):
            default, calibrated = [score.default for score in own], [score.calibrated for score in own]
            count = len({(score.case.gpu, score.case.subject.fingerprint) for score in own})
            print(
                f"{name:32} {count:7} {median(default):8.1%} {median(calibrated):11.1%} "
                f"{mean(default):15.1%} {mean(calibrated):11.1%} {mean(score.holds for score in own):16.0%}"
            )


def report(measured: list[Case], edited: list[Case]) -> None:
    by_project, by_gpu = (lambda score: score.case.unit.project), (lambda score: score.case.gpu)
    by_kernel = list(halves(measured, lambda case: case.subject.fingerprint))
    print_table("Halves", by_kernel, by_project, by_gpu)
    print_table("Halves, each calibration", by_kernel, lambda score: " ".join(calibration_of(score.case)))
    print_table("Halves, by whole files", list(halves(measured, lambda case: case.unit.path)), by_project)
    before = {(case.unit.id, case.subject.kernel, case.gpu): case.true for case in measured}

    def by_effect(score: Score) -> str:
        case = score.case
        same = before[case.unit.id, case.subject.kernel, case.gpu] == case.true
        return f"the edit {'kept' if same else 'changed'} the count"

    if edited:
        print_table("Edits", list(edits(measured, edited)), by_gpu, by_effect)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--set", type=Path, default=CORPUS, help="a folder with units.jsonl and truth.jsonl")
    args = parser.parse_args()
    report(measured_cases(args.set), edited_cases() if args.set == CORPUS else [])


if __name__ == "__main__":
    main()
