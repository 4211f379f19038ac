"""The golden, and with it the converter's names and row orders, against transformers."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from tokenizers import Tokenizer

from support import models, needs, shapes
from support.distributions import divergences
from support.prose import PROSE
from support.transformers_stages import load, logits_of, stages_of
from zynqlm_golden import Model
from zynqlm_tools import hub

IDS = np.random.default_rng(0).integers(640, size=150).tolist()  # more than the queries at once
SMALL = {"layers": 3, "width": 64, "hidden": 64, "head_size": 16}
KINDS = {"layer_types": ["sliding_attention", "full_attention", "sliding_attention"]}
WINDOW = {"use_sliding_window": True, "sliding_window": 9}
LINEAR = {"rope_type": "linear", "factor": 4.0}
FACTORS = {
    "short_factor": [1, 1, 2, 2, 3, 3],
    "long_factor": 6 * [9],
    "original_max_position_embeddings": 2048,
}
BY_KIND = {
    "full_attention": LINEAR | {"rope_theta": 500.0},
    "sliding_attention": {"rope_theta": 70.0},
}
VARIANTS = [
    ("llama", {"model_type": "mistral", "sliding_window": 9}),
    ("llama", {"model_type": "mistral", "sliding_window": None}),
    ("qwen2", WINDOW | {"max_window_layers": 1}),
    ("qwen2", {"sliding_window": 9, "max_window_layers": 1}),
    ("qwen3", WINDOW | KINDS),
    ("smollm3", WINDOW | {"no_rope_layers": [0, 1, 0]}),
    ("gemma3", {"rope_scaling": LINEAR, "rope_local_base_freq": 70.0}),
    ("gemma3", KINDS | {"rope_parameters": BY_KIND, "query_pre_attn_scalar": 20}),
    ("lfm2", {"layer_types": None, "full_attn_idxs": [1], "conv_L_cache": 5, "norm_eps": 0.1}),
    ("lfm2", {"block_auto_adjust_ff_dim": True, "block_ff_dim": 100, "block_multiple_of": 32}),
    ("lfm2", {"block_auto_adjust_ff_dim": True, "block_ffn_dim_multiplier": 7.5}),
    ("lfm2", {"tie_embedding": False}),
    ("qwen35", {"layer_types": ["full_attention", "linear_attention", "linear_attention"]}),
    ("qwen35", {"rope_parameters": {"partial_rotary_factor": 0.5, "rope_theta": 70.0}}),
    ("gemma2", {"attn_logit_softcapping": None, "query_pre_attn_scalar": 20}),
    (
        "gemma2",
        {"rope_scaling": LINEAR, "layer_types": 3 * ["full_attention"]},
    ),
    ("phi3", {"sliding_window": 9}),
    ("phi4", {"rope_scaling": FACTORS | {"type": "su", "factor": 3.0}}),
    ("phi4", {"rope_scaling": FACTORS | {"type": "longrope", "attention_factor": 0.7}}),
    ("phi4", {"original_max_position_embeddings": len(IDS) - 1}),
]
LAYER_STAGES = (
    *("attn_norm", "q", "k", "v", "q_rope", "k_rope", "attn_weights", "context", "attn_out"),
    *("residual", "mlp_norm", "gate", "up", "mid", "down", "output"),
)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        *((family, {}) for family in models.EVERY_FAMILY),
        ("llama", {"tied": False, "kv_heads": 4}),
        ("llama", {"heads": 6, "kv_heads": 2, "head_size": 32, "width": 96}),
        ("llama", {"config": {"attention_bias": True, "mlp_bias": True}}),
        ("llama", {"config": {"rope_scaling": {"rope_type": "linear", "factor": 4.0}}}),
        ("gpt2", {"tied": False}),
        ("qwen35-grouped", {"multimodal": True, "tied": False}),
        *((family, SMALL | {"config": config}) for family, config in VARIANTS),
    ],
    ids=str,
)
def test_every_stage_equals_transformers(family, options):
    golden = Model(models.tiny(family, "F32", **options))
    ours = golden.run(IDS)
    theirs = stages_of(load(models.tiny_hf(family, **options)), IDS)

    assert ours.pop("ids").tolist() == IDS
    assert ours.keys() == theirs.keys()
    for name, value in ours.items():
        if golden.architecture in ("llama", "smollm3", "granite") and name.endswith(
            (".q", ".k", "_rope")
        ):
            pairs = value.reshape(len(IDS), -1, golden.head_size // 2, 2)
            value = pairs.swapaxes(2, 3).reshape(value.shape)
        assert value.dtype == np.float32
        assert value.shape == theirs[name].shape
        # float32 rounding, which a softmax over scores in the hundreds (Qwen2's) magnifies
        assert np.abs(value - theirs[name]).max() <= 2e-4 * np.abs(theirs[name]).max(), name


def test_a_granite_4_without_mamba_layers_equals_transformers():
    config = {
        "model_type": "granitemoehybrid",
        "layer_types": 3 * ["attention"],
        "mamba_n_heads": 8,
    }
    config |= {"num_local_experts": 0, "shared_intermediate_size": 96}
    options = SMALL | {"config": config | {"position_embedding_type": "rope"}}
    ours = Model(models.tiny("granite", "F32", **options)).run(IDS, stages=False)["logits"]
    theirs = logits_of(load(models.tiny_hf("granite", **options)), IDS)
    assert divergences(theirs, ours).mean() < 1e-9


@pytest.mark.real
@pytest.mark.parametrize("name", models.HUB_IDS)
def test_real_model_equals_transformers(name):
    gguf = models.real(name, "F16")
    folder = hub.fetch_file(models.HUB_IDS[name], "config.json").parent
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(PROSE).ids[:64]
    model = load(folder)
    for key, weight in model.named_parameters():
        if weight.ndim == 2 and "wpe" not in key:
            weight.copy_(weight.half())  # as the GGUF holds them
    ours = Model(gguf).run(ids, stages=False)["logits"]
    assert divergences(logits_of(model, ids), ours).mean() < 1e-9


@pytest.mark.parametrize("name", models.SHAPES)
def test_real_shape_equals_transformers(name):
    folder = models.shaped_hf(name, layers=1, few_tokens=True)
    gguf = models.shaped_f16(name, layers=1, few_tokens=True)
    ours = Model(gguf).run(IDS[:24], stages=False)["logits"]
    assert divergences(logits_of(load(folder), IDS[:24]), ours).mean() < 1e-8


def test_stages_come_in_the_order_of_the_forward_pass():
    names = list(Model(models.tiny("qwen3")).run([1]))
    layers = [f"layer.{n}.{stage}" for n in range(2) for stage in LAYER_STAGES]
    assert names == ["ids", "embedding", *layers, "final_norm", "logits"]


def test_without_stages_only_the_logits_are_kept():
    model = Model(models.tiny())
    lean = model.run(IDS, stages=False)
    assert list(lean) == ["ids", "logits"]
    assert np.array_equal(lean["logits"], model.run(IDS)["logits"])


def test_long_rope_has_its_long_factors_in_a_long_context():
    """transformers goes by the text, so there the first ids of a long one stand for it."""
    options = SMALL | {"config": shapes.long_rope(6, trained=100)}
    theirs, gguf = load(models.tiny_hf("phi4", **options)), models.tiny("phi4", "F32", **options)
    short, long = logits_of(theirs, IDS[:40]), logits_of(theirs, IDS)[:40]
    assert divergences(short, long).mean() > 0.01
    for context, expected in ((0, short), (100, short), (101, long)):
        assert divergences(expected, Model(gguf, context=context).forward(IDS[:40])).mean() < 1e-9


def test_first_layers_equal_a_shorter_model():
    first = Model(models.tiny(layers=2), layers=1).run(IDS)
    assert np.array_equal(first["logits"], Model(models.tiny(layers=1)).run(IDS)["logits"])


def test_replace_changes_the_named_tensor():
    def double_up(name, rows):
        return 2 * rows if name == "blk.0.ffn_up.weight" else rows

    plain, changed = (Model(models.tiny(), hook).run(IDS) for hook in (None, double_up))
    assert np.array_equal(changed["layer.0.gate"], plain["layer.0.gate"])
    assert np.array_equal(changed["layer.0.up"], 2 * plain["layer.0.up"])


def test_split_file_equals_the_whole(tmp_path):
    whole = models.tiny("qwen2", "Q4_K_M")
    split = [needs.program("llama-gguf-split"), "--split-max-tensors", "10", whole, tmp_path / "m"]
    subprocess.run(split, check=True, capture_output=True)
    first = Model(tmp_path / "m-00001-of-00003.gguf")
    assert np.array_equal(first.run(IDS)["logits"], Model(whole).run(IDS)["logits"])


def test_memory_is_far_below_the_dequantized_model():
    path = models.shaped("qwen3-0.6b", layers=1)  # 680 MB as float32
    tracemalloc.start()
    Model(path).run([1, 2, 3], stages=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.parametrize(
    ("ids", "message"),
    [([], "one or more"), ([-1], "from 0 to 640"), ([641], "from 0 to 640"), ([1] * 513, "512")],
)
def test_bad_ids_are_refused(ids, message):
    with pytest.raises(ValueError, match=message):
        Model(models.tiny("gpt2")).run(ids)


def test_golden_imports_nothing_else_of_ours():
    code = "import sys, zynqlm_golden; print(*{m.split('.')[0] for m in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if name.startswith(("zynqlm", "torch"))] == ["zynqlm_golden"]
