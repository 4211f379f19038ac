"""Recognises a tokenizer's split from the structure of its tokenizer.json, not from its name."""

import json
from dataclasses import dataclass, field
from typing import Any

from gguf import Keys, TokenType

from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.tokenizer.metadata import NFC_KEY, WHOLE_TOKENS_KEY
from zynqlm_tools.tokenizer.patterns import EACH_DIGIT, GPT2, MATCH_EVERYTHING, PATTERNS, SYNONYMS
from zynqlm_tools.tokenizer.splits import SPLITS, split_of

_NAMES = (*SPLITS, "dbrx")  # llama.cpp's name for Llama 3's pattern without ignore_merges


@dataclass(frozen=True)
class Learned:
    """What a tokenizer's main file holds, but for the tokens that were added to it."""

    ids: dict[str, int]
    keys: dict[str, Any]  # the GGUF keys that say how text is prepared for merging
    merges: list[str] = field(default_factory=list)
    types: dict[int, TokenType] = field(default_factory=dict)  # NORMAL unless given
    scores: dict[int, float] = field(default_factory=dict)
    roles: dict[str, Any] = field(default_factory=dict)  # tokens, unless the settings name others

    def words(self) -> set[str]:
        """The tokens that merging can make of a text."""
        if not self.merges:
            return {text for text, id_ in self.ids.items() if self._is_normal(id_)}
        merged = {merge.replace(" ", "", 1) for merge in self.merges}
        return merged | {text for text in self.ids if len(text) == 1}

    def _is_normal(self, id_: int) -> bool:
        return self.types.get(id_, TokenType.NORMAL) == TokenType.NORMAL


def merges_in(model: dict[str, Any]) -> list[str]:
    """A tokenizer.json's merges, as a GGUF lists them."""
    return [merge if isinstance(merge, str) else " ".join(merge) for merge in model["merges"]]


def steps(stage: dict[str, Any] | None, key: str) -> list[dict[str, Any]]:
    """The steps of one stage of a tokenizer, with its `Sequence`s (lists under `key`) opened."""
    if not stage:
        return []
    if stage["type"] != "Sequence":
        return [stage]
    return [step for inner in stage[key] for step in steps(inner, key)]


def is_byte_level(tokenizer: dict[str, Any]) -> bool:
    """Whether a tokenizer.json merges bytes, or else characters. Refuses all but plain BPE."""
    model = tokenizer["model"]
    if (kind := model.get("type", "BPE" if "merges" in model else "unknown")) != "BPE":
        raise unsupported(f"it is of type {kind}")
    for option in ("continuing_subword_prefix", "end_of_word_suffix", "dropout"):
        if model.get(option):
            raise unsupported(f"it sets {option}")
    cuts = steps(tokenizer.get("pre_tokenizer"), "pretokenizers")
    return any(cut["type"] == "ByteLevel" for cut in cuts)


def split_metadata(tokenizer: dict[str, Any]) -> dict[str, Any]:
    """The GGUF keys that say how a byte-level tokenizer.json prepares text for merging."""
    model = tokenizer["model"]
    cuts = steps(tokenizer.get("pre_tokenizer"), "pretokenizers")
    if [cut["type"] for cut in cuts].index("ByteLevel") != len(cuts) - 1:
        raise unsupported(f"it has a {cuts[-1]['type']} step after ByteLevel")
    if model.get("byte_fallback"):
        raise unsupported("it sets byte_fallback beside ByteLevel")

    normalizers = {step["type"] for step in steps(tokenizer.get("normalizer"), "normalizers")}
    if others := normalizers - {"NFC"}:
        raise unsupported(f"it normalizes by {', '.join(sorted(others))}, where only NFC is built")

    nfc = bool(normalizers)
    patterns = tuple(SYNONYMS.get(pattern, pattern) for cut in cuts if (pattern := _pattern(cut)))
    whole_tokens = bool(model.get("ignore_merges"))
    splits = {name: split_of({Keys.Tokenizer.PRE: name}) for name in _NAMES}
    names = [name for name, split in splits.items() if PATTERNS[split.name] == patterns]
    if not names:
        raise unsupported(f"it splits by {' then '.join(patterns) or 'nothing'}")
    name = min(names, key=lambda name: splits[name].whole_tokens != whole_tokens)
    usual = {NFC_KEY: splits[name].nfc, WHOLE_TOKENS_KEY: splits[name].whole_tokens}
    own = {NFC_KEY: nfc, WHOLE_TOKENS_KEY: whole_tokens}
    return {Keys.Tokenizer.PRE: name} | {key: own[key] for key in own if own[key] != usual[key]}


def _pattern(cut: dict[str, Any]) -> str | None:
    match cut:
        case {"type": "ByteLevel", "add_prefix_space": True}:
            raise unsupported("it puts a space before the text (add_prefix_space)")
        case {"type": "ByteLevel"}:
            return GPT2 if cut.get("use_regex", True) else None
        case {"type": "Digits", "individual_digits": True}:
            return EACH_DIGIT
        case {"type": "Split", "pattern": {"Regex": str(pattern)}, "behavior": "Isolated"}:
            return pattern
        case {
            "type": "Split",
            "pattern": {"Regex": str(pattern)},
            "behavior": "Removed",
            "invert": True,
        } if pattern in MATCH_EVERYTHING:
            return pattern
    raise unsupported(f"it has the step {json.dumps(cut)}")


def unsupported(reason: str) -> ZynqlmError:
    return ZynqlmError(
        f"The tokenizer is not supported: {reason}. "
        f"Use a model with SentencePiece BPE, or with byte-level BPE and one of the splits "
        f"{', '.join(SPLITS)}."
    )
