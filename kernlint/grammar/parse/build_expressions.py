"""Callbacks for the expression rules of `opencl.lark`. Each gets the values of its rule's symbols."""

from __future__ import annotations

from operator import itemgetter
from typing import Any, Literal, TypeVar

from kernlint import limits
from kernlint.grammar import ast
from kernlint.grammar.parse.feed import TokenFeed
from kernlint.grammar.preprocess.conditions import PRECEDENCE
from kernlint.grammar.tokens import Token, character_code

Values = list[Any]
_N = TypeVar("_N", bound=ast.Node)

# Assignments and `?:` group to the right. An undeclared name used as an operator binds just tighter.
_ASSIGNMENT, _CONDITIONAL, _HOST_OPERATOR = -2, -1, 0
_LEVELS = PRECEDENCE | {
    f"{op}=": _ASSIGNMENT for op in ("", "*", "/", "%", "+", "-", "<<", ">>", "&", "^", "|")
}


class ExpressionBuilder:
    """A `chain` is one operand, or a list of operands and operators by turns. `finish` makes it a tree."""

    first = staticmethod(itemgetter(0))

    def begin(self, feed: TokenFeed) -> None:
        self.feed = feed
        self._opens: dict[ast.Node, Token] = {}  # the brackets round a node, which belong to its parent
        self._closes: dict[ast.Node, Token] = {}
        self._depths: dict[ast.Node, int] = {}

    def nested(self, node: _N, inner: ast.Node) -> _N:
        """Count nesting that needs no brackets, as in `if (a) if (b)` and `- - x`."""
        depth = self._depths[node] = self._depths.get(inner, 0) + 1
        if depth > limits.NESTING:
            raise limits.LimitError
        return node

    def start_of(self, node: ast.Node) -> Token:
        return self._opens.get(node) or node.first

    def end_of(self, node: ast.Node) -> Token:
        return self._closes.get(node) or node.last

    def start_list(self, values: Values) -> Values:
        return values

    def more_list(self, values: Values) -> Any:
        values[0].append(values[1])
        return values[0]

    # Operators

    def link(self, values: Values) -> Values:
        chain = values[0]
        if type(chain) is not list:
            return values
        chain += values[1], values[2]
        return chain

    def link_conditional(self, values: Values) -> Values:
        return self.link([values[0], (values[2] if len(values) == 5 else None,), values[-1]])

    def finished(self, values: Values) -> Any:
        chain = values[0]
        return self.finish(chain) if type(chain) is list else chain

    def finish(self, chain: Any) -> Any:
        if type(chain) is not list:
            return chain
        if len(chain) == 3:
            return self._join(chain[0], chain[1], chain[2])
        waiting: list[tuple[int, ast.Expr, Any]] = []
        operand = chain[0]
        for index in range(1, len(chain), 2):
            op = chain[index]
            level = _CONDITIONAL if type(op) is tuple else _LEVELS.get(op.text, _HOST_OPERATOR)
            while waiting and waiting[-1][0] >= level + (level < 0):
                _, left, earlier = waiting.pop()
                operand = self._join(left, earlier, operand)
            waiting.append((level, operand, op))
            operand = chain[index + 1]
        for _, left, op in reversed(waiting):
            operand = self._join(left, op, operand)
        return operand

    def _join(self, left: ast.Expr, op: Any, right: ast.Expr) -> ast.Expr:
        first, last = self._opens.get(left) or left.first, self._closes.get(right) or right.last
        if type(op) is tuple:
            return ast.Conditional(first, last, left, op[0] or left, right)
        if op.text in PRECEDENCE:
            return ast.Binary(first, last, op.text, left, right)
        if op.text in _LEVELS:
            return ast.Assign(first, last, op.text[:-1], left, right)
        return ast.Hole(first, last, [op.text])

    def start_commas(self, values: Values) -> ast.Comma:
        item = self.finish(values[0])
        return self.more_commas([ast.Comma(self.start_of(item), item.last, [item]), *values[1:]])

    def more_commas(self, values: Values) -> ast.Comma:
        comma: ast.Comma = values[0]
        comma.items.append(self.finish(values[2]))
        comma.last = self.end_of(comma.items[-1])
        return comma

    def unary(self, values: Values) -> ast.Unary:
        op, operand = values
        return self.nested(ast.Unary(op, self.end_of(operand), op.text, operand), operand)

    def step_before(self, values: Values) -> ast.Step:
        op, operand = values
        return ast.Step(op, self.end_of(operand), op.text[0], operand, True)

    def step_after(self, values: Values) -> ast.Step:
        operand, op = values
        return ast.Step(self.start_of(operand), op, op.text[0], operand, False)

    def cast(self, values: Values) -> ast.Expr:
        opener, type_, _, operand = values
        selectors: list[ast.Member | ast.Index] = []
        inner = operand
        while inner not in self._opens and isinstance(inner, (ast.Member, ast.Index)):
            selectors.append(inner)
            inner = inner.base
        if (
            not selectors
            or inner not in self._opens
            or not (isinstance(inner, ast.Comma) or self.is_vector(type_))
        ):
            return self.nested(ast.Cast(opener, self.end_of(operand), type_, operand), operand)
        selectors[-1].base = ast.Cast(opener, self.end_of(inner), type_, inner)  # `(int2)(a, b).x`
        for selector in selectors:
            selector.first = opener
        return selectors[0]

    def is_vector(self, type_: ast.TypeExpr) -> bool:
        if isinstance(type_, ast.Qualified):
            type_ = type_.base
        return isinstance(type_, ast.NamedType) and self.feed.meaning(type_.name) == "vector"

    def size_of_value(self, values: Values) -> ast.SizeQuery:
        return ast.SizeQuery(values[0], self.end_of(values[1]), _size_query(values[0]), values[1])

    def size_of_type(self, values: Values) -> ast.SizeQuery:
        return ast.SizeQuery(values[0], values[3], _size_query(values[0]), values[2])

    # Operands

    def name(self, values: Values) -> ast.Name:
        token = values[0]
        return ast.Name(token, token, token.text)

    def number(self, values: Values) -> ast.Number:
        token = values[0]
        return ast.Number(token, token, token.text)

    def character(self, values: Values) -> ast.Expr:
        token = values[0]
        code = character_code(token.text)
        number = ast.Number(token, token, str(abs(code)))
        return number if code >= 0 else ast.Unary(token, token, "-", number)

    def string_literal(self, values: Values) -> ast.String:
        tokens = values[0]
        return ast.String(tokens[0], tokens[-1], "".join(token.text[1:-1] for token in tokens))

    def hole(self, values: Values) -> ast.Hole:
        return ast.Hole(values[0], values[0].last, values[0].names)

    def bracketed(self, values: Values) -> Any:
        node = self.finish(values[1])
        self._opens[node], self._closes[node] = values[0], values[2]
        return node

    def statement_expression(self, values: Values) -> ast.StatementExpr:
        return ast.StatementExpr(values[0], values[2], values[1])

    def compound_literal(self, values: Values) -> ast.CompoundLiteral:
        return ast.CompoundLiteral(values[0], values[3].last, values[1], values[3])

    def index(self, values: Values) -> ast.Index:
        base = values[0]
        return ast.Index(self._opens.get(base) or base.first, values[3], base, self.finish(values[2]))

    def call(self, values: Values) -> ast.Call:
        return ast.Call(
            self.start_of(values[0]), values[-1], values[0], values[2] if len(values) == 4 else []
        )

    def member(self, values: Values) -> ast.Member:
        base, op, name = values
        return ast.Member(self._opens.get(base) or base.first, name, base, name.text, op.kind == "ARROW")

    def start_arguments(self, values: Values) -> Values:
        return [self.finish(values[0])] if type(values[0]) is list else values

    def more_arguments(self, values: Values) -> Any:
        values[0].append(self.finish(values[2]))
        return values[0]

    # Initialisers

    def init_list(self, values: Values) -> ast.InitList:
        return ast.InitList(values[0], values[-1], values[1] if len(values) > 2 else [])

    def start_init_items(self, values: Values) -> Any:
        return self.more_init_items([[], None, values[0]])

    def more_init_items(self, values: Values) -> Any:
        items, _, item = values
        items.append(item if type(item) is tuple else ([], self.finish(item)))
        return items

    def designated(self, values: Values) -> tuple[Any, Any]:
        return values[0], self.finish(values[2])

    def designators(self, values: Values) -> Any:
        designators = values[0] if type(values[0]) is list else []
        designators.append(self.finish(values[-2]) if values[-1].kind == "RSQB" else values[-1].text)
        return designators

    def range_designators(self, values: Values) -> Any:
        """GNU's `[a ... b]` is an index that no analysis knows."""
        return self.designators([*values[:-4], ast.Hole(values[-5], values[-1], []), values[-1]])


def _size_query(keyword: Token) -> Literal["sizeof", "alignof", "vec_step"]:
    return "sizeof" if keyword.text == "sizeof" else "vec_step" if keyword.text == "vec_step" else "alignof"
