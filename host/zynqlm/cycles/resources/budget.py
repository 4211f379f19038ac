"""Adds the whole design up, against a board's part."""

import dataclasses
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zynqlm.builds import kernel_macros
from zynqlm.builds.toolchain import cache
from zynqlm.cycles.resources import advice, block_design
from zynqlm.cycles.resources.costs import RESOURCES, Area
from zynqlm.cycles.resources.design import IPS, Design, compiler
from zynqlm.cycles.resources.hls_area import HlsEstimate, Item
from zynqlm.cycles.resources.timing import LoopTiming
from zynqlm.cycles.resources.yosys import mapping, synth
from zynqlm_tools.boards import (
    BoardSpec,
    Engine,
    Sequencer,
    board_names,
    load_board,
    operation_names,
)
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.rtl import sources
from zynqlm_tools.sources import source_root

RTL_MHZ = 250  # what `make synth` holds the logic between registers to
MOST_OF_THE_LUTS = 0.8  # a fuller part seldom routes at speed
ESTIMATOR = "estimate from the HLS source"
YOSYS = "Yosys, neither placed nor timed"
STATED = "stated sizes of AMD's IP"
HLS_TWIN = "upper bound: the estimate of its HLS twin"
UNCOUNTED = "lower bound: only the engine's multipliers"


@dataclass(frozen=True)
class Part:
    name: str
    evidence: str
    items: list[Item]
    loops: list[LoopTiming] = dataclasses.field(default_factory=list)
    port_bits: dict[str, int] = dataclasses.field(default_factory=dict)
    lut_levels: int | None = None

    @property
    def area(self) -> dict[str, float]:
        return sum((item.area for item in self.items), Area()).rounded()

    def as_json(self) -> dict[str, Any]:
        items = [
            {"module": item.module, "name": item.name, "note": item.note, **item.area.rounded()}
            for item in self.items
        ]
        levels = {} if self.lut_levels is None else {"lut_levels": self.lut_levels}
        loops = {"loops": list(map(dataclasses.asdict, self.loops))} if self.loops else {}
        return {
            "name": self.name,
            "evidence": self.evidence,
            **self.area,
            **levels,
            "items": items,
            **loops,
        }


@dataclass(frozen=True)
class Budget:
    board: BoardSpec
    sequencer: Sequencer
    engine: Engine
    parts: list[Part]

    @property
    def total(self) -> dict[str, float]:
        return {key: sum(part.area[key] for part in self.parts) for key in RESOURCES}

    @property
    def awaits_yosys(self) -> bool:
        """Whether some part is only a bound."""
        return any(part.evidence in (HLS_TWIN, UNCOUNTED) for part in self.parts)

    @property
    def excesses(self) -> dict[str, str]:
        """What there is too little of, in words."""
        found = {}
        for key, used in self.total.items():
            there = getattr(self.board, key)
            if used > there * (MOST_OF_THE_LUTS if key == "lut" else 1):
                limit = f"{MOST_OF_THE_LUTS:.0%} of " * (key == "lut")
                found[key] = f"{used:,g} {RESOURCES[key]} are more than {limit}its {there:,}"
        return found

    @property
    def _at_least(self) -> "Budget":
        parts = [_uncounted(self.board) if p.evidence == HLS_TWIN else p for p in self.parts]
        return dataclasses.replace(self, parts=parts)

    @property
    def fits(self) -> bool | None:
        """None where the bounds leave it open."""
        if self._at_least.excesses:
            return False
        return None if self.excesses or any(p.evidence == UNCOUNTED for p in self.parts) else True

    @property
    def timing_problems(self) -> list[str]:
        built = (part for part in self.parts if part.evidence == ESTIMATOR)
        found = (problem for part in built for loop in part.loops for problem in loop.problems())
        problems = list(dict.fromkeys(found))
        if self.engine == "rtl" and self.board.fabric_mhz > RTL_MHZ:
            problems.append(f"The RTL's pipelines are written for at most {RTL_MHZ} MHz.")
        return problems

    def verdict(self) -> str:
        name = self.board.name
        if self.fits is None:
            return f"Only Yosys can tell whether this fits the {name}: run `zynqlm resources`."
        if self.fits:
            return f"The accelerator fits the {name}."
        short = self._at_least.excesses
        remedy = advice.remedy(self.board, short, self.sequencer, self.engine)
        return f"The accelerator doesn't fit the {name}: {'; '.join(short.values())}. {remedy}"

    def as_json(self) -> dict[str, Any]:
        return {
            "board": self.board.name,
            "clock_mhz": self.board.fabric_mhz,
            "banks": self.board.banks,
            "operations": list(operation_names(self.board.operation_bits)),
            "sequencer": self.sequencer,
            "engine": self.engine,
            "total": self.total,
            "available": {key: getattr(self.board, key) for key in RESOURCES},
            "fits": self.fits,
            "timing_problems": self.timing_problems,
            "parts": [part.as_json() for part in self.parts],
        }


