"""What a recording holds, and its file, `kernlint-launches.json`. docs/recording.md describes the format.

Paths are relative to the file's folder. A launch takes one line and everything is sorted, so it diffs well.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from kernlint.options import Build, Device
from kernlint.result import Size3
from kernlint.tables import JsonFormat, Table, is_text

FILE_NAME = "kernlint-launches.json"
FORMAT = JsonFormat(1, "Restore it from git, or delete it and run `kernlint record` again")
DEVICE_TYPES = ("cpu", "gpu", "other")
NO_OFFSET = (0, 0, 0)

Number = int | float
Kind = Literal["value", "buffer", "image", "local", "sampler", "null", "unset", "unknown"]

_BARE_KINDS: tuple[Kind, ...] = ("sampler", "null", "unset", "unknown")
_LARGEST = (1 << 64) - 1
JSON_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'


class Text(NamedTuple):
    """Source that is in no project file. Once it has been loaded, `spelling` is its JSON in the recording."""

    content: str
    spelling: str = ""
    line: int = 1  # where `spelling` starts
    column: int = 1


class Piece(NamedTuple):
    """A stretch of a program: stored text, a project file, or one of the strings in a host's source file."""

    file: str | None = None
    text: Text | None = None
    word: str | None = None  # the string is the `nth` of those that hold this word
    nth: int = 0
    drops_includes: bool = False  # the host leaves out the file's #include lines
    joined: bool = False  # the string is one that the host's source joins or fills in


class Argument(NamedTuple):
    """What the host passed for one parameter."""

    kind: Kind
    size: int = 0  # in bytes; 0 for a value that is a number of the parameter's type
    value: Number | tuple[Number, ...] | None = None  # for an image, its extents
    bits: str | None = None  # of a small value that is no such number: its bytes in hexadecimal
    shares: int | None = None  # the index of the first argument in the same allocation, if several are
    offset: int = 0  # in that allocation


class RecordedLaunch(NamedTuple):
    """One enqueued kernel. Without a global size, it stands for a `clSetKernelArg` that was refused."""

    global_size: Size3 | None
    local_size: Size3 | None
    offset: Size3
    arguments: tuple[Argument, ...]
    error: int = 0  # the driver's, if it refused

    def without_floats(self) -> RecordedLaunch:
        """Launches that agree in this touch the same memory, as a rule."""
        return self._replace(
            arguments=tuple(each for each in self.arguments if type(each.value) is not float)
        )


class RecordedKernel(NamedTuple):
    """The launches of one kernel. `parameters` has the names and types that it had when it was recorded."""

    name: str
    parameters: tuple[tuple[str, str], ...] | None
    launches: tuple[RecordedLaunch, ...]
    sampled: bool = False  # the host made more distinct launches than these


class RecordedProgram(NamedTuple):
    """One build on one device. It is linted with `file`, or with the recording itself if that is `None`."""

    file: str | None
    source: tuple[Piece, ...]
    headers: tuple[tuple[str, tuple[Piece, ...]], ...]  # those that no include folder of the project has
    includes: tuple[str, ...]  # the project's files that it included
    build: Build
    device: Device
    kernels: tuple[RecordedKernel, ...] = ()
    failed: bool = False
    defined: tuple[str, ...] = ()  # the names of all its kernels; known only in the run that records it

    @property
    def pieces(self) -> tuple[Piece, ...]:
        return (*self.source, *(piece for _, pieces in self.headers for piece in pieces))

    @property
    def files(self) -> tuple[str, ...]:
        """Every project file that is part of it."""
        return tuple(dict.fromkeys([*(piece.file for piece in self.pieces if piece.file), *self.includes]))

    @property
    def identity(self) -> str:
        """Equal for the same text with the same options, on whichever device."""
        fields = _program_fields(self)
        return json.dumps([fields.get(key) for key in ("source", "headers", *_BUILD_KEYS)])


class RecordedBuild(NamedTuple):
    """A build on all its devices, as a file's settings hold it. Paths start at the current folder."""

    recording: str
    source: tuple[Piece, ...]
    headers: tuple[tuple[str, tuple[Piece, ...]], ...]
    build: Build  # with the stated options laid over the recorded ones
    stated: Build
    devices: tuple[Device, ...]
    kernels: tuple[tuple[Device, RecordedKernel], ...]


_BUILD_KEYS = ("defines", "include-dirs", "preludes", "flags")

# Reading


def parse_recording(text: str, name: str) -> tuple[RecordedProgram, ...]:
    """`name` is what messages call the file. Anything wrong with it is a `UsageError`."""
    top = FORMAT.parse(text, name)
    top.require("programs")
    texts = _texts(top.table("texts"), text)
    return tuple(_program(table, texts) for table in top.tables("programs"))


