"""Drives all of the RTL in Verilator as the firmware would: translates a program, and runs that."""

import ctypes
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from zynqlm_tools import layout
from zynqlm_tools.errors import ZynqlmError

ZL = layout.load("microcode")
BEAT: int = ZL.ZL_BEAT_BYTES
WRITE_PORT: int = ZL.ZL_PORTS + 1

_CODE_BYTES: int = layout.load("plan").ZL_MICROCODE_BYTES
_BURSTS, _SAMPLES, _BY_CODE = range(3)
_TALLY_FIELDS = 5
_CYCLES_AT_ONCE = 100_000  # between which Python can be interrupted
_WHOLE_WORD = 0xF

Bytes = NDArray[np.uint8]


class _Source(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("program", "descriptors", "weights", "more_tokens")),
        ("states", ctypes.c_void_p),
        ("code", ctypes.c_void_p),
        ("code_room", ZL.ZlBounds),
        ("head_lanes", ctypes.c_uint32),
    )


class _Microcode(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint32) for name in ("status", "progress", "beats", "data")),
        ("regions", ZL.ZlBounds * ZL.ZL_REGIONS),
    )


class Ending(NamedTuple):
    status: int
    progress: int


class RtlError(ZynqlmError):
    """The design broke a rule of a bus, or never ended."""


@dataclass(frozen=True)
class Timing:
    """The settings of rtl/cycles/memory_model.hpp. With a seed every channel also stalls at
    random, and registers and memories start with noise."""

    latency: int
    bytes_per_cycle: float
    seed: int = 0


@functools.cache
def _simulator(path: Path) -> ctypes.CDLL:
    library, handle, u32, u64 = (
        ctypes.CDLL(str(path)),
        ctypes.c_void_p,
        ctypes.c_uint32,
        ctypes.c_uint64,
    )
    signatures: dict[str, tuple[Any, ...]] = {
        "open": (handle, u32, ctypes.c_double, u32),
        "close": (None, handle),
        "map": (None, handle, u64, ctypes.c_void_p, u64),
        "fail_at": (None, handle, u64),
        "read": (u32, handle, u32),
        "write": (u32, handle, u32, u32, u32),
        "wait": (ctypes.c_int, handle, u64),
        "broken_rule": (ctypes.c_char_p, handle),
        "keep_logs": (None, handle),
        "log": (ctypes.POINTER(u64), handle, u32, ctypes.POINTER(u64)),
    }
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, f"zl_rtl_{name}")
        function.restype, function.argtypes = result, arguments
    return library


