"""The machine instructions that one operation of the IR stands for, by the kind of unit that runs them."""

from __future__ import annotations

from kernlint.estimate.backend.operations import SCALAR, Op, temporaries
from kernlint.ir.nodes import Value

# The indices of a list of counts. Every instruction also takes an issue slot, of which OTHER counts the rest.
FLOAT, INTEGER, DOUBLE, SPECIAL, UNIFORM, OTHER = range(6)
KINDS = 6

_LENGTH_PER_TEMPORARY = 3.5  # a library function's length follows the registers that it needs
_SPECIAL_FUNCTIONS = ("native_", "half_", "rsqrt")
_DIVISION, _LONG_DIVISION, _DIVISION_BY_CONSTANT = 18, 80, 3
_FLOAT_DIVISION = 2  # OpenCL allows an approximate one
_COLLECTIVE = 10  # a shuffle and an operation for each halving of the wave
_LONG_PRODUCT = 4
_ARITHMETIC = frozenset({"add", "sub", "mul"})
_MEMORY = frozenset({"load", "store", "atomic", "image_read", "image_write", "barrier", "async_copy"})


def count(value: Value, op: Op, counts: list[float]) -> None:
    """Add the instructions of `value` to `counts`."""
    name, type = value.op, value.type
    unit = (DOUBLE if type.size == 8 else FLOAT) if type.kind == "float" else INTEGER
    if op.bank == SCALAR and unit == INTEGER:
        unit = UNIFORM
    if name in _ARITHMETIC:
        is_long = type.size == 8 and unit != DOUBLE and op.size == 8
        counts[unit] += (_LONG_PRODUCT if name == "mul" else 2) if is_long else 1
    elif name in _MEMORY:
        counts[OTHER] += 1
    elif name == "math":
        counts[unit] += 1 + _LENGTH_PER_TEMPORARY * temporaries(value) * (
            not _is_special(value) or unit == DOUBLE
        )
        counts[SPECIAL] += _is_special(value) or bool(temporaries(value))
    elif name == "div" or name == "rem":
        _count_division(value, unit, counts)
    elif name == "convert" and (type.kind == "float") != (value.args[0].type.kind == "float"):
        counts[SPECIAL] += 1
    elif name == "collective":
        counts[OTHER] += 1 if "shuffle" in value.attr or "broadcast" in value.attr else _COLLECTIVE
    elif name != "phi":
        counts[INTEGER if unit == FLOAT else unit] += 1


def _is_special(value: Value) -> bool:
    return bool(value.attr.startswith(_SPECIAL_FUNCTIONS))


def _count_division(value: Value, unit: int, counts: list[float]) -> None:
    divisor, is_float = value.args[1], value.type.kind == "float"
    if divisor.op == "const":
        is_shift = not is_float and divisor.attr & divisor.attr - 1 == 0
        counts[unit] += 1 + value.type.signed * is_shift if is_float or is_shift else _DIVISION_BY_CONSTANT
        return
    counts[SPECIAL] += 1
    if unit == FLOAT:
        counts[unit] += _FLOAT_DIVISION
    else:
        counts[unit] += _LONG_DIVISION if value.type.size == 8 and not is_float else _DIVISION
