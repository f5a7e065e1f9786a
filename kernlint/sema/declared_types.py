"""From the types that the source spells to types with a layout."""

from __future__ import annotations

from functools import lru_cache

from kernlint.grammar import ast
from kernlint.sema.builtin_names import WIDE_VECTORS, builtin_type
from kernlint.sema.constants import fold, macro_term, run_time_part
from kernlint.sema.context import STATE_THE_VERSION, TYPES, Context, handles, pointer_to, tag_key
from kernlint.sema.conversions import is_integer
from kernlint.sema.model import Constant, Declared, Typed
from kernlint.sema.types import (
    EVENT,
    HALF,
    INT,
    NUMBERS,
    SAMPLER,
    UINT,
    UNKNOWN,
    VOID,
    Array,
    Field,
    Image,
    Pointer,
    Record,
    Scalar,
    Term,
    Type,
    image_of,
    vector_of,
)

_LARGEST_ALIGNMENT = 16  # what `aligned` with no argument gives
_UNKNOWN = Declared(UNKNOWN, guessed=True)


@handles(TYPES, ast.NamedType)
def named(cx: Context, node: ast.NamedType) -> Declared:
    name = node.name
    if node.first is not node.last and name in ("long", "ulong", "double") and _is_reserved(node):
        cx.uses_extension("long double" if name == "double" else "long long", node)
        return _builtin(name)._replace(guessed=True)
    symbol = cx.lookup(name)
    if isinstance(symbol, Declared):
        cx.depend_on_type(symbol.type)
        return symbol
    declared = _builtin(name)
    if declared is not _UNKNOWN:
        return declared
    if cx.language.wide_vectors and name in WIDE_VECTORS:
        cx.uses_extension("wide vector", node)
        return Declared(WIDE_VECTORS[name], guessed=True)  # the table of built-ins has no overloads for them
    cx.undeclared(name, node, "type")
    return _UNKNOWN


def _is_reserved(node: ast.NamedType) -> bool:
    """Whether a type of several words is `long long` or `long double`, which the parser has shortened."""
    first, last = node.first, node.last
    if first.source is not last.source or not 0 < last.offset - first.offset < 40:
        return node.name == "double" or first.text == last.text
    return node.name == "double" or first.source.text[first.offset : last.offset + 4].count("long") > 1


@lru_cache(maxsize=256)
def _builtin(name: str) -> Declared:
    type = builtin_type(name)
    return Declared(type, builtin_name=name) if type else _UNKNOWN


@handles(TYPES, ast.Qualified)
def qualified(cx: Context, node: ast.Qualified) -> Declared:
    base = cx.declared(node.base)
    type, space, guessed = base.type, base.space, base.guessed
    if node.access and isinstance(type, Image):
        type = image_of(type.name, node.access)
        if node.access == "read_write" and cx.language.version < 200:
            cx.error(node, "before OpenCL C 2.0 an image cannot be `read_write`", help=STATE_THE_VERSION)
    elif node.access and not guessed:
        cx.error(node, f"`{node.access}` applies to images, and not to {{}}", type)
    if space and node.space and space != node.space:
        cx.error(node, f"a type cannot be both `__{space}` and `__{node.space}`")
    return _with_qualifiers(base, type, node.space, node.const, node.volatile)


@lru_cache(maxsize=512)
def _with_qualifiers(
    base: Declared, type: Type, space: ast.Space | None, const: bool, volatile: bool
) -> Declared:
    return base._replace(
        type=type, space=space or base.space, const=const or base.const, volatile=volatile or base.volatile
    )


@handles(TYPES, ast.PointerTo)
def pointer(cx: Context, node: ast.PointerTo) -> Declared:
    target = cx.declared(node.target)
    if isinstance(node.target, ast.FunctionOf):
        cx.error(node, "OpenCL C has no pointers to functions")
    elif isinstance(target.type, Image) or target.type is SAMPLER:
        cx.error(node, "a pointer to {} is not allowed", target.type)
    return pointer_type(cx, target)


