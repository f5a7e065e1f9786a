"""Time each step of docs/walkthrough.md on an OpenCL device.

    python -m bench.walkthrough [--device TEXT] [--side N]

Each kernel's result is compared with numpy's. A time is the median of the device's own timings of several
launches, after one launch that warms the device up.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from bench.advice import microseconds, open_queue

EXAMPLES = Path(__file__).parents[1] / "examples"


class Step(NamedTuple):
    title: str
    tile: int
    rows: int
    pad: int | None  # None is the naive kernel, which has no tile but runs in groups of the same shape


STEPS = (
    Step("Naive", 32, 8, None),
    Step("Tiled", 32, 8, 0),
    Step("Tiled and padded", 32, 8, 1),
    Step("First choice of `sweep`", 64, 4, 1),
    Step("Second choice", 64, 8, 1),
    Step("Third choice", 32, 4, 1),
)


def time_step(queue: Any, step: Step, matrix: Any) -> float:
    side = len(matrix)
    if step.pad is None:
        file, options, height = "transpose_naive.cl", "", side
    else:
        file, options = "transpose.cl", f"-D TILE={step.tile} -D ROWS={step.rows} -D PAD={step.pad}"
        height = side // step.tile * step.rows
    (kernel,) = cl.Program(queue.context, (EXAMPLES / file).read_text()).build(options).all_kernels()
    result = np.zeros_like(matrix)
    out, source = (cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=a) for a in (result, matrix))

    def launch() -> Any:
        return kernel(queue, (side, height), (step.tile, step.rows), out, source, np.int32(side))

    launch()
    cl.enqueue_copy(queue, result, out)
    if not np.array_equal(result, matrix.T):
        raise SystemExit(f"{step.title}: the result is not the transposed matrix")
    return microseconds(launch)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", help="part of a device's name; by default the first GPU")
    parser.add_argument("--side", type=int, default=8192, help="rows of the matrix, a multiple of 64")
    args = parser.parse_args(argv)
    if args.side <= 0 or args.side % 64:
        parser.error("--side must be a positive multiple of 64")
    queue = open_queue(args.device)
    matrix = np.random.default_rng(0).random((args.side, args.side), np.float32)
    times = [time_step(queue, step, matrix) for step in STEPS]
    print("| Kernel | Work-group | Time (µs) | Speed-up |\n|---|---|--:|--:|")
    for step, time in zip(STEPS, times, strict=True):
        print(f"| {step.title} | {step.tile}x{step.rows} | {time:.0f} | {times[0] / time:.1f} |")


if __name__ == "__main__":
    main()
