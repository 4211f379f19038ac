"""The forward pass, in the order in which the accelerator computes it.

T is the number of tokens. Every array is float32, with one row for each token.
"""

import math
import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zynqlm_golden.functions import gelu, l2_norm, sigmoid, silu, soft_cap, softmax, softplus
from zynqlm_golden.settings import HABITS, Mixer, Settings
from zynqlm_golden.states import convolve, delta_rule
from zynqlm_golden.weights import Floats, Replace, Weights

ARCHITECTURES = tuple(HABITS)
_ROWS_AT_ONCE = 1024  # of a matrix in memory
_QUERIES_AT_ONCE = 128  # so that the scores' memory grows with T, and not with its square

Record = Callable[[str, Floats], Floats]


def _unrecorded(_name: str, x: Floats) -> Floats:
    return x


class Model:
    """A GGUF (of a split one, the first part) as a function from ids to every stage's tensors.

    `replace(name, rows)` is given rows of each tensor as they are dequantized, and returns the
    rows to use. With `layers`, the final norm follows the first so many layers. `context` is the
    number of positions that the model is opened for. It matters only to LongRoPE, which has its
    long factors if that, or the text, is longer than the model's original context.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        replace: Replace | None = None,
        layers: int | None = None,
        context: int = 0,
    ) -> None:
        self._weights = weights = Weights(path, replace)
        self._settings = settings = Settings(weights, context)
        self.architecture = weights.architecture
        self.layers = settings.layers if layers is None else min(layers, settings.layers)
        self.vocabulary = weights.row_count("token_embd.weight")
        self.head = "output" if "output.weight" in weights else "token_embd"  # untied or tied
        self.heads, self.kv_heads = settings.heads, settings.kv_heads
        self.head_size = settings.head_size

    def run(self, ids: Iterable[int], stages: bool = True) -> dict[str, NDArray[Any]]:
        """`ids` [T] and `logits` [T, vocabulary], and with `stages` everything between them."""
        ids = list(ids)
        tensors: dict[str, NDArray[Any]] = {"ids": np.array(ids, np.int32)}
        tensors["logits"] = self.forward(ids, tensors.__setitem__ if stages else None)
        return tensors

    def forward(
        self,
        ids: list[int],
        keep: Callable[[str, Floats], None] | None = None,
        attention_weights: bool = True,
    ) -> Floats:
        """The logits. `keep(name, tensor)` is called with each stage before them; with
        `attn_weights`, which has T x T values a head, only if `attention_weights`."""
        if not ids or not all(0 <= id_ < self.vocabulary for id_ in ids):
            raise ValueError(f"ids must be one or more numbers from 0 to {self.vocabulary - 1}")

        def recorder(prefix: str) -> Record:
            def record(name: str, x: Floats) -> Floats:
                if keep:
                    keep(prefix + name, x)
                return x

            return record

        record = recorder("")
        x = record("embedding", self.embed(ids))  # [T, width]
        for layer in range(self.layers):
            x = self.layer(layer, x, recorder(f"layer.{layer}."), attention_weights and bool(keep))
        return self.logits(x, record)

    def layer(
        self, number: int, x: Floats, record: Record = _unrecorded, keep_weights: bool = False
    ) -> Floats:
        """The residual after one more layer. Each stage goes on as `record` returns it."""
        block = f"blk.{number}"
        h = record("attn_norm", self._norm(f"{block}.attn_norm", x))
        match self._settings.mixer(number):
            case Mixer.ATTENTION:
                h = self._attention(number, h, record, keep_weights)
            case Mixer.CONVOLUTION:
                h = self._convolution(block, h, record)
            case Mixer.DELTA_NET:
                h = self._delta_net(block, h, record)
        h = record("attn_out", self._for_residual(f"{block}.post_attention_norm", h))
        x = record("residual", x + h)

        h = record("mlp_norm", self._norm(f"{block}.{self._settings.habits.mlp_norm}", x))
        h = self._mlp(block, h, record)
        h = record("down", self._for_residual(f"{block}.post_ffw_norm", h))
        return record("output", x + h)

    def logits(self, x: Floats, record: Record = _unrecorded) -> Floats:
        x = record("final_norm", self._norm(self._settings.habits.final_norm, x))
        logits = self._linear(self.head, x)
        logits /= self._settings.logit_divisor
        return soft_cap(logits, self._settings.logit_cap)

    def embed(self, ids: list[int]) -> Floats:
        x = np.concatenate([self._weights.rows("token_embd.weight", int(id_), 1) for id_ in ids])
        x *= self._settings.embedding_scale
        if "position_embd.weight" in self._weights:  # GPT-2 learns its positions
            positions = self._weights.rows("position_embd.weight", 0, len(ids))
            if len(positions) < len(ids):
                raise ValueError(f"{len(ids)} tokens exceed the {len(positions)} learned positions")
            x += positions
        return x

    def _attention(self, layer: int, x: Floats, record: Record, keep_weights: bool) -> Floats:
        """Each token gathers values from itself and the tokens before it."""
        block, tokens = f"blk.{layer}", len(x)
        is_gated = self._settings.habits.attention_gate
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        rows = {"attn_q": 2 * queries if is_gated else queries, "attn_k": keys, "attn_v": keys}
        q, k, v = self._linears(block, "attn_qkv", rows, x)
        if is_gated:  # each head's gate follows its query
            both = q.reshape(tokens, self.heads, 2, self.head_size)
            q, gate = both[:, :, 0].reshape(tokens, -1), both[:, :, 1].reshape(tokens, -1)
            gate = record("attn_gate", gate)
        q = record("q", q).reshape(tokens, self.heads, self.head_size)
        k = record("k", k).reshape(tokens, self.kv_heads, self.head_size)
        v = record("v", v).reshape(tokens, self.kv_heads, self.head_size)
        if f"{block}.attn_q_norm.weight" in self._weights:  # a norm on each head
            q, k = self._norm(f"{block}.attn_q_norm", q), self._norm(f"{block}.attn_k_norm", k)
        if (frequencies := self._settings.rope_frequencies(layer, tokens)) is not None:
            q, k = self._rope(q, frequencies), self._rope(k, frequencies)
        q = record("q_rope", q.reshape(tokens, -1)).reshape(q.shape)
        k = record("k_rope", k.reshape(tokens, -1)).reshape(k.shape)

        context = self._attend(layer, q, k, v, record if keep_weights else None)
        if is_gated:
            context *= sigmoid(gate)
        return self._linear(f"{block}.attn_output", record("context", context))

    def _attend(self, layer: int, q: Floats, k: Floats, v: Floats, record: Record | None) -> Floats:
        """softmax(q k') v for each head of [T, heads, size], over the keys that a query may see."""
        tokens = len(q)
        window = self._settings.window(layer) or tokens
        weights = np.zeros((tokens if record else 0, self.heads, tokens), np.float32)
        context = np.empty_like(q)
        for first in range(0, tokens, _QUERIES_AT_ONCE):
            queries = slice(first, min(first + _QUERIES_AT_ONCE, tokens))
            keys = slice(max(0, first + 1 - window), queries.stop)
            age = np.arange(first, queries.stop)[:, None] - np.arange(keys.start, keys.stop)
            unseen = np.where((age < 0) | (age >= window), np.float32(-np.inf), np.float32(0))
            for head in range(self.heads):
                shared = head // (self.heads // self.kv_heads)  # a group of heads has one K and V
                scores = q[queries, head] @ k[keys, shared].T * self._settings.score_scale
                shares = softmax(soft_cap(scores, self._settings.score_cap) + unseen)
                context[queries, head] = shares @ v[keys, shared]
                if record:
                    weights[queries, head, keys] = shares
        if record:
            record("attn_weights", weights)
        return context.reshape(tokens, -1)

    def _convolution(self, block: str, x: Floats, record: Record) -> Floats:
        """LFM2's stand-in for attention: C * conv(B * x), over a token and the few before it."""
        b, c, x = np.split(self._linear(f"{block}.shortconv.in_proj", x), 3, axis=1)
        x, c = record("conv_in", b * x), record("attn_gate", c)
        x, _ = convolve(x, self._weights.table(f"{block}.shortconv.conv.weight"))
        return self._linear(
            f"{block}.shortconv.out_proj", record("context", c * record("conv_out", x))
        )

    def _delta_net(self, block: str, x: Floats, record: Record) -> Floats:
        """Qwen3.5's stand-in for attention: each token writes into a memory, and reads from it."""
        tokens, (key_heads, heads, size) = len(x), self._settings.delta_shape()
        keys, values = key_heads * size, heads * size
        rows = {"attn_qkv": 2 * keys + values, "attn_gate": values}
        qkv, gate = self._linears(block, "attn_qkv_gate", rows, x)
        taps = self._weights.table(f"{block}.ssm_conv1d.weight")
        qkv, _ = convolve(record("conv_in", qkv), taps)
        qkv = record("conv_out", silu(qkv)).reshape(tokens, -1, size)
        q, k, v = np.split(qkv, [key_heads, 2 * key_heads], axis=1)

        rows = {"ssm_beta": heads, "ssm_alpha": heads}
        beta, alpha = self._linears(block, "ssm_beta_alpha", rows, x)
        beta = record("beta", sigmoid(beta))
        step = softplus(self._add_bias(f"{block}.ssm_dt", alpha))
        decay = record("decay", np.exp(self._weights.vector(f"{block}.ssm_a") * step))  # a < 0

        q, k = (l2_norm(part, self._settings.epsilon) for part in (q, k))
        x, _ = delta_rule(q / math.sqrt(size), k, v, beta, decay)
        x = record("recalled", x.reshape(tokens, -1)).reshape(x.shape)
        x = self._norm(f"{block}.ssm_norm", x).reshape(tokens, -1) * silu(record("attn_gate", gate))
        return self._linear(f"{block}.ssm_out", record("context", x))

    def _mlp(self, block: str, x: Floats, record: Record) -> Floats:
        """Each token alone: widen to [T, hidden], bend, and narrow again."""
        bend = gelu if self._settings.habits.gelu else silu
        if self._settings.habits.gate_in_up:
            gate, up = np.split(self._linear(f"{block}.ffn_up", x), 2, axis=1)
            mid = bend(record("gate", gate)) * record("up", up)
        elif f"{block}.ffn_gate.weight" in self._weights:
            gate = record("gate", self._linear(f"{block}.ffn_gate", x))
            mid = bend(gate) * record("up", self._linear(f"{block}.ffn_up", x))
        else:
            mid = bend(record("up", self._linear(f"{block}.ffn_up", x)))
        return self._linear(f"{block}.ffn_down", record("mid", mid))

    def _for_residual(self, norm: str, x: Floats) -> Floats:
        """What the residual gains: Gemma normalizes it first, and Granite scales it."""
        if self._settings.habits.post_norms:
            x = self._norm(norm, x)
        return x * self._settings.residual_scale

    def _rope(self, x: Floats, frequencies: NDArray[np.float64]) -> Floats:
        """Turns the pairs in each head of [T, heads, size] by angles that grow with position.
        With too few frequencies for a whole head, its last values stay as they are."""
        pairs, gain = len(frequencies), self._settings.rope_gain
        angles = np.arange(len(x))[:, None, None] * frequencies
        cos, sin = ((gain * part(angles)).astype(np.float32) for part in (np.cos, np.sin))
        if not self._settings.habits.rope_halves:
            a, b = slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2)  # a pair is two neighbours
        else:
            a, b = slice(0, pairs), slice(pairs, 2 * pairs)  # a pair has one value from each half
        turned = x.copy()
        turned[..., a] = x[..., a] * cos - x[..., b] * sin
        turned[..., b] = x[..., a] * sin + x[..., b] * cos
        return turned

    def _norm(self, name: str, x: Floats) -> Floats:
        """RMS norm over the last axis; GPT-2's layer norm takes the mean out first."""
        if self._settings.habits.layer_norm:
            x = x - x.mean(axis=-1, keepdims=True)
        x = x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + self._settings.epsilon)
        return self._add_bias(name, x * self._weights.vector(f"{name}.weight"))

    def _linear(self, name: str, x: Floats) -> Floats:
        """[T, columns] times the transpose of a [rows, columns] matrix."""
        y = np.empty((len(x), self._weights.row_count(f"{name}.weight")), np.float32)
        for first in range(0, y.shape[1], _ROWS_AT_ONCE):
            rows = self._weights.rows(f"{name}.weight", first, _ROWS_AT_ONCE)
            y[:, first : first + len(rows)] = x @ rows.T
        return self._add_bias(name, y)

    def _linears(self, block: str, fused: str, rows: dict[str, int], x: Floats) -> list[Floats]:
        """x times each matrix of `rows`. A GGUF may hold them as one, with the name `fused`."""
        names = [f"{block}.{name}" for name in rows]
        if f"{block}.{fused}.weight" not in self._weights:
            return [self._linear(name, x) for name in names]
        ends = np.cumsum([*rows.values()])[:-1]
        parts = np.split(self._linear(f"{block}.{fused}", x), ends, axis=1)
        return list(map(self._add_bias, names, parts))

    def _add_bias(self, name: str, x: Floats) -> Floats:
        return x + self._weights.vector(f"{name}.bias") if f"{name}.bias" in self._weights else x
