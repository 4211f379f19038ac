"""Whole models through the firmware and all of the RTL, against the HLS kernels."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import zynqlm
from support import bundles, models, needs, rtl_tools
from support.engine_cases import TYPES
from support.variants import run, run_json
from zynqlm import Board, builds
from zynqlm.checks.tracer import Tracer
from zynqlm.client.connection import Connection
from zynqlm.virtual import VirtualBoard


def tensors(bundle, ids, fabric):
    rtl_tools.tool()
    with (
        VirtualBoard(bundle, fabric=fabric) as board,
        Connection(board.port, engine="pl") as connection,
    ):
        tracer = Tracer(connection)
        traced = tracer.run(ids, tracer.select([]))
        libraries = Path(f"/proc/{board.pids['fabric']}/maps").read_text()
    assert (str(builds.rtl_library(board.board)) in libraries) == (fabric == "rtl")
    return traced


@pytest.mark.parametrize(("kind", "family"), list(zip(TYPES, itertools.cycle(models.EVERY_FAMILY))))
def test_every_tensor_is_identical(family, kind):
    hls, rtl = (tensors(bundles.tiny(family, kind), [5, 17, 2], name) for name in ("hls", "rtl"))
    assert np.all(hls["logits"].std(axis=1) > 0)
    assert hls.keys() == rtl.keys()
    assert [name for name in hls if hls[name].tobytes() != rtl[name].tobytes()] == []


@pytest.mark.parametrize("name", ["bundle", "weights-2", "weights-3"])
def test_a_released_bundle_runs_unchanged(name):
    bundle = needs.ROOT / "tests/export/pinned" / name
    hls, rtl = (tensors(bundle, [5, 17, 2], fabric)["logits"] for fabric in ("hls", "rtl"))
    assert hls.std() > 0 and hls.tobytes() == rtl.tobytes()


def reply(bundle, **board):
    options = {"max_tokens": 5, "ignore_eos": True, "logprobs": 3, "draft": 3, "seed": 1}
    with VirtualBoard(bundle, **board) as virtual, Board(virtual.port, engine="pl") as client:
        assert client.info.warnings == ()
        return client.generate([7, 8, 9, 7, 8, 9, 7], temperature=0.7, **options)


@pytest.mark.parametrize("family", models.EVERY_FAMILY)
def test_a_reply_has_the_log_probabilities_of_the_hls_kernels(family):
    """With split caches, a line of microcode that the firmware doesn't clean would be missed."""
    rtl_tools.tool()
    hls = reply(bundles.tiny(family), fabric="hls")
    rtl = reply(bundles.tiny(family), fabric="rtl", split_caches=True)
    assert len(hls.logprobs) == 5
    assert (rtl.ids, rtl.logprobs) == (hls.ids, hls.logprobs)


def test_the_a53_s_own_translation_gives_the_same_reply():
    rtl_tools.tool()
    needs.program("qemu-system-aarch64")
    hls = reply(bundles.tiny(), fabric="hls")
    assert reply(bundles.tiny(), machine="qemu", fabric="rtl").logprobs == hls.logprobs


def test_the_self_test_passes_and_the_variable_chooses_the_fabric(monkeypatch):
    rtl_tools.tool()
    run(
        "selftest",
        "--sim",
        bundles.exported_once(zynqlm.export, models.tiny(), {}),
        "--fabric",
        "rtl",
    )
    monkeypatch.setenv("ZYNQLM_WEIGHT_ENGINE", "rtl")
    fabric = run_json("info", "--sim", bundles.tiny())["fabric"]
    assert (fabric["version"], fabric["same_sources"]) == (0x102, True)
