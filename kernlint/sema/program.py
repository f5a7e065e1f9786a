"""Check a program: its file scope, the linted file's own functions, and all that those reach.

Headers can hold thousands of functions and tables. So the first pass declares only types and enumerators,
and leaves each other declaration waiting until something names it.

After an edit inside function bodies, the file scope is the same as before. A checker then takes it over from
the earlier one, with the results for the bodies that did not change. That holds only while the bodies leave
no mark on the file scope, which is nearly always. Otherwise the whole program is checked again.
"""

from __future__ import annotations

from typing import NamedTuple

from kernlint.grammar import ast
from kernlint.grammar.places import written_range
from kernlint.grammar.unit import TranslationUnit
from kernlint.options import Build
from kernlint.sema import calls, declarations, expressions, operators
from kernlint.sema.context import Binding, Context, Symbol
from kernlint.sema.functions import declare_function
from kernlint.sema.model import Annotations, Function, Language, Reports, Semantics, Variable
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


class _CheckedBody(NamedTuple):
    tree: ast.Block
    notes: Annotations
    parameters: list[Variable]
    reports: Reports


class _Scope:
    """The names at file scope, and the results that rest only on those."""

    def __init__(self) -> None:
        self.bindings: dict[str, Binding] = {}
        self.waiting: dict[str, list[int]] = {}  # by name, the positions of its unchecked declarations
        self.done: set[int] = set()
        self.functions: dict[int, Function] = {}  # by the position of the definition
        self.names: list[str] = []
        self.own_functions: list[Function] = []
        self.reports = Reports()  # on the types, and on the linted file's own declarations
        self.bodies: dict[Function, _CheckedBody] = {}
        self.reusable = True


