"""Time kernlint beside the compiler that a user would otherwise ask.

    ROCM_BITCODE=... python -m bench.speed [--alone]

The peer is clang 19 at -O3, once each for gfx906 and gfx1100. kernlint covers its three default GPUs.
Both are timed as whole processes, in CPU seconds, children included. --alone leaves clang out.
"""

import argparse
import resource
from statistics import median

from bench.corpus import ROOT, Unit, load_truth, load_units
from bench.measure import amdgcn
from bench.process import lint


def clang_seconds(units: list[Unit], runs: int) -> float:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    measured = {row["unit"] for row in load_truth()}
    times = []
    for _ in range(runs):
        before = spent()
        for unit in units:
            built = [amdgcn(gpu, unit, may_prune=False) for gpu in ("gfx906", "gfx1100")]
            if not all(built) and unit.id in measured:
                raise SystemExit(f"clang failed or timed out on {unit.id}")
        times.append(spent() - before)
    return median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--alone", action="store_true")
    alone = parser.parse_args().alone
    units = {unit.id: unit for unit in load_units()}
    darktable = [unit for unit in units.values() if unit.project == "darktable"]
    small, large = units["darktable/bilateral"], units["hashcat/m00000_a3-optimized"]
    lint("darktable", cwd=ROOT)  # fills the parser's cache and the result cache
    whole, one, hashcat = (
        0 if alone else clang_seconds(*work) for work in ((darktable, 1), ([small], 5), ([large], 1))
    )
    for name, peer, args in (
        ("project", whole, ["--no-cache", "darktable"]),
        ("project_cached", whole, ["darktable"]),
        ("one_file", one, ["--no-cache", *small.kernlint_args()]),
        ("hashcat", hashcat, ["--no-cache", *large.kernlint_args()]),
    ):
        runs = [lint(*args, cwd=ROOT) for _ in range(5)]
        if not any(kernel["targets"][0]["registers"] for kernel in runs[0].result["kernels"]):
            raise SystemExit(f"kernlint gave no estimates for {name}")
        ours, peak = median(run.seconds for run in runs), max(run.megabytes for run in runs)
        compared = "" if alone else f"   clang {peer:7.2f} s   speedup {peer / ours:.1f}"
        print(f"{name:16} kernlint {ours:6.2f} s {peak:5.0f} MB{compared}")


if __name__ == "__main__":
    main()
