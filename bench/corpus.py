"""The corpus: real OpenCL C programs from Debian and PyPI, each with the flags that its host passes.

    python -m bench.corpus       download the programs into the corpus folder and print its path

The folder is $KERNLINT_CORPUS, by default ~/.cache/kernlint-corpus. Needs Debian 12's apt, and pip;
nothing is installed. A set is a folder of bench/data: projects.json names its packages, units.jsonl
lists its programs (with paths relative to the corpus folder), and truth.jsonl holds what real
compilers say of each kernel.

A project gives its files under `folder` as they are, or the programs in the `strings` of its host code or
binaries, or those that `bench.generators` has it write. Its `defines` go before those of each unit.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernlint.grammar.embedded import programs_in
from kernlint.options import Build

DATA = Path(__file__).resolve().parent / "data"
CORPUS = DATA / "corpus"
SETS = (CORPUS, DATA / "second", DATA / "third", DATA / "fourth")
ASIDE = DATA / "aside"  # only scored: no choice in the estimates may be based on these programs
ROOT = Path(os.environ.get("KERNLINT_CORPUS", Path.home() / ".cache/kernlint-corpus"))
KEPT_SUFFIXES = {".cl", ".opencl", ".h"}
SHORTEST_PROGRAM = 300  # bytes; shorter strings of a binary that mention kernels are messages

Row = dict[str, Any]


@dataclass(frozen=True)
class Unit:
    """One program as its host builds it: `prelude` files, then `path`, under `defines`."""

    id: str
    path: str
    defines: list[str]
    prelude: list[str]
    include_dirs: list[str]
    flags: list[str] = field(default_factory=list)

    @property
    def project(self) -> str:
        return self.path.split("/")[0]

    def kernlint_args(self) -> list[str]:
        return [
            *(f"-D{define}" for define in self.defines),
            *(f"-I{folder}" for folder in self.include_dirs),
            *(f"--include={file}" for file in self.prelude),
            *([f"--build-options={' '.join(self.flags)}"] if self.flags else []),
            self.path,
        ]

    def build(self) -> Build:
        return Build(
            defines=tuple(self.defines),
            include_dirs=tuple(str(ROOT / folder) for folder in self.include_dirs),
            preludes=tuple(str(ROOT / file) for file in self.prelude),
            flags=tuple(self.flags),
        )

    def source(self) -> str:
        """The whole program as one text for a compiler, without C++ raw-string wrappers."""
        pairs = (define.partition("=") for define in self.defines)
        lines = [f"#define {name} {value if equals else 1}" for name, equals, value in pairs]
        for file in [*self.prelude, self.path]:
            text = (ROOT / file).read_text("utf-8-sig", errors="replace")
            lines += [line for line in text.split("\n") if line.strip() not in ('R"(', ')"')]
        return "\n".join(lines) + "\n"

    def search_path(self) -> list[str]:
        return [str(ROOT / folder) for folder in (Path(self.path).parent, *self.include_dirs)]

    def compiler_options(self) -> list[str]:
        standard = [] if self.build().stated_version else ["-cl-std=CL1.2"]
        return [*standard, *self.flags, *(f"-I{folder}" for folder in self.search_path())]


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def load_units(folder: Path = CORPUS) -> list[Unit]:
    projects = fetch(folder)
    units = [Unit(**row) for row in read_rows(folder / "units.jsonl")]
    for unit in units:
        unit.defines[:0] = projects[unit.project].get("defines", [])
    return units


def load_truth(folder: Path = CORPUS) -> list[Row]:
    return read_rows(folder / "truth.jsonl")


def fetch(folder: Path = CORPUS) -> dict[str, Row]:
    """Download those of the set's projects that are missing, and return the descriptions of all."""
    projects = json.loads((folder / "projects.json").read_text())
    missing = {name: spec for name, spec in projects.items() if not (ROOT / name).exists()}
    if not missing:
        return projects
    with tempfile.TemporaryDirectory() as scratch:
        apt = _apt_with_sources(Path(scratch))
        for name, spec in missing.items():
            staged = Path(scratch, f"{name}.kept")
            _stage(name, spec, _unpack(apt, spec, Path(scratch, name)) / spec["folder"], staged)
            ROOT.mkdir(parents=True, exist_ok=True)
            shutil.move(staged, ROOT / name)
    return projects


