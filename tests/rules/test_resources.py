"""The rules about limits, occupancy and budgets: their numbers, their severity, and their advice."""

import json
import random
import re

import pytest

from kernlint.hw import all_gpus

IDS = "const int lid = get_local_id(0), gid = get_global_id(0);"
SYNC = "barrier(CLK_LOCAL_MEM_FENCE);"
PLAIN = "out[gid] *= 2;"


def kernel(body, parameters="", before=""):
    return f"{before} __kernel void k(__global float *out, int n{parameters})\n{{\n{IDS}\n{body}\n}}\n"


def required(size):
    return f"__attribute__((reqd_work_group_size({size})))"


def staged(elements):
    return f"__local float t[{elements}]; t[lid] = out[gid]; {SYNC} out[gid] = t[n];"


def vectors(count):
    """Keeps 16 words live for each."""
    numbers = range(count)
    loads = "".join(f"float16 v{i} = vload16(gid * {count} + {i}, out);" for i in numbers)
    steps = "".join(f"v{i} *= v{(i + 1) % count};" for i in numbers)
    total = "+".join(f"v{i}" for i in numbers)
    return f"{loads}\nfor (int s = 0; s < n; ++s) {{ {steps} }}\nvstore16({total}, gid, out);"


def chasing(count):
    """Keeps as many live, round a loop in which each load waits for the one before."""
    loads = "".join(f"float16 v{i} = vload16(gid * {count} + {i}, out);" for i in range(count))
    total = "0" + "".join(f" + v{i} * at" for i in range(count))
    chase = "int at = get_group_id(0); for (int s = 0; s < n; ++s) out[gid] = at = out[at];"
    return f"{loads}\n{chase}\nvstore16({total}, gid, out);"


@pytest.fixture
def findings(work):
    def lint(rule, source, options, config=""):
        work.write("k.cl", source)
        work.write("kernlint.toml", config)
        found = work.findings("k.cl", "--no-cache", f"--select={rule}", *options.split())
        assert {each["rule"] for each in found} <= {rule}
        return found

    return lint


def test_idle_lanes_are_counted(findings):
    (found,) = findings("work-group-multiple", kernel(PLAIN), "--gpu hd4870 --local-size 96")
    assert found["message"] == "96 work-items fill 1.5 wavefronts of 64 on hd4870, so 25% of the lanes idle"
    assert (found["help"], found["severity"]) == ("use 64 or 128", "warning")


SLOT_EACH = "t[lid] = out[gid];" + SYNC + "out[gid] = t[get_local_size(0) - 1 - lid];"
HALVING = f"""__local float t[256]; t[lid] = out[gid]; {SYNC}
for (int s = get_local_size(0) / 2; s > 0; s >>= 1) {{ if (lid < s) t[lid] += t[lid + s]; {SYNC} }}
if (lid == 0) out[get_group_id(0)] = t[0];"""
STRIDED = f"""__local float t[500];
for (int i = lid; i < 500; i += get_local_size(0)) t[i] = out[i];
{SYNC} out[gid] = t[n];"""


@pytest.mark.parametrize(
    ("source", "options", "advice"),
    [
        (kernel(PLAIN), "--local-size 96 --gpu sm_86", "use 64 or 128"),
        (kernel(PLAIN), "--local-size 96 --global-size 960", "use 64 or 192"),
        (kernel(PLAIN), "--local-size 140 --gpu hd4650", "use 128"),
        (kernel(PLAIN), "--local-size 10,10", "use 8x8 or 16x8"),
        (
            kernel(PLAIN, before=required("96, 1, 1")),
            "",
            "use 64 or 128, in `reqd_work_group_size` and in the launch",
        ),
        (kernel("__local float t[96];" + SLOT_EACH), "--local-size 96", "use 64"),
        (kernel("__local float t[128];" + SLOT_EACH), "--local-size 96", "use 64 or 128"),
        (kernel(SLOT_EACH, ", __local float *t"), "--local-size 96 --local-arg t=384", "use 64"),
        (kernel(SLOT_EACH, ", __local float *t"), "--local-size 96 --local-arg t=512", "use 64 or 128"),
        (kernel(HALVING), "--local-size 160", "use 128 or 256"),
        (kernel("out[gid] = (lid + 1) & (get_local_size(0) - 1);"), "--local-size 160", "use 128 or 256"),
        (kernel(PLAIN), "--local-size 1", "use 64 or 128"),
        (kernel(STRIDED), "--local-size 160", "use 128 or 192"),
    ],
)
def test_advised_sizes(findings, source, options, advice):
    (found,) = findings("work-group-multiple", source, f"--gpu gfx906 {options}")
    assert found["help"].partition(";")[0] == advice
    assert ("number of groups changes" in found["help"]) == ("get_group_id" in source)


