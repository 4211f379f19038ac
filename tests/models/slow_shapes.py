"""The golden on each large shape, with one layer of each kind: `make model-test`."""

import pytest

from support import checkpoints, llama_cpp, models
from support.distributions import divergences
from support.prose import PROSE
from support.transformers_stages import load, logits_of
from zynqlm_golden import Model
from zynqlm_tools.convert import convert


@pytest.mark.parametrize("name", models.LARGE_SHAPES)
def test_a_large_shape_equals_transformers_and_llama_cpp(name, tmp_path):
    (folder := tmp_path / name).mkdir()
    layers = 2 if name == "gemma2-2b" else 1  # one with a window, and one without
    config = checkpoints.write_shaped_settings(folder, name, layers, few_tokens=True)
    checkpoints.write_weights(folder, config, dtype="float16")
    gguf, ids = convert(folder, tmp_path / "model.gguf", "F16").path, list(range(300, 324))
    assert divergences(logits_of(load(folder), ids), Model(gguf).forward(ids)).mean() < 1e-8
    with llama_cpp.serve(gguf) as server:
        # llama.cpp rounds activations to f16 before an F16 matrix.
        llama_cpp.assert_same_distribution(server, gguf, server.tokenize(PROSE[:40]), 2e-2)
    for large in (gguf, folder / "model.safetensors"):
        large.unlink()
