"""All that one work-group asks of a GPU, added up from its execution."""

from __future__ import annotations

from collections import defaultdict
from math import prod
from typing import NamedTuple

from kernlint.analysis.facts import Facts
from kernlint.cost import instructions
from kernlint.cost.blocks import Block, Blocks, Bundle, Chain
from kernlint.cost.execution import Execution, Touch
from kernlint.cost.footprints import Footprint, find_streams
from kernlint.cost.requests import RequestModel, Requests
from kernlint.estimate.compiled import CompiledKernel, compiled
from kernlint.estimate.compilers import Compiler, compiler_of
from kernlint.hw import Gpu
from kernlint.hw.rates import rates_of
from kernlint.ir.nodes import Loop, Value
from kernlint.options import Launch
from kernlint.result import Size3

_RUN_TIME_COPIES = 8  # how far a compiler unrolls a short loop whose length it does not know
_LOOP_CONTROL = 3  # instructions: the step, the test and the branch
_TEXEL = 16  # bytes


class Transfer(NamedTuple):
    """A stream of global accesses. `buffer` is the same for those that share their data."""

    buffer: object
    stores: bool
    atomic: bool
    requests: Requests
    footprint: Footprint
    accesses: tuple[Value, ...]


class Wait(NamedTuple):
    """A block as a wave waits through it. It makes `passes`, of which `copies` overlap by unrolling."""

    passes: float
    copies: float
    instructions: float
    chain: Chain
    far_words: float
    transfers: tuple[tuple[int, float], ...]  # each transfer's index, with this block's share of its requests


class Work(NamedTuple):
    """Counts are of wave instructions, for one group."""

    groups: int
    waves: int
    lanes: int  # of a wave
    counts: tuple[float, ...]  # by the kinds of `instructions`
    local_passes: float
    conflict_passes: float  # those among them that are due to bank conflicts
    scratch_accesses: float
    texels: float
    streamed_bytes: float  # of images and asynchronous copies, whose addresses are not followed
    barriers: float
    transfers: tuple[Transfer, ...]
    waits: tuple[Wait, ...]
    carried_words: float  # the registers that its loops hold throughout
    guessed: bool  # a trip count or the launch's size is a guess


def _blocks(facts: Facts, stage: CompiledKernel, sinks: bool) -> Blocks:
    return Blocks(stage.kernel.body, stage.schedule(sinks))


def execution_of(facts: Facts, gpu: Gpu, launch: Launch, size: Size3, wave: int) -> Execution:
    """GPUs whose compilers unroll alike, and whose waves are as wide, share one."""
    compiler = compiler_of(gpu)
    return facts.get(_execution, facts.get(compiled, compiler.unrolling), compiler.sinks, launch, size, wave)


def _execution(
    facts: Facts, stage: CompiledKernel, sinks: bool, launch: Launch, size: Size3, wave: int
) -> Execution:
    return Execution(facts.get(_blocks, stage, sinks), stage.uniformity, launch, size, wave)


