"""Reads a weights image, and counts the bytes that its descriptors need for one token."""

import ctypes
import mmap
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from zynqlm_tools import image, layout
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export import packing
from zynqlm_tools.export.packing import BEAT, PORTS
from zynqlm_tools.plan import REST

_IMAGE = layout.load("weights_image")
_PROGRAM = layout.load("program")
_CACHE_VALUE_BYTES = 2
_STATE_VALUE_BYTES = 4


class WeightsImage:
    """Checks the magic, the version and the size; `check` also reads everything, for the CRC.

    If the image is in two pieces, `source` is the first one's file, and `files` has both.
    """

    def __init__(self, source: str | os.PathLike[str] | bytes) -> None:
        self.name = "the weights image" if isinstance(source, bytes) else str(source)
        self._source = source if isinstance(source, bytes) else Path(source)
        self.files = [] if isinstance(source, bytes) else _files(Path(source))
        if len(self.files) > 1:
            self.name += f" with {self.files[1].name}"
        self.check(whole=False)
        self._pieces = [source] if isinstance(source, bytes) else list(map(_mapped, self.files))
        self.size = sum(map(len, self._pieces))
        self.header = self._structure(_IMAGE.ZlWeightsHeader, 0)
        self._check_understood(self.header, _IMAGE.ZL_ALL_MODEL_FLAGS)
        step = ctypes.sizeof(_PROGRAM.ZlDescriptor)
        count = self.header.descriptor_count
        if not 0 < count <= _PROGRAM.ZL_MAX_DESCRIPTORS:
            self._damaged(f"it claims {count:,} descriptors")
        self.descriptors = [
            self._structure(_PROGRAM.ZlDescriptor, self.header.descriptors * BEAT + index * step)
            for index in range(count)
        ]
        for descriptor in self.descriptors:
            self._check_understood(descriptor, _PROGRAM.ZL_ALL_FLAGS)
        for matrix in (matrix for each in self.descriptors for matrix in used_matrices(each)):
            try:
                packing.row_bytes(matrix.type, matrix.columns)
            except (IndexError, ValueError):
                self._damaged("a matrix has an impossible type or width")

    def check(self, whole: bool = True) -> None:
        magic, version = _IMAGE.ZL_WEIGHTS_MAGIC, _IMAGE.ZL_WEIGHTS_VERSION
        rest = self.files[1] if len(self.files) > 1 else None
        image.check(self._source, self.name, magic, version, whole=whole, rest=rest)

    @property
    def data(self) -> bytes:
        return b"".join(self._pieces)

    def vector(self, offset: int, count: int) -> NDArray[np.float32]:
        return np.frombuffer(self._bytes(offset * BEAT, 4 * count), "<f4")

    def streams(self, descriptor: Any, place: int) -> NDArray[np.uint8]:
        """One of a descriptor's matrices, as [port, word, 16 bytes]."""
        matrix = descriptor.matrix[place]
        size = packing.stream_words(matrix.type, matrix.rows, matrix.columns) * BEAT
        starts = (matrix.offset + port * descriptor.port_stride for port in range(PORTS))
        joined = b"".join(self._bytes(start * BEAT, size) for start in starts)
        return np.frombuffer(joined, np.uint8).reshape(PORTS, -1, BEAT)

    def blocks(self, descriptor: Any, place: int) -> NDArray[np.uint8]:
        """The same matrix as GGUF blocks, [row, byte], with its rows in the stored order."""
        matrix = descriptor.matrix[place]
        streams = self.streams(descriptor, place)
        return packing.unpack(matrix.type, streams, matrix.rows, matrix.columns)

    def _check_understood(self, structure: Any, known_flags: int) -> None:
        try:
            image.check_understood(self.name, structure, known_flags)
        except ZynqlmError:
            self.check()  # damage is the likelier cause
            raise

    def _structure(self, kind: Any, start: int) -> Any:
        return kind.from_buffer_copy(self._bytes(start, ctypes.sizeof(kind)))

    def _bytes(self, start: int, count: int) -> bytes:
        piece = self._pieces[0]
        if start >= len(piece):
            start, piece = start - len(piece), self._pieces[-1] if self.size > len(piece) else b""
        if start + count > len(piece):
            self._damaged("it points beyond its end")
        return piece[start : start + count]

    def _damaged(self, how: str) -> NoReturn:
        raise ZynqlmError(f"{self.name} is damaged: {how}. Copy or export the bundle again")


@dataclass(frozen=True)
class UsefulBytes:
    """What one token can't do without moving. Padding, vectors and exponents don't count."""

    matrices: int  # each streamed matrix's blocks
    embedding: int  # one row
    cache: int  # K and V of the earlier positions that it sees, at 2 bytes a value
    state: int = 0  # of a hybrid model: read once, and written once

    @property
    def total(self) -> int:
        return self.matrices + self.embedding + self.cache + self.state


def useful_bytes(descriptors: Iterable[Any], position: int) -> UsefulBytes:
    matrices = embedding = cache = state = 0
    for descriptor in descriptors:
        for matrix in used_matrices(descriptor):
            row = packing.row_bytes(matrix.type, matrix.columns)
            if descriptor.opcode == _PROGRAM.ZL_OP_EMBED:
                embedding += row
            else:
                is_page = descriptor.opcode == _PROGRAM.ZL_OP_LM_HEAD
                matrices += row * (descriptor.row_count if is_page else matrix.rows)
        if descriptor.opcode == _PROGRAM.ZL_OP_ATTENTION:
            earlier = min(position, descriptor.window - 1) if descriptor.window else position
            cache += earlier * 2 * descriptor.kv_heads * descriptor.head_size * _CACHE_VALUE_BYTES
        if has_state(descriptor):
            state += 2 * _state_values(descriptor) * _STATE_VALUE_BYTES
    return UsefulBytes(matrices, embedding, cache, state)


def has_state(descriptor: Any) -> bool:
    return descriptor.opcode in (_PROGRAM.ZL_OP_SHORT_CONV, _PROGRAM.ZL_OP_DELTA_NET)


def _state_values(descriptor: Any) -> int:
    values: int = (descriptor.window - 1) * descriptor.matrix[0].rows
    if descriptor.opcode == _PROGRAM.ZL_OP_DELTA_NET:
        values += descriptor.heads * descriptor.head_size**2
    return values


def used_matrices(descriptor: Any) -> Iterator[Any]:
    return (matrix for matrix in descriptor.matrix if matrix.rows)


def rest_of(weights: Path) -> Path:
    """Where the second piece of an image is, if it has one."""
    return weights.with_stem(REST)


def _files(weights: Path) -> list[Path]:
    """A stray file of that name is no part of an image that is whole."""
    rest = rest_of(weights)
    if not (rest.is_file() and rest.stat().st_size):
        return [weights]
    with weights.open("rb") as file:
        header = _IMAGE.ZlImageHeader()
        file.readinto(header)
    return [weights, rest] if header.bytes > weights.stat().st_size else [weights]


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
