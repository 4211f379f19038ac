"""A layer's matrices and vectors, in the roles that the kernels give them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from zynqlm_tools.export.settings import Reach
from zynqlm_tools.tensor import Tensor

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Norm:
    weight: Floats
    bias: Floats | None


@dataclass(frozen=True)
class Linear:
    weight: Tensor  # always of a type that the kernels decode
    bias: Floats | None = None

    def take(self, order: NDArray[np.intp]) -> "Linear":
        return Linear(self.weight.take(order), None if self.bias is None else self.bias[order])

    def split(self, *rows: int) -> list["Linear"]:
        return list(map(self.take, np.split(np.arange(sum(rows)), np.cumsum(rows[:-1]))))


@dataclass(frozen=True)
class Attention:
    reach: Reach
    q: Linear
    k: Linear
    v: Linear
    q_norm: Floats | None
    k_norm: Floats | None
    gate: Linear | None
    output: Linear


@dataclass(frozen=True)
class Convolution:
    """LFM2's: output (gate h * conv(b h * x h))."""

    b: Linear
    x: Linear
    taps: Floats  # [position, channel], the oldest first
    gate: Linear
    output: Linear


@dataclass(frozen=True)
class DeltaNet:
    qkv: Linear
    alpha: Linear  # with ssm_dt as its bias
    beta: Linear
    taps: Floats
    rates: Floats  # ssm_a
    head_norm: Floats
    gate: Linear
    output: Linear


@dataclass(frozen=True)
class Layer:
    mixer_norm: Norm
    mixer: Attention | Convolution | DeltaNet  # how a token learns of the ones before it
    after_mixer: Floats | None  # the weights of an RMS norm
    mlp_norm: Norm
    gate: Linear | None
    up: Linear
    down: Linear
    after_mlp: Floats | None

    def linears(self) -> list[Linear]:
        parts = (*vars(self.mixer).values(), self.gate, self.up, self.down)
        return [part for part in parts if isinstance(part, Linear)]
