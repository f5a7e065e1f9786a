"""Rank a space with kernlint, and time only the best five with Kernel Tuner."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from kernel_tuner import tune_kernel

SOURCE = str(Path(__file__).with_name("transpose.cl"))
SPACE = {"TILE": [8, 16, 32, 64], "ROWS": [1, 2, 4, 8, 16, 32], "PAD": [0, 1]}
N = 1024

sweep = [sys.executable, "-m", "kernlint", "sweep", SOURCE, "--gpu=h200", "--format=json", f"--arg=n={N}"]
sweep += ["--where=ROWS <= TILE", "--local-size=TILE,ROWS", "--global-size=n,n/TILE*ROWS"]
sweep += [f"--param={name}={','.join(map(str, values))}" for name, values in SPACE.items()]
ranked = json.loads(subprocess.run(sweep, stdout=subprocess.PIPE, check=True).stdout)["configurations"]
shortlist = [each["parameters"] for each in ranked if each["valid"] and each["rank"] <= 5]


def is_shortlisted(configuration):
    return configuration in shortlist


matrix = np.random.default_rng(0).random((N, N), np.float32)
results, _ = tune_kernel(
    "transpose",
    SOURCE,
    (N, N),
    [np.zeros_like(matrix), matrix, np.int32(N)],
    SPACE,
    lang="OpenCL",
    block_size_names=["TILE", "ROWS"],
    grid_div_y=["TILE"],
    restrictions=is_shortlisted,
    answer=[matrix.T.copy(), None, None],
)
