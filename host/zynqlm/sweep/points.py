"""Crosses a sweep's choices, and prices each point."""

import dataclasses
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from zynqlm.cycles.bench import simulators
from zynqlm.cycles.bench.profiles import Simulator
from zynqlm.cycles.bench.report import Case
from zynqlm.sweep import areas, speeds
from zynqlm.sweep.variants import Variant
from zynqlm_tools import description, plan
from zynqlm_tools.boards import BoardSpec, Sequencer, load_board
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export.limits import beyond_the_limits
from zynqlm_tools.progress import progress

_EVIDENCE = {
    "speed": "projected from RTL simulation against a memory model",
    "area": "estimated, by Yosys and from stated sizes for AMD's IP; nothing is placed or timed",
    "ddr": "counted by the exporter's plan",
    "quality": "measured in C simulation of the firmware and the kernels",
    "kl": "measured by the golden, with the weights that the bundle holds",
}
_HLS_EVIDENCE = {
    "speed": "projected from RTL simulation of the engine against a memory model, with the HLS "
    "sequencer's cycles modelled",
    "area": "estimated, by Yosys for the RTL engine, our estimator for the HLS, and stated sizes "
    "for AMD's IP; nothing is placed or timed",
}
_MOST_AT_ONCE = 4  # simulations, each of which holds the weights in memory


class Estimate(NamedTuple):
    value: float
    error: float = 0  # the standard error


@dataclass(frozen=True)
class Quality:
    perplexity: Estimate | None = None
    kl: Estimate | None = None


@dataclass(frozen=True)
class Choice:
    """One build. `options` choose it on a command line, by their names."""

    board: BoardSpec
    limits: str  # whose they are: "board" or "model"
    options: dict[str, str]
    sequencer: Sequencer = "rtl"

    @property
    def command(self) -> str:
        words = (word for name, value in self.options.items() for word in (f"--{name}", value))
        return shlex.join(["zynqlm", "bitstream", *words])


@dataclass(frozen=True)
class Point:
    """A model that the build can't run has `obstacles`, and no speeds."""

    choice: Choice
    variant: Variant
    area: areas.Area
    obstacles: list[str]
    ddr_bytes: int | None = None
    tokens_per_second: float | None = None
    prefill_tokens_per_second: float | None = None
    quality: Quality = dataclasses.field(default_factory=Quality)

    @property
    def fits(self) -> bool | None:
        """None while only Yosys could tell."""
        return False if self.obstacles else self.area.fits

    @property
    def problems(self) -> list[str]:
        return [*self.obstacles, *self.area.problems]

    @property
    def can_be_built(self) -> bool:
        return self.fits is not False and self.area.meets_clock

    def as_json(self) -> dict[str, Any]:
        board, perplexity, kl = self.choice.board, self.quality.perplexity, self.quality.kl
        return {
            "board": board.name,
            "clock_mhz": board.fabric_mhz,
            "sequencer": self.choice.sequencer,
            "banks": board.banks,
            "head_lanes": board.head_lanes,
            "limits": self.choice.limits,
            "file": str(self.variant.source),
            "type": self.variant.type,
            "tokens_per_second": self.tokens_per_second,
            "prefill_tokens_per_second": self.prefill_tokens_per_second,
            **(self.area.total or dict.fromkeys(areas.KINDS)),
            "fits": self.fits,
            "meets_clock": self.area.meets_clock,
            "problems": self.problems,
            "ddr_bytes": self.ddr_bytes,
            "perplexity": perplexity and perplexity.value,
            "perplexity_standard_error": perplexity and perplexity.error,
            "mean_kl": kl and kl.value,
            "mean_kl_standard_error": kl and kl.error,
            "convert_command": self.variant.command,
            "command": self.choice.command,
        }


