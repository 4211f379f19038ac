"""Zeros that make a model's sizes whole blocks, and change nothing that it computes.

A zero row of a matrix gives a zero, and a zero column ignores one. Only what divides by a size
needs more: an RMS norm's weights and epsilon, and the scale of the attention scores.
"""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
from gguf import GGMLQuantizationType as GgmlType
from numpy.typing import NDArray

from zynqlm_tools import layout
from zynqlm_tools.export.blocks import Bytes
from zynqlm_tools.export.packing import BLOCK
from zynqlm_tools.export.settings import Settings
from zynqlm_tools.export.tensors import axes_of, sizes_of
from zynqlm_tools.tensor import Tensor, dequantize

Floats = NDArray[np.float32]
Places = NDArray[np.intp]

_HEAD_STEP: int = layout.load("engine").ZL_ACTIVATION_LANES
_DELTA_HEADS_STEP: int = layout.load("engine").ZL_BEAT_BYTES // 4
_STATE_TILE: int = layout.load("program").ZL_STATE_TILE
# Axes that join several runs of another.
_RUNS = {
    **dict.fromkeys(("head", "query", "q_rows", "key", "fused"), "head"),
    "gate_up": "hidden",
    "b_c_x": "width",
}
_STAGE_AXES = {
    **dict.fromkeys(("q", "q_rope", "attn_gate", "context"), "query"),
    **dict.fromkeys(("k", "k_rope", "v"), "key"),
    **dict.fromkeys(("gate", "up", "mid"), "hidden"),
    "attn_weights": "context",
}


