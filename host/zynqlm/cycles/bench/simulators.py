"""The simulator of each build. With the HLS sequencer, it is the RTL engine under a model."""

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from zynqlm import builds
from zynqlm.builds.toolchain import cache, verilator
from zynqlm.cycles.bench.instrument import instrument
from zynqlm.cycles.bench.profiles import Command, Ddr, Memory, Profile, Simulator, Tally
from zynqlm.cycles.bench.whole_rtl import WholeRtl
from zynqlm.cycles.resources.timetable import Timetable
from zynqlm.cycles.schedule import Schedule
from zynqlm_tools import layout
from zynqlm_tools.boards import BoardSpec, Sequencer
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.rtl import sources
from zynqlm_tools.sources import source_root

_COPIED = ("layout", "hls/common", "hls/engine", "hls/sim", "rtl/sim", "rtl/cycles")
_ENGINE = layout.load("engine")
_FLAGS = ("-O3", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden")
_PORTS = "hls/common/ports.hpp"


@dataclass(frozen=True)
class CycleSimulator:
    """rtl/cycles/main.cpp, and the names behind the numbers that it prints."""

    program: Path
    sites: list[str]
    stages: list[str]
    sequencer: Sequencer = "hls"

    @property
    def identity(self) -> str:
        return str(self.program)

    def profile(self, program: int, memory: Memory, ddr: Ddr) -> Profile:
        counted = _run(self.program, "token", program, memory, ddr)
        return Profile(
            stages=[Tally(self.stages[name], *counts) for name, *counts in counted["stages"]],
            samples=[Tally("", *counts) for _, *counts in counted["samples"]],
            sites=[Tally(self.sites[name], *counts) for name, *counts in counted["sites"]],
        )

    def back_to_back(self, commands: Sequence[Command], memory: Memory, ddr: Ddr) -> int:
        jobs = b"".join(bytes(fetch) + bytes(job) + _vector(job) for fetch, job in commands)
        return int(_run(self.program, "jobs", jobs, memory, ddr)["cycles"])


def _vector(job: Any) -> bytes:
    """Random, so that the two engines' answers are worth comparing."""
    words = 0 if job.reuse else job.blocks * _ENGINE.ZL_BLOCK // _ENGINE.ZL_ACTIVATION_LANES
    vector = np.zeros(words, _ENGINE.ZlActivation)
    vector["value"] = np.random.default_rng(0).integers(-32767, 32768, vector["value"].shape)
    return vector.tobytes()


def _originals(root: Path) -> dict[str, str]:
    files = (path for folder in _COPIED for path in sorted((root / folder).iterdir()))
    return {
        path.relative_to(root).as_posix(): path.read_text(encoding="utf-8")
        for path in files
        if path.is_file()
    }


def _build(board: BoardSpec, files: Mapping[str, str], units: Sequence[str]) -> Path:
    """Builds from a copy of `files`. Only what differs from an earlier build is compiled."""
    tool = verilator.find()
    copy, design = cache.tree(files), sources.texts(board)
    options = [*builds.rtl.speed_options(), "--x-initial", "fast"]
    macros = [f"-D{name}={value}" for name, value in board.hls_macros.items()]
    return tool.build(
        sources.ENGINE,
        [*options, copy / "rtl/sim/probes.vlt", *map(cache.tree(design).joinpath, design)],
        [copy / unit for unit in ("rtl/sim/verilated_engine.cpp", *units)],
        [*_FLAGS, f"-I{source_root() / 'hls' / 'sim'}", *macros],
        root=copy,
    )


def cycle_simulator(
    board: BoardSpec, root: Path | None = None, schedule: Schedule | None = None
) -> CycleSimulator:
    """The RTL engine under the board's sequencer, from the kernel sources in `root`."""
    root = root or source_root()
    timetable = Timetable.of_sequencer(root, board)
    sequencer = instrument(root, timetable, schedule.loops if schedule else None)
    files = _originals(root) | sequencer.files
    files[_PORTS] = f'#define ZL_PORTS_HEADER "rtl/cycles/hooks.hpp"\n#line 1\n{files[_PORTS]}'
    folders = ("hls/engine/", "hls/sequencer/", "rtl/cycles/")
    units = [path for path in files if path.startswith(folders) and path.endswith(".cpp")]
    program = _build(board, files, units)
    return CycleSimulator(program, sequencer.sites, sequencer.stages)


def _run(program: Path, mode: str, subject: int | bytes, memory: Memory, ddr: Ddr) -> Any:
    with tempfile.TemporaryDirectory(prefix="zynqlm-bench-") as folder:

        def argument(name: object, value: int | bytes | Path) -> str:
            if not isinstance(value, bytes):
                return str(value)
            Path(folder, str(name)).write_bytes(value)
            return str(Path(folder, str(name)))

        command = [str(program), mode, argument(mode, subject)]
        command += map(str, (memory.latency, memory.bytes_per_cycle, ddr.beats))
        for address, part in ddr.parts.items():
            command += [str(address), argument(address, part)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        cause = done.stderr.strip() or f"exit status {done.returncode}"
        raise ZynqlmError(
            f"the cycle simulation failed: {cause}. If `zynqlm inspect` finds the bundle whole, "
            "the fault is in the kernels or the RTL: run `make csim` and `make rtl-test`."
        )
    return json.loads(done.stdout)


def simulator(
    board: BoardSpec, sequencer: Sequencer = "rtl", schedule: Schedule | None = None
) -> Simulator:
    return WholeRtl.of(board) if sequencer == "rtl" else cycle_simulator(board, schedule=schedule)
