"""`trace` and `verify`, against the golden."""

import numpy as np
import pytest

import zynqlm
from support import bundles, distributions, models, scripted, tokenizer_pairs
from support.lines import Proxy
from support.variants import connected, edited_sources, full_bundle, run, run_json
from zynqlm import builds
from zynqlm.checks import verification
from zynqlm.checks.tracer import Tracer, sketch
from zynqlm.reference import selftest_image
from zynqlm.virtual import VirtualBoard
from zynqlm_tools.gguf_file import GgufFile


@pytest.mark.parametrize("family", [*models.FAMILIES, "lfm2", "qwen35-grouped", "gemma2", "phi4"])
def test_a_trace_has_the_goldens_names_shapes_and_values(family, tmp_path):
    run("trace", "--sim", bundles.tiny(family), "Hello, 北京", "-o", tmp_path / "board")
    golden = zynqlm.golden(models.tiny(family), [{"role": "user", "content": "Hello, 北京"}])
    with np.load(tmp_path / "board") as board:
        assert {name.rpartition(".")[2] for name in golden.keys() - board.keys()} == {
            "attn_weights"
        }
        assert board["ids"].tolist() == golden["ids"].tolist()
        for name, tensor in board.items():
            assert (tensor.shape, tensor.dtype) == (golden[name].shape, golden[name].dtype)
            error = np.linalg.norm(tensor - golden[name]) / np.linalg.norm(golden[name])
            assert error <= 1e-3, name


def test_the_line_and_the_virtual_ddr_give_the_same_tensors():
    with connected(bundles.tiny("qwen3")) as (virtual, connection):
        tracer = Tracer(connection)
        stages = tracer.select(["layer.1.k*", "logits", "embedding"])
        by_line = tracer.run([5, 6, 7], stages)
        for stage, sums in zip(stages, tracer.sketches(stages, 16), strict=True):
            assert sums == pytest.approx(sketch(stage.to_board(by_line[stage.name][2]), 16), 1e-6)
        connection.virtual = virtual
        direct = tracer.run([5, 6, 7], stages)
    assert list(direct) == ["ids", "embedding", "layer.1.k", "layer.1.k_rope", "logits"]
    assert all(np.array_equal(direct[name], by_line[name]) for name in direct)


def test_a_sketch_keeps_the_length_of_any_pattern_of_errors():
    patterns = [np.ones(576), (-1.0) ** np.arange(576), np.arange(1536) % 32 == 5, np.eye(64)[9]]
    for pattern in patterns:
        pattern = pattern.astype(np.float32)
        assert 0.5 < np.linalg.norm(sketch(pattern, 16)) / np.linalg.norm(pattern) < 2


def test_the_walkthrough_agrees_with_the_golden_and_with_prompt():
    gguf, text = models.tiny("qwen2", tied=False), "The 龘"
    arguments = ["--sim", bundles.of(gguf), "--raw", text]
    walkthrough = run_json("trace", *arguments, "--steps", 3, "--layer", 1)
    golden = zynqlm.golden(gguf, text)
    assert [token["id"] for token in walkthrough["tokens"]] == golden["ids"].tolist()
    for tensor in walkthrough["tensors"]:
        expected = golden[tensor["name"]]
        assert tensor["shape"] == list(expected.shape)
        assert tensor["first_values"] == pytest.approx(expected[-1, :4], abs=0.02)
    powers = np.exp(golden["logits"][-1].astype(np.float64))
    for candidate in walkthrough["candidates"]:
        assert candidate["probability"] == pytest.approx(
            powers[candidate["id"]] / powers.sum(), 1e-2
        )
    greedy = ["--temperature", 0, "--repetition-penalty", 1, "--max-tokens", 3]
    reply = run_json("prompt", *arguments, *greedy)
    assert [step["chosen"] for step in walkthrough["steps"]] == reply["zynqlm"]["ids"]
    assert [step["cache_length"] - len(golden["ids"]) for step in walkthrough["steps"]] == [0, 1, 2]
    assert '"\\xe9"' in run("trace", *arguments).stdout


