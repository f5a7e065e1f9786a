"""Compare kernlint's build errors with clang's on real programs, for docs/accuracy.md.

    python -m bench.build_errors [--set FOLDER | --files FOLDER] [--count N] [--seed N] [--tokens]

Only the programs that clang-19 accepts are used. With `--count 0` they are linted as they are, and the
findings of the rules on building are listed. Otherwise each mutant has one slip: a wrong name, type,
qualifier, argument or operator, or with `--tokens` any token dropped or replaced by another of its kind.
"""

import argparse
import random
import re
import subprocess
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import kernlint
from bench.corpus import CORPUS, ROOT, Unit, load_units
from kernlint.result import Diagnostic

BUILD_ERRORS = ("type-error", "undeclared-name", "syntax-error", "invalid-local-declaration")
QUIET_RULES = ("non-portable", "vector-condition", "conversion-overflow", "unused-parameter")
SLIPS = [
    (r"(?<=[-+*=(,] )([a-z]\w{2,})\w(?=[;,) ])", r"\1"),
    (r"\b(float|int|uint) (?=\w+ =)", r"\g<1>4 "),
    (r"\b(float|int|uint)4 (?=\w+ =)", r"\1 "),
    (r"\bfloat([248]) (?=\w+ =)", r"int\1 "),
    (r"\b(int|uint) (?=\w+ =)", "float "),
    (r"(?<!const )\b(float\d?|int|uint) (?=\w+ =)", r"const \1 "),
    (r"\b(__)?global ", ""),
    (r"\b(__)?global ", "__local "),
    (r"\b(__)?global (?!const)", "__constant "),
    (r"\b(__)?read_only ", "write_only "),
    (r"\b(__)?write_only ", "read_only "),
    (r"(?<=\w), \w+\)(?=[; ])", ")"),
    (r"(?<=\w)\.[xy]\b", ".w"),
    (r"(?<=\w)\.(?=[a-z])", "->"),
    (r"(?<=[\w\])]) \* (?=[\w(])", " % "),
    (r"(?<=\w)\[\w+\]", ""),
    (r"\bconvert_\w+(?=\()", ""),
    (r"(?<=[(,] )&(?=\w)|(?<=\()&(?=\w)", ""),
]
_LARGEST = 40_000  # characters in the file of a program that is mutated
_CLANG = "clang-19 -x cl -target amdgcn-amd-amdhsa -mcpu=gfx906 -nogpulib -fsyntax-only"
_TOKEN_KINDS = (r"\b[A-Za-z_]\w*", r"[-+*/%&|^<>=!~?:.]+")

Mutator = Callable[[str, str, random.Random], str | None]  # the text, and the same with no comments


def clang_error(unit: Unit, text: str) -> str | None:
    command = [*_CLANG.split(), "-D__OPENCL_VERSION__=200", *unit.compiler_options(), "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace")
    return re.findall(r".*error:.*|$", done.stderr)[0] if done.returncode else None


def findings(unit: Unit, text: str, rules: tuple[str, ...]) -> list[Diagnostic]:
    result = kernlint.lint_text(
        text, gpus="gfx906", select=rules, strict=True, include_dirs=unit.search_path(), config=False
    )
    return [each for each in result.diagnostics if each.rule in rules]


def with_slip(text: str, code: str, chance: random.Random) -> str | None:
    pattern, replacement = chance.choice(SLIPS)
    if not (places := list(re.finditer(pattern, code))):
        return None
    place = chance.choice(places)
    return text[: place.start()] + place.expand(replacement) + text[place.end() :]


def with_other_token(text: str, code: str, chance: random.Random) -> str | None:
    if not (tokens := list(re.finditer(chance.choice(_TOKEN_KINDS), code))):
        return None
    place, new = chance.choice(tokens), "" if chance.random() < 0.2 else chance.choice(tokens)[0]
    return text[: place.start()] + new + text[place.end() :] if new != place[0] else None


def score_mutants(units: list[Unit], mutate: Mutator, count: int, chance: random.Random) -> None:
    verdicts: Counter[tuple[bool, bool]] = Counter()
    while verdicts.total() < count:
        unit = chance.choice(units)
        source = unit.source()
        code = re.sub(r"/\*.*?\*/|//[^\n]*", lambda comment: " " * len(comment[0]), source, flags=re.S)
        if not (text := mutate(source, code, chance)):
            continue
        theirs = clang_error(unit, text)
        ours = [each for each in findings(unit, text, BUILD_ERRORS) if each.severity == "error"]
        verdicts[theirs is not None, bool(ours)] += 1
        if (theirs is not None) != bool(ours):
            changed = set(text.split("\n")) - set(source.split("\n"))
            verdict = f"false {ours[0].message}" if ours else f"missed {theirs}"
            print(f"{unit.id}: {verdict}\n    {' '.join(map(str.strip, changed))[:200]}", flush=True)
    found, missed = verdicts[True, True], verdicts[True, False]
    print(f"found {found} of {found + missed} that clang rejects")
    print(f"refused {verdicts[False, True]} of {count - found - missed} that it accepts")


def list_findings(units: list[Unit]) -> None:
    counts: Counter[str] = Counter()
    for unit in units:
        for each in findings(unit, unit.source(), (*BUILD_ERRORS, *QUIET_RULES)):
            counts[f"{each.rule} {each.severity}"] += 1
            print(f"{unit.id}:{each.place.line}: {each.severity}: {each.message} [{each.rule}]", flush=True)
    print(f"{len(units)} programs: {dict(counts)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--set", type=Path, default=CORPUS, help="folder holding units.jsonl")
    parser.add_argument("--files", type=Path, help="use the .cl files under this folder, with no options")
    parser.add_argument("--count", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tokens", action="store_true")
    args = parser.parse_args()
    if args.files:
        paths = sorted(args.files.resolve().rglob("*.cl"))
        units = [Unit(str(path.relative_to(args.files.resolve())), str(path), [], [], []) for path in paths]
    else:
        units = load_units(args.set)
    if args.count:
        small = (unit for unit in units if (ROOT / unit.path).stat().st_size < _LARGEST)
        units = [unit for unit in small if unit.project not in ("hashcat", "piglit")]
    units = [unit for unit in units if clang_error(unit, unit.source()) is None]
    if args.count:
        mutate = with_other_token if args.tokens else with_slip
        score_mutants(units, mutate, args.count, random.Random(args.seed))
    else:
        list_findings(units)


if __name__ == "__main__":
    main()
