"""What a program's descriptors mean for memory: the trace's tensors, and what may be touched."""

import ctypes
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from zynqlm.cases.case import Access
from zynqlm.cases.kv_cache import KvCache
from zynqlm.cases.memory import Memory, beats
from zynqlm.cases.state import LayerState, offset_before
from zynqlm.cases.tolerances import Reals
from zynqlm.reference.descriptors import KERNELS as KERNELS
from zynqlm.reference.descriptors import inputs as inputs
from zynqlm.reference.descriptors import layer_numbers as layer_numbers
from zynqlm.reference.descriptors import traced as traced
from zynqlm_tools import layout
from zynqlm_tools.export.blocks import ggml_type
from zynqlm_tools.export.packing import GROUP_ROWS, PORTS, stream_words
from zynqlm_tools.weights_image import has_state, used_matrices

ZL = layout.load("program")
PROGRAM_BEATS = beats(ctypes.sizeof(ZL.ZlProgram))
STATES_BEATS = beats(ctypes.sizeof(ZL.ZlStates))
DESCRIPTOR_BEATS = beats(ctypes.sizeof(ZL.ZlDescriptor))
OUTCOME_BEATS = beats(ctypes.sizeof(ZL.ZlOutcome))
FLOAT_BYTES = 4


def float_beats(count: int) -> int:
    return beats(FLOAT_BYTES * count)


