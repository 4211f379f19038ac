"""Runs cases straight on an engine that is compiled for the host, with no simulator.

There is no bus, so nothing stalls and reads go unwatched; a stray write is still found. The RTL
brings its own bus, and twins.py holds it to the HLS kernels.
"""

import contextlib
import ctypes
import multiprocessing
import signal
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from zynqlm.cases import tolerances
from zynqlm.cases.case import Case, Start
from zynqlm.cases.memory import Memory
from zynqlm.cases.programs import ZL
from zynqlm.csim import judging
from zynqlm.csim.judging import BenchError
from zynqlm.csim.tasks import Machine, Result, Task
from zynqlm.csim.twins import Twins
from zynqlm_tools.export.packing import BEAT

ENGINES = {"pl": Machine.PLAIN_C, "cpu": Machine.CPU_ENGINE, "rtl": Machine.RTL}


class PlainC:
    """An engine as a C function on the memory itself."""

    def __init__(self, library: Path, memory: Memory) -> None:
        self._library = ctypes.CDLL(str(library))
        self._ddr = ctypes.c_void_p(memory.data.ctypes.data - memory.origin * BEAT)
        if hasattr(self._library, "zl_memory_limits"):
            first = memory.origin * BEAT
            self._library.zl_memory_limits(*map(ctypes.c_uint64, (first, first + memory.data.size)))

    def run(self, start: Start) -> dict[int, int]:
        registers = (ctypes.c_uint32 * (max(ZL.ZlRegister) // 4 + 2))()
        for offset, value in start.arguments.items():
            registers[offset // 4] = value
        self._library.zl_accelerator_run(self._ddr, registers)
        return {offset: registers[offset // 4] for offset in start.results}


def run(tasks: Sequence[Task], report: Callable[[Result], None] = lambda _: None) -> list[Result]:
    """Each task runs in a process of its own, so a crash costs only that case."""
    results = []
    for task in tasks:
        results.append(isolated(task, lambda task=task: run_case(task, task.make())))  # type: ignore[misc]
        report(results[-1])
    return results


def isolated(task: Task, work: Callable[[], Result]) -> Result:
    """What `work` returns in a forked process, or the task's failure if that process dies."""
    forking = multiprocessing.get_context("fork")
    reading, writing = forking.Pipe(duplex=False)
    child = forking.Process(target=lambda: writing.send(work()))
    with writing:
        child.start()
    try:
        with reading, contextlib.suppress(EOFError):
            result: Result = reading.recv()
            return result
    finally:
        child.kill()
        child.join()
    status = child.exitcode or 0
    how = (
        f"it crashed ({signal.strsignal(-status)})" if status < 0 else "the bench could not run it"
    )
    how = "it loops without end" if status == -signal.SIGVTALRM else how
    return Result(task, failures=[f"kernel {task.kernel}: {how}"])


def run_case(task: Task, case: Case, cpu_seconds: float | None = None) -> Result:
    """Changes the case's memory, and ends the process if the engine never returns."""
    assert task.library is not None and task.machine is not None
    result, began = Result(task, case.types, task.machine.value), time.monotonic()
    before = case.memory.copy()
    with contextlib.ExitStack() as stack:
        engine: PlainC | Twins = PlainC(task.library, case.memory)
        if task.machine is Machine.CPU_ENGINE:
            stack.enter_context(tolerances.of_cpu_engine())
        if task.rtl:
            engine = stack.enter_context(Twins(task, case.memory, PlainC))
        for start in case.starts:
            earlier = case.memory.copy()
            signal.setitimer(signal.ITIMER_VIRTUAL, cpu_seconds or judging.cpu_seconds(case))
            try:
                registers = engine.run(start)
            except BenchError as error:
                result.failures.append(f"kernel {task.kernel}: {error}{judging.during(start)}")
                break
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            try:
                _require_no_stray_write(start, earlier, case.memory)
            except BenchError as error:
                result.failures.append(f"kernel {task.kernel}: {error}{judging.during(start)}")
            if not judging.judge(start, registers, before, case.memory, result):
                break
    if case.drift:
        result.drift = case.drift(case.memory)
    result.seconds = time.monotonic() - began
    return result


def _require_no_stray_write(start: Start, earlier: Memory, now: Memory) -> None:
    changed = np.flatnonzero(earlier.data.view(np.uint64) != now.data.view(np.uint64))
    beats = np.unique(changed * 8 // BEAT) + now.origin
    for access in start.allowed:
        if access.writing and beats.size:
            beats = beats[(beats < access.address) | (beats >= access.address + access.beats)]
    if beats.size:
        raise BenchError(
            f"it writes {beats.size} beats outside what the descriptors allow, "
            f"from byte {beats[0] * BEAT:#x}"
        )
