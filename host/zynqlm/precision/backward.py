"""The golden's forward pass, differentiated.

`dx` is the gradient of some loss by `x`, and has its shape. Each function undoes the golden's
function of the same name, from its last line to its first.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import zynqlm_golden
from zynqlm.precision.backward_states import back_convolve, back_delta_rule, back_l2_norm
from zynqlm_golden.functions import l2_norm, sigmoid
from zynqlm_golden.settings import Mixer
from zynqlm_golden.states import convolve
from zynqlm_golden.weights import Floats

_ROWS_AT_ONCE = 1024

# Is given a matrix's name, its inputs [T, columns], and the gradient by its outputs [T, rows].
Observe = Callable[[str, Floats, Floats], None]
Stages = dict[str, Floats]


class Differentiable(zynqlm_golden.Model):
    """A step runs forward again from its input, so that nothing else has to be kept."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._inputs: dict[str, Floats] = {}  # of the latest step's norms and matrices
        self._observe: Observe = lambda *_: None

    def layer(self, *arguments: Any, **options: Any) -> Floats:
        self._inputs.clear()
        return super().layer(*arguments, **options)

    def layer_gradient(self, number: int, x: Floats, dy: Floats, observe: Observe) -> Floats:
        """For `y = layer(number, x)`."""
        self._observe, block = observe, f"blk.{number}"
        stages: Stages = {}
        self.layer(number, x, stages.setdefault, keep_weights=True)
        dh = self._back_mlp(block, stages, self._back_for_residual(f"{block}.post_ffw_norm", dy))
        dy = dy + self._back_norm(f"{block}.{self._settings.habits.mlp_norm}", dh)

        dh = self._back_for_residual(f"{block}.post_attention_norm", dy)
        match self._settings.mixer(number):
            case Mixer.ATTENTION:
                dh = self._back_attention(number, stages, dh)
            case Mixer.CONVOLUTION:
                dh = self._back_convolution(block, stages, dh)
            case Mixer.DELTA_NET:
                dh = self._back_delta_net(block, stages, dh)
        return dy + self._back_norm(f"{block}.attn_norm", dh)

    def head_gradient(
        self, x: Floats, loss: Callable[[Floats], Floats], observe: Observe
    ) -> Floats:
        """`loss` turns `logits(x)` into the gradient by them."""
        self._observe = observe
        logits, cap = self.logits(x), self._settings.logit_cap
        slope = 1 - (logits / cap) ** 2 if cap else 1.0
        dy = loss(logits)
        dy *= slope
        dy /= self._settings.logit_divisor
        return self._back_norm(self._settings.habits.final_norm, self._back_linear(self.head, dy))

    def table_gradient(self, dx: Floats) -> Floats:
        """By the table's rows, for `x = embed(ids)`."""
        return dx * self._settings.embedding_scale

    def _norm(self, name: str, x: Floats) -> Floats:
        self._inputs[name] = x
        return super()._norm(name, x)

    def _linear(self, name: str, x: Floats) -> Floats:
        self._inputs[name] = x
        return super()._linear(name, x)

    def _back_attention(self, layer: int, stages: Stages, dy: Floats) -> Floats:
        block, tokens = f"blk.{layer}", len(dy)
        dcontext = self._back_linear(f"{block}.attn_output", dy)
        if is_gated := self._settings.habits.attention_gate:
            gate = sigmoid(stages["attn_gate"])
            dgate, dcontext = dcontext * stages["context"] * (1 - gate), dcontext * gate
        q, k, v, dcontext = (
            values.reshape(tokens, -1, self.head_size)
            for values in (stages["q_rope"], stages["k_rope"], stages["v"], dcontext)
        )
        dq, dk, dv = np.empty_like(q), np.zeros_like(k), np.zeros_like(v)
        for head in range(self.heads):
            shared, shares = head // (self.heads // self.kv_heads), stages["attn_weights"][:, head]
            dv[:, shared] += shares.T @ dcontext[:, head]
            dscores = dcontext[:, head] @ v[:, shared].T
            dscores -= np.vecdot(dscores, shares)[:, None]
            dscores *= shares
            if cap := self._settings.score_cap:
                scores = q[:, head] @ k[:, shared].T * self._settings.score_scale
                dscores *= 1 - np.tanh(scores / cap) ** 2
            dq[:, head] = dscores @ k[:, shared] * self._settings.score_scale
            dk[:, shared] += dscores.T @ q[:, head] * self._settings.score_scale

        if (frequencies := self._settings.rope_frequencies(layer, tokens)) is not None:
            dq, dk = self._rope(dq, -frequencies), self._rope(dk, -frequencies)
        if f"{block}.attn_q_norm.weight" in self._weights:
            dq = self._back_norm(f"{block}.attn_q_norm", dq)
            dk = self._back_norm(f"{block}.attn_k_norm", dk)
        if is_gated:
            dq = np.concatenate([dq, dgate.reshape(dq.shape)], axis=2)
        return self._back_linears(block, "attn_qkv", {"attn_q": dq, "attn_k": dk, "attn_v": dv})

    def _back_convolution(self, block: str, stages: Stages, dy: Floats) -> Floats:
        dcontext = self._back_linear(f"{block}.shortconv.out_proj", dy)
        taps = self._weights.table(f"{block}.shortconv.conv.weight")
        dc = dcontext * stages["conv_out"]
        dproduct = back_convolve(dcontext * stages["attn_gate"], taps)
        name = f"{block}.shortconv.in_proj"
        b, _, x = np.split(self._linear(name, stages["attn_norm"]), 3, axis=1)
        return self._back_linear(name, np.hstack([dproduct * x, dc, dproduct * b]))

    def _back_delta_net(self, block: str, stages: Stages, dy: Floats) -> Floats:
        tokens, (key_heads, heads, size) = len(dy), self._settings.delta_shape()
        dcontext = self._back_linear(f"{block}.ssm_out", dy)
        gate, slope = _silu_and_slope(stages["attn_gate"])
        normalized = self._norm(f"{block}.ssm_norm", stages["recalled"].reshape(tokens, -1, size))
        dgate = dcontext * normalized.reshape(tokens, -1) * slope
        drecalled = self._back_norm(
            f"{block}.ssm_norm", (dcontext * gate).reshape(tokens, -1, size)
        )

        qkv, beta, decay = stages["conv_out"], stages["beta"], stages["decay"]
        q, k, v = np.split(qkv.reshape(tokens, -1, size), [key_heads, 2 * key_heads], axis=1)
        epsilon = self._settings.epsilon
        dq, dk, dv, dbeta, ddecay = back_delta_rule(
            l2_norm(q, epsilon) / math.sqrt(size), l2_norm(k, epsilon), v, beta, decay, drecalled
        )

        rows = {"ssm_beta": heads, "ssm_alpha": heads}
        _, alpha = self._linears(block, "ssm_beta_alpha", rows, stages["attn_norm"])
        dstep = ddecay * decay * self._weights.vector(f"{block}.ssm_a")
        dalpha = dstep * sigmoid(self._add_bias(f"{block}.ssm_dt", alpha))
        parts = {"ssm_beta": dbeta * beta * (1 - beta), "ssm_alpha": dalpha}
        dx = self._back_linears(block, "ssm_beta_alpha", parts)

        dq, dk = back_l2_norm(q, dq / math.sqrt(size), epsilon), back_l2_norm(k, dk, epsilon)
        taps = self._weights.table(f"{block}.ssm_conv1d.weight")
        _, slope = _silu_and_slope(convolve(stages["conv_in"], taps)[0])
        dqkv = back_convolve(np.hstack([dq, dk, dv]).reshape(tokens, -1) * slope, taps)
        parts = {"attn_qkv": dqkv, "attn_gate": dgate}
        return dx + self._back_linears(block, "attn_qkv_gate", parts)

    def _back_mlp(self, block: str, stages: Stages, dy: Floats) -> Floats:
        dmid = self._back_linear(f"{block}.ffn_down", dy)
        bend = _gelu_and_slope if self._settings.habits.gelu else _silu_and_slope
        bent, slope = bend(stages.get("gate", stages["up"]))
        if "gate" not in stages:
            return self._back_linear(f"{block}.ffn_up", dmid * slope)
        dgate, dup = dmid * stages["up"] * slope, dmid * bent
        if self._settings.habits.gate_in_up:
            return self._back_linear(f"{block}.ffn_up", np.hstack([dgate, dup]))
        return self._back_linear(f"{block}.ffn_gate", dgate) + self._back_linear(
            f"{block}.ffn_up", dup
        )

    def _back_for_residual(self, norm: str, dy: Floats) -> Floats:
        dy = dy * self._settings.residual_scale
        return self._back_norm(norm, dy) if self._settings.habits.post_norms else dy

    def _back_norm(self, name: str, dy: Floats) -> Floats:
        x, dx = self._inputs[name], dy * self._weights.vector(f"{name}.weight")
        if self._settings.habits.layer_norm:
            x, dx = x - x.mean(axis=-1, keepdims=True), dx - dx.mean(axis=-1, keepdims=True)
        square = np.mean(x * x, axis=-1, keepdims=True) + self._settings.epsilon
        dx -= x * (np.mean(dx * x, axis=-1, keepdims=True) / square)
        dx /= np.sqrt(square)
        return dx

    def _back_linear(self, name: str, dy: Floats) -> Floats:
        x = self._inputs[name]
        self._observe(f"{name}.weight", x, dy)
        dx = np.zeros_like(x)
        for first in range(0, dy.shape[1], _ROWS_AT_ONCE):
            rows = self._weights.rows(f"{name}.weight", first, _ROWS_AT_ONCE)
            dx += dy[:, first : first + len(rows)] @ rows
        return dx

    def _back_linears(self, block: str, fused: str, dys: dict[str, Floats]) -> Floats:
        dys = {name: dy.reshape(len(dy), -1) for name, dy in dys.items()}
        if f"{block}.{fused}.weight" in self._weights:
            dys = {fused: np.hstack([*dys.values()])}
        dx: Floats = np.sum(
            [self._back_linear(f"{block}.{n}", dy) for n, dy in dys.items()], axis=0
        )
        return dx


def _gated(x: Floats, inner: Floats, inner_slope: Floats | float) -> tuple[Floats, Floats]:
    """`x * sigmoid(inner)`, and its derivative."""
    gate = sigmoid(inner)
    bent = x * gate
    slope: Floats = bent * (1 - gate)
    slope *= inner_slope
    return bent, gate + slope


def _silu_and_slope(x: Floats) -> tuple[Floats, Floats]:
    return _gated(x, x, 1.0)


def _gelu_and_slope(x: Floats) -> tuple[Floats, Floats]:
    gain, cubic = 2 * math.sqrt(2 / math.pi), 0.044715 * x * x
    return _gated(x, gain * x * (1 + cubic), gain * (1 + 3 * cubic))
