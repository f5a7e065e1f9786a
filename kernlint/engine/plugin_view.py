"""Describing a kernel for plugins, which never see the IR."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from kernlint import plugin
from kernlint.analysis.facts import Facts
from kernlint.analysis.uniformity import DIVERGENT, Uniformity
from kernlint.engine.reports import figures_of
from kernlint.grammar import ast
from kernlint.grammar.places import place_of_token
from kernlint.ir import places
from kernlint.ir.nodes import Body, Buffer, If, Loop, Scope, Value, is_annotation
from kernlint.ir.pointers import buffers_of
from kernlint.ir.types import Pointer, Type
from kernlint.rules.base import KernelContext

_NAMED_CALLS = ("math", "query", "image_read", "image_write", "fence", "collective", "call")
_CALLS = {
    "async_copy": "async_work_group_copy",
    "wait": "wait_group_events",
    "printf": "printf",
    "asm": "asm",
}


def view_of(context: KernelContext) -> plugin.Kernel:
    return replace(
        context.facts.get(_code_view),
        local_size=context.local_size,
        global_size=context.launch.global_size,
        targets=figures_of(context),
    )


def _code_view(facts: Facts) -> plugin.Kernel:
    kernel = facts.written
    variables = [each for each in kernel.buffers if each.kind == "variable"]
    return plugin.Kernel(
        name=kernel.name,
        place=place_of_token(kernel.function.name_token),
        complete=kernel.complete,
        local_size=None,
        global_size=None,
        parameters=tuple(_variable(p.name, p.type, p.declarator, p.buffer) for p in kernel.parameters),
        variables=tuple(_variable(v.name, v.type, v.declarator, v) for v in variables if v.declarator),
        operations=tuple(_operations(kernel.body, Uniformity(kernel), 0, False)),
        targets=(),
    )


def _variable(name: str, type: Type, declarator: ast.Declarator, buffer: Buffer | None) -> plugin.Variable:
    return plugin.Variable(
        name=name,
        type=type.name,
        space=buffer.space if buffer else type.space if isinstance(type, Pointer) else "private",
        size=type.size,
        restrict=bool(buffer and buffer.restrict),
        place=place_of_token(declarator.name_token),
    )


def _operations(
    body: Body, uniformity: Uniformity, depth: int, divergent: bool
) -> Iterator[plugin.Operation]:
    for item in body:
        if isinstance(item, If):
            splits = divergent or uniformity.level(item.test) == DIVERGENT
            yield from _operations(item.then, uniformity, depth, splits)
            yield from _operations(item.otherwise, uniformity, depth, splits)
        elif isinstance(item, Scope):
            yield from _operations(item.body, uniformity, depth + isinstance(item, Loop), divergent)
        elif isinstance(item, Value) and (operation := _operation(item, depth, divergent)):
            yield operation


def _operation(value: Value, depth: int, divergent: bool) -> plugin.Operation | None:
    op = value.op
    in_memory = op in ("load", "store", "atomic")
    if is_annotation(value) or not (in_memory or op == "barrier" or op in _NAMED_CALLS or op in _CALLS):
        return None
    buffers = buffers_of(value.args[0]) if in_memory else set()
    return plugin.Operation(
        kind=op if op in ("load", "store", "atomic", "barrier") else "call",  # type: ignore[arg-type]
        name=value.attr if isinstance(value.attr, str) else _CALLS.get(op),
        space=value.args[0].type.space if in_memory else None,
        variables=() if None in buffers else tuple(sorted(buffer.name for buffer in buffers if buffer)),
        loop_depth=depth,
        divergent=divergent,
        place=places.place(value),
        trail=places.trail(value),
    )
