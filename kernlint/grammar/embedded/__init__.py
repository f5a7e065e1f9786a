"""The programs that a file holds: the file itself, or the kernel strings of a Python, C or C++ host."""

from __future__ import annotations

import re

from kernlint.grammar.source import Source, Unreadable, may_hold_kernel
from kernlint.grammar.tokens import QUOTED
from kernlint.limits import LimitError

PYTHON_SUFFIXES = (".py", ".pyw")
C_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".m", ".mm")
C_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".h++", ".inc", ".inl", ".ipp")

_COMMENT_OR_QUOTED = rf"//.*|/\*(?s:.*?)(?:\*/|\Z)|({QUOTED})"


def programs_in(path: str, text: str) -> list[Source]:
    """One program for OpenCL C, even in a `.c` or `.h` file, and one for each kernel string of a host."""
    name = path.lower()
    if name.endswith(PYTHON_SUFFIXES):
        if not may_hold_kernel(text):
            return []
        from kernlint.grammar.embedded.python_strings import kernel_strings

        return kernel_strings(path, text)
    strings = c_kernel_strings(path, text)
    return [Source(path, text)] if strings is None else strings


def c_kernel_strings(path: str, text: str) -> list[Source] | None:
    """The kernels in the strings of a C or C++ file. `None` if the file is OpenCL C itself."""
    is_source, is_header = path.lower().endswith(C_SOURCE_SUFFIXES), path.lower().endswith(C_HEADER_SUFFIXES)
    if not (is_source or is_header or _is_wrapped(text)) or "\0" in text:
        return None
    from kernlint.grammar.embedded.c_strings import HostFile

    try:
        file = HostFile(path, text)
        if file.defines_kernels_directly():
            return None
        programs = file.programs() if may_hold_kernel(text) else []
    except LimitError as error:
        return [Unreadable(path, f"its kernels were not analysed: {error}", 1)] if is_source else None
    if programs or not (is_source or is_header):
        return programs or None
    language = file.language()
    return None if language == "opencl" or (is_header and language is None) else []


def _is_wrapped(text: str) -> bool:
    """Whether this may be a `.cl` file that a host includes as a string. Comments often quote a title."""

    def has_wrapping(code: str) -> bool:
        starts_with_quote = re.search(r'\n[ \t]*"', f"\n{code}")
        return bool(starts_with_quote or re.search(r"stringi?[fz][yiea]\w*\s*\(", code.lower()))

    return has_wrapping(text) and has_wrapping(re.sub(_COMMENT_OR_QUOTED, r"\1", text))


def embedded_texts(path: str, text: str) -> list[Source]:
    """The strings that a host may pass to OpenCL, each with the way back to its place in the file.

    These are the values of all literals, exactly as the compiler gives them, so that they can be sought in a
    recorded program. `place` and `file_range` of each map its offsets to the file.
    """
    if path.lower().endswith(PYTHON_SUFFIXES):
        from kernlint.grammar.embedded.python_strings import literal_values

        return literal_values(path, text)
    from kernlint.grammar.embedded.c_strings import string_values

    try:
        return list(string_values(path, text))
    except LimitError:
        return []


def keeps_host_code(path: str, before: str, after: str) -> bool:
    """Whether an edit to a C or C++ host changes only what is inside its strings. True of any other file."""
    if path.lower().endswith(PYTHON_SUFFIXES) or not c_kernel_strings(path, before):
        return True
    from kernlint.grammar.embedded.c_strings import host_code

    try:
        return host_code(before) == host_code(after)
    except LimitError:
        return False