def pointer_type(cx: Context, target: Declared) -> Declared:
    """A pointer to `target`. A host macro that the parser passed over may have been its address space."""
    if target.space is None and cx.file.has_host_qualifiers:
        target = target._replace(guessed=True)
    elif target.space and target.type is UNKNOWN:
        target = target._replace(guessed=False)
    return Declared(pointer_to(target))


@handles(TYPES, ast.ArrayOf)
def array(cx: Context, node: ast.ArrayOf) -> Declared:
    element = cx.declared(node.element)
    type = element.type
    if type is VOID or type is SAMPLER or isinstance(type, Image):
        cx.error(node, "an array of {} is not allowed", type)
    cx.require_definition(type, node)
    count = _array_length(cx, node.count, element) if node.count else None
    if count == 0:
        cx.uses_extension(
            "empty local array" if element.space == "local" else "empty array", node.count or node
        )
    type = Array(type, count) if isinstance(count, int) else Array(type, None, count)
    return element._replace(type=type)


def _array_length(cx: Context, node: ast.Expr, element: Declared) -> int | Term | None:
    typed = cx.value(node)
    count = typed.constant
    if not is_integer(typed.type):
        if not typed.guessed:
            cx.error(node, "an array's length must be an integer, and this is {}", typed.type)
    elif isinstance(count, int) and count < 0:
        cx.error(node, f"an array's length cannot be negative, and this is {count}")
    elif isinstance(count, int | Term):
        return count
    elif element.space != "local" and run_time_part(node, cx.notes):  # `__local` arrays have their own rule
        help = "give it a fixed length, or pass it in as an argument whose size the host sets"
        cx.error(node, "an array's length must be a constant", help=help)
    return None


@handles(TYPES, ast.FunctionOf)
def function(cx: Context, node: ast.FunctionOf) -> Declared:
    return _UNKNOWN


@handles(TYPES, ast.EnumSpec)
def enum(cx: Context, node: ast.EnumSpec) -> Declared:
    """Compilers choose between `int` and `uint` for an enum itself, so its type is a guess."""
    if node in cx.defined:
        return cx.defined[node]
    constant: Constant | None = -1
    for name, given in node.members or ():
        typed = cx.value(given) if given else Typed(INT, isinstance(constant, Term))
        if given and not typed.guessed and (not is_integer(typed.type) or run_time_part(given, cx.notes)):
            cx.error(given, f"the value of `{name}` must be an integer constant")
        constant = typed.constant if given else fold("add", INT, node, constant, 1)
        unsigned = isinstance(constant, int) and constant > INT.high
        constant = fold("convert", UINT if unsigned else INT, node, constant)
        if constant is None:
            constant = macro_term(name, INT, node)
        if cx.in_this_scope(name) is not None:
            cx.error(given or node, f"`{name}` is already declared in this scope")
        cx.bind(name, Typed(UINT if unsigned else INT, unsigned or isinstance(constant, Term), constant))
    return cx.defined.setdefault(node, Declared(INT, guessed=True))


@handles(TYPES, ast.RecordSpec)
def record(cx: Context, node: ast.RecordSpec) -> Declared:
    if node in cx.defined:
        return cx.defined[node]
    key, keyword = tag_key(node.tag or ""), "union" if node.union else "struct"
    earlier = None if not node.tag else cx.lookup(key) if node.members is None else cx.in_this_scope(key)
    type = earlier.type if isinstance(earlier, Declared) else None
    if isinstance(type, Record) and type.complete and node.members is not None:
        cx.error(node, "{} is defined twice", type)
        type = None
    if not isinstance(type, Record):
        type = Record(f"{keyword} {node.tag or ''}".rstrip(), node.union)
        if node.tag:
            cx.bind(key, Declared(type))
    if node.members is not None:
        packed = has_attribute(node.attributes, "packed")
        members = [member for declaration in node.members for member in _members(cx, declaration, packed)]
        names = [field.name for field, _ in members if field.name and not field.guessed]
        if len(set(names)) < len(names):
            cx.error(node, f"{{}} has two members called `{max(names, key=names.count)}`", type)
        type.lay_out(members, _asked_alignment(cx, node.attributes) or 1)
        type.unknown_names = cx.notes.unknown_names if not cx.function else {}
    cx.depend_on_type(type)
    return cx.defined.setdefault(node, Declared(type))