def _texts(table: Table, document: str) -> dict[str, Text]:
    def are_lines(value: Any) -> bool:
        return isinstance(value, list) and all(isinstance(line, str) for line in value)

    texts = {key: Text("\n".join(table.get(key, are_lines, "a list of lines") or ())) for key in table.values}
    line, counted = 1, 0
    lists = re.finditer(rf'"(\w+)"\s*:\s*(\[(?:\s*{JSON_STRING}\s*,?)*\s*\])', document) if texts else ()
    for found in lists:
        if found[1] in texts:
            start = found.start(2)
            line, counted = line + document.count("\n", counted, start), start
            column = start - document.rfind("\n", 0, start)
            texts[found[1]] = Text(texts[found[1]].content, found[2], line, column)
    return texts


def _program(table: Table, texts: Mapping[str, Text]) -> RecordedProgram:
    table.require("source", "device")
    device, headers = table.table("device"), table.table("headers")
    defines, folders, preludes, flags = map(table.texts, _BUILD_KEYS)
    for key in ("file", "includes", "include-dirs"):
        _require_inside(table, key)
    return RecordedProgram(
        file=table.text("file"),
        source=_pieces(table, "source", texts),
        headers=tuple((name, _pieces(headers, name, texts)) for name in headers.values if is_text(name)),
        includes=table.texts("includes"),
        build=Build(defines, folders, preludes, flags, strict=True),
        device=Device(device.required_text("name"), device.choice("type", DEVICE_TYPES) or "other"),
        kernels=tuple(_kernel(name, inner) for name, inner in table.named_tables("kernels", "NAME")),
        failed=bool(table.flag("failed")),
    )


def _require_inside(table: Table, key: str) -> None:
    """A recording must not make kernlint read, print or fix a file outside the project."""
    paths = filter(None, [table.text(key)]) if key == "file" else table.texts(key)
    for path in paths:
        if re.match(r"[/\\]|\w:", path) or ".." in re.split(r"[/\\]", path):
            raise table.error(key, f"`{path}` is not a path within the project")


def _pieces(table: Table, key: str, texts: Mapping[str, Text]) -> tuple[Piece, ...]:
    pieces = []
    for piece in table.tables(key):
        if name := piece.choice("text", texts):
            pieces.append(Piece(text=texts[name]))
        elif not (file := piece.text("file")):
            raise piece.error("file", "a piece needs a file or a text")
        else:
            _require_inside(piece, "file")
            nth, drops = piece.count("nth") or 0, bool(piece.flag("drops-includes"))
            pieces.append(
                Piece(file, None, piece.text("string-with"), nth, drops, bool(piece.flag("joined")))
            )
    return tuple(pieces)


def _kernel(name: str, table: Table) -> RecordedKernel:
    named = None if table.values.get("parameters") is None else table.table("parameters")
    parameters = tuple((key, named.required_text(key)) for key in named.values) if named else None
    launches = tuple(map(_launch, table.tables("launches")))
    return RecordedKernel(name, parameters, launches, bool(table.flag("sampled")))


def _launch(table: Table) -> RecordedLaunch:
    values = table.get("arguments", lambda value: isinstance(value, list), "a list") or ()
    arguments = tuple(filter(None, map(_argument, values)))
    if len(arguments) < len(values):
        wrong = next(index for index, value in enumerate(values) if not _argument(value))
        raise table.error("arguments", f"the one at index {wrong} is not in a known form")
    return RecordedLaunch(
        _size(table, "global", 1),
        _size(table, "local", 1),
        _size(table, "offset", 0) or NO_OFFSET,
        arguments,
        table.get("error", lambda value: type(value) is int, "an OpenCL error code") or 0,
    )


def _size(table: Table, key: str, least: int) -> Size3 | None:
    numbers = table.get(key, lambda value: _are_sizes(value, least, 3), f"1 to 3 numbers of {least} or more")
    x, y, z = (*(numbers or [least]), least, least)[:3]
    return (x, y, z) if numbers else None


def _are_sizes(value: Any, least: int, most: int) -> bool:
    return (
        isinstance(value, list)
        and 1 <= len(value) <= most
        and all(type(number) is int and least <= number <= _LARGEST for number in value)
    )


def _is_number(value: Any) -> bool:
    return (
        -_LARGEST <= value <= _LARGEST
        if type(value) is int
        else type(value) is float and math.isfinite(value)
    )


