"""The tensors that a family's GGUF has, and what is wrong with those of one file."""

import functools
import re
from collections.abc import Iterator, Mapping

from zynqlm_tools.export.obstacles import GET_AGAIN
from zynqlm_tools.export.settings import Settings
from zynqlm_tools.families import Family
from zynqlm_tools.gguf_header import quoted
from zynqlm_tools.tensor import Tensor, is_readable

_EXAMPLES = 3
_IN_A_LAYER = re.compile(r"blk\.(\d{1,9})\.(.*)", re.ASCII)

# By name: the axes, and whether the tensor is required.
_Expected = dict[str, tuple[tuple[str, ...], bool]]

LONG_ROPE_FACTORS = ("rope_factors_short.weight", "rope_factors_long.weight")
# Matrices that a layer may have as one instead. Their biases may stay apart even so.
ATTENTION_FUSIONS = {"attn_qkv": ("attn_q", "attn_k", "attn_v")}
DELTA_NET_FUSIONS = {
    "attn_qkv_gate": ("attn_qkv", "attn_gate"),
    "ssm_beta_alpha": ("ssm_beta", "ssm_alpha"),
}


def sizes_of(settings: Settings) -> dict[str, int]:
    """The length of each axis."""
    shape = settings.shape
    query, key = shape.heads * shape.head_size, shape.kv_heads * shape.head_size
    q_rows = 2 * query if settings.family.attention_gate else query
    return {
        "width": shape.width,
        "hidden": shape.hidden,
        "gate_up": 2 * shape.hidden,
        "query": query,
        "q_rows": q_rows,
        "key": key,
        "fused": q_rows + 2 * key,
        "head": shape.head_size,
        "pairs": settings.rope.size // 2,
        "vocabulary": shape.vocabulary,
        "context": shape.trained_context,
        "taps": shape.taps,
        "b_c_x": 3 * shape.width,
        "channels": shape.conv_channels,
        "channels_gate": shape.conv_channels + shape.delta_width,
        "delta_width": shape.delta_width,
        "delta_heads": shape.delta_heads,
        "beta_alpha": 2 * shape.delta_heads,
        "delta_head": shape.delta_head_size,
    }


def axes_of(settings: Settings, name: str) -> tuple[str, ...]:
    """None for a tensor that the model doesn't use."""
    expected = _outside_the_layers(settings.family)
    if (found := _IN_A_LAYER.fullmatch(name)) and int(found[1]) < len(settings.has_state):
        expected, name = _in_a_layer(settings.family, settings.has_state[int(found[1])]), found[2]
    return expected.get(name, ((), False))[0]


def _norm(family: Family, name: str) -> _Expected:
    kinds = ("weight", "bias") if family.layer_norm else ("weight",)
    return {f"{name}.{kind}": (("width",), True) for kind in kinds}


@functools.cache
def _outside_the_layers(family: Family) -> _Expected:
    expected: _Expected = {
        "token_embd.weight": (("vocabulary", "width"), True),
        "output.weight": (("vocabulary", "width"), False),
    }
    if family.rope:
        expected["rope_freqs.weight"] = (("pairs",), False)
    else:
        expected["position_embd.weight"] = (("context", "width"), True)
    for name in LONG_ROPE_FACTORS if family.long_rope else ():
        expected[name] = (("pairs",), False)
    return expected | _norm(family, family.final_norm)


def _mixer(family: Family, has_state: bool) -> tuple[dict[str, tuple[str, ...]], ...]:
    """The axes of its matrices, by their names without ".weight", and of its other tensors."""
    if not has_state:
        return {
            "attn_qkv": ("fused", "width"),
            "attn_q": ("q_rows", "width"),
            "attn_k": ("key", "width"),
            "attn_v": ("key", "width"),
            "attn_output": ("width", "query"),
        }, {f"attn_{part}_norm.weight": ("head",) for part in "qk" * family.head_norms}
    if family.state_layers == "convolution":
        return {
            "shortconv.in_proj": ("b_c_x", "width"),
            "shortconv.out_proj": ("width", "width"),
        }, {"shortconv.conv.weight": ("width", "taps")}
    return {
        "attn_qkv_gate": ("channels_gate", "width"),
        "attn_qkv": ("channels", "width"),
        "attn_gate": ("delta_width", "width"),
        "ssm_beta_alpha": ("beta_alpha", "width"),
        "ssm_beta": ("delta_heads", "width"),
        "ssm_alpha": ("delta_heads", "width"),
        "ssm_out": ("width", "delta_width"),
    }, {
        "ssm_conv1d.weight": ("channels", "taps"),
        "ssm_dt.bias": ("delta_heads",),
        "ssm_a": ("delta_heads",),
        "ssm_norm.weight": ("delta_head",),
    }


