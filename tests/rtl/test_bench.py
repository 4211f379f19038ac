"""`zynqlm bench`. Cycle counts are the same on every machine, so their targets are tests."""

import json
import shutil
from xml.etree import ElementTree

import gguf
import pytest
from click.testing import CliRunner

from support import bundles, models, rtl_tools
from support.engine_cases import TYPES
from zynqlm import Board, Pass
from zynqlm.cli import main
from zynqlm.cycles.bench import prompts, runs
from zynqlm.cycles.bench.report import Case, profiles
from zynqlm_tools.boards import load_board
from zynqlm_tools.bundle import Bundle


def invoke(*arguments):
    rtl_tools.tool()
    return CliRunner().invoke(main, ["bench", *map(str, arguments)], catch_exceptions=False)


def bench(*arguments):
    done = invoke(*arguments, "--json")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", TYPES)
def test_each_block_type_alone_keeps_the_ports_busy(name):
    memory = runs.Memory(64, 64).without_limit()
    assert 0.96 <= runs.block_type_utilisation(rtl_tools.simulator(), name, memory) < 1


@pytest.mark.parametrize("sequencer", ["rtl", "hls"])
def test_figures_add_up_from_the_gguf(sequencer):
    path = models.tiny("llama", "Q5_0", tied=False, context=128)
    reader = gguf.GGUFReader(path)
    sizes = {t.name: int(t.n_bytes) for t in reader.tensors if len(t.shape) == 2}
    table = next(t for t in reader.tensors if t.name == "token_embd.weight")
    kv_rows = sum(int(t.shape[1]) for t in reader.tensors if t.name[-13:-7] in ("attn_k", "attn_v"))

    report = bench(bundles.of(path), "--position", 100, "--sequencer", sequencer)
    useful, token = report["useful_bytes"], report["token"]
    assert useful["matrices"] == sum(sizes.values()) - sizes[table.name]
    assert useful["embedding"] == sizes[table.name] // table.shape[1]
    assert useful["cache"] == 100 * kv_rows * 2
    assert useful["total"] < token["bytes_moved"] <= 52 * token["cycles"]
    assert report["token_roofline_fraction"] == pytest.approx(
        useful["total"] / 52 / token["cycles"]
    )
    assert report["tokens_per_second"] == pytest.approx(250e6 / token["cycles"])
    assert report["engine_port_utilisation"] == useful["matrices"] / 64 / report["matrix_cycles"]
    assert token["measured_cycles"] + token["modelled_cycles"] == token["cycles"]
    assert (token["modelled_cycles"] > 0) == (report["sequencer"] == "hls") == (sequencer == "hls")
    for key, value in token.items():
        assert sum(stage[key] for stage in report["stages"].values()) == pytest.approx(value, abs=9)


@pytest.mark.parametrize(("family", "stage"), [("lfm2", "short_conv"), ("qwen35", "delta_net")])
def test_a_hybrid_s_state_is_moved_counted_and_drawn(family, stage, tmp_path):
    path = models.tiny(family, layers=3)
    shapes = {t.name: [*map(int, t.shape)] for t in gguf.GGUFReader(path).tensors}
    values = sum((shape[0] - 1) * shape[1] for name, shape in shapes.items() if ".conv." in name)
    for block in (name.removesuffix("ssm_a") for name in shapes if name.endswith("ssm_a")):
        (taps, channels), (size,) = (shapes[f"{block}ssm_{n}.weight"] for n in ("conv1d", "norm"))
        values += (taps - 1) * channels + shapes[f"{block}ssm_a"][0] * size * size

    report = bench(bundles.of(path), "--prompt-tokens", 1, "-o", tmp_path / "token.svg")
    assert report["useful_bytes"]["state"] == 2 * 4 * values > 0
    assert report["useful_bytes"]["total"] < report["token"]["bytes_moved"]
    drawn = [
        text.strip() for text in ElementTree.parse(tmp_path / "token.svg").getroot().itertext()
    ]
    close_up = drawn[drawn.index("Layer 1") :]
    assert stage in close_up and "qkv_rope" not in close_up


@pytest.mark.parametrize("family", ["llama", "qwen2", "qwen3", "gpt2"])
def test_every_family_costs_more_with_position_latency_and_prompt(family):
    bundle = bundles.tiny(family, context=128)
    first = bench(bundle, "--position", 0, "--prompt-tokens", 1)
    late = bench(bundle, "--prompt-tokens", 9)
    slow = bench(bundle, "--prompt-tokens", 9, "--latency", 200)
    assert late["position"] == 127
    assert first["token"]["cycles"] < late["token"]["cycles"] < slow["token"]["cycles"]
    assert first["seconds_to_first_token"] == pytest.approx(1 / first["tokens_per_second"])
    assert 1 < late["seconds_to_first_token"] / first["seconds_to_first_token"] < 9
    assert late["prefill_tokens_per_second"] == pytest.approx(9 / late["seconds_to_first_token"])


def test_prefill_is_priced_as_the_passes_that_the_firmware_runs():
    bundle = bundles.tiny(context=128)
    with Board.simulate(bundle) as board:
        ran = board.generate([7] * 23, max_tokens=1, record_passes=True).passes
    case = Case.of(Bundle(bundle), load_board(), prompt_tokens=23)
    passes = [runs.Pass(each.position, each.positions, each.heads) for each in ran]
    profiled = profiles(case, rtl_tools.simulator(), passes)
    report = bench(bundle, "--prompt-tokens", 23)
    assert report["seconds_to_first_token"] * 250e6 == pytest.approx(
        sum(profiled[each].total.cycles for each in passes), rel=0.01
    )


