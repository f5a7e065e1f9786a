"""The rules on what will not build, and their near misses."""

import pytest

import kernlint

KERNEL = "kernel void k(global float *out, int count, float factor)"
HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
WIDE = "#pragma OPENCL EXTENSION cl_qcom_extra_vector_types : enable\n"


def found(rule, text, gpus="gfx906", **options):
    text = text.replace("K{", KERNEL + " {")
    result = kernlint.lint_text(text, gpus=gpus.split(","), config=False, **options)
    assert not [each for each in result.diagnostics if each.rule in ("internal-error", "syntax-error")]
    return [each for each in result.diagnostics if each.rule == rule]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("K{ *out = facotr * GAIN; }", "`factor`"),
        ("K{ *out = facto; }", "`factor`"),
        ("K{ out[get_globl_id(0)] = 1; }", "`get_global_id`"),
        ("K{ flaot4 v = 1; }", "`float4`"),
        ("K{ for (int i = 0; i < count; i++) out[i] = 0; out[i] = 1; }", "another block"),
        ("K{ *out = twice(1); } int twice(int a) { return 2 * a; }", "prototype"),
    ],
)
def test_slips_are_errors(text, advice):
    (finding,) = found("undeclared-name", text)
    assert advice in finding.help
    assert "GAIN" in text or not found("undefined-macro", text)


@pytest.mark.parametrize(
    "text",
    [
        "K{ *out = counts; }",
        "K{ *out = FACTOR; }",
        "K{ vfloat2 pair = 1; }",
        "K{ *out = (vfloat)count; }",
        "K{ *out = kercn * convertToDT(count); }",
        "K{\n#ifdef SCALED\nfloat facter = 2;\n#endif\n*out = facter; }",
        "// The host defines facter.\nK{ *out = facter; }",
        '#include "missing.h"\nK{ *out = facter; }',
        "K{ struct Cell cell; *out = cell.x; }",
    ],
)
def test_possible_macros_are_no_errors(text):
    assert found("undeclared-name", text) == found("type-error", text) == []


def test_strict_builds_leave_nothing_to_the_host():
    findings = found("undeclared-name", "K{ SHARED float a = GAIN + qcom_thing(); }", strict=True)
    assert [each.message.split("`")[1] for each in findings] == ["SHARED", "GAIN"]


def test_a_strict_build_blames_no_skipped_branch_for_a_syntax_error():
    text = "#ifdef FAST\nHINT\n#endif\nkernel void k(global float % p) {}"
    result = kernlint.lint_text(text, gpus=["gfx906"], config=False, strict=True)
    assert [each.rule for each in result.diagnostics] == ["syntax-error"]


def test_an_error_in_a_header_is_found_though_its_includer_does_not_call_it(tmp_path):
    (tmp_path / "colours.cl").write_text("float grey(float4 pixel) { return pixel; }")
    (tmp_path / "main.cl").write_text('#include "colours.cl"\nkernel void k(void) {}')
    result = kernlint.lint(tmp_path, gpus=["gfx906"], config=False)
    assert "type-error" in [each.rule for each in result.diagnostics]


@pytest.mark.parametrize(
    ("body", "gpus", "expected"),
    [
        ("float4 v = factor; v *= 0.5;", "gfx906,xe-lp", [("error", ("gfx906",))]),
        ("*out = sqrt(count);", "xe-lp", []),
        ("float *p = out;", "gfx906,sm_86", [("error", ("gfx906",))]),
        ("float *p = out; work_group_barrier(0);", "gfx906", []),
        ("count = out;", "sm_86", [("warning", ("sm_86",))]),
        ("\n#if LANES != 4\nfactor.x = LANES;\n#endif\n", "gfx906", []),
    ],
)
def test_type_errors_name_the_gpus_that_refuse(body, gpus, expected):
    assert [(each.severity, each.gpus) for each in found("type-error", f"K{{ {body} }}", gpus)] == expected


