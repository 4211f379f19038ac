"""Cycles against their targets, as the table in docs/performance.md: all of the RTL, in Verilator.

    python tests/benchmarks/token_cycles.py            the default build, which has the targets
    python tests/benchmarks/token_cycles.py --all      200 MHz and the smallest build too
    python tests/benchmarks/token_cycles.py LFM2       only the models with that in their name

Cycle counts don't depend on the machine that simulates them.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import bundles, models
from zynqlm.cycles.bench import report, runs, simulators
from zynqlm_tools.boards import load_board
from zynqlm_tools.bundle import Bundle

SMOL, QWEN = "SmolLM2-135M", "Qwen2.5-0.5B"
LFM2, QWEN35 = "LFM2.5-350M", "Qwen3.5-0.8B"
BUILDS = {
    "default": {},
    "200 MHz": {"fabric_mhz": 200},
    "smallest": {"banks": 1, "head_lanes": 1},
}
PROMPT_TOKENS = 128
# A pass of four, and the pass of one that it is compared with, start where the cache has room.
FOUR_AT = {256: 256, 2047: 2040}

LEAST_ROOFLINE_FRACTION = {SMOL: 0.97, QWEN: 0.95, LFM2: 0.95, QWEN35: 0.9}
MOST_FOUR_OVER_ONE = {256: 1.12, 2047: 1.45}  # these two are SmolLM2's
LEAST_PREFILL = 600

DENSE = [(model, position) for model in (SMOL, QWEN) for position in FOUR_AT]
WITH_TARGETS = [("default", *row) for row in (*DENSE, (LFM2, 256), (QWEN35, 256))]
OTHERS = [("200 MHz", SMOL, 256), *(("smallest", *row) for row in DENSE)]


def measure(build, model, position):
    board = load_board("kv260").changed(**BUILDS[build])
    gguf = models.real("smol", "Q4_K_M") if model == SMOL else models.shaped(model.lower())
    bundle, simulator = Bundle(bundles.of(gguf)), simulators.simulator(board)
    case = report.Case.of(bundle, board, position, PROMPT_TOKENS)

    def cycles(start, positions):
        taken = runs.Pass(start, positions, heads=positions)
        return runs.profile_pass(simulator, case.weights, taken, case.memory).total.cycles

    one = cycles(position, 1)
    start, four_over_one, prefill = FOUR_AT[position], None, None
    if board.banks == 4:
        four_over_one = cycles(start, 4) / (one if start == position else cycles(start, 1))
    if position == 256:
        prefill = board.fabric_mhz * 1e6 / report.prefill_cycles_per_token(case, simulator)
    fraction = case.useful.total / case.memory.bytes_per_cycle / one
    return one, fraction, board.fabric_mhz * 1e6 / one, four_over_one, prefill


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="")
    parser.add_argument("--all", action="store_true")
    arguments = parser.parse_args()
    print(
        "| Build | Model | Position | Cycles | Of the roofline | Tokens/s | Four over one "
        "| Prefill, tokens/s |\n|---|---|--:|--:|--:|--:|--:|--:|"
    )
    missed = []
    for row in WITH_TARGETS + (OTHERS if arguments.all else []):
        build, model, position = row
        if arguments.name not in model:
            continue
        one, fraction, speed, four, prefill = measure(*row)
        print(
            f"| {build} | {model} | {position:,} | {one:,} | {fraction:.3f} | {speed:.1f} "
            f"| {f'{four:.2f}' if four else ''} | {f'{prefill:.0f}' if prefill else ''} |",
            flush=True,
        )
        is_slow = model == SMOL and (
            (four or 0) > MOST_FOUR_OVER_ONE[position] or (prefill or LEAST_PREFILL) < LEAST_PREFILL
        )
        if row in WITH_TARGETS and (fraction < LEAST_ROOFLINE_FRACTION[model] or is_slow):
            missed.append(f"{model} at {position}")
    if missed:
        sys.exit(f"Below a target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
