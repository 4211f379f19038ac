"""SentencePiece in the firmware and on the host, against `sentencepiece` and `tokenizers`."""

import json
from pathlib import Path

import pytest
from gguf import Metadata
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer
from transformers import AutoTokenizer

from support import bundles, generated_text, models, needs, vocabularies
from support.firmware_tokenizer import IMAGE, FirmwareTokenizer, Refused
from support.tokenizer_pairs import pair, public_cases
from zynqlm import Board
from zynqlm_tools.convert.vocabulary import text_metadata
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.template import Prompt
from zynqlm_tools.tokenizer import TokenizerImage, build_image
from zynqlm_tools.tokenizer.reference import ReferenceTokenizer

PINNED = Path(__file__).parent / "pinned" / "tokenizer-v2.bin"
EDGES = ["", " ", "  a  b  ", "▁a ▁ b▁", "<s>", "a</s>", "</s> a<s>b", "<b>", " <b> a <b><b>b "]
TEXTS = EDGES + [
    text.replace("<|im_end|>", "</s>").replace("<think>", "<b>").replace("<|eot_id|>", "<eos>")
    for text in generated_text.texts(seed=4, count=600)
]


def assert_ids(metadata, expected, special, texts=TEXTS):
    firmware, host = FirmwareTokenizer(build_image(metadata)), ReferenceTokenizer(metadata)
    prompts = [Prompt.plain(text, special) for text in texts]
    assert [p.text for p in prompts if firmware.encode_prompt(p) != expected(p.text)] == []
    assert [p.text for p in prompts[:150] if host.encode(p, False) != expected(p.text)] == []


def from_model(folder, model, **settings):
    (folder / "tokenizer.model").write_bytes(model)
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return text_metadata(folder, {}, 32000)


def from_json(folder, tokenizer):
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return text_metadata(folder, {}, 32000)


def as_tokenizers(tokenizer):
    theirs = Tokenizer.from_str(json.dumps(tokenizer))
    return lambda text: theirs.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize(
    "options",
    [
        {"user_defined_symbols": ["<b>", "\n"]},
        {"user_defined_symbols": ["<b>"], "remove_extra_whitespaces": True},
        {"add_dummy_prefix": False, "split_by_whitespace": False},
        {"byte_fallback": False, "vocab_size": 400},
    ],
    ids=str,
)
def test_a_trained_model_gives_the_ids_of_sentencepiece(tmp_path, options):
    model = vocabularies.train_sentencepiece(**options)
    theirs = SentencePieceProcessor(model_proto=model)
    assert_ids(from_model(tmp_path, model), theirs.encode, special=False)


def test_llama_2s_model_gives_the_ids_of_sentencepiece(tmp_path):
    model = (needs.public_data("tinyllama-v1.1") / "tokenizer.model").read_bytes()
    metadata = from_model(tmp_path, model)
    assert_ids(metadata, SentencePieceProcessor(model_proto=model).encode, special=False)
    theirs = GgufFile(needs.public_data("vocab-tests") / "ggml-vocab-llama-spm.gguf").metadata
    for name in ("tokens", "token_type", "scores"):
        assert list(metadata[f"tokenizer.ggml.{name}"]) == list(theirs[f"tokenizer.ggml.{name}"])
    for name in ("model", "pre", "bos_token_id", "eos_token_id", "add_bos_token"):
        assert metadata[f"tokenizer.ggml.{name}"] == theirs[f"tokenizer.ggml.{name}"]


def test_llama_2s_json_gives_the_ids_of_transformers_and_scores_that_llama_cpp_can_use():
    folder = needs.public_data("tinyllama-v1.1")
    metadata = text_metadata(folder, {}, 32000)
    theirs = AutoTokenizer.from_pretrained(folder)
    assert_ids(metadata, lambda text: theirs.encode(text, add_special_tokens=False), special=True)
    del metadata["tokenizer.ggml.merges"], metadata["tokenizer.zynqlm.space_prefix"]
    texts, expected = public_cases("llama-spm")
    by_scores = FirmwareTokenizer(build_image(metadata))
    assert [by_scores.encode(text) for text in texts] == expected


def test_public_cases_of_llama_cpp():
    texts, expected = public_cases("llama-spm")
    gguf = GgufFile(needs.public_data("vocab-tests") / "ggml-vocab-llama-spm.gguf")
    tokenizer = FirmwareTokenizer(build_image(gguf.metadata))
    assert [tokenizer.encode(text) for text in texts] == expected
    assert [tokenizer.decode(ids) for ids in expected] == texts


@pytest.mark.parametrize("name", vocabularies.SENTENCEPIECE)
def test_the_json_form_gives_the_ids_of_tokenizers(name):
    both = pair(name)
    assert_ids(both.metadata, both.expected, special=True)
    assert both.ours.encode("Hi", add_bos=True) == both.expected("Hi", add_bos=True)


@pytest.mark.parametrize("name", [None, "Phi3", Metadata.id_to_title("Phi-3.5-mini-instruct")])
def test_phi_3s_turns_give_the_ids_of_tokenizers(name):
    """Each marker takes the line break after it, and the text gets a dummy prefix instead. In a
    GGUF from llama.cpp, only the name says so."""
    both = pair("phi3")
    metadata, texts = dict(both.metadata), TEXTS[:150]
    if name:
        texts = [text for text in texts if "</s>" not in text]  # which strips only in the real one
        del metadata["tokenizer.zynqlm.rstrip_token_ids"]
        metadata["general.name"] = name
    texts = [f"<|user|>\n{text}<|end|>\n<|assistant|>\n" for text in texts]
    assert_ids(metadata, both.expected, special=True, texts=texts)


