"""Small checkpoints with the variations that fine-tunes, and the tools that save them, really have.

A seed gives one variation for certain, and a few more by chance. None knows the converter: each
only edits the files.
"""

import json
import random
import shutil

import numpy as np

from support import checkpoints, models

SHAPE = {"layers": 2, "width": 32, "heads": 2, "head_size": 16, "hidden": 32, "padding": 8}
FAMILIES = (*models.EVERY_FAMILY, "tinyllama")
ROTARY = tuple(family for family in FAMILIES if family != "gpt2")
_FILES = {
    "config": "config.json",
    "generation": "generation_config.json",
    "tokenizer": "tokenizer.json",
    "settings": "tokenizer_config.json",
    "token_map": "special_tokens_map.json",
    "added": "added_tokens.json",
}
_CLASSES = {
    **dict.fromkeys(("gpt2", "minimind"), "GPT2Tokenizer"),
    **dict.fromkeys(("qwen2", "qwen3"), "Qwen2Tokenizer"),
    **dict.fromkeys(("gemma2", "gemma3"), "GemmaTokenizer"),
    **dict.fromkeys(("qwen35", "qwen35-grouped"), "Qwen3_5Tokenizer"),
    "phi4": "GPT2Tokenizer",
}
_TURNS = "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}\n{% endfor %}"
VARIATIONS = []


class FineTune:
    """The JSON files as attributes; None for one that is absent."""

    def __init__(self, seed, folder):
        self.random = random.Random(seed)
        certain = VARIATIONS[seed % len(VARIATIONS)]
        self.family = self.random.choice(certain.families)
        self.folder = shutil.copytree(models.tiny_hf(self.family, **SHAPE), folder)
        for name, file in _FILES.items():
            path = folder / file
            setattr(self, name, json.loads(path.read_bytes()) if path.exists() else None)
        self.config["pad_token_id"] = None
        self.texts = []  # that a variation makes worth tokenizing

        others = [v for v in VARIATIONS if self.family in v.families and not v.refusal]
        chosen = {certain, *self.random.sample(others, 0 if certain.refusal else 4)}
        self.variations = [variation for variation in VARIATIONS if variation in chosen]
        self.refusal = certain.refusal
        for variation in self.variations:
            variation(self)
        for name, file in _FILES.items():
            (folder / file).unlink(missing_ok=True)
            if (content := getattr(self, name)) is not None:
                (folder / file).write_text(json.dumps(content))
        checkpoints.write_weights(folder, self._shape(), seed, np.float16)  # so that F16 is exact

    def _shape(self):
        config = json.loads((models.tiny_hf(self.family, **SHAPE) / "config.json").read_text())
        names = ("vocab_size", "tie_word_embeddings", "attention_bias", "mlp_bias")
        return config | {k: self.config[k] for k in names if self.config.get(k) is not None}

    def pick(self, *choices):
        return self.random.choice(choices)

    def token_count(self):
        ids = [token["id"] for token in self.tokenizer["added_tokens"]]
        return max([len(self.tokenizer["model"]["vocab"]) - 1, *ids]) + 1

    def add_token(self, content, special=False, **options):
        """As `add_tokens` and `resize_token_embeddings` leave it."""
        vocabulary = self.tokenizer["model"]["vocab"]
        flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        token = {"id": vocabulary.get(content, self.token_count()), "content": content}
        self.tokenizer["added_tokens"].append(token | flags | {"special": special} | options)
        self.config["vocab_size"] += 1
        self.texts.append(f"a {content} b{content}c\n{content}{content}  {content}")
        return token["id"]

    def frame(self, *parts):
        ids = {token["content"]: token["id"] for token in self.tokenizer["added_tokens"]}
        single = [
            {"Sequence" if part == "A" else "SpecialToken": {"id": part, "type_id": 0}}
            for part in parts
        ]
        tokens = {t: {"id": t, "ids": [ids[t]], "tokens": [t]} for t in parts if t != "A"}
        step = {"type": "TemplateProcessing", "single": single, "pair": single}
        self.tokenizer["post_processor"] = step | {"special_tokens": tokens}

    def extend_template(self, text):
        self.settings["chat_template"] = text + (self.settings["chat_template"] or _TURNS)


def variation(families=FAMILIES, refusal=None):
    """`refusal` is what the message must name, where the board can't do as transformers does.
    Variations are applied in the order of this file."""

    def register(function):
        function.families, function.refusal = families, refusal
        VARIATIONS.append(function)
        return function

    return register


@variation()
def new_special_tokens(m):
    m.add_token("<|tool|>", special=True, **m.pick({}, {"lstrip": True}, {"rstrip": True}))
    m.settings[m.pick("additional_special_tokens", "extra_special_tokens")] = ["<|tool|>"]


