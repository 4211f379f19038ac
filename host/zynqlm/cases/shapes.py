"""Where a tensor's bad values lie, and what they have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zynqlm_tools import layout
from zynqlm_tools.export.packing import GROUP_ROWS, PORTS

Reals = NDArray[np.float64]
Mask = NDArray[np.bool_]

PAGE: int = layout.load("program").ZL_CACHE_PAGE
CHUNK = 64  # positions between two rescalings of the first accelerator's softmax
_BEAT_FLOATS = 4
_OF_HEADS = ("q", "k", "v", "q_rope", "k_rope", "attn_gate", "context", "recalled")
_OF_ROWS = ("q", "k", "v", "conv_in", "attn_gate", "attn_out", "gate", "up", "down", "logits")
_CHANCE = 1e-3  # a pattern that bad values at random would show more often is not named
_CLOSE = 0.02  # of the error that a factor, an offset or a swap is to explain
_LISTED = 6


@dataclass(frozen=True)
class Axes:
    """What a tensor's index means."""

    position: int | None = None
    head_size: int = 0  # if it is heads side by side
    rows: bool = False  # if it is a matrix's product
    first: int = 0  # the index of its first value

    @classmethod
    def of(cls, tensor: str, position: int | None, head_size: int, first: int = 0) -> "Axes":
        """For a tensor of the trace, by its name."""
        return cls(position, head_size if tensor in _OF_HEADS else 0, tensor in _OF_ROWS, first)

    def where(self, index: int) -> str:
        index += self.first
        parts = [] if self.position is None else [f"position {self.position}"]
        if self.head_size:
            parts.append(f"head {index // self.head_size}, column {index % self.head_size}")
        if self.rows:
            port, slot = index % PORTS, index % GROUP_ROWS // PORTS
            parts.append(f"row {index}: port {port}, slot {slot}")
        return f" ({', '.join(parts)})" if parts else ""


@dataclass(frozen=True)
class Shape:
    """Which values are bad, and phrases for what they share."""

    bad: Mask
    shared: tuple[str, ...]

    @classmethod
    def of(cls, bad: Mask, got: Reals, expected: Reals, bounds: Reals, axes: Axes) -> "Shape":
        with np.errstate(all="ignore"):
            values = _values_share(bad, got, expected, bounds, axes)
        return cls(bad, (*_places_share(bad, axes), *filter(None, [values])))

    def __str__(self) -> str:
        count = f"{self.bad.sum()} of {self.bad.size} values are bad"
        return f"{count}: {'; '.join(self.shared)}" if self.shared else count


def positions_share(bad: Sequence[int], good: Sequence[int]) -> str:
    """What sets the positions at which a tensor is bad apart from those at which it is good."""
    if not bad or not good:
        return ""
    said = f"bad at position{'s' * (len(bad) > 1)} {_listed(bad)}"
    for size, name in ((CHUNK, "chunk"), (PAGE, "page")):
        for edge, offset in (("first", 0), ("last", size - 1)):
            if all(p % size == offset for p in bad) and all(p % size != offset for p in good if p):
                return f"{said}: the {edge} of a {name} of {size}"
    if min(bad) > max(good):
        said = f"good up to position {max(good)}, and bad from {min(bad)} on"
        for size, name in ((CHUNK, "chunk"), (PAGE, "page")):
            if max(good) <= size <= min(bad):
                return f"{said}: beyond the first {name} of {size}"
        return said
    return f"{said}; good at {_listed(good)}"


def _places_share(bad: Mask, axes: Axes) -> Iterator[str]:
    index = axes.first + np.arange(bad.size)
    views: list[tuple[str, NDArray[Any]]] = []
    if axes.head_size:
        views += [("in head {}", index // axes.head_size)]
        views += [("in column {} of a head", index % axes.head_size)]
    if axes.rows:
        views += [("rows of port {0}, which lane {0} multiplies", index % PORTS)]
        views += [("in slot {} of a group", index % GROUP_ROWS // PORTS)]
        views += [("in group {} of 32 rows", index // GROUP_ROWS)]
    else:
        views += [("in lane {} of a beat of 4 values", index % _BEAT_FLOATS)]
        views += [("in block {} of 32 values", index // GROUP_ROWS)]
    views += [("at even indices", index % 2 * -1), ("at odd indices", index % 2 - 1)]

    where, explained = np.flatnonzero(bad), np.ones(bad.size, bool)
    for phrase, classes in views:
        value = classes[where[0]]
        inside = explained & (classes == value)
        share = inside.sum() / explained.sum()
        if value >= 0 and inside[where].all() and share ** (len(where) - 1) < _CHANCE:
            explained = inside
            yield f"all {phrase.format(value)}"
    is_run = 1 < len(where) == where[-1] - where[0] + 1
    if is_run and len(where) < explained.sum():
        yield f"one run, from {index[where[0]]} to {index[where[-1]]}"


def _values_share(bad: Mask, got: Reals, expected: Reals, bounds: Reals, axes: Axes) -> str:
    ours, theirs, where = got[bad], expected[bad], np.flatnonzero(bad)
    if np.isnan(ours).all():
        return "all NaN, as memory that was never written is"
    if not ours.any():
        return "all zero"
    if not (np.isfinite(ours).all() and np.isfinite(theirs).all()):
        return ""
    leeway = _CLOSE * np.abs(ours - theirs)

    def explains(values: Reals, at: NDArray[Any] = where) -> bool:
        return bool(np.all(np.abs(ours - values) <= leeway + bounds[at]))

    if len(where) > 2 and explains(theirs * (factor := ours @ theirs / (theirs @ theirs))):
        return f"all off by a factor of {factor:.7g}"
    if len(where) > 2 and explains(theirs + (offset := np.mean(ours - theirs))):
        return f"all off by a constant {offset:+.4g}"
    for phrase, source in _rearrangements(where, axes):
        inside = len(where) > 1 and source.min() >= 0 and source.max() < bad.size
        if inside and explains(expected[source], source):
            return phrase
    return ""


def _rearrangements(where: NDArray[Any], axes: Axes) -> Iterator[tuple[str, NDArray[Any]]]:
    """For each way to misplace values, the index from which each bad one would have come."""
    index = where + axes.first
    if len(where) == 2:
        yield f"{index[0]} and {index[1]} are swapped", where[::-1]
    if size := axes.head_size:
        heads = np.unique(where // size)
        if len(heads) == 2:
            other = heads.sum() - where // size
            yield f"heads {heads[0]} and {heads[1]} are swapped", other * size + where % size
        yield "the halves of a head are swapped", where // size * size + (where + size // 2) % size
    if axes.rows and len(ports := np.unique(index % PORTS)) == 2:
        other = ports.sum() - index % PORTS
        yield f"ports {ports[0]} and {ports[1]} are swapped", where - index % PORTS + other
    for distance in (1, 2, 3, 4, 8, 16, 32):
        yield f"each is swapped with index ^ {distance}", (index ^ distance) - axes.first
    for distance in (1, -1, 4, -4, 32, -32):
        yield f"each is the value of index {distance:+d}", where + distance


def _listed(numbers: Sequence[int]) -> str:
    shown = ", ".join(map(str, sorted(numbers)[:_LISTED]))
    return f"{shown} and {len(numbers) - _LISTED} more" if len(numbers) > _LISTED else shown
