import json
import runpy
from pathlib import Path

import pytest

from bench.corpus import DATA, read_rows
from bench.spaces import figures, spaces_in, sweep_options
from kernlint.sweep import ranking
from tests.helpers import pocl_platform

ROOT = Path(__file__).parents[2]
TRANSPOSE = (ROOT / "examples/transpose.cl").read_text()
LAUNCH = ["--local-size=TILE,ROWS", "--global-size=n,n/TILE*ROWS", "--arg=n=4096", "--jobs=1"]

# Each value of FAULT breaks it in another way.
REVERSE = """\
#if FAULT == 5
#error unsupported
#endif
kernel void reverse(global const float *in, global float *out, int n)
{
    local float tile[FAULT == 2 ? GROUP - 1 : FAULT == 6 ? 100000 : GROUP];
    const int me = get_local_id(0), start = get_group_id(0) * GROUP;
    tile[me] = in[start + me];
    if (FAULT != 1 && (FAULT != 7 || me < 3))
        barrier(CLK_LOCAL_MEM_FENCE);
    out[(FAULT == 3 ? start / 2 : start) + me + (FAULT == 4)] = tile[GROUP - 1 - me];
}
"""
FAULTS = {
    1: "missing-barrier",
    2: "local-out-of-bounds",
    3: "global-race",
    4: "global-out-of-bounds",
    5: "syntax-error",
    6: "local-memory-limit",
    7: "divergent-barrier",
}


@pytest.fixture
def sweep(work):
    def run(text, *options, status=0):
        work.write("k.cl", text)
        outcome = work.run("sweep", "k.cl", "--format=json", *options)
        assert outcome.status == status, outcome.err
        return json.loads(outcome.out)

    return run


@pytest.mark.parametrize("small_space", [0, 1000], ids=["screened", "checked in full"])
def test_each_faulty_configuration_is_dropped_with_its_reason(sweep, monkeypatch, small_space):
    monkeypatch.setattr(ranking, "SMALL_SPACE", small_space)
    monkeypatch.setattr(ranking, "_covering", lambda *_: [])
    options = ["--param=FAULT=0,1,2,3,4,5,6,7", "--param=GROUP=128,256,2048", "--local-size=GROUP", "--top=1"]
    result = sweep(
        REVERSE, *options, "--gpu=h200", "--global-size=n", "--arg=n=65536", "--buffer=out=4*n", "--jobs=1"
    )
    assert len(result["configurations"]) == 24
    for each in result["configurations"]:
        fault, group = each["parameters"].values()
        reasons = [reason["rule"] for reason in each["reasons"]]
        assert each["valid"] == (fault == 0 and group < 2048) == (each["rank"] is not None) == (not reasons)
        if fault and group < 2048:
            assert FAULTS[fault] in reasons


def test_a_fault_that_the_screen_misses_has_all_checked(sweep, monkeypatch):
    monkeypatch.setattr(ranking, "SMALL_SPACE", 0)
    monkeypatch.setattr("kernlint.sweep.trial.looks_sound", lambda *_: True)
    options = ["--param=FAULT=0,1", "--param=GROUP=128,256,512", "--local-size=GROUP", "--global-size=65536"]
    entries = sweep(REVERSE, *options, "--gpu=h200", "--top=1", "--jobs=1")["configurations"]
    assert all(each["valid"] == (each["parameters"]["FAULT"] == 0) for each in entries)


def test_ranks_count_from_one_for_each_gpu_and_the_best_is_valid_on_all(sweep):
    space = ["--param=TILE=16,32", "--param=ROWS=4,16", "--param=PAD=0,1"]
    result = sweep(TRANSPOSE, *space, *LAUNCH, "--gpu=h200,gfx906")
    assert result["gpus"] == [
        {"name": "h200", "ranking_checked": True},
        {"name": "gfx906", "ranking_checked": False},
    ]
    for gpu, valid in (("h200", 8), ("gfx906", 6)):  # gfx906 takes 256 work-items unless the kernel asks
        ranked = [each for each in result["configurations"] if each["gpu"] == gpu and each["valid"]]
        assert [each["rank"] for each in ranked] == list(range(1, valid + 1))
        assert ranked[0]["parameters"]["PAD"] == ranked[0]["relative_time"] == 1
        assert result["best"] in [each["parameters"] for each in ranked]


def test_workers_give_the_same_result(sweep):
    options = ["--param=TILE=16,32", "--param=ROWS=2,4,8", "-DPAD=1", *LAUNCH, "--gpu=h200"]
    assert sweep(TRANSPOSE, *options) == sweep(TRANSPOSE, *options, "--jobs=2")


def test_the_table_marks_an_unchecked_gpu_and_says_why_it_drops(work):
    work.write("k.cl", TRANSPOSE)
    space = ["--param=TILE=32", "--param=ROWS=8,16,32", "-DPAD=1"]
    out = work.run("sweep", "k.cl", *space, *LAUNCH, "--gpu=h200,gfx906", "--show-dropped").out
    assert "transpose on h200: 3 of 3 configurations can work\n" in out
    assert "transpose on gfx906: 1 of 3 configurations can work (ranking unchecked on this GPU)" in out
    assert out.count("    TILE=32 ROWS=") == 2
    assert "Best across the GPUs: TILE=32 ROWS=8" in out


