"""Callbacks for the declaration rules of `opencl.lark`.

A name enters its scope when `declaring` is reduced. The parser's lookahead is then the `,` or the `;`,
so the feed has not yet classified a token that the declaration could change.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from kernlint.grammar import ast
from kernlint.grammar.names import VALUE, NameKind
from kernlint.grammar.parse.build_expressions import ExpressionBuilder, Values
from kernlint.grammar.parse.declarators import (
    AttributeGroup,
    Dimension,
    Parameters,
    PartialDeclarator,
    Specifiers,
)
from kernlint.grammar.parse.feed import ParseError
from kernlint.grammar.tokens import Token


class FunctionHead(NamedTuple):
    """A function definition up to its body."""

    declarator: ast.Declarator
    type: ast.FunctionOf
    is_kernel: bool
    storage: ast.Storage | None = None
    is_inline: bool = False


class Declaring:
    """A declaration that may get more declarators. `mark` is that of the feed's scopes before the first."""

    __slots__ = ("declaration", "mark", "specifiers")

    def __init__(self, specifiers: Specifiers, mark: int) -> None:
        self.specifiers = specifiers
        self.mark = mark
        self.declaration = ast.Declaration(
            specifiers.first, specifiers.last, specifiers.storage, specifiers.type(), [], specifiers.is_inline
        )

    def add(self, shape: PartialDeclarator) -> ast.Declarator:
        declarator = shape.declarator(self.specifiers, self.declaration.base, shape.first)
        self.declaration.declarators.append(declarator)
        return declarator