def work_of(facts: Facts, gpu: Gpu, launch: Launch, size: Size3, wave: int) -> Work:
    """Raises `LimitError` for a kernel that is too long."""
    compiler, run = compiler_of(gpu), execution_of(facts, gpu, launch, size, wave)
    stage, line = facts.get(compiled, compiler.unrolling), rates_of(gpu).line_bytes
    touches: dict[Bundle, list[Touch]] = defaultdict(list)
    for event in run.trace:
        if isinstance(event, Touch):
            touches[event.bundle].append(event)
    model = RequestModel(gpu, wave, line)
    requests = {bundle: _total(model, executions) for bundle, executions in touches.items()}
    copies = _copies(stage, compiler, run)
    counts = _instruction_counts(run, copies)
    counts[instructions.OTHER] += sum(
        requests[bundle].instructions - len(bundle.offsets) * run.wave_passes[bundle.block]
        for bundle in touches
    )

    far = {bundle: each for bundle, each in touches.items() if bundle.space in ("global", "generic")}
    transfers, shares = [], defaultdict(list)
    for index, stream in enumerate(find_streams(run, far, gpu.segment_bytes, line)):
        total = _sum([requests[bundle] for bundle in stream.bundles])
        accesses = tuple(access for bundle in stream.bundles for access in bundle.accesses)
        is_atomic = accesses[0].op == "atomic"
        transfers.append(Transfer(stream.buffer, stream.stores, is_atomic, total, stream.footprint, accesses))
        for bundle in stream.bundles if not stream.stores or is_atomic else ():
            shares[bundle.block].append((index, requests[bundle].moved / max(1e-9, total.moved)))

    local = [(bundle, requests[bundle]) for bundle in touches if bundle.space == "local"]
    local_passes = sum(each.passes + each.queue * (bundle.first.op == "atomic") for bundle, each in local)
    in_scratch = {buffer for buffer, _ in compiler.place_arrays(stage.arrays).in_scratch}
    private = (bundle for bundle, (first, *_) in touches.items() if first.address.buffer in in_scratch)
    texels = sum(count for (value, _), count in run.streamed.items() if value.op != "async_copy")
    return Work(
        groups=prod(run.groups),
        waves=run.everyone.waves,
        lanes=wave,
        counts=tuple(counts),
        local_passes=local_passes,
        conflict_passes=sum(
            max(0, each.passes - max(each.instructions, each.used / 128)) for _, each in local
        ),
        scratch_accesses=sum(
            run.wave_passes[each.block] * len(each.offsets) * each.width / 4 for each in private
        ),
        texels=texels,
        streamed_bytes=_streamed_bytes(run),
        barriers=run.barriers,
        transfers=tuple(transfers),
        waits=tuple(_wait(block, passes, copies, shares[block]) for block, passes in run.passes.items()),
        carried_words=stage.profile(compiler).loop_carried,
        guessed=run.guessed,
    )


def _sum(parts: list[Requests]) -> Requests:
    return Requests(*map(sum, zip(*parts, strict=True)))


def _total(model: RequestModel, executions: list[Touch]) -> Requests:
    total = [0.0] * len(Requests._fields)
    for touch in executions:
        weight = touch.weight * touch.mask.waves
        total = [before + weight * more for before, more in zip(total, model.of(touch), strict=True)]
    return Requests(*total)


def _copies(stage: CompiledKernel, compiler: Compiler, run: Execution) -> dict[Loop | None, float]:
    """For each loop that the compiler unrolls in part, how many trips run as one."""
    loads = stage.profile(compiler).load_statistics
    unrolls_any = compiler.run_time_copies > 1
    copies: dict[Loop | None, float] = {}
    for stream in loads.streams + loads.strided * unrolls_any:
        asked = stream.copies or (_RUN_TIME_COPIES if unrolls_any or "local" in stream.spaces else 1)
        copies[stream.loop] = min(asked, stream.room, run.trips.get(stream.loop, 1))
    return copies


def _instruction_counts(run: Execution, copies: dict[Loop | None, float]) -> list[float]:
    counts = [0.0] * instructions.KINDS
    for block, passes in run.wave_passes.items():
        kept = 1.0
        if block.loop in copies and sum(block.counts) <= _LOOP_CONTROL:  # the copies share one exit test
            kept /= copies[block.loop]
        counts = [total + passes * kept * count for total, count in zip(counts, block.counts, strict=True)]
    return counts


def _wait(
    block: Block, passes: float, copies: dict[Loop | None, float], shares: list[tuple[int, float]]
) -> Wait:
    overlap = 1 if block.ordered else copies.get(block.loop, 1)
    return Wait(passes, overlap, sum(block.counts), block.chain, block.far_words, tuple(shares))


def _streamed_bytes(run: Execution) -> float:
    """Neighbouring reads of an image overlap, so each image counts once for each work-item."""
    copied = sum(
        count * (value.attr or 4) for (value, _), count in run.streamed.items() if value.op == "async_copy"
    )
    images = {value.args[0] for value, _ in run.streamed if value.op != "async_copy"}
    return float(copied + len(images) * _TEXEL * run.everyone.count)
