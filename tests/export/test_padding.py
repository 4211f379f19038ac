"""Shapes that aren't whole blocks are padded, and a board gives the unpadded model's logits."""

import gguf
import numpy as np
import pytest
from click.testing import CliRunner

from support import bundles, models
from support.distributions import divergences
from support.gguf_edits import edited
from support.verifying import ENGINES, assert_verifies
from zynqlm.cli import main
from zynqlm_golden import Model
from zynqlm_tools.export.padding import Padding
from zynqlm_tools.export.settings import read_settings
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.inspection import inspect

BIASES = {"config": {"attention_bias": True, "mlp_bias": True}}
# family, options, and the padded width, MLP width and head size
CASES = {
    "llama2.c's smallest": ("llama", {"width": 64, "heads": 8, "hidden": 172}, (64, 192, 8)),
    "everything": ("llama3", {"width": 60, "heads": 6, "hidden": 50} | BIASES, (64, 64, 16)),
    "halves": ("qwen2", {"width": 160, "heads": 8, "hidden": 64}, (160, 64, 24)),
    "head norms": ("gemma3", {"width": 48, "head_size": 12, "hidden": 40}, (64, 64, 16)),
    "fused": ("gpt2", {"width": 160, "heads": 8, "hidden": 100}, (160, 128, 24)),
    "convolutions": ("lfm2", {"width": 48, "head_size": 12, "hidden": 40}, (64, 64, 16)),
    "a part turns": (
        "phi4",
        {"width": 48, "heads": 2, "head_size": 24, "hidden": 40},
        (64, 64, 32),
    ),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("case", CASES)
def test_a_board_follows_the_unpadded_golden(case, engine):
    family, options, padded = CASES[case]
    path = models.tiny(family, "Q4_K_M", **options)
    shape = inspect(bundles.of(path)).model["shape"]
    assert (shape["width"], shape["hidden"], shape["head_size"]) == padded
    assert_verifies(path, engine)


def test_the_selftest_of_a_padded_model_passes(tmp_path):
    family, options, _ = CASES["everything"]
    for arguments in (
        ["export", models.tiny(family, "Q4_K_M", **options), "-o", tmp_path],
        ["selftest", "--sim", tmp_path, "--engine", "cpu"],
    ):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output


def test_the_zeros_change_no_logit(tmp_path):
    """The padded tensors as a GGUF of their own, before anything is rounded."""
    source = models.tiny("granite", "F32", width=60, heads=6, head_size=16, hidden=50, **BIASES)
    file = GgufFile(source)
    padding = Padding(read_settings(file.metadata, file.tensors, []))
    tensors = {name: padding.tensor(tensor).floats() for name, tensor in file.tensors.items()}
    keys = {"embedding_length": 64, "attention.layer_norm_rms_epsilon": padding.settings.epsilon}
    keys = {f"granite.{key}": value for key, value in keys.items()}
    padded = edited(source, tmp_path / "x.gguf", keys, tensors)
    assert tensors["blk.0.ffn_down.weight"].shape == (64, 64)
    before, after = (Model(path).run(range(30))["logits"] for path in (source, padded))
    assert divergences(before, after).max() < 1e-10


def test_added_rows_keep_a_matrix_in_its_type():
    path = models.tiny("llama", "Q4_K_M", **CASES["llama2.c's smallest"][1])
    file = GgufFile(path)
    up = file.tensors["blk.0.ffn_up.weight"]
    padded = Padding(read_settings(file.metadata, file.tensors, [])).tensor(up)
    assert padded.type == gguf.GGMLQuantizationType.Q5_0
    assert np.array_equal(padded.read(0, 172), up.read())
    assert not padded.floats()[172:].any()
    assert "pad the MLP's width from 172 to 192" in str(inspect(path).notices)


@pytest.mark.parametrize(
    ("family", "options", "words"),
    [
        ("gpt2", {"width": 48}, "layer norm's mean"),
        ("qwen3", {"width": 48, "head_size": 16}, "one epsilon"),
    ],
)
def test_what_zeros_would_change_is_refused(family, options, words):
    (reason,) = inspect(models.tiny(family, "F16", layers=1, hidden=32, **options)).obstacles
    assert words in reason
