"""Every error that one position of a pass can have alone, at each position in turn.

The same program with no faulty position must then succeed, so the error can't have another cause.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from zynqlm.cases import programs
from zynqlm.cases.builder import CaseBuilder
from zynqlm.cases.case import Case
from zynqlm.cases.programs import ZL
from zynqlm.csim.generated import hybrid, kernels, passes
from zynqlm.csim.generated.weights import Matrix, Weights
from zynqlm_tools.weights_image import has_state

_WIDTH, _HEAD_SIZE = 32, 8
_POSITIONS = range(ZL.ZL_MAX_PASS)

Inputs = NDArray[np.float64]  # [position, value]
Spoil = Callable[[Inputs], None]  # changes one position's input
Trap = tuple[str, Any, Spoil]  # its name, the descriptor, and what sets it off


def norms(random: Generator) -> Case:
    """A residual that isn't finite, or whose squares aren't."""
    weights = Weights(random)
    table = weights.matrix("Q8_0", 40, _WIDTH)
    readers = {
        "qkv_rope": kernels.qkv_rope_descriptor(weights, width=_WIDTH, layer=0),
        "mlp": kernels.mlp_descriptor(weights, width=_WIDTH, hidden=32),
        "the head": weights.head(table),
        "a layer norm": weights.head(table, ZL.ZL_FLAG_LAYER_NORM),
    }
    traps = [
        (f"{value} into {name}", d, _setting(random.integers(_WIDTH), value))
        for name, d in readers.items()
        for value in (np.nan, -np.inf, 1e30)
    ]
    return _crossed(weights, traps)


def rows(random: Generator) -> Case:
    """A finite input, for which a row of a matrix overflows, or does so in the step after it."""
    weights, traps = Weights(random), list[Trap]()

    def trap(name: str, d: Any, size: float) -> None:
        traps.append(_overflow(weights, name, d, size))

    def qkv(tensor: str, row: int, head_norms: bool = False) -> Any:
        counts = {"q": 4 * _HEAD_SIZE, "k": 2 * _HEAD_SIZE, "v": 2 * _HEAD_SIZE}
        matrices = [_matrix(weights, n, [row] * (name == tensor)) for name, n in counts.items()]
        return weights.qkv_rope(matrices, _HEAD_SIZE, 0, head_norms)

    for tensor in "qkv":
        for row in (0, -1):
            trap(f"row {row} of {tensor}", qkv(tensor, row), 1e33)
    for tensor in "qk":
        trap(f"the squares of {tensor}", qkv(tensor, -3, head_norms=True), 1e15)
        balanced = qkv(tensor, 5)
        balanced.balance = weights.vector(np.full(6 * _HEAD_SIZE, 64))
        trap(f"the balance of {tensor}", balanced, 1e29)
    for name, size, post_norm in (("mid", 1e15, False), ("the MLP's post-norm", 1e3, True)):
        d = weights.mlp(None, _matrix(weights, 64, [62, 63]), _matrix(weights), kernels.PAIRED)
        trap(name, weights.with_options(d, post_norm=post_norm), size)
    trap("a logit", weights.head(_matrix(weights, 40, [37])), 1e33)
    return _crossed(weights, traps)


def attention(random: Generator) -> Case:
    """With a window of one, no other position sees the faulty one's K and V."""
    weights = Weights(random)
    d = kernels.attention_descriptor(weights, window=1, layer=0, post_norm=True)
    ends = dict(zip(programs.inputs(d), np.cumsum([*programs.inputs(d).values()]), strict=True))
    traps = [(name, d, _setting(end - 1, np.inf)) for name, end in [*ends.items()][1:]]
    values = slice(-d.kv_heads * d.head_size, None)
    return _crossed(weights, [*traps, ("the post-norm", d, _setting(values, 1e25))])


def short_conv(random: Generator) -> Case:
    """An input that isn't finite, a product that overflows, and a gate that does."""
    weights = Weights(random)
    plain = hybrid.short_conv_descriptor(weights, layer=0)
    traps = [(f"{x} into the convolution", plain, _setting(5, x)) for x in (np.nan, 1e30)]
    for row in (0, -1):
        b, x = (_matrix(weights, huge=[row]) for _ in range(2))
        d = weights.short_conv(b, x, np.ones((3, _WIDTH)))
        traps.append(_overflow(weights, f"channel {row}", d, 1e15))
    return _crossed(weights, [*traps, *_of_a_gated_output(weights, head_size=0)])


def delta_net(random: Generator) -> Case:
    """Each value that is checked overflows alone. Its heads are q, k and four of v."""
    weights = Weights(random)

    def trap(name: str, matrix: int, row: int, size: float, tap: float, rate: float = -1) -> Trap:
        counts = (6 * _WIDTH, 4, 4)
        matrices = [_matrix(weights, n, [row] * (m == matrix)) for m, n in enumerate(counts)]
        taps, rates = np.full((2, counts[0]), tap), [-1, -1, rate, -1]
        return _overflow(weights, name, weights.delta_net(matrices, _WIDTH, taps, rates), size)

    gated = kernels.attention_descriptor(weights, window=1, layer=0, gate_bias=0)
    traps = [
        ("NaN into DeltaNet", hybrid.delta_net_descriptor(weights, layer=0), _setting(9, np.nan)),
        ("1e30 into attention's gate", gated, _setting(3, 1e30)),
        trap("v", 0, -1, 1e33, 1e-33),
        trap("minus v", 0, 2 * _WIDTH, -1e33, 1e-33),
        trap("alpha", 1, 3, 1e33, 1e-33),
        trap("minus alpha", 1, 0, -1e33, 1e-33),
        trap("beta", 2, 1, 1e33, 1e-33),
        trap("the squares of q", 0, 7, 1e15, 1),
        trap("the squares of k", 0, 2 * _WIDTH - 1, 1e15, 1),
        trap("the decay", 1, 2, 1, 1, rate=1),
        *_of_a_gated_output(weights, head_size=_WIDTH),
    ]
    return _crossed(weights, [*traps, ("the squares of y", traps[-1][1], _setting(-1, 1e25))])