@pytest.mark.parametrize(
    "body",
    [
        f"__local float t[96]; t[lid] = out[gid]; {SYNC} out[gid] = t[95 - lid];",
        f"__local float t[256]; t[lid] = out[gid]; {SYNC} out[gid] = t[95] * get_local_size(0);",
        f"__local float t[256]; t[gid % 96] = out[gid]; {SYNC} out[gid] = t[n];",
        f"__local int t[256]; t[lid] = get_local_size(0); {SYNC} for (int i = 0; i < 96; ++i) *out += t[i];",
        HALVING.replace("get_local_size(0) / 2", "48") + "out[1] = get_local_size(0);",
        STRIDED.replace("get_local_size(0)", "96"),
        "out[get_group_id(0) * 96 + lid] = get_local_size(0);",
        "out[get_group_id(0) * n + lid] = 0;",
        "if (lid < n) out[lid] = get_local_size(0);",
        "out[gid] = 1; barrier(CLK_GLOBAL_MEM_FENCE); out[gid + n] = out[gid ^ 1];",
        "if (lid < 80) out[gid] = get_local_size(0);",
        "__local float t[32];" + SLOT_EACH,
    ],
)
def test_no_size_is_advised_that_may_break_the_kernel(findings, body):
    (found,) = findings(
        "work-group-multiple", kernel(body), f"--gpu gfx906 --local-size {32 if '[32]' in body else 96}"
    )
    assert not any(map(str.isdigit, found["help"]))


def test_advised_sizes_lint_clean(work):
    work.write("k.cl", kernel(PLAIN))
    pick, advised = random.Random(7), 0
    for _ in range(40):
        size = [pick.choice([3, 10, 24, 100, 600]) for _ in range(pick.randint(1, 3))]
        gpus = ",".join(gpu.name for gpu in pick.sample(all_gpus(), 3))
        whole = ",".join(str(extent * 384) for extent in size)
        options = ["k.cl", "--select=limits,work-group-multiple", "--gpu", gpus, "--global-size", whole]
        for found in work.findings(*options, "--local-size", ",".join(map(str, size))):
            for better in re.findall(r"\d[\dx]*", found["help"].rpartition("use ")[2]):
                assert not work.findings(*options, "--local-size", better.replace("x", ","))
                advised += 1
    assert advised > 30


def test_a_row_of_a_tile_bounds_the_advice(findings):
    body = f"""__local float t[40][12]; t[get_local_id(1)][lid] = get_local_size(0) * get_local_size(1);
    {SYNC} out[gid] = t[n][n];"""
    (found,) = findings("work-group-multiple", kernel(body), "--gpu gfx906 --local-size 12,12")
    assert found["help"] == "use 8x16 or 8x24"


def test_advice_suits_a_gpu_that_sees_other_source(findings):
    source = "#ifdef __AMDGCN__\n#endif\n" + kernel(PLAIN)
    (found,) = findings("work-group-multiple", source, "--gpu sm_86,gfx906 --local-size 300")
    assert (found["gpus"], found["help"]) == (["sm_86"], "use 256")


TABLES = "__constant float a[9000] = {1}, b[9000] = {2};"
TEN = "".join(f", __constant float *c{i}" for i in range(10))

