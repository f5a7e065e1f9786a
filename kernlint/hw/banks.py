"""How the banks of local memory serve the lanes of a wave.

Successive words lie in successive banks, and a bank delivers one word in a pass. Lanes that want the same
word share it. Wider accesses go out in phases of as many lanes as fill the banks once, so that neighbouring
`float2` or `float4` do not conflict. There are two exceptions on old NVIDIA GPUs, both unconfirmed:

- Compute capability 1.x splits every access into words, and does not merge the bytes of one word.
- The banks of 3.x are two words deep: words `i` and `i + 32` of an aligned 64 come in one pass.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from math import gcd
from typing import NamedTuple

from kernlint.hw.gpu import Gpu

WIDEST = 16  # bytes that one instruction moves for a lane


class Conflict(NamedTuple):
    """An access that takes `degree` passes, because `lanes` use different words of one bank."""

    degree: int
    lanes: tuple[int, ...] = ()
    widespread: bool = False  # at least half the lanes of that phase share a bank with another


NO_CONFLICT = Conflict(1)


class Banks(NamedTuple):
    """The banks of local memory. Conflicts arise only among `lanes` neighbouring lanes."""

    number: int
    width: int
    lanes: int
    words_only: bool = False
    depth: int = 1

    @property
    def span(self) -> int:
        """The bytes after which the banks repeat."""
        return self.number * self.width

    def conflict(self, addresses: Mapping[int, int], size: int) -> Conflict:
        """The worst phase's conflict, when each lane accesses `size` bytes at its address."""
        widest = self.width if self.words_only else WIDEST
        piece = max(self.width, gcd(widest, 1 << (size - 1).bit_length(), *addresses.values()))
        together = max(1, min(self.lanes, self.span // piece))
        worst = self._worst(addresses, together)
        if worst.degree > 1 and together < self.lanes:
            # Vendors differ in which lanes share a phase, so claim only what no grouping could avoid.
            phases = -(-min(self.lanes, len(addresses)) // together)
            unavoidable = -(-self._worst(addresses, self.lanes).degree // phases)
            return worst._replace(degree=min(worst.degree, unavoidable))
        return worst

    def passes(self, addresses: Mapping[int, int], size: int) -> int:
        """The passes of all the phases of a wave. Two phases go as one where neighbours share addresses."""
        words = -(-size // self.width)
        together = max(1, self.number // words)
        if words > 1 and any(
            all(addresses.get(lane ^ bit, address) == address for lane, address in addresses.items())
            for bit in (1, 2)
        ):
            together *= 2
        phases: dict[int, set[int]] = {}
        for lane, address in addresses.items():
            phases.setdefault(lane // min(together, self.lanes), set()).add(address // self.width)
        banks = (
            Counter([(first + word) % self.number for first in firsts for word in range(words)])
            for firsts in phases.values()
        )
        return sum(max(each.values()) for each in banks)

    def _worst(self, addresses: Mapping[int, int], together: int) -> Conflict:
        shared = 1 if self.words_only else self.span * self.depth
        banks: dict[tuple[int, int], dict[int, int]] = {}  # by phase and bank: a lane for each pass
        for lane, address in addresses.items():
            bank = banks.setdefault((lane // together, address // self.width % self.number), {})
            bank.setdefault(address // shared, lane)
        (phase, _), fullest = max(banks.items(), key=lambda entry: len(entry[1]))
        if len(fullest) == 1:
            return NO_CONFLICT
        loads = [len(passes) for (its_phase, _), passes in banks.items() if its_phase == phase]
        return Conflict(len(fullest), tuple(fullest.values()), 2 * loads.count(1) <= sum(loads))


def banks_of(gpu: Gpu) -> Banks | None:
    """`None` where local memory is ordinary memory, or its layout is not published."""
    if gpu.local_emulated or not gpu.banks:
        return None
    capability = gpu.generation // 10 if gpu.family == "nvidia" else 0
    lanes = min(gpu.bank_lanes, gpu.wave)
    return Banks(gpu.banks, gpu.bank_width, lanes, capability == 1, 2 if capability == 3 else 1)
