"""Work out how much of a compute unit a kernel fills, from figures that you already have."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from math import prod

from kernlint.cli.arguments import add_config_options, new_parser, overrides_of, size
from kernlint.config.project import Project, split_names
from kernlint.engine.gpus import find_gpus
from kernlint.hw import Gpu
from kernlint.hw.compiler import in_large_grf_mode
from kernlint.hw.demand import RESOURCES, Demand, next_step
from kernlint.hw.occupancy import addressable_registers
from kernlint.hw.wording import (
    LIMITER_NAMES,
    describe_limiters,
    describe_occupancy,
    describe_step,
    register_word,
)
from kernlint.options import UsageError
from kernlint.output.json import occupancy_json
from kernlint.output.terminal import printable
from kernlint.result import Size3
from kernlint.wording import counted


def main(argv: list[str]) -> int:
    args = _parser().parse_args(argv)
    project = Project(overrides_of(args))
    names = split_names(args.gpu) or project.settings_for("kernel.cl").gpus
    gpus = find_gpus(names, project.config_in(".").custom_gpus)
    demands = {name: _demand(name, gpu, args) for name, gpu in gpus.items()}
    if args.format == "json":
        answers = [occupancy_json(demand.occupancy()) for demand in demands.values()]
        named = [{"gpu": name, **answer} for name, answer in zip(demands, answers, strict=True)]
        print(json.dumps(answers[0] if len(answers) == 1 else named))
    else:
        for name, demand in demands.items():
            print("\n  ".join(map(printable, _describe(name, demand, args.local_size))))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = new_parser("occupancy", __doc__)
    add = parser.add_argument
    add("--gpu", action="append", default=[], metavar="NAME", help="repeat it or use commas")
    add("--local-size", type=size, required=True, metavar="X[,Y[,Z]]", help="the work-group size")
    add("--registers", type=_count, metavar="R", help="per work-item: VGPRs, GPRs or NVIDIA's registers")
    add(
        "--scalar-registers",
        type=_count,
        metavar="S",
        help="AMD's SGPRs, including those reserved for VCC and scratch",
    )
    add("--local-bytes", type=_count, metavar="B", help="local memory per group")
    add("--control-stack", type=_count, metavar="S", help="FCStacks; on Adreno, the depth of branches")
    add("--wave", type=_count, metavar="LANES", help="where the GPU has several widths")
    add("--barrier", action="store_true", help="the kernel has a barrier, which matters on Intel")
    add("--large-grf", action="store_true", help="Intel's mode with twice the registers and half the threads")
    add("--format", choices=("text", "json"), default="text")
    add_config_options(parser)
    return parser


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise argparse.ArgumentTypeError(f"expected a whole number that is not negative, not {text!r}")
    return int(text)


def _demand(name: str, gpu: Gpu, args: argparse.Namespace) -> Demand:
    if args.wave is not None and args.wave not in gpu.simd_widths:
        raise UsageError(f"{name} runs waves of {' or '.join(map(str, gpu.simd_widths))} lanes")
    if args.large_grf and gpu.family != "intel":
        raise UsageError(f"--large-grf is a mode of Intel's GPUs, and {name} is not one")
    if _axis_over(gpu, args.local_size):  # no such group can be resident
        gpu = gpu._replace(max_group_size=min(gpu.max_group_size, prod(args.local_size) - 1))
    if args.large_grf:
        gpu = in_large_grf_mode(gpu)
    resources = {field: getattr(args, field) for field in RESOURCES.values()}
    return Demand(gpu, prod(args.local_size), wave=args.wave, has_barrier=args.barrier, **resources)


def _axis_over(gpu: Gpu, local_size: Size3) -> str | None:
    extents = zip("xyz", local_size, gpu.max_group_dimensions, strict=True)
    return next((f"{most} along {axis}" for axis, extent, most in extents if extent > most), None)


def _describe(name: str, demand: Demand, local_size: Size3) -> Iterator[str]:
    gpu, now = demand.gpu, demand.occupancy()
    if now.groups_per_unit:
        groups = counted(now.groups_per_unit, "group")
        yield f"{name}: {describe_occupancy(gpu, now)} in {groups}, limited by {describe_limiters(now)}"
    elif "waves" in now.limited_by:
        limit = _axis_over(gpu, local_size) or f"{gpu.max_group_size} work-items"
        yield f"{name}: cannot launch, since a group may have at most {limit}"
        return
    else:
        yield f"{name}: cannot launch, for want of {describe_limiters(now)}"
    unlimited = demand.alone(None).occupancy()
    for resource in RESOURCES:
        alone = demand.alone(resource).occupancy()
        if resource not in now.limited_by and alone.fraction < unlimited.fraction:
            yield f"{LIMITER_NAMES[resource]} alone would allow {alone.waves_per_unit}"
    if step := next_step(demand):
        yield describe_step(demand, step)
    most = addressable_registers(gpu, demand.lanes)
    if demand.amount("registers") > most:
        yield f"a work-item has at most {counted(most, register_word(gpu))}; the rest spill to memory"
    if demand.group_size > gpu.default_max_group_size:
        yield f"a group of more than {gpu.default_max_group_size} needs `reqd_work_group_size`"
    if len(gpu.simd_widths) > 1 and demand.wave is None:
        yield f"assuming waves of {demand.lanes} lanes"
