"""What sets each architecture apart, for `convert` and `export` alike. Names are llama.cpp's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

# Keys of a GGUF that multiply something, and their names in a config.json.
SCALES = {
    "embedding_scale": "embedding_multiplier",
    "attention.scale": "attention_multiplier",
    "residual_scale": "residual_multiplier",
    "logit_scale": "logits_scaling",  # this one divides
}
# How the names of the tensors end that have two axes, and yet are no matrix: they stay float32.
FLOAT_TABLES = ("position_embd.weight", ".shortconv.conv.weight", ".ssm_conv1d.weight")
# The key for how many of the last blocks guess further tokens, and the notice that they don't run.
MULTI_TOKEN_LAYERS = "nextn_predict_layers"
WITHOUT_MULTI_TOKEN_HEAD = "the multi-token head is left out: no reply depends on it"


@dataclass(frozen=True, eq=False)
class Family:
    # Each model_type that converts to it, with the values that transformers gives the keys which
    # a config.json leaves out. The keys of biases and windows count only where they are listed.
    model_types: Mapping[str, Mapping[str, object]]

    rope: bool = True  # otherwise positions are learned
    rope_halves: bool = False  # otherwise adjacent pairs
    no_rope_every: int = 0  # each so-manyth layer has no RoPE
    no_window_every: int = 0  # each so-manyth layer sees past a sliding window
    window_rope_base: float = 0  # of the layers with a window, if they have their own
    partial_rope: bool = False  # RoPE may turn only the first values of a head
    long_rope: bool = False  # there may be factors for a short context, and for a long one

    # What takes the place of attention in some layers.
    state_layers: Literal["convolution", "delta_net"] | None = None
    attention_gate: bool = False  # in attn_q, each head's rows are followed by its gate's

    layer_norm: bool = False  # otherwise RMS norm
    head_norms: bool = False  # an RMS norm on each head of Q and K
    post_norms: bool = False  # and on what attention and the MLP add to the residual
    norm_offset: float = 0  # what a checkpoint's norm weights lack
    mlp_norm: str = "ffn_norm"  # the names of two tensors
    final_norm: str = "output_norm"

    fused: bool = False  # attn_qkv is Q, K and V, and ffn_up is the gate and then up
    soft_caps: bool = False  # tanh bounds the scores and the logits
    qkv_bias: bool = False
    gated: bool = True
    gelu: bool = False  # otherwise SiLU
    scaled_embedding: bool = False  # by the square root of the width
    scales: tuple[str, ...] = ()  # those of `SCALES` that it has


_BIASES = {"attention_bias": False, "mlp_bias": False}
_MISTRAL = {"max_position_embeddings": 131072, "sliding_window": 4096}
_QWEN = {
    "max_position_embeddings": 32768,
    "max_window_layers": 28,
    "sliding_window": 4096,
    "use_sliding_window": False,
}
_GEMMA3 = {
    "head_dim": 256,
    "max_position_embeddings": 131072,
    "query_pre_attn_scalar": 256,
    "rope_theta": 1e6,
    "sliding_window": 4096,
    "sliding_window_pattern": 6,
    "tie_word_embeddings": True,
}
_SMOLLM3 = _BIASES | {
    "max_position_embeddings": 32768,
    "rope_theta": 2e6,
    "sliding_window": None,
    "tie_word_embeddings": True,
    "use_sliding_window": False,
}
_LFM2 = {
    "block_auto_adjust_ff_dim": True,
    "block_ffn_dim_multiplier": 1.0,
    "block_multiple_of": 256,
    "conv_L_cache": 3,
    "max_position_embeddings": 128000,
    "norm_eps": 1e-5,
    "num_key_value_heads": 8,
    "rope_theta": 1e6,
    "tie_word_embeddings": True,
}
_QWEN35 = {
    "full_attention_interval": 4,
    "head_dim": 256,
    "linear_conv_kernel_dim": 4,
    "linear_key_head_dim": 128,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 32,
    "linear_value_head_dim": 128,
    "max_position_embeddings": 32768,
    "num_key_value_heads": 4,
    "partial_rotary_factor": 0.25,
}
_GEMMA2 = {
    "attn_logit_softcapping": 50.0,
    "final_logit_softcapping": 30.0,
    "head_dim": 256,
    "max_position_embeddings": 8192,
    "num_key_value_heads": 4,
    "query_pre_attn_scalar": 256,
    "sliding_window": 4096,
    "tie_word_embeddings": True,
}
_PHI3 = {
    "max_position_embeddings": 4096,
    "original_max_position_embeddings": 4096,
    "rms_norm_eps": 1e-5,
    "sliding_window": None,
}

FAMILIES = {
    "llama": Family({"llama": _BIASES, "mistral": _MISTRAL}),
    "qwen2": Family({"qwen2": _QWEN}, rope_halves=True, qkv_bias=True),
    "qwen3": Family({"qwen3": _QWEN | {"head_dim": 128}}, rope_halves=True, head_norms=True),
    "gpt2": Family({"gpt2": {}}, rope=False, layer_norm=True, gated=False, gelu=True),
    "gemma3": Family(
        {"gemma3_text": _GEMMA3},
        rope_halves=True,
        no_window_every=6,
        window_rope_base=10000.0,
        head_norms=True,
        post_norms=True,
        norm_offset=1,
        gelu=True,
        scaled_embedding=True,
        scales=("attention.scale",),
    ),
    "smollm3": Family({"smollm3": _SMOLLM3}, no_rope_every=4),
    "granite": Family({"granite": _BIASES}, scales=tuple(SCALES)),
    "lfm2": Family(
        {"lfm2": _LFM2},
        rope_halves=True,
        state_layers="convolution",
        head_norms=True,
        final_norm="token_embd_norm",
    ),
    "qwen35": Family(
        {"qwen3_5": _QWEN35, "qwen3_5_text": _QWEN35},
        rope_halves=True,
        partial_rope=True,
        state_layers="delta_net",
        attention_gate=True,
        head_norms=True,
        norm_offset=1,
        mlp_norm="post_attention_norm",
    ),
    "gemma2": Family(
        {"gemma2": _GEMMA2},
        rope_halves=True,
        no_window_every=2,
        post_norms=True,
        norm_offset=1,
        soft_caps=True,
        gelu=True,
        scaled_embedding=True,
        scales=("attention.scale",),
    ),
    "phi3": Family(
        {"phi3": _PHI3}, rope_halves=True, partial_rope=True, long_rope=True, fused=True
    ),
}


def all_but_every(period: int, layers: int) -> list[bool]:
    """A flag for each layer: off in each `period`-th, or with 0 in none."""
    return [not period or (layer + 1) % period != 0 for layer in range(layers)]
