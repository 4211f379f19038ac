"""Wrong descriptors and states of the hybrid models. Each case needs only one ZlOperation, so that
a build which lacks another still runs it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from zynqlm.cases import programs
from zynqlm.cases.builder import CaseBuilder
from zynqlm.cases.case import Access, Case
from zynqlm.cases.programs import DESCRIPTOR_BEATS, ZL
from zynqlm.cases.state import LayerState
from zynqlm.csim.generated import hybrid, kernels, limits, passes
from zynqlm.csim.generated.weights import Weights
from zynqlm_tools.weights_image import has_state

MIXER, OUTPUT, MLP = range(3)
_FAR = 0xFFFF_FFF0  # wraps a 32-bit sum of addresses
_OPCODE, _SHAPE, _ADDRESS = ZL.ZL_BAD_OPCODE, ZL.ZL_BAD_SHAPE, ZL.ZL_BAD_ADDRESS


class Fault(NamedTuple):
    status: int
    descriptor: int
    field: str
    value: float
    matrix: int | None = None


_OF_BOTH = [
    Fault(_OPCODE, OUTPUT, "opcode", ZL.ZL_OP_ATTENTION),  # without a q, k and v
    Fault(_OPCODE, OUTPUT, "columns", 96, matrix=0),  # another y than was left
    Fault(_OPCODE, OUTPUT, "width", 64),
    Fault(_OPCODE, MLP, "opcode", ZL.ZL_OP_GATED_OUTPUT),  # whose y is gone
    *(Fault(_SHAPE, MIXER, "window", window) for window in (0, 1, ZL.ZL_MAX_TAPS + 1)),
    Fault(_SHAPE, MIXER, "layer", ZL.ZL_MAX_LAYERS),
    *(Fault(_SHAPE, MIXER, "rows", 64, matrix) for matrix in range(3)),
    *(Fault(_SHAPE, MIXER, "columns", 64, matrix) for matrix in range(2)),
    *(Fault(_SHAPE, OUTPUT, "rows", 96, matrix) for matrix in range(3)),
    Fault(_SHAPE, OUTPUT, "rows", 0, matrix=1),
    Fault(_SHAPE, OUTPUT, "columns", 64, matrix=1),
    Fault(ZL.ZL_BAD_TYPE, MIXER, "top_scale", 0, matrix=1),
    Fault(ZL.ZL_BAD_TYPE, OUTPUT, "top_scale", 31, matrix=1),
    *(Fault(_ADDRESS, MIXER, "positions", offset) for offset in (0, _FAR)),
    *(Fault(_ADDRESS, index, "norm_weight", 0) for index in (MIXER, OUTPUT)),
    Fault(_ADDRESS, MIXER, "layer", 2),  # beyond the states
    Fault(_ADDRESS, OUTPUT, "post_norm", _FAR),
]
_OF_DELTA_NET = [
    Fault(_SHAPE, MIXER, "kv_heads", 0),
    Fault(_SHAPE, MIXER, "columns", 64, matrix=2),
    Fault(_SHAPE, OUTPUT, "heads", 2),
    Fault(_SHAPE, OUTPUT, "kv_heads", 3),
    Fault(_ADDRESS, OUTPUT, "q_norm", _FAR),
]


def fields(random: Generator, kernel: str) -> Case:
    """A layer with one wrong field, and then the layer as it should be."""
    weights = Weights(random)
    d = hybrid.MIXERS[kernel](weights)
    feeding = kernels.mlp_descriptor(weights, width=32, flags=ZL.ZL_FLAG_GATED)
    good = [d, hybrid.output_after(weights, d), feeding]
    builder = CaseBuilder(weights.image(), good)
    states = _states(random, builder, good)
    for fault in _OF_BOTH + _OF_DELTA_NET * (kernel == "delta_net"):
        _refuse_field(random, builder, good, fault, states)
    without_y = builder.program(good[OUTPUT:])
    limits.refuse(builder, without_y, _OPCODE, "an output with no input")
    builder.start(_program(random, builder, good), good, "the good program afterwards", states)
    return builder.case()


def delta_shapes(random: Generator) -> Case:
    """Each descriptor's matrices fit its shape, so only a limit can refuse it."""
    weights, tile = Weights(random), ZL.ZL_STATE_TILE
    too_wide = ZL.ZL_MAX_DELTA_HEAD_SIZE + tile
    shapes: dict[str, dict[str, Any]] = {
        "heads that fill no beat": {"heads": 6},
        "heads that share no key head evenly": {"heads": 4, "kv_heads": 3},
        "a head of no whole tiles": {"head_size": tile + 16},
        "head size": {"head_size": too_wide},
        "channels": {"heads": 32, "kv_heads": 32, "head_size": 96},
    }
    beyond = {label: hybrid.delta_net_descriptor(weights, **s) for label, s in shapes.items()}
    beyond["the output's head size"] = hybrid.gated_output_descriptor(
        weights, columns=too_wide, head_size=too_wide
    )
    gated = kernels.attention_descriptor(weights, gate_bias=0, layer=0)
    builder = CaseBuilder(weights.image(), [gated])
    for label, d in beyond.items():
        # The states are never used, but may be read.
        limits.refuse(builder, _program(random, builder, [d]), _SHAPE, label, ZL.ZlStates())
    for fault in (
        Fault(_SHAPE, 0, "rows", 32, matrix=1),
        Fault(_SHAPE, 0, "columns", 64, matrix=1),
        Fault(_ADDRESS, 0, "norm_weight", 0),
        Fault(_ADDRESS, 0, "norm_bias", _FAR),
    ):
        _refuse_field(random, builder, [gated], fault)
    builder.start(_program(random, builder, [gated]), [gated], "the good program afterwards")
    return builder.case()


