"""Which engine runs, and what the user hears when the accelerator misbehaves."""

import pytest

from support import bundles, chat_models, models
from support.pausing import deliver_cancel, paused_accelerator
from support.variants import edited_sources, full_bundle, run, run_json
from zynqlm import Board, ZynqlmError
from zynqlm.link import BoardFault
from zynqlm.virtual import VirtualBoard
from zynqlm_tools.plan import Plan
from zynqlm_tools.weights_image import WeightsImage

KERNELS = ["embed", "qkv_rope", "attention", "mlp", "lm_head_topk"]
IMPATIENT = {"ZL_VIRTUAL_PATIENCE_MS": 1500}


@pytest.mark.parametrize(
    ("fabric", "engine", "warning"),
    [
        ("working", "pl", None),
        ("absent", "cpu", None),
        ("foreign", "cpu", "doesn't answer with zynqlm's id"),
        ("other-sources", "pl", "other kernel sources"),
    ],
)
def test_auto_takes_the_fabric_only_if_it_is_ours(fabric, engine, warning):
    with VirtualBoard(bundles.tiny(), fabric=fabric) as virtual:
        result = run("prompt", "--port", virtual.port, "--max-tokens", 1, "Hello")
        info = run_json("info", "--port", virtual.port)
        if engine == "cpu":
            refusal = run("prompt", "--port", virtual.port, "--engine", "pl", "Hello", status=1)
            assert "can't be used" in refusal.stderr
            assert "--engine cpu" in refusal.stderr
    assert f"Engine: {engine}" in result.stderr
    assert info["engine"] == engine
    assert [warning in line for line in info["warnings"]] == [True] * bool(warning)
    assert info["fabric"]["same_sources"] == {"working": True, "other-sources": False}.get(fabric)


def test_a_prefix_is_not_reused_across_engines():
    cached = []
    with VirtualBoard(bundles.tiny()) as virtual:
        for engine in ("pl", "pl", "cpu", "cpu"):
            with Board(virtual.port, engine=engine) as board:
                cached.append(board.generate("1234", max_tokens=1).usage.cached_tokens)
    assert cached == [0, 3, 0, 3]


def test_a_hung_accelerator_times_out_with_its_descriptor_and_the_cpu_takes_over():
    with VirtualBoard(bundles.tiny(), fabric="hung", macros=IMPATIENT) as virtual:
        with Board(virtual.port) as board:
            with pytest.raises(
                ZynqlmError, match=r"timed out.* descriptor 4 \(qkv_rope of layer 1"
            ):
                board.generate("1")
            assert board.generate("1234", max_tokens=1).engine == "cpu"
        assert run_json("info", "--port", virtual.port)["fabric"]["state"] == "stuck"


def test_a_cpu_exception_reaches_the_host_with_its_cause_and_address(tmp_path):
    old = "    decoder.allowed = NULL;"
    root = edited_sources(
        tmp_path, "firmware/core/requests/generate.c", old, "*(volatile int *)0x48 = 0;"
    )
    with VirtualBoard(bundles.tiny(), root=root) as virtual:
        with Board(virtual.port) as board, pytest.raises(BoardFault, match="address 0x48,"):
            board.generate("The")
        assert "address 0x48," in run("info", "--port", virtual.port, status=1).stderr


def test_a_paused_virtual_accelerator_is_waited_for():
    with VirtualBoard(bundles.tiny()) as virtual, Board(virtual.port) as board:
        with paused_accelerator(virtual):
            stream = board.stream("1234", temperature=0)
            deliver_cancel(board)
        assert stream.reply.finish_reason == "cancelled"
        assert stream.reply.ids == ()
        assert board.generate("1234", max_tokens=1).engine == "pl"


@pytest.mark.parametrize("engine", ["pl", "cpu"])
@pytest.mark.parametrize("family", ["llama", "qwen2", "qwen3", "gpt2"])
def test_selftest_passes_on_a_good_board(family, engine):
    report = run_json("selftest", "--sim", full_bundle(models.tiny(family)), "--engine", engine)
    checks = {check["name"]: check for check in report["checks"]}
    assert report["passed"]
    assert {checks[name]["verdict"] for name in ["link", "weights image", "ddr", *KERNELS]} == {
        "ok"
    }
    assert all(0 < checks[name]["value"] < checks[name]["bound"] for name in KERNELS[1:])
    assert checks["speed"]["value"] > 0
    assert checks["bandwidth"]["value"] > 0


