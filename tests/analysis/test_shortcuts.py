"""Each shortcut must clear the code that it is meant for, and still leave a near miss to be found."""

import pytest

import kernlint
from kernlint.analysis.checks import verdict
from kernlint.analysis.symbolic import smt
from kernlint.analysis.symbolic.executor import Executor

PRELUDE = """#define gid ((int)get_global_id(0))
#define lid ((int)get_local_id(0))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
__constant int table[16] = {1, 2, 3};
"""
BOUNDS, UNSET = "private-out-of-bounds", "uninitialized-private"


def found(body, **launch):
    text = f"{PRELUDE}kernel void k(global int *in, global int *out, int n, int m) {{\n{body}\n}}"
    result = kernlint.lint_text(text, gpus=["gfx906"], select=["Synchronisation", "Memory"], **launch)
    return {each.rule for each in result.diagnostics}


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or original(*args))
    return calls


FILL = "int a[8]; for (int i = 0; i < 8; i++) a[i] = in[i];"
READ = "out[gid] = 0; for (int j = 0; j < 8; j++) out[gid] += a[j];"
SUM = "int s = 0; {} out[gid] = s;"


@pytest.mark.parametrize(
    ("template", "sound", "faulty", "rule"),
    [
        (FILL + SUM.format("for (int i = 0; i @ 8; i++) s += a[i];"), "<", "<=", BOUNDS),
        (FILL + SUM.format("for (int i = 7; i >= @; i--) s += a[i];"), "0", "-1", BOUNDS),
        (FILL + SUM.format("for (uint i = 7; i > 0; i--) s += a[i - @];"), "1", "2", BOUNDS),
        (FILL + SUM.format("for (int i = 0; i < 8; i += 2) s += a[i + @];"), "0", "2", BOUNDS),
        (FILL + "out[gid] = a[in[gid] & @];", "7", "8", BOUNDS),
        (FILL + SUM.format("int i = 0; for (; i < 8; i++) s += a[i]; s += a[@];"), "7", "i", BOUNDS),
        (FILL + SUM.format("for (int i = 0; ; i++) { s += a[@]; if (i >= 8) break; }"), "i & 7", "i", BOUNDS),
        (
            "int a[3][4] = {0};"
            + SUM.format("for (int y = 0; y < 2; y++) for (int x = 0; x < @; x++) s += a[y][x];"),
            "4",
            "5",
            BOUNDS,
        ),
        (
            "struct { int a[4], b[4]; } v = {0};" + SUM.format("for (int i = 0; i < @; i++) s += v.a[i];"),
            "4",
            "5",
            BOUNDS,
        ),
        ("int a[8]; for (int i = 0; i < @; i++) a[i] = in[i];" + READ, "8", "7", UNSET),
        ("int a[8]; for (int i = 0; i < 8; i += @) a[i] = in[i];" + READ, "1", "2", UNSET),
        ("int a[8]; for (int i = 0; i < 8; i++) { @ a[i] = in[i]; }" + READ, "", "if (i == 5) break;", UNSET),
        ("int a[8]; for (int i = 0; i < 8; i++) { @ a[i] = 1; }" + READ, "", "if (i == 5) continue;", UNSET),
        ("int a[8]; for (int i = 0; i < 8; i++) if (i < 3) a[i] = 1; @" + READ, "else a[i] = 2;", "", UNSET),
        (
            "int a[8]; for (int y = 0; y < 2; y++) for (int x = 0; x < 4; x++) a[@ * y + x] = x;" + READ,
            "4",
            "3",
            UNSET,
        ),
        ("int a[8]; for (int i = 0; i < 8; i++) { a[i] @ 1; a[i] += in[i]; }" + READ, "=", "+=", UNSET),
        ("int4 v; @ vstore4(v, gid, out);", "v.x = 1;", "v.x += 1;", UNSET),
        ("out[gid] = table[in[0] & @];", "15", "31", "global-out-of-bounds"),
    ],
)
def test_what_ranges_and_data_flow_clear_is_not_executed(monkeypatch, template, sound, faulty, rule):
    runs = count_calls(monkeypatch, Executor, "run")
    assert found(template.replace("@", sound)) == set()
    assert not runs
    assert rule in found(template.replace("@", faulty))


TILED_STORES = """const int x = get_group_id(0) * 64 + lid * 8, y = get_group_id(1) * 8;
for (int j = 0; j < 8; j++) for (int i = 0; i < @; i++) {
    int v = gid;
    for (int k = 0; k < 60; k++) v += in[k];
    out[(y + j) * n + x + i] = v;
}"""
GAP = """local int a[64];
if (n > 0 && gid < m) a[lid] = in[gid];
@
SYNC;
if (n > 0) out[gid] = a[63 - lid];"""
ARMS = """local int a[64];
if (in[lid / @] == n) a[lid] = 1; else out[gid] = a[lid ^ 1] * 0 + a[lid ^ 2];"""


@pytest.mark.parametrize(
    ("template", "sound", "faulty", "rule", "size"),
    [
        ("if (gid < n / 64 * @) SYNC;", "64", "32", "divergent-barrier", 64),
        ("if (lid / @ < n) out[gid] = sub_group_reduce_add(n);", "64", "32", "divergent-barrier", 128),
        (GAP, "if (n > 0 && gid >= m) a[lid] = 0;", "", "uninitialized-local", 64),
        (ARMS.replace("if", "a[lid] = 0; SYNC; if"), "4", "2", "wave-size-assumption", 64),
        (TILED_STORES, "8", "9", "global-race", 8),
        ("out[gid / 4] = in[gid / @] * 3;", "4", "2", "global-race", 64),
    ],
)
def test_what_the_lanes_settle_needs_no_z3(monkeypatch, template, sound, faulty, rule, size):
    questions = count_calls(monkeypatch, smt.Z3, "solve")
    assert found(template.replace("@", sound), local_size=(size, 1, 1)) == set()
    assert not questions
    assert rule in found(template.replace("@", faulty), local_size=(size, 1, 1))


def test_a_kernel_that_cannot_tell_its_group_size_is_run_at_few(monkeypatch):
    runs = count_calls(monkeypatch, Executor, "run")
    assert found("out[gid] += out[gid + 1];") == {"global-race"}
    assert len({run.setup.size for run, *_ in runs}) == 2


def test_a_private_fault_that_needs_a_small_group_does_not_stand():
    assert found("int a[8] = {0}; out[gid] = a[get_local_size(0) < 8 ? 8 : n & 7];") == set()


@pytest.mark.parametrize(("period", "rules"), [(32, set()), (1, {"global-race"})])
def test_small_groups_are_tried_first_when_z3_is_needed(monkeypatch, period, rules):
    monkeypatch.setattr(verdict, "_EASY_Z3_STEPS", 0)
    body = f"if (n * 37 % 1009 == 517) out[get_group_id(0) * 32 + lid % {period}] = lid;"
    assert found(body) == rules
