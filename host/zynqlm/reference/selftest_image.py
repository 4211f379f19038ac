"""Builds a bundle's selftest image (layout/selftest_image.h) from the golden model."""

import ctypes
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zynqlm.reference.descriptors import inputs
from zynqlm.reference.golden import ExportedModel
from zynqlm.reference.stages import Floats, Stage, by_descriptor
from zynqlm_tools import image, layout
from zynqlm_tools.export.packing import BEAT
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.weights_image import WeightsImage

_LAYOUT = layout.load("selftest_image")

# Of one kernel's relative error on the golden's own input. SmolLM2's outliers bring it to 9e-4.
BOUND = 5e-3
_POSITIONS = 3
_MOST_LAYERS = 6  # that the golden runs, which bounds the time of an export
_KERNELS_IN_A_LAYER = 3


def _layers_with_new_types(weights: WeightsImage) -> list[int]:
    """The first layer with each mix of kernels and block types."""
    first: dict[tuple[int, ...], int] = {}
    for layer in range(min(weights.header.layers, _MOST_LAYERS)):
        descriptors = (weights.descriptors[index] for index in _descriptors_of(layer))
        mix = (each for d in descriptors for each in (d.opcode, *(m.type for m in d.matrix)))
        first.setdefault(tuple(mix), layer)
    return list(first.values())


def _descriptors_of(layer: int) -> range:
    return range(1 + _KERNELS_IN_A_LAYER * layer, 1 + _KERNELS_IN_A_LAYER * (layer + 1))


class _Writer:
    """Lays out the header, then the vectors, then the cases."""

    def __init__(self, golden: dict[str, NDArray[Any]]) -> None:
        self._golden = golden
        self._data = bytearray(ctypes.sizeof(_LAYOUT.ZlSelftestHeader))
        self._cases: list[bytes] = []

    def add(
        self,
        descriptor: int,
        position: int,
        inputs: Sequence[Stage],
        outputs: Sequence[Stage],
        after: Iterable[Floats] = (),
    ) -> None:
        case = _LAYOUT.ZlSelftestCase(
            descriptor=descriptor,
            token=int(self._golden["ids"][position]),
            position=position,
            input=self._append(self._rows(inputs, position)) if inputs else 0,
            expected=self._append([*self._rows(outputs, position), *after]),
        )
        for tensor, stage in zip(case.tensors, outputs, strict=False):
            tensor.name, tensor.count = stage.name.rpartition(".")[2].encode(), stage.size
        self._cases.append(bytes(case))

    def finish(self, weights_crc: int) -> bytes:
        header = _LAYOUT.ZlSelftestHeader(
            weights_crc=weights_crc,
            cases=len(self._data) // BEAT,
            case_count=len(self._cases),
            bound=BOUND,
        )
        self._data[: ctypes.sizeof(header)] = bytes(header)
        whole = self._data + b"".join(self._cases)
        return image.seal(whole, _LAYOUT.ZL_SELFTEST_MAGIC, _LAYOUT.ZL_SELFTEST_VERSION)

    def _rows(self, stages: Sequence[Stage], position: int) -> list[Floats]:
        return [stage.to_board(self._golden[stage.name][position]) for stage in stages]

    def _append(self, vectors: Sequence[Floats]) -> int:
        start = len(self._data) // BEAT
        self._data += np.concatenate(vectors).astype("<f4").tobytes()
        self._data += bytes(-len(self._data) % BEAT)
        return start


def build(gguf: Path, weights_image: Path, context: int) -> bytes:
    """Cases for the embedding, the head, and each kernel of a layer for each mix of types."""
    weights = WeightsImage(weights_image)
    header = weights.header
    layers = _layers_with_new_types(weights)
    positions = min(_POSITIONS, header.trained_context)
    ids = [header.token_count * (2 * n + 1) // (2 * positions) for n in range(positions)]
    model = ExportedModel(GgufFile(gguf), layers[-1] + 1, context)
    golden = model.run(ids)

    traced = by_descriptor(header, header.flags, weights.descriptors[: header.body_count + 1])
    writer = _Writer(golden)
    for position in range(positions):
        writer.add(0, position, [], traced[0])
        for index in itertools.chain.from_iterable(map(_descriptors_of, layers)):
            _, *handed_on = inputs(weights.descriptors[index])  # by a layer's first kernel
            earlier = {stage.name.rpartition(".")[2]: stage for stage in traced[index - 1]}
            residual = traced[index - 1 - bool(handed_on)][-1]
            given = [residual, *map(earlier.__getitem__, handed_on)]
            writer.add(index, position, given, traced[index])
    logits = golden["logits"][-1]
    total = np.logaddexp.reduce(logits, dtype=np.float64, keepdims=True)
    last_output = traced[_descriptors_of(layers[-1])[-1]][-1]
    writer.add(header.body_count, positions - 1, [last_output], traced[-1], [logits, total])
    return writer.finish(header.header.crc)