class Rtl:
    """One accelerator with its DDR. Addresses count beats; the microcode lies after the memory."""

    def __init__(
        self, simulator: Path, translator: Path, timing: Timing, memory: Bytes, origin: int = 0
    ) -> None:
        self._calls, self._translator = _simulator(simulator), ctypes.CDLL(str(translator))
        self._handle = self._calls.zl_rtl_open(timing.latency, timing.bytes_per_cycle, timing.seed)
        self._memory, self._origin = memory, origin
        self.code: Bytes = np.zeros(_CODE_BYTES, np.uint8)
        self.code_room = ZL.ZlBounds(origin + memory.size // BEAT + 1, _CODE_BYTES // BEAT)
        self.code_room.address += -self.code_room.address % ZL.ZL_HEAD_QUADS
        self.code_beats = 0  # these two are of the last start
        self.regions: Sequence[Any] = ()
        for address, data in ((origin, memory), (self.code_room.address, self.code)):
            self._calls.zl_rtl_map(self._handle, address, data.ctypes.data, data.size // BEAT)
        self._calls.zl_rtl_keep_logs(self._handle)
        self.write(ZL.ZL_REG_GLOBAL_INTERRUPT, 1)
        self.write(ZL.ZL_REG_INTERRUPT_ENABLE, 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._calls.zl_rtl_close(self._handle)

    def read(self, offset: int) -> int:
        return int(self._calls.zl_rtl_read(self._handle, offset))

    def write(self, offset: int, value: int, strobes: int = _WHOLE_WORD) -> int:
        """Returns AXI's response."""
        return int(self._calls.zl_rtl_write(self._handle, offset, value, strobes))

    def fail_at(self, address: int) -> None:
        """From now on the memory answers with an error for this beat."""
        self._calls.zl_rtl_fail_at(self._handle, address)

    def wait(self, cycles: int) -> bool:
        """Runs until the interrupt is high, or for so many cycles."""
        return bool(self._calls.zl_rtl_wait(self._handle, cycles))

    def start(self, beats: int, regions: Sequence[Any]) -> None:
        """Starts the first `beats` of `code`."""
        self.code_beats, self.regions = beats, regions
        for index, value in enumerate(np.frombuffer(b"".join(map(bytes, regions)), "<u4")):
            self.write(ZL.ZL_REG_REGIONS + 4 * index, int(value))
        self.write(ZL.ZL_REG_PROGRAM, beats)
        self.write(ZL.ZL_REG_CONTROL, ZL.ZL_CONTROL_START)

    def finish(self, most_cycles: int = 2**40) -> Ending:
        ends = any(self.wait(_CYCLES_AT_ONCE) for _ in range(0, most_cycles, _CYCLES_AT_ONCE))
        control = self.read(ZL.ZL_REG_CONTROL) & ~ZL.ZL_CONTROL_READY
        self.write(ZL.ZL_REG_INTERRUPT_STATUS, 1)
        ending = Ending(self.read(ZL.ZL_REG_STATUS), self.read(ZL.ZL_REG_PROGRESS))
        if rule := self._calls.zl_rtl_broken_rule(self._handle):
            raise RtlError(f"the RTL broke a rule of its buses: {rule.decode()}")
        if not ends or control != ZL.ZL_CONTROL_DONE | ZL.ZL_CONTROL_IDLE:
            raise RtlError(f"the RTL is not done after {most_cycles:,} cycles")
        return ending

    def run(self, address: int, most_cycles: int = 2**40) -> Ending:
        """Runs the ZlProgram at this address, which is 0 for an empty one."""
        if not address:
            self.start(0, [])
            return self.finish(most_cycles)
        program, made = ZL.ZlProgram.from_address(self._pointer(address)), _Microcode()
        states = address + ctypes.sizeof(program) // BEAT
        parts = (address, program.descriptors, program.weights, program.more_tokens, states)
        lanes = self.read(ZL.ZL_REG_HEAD_LANES)
        source = _Source(*map(self._pointer, parts), self.code.ctypes.data, self.code_room, lanes)
        self._translator.zl_translate(ctypes.byref(source), ctypes.byref(made))
        if made.status != ZL.ZL_OK:
            self.code_beats = 0
            return Ending(made.status, made.progress)
        self.start(made.beats, made.regions)
        ending = self.finish(most_cycles)
        last = (ZL.ZlDescriptor * program.descriptor_count).from_address(source.descriptors)[-1]
        if ending.status == ZL.ZL_OK and last.opcode == ZL.ZL_OP_LM_HEAD:
            for index in range(program.headless, program.more_positions + 1):
                outcome = self._pointer(program.outcome) + index * ctypes.sizeof(ZL.ZlOutcome)
                self._translator.zl_finish_outcome(ctypes.c_void_p(outcome))
        return ending

    def bursts(self) -> NDArray[np.int64]:
        """Port, address and beats of each burst of the last program that started."""
        return self._log(_BURSTS).reshape(-1, 3)

    def samples(self) -> NDArray[np.int64]:
        """That program's cycles, in equal stretches. Each row has those in which the engine
        worked, waited for the memory and for the sequencer; the beats moved; and those buffered."""
        return self._log(_SAMPLES).reshape(-1, _TALLY_FIELDS)

    def by_code(self) -> NDArray[np.int64]:
        """The same, by how many beats of the microcode the controller had read."""
        return self._log(_BY_CODE).reshape(-1, _TALLY_FIELDS)[::-1]

    def _log(self, which: int) -> NDArray[np.int64]:
        count = ctypes.c_uint64()
        values = self._calls.zl_rtl_log(self._handle, which, ctypes.byref(count))
        if not count.value:
            return np.zeros(0, np.int64)
        return np.ctypeslib.as_array(values, (count.value,)).astype(np.int64)

    def _pointer(self, address: int) -> int:
        return int(self._memory.ctypes.data) + (address - self._origin) * BEAT
