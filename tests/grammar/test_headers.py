import os

import pytest

from kernlint.grammar import ast
from kernlint.grammar.parser import HeaderCache
from kernlint.grammar.places import place_of
from tests.grammar.support import (
    dump,
    functions,
    kernel,
    missing_names,
    nodes,
    preprocess,
    problems,
    read,
    spelt,
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    return write


def test_search_order_and_inputs(files):
    files("one/a.h", '#include "b.h"\n#include_next <a.h>')
    files("one/b.h", "near")
    files("two/a.h", "next")
    files("b.h", "far")
    unit = preprocess('#include "a.h"\n#include "c.h"', include_dirs=("one", "two"))
    assert spelt(unit) == "near next"
    assert problems(unit) == [("missing-include", 2, "cannot find `c.h`")]
    assert {path for path, text in unit.inputs.items() if text} == {"one/a.h", "one/b.h", "two/a.h"}
    assert {path for path, text in unit.inputs.items() if text is None} == {
        "a.h",
        "c.h",
        "one/c.h",
        "two/c.h",
    }


def test_a_computed_include_needs_its_macros():
    assert missing_names(read("#include PATH(a.h)")) == {"PATH"}


def test_a_missing_prelude():
    assert problems(read("", preludes=("p.h",))) == [("missing-include", 1, "cannot find `p.h`")]


def test_options():
    text = "A B F(1, 2) __OPENCL_C_VERSION__ __FAST_RELAXED_MATH__"
    flags = ("-cl-std=CL3.0", "-cl-fast-relaxed-math")
    unit = preprocess(text, "A", "B=", "F(x, ...)=x __VA_ARGS__", flags=flags)
    assert spelt(unit) == "1 1 2 300 1"


def test_a_headers_body_is_parsed_when_it_is_asked_for(files):
    files("a.h", "\nvoid broken() { 1 1; }")
    unit = read('#include "a.h"')
    assert unit.problems == []
    assert functions(unit)["broken"].body() is None
    assert [(problem.place.file, problem.place.line) for problem in unit.problems] == [("a.h", 2)]


def test_a_header_is_shared_only_where_it_means_the_same(files):
    files("a.h", "int f(int *x) { return (T) * x + N; }")
    headers = HeaderCache()

    def returned(before, *defines):
        return nodes(read(before + '\n#include "a.h"', *defines, headers=headers), ast.Return)[0].value

    first = returned("typedef int T;", "N=1")
    assert returned("typedef float T;", "N=1", "OTHER") is first
    assert dump(first) == "(Cast(T Unary(* x)) + 1)"
    assert dump(returned("enum { T };", "N=1")) == "((T * x) + 1)"
    assert dump(returned("enum { T };", "N=2")) == "((T * x) + 2)"
    assert dump(returned("enum { T };", "N=M")) == "((T * x) + M)"
    assert dump(returned("enum { T };", "N=M", "M=3")) == "((T * x) + 3)"


def test_the_cache_sees_edits_and_unsaved_text(files):
    overlay = {}
    headers = HeaderCache(overlay)
    files("a.h", "int a;")
    read('#include "a.h"', headers=headers)
    files("a.h", "int b;")
    assert spelt(read('#include "a.h"', headers=headers)) == "int b ;"
    overlay[os.path.abspath("a.h")] = "\nint c;"
    (declaration,) = read('#include "a.h"', headers=headers).declarations
    assert (dump(declaration), place_of(declaration).line) == ("c: int", 2)


@pytest.mark.parametrize(
    "text",
    [
        "#ifdef X1\nint a;\n#endif",
        "#if X1\nint a;\n#endif",
        "int a = X1;",
        "#define Y X1\nint a = Y;",
        "#define J(a, b) a ## b\nint a = J(X, 1);",
        "#define D defined(X1)\n#if D\nint a;\n#endif",
        "#pragma unroll X1",
    ],
)
def test_a_device_macro_that_matters_is_consulted(files, text):
    files("a.h", text)
    headers = HeaderCache()
    for device in ({}, {}, {"X1": "1"}):
        assert "X1" in read('#include "a.h"', device=device, headers=headers).consulted


def test_a_device_macro_that_cannot_matter_is_not_consulted():
    assert (
        "X1" not in read("#define UNUSED X1\n#if 0\n#ifdef X1\n#endif\n#endif\n" + kernel("// X1")).consulted
    )
