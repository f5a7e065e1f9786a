import subprocess
import sys

import pytest

from kernlint.analysis.facts import Facts
from kernlint.estimate import estimate
from kernlint.estimate.compiled import compiled
from kernlint.estimate.compilers import compiler_of
from kernlint.hw import all_gpus, find_gpu
from kernlint.ir.places import place
from kernlint.options import Build, Launch
from tests.estimate.usage import accumulators, usage_of
from tests.helpers import lower
from tests.ir.programs import PRELUDE, random_kernel


def sized(size):
    return f"__attribute__((reqd_work_group_size({size}, 1, 1)))"


@pytest.mark.parametrize(
    ("gpu", "attribute", "flags", "cap"),
    [
        ("sm_90", sized(1024), (), 64),
        ("sm_90", sized(512), (), 128),
        ("sm_90", "", ("-cl-nv-maxrregcount=40",), 40),
        ("gtx480", "", (), 63),
        ("gfx906", sized(1024), (), 64),
    ],
)
def test_a_cap_turns_registers_into_spills(gpu, attribute, flags, cap):
    usage = usage_of(accumulators(140, attribute), gpu, flags=flags)
    assert usage.register_cap == usage.registers.estimate == usage.registers.high == cap
    assert usage.wanted_registers.low > min(cap, 120)
    assert usage.scratch_bytes == usage.spill_bytes >= 4 * (140 - cap)


@pytest.mark.parametrize("flags", [(), ("-cl-nv-maxrregcount=0",), ("-cl-nv-maxrregcount=many",)])
def test_the_launch_sets_no_cap(flags):
    usage = usage_of(accumulators(140), "sm_90", flags=flags, local_size=(1024, 1, 1))
    assert 140 < usage.registers.estimate < 200
    assert (usage.spill_bytes, usage.wanted_registers) == (0, None)


def test_nvidias_option_means_nothing_to_amd():
    assert usage_of(accumulators(80), flags=("-cl-nv-maxrregcount=40",)).spill_bytes == 0


def test_terascale_plans_for_256_work_items_unless_told():
    assert [usage_of(accumulators(8, each), "hd5870").register_cap for each in ("", sized(64))] == [62, 124]


@pytest.mark.parametrize(
    ("count", "width", "spills"), [(4, 32, False), (40, 16, False), (90, 8, False), (200, 8, True)]
)
def test_intel_narrows_before_it_spills(count, width, spills):
    usage = usage_of(accumulators(count), "xe-lp")
    assert (usage.wave, usage.spill_bytes > 0) == (width, spills)


def test_intel_obeys_the_attribute():
    usage = usage_of(accumulators(90, "__attribute__((intel_reqd_sub_group_size(16)))"), "xe-lp")
    assert usage.wave == 16
    assert usage.spill_bytes > 0


def test_an_unmeasured_compiler_has_a_wider_interval():
    measured, unmeasured = (usage_of(accumulators(8), gpu).registers for gpu in ("sm_90", "sm_61"))
    assert unmeasured.low < measured.low <= measured.high < unmeasured.high


@pytest.mark.parametrize("gpu", all_gpus(), ids=lambda gpu: gpu.name)
def test_every_gpu_gets_figures_that_grow_with_the_kernel(gpu):
    empty, few, many = (
        usage_of(text, gpu.name) for text in ("kernel void k() {}", accumulators(4), accumulators(48))
    )
    assert empty.pressure is None
    assert empty.registers.estimate <= few.registers.estimate < many.registers.estimate
    assert (many.scalar_registers is None) == (gpu.family not in ("gcn", "cdna", "rdna"))


@pytest.mark.parametrize("seed", range(30))
def test_figures_are_consistent_on_random_kernels(seed):
    facts = Facts(lower(PRELUDE + random_kernel("k", seed)).kernels[0])
    for gpu in map(find_gpu, ("gfx906", "sm_86", "hd5870", "xe-lp", "adreno650")):
        usage = estimate(facts, gpu, Launch(), Build())
        assert usage.registers.low <= usage.registers.estimate <= usage.registers.high <= usage.register_cap
        assert max(usage.pressure().by_line().values()) == usage.registers.estimate


def test_pressure_names_the_peak_and_what_is_live_there():
    usage = usage_of("""float8 mix_up(float8 state, float gain) {
        return state * state.s12345670 + gain;
    }
    kernel void k(global float8 *p, global float *gains, int steps) {
        const int me = get_global_id(0);
        const float gain = gains[me];
        float8 state = p[me];
        for (int step = 0; step < steps; ++step)
            state = mix_up(state, gain);
        gains[me] = state.s0;
    }""")
    pressure = usage.pressure()
    lines = {line: count for (_, line), count in pressure.by_line().items()}
    assert place(pressure.peak).line == 2
    assert pressure.live_at_peak[0][0] == "state"
    assert ("gain", 1) in pressure.live_at_peak
    assert lines[2] == lines[9] == usage.registers.estimate > 2 * lines[5]


def test_compilers_that_unroll_alike_share_one_stage():
    def stages(trips):
        text = f"""kernel void k(local float *tile, global float *p) {{
            float sum = 0;
            for (int i = 0; i < {trips}; ++i) sum += tile[i] * p[i];
            p[get_global_id(0)] = sum; }}"""
        facts = Facts(lower(text).kernels[0])
        return {
            compiled(facts, compiler_of(find_gpu(gpu)).unrolling) for gpu in ("gfx906", "gfx1100", "sm_86")
        }

    assert (len(stages(8)), len(stages(128))) == (1, 2)


def test_estimating_needs_no_numpy():
    check = "import sys, kernlint.estimate; assert 'numpy' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
