"""Gemma 2's caps and windows, and Phi-3's fused matrices and LongRoPE."""

import numpy as np
import pytest

from support import bundles, models
from support.gguf_edits import contents, edited
from zynqlm_tools.export.weights import build_weights
from zynqlm_tools.inspection import inspect
from zynqlm_tools.weights_image import WeightsImage

CAPS = ("attn_logit_softcapping", "final_logit_softcapping")
TRAINED = 2048  # the tiny Phi's first context


def with_keys(tmp_path, family, keys):
    keys = {f"{family.replace('4', '3')}.{key}": value for key, value in keys.items()}
    return edited(models.tiny(family), tmp_path / "x.gguf", keys)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, (5, 6, 40)),
        (dict.fromkeys((*CAPS, "attention.sliding_window")), (50, 30, 4096)),  # as in llama.cpp
        (dict.fromkeys(CAPS, 0.0), (0, 0, 40)),
    ],
    ids=str,
)
def test_gemma_2_has_its_caps_and_a_window_in_each_other_layer(tmp_path, keys, expected):
    descriptors = WeightsImage(build_weights(with_keys(tmp_path, "gemma2", keys))).descriptors
    scores, logits, window = expected
    assert [d.soft_cap for d in descriptors] == [0, *2 * [0, scores, 0], logits]
    assert [d.window for d in descriptors if d.opcode == 3] == [window, 0]


@pytest.mark.parametrize(
    ("family", "keys", "words"),
    [
        ("gemma2", {CAPS[0]: 0.5}, "is 0.5: use a model in which it is from 1 to 1,024"),
        ("gemma2", {CAPS[1]: 2000.0}, "is 2000: use a model in which it is from 1 to 1,024"),
        ("phi4", {"rope.scaling.attn_factor": 0.0}, "attn_factor is 0"),
        ("phi4", {"rope.scaling.attn_factor": 17.0}, "is 17, and the limit is 16"),
        ("phi3", {"rope.dimension_count": 66}, "66 values, which are no pairs of a head's 64"),
        ("llama", {"rope.scaling.attn_factor": 1.2}, "the kernels only have 1"),
    ],
    ids=str,
)
def test_what_the_kernels_cannot_run_is_refused(tmp_path, family, keys, words):
    (reason,) = inspect(with_keys(tmp_path, family, keys)).obstacles
    assert words in reason


def test_phi_3s_gate_is_the_first_half_of_up():
    path = models.tiny("phi3", "Q4_K_M")
    image = WeightsImage(build_weights(path))
    paired = image.blocks(image.descriptors[3], 1)
    found = np.concatenate([paired[0::2], paired[1::2]])
    np.testing.assert_array_equal(found, contents(path)[1]["blk.0.ffn_up.weight"][0])


@pytest.mark.parametrize("context", [TRAINED, TRAINED + 1])
def test_the_context_chooses_long_ropes_factors_as_transformers_does(context):
    import torch
    from transformers import AutoConfig, AutoModel

    config = AutoConfig.from_pretrained(models.tiny_hf("phi4"))
    rope = AutoModel.from_config(config).rotary_emb
    rope(torch.zeros(1), torch.tensor([[context - 1]]))
    bundle = bundles.of(models.tiny("phi4"), context=context)
    image = WeightsImage(bundle / "weights.bin")
    turning, still = np.split(image.vector(image.header.rope_frequencies, 32), [24])
    np.testing.assert_allclose(turning, rope.inv_freq.numpy(), rtol=1e-6)
    assert (image.header.rope_values, still.any()) == (48, False)
    assert image.header.rope_gain == pytest.approx(rope.attention_scaling) != 1
    assert ("long factors" in str(inspect(bundle).notices)) == (context > TRAINED)


def test_one_table_of_factors_without_the_other_is_refused(tmp_path):
    tensors = {"rope_factors_long.weight": None}
    path = edited(models.tiny("phi4"), tmp_path / "x.gguf", tensors=tensors)
    (reason,) = inspect(path).obstacles
    assert "missing (rope_factors_long.weight)" in reason
