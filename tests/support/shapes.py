"""The config.json of published models, as far as their shapes and their arithmetic go."""

import numpy as np

_KEYS = (
    *("num_hidden_layers", "hidden_size", "intermediate_size"),
    *("num_attention_heads", "num_key_value_heads", "head_dim", "vocab_size"),
)


def _config(model_type, shape, context, **more):
    usual = {"model_type": model_type, "max_position_embeddings": context}
    return usual | dict(zip(_KEYS, shape, strict=True)) | {"tie_word_embeddings": True} | more


def _lfm2(shape, with_attention=(2, 5, 8, 10, 12, 14), **more):
    """The MLP's width is two thirds of the stated one, unless that is switched off."""
    kinds = ["full_attention" if n in with_attention else "conv" for n in range(shape[0])]
    return _config("lfm2", shape, 128000, **lfm2_settings(kinds) | more)


def lfm2_settings(layer_types):
    return {
        "layer_types": layer_types,
        "conv_L_cache": 3,
        "norm_eps": 1e-5,
        "rope_theta": 1e6,
        "block_auto_adjust_ff_dim": True,
        "block_ffn_dim_multiplier": 1.0,
        "block_multiple_of": 256,
    }


def _qwen35(width, hidden):
    rope = {"rope_type": "default", "rope_theta": 1e7, "partial_rotary_factor": 0.25}
    return _config(
        "qwen3_5_text",
        (24, width, hidden, 8, 2, 256, 248320),
        262144,
        layer_types=6 * [*3 * ["linear_attention"], "full_attention"],
        rope_parameters=rope | {"mrope_section": [11, 11, 10], "mrope_interleaved": True},
        **delta_net_settings(16, 16, 128),
    )


def delta_net_settings(key_heads, heads, size):
    return {
        "linear_num_key_heads": key_heads,
        "linear_num_value_heads": heads,
        "linear_key_head_dim": size,
        "linear_value_head_dim": size,
        "linear_conv_kernel_dim": 4,
        "rms_norm_eps": 1e-6,
    }


def multimodal(text):
    """A Qwen3.5 as it is published: with a vision encoder and a multi-token head."""
    return {
        "model_type": "qwen3_5",
        "text_config": text | {"mtp_num_hidden_layers": 1},
        "vision_config": {"depth": 1},
        "tie_word_embeddings": text["tie_word_embeddings"],
    }


def long_rope(pairs, trained):
    """The factors are made up, in the range of Phi-3.5's."""
    short, long = (np.geomspace(1, most, pairs).round(4).tolist() for most in (2.8, 48))
    scaling = {"type": "longrope", "short_factor": short, "long_factor": long}
    return {"rope_scaling": scaling, "original_max_position_embeddings": trained}


_PHI = {"rms_norm_eps": 1e-5, "rope_theta": 1e4, "pad_token_id": None}
_LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
}


def llama3_rope(trained):
    return {"rope_scaling": _LLAMA3_ROPE | {"original_max_position_embeddings": trained}}


CONFIGS = {
    "minimind": _config(
        "llama", (8, 512, 1408, 8, 2, 64, 6400), 32768, rms_norm_eps=1e-5, rope_theta=1e6
    ),
    "llama3.2-1b": _config(
        "llama",
        (16, 2048, 8192, 32, 8, 64, 128256),
        131072,
        rms_norm_eps=1e-5,
        rope_theta=5e5,
        **llama3_rope(8192),
    ),
    "qwen3-4b": _config("qwen3", (36, 2560, 9728, 32, 8, 128, 151936), 40960, rope_theta=1e6),
    "lfm2.5-350m": _lfm2((16, 1024, 6656, 16, 8, 64, 65536)),
    "lfm2.5-1.2b": _lfm2((16, 2048, 12288, 32, 8, 64, 65536)),
    "lfm2.5-2.6b": _lfm2(
        (30, 2048, 10752, 32, 8, 64, 128000),
        (2, 5, 9, 13, 17, 21, 24, 27),
        block_auto_adjust_ff_dim=False,
        rope_theta=1e7,
    ),
    "qwen3.5-0.8b": _qwen35(1024, 3584),
    "qwen3.5-2b": _qwen35(2048, 6144),
    "gemma2-2b": _config(
        "gemma2",
        (26, 2304, 9216, 8, 4, 256, 256000),
        8192,
        rms_norm_eps=1e-6,
        sliding_window=4096,
        attn_logit_softcapping=50.0,
        final_logit_softcapping=30.0,
    ),
    "phi3-mini": _config(
        "phi3",
        (32, 3072, 8192, 32, 32, 96, 32064),
        4096,
        original_max_position_embeddings=4096,
        sliding_window=2047,
        tie_word_embeddings=False,
        **_PHI,
    ),
    "phi4-mini": _config(
        "phi3",
        (32, 3072, 8192, 24, 8, 128, 200064),
        131072,
        partial_rotary_factor=0.75,
        sliding_window=262144,
        **_PHI | long_rope(48, 4096),
    ),
}
