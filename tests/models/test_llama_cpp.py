"""The converter against llama.cpp: the same types, as small an error, and files that it runs."""

import pytest
from tokenizers import Tokenizer

from support import llama_cpp, models
from support.llama_cpp import assert_same_distribution
from support.prose import PROSE
from support.weight_errors import rms_errors
from zynqlm_tools.convert import convert
from zynqlm_tools.convert.recipes import RECIPES
from zynqlm_tools.gguf_file import GgufFile

QUANTIZED = [recipe for recipe in RECIPES if recipe != "F16"]


def types(path):
    return {name: (t.type.name, t.shape) for name, t in GgufFile(path).tensors.items()}


def assert_as_good(exact, ours, theirs):
    assert types(ours) == types(theirs)
    our_errors, their_errors = rms_errors(exact, ours), rms_errors(exact, theirs)
    assert their_errors
    for name, error in their_errors.items():
        assert our_errors[name] <= 1.05 * error, name


@pytest.mark.parametrize("recipe", QUANTIZED)
@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("llama3", {"tied": False}),
        ("qwen3", {}),
        ("lfm2", {"layers": 16, "width": 64, "heads": 2, "hidden": 32}),
        ("qwen35-grouped", {"hidden": 256}),
        ("phi4", {"hidden": 256}),
        ("gpt2", {"layers": 9, "hidden": 256}),
        ("qwen2", {"layers": 17, "width": 96, "heads": 3, "hidden": 256}),  # not whole K blocks
        ("llama", {"layers": 80, "width": 64, "heads": 2, "hidden": 32, "tied": False}),
    ],
    ids=str,
)
def test_types_and_errors_match_llama_quantize(family, options, recipe, tmp_path):
    folder = models.tiny_hf(family, **options)
    exact = models.tiny(family, "F32", **options)
    ours = convert(folder, tmp_path / "ours.gguf", recipe).path
    theirs = models.llama_quantize(exact, tmp_path / "theirs.gguf", recipe)
    assert_as_good(exact, ours, theirs)
    key = "general.file_type"
    assert GgufFile(ours).metadata[key] == GgufFile(theirs).metadata[key]


def test_rows_that_no_block_divides_stay_f16(tmp_path):
    folder, exact = models.tiny_hf(hidden=48), models.tiny(type="F32", hidden=48)
    ours = types(convert(folder, tmp_path / "ours.gguf").path)
    assert ours["blk.0.ffn_down.weight"] == ("F16", (256, 48))
    assert ours == types(models.llama_quantize(exact, tmp_path / "theirs.gguf", "Q4_K_M"))


@pytest.mark.real
def test_smollm2_matches_llama_quantize():
    assert_as_good(models.real("smol", "F16"), models.real("smol"), models.llama_quantized("smol"))


@pytest.mark.parametrize(
    ("family", "options"),
    [
        *((family, {}) for family in (*models.FAMILIES, "granite", *models.HYBRIDS)),
        *((family, {}) for family in ("gemma2", "phi3", "phi4")),
        ("phi4", {"config": {"original_max_position_embeddings": llama_cpp.CONTEXT - 1}}),
        ("smollm3", {"layers": 4, "config": {"no_rope_layer_interval": 4}}),
        ("gemma3", {"layers": 6, "heads": 2, "config": {"sliding_window_pattern": 6}}),
        ("llama", {"tied": False, "config": {"attention_bias": True, "mlp_bias": True}}),
        ("llama", {"config": {"rope_scaling": {"rope_type": "linear", "factor": 4.0}}}),
    ],
    ids=str,
)
def test_llama_cpp_runs_our_file_as_the_golden_does(family, options):
    gguf = models.tiny(family, "F32", **options)
    tokenizer = Tokenizer.from_file(str(models.tiny_hf(family, **options) / "tokenizer.json"))
    text = PROSE[:200] + " 北京 12345 🙂\n\n  x"
    ids = tokenizer.encode(text).ids
    with llama_cpp.serve(gguf) as server:
        assert server.tokenize(text) == ids
        # llama.cpp takes GELU from a table of f16.
        assert_same_distribution(
            server, gguf, ids, 1e-2 if family in ("gpt2", "gemma2", "gemma3") else 1e-3
        )


@pytest.mark.parametrize("name", models.SHAPES)
def test_llama_cpp_runs_a_real_shape_as_the_golden_does(name):
    gguf = models.shaped_f16(name, layers=1, few_tokens=True)
    with llama_cpp.serve(gguf) as server:
        # llama.cpp rounds activations to f16 before an F16 matrix.
        assert_same_distribution(server, gguf, server.tokenize(PROSE[:40]), 2e-2)
