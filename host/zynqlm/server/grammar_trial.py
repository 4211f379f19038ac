"""Compiles a grammar and tries its first step. `grammars` runs this under limits on memory and
time, so that an absurd one costs the server neither."""

import json

import llguidance

from zynqlm.server.schemas.validation import Validator


class Bytes:
    """A vocabulary of one token for each byte, and an end."""

    tokens = (*(bytes([byte]) for byte in range(256)), b"<end>")
    eos_token_id, bos_token_id, special_token_ids = 256, None, (256,)

    def __call__(self, text: bytes) -> list[int]:
        return list(text)


def attempt(kind: llguidance.GrammarFormat, text: str, schemas: str) -> tuple[str, str]:
    try:
        for schema in json.loads(schemas):
            Validator(schema)
        grammar = llguidance.grammar_from(kind, text)
    except ValueError as error:
        return "", str(error)
    tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(Bytes()), slices=[])
    limits = llguidance.LLParserLimits(verbose_errors=False)
    matcher = llguidance.LLMatcher(tokenizer, grammar, log_level=0, limits=limits)
    can_begin = not matcher.is_error() and any(matcher.compute_bitmask())
    return grammar, matcher.get_error() or ("" if can_begin else "no reply can satisfy it")
