"""Runs Vitis HLS. What it reports is passed on, and only what is surely wrong costs the IP."""

import dataclasses
import re
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from zynqlm import builds
from zynqlm.csim.hls import replay, reports
from zynqlm.csim.simulators import ROOT
from zynqlm.cycles.resources.design import IPS, Design
from zynqlm.cycles.resources.hls_area import HlsEstimate
from zynqlm.cycles.schedule import Schedule
from zynqlm_tools.boards import BoardSpec, Engine
from zynqlm_tools.errors import ZynqlmError

SCRIPT = ROOT / "hls" / "vitis" / "build_ip.tcl"
SETTINGS = "settings.tcl"
COSIM_CASE = "token/back-to-back"  # it has every kernel, and fits the m_axi pragmas' depth

_STEPS = ("csim", "synthesis", "cosim", "export")
_OPTIONAL = ("csim", "cosim")
_FREE_RUNNING_REFUSED = "COSIM 212-345"  # Vitis co-simulates only some ap_ctrl_none designs
_SEQUENCER = "zl_sequencer"
_VIVADO_JUDGES = (
    "These are Vitis's estimates, which are cautious. Vivado will judge the clock and the area."
)

Say = Callable[[str], None]


@dataclasses.dataclass(frozen=True)
class Job:
    """What build_ip.tcl is to do. Without `recordings`, the bench gets the job's own folder."""

    top: str
    sources: Sequence[str | Path]
    bench: str | Path
    flags: Sequence[str]
    extra_steps: Sequence[str]
    recordings: Sequence[Path] = ()

    def settings(self, board: BoardSpec) -> str:
        values = {
            "top": _word(self.top),
            "part": _word(board.part),
            "period_ns": f"{1000 / board.fabric_mhz:.3f}",
            "steps": f"{_list(_steps(self.extra_steps))}  ;# any of {' '.join(_STEPS)}",
            "sources": _list(self.sources),
            "bench": _word(self.bench),
            "flags": _list(self.flags),
            "recordings": _list(self.recordings) if self.recordings else "[list [pwd]]",
        }
        return "".join(f"set zl({name}) {value}\n" for name, value in values.items())


@dataclasses.dataclass(frozen=True)
class Built:
    ip: Path
    warnings: list[str]


def _steps(extra: Sequence[str]) -> list[str]:
    return [step for step in _STEPS if step not in _OPTIONAL or step in extra]


def _word(value: object) -> str:
    return '"' + re.sub(r'[\\"$\[\]]', r"\\\g<0>", str(value)) + '"'


def _list(values: Sequence[object]) -> str:
    return f"[list {' '.join(map(_word, values))}]"


def is_installed() -> bool:
    return bool(shutil.which("vitis_hls") or shutil.which("vitis-run"))


def _command() -> list[str]:
    if not is_installed():
        raise ZynqlmError(
            "Vitis HLS (vitis_hls or vitis-run) is not on PATH: source its settings64.sh, "
            "or run `zynqlm hls-check` for the checks that need no Vitis."
        )
    if shutil.which("vitis_hls"):
        return ["vitis_hls", "-f", SCRIPT.name]
    return ["vitis-run", "--mode", "hls", "--tcl", SCRIPT.name]


def build_ips(
    board: BoardSpec,
    named: str | None,
    engine: Engine,
    output: Path,
    say: Say,
    extra_steps: Sequence[str] = (),
) -> Built:
    """Gives the IP repository. `named` is the board as another process can load it."""
    _command()
    folder = output / board.name
    recordings = replay.record(folder / "recordings", named, "token/") if extra_steps else {}
    return build_all(board, engine, recordings, folder, say, extra_steps)


