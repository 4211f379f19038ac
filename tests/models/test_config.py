"""Each field of a config.json is honoured, harmless, or named in a refusal or a notice."""

import json

import pytest

from support import needs, shapes
from zynqlm_tools.convert.families import describe
from zynqlm_tools.errors import ZynqlmError

SHAPE = {
    "vocab_size": 100,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
}
FULL, SLIDING = "full_attention", "sliding_attention"
WINDOW = {"use_sliding_window": True, "sliding_window": 9, "layer_types": [SLIDING, FULL]}
LINEAR = {"rope_type": "linear", "factor": 2}
PHI4_MINI = {  # what its config.json has beyond a shape
    "auto_map": {"AutoModelForCausalLM": "modeling_phi3.Phi3ForCausalLM"},
    **{"attention_bias": False, "lm_head_bias": False, "mlp_bias": False, "embd_pdrop": 0.0},
    **{"full_attn_mod": 1, "interpolate_factor": 1, "partial_rotary_factor": 0.75},
    **{"max_position_embeddings": 131072, "sliding_window": 262144, **shapes.long_rope(12, 4096)},
}


def described(model_type, values):
    return describe(SHAPE | {"model_type": model_type} | values)


@pytest.mark.parametrize(
    ("model_type", "values", "keys"),
    [
        ("qwen3", {"rope_parameters": {FULL: {"rope_theta": 77}}}, {"rope.freq_base": 77}),
        (
            "qwen3",
            WINDOW | {"rope_parameters": {FULL: {"rope_theta": 77}, SLIDING: {"rope_theta": 5}}},
            {"rope.freq_base": 77, "rope.freq_base_swa": 5, "attention.sliding_window_pattern": 2},
        ),
        ("mistral", {}, {"attention.sliding_window": 4096, "context_length": 131072}),
        ("qwen2", {}, {"context_length": 32768}),
        ("gemma3_text", {}, {"rope.freq_base": 1e6, "rope.freq_base_swa": 1e4}),
        ("smollm3", {}, {"rope.freq_base": 2e6}),
        ("granite", {}, {"attention.scale": 1, "logit_scale": 1}),
        (
            "lfm2",
            {"full_attn_idxs": [1]},
            {"attention.head_count_kv": [0, 2], "rope.freq_base": 1e6},
        ),
        ("lfm2", {"block_ff_dim": 6656}, {"feed_forward_length": 4608}),
        ("qwen3_5_text", {}, {"rope.dimension_count": 64, "ssm.inner_size": 4096}),
        ("gemma2", {}, {"attention.sliding_window": 4096, "attn_logit_softcapping": 50}),
        ("phi3", {}, {"rope.scaling.original_context_length": 4096, "rope.freq_base": 1e4}),
    ],
    ids=str,
)
def test_keys_are_what_transformers_would_use(model_type, values, keys):
    assert keys.items() <= described(model_type, values).keys.items()


