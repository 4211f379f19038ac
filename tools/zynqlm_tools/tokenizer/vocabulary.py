"""A GGUF's vocabulary, byte-level or SentencePiece, as bytes and ids."""

import functools
import numbers
import re
import zlib
from collections.abc import Mapping
from typing import Any

from gguf import Keys, TokenType

from zynqlm_tools import layout
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.tokenizer import markers, spelling
from zynqlm_tools.tokenizer.metadata import (
    AFTER_BOS_KEY,
    AFTER_TEXT_KEY,
    AGAIN,
    STOP_STRINGS_KEY,
    STRIP_KEYS,
    listed,
    listed_by_token,
)
from zynqlm_tools.tokenizer.splits import SENTENCEPIECE_MODELS, model_of, split_of

_IMAGE = layout.load("tokenizer_image")
_OTHER_MODELS = {"bert": "WordPiece", "t5": "Unigram"}
_PADDING = re.compile(r"\[PAD\d+\]")
_KINDS: dict[int, int] = {
    TokenType.CONTROL: _IMAGE.ZL_TOKEN_SPECIAL,
    TokenType.UNKNOWN: _IMAGE.ZL_TOKEN_SPECIAL,
    TokenType.USER_DEFINED: _IMAGE.ZL_TOKEN_ADDED,
    TokenType.UNUSED: _IMAGE.ZL_TOKEN_UNUSED,
}
_SIDES = {"lstrip": _IMAGE.ZL_STRIPS_LEFT, "rstrip": _IMAGE.ZL_STRIPS_RIGHT}


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")


def _tokens(metadata: Mapping[str, Any]) -> list[str]:
    """The tokens without the rows that only pad the head."""
    tokens = listed(metadata, Keys.Tokenizer.LIST, str)
    types = listed(metadata, Keys.Tokenizer.TOKEN_TYPE, int)
    while tokens and (
        _PADDING.fullmatch(tokens[-1]) or types[len(tokens) - 1 : len(tokens)] == [TokenType.UNUSED]
    ):
        tokens.pop()
    return tokens


def token_count(metadata: Mapping[str, Any]) -> int:
    """How many of the head's rows are tokens, for any kind of tokenizer."""
    return len(_tokens(metadata))


def vocabulary_crc(metadata: Mapping[str, Any]) -> int:
    """Ties a tokenizer image to its weights: the CRC-32 of the GGUF's tokens, joined by NULs."""
    return zlib.crc32(_encode("\0".join(_tokens(metadata))))


