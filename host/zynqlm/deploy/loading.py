"""Gets a bundle and the firmware onto a real board: by a folder that U-Boot reads, or by JTAG."""

import dataclasses
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from zynqlm import builds
from zynqlm.client import notices
from zynqlm_tools import atomic, layout, loaders
from zynqlm_tools.boards import BoardSpec
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.inspection import inspect
from zynqlm_tools.loaders import bitstream, uboot, xsdb
from zynqlm_tools.ownership import FolderKind
from zynqlm_tools.plan import BITSTREAM, MIB, Plan, clear_of_u_boot

BOOT_SCRIPT = "boot.scr"
ELF_FILE = "firmware.elf"

# U-Boot looks for these before it looks for boot.scr.
_RIVALS = ("extlinux/extlinux.conf", "boot.scr.uimg")
# Ubuntu's and PetaLinux's boot partitions have one of these, and their root partitions the last.
_LINUX_FILES = (*_RIVALS, "image.fit", "image.ub", "Image", "vmlinuz", "etc/os-release")
_SCRIPT_SOURCE = "boot.cmd"
_IN_EVERY_FIRMWARE = b": checking the images"


def _earlier_firmware(folder: Path) -> list[str]:
    files = filter(Path.is_file, (folder / ELF_FILE, folder / uboot.FIRMWARE_FILE))
    return [file.name for file in files if _IN_EVERY_FIRMWARE in file.read_bytes()]


def _earlier_boot_files(folder: Path) -> list[str]:
    """Our boot.scr names the files that were written with it."""
    image = (folder / BOOT_SCRIPT).read_bytes() if (folder / BOOT_SCRIPT).is_file() else b""
    if not uboot.is_our_image(image):
        return []
    return [BOOT_SCRIPT, _SCRIPT_SOURCE, *uboot.loaded_files(image)]


def _is_edited_source(path: Path) -> bool:
    if path.name != _SCRIPT_SOURCE:
        return False
    made = uboot.script_image(path.read_bytes().decode(errors="replace"))
    return made != path.with_name(BOOT_SCRIPT).read_bytes()


_FIRMWARE_KIND = FolderKind("a firmware", _earlier_firmware, shared=True)
_BOOT_KIND = FolderKind(
    "a boot folder", _earlier_boot_files, _is_edited_source, shared=True, manifest=BOOT_SCRIPT
)


def write_firmware(board: BoardSpec, folder: Path) -> list[Path]:
    """The ELF, for xsdb and QEMU, and the raw image, for U-Boot."""
    elf = builds.board_firmware(board)
    with atomic.folder(folder, _FIRMWARE_KIND) as staging:
        shutil.copyfile(elf, staging / ELF_FILE)
        (staging / uboot.FIRMWARE_FILE).write_bytes(builds.raw_image(elf))
    return [folder / ELF_FILE, folder / uboot.FIRMWARE_FILE]


def checked_plan(bundle: Path, board: BoardSpec) -> Plan:
    """The plan of a bundle that is whole, and that runs on this board."""
    if not bundle.is_dir():
        raise ZynqlmError(f"{bundle} is not a bundle's folder. `zynqlm export` makes one.")
    if obstacles := inspect(bundle, board).obstacles:
        raise ZynqlmError(f"{bundle} would not run on the {board.name}: {'; '.join(obstacles)}")
    return Plan.from_image((bundle / "plan.bin").read_bytes())


def check_release(firmware: Path) -> None:
    """The host would refuse another release's firmware, and only once it is on the board."""
    banner = re.search(rb"zynqlm ([\w.]+)" + _IN_EVERY_FIRMWARE, firmware.read_bytes())
    if banner and banner[1] != layout.load("messages").ZL_FIRMWARE_VERSION:
        raise ZynqlmError(
            f"{firmware} is from zynqlm {banner[1].decode()}, another release. Leave out "
            "--firmware, or build it again with `zynqlm firmware`."
        )


def checked_design(given: Path, board: BoardSpec) -> tuple[Path, BoardSpec]:
    """The .bit file, also from a build's folder, and the board with a clock that it meets."""
    bits = given / bitstream.FILE if given.is_dir() else given
    if not bits.is_file():
        raise ZynqlmError(
            f"{given} has no {bitstream.FILE}. In that folder, run `vivado -mode batch -source "
            "build.tcl`; its outcome.txt says why an earlier build failed."
        )
    mhz = bitstream.usable_mhz(bits, board)
    if mhz < board.fabric_mhz:
        notices.note(f"The design was timed for {mhz} MHz, so it won't run at {board.fabric_mhz}.")
    return bits, board.changed(fabric_mhz=mhz)


@dataclasses.dataclass(frozen=True)
class BootFiles:
    """All that goes to a board, checked."""

    bundle: Path
    board: BoardSpec
    plan: Plan
    elf: Path
    bitstream: Path | None

    @classmethod
    def gather(
        cls, bundle: Path, board_name: str | None, firmware: Path | None, bits: Path | None
    ) -> "BootFiles":
        """`firmware` is an ELF, or a folder from `zynqlm firmware`; by default one is built."""
        board = loaders.board_of(bundle, board_name)
        plan = checked_plan(bundle, board)
        if bits is not None:
            bits, board = checked_design(bits, board)
        if firmware is not None and firmware.is_dir():
            firmware /= ELF_FILE
            if not firmware.is_file():
                raise ZynqlmError(
                    f"{firmware.parent} has no {ELF_FILE}. `zynqlm firmware` builds that, without "
                    "--linux; or leave out --firmware."
                )
        elf = firmware or builds.board_firmware(board)
        builds.raw_image(elf)  # which refuses a file that isn't our firmware
        check_release(elf)
        return cls(bundle, board, plan, elf, bits)