def _argument(value: Any) -> Argument | None:
    """`None` if it is malformed. There are too many to make a `Table` of each."""
    if _is_number(value):
        return Argument("value", value=value)
    if isinstance(value, list):
        return Argument("value", value=tuple(value)) if all(map(_is_number, value)) else None
    if not isinstance(value, dict):
        return Argument(value) if value in _BARE_KINDS else None
    shares, offset, bits = value.get("shares"), value.get("offset", 0), value.get("bits")
    if not _are_sizes([0 if shares is None else shares, offset], 0, 2):
        return None
    if _are_sizes(value.get("image"), 0, 4):
        return Argument("image", value=tuple(value["image"]), shares=shares)
    if isinstance(bits, str) and re.fullmatch("(?:[0-9a-f]{2})+", bits):
        return Argument("value", len(bits) // 2, bits=bits)
    sized: tuple[tuple[str, Kind], ...] = (("buffer", "buffer"), ("local", "local"), ("bytes", "value"))
    for key, kind in sized:
        if _are_sizes([value.get(key)], 0, 1):
            return Argument(kind, value[key], shares=shares, offset=offset)
    return None


# Writing


def format_recording(programs: Iterable[RecordedProgram]) -> str:
    programs = sorted(programs, key=lambda each: (each.file or "\U0010ffff", each.identity, each.device))
    contents = {piece.text.content for program in programs for piece in program.pieces if piece.text}
    document = {
        "version": FORMAT.version,
        "programs": [_program_fields(program) for program in programs],
        "texts": dict(sorted((_text_name(content), content.split("\n")) for content in contents)),
    }
    return "".join(_laid_out(document, ())) + "\n"


def _text_name(content: str) -> str:
    from hashlib import blake2b

    return blake2b(content.encode("utf-8", "surrogatepass"), digest_size=6).hexdigest()


def _laid_out(value: Any, trail: tuple[str, ...]) -> Iterator[str]:
    """The containers that grow have an item on each line, and the rest take one line."""
    shape = tuple("*" if depth in (1, 3) else key for depth, key in enumerate(trail))
    grows = len(shape) <= 2 or shape[2:] in (("kernels",), ("kernels", "*"), ("kernels", "*", "launches"))
    if not grows or not value or not isinstance(value, dict | list):
        yield json.dumps(value)
        return
    is_table, indent = isinstance(value, dict), "\n" + " " * len(trail)
    yield "{" if is_table else "["
    for index, item in enumerate(value):
        yield f"{',' * bool(index)}{indent} {json.dumps(item) + ': ' if is_table else ''}"
        yield from _laid_out(value[item], (*trail, item)) if is_table else _laid_out(item, (*trail, ""))
    yield indent + ("}" if is_table else "]")


def _present(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def _program_fields(program: RecordedProgram) -> dict[str, Any]:
    build = program.build
    fields = {
        "file": program.file,
        "headers": {name: [*map(_piece_fields, pieces)] for name, pieces in sorted(program.headers)},
        "includes": sorted(program.includes),
        **dict(
            zip(_BUILD_KEYS, (build.defines, build.include_dirs, build.preludes, build.flags), strict=True)
        ),
        "device": program.device._asdict(),
        "failed": program.failed,
        "kernels": {
            kernel.name: _kernel_fields(kernel) for kernel in sorted(program.kernels, key=lambda k: k.name)
        },
    }
    return {"source": [*map(_piece_fields, program.source)], **_present(fields)}


def _piece_fields(piece: Piece) -> dict[str, Any]:
    if piece.text:
        return {"text": _text_name(piece.text.content)}
    return _present(
        {
            "file": piece.file,
            "string-with": piece.word,
            "nth": piece.nth,
            "joined": piece.joined,
            "drops-includes": piece.drops_includes,
        }
    )


def _kernel_fields(kernel: RecordedKernel) -> dict[str, Any]:
    named = {} if kernel.parameters is None else {"parameters": dict(kernel.parameters)}
    return named | _present({"sampled": kernel.sampled, "launches": [*map(launch_fields, kernel.launches)]})


def launch_fields(launch: RecordedLaunch) -> dict[str, Any]:
    sizes = {"global": launch.global_size, "local": launch.local_size, "offset": launch.offset}
    used = {key: size for key, size in sizes.items() if size and size != NO_OFFSET}
    padding = {key: int(key != "offset") for key in used}
    ends = [axis + 1 for key, size in used.items() for axis in range(3) if size[axis] != padding[key]]
    fields = {key: size[: max(ends, default=1)] for key, size in used.items()}
    return fields | _present({"arguments": [*map(_argument_json, launch.arguments)], "error": launch.error})


def _argument_json(argument: Argument) -> Any:
    kind = argument.kind
    if kind in _BARE_KINDS:
        return kind
    if kind == "value":
        unread = {"bits": argument.bits} if argument.bits else {"bytes": argument.size}
        return unread if argument.value is None else argument.value
    shared = {} if argument.shares is None else {"shares": argument.shares}
    size = argument.value if kind == "image" else argument.size
    return {kind: size, **shared, **_present({"offset": argument.offset})}
