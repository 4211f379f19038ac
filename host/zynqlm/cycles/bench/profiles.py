"""What a simulator of cycles is given, and what it counts."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from zynqlm_tools.boards import Sequencer
from zynqlm_tools.export.packing import BEAT, PORTS

WORD_BYTES = PORTS * BEAT
_PAGE_BEATS = 4096 // BEAT


@dataclass(frozen=True)
class Memory:
    """The settings of rtl/cycles/memory_model.hpp."""

    latency: int
    bytes_per_cycle: float

    def without_limit(self) -> "Memory":
        """A memory that is never slower than the ports."""
        return Memory(self.latency, 2 * WORD_BYTES)


@dataclass(frozen=True)
class Tally:
    """Some cycles, by what the engine did in them, and what the memory moved meanwhile."""

    name: str
    working: int
    waiting_for_memory: int
    waiting_for_kernels: int
    beats: int
    buffered_beats: int  # in the prefetch buffers, summed over the cycles

    @property
    def cycles(self) -> int:
        return self.working + self.waiting_for_memory + self.waiting_for_kernels

    @property
    def bytes_moved(self) -> int:
        return self.beats * BEAT

    def memory_idle(self, memory: Memory) -> float:
        """The cycles' worth of bandwidth that went unused."""
        return self.cycles - self.bytes_moved / memory.bytes_per_cycle

    @classmethod
    def of(cls, name: str, parts: Sequence["Tally"]) -> "Tally":
        return cls(
            name,
            sum(part.working for part in parts),
            sum(part.waiting_for_memory for part in parts),
            sum(part.waiting_for_kernels for part in parts),
            sum(part.beats for part in parts),
            sum(part.buffered_beats for part in parts),
        )


def merged(samples: Sequence[Tally], most: int) -> list[Tally]:
    """Consecutive samples, joined into at most `most` of nearly equal length."""
    count = min(most, len(samples))
    edges = [len(samples) * n // count for n in range(count + 1)]
    return [Tally.of("", samples[start:end]) for start, end in itertools.pairwise(edges)]


@dataclass(frozen=True)
class Profile:
    """One pass's cycles, divided up in three ways."""

    stages: list[Tally]  # in order
    samples: list[Tally]  # in order, all of one length but the last
    sites: list[Tally]  # by the sequencer's micro-operation, or its loop

    @property
    def total(self) -> Tally:
        return Tally.of("token", self.stages)

    def by_stage(self) -> list[Tally]:
        names = dict.fromkeys(stage.name for stage in self.stages)
        return [Tally.of(name, [s for s in self.stages if s.name == name]) for name in names]


class Ddr:
    """Parts, each on a page of its own. Address 0 stays free, since it means "none"."""

    def __init__(self) -> None:
        self.parts: dict[int, bytes | Path] = {}
        self.beats = _PAGE_BEATS

    def add(self, part: bytes | Path) -> int:
        address = self.beats
        size = len(part) if isinstance(part, bytes) else part.stat().st_size
        self.parts[address] = part
        self.beats += -(-size // (_PAGE_BEATS * BEAT)) * _PAGE_BEATS
        return address


class Command(NamedTuple):
    """A ZlFetch, and the ZlJob of a matrix with one vector that takes its words."""

    fetch: Any
    job: Any


class Simulator(Protocol):
    @property
    def sequencer(self) -> Sequencer: ...

    @property
    def identity(self) -> str:
        """Differs wherever the cycles could."""

    def profile(self, program: int, memory: Memory, ddr: Ddr) -> Profile:
        """One ZlProgram, from the sequencer's start to its last write's response."""

    def back_to_back(self, commands: Sequence[Command], memory: Memory, ddr: Ddr) -> int:
        """The cycles from the first command to the last result."""
