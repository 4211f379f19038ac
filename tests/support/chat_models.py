"""Small, quick bundles for conversations."""

import functools
import tempfile
from pathlib import Path

from support import bundles, gguf_edits, models

# Firmware that nearly always guesses, which takes five of its seven states.
CRAMPED = {"ZL_MOST_STATES": 7, "ZL_MOST_CACHES": 3, "ZL_PASS_COSTS": "{1,1.001,1.002,1.003}"}
_SHAPE = {"layers": 1, "width": 64, "heads": 1, "kv_heads": 1, "hidden": 64}
_ALWAYS_THINKS = (
    "{% for m in messages %}<|im_start|>{{ m.role }} {{ m.content }}<|im_end|>{% endfor %}"
    "<|im_start|>assistant {% if enable_thinking is not false %}<think>{% endif %}"
)


def _edited_bundle(source, context=None, **edits):
    with tempfile.TemporaryDirectory() as folder:
        gguf = Path(folder) / "model.gguf"
        gguf_edits.edited(source, gguf, **edits)
        return bundles.of(gguf, context=context)


def hybrid_gguf(family, **shape):
    """Of its four layers, all but the third have a state."""
    small = {"layers": 4, "width": 64, "heads": 4, "head_size": 16, "hidden": 64, "context": 640}
    return models.tiny(family, **small | shape)


@functools.cache
def hybrid(family, template=None):
    if template is None:
        return bundles.of(hybrid_gguf(family))
    return _edited_bundle(hybrid_gguf(family), keys={"tokenizer.chat_template": template})


@functools.cache
def talker(context=4096):
    """Its greedy replies never end before the context does."""

    def silence_special_tokens(head):
        head[:3] = 0

    source = models.tiny(tied=False, context=context, **_SHAPE)
    return _edited_bundle(source, context, tensors={"output.weight": silence_special_tokens})


@functools.cache
def thinker():
    """Random weights open no thought, so its template opens one, unless thinking is off."""
    keys = {"tokenizer.chat_template": _ALWAYS_THINKS}
    return _edited_bundle(models.tiny("qwen3", **_SHAPE), keys=keys)
