"""Lays out and writes the weights image of layout/weights_image.h."""

import ctypes
import dataclasses
import io
import os
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO

import numpy as np

from zynqlm_tools import image, layout
from zynqlm_tools.export import packing
from zynqlm_tools.export.balance import balance
from zynqlm_tools.export.blocks import BLOCK_TYPES, Bytes
from zynqlm_tools.export.layers import Attention, Convolution, DeltaNet, Floats, Layer, Linear, Norm
from zynqlm_tools.export.model import Model, read_model, source_crc
from zynqlm_tools.export.packing import BEAT
from zynqlm_tools.export.shape import HEADER_SIZES
from zynqlm_tools.export.streams import Stream, Streams
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.tensor import Tensor

HEAD_PAGE_ROWS = 2048

_PROGRAM = layout.load("program")
_IMAGE = layout.load("weights_image")


class WeightsWriter:
    """Knows the image's size and descriptors before any matrix is read.

    `layers` chooses some layers, which are numbered again from 0. Without `head`, the image has
    neither the embedding nor the head. An image of over `first_piece` bytes is laid out so that it
    can be cut in two, no later than there if that is possible; `pieces` has their sizes.
    """

    def __init__(
        self,
        model: Model,
        layers: Sequence[int] | None = None,
        head: bool = True,
        first_piece: int | None = None,
    ) -> None:
        self.model = model
        self.descriptors: list[Any] = []
        chosen = model.layers if layers is None else [model.layers[index] for index in layers]
        self._layers = self._state_layers = 0  # added so far
        self._body_count = int(head) + 3 * len(chosen)
        pages = self._head_pages() if head else []

        self._vectors: list[tuple[int, Floats]] = []
        tables = ctypes.sizeof(_PROGRAM.ZlDescriptor) * (self._body_count + len(pages))
        self._end = (ctypes.sizeof(_IMAGE.ZlWeightsHeader) + tables) // BEAT
        self._streams = Streams()

        self._rope_frequencies = self._vector(model.rope_frequencies)
        self._second_rope_frequencies = self._vector(model.second_rope_frequencies)
        if head:
            embed = self._descriptor(_PROGRAM.ZL_OP_EMBED)
            embed.output_scale = model.settings.scales.embedding
            if model.positions is not None:
                embed.positions = self._vector(model.positions)
                embed.position_count = model.positions.size // model.shape.width
            if model.head is not model.embedding:
                self._streams.of(model.embedding.weight)
        for layer in chosen:
            self._add_layer(layer)
        if head:
            self._add_head(pages)
            # A tied table is streamed as the head, so it lies after the last layer.
            self._matrix(embed, 0, model.embedding)
        of_layers = self.descriptors[int(head) : self._body_count]
        self.pieces = self._streams.place(self._end, of_layers, first_piece)
        self.size = sum(self.pieces)

    @property
    def matrix_bytes(self) -> int:
        """What `write` reports to `advance`, in all."""
        return sum(stream.tensor.nbytes for stream in self._streams.all)

    def write(self, file: BinaryIO, advance: Callable[[int], None] = lambda _: None) -> None:
        """Writes to an empty file that is also open for reading. Gaps read as zeros."""
        for stream in self._streams.all:
            self._write_stream(file, stream, advance)
        for _, matrix, stream in self._streams.uses:
            matrix.top_scale = stream.top_scale
        for offset, values in self._vectors:
            file.seek(offset * BEAT)
            file.write(values.astype("<f4").tobytes())

        file.seek(0)
        file.write(bytes(self._header()) + b"".join(map(bytes, self.descriptors)))
        image.seal_file(file, _IMAGE.ZL_WEIGHTS_MAGIC, _IMAGE.ZL_WEIGHTS_VERSION)

    def _write_stream(self, file: BinaryIO, stream: Stream, advance: Callable[[int], None]) -> None:
        tensor, at = stream.tensor, stream.offset
        for start, stop in packing.row_chunks(tensor.rows, tensor.columns):
            blocks = tensor.read(start, stop)
            top = packing.top_scale(tensor.type, blocks, tensor.name)
            stream.top_scale = max(stream.top_scale, top)
            ports = packing.pack(tensor.type, blocks, stop - start, tensor.columns)
            for port, beats in enumerate(ports):
                file.seek((at + port * stream.port_stride) * BEAT)
                file.write(beats.data)
            at += ports.shape[1]
            advance(blocks.nbytes)

    def _head_pages(self) -> list[tuple[int, int]]:
        rows = self.model.shape.vocabulary
        most_pages = _PROGRAM.ZL_MAX_DESCRIPTORS - self._body_count
        step = HEAD_PAGE_ROWS * -(-rows // (HEAD_PAGE_ROWS * most_pages))
        return [(first, min(step, rows - first)) for first in range(0, rows, step)]

    def _add_layer(self, layer: Layer) -> None:
        if isinstance(layer.mixer, Attention):
            mixed = self._add_attention(layer.mixer, layer.mixer_norm)
        else:
            mixed = self._add_state(layer.mixer, layer.mixer_norm)
        for descriptor, norm in (
            (mixed, layer.after_mixer),
            (self._add_mlp(layer), layer.after_mlp),
        ):
            descriptor.output_scale = self.model.settings.scales.residual
            if norm is not None:
                descriptor.post_norm = self._vector(norm)
                descriptor.epsilon = self.model.settings.epsilon
        self._layers += 1

    def _add_attention(self, mixer: Attention, norm: Norm) -> Any:
        """This and the next two return the descriptor that adds to the residual."""
        settings, index = self.model.settings, self._layers - self._state_layers
        qkv = self._descriptor(_PROGRAM.ZL_OP_QKV_ROPE, index, norm)
        qkv.flags |= _PROGRAM.ZL_FLAG_ROPE * mixer.reach.rope
        qkv.flags |= _PROGRAM.ZL_FLAG_SECOND_ROPE * mixer.reach.second_rope
        qkv.q_norm, qkv.k_norm = self._vector(mixer.q_norm), self._vector(mixer.k_norm)
        self._matrices(qkv, mixer.q, mixer.k, mixer.v)

        attention = self._descriptor(_PROGRAM.ZL_OP_ATTENTION, index)
        factors = balance(mixer.k.bias, qkv.heads, qkv.head_size)
        qkv.balance = attention.balance = self._vector(factors)
        attention.window, attention.score_scale = mixer.reach.window, settings.scales.scores
        attention.soft_cap = settings.score_cap
        if mixer.gate is None:
            self._matrix(attention, 0, mixer.output)
        else:
            self._add_gate(attention, qkv, mixer.gate, mixer.output)
        return attention

    def _add_state(self, mixer: Convolution | DeltaNet, norm: Norm) -> Any:
        shape, is_delta_net = self.model.shape, isinstance(mixer, DeltaNet)
        opcode = _PROGRAM.ZL_OP_DELTA_NET if is_delta_net else _PROGRAM.ZL_OP_SHORT_CONV
        first = self._descriptor(opcode, self._state_layers, norm)
        output = self._descriptor(_PROGRAM.ZL_OP_GATED_OUTPUT, self._state_layers)
        first.window = shape.taps
        if isinstance(mixer, Convolution):
            first.positions = self._vector(mixer.taps)
            self._matrices(first, mixer.b, mixer.x)
        else:
            for each in (first, output):
                each.heads, each.kv_heads = shape.delta_heads, shape.delta_key_heads
                each.head_size = shape.delta_head_size
            first.positions = self._vector(np.concatenate([mixer.taps.ravel(), mixer.rates]))
            self._matrices(first, mixer.qkv, mixer.alpha, mixer.beta)
            output.q_norm = self._vector(mixer.head_norm)
        self._add_gate(output, first, mixer.gate, mixer.output)
        self._state_layers += 1
        return output

    def _add_gate(self, descriptor: Any, before: Any, gate: Linear, output: Linear) -> None:
        """The gate takes the same norm as the descriptor before, and is streamed first."""
        descriptor.flags |= before.flags & _PROGRAM.ZL_FLAG_LAYER_NORM
        descriptor.epsilon = before.epsilon
        descriptor.norm_weight, descriptor.norm_bias = before.norm_weight, before.norm_bias
        self._matrix(descriptor, 1, gate)
        self._matrix(descriptor, 0, output)

    def _add_mlp(self, layer: Layer) -> Any:
        mlp = self._descriptor(_PROGRAM.ZL_OP_MLP, self._layers, layer.mlp_norm)
        mlp.flags |= _PROGRAM.ZL_FLAG_GELU * self.model.settings.family.gelu
        up = layer.up
        if layer.gate is not None:
            mlp.flags |= _PROGRAM.ZL_FLAG_GATED
            if layer.gate.weight.type == up.weight.type:
                mlp.flags |= _PROGRAM.ZL_FLAG_PAIRED
                up = _paired(layer.gate, up)
            else:
                self._matrix(mlp, 0, layer.gate)
        self._matrix(mlp, 1, up)
        self._matrix(mlp, 2, layer.down)
        return mlp

    def _add_head(self, pages: list[tuple[int, int]]) -> None:
        first = self._descriptor(_PROGRAM.ZL_OP_LM_HEAD, 0, self.model.final_norm)
        first.output_scale = self.model.settings.scales.logits
        first.soft_cap = self.model.settings.logit_cap
        for first_row, row_count in pages:
            page = first
            if first_row:
                page = type(first).from_buffer_copy(first)
                page.flags |= _PROGRAM.ZL_FLAG_CONTINUE
                self.descriptors.append(page)
            page.first_row, page.row_count = first_row, row_count
            self._matrix(page, 0, self.model.head)

    def _descriptor(self, opcode: int, layer: int = 0, norm: Norm | None = None) -> Any:
        shape, settings = self.model.shape, self.model.settings
        descriptor = _PROGRAM.ZlDescriptor(
            opcode=opcode,
            width=shape.width,
            layer=layer,
            heads=shape.heads,
            kv_heads=shape.kv_heads,
            head_size=shape.head_size,
        )
        if norm is not None:
            descriptor.flags = _PROGRAM.ZL_FLAG_LAYER_NORM * settings.family.layer_norm
            descriptor.epsilon = settings.epsilon
            descriptor.norm_weight = self._vector(norm.weight)
            descriptor.norm_bias = self._vector(norm.bias)
        self.descriptors.append(descriptor)
        return descriptor

    def _vector(self, values: Floats | None) -> int:
        if values is None:
            return 0
        offset = self._end
        self._vectors.append((offset, values))
        self._end += -(-values.nbytes // BEAT)
        return offset

    def _matrices(self, descriptor: Any, *linears: Linear) -> None:
        for place, linear in enumerate(linears):
            self._matrix(descriptor, place, linear)

    def _matrix(self, descriptor: Any, place: int, linear: Linear) -> None:
        matrix = descriptor.matrix[place]
        matrix.rows, matrix.columns = linear.weight.rows, linear.weight.columns
        matrix.type = BLOCK_TYPES.index(linear.weight.type)
        matrix.bias = self._vector(linear.bias)
        self._streams.uses.append((descriptor, matrix, self._streams.of(linear.weight)))

    def _header(self) -> Any:
        model, family, rope = self.model, self.model.settings.family, self.model.settings.rope
        shape = dataclasses.replace(
            model.shape, layers=self._layers, state_layers=self._state_layers
        )
        return _IMAGE.ZlWeightsHeader(
            version=_IMAGE.ZL_WEIGHTS_VERSION,
            vocabulary_crc=model.vocabulary_crc,
            source_crc=source_crc(model.source),
            flags=_IMAGE.ZL_MODEL_ROPE * family.rope
            | _IMAGE.ZL_MODEL_ROPE_HALVES * family.rope_halves
            | _IMAGE.ZL_MODEL_GATED * family.gated
            | _IMAGE.ZL_MODEL_SECOND_ROPE * bool(self._second_rope_frequencies)
            | model.settings.sampling_flags,
            name=_printable(model.name, _IMAGE.ZlWeightsHeader.name.size - 1),
            architecture=model.settings.architecture.encode(),
            **{name: getattr(shape, name) for name in HEADER_SIZES},
            state_beats=shape.state_beats,
            token_count=model.token_count,
            descriptors=ctypes.sizeof(_IMAGE.ZlWeightsHeader) // BEAT,
            descriptor_count=len(self.descriptors),
            body_count=self._body_count,
            rope_frequencies=self._rope_frequencies,
            rope_gain=0 if rope.gain == 1 else rope.gain,
            rope_values=0 if rope.size == shape.head_size else rope.size,
            second_rope_frequencies=self._second_rope_frequencies,
            **vars(model.settings.sampling),
        )


def build_weights(
    source: str | os.PathLike[str] | GgufFile | Model,
    layers: Sequence[int] | None = None,
    head: bool = True,
) -> bytes:
    """A weights image in memory. The model's tokenizer need not be supported, or there at all."""
    if not isinstance(source, GgufFile | Model):
        source = GgufFile(source)
    if not isinstance(source, Model):
        source = read_model(source.metadata, source.tensors, source.path)
    file = io.BytesIO()
    WeightsWriter(source, layers, head).write(file)
    return file.getvalue()


def _paired(gate: Linear, up: Linear) -> Linear:
    """Gate's and up's rows in turn, so that one activation can follow each two results."""
    rows, columns = up.weight.rows, up.weight.columns

    def read_rows(start: int, stop: int) -> Bytes:
        halves = [part.weight.read(start // 2, stop // 2) for part in (gate, up)]
        return np.stack(halves, axis=1).reshape(stop - start, -1)

    name = f"{gate.weight.name} or {up.weight.name}"
    weight = Tensor(name, up.weight.type, (2 * rows, columns), read_rows)
    if gate.bias is None and up.bias is None:
        return Linear(weight)
    biases = [np.zeros(rows, np.float32) if part.bias is None else part.bias for part in (gate, up)]
    return Linear(weight, np.stack(biases, axis=1).ravel())


def _printable(text: str, most_bytes: int) -> bytes:
    """A board prints the name on a terminal, so it holds whole, printable characters only."""
    kept = "".join(c if c.isprintable() else " " for c in text[:most_bytes])
    return kept.encode()[:most_bytes].decode(errors="ignore").encode()
