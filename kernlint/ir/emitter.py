"""Emit instructions, folding and numbering them on the way.

Each method returns a value that means the operation: a constant, an operand, an equal instruction
that already dominates this point, or a new one. Constants end up on the right and outermost, so
`(i + 1) + 2` is `i + 3`, and `&a[i + 1]` is `&a[i]` plus a constant.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

from kernlint import limits
from kernlint.grammar import ast
from kernlint.ir.fold import Number, evaluate, evaluate_math, reinterpret
from kernlint.ir.nodes import EFFECTS, LEAVES, READS, Access, Body, Frame, Value
from kernlint.ir.types import BOOL, LONG, UNKNOWN, UNSIGNED, VOID, Scalar, Term

_COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor", "min", "max"})
_BINARY = _COMMUTATIVE | {"sub", "div", "rem", "shl", "shr"}
_COMPARISONS = frozenset({"eq", "ne", "lt", "le"})
_IDENTITY = {"add": 0, "or": 0, "xor": 0, "shl": 0, "shr": 0, "mul": 1, "div": 1}
_IMPURE = EFFECTS | READS
_access = lru_cache(maxsize=1024)(Access)


class Emitter:
    """Appends to `body`. New instructions take `origin` and `frame` as they stand."""

    def __init__(self, origin: ast.Node, budget: int | None = None) -> None:
        self.body: Body = []
        self.origin = origin
        self.frame: Frame | None = None
        self.steps_left = self._budget = budget or limits.KERNEL_STEPS
        self._numbered: dict[tuple[Any, ...], Value] = {}
        self._leaves: dict[tuple[Any, ...], Value] = {}

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise limits.LimitError(
                f"with its calls inlined and its loops unrolled it is past {self._budget:,} operations"
            )

    def leaf(self, op: str, type: Scalar, attr: Any = None) -> Value:
        key = (op, type, attr)
        value = self._leaves.get(key)
        if value is None:
            value = self._leaves[key] = Value(op, type, (), attr, self.origin, None)
        return value

    def const(self, type: Scalar, number: Number) -> Value:
        known = self._leaves.get(("const", type, number))
        if known and (number or type.kind != "float"):
            return known
        if type.kind == "float":
            if number == 0 and math.copysign(1, number) < 0:  # equal to 0.0 as a key
                return Value("const", type, (), number, self.origin, None)
            number = float(number)
        return self.leaf("const", type, number)

    def effect(self, op: str, type: Scalar, args: tuple[Value, ...], attr: Any = None) -> Value:
        """An instruction that is never merged with another."""
        value = Value(op, type, args, attr, self.origin, self.frame)
        self.body.append(value)
        self.steps_left -= 1
        return value

    def pure(self, op: str, type: Scalar, args: tuple[Value, ...], attr: Any = None) -> Value:
        key = (op, type, args, attr)
        value = self._numbered.get(key)
        if value is None:
            value = self._numbered[key] = Value(op, type, args, attr, self.origin, self.frame)
            self.body.append(value)
            self.steps_left -= 1
        return value

    def make(self, op: str, type: Scalar, args: tuple[Value, ...], attr: Any) -> Value:
        """Any instruction, through the method that simplifies it."""
        if op in _BINARY:
            return self.binary(op, type, args[0], args[1])
        if op == "convert":
            return self.convert(args[0], type)
        if op == "offset":
            return self.offset(args[0], args[1], attr)
        if op in _COMPARISONS:
            return self.compare(op, args[0], args[1])
        if op == "math":
            return self.math(attr, type, args)
        if op in _IMPURE:
            known = self._table_entry(args[0], type) if op == "load" and attr.count == 1 else None
            return known or self.effect(op, type, args, attr)
        if op == "select":
            return self.select(args[0], args[1], args[2])
        if op == "bitcast":
            return self.bitcast(args[0], type)
        if op == "neg" or op == "not":
            return self.unary(op, args[0])
        return self.pure(op, type, args, attr)

    def constant(self, type: Scalar, constant: Number | Term) -> Value:
        """The value of a constant expression, which may depend on host macros."""
        return self.copy(constant) if isinstance(constant, Term) else self.const(type, constant)

    def copy(self, value: Value | Term) -> Value:
        """Compute here a pure expression that was made elsewhere."""
        if value.op in LEAVES:
            return self.leaf(value.op, value.type, value.attr)
        self.spend(1)
        return self.make(value.op, value.type, tuple(map(self.copy, value.args)), value.attr)

    def binary(self, op: str, type: Scalar, a: Value, b: Value) -> Value:
        if a.op == "const":
            if b.op == "const":
                number = evaluate(op, type, a.attr, b.attr)
                if number is not None:
                    return self.const(type, number)
            elif op in _COMMUTATIVE:
                a, b = b, a
            elif a.attr == 0 and op in ("shl", "shr"):
                return a
        if type.kind == "float":
            if b.op == "const" and b.attr == 1 and (op == "mul" or op == "div"):
                return a
        elif type is not UNKNOWN:
            simpler = self._with_constant(op, type, a, b) if b.op == "const" else self._cancel(op, type, a, b)
            if simpler:
                return simpler
        return self.pure(op, type, (a, b))

    def _with_constant(self, op: str, type: Scalar, a: Value, b: Value) -> Value | None:
        number = b.attr
        if op == "sub":
            return self.binary("add", type, a, self.const(type, type.wrap(-number)))
        if _IDENTITY.get(op) == number:
            return a
        if number == 0 and (op == "mul" or op == "and"):
            return b
        if op == "rem" and number == 1:
            return self.const(type, 0)
        if (op == "and" or op == "or") and number == type.wrap(-1):
            return a if op == "and" else b
        if a.op == op and op in _COMMUTATIVE and a.args[1].op == "const":
            return self.binary(op, type, a.args[0], self.binary(op, type, a.args[1], b))
        return None

    def _cancel(self, op: str, type: Scalar, a: Value, b: Value) -> Value | None:
        if a is b and a.op != "undef":
            if op == "sub" or op == "xor":
                return self.const(type, 0)
            if op in ("and", "or", "min", "max"):
                return a
        if op == "sub" and a.op == "add" and b in a.args:
            return a.args[a.args[0] is b]
        return self._numbered.get((op, type, (b, a), None)) if op in _COMMUTATIVE else None

    def unary(self, op: str, a: Value) -> Value:
        if a.op == "const" and (number := evaluate(op, a.type, a.attr)) is not None:
            return self.const(a.type, number)
        if a.op == op:
            return a.args[0]
        if op == "not" and a.op in _COMPARISONS:
            left, right = a.args
            if a.op in ("eq", "ne"):
                return self.compare("ne" if a.op == "eq" else "eq", left, right)
            if left.type.kind == "int":  # not so for floats, which may be NaN
                return self.compare("le" if a.op == "lt" else "lt", right, left)
        return self.pure(op, a.type, (a,))

    def compare(self, op: str, a: Value, b: Value) -> Value:
        if a.op == "const" and b.op == "const":
            return self.const(BOOL, bool(evaluate(op, BOOL, a.attr, b.attr)) + 0)
        equality = op == "eq" or op == "ne"
        if equality and a.op == "const":
            a, b = b, a
        if b.op == "const":
            if a.op == "select" and a.args[1].op == "const" and a.args[2].op == "const":
                test, then, otherwise = a.args
                return self.select(test, self.compare(op, then, b), self.compare(op, otherwise, b))
            if equality and b.attr == 0:
                if a.op == "address" and a.attr.kind == "variable":
                    return self.const(BOOL, int(op == "ne"))
                if a.op == "convert" and a.args[0].type is BOOL:
                    return a.args[0] if op == "ne" else self.unary("not", a.args[0])
        elif a.type.kind in ("int", "pointer") and (equality or a.type.signed or a.type.space):
            (base, a_plus), (other, b_plus) = split_constant(a), split_constant(b)
            if base is other and base.op != "undef":
                return self.const(BOOL, bool(evaluate(op, BOOL, a_plus, b_plus)) + 0)
        return self.pure(op, BOOL, (a, b))

    def select(self, test: Value, then: Value, otherwise: Value) -> Value:
        if test.op == "const":
            return then if test.attr else otherwise
        if then is otherwise:
            return then
        if then.type is BOOL and otherwise.type is BOOL:
            if otherwise.op == "const":
                if otherwise.attr:
                    return self.binary("or", BOOL, self.unary("not", test), then)
                return self.binary("and", BOOL, test, then)
            if then.op == "const" and then.attr:
                return self.binary("or", BOOL, test, otherwise)
        return self.pure("select", merged_type((then, otherwise)), (test, then, otherwise))

    def convert(self, a: Value, type: Scalar) -> Value:
        source = a.type
        if source is type or (type.space and source.space):  # an address keeps the space it really has
            return a
        if a.op == "const":
            number = evaluate("convert", type, a.attr)
            if number is not None:
                return self.const(type, number)
        elif a.op == "undef":
            return self.leaf("undef", type, a.attr)
        elif type is BOOL:
            return self.compare("ne", a, self.const(source, 0))
        elif a.op == "convert" and _skips(a.args[0].type, source, type):
            return self.convert(a.args[0], type)
        return self.pure("convert", type, (a,))

    def bitcast(self, a: Value, type: Scalar) -> Value:
        if a.type is type or a.op == "undef" or "float" not in (a.type.kind, type.kind):
            return self.convert(a, type)
        if a.op == "const":
            return self.const(type, reinterpret(a.attr, a.type, type))
        if a.op == "bitcast":
            return self.bitcast(a.args[0], type)
        return self.pure("bitcast", type, (a,))

    def piece(self, whole: Value, offset: int, type: Scalar) -> Value:
        """The bytes of `whole` from `offset` on, as `type`. All GPUs here are little-endian."""
        if whole.type.size == type.size:
            return self.bitcast(whole, type)
        wide = UNSIGNED[whole.type.align]
        shifted = self.binary("shr", wide, self.bitcast(whole, wide), self.const(wide, 8 * offset))
        return self.bitcast(self.convert(shifted, UNSIGNED[type.align]), type)

    def with_piece(self, whole: Value, offset: int, piece: Value) -> Value:
        """`whole` with its bytes from `offset` on replaced by `piece`."""
        if whole.type.size == piece.type.size:
            return self.bitcast(piece, whole.type)
        wide, narrow = UNSIGNED[whole.type.align], UNSIGNED[piece.type.align]
        bits = self.convert(self.bitcast(piece, narrow), wide)
        bits = self.binary("shl", wide, bits, self.const(wide, 8 * offset))
        if whole.op != "undef":
            mask = self.const(wide, wide.high ^ narrow.high << 8 * offset)
            bits = self.binary("or", wide, self.binary("and", wide, self.bitcast(whole, wide), mask), bits)
        return self.bitcast(bits, whole.type)

    def math(self, name: str, type: Scalar, args: tuple[Value, ...]) -> Value:
        if args and args[0].op == "const" and all(arg.op == "const" for arg in args):
            number = evaluate_math(name, type, *(arg.attr for arg in args))
            if number is not None:
                return self.const(type, number)
        return self.pure("math", type, args, name)

    def offset(self, address: Value, index: Value, scale: int) -> Value:
        if index.op == "const":
            return self.advance(address, LONG.wrap(int(index.attr)) * scale)
        if index.op == "convert" and _holds(index.type, index.args[0].type):
            return self.offset(address, index.args[0], scale)
        address, constant = split_constant(address)
        if index.type.signed or index.type.bits == 64:  # a narrower unsigned sum may wrap
            index, more = split_constant(index)
            constant += LONG.wrap(more) * scale
        return self.advance(self.pure("offset", address.type, (address, index), scale), constant)

    def advance(self, address: Value, size: int) -> Value:
        """`address` plus a constant number of bytes."""
        if size == 0:
            return address
        if address.op == "const":  # as in the usual `offsetof`
            return self.const(address.type, address.type.wrap(address.attr + size))
        address, before = split_constant(address)
        if before + size == 0:
            return address
        return self.pure("offset", address.type, (address, self.const(LONG, LONG.wrap(before + size))), 1)

    def load(self, address: Value, element: Scalar, count: int, volatile: bool = False) -> list[Value]:
        if count == 1:
            return [self.make("load", element, (address,), _access(element, 1, volatile))]
        if self._table_entry(address, element):
            places = (self.advance(address, index * element.align) for index in range(count))
            return [self.load(place, element, 1)[0] for place in places]
        whole = self.effect("load", element, (address,), _access(element, count, volatile))
        return self.parts(whole, count)

    def parts(self, whole: Value, count: int) -> list[Value]:
        return [self.pure("part", whole.type, (whole,), index) for index in range(count)]

    def store(self, address: Value, element: Scalar, values: list[Value], volatile: bool = False) -> None:
        self.effect("store", VOID, (address, *values), _access(element, len(values), volatile))

    def _table_entry(self, address: Value, element: Scalar) -> Value | None:
        """What a load from a fixed place in a __constant variable gives."""
        if address.type.space != "constant":
            return None
        base, offset = split_constant(address)
        if base.op != "address" or not base.attr.contents:
            return None
        entry = base.attr.contents.get(offset)
        if entry is None or entry.op != "const" or entry.type is not element:
            return None
        return self.const(element, entry.attr)


def split_constant(value: Value) -> tuple[Value, int]:
    """An integer or an address as another value plus a constant."""
    if (value.op == "add" or value.op == "offset") and value.args[1].op == "const":
        return value.args[0], value.args[1].attr
    return value, 0


def merged_type(values: tuple[Value, ...]) -> Scalar:
    """The type of a choice between `values`. Null and undefined addresses say nothing of its space."""
    first = values[0].type
    if not first.space:
        return first
    return next((value.type for value in values if value.op not in ("const", "undef")), first)


def _holds(wide: Scalar, narrow: Scalar) -> bool:
    """Whether every number of one integer type is one of the other."""
    both_whole = wide.kind == "int" and narrow.kind in ("int", "bool")
    return both_whole and wide.low <= narrow.low and narrow.high <= wide.high


def _skips(first: Scalar, middle: Scalar, last: Scalar) -> bool:
    """Whether converting `first` to `last` gives the same as going by way of `middle`."""
    if first.kind == middle.kind == last.kind == "float":
        return middle.bits > first.bits
    truncates = first.kind == middle.kind == last.kind == "int" and last.bits <= middle.bits
    return truncates or (_holds(middle, first) and last.kind != "pointer")
