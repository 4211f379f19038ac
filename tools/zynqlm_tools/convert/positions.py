"""How each layer sees the earlier positions: a config.json's RoPE and windows as GGUF keys."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from zynqlm_tools.convert.config import Config
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.families import Family, all_but_every
from zynqlm_tools.gguf_header import quoted

_FULL, _SLIDING = "full_attention", "sliding_attention"
_TRAINED = "original_max_position_embeddings"
_ROPE_KEYS = ("rope_theta", "partial_rotary_factor", _TRAINED)
_LONG_ROPE = ("longrope", "su", "yarn")  # for Phi-3, transformers takes all three to mean it
_USUAL_SECTIONS = [11, 11, 10]

Tables = dict[str, tuple[float, ...]]  # by a tensor's name, the divisor of each frequency


@dataclass(frozen=True)
class _Rope:
    base: float
    size: int  # how many of a head's values it turns
    keys: dict[str, Any] = field(default_factory=dict)  # that say how it is scaled
    tables: Tables = field(default_factory=dict)


def position_keys(
    config: Config, family: Family, layers: int, head_size: int, context: int
) -> tuple[dict[str, Any], Tables]:
    """The keys, and the tensors that scale RoPE."""
    rotated = _rotated_layers(config, family, layers)
    size, windowed = _windows(config, family, rotated)
    full, sliding = _ropes(config, family, head_size)

    keys = {"rope.dimension_count": full.size, "rope.freq_base": full.base} | full.keys
    if rotated != all_but_every(family.no_rope_every, layers):
        keys["attention.rope_pattern"] = rotated
        config.notices.append("llama.cpp would leave RoPE out of other layers than this model does")
    if not any(windowed):
        if family.no_window_every and not family.window_rope_base:
            keys["attention.sliding_window"] = context  # without this key, Gemma 2 has 4,096
        return keys, full.tables

    keys["attention.sliding_window"] = size
    if windowed != all_but_every(family.no_window_every, layers):
        period = 0 if all(windowed) else windowed.index(False) + 1
        is_periodic = windowed == all_but_every(period, layers)
        keys["attention.sliding_window_pattern"] = period if is_periodic else windowed
    if sliding != full or family.window_rope_base:
        if sliding != _Rope(sliding.base, full.size):
            raise ZynqlmError(
                f"config.json gives its {_SLIDING} layers a RoPE scaling of their own, which a "
                "GGUF can't say. Use a model in which they have only a base of their own."
            )
        keys["rope.freq_base_swa"] = sliding.base
    if not family.no_window_every and size < context:
        config.notices.append(f"llama.cpp would ignore this model's sliding window of {size:,}")
    return keys, full.tables


def _rotated_layers(config: Config, family: Family, layers: int) -> list[bool]:
    if not family.no_rope_every:
        return [True] * layers
    period = config.count("no_rope_layer_interval", family.no_rope_every)
    listed = config.for_each_layer("no_rope_layers", layers, 0, 1)  # despite its name, 1 is RoPE
    return list(map(bool, listed)) if listed else all_but_every(period, layers)


def _windows(config: Config, family: Family, rotated: list[bool]) -> tuple[int, list[bool]]:
    """The window's size, and the layers that have it."""
    layers, size = len(rotated), 0
    if family.state_layers:  # whose layer_types say something else
        return size, [False] * layers
    if "sliding_window" in config.defaults:
        is_on = "use_sliding_window" not in config.defaults or config.flag("use_sliding_window")
        # Here alone, null is not the default: it means no window.
        if config.get("sliding_window") and config.given.get("sliding_window", True) and is_on:
            size = config.count("sliding_window")

    if "sliding_window_pattern" in config.defaults:
        windowed = all_but_every(config.count("sliding_window_pattern"), layers)
    elif "max_window_layers" in config.defaults and size:
        first = 0 if config.get("max_window_layers") == 0 else config.count("max_window_layers")
        windowed = [layer >= first for layer in range(layers)]
    elif "use_sliding_window" in config.defaults:
        windowed = [not has_rope for has_rope in rotated]
    else:
        windowed = all_but_every(family.no_window_every, layers)

    if kinds := config.for_each_layer("layer_types", layers, _FULL, _SLIDING):
        windowed = [kind == _SLIDING for kind in kinds]
        if any(windowed) and not size:
            raise ZynqlmError(
                f"config.json has {_SLIDING} among its layer_types, but no sliding_window that "
                "this model_type uses. Correct one of the two."
            )
    return size, windowed if size else [False] * layers


