"""A config.json whose values are checked as they are read, and which knows what nobody read."""

import json
import re
from collections.abc import Mapping
from typing import Any

from zynqlm_tools.convert import generation_config
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.gguf_header import quoted

# Labels, and settings of training, of other heads or of how transformers computes the same thing.
_HARMLESS = re.compile(
    r"_.*|architectures|model_type|(torch_)?dtype|transformers.*|unsloth_.*|name_or_path"
    r"|.*_token_ids?|.*dropout|.*pdrop|initializer_range|init_method|gradient_checkpointing"
    r"|use_cache|cache_implementation|pretraining_tp|reorder_and_upcast_attn|is_llama_config"
    r"|summary_.*|task_specific_params|id2label|label2id|n_ctx|tokenizer_class|return_dict"
    r"|output_(attentions|hidden_states|past)|flash_attn|normalization_function|max_window_layers"
    # Generation's settings, which are read with generation_config.json.
    rf"|{'|'.join(generation_config.NAMES)}"
)
# In these a null asks for a value that follows from the others, or for none.
_NULLABLE = ("num_key_value_heads", "n_inner", "sliding_window", "sliding_window_pattern")


class Config:
    """An absent key has the value of `defaults`. So has a null one, for `get`; but transformers
    doesn't put a default in the place of a null number or flag."""

    def __init__(self, values: Mapping[str, Any], defaults: Mapping[str, object]) -> None:
        self.given, self.defaults = values, defaults
        self.notices: list[str] = []
        self.unread_inside: list[str] = []  # of the objects among the values
        self._read: set[str] = set()

    def get(self, key: str, default: Any = None) -> Any:
        self._read.add(key)
        value = self.given.get(key)
        return self.defaults.get(key, default) if value is None else value

    def count(self, key: str, default: int | None = None, most: int = 2**31 - 1) -> int:
        value = self._stated(key, default)
        if type(value) is not int or not 0 < value <= most:
            raise self.bad(key, f"a whole number from 1 to {most:,}")
        return value

    def number(self, key: str, default: float | None = None) -> float:
        value = self._stated(key, default)
        if type(value) not in (int, float) or not 0 < value < 1e38:
            raise self.bad(key, "a positive number")
        return float(value)

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.get(key, default)
        if value not in (True, False) or (value and self._stated(key, default) is None):
            raise self.bad(key, "true or false")
        return bool(value)

    def _stated(self, key: str, default: Any) -> Any:
        value = self.get(key, default)
        is_nullable = key in _NULLABLE or (key == "head_dim" and key not in self.defaults)
        return value if is_nullable or self.given.get(key, value) is not None else None

    def is_null(self, key: str) -> bool:
        self._read.add(key)
        return key in self.given and self.given[key] is None

    def for_each_layer(self, key: str, layers: int, *values: object) -> list[Any] | None:
        listed = self.get(key)
        if listed is None:
            return None
        if (
            not isinstance(listed, list)
            or len(listed) < layers
            or any(v not in values for v in listed)
        ):
            raise self.bad(
                key, f"one of {', '.join(map(repr, values))} for each of {layers} layers"
            )
        return listed[:layers]

    def ignore(self, *keys: str) -> None:
        self._read.update(keys)

    def require(self, key: str, *supported: object) -> None:
        """Refuses a setting that changes the arithmetic. Absent, it has the first value."""
        if (value := self.get(key, supported[0])) not in supported:
            raise ZynqlmError(
                f"config.json has {key} = {_as_json(value)}, which is not supported. "
                f"Use a model in which it is {' or '.join(map(_as_json, supported))}."
            )

    def bad(self, key: str, wanted: str) -> ZynqlmError:
        found = f"has {key} = {_as_json(self.given[key])}" if key in self.given else f"lacks {key}"
        return ZynqlmError(f"config.json {found}. Set it to the model's own value, {wanted}.")

    def unread(self, even_off: bool = False) -> list[str]:
        """The settings that are neither read nor known as harmless, and that ask for something."""
        return [
            f"{quoted(key)[1:-1]} = {quoted(value)}"
            for key, value in self.given.items()
            if (value or (even_off and value is not None))
            if key not in self._read and not _HARMLESS.fullmatch(key)
        ]


def _as_json(value: object) -> str:
    return json.dumps(value) if value is None or isinstance(value, bool) else quoted(value)
