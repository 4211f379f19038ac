"""`zynqlm resources`. Yosys takes minutes, so its counts are given; `make synth` runs it."""

import json

import pytest
from click.testing import CliRunner

from zynqlm.cli import main
from zynqlm.cycles import resources
from zynqlm.cycles.resources import advice
from zynqlm.cycles.resources.yosys import synth
from zynqlm.cycles.resources.yosys.mapping import PARTS
from zynqlm.cycles.resources.yosys.rules import Finding
from zynqlm_tools import boards
from zynqlm_tools.boards import load_board

KEYS = ("lut", "ff", "dsp", "bram36", "uram")


def run(*arguments):
    done = CliRunner().invoke(main, ["resources", *arguments], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def with_an_engine_of(monkeypatch, luts):
    def estimate(_, top):
        parts = {part: dict(zip(KEYS, (0, 9, 10, 2.5, 1), strict=True)) for part in PARTS[top]}
        parts["zl_lane"]["lut"] = luts
        return synth.Estimate(parts, {"lut_levels": Finding("", 6, 5, {})})

    monkeypatch.setattr(synth, "is_cached", lambda *_: True)
    monkeypatch.setattr(synth, "estimate", estimate)


def test_by_default_yosys_counts_every_part_of_the_accelerator(monkeypatch):
    with_an_engine_of(monkeypatch, 12_345)
    report = json.loads(run("--json"))
    *mapped, interconnect = report["parts"]
    assert (report["sequencer"], report["engine"], report["fits"]) == ("rtl", "rtl", True)
    assert [part["name"] for part in mapped] == ["sequencer", "engine", "ports"]
    assert all("Yosys" in part["evidence"] for part in mapped)
    assert report["total"]["lut"] == 12_345 + interconnect["lut"]
    assert report["total"]["dsp"] == 10 * len(PARTS["zl_accelerator"])
    assert "zl_pipeline" in run("--detail")


def test_the_total_is_the_sum_of_parts_that_name_their_evidence(monkeypatch):
    with_an_engine_of(monkeypatch, 12_345)
    report = json.loads(run("--sequencer", "hls", "--json"))
    parts = {part["name"]: part for part in report["parts"]}
    assert list(parts) == ["sequencer", "engine", "interconnect", "FIFOs"]
    assert parts["engine"]["lut"] == 12_345 and "Yosys" in parts["engine"]["evidence"]
    assert "estimate" in parts["sequencer"]["evidence"]
    assert report["total"] == {key: sum(part[key] for part in parts.values()) for key in KEYS}
    assert report["fits"] is True and report["timing_problems"] == []
    text = run("--sequencer", "hls", "--detail")
    assert f"{report['total']['lut']:,}" in text and "fits the kv260" in text
    assert all(loop["label"] in text for loop in parts["sequencer"]["loops"])


def test_the_hls_engine_comes_with_the_hls_sequencer():
    assert json.loads(run("--engine", "hls", "--json"))["sequencer"] == "hls"
    refused = CliRunner().invoke(main, ["resources", "--sequencer", "rtl", "--engine", "hls"])
    assert refused.exit_code == 2 and "Leave out one" in refused.stderr


@pytest.mark.parametrize(("spare", "fits"), [(0, True), (-1, False)])
def test_a_design_fits_in_four_fifths_of_the_luts(monkeypatch, spare, fits):
    with_an_engine_of(monkeypatch, 0)
    around = resources.add_up().total["lut"]
    with_an_engine_of(monkeypatch, 117_120 * 4 // 5 - around - spare)
    assert json.loads(run("--json"))["fits"] is fits
    assert ("doesn't fit the kv260" in run()) is not fits


@pytest.mark.parametrize(("sequencer", "bound"), [("rtl", "lower bound"), ("hls", "upper bound")])
def test_without_yosys_a_bound_stands_in(monkeypatch, sequencer, bound):
    monkeypatch.setattr(synth, "is_cached", lambda *_: False)
    report = json.loads(run("--quick", "--sequencer", sequencer, "--json"))
    (engine,) = (part for part in report["parts"] if part["name"] == "engine")
    assert report["fits"] is None and bound in engine["evidence"]


def test_only_a_build_that_may_not_fit_gets_a_warning(monkeypatch):
    monkeypatch.setattr(synth, "is_cached", lambda *_: False)
    kv260 = load_board("kv260")
    assert resources.fit_warning(kv260) is None
    assert resources.fit_warning(kv260.changed(fabric_mhz=200, banks=2, max_width=576)) is None
    assert "Only Yosys can tell" in resources.fit_warning(kv260.changed(lut=10_000))
    assert "712 DSP" in resources.fit_warning(kv260.changed(dsp=711))
    assert "doesn't fit" in resources.fit_warning(kv260.changed(lut=10_000), "hls")


SMALLEST = {"banks": 1, "head_lanes": 1}
SIZED = {"max_width": 576, "max_hidden": 1536}
NONE = "No build is small enough: it needs a larger part."


@pytest.mark.parametrize(
    ("settings", "short", "sequencer", "said"),
    [
        ({}, ["dsp"], "rtl", "Try fewer --banks, or --head-lanes 1."),
        ({"banks": 1}, ["lut"], "rtl", "Try --head-lanes 1."),
        (SMALLEST, ["dsp"], "rtl", NONE),
        (SMALLEST, ["lut"], "hls", "Try --sequencer rtl."),
        ({"dsp": 215}, ["dsp"], "hls", NONE),
        (SMALLEST, ["bram36"], "rtl", "Try --sized-for your model."),
        (SMALLEST, ["lut", "bram36"], "rtl", NONE),
        (SMALLEST | SIZED, ["bram36"], "rtl", NONE),
        (SIZED, ["uram"], "rtl", "Try use_uram = false in the board's file."),
    ],
)
def test_the_advice_can_be_followed_and_would_help(settings, short, sequencer, said):
    assert advice.remedy(load_board("kv260").changed(**settings), short, sequencer, "rtl") == said


def test_the_hls_sequencer_leaves_the_kv260_room_for_the_engine(monkeypatch):
    """The engine's size is what `make synth` gives, rounded up. That takes minutes."""
    with_an_engine_of(monkeypatch, 30_000)
    report = json.loads(run("--sequencer", "hls", "--json"))
    assert report["total"]["lut"] <= 0.8 * 117_120


def test_a_part_on_which_the_hls_sequencer_gets_every_operation_has_room_for_them(monkeypatch):
    with_an_engine_of(monkeypatch, 30_000)
    least = load_board("kv260").changed(lut=boards.LUTS_FOR_ALL_OPERATIONS)
    budget = resources.add_up(least, "hls")
    assert budget.as_json()["operations"] == ["short_conv", "delta_net", "soft_cap"]
    assert "lut" not in budget.excesses and budget.timing_problems == []
