"""Folders as people have them: each converts to the same file, or is refused by name."""

import itertools
import json
import resource
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from gguf import TokenType
from safetensors.numpy import load_file, save_file
from tokenizers import Regex
from tokenizers.pre_tokenizers import Split

import zynqlm
from support import gguf_edits, models
from zynqlm.cli import main
from zynqlm.cli.commands import convert as command
from zynqlm_tools.convert import convert, loaded_tokenizer, recipes, source, splits
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.tokenizer.patterns import PATTERNS

UP = "model.layers.0.mlp.up_proj.weight"
EMBEDDING = "model.embed_tokens.weight"


class Folder:
    """A copy of a tiny model to change."""

    def __init__(self, parent, family):
        self.path = shutil.copytree(models.tiny_hf(family), parent / "模型 one")
        self.weights = self.path / "model.safetensors"
        self.output = parent / "out.gguf"

    def edit(self, name, change):
        content = json.loads((self.path / name).read_text())
        change(content)
        (self.path / name).write_text(json.dumps(content))

    def set(self, name, **values):
        self.edit(name, lambda content: content.update(values))

    def edit_weights(self, change):
        tensors = load_file(self.weights)
        change(tensors)
        save_file(tensors, self.weights)

    def convert(self):
        return convert(self.path, self.output, "Q8_0").path

    def metadata(self):
        return GgufFile(self.convert()).metadata

    def refusal(self):
        with pytest.raises(ZynqlmError) as caught:
            self.convert()
        assert list(self.path.parent.iterdir()) == [self.path]
        return str(caught.value)


@pytest.fixture
def folder(tmp_path, request):
    return Folder(tmp_path, getattr(request, "param", "llama"))


def family(*names):
    return pytest.mark.parametrize("folder", names, indirect=True)


