"""The result for people: each finding with its source and carets, then a summary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kernlint.engine.fold import is_unread
from kernlint.engine.lines import SourceLines
from kernlint.output.json import coverage_of
from kernlint.output.terminal import displayed, paint, printable, width_of
from kernlint.result import SEVERITY_RANK, Diagnostic, Place, Result
from kernlint.wording import counted, listed

LONGEST_EXCERPT = 160  # characters; a longer line is cut around the carets
LEAD_IN = 40
MOST_RELATED, SAMPLE_RELATED = 12, 3  # a finding with more related places shows only a sample
LONG_RUN = 10  # findings; from so many on, the output ends with a count by rule
FIX_OPTIONS = {True: "--fix", False: "--unsafe-fixes"}  # by whether a fix is safe


def format_text(
    result: Result,
    colour: bool = False,
    texts: Mapping[str, str] | None = None,
    accepted: int = 0,
    links: int = 0,
) -> str:
    """`texts` holds the sources that are not on disk. Unreadable files are left to standard error."""
    shown = tuple(found for found in result.diagnostics if found.rule != "unreadable-file")
    findings = format_findings(replace(result, diagnostics=shown), colour, texts)
    return findings + _count_by_rule(shown, colour) + format_summary(result, colour, accepted, links)


def format_findings(result: Result, colour: bool = False, texts: Mapping[str, str] | None = None) -> str:
    lines = SourceLines(texts)
    findings = (format_diagnostic(found, lines, colour, result.gpus) + "\n" for found in result.diagnostics)
    return "".join(findings) + _fix_hint(result)


def format_diagnostic(
    found: Diagnostic, lines: SourceLines, colour: bool, chosen: tuple[str, ...] = ()
) -> str:
    """Its GPUs are named unless they are all the `chosen` ones."""
    related = found.related if len(found.related) <= MOST_RELATED else found.related[:SAMPLE_RELATED]
    places = (found.place, *(note.place for note in related))
    frame = _Frame(lines, colour, found.place.file, gutter=len(str(max(place.line for place in places))))
    frame.mark(found.place, "^", found.severity)
    unmarked = [
        note
        for note in related
        if note.place == found.place or not frame.mark(note.place, "-", "frame", note.message)
    ]
    for note in unmarked:
        frame.aside(
            "note", note.message if note.place == found.place else f"{_location(note.place)}: {note.message}"
        )
    if len(related) < len(found.related):
        frame.aside("note", f"and {len(found.related) - len(related)} more, which `--format json` lists")
    if found.gpus and set(found.gpus) != set(chosen):
        frame.aside("on", ", ".join(found.gpus))
    if found.help:
        frame.aside("help", found.help)
    if found.fix:
        frame.aside("fix", f"{found.fix.title} ({FIX_OPTIONS[found.fix.safe]})")
    severity = paint(f"{found.severity}:", found.severity, colour)
    message, rule = paint(printable(found.message), "bold", colour), paint(f"[{found.rule}]", "dim", colour)
    return "\n".join([f"{_location(found.place)}: {severity} {message} {rule}", *frame.rows, ""])


def format_summary(result: Result, colour: bool = False, accepted: int = 0, links: int = 0) -> str:
    """`accepted` counts the findings that the baseline hides, and `links` the linked folders passed over."""
    coverage = coverage_of(result)
    unreadable = sum(found.rule == "unreadable-file" for found in result.diagnostics)
    unread = 0 if any(map(is_unread, result.diagnostics)) else coverage["unread_files"]
    files = counted(len(result.files) - unreadable, "file") + _aside(
        (unreadable, "{} more unreadable"),
        (unread, "{} not read in full"),
        (links, counted(links, "linked folder") + " passed over"),
    )
    extent = _aside(
        (coverage["partial_kernels"], "{} only partly analysed"),
        (coverage["gave_up_kernels"], "a check gave up on {}"),
    )
    levels = Counter(found.severity for found in result.diagnostics)
    counts = [paint(counted(levels[s], s), s, colour) for s in ("error", "warning", "note") if levels[s]]
    clean = (
        "nothing found in what was analysed"
        if extent or unread or links
        else paint("no findings", "good", colour)
    )
    outcome = (", ".join(counts) or clean) + _aside(
        (accepted, "{} more in the baseline" if counts else "{} in the baseline")
    )
    if not coverage["kernels"]:
        return f"Checked {files} and found no kernel: {outcome}.\n"
    gpus = printable(listed(result.gpus))
    return f"Checked {counted(coverage['kernels'], 'kernel')}{extent} in {files} for {gpus}: {outcome}.\n"


def _aside(*counts: tuple[int, str]) -> str:
    """The phrases whose counts are not zero, in brackets."""
    phrases = [phrase.format(count) for count, phrase in counts if count]
    return f" ({', '.join(phrases)})" if phrases else ""


def _count_by_rule(findings: Sequence[Diagnostic], colour: bool) -> str:
    """The most severe first, and among those the most frequent."""
    if len(findings) < LONG_RUN:
        return ""
    counts = Counter((found.severity, found.rule) for found in findings)
    width = len(str(max(counts.values())))
    rows = sorted(counts, key=lambda key: (-SEVERITY_RANK[key[0]], -counts[key], key[1]))
    return "".join(
        f"{counts[level, rule]:>{width}}  {paint(f'{level:7}', level, colour)}  {printable(rule)}\n"
        for level, rule in rows
    )


def _fix_hint(result: Result) -> str:
    safety = Counter(found.fix.safe for found in result.diagnostics if found.fix)
    return "".join(
        f"{counted(safety[safe], 'finding')} can be fixed with {option}.\n"
        for safe, option in FIX_OPTIONS.items()
        if safety[safe]
    )


def _location(place: Place) -> str:
    return f"{printable(place.file)}:{place.line}:{place.column}"


class _Frame:
    """The rows under one finding's heading."""

    def __init__(self, lines: SourceLines, colour: bool, file: str, gutter: int) -> None:
        self.rows: list[str] = []
        self._lines, self._colour, self._file, self._gutter = lines, colour, file, gutter
        self._shown: tuple[str, int, str] | None = None

    def mark(self, place: Place, sign: str, style: str, label: str = "") -> bool:
        """Underline the first line of `place`, unless it is a whole file or cannot be read."""
        line = self._lines.line(place.file, place.line).rstrip()
        if not line or place == Place(place.file, 1, 1, 1, 1):
            return False
        line, start, end = _cut(line, place)
        if place.file != self._file:
            self._file = place.file
            self._row(">", _location(place))
        if (place.file, place.line, line) != self._shown:
            self._shown = place.file, place.line, line
            self._row("|", displayed(line), place.line)
        indent = width_of(displayed(line[:start]))
        marks = paint(sign * max(1, width_of(displayed(line[:end])) - indent), style, self._colour)
        self._row("|", f"{'':{indent}}{marks} {printable(label)}".rstrip())
        return True

    def aside(self, label: str, text: str) -> None:
        self._row("=", f"{paint(label + ':', 'bold', self._colour)} {printable(text)}")

    def _row(self, sign: str, text: str, number: int | str = "") -> None:
        self.rows.append(f" {paint(f'{number:>{self._gutter}} {sign}', 'frame', self._colour)} {text}")


def _cut(line: str, place: Place) -> tuple[str, int, int]:
    """As much of the line as is shown, and the range of `place` in that."""
    start = min(place.column - 1, len(line))
    end = place.end_column - 1 if place.end_line == place.line else len(line)
    cut = start - LEAD_IN if len(line) > LONGEST_EXCERPT and start > LONGEST_EXCERPT - LEAD_IN else 0
    before, after = "..." if cut else "", "..." if len(line) > cut + LONGEST_EXCERPT else ""
    shift = len(before) - cut
    return before + line[cut : cut + LONGEST_EXCERPT] + after, start + shift, end + shift
