import io
import json
import os
import signal
import subprocess
import sys

import pytest

import kernlint
from kernlint.cli import COMMANDS
from tests.workspace import CLEAN, FAULTY, SIZED

PROGRAM = [sys.executable, "-m", "kernlint"]


def feed(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


def test_a_clean_file_gets_only_the_summary(work):
    work.write("a.cl", CLEAN)
    assert work.run("a.cl") == (
        0,
        "Checked 1 kernel in 1 file for gfx906, gfx1100 and sm_86: no findings.\n",
        "",
    )


def test_the_summary_says_when_no_kernel_was_found(work):
    work.write("a.cl", "float twice(float x) { return 2 * x; }\n")
    assert work.run("a.cl").out == "Checked 1 file and found no kernel: no findings.\n"
    assert work.run(work.write("empty/notes.txt", "").parent).out.startswith(
        "Checked 0 files and found no kernel"
    )


@pytest.mark.parametrize(
    ("level", "status"), [(None, 1), ("note", 1), ("warning", 1), ("error", 0), ("never", 0)]
)
def test_fail_on_decides_the_status_of_a_warning(work, level, status):
    work.write("a.cl", CLEAN)
    outcome = work.run("a.cl", "--local-size", "96", *(["--fail-on", level] if level else []))
    assert "[work-group-multiple]" in outcome.out
    assert outcome.status == status


def test_json_has_the_documented_shape(work):
    work.write("a.cl", FAULTY)
    result = work.json("a.cl", "--gpu", "SM_86,hd5870", "--gpu=gfx906", "--local-size", "16,16")
    (found,) = result["diagnostics"]
    assert (found["rule"], found["file"], found["line"], found["column"]) == (
        "divergent-barrier",
        "a.cl",
        4,
        9,
    )
    assert (found["kernel"], found["gpus"]) == ("faulty", ["SM_86", "hd5870", "gfx906"])
    (kernel,) = result["kernels"]
    assert (kernel["name"], kernel["line"], kernel["local_size"]) == ("faulty", 1, [16, 16, 1])
    assert [target["gpu"] for target in kernel["targets"]] == ["SM_86", "hd5870", "gfx906"]
    assert [target["wave_shape"] for target in kernel["targets"]] == [[16, 2, 1], [16, 4, 1], [16, 4, 1]]
    assert [target["control_stack"] is None for target in kernel["targets"]] == [True, False, True]


@pytest.mark.parametrize(
    "options",
    [
        ["-DCOUNT=8"],
        ["-D", "COUNT=8"],
        ["-DCOUNT=4", "-DCOUNT=8"],
        ["--build-options", "-DCOUNT=8"],
        ["--build-options", "-cl-mad-enable -D COUNT=8 -Werror"],
        ["--build-options=-D 'COUNT=(4 + 4)'"],
        ["--build-options", "-DCOUNT=4", "-DCOUNT=8"],
        ["--include", "inc/count.h"],
        ["-include", "inc/count.h"],
        ["-includeinc/count.h"],
        ["--includeinc/count.h"],
        ["-Iinc", "--include=count.h"],
        ["--build-options", "-I inc -include count.h"],
    ],
)
def test_build_options_arrive(work, options):
    work.write("a.cl", SIZED)
    work.write("inc/count.h", "#define COUNT 8\n")
    assert work.local_bytes(*options, "a.cl") == [32]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--gpu", "gfx960"], "gfx906"),
        (["--select", "divergent-barier"], "did you mean `divergent-barrier`?"),
        (["--ignore", "missing_barrier"], "did you mean `missing-barrier`?"),
        (["--local-size", "0"], "positive"),
        (["--local-size", "1,2,3,4"], "one to three"),
        (["--local-arg", "tile"], "NAME=BYTES"),
        (["-D", "=3"], "not a macro definition"),
        (["--build-options", "-D 'A"], "cannot split"),
        (["--build-options", "-I"], "no value"),
        (["--locl-size=8"], "did you mean `--local-size`?"),
        (["-cl-std=CL2.0"], "--build-options"),
        (["--config", "none.toml"], "none.toml"),
        (["--baseline", "none.json"], "--update-baseline"),
        (["--calibration", "none.json"], "kernlint calibrate"),
    ],
)
def test_wrong_usage_says_what_to_change(work, options, words):
    work.write("a.cl", CLEAN)
    outcome = work.run("a.cl", *options)
    assert (outcome.status, outcome.out) == (2, "")
    assert words in outcome.err


def test_paths_may_follow_a_double_dash(work):
    work.write("-a.cl", CLEAN)
    assert work.json("--", "-a.cl")["files"] == ["./-a.cl"]


def test_a_command_after_an_option_is_told_to_come_first(work):
    outcome = work.run("--jobs", "1", "gpus")
    assert (outcome.status, "write `kernlint gpus [options]`" in outcome.err) == (2, True)


def test_a_misspelt_command_is_not_taken_for_a_file(work):
    assert "did you mean `report`?" in work.run("reprot", "a.cl").err


