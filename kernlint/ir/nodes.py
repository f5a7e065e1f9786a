"""The IR: scalar SSA values in a tree of ifs, loops and scopes, as in Mesa's NIR.

A body is a list of `Value`, `If`, `Loop`, `Scope` and, only as its last item, `Jump`. All calls are
inlined and all vectors split. `break`, `continue`, `return`, `switch` and `goto` are jumps out of an
enclosing loop or scope. A value made in a loop or scope is used outside only through its `results`.

Operations, with their `args` and `attr`:

| op | args | attr |
|---|---|---|
| *leaves, which stand in no body* | | |
| const | | the number, in its type's range |
| undef | | the `Storage` that was never set, if it is a variable's |
| param | | the `Parameter`; a vector has a value per element |
| address | | the `Buffer`: a variable, or what a pointer parameter points to |
| macro | | the undefined name: an unknown uniform constant |
| phi | see `If`, `Loop`, `Scope` | |
| *pure* | | |
| add sub mul div rem and or xor min max | two of its own type, whose kind and sign decide | |
| shl shr | a value, and a count that is taken modulo its bits | |
| neg not | one; `not` is logical on bool and bitwise otherwise | |
| eq ne lt le | two of one type; the result is bool | |
| select | bool, then, otherwise | |
| convert | one, converted by value (to bool: is it non-zero) | |
| bitcast | one of the same size | |
| offset | an address, and an integer index of any type | bytes per index |
| math | its operands | the built-in's name |
| part | an instruction with several results | which one |
| local_id global_id group_id local_size global_size num_groups global_offset | | the dimension |
| local_size | the constant true, for `get_enqueued_local_size` | the dimension |
| query | its operands | the name of another id, size or image query |
| *reading* | | |
| load | an address | `Access`; a count above 1 is read through `part` |
| image_read | image, sampler if any, coordinates | the built-in's name; read through `part` |
| *with effects* | | |
| store | an address, then `count` values, or one that fills all | `Access` |
| atomic | an address, then operands | the operation: add, inc, cmpxchg, load, store... |
| image_write | image, coordinates, colour | the built-in's name |
| barrier | the fence flags | `barrier`, `work_group_barrier` or `sub_group_barrier` |
| fence | the fence flags | the built-in's name, or `release` or `acquire` (see below) |
| collective | its operands | the name of a work-group or sub-group function |
| async_copy | to, from, elements, stride, event | bytes per element |
| wait | its events; none if they cannot be told | |
| asm printf | their operands; `asm` is read through `part` | |
| call | its operands | the name of code that is not here, which may do anything |
| assume | a bool that is known to hold here | |
| buffer_size | an address, and the size in bytes of the buffer that starts there | |

An atomic with release order is preceded by a `release` fence, and one with acquire order is followed by an
`acquire` fence. These two fences, `assume` and `buffer_size` are annotations: they tell the analyses
something, touch no memory, and are removed before resources are estimated.

A value of type `UNKNOWN` has a type that the host defines. It may be an operand of anything.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from kernlint.grammar import ast
from kernlint.ir.types import Scalar, Type
from kernlint.result import Size3

LEAVES = frozenset({"const", "undef", "param", "address", "macro"})
WORK_ITEM = frozenset(
    {"local_id", "global_id", "group_id", "local_size", "global_size", "num_groups", "global_offset"}
)
READS = frozenset({"load", "image_read"})
EFFECTS = frozenset(
    {"store", "atomic", "image_write", "barrier", "fence", "collective", "async_copy", "wait", "asm"}
    | {"printf", "call", "assume", "buffer_size"}
)
LOCAL_FENCE, GLOBAL_FENCE = 1, 2


class Frame(NamedTuple):
    """One inlined call. `caller` is `None` for a call that the kernel makes itself."""

    function: ast.Function
    call: ast.Node
    caller: Frame | None


class Access(NamedTuple):
    """A load or store of `count` adjacent elements."""

    element: Scalar
    count: int  # type: ignore[assignment]
    volatile: bool


class Located:
    """Whatever remembers the source that it came from, and the calls that led there."""

    __slots__ = ("frame", "origin")
    origin: ast.Node
    frame: Frame | None


class Value(Located):
    """An instruction and its result. `name` is the first variable that held it."""

    __slots__ = ("args", "attr", "name", "op", "type")

    def __init__(
        self, op: str, type: Scalar, args: tuple[Value, ...], attr: Any, origin: ast.Node, frame: Frame | None
    ) -> None:
        self.op = op
        self.type = type
        self.args = args
        self.attr = attr
        self.origin = origin
        self.frame = frame
        self.name: str | None = None


class If(Located):
    """Each of `results` is a phi of (then, otherwise).

    Where one arm never reaches its end there are none, and the other arm's values are used directly.
    """

    __slots__ = ("otherwise", "results", "test", "then")
    op = "if"

    def __init__(self, test: Value, origin: ast.Node, frame: Frame | None) -> None:
        self.test = test
        self.then: Body = []
        self.otherwise: Body = []
        self.results: list[Value] = []
        self.origin = origin
        self.frame = frame


class Scope(Located):
    """Code that is left only by jumps. Each of `results` is a phi with one argument per exit."""

    __slots__ = ("body", "exits", "results")
    op = "scope"

    def __init__(self, origin: ast.Node, frame: Frame | None) -> None:
        self.body: Body = []
        self.exits: list[Jump] = []
        self.results: list[Value] = []
        self.origin = origin
        self.frame = frame


class Loop(Scope):
    """A scope that starts again at its end. Each of `carried` is a phi of (initial, next).

    `unroll` is the count that the source asks for; 0 asks for all.
    """

    __slots__ = ("carried", "unroll")
    op = "loop"

    def __init__(self, origin: ast.Node, frame: Frame | None, unroll: int | None) -> None:
        super().__init__(origin, frame)
        self.carried: list[Value] = []
        self.unroll = unroll


class Jump(Located):
    """Leave `target`, giving each of its results the argument at `index`."""

    __slots__ = ("index", "target")
    op = "jump"

    def __init__(self, target: Scope, index: int, origin: ast.Node, frame: Frame | None) -> None:
        self.target = target
        self.index = index
        self.origin = origin
        self.frame = frame


Item = Value | If | Scope | Jump
Body = list[Item]


@dataclass(eq=False, repr=False)
class Buffer:
    """A piece of memory. For a pointer parameter `type` is one element, and the host decides the size.

    The space is `generic` where a host macro stands in its place.
    """

    name: str
    space: ast.Space
    type: Type
    align: int
    declarator: ast.Declarator | None  # None for a literal or another temporary
    kind: Literal["variable", "parameter"] = "variable"
    restrict: bool = False
    contents: dict[int, Value] | None = None  # of a __constant variable, by offset; the rest is zero
    by_value: bool = False  # a parameter that is a struct, and not a pointer to one


class Storage(NamedTuple):
    """The `size` bytes at `offset` of a private variable. With a `size` of 0, it is not known which bytes."""

    variable: Buffer
    offset: int = 0
    size: int = 0


@dataclass(eq=False, repr=False)
class Parameter:
    """A kernel's parameter. Pointers and records have a `buffer`."""

    name: str
    type: Type
    declarator: ast.Declarator
    buffer: Buffer | None = None
    elements: list[Value] = field(default_factory=list)  # the values of a number or a vector


