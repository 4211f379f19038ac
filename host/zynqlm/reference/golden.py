"""The golden for users: the file is checked first, and text goes in as it does on a board."""

import functools
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

import zynqlm_golden
from zynqlm.client.rendering import render
from zynqlm.reference import tensor_file
from zynqlm_tools.errors import RequestError, ZynqlmError
from zynqlm_tools.export import requantize
from zynqlm_tools.export.model import read_model
from zynqlm_tools.export.padding import Padding
from zynqlm_tools.export.settings import read_settings
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.template import ChatTemplate, Prompt
from zynqlm_tools.tokenizer.reference import ReferenceTokenizer

Messages = Sequence[Mapping[str, str]]
Floats = NDArray[np.float32]


def golden(
    gguf: str | os.PathLike[str],
    prompt: str | Messages | Sequence[int],
    *,
    think: bool | None = None,
    stages: bool = True,
    as_exported: bool = False,
    context: int = 0,
) -> dict[str, NDArray[Any]]:
    """The float32 reference's tensors by name, with a row for each token.

    `prompt` is raw text, messages for the chat template, or ids. Without `stages`, only `ids` and
    `logits` are kept. `as_exported` rounds matrices and pads shapes as `export` does.
    `context` is a bundle's, by which LongRoPE chooses its factors; by default, the prompt's length.
    """
    reference = Reference(gguf, as_exported)
    ids = reference.ids_of(prompt, think)
    return reference.for_context(context).run(ids, stages)


class ExportedModel(zynqlm_golden.Model):
    """The golden of what a bundle holds: its matrices are rounded as `export` rounds them, and
    its stages have the zeros that `export` pads a shape with."""

    def __init__(self, gguf: GgufFile, layers: int | None = None, context: int = 0) -> None:
        rounded = requantize.as_exported(gguf)
        super().__init__(
            gguf.path, lambda n, rows: rounded(n, _finite(gguf, n, rows)), layers, context
        )
        settings = read_settings(gguf.metadata, gguf.tensors, [])
        self._padding = settings and Padding(settings)

    def forward(
        self,
        ids: list[int],
        keep: Callable[[str, Floats], None] | None = None,
        attention_weights: bool = True,
    ) -> Floats:
        def keep_padded(name: str, values: Floats) -> None:
            if keep:
                keep(name, self._padding.stage(name, values) if self._padding else values)

        return super().forward(ids, keep and keep_padded, attention_weights)


class Reference:
    def __init__(self, gguf: str | os.PathLike[str], as_exported: bool = False) -> None:
        self._file = file = GgufFile(gguf)
        self.path = file.path
        self._shape = read_model(file.metadata, file.tensors, file.path, for_kernels=False).shape
        self._as_exported = as_exported
        self.model = self.for_context(0)

    def for_context(self, context: int) -> zynqlm_golden.Model:
        """The model of a bundle with this context, by which LongRoPE chooses its factors."""
        if self._as_exported:
            return ExportedModel(self._file, context=context)
        finite = functools.partial(_finite, self._file)
        return zynqlm_golden.Model(self.path, finite, context=context)

    @functools.cached_property
    def tokenizer(self) -> ReferenceTokenizer:
        try:
            return ReferenceTokenizer(self._file.metadata)
        except ZynqlmError as error:
            raise ZynqlmError(
                f"{self._file.path}: {error}. Ids need no tokenizer (--ids)."
            ) from None

    def ids_of(self, prompt: str | Messages | Sequence[int], think: bool | None) -> list[int]:
        if isinstance(prompt, str):
            ids = self.tokenizer.encode(Prompt.plain(prompt, special=True), add_bos=True)
        elif len(prompt) and isinstance(prompt[0], Mapping):
            template = ChatTemplate.from_metadata(self._file.metadata)
            ids = self.tokenizer.encode(*render(template, cast("Messages", prompt), think))
        else:
            ids = [operator.index(id_) for id_ in cast("Sequence[int]", prompt)]

        rows, context = self._shape.vocabulary, self._shape.trained_context
        if not ids:
            raise RequestError("The prompt has no tokens. Give some text, or an id.")
        if strays := [id_ for id_ in ids if not 0 <= id_ < rows]:
            raise RequestError(f"There is no token {strays[0]}. Use ids from 0 to {rows - 1}.")
        if len(ids) > context:
            raise RequestError(
                f"The prompt has {len(ids):,} tokens, and the model's context {context:,}. "
                "Shorten it."
            )
        return ids

    def save(self, ids: list[int], output: Path, stages: bool, context: int) -> tuple[int, Floats]:
        """Writes an .npz one tensor at a time. Returns their number, and the last logits."""
        names = []
        with tensor_file.writing(output) as add:

            def write(name: str, tensor: NDArray[Any]) -> None:
                add(name, tensor)
                names.append(name)

            write("ids", np.array(ids, np.int32))
            logits = self.for_context(context).forward(ids, write if stages else None)
            write("logits", logits)
        return len(names), logits[-1]


def _finite(gguf: GgufFile, name: str, rows: Floats) -> Floats:
    if not np.isfinite(rows).all():
        raise ZynqlmError(
            f"{name} in {gguf.path} holds a NaN or infinite value or scale, so the file is "
            "damaged. Download or convert it again."
        )
    return rows
