"""A folder from which Vivado alone builds the bitstream, on any computer."""

import os
import re
from pathlib import Path

from zynqlm.client import notices
from zynqlm.cycles.resources import block_design
from zynqlm.deploy import checksums
from zynqlm_tools import layout
from zynqlm_tools.boards import LEAST_FABRIC_MHZ, BoardSpec, Engine, Sequencer
from zynqlm_tools.loaders import BOARD_FILE, bitstream, fabric_setup
from zynqlm_tools.ownership import FolderKind, first_bytes, free_name
from zynqlm_tools.plan import ddr_banks
from zynqlm_tools.rtl import sources as rtl_sources
from zynqlm_tools.sources import source_root

Value = str | int | float | list["Value"]

PRODUCTS = (bitstream.FILE, "zynqlm.xsa", "psu_init.tcl")
OUTCOME = "outcome.txt"

_SETTINGS = "settings.tcl"
_SCRIPTS = ("build.tcl", "block_design.tcl", "steps.tcl", "clock.tcl", "zl_presence.v")
# Every name that we or build.tcl write in the folder.
_NAMES = (
    *(*_SCRIPTS, *PRODUCTS, _SETTINGS, OUTCOME, BOARD_FILE, checksums.FILE, "rtl", "ip"),
    *("clock.xdc", "timing.txt", "utilization.txt", "project", "previous", "vivado.log"),
)
_MOST_JOBS = 4  # each takes gigabytes


def _earlier_names(folder: Path) -> tuple[str, ...]:
    settings = folder / _SETTINGS
    return _NAMES if settings.is_file() and first_bytes(settings).startswith(b"set zl(") else ()


_KIND = FolderKind("a folder for Vivado", _earlier_names, shared=True)


def check(folder: Path) -> None:
    """Refuses a folder in which the build would overwrite someone's file."""
    _KIND.check(folder, _NAMES)


def write(folder: Path, board: BoardSpec, engine: Engine, ips: Path | None) -> None:
    """`ips` has what Vitis made, for the HLS sequencer; without it the design is all RTL."""
    check(folder)
    top = rtl_sources.ENGINE if ips else rtl_sources.ACCELERATOR
    rtl = rtl_sources.texts(board, top) if engine == "rtl" else {}
    scripts = source_root() / "boards" / "vivado"
    files = {
        _SETTINGS: _settings(board, "hls" if ips else "rtl", engine, list(rtl)).encode(),
        **{name: (scripts / name).read_bytes() for name in _SCRIPTS},
        **{f"rtl/{name}": text.encode() for name, text in rtl.items()},
    }
    for path in filter(Path.is_file, ips.rglob("*")) if ips else ():
        files[f"ip/{path.relative_to(ips or '').as_posix()}"] = path.read_bytes()
    _clear(folder)
    # build.tcl rewrites the board's file, so that one has no checksum.
    for name, data in {**files, BOARD_FILE: board.plain_text().encode()}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    checksums.write(folder, files)


def _clear(folder: Path) -> None:
    """Removes the earlier sources, but for those that were edited."""
    for name in checksums.read(folder):
        path = folder / name
        if path.is_file() and checksums.differs(folder, name):
            kept = path.rename(path.with_name(free_name(path.parent, path.name)))
            notices.note(f"{name} had been edited, and is kept as {kept.name}")
        path.unlink(missing_ok=True)


def _settings(board: BoardSpec, sequencer: Sequencer, engine: Engine, rtl_names: list[str]) -> str:
    fabric, ports = layout.load("fabric"), layout.load("engine")
    banks: list[Value] = []
    for name, bank in zip(("LOW", "HIGH"), ddr_banks(board), strict=False):
        # A segment's range is a power of two.
        banks += [name, [f"{bank.address:#x}", f"{1 << (bank.bytes - 1).bit_length():#x}"]]
    values: dict[str, Value] = {
        "part": board.part,
        "vivado_board": board.vivado_board,
        "fabric_mhz": board.fabric_mhz,
        "least_mhz": LEAST_FABRIC_MHZ,
        "pll_mhz": fabric_setup.usual_pll_khz(board) / 1000,
        "clock_stamp": f"{bitstream.CLOCK_STAMP:#x}",
        "port_bytes": ports.ZL_PORTS * ports.ZL_BEAT_BYTES,
        "sustained_gb_per_s": board.sustained_gb_per_s,
        "uart": board.uart,
        "uart_mio": "" if board.uart_mio is None else board.uart_mio,
        "ddr_banks": banks,
        "sequencer": sequencer,
        "engine": engine,
        "rtl_files": [f"rtl/{name}" for name in rtl_names],
        "jobs": min(os.cpu_count() or 1, _MOST_JOBS),
        "control_address": f"{fabric.ZL_CONTROL_ADDRESS:#x}",
        "control_bytes": f"{fabric.ZL_CONTROL_BYTES:#x}",
        "signature": fabric.ZL_FABRIC_SIGNATURE,
        "signature_bits": fabric.ZL_FABRIC_SIGNATURE_BITS,
        "streams": [word for stream in block_design.streams() for word in stream],
    }
    return "".join(f"set zl({name}) {_word(value)}\n" for name, value in values.items())


def _word(value: Value) -> str:
    if isinstance(value, list):
        return f"[list {' '.join(map(_word, value))}]"
    return '"' + re.sub(r'[\\"$\[\]]', r"\\\g<0>", str(value)) + '"'