@pytest.mark.parametrize(
    ("text", "gpu", "options", "expected"),
    [
        ("#define F(...) __VA_ARGS__\nK{ }", "sm_86", "-cl-std=CL1.2", "warning"),
        ("#define F(...) __VA_ARGS__\nK{ }", "sm_86", "", "note"),
        ("#define F(...) __VA_ARGS__\nK{ }", "sm_86", "-cl-std=CL3.0", None),
        ("inline int f(void) { return 1; } K{ f(); }", "gfx906", "-cl-opt-disable", "warning"),
        ("int f(void); inline int f(void) { return 1; } K{ f(); }", "gfx906", "", None),
        ("K{ unsigned long long a = 1; long long b = 2LL; }", "gfx906", "", "note"),
        ("K{ unsigned long int a = 1; }", "gfx906", "", None),
        ("#define NULL 0\nK{ out = NULL; }", "gfx906", "", None),
        ("K{ *out = native_exp(factor * 0.5); }", "gfx906", "", None),
        ("K{ double2 d = 1; native_exp(d); }", "gfx906", "", "warning"),
        ("K{ atomic_add((global ulong *)out, 1UL); }", "gfx906", "", "warning"),
        ("K{ local float a[0]; }", "xe-lp", "", "warning"),
        ("K{ static constant int a = 1; }", "sm_86", "", "note"),
        ("K{ intel_sub_group_shuffle(1, 2); }", "xe-lp", "", None),
        ("K{ intel_sub_group_shuffle(1, 2); }", "gfx906", "", "warning"),
        ("K{ intel_sub_group_shuffle(1, 2); }", "adreno630", "", "note"),
        ("K{ sub_group_reduce_add(1); }", "gfx906", "-cl-std=CL1.2", "warning"),
        ("K{ sub_group_reduce_add(1); }", "gfx906", "-cl-std=CL2.0", None),
        ("K{ float *p = out; }", "sm_86", "", "note"),
        ("K{ float *p = out; }", "gfx906", "-cl-std=CL3.0", "warning"),
        (WIDE + "K{ float32 v = 1; *out = v.hi.s0 + v.sv; }", "gfx906", "", "warning"),
        (WIDE + "K{ float32 v = 1; *out = v.hi.s0 + v.sv; }", "adreno630", "", None),
        (HALF + "K{ half h = factor; *out = h * h; }", "hd5870", "", "note"),
        (HALF + "K{ half h = factor; *out = h * h; }", "gfx906", "", None),
    ],
)
def test_non_portable(text, gpu, options, expected):
    findings = found("non-portable", text, gpu, build_options=options)
    assert [each.severity for each in findings] == [expected] * bool(expected)


@pytest.mark.parametrize(
    ("rule", "body", "fires"),
    [
        ("conversion-overflow", "half h = 65535;", True),
        ("conversion-overflow", "half h = 65504, i = INFINITY;", False),
        ("conversion-overflow", "uchar a[2] = {255, 300};", True),
        ("conversion-overflow", "uint a = -1; uchar b = ~0x80, c = (uchar)300; char d = 0xff;", False),
        ("conversion-overflow", "int a = 1e10f;", True),
        ("conversion-overflow", "half h = (count >> 4) & 0xff; *out = h;", False),
        ("conversion-overflow", "int a = count & 0xffff; if (a < 1000) *out = (half)a;", False),
        ("conversion-overflow", "*out = (uchar)clamp(count, 0, 256);", True),
        ("conversion-overflow", "int a = clamp(count, 0, 999); out[0] = (uchar)a; out[1] = a >> 8;", False),
        ("vector-condition", "*out = ((int2)(count > 0, count < 9) ? (float2)factor : 0).x;", True),
        ("vector-condition", "*out = any(count > 0);", True),
        ("vector-condition", "*out = (-((int2)count & 1) ? (float2)factor : 0).x;", False),
        ("vector-condition", "*out = (((int2)count << 31) ? (float2)factor : 0).x;", False),
        ("vector-condition", "*out = select(0.0f, factor, count & 1);", False),
        ("unused-parameter", "*out = count;", True),
        ("unused-parameter", "*out = factor;", False),
        ("unused-parameter", "(void)factor; *out = 1;", False),
        ("unused-parameter", "*out = 1;\n#ifdef SCALED\n*out = factor;\n#endif\n", False),
        ("unused-parameter", "*out = SCALED;", False),
    ],
)
def test_values(rule, body, fires):
    assert len(found(rule, f"{HALF}K{{ {body} }}")) == fires
