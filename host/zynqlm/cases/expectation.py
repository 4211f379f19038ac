"""Works out what a program must write, from the memory that it is given.

With `after`, the memory that the kernels left, each stage starts from the kernels' own result for
the stage before. No error is carried along, so the bounds are tight and a fault shows only where
it is. Without it, errors are carried from the program's input on, which gives the bounds that
hold against the golden.
"""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zynqlm.cases import programs, tolerances
from zynqlm.cases.case import Place
from zynqlm.cases.kv_cache import KvCache, window_start
from zynqlm.cases.memory import Memory
from zynqlm.cases.programs import KERNELS, ZL, Slot, balance, float_beats
from zynqlm.cases.state import LayerState
from zynqlm.cases.tolerances import Estimate, Reals
from zynqlm_tools.export import packing
from zynqlm_tools.export.blocks import ggml_type, records
from zynqlm_tools.tensor import dequantize

_WEIGHTS_AT_ONCE = 1 << 17


@dataclasses.dataclass(frozen=True)
class Expected:
    """A float32 tensor that starts `skip` values after `address`."""

    place: Place
    estimate: Estimate
    slot: Slot
    descriptor: Any
    address: int
    skip: int = 0

    def found_in(self, memory: Memory) -> NDArray[np.float32]:
        return memory.view(self.address, self.skip + len(self.estimate.value))[self.skip :]


@dataclasses.dataclass(frozen=True)
class Stored:
    """One position's K and V for the cache: [1, K or V, KV head, value]."""

    place: Place
    rows: Reals
    slot: Slot
    descriptor: Any


@dataclasses.dataclass(frozen=True)
class Remembered:
    """A layer's part of the state at `address`, as a position leaves it."""

    place: Place
    matrices: Estimate
    inputs: Estimate
    slot: Slot
    descriptor: Any
    address: int


class _Input(NamedTuple):
    """What a matrix gets, and what its rows are then multiplied by."""

    vector: Estimate
    gain: Estimate | None = None