def test_shards_give_the_same_bytes(folder):
    whole = folder.convert().read_bytes()
    tensors = load_file(folder.weights)
    folder.weights.unlink()
    where = {name: f"part-{index % 3}.safetensors" for index, name in enumerate(tensors)}
    for part in set(where.values()):
        save_file({n: t for n, t in tensors.items() if where[n] == part}, folder.path / part)
    (folder.path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": where}))
    assert folder.convert().read_bytes() == whole

    folder.output.unlink()
    (folder.path / "part-1.safetensors").unlink()
    assert "lacks part-1.safetensors" in folder.refusal()


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_equals_its_float32(folder, dtype):
    import torch
    from safetensors import torch as torch_files

    halves = {
        n: t.to(getattr(torch, dtype)) for n, t in torch_files.load_file(folder.weights).items()
    }
    torch_files.save_file({name: half.float() for name, half in halves.items()}, folder.weights)
    expected = folder.convert().read_bytes()
    torch_files.save_file(halves, folder.weights)
    assert folder.convert().read_bytes() == expected


@family(*models.EVERY_FAMILY)
def test_a_folder_saved_again_by_transformers_gives_the_same_model(folder):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    before = GgufFile(folder.convert())
    again = folder.path.parent / "again" / folder.path.name
    AutoModelForCausalLM.from_pretrained(folder.path).save_pretrained(again, max_shard_size="1MB")
    AutoTokenizer.from_pretrained(folder.path).save_pretrained(again)
    after = GgufFile(convert(again, again / "out.gguf", "Q8_0").path)
    assert before.metadata.items() <= after.metadata.items()
    assert list(before.tensors) == list(after.tensors)
    for name, tensor in before.tensors.items():
        assert np.array_equal(tensor.floats(), after.tensors[name].floats()), name


@pytest.mark.parametrize("tied_in", ["text_config", "the outer config"])
def test_a_multimodal_checkpoint_gives_its_text_model(tied_in, tmp_path):
    """As Qwen3.5 is published, only its text_config has the stop token."""
    path = shutil.copytree(models.tiny_hf("qwen35", multimodal=True), tmp_path / "model")
    config = json.loads((path / "config.json").read_text())
    del (config if tied_in == "text_config" else config["text_config"])["tie_word_embeddings"]
    config["text_config"]["eos_token_id"] = 300
    (path / "config.json").write_text(json.dumps(config))
    (path / "generation_config.json").unlink()

    result = convert(path, tmp_path / "out.gguf", "Q8_0")
    assert [notice.partition(" is left out")[0] for notice in result.notices] == [
        "the vision encoder",
        "the multi-token head",
    ]
    found, expected = GgufFile(result.path), GgufFile(models.tiny("qwen35"))
    assert found.metadata["tokenizer.ggml.eot_token_id"] == 300
    assert list(found.tensors) == list(expected.tensors)
    for name, tensor in expected.tensors.items():
        assert np.array_equal(found.tensors[name].floats(), tensor.floats()), name


def test_a_fine_tune_whose_names_were_nested_in_saving_gives_the_same_bytes(tmp_path):
    path = shutil.copytree(models.tiny_hf("qwen35", multimodal=True), tmp_path / "model")
    expected = convert(path, tmp_path / "plain.gguf", "Q8_0").path.read_bytes()
    nested = {
        name.replace(".language_model", 3 * ".language_model").replace(
            ".visual", ".language_model.visual"
        ): tensor
        for name, tensor in load_file(path / "model.safetensors").items()
    }
    save_file(nested, path / "model.safetensors")
    assert convert(path, tmp_path / "nested.gguf", "Q8_0").path.read_bytes() == expected


def test_a_gguf_s_multi_token_head_is_left_out(tmp_path):
    exact = gguf_edits.as_newer_llama_cpp(models.tiny("qwen35", "F16"), tmp_path / "exact.gguf")
    result = convert(exact, tmp_path / "out.gguf", "Q8_0")
    assert "multi-token head is left out" in result.notices[0]
    found, expected = GgufFile(result.path), GgufFile(models.tiny("qwen35"))
    assert {key: v for key, v in found.metadata.items() if key.startswith("qwen35.")} == {
        key: v for key, v in expected.metadata.items() if key.startswith("qwen35.")
    }
    assert not [name for name in found.tensors if name.startswith("blk.4.")]


@family("llama", "gpt2", "qwen35-grouped")
def test_reading_in_small_pieces_gives_the_same_bytes(folder, monkeypatch):
    whole = folder.convert().read_bytes()
    monkeypatch.setattr(source, "_WEIGHTS_AT_ONCE", 1800)
    assert folder.convert().read_bytes() == whole


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.update({"lm_head.weight": t[EMBEDDING].copy()}),
        lambda t: t.update({"lm_head.weight": t.pop(EMBEDDING)}),
        lambda t: t.update({"model.layers.0.self_attn.rotary_emb.inv_freq": np.ones(32, "f4")}),
    ],
    ids=["tied, saved twice", "tied, saved as the head", "an old buffer"],
)
def test_other_ways_to_save_give_the_same_bytes(folder, change):
    expected = folder.convert().read_bytes()
    folder.edit_weights(change)
    assert folder.convert().read_bytes() == expected


def test_a_head_that_differs_is_kept_though_the_config_ties_it(folder):
    folder.edit_weights(lambda t: t.update({"lm_head.weight": -t[EMBEDDING]}))
    tensors = GgufFile(folder.convert()).tensors
    assert np.array_equal(tensors["output.weight"].floats(), -tensors["token_embd.weight"].floats())


@pytest.mark.parametrize(
    ("folder", "split", "bos"),
    [
        ("llama", "smollm", False),
        ("minimind", "gpt-2", False),
        ("gpt2", "gpt-2", False),
        ("qwen3", "qwen2", False),
        ("llama3", "llama-bpe", True),
        ("granite", "dbrx", False),
    ],
    indirect=["folder"],
)
def test_split_is_recognised_from_the_structure(folder, split, bos):
    metadata = folder.metadata()
    assert metadata["tokenizer.ggml.pre"] == split
    assert metadata["tokenizer.ggml.add_bos_token"] is bos
    assert "tokenizer.zynqlm.nfc" not in metadata


@family("lfm2")
def test_the_spelling_of_lfm2_5s_larger_vocabulary_is_the_same_split(folder):
    theirs = (
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
        r"|\s*[\r\n]|\s+(?!\S)|\s"
    )
    expected, change = folder.convert().read_bytes(), {"pattern": {"Regex": theirs}}
    folder.edit("tokenizer.json", lambda t: t["pre_tokenizer"]["pretokenizers"][0].update(change))
    assert folder.convert().read_bytes() == expected

    usual, own = (Split(Regex(each), "isolated") for each in (*PATTERNS["llama-bpe"], theirs))
    for text in map("".join, itertools.product(" \t\r\n'Sſl1!", repeat=4)):
        assert own.pre_tokenize_str(text) == usual.pre_tokenize_str(text)