@dataclass(eq=False, repr=False)
class Kernel:
    """One kernel at one stage. An early `return` leaves a scope round all of `body`."""

    name: str
    function: ast.Function
    parameters: list[Parameter] = field(default_factory=list)
    body: Body = field(default_factory=list)
    buffers: list[Buffer] = field(default_factory=list)  # the variables that it declares or names
    callees: list[ast.Function] = field(default_factory=list)
    attributes: list[ast.Attribute] = field(default_factory=list)  # those of its prototype too
    required_size: Size3 | None = None  # reqd_work_group_size
    size_hint: Size3 | None = None
    sub_group_size: int | None = None  # intel_reqd_sub_group_size
    nesting_depth: int = 0  # of branches and loops in the source, through calls
    unknown_names: dict[str, ast.Node] = field(default_factory=dict)  # host macros, with their first use
    recursions: list[Frame] = field(default_factory=list)  # the calls that close a cycle
    repeats_left_out: list[Frame] = field(default_factory=list)  # calls that are opaque, to save work
    constant_bytes: int = 0  # of the `__constant` variables that it names
    is_outline: bool = False  # its results were cached, so its body was not lowered
    is_self_contained: bool = False  # its results so far rest on no function that it does not call
    analysed: bool = True  # False: `body` lacks code, and a problem of the unit says why

    @property
    def is_known(self) -> bool:
        """Whether the body has all the code that a compiler would see, at least once."""
        return self.analysed and not self.unknown_names and not self.recursions

    @property
    def complete(self) -> bool:
        """Whether the body is all that a compiler would see."""
        return self.is_known and not self.repeats_left_out

    def attribute(self, name: str) -> ast.Attribute | None:
        return next((found for found in self.attributes if found.name == name), None)


def is_annotation(item: Item) -> bool:
    """Whether `item` only informs the analyses, and stands for no instruction of the source."""
    if not isinstance(item, Value):
        return False
    return item.op in ("assume", "buffer_size") or (
        item.op == "fence" and item.attr in ("release", "acquire")
    )


def walk(body: Body) -> Iterator[Item]:
    """Every item of `body` in source order, each before what it holds."""
    pending = [iter(body)]
    while pending:
        for item in pending[-1]:
            yield item
            if isinstance(item, Value):
                continue
            if isinstance(item, If):
                pending += (iter(item.otherwise), iter(item.then))
                break
            if isinstance(item, Scope):
                pending.append(iter(item.body))
                break
        else:
            pending.pop()
