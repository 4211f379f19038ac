"""LFM2 and Qwen3.5: each tensor is where its kernel looks for it, as the gguf package reads it."""

import re

import gguf
import numpy as np
import pytest

from support import models
from support.gguf_edits import contents, edited
from zynqlm.cycles.sizing import limits_for
from zynqlm_tools import description, layout
from zynqlm_tools.boards import load_board
from zynqlm_tools.export.weights import build_weights
from zynqlm_tools.inspection import inspect
from zynqlm_tools.weights_image import WeightsImage, useful_bytes

ZL = layout.load("program")
HEADER_BYTES = 256  # which hold a checksum of the GGUF's own tensors


def opened(path):
    tensors = {name: data for name, (data, _) in contents(path)[1].items()}
    return WeightsImage(build_weights(path)), tensors


def layer_of(image, number):
    return image.descriptors[1 + 3 * number : 4 + 3 * number]


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(("family", "opcode"), [("lfm2", 6), ("qwen35", 7)])
def test_each_kind_of_layer_counts_for_itself(family, opcode):
    image, _ = opened(models.tiny(family))
    mixers = [(d.opcode, d.layer) for number in range(4) for d in layer_of(image, number)[:2]]
    with_state = [[(opcode, layer), (ZL.ZL_OP_GATED_OUTPUT, layer)] for layer in range(3)]
    assert mixers == [*with_state[0], *with_state[1], (2, 0), (3, 0), *with_state[2]]
    assert (image.header.layers, image.header.state_layers, image.header.kv_heads) == (4, 3, 2)


def test_a_convolution_layer():
    image, tensors = opened(models.tiny("lfm2", "Q4_K_M"))
    conv, output, _ = layer_of(image, 3)
    b, c, x = np.split(tensors["blk.3.shortconv.in_proj.weight"], 3)
    for descriptor, place, expected in ((conv, 0, b), (conv, 1, x), (output, 1, c)):
        assert_same(image.blocks(descriptor, place), expected)
    assert_same(image.blocks(output, 0), tensors["blk.3.shortconv.out_proj.weight"])
    taps = image.vector(conv.positions, conv.window * 256).reshape(3, 256)
    assert_same(taps, tensors["blk.3.shortconv.conv.weight"].T)
    for descriptor in (conv, output):
        assert_same(image.vector(descriptor.norm_weight, 256), tensors["blk.3.attn_norm.weight"])
    assert (output.q_norm, output.epsilon) == (0, conv.epsilon)
    final = image.vector(image.descriptors[-1].norm_weight, 256)
    assert_same(final, tensors["token_embd_norm.weight"])


def test_a_delta_net_layer():
    image, tensors = opened(models.tiny("qwen35-grouped", "Q4_K_M"))
    delta, output, mlp = layer_of(image, 1)
    for descriptor, names in (
        (delta, "attn_qkv ssm_alpha ssm_beta"),
        (output, "ssm_out attn_gate"),
    ):
        assert (descriptor.heads, descriptor.kv_heads, descriptor.head_size) == (8, 4, 32)
        for place, name in enumerate(names.split()):
            assert_same(image.blocks(descriptor, place), tensors[f"blk.1.{name}.weight"])
    taps, rates = np.split(image.vector(delta.positions, 4 * 512 + 8), [4 * 512])
    assert_same(taps.reshape(delta.window, 512), tensors["blk.1.ssm_conv1d.weight"].T)
    assert_same(rates, tensors["blk.1.ssm_a"])
    assert_same(image.vector(delta.matrix[1].bias, 8), tensors["blk.1.ssm_dt.bias"])
    assert_same(image.vector(output.q_norm, 32), tensors["blk.1.ssm_norm.weight"])
    assert_same(image.vector(mlp.norm_weight, 256), tensors["blk.1.post_attention_norm.weight"])
    assert not output.post_norm


def test_gated_attention_with_rope_on_a_quarter_of_each_head():
    image, tensors = opened(models.tiny("qwen35"))
    qkv, attention, _ = layer_of(image, 2)
    by_head = tensors["blk.2.attn_q.weight"].reshape(4, 2, 128, -1)
    assert_same(image.blocks(attention, 1), by_head[:, 1].reshape(512, -1))
    order = [*(pair + half for pair in range(16) for half in (0, 16)), *range(32, 128)]
    assert_same(image.blocks(qkv, 0), by_head[:, 0, order].reshape(512, -1))
    assert_same(image.vector(qkv.k_norm, 128), tensors["blk.2.attn_k_norm.weight"][order])
    assert (attention.norm_weight, attention.epsilon) == (qkv.norm_weight, qkv.epsilon)
    frequencies = image.vector(image.header.rope_frequencies, 64)
    assert (image.header.rope_values, np.flatnonzero(frequencies).tolist()) == (32, [*range(16)])