def test_a_space_can_be_kept_in_the_configuration(work, sweep):
    work.write(
        "kernlint.toml",
        """\
        gpus = ["h200"]
        [sweep.transpose]
        params = { TILE = [16, 32], ROWS = [8, 32], PAD = [0, 1] }
        where = ["ROWS <= TILE"]
        local-size = ["TILE", "ROWS"]
        global-size = ["n", "n / TILE * ROWS"]
        args = { n = 4096 }
        """,
    )
    assert len(sweep(TRANSPOSE, "--jobs=1")["configurations"]) == 6
    assert len(sweep(TRANSPOSE, "--jobs=1", "--param=PAD=1", "--where=TILE == 32")["configurations"]) == 2


def test_values_keep_their_types_and_words_can_be_compared(sweep):
    text = "kernel void k(global T *p) { p[get_global_id(0)] *= GAIN; }"
    options = ["--param=T=float,int", "--param=GAIN=2,0.5,3.0f", "--where=T == float", "--global-size=4096"]
    entries = sweep(text, *options, "--gpu=h200", "--jobs=1")["configurations"]
    assert {(each["parameters"]["T"], each["parameters"]["GAIN"]) for each in entries} == {
        ("float", 2),
        ("float", 0.5),
        ("float", "3.0f"),
    }


def test_status_1_if_nothing_works(sweep):
    result = sweep(
        TRANSPOSE, "--param=TILE=64", "--param=ROWS=32,64", "-DPAD=0", *LAUNCH, "--gpu=h200", status=1
    )
    assert result["best"] is None


HUGE = [f"--param=P{number}=1,2,3,4,5,6,7,8" for number in range(12)]


def test_a_huge_space_can_be_sampled(sweep):
    options = [
        *HUGE,
        "--where=P0 < P1",
        "--sample=3",
        "-DTILE=16",
        "-DROWS=4",
        "-DPAD=0",
        *LAUNCH,
        "--gpu=h200",
    ]
    entries = sweep(TRANSPOSE, *options)["configurations"]
    assert [each["parameters"]["P0"] < each["parameters"]["P1"] for each in entries] == [True] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--param TILE=8,16,32"),
        (["--param=TILE"], "NAME=VALUE"),
        (["--param=TILE=8", "--param=TILE=16"], "twice"),
        (["--param=TILE=8", "--where=TILES > 4"], "did you mean `TILE`?"),
        (["--param=TILE=8", "--where=TILE >"], "in `TILE >`"),
        (["--param=TILE=8,0", "--where=64 / TILE"], "TILE=0"),
        (["--param=TILE=8", "--where=TILE > 8"], "no configuration meets"),
        (HUGE, "68,719,476,736 combinations"),
        (["--param=TILE=8", "-DROWS=1", "-DPAD=0", "--kernel=transpos"], "did you mean `transpose`?"),
        (["--param=TILE=8", "-DROWS=1", "--global-size=64,64"], "`PAD`"),
        (["--param=TILE=8", "-DROWS=1", "-DPAD=0"], "--global-size"),
        (["--param=TILE=8", "-DROWS=1", "-DPAD=0", "--global-size=n,n"], "--arg"),
        (["--param=TILE=8", "-DROWS=1", "-DPAD=0", "--global-size=64", "--local-size=TIEL"], "`TIEL`"),
    ],
)
def test_wrong_usage_is_explained(work, options, message):
    work.write("k.cl", TRANSPOSE)
    outcome = work.run("sweep", "k.cl", *options)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize(("folder", "name"), [("fitted", "columns"), ("unseen", "softmax")])
def test_the_ranking_agrees_with_an_h200(work, monkeypatch, folder, name):
    folder = DATA / "spaces" / folder
    monkeypatch.chdir(folder)
    options = sweep_options(spaces_in(folder)[name])
    swept = json.loads(work.run("sweep", "--format=json", "--gpu=h200", "--jobs=1", *options).out)
    found = figures(
        swept["configurations"], [row for row in read_rows(folder / "truth.jsonl") if row["space"] == name]
    )
    assert found["first"] <= 1.3
    assert found["best_of_five"] <= 1.1
    assert found["correlation"] >= 0.8
    assert found["failed_but_valid"] == 0


def test_kernel_tuner_times_just_the_shortlist(work, monkeypatch):
    platform = pocl_platform()
    pytest.importorskip("kernel_tuner")
    monkeypatch.setattr("pyopencl.get_platforms", lambda: [platform])
    script = runpy.run_path(str(ROOT / "examples/tune.py"))
    timed = [{name: each[name] for name in script["SPACE"]} for each in script["results"] if each["time"] > 0]
    assert sorted(timed, key=str) == sorted(script["shortlist"], key=str)
    assert len(timed) == 5
    shown = (ROOT / "docs/tuning.md").read_text().split("```python\n")[1].split("```")[0]
    assert all(line in (ROOT / "examples/tune.py").read_text() for line in shown.splitlines())