@pytest.mark.parametrize("engine", ["pl", "cpu"])
@pytest.mark.parametrize(
    ("family", "own"),
    [
        ("lfm2", ["short_conv", "gated_output", "states"]),
        ("qwen35-grouped", ["delta_net", "gated_output", "states"]),
        ("gemma2", []),
        ("phi4", []),
    ],
)
def test_selftest_checks_a_familys_own_kernels(family, own, engine):
    bundle = full_bundle(chat_models.hybrid_gguf(family), context=100)
    with VirtualBoard(bundle, split_caches=True) as virtual:
        report = run_json("selftest", "--port", virtual.port, "--engine", engine)
    checks = {check["name"]: check for check in report["checks"]}
    assert report["passed"]
    assert checks["passes"]["verdict"] == "ok"
    for name in (*KERNELS[1:], *own, "far attention"):
        assert 0 < checks[name]["value"] < checks[name]["bound"], name


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        (
            "cpu/delta_net.c",
            "after[i * TILE_QUADS + j] = updated",
            "after[i * TILE_QUADS] = updated",
        ),
        ("core/model/states.c", "states->after[i] * beats", "states->after[i] % 128 * beats"),
    ],
)
def test_selftest_finds_a_state_that_is_written_wrongly_without_goldens(tmp_path, file, old, new):
    root = edited_sources(tmp_path, f"firmware/{file}", old, new)
    with VirtualBoard(chat_models.hybrid("qwen35"), root=root) as virtual:
        result = run("selftest", "--port", virtual.port, "--engine", "cpu", status=1)
    assert "failed is 'states'" in result.stderr
    assert "layer.3.state at position" in result.stderr


@pytest.mark.parametrize(("fabric", "first"), [("other-sources", "fabric"), ("hung", "run")])
def test_selftest_names_the_first_thing_that_is_wrong(fabric, first):
    with VirtualBoard(full_bundle(models.tiny()), fabric=fabric, macros=IMPATIENT) as virtual:
        assert run_json("selftest", "--port", virtual.port, status=1)["first_failure"] == first


def test_selftest_fails_on_a_board_that_was_given_no_bundle():
    with VirtualBoard(None) as virtual:
        assert (
            "plan image is not loaded" in run("selftest", "--port", virtual.port, status=1).stderr
        )


@pytest.mark.parametrize(
    ("file", "old", "new", "first", "words"),
    [
        # An address line that is stuck at 0.
        (
            "requests/selftest.c",
            "words[i] = pattern",
            "words[i & ~64u] = pattern",
            "ddr",
            "reads back",
        ),
        # Padding rows among the candidates.
        (
            "model/model.c",
            ".token_count = weights->token_count",
            ".token_count = 999",
            "run",
            "results",
        ),
        # Tokens that never become candidates.
        (
            "model/model.c",
            ".token_count = weights->token_count",
            ".token_count = 99",
            KERNELS[4],
            "top-k",
        ),
    ],
)
def test_selftest_finds_planted_faults(tmp_path, file, old, new, first, words):
    root = edited_sources(tmp_path, f"firmware/core/{file}", old, new)
    with VirtualBoard(full_bundle(models.tiny("qwen3")), root=root) as virtual:
        result = run("selftest", "--port", virtual.port, status=1)
    assert f"failed is {first!r}" in result.stderr
    assert words in result.stderr


def test_weights_that_change_after_the_start_stop_the_engine_with_its_descriptor():
    weights = WeightsImage(bundles.tiny() / "weights.bin")
    region = Plan.from_image((bundles.tiny() / "plan.bin").read_bytes()).regions["weights"]
    with VirtualBoard(bundles.tiny()) as virtual, Board(virtual.port) as board:
        first_scale = region.address + 16 * weights.descriptors[5].matrix[0].offset
        virtual.write_ddr(first_scale, b"\x00\x7c")
        with pytest.raises(ZynqlmError, match=r"5 \(attention of layer 1\): a weight's scale"):
            board.generate("The")
