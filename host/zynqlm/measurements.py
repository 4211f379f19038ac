"""The commands that measure, as functions. Each `Report` has its command's JSON and its text."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from zynqlm.checks import LEAST_CHUNK, perplexity_report, verify_report
from zynqlm.checks.tracer import Tracer
from zynqlm.client.board import Board
from zynqlm.cycles import resources as areas
from zynqlm.cycles.bench import report as cycle_report
from zynqlm.cycles.bench import simulators
from zynqlm.cycles.resources import table
from zynqlm.reference.golden import Reference
from zynqlm.reports import Report
from zynqlm_tools.boards import Sequencer, load_board
from zynqlm_tools.bundle import Bundle
from zynqlm_tools.errors import RequestError
from zynqlm_tools.gguf_file import GgufFile

StrPath = str | os.PathLike[str]
Prompt = str | Sequence[int] | Sequence[Mapping[str, str]]

_SHOWN_TENSORS = 24


def trace(
    board: Board, prompt: Prompt, *, think: bool | None = None, only: str | Sequence[str] = ()
) -> Report:
    """The board's own tensors, with the names and shapes that `golden` gives them.

    `only` has shell patterns, such as "logits" or "layer.0.*".
    """
    with board._held() as connection:
        tracer = Tracer(connection)
        stages = tracer.select([only] if isinstance(only, str) else only)
        tensors = tracer.run([*map(int, tracer.ids_of(prompt, think))], stages)
    lines = [_about(name, tensor) for name, tensor in [*tensors.items()][1 : 1 + _SHOWN_TENSORS]]
    if (more := len(stages) - _SHOWN_TENSORS) > 0:
        lines.append(f"and {more} more")
    return Report(tensors, [f"From the {tracer.engine} engine:", *lines])


def verify(
    board: Board,
    gguf: StrPath,
    prompt: Prompt | None = None,
    *,
    think: bool | None = None,
    full: bool | None = None,
) -> Report:
    """Compares the board with the golden of the GGUF that its bundle is from. See `passed`."""
    file, text = GgufFile(gguf), verify_report.TEXT if prompt is None else prompt
    with board._held() as connection:
        full = connection.info.is_virtual if full is None else full
        report = verify_report.run(connection, file, text, think, full, prompt is None)
    return Report(report, filter(None, [str(report), report.failure]))


def perplexity(
    board: Board,
    text: str,
    *,
    context: int | None = None,
    chunks: int | None = None,
    against: StrPath | None = None,
) -> Report:
    """How well the board predicts a text, and with `against` its KL from that GGUF's golden."""
    _require_at_least(LEAST_CHUNK, context=context)
    _require_at_least(1, chunks=chunks)
    reference = Reference(against) if against else None
    with board._held() as connection:
        return perplexity_report.run(connection, text, context, chunks, reference)


def bench(
    bundle: StrPath,
    *,
    board: StrPath | None = None,
    clock: int | None = None,
    banks: int | None = None,
    position: int | None = None,
    prompt_tokens: int | None = None,
    pass_tokens: int = 1,
    sequencer: Sequencer = "rtl",
) -> Report:
    """A token's cycles in simulation, and the speed that they project for a board."""
    _require_at_least(0, position=position)
    _require_at_least(1, prompt_tokens=prompt_tokens, pass_tokens=pass_tokens)
    _require_a_sequencer(sequencer)
    opened = Bundle(bundle)
    spec = load_board(board or opened.folder / "board.toml").changed(fabric_mhz=clock, banks=banks)
    case = cycle_report.Case.of(opened, spec, position, prompt_tokens, None, pass_tokens)
    case = case.with_sequencer(sequencer)
    measured = cycle_report.measure(case, simulators.simulator(case.board, sequencer, None), False)
    return Report(measured.as_json(), [*measured.lines(), *case.warnings(), measured.evidence])


def resources(
    board: StrPath | None = None,
    *,
    clock: int | None = None,
    banks: int | None = None,
    quick: bool = False,
    sequencer: Sequencer = "rtl",
) -> Report:
    """The accelerator's estimated area, and whether it `fits`. `quick` doesn't wait for Yosys."""
    _require_a_sequencer(sequencer)
    spec = load_board(board).changed(fabric_mhz=clock, banks=banks)
    budget = areas.add_up(spec, sequencer, run_yosys=not quick)
    return Report(budget.as_json(), table.lines(budget))


def _about(name: str, tensor: NDArray[Any]) -> str:
    shape = " x ".join(map(str, tensor.shape))
    return f"{name:22}{shape:>12}, from {tensor.min():.3g} to {tensor.max():.3g}"


def _require_at_least(least: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < least:
            raise RequestError(f"{name} must be {least} or more.")


def _require_a_sequencer(name: str) -> None:
    if name not in ("rtl", "hls"):
        raise RequestError("sequencer is 'rtl' or 'hls'.")
