"""The result as JSON. Fields may be added within a version, and are never removed or changed."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import Any

from kernlint.result import Diagnostic, Fix, KernelReport, Occupancy, Place, Result, TargetReport

VERSION = 1

Json = dict[str, Any]


def format_json(result: Result) -> str:
    """One finding or kernel a line: easy to search, and several times quicker to write than indented JSON."""

    def member(name: str, value: Any) -> str:
        if name not in ("diagnostics", "kernels") or not value:
            return f'  "{name}": {json.dumps(value)}'
        return f'  "{name}": [\n' + ",\n".join(f"    {json.dumps(row)}" for row in value) + "\n  ]"

    return "{\n" + ",\n".join(member(*pair) for pair in result_json(result).items()) + "\n}\n"


def result_json(result: Result) -> Json:
    return {
        "version": VERSION,
        "diagnostics": [diagnostic_json(found) for found in result.diagnostics],
        "kernels": [kernel_json(kernel) for kernel in result.kernels],
        "files": list(result.files),
        "gpus": list(result.gpus),
        "unread_files": list(result.unread_files),
        "summary": coverage_of(result),
    }


def coverage_of(result: Result) -> dict[str, int]:
    """How much was analysed, which no baseline changes."""
    return {
        "kernels": _count(result.kernels),
        "partial_kernels": _count(kernel for kernel in result.kernels if not kernel.complete),
        "gave_up_kernels": _count(kernel for kernel in result.kernels if kernel.gave_up),
        "files": len(result.files),
        "unread_files": len(result.unread_files),
    }


def _count(kernels: Iterable[KernelReport]) -> int:
    """A kernel counts once, however many sets of defines build it and however many files include it."""
    return len({(os.path.realpath(kernel.file), kernel.line, kernel.name) for kernel in kernels})


def diagnostic_json(found: Diagnostic) -> Json:
    return {
        "rule": found.rule,
        "severity": found.severity,
        "message": found.message,
        "help": found.help,
        **place_json(found.place),
        "kernel": found.kernel,
        "gpus": list(found.gpus),
        "related": [{**place_json(note.place), "message": note.message} for note in found.related],
        "fix": found.fix and _fix_json(found.fix),
    }


def kernel_json(kernel: KernelReport) -> Json:
    return {
        "name": kernel.name,
        "file": kernel.file,
        "line": kernel.line,
        "defines": list(kernel.defines),
        "complete": kernel.complete,
        "gave_up": kernel.gave_up,
        "local_size": kernel.local_size and list(kernel.local_size),
        "nesting_depth": kernel.nesting_depth,
        "targets": [target_json(target) for target in kernel.targets],
    }


def target_json(target: TargetReport) -> Json:
    return {
        "gpu": target.gpu,
        "local_bytes": target.local_bytes,
        "scratch_bytes": target.scratch_bytes,
        "control_stack": target.control_stack,
        "wave_shape": target.wave_shape and list(target.wave_shape),
        "registers": target.registers and dict(vars(target.registers)),
        "scalar_registers": target.scalar_registers,
        "simd_width": target.simd_width,
        "occupancy": target.occupancy and occupancy_json(target.occupancy),
    }


def occupancy_json(occupancy: Occupancy) -> Json:
    return {
        "groups_per_unit": occupancy.groups_per_unit,
        "waves_per_unit": occupancy.waves_per_unit,
        "fraction": occupancy.fraction,
        "limited_by": list(occupancy.limited_by),
    }


def place_json(place: Place) -> Json:
    return dict(vars(place))


def _fix_json(fix: Fix) -> Json:
    edits = [{**place_json(edit.place), "text": edit.text} for edit in fix.edits]
    return {"title": fix.title, "safe": fix.safe, "edits": edits}
