"""A folder's tokenizer, chat template and generation settings, under llama.cpp's GGUF keys."""

import json
import re
from pathlib import Path
from typing import Any

from gguf import Keys, TokenType
from tokenizers import AddedToken

from zynqlm_tools.convert import loaded_tokenizer, qwen35, sample_check
from zynqlm_tools.convert.chat_template import TOOL_USE_FILE, template_metadata
from zynqlm_tools.convert.generation_config import GenerationConfig
from zynqlm_tools.convert.loaded_tokenizer import LoadedTokenizer
from zynqlm_tools.convert.splits import Learned
from zynqlm_tools.convert.tokenizer_settings import ROLES, TokenizerSettings
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.template.source import TOKENS_KEY, mentions, token_variables
from zynqlm_tools.tokenizer.metadata import (
    AFTER_BOS_KEY,
    AFTER_TEXT_KEY,
    STOP_STRINGS_KEY,
    STRIP_KEYS,
)
from zynqlm_tools.tokenizer.spelling import SPACE_MARKER, byte_level_bytes, with_spaces

# What is read beside tokenizer.json, or beside the files that stand in for it.
SETTINGS_FILES = (
    "generation_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    TOOL_USE_FILE,
)
_STOP_KEYS = (Keys.Tokenizer.EOS_ID, Keys.Tokenizer.EOT_ID, Keys.Tokenizer.EOM_ID)
_ALL_STOPS_KEY = "tokenizer.ggml.eos_token_ids"  # only where llama.cpp's three keys are too few
_BRACKETED = re.compile(r"<.+>|\[.+\]")
_IMAGE_TOKEN = "<image_soft_token>"  # Gemma 3's text models list it beyond their last row


def text_metadata(
    folder: Path,
    config: dict[str, Any],
    rows: int,
    notices: list[str] | None = None,
    *,
    try_samples: bool = True,
) -> dict[str, Any]:
    """The keys that turn text into ids and back, for an embedding with `rows` rows. What would
    give other ids or tokens than in transformers is refused."""
    notices = [] if notices is None else notices
    config = qwen35.text_config(config)
    try:
        settings = TokenizerSettings(folder, config)
        loaded = loaded_tokenizer.load(folder, settings)
        templates = template_metadata(folder, settings.values, notices)
        "".join(templates.values()).encode()  # as the writer will
        variables = {name: token["content"] for name, token in settings.named_tokens().items()}
        _check_rows(loaded, rows, variables, "\n".join(templates.values()), notices)
        generation = GenerationConfig(folder, config)
        metadata = _token_keys(loaded, rows, variables, generation) | templates
        metadata |= _template_keys(metadata, variables, "\n".join(templates.values()))
        metadata |= generation.sampling_keys(notices)
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
        raise ZynqlmError(
            f"The tokenizer's files in {folder} are malformed ({cause}). "
            "Correct them, or save or download them again."
        ) from None
    if settings.values.get("auto_map"):
        notices.append(
            "the tokenizer's own code (auto_map) is not run: tokenizer.json stands for it"
        )
    if try_samples:
        sample_check.check(metadata, loaded)
    return metadata


def _check_rows(
    loaded: LoadedTokenizer, rows: int, variables: dict[str, str], template: str, notices: list[str]
) -> None:
    """A token that was added without resizing the embedding, often one to pad with, does no harm
    in transformers until a prompt has it."""
    ids = [*loaded.learned.ids.values(), *loaded.before, *loaded.after]
    if max(ids) >= rows:
        raise ZynqlmError(
            f"The tokenizer has ids up to {max(ids):,}, but the embedding has {rows:,} rows. "
            "Use the tokenizer that the model was trained with."
        )
    beyond = [token.content for id_, token in sorted(loaded.added.items()) if id_ >= rows]
    beyond = [text for text in beyond if text != _IMAGE_TOKEN]
    read = {text for name, text in variables.items() if mentions(template, name)}
    if needed := [text for text in beyond if text in template or text in read]:
        raise ZynqlmError(
            f"The chat template writes the token {needed[0][:40]!r}, which is beyond the "
            f"embedding's {rows:,} rows. Save the model after resize_token_embeddings(), or use "
            "the tokenizer that it was trained with."
        )
    if beyond:
        names = ", ".join(ascii(text[:40]) for text in beyond[:20])
        notices.append(
            f"the embedding has no rows for the added tokens {names}: they are plain text"
        )