def soft_cap(random: Generator) -> Case:
    """A cap must not hide a logit that overflowed."""
    weights = Weights(random)
    heads = [weights.head(_matrix(weights, 40, [37])) for _ in range(2)]
    capped = [weights.with_options(d, soft_cap=30) for d in heads]
    sizes = zip(capped, (1e33, -1e33), strict=True)
    return _crossed(weights, [_overflow(weights, f"a logit of {x}", d, x) for d, x in sizes])


def _of_a_gated_output(weights: Weights, head_size: int) -> list[Trap]:
    huge = weights.gated_output(_matrix(weights), _matrix(weights, huge=[30]), head_size)
    plain = hybrid.gated_output_descriptor(weights, head_size=head_size)
    return [
        _overflow(weights, "the gate", huge, 1e33),
        ("NaN into the gate", plain, _setting(0, np.nan)),
        ("an infinite y", plain, _setting(-2, np.inf)),
    ]


def _overflow(weights: Weights, name: str, d: Any, size: float) -> Trap:
    """Makes the norm of a constant input `size`, for the huge rows of `_matrix`."""
    d.norm_weight = weights.vector(np.full(_WIDTH, size))
    return name, d, _setting(slice(None), 1)


def tokens(random: Generator, status: int) -> Case:
    """A token beyond the table, or in a part of it that is damaged."""
    weights = Weights(random)
    table = weights.matrix("Q8_0", 70, _WIDTH)
    table.blocks[69, :2] = np.array([65504], "<f2").view(np.uint8)
    d = weights.embed(table)
    d.matrix[0].top_scale -= 1
    builder = CaseBuilder(weights.image(), [d], len(_POSITIONS))
    for faulty in (*_POSITIONS, None):
        wrong = 69 if status == ZL.ZL_BAD_SCALE else 70
        first, *later = (wrong if position == faulty else position for position in _POSITIONS)
        program = builder.program([d], later_tokens=later, token=first, more_positions=len(later))
        builder.failing_start(program, [d], *_outcome(status, "the token", faulty))
    return builder.case()


def headless(random: Generator) -> Case:
    """A position that skips the head can't fail in it."""
    weights = Weights(random)
    d = weights.head(weights.matrix("Q8_0", 40, _WIDTH))
    builder = CaseBuilder(weights.image(), [d], len(_POSITIONS))
    for count in _POSITIONS[1:]:
        for faulty in (count - 1, count):
            inputs = random.normal(size=(len(_POSITIONS), _WIDTH))
            inputs[faulty, 3] = np.inf
            program = builder.program([d], inputs, more_positions=_POSITIONS[-1], headless=count)
            status = ZL.ZL_OK if faulty < count else ZL.ZL_NOT_FINITE
            builder.failing_start(program, [d], status, 0, f"position {faulty}, {count} headless")
    return builder.case()


def _matrix(weights: Weights, count: int = _WIDTH, huge: list[int] | None = None) -> Matrix:
    """The `huge` rows give 0 for an input that alternates, and 2.7e8 times one that is constant."""
    matrix = weights.matrix("Q8_0", count, _WIDTH)
    for row in huge or ():
        matrix.blocks[row] = 127
        matrix.blocks[row, :2] = np.array([65504], "<f2").view(np.uint8)
    return matrix


def _setting(index: Any, value: float) -> Spoil:
    return lambda inputs: inputs.__setitem__(index, value)


def _crossed(weights: Weights, traps: list[Trap]) -> Case:
    builder = CaseBuilder(weights.image(), [d for _, d, _ in traps], len(_POSITIONS))
    after = [builder.another_state() for _ in _POSITIONS]
    for name, d, spoil in traps:
        before = builder.another_state()
        passes.fill_states(weights.random, builder, [d], [before])
        states = builder.states(before, *after) if has_state(d) else None
        for faulty in (*_POSITIONS, None):
            inputs = np.tile([1.0, -1.0], (len(_POSITIONS), sum(programs.inputs(d).values()) // 2))
            if faulty is not None:
                spoil(inputs[faulty])
            turns = kernels.rope_tables([d], _POSITIONS)
            program = builder.program([d], inputs, turns, False, more_positions=_POSITIONS[-1])
            builder.failing_start(program, [d], *_outcome(ZL.ZL_NOT_FINITE, name, faulty), states)
    return builder.case()


def _outcome(status: int, name: str, faulty: int | None) -> tuple[int, int, str]:
    if faulty is None:
        return ZL.ZL_OK, 0, f"{name} at no position"
    return status, 0, f"{name} at position {faulty}"
