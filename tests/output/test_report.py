"""`kernlint report`: the text. `test_report_page.py` has the HTML page."""

import re
from pathlib import Path

import pytest

from tests.output.report_kernels import LAUNCH, SOURCE, TOO_MUCH_LOCAL, UNROLLED, local_argument
from tests.workspace import CLEAN, SIZED


@pytest.fixture
def report(work):
    work.write("k.cl", SOURCE)

    def report(options, status=0):
        outcome = work.run("report", *options.split())
        assert outcome.status == status
        return re.sub(" +", " ", outcome.err if status else outcome.out)

    return report


def test_the_table(report):
    text = report(f"k.cl --kernel tiled --gpu hd5870,sm_86 {LAUNCH}")
    for row in (
        "Local memory 4096 B + arguments",
        "tile 4096 B 4096 B",
        "spare needs --local-arg",
        "FCStacks 0 -",
    ):
        assert row in text
    assert "64 lanes, as 16x4 32 lanes, as 16x2" in text
    assert "y 4-7 1111111111111111" in text
    assert "8 groups over 20 SIMDs: 8 with 1 group and 12 idle" in text
    assert "sm_86: the `__local` arguments can take 11900 bytes before occupancy falls" in text
    assert "may rely on one group size" in text


def test_the_next_step_and_the_peak(report):
    text = report("k.cl --kernel heavy --gpu gfx906 --source")
    assert re.search(r"Next step \d+ fewer registers? \(down to 84\) gives 12 wavefronts", text)
    assert "`a` (16 words)" in text
    live, line = re.search(r"(\d+)\* (\d+) \|", text).groups()
    assert int(live) >= 96
    assert 9 <= int(line) <= 13
    assert "Copies" not in text


def test_recommended_sizes_suit_every_gpu_and_the_launch(report):
    text = report("k.cl --kernel heavy --gpu hd4650,gfx906 --global-size 4000,4004")
    sizes = [tuple(map(int, size)) for size in re.findall(r"(\d+)x(\d+) gives", text)]
    assert sizes
    assert all(x * y in (64, 128) and 4000 % x == 4004 % y == 0 for x, y in sizes)


def test_an_assumed_group_is_one_that_launches(report):
    text = report("k.cl --kernel heavy --gpu 9500gt,hd4650")
    assert "Group size 64 (assumed) 128 (assumed)" in text
    assert "cannot launch" not in text


def test_unknowns_stay_unknown(report):
    text = report("k.cl --kernel unsized --gpu gfx906 --source")
    for row in ("Local memory unknown", "row 4*TILE", "Occupancy unknown", "it needs TILE from the host"):
        assert row in text


def test_source_cannot_steer_the_terminal(report):
    assert "\x1b" not in report("k.cl --source")


def test_wrong_usage(report):
    assert "did you mean `heavy`" in report("k.cl --kernel heavi", status=2)
    assert "would overwrite k.cl" in report("--html k.cl", status=2)
    assert "cannot write" in report("k.cl --html nowhere/page.html", status=2)
    assert "absent.cl: cannot be read" in report("k.cl absent.cl", status=2)
    assert Path("k.cl").read_text() == SOURCE


def test_a_crash_in_one_kernel_spares_the_others(report, work, monkeypatch):
    monkeypatch.setattr(
        "kernlint.report.explanation._gap", lambda context: {"heavy": None}[context.kernel.name]
    )
    outcome = work.run("report", "k.cl")
    assert outcome.status == 2
    assert "`tiled` could not be explained" in outcome.err
    assert "heavy" in outcome.out


def test_unread_code_is_not_passed_over(report):
    Path("broken.cl").write_text("__kernel void k(__global int *a) { a[0] = ) ; }")
    assert "syntax-error" in report("broken.cl", status=1)


def test_figures_that_an_unsized_argument_could_lower_are_bounds(report, work):
    work.write("k.cl", local_argument("staged"))
    text = report("k.cl --gpu gfx906 --global-size 1048576")
    for row in (
        "Local memory set by the host",
        "Groups per unit at most 10",
        "Occupancy at most 100%",
        "Limited by perhaps local memory",
        "full, if the `__local` arguments leave room",
        "gives at most 100%",
    ):
        assert row in text
    sized = report("k.cl --gpu gfx906 --local-arg spare=1024")
    assert "Local memory 1024 B" in sized
    assert "at most" not in sized


def test_a_kernel_that_cannot_launch_has_no_percentage(report, work):
    work.write("k.cl", "__attribute__((reqd_work_group_size(64, 1, 1)))\n" + TOO_MUCH_LOCAL)
    text = report("k.cl --gpu gfx906")
    assert "Occupancy cannot launch\n Limited by local memory" in text
    assert "does not fit on gfx906" in text
    assert not re.search(r"\b0%", text)


@pytest.mark.parametrize("size", ["2048", "1,1,128"])
def test_a_group_that_is_too_large_cannot_launch(report, size):
    text = report(f"k.cl --kernel heavy --gpu sm_86 --local-size {size}")
    assert "Occupancy cannot launch\n Limited by group size" in text


def test_a_launch_that_only_the_estimate_rules_out_is_not_stated_as_impossible(report):
    options = "k.cl --kernel heavy --gpu sm_86 --local-size "
    answers = [re.search(r"Occupancy (\D*)", report(options + size))[1] for size in ("256", "640", "1024")]
    assert [answer.split("\n")[0] for answer in answers] == ["", "may not launch", "cannot launch"]


def test_each_gpu_has_its_own_group_size(report, work):
    attribute = "__attribute__((reqd_work_group_size(WIDTH, 8, 1)))\n"
    work.write("k.cl", attribute + CLEAN)
    text = report("k.cl --gpu gfx906,gfx1100 --gpu-define gfx906:WIDTH=32 --gpu-define gfx1100:WIDTH=8")
    assert "Group size 32x8 8x8" in text
    assert "y 4-7 11111111\n" in text


def test_copies_of_a_variable_are_explained(report, work):
    work.write("k.cl", UNROLLED)
    text = report("k.cl --gpu gfx906")
    assert int(re.search(r"`r` in `weight` \((\d+) words\)", text)[1]) > 8
    assert "one `r` is 1 word, but several copies are live at once" in text


def test_kernels_are_counted_as_linting_counts_them(work):
    work.write("shared.cl", CLEAN)
    work.write("src/user.cl", '#include "../shared.cl"\n')
    work.write("fragment.cl", SIZED)
    for count in (16, 32):
        work.write(f"size{count}.cl", f'#define COUNT {count}\n#include "fragment.cl"\n')
    text = work.run("report").out
    assert text.endswith("2 kernels (3 builds) in 4 files\n")
    assert "sized (built in size32.cl)" in text
    assert "Checked 2 kernels in 4 files" in work.run().out


def test_the_manual_shows_what_its_example_prints(work):
    root = Path(__file__).parents[2]
    work.write("examples/transpose.cl", (root / "examples/transpose.cl").read_bytes())
    manual = (root / "docs/tuning.md").read_text(encoding="utf-8")
    command, shown = re.search(r"```console\n\$ kernlint (.*?)\n(.*?)```", manual, re.S).groups()
    assert work.run(*command.split()).out == shown
