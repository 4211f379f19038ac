"""Prices real replies: generates them with drafts, and simulates the passes that they took."""

import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zynqlm.client import results
from zynqlm.client.board import Board
from zynqlm.client.results import Options
from zynqlm.cycles.bench import report
from zynqlm.cycles.bench.profiles import Simulator
from zynqlm.cycles.bench.report import MAX_PASS, Case
from zynqlm.cycles.bench.runs import Pass
from zynqlm.virtual import VirtualBoard
from zynqlm_tools import decoding
from zynqlm_tools.boards import Sequencer
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.weights_image import has_state, useful_bytes

# The firmware's work between two passes, by QEMU's count (docs/drafts.md), an instruction a cycle.
_DRAFTING_INSTRUCTIONS = 44_000
_SAMPLING_INSTRUCTIONS = 8_700  # for each position
_TRANSLATING_INSTRUCTIONS = 1_640  # for each descriptor, with the RTL sequencer
_EMBEDDING_INSTRUCTIONS = 15  # likewise, for each value of a position's row
_CHANNEL_INSTRUCTIONS = (5, 0.7)  # likewise, for each of a convolution's: once, and for a position
_A53_MHZ = 1200
_LONGEST_LINE = 1 << 20
_NO_TASK = "other"


class Prompt(NamedTuple):
    task: str
    text: str


def _prompt_in(line: str) -> Prompt:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"is not JSON at column {error.pos + 1}: {error.msg}") from None
    except (ValueError, RecursionError):
        raise ValueError("has a number that is too long, or nests too deeply") from None
    match record:
        case {"prompt": str(text)} if text:
            task = record.get("task")  # a table's export writes null, or a number
            return Prompt(_NO_TASK if task in (None, "") else str(task), text)
        case {"prompt": other}:
            raise ValueError(f"has the prompt {json.dumps(other):.40}, where a text belongs")
        case dict():
            raise ValueError(f"has no prompt, only the keys {json.dumps([*record]):.80}")
    raise ValueError("is JSON, but not an object")


def read_prompts(path: Path) -> list[Prompt]:
    """One JSON object a line, with a `prompt` and perhaps a `task`."""
    prompts = []
    with path.open("rb") as file:
        for number, line in enumerate(decoding.lines(file, str(path), _LONGEST_LINE), 1):
            if not line.strip():
                continue
            try:
                prompts.append(_prompt_in(line))
            except ValueError as cause:
                raise ZynqlmError(
                    f"line {number} of {path} {cause}. Write one object a line, such as "
                    '{"prompt": "Why is the sky blue?", "task": "questions"}'
                ) from None
    if not prompts:
        raise ZynqlmError(f"{path} has no prompts: write one JSON object a line")
    return prompts


def generate(
    case: Case,
    prompts: Sequence[Prompt],
    max_tokens: int,
    sampled: bool,
    sequencer: Sequencer = "rtl",
    progress: Callable[[], None] = lambda: None,
) -> dict[str, list[results.Pass]]:
    """Each task's decoding passes, from the firmware and the kernels on a virtual board."""
    tasks: dict[str, list[results.Pass]] = {}
    options: Options = {"max_tokens": max_tokens, "draft": MAX_PASS - 1, "record_passes": True}
    if not sampled:
        options["temperature"] = 0
    macros = {"ZL_PRICES_AS_RTL": int(sequencer == "rtl")}  # both give the same replies
    with (
        VirtualBoard(case.weights.parent, board=case.board, fabric="hls", macros=macros) as virtual,
        Board(virtual.port, engine="pl") as board,
    ):
        for seed, prompt in enumerate(prompts):
            options["seed"] = seed
            try:
                if board.info.has_chat_template:
                    reply = board.chat([{"role": "user", "content": prompt.text}], **options)
                else:
                    reply = board.generate(prompt.text, **options)
            except ZynqlmError as error:
                raise ZynqlmError(f"prompt {seed + 1} failed: {error}") from error
            decoding_passes = (
                p for p in reply.passes or () if p.position >= reply.usage.prompt_tokens
            )
            tasks.setdefault(prompt.task, []).extend(decoding_passes)
            progress()
    if not any(tasks.values()):
        raise ZynqlmError("no reply went past its first token: raise --max-tokens")
    return {task: passes for task, passes in tasks.items() if passes}


