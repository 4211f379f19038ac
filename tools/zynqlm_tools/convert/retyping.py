"""A GGUF as the source of another, whose matrices have other types."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGML_QUANT_VERSION, Keys
from gguf import GGMLQuantizationType as Type

from zynqlm_tools.convert.architecture import Architecture, Tensor
from zynqlm_tools.convert.quantize import Bytes, Floats
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export.model import read_model
from zynqlm_tools.families import MULTI_TOKEN_LAYERS, WITHOUT_MULTI_TOKEN_HEAD
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.tensor import dequantize

_WEIGHTS_AT_ONCE = 1 << 20
_LARGEST_WEIGHT = float(np.finfo(np.float16).max)  # block scales are f16 too
_NEARLY_EXACT = (Type.F32, Type.F16, Type.BF16, Type.Q8_0)
_OF_THE_FILE = ("split.", "quantize.", Keys.General.ALIGNMENT, Keys.General.FILE_TYPE)


class GgufModel:
    """Offers what a checkpoint's `SourceModel` does."""

    def __init__(self, gguf: GgufFile) -> None:
        self.gguf = gguf
        self.notices: list[str] = []
        name = read_model(gguf.metadata, gguf.tensors, gguf.path, for_kernels=False).name
        family = gguf.metadata[Keys.General.ARCHITECTURE]
        # By these three keys, in this order, we know a file for our own.
        self.metadata: dict[str, Any] = {
            Keys.General.ARCHITECTURE: family,
            Keys.General.NAME: name,
            Keys.General.QUANTIZATION_VERSION: GGML_QUANT_VERSION,
        }
        for key, value in gguf.metadata.items():
            if not key.startswith(_OF_THE_FILE) and value != []:  # the writer takes no empty array
                self.metadata.setdefault(key, value)

        left_out = self._drop_multi_token_head(family)
        keys = {key.removeprefix(f"{family}."): value for key, value in self.metadata.items()}
        tensors = {
            t.name: Tensor(t.name, t.name, (t.rows, t.columns) if t.rows > 1 else (t.columns,))
            for t in gguf.tensors.values()
            if not t.name.startswith(left_out)
        }
        embedding, head = tensors.pop("token_embd.weight"), tensors.pop("output.weight", None)
        self.architecture = Architecture(family, keys, not head, embedding, [*tensors.values()])

    def _drop_multi_token_head(self, family: str) -> tuple[str, ...]:
        """Takes it out of the keys, and returns how its tensors' names begin."""
        if not (count := self.metadata.pop(f"{family}.{MULTI_TOKEN_LAYERS}", 0)):
            return ()
        self.notices.append(WITHOUT_MULTI_TOKEN_HEAD)
        blocks = self.metadata[f"{family}.block_count"]
        self.metadata[f"{family}.block_count"] = layers = blocks - count
        for key, value in self.metadata.items():
            is_by_layer = key.startswith((f"{family}.attention.", f"{family}.feed_forward_length"))
            if is_by_layer and isinstance(value, list):
                self.metadata[key] = value[:layers]
        return tuple(f"blk.{block}." for block in range(layers, blocks))

    @property
    def lossy_types(self) -> list[str]:
        """Those that have lost so much already that rounding them again adds up."""
        kinds = {tensor.type for tensor in self.gguf.tensors.values()}
        return sorted(kind.name for kind in kinds if kind not in _NEARLY_EXACT)

    def check_can_become(self, output: str | os.PathLike[str]) -> None:
        if self.lossy_types:
            raise ZynqlmError(
                f"{self.gguf.path} is quantized already, to {', '.join(self.lossy_types)}, and "
                "what that lost can't be won back. Give the model's F16 or BF16 GGUF; `zynqlm "
                "convert --type F16` makes one from its checkpoint."
            )
        if Path(output).exists() and any(map(Path(output).samefile, self.gguf.parts)):
            raise ZynqlmError(f"{output} is the model that is being read. Choose another name.")

    def stored(self, tensor: Tensor) -> Iterator[Bytes]:
        """The tensor's rows, a few at a time, as the file has them."""
        source = self.gguf.tensors[tensor.name]
        step = max(_WEIGHTS_AT_ONCE // source.columns, 1)
        for start in range(0, source.rows, step):
            yield source.read(start, min(start + step, source.rows))

    def read(self, tensor: Tensor) -> Iterator[Floats]:
        for stored in self.stored(tensor):
            rows = dequantize(stored, self.gguf.tensors[tensor.name].type)
            if not (largest := np.abs(rows).max()) <= _LARGEST_WEIGHT:
                raise ZynqlmError(
                    f"{tensor.name} in {self.gguf.path} holds a weight of {largest}, beyond what "
                    "a block can, so the file is damaged. Download or convert it again."
                )
            yield rows.reshape(-1, *tensor.shape[1:])