def _stage(name: str, spec: Row, tree: Path, staged: Path) -> None:
    staged.mkdir()
    if spec.get("generated"):
        command = [sys.executable, Path(__file__).with_name("generators.py"), name, tree]
        subprocess.run(command, cwd=staged, check=True)
    elif "strings" in spec:
        texts = (text for file in sorted(tree.glob(spec["strings"])) for text in _strings(file))
        for number, text in enumerate(texts):
            (staged / f"{number}.cl").write_text(text)
    else:
        for file in tree.glob(spec.get("glob", "**/*")):
            if file.suffix in {*KEPT_SUFFIXES, *spec.get("suffixes", [])} and file.is_file():
                copy = staged / file.relative_to(tree)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, copy)
    for stub in spec.get("empty_headers", []):
        (staged / stub).touch()


def _strings(file: Path) -> list[str]:
    text = file.read_text(errors="replace")
    if not text.startswith("\x7fELF"):
        return [program.text for program in programs_in(str(file), text)]
    strings = (each for each in re.split("[\0-\b\ufffd]", text) if len(each) > SHORTEST_PROGRAM)
    kernels = (each for each in strings if re.search(r"kernel\b|KERNEL|PRECISION", each))
    return [re.sub(r"\A[^\s/]+(?=/\*)", "", each) for each in kernels]  # the tail of other data


def _apt_with_sources(scratch: Path) -> list[str]:
    """An apt-get command with lists of its own that cover source packages too."""
    (scratch / "lists/partial").mkdir(parents=True)
    (scratch / "parts").mkdir()
    sources = Path("/etc/apt/sources.list.d/debian.sources").read_text()
    (scratch / "parts/debian.sources").write_text(sources.replace("Types: deb\n", "Types: deb deb-src\n"))
    apt = [
        "apt-get",
        "-qq",
        "-oAPT::Sandbox::User=root",
        f"-oDir::Etc::SourceParts={scratch}/parts",
        f"-oDir::State::Lists={scratch}/lists",
    ]
    subprocess.run([*apt, "update"], check=True)
    return apt


def _unpack(apt: list[str], spec: Row, work: Path) -> Path:
    tree = work / "tree"
    tree.mkdir(parents=True)
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
    if "wheel" in spec:
        wanted = ["--only-binary=:all:", f"{spec['wheel']}=={spec['version']}"]
        subprocess.run([*pip, *wanted], cwd=work, check=True)
        shutil.unpack_archive(next(work.glob("*.whl")), tree, "zip")
    elif "sdist" in spec:
        wanted = [f"--no-binary={spec['sdist']}", f"{spec['sdist']}=={spec['version']}"]
        subprocess.run([*pip, *wanted], cwd=work, check=True)
        subprocess.run(["tar", "xf", *work.glob("*.tar.gz"), "-C", tree, "--strip-components=1"], check=True)
    elif "binary" in spec:
        subprocess.run([*apt, "download", spec["binary"]], cwd=work, check=True)
        subprocess.run(["dpkg", "-x", next(work.glob("*.deb")), tree], check=True)
    else:
        subprocess.run(
            [*apt, "source", "--tar-only", spec["source"]], cwd=work, check=True, capture_output=True
        )
        tarball = next(work.glob("*.orig.tar.?z"))
        subprocess.run(["tar", "xf", tarball, "-C", tree, "--strip-components=1"], check=True)
    return tree


if __name__ == "__main__":
    for each in (*SETS, ASIDE):
        fetch(each)
    print(ROOT)
