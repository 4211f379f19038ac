"""`zynqlm golden`: text goes in as transformers would send it, and bad input is explained."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from tokenizers import Tokenizer

from support import models
from zynqlm.cli import main
from zynqlm.reference.golden import Reference, golden
from zynqlm_golden import Model
from zynqlm_tools.gguf_file import GgufFile

TEXT = "It's 12345 café,  北京 🙂\n\n the <think> ferry"


@pytest.fixture
def run(tmp_path):
    def invoke(gguf, *arguments, **options):
        arguments = ["golden", str(gguf), "-o", str(tmp_path / "out.npz"), *arguments]
        return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)

    return invoke


def ids_of(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["ids"]


def hf_tokenizer(family):
    return Tokenizer.from_file(str(models.tiny_hf(family) / "tokenizer.json"))


def test_file_holds_every_stage(run, tmp_path):
    gguf = models.tiny("qwen3", "Q4_K_M")
    assert run(gguf, "--ids", "5, 6,7").exit_code == 0
    expected = Model(gguf).run([5, 6, 7])
    with np.load(tmp_path / "out.npz") as saved:
        assert list(saved) == list(expected)
        assert all(np.array_equal(saved[name], expected[name]) for name in expected)
    run(gguf, "--ids", "5", "--logits-only")
    with np.load(tmp_path / "out.npz") as saved:
        assert list(saved) == ["ids", "logits"]


def test_the_context_chooses_long_rope_s_factors(run, tmp_path):
    gguf, found = models.tiny("phi4"), []
    for context in (2048, 2049):  # its original one, and one more
        assert run(gguf, "--ids", "5,6,7", "--context", str(context)).exit_code == 0
        with np.load(tmp_path / "out.npz") as saved:
            found.append(saved["logits"])
        assert np.array_equal(found[-1], Model(gguf, context=context).forward([5, 6, 7]))
    assert not np.allclose(*found, atol=0.01)


@pytest.mark.parametrize("family", models.FAMILIES)
def test_raw_text_equals_tokenizers(run, family):
    text = TEXT + "<|endoftext|><|eot_id|>x"
    result = run(models.tiny(family), "-", "--raw", "--json", input=text.encode())
    assert ids_of(result) == hf_tokenizer(family).encode(text).ids


@pytest.mark.parametrize("family", ["llama", "qwen3", "llama3"])
def test_text_is_a_turn_in_the_template(run, family):
    from transformers import PreTrainedTokenizerFast

    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": TEXT}]
    expected = PreTrainedTokenizerFast.from_pretrained(models.tiny_hf(family)).apply_chat_template(
        messages, add_generation_prompt=True, enable_thinking=False, return_dict=False
    )
    result = run(models.tiny(family), TEXT, "--system", "Be brief.", "--no-think", "--json")
    assert ids_of(result) == expected


def test_a_special_token_that_the_user_types_stays_text(run):
    ids = ids_of(run(models.tiny("llama"), "a<|im_end|>b", "--json"))
    tokenizer = hf_tokenizer("llama")
    assert ids.count(tokenizer.token_to_id("<|im_end|>")) == 1
    assert "a<|im_end|>b" in tokenizer.decode(ids)


def test_qwen3s_own_template_gives_21_tokens():
    question = [{"role": "user", "content": "What is 2 + 3? Answer in one sentence."}]
    ids = Reference(models.shaped("qwen3-0.6b", layers=1)).ids_of(question, think=True)
    assert len(ids) == 21
    assert ids[:4] + ids[-5:] == [151644, 872, 198, 3838, 151645, 198, 151644, 77091, 198]


def test_as_exported_equals_the_q8_0_file():
    rounded = golden(models.tiny(type="F32"), [1, 2, 3], as_exported=True)
    assert np.array_equal(rounded["logits"], golden(models.tiny(type="Q8_0"), [1, 2, 3])["logits"])


def test_a_model_beyond_the_kernels_limits_still_has_a_golden():
    gguf = models.tiny(type="F32", head_size=256)
    assert golden(gguf, [1])["layer.0.q"].shape == (1, 1024)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 2, "either TEXT or --ids"),
        (["hi", "--ids", "1"], 2, "either TEXT or --ids"),
        (["--ids", "1,x"], 2, "1,2,3"),
        (["--ids", "1", "--system", "s"], 2, "--ids skips"),
        (["--ids", "1,641"], 1, "from 0 to 640"),
        (["--ids", "-1"], 1, "from 0 to 640"),
        (["--ids", ",".join("1" * 513)], 1, "513 tokens"),
        ([""], 1, "no tokens"),
        (["hi", "--system", "s"], 1, "no chat template"),
    ],
)
def test_bad_prompt_is_explained(run, tmp_path, arguments, status, words):
    result = run(models.tiny("gpt2"), *arguments)
    assert result.exit_code == status
    assert words in result.stderr
    assert not list(tmp_path.iterdir())


def test_damaged_file_is_explained(run, tmp_path):
    data, gguf = models.tiny().read_bytes(), tmp_path / "model.gguf"
    gguf.write_bytes(data[:-1000])
    assert "truncated" in run(gguf, "hi").stderr

    row = GgufFile(models.tiny()).tensors["blk.1.ffn_up.weight"].read(0, 1).tobytes()
    gguf.write_bytes(data.replace(row, np.float16("nan").tobytes() + row[2:]))
    assert "blk.1.ffn_up.weight" in run(gguf, "hi").stderr
    assert list(tmp_path.iterdir()) == [gguf]


def test_the_model_is_never_overwritten(run, tmp_path):
    gguf = shutil.copy(models.tiny(), tmp_path / "out.npz")
    assert "is not an .npz" in run(gguf, "hi").stderr
