"""LFM2: its own names for the usual things, and its convolution layers."""

from dataclasses import replace
from typing import Any

from zynqlm_tools.convert.architecture import StateLayers, Tensor, module
from zynqlm_tools.convert.config import Config

_CONVOLUTION, _ATTENTION = "conv", "full_attention"
_SOURCES = {
    "norm": "embedding_norm",
    "input_layernorm": "operator_norm",
    "post_attention_layernorm": "ffn_norm",
    "q_norm": "q_layernorm",
    "k_norm": "k_layernorm",
    "o_proj": "out_proj",
    "mlp": "feed_forward",
    "gate_proj": "w1",
    "down_proj": "w2",
    "up_proj": "w3",
}
# Published configs repeat some settings under these names, which transformers doesn't read.
_LEFTOVERS = (
    *("block_dim", "block_norm_eps", "conv_dim", "conv_dim_out", "num_heads", "theta"),
    *("block_mlp_init_scale", "block_out_init_scale"),
    *("block_use_xavier_init", "conv_use_xavier_init"),
)


def with_own_names(tensor: Tensor) -> Tensor:
    parts = (_SOURCES.get(part, part) for part in tensor.source.split("."))
    return replace(tensor, source=".".join(parts))


def mlp_width(config: Config) -> int:
    """The config's width is that of an MLP without a gate and with as many weights."""
    config.ignore("intermediate_size")
    width = config.count("block_ff_dim" if "block_ff_dim" in config.given else "intermediate_size")
    config.ignore("block_ffn_dim_multiplier", "block_multiple_of")
    if not config.flag("block_auto_adjust_ff_dim"):
        return width
    width = int(config.number("block_ffn_dim_multiplier") * (2 * width // 3))
    return max(1, width + -width % config.count("block_multiple_of"))


def state_layers(config: Config, keys: dict[str, Any]) -> StateLayers:
    config.require("conv_bias", False)
    config.require("block_use_swiglu", True)
    config.require("use_pos_enc", True)
    config.ignore(*_LEFTOVERS)
    layers, width = keys["block_count"], keys["embedding_length"]
    with_attention = config.get("full_attn_idxs", list(range(layers)))
    if kinds := config.for_each_layer("layer_types", layers, _CONVOLUTION, _ATTENTION):
        flags = [kind == _CONVOLUTION for kind in kinds]
    elif isinstance(with_attention, list) and all(type(n) is int for n in with_attention):
        flags = [layer not in with_attention for layer in range(layers)]
    else:
        raise config.bad("full_attn_idxs", "a list of the layers with attention")

    length = config.count("conv_L_cache")
    kv_heads = [0 if flag else keys["attention.head_count_kv"] for flag in flags]
    tensors = [
        *module("shortconv.in_proj", "conv.in_proj", 3 * width, width),
        Tensor("shortconv.conv.weight", "conv.conv.weight", (width, length), taps=True),
        *module("shortconv.out_proj", "conv.out_proj", width, width),
    ]
    own = {"attention.head_count_kv": kv_heads, "shortconv.l_cache": length}
    return StateLayers(flags, own, tensors)
