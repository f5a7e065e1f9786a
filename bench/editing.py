"""Time the language server on opening a file, and on an edit inside each of its kernels.

    python -m bench.editing [FILE]      by default darktable's basic.cl; needs Linux

Times are CPU seconds of the server and its workers. The server has already linted an empty file, so opening
includes neither its start nor its imports.
"""

import asyncio
import re
import sys
import time
from pathlib import Path
from statistics import mean, median

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from bench.corpus import ROOT
from bench.process import KERNLINT

WARM_UP = "kernel void k(global int *p) { p[get_global_id(0)] = 0; }"
STATEMENT = " if (get_global_id(0) == 12345678) return;\n"


def cpu_seconds(pid: int) -> float:
    """Of a process and its children. Unlike the threads' own counters, these include ended threads."""
    children = (path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    own = time.clock_gettime(~pid << 3 | 2)  # as `clock_getcpuclockid` gives it
    return own + sum(cpu_seconds(int(child)) for each in children for child in each)


async def measure(path: Path) -> None:
    client = LanguageClient("bench", "1")
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda _: None)
    await client.start_io(KERNLINT, "lsp")
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))

    async def cost(uri: str, version: int, text: str) -> float:
        before = cpu_seconds(client._server.pid)
        if version == 1:
            item = types.TextDocumentItem(uri, "opencl", version, text)
            client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        else:
            document = types.VersionedTextDocumentIdentifier(version, uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        await client.text_document_hover_async(  # it is answered once the text has been linted
            types.HoverParams(types.TextDocumentIdentifier(uri), types.Position(0, 0))
        )
        await asyncio.sleep(0.1)  # the worker tidies up afterwards
        return cpu_seconds(client._server.pid) - before

    await cost(path.with_name("warm-up.cl").as_uri(), 1, WARM_UP)
    text = path.read_text()
    opening = await cost(path.as_uri(), 1, text)
    bodies = [found.end() for found in re.finditer(r"kernel\s+void[^{;]*\{", text)]
    edits = [
        await cost(path.as_uri(), version, text[:at] + STATEMENT + text[at:])
        for version, at in enumerate(bodies, 2)
    ]
    print(f"opening {opening:.3f} s; {len(edits)} edits:")
    for name, seconds in (("median", median(edits)), ("mean", mean(edits)), ("slowest", max(edits))):
        print(f"  {name:8} {seconds:.3f} s, {seconds / opening:.1%} of opening")
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()


if __name__ == "__main__":
    asyncio.run(measure(Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT / "darktable/basic.cl"))