def _token_keys(
    loaded: LoadedTokenizer, rows: int, variables: dict[str, str], generation: GenerationConfig
) -> dict[str, Any]:
    learned = loaded.learned
    added = {id_: token for id_, token in loaded.added.items() if id_ < rows}
    tokens, types = _tokens(learned, added, rows)
    ids = {token: id_ for id_, token in enumerate(tokens)}
    ids |= {token.content: id_ for id_, token in added.items()}

    def ids_of(role: str) -> list[int]:
        """The tokenizer's own choice first, then the generation settings' or the config's."""
        named = ids.get(variables.get(f"{role}_token") or learned.roles.get(role) or "")
        return [i for i in (named, *generation.token_ids(role)) if i is not None and 0 <= i < rows]

    # A special token has no text in a reply, so such a stop string can only be a stop token.
    special = {token: id_ for token, id_ in ids.items() if types[id_] == TokenType.CONTROL}
    strings = generation.stop_strings()
    stops = [*dict.fromkeys(ids_of("eos") + [special[text] for text in strings if text in special])]

    metadata: dict[str, Any] = {
        **learned.keys,
        Keys.Tokenizer.LIST: tokens,
        Keys.Tokenizer.TOKEN_TYPE: [int(kind) for kind in types],
        Keys.Tokenizer.ADD_BOS: bool(loaded.before),
    }
    ends_with_eos = bool(loaded.after) and loaded.after == stops[:1]
    if ends_with_eos:
        metadata[Keys.Tokenizer.ADD_EOS] = True
    if learned.scores:
        metadata[Keys.Tokenizer.SCORES] = [learned.scores.get(id_, 0.0) for id_ in range(rows)]
    metadata.update(zip([Keys.Tokenizer.BOS_ID], loaded.before or ids_of("bos"), strict=False))
    metadata.update(zip([Keys.Tokenizer.PAD_ID], ids_of("pad"), strict=False))
    unknown = [id_ for id_, kind in learned.types.items() if kind == TokenType.UNKNOWN]
    metadata.update(zip([Keys.Tokenizer.UNK_ID], unknown or ids_of("unk"), strict=False))
    metadata.update(zip(_STOP_KEYS, stops, strict=False))
    lists = {
        _ALL_STOPS_KEY: stops if len(stops) > len(_STOP_KEYS) else [],
        Keys.Tokenizer.MERGES: learned.merges,
        AFTER_BOS_KEY: loaded.before[1:],
        AFTER_TEXT_KEY: [] if ends_with_eos else loaded.after,
        STOP_STRINGS_KEY: [text for text in strings if text not in special],
        **{
            k: sorted(i for i in added if getattr(added[i], side)) for side, k in STRIP_KEYS.items()
        },
    }
    return metadata | {key: values for key, values in lists.items() if values}  # `gguf` needs one


def _tokens(
    learned: Learned, added: dict[int, AddedToken], rows: int
) -> tuple[list[str], list[TokenType]]:
    tokens = [f"[PAD{id_}]" for id_ in range(rows)]
    types = [TokenType.UNUSED] * rows
    for text, id_ in learned.ids.items():
        tokens[id_], types[id_] = text, learned.types.get(id_, TokenType.NORMAL)
    words = learned.words()
    for id_, token in added.items():
        tokens[id_] = token.content
        if types[id_] not in (TokenType.UNKNOWN, TokenType.BYTE):
            types[id_] = _added_type(token, token.content in words, learned)
    if learned.scores:  # llama.cpp looks for these in the text before it marks the spaces
        tokens = [
            with_spaces(token) if kind == TokenType.USER_DEFINED else token
            for token, kind in zip(tokens, types, strict=True)
        ]
    return tokens, types


def _added_type(token: AddedToken, is_word: bool, learned: Learned) -> TokenType:
    """A word of the vocabulary that is also added, such as a "!" to pad with, must stay text that
    a user can type and a reply can show."""
    text = token.content
    if not is_word or _BRACKETED.fullmatch(text):
        return TokenType.CONTROL if token.special else TokenType.USER_DEFINED
    is_literal = (
        SPACE_MARKER not in text if learned.scores else byte_level_bytes(text) == text.encode()
    )
    return TokenType.USER_DEFINED if is_literal else TokenType.NORMAL


def _template_keys(
    metadata: dict[str, Any], variables: dict[str, str], template: str
) -> dict[str, str]:
    """The template's variables that the GGUF's ids would give another value, or none."""
    by_ids = token_variables(metadata)
    names = dict.fromkeys([*(f"{role}_token" for role in ROLES), *variables])
    others = {
        name: variables.get(name)
        for name in names
        if mentions(template, name) and variables.get(name) != by_ids.get(name)
    }
    return {TOKENS_KEY: json.dumps(others)} if others else {}
