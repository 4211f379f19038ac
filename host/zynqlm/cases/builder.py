"""Lays out a case for the sequencer: weights, a KV cache, states, and a program for each start."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zynqlm.cases import checks, programs, tolerances
from zynqlm.cases.case import Access, Case, Place, Start
from zynqlm.cases.kv_cache import KvCache
from zynqlm.cases.memory import MemoryBuilder, beats
from zynqlm.cases.programs import FLOAT_BYTES, ZL
from zynqlm.cases.state import LayerState
from zynqlm_tools.export.packing import BEAT, PORTS
from zynqlm_tools.plan import cache_span
from zynqlm_tools.weights_image import has_state

_WEIGHTS_ALIGNMENT = 64 // BEAT
CACHED = (ZL.ZL_OP_QKV_ROPE, ZL.ZL_OP_ATTENTION)


class CaseBuilder:
    """`descriptors` are all that any start will use; they size the cache and the states."""

    def __init__(
        self,
        weights: bytes,
        descriptors: Sequence[Any],
        context: int = 1,
        first_layer: int = 0,
        origin: int = 0,
    ) -> None:
        self.memory = MemoryBuilder(origin)
        self.starts: list[Start] = []
        self.rope_gains = np.ones((1, 1))  # of each pair's cos and sin: [pair, 1]
        self._types = programs.type_names(descriptors)
        self._first_layer = first_layer
        self._histories: list[tuple[Any, Any, NDArray[Any]]] = []
        self._history_length: dict[tuple[int, int], int] = {}  # by cache and layer
        self._later_tokens: dict[int, Sequence[int]] = {}
        self._operations = functools.reduce(operator.or_, map(programs.operations, descriptors), 0)
        self._state_beats = max((LayerState(d).end for d in descriptors if has_state(d)), default=0)
        self._state_contents: list[tuple[LayerState, int, NDArray[np.float32]]] = []
        users = [d for d in descriptors if d.opcode in CACHED]
        sizes = [(d.layer + 1) * d.kv_heads * cache_span(d.head_size, context) for d in users]
        stride = max(sizes, default=0)
        self._common = ZL.ZlProgram(
            version=ZL.ZL_PROGRAM_VERSION,
            top_k=ZL.ZL_MAX_TOP_K,
            token_count=ZL.ZL_MAX_VOCABULARY,
            weights=self.memory.place(weights, _WEIGHTS_ALIGNMENT),
            weights_beats=beats(len(weights)),
            cache_stride=stride,
            context=context,
        )
        self._common.cache = self.another_cache()

    def another_cache(self) -> int:
        """The address of a further cache, for `fill_cache` and a program's `cache`."""
        stride = self._common.cache_stride
        return self.memory.reserve(PORTS * stride * BEAT, _WEIGHTS_ALIGNMENT) if stride else 0

    def fill_cache(
        self, descriptor: Any, keys: NDArray[Any], values: NDArray[Any], cache: int | None = None
    ) -> None:
        """Gives a layer its first positions, from floats [position, KV width]."""
        owner = ZL.ZlProgram.from_buffer_copy(self._common)
        owner.cache = cache or owner.cache
        shape = (len(keys), 2, descriptor.kv_heads, descriptor.head_size)
        rows = np.stack([keys, values], axis=1).reshape(shape).astype(np.float64)
        self._histories.append((owner, descriptor, rows))
        self._history_length[owner.cache, descriptor.layer] = len(keys)

    def another_state(self) -> int:
        """The address of a state, for `fill_state` and `states`."""
        return self.memory.reserve(self._state_beats * BEAT) if self._state_beats else 0

    def fill_state(self, d: Any, address: int, matrices: ArrayLike, inputs: ArrayLike) -> None:
        part = LayerState(d)
        self._state_contents.append((part, address, part.in_memory_order(matrices, inputs)))

    def states(self, before: int, *after: int) -> Any:
        """The ZlStates of a pass, from addresses; None if no descriptor has a state."""
        if not self._state_beats:
            return None
        base = min(before, *after) - 1  # so that no offset is 0
        beats = max(before, *after) + self._state_beats - base
        return ZL.ZlStates(base, beats, before - base, after=tuple(at - base for at in after))

    def program(
        self,
        descriptors: Sequence[Any],
        inputs: ArrayLike | None = None,
        angles: NDArray[np.float64] | None = None,
        trace: bool = True,
        logits: bool = True,
        later_tokens: Sequence[int] = (),
        **fields: int,
    ) -> Any:
        """A ZlProgram, with room for all that it writes. `fields` are its other fields.

        In a pass, `inputs` are [position, value] and `angles` [table, position, pair].
        """
        program = ZL.ZlProgram.from_buffer_copy(self._common)
        more = fields.get("more_positions", 0)
        program.descriptors = self.memory.place(b"".join(map(bytes, descriptors)))
        program.descriptor_count = len(descriptors)
        if inputs is not None:
            program.input = self.memory.place(np.asarray(inputs, "<f4"))
        if angles is not None:
            turns = np.stack([np.cos(angles), np.sin(angles)], axis=-1) * self.rope_gains
            program.rope = self.memory.place(turns.astype("<f4"))
        if later_tokens:
            program.more_tokens = self.memory.place(np.array(later_tokens, "<u4"))
            self._later_tokens[program.more_tokens] = later_tokens
        if trace:
            program.trace_beats = fields.get("trace_beats") or programs.trace_beats(descriptors)
            program.trace = self.memory.reserve((more + 1) * program.trace_beats * BEAT)
        if heads := [d.matrix[0].rows for d in descriptors if d.opcode == ZL.ZL_OP_LM_HEAD]:
            program.outcome = self.memory.reserve((more + 1) * programs.OUTCOME_BEATS * BEAT)
            size = more * programs.logits_beats(max(heads)) * BEAT + FLOAT_BYTES * max(heads)
            program.logits = self.memory.reserve(size) if logits else 0
        for name, value in fields.items():
            setattr(program, name, value)
        return program

    def start(
        self, program: Any, descriptors: Sequence[Any], label: str = "", states: Any = None
    ) -> Start:
        """Adds a start that must succeed. With a trace, it must follow the arithmetic."""
        last = len(descriptors) - 1
        start = self.failing_start(program, descriptors, ZL.ZL_OK, last, label, states)
        if program.trace:
            address = start.arguments[ZL.ZL_REG_PROGRAM]
            start.checks.append(checks.follows_arithmetic(address, self._first_layer))
        layers = programs.layer_numbers(descriptors, self._first_layer)
        for d, layer in zip(descriptors, layers, strict=True):
            known = min(self._history_length.get((program.cache, d.layer), 0), program.position)
            if d.opcode == ZL.ZL_OP_QKV_ROPE and known:
                place = Place("qkv_rope", "earlier_exponents", layer)
                start.checks.append(checks.keeps_cache(KvCache(program, d), known, place))
        return start

    def failing_start(
        self,
        program: Any,
        accepted: Sequence[Any],
        status: int,
        progress: int,
        label: str,
        states: Any = None,
    ) -> Start:
        """Adds a start that may touch only what the `accepted` descriptors name."""
        address = self.memory.place(bytes(program) + bytes(states or b""))
        results: dict[int, int] = {
            ZL.ZL_REG_STATUS: int(status),
            ZL.ZL_REG_PROGRESS: progress,
            ZL.ZL_REG_ID: ZL.ZL_ACCELERATOR_ID,
            ZL.ZL_REG_VERSION: ZL.ZL_PROGRAM_VERSION,
        }
        later_tokens = self._later_tokens.get(program.more_tokens, ())
        allowed = programs.allowed(address, program, accepted, later_tokens)
        start = Start({ZL.ZL_REG_PROGRAM: address}, allowed, [], results, label)
        if states:
            accesses = [*programs.state_accesses(program, accepted, states)]
            allowed += [Access(address + programs.PROGRAM_BEATS, programs.STATES_BEATS), *accesses]
            start.carried = [access for access in accesses if access.writing]
        self.starts.append(start)
        return start

    def case(self) -> Case:
        memory = self.memory.build()
        for owner, d, rows in self._histories:
            if len(rows):
                balanced = rows * programs.balance(memory, owner, d)[1]
                KvCache(owner, d).write(memory, 0, *tolerances.cache_rows(balanced))
        for part, address, values in self._state_contents:
            part.stored(memory, address)[:] = values
        return Case(memory, self.starts, self._types, operations=self._operations)
