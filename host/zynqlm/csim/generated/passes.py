"""Passes of several positions. Each position must follow the arithmetic, and leave the very bits
that it leaves when it runs alone, on a cache and states of its own."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from zynqlm.cases import checks, programs
from zynqlm.cases.builder import CACHED, CaseBuilder
from zynqlm.cases.case import Case
from zynqlm.cases.programs import ZL
from zynqlm.cases.state import LayerState
from zynqlm.csim.generated import kernels
from zynqlm.csim.generated.kernels import PAIRED, Input
from zynqlm.csim.generated.weights import Weights, narrowest
from zynqlm_tools.weights_image import has_state

# So that a position which takes another's scale or norm is far out.
_SIZES = (1.0, 2.0**9, 2.0**-5, 3.0)


class Pass(NamedTuple):
    position: int
    positions: int = ZL.ZL_MAX_PASS
    headless: int = 0
    states: str = "abcde"  # a letter for the state before the pass, and after each position
    also_alone: bool = True  # which doubles a case's time


EACH_SIZE = (Pass(0, 2), Pass(1, 3), Pass(2, 4))
_AFTER_GUESSES = (
    Pass(29),
    Pass(30, 3, states="bbca"),
    Pass(32, 1, states="cc"),
    Pass(33, states="cedba"),
)


def embed(random: Generator, kind: str, positions: int = 0, output_scale: float = 0) -> Case:
    weights = Weights(random)
    d = weights.embed(weights.matrix(kind, 70, max(64, narrowest(kind))), positions)
    d.output_scale = output_scale
    return case(weights, [d], EACH_SIZE)


def qkv_rope(random: Generator, passes: Sequence[Pass] = EACH_SIZE, **shape: Any) -> Case:
    weights = Weights(random)
    return case(weights, [kernels.qkv_rope_descriptor(weights, **shape)], passes)


def attention(random: Generator, passes: Sequence[Pass] = EACH_SIZE, **shape: Any) -> Case:
    weights = Weights(random)
    return case(weights, [kernels.attention_descriptor(weights, **shape)], passes)


def mlp(
    random: Generator, passes: Sequence[Pass] = EACH_SIZE, flags: int = PAIRED, **shape: Any
) -> Case:
    weights = Weights(random)
    return case(weights, [kernels.mlp_descriptor(weights, flags=flags, **shape)], passes)


def head(
    random: Generator,
    passes: Sequence[Pass] = EACH_SIZE,
    kind: str = "Q8_0",
    rows: int = 75,
    columns: int = 32,
    page_starts: Sequence[int] = (0,),
    values: Input = Input.NORMAL,
    output_scale: float = 0,
    soft_cap: float = 0,
    **fields: int,
) -> Case:
    weights = Weights(random)
    whole = weights.head(weights.matrix(kind, rows, max(columns, narrowest(kind))))
    whole.output_scale, whole.soft_cap = output_scale, soft_cap
    return case(weights, kernels.paged(whole, page_starts), passes, values, Input.NORMAL, **fields)


def tokens(
    random: Generator, passes: Sequence[Pass], layers: int = 1, head: bool = True, **family: Any
) -> Case:
    weights = Weights(random)
    descriptors = kernels.model(weights, layers, **family)
    return case(weights, descriptors if head else descriptors[:-2], passes, top_k=5)


def rejected_guesses(random: Generator, model: Callable[..., list[Any]], **family: Any) -> Case:
    """Passes on one cache, each of which starts on positions that the one before has written.

    Each goes on from the state after the last position that was accepted.
    """
    weights = Weights(random)
    descriptors = model(weights, **family)
    builder = CaseBuilder(weights.image(), descriptors, context=37)
    for d in (d for d in descriptors if d.opcode == ZL.ZL_OP_QKV_ROPE):
        builder.fill_cache(d, *random.normal(size=(2, 29, 16)))
    places = {letter: builder.another_state() for letter in "abcde"}
    fill_states(random, builder, descriptors, [places["a"]])
    for each in _AFTER_GUESSES:
        ids = random.integers(70, size=each.positions).tolist()
        traced = _program(builder, descriptors, each, ids, None)
        states = builder.states(*map(places.__getitem__, each.states))
        builder.start(traced, descriptors, _label(each), states)
    quiet = _program(builder, descriptors, each, ids, None, trace=False, logits=False)
    start = builder.start(quiet, descriptors, "untraced", states)
    start.checks.append(checks.same_outcome(quiet, traced, "the traced run"))
    return builder.case()


def fill_states(
    random: Generator,
    builder: CaseBuilder,
    descriptors: Sequence[Any],
    addresses: Sequence[int],
    values: Input = Input.NORMAL,
) -> None:
    """Makes these states all alike."""
    for d in filter(has_state, descriptors):
        part = LayerState(d)
        matrices = values.draw(random, *part.matrices_shape)
        inputs = values.draw(random, *part.inputs_shape)
        if values is Input.UNEVEN:  # they move up as they are, though arithmetic would flush them
            inputs[-1, :2] = -0.0, 2.0**-130
        for address in addresses:
            builder.fill_state(d, address, matrices, inputs)


def case(
    weights: Weights,
    descriptors: Sequence[Any],
    passes: Sequence[Pass],
    values: Input = Input.NORMAL,
    state: Input = Input.NORMAL,
    **fields: Any,
) -> Case:
    """The context ends with the last pass."""
    random, first = weights.random, descriptors[0]
    context = max(each.position + each.positions for each in passes)
    builder = CaseBuilder(weights.image(), descriptors, context)
    cached = {d.layer: d for d in descriptors if d.opcode in CACHED}
    for each in passes:
        ids = random.integers(first.matrix[0].rows or 1, size=each.positions).tolist()
        inputs = None if first.opcode == ZL.ZL_OP_EMBED else _inputs(random, first, each, values)
        shared, own = builder.another_cache(), builder.another_cache()
        for d in cached.values():
            history = random.normal(size=(2, each.position, d.kv_heads * d.head_size))
            history[1] *= 2.0 ** random.integers(-3, 4, size=(each.position, 1))
            builder.fill_cache(d, history[0], history[1], shared)
            if inputs is not None and first.opcode == ZL.ZL_OP_ATTENTION:  # which stores nothing
                fresh = inputs[:, -2 * history.shape[-1] :].reshape(each.positions, 2, -1)
                history = np.concatenate([history, fresh.swapaxes(0, 1)], axis=1)
            builder.fill_cache(d, history[0], history[1], own)

        letters = each.states[: each.positions + 1]
        places = {letter: builder.another_state() for letter in dict.fromkeys(letters)}
        states = builder.states(*map(places.__getitem__, letters))
        own_state = builder.another_state()
        fill_states(random, builder, descriptors, [places[letters[0]], own_state], state)

        together = _program(builder, descriptors, each, ids, inputs, cache=shared, **fields)
        builder.start(together, descriptors, _label(each), states)
        for slot in programs.slots(together) if each.also_alone and each.positions > 1 else ():
            one = slice(slot.index, slot.index + 1)
            running, single = slot.running(descriptors), Pass(slot.position, 1)
            if running:
                row = None if inputs is None else inputs[one]
                alone = _program(builder, running, single, ids[one], row, cache=own, **fields)
                label, last = f"position {slot.position} alone", len(running) - 1
                in_place = builder.states(own_state, own_state)
                start = builder.failing_start(alone, running, ZL.ZL_OK, last, label, in_place)
                start.checks.append(checks.same_as_alone(slot, alone, running))
                if states and slot.keeps_its_state(states):
                    left = places[letters[slot.index + 1]]
                    start.checks.append(checks.same_state(slot, left, own_state, running))
    return builder.case()


def _inputs(random: Generator, first: Any, each: Pass, values: Input) -> NDArray[np.float32]:
    inputs = values.draw(random, each.positions, sum(programs.inputs(first).values()))
    sizes = random.permutation(_SIZES)[: each.positions, None]
    inputs[:, : first.width] *= sizes
    if first.opcode == ZL.ZL_OP_ATTENTION:
        inputs[:, -first.kv_heads * first.head_size :] *= np.sqrt(sizes)
    # No value lies halfway between two of the cache's, which the two engines round differently.
    odd = inputs.astype(np.float32).view(np.uint32) | (inputs != 0)
    return np.asarray(odd, np.uint32).view(np.float32)


def _program(
    builder: CaseBuilder,
    descriptors: Sequence[Any],
    each: Pass,
    ids: Sequence[int],
    inputs: NDArray[np.float32] | None,
    **fields: Any,
) -> Any:
    embeds = descriptors[0].opcode == ZL.ZL_OP_EMBED
    return builder.program(
        descriptors,
        inputs,
        kernels.rope_tables(descriptors, range(each.position, each.position + each.positions)),
        later_tokens=ids[1:] if embeds else (),
        token=ids[0] if embeds else 0,
        position=each.position,
        more_positions=each.positions - 1,
        headless=each.headless,
        **fields,
    )


def _label(each: Pass) -> str:
    headless = f", {each.headless} headless" if each.headless else ""
    states = f", states {each.states}" if each.states != Pass(0).states else ""
    return f"{each.positions} positions from {each.position}{headless}{states}"
