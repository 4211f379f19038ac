"""What a GGUF's keys, and its architecture's habits, say about the forward pass."""

import enum
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from zynqlm_golden.weights import Weights


class Mixer(enum.Enum):
    """How a layer lets a token learn of the ones before it."""

    ATTENTION = enum.auto()
    CONVOLUTION = enum.auto()
    DELTA_NET = enum.auto()


@dataclass(frozen=True)
class Habits:
    """What an architecture does without a key or a tensor that says so."""

    rope_halves: bool = False  # a pair has one value from each half of a head; else two neighbours
    no_rope_every: int = 0  # each so-manyth layer has no RoPE
    no_window_every: int = 0  # each so-manyth layer sees past the sliding window
    window_rope_base: float = 0  # of the layers with a window, if they have their own
    window: int = 0  # unless a key says otherwise; so too the caps
    score_cap: float = 0
    logit_cap: float = 0
    other_mixer: Mixer | None = None  # of the layers without attention
    attention_gate: bool = False
    layer_norm: bool = False
    post_norms: bool = False  # on what attention and the MLP add to the residual
    mlp_norm: str = "ffn_norm"  # the names of two tensors
    final_norm: str = "output_norm"
    gate_in_up: bool = False  # the gate is the first half of ffn_up
    gelu: bool = False
    scaled_embedding: bool = False  # by the square root of the width
    scale_keys: tuple[str, ...] = ()


HABITS = {
    "llama": Habits(),
    "qwen2": Habits(rope_halves=True),
    "qwen3": Habits(rope_halves=True),
    "gpt2": Habits(no_rope_every=1, layer_norm=True, gelu=True),
    "gemma3": Habits(
        rope_halves=True,
        no_window_every=6,
        window_rope_base=10000.0,
        post_norms=True,
        gelu=True,
        scaled_embedding=True,
        scale_keys=("attention.scale",),
    ),
    "smollm3": Habits(no_rope_every=4),
    "granite": Habits(
        scale_keys=("embedding_scale", "attention.scale", "residual_scale", "logit_scale")
    ),
    "lfm2": Habits(rope_halves=True, other_mixer=Mixer.CONVOLUTION, final_norm="token_embd_norm"),
    "qwen35": Habits(
        rope_halves=True,
        other_mixer=Mixer.DELTA_NET,
        attention_gate=True,
        mlp_norm="post_attention_norm",
    ),
    "gemma2": Habits(
        rope_halves=True,
        no_window_every=2,
        window=4096,
        score_cap=50.0,
        logit_cap=30.0,
        post_norms=True,
        gelu=True,
        scaled_embedding=True,
        scale_keys=("attention.scale",),
    ),
    "phi3": Habits(rope_halves=True, gate_in_up=True),
}


