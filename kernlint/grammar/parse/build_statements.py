"""Callbacks for the statement rules of `opencl.lark`. `Builder` has those of all the rules."""

from __future__ import annotations

from typing import Any

from kernlint.grammar import ast
from kernlint.grammar.parse.build_declarations import DeclarationBuilder, Declaring
from kernlint.grammar.parse.build_expressions import Values
from kernlint.grammar.tokens import HintedLoop, Token


class Builder(DeclarationBuilder):
    def block(self, values: Values) -> ast.Block:
        return ast.Block(values[0], values[-1], values[1] if len(values) == 3 else [])

    def empty_statement(self, values: Values) -> ast.Block:
        return ast.Block(values[-1], values[-1], [])

    def goto_label(self, values: Values) -> ast.Label:
        return ast.Label(values[0], values[1], values[0].text)

    def case_label(self, values: Values) -> ast.Case:
        value = self.finish(values[1]) if len(values) > 2 else None
        return ast.Case(values[0], values[-1], value, self.finish(values[3]) if len(values) == 5 else None)

    def labelled_statement(self, values: Values) -> ast.Block:
        label, statement = values
        if isinstance(statement, ast.Block) and statement.first.kind in ("CASE", "DEFAULT"):  # more labels
            statement.first = label.first
            statement.items.insert(0, label)
            return statement
        return ast.Block(label.first, statement.last, values)

    def if_statement(self, values: Values) -> ast.If:
        otherwise = values[6] if len(values) == 7 else None
        return self.nested(ast.If(values[0], values[-1].last, values[2], values[4], otherwise), values[4])

    def switch_statement(self, values: Values) -> ast.Switch:
        return self.nested(ast.Switch(values[0], values[4].last, values[2], values[4]), values[4])

    def jump(self, values: Values) -> ast.Jump:
        return ast.Jump(values[0], values[-1], values[0].text, values[1].text if len(values) == 3 else None)

    def return_statement(self, values: Values) -> ast.Return:
        return ast.Return(values[0], values[-1], values[1] if len(values) == 3 else None)

    # Loops

    def _hinted(self, loop: ast.Loop) -> ast.Loop:
        if isinstance(loop.first, HintedLoop):
            name, *count = loop.first.hint
            loop.unroll = name.text == "unroll"
            if count:
                self.feed.hinted_loops.append((loop, count))
        return self.nested(loop, loop.body)

    def while_loop(self, values: Values) -> ast.Loop:
        return self._hinted(ast.Loop(values[0], values[4].last, None, values[2], None, values[4], True, None))

    def do_loop(self, values: Values) -> ast.Loop:
        return self._hinted(ast.Loop(values[0], values[6], None, values[4], None, values[1], False, None))

    def for_start(self, values: Values) -> tuple[Token, Any, int]:
        if isinstance(values[2], Declaring):
            return values[0], self.declaration(values[2:]), values[2].mark
        return values[0], values[2], len(self.feed.shadowed)

    def optional(self, values: Values) -> Any:
        return values[0] if values else None

    def for_loop(self, values: Values) -> ast.Loop:
        (keyword, init, mark), test, _, step, _, body = values
        self.feed.close_loop_scope(mark)
        return self._hinted(ast.Loop(keyword, body.last, init, test, step, body, True, None))

    def attributed_loop(self, values: Values) -> Any:
        qualifiers, loop = values
        for attribute in qualifiers.attributes:
            if attribute.name == "opencl_unroll_hint":
                loop.unroll = (
                    attribute.args[0] if attribute.args and isinstance(attribute.args[0], ast.Expr) else True
                )
        return loop

    # Inline assembly

    def start_asm(self, values: Values) -> ast.Asm:
        return ast.Asm(values[0], values[0], values[0].text[1:-1], [], [])

    def more_asm(self, values: Values) -> Any:
        asm, constraint, _, operand, _ = values
        if constraint.text[1] in "=+":
            asm.outputs.append(operand)
        if constraint.text[1] != "=":
            asm.inputs.append(operand)
        return asm

    def asm_statement(self, values: Values) -> Any:
        asm = values[-3]
        asm.first, asm.last = values[0], values[-1]
        return asm
