import subprocess
import sys

import pytest

from kernlint.derived import derived


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNLINT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_each_text_is_derived_once():
    assert derived("words", "a b", str.split) == ["a", "b"]
    assert derived("words", "a b", pytest.fail) == ["a", "b"]
    assert derived("words", "c", str.split) == ["c"]


def test_a_damaged_file_is_replaced(folder):
    derived("words", "a b", str.split)
    (file,) = (folder / "derived").iterdir()
    whole = file.read_bytes()
    for damaged in (whole.replace(b"a", b"x"), whole[:-2], b"\xff", b""):
        file.write_bytes(damaged)
        assert derived("words", "a b", str.split) == ["a", "b"]
        assert file.read_bytes() == whole


def test_no_cache_folder_is_needed(folder):
    folder.write_text("")
    assert derived("words", "a b", str.split) == ["a", "b"]


def test_a_second_run_imports_neither_lark_nor_a_toml_parser(tmp_path):
    script = (
        f"import os, sys, kernlint.api; os.chdir({str(tmp_path)!r});"  # away from our own pyproject.toml
        "kernlint.lint_text('kernel void k() {}');"
        "print(sorted({'lark', 'tomli', 'tomllib'} & sys.modules.keys()))"
    )
    outputs = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert "lark" in outputs[0]
    assert outputs[1] == "[]\n"
