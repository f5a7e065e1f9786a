"""What semantic analysis finds out.

The syntax tree is not changed, since programs share its nodes. Even two functions can share a body, if a
header is included twice. So each function, and each declaration at file scope, has its own `Annotations`.

A type is *guessed* where a macro that the host has not defined takes part in it. Lowering uses the guess,
and no error rests on it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from kernlint.grammar import ast
from kernlint.sema.arithmetic import Number
from kernlint.sema.types import Field, Scalar, Term, Type

Constant = Number | Term
MOST_UNDECLARED = 2000


class Language(NamedTuple):
    """The dialect that a program is checked in."""

    version: int  # 120 for OpenCL C 1.2
    double_literals: bool  # whether `0.5` is a double
    wide_vectors: bool  # whether `float32` is a type
    half_enabled: bool  # whether a variable may be a `half`
    strict: bool  # whether the host's options are all known

    @property
    def generic_pointers(self) -> bool:
        return self.version >= 200


class Declared(NamedTuple):
    """A type with its qualifiers; for an array, with those of its elements."""

    type: Type
    space: ast.Space | None = None
    const: bool = False
    volatile: bool = False
    align: int | None = None  # where an attribute raised or lowered it
    guessed: bool = False
    builtin_name: str | None = None  # that it goes back to through typedefs, such as `size_t`


class Typed:
    """What is known of an expression.

    An lvalue has `object`, and `variable` if it is all or a part of one. `picks` are the elements that
    it selects from a vector.
    """

    __slots__ = ("constant", "guessed", "object", "picks", "type", "variable")

    def __init__(
        self,
        type: Type,
        guessed: bool = False,
        constant: Constant | None = None,
        object: Declared | None = None,
        variable: Variable | None = None,
        picks: tuple[int, ...] = (),
    ) -> None:
        self.type = type
        self.guessed = guessed
        self.constant = constant
        self.object = object
        self.variable = variable
        self.picks = picks


class Entry(NamedTuple):
    """One member or element that an initialiser sets. A list is a vector's elements, or empty for zero."""

    offset: int
    type: Type
    source: ast.Expr | ast.InitList


class Variable:
    """A variable or a parameter. `space` is `private` for those that last only as long as their block."""

    __slots__ = (
        "address_taken", "annotations", "declarator", "declared", "entries", "is_parameter", "name", "space",
        "typed", "uses",
    )  # fmt: skip

    def __init__(
        self, declarator: ast.Declarator, declared: Declared, space: ast.Space, annotations: Annotations
    ) -> None:
        self.name = declarator.name or ""
        self.declarator = declarator
        self.space = space
        self.annotations = annotations  # those that cover its initialiser
        self.entries: list[Entry] | None = None  # of its initialiser; the rest of it is zero
        self.is_parameter = self.address_taken = False
        self.uses = 0
        self.retype(declared)

    @property
    def alignment(self) -> int:
        return max(self.declared.align or 1, self.declared.type.align)

    def retype(self, declared: Declared) -> None:
        self.declared = declared
        self.typed = Typed(declared.type, declared.guessed, None, _placed(declared, self.space), self)


@lru_cache(maxsize=512)
def _placed(declared: Declared, space: ast.Space) -> Declared:
    return declared._replace(space=space)


class Signature(NamedTuple):
    """One overload. `origin` is the version or extension that brought a built-in, if 1.0 lacks it."""

    name: str
    result: Type
    parameters: tuple[Type, ...]
    variadic: bool = False
    origin: str | None = None


@dataclass(eq=False, repr=False)
class Function:
    """A function of the program, with all its declarations merged."""

    signature: Signature
    result: Declared
    parameters: list[Declared]
    attributes: list[ast.Attribute]
    head: Annotations  # of its declarations
    position: int  # of its first declaration, among those at file scope
    numbers: dict[str, list[int | None]] = field(default_factory=dict)  # the arguments of size attributes
    definition: ast.Function | None = None
    defined_at: int = 0
    external: bool = False  # some declaration is `extern` or not `inline`, so there is a symbol to link to
    static: bool = False
    called: bool = False
    body: Annotations | None = None  # None until it is checked, or if it could not be read
    variables: list[Variable] = field(default_factory=list)  # one for each parameter
    failure: Exception | None = None  # what stopped the checking of its body

    @property
    def overloadable(self) -> bool:
        return any(attribute.name in ("overloadable", "host_macro") for attribute in self.attributes)


class Annotations:
    """What lowering needs to know of each node. A node that is not here could not be given a meaning."""

    def __init__(self) -> None:
        # The type that an operator or a `switch` works in, that a cast gives, or that `sizeof` measures.
        self.types: dict[ast.Node, Type] = {}
        self.variables: dict[ast.Node, Variable] = {}  # by `Name` and by `Declarator`
        self.constants: dict[ast.Node, tuple[Scalar, Constant]] = {}  # enumerators, macros, `alignof`
        self.members: dict[ast.Member, Field | tuple[int, ...] | None] = {}  # None: of an unknown type
        self.calls: dict[ast.Call, Function | Signature | None] = {}  # None: code that is not here
        self.entries: dict[ast.CompoundLiteral, list[Entry]] = {}
        self.assigned: dict[ast.Node, dict[Variable, None]] = {}  # in each loop, and in the whole body
        self.unknown_names: dict[str, ast.Node] = {}  # with their first use
        self.has_goto = False
        self.has_errors = False


class Error(NamedTuple):
    """Something that compilers refuse.

    `needs_fp64`: it is valid on a device without `double`. `once_tolerated`: clang before 15 only warned.
    """

    message: str
    node: ast.Node
    help: str | None = None
    needs_fp64: bool = False
    once_tolerated: bool = False
    function: Function | None = None


class Undeclared(NamedTuple):
    """A use of a name that is not in scope. `visible` are the local names that are."""

    name: str
    node: ast.Node
    role: str  # "value", "function" or "type"
    visible: tuple[str, ...]
    function: Function | None
    declared_later: bool = False


class Overflow(NamedTuple):
    """A constant that is converted to a type which cannot hold it."""

    node: ast.Node
    number: Number
    type: Scalar


class Reports:
    """What checking some code turned up, in the order in which it was met."""

    def __init__(self) -> None:
        self.errors: list[Error] = []
        self.undeclared: list[Undeclared] = []
        self.overflows: list[Overflow] = []
        self.extensions: dict[str, ast.Node] = {}  # non-standard constructs, by first use
        self.callees: dict[Function, None] = {}

    def is_empty(self) -> bool:
        return not (self.errors or self.undeclared or self.overflows or self.extensions or self.callees)

    def add(self, later: Reports) -> None:
        self.errors += later.errors
        self.undeclared += later.undeclared[: MOST_UNDECLARED - len(self.undeclared)]
        self.overflows += later.overflows
        self.callees |= later.callees
        for kind, node in later.extensions.items():
            self.extensions.setdefault(kind, node)


class Semantics(Reports):
    """The result for one program: the linted file's own code, and all that it reaches in headers."""

    def __init__(self, language: Language) -> None:
        super().__init__()
        self.language = language
        self.functions: dict[ast.Function, Function] = {}  # those whose bodies were checked
        self.file_names: list[str] = []  # all that are declared at file scope
