"""Reading a file again after an edit must give what a first reading gives, and keep what did not change."""

import random
import re

import pytest

from kernlint.grammar import ast
from kernlint.grammar.parser import HeaderCache, parse
from kernlint.grammar.places import macro_notes, place_of, place_of_token, spelling_of, text_of
from kernlint.grammar.source import Source
from kernlint.grammar.walk import walk
from kernlint.options import Build
from kernlint.sema.model import Function
from kernlint.sema.program import Checker, language_of
from kernlint.sema.types import spell

HEADER = """
typedef struct { float weight; int count; } Bin;
struct Unnamed { int x; };
constant int broken_table[2] = {1, missing};
float scaled(float x) { return x * SCALE; }
int needs_host(int *p) { HOST_STATEMENT(p) return *p; }
int first(int *p)
{
    return p[0] + HALF(4);
}
"""

PROGRAM = """\
#define SCALE 2.0f
#define HALF(x) ((x) / 2)
#define UNROLL _Pragma("unroll HALF(8)")
#define COPY(name) kernel void name(global int *a) { a[0] = HALF(a[1]); }
#include "bins.h"
constant int table[3] = {1, 2, HALF(6)};

int twice(int x)
{
    return 2 * x;  // kernlint: ignore[all]
}

COPY(copy_one)

kernel void fill(global Bin *bins, int n)
{
    int own[2] = {0, 1};
    #pragma unroll 2
    for (int i = 0; i < n; i++)
        bins[i].count = twice(table[i]) + \\
            first(own);
#ifdef FAST
    bins[0].weight = 1;
#else
    bins[0].weight = scaled(HALF( n ));
#endif
}

#define LATE(a, b) a ## b
kernel void sum(global float *out, int unused)
{
    char small = 300;
    UNROLL
    for (int i = 0; i < 4; i++) {
        out[i] += LATE(sc, aled)(out[i + 1]) + small;
    }
}
"""

STATEMENTS = [
    "twice(1);", "int z = nowhere;", "needs_host(0); first(0);", "int y = broken_table[0];",
    "typedef struct Unnamed Named;", "struct Unnamed u = 1;", "long long wide = __LINE__;", "", "/* note */",
    "int twice(float);", "sizeof(struct Later);",
    "HOST_STATEMENT(1)", "HALF(", "}", "{", "#if 0", "#endif", "#undef HALF", "#define SCALE 3", "/*", "\\",
]  # fmt: skip


@pytest.fixture(autouse=True)
def header(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bins.h").write_text(HEADER)


def check(text, headers, earlier=None, defines=()):
    build = Build(defines)
    unit = parse(Source("main.cl", text), build, {}, headers)
    checker = Checker(unit, language_of(unit, build), earlier)
    checker.run()
    return checker


class Editor:
    def __init__(self):
        self.headers = HeaderCache()
        self.checkers = {}

    def read(self, text, defines=()):
        self.headers.edit("main.cl", text)
        self.checkers[defines] = check(text, self.headers, self.checkers.get(defines), defines)
        return self.checkers[defines]


def described(checker):
    """All that later stages read, as plain data."""
    unit, semantics = checker.unit, checker.semantics

    def at(node):
        return type(node).__name__, place_of(node), text_of(node), list(macro_notes(node))

    def named(callee):
        return callee and (place_of(callee.definition) if isinstance(callee, Function) else callee.name)

    def notes_of(notes):
        return notes and [
            [(at(node), spell(type)) for node, type in notes.types.items()],
            [
                (at(node), at(each.declarator), spell(each.declared.type))
                for node, each in notes.variables.items()
            ],
            [(at(node), named(callee)) for node, callee in notes.calls.items()],
            [(name, at(node)) for name, node in notes.unknown_names.items()],
            notes.has_errors,
        ]

    return {
        "tokens": [(each.text, place_of_token(each), spelling_of(each)) for each in unit.tokens],
        "unit": [
            unit.problems,
            unit.comments,
            unit.consulted,
            unit.assumed_undefined,
            [*unit.spans.values()],
        ],
        "errors": [(each.message, at(each.node), named(each.function)) for each in semantics.errors],
        "undeclared": [(each.name, at(each.node), each.visible) for each in semantics.undeclared],
        "overflows": [at(each.node) for each in semantics.overflows],
        "extensions": [(kind, at(node)) for kind, node in semantics.extensions.items()],
        "declarations": [at(each) for each in unit.declarations],
        "functions": [
            (
                [at(node) for node in walk(definition)],
                function.called,
                [(each.uses, each.declared.guessed) for each in function.variables],
                notes_of(function.body),
            )
            for definition, function in semantics.functions.items()
        ],
    }


def edited(text, rng):
    lines = text.split("\n")
    inside = [at for at, line in enumerate(lines) if line.startswith("    ")]
    at = rng.choice(inside) if inside and rng.random() < 0.8 else rng.randrange(len(lines))
    match rng.randrange(5):
        case 0:
            del lines[at]
        case 1:
            lines.insert(at, rng.choice(lines))
        case 2:
            lines[at] = re.sub(r"\d", str(rng.randrange(100)), lines[at], count=1) + " " * rng.randrange(3)
        case _:
            lines.insert(at, "    " + rng.choice(STATEMENTS))
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(8))
def test_random_edits_give_what_a_first_reading_gives(seed):
    rng, editor, text = random.Random(seed), Editor(), PROGRAM
    for _ in range(20):
        text = edited(text if rng.random() < 0.6 else PROGRAM, rng)
        builds = [(), ("FAST",)][: 1 + seed % 2]
        warm = [editor.read(text, defines) for defines in builds]
        for checker, defines in zip(warm, builds, strict=True):
            assert described(checker) == described(check(text, None, None, defines)), text


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_statement_comes_and_goes(statement):
    editor, changed = Editor(), PROGRAM.replace("    return 2 * x;", f"{statement}\n    return 2 * x;")
    for text in (PROGRAM, changed, PROGRAM):
        assert described(editor.read(text)) == described(check(text, None))


def test_only_the_edited_body_is_checked_again():
    def bodies(checker):
        return {each.name: function.body for each, function in checker.semantics.functions.items()}

    editor = Editor()
    before = bodies(editor.read(PROGRAM))
    after = bodies(editor.read(PROGRAM.replace("return 2 * x;", "x++;\n\n    return 2 * x;")))
    assert [name for name in before if after[name] is not before[name]] == ["twice"]


def test_another_text_of_the_file_moves_nothing():
    editor = Editor()
    checker = editor.read(PROGRAM)
    before = described(checker)
    check("\n\n" + PROGRAM, editor.headers)
    assert described(checker) == before


def test_a_macro_call_around_many_functions():
    text = "#define ALL(...) __VA_ARGS__\nALL(" + "".join(f"int f{n}()\n{{\n}}\n" for n in range(1500)) + ")"
    unit = Editor().read(text).unit
    assert (unit.problems, sum(isinstance(each, ast.Function) for each in unit.declarations)) == ([], 1500)
