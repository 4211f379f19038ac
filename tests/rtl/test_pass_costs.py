"""The prices by which the firmware drafts, against the passes' cycles and instructions."""

import pytest

from support import bundles, prices, rtl_tools
from zynqlm_tools.boards import load_board

KV260 = load_board("kv260")
# One layer of SmolLM2.
LAYER = {"layers": 1, "width": 576, "heads": 9, "kv_heads": 3, "hidden": 1536, "context": 1024}


def weights(**shape):
    return bundles.tiny(type="Q4_K_M", **shape) / "weights.bin"


@pytest.mark.parametrize(
    ("sequencer", "position", "gb_per_s"),
    [("rtl", 64, 13.0), ("rtl", 992, 13.0), ("rtl", 256, 7.0), ("hls", 256, 13.0)],
)
def test_the_prices_are_those_of_the_simulator(sequencer, position, gb_per_s):
    simulator = rtl_tools.simulator() if sequencer == "rtl" else rtl_tools.hls_simulator()
    board = KV260.changed(sustained_gb_per_s=gb_per_s)
    cycles = prices.simulated(weights(**LAYER), board, simulator, position)
    modelled = prices.modelled(weights(**LAYER), board, sequencer, position)
    assert modelled == pytest.approx([each / cycles[0] for each in cycles], rel=0.03)


# From tests/benchmarks/pass_costs.py, on two such layers. Each would need a build of its own.
@pytest.mark.parametrize(
    ("board", "position", "counts"),
    [
        (load_board("ultra96v2"), 64, [209_437, 212_560, 234_401, 304_787]),
        (load_board("ultra96v2"), 1024, [266_542, 281_607, 337_945, 441_653]),
        (None, 0, [5_611_328, 9_420_192, 12_456_928, 14_542_992]),
        (None, 1024, [11_181_696, 20_566_752, 29_173_776, 36_837_520]),
    ],
)
def test_one_bank_and_the_cpu_engine_have_their_recorded_prices(board, position, counts):
    modelled = prices.modelled(weights(**LAYER | {"layers": 2}), board, "rtl", position)
    assert modelled == pytest.approx([each / counts[0] for each in counts], rel=0.02)


@pytest.mark.parametrize("family", ["lfm2", "qwen35"])
def test_each_position_pays_for_its_own_step_of_a_state(family):
    path = weights(family=family, layers=2, width=512, heads=4, head_size=64, hidden=1024)
    cycles = prices.simulated(path, KV260, rtl_tools.simulator(), 64)
    modelled = prices.modelled(path, KV260, "rtl", 64)
    assert modelled == pytest.approx([each / cycles[0] for each in cycles], rel=0.03)
