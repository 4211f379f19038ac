"""Where each matrix lies in the weights image: in four regions, one for each port.

An image that is too large for one piece of DDR has four such regions in each of its two pieces.
"""

import bisect
import dataclasses
from collections.abc import Sequence
from typing import Any

from zynqlm_tools import plan
from zynqlm_tools.export import packing
from zynqlm_tools.export.packing import BEAT, PORTS
from zynqlm_tools.tensor import Tensor

_BURST_BEATS = 64 // BEAT
_PAGE_BEATS = 4096 // BEAT  # the first of two pieces is whole pages, so that maps of them join
_STAGGER_BUDGET = 0.005  # of the image, for keeping the ports in different DRAM banks


@dataclasses.dataclass(eq=False)
class Stream:
    tensor: Tensor
    offset: int = 0  # of port 0's part, in beats from the start of the image
    port_stride: int = 0
    top_scale: int = 1


class Streams:
    """They lie in the order in which they are added."""

    def __init__(self) -> None:
        self._by_tensor: dict[int, Stream] = {}  # by its id
        self.uses: list[tuple[Any, Any, Stream]] = []  # a descriptor, its matrix, and the stream

    @property
    def all(self) -> list[Stream]:
        return list(self._by_tensor.values())

    def of(self, tensor: Tensor) -> Stream:
        return self._by_tensor.setdefault(id(tensor), Stream(tensor))

    def place(self, start: int, layers: Sequence[Any], most_bytes: int | None) -> list[int]:
        """Fills in the descriptors, and returns the bytes of each piece. `start` counts beats.

        If the image has over `most_bytes`, the last descriptors of `layers` go to a second piece:
        as few as leave the first no larger than that, or else all.
        """
        ends = [_lay_out(self.all, start)]
        if layers and most_bytes is not None and ends[0] * BEAT > most_bytes:

            def lay_out_with(moved: int) -> list[int]:
                chosen = {id(descriptor) for descriptor in layers[-moved:]}
                later = {stream for d, _, stream in self.uses if id(d) in chosen}
                end = _lay_out([stream for stream in self.all if stream not in later], start)
                end = _round_up(end, _PAGE_BEATS)
                return [end, _lay_out([stream for stream in self.all if stream in later], end)]

            too_few = bisect.bisect(
                range(1, len(layers)), False, key=lambda n: lay_out_with(n)[0] * BEAT <= most_bytes
            )
            ends = lay_out_with(too_few + 1)
        for descriptor, matrix, stream in self.uses:
            matrix.offset, descriptor.port_stride = stream.offset, stream.port_stride
        return [(end - before) * BEAT for before, end in zip([0, *ends], ends, strict=False)]


def _lay_out(streams: Sequence[Stream], start: int) -> int:
    """Places these in four regions from `start` on, and returns the last one's end."""
    first = end = _round_up(start, _BURST_BEATS)
    for stream in streams:
        stream.offset, tensor = _round_up(end, _BURST_BEATS), stream.tensor
        end = stream.offset + packing.stream_words(tensor.type, tensor.rows, tensor.columns)
    stride = _round_up(end - first, _BURST_BEATS)
    stagger = plan.staggered(stride * BEAT) // BEAT - stride
    if (PORTS - 1) * stagger < _STAGGER_BUDGET * PORTS * stride:
        stride += stagger
    for stream in streams:
        stream.port_stride = stride
    return end + (PORTS - 1) * stride


def _round_up(value: int, step: int) -> int:
    return value + -value % step