def test_the_walkthrough_shows_the_template_and_ends_at_a_stop_token():
    shown = run("trace", "--sim", scripted.reciting(*"ab"), "Hello", "--steps", 9).stdout
    assert "<|im_start|>user\n  Hello<|im_end|>" in shown
    assert shown.count("Round") == 3
    assert 'So far: "ab"\n  That is a stop token' in shown


def test_tokenize_explains_each_merge():
    text = "Hello 北京是中国的<|im_end|>"
    report = run_json("tokenize", "--sim", bundles.tiny(), "--special", "--explain", text)
    assert report["ids"] == tokenizer_pairs.pair("llama").expected(text)
    assert "".join(word["text"] for word in report["words"]) == text
    merged = [word for word in report["words"] if word["whole"] is None]
    assert (
        sum(len(word["bytes"]) - len(word["merges"]) for word in merged) == len(report["ids"]) - 1
    )
    shown = run("tokenize", "--sim", bundles.tiny(), "--explain", "北京").stdout
    assert "bytes  e5 8c 97 e4 ba ac" in shown
    assert "merge  rank" in shown


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--ids", "1,99999"], 1, "no token 99999"),
        (["--ids", ",".join("1" * 513)], 1, "513 tokens, and the context is 512"),
        (["--ids", "1", "--layer", 2], 1, "no layer 2"),
        (["--ids", "1", "--only", "lgits", "-o", "out.npz"], 1, "No tensor is named"),
        (["--raw", ""], 1, "no token to run"),
        (["--ids", "1", "text"], 2, "either TEXT or --ids"),
    ],
)
def test_trace_refuses(arguments, status, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert words in run("trace", "--sim", bundles.tiny(), *arguments, status=status).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("method", ["--full", "--sketch"])
@pytest.mark.parametrize(("family", "type"), [("qwen2", "Q4_K_M"), ("gpt2", "F16")])
def test_verify_passes_and_lists_what_it_left_out(family, type, method):
    report = run_json(
        "verify", models.tiny(family, type), "--sim", bundles.tiny(family, type), method
    )
    assert report["passed"]
    assert report["positions"] > 128
    assert bool(report["converted_matrices"]) == (type == "F16")
    assert 0 < report["errors"]["layer.1.k_rope"] < report["error_bound"]
    assert "attn_weights" in report["not_compared"][0]
    assert len(report["not_compared"]) == 1 + (method == "--sketch")


@pytest.mark.parametrize("family", ["lfm2", "qwen35-grouped"])
def test_a_hybrid_verifies_by_sketches_and_has_a_walkthrough(family):
    arguments = ["--sim", bundles.tiny(family), "--ids", "5,600,7,8,9,10"]
    report = run_json("verify", models.tiny(family), *arguments, "--sketch")
    assert report["passed"]
    assert 0 < report["errors"]["layer.3.conv_out"] < report["error_bound"]
    assert "what the convolution takes" in run("trace", *arguments, "--layer", 1).stdout


MAGNIFYING = {"ssm_alpha": "F32", "ssm_beta": "BF16", "ssm_out": "Q5_K", "attn_qkv": "Q6_K"}


@pytest.mark.parametrize("method", ["--full", "--sketch"])
def test_rounding_that_delta_net_magnifies_is_no_difference(method):
    gguf = models.tiny("qwen35", MAGNIFYING)
    report = run_json("verify", gguf, "--sim", bundles.of(gguf), method)
    assert report["passed"]
    assert report["anchored"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("strength = beta * k[i]", "strength = 1.02F * beta * k[i]"),
        ("TILE_QUADS + j] = updated", "TILE_QUADS + j] = 0.9F * updated"),
    ],
    ids=["in the step", "in the state"],
)
def test_a_fault_of_delta_net_is_still_a_difference(tmp_path, old, new):
    root = edited_sources(tmp_path, "firmware/cpu/delta_net.c", old, new)
    with VirtualBoard(bundles.tiny("qwen35"), root=root) as virtual:
        options = ["--port", virtual.port, "--engine", "cpu", "--ids", "5,600,7"]
        failure = run("verify", models.tiny("qwen35"), *options, status=1).stderr
    assert "differs is layer.0.recalled" in failure


