"""Tokenizer files for generated models: small trained vocabularies, and Qwen's real one."""

import io
import json
import shutil

import sentencepiece
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    processors,
    trainers,
)
from tokenizers import pre_tokenizers as cuts

from support import needs
from support.prose import PROSE

LEARNED_TOKENS = 640

_CORPUS = [
    PROSE,
    *3 * ["system\nuser\nassistant\nWhat is the capital of France? Hello, how are you?\n\n"],
    *3 * ["北京是中国的首都。 Привет, мир! café naïve 🙂 12345 2024    x = y + 1;\n"],
]

# As in the tokenizer.json files of Llama 3 (numbers in threes) and Qwen2 (single digits).
_WORDS_THEN = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_THEN_THE_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_OTHER_PATTERNS = {
    "qwen35": [
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}|"
        r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ],
    "minicpm5": [r"\p{N}{1,3}", _WORDS_THEN + r"\p{N}+" + _THEN_THE_REST],
    "gpt-4o": [
        r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?|"
        r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?|"
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ],
    "deepseek-coder": ["[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[一-龥\u0800-一가-\ud7ff]+"],
}

_TURNS = (
    "{% for m in messages %}<|im_start|>{{ m.role }}{{ '\\n' + m.content }}<|im_end|>{{ '\\n' }}"
    "{% endfor %}"
)
_CHATML = _TURNS + "{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
_THINKING = _CHATML + (
    "{% if add_generation_prompt and enable_thinking is false %}"
    "{{ '<think>\\n\\n</think>\\n\\n' }}{% endif %}"
)
_HEADERS = (
    "{{ bos_token }}{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>"
    "{{ '\\n\\n' + m.content | trim }}<|eot_id|>{% endfor %}{% if add_generation_prompt %}"
    "<|start_header_id|>assistant<|end_header_id|>{{ '\\n\\n' }}{% endif %}"
)
_CHATML_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
_LLAMA3_TOKENS = [
    "<|begin_of_text|>",
    "<|end_of_text|>",
    "<|start_header_id|>",
    "<|end_header_id|>",
    "<|eom_id|>",
    "<|eot_id|>",
]
_LFM2_TOKENS = ["<|pad|>", "<|startoftext|>", *_CHATML_TOKENS]
_QWEN_STOPS = ["<|im_end|>", "<|endoftext|>"]

# family: special tokens, BOS, stop tokens, chat template
_DIALECTS = {
    "llama": (_CHATML_TOKENS, "<|im_start|>", ["<|im_end|>"], _CHATML),
    "minimind": (_CHATML_TOKENS, "<|im_start|>", ["<|im_end|>"], _CHATML),
    "granite": (_CHATML_TOKENS, None, ["<|im_end|>"], _CHATML),
    "qwen2": (_CHATML_TOKENS, None, _QWEN_STOPS, _CHATML),
    "qwen3": (_CHATML_TOKENS, None, _QWEN_STOPS, _THINKING),
    "qwen35": (_CHATML_TOKENS, None, _QWEN_STOPS, _THINKING),
    "lfm2": (_LFM2_TOKENS, "<|startoftext|>", ["<|im_end|>"], "{{ bos_token }}" + _CHATML),
    "deepseek-coder": (_CHATML_TOKENS, None, ["<|im_end|>"], _CHATML),
    "minicpm5": (_CHATML_TOKENS, None, ["<|im_end|>"], _CHATML),
    "gpt-4o": (_CHATML_TOKENS, None, ["<|im_end|>"], _CHATML),
    "gpt2": (["<|endoftext|>"], "<|endoftext|>", ["<|endoftext|>"], None),
    "llama3": (
        _LLAMA3_TOKENS,
        "<|begin_of_text|>",
        ["<|eot_id|>", "<|end_of_text|>", "<|eom_id|>"],
        _HEADERS,
    ),
}

_ZEPHYR = (
    "{% for m in messages %}{{ '<|' + m.role + '|>\\n' + m.content + eos_token + '\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|assistant|>\\n' }}{% endif %}"
)
_GEMMA = (
    "{{ bos_token }}{% for m in messages %}<start_of_turn>"
    "{{ ('model' if m.role == 'assistant' else m.role) + '\\n' + m.content | trim }}"
    "<end_of_turn>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<start_of_turn>model{{ '\\n' }}{% endif %}"
)
_PHI = (
    "{% for m in messages %}{{ '<|' + m.role + '|>\\n' + m.content + '<|end|>\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|assistant|>\\n' }}{% endif %}"
)
_PHI_TURN = [
    "<|assistant|>",
    "<|system|>",
    "<|end|>",
    "<|user|>",
]  # each takes the spaces after it
_GEMMA_TURN = ["<start_of_turn>", "<end_of_turn>"]
# family: the trainer's options, special tokens, BOS, stop tokens, chat template
SENTENCEPIECE = {
    "tinyllama": ({}, ["<unk>", "<s>", "</s>"], "<s>", ["</s>"], _ZEPHYR),
    "phi3": (
        {},
        ["<unk>", "<s>", "</s>", "<|endoftext|>", *_PHI_TURN],
        "<s>",
        ["<|endoftext|>", "<|end|>"],
        _PHI,
    ),
    "gemma3": (
        {"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3}
        | {"bos_piece": "<bos>", "eos_piece": "<eos>", "add_dummy_prefix": False}
        | {"user_defined_symbols": [*_GEMMA_TURN, "\n", "\n\n", "<b>", "</s>"]},
        ["<pad>", "<eos>", "<bos>", "<unk>", *_GEMMA_TURN],
        "<bos>",
        ["<eos>", "<end_of_turn>"],
        _GEMMA,
    ),
}


def train_sentencepiece(**options):
    """The bytes of a tokenizer.model, trained as Llama 2's was but for `options`."""
    model = io.BytesIO()
    usual = {
        "model_type": "bpe",
        "vocab_size": LEARNED_TOKENS,
        "byte_fallback": True,
        "character_coverage": 1.0,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
        "allow_whitespace_only_pieces": True,
        "split_digits": True,
    }
    lines = [line for text in _CORPUS for line in text.split("\n") if line]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        num_threads=1,
        minloglevel=2,
        **usual | options,
    )
    return model.getvalue()


