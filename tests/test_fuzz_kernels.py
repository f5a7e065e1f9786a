"""The fuzzer's generator: its kernels are valid, and the pipeline survives a sample of them."""

import random
import subprocess

import pytest

import kernlint
from bench.fuzz_kernels import HOST_DEFINES, generate
from tests.helpers import needs


@needs("clang-19")
def test_generated_kernels_compile(tmp_path):
    rng = random.Random(0)
    files = [tmp_path / f"{number}.cl" for number in range(30)]
    for file in files:
        file.write_text(generate(rng))
    command = ["clang-19", "-cl-std=CL1.2", "-target", "spir64", "-fsyntax-only", "-w"]
    run = subprocess.run(
        [*command, *(f"-D{each}" for each in HOST_DEFINES), *files], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("seed", range(12))
def test_generated_kernels_are_analysed(seed):
    options = {"defines": HOST_DEFINES, "local_size": 64} if seed % 2 else {}
    result = kernlint.lint_text(generate(random.Random(seed)), gpus=["gfx906"], **options)
    assert len(result.kernels) == 1
    assert not {"internal-error", "syntax-error"} & {each.rule for each in result.diagnostics}


def test_a_witness_can_need_an_iteration_of_the_other_group():
    text = """kernel void k(global float *data) {
        for (float rest = data[get_global_id(0)]; rest != 0; rest /= 2)
            barrier(CLK_LOCAL_MEM_FENCE);
        for (long i = (float)get_num_groups(1) - (float)get_local_size(0); i < 16; i++)
            data[(short)i % 64] = rotate((long)get_local_id(0), 1L) >> convert_long_sat((int)i);
    }"""
    result = kernlint.lint_text(text, local_size=256, global_size=1024, select=["cross-group-sync"])
    assert any("with the other group in iteration" in each.message for each in result.diagnostics)