class DeclarationBuilder(ExpressionBuilder):
    def nothing(self, values: Values) -> None:
        return None

    def function_head(self, values: Values) -> FunctionHead:
        specifiers, shape, _ = values
        declarator = shape.declarator(specifiers, specifiers.type(), specifiers.first)
        if not isinstance(declarator.type, ast.FunctionOf):
            raise ParseError(frozenset({"SEMI"}), late=True)
        self.feed.declare(shape.name.text, VALUE)
        return FunctionHead(
            declarator, declarator.type, specifiers.is_kernel, specifiers.storage, specifiers.is_inline
        )

    def start_declaring(self, values: Values) -> Declaring:
        return self.more_declaring([Declaring(values[0], len(self.feed.shadowed)), None, *values[1:]])

    def more_declaring(self, values: Values) -> Declaring:
        declaring: Declaring = values[0]
        declarator = declaring.add(values[2])
        if len(values) == 5:
            declarator.init = init = self.finish(values[4])
            declarator.last = self.end_of(init)
        meaning: NameKind = VALUE
        if declaring.specifiers.storage == "typedef":
            extended = any(attribute.name == "ext_vector_type" for attribute in declarator.attributes)
            meaning = "vector" if extended or self.is_vector(declarator.type) else "type"
        self.feed.declare(declarator.name_token.text, meaning)
        return declaring

    def declaration(self, values: Values) -> ast.Declaration:
        declaration: ast.Declaration = values[0].declaration
        declaration.last = values[1]
        return declaration

    def bare_declaration(self, values: Values) -> ast.Declaration:
        return self.declaration([Declaring(values[0], len(self.feed.shadowed)), values[1]])

    def type_name(self, values: Values) -> Any:
        return values[1].around(values[0].type()) if len(values) == 2 else values[0].type()

    # Specifiers

    def start_specifiers(self, values: Values) -> Specifiers:
        item = values[0]
        return Specifiers(item if isinstance(item, Token) else item.first).add(item)

    def more_specifiers(self, values: Values) -> Any:
        return values[0].add(values[1])

    def type_of(self, values: Values) -> ast.TypeOf:
        return ast.TypeOf(values[0], values[3], values[2])

    def tagged_type(self, values: Values) -> ast.RecordSpec | ast.EnumSpec:
        keyword, *groups = values[0]
        tag = None if values[1].kind == "LBRACE" else values[1].text
        members = next((value for value in values[2:] if type(value) is list), None)
        if keyword.kind == "RECORD":
            attributes = [attribute for group in groups for attribute in group.attributes]
            return ast.RecordSpec(keyword, values[-1], keyword.text == "union", tag, members, attributes)
        for name, _ in members or ():
            self.feed.declare(name, VALUE)
        return ast.EnumSpec(keyword, values[-1], tag, members)

    def more_members(self, values: Values) -> Any:
        members, member, end = values
        finish = self.bare_declaration if isinstance(member, Specifiers) else self.declaration
        members.append(finish([member, end]))
        return members

    def unknown_members(self, values: Values) -> Any:
        """Members that only the host knows are one of an undeclared type, so the record's size is unknown."""
        members, hole, end = values
        type_ = ast.NamedType(hole, hole.last, hole.names[0])
        declarator = ast.Declarator(hole, hole.last, hole.names[0], hole, type_, None, [])
        members.append(ast.Declaration(hole, end, None, type_, [declarator]))
        return members

    def start_member_list(self, values: Values) -> Declaring:
        return self.more_member_list([Declaring(values[0], len(self.feed.shadowed)), None, values[1]])

    def more_member_list(self, values: Values) -> Declaring:
        declaring: Declaring = values[0]
        self.feed.declared.add(declaring.add(values[2]).name_token.text)
        return declaring

    def enumerators(self, values: Values) -> Any:
        members, own = (values[0], values[2:]) if type(values[0]) is list else ([], values)
        members.append((own[0].text, self.finish(own[2]) if len(own) == 3 else None))
        return members

    def attribute_group(self, values: Values) -> AttributeGroup:
        return AttributeGroup(values[0], values[5], values[3])

    def alignment(self, values: Values) -> AttributeGroup:
        first, _, arguments, last = values
        if isinstance(arguments[0], ast.TypeExpr):
            arguments = [ast.SizeQuery(first, last, "alignof", arguments[0])]
        return AttributeGroup(first, last, [ast.Attribute(first, last, "aligned", arguments)])

    def more_attributes(self, values: Values) -> Any:
        name = values[1]
        values[0].append(
            ast.Attribute(name, values[-1], name.text.strip("_"), values[3] if len(values) == 5 else [])
        )
        return values[0]

    # Declarators

    def named_declarator(self, values: Values) -> PartialDeclarator:
        return PartialDeclarator(values[0], values[0])

    def bracketed_declarator(self, values: Values) -> Any:
        shape = values[1]
        shape.first, shape.last = values[0], values[2]
        return shape

    def pointer_declarator(self, values: Values) -> PartialDeclarator:
        star, *qualifiers = values[0]
        layer = Specifiers(star)
        for qualifier in qualifiers:
            layer.add(qualifier)
        shape: PartialDeclarator = values[1] if len(values) == 2 else PartialDeclarator(layer.last, None)
        shape.first = star
        shape.layers.append(layer)
        shape.attributes += layer.attributes
        return shape

    def array_declarator(self, values: Values) -> PartialDeclarator:
        opener, *inside, closer = values[-1]
        shape: PartialDeclarator = values[0] if len(values) == 2 else PartialDeclarator(opener, None)
        counted = inside and not isinstance(inside[-1], Specifiers)
        shape.layers.append(Dimension(closer, self.finish(inside[-1]) if counted else None))
        shape.last = closer
        return shape

    def function_declarator(self, values: Values) -> PartialDeclarator:
        shape: PartialDeclarator = values[0]
        parameters = values[2] if len(values) == 4 else []
        open_ended = bool(parameters) and parameters[-1] is None
        if (
            len(parameters) == 1
            and isinstance(parameters[0].type, ast.NamedType)
            and parameters[0].type.name == "void"
        ):
            parameters = []
        shape.last = values[-1]
        shape.layers.append(Parameters(shape.last, [each for each in parameters if each], open_ended))
        return shape

    def attributed_declarator(self, values: Values) -> Any:
        shape, group = values
        shape.attributes += group.attributes
        shape.last = group.last
        return shape

    def parameters(self, values: Values) -> Any:
        parameters, own = (values[0], values[2:]) if type(values[0]) is list else ([], values)
        specifiers = own[0]
        shape = own[1] if len(own) == 2 else PartialDeclarator(specifiers.last, None)
        parameters.append(shape.declarator(specifiers, specifiers.type(), specifiers.first))
        if shape.name:
            self.feed.declared.add(shape.name.text)
        return parameters

    def variadic_parameters(self, values: Values) -> Values:
        return [*values[0], None]
