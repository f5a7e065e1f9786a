"""The report as one self-contained page.

The page holds its data as JSON, and its script draws one kernel at a time, so that hundreds stay quick. The
script writes users' text only into text nodes, and the page's policy lets nothing else run or load.
"""

from __future__ import annotations

import json
import os
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from string import Template
from typing import Any

from kernlint.engine.lines import SourceLines
from kernlint.hw.demand import Demand, curve
from kernlint.hw.occupancy import addressable_registers
from kernlint.hw.wording import register_word
from kernlint.output.terminal import displayed, printable
from kernlint.report import wording
from kernlint.report.contents import holds, summary_of
from kernlint.report.explanation import Explanation, GpuFigures
from kernlint.report.text import shown_functions
from kernlint.result import Diagnostic, Place, Result
from kernlint.version import __version__

Json = dict[str, Any]

_MOST_SIZES = 64  # points on the chart of group sizes
_EXCERPT_MARGIN = 3  # lines shown on each side of a finding that lies in no function
_VARIANT_DIGITS = 6
_SCRIPTS = ("elements", "address", "findings", "overview", "charts", "source", "kernel", "navigation")


def format_html(
    kernels: Sequence[Explanation],
    findings: Mapping[Diagnostic, list[int]],
    result: Result,
    lines: SourceLines,
) -> str:
    """`findings` gives the indices of the kernels that each finding belongs to."""
    spans = [
        _spans(kernel, [found for found, owners in findings.items() if index in owners], lines)
        for index, kernel in enumerate(kernels)
    ]
    excerpts = _excerpts(_places(found for found, owners in findings.items() if not owners), lines)
    data = {
        "version": __version__,
        "summary": summary_of(kernels, result),
        "gpus": [printable(name) for name in result.gpus],
        "sources": _sources([*(at for each in spans for at in each), *excerpts], lines),
        "excerpts": [_span(at) for at in excerpts],
        "findings": [_finding(found, owners) for found, owners in findings.items()],
        "kernels": [_kernel(*each) for each in zip(kernels, _variants(kernels, lines), spans, strict=True)],
    }
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        # An escaped `<` cannot end the element that holds the data.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return (Path(__file__).with_name("page") / name).read_text(encoding="utf-8")


def _places(findings: Iterable[Diagnostic]) -> list[Place]:
    return [at for found in findings for at in (found.place, *(note.place for note in found.related))]


def _spans(kernel: Explanation, findings: list[Diagnostic], lines: SourceLines) -> list[Place]:
    """The source that a kernel's page shows. It has every line that the kernel's findings point to."""
    places = _places(findings)
    pointed_to = (at for at in kernel.functions if any(holds(at, place) for place in places))
    functions = list(dict.fromkeys([*shown_functions(kernel), *pointed_to]))
    outside = [place for place in places if not any(holds(at, place) for at in functions)]
    return [*functions, *_excerpts(outside, lines)]


def _excerpts(places: list[Place], lines: SourceLines) -> list[Place]:
    """A few lines around each place, joined where they meet."""
    excerpts: list[Place] = []
    for place in sorted(places):
        first = max(1, place.line - _EXCERPT_MARGIN)
        last = max(place.line, min(place.line + _EXCERPT_MARGIN, len(lines.of(place.file))))
        if excerpts and excerpts[-1].file == place.file and first <= excerpts[-1].end_line + 1:
            first = excerpts.pop().line
        excerpts.append(Place(place.file, first, 1, last, 1))
    return excerpts


def _line_numbers(span: Place) -> range:
    return range(span.line, span.end_line + 1)


def _sources(spans: list[Place], lines: SourceLines) -> dict[str, dict[int, str]]:
    sources: dict[str, dict[int, str]] = {}
    for at in dict.fromkeys(spans):
        shown = sources.setdefault(_file(at), {})
        shown.update((number, displayed(lines.line(at.file, number))) for number in _line_numbers(at))
    return sources


