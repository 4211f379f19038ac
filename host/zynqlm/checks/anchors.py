"""The golden, going on from the board's own values, for a model that magnifies rounding.

DeltaNet takes the norm of each head of `recalled`. Where a head's terms nearly cancel, that makes
its rounding errors as large as any other head's values, and the later layers carry them on.
"""

from collections.abc import Sequence

import numpy as np

import zynqlm_golden
from zynqlm.checks.tracer import Tracer
from zynqlm.reference.stages import Floats


class Anchors:
    """The board's `recalled` and `output` of each layer, at the positions that needed them."""

    def __init__(self, model: zynqlm_golden.Model, tracer: Tracer, ids: Sequence[int]) -> None:
        self._model, self._tracer, self._ids = model, tracer, list(ids)
        self._stages = [s for s in tracer.stages if s.name.endswith((".recalled", ".output"))]
        self._own: dict[int, dict[str, Floats]] = {}
        self.are_needed = any(stage.name.endswith(".recalled") for stage in self._stages)

    def expected(self, position: int) -> list[Floats]:
        """Each stage of the position that the board ran last, from the board's values before it."""
        names = (stage.name for stage in self._stages)
        self._own[position] = dict(zip(names, self._tracer.read(self._stages), strict=True))
        rows = {}

        def keep(name: str, tensor: Floats) -> None:
            """The golden goes on with this very array."""
            rows[name] = tensor[position].copy()
            for earlier, own in self._own.items():
                tensor[earlier] = own.get(name, tensor[earlier])

        with np.errstate(all="ignore"):  # a faulty board's values may be anything
            logits = self._model.forward(self._ids[: position + 1], keep, attention_weights=False)
        rows["logits"] = logits[position]
        return [rows[stage.name] for stage in self._tracer.stages]
