"""`kernlint report`: the text, and the page in a real browser."""

import re
import shutil
from pathlib import Path

import pytest

from tests.helpers import needs

SOURCE = """\
float4 square(float4 v)
{
    return v * v;
}

__kernel void heavy(__global float16 *m, int steps)
{
    __global float16 *mine = m + 4 * (get_global_id(1) * get_global_size(0) + get_global_id(0));
    float16 a = mine[0], b = mine[1], c = mine[2], d = mine[3], e = a + b, f = c + d;
    for (int i = 0; i < steps; ++i) {
        a *= b; b *= c; c *= d; d *= e; e *= f; f *= a;
    }
    mine[0] = a + b + c + d + e + f;
}

__kernel void tiled(__global float4 *image, __local float *spare)
{
    __local float4 tile[16][16]; // </script><img src=x onerror="document.title='hacked'"> \x1b[31m
    const int x = get_local_id(0), y = get_local_id(1);
    spare[x] = 0;
    tile[y][x] = square(image[get_global_id(1) * get_global_size(0) + get_global_id(0)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    image[get_global_id(1) * get_global_size(0) + get_global_id(0)] = tile[x][y] + spare[y];
}

__kernel void unsized(__global float *data)
{
    __local float row[TILE];
    row[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = row[0];
}
"""
LAUNCH = "--local-size 16,16 --global-size 64,32"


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
    assert "8 groups over 20 SIMDs: 8 with 1 and 12 idle" in text
    assert "sm_86: 11900 more bytes of local memory keep this occupancy" in text
    assert "may be written for one size" in text


def test_the_next_step_and_the_peak(report):
    text = report("k.cl --kernel heavy --gpu gfx906 --source")
    assert re.search(r"Next step \d+ fewer registers? \(down to 84\) gives 12 wavefronts", text)
    assert "a (16)" in text
    live, line = re.search(r"(\d+)\* (\d+) \|", text).groups()
    assert int(live) >= 96
    assert 9 <= int(line) <= 13


def test_recommended_sizes_suit_every_gpu_and_the_launch(report):
    text = report("k.cl --kernel heavy --gpu hd4650,gfx906 --global-size 4000,4004")
    sizes = [tuple(map(int, size)) for size in re.findall(r"(\d+)x(\d+) gives", text)]
    assert sizes
    assert all(x * y in (64, 128) and 4000 % x == 4004 % y == 0 for x, y in sizes)


def test_an_assumed_group_is_one_that_launches(report):
    text = report("k.cl --kernel heavy --gpu 9500gt,hd4650")
    assert "Assumed group 64 128" in text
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


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, report):
    page, trouble = browser.new_page(), []
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.endswith("page.html") or trouble.append(request.url))

    def visit(options):
        report(f"--html page.html {options}")
        page.goto(Path("page.html").resolve().as_uri())
        return page

    yield visit
    page.close()
    assert not trouble


def open_kernel(page, name):
    page.locator("nav a", has_text=name).click()
    page.locator("h1", has_text=name).wait_for()


@needs("chromium")
def test_the_page_explains_a_kernel(visit):
    page = visit(f"k.cl {LAUNCH}")
    assert page.inner_text("h1") == "3 kernels in 1 file"
    open_kernel(page, "heavy")
    assert page.locator(".charts .here").count() == 3
    assert page.locator(".source .peak").count() == 1
    assert "Speed bound by" in page.inner_text("main")
    assert "4 waves of 64 lanes" in page.inner_text("main")
    page.click(".tabs >> text=sm_86")
    assert "8 waves of 32 lanes" in page.inner_text("main")
    assert page.locator(".slices rect").count() == 256
    open_kernel(page, "unsized")
    assert "Unknown" in page.inner_text("main")


@needs("chromium")
def test_the_page_shows_users_text_as_text(visit):
    Path("k.cl").rename("<b>$x&amp;.cl")
    page = visit("<b>$x&amp;.cl")
    open_kernel(page, "tiled")
    assert "</script><img src=x" in page.inner_text(".source")
    assert page.inner_text("nav h3") == "<b>$x&amp;.cl"
    assert (page.locator("img").count(), page.title()) == (0, "tiled · kernlint report")


@needs("chromium")
def test_many_kernels_can_be_sorted_and_filtered(visit):
    body = "(__global int *a) {{ __local int t[{}]; t[a[0]] = 1; a[1] = t[a[2]]; }}\n"
    Path("k.cl").write_text("".join(f"__kernel void k{i}{body.format(i + 1)}" for i in range(300)))
    page = visit("k.cl --gpu gfx906 --select limits")
    assert page.locator(".overview tbody tr").count() == 300
    page.click("text=Local bytes")
    assert page.inner_text(".overview tbody a") == "k299"
    page.fill("#filter", "k12")
    assert page.locator(".overview tbody tr").count() == page.locator("#list a").count() == 11
