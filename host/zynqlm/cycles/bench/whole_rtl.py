"""Counts cycles on all of the RTL, under the microcode that the firmware's translator writes."""

import collections
import ctypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from zynqlm import builds
from zynqlm.cases.programs import KERNELS
from zynqlm.cycles.bench.profiles import Command, Ddr, Memory, Profile, Tally
from zynqlm.virtual import microcode
from zynqlm.virtual.rtl import BEAT, ZL, Bytes, Ending, Rtl, Timing
from zynqlm_tools.boards import BoardSpec, Sequencer
from zynqlm_tools.errors import ZynqlmError

_FETCHES_AHEAD = 8


@dataclass(frozen=True)
class WholeRtl:
    library: Path
    translator: Path
    sequencer: Sequencer = "rtl"

    @classmethod
    def of(cls, board: BoardSpec) -> Self:
        return cls(builds.rtl_library(board), builds.translator_library(board))

    @property
    def identity(self) -> str:
        return f"{self.library} {self.translator}"

    def profile(self, program: int, memory: Memory, ddr: Ddr) -> Profile:
        data = loaded(ddr)
        with self._open(memory, data) as rtl:
            _require_success(rtl.run(program))
            code, counts = rtl.code[: rtl.code_beats * BEAT].tobytes(), rtl.by_code()
            samples = [Tally("", *row) for row in rtl.samples().tolist()]
        descriptors = ZL.ZlProgram.from_buffer(data.data, program * BEAT).descriptors * BEAT
        stages: list[tuple[str, list[Tally]]] = []
        sites = collections.defaultdict[str, list[Tally]](list)
        read, first = 0, 0
        for found in microcode.operations(code):
            if isinstance(found, ZL.ZlMicroMark):
                at = descriptors + found.progress * ctypes.sizeof(ZL.ZlDescriptor)
                stages.append((KERNELS[ZL.ZlDescriptor.from_buffer(data.data, at).opcode], []))
            read += ctypes.sizeof(found) // BEAT
            tally = Tally("", *counts[first : read + 1].sum(axis=0).tolist())
            first = read + 1
            stages[-1][1].append(tally)
            sites[f"{stages[-1][0]}: {microcode.name_of(found)}"].append(tally)
        by_site = [Tally.of(*each) for each in sites.items()]
        return Profile([Tally.of(*each) for each in stages], samples, by_site)

    def back_to_back(self, commands: Sequence[Command], memory: Memory, ddr: Ddr) -> int:
        code = b"".join(map(bytes, _back_to_back(commands)))
        with self._open(memory, loaded(ddr)) as rtl:
            rtl.code[: len(code)] = np.frombuffer(code, np.uint8)
            rtl.start(len(code) // BEAT, [rtl.code_room, ZL.ZlBounds(0, ddr.beats)])
            _require_success(rtl.finish())
            return rtl.read(ZL.ZL_REG_CYCLES)

    def _open(self, memory: Memory, data: Bytes) -> Rtl:
        timing = Timing(memory.latency, memory.bytes_per_cycle)
        return Rtl(self.library, self.translator, timing, data)


def loaded(ddr: Ddr) -> Bytes:
    data = np.zeros(ddr.beats * BEAT, np.uint8)
    for address, part in ddr.parts.items():
        if isinstance(part, bytes):
            data[address * BEAT :][: len(part)] = np.frombuffer(part, np.uint8)
        else:
            with part.open("rb") as file:
                file.readinto(data[address * BEAT :].data)
    return data


def _require_success(ending: Ending) -> None:
    if ending.status != ZL.ZL_OK:
        raise ZynqlmError(
            f"the simulation ended with {ZL.ZlStatus(ending.status).name} at descriptor "
            f"{ending.progress}. If `zynqlm inspect` finds the bundle whole and within the build's "
            "limits, the fault is in the RTL: run `zynqlm csim --direct rtl`."
        )


def _back_to_back(commands: Sequence[Command]) -> Iterator[Any]:
    """A job that needs no new vector is queued while the one before it still gives its rows."""
    fetches = (
        microcode.operation(
            ZL.ZL_MICRO_FETCH,
            region=ZL.ZL_REGION_WEIGHTS,
            offset=fetch.address,
            stride=fetch.stride,
            words=fetch.words,
        )
        for fetch, _ in commands
    )
    waiting: list[Any] = []
    for index, (_, job) in enumerate(commands):
        yield from (f for _, f in zip(range(1 if index else _FETCHES_AHEAD), fetches, strict=False))
        yield microcode.operation(ZL.ZL_MICRO_JOB, job=job)
        yield from waiting
        if not job.reuse:
            yield microcode.operation(ZL.ZL_MICRO_SEND, rows=job.blocks, row_quads=ZL.ZL_BLOCK // 4)
        rows = {"source": ZL.ZL_FROM_ROWS, "steps": job.rows // 4, "stages": ZL.ZL_ENDS_JOB}
        waiting = [microcode.operation(ZL.ZL_MICRO_WALK, **rows)]
    yield from waiting
