"""A GGUF's tensors in the roles, and the row order, that the kernels use."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from zynqlm_tools import layout, tokenizer
from zynqlm_tools.boards import BoardSpec
from zynqlm_tools.export import requantize, rope
from zynqlm_tools.export.layers import Attention, Convolution, DeltaNet, Floats, Layer, Linear, Norm
from zynqlm_tools.export.limits import beyond_the_limits
from zynqlm_tools.export.obstacles import GET_AGAIN, Obstacles
from zynqlm_tools.export.packing import row_chunks
from zynqlm_tools.export.padding import Padding
from zynqlm_tools.export.settings import Reach, Settings, read_settings
from zynqlm_tools.export.shape import Shape
from zynqlm_tools.export.tensors import LONG_ROPE_FACTORS, sizes_of, tensor_obstacles
from zynqlm_tools.tensor import Tensor

_MAX_CONTEXT: int = layout.load("maxima").ZL_MAX_CONTEXT


@dataclass(frozen=True)
class Model:
    name: str
    settings: Settings  # of the model as it is padded
    token_count: int
    vocabulary_crc: int
    embedding: Linear
    positions: Floats | None
    rope_frequencies: Floats | None
    second_rope_frequencies: Floats | None
    layers: list[Layer]
    final_norm: Norm
    head: Linear  # the embedding itself, when they are tied
    conversions: list[requantize.Conversion]
    source: Mapping[str, Tensor]

    @property
    def shape(self) -> Shape:
        return self.settings.shape


def read_model(
    metadata: Mapping[str, Any],
    tensors: Mapping[str, Tensor],
    subject: object = "the model",
    *,
    for_kernels: bool = True,
    board: BoardSpec | None = None,
    context: int = 0,
) -> Model:
    """Checks keys, shapes and vectors, and raises `Obstacles`. No matrix is read yet.

    Without `for_kernels`, a sound model of any size passes. A `board` may have lower limits. The
    `context` chooses between LongRoPE's short and long factors.
    """
    reasons: list[str] = []
    settings = read_settings(metadata, tensors, reasons)
    if settings is None:
        raise Obstacles(subject, reasons)
    padding = Padding(settings)
    if for_kernels:
        reasons.extend(beyond_the_limits(padding.settings.shape, board))
        reasons.extend(padding.obstacles())
        if not settings.family.rope and settings.shape.trained_context > _MAX_CONTEXT:
            reasons.append(
                f"the model has learned {settings.shape.trained_context:,} positions, and the "
                f"limit is {_MAX_CONTEXT:,}: use one with a shorter context"
            )
    reasons.extend(tensor_obstacles(settings, tensors))
    shape = settings.shape
    token_count = tokenizer.token_count(metadata) or shape.vocabulary
    if token_count > shape.vocabulary:
        reasons.append(
            f"there are {token_count:,} tokens, but token_embd.weight has {shape.vocabulary:,} "
            f"rows: {GET_AGAIN}"
        )
    if reasons:
        raise Obstacles(subject, reasons)

    reader = _Reader(settings, padding, tensors, reasons)
    name = metadata.get("general.name")
    embedding = reader.linear("token_embd")
    model = Model(
        name=name if isinstance(name, str) and name else settings.architecture,
        settings=padding.settings,
        token_count=token_count,
        vocabulary_crc=tokenizer.vocabulary_crc(metadata),
        embedding=embedding,
        positions=reader.optional("position_embd.weight"),
        rope_frequencies=reader.rope_frequencies(context),
        second_rope_frequencies=reader.second_rope_frequencies(),
        layers=[reader.layer(index) for index in range(shape.layers)],
        final_norm=reader.norm(settings.family.final_norm),
        head=reader.linear("output") if "output.weight" in tensors else embedding,
        conversions=reader.conversions,
        source=tensors,
    )
    if reasons:
        raise Obstacles(subject, reasons)
    return model


def source_crc(tensors: Mapping[str, Tensor]) -> int:
    """The CRC-32 of all the tensors' stored bytes, in the order of their names."""
    crc = 0
    for _, tensor in sorted(tensors.items()):
        for start, stop in row_chunks(tensor.rows, tensor.columns):
            crc = zlib.crc32(tensor.read(start, stop).tobytes(), crc)
    return crc


