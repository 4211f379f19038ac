"""The ways in which a start of the sequencer is judged."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zynqlm.cases import tolerances
from zynqlm.cases.case import Check, Comparison, Place, compare
from zynqlm.cases.expectation import Expectation, Expected, Remembered, Stored
from zynqlm.cases.kv_cache import KvCache
from zynqlm.cases.memory import Memory
from zynqlm.cases.programs import KERNELS, ZL, Slot, float_beats, layer_numbers, slots, traced
from zynqlm.cases.shapes import Axes
from zynqlm.cases.state import LayerState
from zynqlm.reference.descriptors import head_size
from zynqlm_tools.weights_image import has_state

ARITHMETIC = "arithmetic"
GOLDEN = "golden"
_HEAD = "lm_head_topk"
_HEAD_PAGE = ZL.ZL_OP_LM_HEAD
_OUTCOME_WORDS = np.dtype(ZL.ZlOutcome).itemsize // 4

Golden = Callable[[Place], NDArray[Any]]


def follows_arithmetic(address: int, first_layer: int = 0) -> Check:
    """Each stage of a traced program is what its own input gives."""

    def check(before: Memory, after: Memory) -> list[Comparison]:
        wanted = Expectation(before, address, after, first_layer)
        found = [
            _compare_tensor(t, ARITHMETIC, after, t.estimate.value, t.estimate.bound)
            for t in wanted.tensors
        ]
        for stored in wanted.stored:
            found += _cached(stored, after)
        for remembered in wanted.remembered:
            found += _in_the_state(remembered, after)
        for slot in slots(wanted.program) if wanted.descriptors[-1].opcode == _HEAD_PAGE else ():
            if slot.has_head:
                found += _ranking(slot, wanted.descriptors[-1], wanted.ranked_rows, after)
        return found

    return check


def keeps_cache(cache: Any, position: int, place: Place) -> Check:
    """The positions before this one, which were there at first, are as they were."""

    def check(before: Memory, after: Memory) -> list[Comparison]:
        exponents = [cache.read(memory, position)[1] for memory in (after, before)]
        return [compare(place, "before the start", *exponents)]

    return check


def near_golden(address: int, goldens: Sequence[Golden], first_layer: int = 0) -> Check:
    """Each stage is as near to the golden as the roundings since the program's input allow.

    There is a golden for each position of the pass.
    """

    def check(before: Memory, after: Memory) -> list[Comparison]:
        return [
            _compare_tensor(t, GOLDEN, after, values, t.estimate.golden_bound)
            for t in Expectation(before, address, first_layer=first_layer).tensors
            for values in [golden_part(goldens[t.slot.index], t)]
        ]

    return check


def golden_part(golden: Golden, tensor: Expected) -> NDArray[Any]:
    """The golden's values for a tensor, which for logits may be one page."""
    first = tensor.skip if tensor.place.tensor == "logits" else 0
    return golden(tensor.place)[first : first + len(tensor.estimate.value)]


