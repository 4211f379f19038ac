"""A build's area: all that a sweep asks of `resources`."""

from dataclasses import dataclass

from zynqlm.cycles import resources
from zynqlm_tools.boards import BoardSpec, Sequencer

KINDS = ("lut", "ff", "dsp", "bram36", "uram")


@dataclass(frozen=True)
class Area:
    """What only Yosys could tell is None."""

    total: dict[str, float] | None
    fits: bool | None
    problems: list[str]
    meets_clock: bool


def area_of(board: BoardSpec, sequencer: Sequencer, run_yosys: bool) -> Area:
    budget = resources.add_up(board, sequencer, run_yosys=run_yosys)
    return Area(
        None if budget.awaits_yosys else budget.total,
        budget.fits,
        [budget.verdict()] * (budget.fits is False) + budget.timing_problems,
        not budget.timing_problems,
    )
