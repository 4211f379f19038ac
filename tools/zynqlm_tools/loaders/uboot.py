"""U-Boot scripts, and the legacy image that makes one a boot.scr."""

import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import Literal

from zynqlm_tools import layout
from zynqlm_tools.boards import BoardSpec
from zynqlm_tools.loaders import fabric_setup
from zynqlm_tools.loaders.fabric_setup import PS
from zynqlm_tools.plan import BITSTREAM, FIRMWARE, MIB, Plan, Region

Medium = Literal["sd", "tftp"]

FIRMWARE_FILE = "firmware.bin"
BITSTREAM_FILE = "fabric.bit"
IMAGE_NAME = b"zynqlm"

# U-Boot 2024 refuses to load a file to these, but copies there.
_REFUSED = (
    Region("the R5 cores' memory in a Kria's device tree", 0x3ED0_0000, 4 * MIB),
    Region("high DDR", layout.load("plan").ZL_HIGH_DDR, 1 << 40),
)
_STAGING = BITSTREAM  # free again once the fabric is programmed
_LARGEST_FAT_FILE = (1 << 32) - 1

_HEADER = struct.Struct(">7I4B32s")
_MAGIC = 0x27051956
_LINUX, _ARM64, _SCRIPT, _UNCOMPRESSED = 5, 22, 6, 0

# Distro boot and bootstd name the partition that holds boot.scr. Run by hand, we look for it.
_FIND_CARD = """\
setenv zl_card ${devtype} ${devnum}:${distro_bootpart}
if test -z "${distro_bootpart}"; then
  if test -e usb 0:1 plan.bin; then setenv zl_card usb 0:1; fi
  if test -e mmc 0:1 plan.bin; then setenv zl_card mmc 0:1; fi
  if test -e mmc 1:1 plan.bin; then setenv zl_card mmc 1:1; fi
fi"""
_FIND_SERVER = """\
setenv autoload no
if test -z "${ipaddr}"; then dhcp; fi"""
# `exit` leaves only the innermost `if` in some releases, so a variable carries a failure.
_WHILE_WELL = 'if test -z "${zl_failed}"; then'


def pieces(region: Region) -> list[Region]:
    """The parts in which the image for `region` is loaded: just one, where U-Boot allows that."""
    if not _is_refused(region):
        return [region]
    starts = range(region.address, region.end, _STAGING.bytes)
    return [Region(region.name, at, min(_STAGING.bytes, region.end - at)) for at in starts]


def files_on(medium: Medium, name: str, region: Region) -> dict[str, Region]:
    """An image's pieces are files of their own for TFTP, which sends only whole files, and on a
    card if the image is too large for FAT32."""
    if len(parts := pieces(region)) == 1 or (medium == "sd" and region.bytes <= _LARGEST_FAT_FILE):
        return {name: region}
    return {f"{name}.{index:03}": piece for index, piece in enumerate(parts)}


def _is_refused(region: Region) -> bool:
    return any(region.address < other.end and other.address < region.end for other in _REFUSED)


def script(plan: Plan, board: BoardSpec, medium: Medium, *, bitstream: bool = False) -> str:
    """Loads the bundle and the firmware, programs the fabric if asked to, and starts."""
    fetch = "load ${zl_card}" if medium == "sd" else "tftpboot"
    folder = "${prefix}" if medium == "sd" else ""

    def load(name: str, to: Region, part: str = "") -> Iterator[str]:
        first = _STAGING.address if _is_refused(to) else to.address
        yield _WHILE_WELL
        yield f"  {fetch} {first:#x} {folder}{name}{part} || setenv zl_failed could not load {name}"
        if first != to.address:
            yield f"  cp.b {first:#x} {to.address:#x} {to.bytes:#x}"
        yield "fi"

    def load_image(name: str, region: Region) -> Iterator[str]:
        if len(parts := pieces(region)) == 1:
            yield from load(name, region)
        elif len(files := files_on(medium, name, region)) == 1:
            for piece in parts:
                yield from load(
                    name, piece, f" {piece.bytes:#x} {piece.address - region.address:#x}"
                )
        else:
            yield f"# The pieces are those of: split -d -a 3 -b {_STAGING.bytes} {name} {name}."
            for file, piece in files.items():
                yield from load(file, piece)

    lines = [
        f"# Starts zynqlm on the {board.name}. `zynqlm load` makes boot.scr from such a script,",
        f"# and puts {FIRMWARE_FILE} and the images beside it.",
        "setenv zl_failed",
        "setenv autostart no",
        _FIND_CARD if medium == "sd" else _FIND_SERVER,
    ]
    if bitstream:
        lines += load(BITSTREAM_FILE, BITSTREAM)
        lines += [
            _WHILE_WELL,
            f"  fpga loadb 0 {BITSTREAM.address:#x} ${{filesize}} "
            f"|| setenv zl_failed could not program the fabric with {BITSTREAM_FILE}",
            "fi",
            _WHILE_WELL,
            *(f"  {line}" for line in _start_fabric(board)),
            "fi",
        ]
    for name, region in {**plan.files(), FIRMWARE_FILE: FIRMWARE}.items():
        lines += load_image(name, region)
    lines += [
        _WHILE_WELL,
        "  dcache off",  # which writes the files back to DDR; not every `go` does it
        "  icache flush",
        f"  go {FIRMWARE.address:#x}",
        "fi",
        'echo "zynqlm was not started: ${zl_failed}"',
    ]
    return "\n".join(lines) + "\n"


