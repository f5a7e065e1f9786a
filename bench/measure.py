"""Ask the real compilers what each corpus kernel uses. Prints truth rows, one JSON object a line.

    python -m bench.measure gfx906    any amdgcn name: clang-19 with ROCm's device libraries,
                                      whose bitcode folder $ROCM_BITCODE names
    python -m bench.measure hd5870    clang-19's R600 back end (cypress) with libclc-19
    python -m bench.measure sm_90     NVIDIA's OpenCL driver through pyopencl; for another GPU than
                                      the one installed, the driver's PTX through ptxas
    python -m bench.measure xe-lp     Intel's ocloc

A program that the compiler rejects yields no rows. $CLANG names another clang.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from bench.corpus import CORPUS, Row, Unit, load_units

TIME_LIMIT = 90  # seconds
R600_TIME_LIMIT = 10  # that back end does not end on many programs
MOSTLY_UNUSED = {"hashcat"}  # its headers define so much that a build takes minutes; this needs opt-19
AMDGCN_FIELDS = {
    "registers": r"; NumVgprs: (\d+)",
    "scalar_registers": r"; (?:Total)?NumS[Gg][Pp][Rr]s: (\d+)",
    "local_bytes": r"; LDSByteSize: (\d+)",
    "scratch_bytes": r"; ScratchSize: (\d+)",
    "waves_per_simd": r"; Occupancy: (\d+)",
}


def run(command: list[str], text: str, time_limit: int = TIME_LIMIT) -> str:
    try:
        done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=time_limit)
    except subprocess.TimeoutExpired:
        return ""
    return done.stdout if done.returncode == 0 else ""


def clang(unit: Unit, language: str, *flags: str) -> list[str]:
    level = "-O0" if "-cl-opt-disable" in unit.flags else "-O3"
    options = unit.compiler_options() if language == "cl" else []
    compiler = os.environ.get("CLANG", "clang-19")
    return [compiler, "-x", language, level, "-S", "-w", *flags, *options, "-", "-o", "-"]


def assembly(unit: Unit, flags: list[str], time_limit: int = TIME_LIMIT) -> str:
    return run(clang(unit, "cl", *flags), unit.source(), time_limit)


def pruned_assembly(unit: Unit, target: list[str], libraries: str) -> str:
    """Drop the functions that no kernel reaches before optimising, and keep the linkage of the others."""
    module = run(
        clang(unit, "cl", *target, libraries, "-emit-llvm", "-Xclang=-disable-llvm-passes"), unit.source()
    )

    def reached_from(names: list[str]) -> str:
        keep = f"-internalize-public-api-list={','.join(names)}"
        return run(["opt-19", "-S", "-passes=internalize,globaldce", keep], module)

    reached = reached_from(re.findall(r"^define .*amdgpu_kernel .*?@(\w+)\(", module, re.M))
    names = re.findall(r"^(?:define .*?)?@(\w+)[( ]", reached, re.M)
    return run(clang(unit, "ir", *target, "-nogpulib"), reached_from(names))


def amdgcn(gpu: str, unit: Unit, may_prune: bool = True) -> dict[str, Row]:
    target = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={gpu}"]
    libraries = f"--rocm-device-lib-path={os.environ['ROCM_BITCODE']}"
    if may_prune and unit.project in MOSTLY_UNUSED:
        text = pruned_assembly(unit, target, libraries)
    else:
        text = assembly(unit, [*target, libraries])
    kernels = {}
    for name, body in re.findall(r"\.amdhsa_kernel (\w+)(.*?; Occupancy: [^\n]*)", text, re.S):
        found = {field: re.search(pattern, body) for field, pattern in AMDGCN_FIELDS.items()}
        if all(found.values()):
            kernels[name] = {field: int(match[1]) for field, match in found.items()}
    return kernels


def r600(_gpu: str, unit: Unit) -> dict[str, Row]:
    text = assembly(
        unit,
        [
            "-target",
            "r600--",
            "-mcpu=cypress",
            "-Dinline=static inline",
            "-Xclang",
            "-mlink-builtin-bitcode",
            "-Xclang",
            "/usr/lib/clc/cypress-r600--.bc",
        ],
        R600_TIME_LIMIT,
    )
    declared = set(
        re.findall(r"kernel\s+(?:__attribute__\s*\(\(.*?\)\)\s*)?void\s+(\w+)", unit.source(), re.S)
    )
    pattern = r"\.long\s+166100\s+\.long\s+(\d+).*?; -- Begin function (\w+)"  # SQ_PGM_RESOURCES_LS
    return {
        name: {"registers": int(word) & 0xFF, "control_stack": int(word) >> 8 & 0xFF}
        for word, name in re.findall(pattern, text, re.S)
        if name in declared
    }


def nvidia(gpu: str, unit: Unit) -> dict[str, Row]:
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # a cached build has an empty log
    import pyopencl as cl

    warnings.simplefilter("ignore")
    device = next(p for p in cl.get_platforms() if "NVIDIA" in p.name).get_devices()[0]
    program = cl.Program(cl.Context([device]), unit.source())
    try:
        program.build(["-cl-nv-verbose", *unit.compiler_options()], cache_dir=False)
    except cl.Error:
        return {}
    if gpu != f"sm_{device.compute_capability_major_nv}{device.compute_capability_minor_nv}":
        return assemble(program.binaries[0].decode(), gpu)
    return ptxas_usage(program.get_build_info(device, cl.program_build_info.LOG))


def assemble(ptx: str, gpu: str) -> dict[str, Row]:
    """What ptxas makes for `gpu` of the PTX that the driver wrote for another."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.ptx").write_text(re.sub(r"\.target sm_\w+", f".target {gpu}", ptx.rstrip("\0")))
        done = subprocess.run(
            ["ptxas", "-v", "-arch", gpu, "in.ptx"], cwd=folder, capture_output=True, text=True
        )
    return ptxas_usage(done.stderr)


