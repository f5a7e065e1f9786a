"""Linting with a recording: launches, devices, edits, and the commands that use it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import kernlint
from kernlint.config.project import Overrides, Project
from kernlint.engine.lint import lint_file
from kernlint.lsp.session import Session
from kernlint.options import Device, UsageError
from kernlint.replay.recording import FILE_NAME, Argument, format_recording, parse_recording
from tests.helpers import needs
from tests.record.launches import REVERSE, buffer, faults, launch, launches_of, reversing, value
from tests.workspace import FAULTY_HELPER, calling

STORED = Path(__file__).parents[1] / "fixtures/stored/recording-v1"
H100 = Device("NVIDIA H100 80GB HBM3", "gpu")


@pytest.fixture(autouse=True)
def _kernel(work):
    work.write("reverse.cl", REVERSE)


def verdicts(work, rule, *args):
    return [(found["severity"], found["gpus"]) for found in work.findings(*args) if found["rule"] == rule]


def test_a_fault_in_one_launch_of_many_is_reported_once(work, pretend):
    launches = [reversing(64, count) for count in range(100, 400)] + [
        reversing(128, 512),
        reversing(128, 640),
    ]
    pretend(REVERSE, "-DTILE=64", reverse=launches)
    (found,) = faults(work)
    assert (found["rule"], found["severity"]) == ("local-out-of-bounds", "error")
    assert "in groups of 128 with `count` = 640" in str(found["related"])
    assert len(work.json()["kernels"]) == 1


def test_one_entry_for_each_build_on_whichever_devices(work, pretend):
    pretend(REVERSE, "-DTILE=64 -DOTHER", reverse=[reversing(64)])
    pretend(REVERSE, "-DTILE=64 -DOTHER", device=H100, reverse=[reversing(32)])
    pretend(REVERSE, "-DTILE=128 -DOTHER", reverse=[reversing(128)])
    entries = [(each["defines"], each["local_size"][0]) for each in work.json()["kernels"]]
    assert sorted(entries) == [(["TILE=128"], 128), (["TILE=64"], 32)]


def test_what_the_checks_are_given(work, pretend):
    text = "kernel void k(global int *a, global int *b, global int *far,"
    text += " constant int *c, local int *l, uint n) {}"
    work.write("k.cl", text)
    shared = buffer(512, shares=0), buffer(512, shares=0, offset=256), buffer(64, shares=0, offset=768)
    pretend(text, k=[launch(8, 4, *shared, buffer(16), Argument("local", 32), value("i", -1))])
    seen = []
    lint_file("k.cl", text, Project().settings_for("k.cl"), observe=seen.extend)
    (given,) = seen[0].kernels[0].launches
    assert given.buffers == (("a", 512), ("b", 512), ("far", 64))
    assert given.aliases == ((("a", 0), ("b", 256)),)
    assert (given.constant_args, given.local_args) == ((("c", 16),), (("l", 32),))
    assert (given.arguments, given.global_offset, given.device.type) == (
        (("n", 2**32 - 1),),
        (0, 0, 0),
        "cpu",
    )


def test_stated_facts_win(work, pretend):
    pretend(REVERSE, "-DTILE=64", reverse=[reversing(64, 960), reversing(128, 1000)])
    assert work.local_bytes("-DTILE=256") == [1024]
    assert work.json("--local-size", "32")["kernels"][0]["local_size"] == [32, 1, 1]
    assert faults(work)
    assert not faults(work, "--assume", "count % 64 == 0")
    assert not faults(work, "-DTILE=256", "--local-size", "256")


def test_a_stated_macro_wins_over_one_that_the_host_wrote_between_the_files(work, pretend):
    work.write("common.cl", common := "typedef float real; // in every program\n")
    pretend(f"{common}#define TILE 64\n#define TILES 2\n{REVERSE}")
    assert (work.local_bytes(), work.local_bytes("-DTILE=16")) == ([256], [64])


def test_another_gpus_limit_is_a_note_if_the_host_may_choose(work, pretend):
    pretend(REVERSE, "-DTILE=14000", device=H100, reverse=[reversing(1024)])
    assert verdicts(work, "work-group-limit", "--gpu", "gfx906,h100") == [("note", ["gfx906"])]
    assert verdicts(work, "local-memory-limit", "--gpu", "hd5870") == [("note", ["hd5870"])]
    assert verdicts(work, "local-memory-limit", "--gpu", "h100")[0][0] != "note"
    assert verdicts(work, "work-group-limit", "--gpu", "gfx906", "--local-size", "1024") == [
        ("error", ["gfx906"])
    ]


def test_a_limit_that_the_source_itself_passes_stays_an_error(work, pretend):
    text = REVERSE.replace("TILE", "20000")
    work.write("reverse.cl", text)
    pretend(text, "-DOTHER=1", reverse=[reversing()])
    assert verdicts(work, "local-memory-limit", "--gpu", "gfx906") == [("error", ["gfx906"])]


def test_an_odd_group_size_matters_only_on_a_gpu(work, pretend):
    pretend(REVERSE, "-DTILE=64", reverse=[reversing(7)])
    assert not {"work-group-multiple", "device-underfilled"} & set(work.rules())
    pretend(REVERSE, "-DTILE=64", device=H100, reverse=[reversing(48)])
    assert verdicts(work, "work-group-multiple", "--gpu", "h100") == [("warning", ["h100"])]


def test_a_cpus_macros_are_not_held_against_a_guessed_group(work, pretend):
    source = REVERSE.replace("get_local_size(0)", "TILE")
    work.write("reverse.cl", source)
    assert [found["rule"] for found in faults(work, "-DTILE=8192")] == ["uninitialized-local"]
    pretend(source, "-DTILE=8192")
    assert not faults(work)
    assert faults(work, "--select", "synchronisation", "--local-size", "64")


def test_a_refused_launch_meets_only_the_limits(work, pretend):
    refused = reversing(96)._replace(global_size=(1000, 1, 1), error=-54)
    pretend(REVERSE, "-DTILE=64", reverse=[reversing(), refused])
    assert [found["rule"] for found in faults(work)] == ["global-size-indivisible"]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("float gain)", "float gain, int more)", "it had 3 parameters, and has 4 now"),
        ("int count,", "long count,", "`count` was `int`, and is `long` now"),
        ("int count, float gain", "float gain, int count", "`count` has moved"),
        ("void reverse", "void mirror", "no longer has this kernel"),
    ],
)
def test_a_launch_that_no_longer_fits(work, pretend, old, new, reason):
    pretend(REVERSE, "-DTILE=64", reverse=[reversing(128)])
    work.write("reverse.cl", REVERSE.replace(old, new))
    result = work.json("--select", "stale-launch,argument-mismatch")
    (found,) = result["diagnostics"]
    assert (found["rule"], "`reverse`" in found["message"], reason in found["message"]) == (
        "stale-launch",
        True,
        True,
    )
    assert [(each["complete"], each["local_size"]) for each in result["kernels"]] == [(True, None)]


def test_a_new_name_still_fits_and_a_new_type_replaces_the_launches(work, pretend):
    pretend(REVERSE, "-DTILE=64", reverse=[reversing()])
    work.write("reverse.cl", REVERSE.replace("int count", "uint count").replace("count", "n"))
    assert work.json()["kernels"][0]["local_size"] == [64, 1, 1]
    work.write("reverse.cl", text := REVERSE.replace("int count", "long count"))
    pretend(text, "-DTILE=64", reverse=[launch(32, 32, buffer(128), value("q", 32), value("f", 1))])
    assert [each["local"] for each in launches_of(work, "reverse")] == [[32]]


def test_recording_again_keeps_what_still_holds(work, pretend):
    pretend(REVERSE, "-DTILE=64", reverse=[reversing(128)])
    assert pretend(REVERSE, "-DTILE=64", reverse=[reversing(64)]).keeps_earlier
    assert faults(work)
    assert not pretend(REVERSE, "-DTILE=64", replace=True, reverse=[reversing(64)]).keeps_earlier
    assert not faults(work)
    assert len(pretend(REVERSE, "-DTILE=128").programs) == 2

    work.write("reverse.cl", text := REVERSE.replace("TILE", "SIZE"))
    merged = pretend(text, "-DSIZE=64", reverse=[reversing()])
    assert merged.dropped == ["the earlier builds of reverse.cl that no longer compile"]
    work.write("reverse.cl", text := text.replace("reverse", "mirror"))
    assert pretend(text, "-DSIZE=64").dropped == ["the launches of `reverse`, which is gone"]
    assert not work.rules()


def test_a_recording_cannot_point_outside_the_project(work, pretend):
    pretend(REVERSE, "-DTILE=64")
    text = (work.root / FILE_NAME).read_text()
    for path in ("../reverse.cl", "/reverse.cl"):
        work.write(FILE_NAME, text.replace("reverse.cl", path))
        assert "is not a path within the project" in work.run().err


@pytest.mark.parametrize("name", ["\0", "\ud800"], ids=["NUL", "surrogate"])
def test_a_path_that_no_file_can_have_is_refused(work, name):
    program = {"source": [{"file": name}], "device": {"name": "cpu"}}
    work.write("kernlint-launches.json", json.dumps({"version": 1, "programs": [program]}))
    outcome = work.run()
    assert (outcome.status, "programs[0].source[0].file" in outcome.err) == (2, True)


def test_too_many_builds_are_sampled_and_that_is_said(work, pretend, monkeypatch):
    monkeypatch.setattr("kernlint.engine.programs.MOST_BUILDS", 2)
    for tile in (64, 65, 66):
        pretend(REVERSE, f"-DTILE={tile}")
    assert "2 of its 3 recorded builds were checked" in work.run().err


def test_a_recorded_build_is_strict(work, pretend):
    pretend(REVERSE, "-DTILE=64")
    work.write("reverse.cl", REVERSE.replace("TILE", "TILE_SIZE"))
    assert work.run().status == 1


@pytest.mark.parametrize(
    ("parameter", "body", "argument", "severity"),
    [
        ("float x", "*out *= x;", value("i", -3), "warning"),
        ("double x", "*out *= x;", value("q", 2), "warning"),
        ("int x", "out[x] = 0;", value("f", 1.0), "warning"),
        ("uint x", "*out *= x;", value("f", 0.25), "warning"),
        ("float x", "*out *= x;", value("d", 1.0), "error"),
        ("float3 x", "*out *= x.x;", value("3f", 1, 2, 3), "error"),
        ("Pair x", "*out *= x.b;", value("if", 1, 2), "error"),
        ("local float *x", "*x = 0;", buffer(64), "error"),
        ("local float *x", "*x = 0;", Argument("local", 0), "error"),
        ("global float *x", "*x = 0;", Argument("local", 256), "error"),
        ("global float *x", "*x = 0;", value("i", 4), "error"),
        ("long x", "*out = x;", buffer(64), "error"),
        ("image2d_t x", "", buffer(64), "error"),
        ("float x", "*out *= x;", value("f", 0.0), None),
        ("float x", "*out *= x;", value("f", float("nan")), None),
        ("float x", "*out *= x;", value("f", float("-inf")), None),
        ("float x", "*out *= x;", value("f", 1.2e-38), None),
        ("float x", "", value("i", 1), None),
        ("float x", "out[as_int(x)] = 0;", value("i", 1), None),
        ("int x", "out[x] = 0;", value("i", 1 << 30), None),
        ("int x", "out[x] = 0;", value("i", 1_000_000_000), None),
        ("uint x", "*out = as_float(x);", value("f", 1.0), None),
        ("float3 x", "*out *= x.x;", value("4f", 1, 2, 3, 0), None),
        ("Pair x", "*out *= x.b;", value("qq", 1, 2), None),
        ("global float *x", "", value("q", 0), None),
        ("global float *x", "", value("q", 0x7F0012345678), None),
    ],
)
def test_argument_mismatch(work, pretend, parameter, body, argument, severity):
    text = "typedef struct { int a; long b; } Pair;\n"
    text += f"kernel void k(global float *out, {parameter}) {{ {body} }}"
    work.write("k.cl", text)
    pretend(text, k=[launch(1, 1, buffer(4), argument)])
    assert [found["severity"] for found in work.findings("k.cl", "--select=argument-mismatch")] == [
        severity
    ] * bool(severity)
    assert "12345678" not in (work.root / FILE_NAME).read_text()


def test_a_cached_kernel_keeps_its_argument_mismatch(work, pretend):
    text = "kernel void k(global float *out, float x) { *out *= x; }\n"
    work.write("k.cl", text)
    pretend(text, k=[launch(1, 1, buffer(4), value("i", -3))])
    for comment in ("", "// a comment\n"):
        work.write("k.cl", text + comment)
        assert "is given the bits of the integer -3" in work.run().out


def test_the_cache_follows_the_recording_and_its_pieces(work, pretend):
    work.write("sizes.cl", "#define TILE 64 // of floats\n")
    pretend("#define TILE 64 // of floats\n" + REVERSE, reverse=[reversing()])
    assert not faults(work)
    work.write("sizes.cl", "#define TILE 32\n")
    assert faults(work)
    work.write("sizes.cl", "#define TILE 64\n")
    assert not faults(work)
    pretend("#define TILE 64\n" + REVERSE, reverse=[reversing(128)])
    assert faults(work, "--affected", FILE_NAME)


def test_the_api_the_report_and_the_editor(work, pretend):
    work.write("helper.cl", "void wait_for_leader(void) { }\n")
    work.write("main.cl", calling("first"))
    pretend("void wait_for_leader(void) { }\n" + calling("first"), first=[launch(64, 64, buffer(4))])
    assert kernlint.lint("main.cl").kernels[0].local_size == (64, 1, 1)
    assert kernlint.lint("main.cl", launches=False).kernels[0].local_size is None
    assert "divergent-barrier" in [
        each.rule for each in kernlint.lint_text(FAULTY_HELPER, "helper.cl").diagnostics
    ]
    assert "groups of 64" in work.run("report", "main.cl").out
    for opened in ("helper.cl", "main.cl"):
        linted = Session(Overrides()).lint(opened, "opencl", {str(work.root / "helper.cl"): FAULTY_HELPER})
        assert ("divergent-barrier", "helper.cl") in [
            (each.rule, each.place.file) for each in linted.checked.diagnostics
        ]
    (work.root / FILE_NAME).unlink()
    assert linted.is_stale({str(work.root / "helper.cl"): FAULTY_HELPER})


@needs("git")
def test_diff_uses_the_recording_on_both_sides(work, pretend):
    pretend(REVERSE, "-DTILE=64", reverse=[reversing()])
    git = "git -c user.name=test -c user.email=test@example.com"
    subprocess.run(f"git init -q && git add . && {git} commit -qm first", shell=True, check=True)
    work.write("reverse.cl", REVERSE.replace("[TILE]", "[TILE * 100]"))
    assert "25600" in work.run("diff", "HEAD").out.replace(",", "")


def test_a_version_1_recording_still_opens(work):
    shutil.copytree(STORED, work.root, dirs_exist_ok=True)
    text = (work.root / FILE_NAME).read_text()
    assert json.loads(format_recording(parse_recording(text, FILE_NAME))) == json.loads(text)
    kernels = {
        each["name"]: (each["file"], each["complete"], each["local_size"]) for each in work.json()["kernels"]
    }
    assert kernels == {
        "reverse": ("reverse.cl", True, [64, 1, 1]),
        "blend": ("blend.cl", True, [8, 1, 1]),
        "mirror": ("host.cpp", True, [128, 1, 1]),
        "note": (FILE_NAME, True, [16, 1, 1]),
    }


def test_a_newer_recording_asks_for_an_upgrade(work):
    work.write(FILE_NAME, '{"version": 2}')
    outcome = work.run()
    assert (outcome.status, "upgrade kernlint" in outcome.err) == (2, True)
    assert work.run("--no-launches").status == 0


def _slots(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _slots(node[key])


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.integers(0, 10_000), st.sampled_from([None, -1, 0, 1 << 70, 0.5, "", "\0", "..", [], [[]], {}, True])
)
def test_a_damaged_recording_never_crashes(work, position, junk):
    shutil.copytree(STORED, work.root, dirs_exist_ok=True)
    document = json.loads((STORED / FILE_NAME).read_text())
    slots = list(_slots(document))
    node, key = slots[position % len(slots)]
    node[key] = junk
    work.write(FILE_NAME, json.dumps(document))
    try:
        result = kernlint.lint(".", gpus="gfx906", select="argument-mismatch,stale-launch")
    except UsageError as error:
        assert FILE_NAME in str(error)
    else:
        assert "internal-error" not in [found.rule for found in result.diagnostics]


PIXELS = """kernel void grey(global uchar *p) { p[get_global_id(0) * CHANNELS] = 1; }
kernel void colour(global uchar *p) { for (int c = 0; c < 3; c++) p[get_global_id(0) * CHANNELS + c] = c; }
kernel void racy(global int *p) { p[0] += get_global_id(0); }
"""


@pytest.mark.parametrize(("launched", "severity"), [("grey", "note"), ("colour", "error")])
def test_macros_are_held_only_against_the_kernels_that_a_build_launches(work, pretend, launched, severity):
    work.write("pixels.cl", PIXELS)
    pretend(PIXELS, "-DCHANNELS=1", **{launched: [launch(64, 64, buffer(256))]})
    found = {each["kernel"]: each["severity"] for each in work.findings() if each["rule"] == "global-race"}
    assert found == {"colour": severity, "racy": "warning"}
