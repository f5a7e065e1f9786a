"""The report as text: a table for each kernel, and on request its source with the live registers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby, product
from math import prod

from kernlint.engine.lines import SourceLines
from kernlint.output.terminal import aligned, displayed, paint, printable
from kernlint.report.explanation import Explanation
from kernlint.report.wording import figures, launch_of, remarks, title_of
from kernlint.result import Place, Size3

_WAVE_MARKS = "0123456789abcdefghijklmnopqrstuvwxyz"
_WIDEST_LAYOUT = 96
_TALLEST_LAYOUT = 16
_LARGEST_GROUP = 4096


def format_report(kernels: Iterable[Explanation], lines: SourceLines | None, colour: bool) -> str:
    """With `lines`, each kernel's source follows its table."""
    return "".join("\n".join([*_kernel(kernel, lines, colour), "", ""]) for kernel in kernels)


def shown_functions(kernel: Explanation) -> list[Place]:
    """The kernel's own text, and that of each helper in which registers were counted."""
    counted = {key for target in kernel.targets if target.peak for key in target.peak.by_line()}
    own, *helpers = kernel.functions
    used = [
        at for at in helpers if any((at.file, line) in counted for line in range(at.line, at.end_line + 1))
    ]
    return [own, *used]


def _kernel(kernel: Explanation, lines: SourceLines | None, colour: bool) -> Iterator[str]:
    where = printable(f"{kernel.place.file}:{kernel.place.line}")
    yield f"{paint(printable(title_of(kernel)), 'bold', colour)}  {where}  {launch_of(kernel)}"
    rows = [["", *(target.name for target in kernel.targets)], *figures(kernel)]
    for label, group in groupby(remarks(kernel), key=lambda remark: remark[0]):
        rows += [[label if at == 0 else "", text] for at, (_, text) in enumerate(group)]
    heading, *body = aligned(rows, "  ")
    yield paint(heading, "frame", colour)
    yield from body
    yield from _layouts(kernel)
    if lines:
        for function in shown_functions(kernel):
            yield ""
            yield from _annotated(kernel, function, lines, colour)


def _layouts(kernel: Explanation) -> Iterator[str]:
    gpus: dict[tuple[Size3, int], list[str]] = {}
    for on in kernel.targets:
        if on.group_shape[1:] != (1, 1) and 0 < prod(on.group_shape) <= _LARGEST_GROUP:
            gpus.setdefault((on.group_shape, on.demand.lanes), []).append(on.name)
    for (size, lanes), names in gpus.items():
        yield ""
        yield printable(f"  The wave of each work-item on {', '.join(names)} ({lanes} lanes; x runs across):")
        rows = list(_layout(size, lanes))
        if len(rows) > _TALLEST_LAYOUT:
            rows[_TALLEST_LAYOUT:] = [["and so on"]]
        yield from aligned(rows, "    ")


def _layout(size: Size3, lanes: int) -> Iterator[list[str]]:
    """Rows that look alike are drawn once."""
    width, height, depth = size

    def row(zy: tuple[int, int]) -> tuple[int, str]:
        start = (zy[0] * height + zy[1]) * width
        waves = ((start + x) // lanes for x in range(min(width, _WIDEST_LAYOUT)))
        marks = "".join(_WAVE_MARKS[wave % len(_WAVE_MARKS)] for wave in waves)
        return zy[0], marks + ("..." if width > _WIDEST_LAYOUT else "")

    for (z, marks), group in groupby(product(range(depth), range(height)), key=row):
        ys = [y for _, y in group]
        label = f"y {ys[0]}" + (f"-{ys[-1]}" if len(ys) > 1 else "")
        yield [f"z {z}, {label}" if depth > 1 else label, marks]


def _annotated(kernel: Explanation, function: Place, lines: SourceLines, colour: bool) -> Iterator[str]:
    columns = [(printable(on.name), on.peak) for on in kernel.targets if on.peak]
    widths = [max(len(name), 3) + 1 for name, _ in columns]
    gutter = len(str(function.end_line))
    names = " ".join(f"{name + ' ':>{width}}" for (name, _), width in zip(columns, widths, strict=True))
    legend = "live registers, * at the peak" if columns else "live registers are unknown"
    yield paint(f"  {names} {'':{gutter}} | {printable(function.file)}: {legend}", "frame", colour)
    for number in range(function.line, function.end_line + 1):
        cells = []
        for (_, peak), width in zip(columns, widths, strict=True):
            at_peak = (peak.place.file, peak.place.line) == (function.file, number)
            cell = f"{peak.by_line().get((function.file, number), '')}{'*' if at_peak else ' '}".rjust(width)
            cells.append(paint(cell, "warning", colour and at_peak))
        source = displayed(lines.line(function.file, number))
        yield f"  {' '.join(cells)} {paint(f'{number:{gutter}} |', 'frame', colour)} {source}".rstrip()
