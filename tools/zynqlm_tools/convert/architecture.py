"""A GGUF's keys and tensors, and where in a checkpoint each tensor comes from."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zynqlm_tools.convert.quantize import Floats

_FINAL_NORMS = ("output_norm.weight", "token_embd_norm.weight")


@dataclass(frozen=True)
class Tiling:
    """A checkpoint has each key head's value heads side by side. A GGUF has the first of every key
    head, then the second of every one, and so on. They are the last values on an axis."""

    key_heads: int
    heads: int
    size: int
    axis: int = 0

    def order(self, length: int) -> NDArray[np.intp]:
        before, grouped = np.split(np.arange(length), [length - self.heads * self.size])
        tiled = grouped.reshape(self.key_heads, -1, self.size).swapaxes(0, 1)
        return np.concatenate([before, tiled.ravel()])


@dataclass(frozen=True)
class Tensor:
    """One GGUF tensor and where it comes from. A matrix's shape is (rows, columns)."""

    name: str
    source: str  # without the checkpoint's optional "model." or "transformer."
    shape: tuple[int, ...]
    transposed: bool = False  # the checkpoint holds (columns, rows)
    paired_heads: int = 0  # in this many heads, rows i and i + half become neighbours
    values: tuple[float, ...] = ()  # of a tensor that is computed and has no source
    offset: float = 0  # added to each of the checkpoint's values
    half: int | None = None  # the source has twice the rows, and this is its first (0) or last (1)
    tiling: Tiling | None = None
    taps: bool = False  # the checkpoint holds (channels, 1, length)
    logarithm: bool = False  # the checkpoint holds log(-value)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def source_shape(self) -> tuple[int, ...]:
        if self.half is not None:
            return (2 * self.shape[0], *self.shape[1:])
        if self.taps:
            return (self.shape[0], 1, self.shape[1])
        return self.shape[::-1] if self.transposed else self.shape

    def from_source(self, rows: Floats) -> Floats:
        """Some of the source's rows, in their final order, with the GGUF's values and shape."""
        if self.logarithm:
            with np.errstate(over="ignore"):
                rows = -np.exp(rows)
        if self.offset:
            rows = rows + np.float32(self.offset)
        return rows.reshape(-1, *self.shape[1:])


@dataclass
class Architecture:
    name: str
    keys: dict[str, Any]  # GGUF keys, without the architecture's name in front
    tied: bool
    embedding: Tensor
    body: list[Tensor]
    notices: list[str] = field(default_factory=list)
    left_out: tuple[str, ...] = ()  # how the names of a checkpoint's other tensors begin

    @property
    def head(self) -> Tensor:
        return Tensor("output.weight", "lm_head.weight", self.embedding.shape)

    @property
    def logit_matrix(self) -> Tensor:
        return self.embedding if self.tied else self.head

    @property
    def final_norm(self) -> Tensor:
        return next(tensor for tensor in self.body if tensor.name in _FINAL_NORMS)

    @property
    def tensors(self) -> list[Tensor]:
        return [self.embedding, *self.body, *([] if self.tied else [self.head])]


@dataclass(frozen=True)
class StateLayers:
    """The layers that have something else in the place of attention."""

    flags: list[bool]  # for each layer, whether it is one
    keys: dict[str, Any]
    tensors: list[Tensor]  # of one layer, named as within it


def module(
    name: str, source: str, *shape: int, bias: bool = False, transposed: bool = False, pair: int = 0
) -> list[Tensor]:
    tensors = [Tensor(f"{name}.weight", f"{source}.weight", shape, transposed, pair)]
    if bias:
        tensors.append(Tensor(f"{name}.bias", f"{source}.bias", shape[:1], paired_heads=pair))
    return tensors


def in_layer(number: int, tensor: Tensor) -> Tensor:
    return replace(
        tensor, name=f"blk.{number}.{tensor.name}", source=f"layers.{number}.{tensor.source}"
    )
