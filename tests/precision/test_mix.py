"""`zynqlm mix` on tiny models. tests/benchmarks/mix_quality.py has the real ones."""

import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from support import gguf_edits, llama_cpp, models, needs
from support.distributions import divergences, log_softmax
from support.variants import run, run_json
from zynqlm.reference.golden import Reference
from zynqlm_golden import Model
from zynqlm_tools.convert import convert
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.template import Prompt

SHAPE = {"width": 64, "heads": 2, "kv_heads": 1, "hidden": 256, "context": 128, "tied": False}
TEXT = needs.ROOT / "LICENSE"
FEW = ("--chunks", 16)  # of 128 tokens, and the last 4 are held out
KV260 = 13.0e9


def source(**changes):
    return models.tiny("llama", "F16", **SHAPE | changes)


def roofline(path):
    """At position 127, counted from the file."""
    tensors = GgufFile(path).tensors
    table = tensors.pop("token_embd.weight")
    matrices = sum(tensor.nbytes for tensor in tensors.values() if tensor.rows > 1)
    cache = 2 * 127 * 2 * tensors["blk.0.attn_k.weight"].rows * 2
    return KV260 / (matrices + table.row_bytes + cache)


def held_out_kl(path):
    ids = Reference(source()).tokenizer.encode(Prompt.plain(TEXT.read_text()), add_bos=True)
    bos = ids[:1] if GgufFile(path).metadata["tokenizer.ggml.add_bos_token"] else []
    chunks = [bos + ids[at + len(bos) : at + 127] for at in range(12 * 128, 16 * 128, 128)]
    exact, rounded = (
        np.vstack([Model(each).forward(chunk)[64:] for chunk in chunks])
        for each in (source(), path)
    )
    return divergences(exact, rounded).mean()


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return convert(source(), tmp_path_factory.mktemp("plain") / "plain.gguf", "Q4_K_M").path


@pytest.fixture(scope="module")
def mixed(plain):
    output = plain.with_name("mixed.gguf")
    options = ["--tokens-per-second", roofline(plain), "--picture", output.with_suffix(".svg")]
    return output, run_json("mix", source(), TEXT, *FEW, *options, "-o", output)


def test_the_report_is_true_of_the_file(mixed, plain):
    output, report = mixed
    assert report["roofline_tokens_per_second"] == pytest.approx(roofline(output))
    assert roofline(plain) <= roofline(output) < 1.02 * roofline(plain)
    assert (report["fitted_tokens"], report["tokens"]) == (12 * 128, 4 * 63)
    assert report["mean_kl"] == pytest.approx(held_out_kl(output), rel=1e-3)
    tensors = GgufFile(output).tensors
    types = {matrix["name"]: matrix["type"] for matrix in report["matrices"]}
    assert types == {name: tensor.type.name for name, tensor in tensors.items() if tensor.rows > 1}
    assert types["token_embd.weight"] == "Q8_0"  # a token reads only one of its rows
    estimate = sum(matrix["estimated_kl"] for matrix in report["matrices"])
    assert 0.5 < estimate / report["mean_kl"] < 2
    assert sorted(path.name for path in output.parent.iterdir()) == [
        *("mixed.gguf", "mixed.svg", "plain.gguf")
    ]


def test_it_loses_less_than_a_recipe_of_its_speed(mixed, plain):
    assert held_out_kl(mixed[0]) < 0.7 * held_out_kl(plain)


def test_the_picture_names_every_matrix(mixed):
    picture = ElementTree.parse(mixed[0].with_suffix(".svg"))
    titles = [title.text.split(":")[0] for title in picture.findall(".//{*}title")]
    assert sorted(titles) == sorted(matrix["name"] for matrix in mixed[1]["matrices"])


def test_llama_cpp_and_the_accelerator_run_it(mixed, tmp_path):
    ids = [5, 80, 200, 31]
    expected = log_softmax(Model(mixed[0]).forward(ids))[-1]
    with llama_cpp.serve(mixed[0]) as server:
        for id_, logprob in server.logprobs(ids, 10).items():
            assert logprob == pytest.approx(expected[id_], abs=0.15)  # its activations are int8
    assert run_json("export", mixed[0], "-o", tmp_path / "bundle")["notices"] == []


