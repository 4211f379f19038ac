"""One build's parameters, as every command that prices or makes one takes them."""

import dataclasses
from pathlib import Path

import click
import gguf
import pytest
from click.testing import CliRunner

from support import bundles, models
from zynqlm.cli import main
from zynqlm.cli.build_options import Build
from zynqlm.csim import direct, generated, simulators
from zynqlm.csim.tasks import Machine
from zynqlm_tools.boards import load_board
from zynqlm_tools.errors import ZynqlmError


def test_a_build_is_sized_for_a_gguf_or_its_bundle():
    model = models.tiny("llama")
    reader = gguf.GGUFReader(model)
    shapes = {tensor.name: tuple(map(int, tensor.shape)) for tensor in reader.tensors}
    width, hidden = shapes["blk.0.ffn_up.weight"]
    queries = shapes["blk.0.attn_q.weight"][1]
    head_size = queries // reader.fields["llama.attention.head_count"].contents()
    for source in (model, bundles.of(model)):
        board = Build(None, {}, Path(source)).resolve()
        assert (board.max_width, board.max_hidden, board.max_query_width) == (
            width,
            hidden,
            queries,
        )
        assert 0 <= board.max_head_size - head_size < 32
    assert Build(None, {"max_hidden": 4096}, model).resolve().max_hidden == 4096


def test_a_build_reaches_make_and_other_processes():
    build = Build("zcu104", {"fabric_mhz": 200, "banks": 2, "head_lanes": None})
    assert build.options() == {"board": "zcu104", "clock": "200", "banks": "2"}
    assert load_board(build.as_board()) == load_board("zcu104").changed(fabric_mhz=200, banks=2)
    assert Build("zcu104", {}).as_board() == "zcu104"


def test_csim_leaves_out_the_cases_beyond_a_builds_limits():
    board = Build(None, {"max_query_width": 576, "max_head_size": 64}).as_board()
    tasks = {task.name: task for task in generated.tasks(board)}
    names = ("attention/groups-of-7", "attention/pass-no-groups", "attention/heads-of-40")
    assert [generated.is_beyond(tasks[name], board) for name in names] == [True, True, False]
    assert not generated.is_beyond(tasks[names[0]], None)


def test_an_impossible_build_is_refused():
    with pytest.raises(ZynqlmError, match="'banks' must be a power of two"):
        Build(None, {"banks": 3}).resolve()


def test_only_a_small_parts_hls_bitstream_leaves_operations_out():
    def bits(board, sequencer, **settings):
        build = Build(board, settings)
        built = build.with_sequencer(sequencer) if sequencer else build
        return load_board(built.as_board()).hls_macros["ZL_BUILD_OPERATIONS"]

    assert [bits("kv260", each) for each in (None, "rtl", "hls")] == [7, 7, 0]
    assert bits("zcu104", "hls") == 7
    assert bits("kv260", "hls", operations=("soft_cap", "short_conv")) == 5
    with pytest.raises(click.UsageError, match="the RTL has them all"):
        bits("kv260", "rtl", operations=())


@pytest.mark.parametrize(
    ("family", "operation"),
    [("lfm2", "short_conv"), ("qwen35", "delta_net"), ("gemma2", "soft_cap")],
)
def test_a_build_without_a_familys_operation_refuses_it_at_export(tmp_path, family, operation):
    model = models.tiny(family)
    for source in (model, bundles.of(model)):
        sized = Build(None, {}, Path(source))
        assert sized.with_sequencer("hls").resolve().operations == (operation,)
        assert sized.with_sequencer("rtl").resolve().operation_bits == 7

    def run(command, build, *options):
        board = build.with_sequencer("hls").as_board()
        return CliRunner().invoke(main, [command, str(model), "--board", board, *options])

    refused = run("export", Build(None, {}), "-o", str(tmp_path / "bundle"))
    assert refused.exit_code == 1 and f"needs the operation {operation}" in refused.stderr
    assert [run("inspect", build).exit_code for build in (Build(None, {}), sized)] == [1, 0]


@pytest.mark.parametrize("value", ['"soft_cap"', '["mamba"]', "7", "[[1]]"])
def test_a_boards_operations_are_a_list_of_known_names(tmp_path, value):
    (path := tmp_path / "my.toml").write_text(f"{load_board().text}\noperations = {value}\n")
    with pytest.raises(ZynqlmError, match="'operations' must be a list of names from short_conv"):
        load_board(path)


def test_a_build_refuses_the_operations_that_it_lacks_and_runs_the_others():
    board = Build(None, {"operations": ("short_conv",)}).as_board()
    tasks = {task.name: task for task in generated.tasks(board)}
    library = simulators.plain_library(board)

    def failures(name):
        task = dataclasses.replace(tasks[name], library=library, machine=Machine.PLAIN_C)
        return "".join(direct.run([task])[0].failures)

    for name in ("token/lfm2", "malformed/no-program-features"):
        assert not generated.is_beyond(tasks[name], board) and not failures(name)
    for name in ("delta_net/window-of-4", "attention/gate", "lm_head_topk/soft-cap"):
        assert generated.is_beyond(tasks[name], board) and "ZL_BAD_OPCODE" in failures(name)