@family("granite")
@pytest.mark.parametrize("change", [{"invert": False}, {"pattern": {"Regex": r"\p{N}"}}])
def test_a_split_that_removes_text_is_refused(folder, change):
    folder.edit("tokenizer.json", lambda t: t["pre_tokenizer"]["pretokenizers"][0].update(change))
    assert 'it has the step {"type": "Split"' in folder.refusal()


@pytest.mark.parametrize(
    ("folder", "normalizer"), [("minimind", {"type": "NFC"}), ("qwen2", None)], indirect=["folder"]
)
def test_an_unusual_choice_of_nfc_is_recorded(folder, normalizer):
    folder.set("tokenizer.json", normalizer=normalizer)
    assert folder.metadata()["tokenizer.zynqlm.nfc"] is bool(normalizer)


@family("qwen3")
def test_token_types_stops_and_sampling_defaults(folder):
    metadata = folder.metadata()
    tokens = metadata["tokenizer.ggml.tokens"]
    kinds = dict(zip(tokens, metadata["tokenizer.ggml.token_type"], strict=True))
    assert kinds["a"] == TokenType.NORMAL
    assert kinds["<|im_end|>"] == TokenType.CONTROL
    assert kinds["<think>"] == TokenType.USER_DEFINED
    assert kinds["[PAD665]"] == TokenType.UNUSED
    stops = [tokens[metadata[f"tokenizer.ggml.{role}_token_id"]] for role in ("eos", "eot")]
    assert stops == ["<|im_end|>", "<|endoftext|>"]
    sampling = [metadata[f"general.sampling.{key}"] for key in ("temp", "top_k", "top_p")]
    assert sampling == pytest.approx([0.6, 20, 0.95])


def test_a_vocabulary_of_bytes_needs_no_merges(folder):
    folder.edit("tokenizer.json", lambda tokenizer: tokenizer["model"].update(merges=[]))
    assert "no merges" in folder.refusal()
    vocabulary = json.loads((folder.path / "tokenizer.json").read_text())["model"]["vocab"]
    only_bytes = {token: id_ for token, id_ in vocabulary.items() if id_ < 3 + 256}
    folder.edit("tokenizer.json", lambda tokenizer: tokenizer["model"].update(vocab=only_bytes))
    assert "tokenizer.ggml.merges" not in folder.metadata()


def test_more_than_three_stops_are_all_kept(folder):
    folder.set("generation_config.json", eos_token_id=[0, 1, 2, 7], do_sample=False, temperature=1)
    metadata = folder.metadata()
    assert metadata["tokenizer.ggml.eos_token_ids"] == [2, 0, 1, 7]
    assert metadata["general.sampling.temp"] == 0


