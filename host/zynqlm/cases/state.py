"""Reads and writes one layer's part of a state, as layout/program.h lays it out."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zynqlm.cases.case import Access
from zynqlm.cases.memory import Memory
from zynqlm_tools import layout

ZL = layout.load("program")

_BEAT_FLOATS, _BURST_BEATS = 4, 16


def offset_before(states: Any, index: int) -> int:
    """Of the state that a position of the pass reads."""
    return int(states.after[index - 1] if index else states.before)


class LayerState:
    """DeltaNet's matrices are [head, key, value], and a convolution's inputs [position, channel].

    An `address` is that of a whole state.
    """

    def __init__(self, d: Any) -> None:
        heads = d.heads if d.opcode == ZL.ZL_OP_DELTA_NET else 0
        self.matrices_shape = (heads, d.head_size, d.head_size)
        self.inputs_shape = (d.window - 1, d.matrix[0].rows)
        self._matrices_beats = heads * d.head_size**2 // _BEAT_FLOATS
        self._inputs_beats = (d.window - 1) * d.matrix[0].rows // _BEAT_FLOATS
        beats = self._matrices_beats + -(-self._inputs_beats // _BURST_BEATS) * _BURST_BEATS
        self._first: int = d.layer * beats
        self.end: int = self._first + beats

    def access(self, address: int, writing: bool = False) -> Access:
        """Without the padding."""
        return Access(address + self._first, self._matrices_beats + self._inputs_beats, writing)

    def stored(self, memory: Memory, address: int) -> NDArray[np.float32]:
        """A view of all of its values, in memory's order."""
        first, beats, *_ = self.access(address)
        return memory.view(first, beats * _BEAT_FLOATS)

    def read(self, memory: Memory, address: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """The matrices and the inputs."""
        values = self.stored(memory, address)
        tiled, inputs = np.split(values, [self._matrices_beats * _BEAT_FLOATS])
        heads, size, _ = self.matrices_shape
        tiles = tiled.reshape(heads, size // ZL.ZL_STATE_TILE, size, ZL.ZL_STATE_TILE)
        return tiles.swapaxes(1, 2).reshape(self.matrices_shape), inputs.reshape(self.inputs_shape)

    def in_memory_order(self, matrices: ArrayLike, inputs: ArrayLike) -> NDArray[np.float32]:
        heads, size, _ = self.matrices_shape
        tiles = np.reshape(matrices, (heads, size, size // ZL.ZL_STATE_TILE, ZL.ZL_STATE_TILE))
        return np.concatenate([tiles.swapaxes(1, 2).ravel(), np.ravel(inputs)]).astype("<f4")
