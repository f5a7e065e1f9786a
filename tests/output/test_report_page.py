"""`kernlint report --html`, used in a real browser."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import needs
from tests.output.report_kernels import LAUNCH, SOURCE, TOO_MUCH_LOCAL, UNROLLED, local_argument
from tests.workspace import CLEAN, FAULTY, FAULTY_HELPER, SIZED, calling

api = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
expect = api.expect
pytestmark = needs("chromium")

NAMES = ".overview td:first-child a"
WARNING_AND_NOTE = "kernel void noted(global float *out, float gain) { out[get_global_id(0)] *= 0.3; }\n"


@pytest.fixture(scope="module")
def browser():
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, work):
    """Make the report, and load it afresh at `address`."""
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.endswith("page.html") or trouble.append(request.url))

    def visit(options="", address="", status=0):
        assert work.run("report", "--html", "page.html", *options.split()).status == status
        page.goto("about:blank")
        page.goto(Path("page.html").resolve().as_uri() + address)
        return page

    yield visit
    page.close()
    assert not trouble


def many_kernels(count):
    """Each takes more local memory than the one before."""
    body = "(global int *a) {{ local int t[{}]; t[a[0]] = 1; a[1] = t[a[2]]; }}\n"
    return "".join(f"kernel void k{i}{body.format(200 * (i + 1))}" for i in range(count))


def open_kernel(page, name):
    page.locator(f"#list a, {NAMES}").filter(has_text=name).first.click()
    expect(page.locator("h1")).to_contain_text(name)


def address_of(page):
    return "#" + page.url.partition("#")[2]


def sort_by(page, heading):
    page.get_by_role("button", name=heading).click()


def row_of(page, name):
    return page.locator(".overview tbody tr", has_text=name)


def test_the_page_explains_a_kernel(visit, work):
    work.write("k.cl", SOURCE)
    page = visit(LAUNCH)
    assert page.inner_text("h1") == "3 kernels (1 incomplete) in 1 file"
    open_kernel(page, "heavy")
    assert page.locator(".charts .here").count() == 3
    assert "Speed bound by" in page.inner_text("main")
    assert "4 waves of 64 lanes" in page.inner_text("main")
    page.click(".tabs >> text=sm_86")
    assert "8 waves of 32 lanes" in page.inner_text("main")
    page.click("text=Go to the peak")
    expect(page.locator(".source .peak")).to_be_in_viewport()
    open_kernel(page, "unsized")
    assert "Occupancy on sm_86: unknown" in page.inner_text("main")


def test_the_page_shows_users_text_as_text(visit, work):
    work.write("<b>$x&amp;#%.cl", SOURCE)
    page = visit()
    open_kernel(page, "tiled")
    page.reload()
    assert "</script><img src=x" in page.inner_text(".source")
    assert page.inner_text("#list h3") == "<b>$x&amp;#%.cl"
    assert (page.locator("img").count(), page.title()) == (0, "tiled · kernlint report")
    page = visit(address="#kernel=<img src=x>%&sort=nothing&line=x")
    assert "<img src=x>%" in page.inner_text(".notice")


def test_a_finding_leads_to_each_of_its_kernels_and_to_its_line(visit, work):
    work.write("wait.h", FAULTY_HELPER)
    work.write("k.cl", calling("first", "wait.h") + calling("second") + CLEAN)
    page = visit("--select divergent-barrier")
    expect(page.locator("#views >> text=Findings")).to_be_in_viewport()
    page.click("#views >> text=Findings")
    expect(page.locator(".finding > a")).to_have_text(["wait.h:4", "first", "second"])
    page.click(".finding > a >> text=second")
    expect(page.locator("h1")).to_have_text("second")
    for part in (".marked", ".marked + tr .finding"):
        expect(page.locator(part)).to_be_in_viewport()
    assert "barrier(CLK_LOCAL_MEM_FENCE)" in page.inner_text(".marked")
    page.click(".source .finding a >> text=Line 3")
    expect(page.locator(".marked")).to_contain_text("get_local_id(0) == 0")


def test_a_finding_outside_every_kernel_leads_to_its_line(visit, work):
    work.write("k.cl", CLEAN + "\n" * 9 + "float broken = ) ;\n")
    page = visit(address="#view=findings", status=1)
    page.click("text=k.cl:14")
    expect(page.locator(".marked")).to_contain_text("float broken")
    expect(page.locator(".marked + tr")).to_contain_text("syntax-error")


def test_a_finding_belongs_only_to_the_build_and_the_file_that_have_it(visit, work):
    work.write("a.cl", SIZED)
    work.write("b.cl", CLEAN.replace("clear", "sized"))
    work.write("kernlint.toml", 'define-sets = [["COUNT=16"], ["COUNT=13000"]]\n')
    page = visit("--select limits", "#view=findings&gpu=gfx906")
    expect(page.locator(".finding > a")).to_have_text(["a.cl:3", "sized (-DCOUNT=13000)"])
    page.click("text=a.cl:3")
    expect(page.locator("[aria-pressed=true]")).to_have_text("sm_86")


def test_choosing_a_kernel_keeps_the_findings_that_it_shares(visit, work):
    work.write("k.cl", FAULTY_HELPER + calling("first") + calling("second") + FAULTY)
    page = visit("--select divergent-barrier --kernel second", "#view=findings")
    expect(page.locator(".finding > a")).to_have_text(["k.cl:4", "second"])


def test_findings_are_filtered_and_errors_sort_first(visit, work):
    work.write("k.cl", CLEAN + WARNING_AND_NOTE + TOO_MUCH_LOCAL)
    page = visit("--select limits,unused-parameter,implicit-double")
    sort_by(page, "Findings")
    expect(page.locator(NAMES)).to_have_text(["greedy", "noted", "clear"])
    page.fill("#filter", "unused-param")
    expect(page.locator(NAMES)).to_have_text(["noted"])
    page.click("#views >> text=Findings")
    expect(page.locator(".finding > .badge")).to_have_text(["note"])
    page.fill("#filter", "greedy")
    expect(page.locator(".finding > .badge")).to_have_text(["error"])
    page.fill("#filter", "")
    expect(page.locator(".finding > .badge")).to_have_text(["error", "warning", "note"])


def test_a_reload_keeps_the_kernel_the_gpu_the_sort_and_the_filter(visit, work):
    work.write("k.cl", many_kernels(3) + CLEAN)
    page = visit("--select limits")
    sort_by(page, "Local memory")
    page.fill("#filter", "k1")
    page.reload()
    expect(page.locator(NAMES)).to_have_text(["k1"])
    page.fill("#filter", "")
    expect(page.locator(NAMES)).to_have_text(["k2", "k1", "k0", "clear"])
    sort_by(page, "Local memory")
    open_kernel(page, "k1")
    page.click(".tabs >> text=gfx1100")
    page.reload()
    assert (page.inner_text("h1"), page.inner_text("[aria-pressed=true]")) == ("k1", "gfx1100")
    page.click("#views >> text=Kernels")
    expect(page.locator(NAMES)).to_have_text(["clear", "k0", "k1", "k2"])


def test_back_returns_to_the_row_and_the_sorted_gpu_carries_over(visit, work):
    work.write("k.cl", many_kernels(40))
    page = visit("--gpu gfx906,sm_86 --select limits")
    sort_by(page, "sm_86")
    assert "Limit: local memory" in page.inner_text(".overview tbody td[data-label=sm_86]")
    link = page.get_by_role("link", name="k20", exact=True)
    link.scroll_into_view_if_needed()
    scroll = page.evaluate("scrollY")
    assert scroll > 500
    open_kernel(page, "k20")
    assert page.inner_text("[aria-pressed=true]") == "sm_86"
    page.go_back()
    expect(row_of(page, "k20").locator("a").first).to_be_focused()
    assert page.evaluate("scrollY") == scroll
    open_kernel(page, "k20")
    open_kernel(page, "k35")
    page.click("#views >> text=Kernels")
    expect(row_of(page, "k35")).to_be_in_viewport()


def test_a_link_opens_the_same_kernel_in_a_later_report_or_says_that_it_is_gone(visit, work):
    work.write("a.cl", CLEAN)
    work.write("b.cl", CLEAN)
    page = visit()
    row_of(page, "b.cl").locator("a").first.click()
    expect(page.locator("h1")).to_have_text("clear")
    link = address_of(page)
    work.write("b.cl", FAULTY + CLEAN)
    assert "b.cl:7" in visit("./a.cl ./b.cl", link).inner_text("h1 + span")
    assert visit(address="#kernel=clear").inner_text("h1") == "Which kernel?"
    assert visit(address="#0/faulty").inner_text("h1") == "faulty"
    work.write("b.cl", FAULTY)
    assert visit(address=link).inner_text("h1") == "Kernel not found"
    page.click("main a >> text=clear")
    expect(page.locator("h1 + span")).to_contain_text("a.cl:1")


def test_a_link_keeps_to_its_build(visit, work):
    def build_with(*counts):
        work.write("kernlint.toml", f"define-sets = {[[f'COUNT={count}'] for count in counts]}\n")

    work.write("k.cl", SIZED)
    build_with(16, 32)
    page = visit()
    assert page.inner_text("h1") == "1 kernel (2 builds) in 1 file"
    open_kernel(page, "COUNT=32")
    link = address_of(page)
    for counts in ((32, 8, 16), (32,)):
        build_with(*counts)
        assert "128 B" in visit(address=link).inner_text(".figures")
    build_with(16)
    assert visit(address=link).inner_text("h1") == "Kernel not found"


def test_a_link_keeps_to_the_file_that_includes_its_kernel(visit, work):
    def include_with(count):
        work.write(f"size{count}.cl", f'#define COUNT {count}\n#include "sized.h"\n')

    work.write("sized.h", SIZED)
    include_with(32)
    include_with(64)
    page = visit()
    open_kernel(page, "built in size64.cl")
    link = address_of(page)
    include_with(16)
    assert "256 B" in visit(address=link).inner_text(".figures")


def test_a_link_to_a_gpu_that_is_gone_says_so(visit, work):
    work.write("k.cl", CLEAN)
    page = visit("--gpu gfx906", "#kernel=clear&gpu=sm_86&sort=occupancy:sm_86")
    assert "no figures for this kernel on sm_86, so it shows gfx906" in page.inner_text(".notice")


@pytest.mark.parametrize("gpus", ["gfx906,gfx1100,sm_86", "gfx906,gfx1100,sm_86,sm_90,hd5870,hd4650,9500gt"])
def test_narrow_windows_cut_off_no_column_and_keep_names_whole(visit, work, gpus):
    work.write("k.cl", local_argument("denoiseprofile_backtransform") + TOO_MUCH_LOCAL)
    page = visit(f"--gpu {gpus} --select limits")
    for width in (1280, 1100, 900, 700, 360):
        page.set_viewport_size({"width": width, "height": 700})
        page.evaluate("new Promise(requestAnimationFrame)")
        edges = page.eval_on_selector_all(
            ".overview :is(td, th)", "cells => cells.map(cell => cell.getBoundingClientRect().right)"
        )
        assert max(edges) <= width
        assert page.eval_on_selector(NAMES, "link => link.getBoundingClientRect().height") < 45  # two lines
    open_kernel(page, "denoiseprofile")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    page.fill("#filter", "greedy")
    expect(page.locator(NAMES)).to_have_text(["greedy"])


def test_the_keyboard_reaches_the_filter_and_the_kernels(visit, work):
    work.write("k.cl", many_kernels(12))
    page = visit("--gpu gfx906 --select limits")
    page.keyboard.press("Tab")
    expect(page.locator("#filter")).to_be_focused()
    page.keyboard.type("k1")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("k10")
    for _ in range(4):  # the list of kernels, the two views, and then the filter
        page.keyboard.press("Shift+Tab")
    expect(page.locator("#filter")).to_be_focused()
    page.click("h1")
    page.keyboard.type("/k7\n")
    expect(page.locator("h1")).to_have_text("k7")


def test_the_overview_states_no_bound_as_a_fact(visit, work):
    work.write("k.cl", SOURCE + local_argument("staged") + TOO_MUCH_LOCAL)
    page = visit("--gpu gfx906 --select limits")
    for name, texts in {
        "staged": ("at most 100%", "set by the host"),
        "tiled": ("at most", "4096 B + arguments"),
        "greedy": ("cannot launch", "Limit: local memory"),
        "unsized": ("unknown", "incomplete"),
    }.items():
        for text in texts:
            expect(row_of(page, name)).to_contain_text(text)
    assert "%" not in row_of(page, "greedy").inner_text()
    for first in ("greedy", "tiled"):
        sort_by(page, "gfx906")
        names = page.locator(NAMES).all_inner_texts()
        assert (names[0], names[-1]) == (first, "unsized")
    open_kernel(page, "staged")
    assert "Occupancy on gfx906: at most 100%" in page.inner_text("main")
    open_kernel(page, "greedy")
    assert "Occupancy on gfx906: cannot launch" in page.inner_text("main")


@pytest.mark.parametrize(
    ("attribute", "groups"),
    [
        ("", {"9500gt": ("64 (assumed)", 64), "gfx906": ("256 (assumed)", 256)}),
        ("__attribute__((work_group_size_hint(8, 8, 1)))", {"gfx906": ("8x8 (assumed)", 64)}),
    ],
)
def test_the_wave_picture_shows_the_group_that_the_figures_are_for(visit, work, attribute, groups):
    work.write("k.cl", SOURCE.replace("void heavy", f"{attribute} void heavy"))
    page = visit(f"--gpu {','.join(groups)} --select limits", "#kernel=heavy")
    for gpu, (size, work_items) in groups.items():
        page.click(f".tabs >> text={gpu}")
        assert size in page.inner_text(".figures tr:has-text('Group size')")
        assert f"A group of {size} is" in page.inner_text("main")
        assert page.locator(".slices rect").count() == work_items


def test_the_peak_explains_the_copies_of_a_variable(visit, work):
    work.write("k.cl", UNROLLED)
    page = visit("--gpu gfx906 --select limits", "#kernel=resample")
    source = page.inner_text("section:has(.source)")
    assert "r in weight" in source
    assert "One r is 1 word, but several copies are live at once" in source


def test_the_page_counts_kernels_as_linting_does(visit, work):
    work.write("a.cl", CLEAN)
    work.write("b.cl", '#include "a.cl"\n' + FAULTY)
    page = visit()
    assert page.locator(NAMES).count() == 2
    assert f"Checked {page.inner_text('h1')} for" in work.run().out
