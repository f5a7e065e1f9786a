"""Running the rules over one file's programs. A rule that fails loses only its own findings."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import TypeVar

from kernlint.engine.comments import kernel_spans, kernels_at
from kernlint.engine.failures import LIMITS, PluginError, describe
from kernlint.engine.kernel_cache import KernelCache, KernelResult
from kernlint.engine.recorded import RecordedFindings, launches_to_check
from kernlint.engine.registry import COVERAGE_RULES, enabled_rules, rules_named
from kernlint.engine.reports import figures_of, own_defines
from kernlint.engine.settings import Settings
from kernlint.engine.suppressions import Suppressions
from kernlint.grammar.places import place_of_token
from kernlint.ir.nodes import Kernel
from kernlint.result import Diagnostic, Place, Severity, TargetReport
from kernlint.rules.base import Finding, KernelContext, ProgramContext, Rule

Context = TypeVar("Context", KernelContext, ProgramContext)


class Checker:
    """Gathers the findings and the figures of one file."""

    def __init__(self, path: str, settings: Settings, cache: KernelCache | None = None) -> None:
        self._settings, self._cache = settings, cache
        self._figures: dict[Kernel, tuple[TargetReport, ...]] = {}
        self.rules = enabled_rules(settings)
        self._severities: dict[str, Severity] = dict.fromkeys(
            COVERAGE_RULES if settings.strict else (), "error"
        )
        self._severities |= {rule: level for name, level in settings.severities for rule in rules_named(name)}
        self.gave_up: set[str | None] = set()  # the kernels on which some check gave up
        self._suppressions = Suppressions(path)
        self._found: list[Diagnostic] = []
        self._failures = 0
        self._recorded = RecordedFindings(settings, self.rules, self._severities)

    def check_recorded(
        self, contexts: list[ProgramContext], unrecorded: Callable[[], list[ProgramContext]]
    ) -> None:
        """Check one recorded build. `unrecorded` analyses the same files without the recording."""

        @cache
        def found_without(rule: str) -> list[Diagnostic]:
            checker = Checker("", self._settings._replace(figures=False))
            checker.rules = {rule: self.rules[rule]}
            for context in unrecorded():
                checker._check(context)
            return checker._found

        start = len(self._found)
        launches: dict[int, KernelContext] = {}
        for context in contexts:
            launches |= self._check(context)
            self._suppressions.read(context)
        found = [(each, launches.get(at)) for at, each in enumerate(self._found[start:], start)]
        self._found[start:] = self._recorded.judged(found, contexts, found_without)

    def check(self, contexts: list[ProgramContext]) -> None:
        """Check one program under each of its builds and groups of GPUs."""
        by_build: dict[tuple[str, ...], list[Diagnostic]] = {}
        for context in contexts:
            start = len(self._found)
            self._check(context)
            self._suppressions.read(context)
            by_build.setdefault(own_defines(context.build, self._settings), []).extend(self._found[start:])
            del self._found[start:]
        self._found += _naming_their_builds(by_build)

    def figures_of(self, context: KernelContext) -> tuple[TargetReport, ...]:
        """Those of a kernel that has been checked. Each can be taken once."""
        return self._figures.pop(context.kernel)

    def fail(
        self, error: Exception, doing: str, place: Place, kernel: str | None, gpus: tuple[str, ...]
    ) -> None:
        self._failures += 1
        if not isinstance(error, LIMITS):
            failure = internal_error(f"{doing} failed: {describe(error)}", place, kernel, gpus)
            advice = "report it to the plugin's authors; --ignore with the rule's name turns it off"
            self._found.append(replace(failure, help=advice) if isinstance(error, PluginError) else failure)
        elif rule := self.rules.get("analysis-incomplete"):
            self._add(rule, Finding(f"{doing} was given up: {describe(error)}", place), kernel, gpus)

    def diagnostics(self) -> tuple[Diagnostic, ...]:
        found = self._suppressions.apply(self._found)
        about_comments = [("invalid-comment", self._suppressions.invalid())]
        if not self._failures:
            about_comments.append(("unused-suppression", self._suppressions.unused(self.rules)))
        self._found = []
        for name, findings in about_comments:
            for finding in findings if name in self.rules else ():
                self._add(self.rules[name], finding, None, self._settings.gpus)
        return (*found, *self._suppressions.apply(self._found))

    def _check(self, context: ProgramContext) -> dict[int, KernelContext]:
        """Gives the launch that led to each finding of a kernel's rule, by its index."""
        gpus = tuple(context.gpus)
        launches, start = {}, len(self._found)
        for kernel in context.kernels:
            findings, self._figures[kernel.kernel] = self._result_of(kernel, gpus)
            for index, found in findings:
                launches[len(self._found)] = (kernel, *kernel.others)[index]
                self._found.append(found)
        spans = kernel_spans(context.program)
        # Last, since a kernel's rule may be the first to need a header's function, and find a problem in it.
        for rule in self.rules.values():
            if rule.check_program:
                for finding in self._run(rule, rule.check_program, context, context.start, None, gpus):
                    around = kernels_at(spans, finding.place.file, finding.place.line)
                    self._add(rule, finding, around[0].name if around else None, gpus)
        for crashed, why in context.program.crashes:
            place = place_of_token(crashed.function.name_token)
            self._failures += 1
            self._found.append(
                internal_error(f"analysing `{crashed.name}` failed: {why}", place, crashed.name, gpus)
            )
        self.gave_up.update(each.kernel for each in self._found[start:] if each.rule == "analysis-incomplete")
        return launches

    def _result_of(self, kernel: KernelContext, gpus: tuple[str, ...]) -> KernelResult:
        unit, name, failures = kernel.program.unit, kernel.kernel.name, self._failures
        if self._cache and (recalled := self._cache.result_of(unit, kernel.kernel)):
            return recalled
        result = KernelResult([], figures_of(kernel) if self._settings.figures else ())
        indices = {id(each): index for index, each in enumerate((kernel, *kernel.others))}
        # This one is last, since it speaks of the checks that the others ran.
        for rule in sorted(self.rules.values(), key=lambda rule: rule.name == "analysis-incomplete"):
            if check := rule.check_kernel:
                for each in launches_to_check(rule, kernel):
                    for finding in self._run(rule, check, each, each.place, name, gpus):
                        result.findings.append(
                            (indices[id(each)], self._diagnostic(rule, finding, name, gpus))
                        )
        if self._cache and self._failures == failures:
            self._cache.keep(unit, kernel.kernel, result)
        return result

    def _run(
        self,
        rule: Rule,
        check: Callable[[Context], Iterable[Finding]],
        context: Context,
        place: Place,
        kernel: str | None,
        gpus: tuple[str, ...],
    ) -> list[Finding]:
        found: list[Finding] = []
        try:
            found.extend(check(context))
        except Exception as error:
            doing = f"the rule `{rule.name}`" + (f" of the plugin {rule.plugin}" if rule.plugin else "")
            self.fail(error, doing, place, kernel, gpus)
        return found

    def _add(self, rule: Rule, finding: Finding, kernel: str | None, gpus: tuple[str, ...]) -> None:
        self._found.append(self._diagnostic(rule, finding, kernel, gpus))

    def _diagnostic(
        self, rule: Rule, finding: Finding, kernel: str | None, gpus: tuple[str, ...]
    ) -> Diagnostic:
        return Diagnostic(
            rule=rule.name,
            severity=self._severities.get(rule.name) or finding.severity or rule.severity,
            message=finding.message,
            help=finding.help,
            place=finding.place,
            kernel=kernel,
            gpus=gpus if finding.gpus is None else tuple(finding.gpus),
            related=tuple(finding.related),
            fix=finding.fix,
        )


def internal_error(message: str, place: Place, kernel: str | None, gpus: tuple[str, ...]) -> Diagnostic:
    """No setting turns this off, since the user must know that part of the result is missing."""
    return Diagnostic(
        rule="internal-error",
        severity="error",
        message=message,
        help="this is a bug, not a fault in your code; please report it with the file and the options",
        place=place,
        kernel=kernel,
        gpus=gpus,
    )


def _naming_their_builds(by_build: dict[tuple[str, ...], list[Diagnostic]]) -> Iterable[Diagnostic]:
    """A finding that only some sets of defines lead to says which.

    It loses an unsafe fix that the others lack, since the edit would change their code too.
    """
    fixes = [{found.fix for found in each} for each in by_build.values()]
    said = [{(found.rule, found.place, found.message) for found in each} for each in by_build.values()]
    for defines, each in by_build.items():
        options = " ".join(f"-D {define}" for define in defines) or "the empty set of defines"
        for found in each:
            if found.fix and not found.fix.safe and not all(found.fix in other for other in fixes):
                found = replace(found, fix=None)
            if all((found.rule, found.place, found.message) in other for other in said):
                yield found
            else:
                yield replace(found, message=f"{found.message} (with {options})")