class Expectation:
    """`first_layer` is the model's number for the layer that the descriptors call 0.

    The positions of a pass are worked out one after another, as if each ran alone.
    """

    def __init__(
        self, before: Memory, address: int, after: Memory | None = None, first_layer: int = 0
    ) -> None:
        self.program, self.descriptors = programs.read_program(before, address)
        self.tensors: list[Expected] = []
        self.stored: list[Stored] = []
        self.remembered: list[Remembered] = []
        self.ranked_rows: list[int] = []
        self._before, self._after, self._address = before, after, address
        self._layers = programs.layer_numbers(self.descriptors, first_layer)
        self._states: dict[int, tuple[Estimate, Estimate]] = {}  # the latest, by layer
        self._latest: dict[str, Estimate] = {}
        self._logits: list[Estimate] = []
        self._in_pass: dict[int, list[Estimate]] = {}  # K and V so far, by layer
        # A faulty kernel's NaN flows through here too, and fails its comparison.
        with np.errstate(all="ignore"):
            for slot in programs.slots(self.program):
                self._follow(slot)

    def _follow(self, slot: Slot) -> None:
        self._slot, self._trace = slot, slot.trace
        at = slot.input(self.descriptors[0])
        for name, size in programs.inputs(self.descriptors[0]).items() if at else ():
            self._latest[name] = Estimate.exact(self._before.view(at, size))
            self._y = name  # the last input, where the program starts with a gated output
            at += float_beats(size)
        for d, layer in zip(self.descriptors, self._layers, strict=True):
            if slot.running([d]):
                self._d, self._layer = d, layer
                getattr(self, f"_{KERNELS[d.opcode]}")()
        if slot.has_head and self._d.opcode == ZL.ZL_OP_LM_HEAD:
            total = tolerances.log_sum_exp(Estimate.joined(self._logits))
            self._output("log_sum_exp", total, slot.outcome, ZL.ZlOutcome.log_sum_exp.offset // 4)

    def _embed(self) -> None:
        d, token = self._d, programs.tokens(self._before, self.program)[self._slot.index]
        row = self._scaled(Estimate.exact(next(self._rows(d.matrix[0], token, token + 1))[0]))
        if d.positions:
            row = self._biased(row, d.positions + self._slot.position * float_beats(d.width))
        self._latest["input"] = self._stage("embedding", row)

    def _qkv_rope(self) -> None:
        d, slot = self._d, self._slot
        x = self._norm("attn_norm")
        for name, matrix in zip("qkv", d.matrix, strict=True):
            self._stage(name, self._linear(matrix, x))
        for name, head_norm in (("q", d.q_norm), ("k", d.k_norm)):
            heads = self._latest[name].reshape(-1, d.head_size)
            if head_norm:
                weight = self._vector(head_norm, d.head_size)
                heads = tolerances.norm(heads, weight, d.epsilon, centred=False)
            if d.flags & ZL.ZL_FLAG_ROPE:
                turns = self._before.view(slot.rope(d), d.head_size).astype(np.float64)
                angle = 0 if self._after else tolerances.golden_angle_limit(slot.position)
                heads = tolerances.rotate(heads, turns, angle)
            self._stage(f"{name}_rope", heads.reshape(-1))
        self.stored.append(Stored(self._place("cache"), self._fresh().value, slot, d))

    def _attention(self) -> None:
        d, earlier = self._d, self.program.position
        in_pass = self._in_pass.setdefault(d.layer, [])
        in_pass[self._slot.index :] = [self._fresh()]
        fresh = Estimate.joined(in_pass)
        cache = KvCache(self.program, d).read(self._after or self._before, earlier)
        own = tolerances.cache_rows(fresh.value)
        rows, exponents = np.concatenate([cache[0], own[0]]), np.concatenate([cache[1], own[1]])
        steps = np.ldexp(1.0, exponents)
        both = Estimate.exact(rows * steps[..., None])
        if not self._after:  # the golden's K and V are not rounded
            both.noise[:] = tolerances.rounding_noise(exponents)
            both.noise[earlier:] = np.hypot(both.noise[earlier:], fresh.noise)
            both.limit[earlier:] = fresh.limit
        first = window_start(d.window, self._slot.position)
        both, steps = both[first:], steps[first:]
        queries = self._latest["q_rope"].reshape(d.heads, d.head_size)
        queries = queries.scaled(balance(self._before, self.program, d)[0])
        shared = np.arange(d.heads) // (d.heads // d.kv_heads)
        scale = d.score_scale or d.head_size**-0.5
        context = Estimate.joined(
            tolerances.attend(
                queries[head], both[:, 0, kv], both[:, 1, kv], steps[:, 1, kv], scale, d.soft_cap
            )
            for head, kv in enumerate(shared)
        )
        if d.matrix[1].rows:
            context = tolerances.multiply(tolerances.sigmoid(self._gate()), context)
        self._project(d.matrix[0], self._stage("context", context), "attn_out", "residual")

    def _short_conv(self) -> None:
        d, h = self._d, self._norm("attn_norm")
        no_matrices, earlier = self._state_before()
        b, x = (self._linear(matrix, h) for matrix in d.matrix[:2])
        convolved, inputs = self._convolve(earlier, tolerances.multiply(x, b))
        self._stage("conv_out", convolved)
        self._remember(no_matrices, inputs)

    def _delta_net(self) -> None:
        d, h = self._d, self._norm("attn_norm")
        matrices, earlier = self._state_before()
        qkv, alpha, beta = (self._linear(matrix, h) for matrix in d.matrix)
        convolved, inputs = self._convolve(earlier, qkv)
        heads = self._stage("conv_out", self._silu(convolved)).reshape(-1, d.head_size)
        shared = np.arange(d.heads) % d.kv_heads
        q = tolerances.unit_length(heads[shared], d.epsilon, d.head_size**-0.5)
        k = tolerances.unit_length(heads[d.kv_heads + shared], d.epsilon, 1)
        beta = self._stage("beta", tolerances.sigmoid(beta))
        rates = self._vector(d.positions, programs.convolution_values(d))[-d.heads :]
        decay = self._stage("decay", tolerances.decay(alpha, rates))
        matrices, recalled = tolerances.delta_rule(matrices, q, k, heads[-d.heads :], beta, decay)
        self._stage("recalled", recalled.reshape(-1))
        self._remember(matrices, inputs)

    def _gated_output(self) -> None:
        d, gate = self._d, self._gate()
        y = self._latest[self._y]
        if d.q_norm:
            weight = self._vector(d.q_norm, d.head_size)
            y = tolerances.norm(y.reshape(d.heads, -1), weight, d.epsilon, centred=False)
            gate = self._silu(gate)
        context = self._stage("context", tolerances.multiply(gate, y.reshape(-1)))
        self._project(d.matrix[0], context, "attn_out", "residual")

    def _mlp(self) -> None:
        d = self._d
        x = self._norm("mlp_norm")
        up = self._linear(d.matrix[1], x)
        if d.flags & ZL.ZL_FLAG_GATED:
            paired = d.flags & ZL.ZL_FLAG_PAIRED
            gate, up = (up[0::2], up[1::2]) if paired else (self._linear(d.matrix[0], x), up)
            bent = self._activated(self._stage("gate", gate))
            mid = tolerances.multiply(bent, self._stage("up", up))
        else:
            mid = self._activated(self._stage("up", up))
        self._project(d.matrix[2], self._stage("mid", mid), "down", "output")

    def _lm_head_topk(self) -> None:
        d, head = self._d, self._d.matrix[0]
        if not d.flags & ZL.ZL_FLAG_CONTINUE:
            self._head_input = self._norm("final_norm", d.output_scale)
            self.ranked_rows, self._logits = [], []
        page = range(d.first_row, d.first_row + d.row_count)
        logits = self._product(head, page, self._head_input)
        logits = tolerances.soft_cap(logits, d.soft_cap) if d.soft_cap else logits
        self._logits.append(self._output("logits", logits, self._slot.logits(d), d.first_row))
        self.ranked_rows += page

    def _activated(self, x: Estimate) -> Estimate:
        return tolerances.activate(x, self._d.flags, for_the_golden=not self._after)

    def _silu(self, x: Estimate) -> Estimate:
        return tolerances.activate(x, 0, for_the_golden=not self._after)

    def _gate(self) -> Estimate:
        return self._stage("attn_gate", self._linear(self._d.matrix[1], self._norm(None)))

    def _convolve(self, earlier: Estimate, fresh: Estimate) -> tuple[Estimate, Estimate]:
        """The convolution, and the inputs that the next position needs."""
        inputs = Estimate.joined([earlier, self._stage("conv_in", fresh)[None]])
        taps = self._vector(self._d.positions, inputs.value.size).reshape(inputs.value.shape)
        return tolerances.convolve(taps, inputs), inputs[1:]

    @functools.cached_property
    def states(self) -> Any:
        """The ZlStates of a program that has them."""
        return self._before.record(self._address + programs.PROGRAM_BEATS, ZL.ZlStates)

    def _state_before(self) -> tuple[Estimate, Estimate]:
        if self._slot.index:
            return self._states[self._d.layer]
        return self._read_state(self._before, self.states.address + self.states.before)

    def _read_state(self, memory: Memory, address: int) -> tuple[Estimate, Estimate]:
        matrices, inputs = LayerState(self._d).read(memory, address)
        return Estimate.exact(matrices), Estimate.exact(inputs)

    def _remember(self, matrices: Estimate, inputs: Estimate) -> None:
        """A state that a later position overwrites can't be seen, so its errors are carried."""
        d, slot = self._d, self._slot
        self._states[d.layer] = matrices, inputs
        self._y = [*programs.traced(d)][-1]
        if slot.keeps_its_state(self.states):
            at = self.states.address + self.states.after[slot.index]
            self.remembered.append(Remembered(self._place("state"), matrices, inputs, slot, d, at))
            if self._after:
                self._states[d.layer] = self._read_state(self._after, at)

    def _fresh(self) -> Estimate:
        both = Estimate.joined([self._latest["k_rope"], self._latest["v"]])
        factors = balance(self._before, self.program, self._d)[1]
        return both.reshape(1, *factors.shape).scaled(factors)

    def _norm(self, name: str | None, scale: float = 0) -> _Input:
        """Traces the norm if it has a name. Its matrices get it times `scale`; 0 stands for 1."""
        d, x = self._d, self._latest["input"]
        weight, centred = self._vector(d.norm_weight, d.width), d.flags & ZL.ZL_FLAG_LAYER_NORM
        operands = x, weight, d.epsilon, bool(centred)
        normed = self._biased(tolerances.norm(*operands), d.norm_bias)
        normed = self._stage(name, normed) if name else normed
        if d.norm_bias or not tolerances.defers_gain():
            return _Input(normed, Estimate.exact([scale]) if scale else None)
        return _Input(*tolerances.deferred_norm(*operands, scale or 1, self._after is not None))

    def _project(self, matrix: Any, x: Estimate, name: str, sum_name: str) -> None:
        d, projected = self._d, self._linear(matrix, _Input(x))
        if d.post_norm:
            weight = self._vector(d.post_norm, d.width)
            projected = tolerances.norm(projected, weight, d.epsilon, centred=False)
        total = tolerances.add(self._latest["input"], self._stage(name, self._scaled(projected)))
        self._latest["input"] = self._stage(sum_name, total)

    def _linear(self, matrix: Any, x: _Input) -> Estimate:
        return self._biased(self._product(matrix, range(matrix.rows), x), matrix.bias)

    def _product(self, matrix: Any, rows: range, x: _Input) -> Estimate:
        weights = self._rows(matrix, rows.start, rows.stop)
        scaled_codes = self._rows(matrix, rows.start, rows.stop, minimums=False)
        product = tolerances.product(weights, scaled_codes, matrix.top_scale, x.vector)
        return tolerances.multiply(product, x.gain) if x.gain else product

    def _scaled(self, x: Estimate) -> Estimate:
        if not self._d.output_scale:
            return x
        return tolerances.multiply(x, Estimate.exact(np.full(len(x.value), self._d.output_scale)))

    def _biased(self, x: Estimate, offset: int) -> Estimate:
        if not offset:
            return x
        return tolerances.add(x, Estimate.exact(self._vector(offset, len(x.value))))

    def _vector(self, offset: int, count: int) -> Reals:
        return self._before.view(self.program.weights + offset, count).astype(np.float64)

    def _rows(
        self, matrix: Any, first: int, end: int, minimums: bool = True
    ) -> Iterator[NDArray[np.float32]]:
        """Runs of a matrix's rows, dequantized by the gguf package."""
        step = -(-_WEIGHTS_AT_ONCE // (matrix.columns * packing.GROUP_ROWS)) * packing.GROUP_ROWS
        for start in range(first - first % packing.GROUP_ROWS, end, step):
            count = min(step, end - start)
            streams = port_streams(self._before, self.program, self._d, matrix, start, count)
            blocks = packing.unpack(matrix.type, streams, count, matrix.columns)
            fields = records(ggml_type(matrix.type), blocks)
            if not minimums and "m" in (fields.dtype.names or ()):
                fields = fields.copy()
                fields["m"] = 0
                blocks = fields.view(np.uint8).reshape(blocks.shape)
            yield dequantize(blocks[max(first - start, 0) :], ggml_type(matrix.type))

    def _stage(self, name: str, estimate: Estimate) -> Estimate:
        self._latest[name] = self._output(name, estimate, self._trace)
        self._trace += float_beats(len(estimate.value))
        return self._latest[name]

    def _output(self, name: str, estimate: Estimate, address: int, skip: int = 0) -> Estimate:
        expected = Expected(self._place(name), estimate, self._slot, self._d, address, skip)
        self.tensors.append(expected)
        return Estimate.exact(expected.found_in(self._after)) if self._after else estimate

    def _place(self, tensor: str) -> Place:
        return Place(KERNELS[self._d.opcode], tensor, self._layer)


def port_streams(
    memory: Memory, program: Any, descriptor: Any, matrix: Any, first_row: int, rows: int
) -> NDArray[np.uint8]:
    """The bytes [port, byte] of some rows, from the start of a group."""
    start = program.weights + matrix.offset
    start += packing.stream_words(matrix.type, first_row, matrix.columns)
    size = packing.stream_words(matrix.type, rows, matrix.columns) * packing.BEAT
    starts = (start + port * descriptor.port_stride for port in range(packing.PORTS))
    return np.stack([memory.view(at, size, np.uint8) for at in starts])
