"""Programs with one wrong field. Each must end with its error code, touch nothing that the wrong
descriptor names, and leave both IPs ready for the good program that follows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from zynqlm.cases import programs
from zynqlm.cases.builder import CaseBuilder
from zynqlm.cases.case import Access, Case, Start
from zynqlm.cases.programs import DESCRIPTOR_BEATS, ZL
from zynqlm.csim.generated import kernels
from zynqlm.csim.generated.weights import Weights
from zynqlm_tools.export.blocks import BLOCK_TYPES

EMBED, QKV, ATTENTION, MLP, HEAD, NEXT_PAGE = range(6)
_FAR = 0xFFFF_FFF0  # wraps a 32-bit sum of addresses
_CONTEXT, _POSITION = 80, 2


class Fault(NamedTuple):
    """`descriptor` is None for a field of the program; `stops_at` is then where it shows."""

    descriptor: int | None
    field: str
    value: int | tuple[int, ...]
    matrix: int | None = None
    stops_at: int | None = None
    positions: int = 1


FAULTS: dict[int, list[Fault]] = {
    ZL.ZL_BAD_PROGRAM: [
        Fault(None, "version", ZL.ZL_PROGRAM_VERSION + 1),
        Fault(None, "descriptor_count", 0),
        Fault(None, "descriptor_count", ZL.ZL_MAX_DESCRIPTORS + 1),
        Fault(None, "top_k", 0),
        Fault(None, "top_k", ZL.ZL_MAX_TOP_K + 1),
        Fault(None, "context", 0),
        Fault(None, "context", ZL.ZL_MAX_CONTEXT + 1),
        Fault(None, "more_positions", ZL.ZL_MAX_PASS),
        Fault(None, "more_positions", 0x100),
        Fault(None, "headless", 1),
        Fault(None, "headless", 3, positions=3),
    ],
    ZL.ZL_BAD_OPCODE: [
        Fault(EMBED, "opcode", 0),
        Fault(MLP, "opcode", 99),
        Fault(MLP, "opcode", ZL.ZL_OP_ATTENTION),  # whose q, k and v are gone
        Fault(MLP, "opcode", ZL.ZL_OP_GATED_OUTPUT + 1),
        Fault(MLP, "flags", ZL.ZL_FLAG_CONTINUE),
        Fault(NEXT_PAGE, "width", 64),
        Fault(NEXT_PAGE, "opcode", ZL.ZL_OP_EMBED),
        Fault(QKV, "flags", ZL.ZL_ALL_FLAGS + 1),
        Fault(HEAD, "flags", ZL.ZL_FLAG_CONTINUE),
    ],
    ZL.ZL_BAD_SHAPE: [
        Fault(EMBED, "width", 0),
        Fault(QKV, "width", 48),
        Fault(QKV, "width", ZL.ZL_MAX_WIDTH + 32),
        Fault(QKV, "kv_heads", 0),
        Fault(QKV, "kv_heads", 3),
        Fault(QKV, "head_size", ZL.ZL_MAX_HEAD_SIZE + 8),
        Fault(QKV, "rows", 64, matrix=1),
        Fault(ATTENTION, "heads", ZL.ZL_MAX_HEADS + 4),
        Fault(ATTENTION, "layer", ZL.ZL_MAX_LAYERS),
        Fault(MLP, "columns", ZL.ZL_MAX_HIDDEN + 32, matrix=2),
        Fault(MLP, "type", 5, matrix=1),  # a K type, on 32 columns
        Fault(ATTENTION, "type", 9, matrix=0),  # IQ4_XS, likewise
        Fault(EMBED, "rows", 0, matrix=0),
        Fault(EMBED, "columns", 64, matrix=0),
        Fault(EMBED, "bias", 4, matrix=0),
        Fault(EMBED, "rows", 1, matrix=1),
        Fault(EMBED, "rows", 1, matrix=2),
        Fault(QKV, "head_size", 0),
        Fault(QKV, "q_norm", 4),
        Fault(QKV, "k_norm", 4),
        Fault(QKV, "rows", 16, matrix=0),
        Fault(QKV, "columns", 64, matrix=2),
        Fault(QKV, "layer", ZL.ZL_MAX_LAYERS),
        Fault(ATTENTION, "rows", 31, matrix=0),
        Fault(ATTENTION, "rows", 1, matrix=2),
        Fault(MLP, "flags", ZL.ZL_FLAG_PAIRED),
        Fault(MLP, "flags", ZL.ZL_FLAG_GATED),
        Fault(MLP, "rows", 32, matrix=0),
        Fault(MLP, "rows", 32, matrix=1),
        Fault(MLP, "rows", 31, matrix=2),
        Fault(NEXT_PAGE, "first_row", 71),
        Fault(NEXT_PAGE, "row_count", 70 - 32 + 1),
        Fault(HEAD, "row_count", 0),
        Fault(NEXT_PAGE, "row_count", _FAR),
    ],
    ZL.ZL_BAD_TYPE: [
        Fault(QKV, "type", len(BLOCK_TYPES), matrix=2),
        Fault(ATTENTION, "top_scale", 0, matrix=0),
        Fault(MLP, "top_scale", 31, matrix=2),
    ],
    ZL.ZL_BAD_ADDRESS: [
        Fault(None, "descriptors", 0),
        Fault(None, "weights_beats", 0xFFFF_FFFF),
        Fault(None, "cache_stride", 1, stops_at=QKV),
        Fault(None, "cache", 0, stops_at=QKV),
        Fault(None, "cache_stride", 0x4000_0000),
        Fault(None, "trace_beats", 0xFFFF_FFFF),
        Fault(QKV, "norm_weight", 0),
        Fault(MLP, "norm_weight", 0),
        Fault(HEAD, "norm_weight", 0),
        Fault(None, "rope", 0, stops_at=QKV),
        Fault(None, "trace_beats", 8, stops_at=QKV),
        Fault(None, "outcome", 0, stops_at=HEAD),
        Fault(QKV, "norm_weight", _FAR),
        Fault(QKV, "bias", _FAR, matrix=0),
        Fault(QKV, "balance", _FAR),
        Fault(ATTENTION, "layer", 1),
        Fault(ATTENTION, "port_stride", 0x5555_5556),
        Fault(MLP, "offset", _FAR, matrix=2),
        Fault(ATTENTION, "post_norm", _FAR),
        Fault(MLP, "post_norm", _FAR),
        Fault(None, "more_tokens", 0, stops_at=EMBED, positions=2),
        Fault(None, "trace_beats", 0x4000_0000, positions=4),  # only the last one's wraps
    ],
    ZL.ZL_BAD_POSITION: [
        Fault(None, "position", _CONTEXT),
        Fault(None, "token", 70, stops_at=EMBED),
        Fault(None, "position", _CONTEXT - 1, positions=2),
        Fault(None, "position", _CONTEXT - 3, positions=4),
        Fault(None, "position", 0xFFFF_FFFF, positions=2),
    ],
    ZL.ZL_BAD_RESERVED: [
        Fault(EMBED, "reserved", (1,)),
        Fault(MLP, "reserved", (1 << 31,)),
    ],
}


def refused(random: Generator, status: int) -> Case:
    builder, good = _model(random)
    for fault in FAULTS[status]:
        descriptors = [ZL.ZlDescriptor.from_buffer_copy(d) for d in good]
        if fault.descriptor is not None:
            d = descriptors[fault.descriptor]
            setattr(d if fault.matrix is None else d.matrix[fault.matrix], fault.field, fault.value)
        program = _program(builder, good, later_tokens=[6, 7, 8][: fault.positions - 1])
        program.descriptors = builder.memory.place(b"".join(map(bytes, descriptors)))
        if fault.descriptor is None:
            setattr(program, fault.field, fault.value)
        stop = fault.descriptor if fault.descriptor is not None else fault.stops_at
        label = f"{fault.field} = {fault.value}"
        start = builder.failing_start(program, good[: stop or 0], status, stop or 0, label)
        if stop is not None:
            start.allowed.append(
                Access(program.descriptors + stop * DESCRIPTOR_BEATS, DESCRIPTOR_BEATS)
            )
    return _then_a_good_one(builder, good)


def damaged_scales(random: Generator) -> Case:
    """A scale above its matrix's top_scale, as a flipped bit makes one."""
    builder, good = _model(random)
    for index, matrix in ((EMBED, 0), (QKV, 1), (MLP, 2), (HEAD, 0)):
        descriptors = [ZL.ZlDescriptor.from_buffer_copy(d) for d in good]
        descriptors[index].matrix[matrix].top_scale -= 2
        program = _program(builder, descriptors)
        builder.failing_start(program, descriptors, ZL.ZL_BAD_SCALE, index, f"descriptor {index}")
    return _then_a_good_one(builder, good)


