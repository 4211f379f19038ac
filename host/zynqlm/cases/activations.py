"""The golden's tensors at the last positions of a text, with its K and V, and its states."""

import contextlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import zynqlm_golden
from zynqlm_golden.functions import l2_norm
from zynqlm_golden.states import delta_rule
from zynqlm_tools import layout

Floats = NDArray[np.float32]

KEPT_POSITIONS: int = layout.load("maxima").ZL_MAX_PASS
_EARLIER_INPUTS: int = layout.load("maxima").ZL_MAX_TAPS - 1
_OF_A_STEP = ("conv_out", "beta", "decay")


@dataclass
class Activations:
    ids: list[int]
    last: dict[str, Floats] = field(default_factory=dict)  # by name, [the last positions, value]
    history: dict[str, Floats] = field(default_factory=dict)  # K and V, [position, KV width]
    logits: Floats | None = None  # [position, vocabulary]
    # By layer: the convolution's last inputs, and DeltaNet's matrices before the last positions.
    inputs: dict[int, Floats] = field(default_factory=dict)
    matrices: dict[int, Floats] = field(default_factory=dict)

    def state(self, layer: int, count: int, window: int) -> tuple[Floats, Floats]:
        """A layer's matrices and inputs after `count` positions, which end among the last."""
        later, inputs = len(self.ids) - count, self.inputs[layer]
        inputs = inputs[: len(inputs) - later][1 - window :]
        if (matrices := self.matrices.get(layer)) is None:
            return np.zeros(0, np.float32), inputs
        steps = [self.last[f"layer.{layer}.{name}"] for name in _OF_A_STEP]
        return _stepped(matrices, *(each[: len(each) - later] for each in steps)), inputs


def _stepped(matrices: Floats, qkv: Floats, beta: Floats, decay: Floats) -> Floats:
    heads, size, _ = matrices.shape
    keys = (qkv.shape[1] // size - heads) // 2
    by_head = qkv.reshape(len(qkv), 2 * keys + heads, size)
    q, k, v = np.split(by_head, [keys, 2 * keys], axis=1)
    return delta_rule(q, l2_norm(k), v, beta, decay, matrices)[1]  # which q doesn't change


class _FarEnoughError(Exception):
    """Ends the golden's pass, which at a far position is mostly wasted on later layers."""


def run_golden(model: zynqlm_golden.Model, ids: list[int], until: str | None) -> Activations:
    """Runs up to the tensor `until`, or to the logits."""
    found, steps = Activations(ids), dict[str, Floats]()

    def keep(name: str, tensor: NDArray[Any]) -> None:
        found.last[name] = tensor[-KEPT_POSITIONS:].copy()
        match name.split("."):
            case [_, _, "k_rope" | "v"]:
                found.history[name] = tensor.copy()
            case [_, layer, "conv_in"]:
                recent = tensor[-KEPT_POSITIONS - _EARLIER_INPUTS :]
                found.inputs[int(layer)] = np.pad(recent, [(_EARLIER_INPUTS, 0), (0, 0)])
            case [_, _, stage] if stage in _OF_A_STEP:
                steps[stage] = tensor[:-KEPT_POSITIONS]
            case [_, layer, "recalled"]:
                heads = steps["beta"].shape[1]
                zeros = np.zeros((heads, *2 * [tensor.shape[1] // heads]), np.float32)
                found.matrices[int(layer)] = _stepped(zeros, *map(steps.pop, _OF_A_STEP))
        if name == until:
            raise _FarEnoughError

    with contextlib.suppress(_FarEnoughError):
        found.logits = model.forward(ids, keep, attention_weights=False)
        found.last["logits"] = logits = found.logits[-KEPT_POSITIONS:]
        found.last["log_sum_exp"] = np.logaddexp.reduce(logits, 1, np.float64, keepdims=True)
    return found
