"""Mutants of all of the RTL. One build holds a whole sample, and a variable chooses among them."""

import collections
import dataclasses
import fnmatch
import functools
import mmap
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from mutants import switches
from mutants.changes import Change, changes_in
from support import float_units, sequencer_checks
from zynqlm import builds
from zynqlm.builds.toolchain import cache, verilator
from zynqlm.cases.case import Case
from zynqlm.csim import direct, generated
from zynqlm.csim.simulators import ROOT, plain_library
from zynqlm.csim.tasks import Machine, Result, Task
from zynqlm_tools.boards import load_board
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.rtl import sources

# With turns, several banks and two head lanes: only such a build uses every line.
BOARD = load_board().changed(banks=2)
_VARIABLE = "ZYNQLM_MUTANT"
_NUMBER = f"""\
#include <cstdlib>
extern "C" int zl_mutant_number() {{ return std::atoi(std::getenv("{_VARIABLE}")); }}
"""
_FLOATS = 1_000_000
_PATIENCE, _LEAST_SECONDS = 10, 2.0  # times what the healthy design takes for a case


def changes() -> list[Change]:
    found = []
    for path in sources.written_by_hand(sources.ACCELERATOR)[:-1]:
        text, file = path.read_text(encoding="utf-8"), path.relative_to(ROOT).as_posix()
        found += [change for change in changes_in(ROOT, file) if switches.can_switch(text, change)]
    return found


@dataclasses.dataclass
class _Trial:
    name: str
    passes: Callable[[float | None], bool]  # given its seconds
    seconds: float = 0


def catchers(sample: Sequence[Change], cases: str) -> Iterator[tuple[Change, str | None]]:
    """For each change that Verilator takes, the first case or check that fails, if any does."""
    numbered = dict(enumerate(_accepted(sample), 1))
    trials = [trial for trial in _trials(_switched(numbered)) if fnmatch.fnmatch(trial.name, cases)]
    os.environ[_VARIABLE] = "0"
    for trial in trials:
        began = time.process_time()
        if not trial.passes(None):
            raise ZynqlmError(f"{trial.name} fails without a fault. Run `make rtl-test`.")
        trial.seconds = max(time.process_time() - began, 0.05)

    catches = collections.Counter[tuple[str, str]]()
    for number, change in numbered.items():
        os.environ[_VARIABLE] = str(number)
        # Trials that caught faults in the same file go first, and then those that caught any.
        promise = {
            t.name: 1 + 100 * catches[change.file, t.name] + 10 * catches["", t.name]
            for t in trials
        }
        name = _first_failure(sorted(trials, key=lambda t: t.seconds / promise[t.name]))
        catches.update([(change.file, name), ("", name)] if name else [])
        yield change, name


def _first_failure(trials: Sequence[_Trial]) -> str | None:
    task = generated.tasks()[0]  # only for a result to belong to
    with mmap.mmap(-1, 4) as running:  # outlives a crash

        def work() -> Result:
            for index, trial in enumerate(trials):
                running[:] = index.to_bytes(4)
                if not trial.passes(_LEAST_SECONDS + _PATIENCE * trial.seconds):
                    return Result(task, failures=[trial.name])
            return Result(task)

        failed = direct.isolated(task, work).failures
        return trials[int.from_bytes(running[:])].name if failed else None


def _trials(texts: dict[str, str]) -> Iterator[_Trial]:
    number = [cache.tree({"number.cpp": _NUMBER}) / "number.cpp"]
    simulator = builds.rtl_library(BOARD, texts, ["-Wno-fatal"], number)
    libraries = simulator, builds.translator_library(BOARD)
    kernels = plain_library(BOARD)
    for task in generated.tasks(BOARD):
        task = dataclasses.replace(task, machine=Machine.RTL, library=kernels, rtl=libraries)
        yield _Trial(task.name, functools.partial(_case_passes, task, task.make()))
    for check in sequencer_checks.CHECKS:
        bench = functools.partial(sequencer_checks.Bench, libraries, BOARD)
        yield _Trial(check.__name__, _holds(lambda check=check, bench=bench: check(bench())))
    units = {name: texts[name] for name in ["zl_mutant_pkg.sv", *float_units.files()]}
    program = float_units.program(units, ["-Wno-fatal"], number)
    yield _Trial("float units", _holds(lambda: float_units.compared(program, _FLOATS)))


def _case_passes(task: Task, case: Case, seconds: float | None) -> bool:
    fresh = dataclasses.replace(case, memory=case.memory.copy())
    return direct.run_case(task, fresh, seconds).passed


def _holds(check: Callable[[], object]) -> Callable[[float | None], bool]:
    def passes(_seconds: float | None) -> bool:
        try:
            check()
        except (AssertionError, ZynqlmError):
            return False
        return True

    return passes


def _accepted(sample: Sequence[Change]) -> list[Change]:
    texts = _switched(dict(enumerate(sample, 1)))
    options = ["--lint-only", "-Wno-fatal", "--top", sources.ACCELERATOR]
    try:
        verilator.find().run([*options, *map(cache.tree(texts).joinpath, texts)])
    except ZynqlmError:
        if not sample:
            raise
        half = len(sample) // 2
        return _accepted(sample[:half]) + _accepted(sample[half:]) if half else []
    return list(sample)


def _switched(numbered: dict[int, Change]) -> dict[str, str]:
    texts = {"zl_mutant_pkg.sv": switches.PACKAGE}
    for name, text in sources.texts(BOARD, sources.ACCELERATOR).items():
        own = {n: change for n, change in numbered.items() if Path(change.file).name == name}
        texts[name] = switches.switched(text, own)
    return texts
