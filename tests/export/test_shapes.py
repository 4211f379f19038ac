"""Whatever export lets through, the firmware takes and the kernels get right: its edge cases."""

import numpy as np
import pytest

from support import models, shapes
from support.gguf_edits import edited
from support.verifying import ENGINES, assert_verifies

SMALL = {"layers": 1, "width": 32, "hidden": 32}
LARGEST_DELTA_NET = shapes.delta_net_settings(key_heads=16, heads=32, size=128)
EDGES = {
    "the smallest head": ("qwen3", {"heads": 4, "kv_heads": 1, "head_size": 8}),
    "one head": ("llama", {"heads": 1, "kv_heads": 1, "head_size": 32}),
    "heads that end inside a block": ("qwen2", {"heads": 12, "kv_heads": 3, "head_size": 40}),
    "fused rows, split inside a chunk": ("gpt2", {"width": 480, "heads": 20, "head_size": 24}),
    "the most heads": ("llama", {"heads": 64, "kv_heads": 32, "head_size": 32}),
    "the largest group": ("qwen3", {"heads": 16, "kv_heads": 1, "head_size": 128}),
    "the widest MLP": ("llama", {"heads": 1, "kv_heads": 1, "head_size": 32, "hidden": 11008}),
    "the largest width": ("llama", {"width": 3072, "heads": 1, "kv_heads": 1, "head_size": 32}),
    "the most query values": ("gemma3", {"heads": 16, "kv_heads": 2, "head_size": 256}),
    "the widest convolution": ("lfm2", {"layers": 2, "width": 3072, "heads": 1, "head_size": 32}),
    "the smallest DeltaNet": ("qwen35", {"layers": 2, "heads": 4, "head_size": 8}),
    "the largest DeltaNet": ("qwen35", {"layers": 2, "head_size": 8, "config": LARGEST_DELTA_NET}),
    "only DeltaNet": ("qwen35", {"head_size": 8, "config": {"full_attention_interval": 2}}),
    "several pages of padding": ("qwen2", {"heads": 2, "head_size": 16, "padding": 5001}),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("edge", EDGES)
def test_an_edge_of_the_shapes(edge, engine):
    family, shape = EDGES[edge]
    assert_verifies(models.tiny(family, "Q5_1", **SMALL | shape), engine)


def test_the_most_layers(tmp_path):
    # So many random layers at full strength are chaotic: they blow up any rounding.
    source = models.tiny(**SMALL | {"layers": 256, "heads": 1, "kv_heads": 1, "head_size": 32})
    norms = [f"blk.{layer}.{part}_norm.weight" for layer in range(256) for part in ("attn", "ffn")]
    gentle = dict.fromkeys(norms, np.full(32, 0.1))
    assert_verifies(edited(source, tmp_path / "x.gguf", tensors=gentle), "pl")


@pytest.mark.parametrize("types", [{}, {"ffn_gate": "Q4_0"}], ids=["paired", "apart"])
def test_only_some_of_the_optional_biases(tmp_path, types):
    sizes = {"blk.0.ffn_gate.bias": 512, "blk.1.ffn_up.bias": 512, "blk.1.attn_k.bias": 128}
    biases = {name: np.linspace(-2, 3, size) for name, size in sizes.items()}
    assert_verifies(edited(models.tiny("llama", types), tmp_path / "x.gguf", tensors=biases), "pl")
