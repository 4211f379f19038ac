"""Benches a bundle for a board, and gives the figures as text and as JSON."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zynqlm.cycles import resources
from zynqlm.cycles.bench import runs
from zynqlm.cycles.bench.profiles import (
    WORD_BYTES,
    Memory,
    Profile,
    Simulator,
    Tally,
    merged,
)
from zynqlm.cycles.bench.runs import Pass
from zynqlm_tools import description, layout
from zynqlm_tools.boards import BoardSpec, Sequencer
from zynqlm_tools.bundle import Bundle
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export.blocks import BLOCK_TYPES
from zynqlm_tools.export.limits import beyond_the_limits
from zynqlm_tools.plan import Plan
from zynqlm_tools.weights_image import UsefulBytes, WeightsImage, useful_bytes

DEFAULT_POSITION = 256
DEFAULT_PROMPT_TOKENS = 32
_EVIDENCE = {
    "rtl": "Every cycle is counted in Verilator, on all of the RTL, against a memory model. ",
    "hls": "The RTL engine's cycles are measured in Verilator against a memory model. The HLS "
    "sequencer's are modelled from its C simulation. ",
}
MAX_PASS: int = layout.load("maxima").ZL_MAX_PASS
_SHOWN_WAITS = 5
_STRIP_COLUMNS = 72
_STRIP_MARKS = " .:-=+*#"


def evidence(sequencer: Sequencer) -> str:
    return f"{_EVIDENCE[sequencer]}Speeds are projections: no board has run this."


@dataclass(frozen=True)
class Case:
    """What to bench. Making one checks it, before anything is built."""

    board: BoardSpec
    position: int
    prompt_tokens: int
    memory: Memory
    weights: Path
    image: WeightsImage
    pass_tokens: int = 1

    @classmethod
    def of(
        cls,
        bundle: Bundle,
        board: BoardSpec,
        position: int | None = None,
        prompt_tokens: int | None = None,
        latency: int | None = None,
        pass_tokens: int = 1,
    ) -> "Case":
        weights, plan = bundle.path("weights"), bundle.path("plan")
        if weights is None or plan is None:
            raise ZynqlmError(
                f"{bundle.folder} has no weights to bench: export it without --tokenizer-only"
            )
        image = WeightsImage(weights)
        image.check()
        if pass_tokens > MAX_PASS:
            raise ZynqlmError(f"a pass has at most {MAX_PASS} positions: ask for fewer")
        context = Plan.from_image(plan.read_bytes()).context
        position = min(DEFAULT_POSITION, context - pass_tokens) if position is None else position
        prompt_tokens = prompt_tokens or min(DEFAULT_PROMPT_TOKENS, context)
        if (needed := max(position + pass_tokens, prompt_tokens)) > context:
            raise ZynqlmError(
                f"that needs a context of {needed:,}, and the bundle's is {context:,} (positions 0 "
                f"to {context - 1:,}): ask for less, or export with a larger --context"
            )
        memory = Memory(latency or board.read_latency_cycles, board.bytes_per_cycle)
        return cls(board, position, prompt_tokens, memory, weights, image, pass_tokens)

    def with_sequencer(self, sequencer: Sequencer) -> "Case":
        """On the build that this sequencer would have for the model."""
        shape = description.shape_of(self.image)
        board = self.board.with_sequencer(sequencer, shape.operations)
        if beyond := next(beyond_the_limits(shape, board), None):
            raise ZynqlmError(beyond)
        return dataclasses.replace(self, board=board)

    def warnings(self, sequencer: Sequencer = "rtl") -> list[str]:
        """A projection for a part that can't hold the accelerator must say so."""
        return [warning] if (warning := resources.fit_warning(self.board, sequencer)) else []

    @property
    def model(self) -> str:
        return bytes(self.image.header.name).decode(errors="replace")

    @property
    def useful(self) -> UsefulBytes:
        return useful_bytes(self.image.descriptors, self.position)

    def prefill_passes(self) -> dict[Pass, int]:
        return runs.prefill_passes(self.prompt_tokens, MAX_PASS)


