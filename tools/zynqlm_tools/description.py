"""A model and its DDR plan as plain data: the parts of a manifest and of `inspect`'s report."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from zynqlm_tools import layout
from zynqlm_tools.boards import BoardSpec
from zynqlm_tools.export import packing
from zynqlm_tools.export.blocks import ggml_type
from zynqlm_tools.export.shape import HEADER_SIZES, Shape
from zynqlm_tools.plan import Plan, memory_map
from zynqlm_tools.sampling import Sampling, supplied_in
from zynqlm_tools.weights_image import WeightsImage, has_state, used_matrices, useful_bytes

_PROGRAM = layout.load("program")
_TYPICAL_POSITION = 256


def of_model(
    name: str,
    architecture: str,
    shape: Shape | None,
    sampling: Sampling | None,
    model_flags: int,
    types_and_sizes: Iterable[tuple[str, int]],
) -> dict[str, Any]:
    totals: Counter[str] = Counter()
    for kind, size in types_and_sizes:
        totals[kind] += size
    return {
        "name": name,
        "architecture": architecture,
        "shape": shape and {name: size for name, size in vars(shape).items() if size},
        "sampling": sampling and _of_sampling(sampling),
        "sampling_by_zynqlm": supplied_in(model_flags),
        "bytes_by_type": dict(totals.most_common()),
    }


def _of_sampling(sampling: Sampling) -> dict[str, float]:
    """Seven digits hide that the values were float32."""
    rarer = ("min_p", "repetition_window")
    return {key: round(v, 7) for key, v in vars(sampling).items() if v or key not in rarer}


def shape_of(weights: WeightsImage) -> Shape:
    sizes = {name: getattr(weights.header, name) for name in HEADER_SIZES}
    for descriptor in filter(has_state, weights.descriptors):
        sizes["taps"] = descriptor.window
        if descriptor.opcode == _PROGRAM.ZL_OP_DELTA_NET:
            sizes["delta_heads"], sizes["delta_key_heads"] = descriptor.heads, descriptor.kv_heads
            sizes["delta_head_size"] = descriptor.head_size
    return Shape(**sizes, soft_cap=any(each.soft_cap for each in weights.descriptors))


def of_weights(weights: WeightsImage) -> dict[str, Any]:
    header = weights.header
    name, architecture = (
        text.decode(errors="replace") for text in (header.name, header.architecture)
    )
    # A tied table, and the head's pages, name one matrix several times.
    matrices = {m.offset: m for each in weights.descriptors for m in used_matrices(each)}
    sizes = (
        (ggml_type(m.type).name, m.rows * packing.row_bytes(m.type, m.columns))
        for m in matrices.values()
    )
    sampling = Sampling(**{f.name: getattr(header, f.name) for f in dataclasses.fields(Sampling)})
    return of_model(name, architecture, shape_of(weights), sampling, header.flags, sizes)


def of_ddr(plan: Plan, board: BoardSpec) -> list[dict[str, Any]]:
    return [dataclasses.asdict(region) for region in memory_map(plan, board)]


def of_speed_limit(descriptors: Sequence[Any], context: int, board: BoardSpec) -> dict[str, Any]:
    """The board's bandwidth over a token's bytes: a bound that no engine can beat."""
    positions = sorted({0, min(_TYPICAL_POSITION, context - 1), context - 1})
    totals = {position: useful_bytes(descriptors, position).total for position in positions}
    return {
        "gb_per_second": board.sustained_gb_per_s,
        "positions": [
            {
                "position": position,
                "bytes_per_token": total,
                "tokens_per_second": round(board.sustained_gb_per_s * 1e9 / total, 1),
            }
            for position, total in totals.items()
        ],
    }