def build_all(
    board: BoardSpec,
    engine: Engine,
    recordings: Mapping[str, Path],
    folder: Path,
    say: Say,
    extra_steps: Sequence[str] = (),
) -> Built:
    """The IPs end up in `folder/ip`, all or none."""
    if "cosim" in extra_steps and COSIM_CASE not in recordings:
        raise ZynqlmError(f"these limits are too low for {COSIM_CASE}, which Vitis co-simulates.")
    for top in IPS:
        shutil.rmtree(folder / "ip" / top, ignore_errors=True)
    macros, schedule = builds.kernel_macros(board), folder / "schedule.json"
    cosim_first = [recordings[name] for name in sorted(recordings, key=COSIM_CASE.__ne__)]
    solutions, read, warnings = {}, [], list[str]()
    for top in IPS if engine == "hls" else [_SEQUENCER]:
        work = folder.absolute() / top
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        sources, bench = sorted((ROOT / IPS[top]).glob("*.cpp")), SCRIPT.parent / f"{top}_bench.cpp"
        job = Job(top, sources, bench, [f"-I{ROOT}", *macros], extra_steps, cosim_first)
        (work / SETTINGS).write_text(job.settings(board), encoding="utf-8")
        shutil.copyfile(SCRIPT, work / SCRIPT.name)
        solutions[top] = _run(top, _steps(extra_steps), board, work, say)
        report = _report(solutions[top], top, _intervals(top, board), board, warnings, say)
        read += [report] if report else []
        if top == _SEQUENCER and (wrong := list(reports.register_problems(solutions[top], top))):
            raise ZynqlmError("\n".join(["the firmware could not drive this IP:", *wrong]))
        if top == _SEQUENCER and report:
            Schedule(Schedule.build_of(board), report.loops).write(schedule)
            say(f"  for these in `zynqlm bench`, give it --schedule {schedule}")
    for top, solution in solutions.items():
        shutil.copytree(solution / "impl" / "ip", folder / "ip" / top)
    return _built(folder / "ip", [*warnings, *reports.area_problems(read, board)], say)


def build_lifted(
    estimate: HlsEstimate, board: BoardSpec, folder: Path, extra_steps: Sequence[str], say: Say
) -> Built:
    """Of a folder that `lifting` wrote."""
    top, warnings = estimate.circuit.design.name, list[str]()
    solution = _run(top, _steps(extra_steps), board, folder.absolute(), say)
    report = _report(solution, top, _asked_of(estimate), board, warnings, say)
    warnings += reports.area_problems([report] if report else [], board)
    return _built(solution / "impl" / "ip", warnings, say)


def _built(ip: Path, warnings: list[str], say: Say) -> Built:
    if warnings:
        say("\n".join([*(f"Warning: {warning}" for warning in warnings), _VIVADO_JUDGES]))
    return Built(ip, warnings)


def _intervals(top: str, board: BoardSpec) -> dict[str, int]:
    design = Design(top, ROOT, IPS[top], builds.kernel_macros(board))
    return _asked_of(HlsEstimate(design, board.fabric_mhz))


def _asked_of(estimate: HlsEstimate) -> dict[str, int]:
    """The II in each loop's pragma, by its label."""
    return {loop.label: loop.interval for loop in estimate.loops}


def _report(
    solution: Path,
    top: str,
    intervals: Mapping[str, int],
    board: BoardSpec,
    warnings: list[str],
    say: Say,
) -> reports.Report | None:
    try:
        report = reports.Report(solution, top, board, intervals)
    except ZynqlmError as error:
        warnings.append(str(error))
        return None
    say("\n".join(report.lines()))
    warnings += report.timing_problems()
    return report


def _run(top: str, wanted: Sequence[str], board: BoardSpec, work: Path, say: Say) -> Path:
    """Returns the folder of Vitis's solution."""
    log, notes = work / "vitis.log", work / "steps.txt"
    notes.unlink(missing_ok=True)
    say(f"{top} for {board.part} at {board.fabric_mhz} MHz; the log is {log}")
    with log.open("wb") as output:
        subprocess.call(
            _command(), cwd=work, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )

    said = log.read_text(errors="replace")
    noted = notes.read_text().split() if notes.exists() else []
    steps = dict.fromkeys(wanted, "not run") | dict(zip(noted[::2], noted[1::2], strict=True))
    solution = work / "project" / "solution"
    failed = [step for step, outcome in steps.items() if outcome != "passed"]
    if "cosim" in failed and _FREE_RUNNING_REFUSED in said:
        failed.remove("cosim")
        steps["cosim"] = f"refused for a free-running top (csim --rtl {solution}/syn/verilog)"
    say("  " + ", ".join(f"{step}: {outcome}" for step, outcome in steps.items()))
    if failed:
        errors = [line for line in said.splitlines() if line.startswith(("ERROR", "FAIL"))]
        optional = f"The IP doesn't need that step: leave out --{failed[0]}."
        advice = [optional] if set(failed) <= set(_OPTIONAL) else []
        raise ZynqlmError(
            "\n".join([f"Vitis's {failed[0]} of {top} failed; see {log}", *errors[:5], *advice])
        )
    return solution
