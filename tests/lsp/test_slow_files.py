"""A kernel that takes for ever must hold up nothing else. A plugin stands in for one, so no test is timed."""

import asyncio
import os
import sys

import pytest
import pytest_asyncio
from lsprotocol import types
from pytest_lsp import ClientServerConfig, client_capabilities

from tests.lsp.test_server import CLEAN, FAULTY, Editor

pytestmark = pytest.mark.asyncio

PLUGIN = """\
import os, time
from kernlint.plugin import Rule

def check(kernel):
    with open(os.environ["CHECKED"], "a") as log:
        print(kernel.name, file=log)
    if kernel.name == "endless":
        time.sleep(3600)
    if kernel.name == "fatal":
        os._exit(1)

RULE = Rule(check)
"""
ENDLESS = CLEAN.replace("scale", "endless")


@pytest_asyncio.fixture
async def editor(tmp_path):
    site = tmp_path / "site"
    (site / "slow-1.dist-info").mkdir(parents=True)
    (site / "slow-1.dist-info/METADATA").write_text("Name: slow\nVersion: 1\n")
    (site / "slow-1.dist-info/entry_points.txt").write_text("[kernlint.rules]\nslow = slow:RULE\n")
    (site / "slow.py").write_text(PLUGIN)
    (tmp_path / "log").touch()
    environment = os.environ | {"PYTHONPATH": str(site), "CHECKED": str(tmp_path / "log")}
    command = [sys.executable, "-m", "kernlint", "lsp", "--gpu=gfx906"]
    client = await ClientServerConfig(server_command=command, server_env=environment).start()
    capabilities = client_capabilities("visual-studio-code")
    capabilities.workspace.code_lens = None
    await client.initialize_session(types.InitializeParams(capabilities=capabilities))
    yield Editor(client, tmp_path)
    await client.shutdown_session()
    await client.stop()


def checked(editor):
    return (editor.folder / "log").read_text().split()


async def until(condition):
    for _ in range(600):
        if condition():
            return
        await asyncio.sleep(0.05)
    pytest.fail("it never happened")


async def test_a_slow_file_holds_up_no_other(editor):
    editor.type("slow.cl", ENDLESS)
    await until(lambda: "endless" in checked(editor))
    editor.type("quick.cl", FAULTY)
    assert await asyncio.wait_for(editor.rules("quick.cl"), 60) == ["implicit-double"]
    assert editor.uri("slow.cl") not in editor.client.diagnostics


async def test_a_newer_edit_cancels_the_older_and_keeps_its_finished_kernels(editor):
    editor.type("a.cl", CLEAN + ENDLESS)
    await until(lambda: "endless" in checked(editor))
    editor.type("a.cl", CLEAN + FAULTY.replace("scale", "quick"))
    assert await asyncio.wait_for(editor.rules("a.cl"), 60) == ["implicit-double"]
    assert checked(editor) == ["scale", "endless", "quick"]


async def test_build_errors_come_before_the_analysis_ends(editor):
    def shown():
        return [found.code for found in editor.client.diagnostics.get(editor.uri("a.cl"), ())]

    editor.type("a.cl", ENDLESS + CLEAN.replace("0.1f;", "0.1f"))
    await until(lambda: shown() == ["syntax-error"])
    editor.type("a.cl", ENDLESS + CLEAN)
    await until(lambda: shown() == [])


async def test_a_worker_that_dies_leaves_a_finding_and_is_replaced(editor):
    editor.type("a.cl", CLEAN.replace("scale", "fatal"))
    assert await editor.rules("a.cl") == ["internal-error"]
    editor.type("a.cl", CLEAN)
    assert await editor.rules("a.cl") == []


async def test_the_last_edited_file_goes_before_those_that_wait(editor):
    for number in range(12):
        editor.type(f"{number}.cl", ENDLESS)
    await until(lambda: "endless" in checked(editor))
    editor.type("quick.cl", FAULTY)
    assert await asyncio.wait_for(editor.rules("quick.cl"), 60) == ["implicit-double"]
