"""What an edit to the HLS kernels did: their loss, area and speed, beside a git revision's."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from zynqlm import builds
from zynqlm.builds.toolchain import cache, programs
from zynqlm.cases.programs import ZL
from zynqlm.cases.real import RealCases
from zynqlm.csim import direct
from zynqlm.csim.simulators import ROOT, plain_library
from zynqlm.cycles.bench import runs, simulators
from zynqlm.cycles.bench.profiles import Memory
from zynqlm.cycles.resources.costs import RESOURCES
from zynqlm.cycles.resources.design import IPS, Design
from zynqlm.cycles.resources.hls_area import HlsEstimate
from zynqlm_tools.boards import BoardSpec
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export.weights import build_weights

POSITION = 256

_KERNELS = ("hls/common", "hls/engine", "hls/sequencer")
_AROUND_THEM = ("layout", "hls/sim", "rtl/sim", "rtl/cycles")
_SEQUENCER = "zl_sequencer"


@dataclasses.dataclass(frozen=True)
class Figures:
    mean_kl: float
    area: dict[str, float]
    timing_problems: list[str]
    cycles: dict[int, int]  # by the positions in the pass; empty if they weren't asked for

    def rows(self) -> Iterator[tuple[str, float, str]]:
        yield "mean KL from the golden", self.mean_kl, ".1e"
        yield from ((name, self.area[key], ",g") for key, name in RESOURCES.items())
        yield from ((f"cycles, a pass of {n}", count, ",") for n, count in self.cycles.items())


@dataclasses.dataclass(frozen=True)
class Report:
    revision: str
    changed: list[str]
    positions: int
    before: Figures
    after: Figures

    def lines(self) -> Iterator[str]:
        yield f"Changed since {self.revision}: {', '.join(self.changed) or 'nothing'}\n"
        yield f"{'':24}{self.revision[:12]:>13}{'now':>13}{'change':>12}"
        for (name, old, form), (_, new, _) in zip(
            self.before.rows(), self.after.rows(), strict=True
        ):
            ratio = new / old if old else 1
            change = f"{ratio - 1:+.1%}" if 0.5 < ratio < 2 else f"x {ratio:.2g}"
            yield f"{name:24}{old:13{form}}{new:13{form}}" + f"{change:>12}" * (new != old)
        yield from (f"\nWarning: {problem}" for problem in self.after.timing_problems)
        yield (
            f"\nThe KL is of {self.positions} positions in C simulation. The area is the "
            "sequencer's, estimated."
        )
        if self.after.cycles:
            yield f"The cycles are modelled, at position {POSITION}."

    def as_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def compare(
    model: Path,
    revision: str,
    board: BoardSpec,
    prompt: str | Sequence[int] | None,
    timed: bool,
    say: Callable[[str], None],
) -> Report:
    now, then = _texts(_KERNELS), _texts_at(revision)
    changed = sorted(name for name in now | then if now.get(name) != then.get(name))
    cases, around = RealCases(model, prompt), _texts(_AROUND_THEM)
    figures = []
    for name, texts in (("your sources", now), (revision, then))[: 1 + bool(changed)]:
        say(f"Measuring {name}...")
        root = cache.tree(around | texts)
        macros = builds.kernel_macros(board, root)
        estimate = HlsEstimate(Design(_SEQUENCER, root, IPS[_SEQUENCER], macros), board.fabric_mhz)
        problems = [problem for loop in estimate.loops for problem in loop.problems()]
        loss, cycles = _mean_kl(root, board, cases), _cycles(root, board, cases) if timed else {}
        figures.append(Figures(loss, estimate.total.rounded(), problems, cycles))
    return Report(revision, changed, cases.default_position + 1, figures[-1], figures[0])


def _texts(folders: Sequence[str]) -> dict[str, str]:
    paths = (path for folder in folders for path in sorted((ROOT / folder).iterdir()))
    return {p.relative_to(ROOT).as_posix(): p.read_text("utf-8") for p in paths if _is_source(p)}


def _is_source(path: Path) -> bool:
    return path.suffix in (".h", ".hpp", ".cpp", ".vlt")


def _texts_at(revision: str) -> dict[str, str]:
    failure = f"git can't read the revision '{revision}' in {ROOT}, which must be a checkout"

    def git(*arguments: str) -> str:
        return programs.run(["git", *arguments], failure, ROOT)

    tree = git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").split()[-1]
    names = git("ls-tree", "-r", "--name-only", tree, *_KERNELS).splitlines()
    if not names:
        raise ZynqlmError(f"{revision} has no {_KERNELS[-1]}: run this from a checkout of zynqlm.")
    return {name: git("show", f"{tree}:./{name}") for name in names if _is_source(Path(name))}


def _mean_kl(root: Path, board: BoardSpec, cases: RealCases) -> float:
    case = cases.tokens(0, cases.default_position)
    engine = direct.PlainC(plain_library(board, root), case.memory)
    for start in case.starts:
        if (status := engine.run(start)[ZL.ZL_REG_STATUS]) != ZL.ZL_OK:
            raise ZynqlmError(
                f"the model ends {start.label} with {ZL.ZlStatus(status).name}. "
                "`zynqlm csim --direct pl` shows where the kernels go wrong."
            )
    [divergence] = start.checks[-1](case.memory, case.memory)
    return divergence.error


def _cycles(root: Path, board: BoardSpec, cases: RealCases) -> dict[int, int]:
    simulator = simulators.cycle_simulator(board, root)
    memory = Memory(board.read_latency_cycles, board.bytes_per_cycle)
    with tempfile.TemporaryDirectory(prefix="zynqlm-diff-") as folder:
        weights = Path(folder, "weights.img")
        weights.write_bytes(build_weights(cases.model))
        first = min(POSITION, cases.context - ZL.ZL_MAX_PASS)
        passes = {count: runs.Pass(first, count, count) for count in (1, ZL.ZL_MAX_PASS)}
        return {
            count: runs.profile_pass(simulator, weights, work, memory).total.cycles
            for count, work in passes.items()
        }
