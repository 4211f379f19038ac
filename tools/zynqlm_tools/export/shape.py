"""A model's sizes, and how its GGUF's keys give them."""

import dataclasses
from collections.abc import Mapping

from zynqlm_tools import layout
from zynqlm_tools.export.keys import Keys
from zynqlm_tools.export.obstacles import GET_AGAIN
from zynqlm_tools.families import MULTI_TOKEN_LAYERS, Family
from zynqlm_tools.tensor import Tensor

DEFAULT_CONTEXT = 2048
# The fields of a Shape that a ZlWeightsHeader has too. Its descriptors have the others.
HEADER_SIZES = (
    *("layers", "width", "hidden", "heads", "kv_heads", "head_size"),
    *("vocabulary", "trained_context", "state_layers"),
)

_BEAT_FLOATS: int = layout.load("engine").ZL_BEAT_BYTES // 4
_STATE_STEP = 16  # beats: see zl_state_beats
_USUAL_ATTENTION_PERIOD = 4


@dataclasses.dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    hidden: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int  # rows of the embedding and the head, padding included
    trained_context: int

    # These are 0 in a model that has attention in every layer.
    state_layers: int = 0  # of `layers`, those with a convolution or DeltaNet in its place
    taps: int = 0  # positions that their convolution sees
    delta_heads: int = 0  # of values
    delta_key_heads: int = 0
    delta_head_size: int = 0

    soft_cap: bool = False  # on the scores or the logits

    @property
    def operations(self) -> tuple[str, ...]:
        """What a build must have, by the names in a board's description."""
        mixer = "delta_net" if self.delta_heads else "short_conv"
        return (*[mixer] * bool(self.state_layers), *["soft_cap"] * self.soft_cap)

    @property
    def delta_width(self) -> int:
        return self.delta_heads * self.delta_head_size

    @property
    def conv_channels(self) -> int:
        if self.delta_heads:
            return 2 * self.delta_key_heads * self.delta_head_size + self.delta_width
        return self.width if self.state_layers else 0

    @property
    def mixed_width(self) -> int:
        """The most values that a layer hands to its output matrix: a build's query width."""
        return max(self.heads * self.head_size, self.delta_width or self.conv_channels)

    @property
    def state_beats(self) -> int:
        """Of one whole state, by `zl_state_beats` of layout/geometry.h."""
        inputs = (self.taps - 1) * self.conv_channels // _BEAT_FLOATS
        matrices = self.delta_width * self.delta_head_size // _BEAT_FLOATS
        return self.state_layers * (matrices + inputs + -inputs % _STATE_STEP)


def read_shape(
    keys: Keys, family: Family, tensors: Mapping[str, Tensor]
) -> tuple[Shape, list[bool]] | None:
    """The shape, and for each layer whether it has a state. None if the keys leave them unknown."""

    def rows_of(name: str) -> int | None:
        return tensors[name].rows if name in tensors else None

    width = keys.count("embedding_length")
    heads = keys.count("attention.head_count")
    head_size = keys.count("attention.key_length", max(1, width // heads) if heads else 0)
    if head_size and keys.count("attention.value_length", head_size) not in (0, head_size):
        keys.reasons.append("K and V heads differ in size: use a model in which they are equal")
    vocabulary = rows_of("token_embd.weight")
    if vocabulary is None:
        keys.reasons.append(
            "the tensor token_embd.weight is missing: use a whole model, not a vocabulary or an "
            "adapter (`--tokenizer-only` exports a vocabulary)"
        )
    layers = _read_layers(keys)
    up_rows = rows_of("blk.0.ffn_up.weight")
    sizes = {
        "layers": layers,
        "width": width,
        "hidden": keys.count(
            "feed_forward_length", up_rows // 2 if up_rows and family.fused else up_rows
        ),
        "heads": heads,
        "head_size": head_size,
        "vocabulary": vocabulary or 0,
        "trained_context": keys.count(
            "context_length", rows_of("position_embd.weight") or DEFAULT_CONTEXT
        ),
    }
    # A claim of more layers than there are tensors costs no time.
    has_state = [False] * min(layers, len(tensors))
    if family.state_layers == "convolution":
        sizes["kv_heads"], has_state = keys.count_or_zero_by_layer(
            "attention.head_count_kv", heads, len(has_state)
        )
        of_states = {"taps": keys.count("shortconv.l_cache", least=2)}
    else:
        sizes["kv_heads"], of_states = keys.count("attention.head_count_kv", heads), {}
    if family.state_layers == "delta_net":
        period = keys.count("full_attention_interval", _USUAL_ATTENTION_PERIOD)
        has_state = keys.layer_flags("attention.recurrent_layers", period, len(has_state))
        of_states = _read_delta_net(keys)
    if not all((sizes | of_states).values()):
        return None
    if any(has_state):
        sizes |= of_states | {"state_layers": sum(has_state)}
    return Shape(**sizes, soft_cap=False), has_state


def _read_layers(keys: Keys) -> int:
    """The last blocks may be a head that guesses further tokens."""
    blocks, guessers = keys.count("block_count"), keys.count(MULTI_TOKEN_LAYERS, 0, least=0)
    if 0 < blocks <= guessers:
        keys.reasons.append(
            "the file has only a multi-token head: use the GGUF of the model that it belongs to"
        )
    return max(0, blocks - guessers)


def _read_delta_net(keys: Keys) -> dict[str, int]:
    """The keys have the names that Mamba gave them."""
    heads, key_heads = keys.count("ssm.time_step_rank"), keys.count("ssm.group_count")
    size = keys.count("ssm.state_size")
    if heads and size and keys.count("ssm.inner_size", heads * size) not in (0, heads * size):
        keys.reasons.append(
            "DeltaNet's key and value heads differ in size: use a model in which they are equal"
        )
    if key_heads and heads % key_heads:
        keys.reasons.append(
            f"DeltaNet's {heads} heads don't divide among {key_heads} key heads: {GET_AGAIN}"
        )
    return {
        "taps": keys.count("ssm.conv_kernel", least=2),
        "delta_heads": heads,
        "delta_key_heads": key_heads,
        "delta_head_size": size,
    }