@pytest.mark.parametrize(
    ("family", "values"), [("lfm2", 2 * 256), ("qwen35", 4 * 64 * 64 + 3 * 3 * 256)]
)
def test_a_token_reads_and_writes_each_state_and_reads_one_cache(family, values):
    image, tensors = opened(models.tiny(family))
    useful = useful_bytes(image.descriptors, 100)
    assert useful.state == 2 * 3 * 4 * values == 2 * 16 * image.header.state_beats
    assert useful.cache == 100 * 2 * 2 * image.header.head_size * 2
    assert useful.matrices == sum(data.nbytes for data in tensors.values() if data.dtype == "u1")
    assert useful.total == useful.matrices + useful.embedding + useful.cache + useful.state


@pytest.mark.parametrize("family", models.HYBRIDS)
def test_an_image_tells_the_shape_of_its_gguf(family):
    path = models.tiny(family)
    assert description.of_weights(opened(path)[0])["shape"] == inspect(path).model["shape"]


def test_matrices_that_llama_cpp_has_fused_are_taken_apart(tmp_path):
    source, changes = models.tiny("qwen35"), {}
    for fused, parts in (
        ("attn_qkv_gate", ["attn_qkv", "attn_gate"]),
        ("ssm_beta_alpha", ["ssm_beta", "ssm_alpha"]),
    ):
        names = [f"blk.1.{part}.weight" for part in parts]
        data = np.concatenate([contents(source)[1][name][0] for name in names])
        changes[f"blk.1.{fused}.weight"] = (data, gguf.GGMLQuantizationType.Q8_0)
        changes |= dict.fromkeys(names)
    path = edited(source, tmp_path / "x.gguf", tensors=changes)
    assert build_weights(path)[HEADER_BYTES:] == build_weights(source)[HEADER_BYTES:]


def test_the_multi_token_head_is_left_out_with_a_notice(tmp_path):
    source = models.tiny("qwen35")
    stored = contents(source)[1]
    head = {name.replace("blk.2.", "blk.4."): stored[name] for name in stored if "blk.2." in name}
    head["blk.4.nextn.eh_proj.weight"] = np.ones((256, 512))
    keys = {"block_count": 5, "nextn_predict_layers": 1}
    keys["attention.recurrent_layers"] = [True, True, False, True, False]
    path = edited(source, tmp_path / "x.gguf", {f"qwen35.{k}": v for k, v in keys.items()}, head)
    assert build_weights(path)[HEADER_BYTES:] == build_weights(source)[HEADER_BYTES:]
    report = inspect(path)
    assert (report.obstacles, len(report.notices)) == ([], 1)
    assert "multi-token head is left out" in report.notices[0]


def test_without_a_list_of_layers_their_period_serves(tmp_path):
    source = models.tiny("qwen35")
    path = edited(source, tmp_path / "x.gguf", {"qwen35.attention.recurrent_layers": None})
    assert build_weights(path) == build_weights(source)


@pytest.mark.parametrize(
    ("family", "keys", "words"),
    [
        ("lfm2", {"attention.head_count_kv": [0, 1, 2, 0]}, "one positive whole number for each"),
        ("lfm2", {"attention.head_count_kv": [0, 2]}, "one positive whole number for each"),
        ("lfm2", {"attention.head_count_kv": [2, 0, 2, 0]}, r"missing \(blk.0.attn_q"),
        ("lfm2", {"shortconv.l_cache": None}, "l_cache is missing"),
        ("lfm2", {"shortconv.l_cache": 1}, "l_cache is 1, not .* from 2"),
        ("lfm2", {"shortconv.l_cache": 5}, "convolution's length is 5, and the limit is 4"),
        ("qwen35", {"ssm.inner_size": 128}, "key and value heads differ in size"),
        ("qwen35", {"ssm.group_count": 3}, "4 heads don't divide among 3 key heads"),
        ("qwen35", {"ssm.state_size": 256}, "DeltaNet's head size is 256, and the limit is 128"),
        ("qwen35", {"ssm.state_size": 48}, "4 heads of 48: use a model with a multiple of 4"),
        ("qwen35", {"ssm.time_step_rank": 6}, "6 heads of 64: use a model with a multiple of 4"),
        ("qwen35", {"rope.dimension_count": 31}, "31 values, which are no pairs"),
        ("qwen35", {"nextn_predict_layers": 4}, "only a multi-token head"),
        ("qwen35", {"embedding_length": 96, "attention.key_length": 6}, "one epsilon"),
        ("qwen35", {"embedding_length": 48, "attention.key_length": 12}, "DeltaNet's heads share"),
    ],
    ids=str,
)
def test_what_the_kernels_cannot_run_is_refused(tmp_path, family, keys, words):
    keys = {f"{family}.{key}": value for key, value in keys.items()}
    obstacles = inspect(edited(models.tiny(family), tmp_path / "x.gguf", keys)).obstacles
    assert any(re.search(words, reason) for reason in obstacles), obstacles


@pytest.mark.parametrize("family", ["lfm2", "qwen35"])
def test_a_build_needs_room_for_what_a_state_layer_gives(family):
    path = models.tiny(family, head_size=32)
    limits = limits_for(path)
    assert (limits["max_query_width"], limits["max_head_size"]) == (
        256,
        32 + 32 * (family != "lfm2"),
    )
    assert not inspect(path, load_board().changed(**limits)).obstacles
    (reason,) = inspect(path, load_board().changed(max_query_width=128)).obstacles
    assert "is 256, and the kv260's limit is 128" in reason