@variation()
def new_words(m):
    for word in ("Zynq", "Zynqlm", "数据"):
        m.add_token(word, normalized=m.family not in ("tinyllama", "phi3"))


@variation()
def a_new_end_of_turn(m):
    m.generation["eos_token_id"] = m.add_token("<|done|>", special=True)
    m.settings["eos_token"] = m.pick("<|done|>", {"__type": "AddedToken", "content": "<|done|>"})


@variation()
def tokens_around_the_text(m):
    m.add_token("<|a|>", special=True)
    m.add_token("<|b|>", special=True)
    eos = m.settings["eos_token"]
    eos = eos if isinstance(eos, str) else eos["content"]
    m.frame(*m.pick(["A", eos], ["<|a|>", "<|b|>", "A"], ["<|a|>", "A", "<|b|>", eos], ["A"]))


@variation()
def padding_with_a_word(m):
    m.settings["pad_token"] = word = m.pick("!", "he")
    m.texts.append("Hi!! the! he ! hello")
    if m.pick(True, False):  # as it is once transformers has saved it
        m.add_token(word, special=True)


@variation()
def a_named_token_that_only_the_settings_have(m):
    m.settings[m.pick("sep_token", "cls_token", "image_token")] = "<|new|>"
    m.extend_template("{{ sep_token }}{{ cls_token }}{{ image_token }}")
    m.texts.append("a<|new|>b")


@variation()
def bos_flags_that_disagree(m):
    m.settings |= {"add_bos_token": m.pick(True, False), "add_eos_token": m.pick(True, False)}


@variation()
def a_null_bos(m):
    m.settings["bos_token"] = None
    m.config["bos_token_id"] = 5
    m.extend_template("{% if bos_token %}B{{ bos_token }}{% endif %}")


@variation()
def tokens_that_only_the_configs_have(m):
    m.generation |= {"pad_token_id": 7, "bos_token_id": 8}
    m.extend_template("{{ pad_token }}{{ unk_token }}{{ mask_token }}{{ bos_token }}")


@variation()
def the_date(m):
    m.extend_template("Today is {{ strftime_now('%d %B %Y') }}.\n")


@variation(tuple(_CLASSES))
def the_family_s_own_class(m):
    m.settings["tokenizer_class"] = _CLASSES[m.family] + m.pick("", "Fast")
    m.extend_template("{{ unk_token }}")


@variation(("tinyllama", "phi3"))
def llama_s_class(m):
    m.settings["tokenizer_class"] = "LlamaTokenizer"
    m.settings |= m.pick({}, {"legacy": True}, {"legacy": False}, {"add_prefix_space": False})


@variation(("llama3", "qwen3"))
def the_other_ignore_merges(m):
    if m.settings["tokenizer_class"] == "PreTrainedTokenizerFast":
        m.tokenizer["model"]["ignore_merges"] = m.family != "llama3"
        del m.tokenizer["model"]["merges"][-40:]


@variation()
def what_training_leaves_in_the_tokenizer(m):
    cut = {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0}
    m.tokenizer["truncation"] = cut
    m.settings |= {"do_lower_case": True, "model_max_length": 1e30, "padding_side": "left"}


@variation()
def added_tokens_listed_in_the_settings(m):
    listed = [dict(token) for token in m.tokenizer["added_tokens"]]
    listed[-1]["rstrip"] = m.pick(True, False)
    m.texts.append(f"a{listed[-1]['content']}  b")
    m.settings["added_tokens_decoder"] = {token.pop("id"): token for token in listed}


@variation()
def a_special_tokens_map(m):
    m.token_map = {"pad_token": {"content": "<|map|>", "lstrip": m.pick(True, False)}}
    m.extend_template("{{ pad_token }}")
    m.texts.append("a <|map|> b")


@variation()
def a_template_in_its_own_file(m):
    (m.folder / "chat_template.jinja").write_text(
        "File\r\n" + (m.settings["chat_template"] or _TURNS)
    )


@variation()
def stop_ids_in_other_forms(m):
    m.generation["eos_token_id"] = m.pick(300.0, [2.0, 300.0], [300, 301, 302, 303], [300, 99999])


@variation()
def sampling(m):
    m.generation["do_sample"] = True
    settings = {"temperature": 0.4, "top_k": m.pick(0, 7), "top_p": 0.9, "min_p": 0.05}
    m.generation |= {k: m.pick(value, None) for k, value in settings.items() if m.pick(1, 1, 0)}


@variation()
def sampling_that_is_not_switched_on(m):
    m.generation |= {"temperature": 0.7, "top_p": 0.5, "typical_p": 0.5}
    m.generation["do_sample"] = m.pick(False, None)


