"""What each family's config.json means: its GGUF keys and the tensors that it must have."""

from dataclasses import replace
from typing import Any

from zynqlm_tools.convert import granite4, lfm2, qwen35
from zynqlm_tools.convert.architecture import Architecture, StateLayers, Tensor, in_layer, module
from zynqlm_tools.convert.config import Config
from zynqlm_tools.convert.positions import position_keys
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.families import FAMILIES, SCALES, Family
from zynqlm_tools.gguf_header import quoted

_MOST_LAYERS = 512  # llama.cpp's limit
_MOST_TOKENS = 1 << 22
_MODEL_CLASSES = ("AutoModel", "AutoModelForCausalLM")
_GPT2_NAMES = {  # transformers lets the usual names override GPT-2's own
    "hidden_size": "n_embd",
    "max_position_embeddings": "n_positions",
    "num_attention_heads": "n_head",
    "num_hidden_layers": "n_layer",
}
_TANH_GELUS = ("gelu_new", "gelu_pytorch_tanh", "gelu_fast")
_SOFT_CAPS = ("attn_logit_softcapping", "final_logit_softcapping")
# Phi-4-mini names code of its own, and has these fields for it. With these values they do nothing.
_PHI_NEUTRAL = {
    "full_attn_mod": 1,
    "interpolate_factor": 1,
    "lm_head_bias": False,
    "mlp_bias": False,
}
_STATE_LAYERS = {"convolution": lfm2.state_layers, "delta_net": qwen35.state_layers}
_ARCHITECTURES = {kind: name for name, family in FAMILIES.items() for kind in family.model_types}


def describe(values: dict[str, Any]) -> Architecture:
    """The architecture that a config.json states, or a refusal by name."""
    values = qwen35.text_config(values)
    model_type = values.get("model_type")
    if model_type == granite4.MODEL_TYPE:
        architecture = describe(granite4.as_granite(values))
        architecture.body = list(map(_from_shared_mlp, architecture.body))
        return architecture
    if not isinstance(model_type, str) or model_type not in _ARCHITECTURES:
        raise ZynqlmError(
            f"The architecture {quoted(model_type)} (model_type in config.json) is not supported. "
            f"Use one of {', '.join([*_ARCHITECTURES, granite4.MODEL_TYPE])}."
        )
    if values.get("quantization_config"):
        raise ZynqlmError(
            "This checkpoint is already quantized (config.json has a quantization_config). "
            "Convert the original BF16, F16 or F32 model."
        )
    name = _ARCHITECTURES[model_type]
    family = FAMILIES[name]
    if not family.rope:
        renamed = {own: values[usual] for usual, own in _GPT2_NAMES.items() if usual in values}
        values = {key: value for key, value in values.items() if key not in _GPT2_NAMES} | renamed
    config = Config(values, family.model_types[model_type])
    config.require("transformers_weights", None)  # another file than model.safetensors
    config.require("is_causal", True)
    config.require("use_bidirectional_attention", False)
    architecture = _rotary(name, family, config) if family.rope else _gpt2(config)
    if name == "lfm2":
        architecture.body = list(map(lfm2.with_own_names, architecture.body))
    elif name == "qwen35":
        architecture.left_out = qwen35.LEFT_OUT
    elif name == "phi3":
        for key, neutral in _PHI_NEUTRAL.items():
            config.require(key, neutral)
    _account_for_the_rest(config, model_type)
    architecture.notices = config.notices
    return architecture


def _account_for_the_rest(config: Config, model_type: str) -> None:
    """transformers' own classes ignore a field that they don't know. A model's own code may not."""
    classes = config.get("auto_map")
    has_own_code = isinstance(classes, dict) and any(name in classes for name in _MODEL_CLASSES)
    unread = ", ".join([*config.unread(even_off=has_own_code), *config.unread_inside][:20])
    if has_own_code and unread:
        raise ZynqlmError(
            f"config.json names model code of its own (auto_map), which is never run here, and has "
            f"{unread}, which only that code can read. If the model is a plain {model_type} even "
            "so, remove auto_map in a local copy."
        )
    if has_own_code:
        config.notices.append(
            f"config.json names code of its own (auto_map), which is not run: the model is "
            f"converted as transformers' own {model_type}"
        )
    elif unread:
        config.notices.append(f"a {model_type} model has no use for config.json's {unread}")