def ptxas_usage(log: str) -> dict[str, Row]:
    kernels = {}
    for entry in log.split("Compiling entry function '")[1:]:
        used = re.search(r"Used (\d+) registers(.*)\n", entry)
        if not used:  # the driver cuts some long logs off in mid-line
            continue
        shared = re.search(r"(\d+) bytes smem", used[2])
        kernels[entry.partition("'")[0]] = {
            "registers": int(used[1]),
            "local_bytes": int(shared[1]) if shared else 0,
            "scratch_bytes": int(re.search(r"(\d+) bytes stack frame", entry)[1]),
        }
    return kernels


def intel(_gpu: str, unit: Unit) -> dict[str, Row]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.cl").write_text(unit.source())
        command = ["ocloc", "compile", "-file", "in.cl", "-device", "tgllp", "--format", "zebin"]
        command += ["-options", " ".join(unit.compiler_options())]
        log = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace").stdout
        binary = b"".join(file.read_bytes() for file in Path(folder).glob("*.bin"))
    spilled = set(re.findall(r"kernel (\w+) +compiled SIMD\d+ .* spilled", log))
    widths = re.findall(r"- name: +(\w+)\n(?: {4}.*\n)*? +simd_size: +(\d+)", binary.decode("latin-1"))
    return {
        name: {"simd_width": int(width), "spills": name in spilled}
        for name, width in widths
        if not name.startswith("Intel_")
    }


def compiler_for(gpu: str) -> Callable[[Unit], dict[str, Row]]:
    named = {"hd5870": r600, "xe-lp": intel}
    return partial(named.get(gpu, nvidia if gpu.startswith("sm_") else amdgcn), gpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("gpu")
    parser.add_argument("--set", type=Path, default=CORPUS, help="folder holding units.jsonl")
    args = parser.parse_args()
    units = [unit for unit in load_units(args.set) if unit.project != "piglit"]
    with ProcessPoolExecutor() as pool:
        for unit, kernels in zip(units, pool.map(compiler_for(args.gpu), units), strict=True):
            for name, usage in kernels.items():
                print(json.dumps({"unit": unit.id, "kernel": name, "gpu": args.gpu, **usage}), flush=True)


if __name__ == "__main__":
    main()
