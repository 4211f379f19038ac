"""`zynqlm firmware` and `zynqlm load`."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import zipfile

import pytest

from support import bundles, needs
from support.loading import AFTER, BEFORE, FABRIC_CLOCK, IOPLL, RESET_PIN, bit_file, zynqlm
from support.stand_ins import StandIn
from support.variants import run
from zynqlm import Board
from zynqlm.deploy import loading
from zynqlm.virtual import qemu
from zynqlm.virtual.cable import Cable
from zynqlm.virtual.processes import Processes
from zynqlm_tools.boards import load_board
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.loaders import bitstream

XSDB = """
set argv [lassign $argv script]
set argc [llength $argv]
array set registers {%s}
proc after {args} {}
proc mrd {force value address} {
    set key [expr {$address}]
    return [expr {[info exists ::registers($key)] ? $::registers($key) : 0}]
}
proc mwr {force address value} {
    set ::registers([expr {$address}]) [expr {$value}]
    record mwr [expr {$address}] [expr {$value}]
}
"""


@pytest.fixture
def bundle():
    return bundles.tiny("llama", "Q8_0")


def play_xsdb(folder, monkeypatch, registers=BEFORE):
    values = " ".join(f"{address} {value}" for address, value in registers.items())
    (folder / "psu init.tcl").write_text("proc psu_init {} {record psu_init}\n")
    return StandIn("xsdb", XSDB % values, folder, monkeypatch)


@contextlib.contextmanager
def bare_qemu(options, uart, files, start, ram="2G"):
    """QEMU with nothing of ours in it but these files, and leftovers where .bss is."""
    needs.program(qemu.PROGRAM)
    command = [*qemu.headless(), "-M", f"xlnx-zcu102,{options}", "-m", ram, "-nic", "none"]
    for path, address in files:
        command += ["-device", f"loader,file={path},addr={address},force-raw=on"]
    with contextlib.closing(Cable(None)) as cable, contextlib.closing(Processes()) as processes:
        link = cable.board_end.fileno()
        command += ["-chardev", f"socket,id=link,fd={link}", *["-serial", "null"] * uart]
        processes.start("qemu", [*command, "-serial", "chardev:link", *start], [link])
        yield cable.port


def assert_answers_as_the_virtual_board(port, bundle):
    with Board.simulate(bundle, engine="cpu") as virtual:
        expected = virtual.generate("Once", max_tokens=6, temperature=0)
    with Board(port) as board:
        reply = board.generate("Once", max_tokens=6, temperature=0)
    assert (reply.ids, reply.engine) == (expected.ids, "cpu")
    assert reply.ids


def test_the_cards_files_answer_from_where_boot_scr_puts_them(bundle, tmp_path):
    zynqlm("load", bundle, "--sd", tmp_path)
    script = (tmp_path / "boot.scr").read_bytes()[72:].decode()
    loads = re.findall(r"^ *load \S+ (0x\w+) \$\{prefix\}(\S+)", script, re.MULTILINE)
    (entry,) = re.findall(r"^ *go (0x\w+)", script, re.MULTILINE)
    (tmp_path / "leftovers").write_bytes(b"\xa5" * (40 << 20))
    files = [*((tmp_path / name, at) for at, name in loads), (tmp_path / "leftovers", 0x400000)]
    # As U-Boot leaves it: below EL3, with PSCI. QEMU offers that only to a -kernel, which jumps.
    jump = tmp_path / "jump"
    jump.write_bytes((0xD2A00000 | int(entry, 16) >> 11).to_bytes(4, "little") + b"\0\0\x1f\xd6")
    with bare_qemu("virtualization=on", 1, files, ["-kernel", jump]) as port:
        assert_answers_as_the_virtual_board(port, bundle)


@pytest.mark.parametrize(
    ("exported", "board", "ram"),
    [(bundles.tiny, "zcu104", "2G"), (bundles.in_two_pieces, "zcu102", "4G")],
)
def test_the_files_answer_from_where_xsdb_puts_them(exported, board, ram, tmp_path, monkeypatch):
    bundle, xsdb = exported(), play_xsdb(tmp_path, monkeypatch)
    zynqlm("load", bundle, "--board", board, "--jtag", tmp_path / "psu init.tcl")
    *images, (_, elf) = xsdb.calls("dow")
    assert not xsdb.calls("fpga")
    with bare_qemu("secure=on", 0, [call[2:] for call in images], ["-kernel", elf], ram) as port:
        assert_answers_as_the_virtual_board(port, bundle)


@pytest.mark.parametrize(
    ("board", "iopll", "divisor"),
    [
        ("kv260", 0x2D00, 6),
        ("kv260", 0x13C00, 4),
        ("ultra96v2", 0x2D00, 10),
        ("ultra96v2", 0x13C00, 7),
    ],
)
def test_xsdb_starts_the_fabric_before_the_firmware(
    bundle, tmp_path, monkeypatch, board, iopll, divisor
):
    xsdb = play_xsdb(tmp_path, monkeypatch, {**BEFORE, IOPLL: iopll})
    bits = bit_file(tmp_path / "a [b] $c.bit", load_board(board).part)
    loading.run_xsdb(loading.BootFiles.gather(bundle, board, None, bits), tmp_path / "psu init.tcl")
    writes = [(int(address), int(value)) for _, address, value in xsdb.calls("mwr")]
    expected = {**AFTER, FABRIC_CLOCK: 0x01010000 | divisor << 8}
    del expected[IOPLL]
    assert expected.items() <= dict(writes).items()
    assert writes[-1] == (RESET_PIN, 0x80000001)
    assert writes.index((RESET_PIN, 1)) < writes.index((FABRIC_CLOCK, expected[FABRIC_CLOCK]))
    assert xsdb.calls("fpga") == [["fpga", "-file", str(bits)]]
    steps = " ".join(call[0] for call in xsdb.calls() if call[0] != "targets")
    order = r"connect (mwr )+rst fpga psu_init rst (mwr )+configparams (dow )+con disconnect"
    assert re.fullmatch(order, steps)


@pytest.mark.parametrize("user_id", ["0X5A4C00C8", "5a4c00c8", None])
def test_no_loader_runs_a_design_faster_than_it_was_timed(bundle, tmp_path, monkeypatch, user_id):
    """The bundle's board says 250 MHz, and the design's header or its board.toml 200."""
    needs.program("dtc")
    (built := tmp_path / "from the lab").mkdir()
    bit_file(built / "zynqlm.bit", user_id=user_id or "0XFFFFFFFF")
    if user_id is None:
        (built / "board.toml").write_text(load_board().changed(fabric_mhz=200).text)
    xsdb = play_xsdb(tmp_path, monkeypatch, {**BEFORE, IOPLL: 0x13C00})
    a_fifth = ["mwr", str(FABRIC_CLOCK), str(0x01010500)]
    with zipfile.ZipFile(built / "zynqlm.xsa", "w") as platform:
        platform.write(tmp_path / "psu init.tcl", "psu_init.tcl")

    said = zynqlm("load", bundle, "--bitstream", built, "--jtag", built / "zynqlm.xsa").stderr
    assert "timed for 200 MHz" in said
    assert a_fifth in xsdb.calls("mwr")
    assert xsdb.calls("psu_init")
    run("load", bundle, "--bitstream", built / "zynqlm.bit", "--sd", tmp_path / "card")
    assert "runs at 200 MHz" in (tmp_path / "card/boot.cmd").read_text()
    run("load", bundle, "--bitstream", built, "--linux", tmp_path / "zl")
    assert "timed_mhz=200\n" in (tmp_path / "zl/fabric.sh").read_text()
    assert "clock-rates = <200" in (tmp_path / "zl/zynqlm.dtso").read_text()
    if user_id:
        by_hand = [bundle / "jtag.tcl", "fsbl.elf", "ours.elf", built / "zynqlm.bit"]
        subprocess.run([xsdb.program, *by_hand], check=True)
        assert a_fifth in xsdb.calls("mwr")


def test_the_bundles_own_xsdb_script_takes_an_fsbl(bundle, tmp_path, monkeypatch):
    xsdb = play_xsdb(tmp_path, monkeypatch)
    subprocess.run([xsdb.program, bundle / "jtag.tcl", "fsbl.elf", "ours.elf"], check=True)
    steps = [call[-1] for call in xsdb.calls() if call[0] in ("dow", "con", "stop")]
    assert steps[:3] + steps[-2:] == ["fsbl.elf", "con", "stop", "ours.elf", "con"]
    assert ["dow", "-data", str(bundle / "plan.bin"), "0x4000000"] in xsdb.calls()


def test_xsdb_missing_or_failing(bundle, tmp_path, monkeypatch):
    boot_files = loading.BootFiles.gather(bundle, None, None, None)
    StandIn("xsdb", "error {no targets found}", tmp_path, monkeypatch)
    with pytest.raises(ZynqlmError, match=r"xsdb failed.*JTAG cable"):
        loading.run_xsdb(boot_files, tmp_path / "init.tcl")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ZynqlmError, match=r"xsdb is not on PATH.*--sd"):
        loading.run_xsdb(boot_files, tmp_path / "init.tcl")


def test_boot_scr_is_what_mkimage_makes(bundle, tmp_path):
    loading.write_folder(loading.BootFiles.gather(bundle, None, None, None), tmp_path, "sd")
    command = [
        needs.program("mkimage"),
        "-A",
        "arm64",
        "-T",
        "script",
        "-C",
        "none",
        "-n",
        "zynqlm",
    ]
    command += ["-d", tmp_path / "boot.cmd", tmp_path / "theirs"]
    subprocess.run(command, env={**os.environ, "SOURCE_DATE_EPOCH": "0"}, check=True)
    assert (tmp_path / "boot.scr").read_bytes() == (tmp_path / "theirs").read_bytes()
    assert (tmp_path / "boot.cmd").read_text() == (bundle / "sd.cmd").read_text()


def test_a_card_keeps_its_other_files_and_loses_our_stale_ones(bundle, tmp_path):
    card = tmp_path / "card"
    card.mkdir()
    (card / "BOOT.BIN").write_text("the board's")
    zynqlm("load", bundle, "--sd", card, "--bitstream", bit_file(tmp_path / "x.bit"))
    assert (card / "fabric.bit").read_bytes() == (tmp_path / "x.bit").read_bytes()
    written = json.loads(zynqlm("load", bundle, "--sd", card, "--json").stdout)["files"]
    assert sorted(map(str, card.iterdir())) == sorted([*written, str(card / "BOOT.BIN")])


@pytest.mark.parametrize(
    "name", ["boot.scr", "boot.scr.uimg", "extlinux/extlinux.conf", "firmware.bin", "weights.bin"]
)
def test_another_systems_card_is_left_alone(bundle, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("theirs")
    with pytest.raises(ZynqlmError, match=f"{name} belongs to another system"):
        loading.write_folder(loading.BootFiles.gather(bundle, None, None, None), tmp_path, "sd")
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["theirs"]


def test_an_ubuntu_card_is_pointed_to_linux_and_not_to_renaming_its_files(bundle, tmp_path):
    for name in ("boot.scr.uimg", "image.fit"):
        (tmp_path / name).write_text("Ubuntu's")
    with pytest.raises(ZynqlmError, match=r"Leave it as it is.*--linux DIR") as error:
        loading.write_folder(loading.BootFiles.gather(bundle, None, None, None), tmp_path, "sd")
    assert "ename" not in str(error.value).replace(str(tmp_path), "")


def test_nothing_faulty_reaches_a_card(bundle, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    card = ("--sd", tmp_path / "card")
    assert "--tftp DIR" in zynqlm("load", copy, status=2).stderr
    assert "the bundle itself" in zynqlm("load", copy, "--sd", copy, status=1).stderr
    not_firmware = ("--firmware", copy / "plan.bin")
    assert "firmware.elf" in zynqlm("load", copy, *card, *not_firmware, status=1).stderr
    with (copy / "weights.bin").open("r+b") as weights:
        weights.seek(9000)
        weights.write(b"damage")
    assert "weights.bin is damaged" in zynqlm("load", copy, *card, status=1).stderr
    assert not card[1].exists()


def test_a_wrong_bitstream_is_refused(tmp_path):
    path, kv260 = tmp_path / "x.bit", load_board("kv260")
    with pytest.raises(ZynqlmError, match=r"xczu9eg.*kv260 has an xck26"):
        bitstream.check(bit_file(path, "xczu9eg-ffvb1156-2-e"), kv260)
    whole = bit_file(path).read_bytes()
    for size in (0, 20, 70, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(ZynqlmError, match="truncated" if size > 100 else r"not a \.bit"):
            bitstream.check(path, kv260)


@pytest.mark.parametrize("board", ["kv260", "zcu104"])
def test_the_firmware_command(board, bundle, tmp_path):
    report = json.loads(zynqlm("firmware", "--board", board, "-o", tmp_path, "--json").stdout)
    assert report["uart"] == (0 if board.startswith("zcu") else 1)
    raw = (tmp_path / "firmware.bin").read_bytes()
    assert board.encode() + b"\0" in raw
    assert raw[:4] == bytes.fromhex("df4f03d5")  # msr daifset, #15
    card = tmp_path / "card"
    loading.write_folder(loading.BootFiles.gather(bundle, board, tmp_path, None), card, "tftp")
    assert (card / "firmware.bin").read_bytes() == raw
