"""Programs that are well-formed but for being one step past a limit, and their twins at it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from zynqlm.cases import programs
from zynqlm.cases.builder import CaseBuilder
from zynqlm.cases.case import Access, Case, Start
from zynqlm.cases.memory import MemoryBuilder
from zynqlm.cases.programs import DESCRIPTOR_BEATS, ZL, float_beats
from zynqlm.csim.generated import kernels
from zynqlm.csim.generated.weights import Weights
from zynqlm_tools import layout
from zynqlm_tools.boards import BoardSpec
from zynqlm_tools.export.packing import BEAT, BLOCK, PORTS, stream_words
from zynqlm_tools.weights_image import has_state


def shapes(random: Generator, most: BoardSpec) -> Case:
    """Each descriptor's matrices fit its shape, so only the limit can refuse it."""
    weights = Weights(random)
    table = weights.matrix("Q4_0", 4, 32)

    def heads(count: int, kv_heads: int, size: int) -> Any:
        return kernels.attention_descriptor(weights, "Q4_0", 32, count, kv_heads, size, layer=0)

    long_table = weights.embed(table)
    long_table.matrix[0].rows = ZL.ZL_MAX_VOCABULARY + 1
    beyond = {
        "width": weights.embed(weights.matrix("Q4_0", 4, most.max_width + BLOCK)),
        "hidden": kernels.mlp_descriptor(weights, width=32, hidden=most.max_hidden + BLOCK),
        "query width": heads(most.max_query_width // 128 + 1, 11, 128),
        "head size": heads(4, 1, most.max_head_size + 8),
        "a head of no whole octets": heads(8, 1, 12),
        "heads": heads(ZL.ZL_MAX_HEADS + 4, 17, 8),
        "KV heads": heads(ZL.ZL_MAX_KV_HEADS + 4, ZL.ZL_MAX_KV_HEADS + 4, 8),
        "group": heads(ZL.ZL_MAX_GROUP + 1, 1, 32),
        "vocabulary": long_table,
        "learned positions": weights.with_options(
            weights.embed(table), position_count=ZL.ZL_MAX_CONTEXT + 1
        ),
    }
    builder = CaseBuilder(weights.image(), list(beyond.values()))
    for label, d in beyond.items():
        refuse(builder, builder.program([d]), ZL.ZL_BAD_SHAPE, label)
    return builder.case()


def registers(_: Generator, most: BoardSpec) -> Case:
    """A start without a program says what the build can do, and what its limits are."""
    types = sum(1 << kind for kind in layout.load("engine").ZlBlockType)
    types |= most.operation_bits << ZL.ZL_OPERATIONS_SHIFT
    features = ZL.ZlFeatures(ZL.ZL_MAX_PASS + 16 * most.banks, sum(ZL.ZlFlag), types)
    largest = {
        ZL.ZL_LIMIT_WIDTH: most.max_width,
        ZL.ZL_LIMIT_QUERY_WIDTH: most.max_query_width,
        ZL.ZL_LIMIT_HEAD_SIZE: most.max_head_size,
        ZL.ZL_LIMIT_HIDDEN: most.max_hidden,
    }
    results: dict[int, int] = {
        ZL.ZL_REG_ID: ZL.ZL_ACCELERATOR_ID,
        ZL.ZL_REG_FEATURES: int.from_bytes(bytes(features), "little"),
        ZL.ZL_REG_LIMITS: sum(-(-size // BLOCK) << field for field, size in largest.items()),
    }
    return Case(MemoryBuilder().build(), [Start({ZL.ZL_REG_PROGRAM: 0}, [], [], results)])


def ends(random: Generator) -> Case:
    """Each region ends with the last beat that the program needs, and then one beat earlier."""
    weights = Weights(random)
    descriptors = [
        weights.embed(weights.matrix("Q4_0", 33, 32), positions=3),
        kernels.qkv_rope_descriptor(
            weights, width=32, flags=ZL.ZL_FLAG_LAYER_NORM, bias=1, head_norms=True, balanced=True
        ),
        kernels.attention_descriptor(weights, balanced=True, post_norm=True),
        kernels.mlp_descriptor(weights, width=32, flags=ZL.ZL_FLAG_GATED, bias=1, post_norm=True),
        weights.head(weights.matrix("Q8_0", 33, 32)),
    ]
    # Each part in turn is copied to the end of the weights.
    moved = [each for d in descriptors for each in moved_last(weights, d)]
    builder = CaseBuilder(weights.image(), descriptors)
    for label, d, end in moved:
        inputs = random.normal(size=sum(programs.inputs(d).values()))
        builder.start(builder.program([d], inputs, weights_beats=end), [d], label)
        short = builder.program([d], inputs, weights_beats=end - 1)
        refuse(builder, short, ZL.ZL_BAD_ADDRESS, f"{label}, less a beat")
    for d in descriptors[1:3]:
        program = builder.program([d])
        program.cache_stride -= 1
        refuse(builder, program, ZL.ZL_BAD_ADDRESS, "the cache, less a beat")
    for d in descriptors:
        program = builder.program([d])
        program.trace_beats -= 1
        refuse(builder, program, ZL.ZL_BAD_ADDRESS, "the trace, less a beat")
    return builder.case()


def last_address(random: Generator) -> Case:
    """Each region ends at the last 32-bit address, and then beyond it. The position is wrong too,
    which is checked next, so the status says whether the region passed."""
    weights = Weights(random)
    d = kernels.attention_descriptor(weights)
    builder, last = CaseBuilder(weights.image(), [d]), 0xFFFF_FFFF
    for region, size, parts in (
        ("weights", "weights_beats", 1),
        ("cache", "cache_stride", PORTS),
        ("trace", "trace_beats", ZL.ZL_MAX_PASS),
    ):
        for end, status in ((last, ZL.ZL_BAD_POSITION), (last + 1, ZL.ZL_BAD_ADDRESS)):
            program = builder.program([d])
            program.position, program.more_positions = program.context, ZL.ZL_MAX_PASS - 1
            setattr(program, region, end - parts * 1000)
            setattr(program, size, 1000)
            builder.failing_start(program, [], status, 0, f"the {region} up to {end:#x}")
    return builder.case()


def outside_ddr(random: Generator) -> Case:
    """For the cpu engine, which has no bus to report it: a region ends a beat beyond the memory."""
    weights = Weights(random)
    descriptors = kernels.model(weights, layers=1)[1:-1]
    builder = CaseBuilder(weights.image(), descriptors)
    sizes: dict[str, Callable[[Any], int]] = {
        "weights": lambda program: program.weights_beats,
        "cache": lambda program: PORTS * program.cache_stride,
        "trace": lambda program: 2 * program.trace_beats,
        "input": lambda _: 2 * float_beats(32),
        "rope": lambda _: 2 * float_beats(8),
        "logits": lambda _: programs.logits_beats(70) + float_beats(32),
        "outcome": lambda _: 2 * programs.OUTCOME_BEATS,
    }
    turns = kernels.rope_tables(descriptors, range(2))
    for field in sizes:
        inputs = random.normal(size=(2, 32))
        program = builder.program(descriptors, inputs, turns, more_positions=1, context=2)
        stop = len(descriptors) - 1 if field in ("logits", "outcome") else 0
        builder.failing_start(program, descriptors, ZL.ZL_BAD_ADDRESS, stop, field)
    room = len(weights.image())
    builder.memory.reserve(room)
    case = builder.case()
    case.memory.data[-room:] = 0  # so that what is read before the end is finite
    for start in case.starts:
        address = start.arguments[ZL.ZL_REG_PROGRAM]
        program = case.memory.record(address, ZL.ZlProgram)
        first = case.memory.data.size // BEAT + 1 - sizes[start.label](program)
        setattr(program, start.label, first)
        case.memory.view(address, len(bytes(program)), np.uint8)[:] = list(bytes(program))
        start.allowed.append(Access(first, sizes[start.label](program), writing=True))
    return case


def moved_last(weights: Weights, original: Any) -> Iterator[tuple[str, Any, int]]:
    """Copies of a descriptor, each with one part after all else, and the beat where that ends."""
    sizes = dict.fromkeys(("norm_weight", "norm_bias", "post_norm"), original.width)
    sizes |= dict.fromkeys(("q_norm", "k_norm"), original.head_size)
    sizes["balance"] = (original.heads + original.kv_heads) * original.head_size
    sizes["positions"] = original.position_count * original.width
    if has_state(original):
        sizes["positions"] = programs.convolution_values(original)
    parts: list[tuple[int | None, str, int]] = [(None, *each) for each in sizes.items()]
    for index, m in enumerate(original.matrix):
        span = (PORTS - 1) * original.port_stride + stream_words(m.type, m.rows, m.columns)
        parts += [(index, "bias", m.rows), (index, "offset", span * BEAT // 4)] if m.rows else []
    for matrix, field, values in parts:
        d = ZL.ZlDescriptor.from_buffer_copy(original)
        owner = d if matrix is None else d.matrix[matrix]
        if at := getattr(owner, field):
            setattr(owner, field, weights.copy_of(at, values))
            label = f"{programs.KERNELS[d.opcode]}'s {field}"
            yield label, d, getattr(owner, field) + float_beats(values)


def refuse(builder: CaseBuilder, program: Any, status: int, label: str, states: Any = None) -> None:
    start = builder.failing_start(program, [], status, 0, label, states)
    start.allowed.append(Access(program.descriptors, DESCRIPTOR_BEATS))