@pytest.mark.parametrize(
    ("family", "first_role"), [("lfm2", "in_proj"), ("qwen35-grouped", "attn_qkv_gate")]
)
def test_a_hybrid_loses_less_than_a_recipe_of_its_speed(family, first_role, tmp_path):
    """Its first layer has a state and its second attention. Qwen3.5's has a third, unused."""
    shape = SHAPE | {"layers": 2, "width": 128, "heads": 4, "head_size": 32, "hidden": 128}
    exact = gguf_edits.as_newer_llama_cpp(models.tiny(family, "F16", **shape), tmp_path / "16.gguf")
    plain, mixed = convert(exact, tmp_path / "plain.gguf", "Q4_K_M").path, tmp_path / "mixed.gguf"
    projection = run_json("what-if", plain, TEXT, "--chunks", 1, "--kv", "int8")
    assert 0 < projection["mean_kl"] < 1e-3
    speed = projection["as_built"]["roofline_tokens_per_second"]
    shown = run("mix", exact, TEXT, *FEW, "--tokens-per-second", speed, "-o", mixed).output
    assert ("multi-token head is left out" in shown) == (family != "lfm2")

    ids = Reference(exact).tokenizer.encode(Prompt.plain(TEXT.read_text()), add_bos=True)[-128:]
    expected, ours, usual = (Model(each).forward(ids) for each in (exact, mixed, plain))
    assert divergences(expected, ours).mean() < 0.7 * divergences(expected, usual).mean()
    rows = {line.split()[0]: line for line in shown.splitlines() if line.strip()}
    first, second = (len(rows[role]) for role in (first_role, "attn_output"))
    assert second == first + 1 == len(rows["ffn_down"])  # each is in its layer's column


def test_a_matrix_that_matters_more_gets_more_bits(tmp_path):
    """The last MLP is turned down, so that its errors hardly count."""
    quiet = GgufFile(source()).tensors["blk.1.ffn_down.weight"].floats() / 50
    edited = gguf_edits.edited(
        source(), tmp_path / "x.gguf", tensors={"blk.1.ffn_down.weight": quiet}
    )
    said = run("mix", edited, TEXT, *FEW, "--tokens-per-second", 95e3, "-o", tmp_path / "y.gguf")
    shades, bits = re.search(r"^ffn_up +(\S\S) +(\d\d)$", said.stdout, re.MULTILINE).groups()
    assert shades[1] == "." != shades[0] and bits[1] == "4" < bits[0]
    assert "Weighing the matrices: 100%" in said.stderr


def test_a_loss_is_kept_and_nearly_used_up(mixed, tmp_path):
    most, output = 2 * mixed[1]["mean_kl"], tmp_path / "out.gguf"
    report = run_json("mix", source(), TEXT, *FEW, "--max-kl", most, "-o", output)
    assert 0.7 * most < held_out_kl(output) <= most
    assert report["mean_kl"] == pytest.approx(held_out_kl(output), rel=1e-3)
    assert roofline(output) > roofline(mixed[0])


def test_each_refusal_says_what_would_do(tmp_path):
    output = tmp_path / "out.gguf"

    def refusal(*goal, text=TEXT):
        said = run("mix", source(layers=1), text, *FEW, *goal, "-o", output, status=1).stderr
        assert not [path for path in tmp_path.iterdir() if path != text]
        return said

    least = re.search(r"--max-kl of (\S+) or more", refusal("--max-kl", 1e-12))[1]
    fastest = re.search(r"the limit is (\S+)\. ", refusal("--tokens-per-second", 1e9))[1]
    assert "No mix reaches" in refusal("--tokens-per-second", float(fastest) + 0.02)
    (tmp_path / "short.txt").write_text("It is short.")
    said = refusal("--max-kl", 1, text=tmp_path / "short.txt")
    assert "this needs 2,048" in said and "2,100 words will do" in said
    for goal in (["--max-kl", least], ["--tokens-per-second", fastest]):
        run("mix", source(layers=1), TEXT, *FEW, *goal, "-o", output)


def test_bad_input_is_refused_before_any_work(plain, tmp_path):
    def refusal(model, *options, status=1):
        said = run("mix", model, TEXT, "-o", output, *options, status=status).stderr
        assert "%" not in said
        return said

    output = tmp_path / "out.gguf"
    assert "either" in refusal(source(), status=2)
    assert "above 0" in refusal(source(), "--max-kl", "nan", status=2)
    assert "is quantized already" in refusal(plain, "--max-kl", 1)
    assert "trained on 128" in refusal(source(), "--max-kl", 1, "--position", 128)
    damaged = {"output.weight": lambda data: data.fill(np.nan)}
    edited = gguf_edits.edited(source(), tmp_path / "nan.gguf", tensors=damaged)
    assert "is damaged" in refusal(edited, "--max-kl", 1)
    shutil.copyfile(source(), output)
    assert "is being read" in refusal(output, "--max-kl", 1)


def test_rows_that_are_not_whole_blocks_are_left_to_export(tmp_path):
    output = tmp_path / "out.gguf"
    run("mix", source(hidden=72, layers=1), TEXT, *FEW, "--tokens-per-second", 1, "-o", output)
    assert GgufFile(output).tensors["blk.0.ffn_down.weight"].type.name == "F16"
