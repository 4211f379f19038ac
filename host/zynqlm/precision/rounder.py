"""A model's matrices, fitted to a text: what each type would lose, and the file for a choice."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from gguf import GGML_QUANT_SIZES
from gguf import GGMLQuantizationType as Type

from zynqlm.precision.curvature import Curvature
from zynqlm.precision.scratch import Scratch
from zynqlm.precision.speed_limit import Types
from zynqlm_tools.convert import fitting
from zynqlm_tools.convert.architecture import Tensor
from zynqlm_tools.convert.quantize import Bytes, quantize
from zynqlm_tools.convert.retyping import GgufModel
from zynqlm_tools.convert.writer import OutputTensor, write_gguf
from zynqlm_tools.tensor import dequantize

_SAMPLED_ROWS = 24


def possible_types(tensor: Tensor) -> list[Type]:
    """A row that isn't whole blocks stays F16, and `export` pads and rounds it."""
    whole = [kind for kind in fitting.TYPES if tensor.shape[1] % GGML_QUANT_SIZES[kind][0] == 0]
    return whole or [Type.F16]


class Rounder:
    def __init__(self, model: GgufModel, scratch: Scratch) -> None:
        self._model, self._scratch = model, scratch
        self._tensors = {tensor.name: tensor for tensor in model.architecture.tensors}
        self.weights = sum(tensor.size for tensor in self._tensors.values())

    def learn(self, curvature: Curvature) -> dict[Type, float]:
        """Keeps what rounding a matrix needs, and estimates the KL that each type would add."""
        name, kinds = curvature.name, possible_types(self._tensors[curvature.name])
        if kinds == [Type.F16]:
            return {Type.F16: 0.0}
        inputs = fitting.Inputs.correlated(curvature.hessian)
        assert inputs.carry is not None
        self._scratch["order", name], self._scratch["costs", name] = inputs.order, inputs.costs
        self._scratch["carry", name] = inputs.carry[np.tri(len(inputs.order), dtype=bool)]

        # Once errors are carried, each column's own miss costs what D says. So a sample of rows,
        # drawn by their shares, needs only to be rounded with those weights.
        costs = inputs.costs[np.argsort(inputs.order)] * curvature.hessian.diagonal().mean()
        draws = (np.arange(_SAMPLED_ROWS) + 0.5) / _SAMPLED_ROWS
        source = self._model.gguf.tensors[name]
        numbers = np.searchsorted(np.cumsum(curvature.row_shares), draws)
        rows = dequantize(np.vstack([source.read(row, row + 1) for row in numbers]), source.type)
        weighted = fitting.Inputs.independent(costs)
        errors = {
            kind: dequantize(fitting.fit(rows, kind, weighted), kind) - rows for kind in kinds
        }
        return {kind: float(np.mean(np.square(each) @ costs)) for kind, each in errors.items()}

    def write(self, path: Path, types: Types, advance: Callable[[int], None]) -> None:
        """`advance` is told of the weights as they are done. A second file rounds only what the
        first had in another type."""
        tensors = []
        for name, tensor in self._tensors.items():
            kind = types.get(name, Type.F32)
            tensors.append(
                OutputTensor(name, tensor.shape, kind, self._pieces(tensor, kind, advance))
            )
        write_gguf(path, self._model.metadata, tensors)

    def _pieces(
        self, tensor: Tensor, kind: Type, advance: Callable[[int], None]
    ) -> Iterator[Bytes]:
        inputs = self._inputs(tensor.name) if kind in fitting.TYPES else None
        for number, rows in enumerate(self._model.read(tensor)):
            if (key := ("blocks", tensor.name, kind, number)) not in self._scratch:
                self._scratch[key] = (
                    fitting.fit(rows, kind, inputs) if inputs else quantize(rows, kind)
                )
            yield self._scratch[key]
            advance(rows.size)

    def _inputs(self, name: str) -> fitting.Inputs:
        order = self._scratch["order", name]
        carry = np.zeros((len(order), len(order)), np.float32)
        carry[np.tri(len(order), dtype=bool)] = self._scratch["carry", name]
        return fitting.Inputs(order, self._scratch["costs", name], carry)
