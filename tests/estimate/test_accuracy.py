"""The estimates against what real compilers said of our own kernels, none of which the models were fitted to.

`python -m bench.record` makes the rows.
"""

from functools import cache

import pytest

from bench.corpus import read_rows
from bench.fit import figures
from bench.record import FIXTURES, TRUTH
from bench.samples import sample_of
from kernlint.analysis.facts import Facts
from kernlint.options import Build
from tests.helpers import lower

MODERN = ("gfx906", "gfx1100", "sm_86", "sm_90")


@cache
def kernels_in(unit):
    return {kernel.name: Facts(kernel) for kernel in lower((FIXTURES / unit).read_text()).kernels}


@cache
def figures_on(*gpus):
    rows = [row for row in read_rows(TRUTH) if row["gpu"] in gpus]
    assert len(rows) > 20
    return figures([sample_of(row, kernels_in(row["unit"])[row["kernel"]], Build()).row for row in rows])


@pytest.mark.parametrize("gpu", MODERN)
def test_registers_on_each_gpu(gpu):
    """The interval's bound is looser than below, since one GPU has few kernels."""
    assert figures_on(gpu)["registers.median_error"] <= 0.15
    assert figures_on(gpu)["registers.interval_holds"] >= 0.8


def test_registers_and_memory_over_all():
    found = figures_on(*MODERN)
    assert found["registers.median_error"] <= 0.15
    assert found["registers.heavy_median_error"] <= 0.25
    assert found["registers.interval_holds"] >= 0.85
    assert found["registers.interval_width"] <= 0.8
    assert found["local.exact"] == found["scratch.recall"] == found["scratch.precision"] == 1


@pytest.mark.parametrize("gpu", ["gfx906", "gfx1100"])
def test_scalar_registers(gpu):
    assert figures_on(gpu)["scalar_registers.median_error"] <= 0.25


def test_terascale():
    found = figures_on("hd5870")
    assert found["registers.median_error"] <= 0.25
    assert found["stack.exact"] >= 0.75
    assert found["stack.within_one"] >= 0.95  # all but one


def test_intel():
    found = figures_on("xe-lp")
    assert found["simd_width.exact"] >= 0.75
    assert found["spills.agree"] == 1