@family("gpt2")
def test_vocab_json_and_merges_txt_stand_in_for_tokenizer_json(folder):
    folder.set("tokenizer_config.json", tokenizer_class="GPT2Tokenizer")
    expected = folder.convert().read_bytes()
    tokenizer = json.loads((folder.path / "tokenizer.json").read_text())
    (folder.path / "tokenizer.json").unlink()
    vocabulary = tokenizer["model"]["vocab"] | {"<|endoftext|>": 640}
    (folder.path / "vocab.json").write_text(json.dumps(vocabulary))
    merges = "".join(f"{left} {right}\r\n" for left, right in tokenizer["model"]["merges"])
    (folder.path / "merges.txt").write_text(f"#version: 0.2\r\n{merges}")
    assert folder.convert().read_bytes() == expected


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"model_type": "mamba"}, ["'mamba'", "llama, mistral, qwen2, qwen3, gpt2"]),
        ({"rope_scaling": {"type": "yarn", "factor": 4}}, ["'yarn'", "none, linear, llama3"]),
        ({"rope_parameters": {"rope_type": "dynamic"}}, ["'dynamic'"]),
        ({"partial_rotary_factor": 0.5}, ["partial_rotary_factor"]),
        ({"hidden_act": "relu"}, ["'relu'", "'silu'"]),
        ({"quantization_config": {"bits": 4}}, ["already quantized"]),
        ({"hidden_size": None}, ["hidden_size = null"]),
        ({"num_hidden_layers": 10**12}, ["num_hidden_layers", "512"]),
        ({"num_attention_heads": "4"}, ["num_attention_heads"]),
        ({"num_key_value_heads": 3}, ["4 heads", "3 KV heads"]),
        ({"rms_norm_eps": float("nan")}, ["rms_norm_eps"]),
        ({"num_hidden_layers": 3}, ["layers.2.input_layernorm.weight is missing", "6 more"]),
        ({"num_hidden_layers": 1}, ["model.layers.1.", "has no place"]),
        ({"intermediate_size": 256}, ["[256, 512], not [256, 256]"]),
        ({"tie_word_embeddings": False}, ["lm_head.weight is missing"]),
    ],
    ids=str,
)
def test_config_is_refused_by_name(folder, values, words):
    folder.set("config.json", **values)
    message = folder.refusal()
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t["model"].update(type="Unigram"), "Unigram"),
        (lambda t: t.update(pre_tokenizer={"type": "Metaspace"}), "SentencePiece"),
        (lambda t: t.update(normalizer={"type": "Lowercase"}), "Lowercase"),
        (
            lambda t: t["pre_tokenizer"]["pretokenizers"][0].update(type="Punctuation"),
            "Punctuation",
        ),
        (lambda t: t["pre_tokenizer"]["pretokenizers"][1].update(add_prefix_space=True), "a space"),
    ],
)
def test_tokenizer_is_refused_by_name(folder, change, words):
    folder.edit("tokenizer.json", change)
    message = folder.refusal()
    assert words in message
    assert "gpt-2, smollm, qwen2, llama-bpe" in message


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("model.safetensors", lambda data: data[:-1], "truncated"),
        ("model.safetensors", lambda data: b"", "not a safetensors file"),
        ("model.safetensors", lambda data: b"\xff" * 8 + data[8:], "not a safetensors file"),
        ("model.safetensors", lambda data: data.replace(b"shape", b"shapo"), "damaged"),
        ("model.safetensors", lambda data: data.replace(b'"F32"', b'"I32"'), "stored as I32"),
        ("model.safetensors", lambda data: b"version https://git-lfs.github.com/spec/v1", "LFS"),
        ("model.safetensors", None, "no .safetensors file"),
        ("config.json", lambda data: b"<!DOCTYPE html><title>502</title>", "HTML"),
        ("config.json", lambda data: data[:-5], "not valid JSON"),
        ("config.json", lambda data: b"[]", "JSON object"),
        ("config.json", None, "no config.json"),
        ("tokenizer.json", lambda data: b"\xff" + data, "not valid UTF-8"),
        ("tokenizer.json", lambda data: data.replace(b'"vocab"', b'"words"'), "malformed"),
        ("tokenizer.json", lambda data: data.replace(b": 639", b": 700"), "640 rows"),
        ("tokenizer.json", lambda data: data.replace(b'"!":', b'"\\ud800":'), "malformed"),
        ("tokenizer.json", None, "no tokenizer.json"),
        ("generation_config.json", lambda data: b'{"top_k": 1e99}', "top_k"),
    ],
)
def test_damaged_file_is_refused_by_name(folder, name, damage, words):
    path = folder.path / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert words in folder.refusal()


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e6])
def test_a_weight_that_no_block_holds_is_refused(folder, value):
    folder.edit_weights(lambda tensors: tensors[UP].put(1000, value))
    assert UP in folder.refusal()


@pytest.mark.parametrize(
    ("name", "values", "word"),
    [
        ("config.json", {"auto_map": {"AutoModel": "own.Own"}, "scale_emb": 2}, "auto_map"),
        ("config.json", {"rope_scaling": {"type": "yarn", "factor": 4}}, "scaling"),
        ("generation_config.json", {"num_beams": 4}, "num_beams"),
        ("tokenizer_config.json", {"split_special_tokens": True}, "split_special_tokens"),
    ],
    ids=str,
)
def test_removing_what_a_refusal_names_helps(folder, name, values, word):
    folder.set(name, **values)
    message = folder.refusal()
    assert all(part in message for part in (name, word, "remove"))
    folder.edit(name, lambda content: content.pop(next(iter(values))))
    assert folder.convert().is_file()