class Settings:
    def __init__(self, weights: Weights, context: int) -> None:
        if weights.architecture not in HABITS:
            raise ValueError(
                f"the architecture {weights.architecture!r} is not one of {', '.join(HABITS)}"
            )
        self._weights = weights
        self.habits = habits = HABITS[weights.architecture]
        # The last blocks may be a head that guesses further tokens, which nothing here runs.
        self.layers: int = weights.setting("block_count") - weights.setting(
            "nextn_predict_layers", 0
        )
        self.heads: int = weights.setting("attention.head_count")
        kv_heads = weights.setting_or_list("attention.head_count_kv", self.heads)
        self._kv_heads: list[int] = np.broadcast_to(
            kv_heads, weights.setting("block_count")
        ).tolist()
        self.kv_heads = max(self._kv_heads)
        if not {*self._kv_heads} <= {self.kv_heads, 0}:
            raise ValueError("the GGUF has no single value for attention.head_count_kv")
        width = weights.setting("embedding_length")
        self.head_size: int = weights.setting("attention.key_length", width // self.heads)
        norm = "layer_norm" if habits.layer_norm else "layer_norm_rms"
        self.epsilon: float = weights.setting(f"attention.{norm}_epsilon", 1e-5)

        usual_gain = math.sqrt(width) if habits.scaled_embedding else 1.0
        self.embedding_scale = self._scale("embedding_scale") or usual_gain
        self.score_scale = self._scale("attention.scale") or 1 / math.sqrt(self.head_size)
        self.residual_scale = self._scale("residual_scale") or 1.0
        self.logit_divisor = self._scale("logit_scale") or 1.0
        self.score_cap: float = weights.setting("attn_logit_softcapping", habits.score_cap)
        self.logit_cap: float = weights.setting("final_logit_softcapping", habits.logit_cap)

        scaling = weights.setting("rope.scaling.type", "linear")
        if scaling not in ("none", "linear"):
            raise ValueError(f"the RoPE scaling {scaling!r} is not one of none, linear")
        factor = weights.setting("rope.scaling.factor", weights.setting("rope.scale_linear", 1.0))
        self._rope_divisor: float = factor if factor and scaling == "linear" else 1.0
        self.rope_gain: float = weights.setting("rope.scaling.attn_factor", 1.0)
        self._context = context

    def mixer(self, layer: int) -> Mixer:
        other = self.habits.other_mixer
        if other is Mixer.CONVOLUTION and not self._kv_heads[layer]:
            return other
        if other is Mixer.DELTA_NET:
            period = self._weights.setting("full_attention_interval", 4)
            if self._is_marked(layer, "attention.recurrent_layers", period):
                return other
        return Mixer.ATTENTION

    def delta_shape(self) -> tuple[int, int, int]:
        """DeltaNet's key heads, its value heads, and the size of each. The keys are Mamba's."""
        setting = self._weights.setting
        return setting("ssm.group_count"), setting("ssm.time_step_rank"), setting("ssm.state_size")

    def window(self, layer: int) -> int:
        """How many positions a token sees, its own among them; 0 for all."""
        key, usual = "attention.sliding_window_pattern", self.habits.no_window_every
        size: int = self._weights.setting("attention.sliding_window", self.habits.window)
        return size if self._is_marked(layer, key, usual) else 0

    def rope_frequencies(self, layer: int, tokens: int) -> NDArray[np.float64] | None:
        """Radians per position for each pair that turns; None in a layer without RoPE."""
        weights = self._weights
        pairs = weights.setting("rope.dimension_count", self.head_size) // 2
        usual = self.habits.no_rope_every
        if weights.architecture == "granite" and not weights.setting("rope.scaling.finetuned", 1):
            usual = 1  # llama.cpp's way to say that a Granite has no RoPE
        if not self._is_marked(layer, "attention.rope_pattern", usual):
            return None
        exponents = -np.arange(pairs) / pairs
        own_base = weights.setting("rope.freq_base_swa", self.habits.window_rope_base)
        if self.window(layer) and own_base:
            return np.asarray(np.power(own_base, exponents), np.float64)
        base = float(weights.setting("rope.freq_base", 1e4))
        frequencies: NDArray[np.float64] = np.power(base, exponents, dtype=np.float64)
        if "rope_freqs.weight" in weights:  # Llama 3 slows its slowest pairs further
            frequencies /= weights.vector("rope_freqs.weight")
        elif "rope_factors_short.weight" in weights:  # LongRoPE does so too, by one of two tables
            trained = weights.setting("context_length")
            original = weights.setting("rope.scaling.original_context_length", trained)
            kind = "long" if max(self._context, tokens) > original else "short"
            frequencies /= weights.vector(f"rope_factors_{kind}.weight")
        frequencies /= self._rope_divisor
        return frequencies

    def _scale(self, key: str) -> float:
        return self._weights.setting(key, 0.0) if key in self.habits.scale_keys else 0.0

    def _is_marked(self, layer: int, key: str, usual: int) -> bool:
        """The key has a flag for each layer, or a number n for all layers but each n-th."""
        pattern = self._weights.setting_or_list(key, usual)
        if isinstance(pattern, list):
            return bool(pattern[layer])
        return not pattern or (layer + 1) % pattern != 0
