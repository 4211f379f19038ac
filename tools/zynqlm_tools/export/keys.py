"""One architecture's keys in a GGUF, checked as they are read, and those that nobody read."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from zynqlm_tools.export.obstacles import GET_AGAIN
from zynqlm_tools.families import all_but_every
from zynqlm_tools.gguf_header import quoted

_FLOAT32_MAX = float(np.finfo(np.float32).max)
# What the tensors say too; the details of experts, state spaces and YaRN, which matter only to a
# model that has them; and M-RoPE's sections, which in a text all follow the position.
_HARMLESS = re.compile(
    r"vocab_size|expert_.*|ssm\..*|rope\.dimension_sections"
    r"|rope\.scaling\.(original_context_length|finetuned|yarn_beta_.*)"
)


class Keys:
    """A bad key is noted in `reasons`, and reads as 0."""

    def __init__(self, metadata: Mapping[str, Any], architecture: str, reasons: list[str]) -> None:
        self.metadata = metadata
        self.prefix = f"{architecture}."
        self.reasons = reasons
        self._read: set[str] = set()

    def get(self, key: str, default: Any = None) -> Any:
        self._read.add(self.prefix + key)
        return self.metadata.get(self.prefix + key, default)

    def count(self, key: str, default: int | None = None, least: int = 1) -> int:
        value = self.get(key, default)
        if isinstance(value, list) and value and value.count(value[0]) == len(value):
            value = value[0]  # one for each layer, all alike
        if type(value) is int and (least <= value < 1 << 32 or self.get(key) is None):
            return value
        self._note(key, value, "one positive whole number" + f" from {least}" * (least > 1))
        return 0

    def count_or_zero_by_layer(self, key: str, default: int, layers: int) -> tuple[int, list[bool]]:
        """The one count that the layers have, and a flag for each layer that has 0 instead."""
        value = self.get(key)
        if not isinstance(value, list):
            return self.count(key, default), [False] * layers
        if len(value) >= layers and all(type(v) is int and 0 <= v < 1 << 32 for v in value):
            counts = set(value) - {0}
            if len(counts) <= 1:
                return max(counts, default=default), [not count for count in value[:layers]]
        self._note(key, value, "0 or one positive whole number for each layer")
        return 0, [False] * layers

    def number(self, key: str, default: float | None = None) -> float:
        value = self.get(key, default)
        if type(value) in (int, float) and 0 <= value <= _FLOAT32_MAX:
            return float(value)
        self._note(key, value, "a finite number that isn't negative")
        return 0.0

    def layer_flags(self, key: str, period: int, layers: int) -> list[bool]:
        """The key has a flag for each layer, or a number n for all layers but each n-th."""
        value = self.get(key, period)
        if type(value) is int and value >= 0:
            return all_but_every(value, layers)
        if isinstance(value, list) and len(value) >= layers and all(v in (0, 1) for v in value):
            return list(map(bool, value[:layers]))
        self._note(key, value, "a period, or a flag for each layer")
        return [False] * layers

    def unread(self) -> list[str]:
        """The keys that ask for something, and that are neither read nor known as harmless."""
        return [
            f"{quoted(key)[1:-1]} = {quoted(value)}"
            for key, value in self.metadata.items()
            if value and key.startswith(self.prefix) and key not in self._read
            if not _HARMLESS.fullmatch(key.removeprefix(self.prefix))
        ]

    def _note(self, key: str, value: object, wanted: str) -> None:
        found = "is missing" if value is None else f"is {quoted(value)}, not {wanted}"
        self.reasons.append(f"the key {self.prefix}{key} {found}: {GET_AGAIN}")
