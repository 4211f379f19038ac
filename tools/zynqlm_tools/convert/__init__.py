"""Hugging Face safetensors, or a GGUF of floats, to a GGUF that llama.cpp also loads."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gguf import GGML_QUANT_VERSION, GGMLQuantizationType, Keys, LlamaFileType

from zynqlm_tools import atomic
from zynqlm_tools.convert import fitting, recipes
from zynqlm_tools.convert.architecture import Architecture, Tensor
from zynqlm_tools.convert.imatrix import read_imatrix
from zynqlm_tools.convert.quantize import Bytes, quantize, quantize_head
from zynqlm_tools.convert.retyping import GgufModel
from zynqlm_tools.convert.source import SourceModel
from zynqlm_tools.convert.writer import GGUF_KIND, OutputTensor, write_gguf
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.progress import progress
from zynqlm_tools.tokenizer.splits import named_split


@dataclass(frozen=True)
class Conversion:
    """What `convert` wrote."""

    path: Path
    architecture: str
    split: str
    recipe: str
    parameters: int
    file_bytes: int
    tensors_by_type: dict[str, int]
    notices: list[str]


def convert(
    source: str | os.PathLike[str] | GgufModel,
    output: str | os.PathLike[str],
    recipe: str = recipes.DEFAULT,
    *,
    tensor_types: Sequence[str] = (),
    imatrix: str | os.PathLike[str] | None = None,
    show_progress: bool = False,
) -> Conversion:
    """Converts a model folder, a hub id or a GGUF. `output` is written whole or not at all.

    `tensor_types` are `REGEX=TYPE`, and `imatrix` is a file of llama-imatrix.
    """
    recipe, path = recipes.checked(recipe), Path(output)
    overrides = [recipes.Override.parse(text) for text in tensor_types]
    atomic.check(output, GGUF_KIND)
    model = source if isinstance(source, GgufModel) else _open(source, output)
    architecture = model.architecture
    parameters = sum(tensor.size for tensor in architecture.tensors)
    if isinstance(model, GgufModel):
        metadata = dict(model.metadata)
    else:
        metadata = metadata_of(model.name, architecture) | model.text_metadata
    metadata[Keys.General.FILE_TYPE] = int(LlamaFileType[f"MOSTLY_{recipe}"])
    inputs = read_imatrix(imatrix, architecture.tensors, model.notices) if imatrix else {}
    types = recipes.choose_types(recipe, architecture, overrides, bool(inputs), model.notices)

    with progress("Converting", parameters, show=show_progress) as advance:
        tensors = output_tensors(model, lambda tensor: types[tensor.name], advance, inputs)
        write_gguf(path, metadata, tensors)
    return Conversion(
        path=path,
        architecture=architecture.name,
        split=str(named_split(metadata)),
        recipe=recipe,
        parameters=parameters,
        file_bytes=path.stat().st_size,
        tensors_by_type=dict(Counter(tensor.type.name for tensor in tensors).most_common()),
        notices=model.notices,
    )


def _open(
    source: str | os.PathLike[str], output: str | os.PathLike[str]
) -> SourceModel | GgufModel:
    path = Path(source).expanduser()
    if path.is_dir() or path.suffix.lower() != ".gguf":
        return SourceModel.open(source)
    model = GgufModel(GgufFile(path))
    model.check_can_become(output)
    return model


def metadata_of(name: str, architecture: Architecture) -> dict[str, object]:
    """The GGUF keys that name a model and give its shape."""
    return {
        Keys.General.ARCHITECTURE: architecture.name,
        Keys.General.NAME: name,
        Keys.General.QUANTIZATION_VERSION: GGML_QUANT_VERSION,
        **{f"{architecture.name}.{key}": value for key, value in architecture.keys.items()},
    }


def output_tensors(
    model: SourceModel | GgufModel,
    type_of: Callable[[Tensor], GGMLQuantizationType],
    advance: Callable[[int], object],
    inputs: Mapping[str, fitting.Inputs] | None = None,
) -> list[OutputTensor]:
    """The model's tensors, each read and quantized only while it is being written."""
    [gains] = model.read(model.architecture.final_norm)

    def pieces(tensor: Tensor) -> Iterator[Bytes]:
        if isinstance(model, GgufModel) and model.gguf.tensors[tensor.name].type == type_of(tensor):
            yield from model.stored(tensor)
            advance(tensor.size)
            return
        for rows in model.read(tensor):
            if inputs and tensor.name in inputs and type_of(tensor) in fitting.TYPES:
                yield fitting.fit(rows, type_of(tensor), inputs[tensor.name])
            elif tensor == model.architecture.logit_matrix:
                yield quantize_head(rows, type_of(tensor), gains)
            else:
                yield quantize(rows, type_of(tensor))
            advance(rows.size)

    return [
        OutputTensor(tensor.name, tensor.shape, type_of(tensor), pieces(tensor))
        for tensor in model.architecture.tensors
    ]
