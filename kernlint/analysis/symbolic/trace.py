"""The input and the output of symbolic execution: a `Setup` goes in, and a `Trace` of events comes out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analysis.symbolic.algebra import Algebra
from kernlint.analysis.symbolic.expressions import (
    OPAQUE,
    TRIP,
    TRUNCATED,
    ZERO,
    AffineExpr,
    Predicate,
    Symbol,
)
from kernlint.ir.nodes import Buffer, If, Kernel, Loop, Value
from kernlint.options import Launch
from kernlint.result import Size3


class Setup(NamedTuple):
    """The work-group to execute. Which group of the launch it is stays symbolic."""

    size: Size3
    launch: Launch = Launch()
    wave: int = 32  # the size of a sub-group, unless the kernel asks for one
    enqueued: Size3 | None = None  # set if the last groups may be smaller; `size` differs from it in those
    macros: tuple[tuple[str, int], ...] = ()  # numbers to assume for names that the host defines
    lanes: int = 0  # execute only this many of the first lanes; 0 executes all
    trips: int = 0  # execute at most this many iterations of each loop and skip the rest; 0 covers them all
    steps: int = 12_000  # the work budget, in instructions

    @property
    def groups(self) -> Size3 | None:
        """The number of groups in each dimension, if the global size is known."""
        if self.launch.global_size is None:
            return None
        sides = zip(self.launch.global_size, self.enqueued or self.size, strict=True)
        x, y, z = (-(-items // side) for items, side in sides)
        return x, y, z


class Iteration(NamedTuple):
    """One iteration of a loop. The iterations of one execution of the loop share `visit`.

    The flags are inherited from the `outer` iteration:

    - `speculative`: it is not the first, and happens only for some inputs.
    - `summary`: it stands for any number of iterations, whose number is a symbol.
    - `inexact`: it is a summary, and some values of that symbol may not be real iterations.
    """

    loop: Loop
    visit: int
    number: int
    outer: Iteration | None
    speculative: bool
    summary: bool = False
    inexact: bool = False


class Event:
    """Something that the lanes of `active` do together. Each kind sets its own fields:

    - `load`, `store`, `atomic`: `size` bytes at byte `offset` of `buffer`. A load of a vector covers only
      the elements that are used. A store's `operands` are its values, if the slice asks for them.
    - `copy-from`, `copy-to`: one side of an asynchronous copy, likewise; `size` is 0 if it is unknown.
      `operands[0]` names the copy's event. A `wait` has the events that it waits for, if they are known.
    - `touch`: code that may read and write anywhere in `buffer`, or in any buffer if that is `None`.
    - `barrier`, `async_copy`: `operands` are the arguments that all work-items must agree on.
    - `collective`, `wait`: the other group functions.
    - `release`, `acquire`: the memory order of an atomic.
    - `unknown`: code that is missing or was not executed, and may contain a barrier.
    - `branch`: `item` is an `If`, and `test` holds in the lanes that take its first arm.
    """

    __slots__ = (
        "active",
        "buffer",
        "index",
        "item",
        "iteration",
        "kind",
        "offset",
        "operands",
        "size",
        "subscript",
        "test",
    )
    test: Predicate

    def __init__(
        self, kind: str, item: Value | If | Loop, active: Predicate, iteration: Iteration | None, index: int
    ) -> None:
        self.index = index  # how many events come before it
        self.kind = kind
        self.item = item
        self.active = active
        self.iteration = iteration
        self.buffer: Buffer | None = None
        self.offset = ZERO
        self.size = 0
        self.subscript: AffineExpr | None = None  # the last index of an access that is not a constant
        self.operands: tuple[AffineExpr, ...] = ()

    def iterations(self) -> Iterator[Iteration]:
        """The iteration of each enclosing loop, the innermost first."""
        iteration = self.iteration
        while iteration:
            yield iteration
            iteration = iteration.outer

    @property
    def summary(self) -> bool:
        return self.iteration is not None and self.iteration.summary

    @property
    def speculative(self) -> bool:
        """Whether it is in a later iteration that only some inputs reach."""
        iteration = self.iteration
        return bool(
            iteration and (iteration.speculative or iteration.summary) and self.active.sources & ~TRIP
        )

    @property
    def sources(self) -> int:
        return self.active.sources | self.offset.sources

    @property
    def can_witness(self) -> bool:
        """Whether a model in which it happens describes a real execution."""
        iteration = self.iteration
        return not (iteration and iteration.summary and (iteration.inexact or self.sources & OPAQUE))

    @property
    def truncated(self) -> bool:
        return bool(self.sources & TRUNCATED)


class Trace:
    """The events of one work-group, in program order. Both arms of an undecided branch are in it."""

    def __init__(self, kernel: Kernel, setup: Setup, algebra: Algebra) -> None:
        self.kernel = kernel
        self.setup = setup
        self.algebra = algebra
        self.wave = kernel.sub_group_size or setup.wave
        self.events: list[Event] = []
        self.assumptions: list[Predicate] = []  # what the host is known to ensure, in every lane
        self.buffer_sizes: dict[Buffer, AffineExpr] = {}  # in bytes, where the host's code states them
        self.group_ids: dict[int, Symbol] = {}  # by dimension, where they are read and not constant
        self.group_counts: dict[int, Symbol] = {}
        self.unused_loads: set[Value] = set()  # they can race, but what they read does not matter
        self.owned: set[Buffer] | None = None  # the global buffers that were proved free of races
        self.steps = 0  # the instructions that were executed
        self.complete = True  # False: `trips` was set and the budget ran out, so the events stop early
        self.cut_short: list[Loop] = []  # loops whose later iterations the budget left unexplored
        self.splits: list[Event] = []  # the branches at which lanes may diverge
        self.entry_tests: set[Predicate] = set()  # those that only say that a loop makes its first trip
        self.carried: dict[int, list[dict[Value, AffineExpr | Predicate]]] = {}  # by visit, then iteration
