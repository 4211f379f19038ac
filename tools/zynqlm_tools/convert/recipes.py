"""Which type each tensor gets: the same mixes as llama-quantize makes, and the user's changes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gguf import GGML_QUANT_SIZES
from gguf import GGMLQuantizationType as Type

from zynqlm_tools.convert.architecture import Architecture, Tensor
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export.blocks import BLOCK_TYPES
from zynqlm_tools.families import FLOAT_TABLES

_MAIN_TYPE = {
    "F16": Type.F16,
    "Q8_0": Type.Q8_0,
    "Q4_0": Type.Q4_0,
    "Q4_K_S": Type.Q4_K,
    "Q4_K_M": Type.Q4_K,
    "Q5_K_M": Type.Q5_K,
    "Q6_K": Type.Q6_K,
}
RECIPES = tuple(_MAIN_TYPE)
DEFAULT = "Q4_K_M"

# For rows that are not a whole number of 256-weight blocks.
_IN_BLOCKS_OF_32 = {
    Type.Q4_K: Type.Q5_0,
    Type.Q5_K: Type.Q5_1,
    Type.Q6_K: Type.Q8_0,
    Type.IQ4_XS: Type.IQ4_NL,
}
_MAKE_VALUES = (".attn_v.weight", ".attn_qkv.weight", ".attn_qkv_gate.weight")
_TENSOR_TYPES = {kind.name: kind for kind in (*BLOCK_TYPES, Type.F16, Type.BF16, Type.F32)}


@dataclass(frozen=True)
class Override:
    """The type of the matrices in whose names `pattern` is found."""

    pattern: re.Pattern[str]
    type: Type

    @classmethod
    def parse(cls, text: str) -> "Override":
        pattern, _, name = text.rpartition("=")
        if not pattern:
            raise ZynqlmError(f"{text!r} is not REGEX=TYPE. Give, for example, ffn_down=Q6_K.")
        if name.upper() not in _TENSOR_TYPES:
            raise ZynqlmError(
                f"A matrix can't have the type {name!r}. Choose from {', '.join(_TENSOR_TYPES)}."
            )
        try:
            return cls(re.compile(pattern, re.IGNORECASE), _TENSOR_TYPES[name.upper()])
        except re.error as error:
            raise ZynqlmError(
                f"{pattern!r} is not a regular expression: {error}. Any run of characters is .*"
            ) from None


def checked(recipe: str) -> str:
    if recipe.upper() not in RECIPES:
        raise ZynqlmError(f"There is no type {recipe.upper()}. Choose from {', '.join(RECIPES)}.")
    return recipe.upper()


def is_matrix(tensor: Tensor) -> bool:
    """Vectors, the position table and a convolution's taps are not; they stay F32."""
    return len(tensor.shape) == 2 and not tensor.name.endswith(FLOAT_TABLES)


def choose_type(recipe: str, model: Architecture, tensor: Tensor, imatrix: bool = False) -> Type:
    if not is_matrix(tensor):
        return Type.F32
    return _possible(_wanted_type(recipe, model, tensor, imatrix), tensor)


def choose_types(
    recipe: str,
    model: Architecture,
    overrides: Sequence[Override],
    imatrix: bool,
    notices: list[str],
) -> dict[str, Type]:
    """By the tensors' names. Of several overrides that match, the first counts."""
    types = {tensor.name: choose_type(recipe, model, tensor, imatrix) for tensor in model.tensors}
    matrices, taken = list(filter(is_matrix, model.tensors)), set[str]()
    for override in overrides:
        pattern = override.pattern
        if not (matched := [tensor for tensor in matrices if pattern.search(tensor.name)]):
            names = dict.fromkeys(re.sub(r"\d+", "N", tensor.name) for tensor in matrices)
            raise ZynqlmError(
                f"No matrix has {pattern.pattern} in its name. The names are {', '.join(names)}."
            )
        chosen = {t.name: _possible(override.type, t) for t in matched if t.name not in taken}
        if not chosen:
            notices.append(f"{pattern.pattern} changes nothing, as the first match counts")
        if others := [kind.name for kind in chosen.values() if kind != override.type]:
            notices.append(
                f"{len(others)} of the matrices that match {pattern.pattern} become "
                f"{' or '.join(sorted({*others}))}, as their rows are not whole blocks of "
                f"{override.type.name}"
            )
        types |= chosen
        taken |= chosen.keys()
    return types


def _possible(wanted: Type, tensor: Tensor) -> Type:
    for choice in (wanted, _IN_BLOCKS_OF_32.get(wanted, wanted)):
        if tensor.shape[1] % GGML_QUANT_SIZES[choice][0] == 0:
            return choice
    return Type.F16


def _wanted_type(recipe: str, model: Architecture, tensor: Tensor, imatrix: bool) -> Type:
    main = _MAIN_TYPE[recipe]
    if main in (Type.F16, Type.Q8_0):
        return main
    if tensor == model.logit_matrix:
        return Type.Q6_K
    if not tensor.name.startswith("blk."):
        return main

    _, number, role, *_ = tensor.name.split(".")
    layer, layers = int(number), int(model.keys["block_count"])
    if makes_values := tensor.name.endswith(_MAKE_VALUES):
        # Only the layers that have such a matrix count, and a convolution has none.
        counted = [int(t.name.split(".")[1]) for t in model.body if t.name.endswith(_MAKE_VALUES)]
        layer, layers = sorted(counted).index(layer), len(counted)
    eighth = layers // 8
    if recipe.endswith("_M") and (makes_values or role == "ffn_down"):
        at_an_end = layer < eighth or layer >= 7 * layers // 8
        if at_an_end or (layer - eighth) % 3 == 2:
            return Type.Q6_K
    if recipe == "Q4_0" and imatrix and role == "ffn_down" and layer < eighth:
        return Type.Q4_1
    if recipe == "Q4_K_S" and (
        (makes_values and layer < 4) or (role == "ffn_down" and layer < eighth)
    ):
        return Type.Q5_K
    return Type.Q5_K if main == Type.Q4_K and makes_values and _counts_as_70b(model) else main


def _counts_as_70b(model: Architecture) -> bool:
    """llama.cpp tells a model's size from its depth."""
    grouped = model.keys.get("attention.head_count_kv") != model.keys["attention.head_count"]
    return model.keys["block_count"] == 80 and (
        model.name == "qwen2" or (model.name == "llama" and grouped)
    )