# For each rule: a source, the options, and the severity of its one finding.
VERDICTS = {
    "work-group-multiple": [
        (kernel(PLAIN), "--gpu gfx906 --local-size 250", "note"),
        (kernel(PLAIN), "--gpu xe-lp --local-size 24", None),
        ("__kernel void k(__global int *a) { *a = 0; }", "--local-size 1", None),
    ],
    "work-group-limit": [
        (kernel(PLAIN), "--gpu hd5870 --local-size 512", "error"),
        (kernel(PLAIN), "--gpu hd4870 --local-size 512", "warning"),
        (kernel(PLAIN), "--gpu sm_86 --local-size 1,1,128", "error"),
        (kernel(PLAIN), "--gpu sm_86 --local-size 2,8,64", None),
        (kernel(PLAIN, before=required("N, 1, 1")), "--gpu gfx906 --local-size 512", None),
    ],
    "local-memory-limit": [
        (kernel(staged(16384)), "--gpu gfx906", None),
        (kernel(staged(16385)), "--gpu gfx906", "error"),
        (kernel(staged(8193)), "--gpu hd8670m", "error"),
        (kernel(staged(8192)), "--gpu rv670", "warning"),
        (kernel(staged(12288)), "--gpu sm_61", "warning"),
        (kernel(staged(16384)), "--gpu sm_90", "warning"),
        (kernel(staged(60000)), "--gpu sm_90", "error"),
        (kernel(SLOT_EACH, ", __local float *t"), "--gpu sm_90 --local-arg t=49148", None),
        (kernel(SLOT_EACH, ", __local float *t"), "--gpu sm_90 --local-arg t=49152", "error"),
        (kernel(staged(20000) + "__local int u[N]; out[0] = u[n]++;"), "--gpu gfx906", "error"),
        (kernel("__local float unused[99999];" + PLAIN), "", None),
    ],
    "constant-memory-limit": [
        (kernel("out[gid] = a[n] + b[n];", before=TABLES), "--gpu sm_86", "error"),
        (kernel("out[gid] = a[n] + b[n];", before=TABLES), "--gpu gfx906", None),
        (kernel("out[gid] = a[n] + b[0];", before=TABLES), "--gpu sm_86", None),
        (
            kernel("out[gid] = a[n];", before=TABLES) + kernel("out[gid] = b[n];").replace(" k(", " j("),
            "--gpu sm_86",
            "error",
        ),
        (
            kernel("out[gid] = a[n] + c[n];", ", __constant float *c", TABLES),
            "--gpu sm_86 --constant-arg c=40000",
            "warning",
        ),
        (kernel(PLAIN, ", __constant float *c"), "--constant-arg c=65536", None),
        (kernel(PLAIN, ", __constant float *c"), "--constant-arg c=65537", "error"),
        (kernel(PLAIN, TEN), "--gpu gtx285", "warning"),
        (kernel(PLAIN, ", struct S s", "struct S { int a[2000]; };"), "--gpu sm_86", "warning"),
    ],
    "global-size-indivisible": [
        (kernel(PLAIN, before=required("64, 1, 1")), "--global-size 1000", "error"),
        (kernel(PLAIN), "--global-size 1001", None),
        (
            kernel(PLAIN),
            "--gpu gfx906 --local-size 64 --global-size 1000 --build-options=-cl-std=CL2.0",
            None,
        ),
        (
            kernel(PLAIN),
            "--gpu sm_90 --local-size 64 --global-size 1000 --build-options=-cl-std=CL3.0",
            "error",
        ),
    ],
    "register-limit": [
        (kernel(vectors(8)), "--gpu sm_86 --local-size 1024", "warning"),
        (kernel(vectors(8)), "--gpu sm_86 --local-size 256", None),
        (kernel(vectors(8), before=required("1024, 1, 1")), "--gpu sm_86", "warning"),
        (kernel(vectors(8)), "--gpu sm_86 --build-options=-cl-nv-maxrregcount=32", "warning"),
        (kernel(vectors(32)), "--gpu gfx906", "warning"),
        (kernel(vectors(3)), "--gpu 9500gt", None),
        (kernel(vectors(32)), "--gpu hd5870", "note"),
    ],
    "register-occupancy": [
        (kernel(chasing(6)), "--gpu gfx906 --arg n=1000", "note"),
        (kernel(chasing(6)), "--gpu mali-g76 --arg n=1000", "note"),
        (kernel(chasing(3)), "--gpu gtx285 --arg n=1000", "note"),
        (kernel(chasing(14)), "--gpu hd4870 --arg n=1000", "note"),
        (kernel(chasing(1)), "--arg n=1000", None),
        (kernel(vectors(6)), "--gpu sm_90,gtx285 --arg n=1000", None),
        (kernel(PLAIN), "--gpu mali-g76,gtx285,gtx480,hd4650,xe-lp,m1", None),
    ],
    "local-memory-occupancy": [
        (kernel(staged(12000)), "--gpu gfx906", "note"),
        (kernel(staged(4000)), "--gpu hd4870 --local-size 64", None),
        (kernel(staged(64)), "--gpu sm_86 --local-size 32", None),
    ],
    "device-underfilled": [
        (kernel(PLAIN), "--gpu sm_86 --global-size 1024", "note"),
        (kernel(PLAIN), "--gpu hd8670m --local-size 256 --global-size 12800", None),
        ("__kernel void k(__global int *a) { *a = 0; }", "--global-size 1", None),
    ],
    "local-memory-emulated": [
        (kernel(SLOT_EACH, ", __local float *t"), "--gpu mali-g52", "note"),
        (kernel(staged(64)), "--gpu adreno650", None),
    ],
}