def same_outcome(program: Any, earlier: Any, against: str) -> Check:
    """Two programs rank alike, to the bit."""

    def check(_: Memory, after: Memory) -> list[Comparison]:
        found = []
        for ours, theirs in zip(slots(program), slots(earlier), strict=True):
            got, wanted = (after.view(s.outcome, _OUTCOME_WORDS, np.uint32) for s in (ours, theirs))
            bound = np.zeros(_OUTCOME_WORDS)
            if program.descriptor_count != earlier.descriptor_count:
                bound[ZL.ZlOutcome.log_sum_exp.offset // 4] = tolerances.repaged_bits()
            place, axes = Place(_HEAD, "outcome"), Axes(ours.position)
            found.append(compare(place, f"the bits of {against}", got, wanted, bound, axes))
        return found

    return check


def same_as_alone(slot: Slot, alone: Any, descriptors: Sequence[Any]) -> Check:
    """A position of a pass left the bits that the program `alone` left for it."""
    single = Slot(alone, 0)

    def check(_: Memory, after: Memory) -> list[Comparison]:
        found, offset = [], 0
        running = slot.running(descriptors)
        for d, layer in zip(running, layer_numbers(running), strict=True):
            regions = []
            for name, size in traced(d).items():
                regions.append((name, size, slot.trace + offset, single.trace + offset))
                offset += float_beats(size)
            if d.opcode == _HEAD_PAGE and d is descriptors[-1]:
                regions.append(("logits", d.matrix[0].rows, slot.logits(d), single.logits(d)))
                regions.append(("outcome", _OUTCOME_WORDS, slot.outcome, single.outcome))
            for name, size, *addresses in regions:
                place = Place(KERNELS[d.opcode], name, layer)
                got, wanted = (after.view(address, size, np.uint32) for address in addresses)
                axes = Axes.of(name, slot.position, head_size(d))
                found.append(compare(place, "the bits of the position alone", got, wanted, 0, axes))
        return found

    return check


def same_state(slot: Slot, address: int, alone: int, descriptors: Sequence[Any]) -> Check:
    """A position of a pass left the bits of the state that it left alone."""

    def check(_: Memory, after: Memory) -> list[Comparison]:
        found = []
        for d, layer in zip(descriptors, layer_numbers(descriptors), strict=True):
            if has_state(d):
                got, wanted = (
                    LayerState(d).stored(after, at).view("<u4") for at in (address, alone)
                )
                place, axes = Place(KERNELS[d.opcode], "state", layer), Axes(slot.position)
                found.append(compare(place, "the bits of the position alone", got, wanted, 0, axes))
        return found

    return check


def near_distribution(programs: Sequence[Any], golden_logits: NDArray[np.float32]) -> Check:
    """The mean KL divergence from the golden's next-token distributions, one for each program."""

    def check(_: Memory, after: Memory) -> list[Comparison]:
        divergences = []
        for program, logits in zip(programs, golden_logits, strict=True):
            p, q = _log_softmax(logits), _log_softmax(after.view(program.logits, len(logits)))
            divergences.append(np.exp(p) @ (p - q))
        place = Place(_HEAD, "mean_kl")
        return [compare(place, GOLDEN, np.mean(divergences), 0, tolerances.MEAN_KL)]

    return check


def best_rows(logits: NDArray[Any], rows: Sequence[int], program: Any) -> NDArray[np.int64]:
    """The top-k's tokens: falling logits, and on a tie the row that came first."""
    tokens = np.array([row for row in rows if row < program.token_count], np.int64)
    return tokens[np.argsort(-logits[tokens], kind="stable")[: program.top_k]]


def _ranking(slot: Slot, page: Any, rows: Sequence[int], after: Memory) -> list[Comparison]:
    logits = after.view(slot.logits(page), max(rows) + 1)
    best = best_rows(logits, rows, slot.program)
    outcome = after.view(slot.outcome, 1, np.dtype(ZL.ZlOutcome))[0]
    parts = [("top_k_count", outcome["count"], np.array(len(best)))]
    parts.append(("reserved", outcome["reserved"], np.zeros_like(outcome["reserved"])))
    for field, wanted in (("token", best), ("logit", logits[best])) if len(best) else ():
        parts.append((f"top_k_{field}s", outcome["best"][field][: len(best)], wanted))
    axes = Axes(slot.position)
    return [
        compare(Place(_HEAD, name), ARITHMETIC, got, wanted, axes=axes)
        for name, got, wanted in parts
    ]


def _cached(stored: Stored, after: Memory) -> list[Comparison]:
    cache, position = KvCache(stored.slot.program, stored.descriptor), stored.slot.position
    rows, exponents = cache.read(after, position + 1, padded=True)
    wanted, wanted_exponents = tolerances.cache_rows(stored.rows)
    wanted = np.pad(wanted, [(0, 0)] * 3 + [(0, rows.shape[-1] - wanted.shape[-1])])
    place = stored.place._replace(tensor="cache_exponents")
    return [
        compare(stored.place, ARITHMETIC, rows[-1], wanted, axes=Axes(position, rows.shape[-1])),
        compare(place, ARITHMETIC, exponents[-1], wanted_exponents, axes=Axes(position)),
    ]


def _in_the_state(wanted: Remembered, after: Memory) -> list[Comparison]:
    d, position = wanted.descriptor, wanted.slot.position
    matrices, inputs = LayerState(d).read(after, wanted.address)
    parts = [
        (wanted.place._replace(tensor="conv_state"), inputs, wanted.inputs, Axes(position)),
        (wanted.place, matrices, wanted.matrices, Axes(position, d.head_size**2)),
    ]
    return [
        compare(place, ARITHMETIC, got, estimate.value, estimate.bound, axes)
        for place, got, estimate, axes in parts
        if got.size
    ]


def _compare_tensor(
    tensor: Expected, against: str, after: Memory, values: NDArray[Any], bound: NDArray[Any]
) -> Comparison:
    first = tensor.skip if tensor.place.tensor == "logits" else 0
    axes = Axes.of(tensor.place.tensor, tensor.slot.position, head_size(tensor.descriptor), first)
    return compare(tensor.place, against, tensor.found_in(after), values, bound, axes)


def _log_softmax(logits: NDArray[np.float32]) -> tolerances.Reals:
    with np.errstate(invalid="ignore"):
        wide = logits.astype(np.float64)
        return np.asarray(wide - np.logaddexp.reduce(wide))
