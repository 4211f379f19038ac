"""The traced tensors under the golden's names, and in which order their values are.

A `shape` is a ZlWeightsHeader or a ZlBoard, which name their fields alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zynqlm.reference.descriptors import KERNELS, ZL, head_size, layer_numbers, traced
from zynqlm_tools import layout
from zynqlm_tools.export.rope import stored_order

Floats = NDArray[np.float32]

ROTATED = ("q", "k", "q_rope", "k_rope")

_FLAGS = layout.load("weights_image").ZlModelFlag


@dataclass(frozen=True, eq=False)
class Stage:
    """One tensor of one position, under the golden's name."""

    name: str
    kernel: str
    size: int
    order: NDArray[np.intp] | None = None  # if the board's order is not the golden's
    head_size: int = 0

    def from_board(self, values: Floats) -> Floats:
        """The tensor, or its first heads, in the golden's order."""
        return values if self.order is None else values[self.order[: len(values)].argsort()]

    def to_board(self, values: Floats) -> Floats:
        return values if self.order is None else values[self.order]


def rope_order(shape: Any, flags: int, size: int) -> NDArray[np.intp] | None:
    """Of a Q or a K of this size, if the board's order is not the golden's."""
    if not flags & _FLAGS.ZL_MODEL_ROPE_HALVES:
        return None
    return stored_order(size // shape.head_size, shape.head_size, shape.rope_values)


def by_descriptor(shape: Any, flags: int, descriptors: Sequence[Any]) -> list[list[Stage]]:
    """What each of a model's descriptors traces."""
    return [
        [
            Stage(
                name if layer is None else f"layer.{layer}.{name}",
                KERNELS[d.opcode],
                size,
                rope_order(shape, flags, size) if name in ROTATED else None,
                head_size(d),
            )
            for name, size in traced(d).items()
        ]
        for d, layer in zip(descriptors, layer_numbers(descriptors), strict=True)
    ]


def plain_descriptors(shape: Any, flags: int) -> list[Any]:
    """The shapes of the descriptors of a model whose layers all have attention without a gate."""
    sizes = {name: getattr(shape, name) for name in ("width", "heads", "kv_heads", "head_size")}
    embed, qkv, attention, mlp, head = (
        ZL.ZlDescriptor(opcode, **sizes) for opcode in range(ZL.ZL_OP_EMBED, ZL.ZL_OP_LM_HEAD + 1)
    )
    attention.matrix[0].columns, mlp.matrix[2].columns = shape.heads * shape.head_size, shape.hidden
    mlp.flags = ZL.ZL_FLAG_GATED if flags & _FLAGS.ZL_MODEL_GATED else 0
    return [embed, *shape.layers * [qkv, attention, mlp], head]