@dataclass(frozen=True)
class Prices:
    """The cycles of a decoding pass: simulated at a few positions, and linear between them."""

    case: Case
    knots: list[int]
    cycles: dict[int, list[int]]  # at each knot, by the pass's positions
    sequencer: Sequencer

    @classmethod
    def of(cls, case: Case, simulator: Simulator, passes: Sequence[results.Pass]) -> "Prices":
        first = min(each.position for each in passes)
        last = max(each.position + each.positions - 1 for each in passes)
        windows = (descriptor.window for descriptor in case.image.descriptors)
        knots = sorted({first, last, *(window for window in windows if first < window < last)})
        sizes = sorted({1, *(each.positions for each in passes)})
        wanted = {size: [Pass(knot, size, size) for knot in knots] for size in sizes}
        profiled = report.profiles(case, simulator, [*itertools.chain(*wanted.values())])
        cycles = {size: [profiled[work].total.cycles for work in wanted[size]] for size in sizes}
        return cls(case, knots, cycles, simulator.sequencer)

    def _pass(self, position: int, positions: int) -> float:
        image, instructions = self.case.image, positions * _SAMPLING_INSTRUCTIONS
        if self.sequencer == "rtl":
            instructions += len(image.descriptors) * _TRANSLATING_INSTRUCTIONS
            instructions += positions * image.header.width * _EMBEDDING_INSTRUCTIONS
            channels = sum(d.matrix[0].rows for d in image.descriptors if has_state(d))
            once, each = _CHANNEL_INSTRUCTIONS
            instructions += round(channels * (once + positions * each))
        firmware = instructions * self.case.board.fabric_mhz / _A53_MHZ
        return float(np.interp(position, self.knots, self.cycles[positions])) + firmware

    def figures(self, passes: Sequence[results.Pass]) -> dict[str, float]:
        case = self.case
        positions = [each.position + n for each in passes for n in range(each.sampled)]
        cycles = sum(self._pass(each.position, each.positions) for each in passes)
        cycles += len(passes) * _DRAFTING_INSTRUCTIONS * case.board.fabric_mhz / _A53_MHZ
        useful = {at: useful_bytes(case.image.descriptors, at).total for at in set(positions)}
        roofline = sum(useful[at] for at in positions) / case.memory.bytes_per_cycle
        return {
            "decode_roofline_multiple": roofline / cycles,
            "gain_over_no_drafts": sum(self._pass(at, 1) for at in positions) / cycles,
            "decode_tokens_per_second": len(positions) * case.board.fabric_mhz * 1e6 / cycles,
            "decode_tokens": len(positions),
            "decode_passes": len(passes),
        }


def measure(
    case: Case, simulator: Simulator, tasks: dict[str, list[results.Pass]]
) -> dict[str, Any]:
    """The figures of all passes, and under `tasks` those of each task."""
    passes = [each for own in tasks.values() for each in own]
    prices = Prices.of(case, simulator, passes)
    by_task = {task: prices.figures(own) for task, own in tasks.items()}
    return {**prices.figures(passes), "tasks": by_task}


def lines(measured: dict[str, Any]) -> list[str]:
    rows = [*measured["tasks"].items(), ("all prompts", measured)]
    heads = ("tokens", "a pass", "tokens/s", "x no drafts", "x roofline")
    return [
        f"{'With drafts':24}" + "".join(f"{head:>12}" for head in heads),
        *(
            f"{task:24}{own['decode_tokens']:12,}"
            f"{own['decode_tokens'] / own['decode_passes']:12.2f}"
            f"{own['decode_tokens_per_second']:12.1f}{own['gain_over_no_drafts']:12.2f}"
            f"{own['decode_roofline_multiple']:12.2f}"
            for task, own in rows
        ),
    ]