@functools.cache
def _in_a_layer(family: Family, has_state: bool) -> _Expected:
    matrices, others = _mixer(family, has_state)
    matrices["ffn_up"] = ("gate_up" if family.fused else "hidden", "width")
    matrices["ffn_down"] = ("width", "hidden")
    if family.gated and not family.fused:
        matrices["ffn_gate"] = ("hidden", "width")

    expected: _Expected = {}
    for name, axes in matrices.items():
        expected |= {f"{name}.weight": (axes, True), f"{name}.bias": (axes[:1], False)}
    expected |= {name: (axes, True) for name, axes in others.items()}
    post_norms = family.post_norms * ["post_attention_norm", "post_ffw_norm"]
    for name in ("attn_norm", family.mlp_norm, *post_norms):
        expected |= _norm(family, name)
    return expected


def _is_other_form(block: str, name: str, has_state: bool, tensors: Mapping[str, Tensor]) -> bool:
    """Whether this is a fused matrix that the layer has in parts, or the other way round."""
    stem, _, kind = name.rpartition(".")
    for fused, parts in (DELTA_NET_FUSIONS if has_state else ATTENTION_FUSIONS).items():
        if stem == fused:
            return f"{block}.{fused}.weight" not in tensors
        if stem in parts:
            return f"{block}.{fused}.{kind}" in tensors
    return False


def _every_tensor(settings: Settings, tensors: Mapping[str, Tensor]) -> _Expected:
    expected = dict(_outside_the_layers(settings.family))
    if any(name in tensors for name in LONG_ROPE_FACTORS if name in expected):
        expected |= dict.fromkeys(LONG_ROPE_FACTORS, (("pairs",), True))
    for layer, has_state in enumerate(settings.has_state):
        for name, each in _in_a_layer(settings.family, has_state).items():
            if not _is_other_form(f"blk.{layer}", name, has_state, tensors):
                expected[f"blk.{layer}.{name}"] = each
    return expected


def is_left_out(settings: Settings, name: str) -> bool:
    """Whether a tensor is of the multi-token head."""
    found = _IN_A_LAYER.fullmatch(name)
    return bool(found and 0 <= int(found[1]) - settings.shape.layers < settings.left_out_layers)


def tensor_obstacles(settings: Settings, tensors: Mapping[str, Tensor]) -> Iterator[str]:
    unused = {name: each for name, each in tensors.items() if not is_left_out(settings, name)}
    missing, misshapen, unreadable = [], [], []
    sizes = sizes_of(settings)
    for name, (axes, required) in _every_tensor(settings, tensors).items():
        shape, tensor = tuple(sizes[axis] for axis in axes), unused.pop(name, None)
        if tensor is None:
            missing += [name] if required else []
        elif (1,) * (len(tensor.shape) - len(shape)) + shape != tensor.shape:
            misshapen.append(f"{name} is {_size(tensor.shape)} instead of {_size(shape)}")
        elif not is_readable(tensor.type):
            unreadable.append(f"{name} is {tensor.type.name}")

    plain = [name if re.fullmatch(r"[\w.]{1,80}", name) else quoted(name) for name in unused]
    for found, problem, remedy in (
        (missing, "missing", GET_AGAIN),
        (misshapen, "of the wrong shape", GET_AGAIN),
        (unreadable, "of a type that can't be read", "use a common type such as Q4_K_M"),
        (
            plain,
            "that the kernels would leave unused",
            f"the answers would be wrong, so use a plain {settings.architecture} model",
        ),
    ):
        if found:
            more = f" and {len(found) - _EXAMPLES} more" if len(found) > _EXAMPLES else ""
            count = "is a tensor" if len(found) == 1 else f"are {len(found)} tensors"
            yield f"there {count} {problem} ({', '.join(found[:_EXAMPLES])}{more}): {remedy}"


def _size(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))
