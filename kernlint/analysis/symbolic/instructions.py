"""The symbolic meaning of each IR instruction: the value that it computes, and the events that it causes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import inf
from typing import Any

from kernlint.analysis import uniformity
from kernlint.analysis.summary import image_buffer
from kernlint.analysis.symbolic import ranges, vectors
from kernlint.analysis.symbolic.algebra import Algebra, number_type, wrapped
from kernlint.analysis.symbolic.expressions import (
    ARGUMENT,
    ATOMIC_RESULT,
    GLOBAL,
    GRID,
    LOCAL,
    MACRO,
    ONE,
    OPAQUE,
    TRIP,
    ZERO,
    AffineExpr,
    Predicate,
    minus,
    plus,
    times,
)
from kernlint.analysis.symbolic.model import Model
from kernlint.analysis.symbolic.slicing import Slice, colour_of
from kernlint.analysis.symbolic.trace import Event, Iteration, Setup, Trace
from kernlint.ir.emitter import split_constant
from kernlint.ir.fold import rounded
from kernlint.ir.nodes import Buffer, If, Loop, Value
from kernlint.ir.pointers import buffers_of
from kernlint.ir.types import BOOL, INT, SIGNED, VOID, Scalar

_PIXEL, _IMAGE_SIDE = 16, 1 << 20
UNKNOWN_SIZE = 4  # assumed for a type that the host defines; any size gives the same overlaps


def only_reads(atomic: Value) -> bool:
    """Whether an atomic leaves memory as it is, as `atomic_add(p, 0)` does."""
    neutral = len(atomic.args) > 1 and atomic.args[1].op == "const" and atomic.args[1].attr == 0
    return atomic.attr == "load" or (neutral and atomic.attr in ("add", "sub", "or", "xor"))


class Instructions:
    """The state of execution. `values` holds a `Predicate` for each bool and a `AffineExpr` for all else."""

    def __init__(self, code: Slice, setup: Setup) -> None:
        x, y, z = setup.size
        self.code = code
        self.setup = setup
        self.algebra = Algebra(min(setup.lanes or x * y * z, x * y * z))
        self.trace = Trace(code.kernel, setup, self.algebra)
        self.values: dict[Value, Any] = {}
        self.active = self.algebra.true
        self.iteration: Iteration | None = None
        self._versions: dict[Buffer | None, int] = {}  # loads between the same two stores read alike
        self._constants = Model()  # it remembers results, so a float counter is not recomputed from its start
        self.handlers: dict[str, Callable[[Value], Any]] = {
            op: getattr(self, "_" + handler) for handler, ops in _HANDLERS.items() for op in ops.split()
        }

    def get(self, value: Value) -> Any:
        known = self.values.get(value)
        if known is None:
            known = self.values[value] = self._leaf(value)
        return known

    def emit(self, kind: str, item: Value | If | Loop) -> Event:
        event = Event(kind, item, self.active, self.iteration, len(self.trace.events))
        self.trace.events.append(event)
        return event

    def unknown(
        self, value: Value, varying: bool = True, within: ranges.Range | None = None
    ) -> AffineExpr | Predicate:
        return self._typed(value, self.algebra.opaque(number_type(value), varying, within))

    def _folded(self, expr: AffineExpr) -> AffineExpr:
        """An integer that depends on no unknown, such as `(int)sqrt(lid)`, as plain numbers."""
        if expr.sources or not expr.terms:
            return expr
        lanes = range(self.algebra.count if expr.varying else 1)
        before = self._constants.work
        numbers = [self._constants.number(expr, lane) for lane in lanes]
        self.algebra.work += 6 * (self._constants.work - before) + len(lanes) * len(expr.terms)
        if None in numbers:
            return self.algebra.opaque(expr.terms[0][0].type, expr.varying)
        return AffineExpr(*vectors.split(numbers))

    def _typed(self, value: Value, expr: AffineExpr) -> AffineExpr | Predicate:
        return self.algebra.non_zero(INT, expr) if value.type is BOOL else expr

    def _expr(self, value: Value) -> AffineExpr:
        known: AffineExpr | Predicate = self.values.get(value) or self.get(value)
        return known if isinstance(known, AffineExpr) else self.algebra.number_of(known)

    def _leaf(self, value: Value) -> AffineExpr | Predicate:
        op, type, algebra = value.op, value.type, self.algebra
        if op == "const":
            if type.kind == "float":
                return algebra.derived("const", type, (), value.attr)
            return self._typed(value, AffineExpr(ranges.signed(int(value.attr), type)))
        if op == "address":
            return algebra.input(value.attr, value, 0)
        if op == "macro":
            assumed = dict(self.setup.macros).get(value.attr)
            return self._typed(
                value, algebra.input(value.attr, value, MACRO) if assumed is None else AffineExpr(assumed)
            )
        if op != "param":
            return self.unknown(value, varying=False)
        if not isinstance(value.attr.type, Scalar):  # a vector has one value for each element
            return self._typed(value, algebra.input(value, value, ARGUMENT))
        stated = dict(self.setup.launch.arguments).get(value.attr.name)
        if stated is None:
            return self._typed(value, algebra.input(value.attr, value, ARGUMENT))
        if type.kind == "float":
            return algebra.derived("const", type, (), rounded(type, stated))
        return self._typed(value, AffineExpr(int(stated)))

    # Arithmetic

    def _binary(self, value: Value) -> AffineExpr | Predicate:
        op, algebra = value.op, self.algebra
        left, right = value.args
        if value.type is BOOL:
            a, b = self.get(left), self.get(right)
            if op == "xor":
                return algebra.select(a, BOOL, algebra.negation(b), b)  # type: ignore[no-any-return]
            return algebra.shallow(algebra.both(a, b) if op == "and" else algebra.either(a, b))
        x, y, type = self._expr(left), self._expr(right), value.type
        if type.kind == "float":
            return algebra.derived(op, type, (x, y))
        return algebra.integer(op, type if type.kind == "int" else number_type(value), x, y)

    def _unary(self, value: Value) -> AffineExpr | Predicate:
        operand: AffineExpr | Predicate = self.get(value.args[0])
        if isinstance(operand, Predicate):
            return self.algebra.negation(operand)
        if value.type.kind == "float":
            return self.algebra.derived("neg", value.type, (operand,))
        return minus(AffineExpr(-1) if value.op == "not" else ZERO, operand)

    def _compare(self, value: Value) -> Predicate:
        left, right = value.args
        type = INT if left.type is BOOL else number_type(left)
        a, b = self._expr(left), self._expr(right)
        predicate = self.algebra.compare(value.op, type, a, b)
        if type.kind == "float" and not predicate.sources:
            return self.algebra.non_zero(INT, self._folded(self.algebra.number_of(predicate)))
        return predicate

    def _select(self, value: Value) -> Any:
        test, then, otherwise = value.args
        return self.choose(self.get(test), value, self.get(then), self.get(otherwise))

    def choose(self, test: Predicate, value: Value, then: Any, otherwise: Any) -> Any:
        return self.algebra.select(test, number_type(value), then, otherwise)

    def _convert(self, value: Value) -> AffineExpr | Predicate:
        operand, type = value.args[0], number_type(value)
        source = INT if operand.type is BOOL else number_type(operand)
        expr = self._expr(operand)
        expr = self.algebra.converted(expr, source, type)
        return self._folded(expr) if source.kind == "float" and type.kind == "int" else expr

    def _offset(self, value: Value) -> AffineExpr:
        return plus(self.get(value.args[0]), times(self.index(value.args[1]), value.attr))

    def index(self, index: Value) -> AffineExpr:
        type = INT if index.type is BOOL else number_type(index)
        # An index of 0xffffffff counts as -1, which is what the author computed.
        return wrapped(self._expr(index), SIGNED[type.align] if type.bits >= 32 else type)

    def _math(self, value: Value) -> AffineExpr | Predicate:
        type, operands = number_type(value), tuple(map(self._expr, value.args))
        expr = self.algebra.derived("math", type, operands, value.attr or value.op)
        return self._typed(value, expr if type.kind == "float" else self._folded(expr))

    def _part(self, value: Value) -> AffineExpr | Predicate:
        whole = self._expr(value.args[0])
        if not whole.sources or whole.sources & OPAQUE:
            return self.unknown(value, whole.varying)
        return self._typed(value, self.algebra.data(("part", value.attr), value, (whole,), whole.sources))

    # Ids and sizes

    def _work_item(self, value: Value) -> AffineExpr:
        op, dimension, setup = value.op, value.attr, self.setup
        if dimension > 2:
            return ONE if op.endswith(("size", "groups")) else ZERO
        offset = AffineExpr((setup.launch.global_offset or (0, 0, 0))[dimension])
        local = AffineExpr(0, vectors.coordinate(setup.size, dimension, self.algebra.count))
        enqueued = (setup.enqueued or setup.size)[dimension]
        if op in ("global_offset", "local_id"):
            return offset if op == "global_offset" else local
        if op == "local_size":
            return AffineExpr(enqueued if value.args else setup.size[dimension])
        if op == "global_size" and setup.enqueued and setup.launch.global_size:
            return AffineExpr(setup.launch.global_size[dimension])
        if op in ("num_groups", "global_size"):
            return times(self._group_count(value), 1 if op == "num_groups" else enqueued)
        group = self._group_id(value)
        return group if op == "group_id" else plus(times(group, enqueued), plus(local, offset))

    def _group_count(self, query: Value) -> AffineExpr:
        if groups := self.setup.groups:
            return AffineExpr(groups[query.attr])
        count = self.algebra.input(("groups", query.attr), query, GRID, (1, inf))
        self.trace.group_counts[query.attr] = count.terms[0][0]
        return count

    def _group_id(self, query: Value) -> AffineExpr:
        dimension, setup = query.attr, self.setup
        last = setup.groups[dimension] - 1 if setup.groups else inf
        if setup.enqueued and setup.launch.global_size:
            if setup.size[dimension] != setup.enqueued[dimension]:
                return AffineExpr(int(last))
            last = setup.launch.global_size[dimension] // setup.size[dimension] - 1
        if last == 0:
            return ZERO
        group = self.algebra.input(("group", dimension), query, GRID, (0, last))
        self.trace.group_ids[dimension] = group.terms[0][0]
        return group

    def _wave_id(self) -> AffineExpr:
        return self.algebra.integer("div", INT, self.algebra.lane, AffineExpr(self.trace.wave))

    def _query(self, value: Value) -> AffineExpr | Predicate:
        name, (x, y, z) = value.attr, self.setup.size
        if name == "get_sub_group_id":
            return self._wave_id()
        if name == "get_sub_group_local_id":
            return self.algebra.integer("rem", INT, self.algebra.lane, AffineExpr(self.trace.wave))
        if name == "get_max_sub_group_size":
            return AffineExpr(self.trace.wave)
        if name == "get_sub_group_size":
            left = minus(AffineExpr(x * y * z), times(self._wave_id(), self.trace.wave))
            return self.algebra.integer("min", INT, left, AffineExpr(self.trace.wave))
        if name.endswith("num_sub_groups"):
            return AffineExpr(-(-x * y * z // self.trace.wave))
        if name.startswith("get_image"):
            return self.algebra.data(name, value, tuple(map(self._expr, value.args)), ARGUMENT)
        return self.unknown(value, varying=False)

    # Memory

    def _access(self, kind: str, item: Value, address: Value, size: int, skip: int = 0) -> list[Event]:
        events = []
        places = list(
            self._places(
                plus(self.get(address), AffineExpr(skip)) if skip else self.get(address), self.active
            )
        )
        if not all(buffer for buffer, _, _ in places):
            self._touch(item, address)
            return []
        for buffer, offset, active in places:
            if buffer and active.may_mask and self.code.watches(buffer):
                event = self.emit(kind, item)
                event.buffer, event.offset, event.size, event.active = buffer, offset, size, active
                if buffer.space != "global" and (step := split_constant(address)[0]).op == "offset":
                    event.subscript = self.index(step.args[1]) if kind in ("load", "store") else None
                events.append(event)
                if kind not in ("load", "copy-from"):
                    self._versions[buffer] = len(self.trace.events)
        return events

    def _places(
        self, address: AffineExpr, active: Predicate, depth: int = 2
    ) -> Iterator[tuple[Buffer | None, AffineExpr, Predicate]]:
        """Each buffer that an address may point into, as in `(odd ? a : b) + i`, with the lanes that do."""
        buffer, offset = _place(address)
        for symbol, factor in () if buffer or not depth else address.terms:
            if symbol.op == "select" and factor == 1 and _place(symbol.args[1])[0]:
                (test, then, otherwise), rest = symbol.args, minus(address, symbol.expr)
                for chosen, where in (then, test), (otherwise, self.algebra.negation(test)):
                    yield from self._places(plus(rest, chosen), self.algebra.both(active, where), depth - 1)
                return
        yield buffer, offset, active

    def _touch(self, item: Value, address: Value) -> None:
        for buffer in buffers_of(address):
            if buffer is None or self.code.watches(buffer):
                self.emit("touch", item).buffer = buffer

    def _load(self, load: Value) -> AffineExpr | Predicate | None:
        if load in self.code.watched:
            size = load.attr.element.size or UNKNOWN_SIZE
            if load not in self.code.used:
                self.trace.unused_loads.add(load)
            elif load in self.code.passed_to_unknown:
                self._touch(load, load.args[0])
            for first, count in _runs(self.code.parts.get(load) or range(load.attr.count)):
                self._access("load", load, load.args[0], count * size, first * size)
        return self._loaded(load) if load in self.code.needed else None

    def _loaded(self, load: Value) -> AffineExpr | Predicate:
        buffer, offset = _place(self.get(load.args[0]))
        space = buffer.space if buffer else load.args[0].type.space
        if buffer and buffer.kind == "variable" and space == "constant" and not offset.sources & GLOBAL:
            return self._table_entry(load, buffer.contents, offset)
        if buffer and space == "private" and not offset.terms and buffer in self.code.tables:
            return self._table_entry(load, self.code.tables[buffer], offset)
        if space in ("private", "generic") and not (buffer and buffer.kind == "parameter"):
            return self.unknown(load)
        # A global value that all lanes read from one address is mostly a size or a setting, like an argument.
        sources = LOCAL if space == "local" else GLOBAL if offset.varying else ARGUMENT
        name = buffer, self._versions.get(buffer), load.type
        return self._typed(load, self.algebra.data(name, load, (offset,), sources))

    def _table_entry(
        self, load: Value, table: dict[int, Value] | None, offset: AffineExpr
    ) -> AffineExpr | Predicate:
        if table and not offset.terms and load.type.kind == "int" and load.attr.count == 1:
            places = vectors.joined(offset.constant, offset.vector, 1)
            entries = [table.get(place) for place in places]
            numbers = [
                each.attr for each in entries if each and each.op == "const" and each.type is load.type
            ]
            if len(numbers) == len(entries):
                return AffineExpr(*vectors.split(numbers))
        return self.unknown(load, offset.varying)

    def _store(self, store: Value) -> None:
        size = (store.attr.element.size or UNKNOWN_SIZE) * store.attr.count
        for event in self._access("store", store, store.args[0], size):
            event.operands = tuple(map(self._expr, store.args[1:])) if self.code.values else ()

    def _atomic(self, atomic: Value) -> AffineExpr | Predicate:
        if atomic in self.code.watched:
            self._access("atomic", atomic, atomic.args[0], atomic.type.size or UNKNOWN_SIZE)
        return self._fresh(atomic, () if only_reads(atomic) else (self.algebra.lane,))

    def _fresh(self, value: Value, differs_by: tuple[AffineExpr, ...]) -> AffineExpr | Predicate:
        name = value, self.iteration
        return self._typed(
            value, self.algebra.data(name, value, differs_by, ATOMIC_RESULT if differs_by else LOCAL)
        )

    def _pixel_access(self, kind: str, access: Value, coordinates: Sequence[Value]) -> Event:
        """A pixel is addressed as if rows and slices were far longer than any image has them."""
        event = self.emit(kind, access)
        event.buffer, event.size = image_buffer(access.args[0].attr), _PIXEL
        for dimension, coordinate in enumerate(coordinates[:3]):
            event.offset = plus(event.offset, times(self.index(coordinate), _PIXEL * _IMAGE_SIDE**dimension))
        return event

    def _image_write(self, write: Value) -> None:
        colour = colour_of(write)
        event = self._pixel_access("store", write, write.args[1 : -len(colour)])
        event.operands = tuple(map(self._expr, colour)) if self.code.values else ()

    def _image_read(self, read: Value) -> AffineExpr:
        if read in self.code.watched and read.args[-1].type.kind == "int":
            self._pixel_access(
                "load", read, [each for each in read.args[1:] if each.type is read.args[-1].type]
            )
        return self.algebra.data(read.attr, read, tuple(map(self._expr, read.args)), GLOBAL)

    # Group functions

    def _fence(self, fence: Value) -> None:
        self.emit(fence.attr, fence)

    def _barrier(self, barrier: Value) -> None:
        self.emit("barrier", barrier).operands = (self._expr(barrier.args[0]),)

    def _collective(self, value: Value) -> AffineExpr | Predicate:
        self.emit("collective", value)
        level = uniformity.collective_level(value.attr)
        if level == uniformity.GROUP:
            return self._fresh(value, ())
        return self._fresh(value, (self._wave_id() if level == uniformity.WAVE else self.algebra.lane,))

    def _async_copy(self, copy: Value) -> AffineExpr | Predicate:
        to, source, count, _, joined = copy.args
        self.emit("async_copy", copy).operands = tuple(map(self._expr, copy.args[:-1]))
        name = self._expr(joined)  # a copy that is given an event shares it
        name = AffineExpr(len(self.trace.events)) if name == ZERO else name
        elements = self._expr(count)
        size = 0 if elements.terms or elements.vector else max(elements.constant, 0) * (copy.attr or 0)
        for kind, address in ("copy-from", source), ("copy-to", to):
            if address.type.space == "local":
                for event in self._access(kind, copy, address, size):
                    event.operands = (name,)
            elif kind == "copy-to":
                self._touch(copy, address)
        return name

    def _wait(self, wait: Value) -> None:
        self.emit("wait", wait).operands = tuple(map(self._expr, wait.args))

    # What the host is known to do

    def _assume(self, assume: Value) -> None:
        algebra = self.algebra
        holds = algebra.either(algebra.negation(self.active), self.get(assume.args[0]))
        usable = not holds.sources & (OPAQUE | TRIP)
        if usable and holds is not algebra.true and holds not in self.trace.assumptions:
            self.trace.assumptions.append(holds)

    def _buffer_size(self, stated: Value) -> None:
        self.trace.buffer_sizes[stated.args[0].attr] = self._expr(stated.args[1])

    def _call(self, call: Value) -> AffineExpr | Predicate:
        if call.type is VOID or any(operand.type.space == "local" for operand in call.args):
            self.emit("unknown", call)
        for operand in call.args:
            if operand.type.kind == "pointer":
                self._touch(call, operand)
        return self.unknown(call)


def _place(address: AffineExpr) -> tuple[Buffer | None, AffineExpr]:
    """The buffer that an address points into, and the offset in it."""
    constant, vector, terms = address
    for index, (symbol, factor) in enumerate(terms):
        if factor == 1 and symbol.op == "input" and isinstance(symbol.attr, Buffer):
            return symbol.attr, AffineExpr(constant, vector, terms[:index] + terms[index + 1 :])
    return None, address


def _runs(numbers: Iterable[int]) -> list[list[int]]:
    """Numbers as runs of adjacent ones, each its first and its length."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and sum(runs[-1]) == number:
            runs[-1][1] += 1
        else:
            runs.append([number, 1])
    return runs


_HANDLERS = {
    "binary": "add sub mul div rem and or xor min max shl shr",
    "unary": "neg not",
    "compare": "eq ne lt le",
    "math": "math bitcast",
    "work_item": "local_id global_id group_id local_size global_size num_groups global_offset",
    "call": "call asm printf",
    **{op: op for op in ("select", "convert", "offset", "part", "query", "load", "store", "atomic")},
    **{
        op: op
        for op in (
            "image_read",
            "image_write",
            "barrier",
            "collective",
            "async_copy",
            "wait",
            "fence",
            "assume",
            "buffer_size",
        )
    },
}
