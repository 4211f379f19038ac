"""Runs `verify`, and puts its result into words and fields."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from zynqlm.checks import verification
from zynqlm.checks.tracer import Tracer
from zynqlm.checks.verification import ERROR_BOUND, KL_BOUND, PASSES, Verification
from zynqlm.client import notices
from zynqlm.client.connection import Connection
from zynqlm.reports import Report
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.progress import progress

# Repeated or cut to the length that crosses the kernels' boundaries.
TEXT = (
    "The river rose by 42 centimetres on Tuesday night, and by morning the ferry could no longer "
    "land. Children who live on the far bank stayed at home, while their teacher read to them "
    "over the radio. On Friday the water fell again. It left a line of reeds along the school's "
    "fence, a rowing boat in the car park, and 17 sacks of sand that nobody came to fetch. The "
    "ferryman greased his cable, tried the bell, and took the baker across first, because the "
    "village had eaten nothing but crackers for three days. Next spring the council will build a "
    "higher landing, if the money for the new bridge is still missing by then."
)


def run(
    connection: Connection,
    file: GgufFile,
    prompt: str | Sequence[Any],
    think: bool | None,
    full: bool,
    is_default: bool,
) -> Report:
    """Its `failure` is None, or says where the board first differs."""
    with notices.warning_after(connection.info.warnings):
        tracer = Tracer(connection)
        ids = [*map(int, tracer.ids_of(prompt, think))]
    if is_default:
        length = verification.default_length(file, connection.info.context)
        ids = list(itertools.islice(itertools.cycle(ids), length))
    with progress("Verifying", len(ids)) as advance:
        result = verification.verify(file, tracer, ids, full, advance)
    fields = {
        "passed": result.passed,
        "mean_kl": result.mean_kl,
        "error_bound": ERROR_BOUND,
        "kl_bound": KL_BOUND,
        "failure": None if result.passed else _failure(result),
    }
    return Report(fields | dataclasses.asdict(result), _lines(result, connection.info.machine))


def _lines(result: Verification, machine: str) -> Iterator[str]:
    worst: dict[str, str] = {}
    for name, error in result.errors.items():
        kind = name.rpartition(".")[2]
        if kind not in worst or error > result.errors[worst[kind]]:
            worst[kind] = name
    yield f"{'stage':11} {'largest error':>13}  in"
    for kind, name in worst.items():
        error = result.errors[name]
        yield f"{kind:11} {error:13.1e}  {name}{'  DIFFERS' * (error > ERROR_BOUND)}"
    how = "whole tensors" if result.method == "full" else "sketches of the tensors"
    over = "" if result.method == "full" else " over the best tokens"
    yield f"\nErrors are relative, from {how}; the bound is {ERROR_BOUND:.0e}."
    if result.anchored:
        yield (
            f"DeltaNet can magnify rounding past that, so at {len(result.anchored)} of the "
            "positions each layer was compared from the board's own input."
        )
    yield f"Mean KL{over}: {result.mean_kl:.1e}; the bound is {KL_BOUND:.0e}."
    if rounding := result.rounding:
        yield (
            f"Export rounded {result.converted_matrices} of the file's matrices, and the golden "
            f"has them so too. That rounding cost a mean KL of {rounding.mean_kl:.1e} from the "
            f"file itself, and kept {rounding.same_top_token:.1%} of the top tokens."
        )
    yield f"Not compared: {'; '.join(result.not_compared)}."
    if result.passed:
        model = " of the rounded model" if rounding else ""
        yield (
            f"Passed: {result.positions} positions{model}, on the {result.engine} engine of the "
            f"{machine} machine."
        )


def _failure(result: Verification) -> str:
    if not (first := result.first_difference):
        return (
            f"Every stage is within its bound, but the mean KL of {result.mean_kl:.1e} is not. "
            "`zynqlm csim` checks each kernel more tightly."
        )
    advice = "Run `zynqlm selftest` on the board, and `zynqlm csim` on the GGUF."
    if first.tensor == PASSES:
        return (
            f"Position {first.position} is right alone, but not in a pass of several on the "
            f"{result.engine} engine: its best token's log-probability is {first.board:.9g}, and "
            f"alone {first.golden:.9g}. {advice}"
        )
    if result.crept_up:
        advice = (
            f"Earlier stages were already {result.error_before:.1e} off, so this may be rounding "
            f"that the model magnifies, and not that kernel's fault. {advice}"
        )
    where = f" ({first.where})" if first.where else ""
    shape = f"{first.shape}. " if first.shape else ""
    return (
        f"The first stage that differs is {first.tensor} at position {first.position}, from "
        f"{first.kernel} on the {result.engine} engine, with a relative error of "
        f"{first.error:.1e}. At index {first.index}{where} the board has {first.board:.6g} and the "
        f"golden {first.golden:.6g}. {shape}{advice}"
    )
