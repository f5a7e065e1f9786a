"""Check a program: its file scope, the linted file's own functions, and all that those reach.

Headers can hold thousands of functions and tables. So the first pass declares only types and enumerators,
and leaves each other declaration waiting until something names it.
"""

from __future__ import annotations

from kernlint.grammar import ast
from kernlint.grammar.places import written_range
from kernlint.grammar.unit import TranslationUnit
from kernlint.options import Build
from kernlint.sema import calls, declarations, expressions, operators
from kernlint.sema.context import Binding, Context, Symbol
from kernlint.sema.functions import declare_function
from kernlint.sema.model import Annotations, Function, Language, Semantics, Variable
from kernlint.sema.statements import check_body

__all__ = ["Checker", "calls", "declarations", "expressions", "language_of", "operators"]

_Item = ast.Declaration | ast.Function
_SINCE_2_0 = frozenset(
    """generic __generic to_global to_local to_private get_fence work_group_barrier get_enqueued_local_size
    get_global_linear_id get_local_linear_id atomic_int atomic_uint atomic_long atomic_ulong atomic_float
    atomic_flag memory_order_relaxed memory_scope_device enqueue_kernel work_group_reduce_add
    work_group_reduce_min work_group_reduce_max work_group_broadcast work_group_scan_inclusive_add
    work_group_scan_exclusive_add cl_khr_subgroups get_sub_group_id get_sub_group_local_id""".split()
)


def language_of(unit: TranslationUnit, build: Build) -> Language:
    """Compilers default to 1.2. Unless the host's options are all known, the source may show it to be 2.0."""
    extensions = {pragma.name for pragma in unit.extensions if pragma.enable}
    looks_old = build.strict or _SINCE_2_0.isdisjoint(unit.consulted | extensions)
    version = build.stated_version or (120 if looks_old else 200)
    double_literals = "-cl-single-precision-constant" not in build.flags
    half_enabled = not build.strict or not extensions.isdisjoint(
        ("cl_khr_fp16", "all")
    )  # the host may add it
    return Language(
        version, double_literals, "cl_qcom_extra_vector_types" in extensions, half_enabled, build.strict
    )


class Checker:
    """The file scope of one program."""

    def __init__(self, unit: TranslationUnit, language: Language) -> None:
        self.unit = unit
        self.semantics = Semantics(language)
        self._bindings: dict[str, Binding] = {}
        self._waiting: dict[str, list[int]] = {}  # by name, the positions of its unchecked declarations
        self._done: set[int] = set()
        self._functions: dict[ast.Function, Function] = {}
        self._reached: dict[Function, None] = {}
        self._queue: list[Function] = []
        self._problems_seen, self._host_qualifiers = 0, False

    def run(self) -> Semantics:
        items, own = self.unit.declarations, []
        for position, item in enumerate(items):
            if defines_types(item):
                self._declare(position)
            else:
                for name in _names_in(item):
                    self._waiting.setdefault(name, []).append(position)
            token = item.name_token if isinstance(item, ast.Function) else item.last
            is_kernel = isinstance(item, ast.Function) and item.is_kernel
            if is_kernel or written_range(token, token)[0].path == self.unit.path:
                own.append(item)
        self.semantics.file_names = [*self._bindings, *self._waiting]
        for item in own:
            for name in _names_in(item):
                self.find(name)
            if isinstance(item, ast.Function):
                self.reach(self._functions[item])
        for function in self._queue:  # grows as it is read
            self._check_body(function)
        return self.semantics

    def check_expression(self, node: ast.Expr, variables: list[Variable]) -> Annotations:
        """Check an expression from outside the program, in a scope with `variables`. Errors are not kept."""
        cx = Context(self, len(self.unit.declarations))
        cx.semantics = Semantics(cx.language)
        cx.open_block()
        for variable in variables:
            cx.bind(variable.name, variable)
        cx.value(node)
        return cx.notes

    def _declare(self, position: int) -> None:
        if position in self._done:
            return
        self._done.add(position)
        item, cx = self.unit.declarations[position], Context(self, position)
        if isinstance(item, ast.Function):
            self._functions[item] = declare_function(cx, item, item.storage, item.is_inline)
        else:
            cx.run(item)

    def _check_body(self, function: Function) -> None:
        assert function.definition
        self.semantics.functions[function.definition] = function
        body = function.definition.body()
        if body is not None:
            cx = Context(self, function.defined_at, function)
            try:
                check_body(cx, function, body)
                function.body = cx.notes
            except Exception as error:  # it is reported for the kernels that call this, and spares the others
                function.failure = error

    @property
    def has_host_qualifiers(self) -> bool:
        problems = self.unit.problems  # grows as the bodies of header functions are parsed
        if len(problems) > self._problems_seen:
            self._host_qualifiers |= any(
                each.rule == "undefined-macro" for each in problems[self._problems_seen :]
            )
            self._problems_seen = len(problems)
        return self._host_qualifiers

    def find(self, name: str) -> Binding | None:
        if name in self._waiting:
            for position in self._waiting.pop(name):
                self._declare(position)
        return self._bindings.get(name)

    def bind(self, name: str, symbol: Symbol, cx: Context) -> None:
        earlier = self._bindings.get(name)
        position = min(earlier.position, cx.position) if earlier else cx.position
        notes = Annotations() if isinstance(symbol, list) else cx.notes  # each overload has its own
        self._bindings[name] = Binding(symbol, position, notes)

    def reach(self, function: Function) -> None:
        if function not in self._reached:
            self._reached[function] = None
            self._queue.append(function)


def _names_in(item: _Item) -> list[str]:
    if isinstance(item, ast.Function):
        return [item.name]
    return [declarator.name for declarator in item.declarators if declarator.name]


def defines_types(item: _Item) -> bool:
    if isinstance(item, ast.Declaration) and (item.storage == "typedef" or not item.declarators):
        return True
    base = item.base if isinstance(item, ast.Declaration) else item.type.result
    while isinstance(base, ast.Qualified):
        base = base.base
    return isinstance(base, ast.RecordSpec | ast.EnumSpec) and base.members is not None
