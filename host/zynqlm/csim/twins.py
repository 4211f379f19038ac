"""Runs each start on all of the RTL, under stalls and from a noisy first state, and on the HLS
kernels. Both must end alike, and a good program must leave the same bits in all of the memory."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from zynqlm import builds
from zynqlm.cases import programs
from zynqlm.cases.case import Start
from zynqlm.cases.memory import Memory
from zynqlm.cases.programs import ZL
from zynqlm.csim.judging import BenchError
from zynqlm.csim.tasks import Task
from zynqlm.virtual import rtl
from zynqlm_tools.boards import BoardSpec
from zynqlm_tools.weights_image import has_state

_LATENCY, _BYTES_PER_CYCLE = 9, 128.0
_FIXED_CYCLES, _CYCLES_A_BEAT = 1_000_000, 100  # a start that takes longer will never end
_SHOW_UNTRACED = {ZL.ZL_OP_QKV_ROPE, ZL.ZL_OP_SHORT_CONV, ZL.ZL_OP_DELTA_NET, ZL.ZL_OP_LM_HEAD}


class Engine(Protocol):
    def run(self, start: Start) -> dict[int, int]: ...


def libraries(board: BoardSpec | str | None = None) -> tuple[Path, Path]:
    """For `Task.rtl`."""
    return builds.rtl_library(board), builds.translator_library(board)


class Twins:
    """The RTL works on `memory`, and the engine that `make` gives on a copy."""

    def __init__(self, task: Task, memory: Memory, make: Callable[[Path, Memory], Engine]) -> None:
        assert task.rtl and task.library
        seed = zlib.crc32(f"{task.name} {task.settings.get('seed', '')}".encode()) | 1
        timing = rtl.Timing(_LATENCY, _BYTES_PER_CYCLE, seed)
        self._rtl = rtl.Rtl(*task.rtl, timing, memory.data, memory.origin)
        self._memory, self._copy = memory, memory.copy()
        self._kernels = make(task.library, self._copy)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._rtl.__exit__()

    def run(self, start: Start) -> dict[int, int]:
        address = start.arguments[ZL.ZL_REG_PROGRAM]
        if address and start.results.get(ZL.ZL_REG_STATUS) == ZL.ZL_OK:
            self._run_untraced(start, address)
        ending = self._run_both(start)
        found = {offset: self._rtl.read(offset) for offset in start.results}
        if found.get(ZL.ZL_REG_VERSION) == rtl.ZL.ZL_MICROCODE_VERSION:
            found[ZL.ZL_REG_VERSION] = ZL.ZL_PROGRAM_VERSION  # with the translator, it runs those
        return found | {ZL.ZL_REG_STATUS: ending.status, ZL.ZL_REG_PROGRESS: ending.progress}

    def _run_untraced(self, start: Start, address: int) -> None:
        """A trace takes the fused walks apart, so what shows without one is compared too."""
        program, descriptors = programs.read_program(self._memory, address)
        shows = _SHOW_UNTRACED & {d.opcode for d in descriptors}
        if program.trace and shows:
            before = self._memory.data.copy()
            program.trace = 0
            self._memory.view(address, len(bytes(program)), np.uint8)[:] = list(bytes(program))
            self._run_both(start, "without the trace, ")
            self._memory.data[:] = before

    def _run_both(self, start: Start, how: str = "") -> rtl.Ending:
        address, registers = (
            start.arguments[ZL.ZL_REG_PROGRAM],
            (ZL.ZL_REG_STATUS, ZL.ZL_REG_PROGRESS),
        )
        self._copy.data[:] = self._memory.data
        theirs = self._kernels.run(Start(start.arguments, [], [], dict.fromkeys(registers, 0)))
        cycles = _FIXED_CYCLES + _CYCLES_A_BEAT * sum(access.beats for access in start.allowed)
        try:
            ending = self._rtl.run(address, cycles)
        except rtl.RtlError as error:
            raise BenchError(f"{how}{error}") from None
        if (wanted := rtl.Ending(*map(theirs.__getitem__, registers))) != ending:
            raise BenchError(f"{how}the RTL ends with {ending}, and the HLS kernels with {wanted}")
        if self._rtl.code_beats:
            self._require_allowed(start)
        ours, others = (memory.data.view(np.uint32) for memory in (self._memory, self._copy))
        if ending.status == ZL.ZL_OK and (words := np.flatnonzero(ours != others)).size:
            first = int(words[0])
            raise BenchError(
                f"{how}{words.size} words differ, from {self._describe(address, first)}: the RTL "
                f"has {ours[first]:#010x}, and the HLS kernels have {others[first]:#010x}"
            )
        return ending

    def _require_allowed(self, start: Start) -> None:
        bursts, code = self._rtl.bursts(), self._rtl.code_room
        ports = np.repeat(bursts[:, 0], bursts[:, 2])
        starts = np.cumsum(bursts[:, 2]) - bursts[:, 2]
        beats = np.repeat(bursts[:, 1] - starts, bursts[:, 2]) + np.arange(len(ports))
        # Beats of all ports on one line, where the allowed stretches are counted in and out.
        allowed = [(a.port + a.writing << 40 | a.address, a.beats) for a in start.allowed]
        first, length = np.array([*allowed, (rtl.ZL.ZL_PORTS << 40 | code.address, code.beats)]).T
        places = ports << 40 | beats
        entered = np.searchsorted(np.sort(first), places, "right")
        left = np.searchsorted(np.sort(first + length), places, "right")
        if (stray := np.flatnonzero(entered == left)).size:
            verb = "writes" if ports[stray[0]] == rtl.WRITE_PORT else "reads"
            raise BenchError(
                f"the RTL {verb} byte {beats[stray[0]] * rtl.BEAT:#x}, which no descriptor names"
            )

    def _describe(self, address: int, word: int) -> str:
        program, descriptors = programs.read_program(self._memory, address)
        value = word + self._memory.origin * rtl.BEAT // 4
        for slot in programs.slots(program) if program.trace else ():
            first = slot.trace * rtl.BEAT // 4
            for index, d in enumerate(descriptors):
                for name, size in programs.traced(d).items():
                    if first <= value < first + size:
                        where = f"descriptor {index}, position {slot.position}"
                        return f"{name}[{value - first}] of {where}"
                    first += size
        regions = {name: getattr(program, name) for name in ("cache", "logits", "outcome")}
        if any(map(has_state, descriptors)):
            states = self._memory.record(address + programs.PROGRAM_BEATS, ZL.ZlStates)
            for slot in programs.slots(program):
                name = f"state after position {slot.position}"
                if slot.keeps_its_state(states):
                    regions[name] = states.address + states.after[slot.index]
        below = {name: at for name, at in regions.items() if 0 < at * rtl.BEAT <= 4 * value}
        name = max(below, key=below.__getitem__, default="memory")
        return f"word {value - below.get(name, 0) * rtl.BEAT // 4} of the {name}"
