"""boot.scr in a stock U-Boot, found by its own boot sequence.

Debian builds U-Boot for QEMU's `virt` machine but not for the ZynqMP. There RAM starts at 1 GiB, so
the files' addresses are moved up; the ZynqMP's registers are plain RAM; and there is no `fpga`.
"""

import contextlib
import dataclasses
import itertools
import os
import re
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from support import bundles, needs
from support.loading import AFTER, BEFORE, FABRIC_CLOCK, IOPLL, bit_file
from zynqlm.deploy import loading
from zynqlm.virtual import qemu
from zynqlm.virtual.processes import Processes
from zynqlm_tools.boards import load_board
from zynqlm_tools.loaders import uboot
from zynqlm_tools.plan import FIRMWARE, MIB, Region, Shape, make_plan

U_BOOT = Path("/usr/lib/u-boot/qemu_arm64/u-boot.bin")
RAM, SHIFT = 0x4000_0000, 0x5000_0000
HIGH_DDR = 0x8_0000_0000
# What U-Boot 2024 on a Kria refuses to load a file to. A device tree makes 2023.01 do the same.
REFUSED = [(0x3ED0_0000, 0x4_0000), (0x3EF0_0000, 0x4_0000), (HIGH_DDR, 256 * MIB)]
# Written whole, as psu_init does: the GPIO bank of pl_resetn0, which only our design sees.
BANK_5 = dict.fromkeys((0xFF0A0054, 0xFF0A0344, 0xFF0A0348), 0x80000000)


def moved(address):
    return address + SHIFT if address < HIGH_DDR else address - HIGH_DDR + 0xD000_0000


def prepare(folder, medium, program_fabric="true", bundle=None, **addresses):
    bits = bit_file(folder.parent / "x.bit")
    boot_files = loading.BootFiles.gather(bundle or bundles.tiny(), None, None, bits)
    for name, address in addresses.items():
        boot_files.plan.regions[name] = dataclasses.replace(
            boot_files.plan.regions[name], address=address
        )
    loading.write_folder(boot_files, folder, medium)
    script = re.sub(
        r"^( *(?:load \S+|tftpboot|go|cp\.b))((?: 0x\w+){1,2})",
        lambda found: found[1] + "".join(f" {moved(int(at, 16)):#x}" for at in found[2].split()),
        (folder / "boot.cmd").read_text().replace("fpga loadb", program_fabric),
        flags=re.MULTILINE,
    )
    (folder / "boot.scr").write_bytes(uboot.script_image(script))
    return boot_files


def reserve_in_device_tree(command, tree):
    subprocess.run([*command, "-nic", "none", "-M", f"dumpdtb={tree}"], check=True)
    put = [needs.program("fdtput"), "-p", "-t", "x", tree]
    for cells in ("#address-cells", "#size-cells"):
        subprocess.run([*put, "/reserved-memory", cells, "2"], check=True)
    for address, size in REFUSED:
        reg = f"0 {moved(address):x} 0 {size:x}".split()
        subprocess.run([*put, f"/reserved-memory/r@{address:x}", "reg", *reg], check=True)


def boot(folder, medium, registers, ram):
    """Returns what U-Boot printed until the script failed, or jumped to the firmware."""
    if not U_BOOT.exists():
        needs.missing("Debian's u-boot-qemu is not installed; `make test` installs it")
    needs.program(qemu.PROGRAM)
    os.ftruncate(ram, 4 << 30)
    for address, value in registers.items():
        os.pwrite(ram, struct.pack("<I", value), address - RAM)
    command = [*qemu.headless(), "-M", "virt", "-cpu", "cortex-a53", "-m", "4G", "-bios", U_BOOT]
    reserve_in_device_tree(command, folder.parent / "virt.dtb")
    command += ["-dtb", folder.parent / "virt.dtb", "-M", "memory-backend=ram"]
    command += ["-object", f"memory-backend-file,id=ram,size=4G,mem-path=/dev/fd/{ram},share=on"]
    if medium == "sd":
        command += ["-nic", "none", "-drive", f"if=virtio,format=raw,readonly=on,file=fat:{folder}"]
    else:
        command += ["-netdev", f"user,id=net,restrict=on,tftp={folder},bootfile=boot.scr"]
        command += ["-device", "virtio-net-device,netdev=net"]
    console, far = socket.socketpair()
    with console, far, contextlib.closing(Processes()) as processes:
        command += ["-chardev", f"socket,id=tty,fd={far.fileno()}", "-serial", "chardev:tty"]
        processes.start("qemu", command, [ram, far.fileno()])
        console.settimeout(120)
        said = ""

        def hear(pattern):
            nonlocal said
            while not re.search(pattern, said):
                said += console.recv(4096).decode(errors="replace")

        hear("Hit any key")
        console.sendall(b" ")
        hear("=> ")
        by_hand = "setenv autoload no; dhcp; tftpboot ${scriptaddr} boot.scr; source ${scriptaddr}"
        console.sendall(b"boot\n" if medium == "sd" else by_hand.encode() + b"\n")
        hear(r"zynqlm was not started:.*\n|SCRIPT FAILED|Starting application.*\n")
        return said