@dataclass(frozen=True)
class Report:
    case: Case
    token: Profile
    whole_pass: Profile  # of `case.pass_tokens` positions, each with its head
    first_token_cycles: int
    matrix_cycles: int
    block_types: dict[str, float]
    sequencer: Sequencer

    @property
    def evidence(self) -> str:
        return evidence(self.sequencer)

    @property
    def engine_port_utilisation(self) -> float:
        return self.case.useful.matrices / (WORD_BYTES * self.matrix_cycles)

    @property
    def roofline_cycles(self) -> float:
        return self.case.useful.total / self.case.memory.bytes_per_cycle

    @property
    def token_roofline_fraction(self) -> float:
        return self.roofline_cycles / self.token.total.cycles

    @property
    def prefill_tokens_per_second(self) -> float:
        return self.case.prompt_tokens * self.per_second(self.first_token_cycles)

    def per_second(self, cycles: float) -> float:
        return self.case.board.fabric_mhz * 1e6 / cycles

    def waits(self) -> list[tuple[str, int]]:
        """Where the sequencer was while the memory waited, and for how many cycles."""
        idle = [(site.name, round(site.memory_idle(self.case.memory))) for site in self.token.sites]
        return sorted((site for site in idle if site[1] > 0), key=lambda site: -site[1])

    def _tally(self, tally: Tally) -> dict[str, int]:
        modelled = tally.waiting_for_kernels if self.sequencer == "hls" else 0
        return {
            "cycles": tally.cycles,
            "measured_cycles": tally.cycles - modelled,
            "modelled_cycles": modelled,
            "engine_working_cycles": tally.working,
            "engine_waiting_for_memory_cycles": tally.waiting_for_memory,
            "engine_waiting_for_sequencer_cycles": tally.waiting_for_kernels,
            "memory_idle_cycles": max(0, round(tally.memory_idle(self.case.memory))),
            "bytes_moved": tally.bytes_moved,
        }

    def as_json(self) -> dict[str, Any]:
        case, total = self.case, self.token.total
        return {
            "model": case.model,
            "board": case.board.name,
            "engine": "rtl",
            "sequencer": self.sequencer,
            "evidence": self.evidence,
            "position": case.position,
            "clock_mhz": case.board.fabric_mhz,
            "memory_latency_cycles": case.memory.latency,
            "memory_bytes_per_cycle": case.memory.bytes_per_cycle,
            "engine_port_utilisation": self.engine_port_utilisation,
            "matrix_cycles": self.matrix_cycles,
            "token_roofline_fraction": self.token_roofline_fraction,
            "tokens_per_second": self.per_second(total.cycles),
            "roofline_tokens_per_second": self.per_second(self.roofline_cycles),
            "prompt_tokens": case.prompt_tokens,
            "seconds_to_first_token": 1 / self.per_second(self.first_token_cycles),
            "prefill_tokens_per_second": self.prefill_tokens_per_second,
            "banks": case.board.banks,
            "pass_tokens": case.pass_tokens,
            "pass_cycles": self.whole_pass.total.cycles,
            "useful_bytes": {**vars(case.useful), "total": case.useful.total},
            "token": self._tally(total),
            "stages": {stage.name: self._tally(stage) for stage in self.token.by_stage()},
            "memory_idle_cycles_by_site": dict(self.waits()),
            "block_type_port_utilisation": self.block_types,
        }

    def lines(self) -> list[str]:
        case, total, useful = self.case, self.token.total, self.case.useful
        modelled = self._tally(total)["modelled_cycles"] / total.cycles
        gb_per_s = case.memory.bytes_per_cycle * case.board.fabric_mhz / 1e3
        state = f"state {useful.state:,}, " if useful.state else ""
        waits = ", ".join(f"{name} {cycles:,}" for name, cycles in self.waits()[:_SHOWN_WAITS])
        return [
            f"{case.model} on the {case.board.name}, position {case.position:,}, "
            + ("all in RTL" if self.sequencer == "rtl" else "RTL engine, HLS sequencer (modelled)"),
            f"Memory model: {gb_per_s:.1f} GB/s at {case.board.fabric_mhz} MHz, "
            f"{case.memory.latency} cycles of latency; banks of multipliers: {case.board.banks}",
            "",
            _row("", "", "engine", "awaits", "awaits"),
            _row("stage", "cycles", "works", "DDR", "sequencer", "DDR idle", "MB moved"),
            *map(self._stage_line, [*self.token.by_stage(), total]),
            "",
            f"DDR in use  |{self._strip()}|",
            f"DDR idle, in cycles, by what the sequencer did: {waits or 'none'}",
            "",
            f"Useful bytes             {useful.total:,} (matrices {useful.matrices:,}, "
            f"KV cache {useful.cache:,}, {state}embedding {useful.embedding:,})",
            f"Engine port utilisation  {self.engine_port_utilisation:.4f} "
            "(measured: the matrices back to back, with no limit on bandwidth)",
            *(f"  {name} alone{'':13}{share:.4f}" for name, share in self.block_types.items()),
            f"Token roofline fraction  {self.token_roofline_fraction:.4f} "
            f"({modelled:.1%} of the cycles are modelled)",
            f"Tokens per second        {self.per_second(total.cycles):,.1f} projected; "
            f"the roofline is {self.per_second(self.roofline_cycles):,.1f}",
            *self._pass_lines(),
            f"Prefill                  {self.prefill_tokens_per_second:,.1f} tokens a second "
            f"projected, in passes of {MAX_PASS}",
            f"Time to first token      {1e3 / self.per_second(self.first_token_cycles):,.1f} ms "
            f"projected, for a prompt of {case.prompt_tokens:,}, without the firmware and the link",
        ]

    def _pass_lines(self) -> list[str]:
        if self.case.pass_tokens == 1:
            return []
        cycles = self.whole_pass.total.cycles
        return [
            f"A pass of {self.case.pass_tokens}              {cycles:,} cycles, "
            f"{cycles / self.token.total.cycles:.2f} times one position's"
        ]

    def _stage_line(self, stage: Tally) -> str:
        cycles = (stage.cycles, stage.working, stage.waiting_for_memory, stage.waiting_for_kernels)
        counts = (f"{count:,}" for count in (*cycles, self._tally(stage)["memory_idle_cycles"]))
        return _row(stage.name, *counts, f"{stage.bytes_moved / 1e6:,.2f}")

    def _strip(self) -> str:
        """The token from left to right. The top mark stands for 99% or more."""
        marks = ""
        for part in merged(self.token.samples, _STRIP_COLUMNS):
            busy = 1 - part.memory_idle(self.case.memory) / part.cycles
            marks += _STRIP_MARKS[int(min(busy / 0.99, 1) * (len(_STRIP_MARKS) - 1))]
        return marks


