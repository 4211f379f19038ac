"""A model's shape and settings from its GGUF's keys, checked against what the kernels can do."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from zynqlm_tools import layout
from zynqlm_tools.export.keys import Keys
from zynqlm_tools.export.obstacles import GET_AGAIN
from zynqlm_tools.export.shape import Shape, read_shape
from zynqlm_tools.families import (
    FAMILIES,
    MULTI_TOKEN_LAYERS,
    SCALES,
    WITHOUT_MULTI_TOKEN_HEAD,
    Family,
)
from zynqlm_tools.gguf_header import quoted
from zynqlm_tools.sampling import Sampling, model_flags, read_sampling
from zynqlm_tools.tensor import Tensor

ROPE_SCALINGS = ("none", "linear")

_LIMITS = layout.load("program")
_DEFAULT_ROPE_BASE = 10000.0
_ROPE_GAIN = "rope.scaling.attn_factor"
# What llama.cpp takes for a Gemma 2 without these keys.
_USUAL_CAPS = {"attn_logit_softcapping": 50.0, "final_logit_softcapping": 30.0}
_USUAL_CAPPED_WINDOW = 4096
_LEAST_CAP, _MOST_CAP = 1, 1024  # see zl_soft_cap_fits
_MOST_ROPE_GAIN: int = layout.load("weights_image").ZL_MAX_ROPE_GAIN
_MOST_NAMED = 20
_HADAMARD_KEY = "prism.hadamard.version"  # llama.cpp reads it for every architecture
# Keys that would change the arithmetic, with the values that don't.
_NEUTRAL: dict[str, tuple[object, ...]] = {
    "expert_count": (0,),
    "attention.causal": (True,),
    "attention.max_alibi_bias": (0,),
    "attention.clamp_kqv": (0,),
    _ROPE_GAIN: (1,),
    **dict.fromkeys(_USUAL_CAPS, (0,)),
}


@dataclass(frozen=True)
class Scales:
    """What multiplies each of these. As in a descriptor, 0 stands for the usual value."""

    embedding: float
    scores: float
    residual: float
    logits: float


@dataclass(frozen=True)
class Rope:
    size: int  # the first so many of a head's values turn
    base: float = 0.0
    scale: float = 1.0  # linear scaling divides every position by this
    gain: float = 1.0  # of the values that turn
    short_context: int = 0  # LongRoPE's short factors serve a context of up to this


@dataclass(frozen=True)
class Reach:
    """How one layer sees the earlier positions."""

    window: int  # 0: all of them
    rope: bool
    second_rope: bool  # by `Settings.second_rope_base`, without any scaling


@dataclass(frozen=True)
class Settings:
    architecture: str
    shape: Shape
    epsilon: float
    rope: Rope
    second_rope_base: float
    reaches: list[Reach]
    has_state: list[bool]  # for each layer; its reach then means nothing
    left_out_layers: int  # after the last: a head that guesses further tokens
    scales: Scales
    score_cap: float  # 0: none
    logit_cap: float
    sampling: Sampling
    sampling_flags: int  # ZlModelFlag
    notices: list[str]

    @property
    def family(self) -> Family:
        return FAMILIES[self.architecture]


def read_settings(
    metadata: Mapping[str, Any], tensors: Mapping[str, Tensor], reasons: list[str]
) -> Settings | None:
    """Adds every fault of the keys to `reasons`. Gives None if they leave the shape unknown."""
    architecture = metadata.get("general.architecture")
    if not isinstance(architecture, str) or architecture not in FAMILIES:
        found = "missing" if architecture is None else f"{quoted(architecture)}, not supported"
        reasons.append(f"the architecture is {found}: use one of {', '.join(FAMILIES)}")
        return None
    family = FAMILIES[architecture]
    keys = Keys(metadata, architecture, reasons)
    sized = read_shape(keys, family, tensors)
    epsilon = keys.number(f"attention.layer_norm{'' if family.layer_norm else '_rms'}_epsilon")
    _check_neutral(keys, family)
    if _HADAMARD_KEY in metadata:
        reasons.append(
            f"the matrices are stored rotated ({_HADAMARD_KEY}), and the kernels don't rotate "
            "their inputs to match: use a GGUF without that key"
        )
    if sized is None:
        return None
    shape, has_state = sized
    rope = _read_rope(keys, family, shape) if family.rope else Rope(shape.head_size)
    if shape.heads % shape.kv_heads:
        reasons.append(
            f"{shape.heads} heads don't divide among {shape.kv_heads} KV heads: {GET_AGAIN}"
        )
    if family.rope and shape.head_size % 2:
        reasons.append(f"RoPE turns pairs, but the head size is {shape.head_size}: {GET_AGAIN}")
        return None
    second_base, reaches = _read_reaches(keys, family, len(has_state))
    scales = _read_scales(keys, family, shape.width)
    score_cap, logit_cap = (_read_cap(keys, family, key) for key in _USUAL_CAPS)
    sampling, notices = read_sampling(metadata)
    if left_out_layers := keys.count(MULTI_TOKEN_LAYERS, 0, least=0):
        notices.append(WITHOUT_MULTI_TOKEN_HEAD)
    llama_cpp_has_windows = family.no_window_every or family.state_layers == "convolution"
    if any(reach.window for reach in reaches) and not llama_cpp_has_windows:
        notices.append(
            f"{keys.prefix}attention.sliding_window is honoured, which llama.cpp doesn't do for "
            "this architecture"
        )
    if unread := keys.unread():
        notices.append(f"the kernels have no use for the GGUF's {', '.join(unread[:_MOST_NAMED])}")
    return Settings(
        architecture,
        replace(shape, soft_cap=bool(score_cap or logit_cap)),
        epsilon,
        rope,
        second_base,
        reaches,
        has_state,
        left_out_layers,
        scales,
        score_cap,
        logit_cap,
        sampling,
        model_flags(metadata),
        notices,
    )


def _read_rope(keys: Keys, family: Family, shape: Shape) -> Rope:
    size = keys.count("rope.dimension_count", shape.head_size) or shape.head_size
    if size != shape.head_size and not family.partial_rope:
        keys.reasons.append(
            f"RoPE turns {size} of a head's {shape.head_size} values: use a model that turns them "
            "all"
        )
        size = shape.head_size
    elif size != shape.head_size and (size % 2 or size > shape.head_size):
        keys.reasons.append(
            f"RoPE turns {size} values, which are no pairs of a head's {shape.head_size}: "
            f"{GET_AGAIN}"
        )
        size = shape.head_size
    scaling = keys.get("rope.scaling.type", "linear")
    if scaling not in (*ROPE_SCALINGS, *family.long_rope * ["longrope"]):
        keys.reasons.append(
            f"the RoPE scaling {quoted(scaling)} is not supported: use a model with "
            f"{', '.join(ROPE_SCALINGS)} or llama3 (rope_freqs.weight)"
        )
    # As in llama.cpp, a factor of 0 means none.
    factor = keys.number("rope.scaling.factor", keys.get("rope.scale_linear", 1.0)) or 1.0
    for key in ("rope.freq_base", *family.long_rope * [_ROPE_GAIN]):
        if keys.get(key) == 0:
            keys.reasons.append(f"the key {keys.prefix}{key} is 0: {GET_AGAIN}")
    base = keys.number("rope.freq_base", _DEFAULT_ROPE_BASE) or _DEFAULT_ROPE_BASE
    rope = Rope(size, base, factor if scaling == "linear" else 1.0)
    if not family.long_rope:
        return rope
    short_context = keys.count("rope.scaling.original_context_length", shape.trained_context)
    if (gain := keys.number(_ROPE_GAIN, 1.0)) > _MOST_ROPE_GAIN:
        keys.reasons.append(
            f"{keys.prefix}{_ROPE_GAIN} is {gain:g}, and the limit is {_MOST_ROPE_GAIN}: "
            f"{GET_AGAIN}"
        )
    return replace(rope, gain=gain, short_context=short_context)


def _check_neutral(keys: Keys, family: Family) -> None:
    honoured = [*family.long_rope * [_ROPE_GAIN], *(_USUAL_CAPS if family.soft_caps else ())]
    for key, neutral in _NEUTRAL.items():
        if key not in honoured and keys.get(key, neutral[0]) not in neutral:
            keys.reasons.append(
                f"{keys.prefix}{key} is {quoted(keys.get(key))}, and the kernels only have "
                f"{neutral[0]}: use a plain {keys.prefix[:-1]} model"
            )


def _read_cap(keys: Keys, family: Family, key: str) -> float:
    cap = keys.number(key, _USUAL_CAPS[key]) if family.soft_caps else 0.0
    if cap and not _LEAST_CAP <= cap <= _MOST_CAP:
        keys.reasons.append(
            f"{keys.prefix}{key} is {cap:g}: use a model in which it is from {_LEAST_CAP} to "
            f"{_MOST_CAP:,}"
        )
    return cap


def _read_reaches(keys: Keys, family: Family, layers: int) -> tuple[float, list[Reach]]:
    """The RoPE base of the layers with a window, if they have their own, and each layer's reach."""
    window = keys.count(
        "attention.sliding_window", _USUAL_CAPPED_WINDOW * family.soft_caps, least=0
    )
    windowed = keys.layer_flags("attention.sliding_window_pattern", family.no_window_every, layers)
    # llama.cpp's way to say that a Granite has no RoPE.
    switched_off = keys.prefix == "granite." and not keys.get("rope.scaling.finetuned", True)
    period = family.no_rope_every if family.rope and not switched_off else 1
    rotated = keys.layer_flags("attention.rope_pattern", period, layers)
    own_base = keys.number("rope.freq_base_swa", family.window_rope_base)
    reaches = [
        Reach(
            window=window if has_window and window < _LIMITS.ZL_MAX_CONTEXT else 0,
            rope=has_rope and family.rope,
            second_rope=bool(has_rope and family.rope and has_window and window and own_base),
        )
        for has_window, has_rope in zip(windowed, rotated, strict=True)
    ]
    return own_base if any(reach.second_rope for reach in reaches) else 0.0, reaches


def _read_scales(keys: Keys, family: Family, width: int) -> Scales:
    # As in llama.cpp, 0 means none.
    embedding, scores, residual, divisor = (
        keys.number(key, 0.0) if key in family.scales else 0.0 for key in SCALES
    )
    if family.scaled_embedding:
        embedding = math.sqrt(width)
    return Scales(embedding, scores, residual, 1 / divisor if divisor else 0.0)