def soft_caps(random: Generator) -> Case:
    """A cap is from 1 to 1,024, and only attention and the head have one."""
    weights = Weights(random)
    good = [
        kernels.attention_descriptor(weights, layer=0, soft_cap=1),
        kernels.mlp_descriptor(weights, width=32),
        weights.with_options(weights.head(weights.matrix("Q8_0", 9, 32)), soft_cap=1024),
    ]
    builder = CaseBuilder(weights.image(), good)
    wrong = (1 - 2.0**-24, 1024 + 2.0**-13, -30, -0.0, np.inf, np.nan)
    for index, cap in [(1, 30), *((index, cap) for index in (0, 2) for cap in wrong)]:
        _refuse_field(random, builder, good, Fault(_SHAPE, index, "soft_cap", cap))
    builder.start(_program(random, builder, good), good, "the least and the largest")
    return builder.case()


def states(random: Generator, kernel: str) -> Case:
    """Each state in turn is the last of the region, which ends with it and then a beat earlier."""
    weights = Weights(random)
    d = hybrid.MIXERS[kernel](weights, window=2)  # which pads the convolution's layer
    builder = CaseBuilder(weights.image(), [d], context=ZL.ZL_MAX_PASS)
    low, high = builder.another_state(), builder.another_state()
    passes.fill_states(random, builder, [d], [low, high])

    def refuse(wrong: Any, status: int, label: str, positions: int = 1) -> None:
        limits.refuse(builder, _program(random, builder, [d], positions), status, label, wrong)

    for index in range(ZL.ZL_MAX_PASS + 1):
        count = max(index, 1)
        fitting = builder.states(*(high if n == index else low for n in range(count + 1)))
        fitting.after[count:] = [_FAR] * (ZL.ZL_MAX_PASS - count)  # of no position
        builder.start(_program(random, builder, [d], count), [d], f"state {index} last", fitting)
        fitting.beats -= 1
        refuse(fitting, _ADDRESS, f"state {index}, less a beat", count)
    for field, value, status in (
        ("address", 0, _ADDRESS),
        ("beats", 0xFFFF_FFFF - (low - 1) + 1, _ADDRESS),
        ("before", _FAR, _ADDRESS),
        ("after", (_FAR,), _ADDRESS),
        ("reserved", 1 << 31, ZL.ZL_BAD_RESERVED),
    ):
        wrong = builder.states(low, high)
        setattr(wrong, field, value)
        refuse(wrong, status, f"{field} = {value}")
    return builder.case()