def _members(cx: Context, declaration: ast.Declaration, packed: bool) -> list[tuple[Field, int]]:
    if not declaration.declarators:
        type = cx.declared(declaration.base).type
        anonymous = type is UNKNOWN or (isinstance(type, Record) and " " not in type.name)
        return (
            [(Field(None, type, 0, False, type is UNKNOWN), 1 if packed else type.align)] if anonymous else []
        )
    members = []
    for declarator in declaration.declarators:
        declared = cx.declared(declarator.type)
        if has_attribute(declarator.attributes, "host_macro"):
            declared = declared._replace(guessed=True)
        type = declared.type
        if isinstance(declarator.type, ast.ArrayOf) and not declarator.type.count and isinstance(type, Array):
            type = Array(type.element, 0)
            cx.uses_extension("flexible array", declarator)
        elif type in (VOID, SAMPLER, EVENT) or isinstance(type, Image):
            cx.error(declarator, "a member cannot have the type {}", type)
        elif declared.space and not declared.guessed:
            cx.error(declarator, f"a member cannot be `__{declared.space}`; it is where its struct is")
        cx.require_definition(type, declarator)
        natural = (
            1 if packed or has_attribute(declarator.attributes, "packed") else declared.align or type.align
        )
        align = max(natural, _asked_alignment(cx, declarator.attributes) or 1)
        members.append((Field(declarator.name, type, 0, declared.const, declared.guessed), align))
    return members


def declarator_type(cx: Context, declarator: ast.Declarator) -> Declared:
    """The type of a variable, parameter or typedef, with its attributes applied."""
    declared = cx.declared(declarator.type)
    if not declarator.attributes:
        return declared
    element = declared.type
    for attribute in declarator.attributes:
        if attribute.name == "host_macro":  # it may be an address space, an image's access, or `unsigned`
            cx.undeclared(attribute.args[0].first.text, attribute.args[0], "type")
            type = image_of(element.name, None) if isinstance(element, Image) else element
            unplaced = not (declared.space or declarator.init or isinstance(type, Pointer))
            space = "generic" if unplaced else declared.space
            declared = declared._replace(type=type, space=space, guessed=not isinstance(type, Pointer))
        elif attribute.name in ("ext_vector_type", "vector_size") and attribute.args and element in NUMBERS:
            assert isinstance(element, Scalar)
            in_bytes = attribute.name == "vector_size"  # GCC's vectors follow other rules than OpenCL's
            count = (attribute_number(cx, attribute.args[0]) or 0) // (element.align if in_bytes else 1)
            type = vector_of(element, count) if 0 < count <= 256 else UNKNOWN
            declared = declared._replace(type=type, guessed=in_bytes or count not in (2, 3, 4, 8, 16))
        elif attribute.name in ("address_space", "mode") or attribute.name.startswith("opencl_"):
            declared = declared._replace(guessed=True)
    return declared._replace(align=_asked_alignment(cx, declarator.attributes) or declared.align)


def require_half(cx: Context, node: ast.Node, type: Type) -> None:
    """Without its extension, `half` is only a format in memory."""
    if not cx.language.half_enabled and (type.element if isinstance(type, Array) else type) is HALF:
        cx.uses_extension("half", node)


def has_attribute(attributes: list[ast.Attribute], name: str) -> bool:
    return any(attribute.name == name for attribute in attributes)


def attribute_number(cx: Context, node: ast.Expr | ast.TypeExpr) -> int | None:
    constant = cx.value(node).constant if isinstance(node, ast.Expr) else None
    return constant if isinstance(constant, int) else None


def _asked_alignment(cx: Context, attributes: list[ast.Attribute]) -> int | None:
    asked = [
        attribute_number(cx, attribute.args[0]) if attribute.args else _LARGEST_ALIGNMENT
        for attribute in attributes
        if attribute.name == "aligned"
    ]
    return max((number for number in asked if number and number > 0), default=None)