@variation()
def a_penalty_and_stop_strings(m):
    m.generation |= {"repetition_penalty": 1.2, "stop_strings": m.pick("User:", ["\n\n", "###"])}


@variation()
def settings_that_ask_for_nothing(m):
    m.generation |= {"num_beams": 1, "no_repeat_ngram_size": 0, "bad_words_ids": None}
    m.generation |= {"max_new_tokens": 64, "a_setting_of_mine": 3}
    m.config |= {"use_cache": False, "unsloth_version": "2025.1", "a_field_of_mine": 3}


@variation()
def generation_settings_in_the_config(m):
    if stop_ids_in_other_forms not in m.variations:  # config.json takes no 300.0
        m.config |= {name: value for name, value in m.generation.items() if name != "bos_token_id"}
        m.generation = None


@variation()
def an_untied_head(m):
    m.config["tie_word_embeddings"] = False


@variation(("llama", "smollm3", "granite"))
def biases(m):
    m.config |= {"attention_bias": m.pick(True, False), "mlp_bias": m.pick(True, False)}


@variation(ROTARY)
def values_left_to_the_defaults(m):
    del m.config[m.pick("rope_theta", "norm_eps" if m.family == "lfm2" else "rms_norm_eps")]


@variation(("llama", "llama3", "qwen2", "qwen3", "tinyllama"))
def rope_in_other_forms(m):
    linear = {m.pick("type", "rope_type"): "linear", "factor": 2.0}
    m.config |= m.pick(
        {"rope_scaling": linear},
        {"rope_scaling": None, "rope_parameters": linear | {"rope_theta": 300.0}},
        {"rope_scaling": linear, "rope_parameters": {"rope_type": "default", "rope_theta": 300.0}},
        {"rope_scaling": None, "rope_theta": None, "rope_parameters": {"rope_theta": 300}},
    )


@variation(("llama3",))
def a_trained_context_outside_the_scaling(m):
    m.config["original_max_position_embeddings"] = 16


@variation(("qwen2", "qwen3"))
def a_window(m):
    m.config |= {"use_sliding_window": m.pick(True, False), "max_window_layers": m.pick(0, 1)}
    m.config["sliding_window"] = m.pick(5, 5, None)


@variation(("llama", "tinyllama"))
def as_a_mistral(m):
    if not m.config.keys() & {"attention_bias", "mlp_bias"}:
        m.config |= {"model_type": "mistral", "sliding_window": m.pick(5, None), "head_dim": None}


@variation(("gpt2",))
def gpt2_with_the_usual_names(m):
    m.config |= {"num_attention_heads": 1, "layer_norm_epsilon": 1e-3}


@variation()
def a_pad_token_without_a_row(m):
    if a_named_token_that_only_the_settings_have not in m.variations and m.token_map is None:
        m.config["vocab_size"] = m.token_count()
        m.settings["extra_special_tokens"] = ["[PAD]"]


@variation(ROTARY, refusal="rope_theta = null")
def a_null_rope_theta(m):
    m.config["rope_theta"] = None


@variation(("gpt2", "gemma3"), refusal="tie_word_embeddings = null")
def a_null_tie(m):
    m.config["tie_word_embeddings"] = None


@variation(refusal="scale_depth")
def code_of_its_own(m):
    m.config["auto_map"] = {"AutoModelForCausalLM": "modeling_mine.Mine"}
    m.config["scale_depth"] = m.pick(1.4, False)


@variation(refusal="without quotes")
def a_stop_id_in_quotes(m):
    m.generation["eos_token_id"] = ["2", "300"]


@variation(refusal="can't follow")
def a_sampler_that_the_board_lacks(m):
    m.generation |= m.pick(
        {"no_repeat_ngram_size": 3},
        {"num_beams": 4},
        {"suppress_tokens": [5]},
        {"do_sample": True, "typical_p": 0.5},
    )


@variation(refusal="single_word")
def a_token_that_must_stand_alone(m):
    m.add_token("Zynq", special=m.pick(True, False), single_word=True)


@variation(("tinyllama",), refusal="normalized")
def a_token_that_takes_the_dummy_prefix(m):
    m.add_token("Zynq", normalized=True)


@variation(refusal="split_special_tokens")
def special_tokens_as_text(m):
    m.settings["split_special_tokens"] = True


@variation(refusal="resize_token_embeddings")
def a_template_s_token_without_a_row(m):
    m.config["vocab_size"] = m.add_token("<|turn|>", special=True)
    m.extend_template("<|turn|>")


@variation(refusal="merge_and_unload")
def an_adapter(m):
    (m.folder / "adapter_config.json").write_text('{"peft_type": "LORA"}')