class Padding:
    """`settings` are those of the padded model."""

    def __init__(self, original: Settings) -> None:
        self._original, shape = original, original.shape
        head_step = max(_HEAD_STEP, BLOCK // math.gcd(shape.heads, BLOCK))
        padded = dataclasses.replace(
            shape,
            width=shape.width + -shape.width % BLOCK,
            hidden=shape.hidden + -shape.hidden % BLOCK,
            head_size=shape.head_size + -shape.head_size % head_step,
        )
        scales = original.scales
        if padded.head_size != shape.head_size and not scales.scores:
            scales = dataclasses.replace(scales, scores=shape.head_size**-0.5)
        epsilon = original.epsilon * (shape.width / padded.width)
        self._turns_all = original.rope.size == shape.head_size
        rope = original.rope
        if self._turns_all:
            rope = dataclasses.replace(rope, size=padded.head_size)
        self.settings = dataclasses.replace(
            original, shape=padded, epsilon=epsilon, scales=scales, rope=rope
        )
        self._before, self._after = sizes_of(original), sizes_of(self.settings)

    def obstacles(self) -> Iterator[str]:
        family, shape = self._original.family, self._original.shape
        if family.layer_norm and self._grows("width"):
            yield (
                f"the width is {shape.width:,}, and zeros would change a layer norm's mean: "
                f"use a model in which it is a multiple of {BLOCK}"
            )
        if family.head_norms and self._share("width") != self._share("head"):
            yield (
                f"a width of {shape.width:,} and {shape.heads} heads of {shape.head_size} would "
                "need zeros in different shares, but their norms have one epsilon: use a model "
                f"in which both are multiples of {BLOCK}"
            )
        elif shape.delta_heads and self._grows("width"):
            yield (
                f"the width is {shape.width:,}, and zeros would change the epsilon that DeltaNet's "
                f"heads share with it: use a model in which it is a multiple of {BLOCK}"
            )
        if shape.delta_heads % _DELTA_HEADS_STEP or shape.delta_head_size % _STATE_TILE:
            yield (
                f"DeltaNet has {shape.delta_heads} heads of {shape.delta_head_size}: use a model "
                f"with a multiple of {_DELTA_HEADS_STEP} heads, whose size is a multiple of "
                f"{_STATE_TILE}"
            )

    def notices(self) -> Iterator[str]:
        names = {"width": "the width", "hidden": "the MLP's width", "head": "the head size"}
        grown = [
            f"{name} from {self._before[axis]:,} to {self._after[axis]:,}"
            for axis, name in names.items()
            if self._grows(axis)
        ]
        if grown:
            yield f"zeros, which change no result, pad {' and '.join(grown)}"

    def tensor(self, tensor: Tensor) -> Tensor:
        """One of the GGUF's tensors as the padded model has it; itself, if that is the same."""
        axes = axes_of(self._original, tensor.name)
        sizes = tuple(self._before[axis] for axis in axes)
        if not any(map(self._grows, axes)) or tensor.shape[-len(sizes) :] != sizes:
            return tensor
        if len(axes) == 1:
            return Tensor.of(tensor.name, self._vector(tensor, axes[0]))
        row_axis, column_axis = axes
        if self._grows(column_axis):
            tensor = self._with_more_columns(tensor, column_axis)
        return self._with_more_rows(tensor, row_axis) if self._grows(row_axis) else tensor

    def columns(self, name: str) -> tuple[Places, int] | None:
        """Where a matrix's columns go, and among how many, if it gains some."""
        axis = axes_of(self._original, name)[-1:]
        return (self._places(*axis), self._after[axis[0]]) if any(map(self._grows, axis)) else None

    def stage(self, name: str, values: Floats) -> Floats:
        """One of the golden's tensors as a board traces it."""
        *place, stage = name.split(".")
        axis = _STAGE_AXES.get(stage, "width")
        if axis == "query" and self._original.has_state[int(place[1])]:
            axis = "width"  # a convolution's; a model with DeltaNet is never wider for its padding
        return self._spread(values, axis)

    def frequencies(self, values: Floats) -> Floats:
        """One for each pair of a padded head. A pair that doesn't turn has 0."""
        return np.pad(values, (0, self._after["head"] // 2 - len(values)))

    def _grows(self, axis: str) -> bool:
        return self._after[axis] != self._before[axis]

    def _share(self, axis: str) -> float:
        return self._before[axis] / self._after[axis]

    def _places(self, axis: str) -> Places:
        """The padded index of each original one. Each head keeps its pairs for RoPE."""
        index = np.arange(self._before[axis])
        if (unit := _RUNS.get(axis)) is None:
            return index
        in_halves = unit == "head" and self._original.family.rope_halves and self._turns_all
        parts = 2 if in_halves else 1
        run, within = np.divmod(index, self._before[unit] // parts)
        places: Places = run * (self._after[unit] // parts) + within
        return places

    def _spread(self, values: Floats, axis: str) -> Floats:
        if not self._grows(axis):
            return values
        spread = np.zeros((*values.shape[:-1], self._after[axis]), np.float32)
        spread[..., self._places(axis)] = values
        return spread

    def _vector(self, tensor: Tensor, axis: str) -> Floats:
        values = tensor.floats().ravel()
        if tensor.name.endswith("norm.weight"):  # the zeros lower the mean square by this share
            values = values * np.float32(math.sqrt(self._share(axis)))
        return self._spread(values, axis)

    def _with_more_columns(self, tensor: Tensor, axis: str) -> Tensor:
        def read_rows(start: int, stop: int) -> Bytes:
            values = dequantize(tensor.read(start, stop), tensor.type)
            return self._spread(values, axis).view(np.uint8)

        return Tensor(tensor.name, GgmlType.F32, (tensor.rows, self._after[axis]), read_rows)

    def _with_more_rows(self, tensor: Tensor, axis: str) -> Tensor:
        places = self._places(axis)

        def read_rows(start: int, stop: int) -> Bytes:
            first, last = map(int, np.searchsorted(places, [start, stop]))
            rows = np.zeros((stop - start, tensor.row_bytes), np.uint8)  # every type's zero
            if last > first:
                rows[places[first:last] - start] = tensor.read(first, last)
            return rows

        return Tensor(tensor.name, tensor.type, (self._after[axis], tensor.columns), read_rows)
