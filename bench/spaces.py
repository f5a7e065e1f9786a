"""Tuning spaces: tunable kernels, with the time of each configuration on a real GPU.

    python -m bench.spaces score FOLDER ...    compare `kernlint sweep` with the folder's truth.jsonl
    python -m bench.spaces time FOLDER         print those rows; needs pyopencl and NVIDIA's driver

A folder's spaces.json lists its spaces. A time is the least of five launches, or null where the build or
the launch failed. $KERNLINT names the program.
"""

import argparse
import itertools
import json
import os
import subprocess
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import correlation, median

from bench.corpus import Row, read_rows

LAUNCHES = 5
TIMED_ON = "h200"


def spaces_in(folder: Path) -> dict[str, Row]:
    return json.loads((folder / "spaces.json").read_text())


def numbers(space: Row) -> Row:
    """The arguments that are not buffers."""
    return {name: value for name, value in space["arguments"].items() if not isinstance(value, dict)}


def value_of(expression: str, names: Row) -> int:
    """The expressions of spaces.json mean the same in Python, but for two operators."""
    return eval(expression.replace("/", "//").replace("||", " or "), {"__builtins__": {}}, names)


def configurations(space: Row) -> list[Row]:
    names = space["parameters"]
    every = (dict(zip(names, values, strict=True)) for values in itertools.product(*names.values()))
    return [each for each in every if all(value_of(test, each) for test in space["where"])]


def timed(folder: Path, name: str, space: Row) -> Iterator[Row]:
    import numpy as np
    import pyopencl as cl

    warnings.simplefilter("ignore")
    context = cl.Context(next(each for each in cl.get_platforms() if "NVIDIA" in each.name).get_devices()[:1])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    text = "\n".join((folder / file).read_text() for file in [*space.get("prelude", []), space["file"]])
    source = "\n".join(line for line in text.split("\n") if line.strip() not in ('R"(', ')"'))

    def argument(value: object) -> object:
        if not isinstance(value, dict):
            return np.int32(value) if isinstance(value, int) else np.float32(value)
        data = np.random.default_rng(1).random(value_of(value["bytes"], numbers(space)) // 4, np.float32)
        return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)

    def built(parameters: Row) -> cl.Program | None:
        defines = [f"-D{macro}={value}" for macro, value in (space.get("defines", {}) | parameters).items()]
        try:
            return cl.Program(context, source).build(defines, cache_dir=False)
        except cl.Error:
            return None

    arguments, every = list(map(argument, space["arguments"].values())), configurations(space)
    with ThreadPoolExecutor() as pool:
        programs = list(pool.map(built, every))
    for parameters, program in zip(every, programs, strict=True):
        names = parameters | numbers(space)
        sizes = [[value_of(size, names) for size in space[key].split(",")] for key in ("global", "local")]
        try:
            kernel = program and cl.Kernel(program, space["kernel"])
            runs = [kernel(queue, *sizes, *arguments) for _ in range(LAUNCHES if kernel else 0)]
            queue.finish()
        except cl.Error:
            runs = []
        least = min((round((run.profile.end - run.profile.start) / 1e6, 4) for run in runs), default=None)
        yield {"space": name, "parameters": parameters, "ms": least}


def sweep_options(space: Row) -> list[str]:
    return [
        *(f"--{option}={space[key]}" for option, key in (("local-size", "local"), ("global-size", "global"))),
        *(f"--param={name}={','.join(map(str, values))}" for name, values in space["parameters"].items()),
        *(f"--where={test}" for test in space["where"]),
        *(f"--arg={name}={value}" for name, value in numbers(space).items()),
        *(f"-D{name}={value}" for name, value in space.get("defines", {}).items()),
        *(f"--include={file}" for file in space.get("prelude", [])),
        f"--kernel={space['kernel']}",
        space["file"],
    ]


def figures(swept: list[Row], truth: list[Row]) -> Row:
    """The times of the first choice and of the best of five are over the best time of all."""
    times = {frozenset(row["parameters"].items()): row["ms"] for row in truth}
    ranked = sorted((each for each in swept if each["valid"]), key=lambda each: each["rank"])
    valid = [times[frozenset(each["parameters"].items())] for each in ranked]
    ran, all_ran = list(filter(None, valid)), list(filter(None, times.values()))
    best = min(all_ran)
    return {
        "configurations": len(times),
        "first": round(ran[0] / best, 2),
        "best_of_five": round(min(ran[:5]) / best, 2),
        "correlation": round(correlation(range(len(ran)), list(map(sorted(ran).index, ran))), 2),
        "median": round(median(all_ran) / best, 2),
        "failed_but_valid": len(valid) - len(ran),
        "ran_but_dropped": len(all_ran) - len(ran),
    }


def score(folder: Path, name: str, space: Row) -> Row:
    command = [os.environ.get("KERNLINT", "kernlint"), "sweep", "--format=json", "--no-config"]
    command += [f"--gpu={TIMED_ON}", *sweep_options(space)]
    swept = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)
    truth = [row for row in read_rows(folder / "truth.jsonl") if row["space"] == name]
    return figures(swept["configurations"], truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=("score", "time"))
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    for folder in args.folders:
        for name, space in spaces_in(folder).items():
            if args.action == "time":
                print(*map(json.dumps, timed(folder, name, space)), sep="\n", flush=True)
            else:
                print(f"{name:12}", *(f"{k} {v}" for k, v in score(folder, name, space).items()), sep="  ")


if __name__ == "__main__":
    main()