@pytest.fixture
def ram():
    descriptor = os.memfd_create("ram")
    yield descriptor
    os.close(descriptor)


def read(ram, address, size):
    return os.pread(ram, size, address - RAM)


def registers_now(ram):
    return {address: struct.unpack("<I", read(ram, address, 4))[0] for address in BEFORE}


@pytest.mark.parametrize(("medium", "iopll", "divisor"), [("sd", 0x2D00, 6), ("tftp", 0x13C00, 4)])
def test_u_boot_loads_everything_and_starts_the_fabric(
    tmp_path, ram, monkeypatch, medium, iopll, divisor
):
    folder = tmp_path / "card"
    monkeypatch.setattr(uboot, "_STAGING", Region("small pieces", 0x0410_0000, 300_000))
    boot_files = prepare(folder, medium, bundle=bundles.in_two_pieces(), weights=0x3EC8_0000)
    regions = boot_files.plan.regions
    assert [len(uboot.pieces(regions[name])) for name in ("weights", "weights_rest")] == [3, 3]
    said = boot(folder, medium, {**BEFORE, IOPLL: iopll}, ram)
    assert f"Starting application at {FIRMWARE.address + SHIFT:#x}" in said
    raw = (folder / "firmware.bin").read_bytes()
    assert read(ram, FIRMWARE.address + SHIFT, len(raw)) == raw
    for name, region in boot_files.plan.files().items():
        image = (
            boot_files.plan.image()
            if name == "plan.bin"
            else (boot_files.bundle / name).read_bytes()
        )
        assert read(ram, moved(region.address), region.bytes) == image
    clocks = {IOPLL: iopll, FABRIC_CLOCK: 0x01010000 | divisor << 8}
    assert registers_now(ram) == AFTER | BANK_5 | clocks


@pytest.mark.parametrize("medium", ["sd", "tftp"])
@pytest.mark.parametrize("size", [100 * MIB, 640 * MIB + 16, 1926 * MIB])
def test_large_weights_are_never_loaded_where_u_boot_2024_refuses(medium, size):
    shape = Shape(28, 3072, 24, 8, 128, 8192, 128256)
    plan = make_plan("kv260", shape, 2048, tokenizer_bytes=1, weights_bytes=size)
    script = uboot.script(plan, load_board("kv260"), medium)
    steps = re.findall(r" (0x\w+) \S*weights\.bin.*\n(?: *cp\.b \1 (\w+))?", script)
    ends = [int(copied or loaded, 16) for loaded, copied in steps] + [plan.regions["weights"].end]
    assert ends[0] == plan.regions["weights"].address
    for (loaded, _), (start, end) in zip(steps, itertools.pairwise(ends), strict=True):
        first, last = int(loaded, 16), int(loaded, 16) + end - start
        assert first < last <= 0x7FF0_0000 - 160 * MIB
        assert not any(first < address + size and address < last for address, size in REFUSED)


def test_the_script_reads_no_register_that_an_older_u_boot_would_abort_at(tmp_path):
    """There `setexpr.l` reads 8 bytes, and a device takes no unaligned access."""
    prepare(tmp_path / "card", "sd")
    reads = re.findall(r"\*(0x\w+)", (tmp_path / "card/boot.cmd").read_text())
    assert {int(address, 16) % 8 for address in reads} == {0}


def test_a_missing_file_stops_the_script_by_name(tmp_path, ram):
    prepare(tmp_path / "card", "sd")
    (tmp_path / "card/weights.bin").unlink()
    said = boot(tmp_path / "card", "sd", BEFORE, ram)
    assert "zynqlm was not started: could not load weights.bin" in said
    assert "Starting application" not in said


def test_a_refused_bitstream_stops_the_script_before_any_register(tmp_path, ram):
    prepare(tmp_path / "card", "sd", program_fabric="false")
    said = boot(tmp_path / "card", "sd", BEFORE, ram)
    assert "zynqlm was not started: could not program the fabric" in said
    assert registers_now(ram) == BEFORE