def test_a_pass_costs_more_than_one_position_and_moves_the_weights_once(tmp_path):
    done = invoke(bundles.tiny(), "--pass-tokens", 3, "--json", "-o", tmp_path / "pass.svg")
    report = json.loads(done.stdout)
    assert 1 < report["pass_cycles"] / report["token"]["cycles"] < 3
    assert "The whole pass of 3" in (tmp_path / "pass.svg").read_text()
    case = Case.of(Bundle(bundles.tiny()), load_board())
    one, four = profiles(case, rtl_tools.simulator(), [runs.Pass(8), runs.Pass(8, 4, 4)]).values()
    assert four.total.working == one.total.working


def test_prompts_are_generated_and_priced_by_task(tmp_path):
    lines = [{"task": "echo", "prompt": "a b a b a b a b"}, {"prompt": "Hello"}]
    path = tmp_path / "prompts.jsonl"
    path.write_bytes(("\ufeff" + "\r\n\r\n".join(map(json.dumps, lines))).encode())
    report = bench(bundles.tiny(context=128), "--prompts", path, "--max-tokens", 12)
    tasks = report["tasks"]
    assert list(tasks) == ["echo", "other"]
    assert report["decode_tokens"] == sum(task["decode_tokens"] for task in tasks.values()) == 22
    multiples = [task["decode_roofline_multiple"] for task in tasks.values()]
    assert min(multiples) <= report["decode_roofline_multiple"] <= max(multiples)
    assert 0 < report["decode_passes"] <= report["decode_tokens"]


def test_prices_follow_the_simulation_between_their_knots():
    case = Case.of(Bundle(bundles.tiny(context=128)), load_board())
    ran = [Pass(4, 1, 1, 0, 1), Pass(60, 3, 3, 2, 2), Pass(120, 3, 3, 2, 3)]
    figures = prompts.Prices.of(case, rtl_tools.simulator(), ran).figures(ran)
    exact = profiles(
        case, rtl_tools.simulator(), [runs.Pass(p.position, p.heads, p.heads) for p in ran]
    )
    translating = 3 * len(case.image.descriptors) * 1_640 + 7 * 256 * 15
    firmware = (3 * 44_000 + 7 * 8_700 + translating) * 250 / 1200
    cycles = sum(each.total.cycles for each in exact.values()) + firmware
    assert figures["decode_tokens_per_second"] == pytest.approx(6 * 250e6 / cycles, rel=0.03)


@pytest.mark.parametrize("line", ["Hello", "[]", '{"text": "Hi"}', '{"prompt": 3}'])
def test_a_line_without_a_prompt_is_refused(tmp_path, line):
    (tmp_path / "prompts.jsonl").write_text(f'{{"prompt": "Hi"}}\n{line}\n')
    done = invoke(bundles.tiny(), "--prompts", tmp_path / "prompts.jsonl")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "line 2 of" in done.stderr


def test_text_and_picture(tmp_path):
    done = invoke(bundles.tiny(), "-o", tmp_path / "token.svg")
    for words in (
        "all in RTL",
        "0.0% of the cycles are modelled",
        "projected",
        "qkv_rope",
        "lm_head_topk",
    ):
        assert words in done.stdout
    picture = ElementTree.parse(tmp_path / "token.svg").getroot()
    assert {"The whole token", "DDR waits", "mlp"} <= {text.strip() for text in picture.itertext()}


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--position", 128], 1, "positions 0 to 127"),
        (["--position", 126, "--pass-tokens", 3], 1, "a context of 129"),
        (["--pass-tokens", 5], 1, "at most 4 positions"),
        (["--prompt-tokens", 129], 1, "a context of 129"),
        (["--board", "zedboard"], 1, "no board 'zedboard'"),
        (["-o", "token.png"], 2, "end its name with .svg"),
        (["-o", "no/such/folder.svg"], 2, "no folder"),
    ],
)
def test_bad_options_are_refused(arguments, status, words):
    done = invoke(bundles.tiny(context=128), *arguments)
    assert (done.exit_code, done.stdout) == (status, "")
    assert words in done.stderr


def test_bundles_without_whole_weights_are_refused(tmp_path):
    assert "no weights" in invoke(bundles.of(models.tiny(), tokenizer_only=True)).stderr
    weights = shutil.copytree(bundles.tiny(), tmp_path / "copy") / "weights.bin"
    data = bytearray(weights.read_bytes())
    data[len(data) // 2] ^= 1
    weights.write_bytes(data)
    assert "damaged" in invoke(weights.parent).stderr


def test_a_board_that_is_too_small_gets_a_warning():
    bundle = Bundle(bundles.tiny())
    assert Case.of(bundle, load_board("kv260")).warnings() == []
    too_small = load_board("ultra96v2").changed(dsp=100)
    assert "doesn't fit" in Case.of(bundle, too_small).warnings()[0]


@pytest.mark.real
@pytest.mark.parametrize(
    ("work", "cycles"),
    [(runs.Pass(256), 2_111_685), (runs.Pass(60, 4, 0), 1_420_332)],
)
def test_smollm2_takes_the_cycles_that_the_docs_give(work, cycles):
    case = Case.of(Bundle(bundles.real()), load_board(), work.position)
    total = runs.profile_pass(rtl_tools.simulator(), case.weights, work, case.memory).total
    assert total.cycles == pytest.approx(cycles, rel=0.001)
    if work.heads:
        assert 0.99 < case.useful.total / case.memory.bytes_per_cycle / total.cycles < 1
