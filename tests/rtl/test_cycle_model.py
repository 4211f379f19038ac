"""The cycle model on a toy sequencer, against cycle counts that are worked out by hand."""

import functools
from pathlib import Path

import pytest

from support import needs, rtl_tools
from zynqlm.cycles.bench import runs
from zynqlm.cycles.bench.runs import Memory
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.rtl.sources import update

SCENARIOS = ("idle", "jobs_first", "read", "write", "shared_memory")
KV260 = Memory(latency=64, bytes_per_cycle=52)


@functools.cache
def toy():
    root, overlay = needs.ROOT / "build" / "rtl" / "toy", Path(__file__).parent / "toy"
    kept = ["layout/*", "hls/common/*", "hls/sim/*", "rtl/sim/*", "rtl/cycles/*"]
    kept += ["hls/sequencer/sequencer.hpp", "hls/engine/weight_engine.hpp"]
    files = {p.relative_to(needs.ROOT): p for pattern in kept for p in needs.ROOT.glob(pattern)}
    files |= {path.relative_to(overlay): path for path in overlay.rglob("*")}
    for name, path in files.items():
        if path.is_file():
            update(root / name, path.read_text())
    return rtl_tools.hls_simulator(root)


def cycles(scenario, trips, memory=KV260):
    ddr = runs.Ddr()
    ddr.add(bytes(16 * 10_000))
    return toy().profile(SCENARIOS.index(scenario) * 16_384 + trips, memory, ddr).total.cycles


def per_trip(scenario, memory=KV260):
    return (cycles(scenario, 4000, memory) - cycles(scenario, 2000, memory)) / 2000


def test_a_loop_takes_its_latency_and_then_its_interval_for_each_trip():
    assert 16 * 12 < cycles("idle", 1) < 16 * 12 + 70
    assert per_trip("idle") == 5


def test_a_fifo_that_is_too_short_is_a_deadlock():
    assert cycles("jobs_first", 16) < 16 * 150
    with pytest.raises(ZynqlmError, match="deadlock"):
        cycles("jobs_first", 32)


def test_a_sequencer_that_works_for_a_million_cycles_without_the_engine_is_no_deadlock():
    assert cycles("read", 8000, Memory(64, 0.125)) == pytest.approx(8000 * 16 / 0.125, rel=0.01)


def test_a_read_waits_for_the_memory():
    assert 64 < cycles("read", 1) < 90
    assert cycles("read", 1, Memory(164, 52)) - cycles("read", 1) == 100
    assert per_trip("read") == 1
    assert per_trip("read", Memory(64, 4)) == 16 / 4


def test_a_port_has_only_eight_commands_of_sixteen_beats_in_flight():
    assert per_trip("read", Memory(1280, 52)) == pytest.approx(1280 / (8 * 16), rel=0.05)


def test_single_writes_wait_for_their_responses_and_pay_for_whole_lines():
    assert per_trip("write", Memory(400, 52)) == pytest.approx(400 / 8, rel=0.05)
    assert per_trip("write", Memory(1, 2)) == pytest.approx(64 / 2, rel=0.001)


def test_the_sequencer_and_the_engine_share_the_bandwidth():
    assert per_trip("shared_memory") == pytest.approx((64 + 16 / 2) / 52, rel=0.005)
    assert per_trip("shared_memory", KV260.without_limit()) == 1


def test_engines_that_disagree_give_no_figure():
    with pytest.raises(ZynqlmError, match="differ from the HLS engine's"):
        runs.block_type_utilisation(toy(), "Q4_0", KV260)
