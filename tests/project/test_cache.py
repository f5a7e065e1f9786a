import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kernlint
from kernlint.engine import lint
from kernlint.files import write_atomically
from kernlint.project import cache, workers
from tests.workspace import CLEAN, FAULTY, SIZED

WITH_A_FIX = "kernel void scale(global float *out) { out[get_global_id(0)] *= 0.1; }\n"


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_dir", lambda: str(tmp_path / "cache"))
    return tmp_path / "cache/results"


@pytest.fixture
def linted(monkeypatch):
    """The files that were really analysed."""
    paths, lint_file = [], lint.lint_file
    monkeypatch.setattr(
        lint, "lint_file", lambda path, *rest, **more: paths.append(path) or lint_file(path, *rest, **more)
    )
    return paths


def test_a_cached_result_is_the_same_result(work, results, linted):
    work.write("a.cl", FAULTY + WITH_A_FIX)
    first = kernlint.lint("a.cl", cache=True, local_size=96)
    assert any(found.fix for found in first.diagnostics)
    assert kernlint.lint("a.cl", cache=True, local_size=96) == first
    assert linted == ["a.cl"]


def test_no_cache_neither_reads_nor_writes(work, results, linted):
    work.write("a.cl", CLEAN)
    work.run("--no-cache")
    assert not results.exists()
    work.run()
    work.run("--no-cache")
    assert len(linted) == 3


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.cl", "#define COUNT 2\n" + SIZED),
        ("far/count.h", "#ifndef COUNT\n#define COUNT 2\n#endif\n"),
        ("near/count.h", "#define COUNT 2\n"),
        ("count.h", "#define COUNT 2\n"),
        ("kernlint.toml", 'defines = ["COUNT=2"]'),
    ],
)
def test_whatever_matters_voids_an_entry_even_with_its_time_kept(work, results, name, text):
    work.write("a.cl", '#include "count.h"\n' + SIZED)
    work.write("far/count.h", "#ifndef COUNT\n#define COUNT 1\n#endif\n")
    before = os.stat("far/count.h")
    assert work.local_bytes("-Inear", "-Ifar") == [4]
    os.utime(work.write(name, text), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert work.local_bytes("-Inear", "-Ifar") == [8]


def test_options_calibration_and_our_own_code_are_in_the_key(work, results, linted, monkeypatch):
    work.write("a.cl", CLEAN)
    work.run()
    for option in (
        "--gpu=sm_90",
        "--local-size=64",
        "-DA",
        "--ignore=recursion",
        "--build-options=-cl-opt-disable",
    ):
        work.run(option)
    for text in (
        '{"version": 1, "targets": {}}',
        '{"version": 1, "targets": {"gfx906": {"measurements": []}}}',
    ):
        work.write("kernlint-calibration.json", text)
        work.run()
    assert len(linted) == 8

    def code_after_writing(text):
        work.write("../package/rules/one.py", text)
        return cache._code.__wrapped__()

    monkeypatch.setattr(cache, "PACKAGE", str(work.root.parent / "package"))
    assert code_after_writing("a") != code_after_writing("ab")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:99]),
        lambda path: path.write_bytes(path.read_bytes().replace(b'"line":1', b'"line":2')),
        lambda path: path.write_bytes(bytes(range(256))),
        lambda path: (path.unlink(), path.mkdir()),
        lambda path: (path.unlink(), os.mkfifo(path)),
        lambda path: (shutil.rmtree(path.parent), path.parent.write_text("in the way")),
    ],
)
def test_a_damaged_or_unwritable_cache_changes_no_result(work, results, linted, damage):
    work.write("a.cl", FAULTY)
    first = work.run()
    damage(*results.iterdir())
    assert (work.run(), len(linted)) == (first, 2)


def test_the_cache_is_bounded(work, results, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3 * cache.BLOCK_BYTES)
    monkeypatch.setattr(cache, "PRUNE_ONE_IN", 1)
    work.write("a.cl", CLEAN)
    for number in range(6):
        work.run(f"-DN={number}")
    assert len(list(results.iterdir())) == 3


def test_parallel_runs_agree_and_a_cached_one_loads_no_analysis(work):
    for number in range(4):
        work.write(f"{number}.cl", FAULTY)
    script = "import sys; from kernlint.cli import main; main([]); print(*sys.modules, file=sys.stderr)"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    racing = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(3)]
    outputs = {process.communicate()[0] for process in racing}
    cached = subprocess.run([sys.executable, "-c", script], **pipes)
    assert outputs == {cached.stdout} == {work.run("--no-cache").out}
    heavy = {"lark", "numpy", "importlib.metadata", "kernlint.ir", "kernlint.hw", "kernlint.rules"}
    assert heavy.isdisjoint(cached.stderr.split())


def test_workers_give_the_same_output(work):
    for number in range(5):
        work.write(f"{number}.cl", FAULTY + WITH_A_FIX)
    assert work.run("--no-cache", "--jobs=3") == work.run("--no-cache", "--jobs=1")


def test_processes_are_started_only_for_enough_work(monkeypatch):
    def processes(seconds_a_file):
        clock = iter(range(1000))
        monkeypatch.setattr(workers.time, "process_time", lambda: next(clock) * seconds_a_file)
        return len(set(workers.spread(lambda _: os.getpid(), list("abcdefgh"), 0)))

    monkeypatch.setattr(workers, "cores", lambda: 2)
    assert (processes(0.1), processes(10)) == (1, 3)


def test_the_file_of_a_lost_worker_is_done_again():
    parent = os.getpid()

    def work(name):
        return os._exit(1) if name in "bc" and os.getpid() != parent else name

    assert sorted(workers.spread(work, list("abcde"), 2)) == list("abcde")


def test_an_atomic_write_keeps_the_mode_and_the_link(work):
    real = work.write("real", "old")
    real.chmod(0o751)
    Path("link").symlink_to("real")
    write_atomically("link", b"new")
    assert (real.read_text(), real.stat().st_mode & 0o777, Path("link").is_symlink()) == ("new", 0o751, True)
    os.mkdir("folder")
    with pytest.raises(OSError):
        write_atomically("folder", b"new")
    assert sorted(os.listdir()) == ["folder", "link", "real"]


def test_a_pipe_is_never_replaced_by_a_file(work):
    work.write("clear.cl", CLEAN)
    os.mkfifo("pipe")
    outcome = work.run("report", "--html", "pipe")
    assert (outcome.status, Path("pipe").is_fifo()) == (2, True)
    assert "cannot write pipe: it is a folder, a pipe or a device" in outcome.err


def test_an_atomic_write_keeps_the_owner(work):
    path = work.write("theirs", "old")
    owner = (1234, 1234) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(path, *owner)
    write_atomically(path, b"new")
    assert (path.stat().st_uid, path.stat().st_gid) == owner


def test_a_link_that_appears_in_the_path_of_a_header_is_noticed(work, results):
    work.write("p/a.cl", '#include "d/../h.h"\n' + SIZED)
    for folder, count in (("p", 1), ("x", 2)):
        work.write(f"{folder}/h.h", f"#define COUNT {count}\n")
        os.mkdir(f"{folder}/d")
    assert work.local_bytes("p") == [4]
    os.rmdir("p/d")
    os.symlink("../x/d", "p/d")
    assert work.local_bytes("p") == [8]
