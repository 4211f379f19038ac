"""A converted checkpoint is the model that transformers loads, or it is refused by name.

ZYNQLM_ROUNDS=20 runs each variation with twenty seeds instead of one.
"""

import os

import numpy as np
import pytest

from support import generated_text
from support.fine_tunes import VARIATIONS, FineTune
from support.firmware_tokenizer import FirmwareTokenizer
from zynqlm_golden import Model
from zynqlm_tools.convert import convert
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.sampling import read_sampling
from zynqlm_tools.template import ChatTemplate
from zynqlm_tools.tokenizer import TokenizerImage, build_image

SEEDS = range(len(VARIATIONS) * int(os.environ.get("ZYNQLM_ROUNDS", "1")))
CHAT = [{"role": role, "content": " Hi there"} for role in ("user", "assistant", "user")]
IDS = list(range(300, 320))
ENDS_BY_NAME = ("<|endoftext|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>")
ENDS_BY_NAME += ("<end_of_turn>", "<eos>", "</s>", "<|end|>")


def name_of(seed):
    return f"{seed}-{VARIATIONS[seed % len(VARIATIONS)].__name__}"


@pytest.mark.parametrize("seed", SEEDS, ids=name_of)
def test_a_fine_tune(seed, tmp_path):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tuned = FineTune(seed, tmp_path / "model")
    print(tuned.family, [variation.__name__ for variation in tuned.variations])
    if tuned.refusal:
        with pytest.raises(ZynqlmError, match=tuned.refusal):
            convert(tuned.folder, tmp_path / "x.gguf", "F16")
        return
    gguf = GgufFile(convert(tuned.folder, tmp_path / "x.gguf", "F16").path)
    image = build_image(gguf.metadata)
    tokenizer = AutoTokenizer.from_pretrained(tuned.folder)
    model = AutoModelForCausalLM.from_pretrained(
        tuned.folder, dtype=torch.float32, attn_implementation="eager"
    ).requires_grad_(False)

    compare_ids(image, tokenizer, tuned.texts + generated_text.texts(seed, 30), model.config)
    compare_prompts(image, tokenizer)
    stop_strings, model.generation_config.stop_strings = model.generation_config.stop_strings, None
    settings, steps = model.generate(torch.tensor([IDS]), custom_generate=what_it_would_do)
    compare_stops(image, tokenizer, settings, stop_strings)
    compare_sampling(read_sampling(gguf.metadata)[0], settings, steps)
    expected = model(torch.tensor([IDS])).logits[0].numpy()
    found = Model(gguf.path).run(IDS, stages=False)["logits"]
    assert np.abs(found - expected).max() < 2e-4 * np.abs(expected).max()


def what_it_would_do(model, input_ids, logits_processor, generation_config, **_):
    return generation_config, logits_processor


def compare_ids(image, tokenizer, texts, config):
    ours = FirmwareTokenizer(image)
    for text in texts:
        text = text if text[0] != "<" else f"a{text}"  # a BOS that a text has is not doubled here
        if max(expected := tokenizer.encode(text), default=0) < config.vocab_size:
            assert ours.encode(text, add_bos=True) == expected, text


def compare_prompts(image, tokenizer):
    """With only what a board tells its host."""
    held = TokenizerImage(image)
    assert bool(held.chat_template) == bool(tokenizer.chat_template)
    if held.chat_template:
        tokens = (held.piece(id_).decode() for id_ in (held.header.bos, held.header.eos))
        prompt = ChatTemplate(held.chat_template, *tokens).render(CHAT)
        options = {"add_generation_prompt": True}
        assert prompt.text == tokenizer.apply_chat_template(CHAT, tokenize=False, **options)
        expected = tokenizer.apply_chat_template(CHAT, **options)["input_ids"]
        assert FirmwareTokenizer(image).encode_prompt(prompt) == expected


def compare_stops(image, tokenizer, settings, strings):
    """A reply also ends at the tokenizer's own EOS, and at the ends that llama.cpp knows."""
    ours = TokenizerImage(image).summary()
    ids = np.ravel([] if settings.eos_token_id is None else settings.eos_token_id)
    expected = {int(id_) for id_ in ids if id_ < len(tokenizer)}
    others = tokenizer.convert_ids_to_tokens([*set(ours["stop_tokens"]) - expected])
    assert expected <= set(ours["stop_tokens"])
    assert set(others) <= {tokenizer.eos_token, *ENDS_BY_NAME}
    assert ours["stop_strings"] == ([strings] if isinstance(strings, str) else strings or [])


def compare_sampling(ours, settings, steps):
    """`steps` are what transformers would do to the logits."""
    names = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0, "penalty": 1}
    expected = dict(names)
    for step in steps:
        (name,) = names.keys() & vars(step).keys()
        expected[name] = getattr(step, name)
    expected["repetition_penalty"] = expected.pop("penalty")
    if not settings.do_sample:
        expected = {"temperature": 0, "repetition_penalty": expected["repetition_penalty"]}
    assert {name: getattr(ours, name) for name in expected} == pytest.approx(expected)
