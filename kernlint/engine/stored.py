"""Results as JSON text, for the caches. The format is private, and may change with any change of the code."""

from __future__ import annotations

import json
from collections.abc import Callable
from hashlib import blake2b
from typing import Any

from kernlint.engine.fold import FactUse
from kernlint.result import (
    Diagnostic,
    Edit,
    Fix,
    KernelReport,
    Occupancy,
    Place,
    Registers,
    Related,
    TargetReport,
)

_RECORDS = (Diagnostic, Edit, FactUse, Fix, KernelReport, Occupancy, Place, Registers, Related, TargetReport)
_BY_NAME: dict[str, Any] = {record.__name__: record for record in _RECORDS}

Move = Callable[[Place], Place]


def dumps(value: object, move: Move | None = None) -> str:
    """`value` is made of JSON's own types and those of `kernlint.result`. `move` changes each place."""

    def flattened(record: Any) -> dict[str, Any]:
        return {"": type(record).__name__, **vars(move(record) if move and type(record) is Place else record)}

    return json.dumps(value, default=flattened, separators=(",", ":"))


def loads(text: str, move: Move | None = None) -> Any:
    def restored(fields: dict[str, Any]) -> Any:
        kind = _BY_NAME[fields.pop("")]
        record = kind(**{name: tuple(each) if type(each) is list else each for name, each in fields.items()})
        return move(record) if move and kind is Place else record

    return json.loads(text, object_hook=restored)


def digest(text: str) -> str:
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).hexdigest()
