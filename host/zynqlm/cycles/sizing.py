"""The smallest limits and the fewest operations with which a build runs one model."""

from pathlib import Path

from zynqlm_tools import description, layout
from zynqlm_tools.bundle import Bundle
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export.obstacles import Obstacles
from zynqlm_tools.export.padding import Padding
from zynqlm_tools.export.settings import read_settings
from zynqlm_tools.export.shape import Shape
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.weights_image import WeightsImage

_BLOCK: int = layout.load("engine").ZL_BLOCK


def limits_for(model: Path) -> dict[str, int | tuple[str, ...]]:
    """By their keys in a board's description. `model` is a GGUF or a bundle."""
    shape = _shape_of_bundle(model) if model.is_dir() else _shape_of_gguf(model)
    sizes = {
        "max_width": shape.width,
        "max_hidden": shape.hidden,
        "max_query_width": shape.mixed_width,
        "max_head_size": max(shape.head_size, shape.delta_head_size),
    }
    limits = {key: size + -size % _BLOCK for key, size in sizes.items()}
    return {**limits, "operations": shape.operations}


def operations_for(model: Path) -> tuple[str, ...]:
    """Of a GGUF."""
    return _shape_of_gguf(model).operations


def _shape_of_bundle(folder: Path) -> Shape:
    if (weights := Bundle(folder).path("weights")) is None:
        raise ZynqlmError(f"{folder} has no weights, so no shape: name the model's GGUF instead")
    return description.shape_of(WeightsImage(weights))


def _shape_of_gguf(path: Path) -> Shape:
    gguf, reasons = GgufFile(path), list[str]()
    if (settings := read_settings(gguf.metadata, gguf.tensors, reasons)) is None:
        raise Obstacles(path, reasons)
    return Padding(settings).settings.shape