@pytest.mark.parametrize(
    ("rule", "source", "options", "severity"),
    [pytest.param(rule, *row, id=rule) for rule, rows in VERDICTS.items() for row in rows],
)
def test_severity(findings, rule, source, options, severity):
    assert [found["severity"] for found in findings(rule, source, options)] == (
        [severity] if severity else []
    )


def test_the_register_peak_is_placed_and_named(findings):
    (found,) = findings(
        "register-occupancy", kernel(chasing(6)), "--gpu gfx906 --local-size 256 --arg n=1000"
    )
    assert found["line"] in (4, 5, 6)
    assert re.search(r"`v\d` \(16\)", found["message"])
    assert "fewer register" in found["help"]


@pytest.mark.parametrize(
    ("body", "advice", "lines"),
    [
        ("int a[40] = {0};\na[n]++;\nout[gid] = a[lid];", "compare the index", [5]),
        ("int a[40]; for (int i = 0; i < n; ++i) a[i] = out[i];\n*out = a[3];", "constant bounds", []),
        ("volatile int a[40]; a[0] = n; out[gid] = a[0];", "drop `volatile`", []),
        ("int a[400] = {0};\n\na[n]++; out[gid] = a[lid];", "too large", [6]),
    ],
)
def test_a_spill_is_traced_to_its_cause(findings, body, advice, lines):
    (found,) = findings("private-array-spill", kernel(body), "--gpu gfx906")
    assert advice in found["help"]
    assert [note["line"] for note in found["related"]] == lines


def test_the_stack_is_not_blamed_when_registers_limit(findings):
    def nest(body):
        return "".join(f"for (int {i} = 0; {i} < out[gid]; ++{i})\n" for i in "abcde") + f"{{ {body} }}"

    options = "--gpu hd5870 --local-size 128"
    (found,) = findings("control-stack-depth", kernel(nest("out[a + b + c + d + e]++;")), options)
    assert found["line"] == 8
    assert not findings("control-stack-depth", kernel(nest(vectors(20))), options)


@pytest.mark.parametrize(
    ("sizes", "bound"),
    [
        ("[TILE][TILE]", "`4*TILE*TILE` bytes fits hd5870 up to TILE=90, and gfx906 up to TILE=128"),
        ("[TILE], u[4096]", "`4*TILE + 16384` bytes fits hd5870 up to TILE=4096"),
        ("[TILE][ROWS]", None),
        ("[4096 / TILE]", None),
    ],
)
def test_how_far_a_macro_may_go(findings, sizes, bound):
    arrays = "tu" if "u[" in sizes else "t"
    body = f"__local float t{sizes};" + "".join(f"out[gid] += ((__local float *){a})[n]++;" for a in arrays)
    (found,) = findings("undefined-macro", kernel(body), "--gpu hd5870,gfx906")
    assert bound in json.dumps(found) if bound else "up to" not in json.dumps(found)


@pytest.mark.parametrize(
    ("body", "budget", "severity"),
    [
        (staged(256), "local-bytes = 1024", None),
        (staged(257), "local-bytes = 1024", "warning"),
        (vectors(6), "registers = 32", "warning"),
        (vectors(6), "registers = 200", None),
        (staged(8192), "min-occupancy = 0.5", "warning"),
        (PLAIN, "min-occupancy = 1.0", None),
        (
            "float a[300]; for (int i = 0; i < n; ++i) a[i] = out[i]; out[gid] = a[lid];",
            "scratch-bytes = 0",
            "warning",
        ),
        (PLAIN, "scratch-bytes = 0", None),
    ],
)
def test_budgets(findings, body, budget, severity):
    config = f"[kernel.k]\nbudget = {{ {budget} }}"
    found = findings("budget-exceeded", kernel(body), "--gpu gfx906 --local-size 256", config)
    assert [each["severity"] for each in found] == ([severity] if severity else [])
