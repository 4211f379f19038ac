"""Generated cases for the layers that have a state, and for whole tokens of such models."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from zynqlm.cases.case import Case
from zynqlm.cases.programs import ZL
from zynqlm.csim.generated import kernels, passes
from zynqlm.csim.generated.kernels import Input
from zynqlm.csim.generated.passes import Pass
from zynqlm.csim.generated.weights import Matrix, Weights

ALONE = (Pass(5, 1),)


def short_conv_descriptor(
    weights: Weights,
    types: Sequence[str] = ("Q4_0", "Q5_1"),
    width: int = 32,
    window: int = 3,
    bias: float = 0,
    flags: int = 0,
    layer: int = 1,
    **fields: float,
) -> Any:
    b, x = (weights.matrix(kind, width, width, bias) for kind in types)
    taps = weights.random.normal(0, 0.6, (window, width))
    return weights.with_options(weights.short_conv(b, x, taps, flags=flags, layer=layer), **fields)


def delta_net_descriptor(
    weights: Weights,
    types: Sequence[str] = ("Q4_0", "Q8_0", "Q5_0"),
    width: int = 32,
    heads: int = 4,
    kv_heads: int = 1,
    head_size: int = 32,
    window: int = 4,
    bias: float = 0,
    gates: Sequence[float] = (),
    rates: Sequence[float] = (),
    flags: int = 0,
    layer: int = 1,
    **fields: float,
) -> Any:
    """`gates` are what alpha gives each head, whatever the input, and backwards what beta does."""
    random, channels = weights.random, (2 * kv_heads + heads) * head_size
    qkv = weights.matrix(types[0], channels, width, bias)
    alpha = weights.matrix(types[1], heads, width, bias=1)
    beta = weights.matrix(types[2], heads, width, bias)
    if gates:
        alpha, beta = _constant(alpha, gates), _constant(beta, gates[::-1])
    taps = random.normal(0, 0.6, (window, channels))
    drawn = np.resize(rates, heads) if rates else -np.exp(random.uniform(-4, 1, heads))
    d = weights.delta_net([qkv, alpha, beta], head_size, taps, drawn, flags=flags, layer=layer)
    return weights.with_options(d, **fields)


def _constant(matrix: Matrix, values: Sequence[float]) -> Matrix:
    return dataclasses.replace(matrix, blocks=np.zeros_like(matrix.blocks), bias=np.array(values))


def gated_output_descriptor(
    weights: Weights,
    types: Sequence[str] = ("Q4_1", "Q5_0"),
    width: int = 32,
    columns: int = 64,
    head_size: int = 0,
    bias: float = 0,
    flags: int = 0,
    **fields: float,
) -> Any:
    output = weights.matrix(types[0], width, columns, bias)
    gate = weights.matrix(types[1], columns, width, bias)
    return weights.with_options(
        weights.gated_output(output, gate, head_size, flags=flags), **fields
    )


def output_after(weights: Weights, d: Any, **shape: Any) -> Any:
    """The GATED_OUTPUT that follows a descriptor with a state."""
    shape |= {"columns": d.heads * d.head_size or d.width, "head_size": d.head_size}
    shape |= {"kv_heads": d.kv_heads, "layer": d.layer, "flags": d.flags}
    return gated_output_descriptor(weights, width=d.width, **shape)


MIXERS: dict[str, Callable[..., Any]] = {
    "short_conv": short_conv_descriptor,
    "delta_net": delta_net_descriptor,
}


def mixer(
    random: Generator,
    kernel: str,
    runs: Sequence[Pass] = ALONE,
    values: Input = Input.NORMAL,
    state: Input = Input.NORMAL,
    with_output: bool = False,
    **shape: Any,
) -> Case:
    weights = Weights(random)
    d = MIXERS[kernel](weights, **shape)
    descriptors = [d, output_after(weights, d)] if with_output else [d]
    return passes.case(weights, descriptors, runs, values, state)


def gated_output(
    random: Generator, runs: Sequence[Pass] = ALONE, values: Input = Input.NORMAL, **shape: Any
) -> Case:
    weights = Weights(random)
    return passes.case(weights, [gated_output_descriptor(weights, **shape)], runs, values)


def model(weights: Weights, family: str) -> list[Any]:
    """A whole token. LFM2 and Qwen3.5 have attention between two layers with a state."""
    if family == "gemma2":
        descriptors = kernels.model(weights, layers=2, window=31)
        for d in descriptors:
            d.soft_cap = {ZL.ZL_OP_ATTENTION: 2.5, ZL.ZL_OP_LM_HEAD: 1.5}.get(d.opcode, 0)
        return descriptors
    embed, qkv, attention, mlp, *head = kernels.model(weights, layers=1)
    if family == "qwen35":
        attention = kernels.attention_descriptor(weights, head_size=8, layer=0, gate_bias=0)
    around = []
    for layer in range(2):
        d = MIXERS["short_conv" if family == "lfm2" else "delta_net"](weights, layer=layer)
        feeding = kernels.mlp_descriptor(weights, width=32, hidden=32)
        around.append([d, output_after(weights, d), feeding])
    return [embed, *around[0], qkv, attention, mlp, *around[1], *head]


def tokens(random: Generator, family: str, runs: Sequence[Pass], state: Input) -> Case:
    weights = Weights(random)
    return passes.case(weights, model(weights, family), runs, state=state, top_k=5)