def _variants(kernels: Sequence[Explanation], lines: SourceLines) -> Iterator[str]:
    """What tells kernels apart in an address when their name, file and defines are the same.

    It comes from the kernel's text and build, since its line and its position change with every edit.
    """
    seen: Counter[object] = Counter()
    for kernel in kernels:
        own = kernel.functions[0]
        text = [lines.line(own.file, number) for number in _line_numbers(own)]
        identity = ascii((text, os.path.normpath(kernel.programs[0]), kernel.build.flags))
        digest = sha256(identity.encode()).hexdigest()[:_VARIANT_DIGITS]
        key = kernel.name, kernel.defines, digest
        seen[key] += 1
        yield digest if seen[key] == 1 else f"{digest}-{seen[key]}"


def _file(place: Place) -> str:
    """Normalised, so that reports of `src` and of `./src` have the same addresses."""
    return printable(os.path.normpath(place.file))


def _place(place: Place) -> Json:
    return {"file": _file(place), "line": place.line}


def _span(place: Place) -> Json:
    return {**_place(place), "last": place.end_line}


def _finding(found: Diagnostic, owners: list[int]) -> Json:
    return {
        **_place(found.place),
        "rule": printable(found.rule),
        "severity": found.severity,
        "message": printable(found.message),
        "help": found.help and printable(found.help),
        "related": [{**_place(note.place), "message": printable(note.message)} for note in found.related],
        "gpus": [printable(name) for name in found.gpus],
        "kernels": owners,
    }


def _kernel(kernel: Explanation, variant: str, spans: list[Place]) -> Json:
    return {
        **_place(kernel.place),
        "name": printable(kernel.name),
        "build": printable(wording.build_of(kernel)),
        "ownDefines": [printable(each) for each in kernel.defines],
        "defines": [printable(each) for each in kernel.build.defines],
        "variant": variant,
        "group": wording.group_of(kernel),
        "launch": wording.launch_of(kernel),
        "gap": kernel.gap and printable(kernel.gap),
        "figures": [list(map(printable, row)) for row in wording.figures(kernel)],
        "remarks": [[label, printable(text)] for label, text in wording.remarks(kernel)],
        "spans": [_span(at) for at in spans],
        "targets": [_target(kernel, target, spans) for target in kernel.targets],
    }


def _target(kernel: Explanation, on: GpuFigures, spans: list[Place]) -> Json:
    demand, peak = on.demand, on.peak
    by_line = peak.by_line() if peak else {}
    return {
        "gpu": printable(on.name),
        "lanes": demand.lanes,
        "slots": demand.gpu.wave_slots,
        "registerWord": register_word(demand.gpu),
        "registers": on.registers and [on.registers.estimate, on.registers.low, on.registers.high],
        "isMeasured": bool(on.registers and on.registers.source == "measured"),
        "local": demand.local_bytes,
        "lacksArguments": on.lacks_arguments,
        "scratch": on.scratch_bytes,
        "group": demand.group_size,
        "shape": on.group_shape,
        "waves": 0 if on.cannot_launch else on.occupancy and on.occupancy.waves_per_unit,
        "text": {
            "local": wording.local_memory_of(on),
            "scratch": wording.bytes_of(on.scratch_bytes),
            "group": wording.group_size_of(on),
            "occupancy": wording.occupancy_of(on),
            "limiter": wording.limiter_of(on),
            "peak": printable(wording.peak_sentence(kernel, on) or ""),
            "copies": printable(wording.copies_sentence(on) or ""),
        },
        "curves": None if on.group_is_too_large else on.occupancy and _curves(demand),
        "spread": on.spread,
        "peak": peak and _place(peak.place),
        "heat": [[by_line.get((at.file, line), 0) for line in _line_numbers(at)] for at in spans],
    }


@cache
def _curves(demand: Demand) -> Json:
    """Each is a list of (largest amount, resident waves)."""
    gpu, lanes = demand.gpu, demand.lanes
    stride = lanes * -(-gpu.max_group_size // (lanes * _MOST_SIZES))
    sizes = range(stride, gpu.max_group_size + 1, stride)
    return {
        "group": [(size, demand._replace(group_size=size).occupancy().waves_per_unit) for size in sizes],
        "registers": curve(demand, "registers", addressable_registers(gpu, lanes)),
        "local": curve(demand, "local-memory", gpu.local_per_group),
    }
