"""Hugging Face folders of every family with random weights, made without torch."""

import json
import zlib

import numpy as np
from safetensors.numpy import save_file

from support import needs, shapes, vocabularies
from zynqlm_tools.convert import qwen35
from zynqlm_tools.convert.families import describe

FAMILIES = (
    "llama",
    "qwen2",
    "qwen3",
    "gpt2",
    "llama3",
    "minimind",
)  # each has its own byte-level BPE
# The other families, and the kind of vocabulary that each has.
_VOCABULARIES = {
    "gemma3": "gemma3",
    "smollm3": "llama3",
    "granite": "granite",
    "lfm2": "lfm2",
    "qwen35": "qwen35",
    "qwen35-grouped": "qwen35",  # two value heads for each key head
    "gemma2": "gemma3",
    "phi3": "phi3",
    "phi4": "gpt-4o",  # a phi3 with LongRoPE on a part of each head
}
EVERY_FAMILY = (*FAMILIES, *_VOCABULARIES)
HYBRIDS = ("lfm2", "qwen35", "qwen35-grouped")
# real shape: its family
SHAPES = {
    "qwen2.5-0.5b": "qwen2",
    "qwen3-0.6b": "qwen3",
    "llama3.2-1b": "llama3",
    "minimind": "minimind",
    "lfm2.5-350m": "lfm2",
    "qwen3.5-0.8b": "qwen35",
}
LARGE_SHAPES = {  # too slow for `make test`, even with one layer
    "lfm2.5-1.2b": "lfm2",
    "lfm2.5-2.6b": "lfm2",
    "qwen3.5-2b": "qwen35",
    "gemma2-2b": "gemma2",
    "phi3-mini": "phi3",
    "phi4-mini": "phi4",
    "qwen3-4b": "qwen3",
}
K_BIAS = 130.0

_FEW_TOKENS = 2048
_QWEN_DATA = {"qwen2.5-0.5b": "qwen2.5-0.5b-instruct", "qwen3-0.6b": "qwen3-0.6b"}
_QWEN_SAMPLING = {
    "qwen2": {"temperature": 0.7, "top_k": 20, "top_p": 0.8, "repetition_penalty": 1.1},
    "qwen3": {"temperature": 0.6, "top_k": 20, "top_p": 0.95},
}
# What a family's config has beyond Llama's. Two layers and a short text show each difference.
_DIFFERENCES = {
    "qwen2": {"model_type": "qwen2", "rms_norm_eps": 1e-6},
    "qwen3": {"model_type": "qwen3", "rms_norm_eps": 1e-6},
    "gemma3": {"model_type": "gemma3_text", "sliding_window": 40, "sliding_window_pattern": 2},
    "smollm3": {"model_type": "smollm3", "no_rope_layer_interval": 2, "pad_token_id": None},
    "granite": {
        "model_type": "granite",
        "embedding_multiplier": 12.0,
        "attention_multiplier": 0.05,
        "residual_multiplier": 0.6,
        "logits_scaling": 3.0,
    },
    "gemma2": {
        "model_type": "gemma2",
        "sliding_window": 40,
        "attn_logit_softcapping": 5.0,
        "final_logit_softcapping": 6.0,
    },
    "phi3": {"model_type": "phi3", "pad_token_id": None, "original_max_position_embeddings": 512},
    "phi4": {"model_type": "phi3", "pad_token_id": None, "partial_rotary_factor": 0.75},
}
_HEAD_SIZES = {"qwen3": 128, "gemma3": 256, "gemma2": 128, "qwen35": 128, "qwen35-grouped": 128}