@pytest.mark.parametrize(
    ("model_type", "values", "words"),
    [
        ("gemma3_text", {"final_logit_softcapping": 30}, "final_logit_softcapping = 30"),
        ("gemma3_text", {"attn_logit_softcapping": 50}, "attn_logit_softcapping = 50"),
        ("gemma3_text", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("gemma3_text", {"hidden_activation": "gelu"}, "hidden_activation = 'gelu'"),
        ("gemma3_text", {"rope_parameters": {SLIDING: LINEAR}}, "scaling of their own"),
        ("gemma3_text", {"rope_parameters": {"rope_theta": 5}}, "'rope_theta' in rope_parameters"),
        ("llama", {"is_causal": False}, "is_causal"),
        ("llama", {"layer_types": [SLIDING, FULL]}, "no sliding_window"),
        ("llama", {"rope_parameters": {FULL: {"rope_type": "yarn"}}}, "'yarn'"),
        ("llama", {"rope_parameters": {FULL: 3}}, "Make them an object"),
        ("qwen2", {"layer_types": ["linear_attention", FULL]}, "linear_attention"),
        ("qwen2", WINDOW | {"layer_types": [FULL]}, "each of 2 layers"),
        ("qwen2", WINDOW | {"sliding_window": "9"}, "sliding_window = '9'"),
        ("qwen3", {"attention_bias": True}, "attention_bias"),
        ("smollm3", {"no_rope_layers": "1,0"}, "no_rope_layers"),
        ("granite", {"logits_scaling": 0}, "logits_scaling = 0"),
        ("granitemoehybrid", {"layer_types": ["mamba", "attention"]}, "Mamba layers"),
        ("granitemoehybrid", {"layer_types": 2 * ["attention"]}, "num_local_experts = 8"),
        ("lfm2", {"conv_bias": True}, "conv_bias = true"),
        ("lfm2", {"layer_types": ["conv", SLIDING]}, "layer_types"),
        ("lfm2", {"full_attn_idxs": "1"}, "full_attn_idxs"),
        ("lfm2_moe", {}, "'lfm2_moe'"),
        ("qwen3_5", {}, "lacks text_config"),
        ("qwen3_5", {"text_config": SHAPE, "quantization_config": {"bits": 4}}, "quantized"),
        ("qwen3_5_text", {"attn_output_gate": False}, "attn_output_gate = false"),
        ("qwen3_5_text", {"linear_value_head_dim": 64}, "linear_value_head_dim = 64"),
        ("qwen3_5_text", {"linear_num_value_heads": 24}, "must divide"),
        ("qwen3_5_text", {"rms_norm_eps": 1e-5}, "rms_norm_eps"),
        ("qwen3_5_text", {"partial_rotary_factor": 0.1}, "whole pairs"),
        ("qwen3_5_text", {"rope_parameters": {"mrope_section": [32]}}, "mrope_section"),
        ("qwen3_5_text", {"rope_scaling": {"rope_type": "yarn"}}, "'yarn'"),
        ("qwen3", {"partial_rotary_factor": 0.5}, "partial_rotary_factor = 0.5"),
        ("llama", shapes.long_rope(16, 512), "'longrope'"),
        ("phi3", shapes.long_rope(15, 512), "16 positive numbers"),
        ("phi3", {"interpolate_factor": 2}, "interpolate_factor = 2"),
    ],
    ids=str,
)
def test_other_arithmetic_is_refused_by_name(model_type, values, words):
    with pytest.raises(ZynqlmError, match=words):
        described(model_type, values)


@pytest.mark.parametrize(
    ("model_type", "values", "words"),
    [
        ("llama", {"sliding_window": 9}, "no use for config.json's sliding_window = 9"),
        ("llama", {"scale_emb": 12}, "scale_emb = 12"),
        ("llama", {"\x1b[2J": "\x07"}, r"\x1b[2J = '\x07'"),
        ("llama", {"rope_scaling": LINEAR | {"mscale": 3}}, "mscale = 3"),
        ("llama", {"auto_map": {"AutoModel": "own.Model"}}, "code of its own"),
        ("qwen2", WINDOW, "llama.cpp would ignore this model's sliding window"),
        ("smollm3", {"no_rope_layers": [0, 1]}, "llama.cpp"),
        ("gemma3_text", {"query_pre_attn_scalar": 9}, "query_pre_attn_scalar of 9"),
        ("gemma2", {"final_logit_softcapping": None}, "llama.cpp can't run"),
        ("phi3", {"sliding_window": 2047}, "llama.cpp would ignore this model's sliding window"),
        ("qwen3_5", {"text_config": SHAPE | {"mtp_num_hidden_layers": 1}}, "multi-token head"),
        ("qwen3_5", {"text_config": SHAPE, "vision_config": {"depth": 1}}, "vision encoder"),
        ("phi3", PHI4_MINI, "converted as transformers' own phi3"),
    ],
    ids=str,
)
def test_what_is_not_followed_is_named(model_type, values, words):
    (notice,) = described(model_type, values).notices
    assert words in notice


@pytest.mark.parametrize(
    "name",
    [
        "gemma-3/config-1b.derived.json",
        "llama-3.2/config-3B.json",
        "minimind-2/config.json",
        "qwen2.5-0.5b-instruct/config.json",
        "qwen3-1.7b/config.json",
        "tinyllama-v1.1/config.json",
    ],
)
def test_a_published_config_gets_no_notice(name):
    folder, file = name.split("/")
    assert describe(json.loads((needs.public_data(folder) / file).read_text())).notices == []