@pytest.mark.parametrize(
    ("rename", "words"),
    [
        (lambda name: f"_orig_mod.{name}", "torch.compile"),
        (lambda name: name.replace("up_proj.", "up_proj.lora_A.default."), "merge_and_unload"),
    ],
)
def test_weights_that_were_saved_in_a_wrapper_are_named(folder, rename, words):
    save_file({rename(name): t for name, t in load_file(folder.weights).items()}, folder.weights)
    assert words in folder.refusal()


def test_a_trainer_s_folder_is_refused_with_its_checkpoint(folder):
    with pytest.raises(ZynqlmError, match=f"such as {folder.path}"):
        convert(folder.path.parent, folder.output)


def test_the_source_is_never_the_output(folder):
    before = convert(folder.path, folder.output, "F16").path.read_bytes()
    with pytest.raises(ZynqlmError):
        convert(folder.output, folder.output, "Q8_0")
    assert folder.output.read_bytes() == before


def test_output_never_replaces_anything_but_a_gguf(folder):
    before = folder.weights.read_bytes()
    with pytest.raises(ZynqlmError, match="not a GGUF"):
        convert(folder.path, folder.weights)
    with pytest.raises(ZynqlmError, match="is a folder"):
        convert(folder.path, folder.path)
    assert folder.weights.read_bytes() == before


def run_command(folder, before_main=""):
    code = f"from zynqlm.cli import main\n{before_main}\nmain()"
    arguments = ["convert", folder.path, "-o", folder.output]
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def assert_earlier_output_is_whole(folder, result):
    assert "Traceback" not in result.stderr
    assert folder.output.read_bytes() == models.tiny().read_bytes()
    assert set(folder.path.parent.iterdir()) == {folder.path, folder.output}


@pytest.mark.parametrize("room", [1000, 300_000], ids=["in the header", "in the tensors"])
def test_full_disk_leaves_the_earlier_output(folder, room):
    shutil.copyfile(models.tiny(), folder.output)
    limit = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, ({room}, {room}))"
    # The limit would cut Python's own .pyc files short, and every later import would fail.
    result = run_command(folder, f"import sys; sys.dont_write_bytecode = True; {limit}")
    assert result.returncode == 1
    assert "no room" in result.stderr
    assert_earlier_output_is_whole(folder, result)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interruption_leaves_the_earlier_output(folder, number):
    shutil.copyfile(models.tiny(), folder.output)
    while_writing = (
        "import signal, zynqlm_tools.convert as c\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"c.quantize = lambda *_: signal.raise_signal({int(number)})"
    )
    result = run_command(folder, while_writing)
    assert result.returncode == 128 + number
    assert_earlier_output_is_whole(folder, result)


def test_command_needs_no_torch_and_shows_progress(folder):
    result = run_command(
        folder, "import sys; sys.modules['torch'] = sys.modules['transformers'] = None"
    )
    assert result.returncode == 0, result.stderr
    assert "Converting: 100%" in result.stderr
    assert result.stdout.startswith(f"{folder.output}: llama, 1.3M parameters, Q4_K_M")


def test_command_reports_json(folder):
    arguments = ["convert", str(folder.path), "-o", str(folder.output), "--type", "q6_k", "--json"]
    report = json.loads(CliRunner().invoke(main, arguments).stdout)
    assert report["tensors_by_type"] == {"Q6_K": 15, "F32": 5}
    assert report["file_bytes"] == folder.output.stat().st_size


def test_command_prints_the_notices(folder):
    folder.set("config.json", scale_emb=12)
    result = CliRunner().invoke(main, ["convert", str(folder.path), "-o", str(folder.output)])
    assert "Notice: a llama model has no use for config.json's scale_emb = 12." in result.stderr


def test_the_function_warns_of_the_notices(folder):
    folder.set("config.json", scale_emb=12)
    with pytest.warns(UserWarning, match="scale_emb = 12"):
        zynqlm.convert(folder.path, folder.output)


def test_a_vocabulary_that_we_would_read_wrongly_is_refused(folder, monkeypatch):
    monkeypatch.setattr(loaded_tokenizer, "merges_in", lambda model: splits.merges_in(model)[::-1])
    assert "in a sample text it makes" in folder.refusal()


def test_command_offers_every_recipe():
    assert command.RECIPES == recipes.RECIPES