@pytest.mark.parametrize("scheme", ["always", "first", "never"])
def test_metaspace_gives_the_ids_of_tokenizers(tmp_path, scheme):
    tokenizer = json.loads(pair("gemma3").theirs.to_str())
    cut = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": False}
    tokenizer |= {"normalizer": None, "pre_tokenizer": cut}
    assert_ids(from_json(tmp_path, tokenizer), as_tokenizers(tokenizer), special=True)


@pytest.mark.parametrize("name", ["tinyllama", "llama"])
@pytest.mark.parametrize("sides", [["lstrip"], ["rstrip"], ["lstrip", "rstrip"]], ids=str)
def test_a_token_takes_the_white_space_beside_it_as_in_tokenizers(tmp_path, name, sides):
    tokenizer = json.loads(pair(name).theirs.to_str())
    token = tokenizer["added_tokens"][2]
    token |= dict.fromkeys(sides, True)
    texts = [" \t@\n b", "a\u3000@\x1c", "@  @", " @ ", "a <s> @ <s> b", "a@b"]
    texts = [text.replace("@", token["content"]) for text in texts]
    assert_ids(from_json(tmp_path, tokenizer), as_tokenizers(tokenizer), True, texts)


@pytest.mark.parametrize("more", [{}, {"legacy": True, "add_eos_token": True}], ids=str)
def test_a_model_file_of_llama_s_class_gives_the_ids_of_transformers(tmp_path, more):
    model = (pair("tinyllama").folder / "tokenizer.model").read_bytes()
    settings = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True} | more
    ours = FirmwareTokenizer(build_image(from_model(tmp_path, model, **settings)))
    theirs = AutoTokenizer.from_pretrained(tmp_path)
    texts = [text for text in TEXTS[:100] if text and not text.startswith("<s>")]
    assert [ours.encode(text, add_bos=True) for text in texts] == list(map(theirs.encode, texts))


def test_without_legacy_no_space_follows_a_special_token(tmp_path):
    model = (pair("tinyllama").folder / "tokenizer.model").read_bytes()
    theirs = SentencePieceProcessor(model_proto=model)
    for legacy, after in ((True, "▁a"), (False, "a")):
        ours = FirmwareTokenizer(build_image(from_model(tmp_path, model, legacy=legacy)))
        assert theirs.id_to_piece(ours.encode("a</s>a")) == ["▁a", "</s>", after]


@pytest.mark.parametrize("name", vocabularies.SENTENCEPIECE)
def test_decoding_restores_the_text_but_for_the_space_marker(name):
    ours = pair(name).ours
    restored = [ours.decode(ours.encode(text)).decode() for text in TEXTS]
    assert restored == [text.replace("▁", " ") for text in TEXTS]


@pytest.mark.parametrize("name", vocabularies.SENTENCEPIECE)
def test_a_users_text_never_becomes_a_special_token(name):
    ours, special = pair(name).ours, vocabularies.SENTENCEPIECE[name][1]
    text = "<0x41>" + "".join(special)
    ids = ours.encode_prompt(Prompt.plain(text))
    assert not any(map(ours.is_special, ids)) and ours.decode(ids).decode() == text
    assert sum(map(ours.is_special, ours.encode(text))) == len(special)


def test_a_boards_echo_restores_the_text():
    text = " Hi  北京 🙃"
    with Board.simulate(bundles.of(models.tiny("tinyllama"), tokenizer_only=True)) as board:
        reply = board.generate(text, allow_echo=True)
    assert list(reply.ids) == pair("tinyllama").expected(text, add_bos=True)
    assert reply.content == f"<s>{text}"


def test_the_longest_texts():
    both, most = pair("tinyllama"), IMAGE.ZL_MAX_TEXT_BYTES
    theirs = SentencePieceProcessor(str(both.folder / "tokenizer.model"))
    for unit in ("the", " ", "北", "🙃"):
        text = unit * ((most - 1) // len(unit.encode()))
        assert both.ours.encode(text) == theirs.encode(text), unit
    with pytest.raises(Refused, match="too long"):
        both.ours.encode("a" * most)  # with the dummy prefix, one byte more


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model_type": "unigram", "hard_vocab_limit": False}, "Unigram"),
        ({"normalization_rule_name": "nmt_nfkc"}, "nmt_nfkc"),
        ({"treat_whitespace_as_suffix": True}, "treat_whitespace_as_suffix"),
    ],
)
def test_another_kind_of_model_is_refused_by_name(tmp_path, options, words):
    with pytest.raises(ZynqlmError, match=words):
        from_model(tmp_path, vocabularies.train_sentencepiece(**options))


def test_a_damaged_model_is_refused_by_name(tmp_path):
    model = (pair("tinyllama").folder / "tokenizer.model").read_bytes()
    for cut in range(0, len(model), 397):
        with pytest.raises(ZynqlmError, match="not a whole SentencePiece model"):
            from_model(tmp_path, model[:cut])
    with pytest.raises(ZynqlmError, match="Git LFS"):
        from_model(tmp_path, b"version https://git-lfs.github.com/spec/v1")


def test_the_pinned_image_of_version_2():
    metadata = {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": ["<unk>", "<s>", "</s>", "<0x21>", *"▁aé", "▁a", "aé", "<b>"],
        "tokenizer.ggml.token_type": [2, 3, 3, 6, 1, 1, 1, 1, 1, 4],
        "tokenizer.ggml.scores": [0.0] * 7 + [-2.0, -1.0, 0.0],
        "tokenizer.zynqlm.rstrip_token_ids": [9],
    }
    image = PINNED.read_bytes()
    assert build_image(metadata) == image
    assert TokenizerImage(image).header.header.version == 2
    ids = FirmwareTokenizer(image).encode("aé a!??<b>  a</s>", add_bos=True)
    assert ids == [1, 4, 8, 7, 3, 0, 9, 7, 2]
