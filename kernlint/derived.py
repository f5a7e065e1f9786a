"""Data that is slow to derive from one of our own files, kept as JSON in the user's cache folder.

A file starts with a line that has its checksum. One that is damaged, or is for another text, is replaced.
"""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from kernlint.files import cache_dir, require_regular_file, write_atomically


def derived(name: str, text: str, derive: Callable[[str], object]) -> Any:
    """`derive(text)` as JSON gives it back. A change to `derive` needs a new `name`."""
    key = zlib.crc32(text.encode())
    path = os.path.join(cache_dir(), "derived", f"{name}-{key:08x}")
    with suppress(OSError, ValueError):
        require_regular_file(path)
        with open(path, "rb") as file:
            checksum, data = int(file.readline()), file.read()
        if checksum == zlib.crc32(data, key):
            return json.loads(data)
    data = json.dumps(derive(text), separators=(",", ":")).encode()
    with suppress(OSError, ValueError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        write_atomically(path, b"%d\n%b" % (zlib.crc32(data, key), data))
    return json.loads(data)
