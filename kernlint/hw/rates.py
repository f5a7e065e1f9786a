"""How fast a GPU works, for the cost model.

`data/rates.toml` has the figures of each family and generation, and `data/speeds.csv` overrides a few of them
for single cards. A GPU that the user defines gets those of its generation.
"""

from __future__ import annotations

import csv
from functools import cache
from typing import NamedTuple

from kernlint.hw.catalogue import read_data, read_toml
from kernlint.hw.gpu import Gpu


class Rates(NamedTuple):
    """Rates are per unit and clock cycle, and latencies are in cycles."""

    clock_mhz: float
    float_lanes: float  # multiply-adds
    integer_lanes: float
    double_lanes: float
    special_lanes: float  # reciprocals, roots, logarithms and sines
    scalar_share: float  # of an issue slot, for an integer instruction that is the same in all lanes
    l1_bytes: float  # the capacity of a unit's cache
    l1_holds_local: bool  # local memory is carved out of that capacity
    line_bytes: int
    line_cycles: float  # that the L1 cache takes for each line of a request
    l2_bytes: float  # the capacity of the shared cache, per unit
    l2_rate: float  # bytes
    l2_store_cycles: float  # for each line that a store touches
    memory_rate: float  # bytes
    group_cycles: float  # between the starts of two groups on one unit
    arithmetic_latency: float
    local_latency: float
    l1_latency: float
    l2_latency: float
    memory_latency: float
    barrier_latency: float
    timed: bool  # whether the model was checked against this card's timings


@cache
def _speeds() -> dict[str, dict[str, str]]:
    return {row["name"]: row for row in csv.DictReader(read_data("speeds.csv").splitlines())}


def timed_cards() -> list[str]:
    return list(read_toml("rates")["timed"])


@cache
def rates_of(gpu: Gpu) -> Rates:
    fields = dict(read_toml("rates")["default"])
    for first_generation, table in read_toml("rates")[gpu.family].items():
        if int(first_generation) <= gpu.generation:
            fields |= table
    del fields["sources"]
    if card := _speeds().get(gpu.name):
        fields |= {key: float(card[key]) for key in ("clock_mhz", "float_lanes", "double_lanes") if card[key]}
        fields["memory_rate"] = float(card["memory_gb_s"]) * 1000 / fields["clock_mhz"] / gpu.units
        fields["l2_bytes"] = float(card["l2_kib"] or 0) * 1024 / gpu.units or fields["l2_bytes"]
    return Rates(**fields, timed=gpu.name in timed_cards())