def logits_beats(rows: int) -> int:
    """From one position's logits to the next's."""
    return float_beats(-(-rows // GROUP_ROWS) * GROUP_ROWS)


def read_program(memory: Memory, address: int) -> tuple[Any, list[Any]]:
    """The ZlProgram at this address, and its descriptors."""
    program = memory.record(address, ZL.ZlProgram)
    places = (program.descriptors + n * DESCRIPTOR_BEATS for n in range(program.descriptor_count))
    return program, [memory.record(place, ZL.ZlDescriptor) for place in places]


def operations(d: Any) -> int:
    """The ZlOperations that a descriptor needs."""
    needed: int = ZL.ZL_WITH_SOFT_CAP if d.soft_cap else 0
    is_gated_output = d.opcode == ZL.ZL_OP_GATED_OUTPUT
    if d.opcode == ZL.ZL_OP_SHORT_CONV or (is_gated_output and not d.q_norm):
        needed |= ZL.ZL_WITH_SHORT_CONV
    elif d.opcode == ZL.ZL_OP_DELTA_NET or "attn_gate" in traced(d):
        needed |= ZL.ZL_WITH_DELTA_NET
    return int(needed)


def type_names(descriptors: Sequence[Any]) -> str:
    names = (ggml_type(matrix.type).name for d in descriptors for matrix in used_matrices(d))
    return " ".join(dict.fromkeys(names))


def convolution_values(d: Any) -> int:
    """At the `positions` of a descriptor with a state: the taps, then DeltaNet's rates."""
    return int(d.window * d.matrix[0].rows + d.heads * (d.opcode == ZL.ZL_OP_DELTA_NET))


def trace_beats(descriptors: Sequence[Any]) -> int:
    return sum(float_beats(size) for d in descriptors for size in traced(d).values())


def tokens(memory: Memory, program: Any) -> list[int]:
    """The token of each position of the pass."""
    if not program.more_tokens:
        return [program.token] * (program.more_positions + 1)
    return [
        program.token,
        *memory.view(program.more_tokens, program.more_positions, "<u4").tolist(),
    ]


@dataclass(frozen=True)
class Slot:
    """One position of a pass, and the addresses of its own part of the program's regions."""

    program: Any
    index: int

    @property
    def position(self) -> int:
        return int(self.program.position + self.index)

    @property
    def has_head(self) -> bool:
        return bool(self.index >= self.program.headless)

    @property
    def trace(self) -> int:
        return self._part(self.program.trace, self.program.trace_beats)

    @property
    def outcome(self) -> int:
        return self._part(self.program.outcome, OUTCOME_BEATS)

    def input(self, first: Any) -> int:
        return self._part(self.program.input, float_beats(sum(inputs(first).values())))

    def logits(self, d: Any) -> int:
        return self._part(self.program.logits, logits_beats(d.matrix[0].rows))

    def rope(self, d: Any) -> int:
        row = float_beats(d.head_size)
        table = self.program.more_positions + 1 if d.flags & ZL.ZL_FLAG_SECOND_ROPE else 0
        return self._part(self.program.rope + table * row, row)

    def keeps_its_state(self, states: Any) -> bool:
        """Whether no later position of the pass writes over the state that this one leaves."""
        later = states.after[self.index + 1 : self.program.more_positions + 1]
        return states.after[self.index] not in later

    def running(self, descriptors: Sequence[Any]) -> list[Any]:
        return [d for d in descriptors if self.has_head or d.opcode != ZL.ZL_OP_LM_HEAD]

    def _part(self, region: int, stride: int) -> int:
        return region and region + self.index * stride


def slots(program: Any) -> list[Slot]:
    return [Slot(program, index) for index in range(program.more_positions + 1)]


def allowed(
    address: int, program: Any, descriptors: Sequence[Any], more_tokens: Sequence[int] = ()
) -> list[Access]:
    """All that the program at `address` has a reason to touch, if these descriptors run."""
    accesses = [Access(address, PROGRAM_BEATS)]
    if not descriptors:
        return accesses
    accesses.append(Access(program.descriptors, len(descriptors) * DESCRIPTOR_BEATS))
    if program.more_tokens:
        accesses.append(Access(program.more_tokens, 1))
    for d in descriptors:
        accesses += _vectors(program, d)
        if d.opcode != ZL.ZL_OP_EMBED:
            accesses += _matrices(program, d)
        if d.opcode == ZL.ZL_OP_ATTENTION:
            accesses += KvCache(program, d).streamed(program.position)
    for slot, token in itertools.zip_longest(slots(program), [program.token, *more_tokens]):
        accesses += _of_one_position(slot, token or 0, descriptors)
    return accesses


def state_accesses(program: Any, descriptors: Sequence[Any], states: Any) -> Iterator[Access]:
    for part in map(LayerState, filter(has_state, descriptors)):
        for slot in slots(program):
            yield part.access(states.address + offset_before(states, slot.index))
            yield part.access(states.address + states.after[slot.index], writing=True)


def balance(memory: Memory, program: Any, d: Any) -> tuple[Reals, Reals]:
    """The factors on Q [head, value], and on K and V [K or V, KV head, value]."""
    factors = np.ones((d.heads + 2 * d.kv_heads, d.head_size))
    if d.balance:
        count = (d.heads + d.kv_heads) * d.head_size
        factors.flat[:count] = memory.view(program.weights + d.balance, count)
    return factors[: d.heads], factors[d.heads :].reshape(2, d.kv_heads, -1)


def _vectors(program: Any, d: Any) -> Iterator[Access]:
    vectors = [(d.norm_weight, d.width), (d.norm_bias, d.width), (d.post_norm, d.width)]
    vectors += [(d.q_norm, d.head_size), (d.k_norm, d.head_size)]
    vectors.append((d.balance, (d.heads + d.kv_heads) * d.head_size))
    vectors += [(d.positions, convolution_values(d))] if has_state(d) else []
    vectors += [(matrix.bias, matrix.rows) for matrix in d.matrix]
    yield from (Access(program.weights + at, float_beats(size)) for at, size in vectors if at)


def _matrices(program: Any, d: Any) -> Iterator[Access]:
    for matrix in used_matrices(d):
        page = d.opcode == ZL.ZL_OP_LM_HEAD
        first, end = (d.first_row, d.first_row + d.row_count) if page else (0, matrix.rows)
        start, words = _groups(program, matrix, first, end)
        yield from (Access(start + p * d.port_stride, words, port=p) for p in range(PORTS))


def _groups(program: Any, matrix: Any, first: int, end: int) -> tuple[int, int]:
    """Port 0's address, and the words, of the groups that hold these rows."""
    first -= first % GROUP_ROWS
    start = program.weights + matrix.offset + stream_words(matrix.type, first, matrix.columns)
    return start, stream_words(matrix.type, end - first, matrix.columns)


def _of_one_position(slot: Slot, token: int, descriptors: Sequence[Any]) -> Iterator[Access]:
    program, running = slot.program, slot.running(descriptors)
    if program.input:
        yield Access(slot.input(descriptors[0]), float_beats(sum(inputs(descriptors[0]).values())))
    if program.trace:
        yield Access(slot.trace, trace_beats(running), writing=True)
    if slot.has_head and descriptors[-1].opcode == ZL.ZL_OP_LM_HEAD:
        yield Access(slot.outcome, OUTCOME_BEATS, writing=True)
    for d in running:
        if d.flags & ZL.ZL_FLAG_ROPE:
            yield Access(slot.rope(d), float_beats(d.head_size))
        if d.opcode == ZL.ZL_OP_EMBED and d.positions:
            row = float_beats(d.width)
            yield Access(program.weights + d.positions + slot.position * row, row)
        if d.opcode == ZL.ZL_OP_EMBED and token < d.matrix[0].rows:
            start, words = _groups(program, d.matrix[0], token, token + 1)
            yield Access(start + token % PORTS * d.port_stride, words)
        elif d.opcode == ZL.ZL_OP_QKV_ROPE:
            yield from KvCache(program, d).appended(slot.position)
        elif d.opcode == ZL.ZL_OP_LM_HEAD and program.logits:
            first = d.first_row - d.first_row % GROUP_ROWS
            size = float_beats(d.first_row + d.row_count - first)
            yield Access(slot.logits(d) + float_beats(first), size, writing=True)
