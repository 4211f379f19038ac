"""Weights that fit no one piece of DDR lie in two, and give the bits that they would in one."""

import dataclasses
import functools
import re

import pytest

from support import bundles, checkpoints, models, needs, rtl_tools
from support.variants import copied, run, run_json
from zynqlm import Board, ZynqlmError
from zynqlm.reference import selftest_image
from zynqlm.virtual import VirtualBoard
from zynqlm_tools.boards import load_board
from zynqlm_tools.export.weights import build_weights
from zynqlm_tools.inspection import inspect
from zynqlm_tools.loaders import uboot
from zynqlm_tools.plan import MIB, Plan, Shape, clear_of_u_boot, make_plan
from zynqlm_tools.weights_image import WeightsImage

HIGH_DDR = 0x8_0000_0000
QWEN3_4B = Shape(36, 2560, 32, 8, 128, 9728, 151936)


def plan_of(bundle):
    return Plan.from_image((bundle / "plan.bin").read_bytes())


def reply(bundle, engine, **board):
    options = {"max_tokens": 4, "ignore_eos": True, "logprobs": 3, "temperature": 0}
    with VirtualBoard(bundle, **board) as virtual, Board(virtual.port, engine=engine) as client:
        assert client.info.warnings == ()
        return client.generate([7, 8, 9, 7, 8], **options).logprobs


@functools.cache
def reply_in_one_piece(engine):
    return reply(bundles.tiny(), engine)


@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("most", [1, 900_000, 1_300_000])
def test_each_matrix_is_whole_in_one_of_two_files(tied, most):
    path = models.tiny(tied=tied)
    bundle = bundles.of(path, first_piece=most)
    whole, cut = WeightsImage(build_weights(path)), WeightsImage(bundle / "weights.bin")
    cut.check()
    for before, after in zip(whole.descriptors, cut.descriptors, strict=True):
        for place in (place for place, matrix in enumerate(before.matrix) if matrix.rows):
            assert (cut.blocks(after, place) == whole.blocks(before, place)).all()
    first, rest = (file.stat().st_size for file in cut.files)
    largest_step = 3 * 512 * 256 * 34 // 32  # an MLP
    assert most - largest_step - 4096 < first <= most or (most == 1 and rest > 1_250_000)
    assert first + rest < whole.size + 8192
    assert plan_of(bundle).regions["weights_rest"].address == HIGH_DDR
    assert set(inspect(bundle).integrity.values()) == {"intact"}


@pytest.mark.parametrize(
    ("engine", "machine", "fabric"),
    [
        *((engine, machine, "hls") for engine in ("pl", "cpu") for machine in ("native", "qemu")),
        ("pl", "native", "rtl"),
    ],
)
def test_a_reply_is_that_of_one_piece(engine, machine, fabric):
    options = {"split_caches": True} if machine == "native" else {}
    if machine == "qemu":
        needs.program("qemu-system-aarch64")
    if fabric == "rtl":
        rtl_tools.tool()
    found = reply(bundles.in_two_pieces(), engine, machine=machine, fabric=fabric, **options)
    expected = reply_in_one_piece(engine)
    if (engine, machine) == ("cpu", "qemu"):  # NEON adds in another order
        assert [each.token for each in found] == [each.token for each in expected]
        assert [e.logprob for e in found] == pytest.approx([e.logprob for e in expected], abs=1e-3)
    else:
        assert found == expected


def test_the_selftest_passes_and_bench_counts_the_same_bytes():
    bundle = bundles.of(models.tiny(), first_piece=900_000, selftest=selftest_image.build)
    run("selftest", "--sim", bundle)
    cut, whole = (run_json("bench", each, "--position", 8) for each in (bundle, bundles.tiny()))
    assert cut["useful_bytes"] == whole["useful_bytes"]
    assert cut["token"]["cycles"] == pytest.approx(whole["token"]["cycles"], rel=0.01)


def test_measure_times_the_memory_within_the_first_piece():
    rtl_tools.tool()
    options = ("--fabric", "rtl", "--no-bench", "--position", 1, "--prompt-tokens", 1)
    found = run_json("measure", "--sim", bundles.in_two_pieces(), *options)
    rates = [found["memory_gb_per_s"], *found["gb_per_s_by_stagger_kib"].values()]
    assert rates == pytest.approx([load_board("kv260").sustained_gb_per_s] * len(rates), rel=0.02)


