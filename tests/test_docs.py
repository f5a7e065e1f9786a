"""The manual's links lead somewhere, and its walk-through shows what the commands print."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from kernlint.options import UsageError

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALKTHROUGH = (ROOT / "docs/walkthrough.md").read_text(encoding="utf-8")
STEPS = re.findall(r"^```console\n\$ kernlint ((?:[^\n]*\\\n)*[^\n]*)\n(.*?)^```$", WALKTHROUGH, re.M | re.S)


def prose(page):
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    without_code = re.sub(r"`[^`\n]*`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", without_code) if "://" not in link]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_the_readme_links_to_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links(PAGES[0]))


def test_the_pages_that_the_source_names_exist():
    sources = [*(ROOT / "kernlint").rglob("*.py"), *(ROOT / "bench").glob("*.py")]
    named = {name for path in sources for name in re.findall(r"docs/\w+\.md", path.read_text("utf-8"))}
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_walkthrough_shows_what_its_commands_print(work):
    shutil.copytree(ROOT / "examples", work.root / "examples", ignore=shutil.ignore_patterns("plugin"))
    assert len(STEPS) == WALKTHROUGH.count("```console") > 0
    for command, shown in STEPS:
        assert work.run(*shlex.split(command.replace("\\\n", " "))).out == shown


def test_the_walkthrough_times_the_choices_of_sweep():
    bench = pytest.importorskip("bench.walkthrough", reason="needs pyopencl")
    ranked = re.findall(r"^  \d +(\d+) +(\d+) +(\d+) ", STEPS[-1][1], re.M)
    assert [tuple(map(int, row)) for row in ranked] == [step[1:] for step in bench.STEPS[-3:]]
    for step in bench.STEPS:
        assert f"| {step.title} | {step.tile}x{step.rows} |" in WALKTHROUGH


def test_the_walkthrough_kernels_transpose(capsys):
    """The script refuses a kernel whose result is wrong."""
    bench = pytest.importorskip("bench.walkthrough", reason="needs pyopencl")
    try:
        bench.main(["--device", "Portable Computing Language", "--side", "128"])
    except UsageError:
        pytest.skip("needs PoCL (pocl-opencl-icd)")
    assert "| Tiled and padded |" in capsys.readouterr().out