def test_select_and_ignore_take_rules_and_groups(work):
    work.write("a.cl", FAULTY)
    launch = ("a.cl", "--local-size=96")
    assert work.rules(*launch) == ["work-group-multiple", "divergent-barrier"]
    assert work.rules(*launch, "--select", "synchronisation") == ["divergent-barrier"]
    assert work.rules(*launch, "--ignore", "occupancy,divergent-barrier") == []


def test_select_does_not_let_unread_code_pass(work):
    work.write("a.cl", "kernel void broken(global float *out) { out[0] = ; }\n")
    assert work.rules("--select=recursion") == ["syntax-error"]
    assert work.rules("--ignore=syntax-error") == []


def test_an_unreadable_file_spares_the_others(work):
    work.write("a.cl", FAULTY)
    os.mkfifo(work.root / "pipe.cl")
    outcome = work.run("gone.cl", "a.cl", "pipe.cl")
    assert outcome.status == 2
    assert "gone.cl: cannot be read: No such file" in outcome.err
    assert "pipe.cl: cannot be read" in outcome.err
    assert "in 1 file (2 more unreadable) for" in outcome.out
    assert "[divergent-barrier]" in outcome.out
    assert work.rules("gone.cl", "--ignore=all") == ["unreadable-file"]


def test_standard_input_stands_where_its_name_says(work, monkeypatch):
    work.write("src/count.h", "#define COUNT 8\n")
    work.write("src/kernlint.toml", 'gpus = ["hd5870"]')
    work.write("src/a.cl", "this text is not the one that is linted")
    feed(monkeypatch, ('#include "count.h"\n' + SIZED + FAULTY).encode())
    outcome = work.run("-", "--stdin-filename", "src/a.cl")
    assert "src/a.cl:12:9: " in outcome.out
    assert "12 |         barrier(CLK_LOCAL_MEM_FENCE);" in outcome.out
    assert "2 kernels in 1 file for hd5870" in outcome.out


def test_files_as_people_save_them_give_the_same_result(work):
    work.write("a.cl", "// cafe\n" + FAULTY)
    clean = work.json()
    work.write("a.cl", b"\xef\xbb\xbf// caf\xe9\r\n" + FAULTY.rstrip().replace("\n", "\r\n").encode())
    assert work.json() == clean


def test_the_order_of_paths_changes_nothing(work):
    for name in "abc":
        work.write(f"{name}.cl", FAULTY)
    assert work.run("c.cl", "a.cl", "b.cl", "./a.cl") == work.run()


def test_colour_follows_the_environment(work, monkeypatch):
    work.write("a.cl", "not C")
    assert "\x1b" not in work.run().out
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b[1;31merror:" in work.run().out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in work.run().out


def test_help_lists_the_commands_and_each_has_its_own(work):
    listing = work.run("--help").out
    for command in COMMANDS:
        assert f"\n  {command} " in listing
        outcome = work.run(command, "--help")
        assert (outcome.status, f"kernlint {command}" in outcome.out) == (0, True)
    assert work.run("--version").out == f"kernlint {kernlint.__version__}\n"


def test_explain(work):
    assert work.run("explain", "divergent-barrier").out.startswith(
        "divergent-barrier (Synchronisation, error)"
    )
    assert "  unused-suppression " in work.run("explain").out
    assert "did you mean `implicit-double`?" in work.run("explain", "implicit").err


def test_the_other_formats_are_wired(work):
    work.write("a.cl", FAULTY)
    assert (
        json.loads(work.run("--format=sarif").out)["runs"][0]["results"][0]["ruleId"] == "divergent-barrier"
    )
    assert work.run("--format=github", "--local-size=64").out.startswith("::error ")


def test_a_closed_pipe_ends_quietly(work):
    work.write("a.cl", FAULTY)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, "a.cl"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c_ends_quietly_and_leaves_no_process(work, jobs):
    for name in "abc":
        work.write(f"{name}.cl", CLEAN)
    script = """if True:
        import os, sys
        from kernlint import cli
        from kernlint.engine import programs

        def endless(path, text):
            if path != "a.cl":
                os.write(1, b"busy\\n")
                while True:
                    pass
            return []

        programs.programs_in = endless
        cli.run()
    """
    command = [sys.executable, "-c", script, "--no-cache", "--jobs", jobs]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"busy\n"
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)  # a surviving worker would hold the pipes open
    assert (process.returncode, errors) == (130, b"")


def test_text_that_the_terminal_cannot_encode_is_escaped(work):
    work.write("é.cl", FAULTY.replace("FENCE);", "FENCE); // 同期"))
    done = subprocess.run(PROGRAM, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (1, b"")
    assert rb"\u540c\u671f" in done.stdout


def test_a_misspelt_argument_is_pointed_out(work):
    work.write("k.cl", "kernel void k(local int *tile) {}")
    assert "no __local parameter `tiel`; did you mean `tile`?" in work.run("--local-arg=tiel=64", "k.cl").err
    assert not work.run("--local-arg=histogram=64", "k.cl").err