def _from_shared_mlp(tensor: Tensor) -> Tensor:
    """Granite 4 names its MLP otherwise, and holds gate and up as one matrix."""
    layer, _, part = tensor.source.removesuffix("_proj.weight").partition(".mlp.")
    if part == "down":
        return replace(tensor, source=f"{layer}.shared_mlp.output_linear.weight")
    if part in ("gate", "up"):
        source = f"{layer}.shared_mlp.input_linear.weight"
        return replace(tensor, source=source, half=int(part == "up"))
    return tensor


def _rotary(name: str, family: Family, config: Config) -> Architecture:
    """Llama and its descendants: RMS norms, RoPE, grouped queries and a gated MLP."""
    if family.gelu:
        config.require("hidden_activation", *_TANH_GELUS)
        config.require("hidden_act", *_TANH_GELUS, "gelu")  # a leftover, which nothing reads
    else:
        config.require("hidden_act", "silu", "swish")
    width = config.count("hidden_size")
    hidden = lfm2.mlp_width(config) if name == "lfm2" else config.count("intermediate_size")
    epsilon = config.number("norm_eps" if name == "lfm2" else "rms_norm_eps", 1e-6)
    layers = config.count("num_hidden_layers", most=_MOST_LAYERS)
    heads = config.count("num_attention_heads")
    kv_heads = config.count("num_key_value_heads", heads)
    size = config.count("head_dim", width // heads, most=2**16)
    if heads % kv_heads or size % 2:
        raise ZynqlmError(
            f"config.json has {heads} heads of size {size} on {kv_heads} KV heads. "
            "The KV heads must divide the heads, and RoPE needs an even size. Correct "
            "num_attention_heads, num_key_value_heads or head_dim."
        )
    context = config.count("max_position_embeddings", 2048)
    positions, tables = position_keys(config, family, layers, size, context)
    if name != "llama" and "rope_freqs.weight" in tables:
        raise ZynqlmError(
            f"A {name} GGUF can't say the RoPE scaling 'llama3'. Use a model without it."
        )

    keys: dict[str, Any] = {
        "block_count": layers,
        "context_length": context,
        "embedding_length": width,
        "feed_forward_length": hidden,
        "attention.head_count": heads,
        "attention.head_count_kv": kv_heads,
        "attention.key_length": size,
        "attention.value_length": size,
        "attention.layer_norm_rms_epsilon": epsilon,
        **positions,
        **_scales(family, config, size),
        **_soft_caps(family, config),
    }
    states = StateLayers([False] * layers, {}, [])
    if family.state_layers:
        states = _STATE_LAYERS[family.state_layers](config, keys)
    attention, mlp = _attention(family, config, keys), _mlp(family, config, keys)
    norm = _norm(family, "attn_norm", "input_layernorm", width)
    body = [
        in_layer(layer, tensor)
        for layer, has_state in enumerate(states.flags)
        for tensor in (norm, *(states.tensors if has_state else attention), *mlp)
    ]
    body.append(_norm(family, family.final_norm, "norm", width))
    body += [Tensor(name, "", (len(values),), values=values) for name, values in tables.items()]
    rows = config.count("vocab_size", most=_MOST_TOKENS)
    [embedding] = module("token_embd", "embed_tokens", rows, width)
    tied = config.flag("tie_word_embeddings")
    if name == "lfm2":
        tied = config.flag("tie_embedding", tied)
    return Architecture(name, keys | states.keys, tied, embedding, body)


def _soft_caps(family: Family, config: Config) -> dict[str, float]:
    if not family.soft_caps:
        for key in _SOFT_CAPS:
            config.require(key, None)
        return {}
    if without := [key for key in _SOFT_CAPS if config.is_null(key)]:
        config.notices.append(f"llama.cpp can't run this model, whose {without[0]} is null")
    return {key: 0.0 if key in without else config.number(key) for key in _SOFT_CAPS}


def _scales(family: Family, config: Config, head_size: int) -> dict[str, float]:
    if "query_pre_attn_scalar" not in config.defaults:
        return {key: config.number(SCALES[key], 1.0) for key in family.scales}
    if (divisor := config.number("query_pre_attn_scalar")) == head_size:
        return {}
    config.notices.append(
        f"llama.cpp would ignore this model's query_pre_attn_scalar of {divisor:g}"
    )
    return {"attention.scale": divisor**-0.5}


def _norm(family: Family, name: str, source: str, size: int) -> Tensor:
    return Tensor(f"{name}.weight", f"{source}.weight", (size,), offset=family.norm_offset)


def _attention(family: Family, config: Config, keys: dict[str, Any]) -> list[Tensor]:
    width, size = keys["embedding_length"], keys["attention.key_length"]
    heads, kv_heads = keys["attention.head_count"], keys["attention.head_count_kv"]
    bias = "attention_bias" in config.defaults and config.flag("attention_bias")
    if "attention_bias" not in config.defaults and not family.qkv_bias:
        config.require("attention_bias", False)
    counts = {"q": 2 * heads if family.attention_gate else heads, "k": kv_heads, "v": kv_heads}
    if family.fused:
        counts = {"qkv": sum(counts.values())}
    tensors: list[Tensor] = []
    for part, count in counts.items():
        # transformers always rotates halves, so a GGUF that rotates neighbours has other rows.
        pair = 0 if family.rope_halves or part == "v" else count
        names = f"attn_{part}", f"self_attn.{part}_proj"
        tensors += module(*names, count * size, width, bias=family.qkv_bias or bias, pair=pair)
    for part in "qk" if family.head_norms else "":
        tensors.append(_norm(family, f"attn_{part}_norm", f"self_attn.{part}_norm", size))
    return tensors + module("attn_output", "self_attn.o_proj", width, heads * size, bias=bias)


def _mlp(family: Family, config: Config, keys: dict[str, Any]) -> list[Tensor]:
    """With the norms that follow attention."""
    width, hidden = keys["embedding_length"], keys["feed_forward_length"]
    bias = "mlp_bias" in config.defaults and config.flag("mlp_bias")
    norms = {family.mlp_norm: "post_attention_layernorm"}
    if family.post_norms:
        norms = {
            "post_attention_norm": "post_attention_layernorm",
            "ffn_norm": "pre_feedforward_layernorm",
            "post_ffw_norm": "post_feedforward_layernorm",
        }
    tensors = [_norm(family, name, source, width) for name, source in norms.items()]
    if family.fused:
        tensors += module("ffn_up", "mlp.gate_up_proj", 2 * hidden, width)
    else:
        for part in ("gate", "up"):
            tensors += module(f"ffn_{part}", f"mlp.{part}_proj", hidden, width, bias=bias)
    return tensors + module("ffn_down", "mlp.down_proj", width, hidden, bias=bias)


def _gpt2(config: Config) -> Architecture:
    config.require("activation_function", *_TANH_GELUS)
    config.require("scale_attn_weights", True)
    config.require("scale_attn_by_inverse_layer_idx", False)
    width, context = config.count("n_embd"), config.count("n_positions", 1024)
    layers, hidden = config.count("n_layer", most=_MOST_LAYERS), config.count("n_inner", 4 * width)
    heads = config.count("n_head")
    if width % heads:
        raise ZynqlmError(
            f"config.json's n_head, {heads}, must divide n_embd, {width}. Correct it."
        )

    body = module("position_embd", "wpe", context, width)
    for layer in range(layers):
        for name, source, *shape in (
            ("attn_norm", "ln_1", width),
            ("attn_qkv", "attn.c_attn", 3 * width, width),
            ("attn_output", "attn.c_proj", width, width),
            ("ffn_norm", "ln_2", width),
            ("ffn_up", "mlp.c_fc", hidden, width),
            ("ffn_down", "mlp.c_proj", width, hidden),
        ):
            names = f"blk.{layer}.{name}", f"h.{layer}.{source}"
            body += module(*names, *shape, bias=True, transposed=True)
    body += module("output_norm", "ln_f", width, bias=True)

    keys: dict[str, Any] = {
        "block_count": layers,
        "context_length": context,
        "embedding_length": width,
        "feed_forward_length": hidden,
        "attention.head_count": heads,
        "attention.layer_norm_epsilon": config.number("layer_norm_epsilon", 1e-5),
    }
    [embedding] = module("token_embd", "wte", config.count("vocab_size", most=_MOST_TOKENS), width)
    return Architecture("gpt2", keys, config.flag("tie_word_embeddings", True), embedding, body)
