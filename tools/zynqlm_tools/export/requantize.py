"""A matrix of a type that the kernels don't decode becomes one that they do.

It is widened where that keeps every value. Otherwise it is rounded, and the cost is measured.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from gguf import GGML_QUANT_SIZES
from gguf import GGMLQuantizationType as GgmlType
from numpy.typing import NDArray

from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export.blocks import BLOCK_TYPES, Bytes
from zynqlm_tools.export.padding import Padding
from zynqlm_tools.export.rounding import rounding_of
from zynqlm_tools.export.settings import read_settings
from zynqlm_tools.export.widening import WIDENINGS
from zynqlm_tools.families import FLOAT_TABLES
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.tensor import Tensor, dequantize

Floats = NDArray[np.float32]


def is_converted(tensor: Tensor) -> bool:
    is_matrix = tensor.rows > 1 or tensor.name in ("token_embd.weight", "output.weight")
    return is_matrix and tensor.type not in BLOCK_TYPES and not tensor.name.endswith(FLOAT_TABLES)


def is_rounded(tensor: Tensor) -> bool:
    """Whether its conversion changes values."""
    return is_converted(tensor) and tensor.type not in WIDENINGS


def exported_bytes(tensor: Tensor) -> int:
    return Conversion(tensor).result.nbytes if is_converted(tensor) else tensor.nbytes


def as_exported(gguf: GgufFile) -> Callable[[str, Floats], Floats]:
    """The golden's `replace` hook: turns a tensor's rows into the values that a bundle holds."""
    settings = read_settings(gguf.metadata, gguf.tensors, [])
    padding = settings and Padding(settings)

    def replace(name: str, rows: Floats) -> Floats:
        tensor = gguf.tensors[name]
        source = padding.tensor(tensor) if padding else tensor
        if not is_rounded(source):
            return rows
        kind, to_blocks = rounding_of(source.type)
        places, count = (padding and padding.columns(name)) or (slice(None), tensor.columns)
        padded = np.zeros((len(rows), count), np.float32)
        padded[:, places] = rows
        return dequantize(to_blocks(padded), kind)[:, places]

    return replace


class Conversion:
    """One matrix in its new type. The error is added up as its rows are read, each row once.

    `stored` is the GGUF's own tensor, if `source` is a padded one.
    """

    def __init__(self, source: Tensor, stored: Tensor | None = None) -> None:
        self.source, self.stored = source, stored or source
        if source.type in WIDENINGS:
            kind, read_rows = WIDENINGS[source.type][0], self._widened_rows
        else:
            kind, read_rows = rounding_of(source.type)[0], self._rounded_rows
        self.result = Tensor(source.name, kind, source.shape, read_rows)
        self.squared_values = self.squared_errors = 0.0
        self._measured_rows = 0

    def _widened_rows(self, start: int, stop: int) -> Bytes:
        kind = self.source.type
        blocks = self.source.read(start, stop).reshape(-1, GGML_QUANT_SIZES[kind][1])
        return WIDENINGS[kind][1](blocks).reshape(stop - start, -1)

    def _rounded_rows(self, start: int, stop: int) -> Bytes:
        values = dequantize(self.source.read(start, stop), self.source.type)
        if not np.isfinite(values).all():
            raise ZynqlmError(
                f"{self.source.name} holds a NaN or infinite value or scale, so the file is "
                "damaged: download or convert it again"
            )
        blocks = rounding_of(self.source.type)[1](values)
        if start <= self._measured_rows < stop:
            new = slice(self._measured_rows - start, None)
            errors = dequantize(blocks[new], self.result.type) - values[new]
            self.squared_values += float(np.square(values[new], dtype=np.float64).sum())
            self.squared_errors += float(np.square(errors, dtype=np.float64).sum())
            self._measured_rows = stop
        return blocks


def notices(conversions: Sequence[Conversion], measured: bool = True) -> list[str]:
    """The cost for each pair of types. The error is known once the matrices have been read."""
    groups: dict[tuple[GgmlType, GgmlType], list[Conversion]] = {}
    for each in conversions:
        groups.setdefault((each.stored.type, each.result.type), []).append(each)
    lines = []
    for (kind, result), group in sorted(groups.items()):
        before = sum(conversion.stored.nbytes for conversion in group)
        after = sum(conversion.result.nbytes for conversion in group)
        values = sum(conversion.squared_values for conversion in group)
        error = math.sqrt(sum(conversion.squared_errors for conversion in group) / (values or 1))
        count = "1 matrix becomes" if len(group) == 1 else f"{len(group)} matrices become"
        cause = f"the kernels don't decode {kind.name}"
        if kind in BLOCK_TYPES:
            cause = f"the padding falls inside blocks of {kind.name}"
        loss = f", with a relative RMS error of {error:.2%}" if measured else ""
        if group[0].source.type in WIDENINGS:
            loss = ", without loss"
        is_slower = _bits(kind) < _bits(GgmlType.Q4_K) < _bits(result)
        remedy = "; a file with Q4_K in their place would run faster" if is_slower else ""
        lines.append(
            f"{cause}, so {count} {result.name}: {before:,} bytes become {after:,} "
            f"({after / before:.2f} times){loss}{remedy}"
        )
    return lines


def _bits(kind: GgmlType) -> float:
    weights, size = GGML_QUANT_SIZES[kind]
    return 8 * size / weights