def _start_fabric(board: BoardSpec) -> Iterator[str]:
    reference, limit = fabric_setup.clock_ratio(board)
    yield from _changes(fabric_setup.HOLD_RESET)
    yield f"# the fabric runs at {board.fabric_mhz} MHz, or the next slower rate of the IOPLL"
    yield f"setexpr.l zl_div *{PS.ZL_IOPLL_CTRL:#x} / {1 << PS.ZL_PLL_FBDIV_SHIFT:#x}"
    yield f"setexpr zl_div ${{zl_div}} '&' {PS.ZL_PLL_FBDIV_MASK:#x}"
    yield f"setexpr zl_div ${{zl_div}} '*' {reference:#x}"
    yield f"setexpr.l zl_half *{PS.ZL_IOPLL_CTRL:#x} '&' {1 << PS.ZL_PLL_DIV2_SHIFT:#x}"
    yield 'if test "${zl_half}" != 0; then setexpr zl_div ${zl_div} / 2; fi'
    yield f"setexpr zl_div ${{zl_div}} + {limit - 1:#x}"
    yield f"setexpr zl_div ${{zl_div}} / {limit:#x}"
    yield f"setexpr zl_word ${{zl_div}} '*' {1 << PS.ZL_CLOCK_DIVISOR0_SHIFT:#x}"
    yield f"setexpr zl_word ${{zl_word}} + {fabric_setup.CLOCK_ON:#x}"
    yield f"mw.l {PS.ZL_PL0_REF_CTRL:#x} ${{zl_word}}"
    yield from _changes(fabric_setup.SET_WIDTHS)
    yield from _changes(fabric_setup.RELEASE_RESET)


def _changes(changes: Iterable[fabric_setup.Change]) -> Iterator[str]:
    """In older releases `setexpr.l` reads 8 bytes, which aborts at every other register."""
    for change in changes:
        yield f"# {change.why}"
        if change.rest is not None:
            yield f"mw.l {change.address:#x} {change.rest | change.value:#x}"
            continue
        yield f"setexpr.l zl_word *{change.address:#x} '&' {change.kept:#x}"
        if change.value:
            yield f"setexpr zl_word ${{zl_word}} '|' {change.value:#x}"
        yield f"mw.l {change.address:#x} ${{zl_word}}"


def script_image(text: str) -> bytes:
    """What `mkimage -A arm64 -T script -C none -n zynqlm` makes of a script, dated 1970."""
    body = text.encode()
    data = struct.pack(">2I", len(body), 0) + body  # a list of one length, ended by zero

    def header(own_crc: int) -> bytes:
        return _HEADER.pack(
            *(_MAGIC, own_crc, 0, len(data), 0, 0, zlib.crc32(data)),
            *(_LINUX, _ARM64, _SCRIPT, _UNCOMPRESSED, IMAGE_NAME),
        )

    return header(zlib.crc32(header(0))) + data


def loaded_files(image: bytes) -> list[str]:
    """The files that one of our script images loads."""
    return [name.decode() for name in re.findall(rb"could not load (\w[\w.]*)\n", image)]


def is_our_image(image: bytes) -> bool:
    """Whether `script_image` made this."""
    return len(image) >= _HEADER.size and _HEADER.unpack_from(image)[-1].strip(b"\0") == IMAGE_NAME
