"""The state of checking one function or one declaration at file scope, and the dispatch on kinds of node.

Expressions, types and statements contain one another. Each module registers the nodes that it handles,
and reaches the rest through `Context`, so that the modules need not import one another.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol, TypeVar

from kernlint.grammar import ast
from kernlint.sema.builtin_names import is_unmodelled
from kernlint.sema.model import (
    MOST_UNDECLARED,
    Annotations,
    Declared,
    Error,
    Function,
    Language,
    Reports,
    Typed,
    Undeclared,
    Variable,
)
from kernlint.sema.types import DOUBLE, UNKNOWN, Array, Pointer, Record, Type, Vector, spell

Handler = TypeVar("Handler", bound=Callable[..., Any])

# A variable, a typedef or tag, an enumerator, or a function's overloads.
Symbol = Variable | Declared | Typed | list[Function]
ANYTHING = Typed(UNKNOWN, True, None, Declared(UNKNOWN, guessed=True))  # matches all, so errors do not spread

EXPRESSIONS: dict[type, Callable[[Context, Any], Typed]] = {}
STATEMENTS: dict[type, Callable[[Context, Any], object]] = {}
TYPES: dict[type, Callable[[Context, Any], Declared]] = {}
STATE_THE_VERSION = "pass `--build-options=-cl-std=CL2.0` if the host does"


def handles(table: dict[type, Any], *kinds: type) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        table.update(dict.fromkeys(kinds, handler))
        return handler

    return register


def tag_key(tag: str) -> str:
    """Tags have their own name space."""
    return f"struct {tag}"


class Binding(NamedTuple):
    """A name at file scope. `position` is that of its first declaration."""

    symbol: Symbol
    position: int
    annotations: Annotations


class FileScope(Protocol):
    language: Language
    has_problems: bool  # whether the parser has reported anything
    has_host_qualifiers: bool  # whether it passed over a host macro, which may be an address space

    def find(self, name: str) -> Binding | None: ...

    def bind(self, name: str, symbol: Symbol, cx: Context) -> None: ...

    def prevent_reuse(self) -> None:
        """Say that the file scope has come to depend on more than the declarations at file scope."""


class Context:
    def __init__(self, file: FileScope, position: int, function: Function | None = None) -> None:
        self.file = file
        self.position = position
        self.function = function
        self.reports = Reports()
        self.language = file.language
        self.notes = Annotations()
        self.names: dict[str, Symbol] = {}  # the local ones that are in scope
        self.blocks: list[dict[str, Symbol | None]] = []  # what each open block declares, and what that hides
        self.defined: dict[ast.Node, Declared] = {}  # the declarators of one declaration share its struct
        self.assigned: dict[Variable, None] = {}  # in the innermost loop
        self.enclosing: list[ast.Loop | ast.Switch] = []
        self.cases: list[dict[object, ast.Case]] = []  # for each enclosing `switch`, by value
        self.labels: dict[str, ast.Label] = {}
        self.gotos: list[ast.Jump] = []
        self.unevaluated = 0  # how many `sizeof` and `typeof` enclose the current node

    def check(self, node: ast.Expr) -> Typed:
        return EXPRESSIONS[type(node)](self, node)

    def value(self, node: ast.Expr) -> Typed:
        """Like `check`, but an array becomes a pointer to its first element."""
        if type(node) is ast.Name and type(variable := self.names.get(node.name)) is Variable:
            self.notes.variables[node] = variable  # half of all expressions, so it is not dispatched
            variable.uses += 1
            typed = variable.typed
        else:
            typed = EXPRESSIONS[type(node)](self, node)
        return decayed(typed) if type(typed.type) is Array else typed

    def run(self, node: ast.Stmt) -> None:
        (STATEMENTS.get(type(node)) or EXPRESSIONS[type(node)])(self, node)

    def declared(self, node: ast.TypeExpr) -> Declared:
        return TYPES[type(node)](self, node)

    # Scopes

    def open_block(self) -> None:
        self.blocks.append({})

    def close_block(self) -> None:
        for name, hidden in self.blocks.pop().items():
            if hidden is None:
                del self.names[name]
            else:
                self.names[name] = hidden

    def bind(self, name: str, symbol: Symbol) -> None:
        if not self.blocks:
            self.file.bind(name, symbol, self)
            return
        self.blocks[-1].setdefault(name, self.names.get(name))
        self.names[name] = symbol

    def in_this_scope(self, name: str) -> Symbol | None:
        """What a new declaration of `name` would clash with."""
        if self.blocks:
            return self.names[name] if name in self.blocks[-1] else None
        binding = self.file.find(name)
        return binding.symbol if binding else None

    def lookup(self, name: str) -> Symbol | None:
        """What `name` means here. Its user comes to depend on the host macros in its declaration."""
        symbol = self.names.get(name)
        if symbol is not None:
            return symbol
        binding = self.file.find(name)
        if binding is None:
            return None
        if binding.annotations.unknown_names:
            self.depend_on(binding.annotations.unknown_names)
        return binding.symbol

    # Reports

    def depend_on(self, unknown_names: dict[str, ast.Node]) -> None:
        for name, node in unknown_names.items() if unknown_names else ():
            self.notes.unknown_names.setdefault(name, node)

    def depend_on_type(self, type: Type) -> None:
        """A record may have been defined after the typedef that names it."""
        if isinstance(type, Record):
            self.depend_on(type.unknown_names)

    def undeclared(self, name: str, node: ast.Node, role: str, later: bool = False) -> None:
        if not later:
            self.notes.unknown_names.setdefault(name, node)
        if len(self.reports.undeclared) < MOST_UNDECLARED and (later or not is_unmodelled(name)):
            self.reports.undeclared.append(
                Undeclared(name, node, role, tuple(self.names), self.function, later)
            )

    def error(self, node: ast.Node, message: str, *types: Type, help: str | None = None) -> Typed:
        """Report an error. Each `{}` in `message` stands for one of `types`."""
        message = message.format(*(f"`{spell(type)}`" for type in types)) if types else message
        doubles = any((type.element if isinstance(type, Vector) else type) is DOUBLE for type in types)
        self.report(Error(message, node, help, doubles))
        return ANYTHING

    def report(self, error: Error) -> None:
        self.reports.errors.append(error._replace(function=self.function))
        self.notes.has_errors = True

    def require_definition(self, type: Type, node: ast.Node) -> None:
        """A struct that is not defined may be in a header that the host adds, like any undeclared name."""
        if isinstance(type, Record) and not type.complete:
            self.undeclared(type.name, node, "type")

    @contextmanager
    def without_errors(self) -> Iterator[None]:
        """For the arguments of a host macro, which may do anything with them."""
        count, had_errors = len(self.reports.errors), self.notes.has_errors
        yield
        del self.reports.errors[count:]
        self.notes.has_errors = had_errors

    def uses_extension(self, kind: str, node: ast.Node) -> None:
        self.reports.extensions.setdefault(kind, node)


def pointer_to(object: Declared) -> Pointer:
    return Pointer(object.type, object.space or "generic", object.volatile, object.const, object.guessed)


def decayed(typed: Typed) -> Typed:
    """An array as the pointer to its first element."""
    assert isinstance(typed.type, Array)
    object = typed.object or Declared(typed.type, "private")
    space = object.space or "generic"
    return Typed(Pointer(typed.type.element, space, object.volatile, object.const, typed.guessed))
