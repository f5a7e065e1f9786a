"""The set-up that docs/integrations.md prints, in every Neovim on PATH."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs/integrations.md"
NEOVIMS = sorted(
    {os.path.realpath(p) for folder in os.get_exec_path() if (p := shutil.which("nvim", path=folder))}
)

KERNEL = """\
__kernel void halve(__global float *a) {
    /* é😀 */ a[get_global_id(0)] *= 0.5f;
}
"""

# Types a fault without saving, then asks for a hover and takes the quick fix.
SESSION = """
local seen = {}
local function wait_for(count)
  assert(vim.wait(60000, function() return #vim.diagnostic.get(0) == count end, 20), "no diagnostics")
end
local function ask(method, params)
  params.textDocument = { uri = vim.uri_from_bufnr(0) }
  local client, answer = next(vim.lsp.buf_request_sync(0, method, params, 60000))
  return answer.result, vim.lsp.get_client_by_id(client)
end
local ok, problem = pcall(function()
  vim.cmd("edit halve.cl")
  vim.cmd([[%s/0.5f/0.1/]])
  wait_for(1)
  local found = vim.diagnostic.get(0)[1]
  seen.text = vim.fn.getline(found.lnum + 1):sub(found.col + 1, found.end_col)
  seen.hover = ask("textDocument/hover", { position = { line = 0, character = 15 } }).contents.value
  local at = { line = found.lnum, character = 0 }
  local actions, client =
    ask("textDocument/codeAction", { range = { start = at, ["end"] = at }, context = { diagnostics = {} } })
  vim.lsp.util.apply_workspace_edit(actions[1].edit, client.offset_encoding)
  wait_for(0)
  seen.fixed = vim.fn.getline(2)
end)
seen.problem = not ok and problem or nil
vim.fn.writefile({ vim.json.encode(seen) }, "seen.json")
vim.cmd("qall!")
"""


def documented_setup(nvim):
    version = subprocess.run([nvim, "--version"], capture_output=True, text=True, check=True).stdout
    release = tuple(map(int, re.search(r"v(\d+)\.(\d+)", version).groups()))
    heading = "0.11 and later" if release >= (0, 11) else "0.7 to 0.10"
    return re.search(rf"### {heading}\s+```lua\n(.*?)```", DOCS.read_text(), re.DOTALL).group(1)


@pytest.mark.skipif(not NEOVIMS, reason="nvim is not installed")
@pytest.mark.parametrize("nvim", NEOVIMS or [None])
def test_the_documented_setup(nvim, tmp_path):
    (tmp_path / "init.lua").write_text(documented_setup(nvim))
    (tmp_path / "session.lua").write_text(SESSION)
    (tmp_path / "halve.cl").write_text(KERNEL, encoding="utf-8")
    (tmp_path / "kernlint.toml").write_text('gpus = ["gfx906"]\nselect = ["implicit-double"]\n')
    own_folders = {f"XDG_{kind}_HOME": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    subprocess.run(
        [nvim, "--headless", "-n", "-u", "init.lua", "-c", "luafile session.lua"],
        cwd=tmp_path,
        env=os.environ | own_folders | {"PATH": path},
        stdin=subprocess.DEVNULL,
        timeout=180,
        check=True,
    )
    seen = json.loads((tmp_path / "seen.json").read_bytes())
    assert seen.get("problem") is None
    assert seen["text"] == "a[get_global_id(0)] *= 0.1"
    assert "gfx906" in seen["hover"]
    assert seen["fixed"].endswith("*= 0.1f;")
