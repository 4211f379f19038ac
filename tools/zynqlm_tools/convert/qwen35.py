"""Qwen3.5: the text model within a multimodal checkpoint, and its gated DeltaNet layers."""

from dataclasses import replace
from typing import Any

from zynqlm_tools.convert.architecture import StateLayers, Tensor, Tiling
from zynqlm_tools.convert.config import Config
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.families import WITHOUT_MULTI_TOKEN_HEAD, all_but_every

LEFT_OUT = ("visual.", "mtp.")
_MULTIMODAL = "qwen3_5"
_DELTA_NET, _ATTENTION = "linear_attention", "full_attention"


def text_config(values: dict[str, Any]) -> dict[str, Any]:
    """A config.json with its text model's settings on top. Any other model's is returned as is."""
    if values.get("model_type") != _MULTIMODAL:
        return values
    if not isinstance(text := values.get("text_config"), dict):
        raise Config(values, {}).bad("text_config", "an object with the text model's settings")
    # transformers reads the tie from one place or the other, by the class that it loads.
    tied = text.get("tie_word_embeddings") or values.get("tie_word_embeddings", False)
    outer = {
        key: value
        for key, value in values.items()
        if key in ("auto_map", "vision_config")
        or key.endswith(("_token_id", "quantization_config"))
    }
    return outer | text | {"model_type": _MULTIMODAL, "tie_word_embeddings": tied}


def state_layers(config: Config, keys: dict[str, Any]) -> StateLayers:
    config.require("attn_output_gate", True)
    config.require("output_gate_type", "swish", "silu")
    # transformers has this epsilon for Q and K whatever the norms have, and a GGUF has only one.
    config.require("rms_norm_eps", 1e-6)
    config.ignore("mamba_ssm_dtype", "mtp_use_dedicated_embeddings")
    if config.get("vision_config"):
        config.notices.append("the vision encoder is left out: the model takes only text")
    if config.get("mtp_num_hidden_layers"):
        config.notices.append(WITHOUT_MULTI_TOKEN_HEAD)

    layers, period = keys["block_count"], config.count("full_attention_interval")
    flags = all_but_every(period, layers)
    if kinds := config.for_each_layer("layer_types", layers, _DELTA_NET, _ATTENTION):
        flags = [kind == _DELTA_NET for kind in kinds]
        period = [*flags, False].index(False) + 1  # all that an older llama.cpp reads

    key_heads, heads = config.count("linear_num_key_heads"), config.count("linear_num_value_heads")
    size, length = config.count("linear_key_head_dim"), config.count("linear_conv_kernel_dim")
    config.require("linear_value_head_dim", size)
    if heads % key_heads:
        raise ZynqlmError(
            f"config.json's linear_num_key_heads, {key_heads}, must divide "
            f"linear_num_value_heads, {heads}. Correct it."
        )
    own = {
        "attention.recurrent_layers": flags,
        "full_attention_interval": period,
        "ssm.conv_kernel": length,
        "ssm.state_size": size,
        "ssm.group_count": key_heads,
        "ssm.time_step_rank": heads,
        "ssm.inner_size": heads * size,
    }
    return StateLayers(
        flags, own, _tensors(keys["embedding_length"], key_heads, heads, size, length)
    )


def _tensors(width: int, key_heads: int, heads: int, size: int, length: int) -> list[Tensor]:
    values, channels = heads * size, (2 * key_heads + heads) * size
    rows = Tiling(key_heads, heads, size)
    each_head, columns = replace(rows, size=1), replace(rows, axis=1)
    tensors = [
        Tensor("attn_qkv.weight", "in_proj_qkv.weight", (channels, width), tiling=rows),
        Tensor("attn_gate.weight", "in_proj_z.weight", (values, width), tiling=rows),
        Tensor("ssm_conv1d.weight", "conv1d.weight", (channels, length), tiling=rows, taps=True),
        Tensor("ssm_beta.weight", "in_proj_b.weight", (heads, width), tiling=each_head),
        Tensor("ssm_alpha.weight", "in_proj_a.weight", (heads, width), tiling=each_head),
        Tensor("ssm_dt.bias", "dt_bias", (heads,), tiling=each_head),
        Tensor("ssm_a", "A_log", (heads,), tiling=each_head, logarithm=True),
        Tensor("ssm_norm.weight", "norm.weight", (size,)),  # the one norm without an offset
        Tensor("ssm_out.weight", "out_proj.weight", (width, values), tiling=columns),
    ]
    return [replace(tensor, source=f"linear_attn.{tensor.source}") for tensor in tensors]