class Vocabulary:
    """The tokens' bytes and kinds, and the tokens that have a role."""

    def __init__(self, metadata: Mapping[str, Any]) -> None:
        self._metadata = metadata
        self.tokens = _tokens(metadata)
        self.is_sentencepiece = model_of(metadata) in SENTENCEPIECE_MODELS
        self._check_supported()
        self.ids = {token: index for index, token in enumerate(self.tokens)}
        self._types = listed_by_token(
            metadata, Keys.Tokenizer.TOKEN_TYPE, int, len(self.tokens)
        ) or [markers.likely_type(token) for token in self.tokens]
        self.bos = self._role("bos")
        self.eos = self._role("eos")
        self.unknown = self._unknown()
        self.stops = self._stops()
        self.stop_strings = self._stop_strings()
        self._after_bos = self._framing(AFTER_BOS_KEY)
        self.after_text = self._framing(AFTER_TEXT_KEY)
        if metadata.get(Keys.Tokenizer.ADD_EOS) and self.eos is not None:
            self.after_text = self.after_text or [self.eos]
        self.kinds = self._kinds()
        self.pieces: list[bytes] = []
        self.ordinary: dict[bytes, int] = {}  # those that text can become
        self.added: dict[bytes, int] = {}
        self._fallbacks: dict[int, int] = {}  # SentencePiece's tokens for single bytes, by id
        for index, (token, kind) in enumerate(zip(self.tokens, self.kinds, strict=True)):
            self._add(index, token, kind)
        self.think = [self.added.get(marker.encode()) for marker in markers.THINK]
        self.strips = self._strips()

    def _check_supported(self) -> None:
        model = model_of(self._metadata)
        if not self.tokens:
            raise ZynqlmError(f"the file has no vocabulary (tokenizer.ggml.tokens); {AGAIN}")
        if model != "gpt2" and not self.is_sentencepiece:
            known_as = f" ({_OTHER_MODELS[model]})" if model in _OTHER_MODELS else ""
            raise ZynqlmError(
                f"the tokenizer {model!r}{known_as} is not supported; use a model with "
                "'gpt2' (byte-level BPE) or 'llama' (SentencePiece)"
            )
        most = layout.load("maxima").ZL_MAX_VOCABULARY
        if len(self.tokens) > most:
            raise ZynqlmError(
                f"the vocabulary has {len(self.tokens):,} tokens; at most {most:,} fit, so use a "
                "model with fewer"
            )

    def _kinds(self) -> list[int]:
        kinds = [_KINDS.get(kind, _IMAGE.ZL_TOKEN_ORDINARY) for kind in self._types]
        # Older converters left these ordinary or merely added, which would let a user type them.
        for index in (self.bos, *self.stops):
            if index is not None and markers.LOOKS_SPECIAL.fullmatch(self.tokens[index]):
                kinds[index] = _IMAGE.ZL_TOKEN_SPECIAL
        return kinds

    def _add(self, index: int, token: str, kind: int) -> None:
        if kind == _IMAGE.ZL_TOKEN_UNUSED or not token:
            piece = b""
        elif kind != _IMAGE.ZL_TOKEN_ORDINARY:
            piece = _encode(token if kind == _IMAGE.ZL_TOKEN_SPECIAL else self.spelled(token))
            self.added[piece] = index
        elif self.is_sentencepiece and (byte := spelling.fallback_byte(token)) is not None:
            piece = bytes([byte])
            self._fallbacks[index] = byte
        elif self.is_sentencepiece:
            piece = _encode(self.spelled(token))
            self.ordinary[piece] = index
        elif decoded := spelling.byte_level_bytes(token):
            piece = decoded
            self.ordinary[piece] = index
        else:  # no text becomes this token, but a model can emit it
            piece = _encode(token)
        if len(piece) > _IMAGE.ZL_MAX_TOKEN_BYTES:
            raise ZynqlmError(
                f"token {index} is {len(piece):,} bytes long; at most "
                f"{_IMAGE.ZL_MAX_TOKEN_BYTES:,} fit, so use a model without it"
            )
        self.pieces.append(piece)

    def _role(self, role: str) -> int | None:
        """The id that the file gives to a role such as `bos`, if that is one of its tokens."""
        key = f"tokenizer.ggml.{role}_token_id"
        if key not in self._metadata and self.is_sentencepiece and role in ("bos", "eos"):
            return self.ids.get("<s>" if role == "bos" else "</s>")  # as llama.cpp assumes
        value = self._metadata.get(key)
        if isinstance(value, numbers.Integral) and 0 <= int(value) < len(self.tokens):
            return int(value)
        return None

    def _unknown(self) -> int | None:
        named = self._role("unknown")
        if named is None and TokenType.UNKNOWN in self._types:
            return self._types.index(TokenType.UNKNOWN)
        return named

    def _stops(self) -> list[int]:
        """Every token that ends a reply, the file's own first."""
        found = [self._role(role) for role in markers.END_ROLES]
        found += listed(self._metadata, "tokenizer.ggml.eos_token_ids", int)
        stops = [i for i in dict.fromkeys(found) if i is not None and 0 <= i < len(self.tokens)]
        if len(stops) > _IMAGE.ZL_MAX_STOP_TOKENS:
            raise ZynqlmError(
                f"the model has {len(stops)} stop tokens; at most {_IMAGE.ZL_MAX_STOP_TOKENS} fit, "
                "so shorten eos_token_id in its generation_config.json, and convert it again"
            )
        guessed = markers.ends_by_name(self.ids, self._types)
        return list(dict.fromkeys(stops + guessed))[: _IMAGE.ZL_MAX_STOP_TOKENS]

    def _stop_strings(self) -> list[bytes]:
        strings = [_encode(text) for text in listed(self._metadata, STOP_STRINGS_KEY, str) if text]
        most, longest = _IMAGE.ZL_MAX_MODEL_STOPS, layout.load("messages").ZL_MAX_STOP_BYTES
        if len(strings) > most or any(len(text) > longest for text in strings):
            raise ZynqlmError(
                f"the model has more than {most} stop strings, or one of more than {longest} "
                "bytes: shorten stop_strings in its generation_config.json, and convert it again"
            )
        return strings

    def _framing(self, key: str) -> list[int]:
        ids, most = listed(self._metadata, key, int), _IMAGE.ZL_MAX_FRAMING_TOKENS
        if len(ids) > most or not all(0 <= index < len(self.tokens) for index in ids):
            raise ZynqlmError(
                f"{key} must have at most {most} of the vocabulary's ids: correct the "
                "post_processor in the model's tokenizer.json, and convert it again"
            )
        return ids

    @property
    def before_text(self) -> list[int]:
        """The ids that go before raw text, BOS first."""
        wants_bos = self._metadata.get(Keys.Tokenizer.ADD_BOS, split_of(self._metadata).adds_bos)
        return [self.bos, *self._after_bos] if wants_bos and self.bos is not None else []

    def _strips(self) -> dict[int, int]:
        """The ZlTokenStrip bits of the tokens that have any."""
        ids = {option: listed(self._metadata, key, int) for option, key in STRIP_KEYS.items()}
        name = str(self._metadata.get(Keys.General.NAME)).lower()
        if not ids["rstrip"] and "<|end|>" in self.ids and re.search("phi[-_ ]?3", name):
            # A GGUF has no standard key for this, so llama.cpp too goes by the model's name. But
            # it misses the "Phi 3 Mini" that its own converter writes.
            plain = (b"<unk>", b"<s>", b"<|endoftext|>")
            ids["rstrip"] = [index for piece, index in self.added.items() if piece not in plain]
        strips: dict[int, int] = {}
        for option, side in _SIDES.items():
            for index in {*ids[option]} & {*self.added.values()}:
                strips[index] = strips.get(index, 0) | side
        return strips

    def spelled(self, token: str) -> str:
        """The string that merges go by. Converters differ on SentencePiece's spaces."""
        return spelling.with_spaces(token) if self.is_sentencepiece else token

    @property
    def learned(self) -> list[str]:
        """The ordinary tokens that text can become."""
        return [self.tokens[index] for index in self.ordinary.values()]

    @functools.cached_property
    def mergeable(self) -> dict[str, int]:
        """Ids by spelling. Nothing merges into a special token, or a user could type one."""
        barred = (_IMAGE.ZL_TOKEN_SPECIAL, _IMAGE.ZL_TOKEN_UNUSED)
        return {
            self.spelled(token): index
            for index, token in enumerate(self.tokens)
            if self.kinds[index] not in barred and index not in self._fallbacks
        }

    def byte_tokens(self) -> list[int]:
        """Each byte's token, or ZL_NO_TOKEN."""
        if self.is_sentencepiece:
            by_byte = {byte: index for index, byte in self._fallbacks.items()}
            return [by_byte.get(byte, _IMAGE.ZL_NO_TOKEN) for byte in range(256)]
        return [self.mergeable.get(c, _IMAGE.ZL_NO_TOKEN) for c in spelling.BYTE_LEVEL_ALPHABET]

    def character_tokens(self) -> list[tuple[int, int]]:
        """(code point, id) of the tokens that SentencePiece starts from, by code point."""
        return sorted(
            (ord(text), index) for text, index in self.mergeable.items() if len(text) == 1
        )