def refusal_of_the_board(bundle):
    with (
        pytest.raises(ZynqlmError) as error,
        VirtualBoard(bundle) as virtual,
        Board(virtual.port) as board,
    ):
        board.generate([7], max_tokens=1)
    return str(error.value)


def test_damage_to_the_second_piece_is_found(tmp_path):
    bundle = copied(bundles.in_two_pieces(), tmp_path)
    rest = bundle / "weights_rest.bin"
    rest.write_bytes(rest.read_bytes()[:-1] + bytes([rest.read_bytes()[-1] ^ 1]))
    assert "weights image is damaged: its checksum is wrong" in refusal_of_the_board(bundle)
    assert "with weights_rest.bin is damaged" in inspect(bundle).obstacles[0]
    rest.unlink()
    assert "has lost weights_rest.bin" in refusal_of_the_board(bundle)
    assert [r.partition(":")[0] for r in inspect(bundle).obstacles] == [
        "weights_rest.bin is missing"
    ]


@pytest.mark.parametrize("cut", [4096, 600_000 // 64 * 64], ids=["in the vectors", "in a matrix"])
def test_the_firmware_refuses_a_cut_that_the_image_was_not_made_for(tmp_path, cut):
    bundle = copied(bundles.in_two_pieces(), tmp_path)
    data, plan = WeightsImage(bundle / "weights.bin").data, plan_of(bundle)
    for name, piece in (("weights", data[:cut]), ("weights_rest", data[cut:])):
        (bundle / f"{name}.bin").write_bytes(piece)
        plan.regions[name] = dataclasses.replace(plan.regions[name], bytes=len(piece))
    (bundle / "plan.bin").write_bytes(plan.image())
    assert "cuts it where it can't be cut" in refusal_of_the_board(bundle)


@pytest.mark.parametrize(
    ("name", "change"),
    [("weights_rest", {"address": 0x2800_0000}), ("descriptors", {"bytes": 4096})],
    ids=["below the first", "no room for the descriptors"],
)
def test_the_firmware_refuses_a_misplaced_second_piece(tmp_path, name, change):
    bundle = copied(bundles.in_two_pieces(), tmp_path)
    plan = plan_of(bundle)
    plan.regions["weights"] = dataclasses.replace(plan.regions["weights"], address=0x3000_0000)
    plan.regions[name] = dataclasses.replace(plan.regions[name], **change)
    (bundle / "plan.bin").write_bytes(plan.image())
    assert "second piece is misplaced" in refusal_of_the_board(bundle)


@pytest.mark.parametrize(
    ("board", "recipe", "context", "pieces"),
    [
        ("kv260", "Q4_K_M", 4096, 2),
        ("zcu102", "Q6_K", 2048, 2),
        ("aup-zu3-8gb", "Q4_K_M", 2048, 1),
        ("kv260", "Q4_K_M", 16384, "up to 7[12].. would fit"),
        ("zcu104", "Q4_K_M", 2048, "No context would fit"),
    ],
)
def test_qwen3_4b_is_cut_only_where_it_must_be(tmp_path, board, recipe, context, pieces):
    checkpoints.write_shaped_settings(tmp_path, "qwen3-4b")
    report = inspect(tmp_path, board, context, recipe=recipe)
    if isinstance(pieces, str):
        (reason,) = report.obstacles
        assert re.search(pieces, reason), reason
    else:
        assert report.obstacles == []
        assert sum(part["name"].startswith("weights") for part in report.ddr) == pieces


@pytest.mark.parametrize("medium", ["sd", "tftp"])
@pytest.mark.parametrize(
    ("board", "sizes"), [("kv260", (1370 * MIB, 2000 * MIB)), ("aup-zu3-8gb", (4100 * MIB, 0))]
)
def test_no_file_for_u_boot_is_too_large_for_fat32(medium, board, sizes):
    images = {"tokenizer_bytes": 1, "weights_bytes": sizes[0], "weights_rest_bytes": sizes[1]}
    plan = make_plan(board, QWEN3_4B, 2048, **images)
    assert clear_of_u_boot(plan, load_board(board)) is plan
    files = {
        file: piece
        for name, region in plan.files().items()
        for file, piece in uboot.files_on(medium, name, region).items()
        if name.startswith("weights")
    }
    assert sum(piece.bytes for piece in files.values()) == sum(sizes)
    assert max(piece.bytes for piece in files.values()) < 2**32
    image = uboot.script_image(uboot.script(plan, load_board(board), medium))
    assert {name for name in uboot.loaded_files(image) if "weights" in name} == files.keys()
    assert len(image) < MIB  # the room for boot.scr