def not_finite(random: Generator) -> Case:
    builder, good = _model(random)
    for first in (QKV, MLP, HEAD):
        for value in (np.nan, np.inf, 1e30):
            residual = random.normal(size=good[0].width)
            residual[7] = value
            program = _program(builder, good[first:], residual)
            label = f"{value} into descriptor {first}"
            builder.failing_start(program, good[first:], ZL.ZL_NOT_FINITE, 0, label)
    return _then_a_good_one(builder, good)


def post_norm_overflows(random: Generator) -> Case:
    """The output is finite and its squares are not. No later stage of the descriptor sees that."""
    weights = Weights(random)
    d = kernels.attention_descriptor(weights, post_norm=True)
    builder = CaseBuilder(weights.image(), [d])
    inputs = random.normal(size=sum(programs.inputs(d).values()))
    inputs[-d.kv_heads * d.head_size :] *= 1e25
    builder.failing_start(builder.program([d], inputs), [d], ZL.ZL_NOT_FINITE, 0, "V of 1e25")
    return builder.case()


def no_power(random: Generator) -> Case:
    """With no epsilon, a residual of zeros has no norm."""
    builder, good = _model(random)
    for first in (QKV, MLP, HEAD):
        d = ZL.ZlDescriptor.from_buffer_copy(good[first])
        d.epsilon = 0
        program = _program(builder, [d], np.zeros(d.width))
        builder.failing_start(program, [d], ZL.ZL_NOT_FINITE, 0, f"descriptor {first}")
    return _then_a_good_one(builder, good)