def test_the_golden_has_the_long_rope_factors_of_a_bundle_with_a_long_context():
    gguf, ids = models.tiny("phi4"), list(range(5, 25))
    short = GgufFile(gguf).metadata["phi3.rope.scaling.original_context_length"]
    logits = []
    for context in (short, short + 1):
        bundle = bundles.of(gguf, context=context, selftest=selftest_image.build)
        assert run_json("selftest", "--sim", bundle)["passed"]
        assert run_json("verify", gguf, "--sim", bundle, "--ids", ",".join(map(str, ids)))["passed"]
        logits.append(zynqlm.golden(gguf, ids, stages=False, context=context)["logits"])
    assert np.abs(logits[0] - logits[1]).max() > 0.1


def test_verify_shows_what_rounding_an_f16_file_lost():
    gguf, ids = models.tiny("gpt2", "F16"), list(range(5, 25))
    own, rounded = (
        zynqlm.golden(gguf, ids, stages=False, as_exported=each)["logits"] for each in (False, True)
    )
    expected = distributions.divergences(own, rounded).mean()
    arguments = "verify", gguf, "--sim", bundles.tiny("gpt2", "F16"), "--ids", str(ids)[1:-1]
    assert run_json(*arguments)["rounding"]["mean_kl"] == pytest.approx(expected, rel=1e-3)
    said = run(*arguments).stdout
    assert f"cost a mean KL of {expected:.1e}" in said
    assert "Passed: 20 positions of the rounded model" in said


def test_verify_refuses_another_model():
    result = run("verify", models.tiny(seed=1), "--sim", bundles.tiny(), status=1)
    assert "holds other weights" in result.stderr


def test_verify_on_a_port_moves_few_bytes():
    carried = []

    def count(data):
        carried.append(len(data))
        return data

    with VirtualBoard(bundles.tiny()) as virtual, Proxy(virtual.port, count, count) as proxy:
        assert "Passed" in run("verify", models.tiny(), "--port", proxy.port).stdout
    assert sum(carried) < 130 * 1_000  # a second for 11 positions, at 115,200 baud


@pytest.mark.parametrize("method", ["--full", "--sketch"])
def test_verify_names_a_fault_that_shows_at_one_position_only(tmp_path, method):
    old = "pass->position + i, gain"
    new = "pass->position + i + (pass->position == 7), gain"
    root = edited_sources(tmp_path, "firmware/core/model/model.c", old, new)
    with VirtualBoard(bundles.tiny("qwen3"), root=root) as virtual:
        result = run("verify", models.tiny("qwen3"), "--port", virtual.port, method, status=1)
    assert (
        "first stage that differs is layer.0.q_rope at position 7, from qkv_rope" in result.stderr
    )
    assert "may be rounding" not in result.stderr


def test_verify_says_when_an_error_has_only_crept_up(monkeypatch):
    arguments = ["verify", models.tiny(), "--sim", bundles.tiny()]
    largest = max(run_json(*arguments)["errors"].values())
    monkeypatch.setattr(verification, "ERROR_BOUND", 0.9 * largest)
    assert "may be rounding" in run(*arguments, status=1).stderr


def test_selftest_and_verify_name_a_faulty_kernel(tmp_path):
    root = edited_sources(tmp_path, "hls/sequencer/mlp.cpp", "ZL_FLAG_GELU", "ZL_FLAG_GATED")
    fabric = builds.fabric_program(root=root)
    with VirtualBoard(full_bundle(models.tiny()), fabric=fabric) as virtual:
        checks = run_json("selftest", "--port", virtual.port, status=1)["checks"]
        report = run_json("verify", models.tiny(), "--port", virtual.port, status=1)
    failed = {check["name"]: check["detail"] for check in checks if check["verdict"] == "failed"}
    assert list(failed) == ["fabric", "mlp"]
    assert "layer.0.mid at position 0" in failed["mlp"]
    assert report["first_difference"]["tensor"] == "layer.0.mid"
