"""Variables and typedefs: where each may be declared (OpenCL C 3.0, 6.7 and 6.11), and redeclarations."""

from __future__ import annotations

from contextlib import nullcontext

from kernlint.grammar import ast
from kernlint.sema.constants import run_time_part
from kernlint.sema.context import STATE_THE_VERSION, STATEMENTS, Context, Symbol, handles
from kernlint.sema.declared_types import declarator_type, require_half
from kernlint.sema.functions import declare_function
from kernlint.sema.initialisers import check_initialiser
from kernlint.sema.model import Declared, Variable
from kernlint.sema.types import EVENT, SAMPLER, VOID, Image, Record, same_type


@handles(STATEMENTS, ast.Declaration)
def declaration(cx: Context, node: ast.Declaration) -> None:
    if node.first.text in ("register", "auto") and cx.language.version >= 120:
        cx.error(node, f"OpenCL C has no `{node.first.text}`", help="drop it")
    if not node.declarators:
        cx.declared(node.base)
    for declarator in node.declarators:
        if node.storage == "typedef":
            _typedef(cx, declarator)
        elif isinstance(declarator.type, ast.FunctionOf):
            maybe_macro = bool(cx.blocks) and cx.declared(node.base).guessed  # as in `assert(f(int(x)));`
            with cx.without_errors() if maybe_macro else nullcontext():
                declare_function(cx, declarator, node.storage, node.is_inline)
        elif node.storage == "extern" and cx.blocks and (binding := cx.file.find(declarator.name or "")):
            cx.bind(declarator.name or "", binding.symbol)
        else:
            _variable(cx, declarator, node.storage)


def _typedef(cx: Context, declarator: ast.Declarator) -> None:
    name, declared = declarator.name or "", declarator_type(cx, declarator)
    earlier = cx.in_this_scope(name)
    if isinstance(declared.type, Record) and not declared.type.alias:
        declared.type.alias = name
        if cx.blocks:
            cx.file.prevent_reuse()
    if isinstance(earlier, Declared):
        if not (same_type(earlier.type, declared.type) or earlier.guessed or declared.guessed):
            cx.error(
                declarator, f"`{name}` is defined as {{}} and again as {{}}", earlier.type, declared.type
            )
    elif earlier is not None:
        cx.error(declarator, f"`{name}` is already declared in this scope")
    cx.bind(name, declared)


def _variable(cx: Context, declarator: ast.Declarator, storage: ast.Storage | None) -> None:
    declared, init = declarator_type(cx, declarator), declarator.init
    static = storage is not None or not cx.blocks
    space = declared.space or "private"
    if static and space == "private":
        space = "constant" if declared.const or declared.type is SAMPLER else "global"
    variable = cx.notes.variables[declarator] = Variable(declarator, declared, space, cx.notes)
    earlier = cx.in_this_scope(variable.name)
    if earlier is not None:
        _check_redeclaration(cx, variable, earlier)
    if init or not (isinstance(earlier, Variable) and not cx.blocks):
        cx.bind(variable.name, variable)
    if not declared.guessed:
        _check_placement(cx, variable, storage)
        require_half(cx, declarator, declared.type)
    if init is None:
        return
    type, variable.entries, constant = check_initialiser(cx, declared, init)
    if type is not declared.type:
        variable.retype(declared._replace(type=type))
    if (declared.const or space == "constant") and not declared.volatile:
        variable.typed.constant = constant
    if space in ("constant", "global") and (part := run_time_part(init, cx.notes)):
        cx.error(part, f"the initialiser of `{variable.name}` must be a constant, and this is not one")


def _check_redeclaration(cx: Context, variable: Variable, earlier: Symbol) -> None:
    """At file scope a variable may be declared again with the same type, and initialised once."""
    name, declared = variable.name, variable.declared
    if cx.blocks or not isinstance(earlier, Variable):
        cx.error(variable.declarator, f"`{name}` is already declared in this scope")
    elif earlier.declarator.init and variable.declarator.init:
        cx.error(variable.declarator, f"`{name}` is defined twice")
    elif not (
        same_type(earlier.declared.type, declared.type) or earlier.declared.guessed or declared.guessed
    ):
        message = f"`{name}` is declared as {{}} and again as {{}}"
        cx.error(variable.declarator, message, earlier.declared.type, declared.type)


def _check_placement(cx: Context, variable: Variable, storage: ast.Storage | None) -> None:
    """`__local` variables are left to the rule `invalid-local-declaration`."""
    node, name, type, space = (
        variable.declarator,
        variable.name,
        variable.declared.type,
        variable.declared.space,
    )
    lasting = storage is not None or not cx.blocks
    if type is VOID or isinstance(type, Image) or (type is EVENT and (lasting or space == "local")):
        cx.error(node, f"the variable `{name}` cannot have the type {{}} here", type)
    elif isinstance(type, Record) and not type.complete and storage != "extern":
        cx.require_definition(type, node)
    elif space == "constant" and not node.init and storage != "extern":
        cx.error(node, f"the `__constant` variable `{name}` needs an initialiser")
    elif space == "constant" and not lasting and not _in_outermost_kernel_block(cx):
        help = "move it to file scope, or make it `const`"
        cx.error(node, f"the `__constant` variable `{name}` is not in a kernel's outermost block", help=help)
    elif space == "global" and not lasting:
        help = "drop `__global`, or make it a pointer to `__global` memory"
        cx.error(node, f"`{name}` is a function's own variable, so it cannot be `__global`", help=help)
    elif lasting and space not in ("constant", "local") and type is not SAMPLER and cx.language.version < 200:
        where = "a `static` variable" if cx.blocks else "a variable at file scope"
        help = f"write `__constant`, or {STATE_THE_VERSION}"
        cx.error(node, f"`{name}` is {where}, so before OpenCL C 2.0 it must be `__constant`", help=help)
    elif storage == "static" and cx.blocks and cx.language.version < 200:
        cx.uses_extension("static variable", node)


def _in_outermost_kernel_block(cx: Context) -> bool:
    definition = cx.function.definition if cx.function else None
    if definition is None or len(cx.blocks) > 1:
        return False
    return definition.is_kernel or any(each.name == "host_macro" for each in definition.attributes)