@dataclass(frozen=True)
class Sweep:
    model: str
    position: int
    context: int
    points: list[Point]
    notices: list[str]
    against: Path | None = None  # the file from which the KL is measured

    @property
    def evidence(self) -> dict[str, str]:
        has_hls = any(point.choice.sequencer == "hls" for point in self.points)
        return _EVIDENCE | _HLS_EVIDENCE if has_hls else _EVIDENCE

    def front(self, cost: Callable[[Point], Estimate | None]) -> list[int]:
        """The indices of the points that can be built, and that none beats in speed and cost."""
        rivals = {
            index: (-point.tokens_per_second, paid.value)
            for index, point in enumerate(self.points)
            if point.can_be_built and point.tokens_per_second and (paid := cost(point)) is not None
        }
        return [
            index
            for index, own in rivals.items()
            if not any(o != own and o[0] <= own[0] and o[1] <= own[1] for o in rivals.values())
        ]

    def fronts(self) -> dict[str, list[int]]:
        return {name: self.front(cost) for name, cost in COSTS.items()}

    def as_json(self) -> dict[str, Any]:
        fronts = self.fronts()
        points = [
            point.as_json() | {"fronts": [name for name in fronts if index in fronts[name]]}
            for index, point in enumerate(self.points)
        ]
        about: dict[str, Any]
        about = {"model": self.model, "position": self.position, "context": self.context}
        about["against"] = self.against and str(self.against)
        return {**about, "evidence": self.evidence, "notices": self.notices, "points": points}


COSTS: dict[str, Callable[[Point], Estimate | None]] = {
    "area": lambda point: Estimate(point.area.total["lut"]) if point.area.total else None,
    "quality": lambda point: point.quality.kl or point.quality.perplexity,
}


def price(pairs: Sequence[tuple[Choice, Variant]], position: int, run_yosys: bool) -> list[Point]:
    """The areas are estimated while the simulations run."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_AT_ONCE))
    try:
        started = list(_start(pool, pairs, position))
        builds = dict.fromkeys((choice.board, choice.sequencer) for choice, _ in pairs)
        area_of = {build: areas.area_of(*build, run_yosys) for build in builds}
        points = []
        with progress("Simulating", len(pairs)) as advance:
            for (choice, variant), (obstacles, ddr, counts) in zip(pairs, started, strict=True):
                rates = [choice.board.fabric_mhz * 1e6 / count.result() for count in counts]
                decode, prefill = rates or (None, None)
                area = area_of[choice.board, choice.sequencer]
                points.append(Point(choice, variant, area, obstacles, ddr, decode, prefill))
                advance(1)
        return points
    finally:
        pool.shutdown(cancel_futures=True)


def _start(
    pool: ThreadPoolExecutor, pairs: Sequence[tuple[Choice, Variant]], position: int
) -> Iterator[tuple[list[str], int | None, list[Future[float]]]]:
    """Each pair's obstacles, its bytes of DDR, and its cycles to come."""
    programs: dict[str, Simulator] = {}
    for choice, variant in pairs:
        case = Case.of(variant.bundle, choice.board, position)
        try:
            ddr_bytes = _ddr_bytes(case, variant)
        except ZynqlmError as error:
            yield [str(error)], None, []
            continue
        # Limits only size the buffers, so builds that differ in them share a simulator. Only the
        # HLS sequencer's latencies follow the clock.
        simulated = choice.board.changed(**_largest_limits())
        clock = simulated.fabric_mhz if choice.sequencer == "hls" else None
        if (key := repr((simulated.hls_macros, clock))) not in programs:
            programs[key] = simulators.simulator(simulated, choice.sequencer)
        arguments = case, programs[key], variant.bundle
        yield (
            [],
            ddr_bytes,
            [pool.submit(speeds.cycles, kind, *arguments) for kind in speeds.COUNTS],
        )


def _largest_limits() -> dict[str, int]:
    limits = dataclasses.asdict(load_board())
    return {key: value for key, value in limits.items() if key.startswith("max_")}


def _ddr_bytes(case: Case, variant: Variant) -> int:
    """Refuses a model that is beyond the build's limits or the board's DDR."""
    shape, files = description.shape_of(case.image), variant.bundle.files
    if beyond := next(beyond_the_limits(shape, case.board), None):
        raise ZynqlmError(beyond)
    made = plan.make_plan(
        case.board,
        plan.Shape.of(shape),
        variant.bundle.manifest["context"],
        tokenizer_bytes=files["tokenizer.bin"]["bytes"],
        weights_bytes=files["weights.bin"]["bytes"],
        weights_rest_bytes=files.get(f"{plan.REST}.bin", {}).get("bytes", 0),
    )
    return sum(region.bytes for region in made.regions.values())
