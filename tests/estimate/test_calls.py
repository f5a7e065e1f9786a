"""Helpers that stay calls, and the build options that change what a compiler does."""

import re
import shutil
import subprocess

import pytest

import kernlint
from kernlint import limits
from kernlint.analysis.facts import Facts
from kernlint.estimate.calls import kept_calls
from kernlint.estimate.compilers import compiler_of
from kernlint.hw import find_gpu
from tests.estimate.usage import usage_of
from tests.helpers import lower


def rounds(count, state="x"):
    return "".join(
        f"{state} = ({state} ^ ({state} >> {3 + n % 20})) * {2 * n + 3}u + key;" for n in range(count)
    )


def program(length, qualifier="", sites=2):
    calls = "".join(f"p[{site}] = scramble(p[{site}], key);" for site in range(sites))
    return f"""{qualifier} uint scramble(uint x, uint key) {{ {rounds(length)} return x; }}
    kernel void k(global uint *p, uint key) {{ {calls} }}"""


def through_pointer(length, qualifier=""):
    body = "".join(rounds(length // 16, f"state[{word}]") for word in range(16))
    return f"""{qualifier} void scramble(uint *state, uint key) {{ {body} }}
    kernel void k(global uint *p, uint key) {{
        uint state[16];
        for (int i = 0; i < 16; ++i) state[i] = p[i];
        scramble(state, key);
        scramble(state, state[3]);
        for (int i = 0; i < 16; ++i) p[i] = state[i];
    }}"""


def unrolled(statement, trips):
    return f"""float scan(global float *p, int row, int pitch, float x) {{
        #pragma unroll
        for (int j = 0; j < {trips}; j++) {{ {statement} }}
        return x;
    }}
    kernel void k(global float *p, int row, int pitch) {{ p[0] = scan(p, row, pitch, p[1]); }}"""


CASES = {
    "small": (program(60), False),
    "large": (program(400), True),
    "large with one caller": (program(400, sites=1), True),
    "static with one caller": (program(400, "static", sites=1), False),
    "static with two callers": (program(400, "static"), True),
    "always_inline": (program(400, "__attribute__((always_inline))"), False),
    "noinline": (program(2, "__attribute__((noinline))"), True),
    "large but given an array": (through_pointer(400), False),
    "unrolled": (unrolled("x = x * x + p[j];", 600), True),
    "unrolled, with fused sums": (unrolled("x = x * x + p[j];", 350), False),
    "unrolled, with indices that fold": (unrolled("x += p[(j * 5 + 1) % 512 ^ j / 4];", 200), False),
    "unrolled, with an invariant factor": (unrolled("x += p[j] * (row * pitch ^ row >> 2);", 200), False),
}


@pytest.mark.parametrize("name", CASES)
def test_which_helpers_stay_calls(name):
    text, stays = CASES[name]
    compiler = compiler_of(find_gpu("gfx906"))
    assert (
        bool(kept_calls(Facts(lower(text).kernels[0]), compiler.unrolling, compiler.inlining).frames) == stays
    )


@pytest.mark.skipif(not shutil.which("clang-19"), reason="needs clang-19")
@pytest.mark.parametrize("name", CASES)
def test_clang_keeps_the_same_calls(name):
    text, stays = CASES[name]
    command = "clang-19 -x cl -O3 -S -nogpulib -target amdgcn-amd-amdhsa -mcpu=gfx906 - -o -".split()
    assembly = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    assert bool(re.search(r"s_swappc", assembly)) == stays


@pytest.mark.parametrize("gpu", ["gfx906", "gfx1100", "sm_90"])
def test_an_array_that_crosses_a_call_is_in_scratch(gpu):
    assert usage_of(through_pointer(32, "__attribute__((noinline))"), gpu).scratch_bytes >= 64
    assert usage_of(through_pointer(32), gpu).scratch_bytes == 0


def test_a_build_without_optimisation_keeps_its_variables_in_scratch():
    plain, debugged = (usage_of(through_pointer(32), flags=flags) for flags in ((), ("-cl-opt-disable",)))
    assert plain.scratch_bytes == 0
    assert debugged.scratch_bytes > 64
    assert usage_of(through_pointer(32), "mali-g76", flags=("-cl-opt-disable",)).registers is None


def test_relaxed_math_frees_the_temporaries_of_a_division():
    text = (
        "kernel void k(global float *p, float s) { int i = get_global_id(0); p[i] = p[i] / (p[i + 9] + s); }"
    )
    strict, relaxed = (usage_of(text, flags=flags) for flags in ((), ("-cl-fast-relaxed-math",)))
    assert relaxed.registers.estimate < strict.registers.estimate


def test_a_kernel_past_the_limit_is_still_checked_and_roughly_estimated(monkeypatch):
    text = f"""uint scramble(uint x, uint key) {{ {rounds(500)} return x; }}
    kernel void k(global uint *p, uint key) {{
        local uint shared[256];
        uint x = p[get_global_id(0)];
        {"x = scramble(x, key);" * 20}
        shared[get_local_id(0)] = x;
        p[get_global_id(0)] = shared[255 - get_local_id(0)];
    }}"""
    whole = usage_of(text).registers
    monkeypatch.setattr(limits, "KERNEL_STEPS", 20_000)
    rough = usage_of(text).registers
    assert rough.low < whole.estimate < rough.high
    assert rough.high - rough.low > whole.high - whole.low
    result = kernlint.lint_text(text, gpus=["gfx906"], local_size=(256, 1, 1))
    assert {"analysis-incomplete", "missing-barrier"} <= {each.rule for each in result.diagnostics}
    assert not result.kernels[0].complete