def _ropes(config: Config, family: Family, head_size: int) -> tuple[_Rope, _Rope]:
    """The RoPE of the layers without a window, and of those with one."""
    # transformers 4 writes rope_theta and rope_scaling; 5 puts both in rope_parameters.
    scaling, parameters = (
        _object(config.get(key) or {}) for key in ("rope_scaling", "rope_parameters")
    )
    outer = {key: value for key in _ROPE_KEYS if (value := config.get(key)) is not None}
    if config.given.get("rope_theta", 0) is None:
        outer["rope_theta"] = None  # which is refused, unless rope_parameters has one
    if {_FULL, _SLIDING} & scaling.keys():
        scaling, parameters = {}, scaling
    if not family.window_rope_base and not {_FULL, _SLIDING} & parameters.keys():
        shared = _rope(config, family, scaling or parameters, outer, head_size)
        return shared, shared
    if strays := parameters.keys() - {_FULL, _SLIDING}:
        raise ZynqlmError(
            f"config.json has {quoted(min(strays))} in rope_parameters, which this model gives "
            f"by layer type. Put it under {_FULL} or {_SLIDING}."
        )
    full, sliding = (_object(parameters.get(kind) or {}) for kind in (_FULL, _SLIDING))
    local = outer
    if family.window_rope_base:
        base = config.number("rope_local_base_freq", family.window_rope_base)
        local = outer | {"rope_theta": base}
    return _rope(config, family, full | scaling, outer, head_size), _rope(
        config, family, sliding, local, head_size
    )


def _object(settings: object) -> dict[str, Any]:
    if not isinstance(settings, dict):
        raise ZynqlmError(
            f"config.json has the RoPE settings {quoted(settings)}. Make them an object."
        )
    return settings


def _rope(
    config: Config, family: Family, settings: dict[str, Any], outer: dict[str, Any], head_size: int
) -> _Rope:
    # The inner settings win, but for the trained context.
    rope = Config(outer | settings | {key: outer[key] for key in outer.keys() & {_TRAINED}}, {})
    rope.get(_TRAINED)  # which configs keep whatever the scaling
    base, size = rope.number("rope_theta", 10000.0), _turned_values(rope, family, head_size)
    keys: dict[str, Any] = {}
    tables: Tables = {}
    if family.state_layers == "delta_net":
        keys["rope.dimension_sections"] = _sections(rope)
    if family.long_rope:
        keys["rope.scaling.original_context_length"] = rope.count(_TRAINED)
    older_name = rope.get("type")
    scaling = rope.get("rope_type") or older_name or "default"
    if scaling == "linear":
        keys |= {"rope.scaling.type": "linear", "rope.scaling.factor": rope.number("factor")}
    elif scaling == "llama3":
        tables["rope_freqs.weight"] = _llama3_divisors(rope, base, size)
    elif family.long_rope and scaling in _LONG_ROPE:
        keys["rope.scaling.attn_factor"] = _long_rope_gain(
            rope, config.count("max_position_embeddings")
        )
        for kind in ("long", "short"):
            tables[f"rope_factors_{kind}.weight"] = _factors(rope, f"{kind}_factor", size // 2)
    elif scaling != "default":
        raise ZynqlmError(
            f"The RoPE scaling {quoted(scaling)} in config.json is not supported. Use a model with "
            "one of none, linear, llama3, and for Phi-3 longrope; or, if the scaling was only "
            "added there to stretch the context, remove it."
        )
    config.unread_inside += rope.unread()
    return _Rope(base, size, keys, tables)


def _turned_values(rope: Config, family: Family, head_size: int) -> int:
    if not family.partial_rope:
        rope.require("partial_rotary_factor", 1.0)
    size = int(head_size * rope.number("partial_rotary_factor", 1.0))
    if size % 2 or not 0 < size <= head_size:
        raise rope.bad(
            "partial_rotary_factor", f"which gives whole pairs of a head's {head_size} values"
        )
    return size


def _sections(rope: Config) -> list[int]:
    """How many pairs follow an image's time, height and width. In a text, all three are the
    position, so only llama.cpp has a use for this."""
    rope.ignore("mrope_interleaved")
    sections = rope.get("mrope_section", _USUAL_SECTIONS)
    if (
        not isinstance(sections, list)
        or len(sections) not in (3, 4)
        or any(type(count) is not int or not 0 <= count < 2**16 for count in sections)
    ):
        raise rope.bad("mrope_section", "three whole numbers")
    return [*sections, 0][:4]


def _long_rope_gain(rope: Config, context: int) -> float:
    """What multiplies the turned values of Q and K, at every position."""
    trained = rope.count(_TRAINED)
    stretch = context / trained if rope.get("factor") is None else rope.number("factor")
    if rope.get("attention_factor") is not None:
        return rope.number("attention_factor")
    return math.sqrt(1 + math.log(stretch, trained)) if stretch > 1 and trained > 1 else 1.0


def _factors(rope: Config, key: str, pairs: int) -> tuple[float, ...]:
    factors = rope.get(key)
    if (
        not isinstance(factors, list)
        or len(factors) != pairs
        or any(type(factor) not in (int, float) or not 0 < factor < 1e38 for factor in factors)
    ):
        raise rope.bad(key, f"{pairs} positive numbers")
    return tuple(factors)


def _llama3_divisors(rope: Config, base: float, head_size: int) -> tuple[float, ...]:
    factor = rope.number("factor")
    low, high = rope.number("low_freq_factor"), rope.number("high_freq_factor")
    trained = rope.count(_TRAINED)
    # Pairs that turn often within the trained context keep their speed; the slowest are divided.
    turns = trained * base ** -(np.arange(0, head_size, 2) / head_size) / (2 * math.pi)
    kept = np.interp(turns, [low, high], [0, 1])
    return tuple(1 / (kept + (1 - kept) / factor))
