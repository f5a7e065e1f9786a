"""Pair each compiler's figures for a kernel with the features that kernlint computes for it."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from bench.corpus import ROOT, Row, Unit, load_truth, load_units, read_rows
from kernlint.analysis.facts import Facts
from kernlint.engine.deep import run_deep
from kernlint.estimate import estimate, gather
from kernlint.estimate.features import scalar_features
from kernlint.grammar.embedded import programs_in
from kernlint.grammar.parser import parse
from kernlint.grammar.source import read_source
from kernlint.hw import find_gpu
from kernlint.hw.compiler import predefined_macros
from kernlint.ir.program import lower_program
from kernlint.options import Build, Launch


class Sample(NamedTuple):
    """`row` is as `bench.score` makes it. It has `features` only where the fitted model gives the count."""

    row: Row
    features: dict[str, float] | None = None

    @property
    def project(self) -> str:
        return self.row["unit"].split("/")[0]


def load_samples(folders: Iterable[Path]) -> list[Sample]:
    units, rows = [], defaultdict(list)
    for folder in folders:
        units += load_units(folder)
        for row in load_truth(folder) + [
            row for file in folder.glob("truth-*.jsonl") for row in read_rows(file)
        ]:
            rows[row["unit"]].append(row)
    with ProcessPoolExecutor() as pool:
        found = pool.map(unit_samples, units, [rows[unit.id] for unit in units])
        return [sample for samples in found for sample in samples]


def unit_samples(unit: Unit, rows: list[Row]) -> list[Sample]:
    path, build = str(ROOT / unit.path), unit.build()
    lowered: list[tuple[dict[str, str | None], dict[str, Facts]]] = []

    def facts_for(row: Row) -> Facts | None:
        macros = predefined_macros(find_gpu(row["gpu"]), build)
        alike = (found for seen, found in lowered if all(macros.get(name) == seen[name] for name in seen))
        kernels = next(alike, None)
        if kernels is None:
            program = lower_program(parse(programs_in(path, read_source(path))[0], build, macros), build)
            kernels = {kernel.name: Facts(kernel) for kernel in program.kernels}
            lowered.append(({name: macros.get(name) for name in program.unit.consulted}, kernels))
        return kernels.get(row["kernel"])

    return run_deep(lambda: [sample_of(row, facts_for(row), build) for row in rows])


def sample_of(truth: Row, facts: Facts | None, build: Build) -> Sample:
    if facts is None:
        return Sample({**truth, "got": {}})
    gpu = find_gpu(truth["gpu"])
    usage = estimate(facts, gpu, Launch(), build)
    fields = ("wave", "scalar_registers", "scratch_bytes", "spill_bytes", "control_stack")
    got = {field: getattr(usage, field) for field in fields} | {"local_bytes": usage.local.total_bytes}
    if usage.registers:
        got["registers"] = {end: getattr(usage.registers, end) for end in ("estimate", "low", "high")}
    if not facts.kernel.complete or not usage.pressure:
        return Sample({**truth, "got": got})
    inputs = gather(facts, gpu, Launch(), build)
    scalars = {f"scalar:{name}": value for name, value in scalar_features(inputs.profile).items()}
    return Sample({**truth, "got": got}, inputs.features | scalars)
