"""Makes descriptors, and the random weights behind them."""

import enum
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zynqlm.cases.memory import MemoryBuilder, beats
from zynqlm.cases.programs import ZL
from zynqlm_tools.export import packing
from zynqlm_tools.export.blocks import BLOCK_TYPES, FORMATS, ggml_type
from zynqlm_tools.tensor import dequantize

_LARGEST_F16, _SIGN = 0x7BFF, 0x8000
_CORNER_SCALES = (0, 1, 0x03FF, 0x0400, 0x3C00, _LARGEST_F16)
_GAP = bytes([0xFF]) * packing.BEAT


class Scales(enum.Enum):
    """What the f16 scales of otherwise random block bytes are."""

    ORDINARY = enum.auto()  # either sign, over three octaves, for results of about 1
    ANY = enum.auto()  # every finite f16
    EXTREME = enum.auto()  # zero, and both ends of the subnormal and the normal range
    SUBNORMAL = enum.auto()
    LARGEST = enum.auto()  # and each block's other bytes all alike: the largest sums


@dataclass(frozen=True)
class Matrix:
    type: str
    blocks: NDArray[np.uint8]  # [row, byte], as in a GGUF
    columns: int
    bias: NDArray[np.float64] | None = None


def narrowest(kind: str) -> int:
    """The fewest columns that a matrix of this type can have."""
    return packing.BLOCK * FORMATS[ggml_type(kind)].tiles


