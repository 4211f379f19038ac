"""A GGUF's settings and tensors, read from the disk and dequantized only when asked for."""

import os
import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Replace = Callable[[str, Floats], Floats]

_LONGEST_SETTING = 512  # a setting may be an array with a value for each layer


class _Reader(gguf.GGUFReader):
    """Steps over the vocabulary's arrays, which take seconds to parse and are not needed."""

    def _get_field_parts(self, orig_offs: int, raw_type: int) -> tuple[int, Any, Any, Any]:
        if raw_type != gguf.GGUFValueType.ARRAY:
            return super()._get_field_parts(orig_offs, raw_type)
        data = self.data.data
        item_type, count = struct.unpack_from("<IQ", data, orig_offs)
        if count <= _LONGEST_SETTING or item_type == gguf.GGUFValueType.ARRAY:
            return super()._get_field_parts(orig_offs, raw_type)
        size = 12
        if item_type == gguf.GGUFValueType.STRING:
            for _ in range(count):
                size += 8 + struct.unpack_from("<Q", data, orig_offs + size)[0]
        else:
            size += count * np.dtype(self.gguf_scalar_to_np[item_type]).itemsize
        return size, [], [], []


class Weights:
    def __init__(self, path: str | os.PathLike[str], replace: Replace | None) -> None:
        self._replace = replace
        paths = [Path(path)]
        readers = [_Reader(paths[0])]
        self._fields = readers[0].fields
        for number in range(2, self._value("split.count", 1) + 1):
            name = re.sub(r"\d{5}(?=-of-\d{5}\.gguf$)", f"{number:05}", paths[0].name)
            paths.append(paths[0].with_name(name))
            readers.append(_Reader(paths[-1]))
        self._tensors = {
            tensor.name: (part, tensor)
            for part, reader in zip(paths, readers, strict=True)
            for tensor in reader.tensors
        }
        self.architecture: str = self._value("general.architecture", None)

    def _value(self, key: str, default: Any) -> Any:
        value = self._fields[key].contents() if key in self._fields else default
        if isinstance(value, list):
            value = value[0] if len(set(value)) == 1 else None
        if value is None:
            raise ValueError(f"the GGUF has no single value for {key}")
        return value

    def setting(self, key: str, default: Any = None) -> Any:
        """The value of `<architecture>.<key>`."""
        return self._value(f"{self.architecture}.{key}", default)

    def setting_or_list(self, key: str, default: Any) -> Any:
        """As `setting`, for one that may have a value for each layer."""
        field = self._fields.get(f"{self.architecture}.{key}")
        return field.contents() if field else default

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def _find(self, name: str) -> tuple[Path, gguf.ReaderTensor]:
        if name not in self:
            raise ValueError(f"the GGUF has no tensor {name}")
        return self._tensors[name]

    def row_count(self, name: str) -> int:
        tensor = self._find(name)[1]
        return tensor.n_elements // int(tensor.shape[0])

    def rows(self, name: str, first: int, count: int) -> Floats:
        """Up to `count` rows of a matrix: [rows, columns]."""
        path, tensor = self._find(name)
        row_bytes = tensor.n_bytes // self.row_count(name)
        count = min(count, self.row_count(name) - first)
        offset = tensor.data_offset + first * row_bytes
        blocks = np.fromfile(path, np.uint8, count * row_bytes, offset=offset)
        rows: Floats = gguf.dequantize(blocks.reshape(count, row_bytes), tensor.tensor_type)
        return self._replace(name, rows) if self._replace else rows

    def table(self, name: str) -> Floats:
        """All the rows of a small matrix."""
        return self.rows(name, 0, self.row_count(name))

    def vector(self, name: str) -> Floats:
        return self.rows(name, 0, 1).ravel()
