"""Facts about one kernel, each computed on demand and once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar, cast

from kernlint.analysis.id_dependence import IdDependence
from kernlint.analysis.summary import Summary
from kernlint.ir.nodes import Item, Kernel, walk
from kernlint.ir.passes.promote_private import promote_private
from kernlint.ir.passes.remove_dead_code import Liveness, is_local_read, remove_dead_code
from kernlint.ir.passes.rewrite import Rewriter

T = TypeVar("T")


class Facts:
    """`assumptions` is code that states what the host is known to do. It runs before the kernel's own."""

    def __init__(self, kernel: Kernel, assumptions: Sequence[Item] = ()) -> None:
        self.kernel = kernel
        self.assumptions = assumptions
        self._known: dict[tuple[Any, ...], Any] = {}

    @cached_property
    def _pruned(self) -> tuple[Kernel, Kernel]:
        """The kernel without dead code, and a version that still has its unused reads of local memory."""
        assert not self.kernel.is_outline, "a rule of the whole program must lower a cached kernel itself"
        liveness = Liveness(self.kernel)
        with_reads = self.kernel
        if not liveness.live.issuperset(liveness.local_reads):
            with_reads = remove_dead_code(Rewriter(self.kernel).run(), keep_local_reads=True)
        return liveness.sweep(), with_reads

    @cached_property
    def written(self) -> Kernel:
        """The kernel as written: inlined and folded, with its loops kept. Do not change it."""
        return promote_private(self._pruned[0], keep_overruns=True)

    @cached_property
    def checked(self) -> Kernel:
        """`written`, plus the assumptions and the unused reads of local memory, which can still race."""
        kernel, source = self.written, self._pruned[1]
        if source is not kernel and _count_local_reads(source) > _count_local_reads(kernel):
            kernel = promote_private(source, keep_local_reads=True, keep_overruns=True)
        return replace(kernel, body=[*self.assumptions, *kernel.body]) if self.assumptions else kernel

    @cached_property
    def summary(self) -> Summary:
        return Summary(self.written)

    @cached_property
    def id_dependence(self) -> IdDependence:
        return IdDependence(self.summary)

    def get(self, analysis: Callable[..., T], *args: Any) -> T:
        """`analysis(self, *args)`."""
        key = (analysis, *args)
        if key not in self._known:
            self._known[key] = analysis(self, *args)
        return cast("T", self._known[key])

    def found_by(self, analysis: Callable[..., T], *args: Any) -> list[T]:
        """The results that `analysis` has given so far, for arguments that begin with `args`."""
        start = (analysis, *args)
        return [found for key, found in self._known.items() if key[: len(start)] == start]


def _count_local_reads(kernel: Kernel) -> int:
    return sum(map(is_local_read, walk(kernel.body)))
