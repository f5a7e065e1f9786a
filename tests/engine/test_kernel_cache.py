"""After an edit, the kept results must be just what a fresh run gives, and cover the untouched kernels."""

import random
import re
from pathlib import Path

import pytest

import kernlint
from kernlint.engine.lint import lint_file
from kernlint.engine.settings import Settings
from kernlint.ir import program

CASES = sorted((Path(__file__).parents[1] / "fixtures/cases").glob("*.cl"))
TEXT = """\
#define TILE 64
constant float weights[] = {1, 2, 3};

float scaled(float x) { return x * weights[1]; }

// It overruns.
kernel void mirror(global float *p)
{
    local float tile[TILE];
    tile[get_local_id(0)] = p[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    p[get_global_id(0)] = tile[TILE - 1 - get_local_id(0)] + tile[TILE];
}

kernel void scale(global float *p)
{
    p[get_global_id(0)] = scaled(p[get_global_id(0)]);
}

kernel void clear(global int *p)
{
    p[get_global_id(0)] = 0;
}
"""
ALL = ["mirror", "scale", "clear"]


@pytest.fixture
def lowered(monkeypatch):
    names, original = [], program.lower_kernel
    monkeypatch.setattr(
        program, "lower_kernel", lambda cx, f: names.append(cx.kernel.name) or original(cx, f)
    )
    return names


def redone(lowered, before, after, settings=None):
    kept, settings = {}, settings or Settings(gpus=("gfx906", "sm_86"))
    lint_file("k.cl", before, settings, kept=kept)
    fresh = lint_file("k.cl", after, settings)
    lowered.clear()
    assert lint_file("k.cl", after, settings, kept=kept) == fresh
    return lowered


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("= 0;", "= 1;", ["clear"]),
        ("= 0;", "= 0; // a comment", ["clear"]),
        ("= 0;", "= zero;", ["clear"]),
        ("= 0;", "= 0", ["clear"]),
        ("x * weights", "x + weights", ["scale"]),
        ("// It overruns.", "/* It\n\noverruns. */", []),
        ("// It overruns.", "// kernlint: ignore-kernel local-out-of-bounds", ["mirror"]),
        ("// It overruns.", "// kernlint: launch --local-size 128", ["mirror"]),
        ("// It overruns.", "kernel void\nadded(global int *p) { p[0] = 1; }\n", ["added"]),
        ("TILE 64", "TILE 128", ALL),
        ("{1, 2, 3}", "{1, 1, 3}", ALL),
        ("{ return x * weights[1]; }", "{\n#undef TILE\n#define TILE 32\nreturn x; }", ALL),
    ],
)
def test_an_edit_redoes_only_what_it_can_affect(lowered, old, new, expected):
    assert redone(lowered, TEXT, TEXT.replace(old, new)) == expected


def test_a_kernel_that_moves_past_a_definition_is_redone(lowered):
    kernel = "kernel void k(global int *p) { int a[4] = {0}; a[N] = 1; p[0] = a[p[1]]; }\n"
    first, second = "#define N 1\n", "#undef N\n#define N 9\n"
    assert redone(lowered, first + kernel + second, first + second + kernel) == ["k"]


def test_a_message_with_a_line_number_follows_the_code(lowered):
    text = """kernel void k(global int *p, local int *t) {
        t[get_local_id(0)] = 1;
        p[get_global_id(0)] = t[get_local_id(0) ^ 64]; }\n"""
    assert re.search(r"line \d", repr(lint_file("k.cl", text, Settings()).diagnostics))
    redone(lowered, text, "\n\n" + text)


def test_the_line_macro_follows_the_code(lowered):
    text = "kernel void k(global int *p) { int a[2] = {0}; a[__LINE__] = 1; p[0] = a[p[1]]; }\n"
    assert redone(lowered, text, "\n\n" + text) == ["k"]


def test_a_fix_in_a_macro_is_withdrawn_once_another_kernel_uses_it(lowered):
    text = "#define GAIN 0.1\nkernel void a(global float *p) { p[get_global_id(0)] *= GAIN; }\n"
    assert "a" in redone(lowered, text, text + "kernel void b(global double *p) { p[0] = GAIN; }\n")


