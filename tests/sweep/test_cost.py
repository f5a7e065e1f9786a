"""The cost model's counts, against what can be worked out by hand or by running every trip."""

import random

import pytest

from kernlint.analysis.facts import Facts
from kernlint.cost.kernel import KernelCost
from kernlint.estimate import estimate
from kernlint.estimate.demand import demand_of
from kernlint.hw import all_gpus, find_gpu
from kernlint.options import Build, Launch
from tests.helpers import lower
from tests.ir.programs import PRELUDE, random_kernel


def cost_of(text, gpu="h200", size=(256, 1, 1), whole=(1 << 24, 1, 1), **arguments):
    facts, gpu = Facts(lower(text).kernels[0]), find_gpu(gpu)
    launch = Launch(size, whole, arguments=tuple(arguments.items()))
    usage = estimate(facts, gpu, launch, Build())
    return KernelCost(facts, usage, demand_of(facts, gpu, usage, size), launch, size)


def kernel(body):
    head = "kernel void k(global const float *in, global float *out, int n)"
    return f"{head} {{ const int id = get_global_id(0), me = get_local_id(0); {body} }}"


STREAMING = kernel("vstore4(vload4(id, in) + vload4(id + n, in), id, out);")
COMPUTING = kernel("float x = in[id]; for (int i = 0; i < n; ++i) x = x * x + 1; out[id] = x;")
CHASING = kernel("int at = id; for (int i = 0; i < n; ++i) at = as_int(in[at]); out[id] = at;")


def test_what_bounds_a_kernel():
    assert cost_of(STREAMING, n=1 << 24).timing.limit == "memory"
    assert cost_of(COMPUTING, n=1000).timing.limit == "arithmetic"
    assert cost_of(CHASING, size=(32, 1, 1), whole=(4096, 1, 1), n=1000).timing.limit == "latency"
    assert cost_of(STREAMING, size=(4, 1, 1), n=1 << 24).timing.limit == "group starts"


@pytest.mark.parametrize("seed", range(25))
def test_sampled_loops_count_nearly_as_running_every_trip_would(seed):
    rng = random.Random(seed)
    n, step, inner = rng.randrange(300, 3000), rng.choice([1, 3, 64, 256]), rng.randrange(1, 40)
    start, test = rng.choice(["0", "me", "me / 8"]), rng.choice(["<", "<="])
    body = f"""float sum = 0;
        for (int i = {start}; i {test} n; i += {step})
            _Pragma("unroll 1") for (int j = n % 7; j < n % 7 + {inner}; ++j) sum += in[id + i + j];
        out[id] = sum;"""
    first_lanes = ({"0": 0, "me": me, "me / 8": me // 8}[start] for me in range(0, 256, 32))
    expected = inner * sum(len(range(first, n + (test == "<="), step)) for first in first_lanes)
    work = cost_of(kernel(body), n=n).work
    assert not work.guessed
    assert sum(each.requests.instructions for each in work.transfers if not each.stores) == pytest.approx(
        expected, rel=0.02
    )


@pytest.mark.parametrize(("stride", "moved"), [(1, 128), (2, 256), (8, 1024), (64, 1024)])
def test_a_stride_moves_whole_segments(stride, moved):
    (load, _) = cost_of(kernel(f"out[id] = in[id * {stride}];")).work.transfers
    assert load.requests.moved == 8 * moved


@pytest.mark.parametrize(("stride", "passes"), [(1, 1), (2, 2), (32, 32), (33, 1)])
def test_bank_conflicts_add_passes(stride, passes):
    body = f"local float t[9000]; t[me] = 1; barrier(CLK_LOCAL_MEM_FENCE); out[id] = t[me * {stride}];"
    assert cost_of(kernel(body)).work.local_passes == 8 * (1 + passes)


def test_a_last_round_that_is_nearly_empty_costs_time():
    exact, one_more = (
        cost_of(COMPUTING, size=(1024, 1, 1), whole=(1024 * groups, 1, 1), n=5000) for groups in (132, 133)
    )
    assert one_more.seconds() > 1.5 * exact.seconds()


def test_an_unknown_trip_count_is_marked_as_a_guess():
    assert cost_of(COMPUTING).work.guessed
    assert not cost_of(COMPUTING, n=5).work.guessed


def test_every_gpu_has_rates():
    for gpu in all_gpus()[::3]:
        size = (min(64, gpu.max_group_size), 1, 1)
        short, long = (cost_of(COMPUTING, gpu.name, size, n=n).seconds() for n in (100, 10_000))
        assert 0 < 10 * short < long, gpu.name


@pytest.mark.parametrize("seed", range(20))
def test_random_kernels_get_a_time(seed):
    for gpu in ("h200", "gfx906", "hd5870"):
        assert 0 < cost_of(PRELUDE + random_kernel("k", seed), gpu, (64, 1, 1)).seconds() < 1e6
