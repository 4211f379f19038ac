"""The largest shapes that the kernels, and one board's build of them, can run."""

from collections.abc import Iterator

from zynqlm_tools import layout
from zynqlm_tools.boards import OPERATIONS, BoardSpec
from zynqlm_tools.export.shape import Shape

_MAXIMA = layout.load("maxima")


def beyond_the_limits(shape: Shape, board: BoardSpec | None = None) -> Iterator[str]:
    """What layout/program_check.h would refuse for its size or its operations, in words."""
    queries = shape.heads * shape.head_size
    mixed = "DeltaNet's heads x head size" if shape.delta_heads else "the convolution's width"
    for what, value, key in (
        ("the width", shape.width, "max_width"),
        ("the MLP's width", shape.hidden, "max_hidden"),
        ("heads x head size", queries, "max_query_width"),
        ("the head size", shape.head_size, "max_head_size"),
        ("the number of heads", shape.heads, "max_heads"),
        ("the number of KV heads", shape.kv_heads, "max_kv_heads"),
        ("heads per KV head", shape.heads // max(shape.kv_heads, 1), "max_group"),
        ("the vocabulary", shape.vocabulary, "max_vocabulary"),
        ("the number of layers", shape.layers, "max_layers"),
        (mixed, shape.mixed_width if shape.mixed_width > queries else 0, "max_query_width"),
        ("the convolution's length", shape.taps, "max_taps"),
        ("the number of the convolution's channels", shape.conv_channels, "max_conv_channels"),
        ("DeltaNet's head size", shape.delta_head_size, "max_delta_head_size"),
        ("DeltaNet's head size", shape.delta_head_size, "max_head_size"),
        ("the number of DeltaNet's heads", shape.delta_heads, "max_heads"),
        ("the number of DeltaNet's key heads", shape.delta_key_heads, "max_kv_heads"),
        (
            "DeltaNet's heads per key head",
            shape.delta_heads // max(shape.delta_key_heads, 1),
            "max_group",
        ),
    ):
        constant = f"ZL_{key.upper()}"
        if value > (limit := _MAXIMA.names[constant]):
            yield (
                f"{what} is {value:,}, and the limit is {limit:,}: "
                f"use a smaller model, or raise {constant} in a checkout's layout/maxima.h, and "
                "build the firmware and the bitstream from that"
            )
        elif board and value > (limit := getattr(board, key, limit)):
            yield (
                f"{what} is {value:,}, and the {board.name}'s limit is {limit:,}: use a smaller "
                f"model or a larger board, or raise {key} in a copy of the board's file, and give "
                "that as --board here and for a new bitstream"
            )
    for name in shape.operations:
        if board and not OPERATIONS[name] & board.operation_bits:
            yield (
                f"the model needs the operation {name}, which this build of the {board.name} "
                "leaves out: use the default bitstream and its board's name, or build one with "
                "--sized-for this model"
            )