class Weights:
    """Collects what descriptors point at. `image` is the result."""

    def __init__(self, random: np.random.Generator, scales: Scales = Scales.ORDINARY) -> None:
        self.random, self._scales = random, scales
        self._memory = MemoryBuilder()

    def image(self) -> bytes:
        return self._memory.build().data.tobytes()

    def matrix(self, kind: str, rows: int, columns: int, bias: float = 0) -> Matrix:
        """`bias` is the size of its biases."""
        form = FORMATS[ggml_type(kind)]
        shape = (rows * columns // narrowest(kind), form.record.itemsize)
        blocks = self.random.integers(256, size=shape, dtype=np.uint8)
        if self._scales is Scales.LARGEST:
            fills = self.random.choice(np.array([0x00, 0x7F, 0x80, 0xFF], np.uint8), rows)
            blocks.reshape(rows, -1)[:] = fills[:, None]
        records = blocks.view(form.record).ravel()
        for name in form.scale_names:
            records[name] = np.float16(1).view(np.uint16)
        typical = dequantize(blocks[:64], ggml_type(kind)).std() * np.sqrt(columns)
        for name in form.scale_names:
            records[name] = self._scale_bits(len(records), float(typical))
        biases = self.random.normal(0, bias, rows) if bias else None
        return Matrix(kind, blocks.reshape(rows, -1), columns, biases)

    def embed(self, table: Matrix, positions: int = 0) -> Any:
        d = self._descriptor(ZL.ZL_OP_EMBED, table.columns, [table], position_count=positions)
        if positions:
            d.positions = self.vector(self.random.normal(size=positions * table.columns))
        return d

    def qkv_rope(
        self,
        matrices: list[Matrix],
        head_size: int,
        flags: int,
        head_norms: bool = False,
        **fields: int,
    ) -> Any:
        heads, kv_heads = (len(each.blocks) // head_size for each in matrices[:2])
        fields |= {"heads": heads, "kv_heads": kv_heads, "head_size": head_size, "flags": flags}
        d = self._normed(ZL.ZL_OP_QKV_ROPE, matrices[0].columns, [*matrices], **fields)
        if head_norms:
            d.q_norm, d.k_norm = self._gains(head_size), self._gains(head_size)
        return d

    def attention(
        self,
        output: Matrix,
        kv_heads: int,
        head_size: int,
        gate: Matrix | None = None,
        **fields: int,
    ) -> Any:
        heads = output.columns // head_size
        fields |= {"heads": heads, "kv_heads": kv_heads, "head_size": head_size}
        make = self._normed if gate else self._descriptor
        return make(ZL.ZL_OP_ATTENTION, len(output.blocks), [output, gate], **fields)

    def short_conv(self, b: Matrix, x: Matrix, taps: NDArray[Any], **fields: int) -> Any:
        """`taps` are [position, channel]."""
        fields |= {"window": len(taps), "positions": self.vector(taps)}
        return self._normed(ZL.ZL_OP_SHORT_CONV, b.columns, [b, x], **fields)

    def delta_net(
        self,
        matrices: list[Matrix],
        head_size: int,
        taps: NDArray[Any],
        rates: ArrayLike,
        **fields: int,
    ) -> Any:
        channels, heads = (len(each.blocks) for each in matrices[:2])
        fields |= {"heads": heads, "kv_heads": (channels // head_size - heads) // 2}
        fields |= {"head_size": head_size, "window": len(taps)}
        fields["positions"] = self.vector(np.append(taps, rates))
        return self._normed(ZL.ZL_OP_DELTA_NET, matrices[0].columns, [*matrices], **fields)

    def gated_output(self, output: Matrix, gate: Matrix, head_size: int = 0, **fields: int) -> Any:
        """With a `head_size` it is DeltaNet's, and takes each head's norm."""
        if head_size:
            heads = output.columns // head_size
            fields = {"heads": heads, "kv_heads": heads, "head_size": head_size} | fields
            fields["q_norm"] = self._gains(head_size)
        return self._normed(ZL.ZL_OP_GATED_OUTPUT, gate.columns, [output, gate], **fields)

    def balance(self, d: Any) -> None:
        """Gives a descriptor random factors for Q and K that leave q.k as it is."""
        halvings = self.random.integers(4, size=(d.kv_heads, d.head_size))
        doublings = halvings.repeat(d.heads // d.kv_heads, axis=0)
        d.balance = self.vector(np.exp2(np.concatenate([doublings, -halvings])).ravel())

    def with_options(
        self, d: Any, post_norm: float = False, biased_norm: float = False, **fields: float
    ) -> Any:
        """Sets further fields of a descriptor."""
        if biased_norm:
            d.norm_bias = self.vector(self.random.normal(0, 0.3, d.width))
        if post_norm:
            d.post_norm, d.epsilon = self._gains(d.width), 1e-5
        for name, value in fields.items():
            setattr(d, name, value)
        return d

    def mlp(self, gate: Matrix | None, up: Matrix, down: Matrix, flags: int) -> Any:
        return self._normed(ZL.ZL_OP_MLP, up.columns, [gate, up, down], flags=flags)

    def head(self, table: Matrix, flags: int = 0) -> Any:
        rows = len(table.blocks)
        return self._normed(ZL.ZL_OP_LM_HEAD, table.columns, [table], flags=flags, row_count=rows)

    def _normed(self, opcode: int, width: int, matrices: list[Matrix | None], **fields: int) -> Any:
        d = self._descriptor(opcode, width, matrices, **fields)
        d.epsilon, d.norm_weight = 1e-5, self._gains(width)
        if d.flags & ZL.ZL_FLAG_LAYER_NORM:
            d.norm_bias = self.vector(self.random.normal(0, 0.3, width))
        return d

    def _descriptor(
        self, opcode: int, width: int, matrices: list[Matrix | None], **fields: int
    ) -> Any:
        d = ZL.ZlDescriptor(opcode=opcode, width=width, **fields)
        ports = [b""] * packing.PORTS
        for slot, matrix in zip(d.matrix, matrices, strict=False):
            if matrix is not None:
                slot.offset = beats(len(ports[0]))
                slot.rows, slot.columns = len(matrix.blocks), matrix.columns
                slot.type = BLOCK_TYPES.index(ggml_type(matrix.type))
                slot.top_scale = packing.top_scale(matrix.type, matrix.blocks)
                slot.bias = 0 if matrix.bias is None else self.vector(matrix.bias)
                streams = packing.pack(matrix.type, matrix.blocks, slot.rows, slot.columns)
                ports = [
                    old + new.tobytes() + _GAP for old, new in zip(ports, streams, strict=True)
                ]
        d.port_stride, first = beats(len(ports[0])), self._memory.place(b"".join(ports))
        for slot in d.matrix:
            slot.offset += first if slot.rows else 0
        return d

    def _gains(self, count: int) -> int:
        signs = self.random.choice([-1, 1, 1], count)
        return self.vector(signs * 2 ** self.random.uniform(-2, 1, count))

    def copy_of(self, offset: int, values: int) -> int:
        """The offset of a copy of so many 32-bit values, which lies after all else so far."""
        return self._memory.place(self._memory.build().view(offset, values, np.uint32))

    def vector(self, values: ArrayLike) -> int:
        return self._memory.place(np.asarray(values, "<f4"))

    def _scale_bits(self, count: int, typical: float) -> NDArray[Any]:
        magnitudes: NDArray[Any]
        match self._scales:
            case Scales.ORDINARY:
                sizes = 2 ** self.random.uniform(-2, 1, count) / typical
                magnitudes = sizes.astype(np.float16).view(np.uint16)
            case Scales.ANY:
                magnitudes = self.random.integers(_LARGEST_F16 + 1, size=count)
            case Scales.EXTREME:
                magnitudes = self.random.choice(_CORNER_SCALES, count)
            case Scales.SUBNORMAL:
                magnitudes = self.random.integers(0x0400, size=count)
            case Scales.LARGEST:
                return np.full(count, _LARGEST_F16)
        return np.asarray(magnitudes | self.random.choice([0, _SIGN], count))
