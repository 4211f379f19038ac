"""tokenizer_config.json and the files beside it, combined as transformers 5 combines them."""

from pathlib import Path
from typing import Any

from zynqlm_tools.convert.checkpoint import read_json
from zynqlm_tools.tokenizer.markers import LOOKS_SPECIAL

Token = dict[str, Any]  # as in tokenizer.json's added_tokens, without the id

ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")  # in the order that they get new ids
_END = "<|endoftext|>"
# The tokens of each class, where the settings are silent. Any other class has none.
_CLASS_TOKENS = {
    "GPT2": {"bos": _END, "eos": _END, "unk": _END},
    "Qwen2": {"eos": _END, "unk": _END, "pad": _END},
    "Qwen3_5": {"eos": _END, "unk": _END, "pad": _END},
    "Llama": {"bos": "<s>", "eos": "</s>", "unk": "<unk>"},
    "Gemma": {role: f"<{role}>" for role in ("bos", "eos", "unk", "pad", "mask")},
}
_USUAL_CLASS = {
    "gpt2": "GPT2",
    "qwen2": "Qwen2",
    "qwen3": "Qwen2",
    "gemma2": "Gemma",
    "gemma3_text": "Gemma",
    "qwen3_5_text": "Qwen3_5",
}
# For these model types, transformers goes by the type, whichever class the files name.
_FIXED_CLASS = {
    "qwen2": "Qwen2",
    "mistral": "",
    "granite": "",
    "granitemoehybrid": "",
    "phi3": "",
    "qwen3_5": "Qwen3_5",
}


class TokenizerSettings:
    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        self.values = read_json(folder / "tokenizer_config.json")
        self._folder = folder
        self._lists_added = "added_tokens_decoder" in self.values
        if not self._lists_added:  # of the older kind, which leaves that to other files
            self.values |= read_json(folder / "special_tokens_map.json")
        model_type = str(config.get("model_type"))
        stated = self.values.get("tokenizer_class") or config.get("tokenizer_class")
        self.stated_class: str = (
            stated.partition("Tokenizer")[0] if stated else _USUAL_CLASS.get(model_type, "")
        )
        self.loaded_class = _FIXED_CLASS.get(model_type, self.stated_class)

    def named_tokens(self) -> dict[str, Token]:
        """`bos_token` and the like, which are also a chat template's variables. A null is none."""
        usual = _CLASS_TOKENS.get(self.loaded_class, {})
        named = {f"{role}_token": usual.get(role) for role in ROLES}
        named |= {key: value for key, value in self.values.items() if key.endswith("_token")}
        if isinstance(more := self.values.get("extra_special_tokens"), dict):
            named |= more
        return {
            name: _special(token)
            for name, token in named.items()
            if token and isinstance(token, str | dict)  # not a flag, such as add_bos_token
        }

    def special_tokens(self) -> list[Token]:
        """The named tokens, and then those that are only listed."""
        more = self.values.get("extra_special_tokens")
        if not more or isinstance(more, dict):
            more = self.values.get("additional_special_tokens") or []
        return [*self.named_tokens().values(), *map(_special, more)]

    def added_tokens(self, in_main_file: set[str]) -> list[Token]:
        """In the order of their ids. Only the newer kind of file overrides tokenizer.json."""
        if self._lists_added:
            listed = self.values["added_tokens_decoder"]
            return [listed[id_] for id_ in sorted(listed, key=int)]
        ids = read_json(self._folder / "added_tokens.json")
        special = {token["content"] for token in self.special_tokens()}
        return [
            {"content": text, "special": text in special or bool(LOOKS_SPECIAL.fullmatch(text))}
            for text in sorted(ids.keys() - in_main_file, key=ids.__getitem__)
        ]


def _special(token: str | Token) -> Token:
    return ({"content": token} if isinstance(token, str) else token) | {"special": True}