class _Reader:
    """Takes tensors whose names and shapes have been checked."""

    def __init__(
        self,
        original: Settings,
        padding: Padding,
        tensors: Mapping[str, Tensor],
        reasons: list[str],
    ) -> None:
        self.original = original
        self.padding = padding
        self.shape = padding.settings.shape
        self.tensors = tensors
        self.reasons = reasons
        self.conversions: list[requantize.Conversion] = []

    def vector(self, name: str) -> Floats:
        values = self.padding.tensor(self.tensors[name]).floats().ravel()
        if not np.isfinite(values).all():
            self.reasons.append(
                f"{name} holds NaN or infinity, so the file is damaged: {GET_AGAIN}"
            )
        return values

    def optional(self, name: str) -> Floats | None:
        return self.vector(name) if name in self.tensors else None

    def norm(self, name: str) -> Norm:
        return Norm(self.vector(f"{name}.weight"), self.optional(f"{name}.bias"))

    def linear(self, name: str) -> Linear:
        stored = self.tensors[f"{name}.weight"]
        weight = self.padding.tensor(stored)
        if requantize.is_converted(weight):
            self.conversions.append(requantize.Conversion(weight, stored))
            weight = self.conversions[-1].result
        return Linear(weight, self.optional(f"{name}.bias"))

    def parts(self, block: str, fused: str, rows: Mapping[str, int]) -> list[Linear]:
        """The matrices of `rows`, which a layer may hold as one with the name `fused`."""
        if f"{block}.{fused}.weight" not in self.tensors:
            return [self.linear(f"{block}.{name}") for name in rows]
        whole = self.linear(f"{block}.{fused}")
        if whole.bias is not None:
            return whole.split(*rows.values())
        return [
            Linear(part.weight, self.optional(f"{block}.{name}.bias"))
            for name, part in zip(rows, whole.split(*rows.values()), strict=True)
        ]

    def taps(self, name: str) -> Floats:
        return self.vector(name).reshape(-1, self.shape.taps).T.copy()

    def rope_frequencies(self, context: int) -> Floats | None:
        if not self.original.family.rope:
            return None
        settings = self.original.rope
        divisors = self.optional("rope_freqs.weight")
        if divisors is None:
            divisors = self.optional(LONG_ROPE_FACTORS[context > settings.short_context])
        return self._frequencies(
            settings.base, settings.scale, 1 if divisors is None else divisors[: settings.size // 2]
        )

    def second_rope_frequencies(self) -> Floats | None:
        base = self.original.second_rope_base
        return self._frequencies(base, 1, 1) if base else None

    def _frequencies(self, base: float, scale: float, divisors: Floats | int) -> Floats:
        pairs = self.original.rope.size // 2
        with np.errstate(all="ignore"):
            exact = base ** -(np.arange(pairs) / pairs) / scale / divisors
            frequencies = exact.astype(np.float32)
        if not np.isfinite(frequencies).all():
            self.reasons.append(
                f"the RoPE settings give a frequency that isn't finite: {GET_AGAIN}"
            )
        return self.padding.frequencies(frequencies)

    def layer(self, index: int) -> Layer:
        block, family = f"blk.{index}", self.original.family
        mixer: Attention | Convolution | DeltaNet
        if not self.original.has_state[index]:
            mixer = self.attention(block, self.original.reaches[index])
        elif family.state_layers == "convolution":
            mixer = self.convolution(block)
        else:
            mixer = self.delta_net(block)
        gate: Linear | None = None
        if family.gated and not family.fused:
            gate = self.linear(f"{block}.ffn_gate")
        up = self.linear(f"{block}.ffn_up")
        if family.fused:
            gate, up = up.split(self.shape.hidden, self.shape.hidden)
        after_mixer, after_mlp = (
            self.vector(f"{block}.post_{part}_norm.weight") if family.post_norms else None
            for part in ("attention", "ffw")
        )
        return Layer(
            mixer_norm=self.norm(f"{block}.attn_norm"),
            mixer=mixer,
            after_mixer=after_mixer,
            mlp_norm=self.norm(f"{block}.{family.mlp_norm}"),
            gate=gate,
            up=up,
            down=self.linear(f"{block}.ffn_down"),
            after_mlp=after_mlp,
        )

    def attention(self, block: str, reach: Reach) -> Attention:
        family, shape, sizes = self.original.family, self.shape, sizes_of(self.padding.settings)
        rows = {"attn_q": sizes["q_rows"], "attn_k": sizes["key"], "attn_v": sizes["key"]}
        q, k, v = self.parts(block, "attn_qkv", rows)
        gate = None
        if family.attention_gate:
            by_head = np.arange(q.weight.rows).reshape(shape.heads, 2, shape.head_size)
            q, gate = q.take(by_head[:, 0].ravel()), q.take(by_head[:, 1].ravel())
        q_norm, k_norm = (self.optional(f"{block}.attn_{part}_norm.weight") for part in "qk")
        if family.rope_halves:
            head = shape.head_size, self.padding.settings.rope.size
            q = q.take(rope.stored_order(shape.heads, *head))
            k = k.take(rope.stored_order(shape.kv_heads, *head))
            if q_norm is not None and k_norm is not None:
                order = rope.stored_order(1, *head)
                q_norm, k_norm = q_norm[order], k_norm[order]
        return Attention(reach, q, k, v, q_norm, k_norm, gate, self.linear(f"{block}.attn_output"))

    def convolution(self, block: str) -> Convolution:
        b, c, x = self.linear(f"{block}.shortconv.in_proj").split(*3 * [self.shape.width])
        taps = self.taps(f"{block}.shortconv.conv.weight")
        return Convolution(b, x, taps, gate=c, output=self.linear(f"{block}.shortconv.out_proj"))

    def delta_net(self, block: str) -> DeltaNet:
        shape = self.shape
        rows = {"attn_qkv": shape.conv_channels, "attn_gate": shape.delta_width}
        qkv, gate = self.parts(block, "attn_qkv_gate", rows)
        rows = {"ssm_beta": shape.delta_heads, "ssm_alpha": shape.delta_heads}
        beta, alpha = self.parts(block, "ssm_beta_alpha", rows)
        step_bias = self.vector(f"{block}.ssm_dt.bias")
        return DeltaNet(
            qkv=qkv,
            alpha=Linear(alpha.weight, step_bias if alpha.bias is None else alpha.bias + step_bias),
            beta=beta,
            taps=self.taps(f"{block}.ssm_conv1d.weight"),
            rates=self.vector(f"{block}.ssm_a"),
            head_norm=self.vector(f"{block}.ssm_norm.weight"),
            gate=gate,
            output=self.linear(f"{block}.ssm_out"),
        )