class Checker:
    """Checks one program. `earlier` checked it before an edit, and cannot be used afterwards."""

    def __init__(self, unit: TranslationUnit, language: Language, earlier: Checker | None = None) -> None:
        self.unit = unit
        self.language = language
        self.semantics = Semantics(language)
        self._earlier = earlier
        self._scope = _Scope()
        self._reports: Reports = self.semantics  # of the code that is being checked
        self._in_bodies = False
        # The unit's problems grow as the bodies of header functions are parsed.
        self._problem_counts: dict[ast.Function | None, int] = {None: len(unit.problems)}
        self._problems_seen = 0
        self.has_problems = self.has_host_qualifiers = False

    def run(self) -> Semantics:
        earlier, self._earlier = self._earlier, None
        self._see_problems(self._problem_counts[None])
        if earlier and self._has_same_scope(earlier):
            self._take_over(earlier)
            self._check_bodies()
            if self.has_host_qualifiers == earlier.has_host_qualifiers:
                return self.semantics
            self._start_again()  # the kept declarations were checked as if no host macro was missing
        self._declare_file_scope()
        self._check_bodies()
        return self.semantics

    def check_expression(self, node: ast.Expr, variables: list[Variable]) -> Annotations:
        """Check an expression from outside the program, in a scope with `variables`. Errors are not kept."""
        self._see_problems(len(self.unit.problems))
        cx = Context(self, len(self.unit.declarations))
        cx.open_block()
        for variable in variables:
            cx.bind(variable.name, variable)
        cx.value(node)
        return cx.notes

    # The file scope

    def _declare_file_scope(self) -> None:
        scope, own = self._scope, []
        self._reports = scope.reports
        for position, item in enumerate(self.unit.declarations):
            if defines_types(item):
                self._declare(position)
            else:
                for name in _names_in(item):
                    scope.waiting.setdefault(name, []).append(position)
            token = item.name_token if isinstance(item, ast.Function) else item.last
            is_kernel = isinstance(item, ast.Function) and item.is_kernel
            if is_kernel or written_range(token, token)[0].path == self.unit.path:
                own.append((position, item))
        scope.names = [*scope.bindings, *scope.waiting]
        for position, item in own:
            for name in _names_in(item):
                self.find(name)
            if isinstance(item, ast.Function):
                scope.own_functions.append(scope.functions[position])

    def _declare(self, position: int) -> None:
        if position in self._scope.done:
            return
        self._scope.done.add(position)
        item, cx = self.unit.declarations[position], Context(self, position)
        outer, self._reports = self._reports, cx.reports
        try:
            if isinstance(item, ast.Function):
                self._scope.functions[position] = declare_function(cx, item, item.storage, item.is_inline)
            else:
                cx.run(item)
        finally:
            self._reports = outer
            if not cx.reports.is_empty():
                outer.add(cx.reports)
                if self._in_bodies:  # these reports go to whichever body names the declaration first
                    self.prevent_reuse()

    def find(self, name: str) -> Binding | None:
        scope = self._scope
        if name in scope.waiting:
            for position in scope.waiting.pop(name):
                self._declare(position)
        return scope.bindings.get(name)

    def bind(self, name: str, symbol: Symbol, cx: Context) -> None:
        earlier = self._scope.bindings.get(name)
        position = min(earlier.position, cx.position) if earlier else cx.position
        notes = Annotations() if isinstance(symbol, list) else cx.notes  # each overload has its own
        self._scope.bindings[name] = Binding(symbol, position, notes)
        if self._in_bodies and not isinstance(symbol, list | Variable):  # a tag that nothing waited for
            self.prevent_reuse()

    # Bodies

    def _check_bodies(self) -> None:
        scope, semantics = self._scope, self.semantics
        self._in_bodies = True
        semantics.file_names = scope.names
        semantics.add(scope.reports)
        queue = list(dict.fromkeys([*scope.own_functions, *scope.reports.callees]))
        reached = set(queue)
        for function in queue:  # grows as it is read
            reports = self._check_body(function)
            semantics.add(reports)
            queue += [callee for callee in reports.callees if callee not in reached]
            reached.update(reports.callees)
        for function in semantics.callees:
            function.called = True
        self._reports = semantics

    def _check_body(self, function: Function) -> Reports:
        assert function.definition
        self.semantics.functions[function.definition] = function
        tree = function.definition.body()
        self._see_problems(self._problem_counts.setdefault(function.definition, len(self.unit.problems)))
        if tree is None:
            return Reports()
        kept = self._scope.bodies.get(function)
        if kept and kept.tree is tree and self._scope.reusable:
            function.body, function.variables = kept.notes, kept.parameters
            return kept.reports
        cx = Context(self, function.defined_at, function)
        self._reports = cx.reports
        try:
            check_body(cx, function, tree)
        except Exception as error:  # it is reported for the kernels that call this, and spares the others
            function.failure = error
            self.prevent_reuse()
        else:
            function.body = cx.notes
            self._scope.bodies[function] = _CheckedBody(tree, cx.notes, function.variables, cx.reports)
        return cx.reports

    def _see_problems(self, count: int) -> None:
        """Take note of the unit's first `count` problems."""
        new, self._problems_seen = self.unit.problems[self._problems_seen : count], count
        self.has_problems = count > 0
        if not self.has_host_qualifiers and any(each.rule == "undefined-macro" for each in new):
            self.has_host_qualifiers = True
            if self._in_bodies:
                self.prevent_reuse()

    # Reuse after an edit

    def prevent_reuse(self) -> None:
        self._scope.reusable = False

    def _has_same_scope(self, earlier: Checker) -> bool:
        """The parser gives the very same nodes for declarations and heads whose tokens have not changed."""
        return (
            earlier._scope.reusable
            and (earlier.unit.path, earlier.language) == (self.unit.path, self.language)
            and earlier.has_host_qualifiers == self.has_host_qualifiers
            and _heads(earlier.unit) == _heads(self.unit)
        )

    def _take_over(self, earlier: Checker) -> None:
        self._scope, earlier._scope = earlier._scope, self._scope
        earlier.prevent_reuse()
        for position, function in self._scope.functions.items():
            definition = self.unit.declarations[position]
            assert isinstance(definition, ast.Function)
            function.definition, function.called = definition, False
            function.body, function.variables = None, []

    def _start_again(self) -> None:
        self.semantics, self._scope = Semantics(self.language), _Scope()
        self._in_bodies, self._problems_seen, self.has_host_qualifiers = False, 0, False
        self._see_problems(self._problem_counts[None])


def _heads(unit: TranslationUnit) -> list[ast.Node]:
    return [item.type if isinstance(item, ast.Function) else item for item in unit.declarations]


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