def _config(family, rows, *, layers, width, heads, kv_heads, head_size, hidden, context, tied):
    common = {"vocab_size": rows, "tie_word_embeddings": tied}
    if family == "gpt2":
        return common | {
            "model_type": "gpt2",
            "n_layer": layers,
            "n_embd": width,
            "n_head": heads,
            "n_inner": hidden,
            "n_positions": context,
        }
    config = common | {
        "model_type": "llama",
        "num_hidden_layers": layers,
        "hidden_size": width,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "head_dim": head_size or _HEAD_SIZES.get(family, width // heads),
        "intermediate_size": hidden,
        "max_position_embeddings": context,
        "rms_norm_eps": 1e-5,
        "rope_theta": {"llama": 1e5, "llama3": 5e5}.get(family, 1e6),
    }
    if family == "llama3":
        trained = min(8192, context // 8)  # short, so that the scaling shows in a short text
        config |= shapes.llama3_rope(trained)
    elif family == "gemma2":
        config["query_pre_attn_scalar"] = config["head_dim"]
    elif family == "phi4":  # the short factors serve a bundle's usual context
        config |= shapes.long_rope(3 * config["head_dim"] // 8, trained=4 * context)
        config["max_position_embeddings"] = 32 * context
    elif family in HYBRIDS:
        config = _hybrid(family, config)
    return config | _DIFFERENCES.get(family, {})


def _hybrid(family, config):
    """Each third layer has attention, or the last of fewer."""
    layers = config["num_hidden_layers"]
    period = min(3, layers)
    if family == "lfm2":
        kinds = ["conv" if (n + 1) % period else "full_attention" for n in range(layers)]
        del config["rms_norm_eps"]
        own = {"model_type": "lfm2", "block_auto_adjust_ff_dim": False}
        return config | shapes.lfm2_settings(kinds) | own
    key_heads = config["num_attention_heads"]
    heads = 2 * key_heads if family == "qwen35-grouped" else key_heads
    size = 32 * max(1, config["hidden_size"] // heads // 32)
    own = {"model_type": "qwen3_5_text", "full_attention_interval": period}
    return config | shapes.delta_net_settings(key_heads, heads, size) | own


def _write_generation(folder, family, stops):
    generation = {"eos_token_id": stops}
    if family in _QWEN_SAMPLING:
        generation |= {"do_sample": True} | _QWEN_SAMPLING[family]
    (folder / "generation_config.json").write_text(json.dumps(generation))


def write_tiny_settings(
    folder, family, *, padding=None, config=None, tied=True, multimodal=False, **shape
):
    """Everything but the weights. `config` is added to the text model's config."""
    tokens, stops = vocabularies.write_small(folder, _VOCABULARIES.get(family, family))
    _write_generation(folder, family, stops)
    if padding is None:
        padding = 21 if family.startswith("qwen") else 0
    defaults = {
        "layers": 4 if family in HYBRIDS else 2,
        "width": 256,
        "heads": 4,
        "hidden": 512,
        "context": 512,
    }
    shape = defaults | {"head_size": None} | shape
    shape.setdefault("kv_heads", shape["heads"] // 2 if shape["heads"] % 2 == 0 else 1)
    written = _config(family, tokens + padding, tied=tied, **shape) | (config or {})
    if multimodal:
        written = shapes.multimodal(written)
    (folder / "config.json").write_text(json.dumps(written))
    return written


def write_shaped_settings(folder, name, layers=None, few_tokens=False):
    """Everything but the weights, in the shape of a published model or with `few_tokens`.
    If a hybrid's first `layers` have no attention, one more has."""
    family = (SHAPES | LARGE_SHAPES)[name]
    if name in _QWEN_DATA:
        data = needs.public_data(_QWEN_DATA[name])
        config = json.loads((data / "config.json").read_text())
        if few_tokens:
            stops = vocabularies.write_small(folder, family)[1]
            config |= {"bos_token_id": None, "eos_token_id": stops[0]}
        else:
            vocabularies.write_qwen(folder, data)
            stops = [151645, 151643]
        _write_generation(folder, family, stops)
    else:
        stops = vocabularies.write_small(folder, _VOCABULARIES.get(family, family))[1]
        _write_generation(folder, family, stops)
        config = dict(shapes.CONFIGS[name])
    if few_tokens:
        config["vocab_size"] = _FEW_TOKENS
    config["num_hidden_layers"] = layers or config["num_hidden_layers"]
    if family in HYBRIDS:
        kinds = config["layer_types"][:layers]
        kinds += [] if "full_attention" in kinds else ["full_attention"]
        config |= {"layer_types": kinds, "num_hidden_layers": len(kinds)}
    if family == "qwen35":
        config = shapes.multimodal(config)
    (folder / "config.json").write_text(json.dumps(config))
    return config


def generator(tensor, seed):
    return np.random.default_rng([seed, zlib.crc32(tensor.name.encode())])


def spread(tensor):
    """A matrix's standard deviation, which keeps activations and logits at a few units."""
    return (1.5 if "embd" in tensor.name else 1.0) / np.sqrt(tensor.shape[1])


def random_values(architecture, tensor, seed):
    """One tensor, in the checkpoint's own shape. Nothing is near its harmless value."""
    random, shape = generator(tensor, seed), tensor.source_shape
    if tensor.name.endswith("norm.weight"):
        signs = random.choice([-1, 1], shape, p=[0.1, 0.9])
        return (
            signs * np.exp(random.uniform(np.log(0.2), np.log(3), shape)) - tensor.offset
        ).astype(np.float32)
    if tensor.name.endswith((".ssm_a", ".ssm_dt.bias")):
        # Over the range of DeltaNet's initial values: the first head remembers for thousands of
        # tokens, and the last for one or two.
        ends = (0.1, 16) if tensor.logarithm else (2e-3, 0.1)
        return (np.log(np.geomspace(*ends, *shape)) + random.normal(0, 0.1, shape)).astype("f4")
    values = random.standard_normal(shape, np.float32)
    values *= 0.5 if len(shape) == 1 else spread(tensor)
    if architecture.name == "qwen2" and tensor.name.endswith("attn_k.bias"):
        size = architecture.keys["attention.key_length"]
        values[size // 4 :: size], values[size - 1 :: size] = K_BIAS, -K_BIAS
    return values


def _beside_the_text_model(config, dtype):
    """One tensor of a vision encoder, and a whole multi-token head: a layer with attention."""
    text = qwen35.text_config(config) | {"model_type": "qwen3_5_text"}
    head = describe(text | {"num_hidden_layers": 1, "layer_types": ["full_attention"]})
    width = text["hidden_size"]
    sizes = {f"mtp.{tensor.source}": tensor.source_shape for tensor in head.body}
    sizes |= {f"mtp.pre_fc_norm_{part}.weight": (width,) for part in ("embedding", "hidden")}
    sizes |= {"mtp.fc.weight": (width, 2 * width), "model.visual.pos_embed.weight": (4, 8)}
    return {name: np.full(shape, 0.01, dtype) for name, shape in sizes.items()}


def write_weights(folder, config, seed=0, dtype=np.float32):
    architecture = describe(config)
    wrapper = "transformer." if architecture.name == "gpt2" else "model."
    tensors = {}
    if "text_config" in config:
        wrapper, tensors = "model.language_model.", _beside_the_text_model(config, dtype)
    for tensor in architecture.tensors:
        if tensor.source:
            # Two halves of one source name it twice, and the later one's values stay.
            name = tensor.source if tensor == architecture.head else wrapper + tensor.source
            tensors[name] = random_values(architecture, tensor, seed).astype(dtype, copy=False)
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
