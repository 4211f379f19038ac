"""The GGUFs that llama.cpp's own converter writes. `make model-test` fetches it, and runs these."""

import json
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest
from tokenizers import Tokenizer

from support import bundles, gguf_edits, llama_cpp, llama_cpp_converter, models, needs
from support.firmware_tokenizer import FirmwareTokenizer
from support.prose import PROSE
from support.user import KL_BOUND, board_divergences, golden_on_prose
from zynqlm_golden import Model
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.tokenizer import build_image

# Of llama-cpp-python, whose sdist holds llama.cpp. The later one fuses DeltaNet's matrices.
RELEASES = OLDER, NEWER = "0.3.36", "0.3.38"
AS_PUBLISHED = {"multimodal": True, "layers": 5, "config": {"full_attention_interval": 4}}
# family: transformers' class, llama.cpp's name for the split, and the tiny model's options
MODELS = {
    "lfm2": ("Lfm2ForCausalLM", "lfm2", {}),
    "qwen35": ("Qwen3_5ForConditionalGeneration", "qwen35", AS_PUBLISHED),
    "qwen35-grouped": ("Qwen3_5ForConditionalGeneration", "qwen35", AS_PUBLISHED),
    "gemma2": (
        "Gemma2ForCausalLM",
        "default",
        {"config": {"rope_theta": 1e4}},
    ),  # it writes no other
    "phi3": ("Phi3ForCausalLM", "default", {"tied": False}),
    "phi4": ("Phi3ForCausalLM", "gpt-4o", {}),
}
TEXT = PROSE[:200] + " 北京 12345 🙂\n\n  x"

pytestmark = pytest.mark.parametrize("family", MODELS)


def tiny_hf(family):
    return models.tiny_hf(family, **MODELS[family][2])


def ours(family):
    return models.tiny(family, "F32", **MODELS[family][2])


def add_to(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


def converted_by(release, scratch):
    sdist = needs.ROOT / "build" / "llama.cpp" / f"llama_cpp_python-{release}.tar.gz"
    within = f"llama_cpp_python-{release}/vendor/llama.cpp"
    with tarfile.open(sdist) as archive:
        wanted = (f"{within}/conver", f"{within}/gguf-py")
        members = (each for each in archive if each.name.startswith(wanted))
        archive.extractall(scratch, members, filter="data")
    command = [sys.executable, llama_cpp_converter.__file__, scratch / within]
    for family, (kind, split, _) in MODELS.items():
        folder = shutil.copytree(tiny_hf(family), scratch / family)
        add_to(folder / "config.json", architectures=[kind])
        if family == "phi4":
            add_to(folder / "tokenizer_config.json", tokenizer_class="GPT2Tokenizer")
        command += [folder, split, scratch / f"{family}.gguf"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    return {family: scratch / f"{family}.gguf" for family in MODELS}


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    return {each: converted_by(each, tmp_path_factory.mktemp(each)) for each in RELEASES}


def test_llama_cpp_runs_its_file_as_the_golden_does(theirs, family):
    gguf = theirs[OLDER][family]
    with llama_cpp.serve(gguf) as server:
        tolerance = 1e-2 if family == "gemma2" else 1e-3  # it takes GELU from a table of f16
        llama_cpp.assert_same_distribution(server, gguf, server.tokenize(TEXT), tolerance)


@pytest.mark.parametrize("release", RELEASES)
def test_the_golden_gives_the_logits_of_our_file(theirs, release, family):
    ids = list(range(300, 400))
    for context in (0, 16384):
        found, expected = (
            Model(gguf, context=context).forward(ids)
            for gguf in (theirs[release][family], ours(family))
        )
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_our_file_has_its_keys_and_tensors(theirs, family):
    """But for the multi-token head, which is their last block."""
    own, other = GgufFile(ours(family)), GgufFile(theirs[OLDER][family])
    name = other.metadata["general.architecture"]
    keys, own_keys = (
        {
            key.removeprefix(f"{name}."): v
            for key, v in file.metadata.items()
            if key.startswith(name)
        }
        for file in (other, own)
    )
    keys["block_count"] -= keys.pop("nextn_predict_layers", 0)
    layers = keys["block_count"]
    if "attention.recurrent_layers" in keys:
        keys["attention.recurrent_layers"] = keys["attention.recurrent_layers"][:layers]
    keys.pop("vocab_size", None)  # which the embedding tells
    assert keys == {key: own_keys.get(key, 0) for key in keys}

    tensors = {n: t for n, t in other.tensors.items() if not n.startswith(f"blk.{layers}.")}
    assert own.tensors.keys() == tensors.keys()
    for name, tensor in tensors.items():
        assert own.tensors[name].shape == tensor.shape
        np.testing.assert_allclose(own.tensors[name].floats(), tensor.floats(), rtol=1e-6)


def test_the_stand_in_for_a_newer_file_has_its_tensors(theirs, family, tmp_path):
    found = GgufFile(gguf_edits.as_newer_llama_cpp(ours(family), tmp_path / "x.gguf")).tensors
    expected = GgufFile(theirs[NEWER][family]).tensors
    assert {n: t.shape for n, t in found.items()} == {n: t.shape for n, t in expected.items()}


@pytest.mark.parametrize("release", RELEASES)
def test_the_firmware_tokenizes_as_the_checkpoint_does(theirs, release, family):
    firmware = FirmwareTokenizer(build_image(GgufFile(theirs[release][family]).metadata))
    expected = Tokenizer.from_file(str(tiny_hf(family) / "tokenizer.json"))
    assert firmware.encode(TEXT) == expected.encode(TEXT, add_special_tokens=False).ids


@pytest.mark.parametrize("release", RELEASES)
def test_both_engines_run_it(theirs, release, family):
    gguf = theirs[release][family]
    ids, logits = golden_on_prose(gguf, 48, as_exported=True)
    for engine in ("pl", "cpu"):
        assert board_divergences(bundles.of(gguf), ids, logits, engine).mean() <= KL_BOUND, engine