def add_up(
    board: BoardSpec | str | None = None,
    sequencer: Sequencer = "rtl",
    engine: Engine = "rtl",
    run_yosys: bool = True,
) -> Budget:
    """Yosys takes minutes for a new build. Without `run_yosys`, a bound then stands in."""
    board = load_board(board).with_sequencer(sequencer)
    interconnect = Part("interconnect", STATED, block_design.interconnect())
    if sequencer == "rtl":
        mapped = _accelerator_parts(board, run_yosys) or [_uncounted(board)]
        return Budget(board, sequencer, "rtl", [*mapped, interconnect])

    kernels = _hls_part("sequencer", "zl_sequencer", board)
    weight_engine = _rtl_part(board, run_yosys) if engine == "rtl" else None
    if weight_engine is None:
        weight_engine = _hls_part("engine", "zl_weight_engine", board)
        if engine == "rtl":
            weight_engine = dataclasses.replace(weight_engine, evidence=HLS_TWIN)
    fifos = Part("FIFOs", STATED, block_design.fifos(kernels.port_bits))
    return Budget(board, sequencer, engine, [kernels, weight_engine, interconnect, fifos])


def fit_warning(board: BoardSpec, sequencer: Sequencer = "rtl") -> str | None:
    """Answers in seconds. None for a build that surely fits."""
    fitting = board_names() if sequencer == "rtl" else ["kv260"]
    board = board.with_sequencer(sequencer)
    if any(_is_within(board, load_board(name).with_sequencer(sequencer)) for name in fitting):
        return None
    try:
        budget = add_up(board, sequencer, run_yosys=False)
    except ZynqlmError as error:
        return f"It is unchecked whether the accelerator fits the {board.name}: {error}"
    return None if budget.fits else budget.verdict()


def _is_within(board: BoardSpec, known: BoardSpec) -> bool:
    """Whether it asks no more of a part than a build that fits, and its part is no smaller."""
    return (
        board.use_uram == known.use_uram
        and not board.operation_bits & ~known.operation_bits
        and all(value <= known.kernel_macros[name] for name, value in board.kernel_macros.items())
        and all(getattr(board, key) >= getattr(known, key) for key in RESOURCES)
    )


def kernel_area(top: str, folder: Path, board: BoardSpec | str | None = None) -> dict[str, float]:
    """The estimate for a kernel of your own, by the keys of RESOURCES."""
    board = load_board(board)
    design = Design(top, source_root(), folder.absolute(), kernel_macros(board))
    return HlsEstimate(design, board.fabric_mhz).total.rounded()


def estimated_part(name: str, design: Design, clock_mhz: int) -> Part:
    estimate = HlsEstimate(design, clock_mhz)
    ports = {port: 8 * storage.size for port, storage in estimate.circuit.ports.items()}
    return Part(name, ESTIMATOR, estimate.items, estimate.loops, ports)


def _hls_part(name: str, top: str, board: BoardSpec) -> Part:
    macros = kernel_macros(board)  # one of them is the sources' hash

    def make(output: Path) -> None:
        made = estimated_part(name, Design(top, source_root(), IPS[top], macros), board.fabric_mhz)
        output.write_text(json.dumps(dataclasses.asdict(made)), encoding="utf-8")

    estimator = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.*[hy]")))
    key = cache.digest([name, top, str(board.fabric_mhz), compiler().version, *macros, *estimator])
    saved = json.loads(cache.produce(cache.entry(key, "estimate.json"), make).read_bytes())
    items = [Item(**item | {"area": Area(**item["area"])}) for item in saved["items"]]
    return Part(
        **saved | {"items": items, "loops": [LoopTiming(**loop) for loop in saved["loops"]]}
    )


def _uncounted(board: BoardSpec) -> Part:
    multipliers = Item("engine", "multipliers", Area(dsp=advice.engine_dsps(board)))
    return Part("engine", UNCOUNTED, [multipliers])


def _mapped_part(name: str, mapped: synth.Estimate, modules: Iterable[str]) -> Part:
    items = [
        Item(module, module, Area(**{key: mapped.parts[module][key] for key in RESOURCES}))
        for module in modules
    ]
    return Part(name, YOSYS, items, lut_levels=mapped.findings["lut_levels"].most)


def _rtl_part(board: BoardSpec, run_yosys: bool) -> Part | None:
    """The engine beside the HLS sequencer."""
    if not run_yosys and not synth.is_cached(board, sources.ENGINE):
        return None
    mapped = synth.estimate(board, sources.ENGINE)
    return _mapped_part("engine", mapped, mapped.parts)


def _accelerator_parts(board: BoardSpec, run_yosys: bool) -> list[Part] | None:
    if not run_yosys and not synth.is_cached(board, sources.ACCELERATOR):
        return None
    mapped = synth.estimate(board, sources.ACCELERATOR)
    return [
        _mapped_part("sequencer", mapped, mapping.SEQUENCER_PARTS),
        _mapped_part("engine", mapped, mapping.ENGINE_PARTS),
        _mapped_part("ports", mapped, [sources.ACCELERATOR]),
    ]
