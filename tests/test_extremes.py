"""Input past a limit gets a finding, and long ordinary code is analysed. bench/scaling.py times both."""

import re

import pytest

from bench.extremes import ORDINARY, PAST_A_LIMIT, doubling_calls, kernel
from kernlint import limits
from tests.helpers import lower


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_past_a_limit(work, name, monkeypatch):
    monkeypatch.setattr(limits, "KERNEL_STEPS", 20_000)
    monkeypatch.setattr(limits, "EXPANDED_TOKENS", 200_000)
    work.write("k.cl", PAST_A_LIMIT[name]())
    rules = set(work.rules("--no-cache", "k.cl"))
    assert rules & {"analysis-incomplete", "syntax-error", "local-memory-limit"}
    assert "internal-error" not in rules


@pytest.mark.parametrize("name", ORDINARY)
def test_long_ordinary_code(work, name):
    work.write("k.cl", ORDINARY[name]())
    result = work.json("--no-cache", "--gpu=gfx906,sm_86,hd5870", "k.cl")
    assert not {found["rule"] for found in result["diagnostics"]} & {"analysis-incomplete", "internal-error"}
    (report,) = result["kernels"]
    assert report["complete"]
    assert all(target["registers"]["estimate"] > 0 for target in report["targets"])


def test_kernels_that_share_a_runaway_helper_get_less_work_each(monkeypatch):
    monkeypatch.setattr(limits, "KERNEL_STEPS", 160_000)
    program = lower(doubling_calls(kernels=5))
    passed = [re.search(r"past ([\d,]+) operations", each.message)[1] for each in program.problems]
    assert passed == ["160,000", "160,000", "160,000", "40,000", "10,000"]


@pytest.mark.parametrize(
    "start", ["LONG_MIN", "LONG_MIN + 1", "LONG_MIN + 64", "-(1L << 62)", "(float)INFINITY"]
)
def test_the_cost_model_survives_a_loop_of_nearly_all_numbers(work, start):
    work.write("k.cl", kernel(f"for (long i = {start}; i <= 64; i++) x += p[i & 63];"))
    rules = work.rules("--no-cache", "--gpu=sm_86", "--local-size=64", "--global-size=64", "k.cl")
    assert "device-underfilled" in rules
    assert "internal-error" not in rules


def test_the_cost_model_survives_a_copy_of_a_negative_length(work):
    copy = "event_t e = async_work_group_copy(t, p, -100000, 0); wait_group_events(1, &e);"
    work.write("k.cl", kernel(f"local int t[64]; {copy} x += t[0];"))
    rules = work.rules("--no-cache", "--gpu=sm_86", "--local-size=64", "--global-size=64", "k.cl")
    assert "internal-error" not in rules
    assert "device-underfilled" in rules