def _write_sentencepiece(folder, family):
    """tokenizer.model, and the tokenizer.json that such a model comes with."""
    options, special, *_ = SENTENCEPIECE[family]
    (folder / "tokenizer.model").write_bytes(train_sentencepiece(**options))
    trained = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
    ids = {trained.id_to_piece(id_): id_ for id_ in range(len(trained))}
    halves = [(piece[:cut], piece[cut:]) for piece in ids for cut in range(1, len(piece))]
    merges = [pair for pair in halves if {*pair} <= ids.keys() and "".join(pair) not in special]
    tokenizer = Tokenizer(
        models.BPE(ids, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    )
    tokenizer.normalizer = marking = normalizers.Replace(" ", "▁")
    if family == "gemma3":
        tokenizer.pre_tokenizer = cuts.Split(" ", "merged_with_previous")
    else:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), marking])
    added = options.get("user_defined_symbols", [])
    tokenizer.add_tokens(
        [AddedToken(text, normalized=False) for text in added if text not in special]
    )
    return tokenizer


def _tokenizer(family, model):
    tokenizer = Tokenizer(model)
    tokenizer.decoder = decoders.ByteLevel()
    if family in ("qwen2", "qwen3", "llama3", "granite", "lfm2"):
        numbers = r"\p{N}" if family.startswith("qwen") else r"\p{N}{1,3}"
        keeping = ("removed", True) if family == "granite" else ("isolated", False)
        words = cuts.Split(Regex(_WORDS_THEN + numbers + _THEN_THE_REST), *keeping)
        to_bytes = cuts.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.pre_tokenizer = cuts.Sequence([words, to_bytes])
    elif family in _OTHER_PATTERNS:
        steps = [cuts.Split(Regex(pattern), "isolated") for pattern in _OTHER_PATTERNS[family]]
        steps += [cuts.Digits(individual_digits=True)] * (family == "deepseek-coder")
        to_bytes = cuts.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.pre_tokenizer = cuts.Sequence([*steps, to_bytes])
    elif family == "llama":
        steps = [cuts.Digits(individual_digits=True), cuts.ByteLevel(add_prefix_space=False)]
        tokenizer.pre_tokenizer = cuts.Sequence(steps)
    else:
        tokenizer.pre_tokenizer = cuts.ByteLevel(add_prefix_space=False)
    if family.startswith("qwen"):
        tokenizer.normalizer = normalizers.NFC()
    return tokenizer


def _train_byte_level(family, special):
    tokenizer = _tokenizer(family, models.BPE(ignore_merges=family in ("llama3", "minicpm5")))
    trainer = trainers.BpeTrainer(
        vocab_size=LEARNED_TOKENS,
        initial_alphabet=cuts.ByteLevel.alphabet(),
        special_tokens=special if family in ("llama", "minimind") else [],  # these have them first
        show_progress=False,
    )
    tokenizer.train_from_iterator(_CORPUS, trainer)
    return tokenizer


def write_small(folder, family):
    """Trains a vocabulary of the family's kind. Returns its size and its stop ids."""
    if family in SENTENCEPIECE:
        _, special, bos, stops, template = SENTENCEPIECE[family]
        tokenizer = _write_sentencepiece(folder, family)
    else:
        special, bos, stops, template = _DIALECTS[family]
        tokenizer = _train_byte_level(family, special)
    tokenizer.add_special_tokens(special)
    if family == "phi3":
        stripping = (AddedToken(t, rstrip=True, normalized=False) for t in _PHI_TURN)
        tokenizer.add_special_tokens(list(stripping))
    if family in ("qwen3", "qwen35"):
        tokenizer.add_tokens([AddedToken(t, normalized=False) for t in ("<think>", "</think>")])
    if family in ("llama3", "lfm2", "tinyllama", "gemma3"):
        tokenizer.post_processor = processors.TemplateProcessing(
            single=f"{bos} $A", special_tokens=[(bos, tokenizer.token_to_id(bos))]
        )
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": bos,
        "eos_token": stops[0],
        "chat_template": template,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return tokenizer.get_vocab_size(), [tokenizer.token_to_id(stop) for stop in stops]


def write_qwen(folder, settings_folder):
    """Qwen's real vocabulary, with the added tokens and the template of one of its models."""
    data = needs.public_data("qwen-vocab")
    model = models.BPE.from_file(str(data / "vocab.json"), str(data / "merges.txt"))
    tokenizer = _tokenizer("qwen2", model)
    shutil.copyfile(settings_folder / "tokenizer_config.json", folder / "tokenizer_config.json")
    added = json.loads((folder / "tokenizer_config.json").read_text())["added_tokens_decoder"]
    tokenizer.add_tokens([AddedToken(**added[id_]) for id_ in sorted(added, key=int)])
    tokenizer.save(str(folder / "tokenizer.json"))
