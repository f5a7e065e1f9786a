"""Fuzz the reader of recordings with atheris, starting from the tests' sample.

    python -m bench.fuzz_recording -max_total_time=1800       any of libFuzzer's options

Most mutations swap one JSON value for another, since random bytes seldom stay JSON. A recording must be
refused with a `UsageError`, or else be written back without loss and be replayed with no internal error.
"""

import json
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["kernlint.replay", "kernlint.tables", "kernlint.config"]):
    from kernlint.config.project import Overrides, Project
    from kernlint.options import UsageError
    from kernlint.project.run import Run
    from kernlint.replay.recording import FILE_NAME, format_recording, parse_recording

SAMPLE = Path(__file__).resolve().parents[1] / "tests/fixtures/stored/recording-v1"
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    3,
    2**31,
    2**64 - 1,
    2**64,
    0.5,
    1e308,
    "",
    "null",
    "\0",
    "\ud800",
    [],
    {},
]
KEYS = ["nth", "joined", "bits", "bytes", "offset", "shares", "error", "failed", "preludes", "flags", "local"]


def slots(value):
    """Each container below `value`, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def mutate(data: bytes, most: int, seed: int) -> bytes:
    rng = random.Random(seed)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        document = None
    places = list(slots(document))
    if not places or rng.random() < 0.2:
        return atheris.Mutate(data, most)
    for _ in range(rng.randint(1, 3)):
        (container, key), (donor, other) = rng.choice(places), rng.choice(places)
        if isinstance(container, dict) and rng.random() < 0.2:
            key = rng.choice(KEYS)
        container[key] = json.loads(json.dumps(rng.choice([donor[other], rng.choice(ODD_VALUES)])))
    return json.dumps(document).encode()[:most]


def check(data: bytes, root: Path) -> None:
    try:
        programs = parse_recording(data.decode(errors="replace"), FILE_NAME)
        written = format_recording(programs)
        assert format_recording(parse_recording(written, FILE_NAME)) == written
        (root / FILE_NAME).write_bytes(data)
        project = Project(Overrides(gpus=("gfx906",), launches=str(root / FILE_NAME), no_config=True))
        files = Run(project, cache=False).check([str(path) for path in root.glob("*.*")])
    except UsageError:
        return
    faults = [each.message for file in files for each in file.diagnostics if each.rule == "internal-error"]
    assert not faults, faults


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root, seeds = Path(shutil.copytree(SAMPLE, Path(folder, "project"))), Path(folder, "seeds")
        seeds.mkdir()
        sample = json.loads((SAMPLE / FILE_NAME).read_text())
        for number, program in enumerate(sample["programs"]):
            (seeds / str(number)).write_text(json.dumps(sample | {"programs": [program]}))
        os.chdir(root)
        options = ["-max_len=4000", "-timeout=30", *sys.argv[1:], str(seeds)]
        atheris.Setup([sys.argv[0], *options], lambda data: check(data, root), custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
