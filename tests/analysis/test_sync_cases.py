"""Each pair in fixtures/sync, with and without its launch."""

import pytest

import kernlint
from kernlint.analysis.symbolic import executor
from tests.analysis.sync_cases import CASES


def findings(case, bad, launched):
    result = kernlint.lint_text(
        case.text,
        gpus="sm_86",
        defines=f"BAD={bad}",
        local_size=case.size if launched else None,
        select=["Synchronisation", "internal-error", "syntax-error"],
        ignore=["global-race"],  # many cases have all rows of a group store to one element of `out`
        config=False,
    )
    assert result.kernels
    return result.diagnostics


@pytest.mark.parametrize("launched", [True, False], ids=["launch", "none"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.rule}:{case.name}")
def test_pair(case, launched):
    assert [found.message for found in findings(case, 0, launched)] == []
    if launched or "launch-only" not in case.tags:
        marks = {number for number, line in enumerate(case.text.splitlines(), 1) if "<- here" in line}
        found = findings(case, 1, launched)
        places = [at.place for each in found if each.rule == case.rule for at in (each, *each.related)]
        assert marks & {place.line for place in places}, [(each.rule, each.message) for each in found]
        assert "internal-error" not in [each.rule for each in found]


@pytest.mark.parametrize(("budgets", "lines"), [(0, [3]), (executor._ABANDON_AFTER_BUDGETS, [])])
def test_a_loop_that_the_budget_abandons_gets_a_note(budgets, lines, monkeypatch):
    monkeypatch.setattr(executor, "_ABANDON_AFTER_BUDGETS", budgets)
    text = f"""__kernel void k(__local int *a, int n) {{
        int at = get_local_id(0);
        for (int i = 0; i < n; i++) {{ {"at = (at * 5 + 1) & 63;" * 3000} a[at] = i; }}
    }}"""
    result = kernlint.lint_text(
        text, gpus="sm_86", local_size=(64,), select=["missing-barrier"], config=False
    )
    assert [found.place.line for found in result.diagnostics if found.severity == "note"] == lines


def test_an_array_too_large_for_any_mask():
    text = """__kernel void k(__global int *out) {
        __local int a[0xffffffffffffffff];
        out[0] = a[255 - get_local_id(0)];
        a[get_global_id(0)] = 1;
    }"""
    result = kernlint.lint_text(text, gpus="sm_86", local_size=(256,), config=False)
    rules = {found.rule for found in result.diagnostics}
    assert "local-memory-limit" in rules
    assert "internal-error" not in rules