def spoiled_state(random: Generator, kernel: str) -> Case:
    """One value of a state isn't finite. DeltaNet's matrices show it only in the output's norm."""
    weights = Weights(random)
    d = hybrid.MIXERS[kernel](weights)
    good, part = [d, hybrid.output_after(weights, d)], LayerState(d)
    builder = CaseBuilder(weights.image(), good)
    after = builder.another_state()
    for stop, index, value in ((MIXER, 0, np.nan), (MIXER, -1, -np.inf), (OUTPUT, -1, np.nan)):
        matrices, inputs = np.ones(part.matrices_shape), np.ones(part.inputs_shape)
        if (spoiled := inputs if stop == MIXER else matrices).size:
            spoiled.flat[index], before = value, builder.another_state()
            builder.fill_state(d, before, matrices, inputs)
            program, label = _program(random, builder, good), f"{value} at {index}"
            given = builder.states(before, after)
            builder.failing_start(program, good, ZL.ZL_NOT_FINITE, stop, label, given)
    program = _program(random, builder, good)
    builder.start(program, good, "the good program afterwards", _states(random, builder, good))
    return builder.case()


def ends(random: Generator, kernel: str) -> Case:
    """The weights end with each part in turn, and then one beat earlier; so does the trace."""
    weights = Weights(random)
    d = hybrid.MIXERS[kernel](weights, flags=ZL.ZL_FLAG_LAYER_NORM, bias=1, layer=0)
    descriptors = [d, hybrid.output_after(weights, d, bias=1, post_norm=True)]
    if kernel == "delta_net":
        descriptors.append(kernels.attention_descriptor(weights, gate_bias=1, layer=0))
    moved = [each for d in descriptors for each in limits.moved_last(weights, d)]
    builder = CaseBuilder(weights.image(), descriptors)
    shared = _states(random, builder, descriptors)
    for label, d, end in moved:
        given = shared if has_state(d) else None
        builder.start(_program(random, builder, [d], weights_beats=end), [d], label, given)
        short = _program(random, builder, [d], weights_beats=end - 1)
        limits.refuse(builder, short, _ADDRESS, f"{label}, less a beat", given)
    for d in descriptors:
        program = _program(random, builder, [d])
        program.trace_beats -= 1
        limits.refuse(builder, program, _ADDRESS, "the trace, less a beat", shared)
    return builder.case()


def _states(random: Generator, builder: CaseBuilder, descriptors: Sequence[Any]) -> Any:
    before, after = builder.another_state(), builder.another_state()
    passes.fill_states(random, builder, descriptors, [before])
    return builder.states(before, after)


def _program(
    random: Generator,
    builder: CaseBuilder,
    descriptors: Sequence[Any],
    positions: int = 1,
    **fields: Any,
) -> Any:
    inputs = random.normal(size=(positions, sum(programs.inputs(descriptors[0]).values())))
    return builder.program(descriptors, inputs, more_positions=positions - 1, **fields)


def _refuse_field(
    random: Generator, builder: CaseBuilder, good: Sequence[Any], fault: Fault, states: Any = None
) -> None:
    descriptors, stop = [ZL.ZlDescriptor.from_buffer_copy(d) for d in good], fault.descriptor
    owner = descriptors[stop] if fault.matrix is None else descriptors[stop].matrix[fault.matrix]
    setattr(owner, fault.field, fault.value)
    program = _program(random, builder, good)
    program.descriptors = builder.memory.place(b"".join(map(bytes, descriptors)))
    label = f"descriptor {stop}'s {fault.field} = {fault.value}"
    start = builder.failing_start(program, good[:stop], fault.status, stop, label, states)
    start.allowed.append(Access(program.descriptors + stop * DESCRIPTOR_BEATS, DESCRIPTOR_BEATS))