def write_folder(boot_files: BootFiles, folder: Path, medium: uboot.Medium) -> list[Path]:
    """Fills a card's boot partition or a TFTP server's root. Other files there are kept."""
    plan = clear_of_u_boot(boot_files.plan, boot_files.board) or boot_files.plan
    script = uboot.script(
        plan, boot_files.board, medium, bitstream=boot_files.bitstream is not None
    )
    made = {
        "plan.bin": plan.image(),
        uboot.FIRMWARE_FILE: builds.raw_image(boot_files.elf),
        _SCRIPT_SOURCE: script.encode(),
        BOOT_SCRIPT: uboot.script_image(script),
    }
    copies = {
        file: (boot_files.bundle / name, piece.address - region.address, piece.bytes)
        for name, region in plan.files().items()
        for file, piece in uboot.files_on(medium, name, region).items()
        if name not in made
    }
    if bits := boot_files.bitstream:
        copies[uboot.BITSTREAM_FILE] = (bits, 0, size := bits.stat().st_size)
        if size > BITSTREAM.bytes:
            raise ZynqlmError(
                f"{bits} has {size:,} bytes, and U-Boot has room for {BITSTREAM.bytes:,}. Have "
                "Vivado compress it (BITSTREAM.GENERAL.COMPRESS), or load with --linux or --jtag."
            )
    _refuse_other_owners(boot_files, folder, medium, [*copies, *made])
    with atomic.folder(folder, _BOOT_KIND, notices.note) as staging:
        for name, (source, start, size) in copies.items():
            _copy_part(source, start, size, staging / name)
        for name, data in made.items():
            (staging / name).write_bytes(data)
    return [folder / name for name in (*copies, *made)]


def _copy_part(source: Path, start: int, size: int, target: Path) -> None:
    with source.open("rb") as reader, target.open("wb") as writer:
        reader.seek(start)
        for done in range(0, size, MIB):
            writer.write(reader.read(min(MIB, size - done)))


def _refuse_other_owners(
    boot_files: BootFiles, folder: Path, medium: uboot.Medium, names: list[str]
) -> None:
    if folder.resolve() == boot_files.bundle.resolve():
        raise ZynqlmError(f"{folder} is the bundle itself. Give the card's folder, or a new one.")
    atomic.check(folder, _BOOT_KIND)
    ours = bool(_earlier_boot_files(folder))
    linux = [name for name in _LINUX_FILES if (folder / name).exists()]
    if medium == "sd" and linux and (not ours or set(linux) & set(_RIVALS)):
        raise ZynqlmError(
            f"{folder / linux[0]} belongs to another system: this card starts Linux. Leave it as "
            "it is, and run zynqlm under that Linux with `zynqlm load BUNDLE --linux DIR`; or "
            "use a second, empty card."
        )
    taken = [] if ours else names
    for name in taken:
        if (folder / name).exists():
            raise ZynqlmError(
                f"{folder / name} belongs to another system, which zynqlm would overwrite. "
                "Use an empty card or folder."
            )


def _init_in(platform: Path, folder: str) -> Path:
    try:
        with zipfile.ZipFile(platform) as archive:
            return Path(archive.extract("psu_init.tcl", folder))
    except (zipfile.BadZipFile, KeyError):
        raise ZynqlmError(
            f"{platform} is damaged, or has no psu_init.tcl. Copy it again, or give the FSBL."
        ) from None


def run_xsdb(boot_files: BootFiles, init: Path) -> None:
    """Loads over JTAG and starts the firmware. `init` is a psu_init.tcl, an .xsa that has one,
    or an FSBL's ELF."""
    program = shutil.which("xsdb")
    if program is None:
        raise ZynqlmError(
            "xsdb is not on PATH. It comes with Vivado, Vitis and the free Vivado Lab Edition: "
            "source their settings64.sh. Or use a card, which needs no AMD tool: --sd FOLDER."
        )
    with tempfile.TemporaryDirectory() as work:
        script = Path(work) / "jtag.tcl"
        script.write_text(xsdb.script(boot_files.plan, boot_files.board), encoding="utf-8")
        # In the environment, a path reaches Tcl whole, whatever characters it has.
        files = {
            "INIT": _init_in(init, work) if init.suffix.lower() == ".xsa" else init,
            "FIRMWARE": boot_files.elf,
            "BUNDLE": boot_files.bundle,
            "BITSTREAM": boot_files.bitstream,
        }
        named = {
            f"ZL_{key}": path.resolve().as_posix() if path else "" for key, path in files.items()
        }
        done = subprocess.run(
            [program, script.name],
            cwd=work,
            env={**os.environ, **named},
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            check=False,
        )
    if done.returncode != 0:
        raise ZynqlmError(
            f"xsdb failed with status {done.returncode}; its own words are above. Check that the "
            "board is on, that its JTAG cable is in, and that the cable's drivers are installed."
        )
