"""Dead code elimination, by mark and sweep.

Effects are live, and so is whatever a live item uses or runs under. A live loop or scope needs its
jumps, and a live phi needs the construct that chooses for it. Like compilers, this assumes that a loop
without effects ends.
"""

from __future__ import annotations

from kernlint.ir.nodes import EFFECTS, Body, If, Item, Jump, Kernel, Loop, Scope, Value

_WITHOUT_BODY = (Value, Jump)
_MAY_BE_ROOT = EFFECTS | {"load"}


def remove_dead_code(kernel: Kernel, keep_local_reads: bool = False) -> Kernel:
    """Changes `kernel` in place, and returns it."""
    return Liveness(kernel, keep_local_reads).sweep()


def is_local_read(item: Item) -> bool:
    return item.op == "load" and isinstance(item, Value) and item.args[0].type.space == "local"


class Liveness:
    """The `live` items of a kernel, and all its `local_reads`, whether live or dead."""

    def __init__(self, kernel: Kernel, keep_local_reads: bool = False) -> None:
        self.live: set[Item] = set()
        self.local_reads: list[Value] = []
        self._kernel = kernel
        self._parents: dict[Item, If | Scope] = {}
        self._roots: list[Item] = []
        self._index(kernel.body, None)
        self._mark([*self._roots, *self.local_reads] if keep_local_reads else self._roots)

    def sweep(self) -> Kernel:
        """Remove the dead items from the kernel, in place."""
        _sweep(self._kernel.body, self.live)
        return self._kernel

    def _index(self, body: Body, parent: If | Scope | None) -> None:
        """A value leaves its construct only through a phi, so a pure one needs no parent."""
        parents, roots = self._parents, self._roots
        for item in body:
            if type(item) is Value:
                if item.op not in _MAY_BE_ROOT:
                    continue
                if item.op != "load" or item.attr.volatile:
                    roots.append(item)
                elif is_local_read(item):
                    self.local_reads.append(item)
                else:
                    continue
            elif isinstance(item, (If, Scope)):
                parents.update(dict.fromkeys(item.results, item))
                if isinstance(item, Loop):
                    parents.update(dict.fromkeys(item.carried, item))
                    roots += [] if item.exits else [item]  # nothing follows it, so it must stay
                for inner in (item.then, item.otherwise) if isinstance(item, If) else (item.body,):
                    self._index(inner, item)
            if parent:
                parents[item] = parent

    def _mark(self, pending: list[Item]) -> None:
        live, parents = self.live, self._parents
        for item in pending:  # grows as it is read
            if item in live:
                continue
            live.add(item)
            if type(item) is Value:
                pending += item.args
            elif isinstance(item, If):
                pending.append(item.test)
            elif isinstance(item, Scope):
                pending += item.exits
            elif isinstance(item, Jump):
                pending.append(item.target)
            if item in parents:
                pending.append(parents[item])


def _sweep(body: Body, live: set[Item]) -> None:
    body[:] = filter(live.__contains__, body)
    for item in body:
        if isinstance(item, _WITHOUT_BODY):
            continue
        item.results[:] = filter(live.__contains__, item.results)
        if isinstance(item, If):
            _sweep(item.then, live)
            _sweep(item.otherwise, live)
        else:
            _sweep(item.body, live)
            if isinstance(item, Loop):
                item.carried[:] = filter(live.__contains__, item.carried)