def _row(name: str, *cells: str) -> str:
    return f"{name:12}" + "".join(f"{cell:>12}" for cell in cells)


def profiles(case: Case, simulator: Simulator, passes: Iterable[Pass]) -> dict[Pass, Profile]:
    """Simulates two at a time, since each holds the weights in memory."""
    wanted = list(dict.fromkeys(passes))
    run = functools.partial(runs.profile_pass, simulator, case.weights, memory=case.memory)
    pool = ThreadPoolExecutor(2)
    try:
        return dict(zip(wanted, pool.map(run, wanted), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


def _prefill_cycles(case: Case, profiled: Mapping[Pass, Profile]) -> int:
    return sum(count * profiled[work].total.cycles for work, count in case.prefill_passes().items())


def decode_cycles(case: Case, simulator: Simulator) -> int:
    return runs.profile_pass(simulator, case.weights, Pass(case.position), case.memory).total.cycles


def prefill_cycles_per_token(case: Case, simulator: Simulator) -> float:
    profiled = profiles(case, simulator, case.prefill_passes())
    return _prefill_cycles(case, profiled) / case.prompt_tokens


def measure(case: Case, simulator: Simulator, block_types: bool = False) -> Report:
    token, whole = Pass(case.position), Pass(case.position, case.pass_tokens, case.pass_tokens)
    profiled = profiles(case, simulator, [token, whole, *case.prefill_passes()])
    ideal = case.memory.without_limit()
    names = [kind.name for kind in BLOCK_TYPES] if block_types else []
    return Report(
        case,
        profiled[token],
        profiled[whole],
        _prefill_cycles(case, profiled),
        runs.matrix_cycles(simulator, case.weights, ideal),
        {name: runs.block_type_utilisation(simulator, name, ideal) for name in names},
        simulator.sequencer,
    )
