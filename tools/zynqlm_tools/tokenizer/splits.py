"""How a GGUF wants text prepared for merging: its `tokenizer.ggml.pre`, or SentencePiece's way."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from zynqlm_tools import layout
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.tokenizer.metadata import AGAIN, NFC_KEY, SPACE_PREFIX_KEY, WHOLE_TOKENS_KEY

_IMAGE = layout.load("tokenizer_image")
SENTENCEPIECE_MODELS = ("llama", "gemma4")

_FIRST, _AFTER_SPECIAL = _IMAGE.ZL_TOKENIZER_SPACE_FIRST, _IMAGE.ZL_TOKENIZER_SPACE_AFTER_SPECIAL
_ALWAYS = _FIRST | _AFTER_SPECIAL | _IMAGE.ZL_TOKENIZER_SPACE_AFTER_ADDED
# Where SentencePiece's dummy prefix goes, by SPACE_PREFIX_KEY.
SPACE_PREFIXES: dict[str, int] = {
    "always": _ALWAYS,  # as in llama.cpp
    "first-and-after-special": _FIRST | _AFTER_SPECIAL,
    "first": _FIRST,
    "metaspace-always": _ALWAYS | _IMAGE.ZL_TOKENIZER_SPACE_ONCE,
    "metaspace-first": _FIRST | _IMAGE.ZL_TOKENIZER_SPACE_ONCE,
}
_CLASSES = (
    _IMAGE.ZL_CHARACTER_LETTER
    | _IMAGE.ZL_CHARACTER_NUMBER
    | _IMAGE.ZL_CHARACTER_SPACE
    | _IMAGE.ZL_CHARACTER_DIGIT
)


@dataclass(frozen=True)
class Split:
    name: str
    kind: int
    nfc: bool = False
    whole_tokens: bool = False  # a piece that is a token skips merging
    adds_bos: bool = False  # unless the file says otherwise
    spaces: int = 0  # SentencePiece's ZlTokenizerFlag bits
    classes: int = _CLASSES  # the ZlCharacterClass bits that it tells apart


_GPT2 = Split("gpt-2", _IMAGE.ZL_SPLIT_GPT2)
_SMOLLM = Split("smollm", _IMAGE.ZL_SPLIT_SMOLLM)
_QWEN2 = Split("qwen2", _IMAGE.ZL_SPLIT_QWEN2, nfc=True)
_LLAMA = Split("llama-bpe", _IMAGE.ZL_SPLIT_LLAMA_BPE, whole_tokens=True, adds_bos=True)
_QWEN35 = Split(
    "qwen35", _IMAGE.ZL_SPLIT_QWEN35, nfc=True, classes=_CLASSES | _IMAGE.ZL_CHARACTER_MARK
)
_DEEPSEEK_CODER = Split(
    "deepseek-coder",
    _IMAGE.ZL_SPLIT_DEEPSEEK_CODER,
    classes=_CLASSES | _IMAGE.ZL_CHARACTER_PUNCTUATION,
)
_MINICPM5 = Split("minicpm5", _IMAGE.ZL_SPLIT_MINICPM5, whole_tokens=True)
_GPT4O = Split(
    "gpt-4o",
    _IMAGE.ZL_SPLIT_GPT4O,
    classes=_CLASSES | _IMAGE.ZL_CHARACTER_UPPER | _IMAGE.ZL_CHARACTER_LOWER,
)
SENTENCEPIECE = Split("sentencepiece", _IMAGE.ZL_SPLIT_SENTENCEPIECE, adds_bos=True)

SPLITS = {
    split.name: split
    for split in (_GPT2, _SMOLLM, _QWEN2, _LLAMA, _QWEN35, _DEEPSEEK_CODER, _MINICPM5, _GPT4O)
}
# Other models' names, for which llama.cpp's llama-vocab.cpp has the same expressions.
_ALIASES = {
    **dict.fromkeys(["phi-2", "gigachat", "a.x-4.0", "mellum", "exaone4", "jais"], _GPT2),
    **dict.fromkeys(["trillion", "granite-docling"], _GPT2),
    **dict.fromkeys(["mpt", "olmo"], replace(_GPT2, nfc=True)),
    **dict.fromkeys(["starcoder", "refact", "codeshell", "command-r", "minerva-7b"], _SMOLLM),
    "deepseek-r1-qwen": _QWEN2,
    **dict.fromkeys(["stablelm2", "megrez"], replace(_QWEN2, nfc=False)),
    **dict.fromkeys(["llama3", "llama-v3", "lfm2"], _LLAMA),
    "dbrx": replace(_LLAMA, whole_tokens=False, adds_bos=False),
    # llama.cpp's converter gives this name to Llama 3's own vocabulary whenever no BOS is added,
    # as in SmolLM3. That vocabulary was trained with whole tokens, though llama.cpp merges them.
    "smaug-bpe": replace(_LLAMA, adds_bos=False),
    **dict.fromkeys(["llama4", "kanana2", "talkie"], _GPT4O),
}


def model_of(metadata: Mapping[str, Any]) -> str:
    """The file's name for its kind of tokenizer."""
    return str(metadata.get("tokenizer.ggml.model", "gpt2"))


def named_split(metadata: Mapping[str, Any]) -> str | None:
    """The file's name for its split. Files from before that key have none."""
    if model_of(metadata) in SENTENCEPIECE_MODELS:
        return SENTENCEPIECE.name
    name = str(metadata.get("tokenizer.ggml.pre", "default"))
    return None if name in ("", "default") else name


def _likely_split(metadata: Mapping[str, Any]) -> Split:
    tokens = metadata.get("tokenizer.ggml.tokens", ())
    if str(metadata.get("general.architecture")).startswith("qwen"):
        return _QWEN2
    if "<|begin_of_text|>" in tokens:
        return _LLAMA
    return _SMOLLM if "<jupyter_start>" in tokens else _GPT2


def _spaces(metadata: Mapping[str, Any]) -> int:
    place = str(metadata.get(SPACE_PREFIX_KEY, "always"))
    if place not in SPACE_PREFIXES:
        raise ZynqlmError(f"{SPACE_PREFIX_KEY} is {place[:40]!r}, which is unknown; {AGAIN}")
    has_prefix = metadata.get("tokenizer.ggml.add_space_prefix", model_of(metadata) == "llama")
    collapses = metadata.get("tokenizer.ggml.remove_extra_whitespaces", False)
    flags: int = _IMAGE.ZL_TOKENIZER_COLLAPSES_SPACES if collapses else 0
    return flags | (SPACE_PREFIXES[place] if has_prefix else 0)


def split_of(metadata: Mapping[str, Any]) -> Split:
    """The split that a GGUF names or, if it names none, that of the family it belongs to."""
    if model_of(metadata) in SENTENCEPIECE_MODELS:
        return replace(SENTENCEPIECE, spaces=_spaces(metadata))
    name = named_split(metadata)
    split = _likely_split(metadata) if name is None else {**SPLITS, **_ALIASES}.get(name)
    if split is None:
        raise ZynqlmError(
            f"the tokenizer's split {name!r} (tokenizer.ggml.pre) is not supported; "
            f"use a model with one of {', '.join(SPLITS)}, or try `zynqlm convert` on its "
            "checkpoint, which goes by the split's expressions and not by its name"
        )
    nfc = bool(metadata.get(NFC_KEY, split.nfc))
    whole_tokens = bool(metadata.get(WHOLE_TOKENS_KEY, split.whole_tokens))
    return replace(split, nfc=nfc, whole_tokens=whole_tokens)
