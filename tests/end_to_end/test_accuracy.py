"""The board's next-token distributions against the golden's. The accuracy benchmark has more."""

import numpy as np
import pytest

from support import bundles, models, needs
from support.user import KL_BOUND, board_divergences, divergences, golden_on_prose, zynqlm
from zynqlm.reference.golden import Reference

ENGINES = ("pl", "cpu")


def assert_within_bound(gguf, engines=ENGINES, machine="native", **options):
    ids, logits = golden_on_prose(gguf, **options)
    for engine in engines:
        found = board_divergences(bundles.of(gguf), ids, logits, engine, machine)
        assert found.mean() <= KL_BOUND, engine


@pytest.mark.parametrize("family", models.EVERY_FAMILY)
def test_tiny_family(family):
    assert_within_bound(models.tiny(family, "Q4_K_M"))


@pytest.mark.parametrize(
    "options",
    [
        {"tied": False, "config": {"attention_bias": True, "mlp_bias": True}},
        {"config": {"rope_scaling": {"rope_type": "linear", "factor": 4.0}}},
    ],
    ids=["untied with biases", "linear RoPE scaling"],
)
def test_tiny_variant(options):
    assert_within_bound(models.tiny("llama", "Q5_K_M", **options))


def test_long_ropes_long_factors():
    gguf, context = models.tiny("phi4", "Q4_K_M"), 2049  # one past the tiny Phi's first context
    ids, with_short = golden_on_prose(gguf, positions=32)
    logits = Reference(gguf).for_context(context).forward(ids)[:, : with_short.shape[1]]
    assert divergences(logits, with_short).mean() > 100 * KL_BOUND
    for engine in ENGINES:
        found = board_divergences(bundles.of(gguf, context=context), ids, logits, engine)
        assert found.mean() <= KL_BOUND, engine


@pytest.mark.parametrize("family", ["qwen2", "gpt2", "gemma3"])
def test_tiny_family_on_the_a53s(family):
    needs.program("qemu-system-aarch64")
    assert_within_bound(models.tiny(family, "Q4_K_M"), machine="qemu", positions=64)


@pytest.mark.parametrize("recipe", ["Q3_K_M", "TQ2_0", "IQ4_NL", "IQ4_XS"])
def test_small_types_that_lose_nothing(recipe, tmp_path):
    gguf = models.llama_quantize(models.tiny(type="F32"), tmp_path / "model.gguf", recipe)
    assert_within_bound(gguf, positions=32)


@pytest.mark.parametrize("family", ["lfm2", "qwen35-grouped", "gemma2", "phi4"])
def test_a_family_as_llama_quantize_writes_it(family, tmp_path):
    gguf = models.llama_quantize(models.tiny(family, "F32"), tmp_path / "model.gguf", "Q4_K_M")
    assert_within_bound(gguf, positions=16)


@pytest.mark.parametrize("recipe", ["Q2_K", "BF16"])
def test_types_that_export_rounds(recipe, tmp_path):
    gguf = models.llama_quantize(models.tiny(type="F32"), tmp_path / "model.gguf", recipe)
    assert_within_bound(gguf, ["pl"], positions=64, as_exported=True)


@pytest.mark.parametrize("name", models.SHAPES)
def test_one_layer_of_a_real_shape(name):
    few_tokens = name != "qwen3-0.6b"  # one keeps its 151,936, the most of any
    assert_within_bound(models.shaped(name, layers=1, few_tokens=few_tokens), positions=4)


@pytest.mark.real
def test_smollm2_as_we_convert_it():
    assert_within_bound(models.real("smol"), ["pl"])


@pytest.mark.real
def test_smollm2_as_llama_quantize_writes_it():
    assert_within_bound(models.llama_quantized("smol"), positions=24)


def test_the_bound_is_missed_by_a_slightly_different_model():
    ids, logits = golden_on_prose(models.tiny(type="F32"), positions=32)
    assert board_divergences(bundles.tiny(type="Q8_0"), ids, logits, "pl").mean() > 10 * KL_BOUND


@pytest.mark.parametrize("family", ["llama3", "qwen3", "gpt2"])
def test_golden_and_trace_write_the_same_tensors_for_a_text(family, tmp_path):
    gguf, text = models.tiny(family), "Is 12345 <|eot_id|><|im_end|> café in 北京?"
    zynqlm("golden", gguf, text, "-o", tmp_path / "golden.npz")
    zynqlm("trace", "--sim", bundles.of(gguf), text, "-o", tmp_path / "trace.npz")
    with np.load(tmp_path / "golden.npz") as golden, np.load(tmp_path / "trace.npz") as traced:
        assert traced["ids"].tolist() == golden["ids"].tolist()
        assert set(golden) - set(traced) == {"layer.0.attn_weights", "layer.1.attn_weights"}
        for name, found in traced.items():
            expected = golden[name]
            assert found.shape == expected.shape, name
            assert np.linalg.norm(found - expected) <= 1e-3 * np.linalg.norm(expected), name