def test_the_tables_of_kept_kernels_count_towards_the_program_limit(lowered):
    tables = "constant int one[10000] = {1}, two[10000] = {2};\n"
    reader = "kernel void read_{0}(global int *p) {{ p[get_global_id(0)] = {0}[p[get_global_id(0)]]; }}\n"
    after = tables + reader.format("one") + reader.format("two")
    assert "constant-memory-limit" in [each.rule for each in lint_file("k.cl", after, Settings()).diagnostics]
    redone(lowered, tables + reader.format("one"), after)


@pytest.mark.parametrize("seed", range(12))
def test_random_edits_give_the_results_of_a_fresh_run(seed):
    rng, kept, settings = random.Random(seed), {}, Settings(gpus=("gfx906",))
    texts = [text for text in map(Path.read_text, rng.sample(CASES, 12)) if len(text) < 1500][:4]
    lines = "\n".join(re.sub(r"(kernel\s+void\s+\w+)", rf"\1_{at}", text) for at, text in enumerate(texts))
    lines = lines.split("\n")
    for _ in range(5):
        text = "\n".join(lines)
        assert lint_file("k.cl", text, settings, kept=kept) == lint_file("k.cl", text, settings)
        at = rng.randrange(len(lines))
        renumbered = re.sub(r"\b\d+\b", "2", lines[at])
        lines[at : at + 1] = rng.choice([[], ["", lines[at]], ["// a note", lines[at]], [renumbered]])


def test_the_result_cache_keeps_kernels_across_runs(work, lowered):
    work.write("k.cl", TEXT)
    kernlint.lint("k.cl", cache=True)
    for value in "12":
        work.write("k.cl", "\n" + TEXT.replace("= 0;", f"= {value};"))
        fresh = kernlint.lint("k.cl")
        lowered.clear()
        assert kernlint.lint("k.cl", cache=True) == fresh
        assert lowered == ["clear"]


def test_a_changed_header_redoes_its_kernels(work):
    work.write("k.cl", TEXT.replace("#define TILE 64", '#include "tile.h"'))
    for size in (64, 128):
        work.write("tile.h", f"#define TILE {size}\n")
        assert kernlint.lint("k.cl", cache=True).kernels[0].targets[0].local_bytes == 4 * size


def test_nothing_is_estimated_unless_a_rule_or_the_output_asks(work, monkeypatch):
    monkeypatch.setattr("kernlint.engine.analyse.estimate", lambda *_: 1 / 0)
    work.write("k.cl", TEXT)
    outcome = work.run("--select=local-out-of-bounds", "k.cl")
    assert (outcome.status, "[local-out-of-bounds]" in outcome.out) == (1, True)
    assert "internal-error" in work.run("--select=local-out-of-bounds", "--format=json", "k.cl").out
    assert "internal-error" in work.run("--select=register-limit", "k.cl").out


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("/*\n#define N 4\n*/\n#define N 8\n", "#define N 4\n/*\n#define N 8\n*/\n"),
        ("#define N /* the\nsize */ 8\n", "#define N /* the\nsize */ 4\n"),
    ],
)
def test_a_macro_that_another_kernel_defines_counts_by_its_meaning(lowered, before, after):
    text = "kernel void a(global int *p) {{\n{}p[0] = 1; }}\n"
    text += "kernel void b(global int *p) {{ int a[N] = {{0}}; a[5] = 1; p[0] = a[p[1]]; }}\n"
    assert "b" in redone(lowered, text.format(before), text.format(after))


def test_an_overload_counts_though_it_is_not_called(lowered):
    text = """__attribute__((overloadable)) int h(int x) { return x + 1; }
        __attribute__((overloadable)) float h(float x) { return x; }
        kernel void k(global float *p) { p[get_global_id(0)] = h(2.0f); }"""
    assert redone(lowered, text, text.replace("+ 1", "+ 2")) == ["k"]


def test_a_kernel_after_an_abandoned_one_is_not_recalled(lowered, monkeypatch):
    monkeypatch.setattr("kernlint.limits.CALL_DEPTH", 1)
    text = "int f(void) { return 1; }\nint g(void) { return f(); }\n"
    text += "kernel void a(global int *p) { p[0] = 0; }\nkernel void b(global int *p) { p[0] = 1; }\n"
    assert "b" in redone(lowered, text, text.replace("= 0", "= g()"))
