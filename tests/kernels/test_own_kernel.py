"""A user's kernel, in a folder outside the checkout, with AMD's types."""

import json
import re
import shutil

import numpy as np
import pytest

import zynqlm
import zynqlm_golden
from support import benches, models, needs
from zynqlm.csim import own_kernels, selection, swap
from zynqlm.cycles.resources.budget import kernel_area
from zynqlm_tools.errors import ZynqlmError

WIDE = benches.SMALL | {"hidden": 256}

# A top on the accelerator's own MemoryPort. Our headers come before AMD's here.
EVERY_TYPE = """
#include "hls/common/ports.hpp"
#include "hls/sequencer/numeric.hpp"
#include <ap_fixed.h>
#include <ap_axi_sdata.h>
#include <hls_math.h>
#include <hls_stream.h>
using namespace zl;
static void doubled(hls::stream<ap_int<9>> &in, hls::stream<ap_int<10>> &out) {
    for (ap_int<9> word; in.read_nb(word);) out << word * 2;
}
void typed(MemoryPort, ap_int<9> whole, ap_fixed<8, 4> part, ap_int<10> &twice,
           ap_fixed<16, 8> &square, float &sum) {
    hls::stream<ap_int<9>, 4> in("in");
    hls::stream<ap_int<10>> out;
    if (!in.full()) in.write_nb(whole);
    doubled(in, out);
    out >> twice;
    square = part * part;
    sum = part.to_float() * hls::exp(0.0F) + static_cast<float>(EXPONENT_BIAS + out.size());
}
"""
ITS_CASES = """
from zynqlm.cases.case import Case, Start, float_bits
from zynqlm.cases.memory import MemoryBuilder
# -3 and -1.5 give -6, 2.25 and 125.5.
RESULTS = {0x20: 0x3FA, 0x28: 0x240, 0x30: float_bits(125.5)}
START = Start({0x10: 0x1FD, 0x18: 0xE8}, [], results=RESULTS)
CASES = {"negative": lambda: Case(MemoryBuilder().build(), [START])}
"""


def test_amds_types_work_inside_a_kernel_and_as_its_arguments(tmp_path):
    folder = tmp_path / "my kernel-v2"
    folder.mkdir()
    (folder / "typed.cpp").write_text(EVERY_TYPE)
    (folder / "cases.py").write_text(ITS_CASES)
    assert benches.csim(tmp_path, "--kernel", folder) == ["typed/negative"]

    (folder / "cases.py").write_text(ITS_CASES.replace("0x240", "0x241"))
    said = benches.command("csim", "--kernel", folder, "--output", tmp_path, status=1)
    assert "register 0x28 is 0x240, expected 0x241" in said.stdout
    assert f"--kernel '{folder}'" in said.stdout


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda folder: shutil.rmtree(folder), "is not a folder"),
        (lambda folder: (folder / "softmax.cpp").unlink(), "needs one NAME.cpp"),
        (lambda folder: (folder / "cases.py").unlink(), "cases.py is missing"),
        (lambda folder: (folder / "cases.py").write_text("\n1 / 0"), "line 2: ZeroDivisionError"),
        (lambda folder: (folder / "cases.py").write_text(""), "defines no CASES"),
    ],
)
def test_a_wrong_folder_is_named(tmp_path, spoil, said):
    folder = shutil.copytree(own_kernels.EXAMPLES / "softmax", tmp_path / "mine")
    spoil(folder)
    with pytest.raises(ZynqlmError, match=said):
        selection.tasks(selection.Choice(kernel=str(folder)))


def test_an_example_is_written_checked_broken_and_found(tmp_path):
    folder, model = tmp_path / "mine", models.tiny("llama", **WIDE)
    benches.command("example", "q6_k", folder)
    assert (
        "give a new or an empty folder"
        in benches.command("example", "q6_k", folder, status=1).stderr
    )
    (folder / "q6_k_test.cpp").write_text("int main() { return 1; }")
    arguments = ["csim", model, "--kernel", folder, "--direct", "pl", "--layer", 1, "-o", tmp_path]
    cases = json.loads(benches.command(*arguments, "--json").stdout)["cases"]
    assert [case["comparisons"] for case in cases] == [1] * 5

    source = folder / "q6_k.cpp"
    source.write_text(source.read_text().replace("exponent ? 1024 : 0", "1024"))
    said = benches.command(*arguments, status=1).stdout
    assert "FAIL q6_k/subnormal-scales" in said and "FAIL q6_k/largest-sums" not in said
    assert f"zynqlm csim --kernel {folder} --case q6_k/subnormal-scales --direct pl" in said
    assert "the bad values are red" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("name", ["softmax", "fixed_swiglu"])
def test_an_example_passes_with_public_names_only(tmp_path, name):
    benches.command("csim", "--kernel", name, "--direct", "pl", "-o", tmp_path)
    code = "".join(path.read_text() for path in own_kernels.EXAMPLES.glob("*/*.*[yb]"))
    assert set(re.findall(r"\bzynqlm[._](\w+)", code)) <= set(zynqlm.__all__)


