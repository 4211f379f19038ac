"""What a bench is given, and what it finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from zynqlm.cases.memory import Memory
from zynqlm.cases.shapes import Axes, Shape
from zynqlm_tools.export.packing import BEAT, PORTS

MEMORY_PORT = PORTS  # the control top's own port; the engine's are 0 to 3
_PLAIN = Axes()


class Access(NamedTuple):
    """Beats that one port may read, or write."""

    address: int
    beats: int
    writing: bool = False
    port: int = MEMORY_PORT


class Place(NamedTuple):
    """Which tensor a comparison is about."""

    kernel: str
    tensor: str
    layer: int | None = None

    def __str__(self) -> str:
        layer = "" if self.layer is None else f", layer {self.layer}"
        return f"kernel {self.kernel}{layer}, tensor {self.tensor}"


@dataclass(frozen=True)
class Comparison:
    """`error` and `bound` are those of the value that comes nearest to its bound."""

    place: Place
    against: str
    error: float
    bound: float
    failure: str = ""
    axes: Axes = _PLAIN
    shape: Shape | None = None  # of the bad values

    @property
    def share(self) -> float:
        """How much of the bound is used."""
        if self.bound > 0 and np.isfinite(self.error):
            return self.error / self.bound
        return float("inf") if self.failure else 0.0


def compare(
    place: Place,
    against: str,
    got: ArrayLike,
    expected: ArrayLike,
    bound: ArrayLike = 0.0,
    axes: Axes = _PLAIN,
) -> Comparison:
    """Every value must be within its own bound. NaN never is."""
    with np.errstate(invalid="ignore"):
        ours, theirs = (np.asarray(values, np.float64).ravel() for values in (got, expected))
    if ours.shape != theirs.shape:
        raise ValueError(f"{place}: {ours.size} values can't be compared with {theirs.size}")
    bounds = np.broadcast_to(np.asarray(bound, np.float64).ravel(), ours.shape)
    with np.errstate(all="ignore"):
        errors = np.abs(ours - theirs)
        shares = np.where(errors == 0, 0, np.nan_to_num(errors / bounds, nan=np.inf))
    bad = ~((errors <= bounds) & np.isfinite(bounds))
    failure, shape = "", None
    if bad.any():
        first, shape = int(bad.argmax()), Shape.of(bad, ours, theirs, bounds, axes)
        failure = (
            f"{place}: first bad index {axes.first + first}{axes.where(first)}: "
            f"got {ours[first]:.10g}, expected {theirs[first]:.10g} ({against}), "
            f"bound {bounds[first]:.3g}; {shape}"
        )
    worst = int(shares.argmax())
    error, limit = float(errors[worst]), float(bounds[worst])
    return Comparison(place, against, error, limit, failure, axes, shape)


Check = Callable[[Memory, Memory], Sequence[Comparison]]
"""Judges the memory after a start, given the memory before the case's first start.

What earlier starts have `carried` is as they left it.
"""


@dataclass
class Start:
    """One run of the control top. Registers are given by their byte offsets."""

    arguments: dict[int, int]
    allowed: list[Access]
    checks: list[Check] = field(default_factory=list)
    results: dict[int, int] = field(default_factory=dict)
    label: str = ""
    carried: list[Access] = field(default_factory=list)  # states, which a later start overwrites


@dataclass
class Case:
    """Starts that follow each other without a reset, on one memory."""

    memory: Memory
    starts: list[Start]
    types: str = ""
    # Relative errors for the report's picture, from the final memory.
    drift: Callable[[Memory], dict[Place, float]] | None = None
    operations: int = 0  # the ZlOperations that a build must have

    @property
    def moved_bytes(self) -> int:
        return BEAT * sum(access.beats for start in self.starts for access in start.allowed)


def float_bits(value: Any) -> int:
    """A float argument, as its register holds it."""
    return int(np.float32(value).view(np.uint32))