def infinite_logit(random: Generator) -> Case:
    """One row's logit overflows, from finite weights and a finite input."""
    weights = Weights(random)
    good = kernels.model(weights, layers=1)
    overflows = []
    for row, scaled in ((0, False), (13, False), (34, False), (39, False), (21, True)):
        table = weights.matrix("Q8_0", 40, 32)
        table.blocks[row] = 127
        table.blocks[row, :2] = np.array([65504], "<f2").view(np.uint8)
        gain = 1e33 if not scaled else 1e3
        d = weights.head(table)
        d.norm_weight, d.output_scale = weights.vector(np.full(32, gain)), 1e30 * scaled
        overflows.append((row, d))
    builder = _builder(weights, good)
    for row, d in overflows:
        program = builder.program([d], np.ones(32), logits=row != 13)
        builder.failing_start(program, [d], ZL.ZL_NOT_FINITE, 0, f"row {row}")
    return _then_a_good_one(builder, good)


def beyond_a_table(random: Generator) -> Case:
    """A later position of a pass has no row in the embedding, or no learned position."""
    weights = Weights(random)
    good = kernels.model(weights, layers=1)
    learned = weights.embed(weights.matrix("Q4_0", 70, 32), positions=_POSITION + 2)
    builder = _builder(weights, good)
    for later in ([70], [6, 70, 8], [6, 7, 0x8000_0005]):
        program = _program(builder, good, later_tokens=later)
        builder.failing_start(program, good, ZL.ZL_BAD_POSITION, EMBED, f"tokens {later}")
    program = _program(builder, [learned], later_tokens=[6, 7])
    start = builder.failing_start(program, [], ZL.ZL_BAD_POSITION, 0, "learned positions")
    start.allowed += [Access(program.descriptors, DESCRIPTOR_BEATS), Access(program.more_tokens, 1)]
    builder.start(_program(builder, [learned], later_tokens=[69]), [learned], "the last of both")
    return _then_a_good_one(builder, good)


def every_flag(random: Generator) -> Case:
    """A page that continues has no use for the other flags, and takes them all."""
    builder, good = _model(random)
    good[NEXT_PAGE].flags = ZL.ZL_ALL_FLAGS
    return _then_a_good_one(builder, good)


def no_program(random: Generator) -> Case:
    """Address 0 only fills the registers by which the firmware knows the accelerator."""
    builder, good = _model(random)
    results: dict[int, int] = {
        ZL.ZL_REG_STATUS: ZL.ZL_OK,
        ZL.ZL_REG_PROGRESS: 0,
        ZL.ZL_REG_ID: ZL.ZL_ACCELERATOR_ID,
    }
    builder.starts.append(Start({ZL.ZL_REG_PROGRAM: 0}, [], [], results, "address 0"))
    return _then_a_good_one(builder, good)


def _model(random: Generator) -> tuple[CaseBuilder, list[Any]]:
    weights = Weights(random)
    descriptors = kernels.model(weights, layers=1)
    return _builder(weights, descriptors), descriptors


def _builder(weights: Weights, good: list[Any]) -> CaseBuilder:
    builder = CaseBuilder(weights.image(), good, _CONTEXT)
    builder.fill_cache(good[QKV], *weights.random.normal(size=(2, _POSITION, 16)))
    return builder


def _program(
    builder: CaseBuilder,
    descriptors: list[Any],
    residual: Any = None,
    later_tokens: Sequence[int] = (),
) -> Any:
    turns = kernels.rope_tables(descriptors, range(_POSITION, _POSITION + 1 + len(later_tokens)))
    fields: dict[str, Any] = {"later_tokens": later_tokens, "more_positions": len(later_tokens)}
    return builder.program(descriptors, residual, turns, token=5, position=_POSITION, **fields)


def _then_a_good_one(builder: CaseBuilder, good: list[Any]) -> Case:
    builder.start(_program(builder, good), good, "the good program afterwards")
    return builder.case()
