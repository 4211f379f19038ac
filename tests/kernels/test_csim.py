import os
import shlex
import subprocess

import pytest

from support import benches, gguf_edits, models, needs
from zynqlm.csim import generated, selection
from zynqlm_tools.rtl import sources as rtl_sources

GENERATED_KERNELS = sorted({task.kernel for task in generated.tasks()})


def listed(*arguments):
    return benches.command("csim", *arguments, "--list").stdout.splitlines()


@pytest.mark.parametrize("kernel", GENERATED_KERNELS)
def test_generated_cases(tmp_path, kernel):
    names = benches.csim(tmp_path, "--kernel", kernel)
    assert len(names) >= 3
    assert all(name.startswith(f"{kernel}/") for name in names)


def test_the_cpu_engine_passes_the_generated_cases(tmp_path):
    benches.command("csim", "--direct", "cpu", "--output", tmp_path)
    names = (tmp_path / "junit.xml").read_text()
    assert names.count("<testcase ") == len(generated.cpu_tasks()) > 180
    assert "<failure" not in names


@pytest.mark.parametrize("family", sorted({*models.EVERY_FAMILY} - {*models.HYBRIDS, "phi3"}))
def test_each_family_runs_every_real_case(tmp_path, family):
    model = models.tiny(family, "Q5_0", **benches.SMALL)
    names = benches.csim(tmp_path, model, "--case", "*position-*")
    wanted = {"embed", "qkv_rope", "attention", "mlp", "lm_head_topk", "layer", "token", "model"}
    assert {name.partition("/")[0] for name in names} >= wanted
    last = 2047 if family == "phi4" else 95  # whose LongRoPE goes beyond that context
    assert f"qkv_rope/{model.stem}/layer-0-position-{last}" in names
    page = (tmp_path / "report.html").read_text()
    assert page.count("<svg") == 2
    assert "layer 1, tensor attn_out" in page
    assert "src=" not in page and "href=" not in page


@pytest.mark.parametrize(
    ("family", "mixer"), [("lfm2", "short_conv"), ("qwen35-grouped", "delta_net")]
)
def test_a_hybrid_runs_each_kernel_on_a_layer_that_has_it(tmp_path, family, mixer):
    model = models.tiny(family, "Q5_0", **benches.SMALL)
    names = benches.csim(tmp_path, model, "--case", "*/tiny*", "--direct", "pl")
    in_layers = {(mixer, 0, 0), (mixer, 0, 95), ("gated_output", 0, 70), ("layer", 0, 70)}
    in_layers |= {("qkv_rope", 2, 95), ("attention", 2, 0), ("layer", 2, 70)}
    wanted = {f"{k}/{model.stem}/layer-{layer}-position-{at}" for k, layer, at in in_layers}
    wanted |= {f"{kernel}/{model.stem}/position-70" for kernel in ("token", "model")}
    assert wanted <= set(names)
    assert "layer 3, tensor conv_out" in (tmp_path / "report.html").read_text()


def test_a_layer_without_the_kernel_is_answered_with_those_that_have_it():
    model = models.tiny("lfm2", "Q5_0", **benches.SMALL)
    arguments = ["csim", model, "--kernel", "short_conv", "--layer", 2]
    assert "one of the layers 0, 1, 3" in benches.command(*arguments, status=1).stderr


def test_matrices_that_export_converts_are_checked_as_converted(tmp_path):
    model = models.tiny("llama", "F16", **benches.SMALL)
    assert benches.csim(tmp_path, model, "--kernel", "mlp", "--layer", 1, "--position", 3)


def test_a_model_with_an_unsupported_tokenizer_runs(tmp_path):
    model = tmp_path / "sentence piece.gguf"
    source = models.tiny("llama", **benches.SMALL)
    gguf_edits.edited(source, model, {"tokenizer.ggml.model": "llama"})
    assert benches.csim(tmp_path, model, "--kernel", "model")
    assert benches.csim(tmp_path, model, "--kernel", "mlp", "--ids", "5,6") == [
        "mlp/sentence piece/layer-0-position-1"
    ]


def test_one_layer_runs_for_each_mix_of_types():
    types = {"blk.1.ffn_down": "Q4_0", "blk.2.ffn_down": "Q4_0", "blk.4.attn_v": "Q5_1"}
    model = models.tiny("llama", types, layers=5, **benches.SMALL)
    names = listed(model, "--kernel", "mlp", "--position", 2)
    assert names == [f"mlp/{model.stem}/layer-{layer}-position-2" for layer in (0, 1, 4)]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--kernel", "conv"], "there is no kernel 'conv'"),
        (["--layer", 2], "has no layer 2: choose 0 to 1"),
        (["--position", 96], "has no position 96: choose 0 to 95"),
        (["--case", "nothing"], "no case has"),
        (["--ids", "99999"], "There is no token 99999"),
        (["--waves"], "would fill the disk"),
        (["--rtl", "layout"], "defines zl_sequencer or zl_weight_engine"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, arguments, said):
    model = models.tiny("llama", **benches.SMALL)
    assert said in benches.command("csim", model, *arguments, "--output", tmp_path, status=1).stderr


def test_a_failures_command_selects_that_case_and_so_do_makes_settings():
    model = models.tiny("llama", **benches.SMALL)
    choice = selection.Choice([model], prompt='it\'s $HOME `x` "$(y)" #1')
    tasks = [*selection.tasks(choice)[:2], selection.tasks(selection.Choice())[0]]
    for task in tasks:
        assert task.name in listed(*shlex.split(task.command)[2:])
        # Without POSITION the position is the prompt's last, so a changed prompt would show.
        settings = {"model": "none", **task.settings, "position": ""}
        words = ["make", "csim", *(f"{name.upper()}={value}" for name, value in settings.items())]
        done = subprocess.run(
            [*words, "LIST=1", "--old-file=.venv/.dev", "--no-print-directory"],
            cwd=needs.ROOT,
            env={**os.environ, "PROMPT": "%n@%m", "LAYER": "99", "MAKEFLAGS": ""},
            capture_output=True,
            text=True,
        )
        assert task.name in done.stdout.splitlines(), done.stderr


def test_waveforms_have_the_ports_that_vitis_names(tmp_path):
    benches.csim(tmp_path, "--case", "qkv_rope/outliers", "--waves")
    waves = (tmp_path / "qkv_rope_outliers.vcd").read_text()
    for port in ("m_axi_port3_ARADDR", "m_axi_memory_WDATA", "s_axi_control_AWVALID", "job_TDATA"):
        assert f" {port} " in waves


def test_supplied_verilog_takes_the_place_of_a_shell(tmp_path):
    folder = needs.ROOT / "build" / "csim-test-rtl"  # a fixed place keeps its build
    rtl_sources.write(folder)
    assert len(benches.csim(tmp_path, "--case", "token/*", "--rtl", folder)) >= 3
