"""zynqlmd and fabric.sh on a real Linux kernel: `make linux-check`.

The huge pages, their addresses, /dev/mem and the signals are Linux's own. The fabric is the
kernels' process, which sees only physical memory, and a script stands in for xmutil.
"""

import os
import re
import time
from pathlib import Path

import pytest

from support import bundles, models
from support.linux_guest import Guest
from support.loading import bit_file
from support.variants import full_bundle, run
from zynqlm import Board, builds
from zynqlm_tools import layout

XMUTIL = Path(__file__).with_name("xmutil.sh").read_bytes()
POOL = "/sys/kernel/mm/hugepages/hugepages-32768kB"
MEMORY = "/run/zynqlm-pages/zynqlmd-memory"
GREEDY = {"max_tokens": 8, "temperature": 0, "logprobs": 2}


@pytest.fixture(scope="module")
def bundle():
    """Its cache, of 64 MiB, lies across several pages."""
    return full_bundle(models.tiny(layers=4, context=32768), context=32768)


@pytest.fixture(scope="module")
def booted(bundle, tmp_path_factory):
    work = tmp_path_factory.mktemp("guest")
    run("load", bundle, "--linux", work / "zl", "--bitstream", bit_file(work / "x.bit"))
    files = {f"zl/{path.name}": path.read_bytes() for path in (work / "zl").iterdir()}
    two = bundles.of(models.tiny(layers=4, context=32768), context=32768, first_piece=900_000)
    files |= {f"two/{path.name}": path.read_bytes() for path in two.iterdir()}
    files |= {
        "bin/xmutil": XMUTIL,
        "state/slot": b"",
        **{f"bin/{n}": small_program(n) for n in ("flock", "as_nobody")},
    }
    with Guest(files, work).running() as guest:
        guest.shell("cd /zl")
        yield guest


@pytest.fixture
def guest(booted):
    booted.shell("./fabric.sh up")
    yield booted
    booted.fabric_runs.set()
    booted.shell("kill $! 2>&-; wait")


def small_program(name):
    """One that the installer's shell lacks."""
    zig, target = builds.cross_compiler(), ["-target", "aarch64-linux-musl", "-mcpu=cortex_a53"]
    objects = builds.compile_objects([Path(__file__).with_name(f"{name}.c")], [*target, "-O2"], zig)
    return builds.link(name, objects, [*target, "-static", "-s"], zig).read_bytes()


def start(guest, options="--virtual-fabric", folder="."):
    guest.shell(
        f": >/out; ./zynqlmd {folder} --listen /dev/ttyPS1 {options} >/out 2>&1 & "
        "until [ -s /out ]; do sleep 1; done"
    )


def why_cpu(guest, options="--virtual-fabric", folder="."):
    return guest.shell(
        f"./zynqlmd {folder} --console {options} 2>&1 </dev/null | grep 'cpu engine:'"
    )


def start_a_program_that_waits(guest):
    start(guest)
    with Board(guest.port):  # which has started it once
        guest.fabric_runs.clear()
    port = os.open(guest.port, os.O_RDWR | os.O_NOCTTY)
    deadline = time.monotonic() + 30
    while not guest.fabric_has_work():
        assert time.monotonic() < deadline
        os.write(port, b"RAW_PROMPT Once\r")
        time.sleep(0.5)
    os.close(port)


def test_the_fabric_answers_from_huge_pages(guest, bundle):
    with Board.simulate(bundle, engine="pl") as board:
        expected = board.generate("Once upon a time", **GREEDY)
    start(guest)
    with Board(guest.port) as board:
        reply = board.generate("Once upon a time", **GREEDY)
    assert (reply.engine, reply.ids, reply.logprobs) == ("pl", expected.ids, expected.logprobs)
    program = guest.mailbox().registers[layout.load("program").ZL_REG_PROGRAM // 4]
    assert 16 * program >= 0x8_0000_0000  # Linux's choice; the bundle's own plan is in low DDR
    run("selftest", "--port", guest.port, "--engine", "pl")

    assert "another zynqlmd" in why_cpu(guest)
    assert "Stop it first" in guest.shell("! ./fabric.sh down")
    guest.shell("kill $!; wait $! && ./fabric.sh down")
    assert guest.shell(f"cat {POOL}/nr_hugepages; ls /run; ls /lib/firmware/xilinx") == "0"


def test_weights_in_two_pieces_are_placed_anew(guest, bundle):
    with Board.simulate(bundle, engine="pl") as board:
        expected = board.generate("Once upon a time", **GREEDY)
    start(guest, folder="/two")
    with Board(guest.port) as board:
        reply = board.generate("Once upon a time", **GREEDY)
    assert (reply.engine, reply.ids, reply.logprobs) == ("pl", expected.ids, expected.logprobs)


def test_what_is_missing_is_named(guest):
    # QEMU's own registers show an empty fabric.
    assert "not configured" in why_cpu(guest, "")
    assert "no huge pages" in why_cpu(guest, "--virtual-fabric --pages /run")
    guest.shell(f"echo Node 0, zone DMA {'7 ' * 14}>/blocks; mount -o bind /blocks /proc/buddyinfo")
    assert "may move huge pages" in why_cpu(guest)
    guest.shell("umount /proc/buddyinfo")
    guest.shell("PAGES=1 ./fabric.sh up")
    assert "only 1 adjoin" in why_cpu(guest)
    assert "more that adjoin above them" in why_cpu(guest, folder="/two")
    assert guest.shell(f"cat {POOL}/free_hugepages") == "1"


def test_weights_beyond_the_memory_to_spare_are_refused(guest):
    guest.shell("echo MemAvailable: 2048 kB >/memory; mount -o bind /memory /proc/meminfo")
    said = guest.shell("! ./zynqlmd /two --console 2>&1 </dev/null")
    guest.shell("umount /proc/meminfo")
    assert "this Linux has 2 to spare" in said


def test_without_root_the_cores_answer_and_the_permission_is_named(guest):
    said = guest.shell(
        "printf 'SET MAX_TOKENS 2\\nRAW_PROMPT Once\\n' | as_nobody ./zynqlmd . --console"
    )
    assert "no permission to open /dev/mem. Start zynqlmd with sudo" in said
    assert "with 4 cores" in said
    assert re.search(r"2 out, .* cpu engine", said)
    assert "needs root" in guest.shell("! as_nobody ./fabric.sh up")


@pytest.mark.parametrize("signal", ["TERM", "SEGV", "USR1"])
def test_the_pages_are_kept_until_the_accelerator_is_idle(guest, signal):
    start_a_program_that_waits(guest)
    guest.shell(f"kill -{signal} $!; sleep 1; kill -0 $! && [ -e {MEMORY} ]")
    guest.fabric_runs.set()
    guest.shell(f"wait; [ ! -e {MEMORY} ]")
    assert not guest.fabric_has_work()


@pytest.mark.parametrize("signal", ["KILL", "TERM"])
def test_an_accelerator_that_may_still_run_keeps_its_pages(guest, signal):
    start_a_program_that_waits(guest)
    guest.shell(f"kill -{signal} $!; wait")
    assert guest.shell(f"cat {POOL}/free_hugepages") == "0"
    assert "stay reserved" in guest.shell("! ./fabric.sh down")
    assert "stuck" in why_cpu(guest)
    assert guest.shell(f"cat {POOL}/free_hugepages") == "0"

    guest.fabric_runs.set()
    start(guest)
    with Board(guest.port) as board:
        assert board.generate("Once", **GREEDY).engine == "pl"