def test_hls_check_reads_the_kernel_that_it_is_given(tmp_path):
    (tmp_path / "greedy.cpp").write_text(
        "#include <stdlib.h>\nvoid *greedy() { return malloc(4); }"
    )
    said = benches.command("hls-check", "--kernel", tmp_path, status=1).stderr
    assert "greedy.cpp:2: the heap (malloc)" in said


@pytest.mark.parametrize("folder", [own_kernels.EXAMPLES, needs.ROOT / "tests" / "released"])
def test_a_swap_gives_the_kl_of_the_same_stage_in_numpy(folder):
    """The expected figure comes from the example's arithmetic, written out again."""
    gguf, ids = models.tiny("llama", **benches.SMALL), list(range(5, 25))
    knots = np.round(4096 / (1 + np.exp(-np.arange(17) / 2))) / 4096
    knots[-1] = 1
    model, latest = zynqlm_golden.Model(gguf), {}

    def fixed(x):
        return np.floor(x.astype(np.float64) * 512 + 0.5) / 512

    def keep(name, tensor):
        latest[name.rpartition(".")[2]] = tensor
        if name == "layer.1.mid":
            gate = fixed(latest["gate"])
            share = np.floor(np.interp(2 * abs(gate), range(17), knots) * 4096) / 4096
            tensor[...] = fixed(gate * np.where(gate < 0, 1 - share, share)) * fixed(latest["up"])

    p, q = (np.exp(model.forward(ids, each).astype(np.float64)) for each in (None, keep))
    p, q = (each / each.sum(axis=1, keepdims=True) for each in (p, q))
    effect = swap.measure(own_kernels.named(str(folder / "fixed_swiglu")), gguf, ids, layer=1)
    assert effect.mean_kl == pytest.approx(np.mean(np.sum(p * np.log(p / q), axis=1)), rel=1e-3)
    assert list(effect.own) == ["layer.1.mid"]
    assert effect.carried["layer.1.up"] == 0 < effect.carried["layer.1.down"]


# Each stage from the earlier tensors and the weights, and half as large again.
STAGES = {
    "embedding": "s.matrix('token_embd').weights[s.ids]",
    "attn_norm": "(x := s['input']) * s.vector('attn_norm') / (x**2).mean(1)[:, None] ** 0.5",
    "v": "s['attn_norm'] @ s.matrix('attn_v').weights.T",
    "q_rope": "s.expected",
    "attn_weights": "s.expected",
    "residual": "s['input'] + s['attn_out']",
    "logits": "s['final_norm'] @ s.matrix('output').weights.T",
}


@pytest.mark.parametrize("stage", STAGES)
def test_a_swap_can_replace_any_stage(tmp_path, stage):
    (tmp_path / "unused.cpp").touch()
    code = f"STAGE = {stage!r}\ndef swap(kernel, s): return 1.5 * ({STAGES[stage]})"
    (tmp_path / "cases.py").write_text(code)
    gguf = models.tiny("llama", **benches.SMALL)
    effect = swap.measure(own_kernels.named(str(tmp_path)), gguf, [5, 6, 7], layer=1)
    assert [*effect.own.values()] == [pytest.approx(0.5, rel=1e-2)]
    assert effect.carried["logits"] > 1e-3


@pytest.mark.parametrize("family", ["qwen35", "gemma2"])
def test_the_goldens_own_attention_weights_change_nothing(tmp_path, family):
    (tmp_path / "unused.cpp").touch()
    (tmp_path / "cases.py").write_text("STAGE = 'attn_weights'\ndef swap(k, s): return s.expected")
    effect = swap.measure(own_kernels.named(str(tmp_path)), models.tiny(family), [5, 6, 7], None)
    assert max(effect.carried.values()) < 1e-4


@pytest.mark.parametrize(("example", "words"), [("fixed_swiglu", "GELU"), ("q6_k", "a norm")])
def test_an_example_is_not_blamed_for_a_stage_that_differs_in_gemma(example, words):
    with pytest.raises(ZynqlmError, match=words):
        swap.measure(own_kernels.named(example), models.tiny("gemma2", "Q6_K"), [5, 6, 7], None)


def test_the_swap_command_reports_tensors_kl_and_area():
    said = benches.command("swap", models.tiny("llama", **benches.SMALL), "--ids", "5,6").stdout
    assert re.search(r"layer\.1\.mid( +\d\.\de-0\d){3}", said)
    assert re.search(r"2 positions.*mean KL is \d\.\de-0", said)
    folder = own_kernels.EXAMPLES / "fixed_swiglu" / "float_swiglu"
    assert re.search(rf"float_swiglu +{kernel_area('float_swiglu', folder)['lut']:,} ", said)
    assert re.search(r"fixed_swiglu( +[\d,]+){5}\n", said)
