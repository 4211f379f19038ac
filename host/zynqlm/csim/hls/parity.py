"""Whether the HLS kernels still equal the RTL, so that either is the same accelerator."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path

from zynqlm import builds
from zynqlm.csim import direct, generated, judging, simulators, twins
from zynqlm.csim.judging import BenchError
from zynqlm.csim.tasks import Result, Task
from zynqlm_tools.boards import BoardSpec
from zynqlm_tools.errors import ZynqlmError

# The `builds.hls_text_hash` of kernels that `make test` has found equal to the RTL.
STOCK_KERNELS = 0x28395BA0


def difference(
    board: BoardSpec, say: Callable[[str], None], root: Path | None = None, cases: str = ""
) -> str | None:
    """The first generated case in which they differ, and how. Unedited kernels need no run."""
    if builds.hls_text_hash(root) == STOCK_KERNELS:
        return None
    say("The HLS kernels have been edited. Running their cases beside the RTL...")
    try:
        library = simulators.plain_library(board, root)
        rtl = twins.libraries(board)
    except ZynqlmError as error:
        return f"they could not be compared: {error}"
    chosen = (task for task in generated.tasks(board) if task.name.startswith(cases))
    # Whole tokens reach every kernel, so they show most edits at once.
    for task in sorted(chosen, key=lambda task: task.kernel != "token"):
        both = dataclasses.replace(task, library=library, rtl=rtl)
        if failures := direct.isolated(both, functools.partial(_on_both, both)).failures:
            return f"in the case {task.name}, {failures[0]}"
    return None


def _on_both(task: Task) -> Result:
    case = task.make()
    with twins.Twins(task, case.memory, direct.PlainC) as both:
        for start in case.starts:
            try:
                both.run(start)
            except BenchError as error:
                return Result(task, failures=[f"{error}{judging.during(start)}"])
    return Result(task)
