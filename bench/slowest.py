"""Time every program of the corpus, to find the projects and the files that are slow.

    python -m bench.slowest [--save FILE] [PATTERN ...]

A pattern matches the start of a program's id, as `ggml` does. Times are CPU seconds with every default rule
on, without Python's start and the imports. --save writes each program's time and result as a line of JSON,
so that two versions can be compared.
"""

import argparse
import json
import os
import time
from collections import defaultdict
from pathlib import Path

from bench.corpus import ASIDE, ROOT, SETS, Row, Unit, load_units
from kernlint.engine.fold import result_of
from kernlint.engine.lint import lint_file
from kernlint.engine.settings import Settings
from kernlint.grammar.parser import HeaderCache
from kernlint.grammar.source import read_source
from kernlint.output.json import format_json

SLOWEST = 15


def timed(unit: Unit, headers: HeaderCache) -> Row:
    settings = Settings(builds=(unit.build(),))
    start = time.process_time()
    checked = lint_file(unit.path, read_source(unit.path), settings, headers)
    seconds = time.process_time() - start
    result = json.loads(format_json(result_of([checked], settings.gpus)))
    return {"id": unit.id, "project": unit.project, "seconds": seconds, "result": result}


def summarise(rows: list[Row]) -> None:
    seconds, kernels = defaultdict(float), defaultdict(int)
    for row in rows:
        seconds[row["project"]] += row["seconds"]
        kernels[row["project"]] += len(row["result"]["kernels"])
    means = {project: seconds[project] / count for project, count in kernels.items() if count}
    print(f"{'Project':16} {'Kernels':>8} {'Seconds':>8} {'ms each':>8} {'Over darktable':>15}")
    for project, mean in sorted(means.items(), key=lambda item: -item[1]):
        ratio = f"{mean / means['darktable']:15.1f}" if "darktable" in means else ""
        print(f"{project:16} {kernels[project]:8} {seconds[project]:8.1f} {1000 * mean:8.0f} {ratio}")
    print("\nThe slowest programs")
    for row in sorted(rows, key=lambda row: -row["seconds"])[:SLOWEST]:
        print(f"{row['seconds']:6.1f} s  {row['id']} ({len(row['result']['kernels'])} kernels)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=[""], metavar="PATTERN")
    parser.add_argument("--save", type=lambda name: Path(name).resolve(), metavar="FILE")
    args = parser.parse_args()
    units = {unit.id: unit for folder in (*SETS, ASIDE) for unit in load_units(folder)}
    os.chdir(ROOT)
    timed(units["darktable/bilateral"], HeaderCache())  # pays for the imports
    headers: dict[str, HeaderCache] = {}
    rows = []
    for unit in units.values():
        if unit.id.startswith(tuple(args.patterns)):
            headers = {unit.project: headers.get(unit.project) or HeaderCache()}
            rows.append(timed(unit, headers[unit.project]))
    if args.save:
        args.save.write_text("".join(json.dumps(row) + "\n" for row in rows))
    summarise(rows)


if __name__ == "__main__":
    main()
