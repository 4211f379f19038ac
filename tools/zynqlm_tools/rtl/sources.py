"""Gathers the RTL's sources, with the packages that are generated from layout/."""

import ctypes
import enum
import hashlib
import sys
from pathlib import Path
from typing import Any

from zynqlm_tools import atomic, layout
from zynqlm_tools.boards import BoardSpec, load_board
from zynqlm_tools.ownership import FileKind
from zynqlm_tools.sources import source_root

ACCELERATOR = "zl_accelerator"
ENGINE = "zl_weight_engine"  # the engine alone, for the HLS sequencer
_FOLDERS = {
    ENGINE: ("common", "engine"),
    ACCELERATOR: ("common", "floats", "engine", "sequencer", "."),
}
_KEYWORDS = {"type", "before"}
_COPY_KIND = FileKind("a copy of a source", lambda _: True)  # only ever in a build's own folder


def _field(name: str, kind: Any) -> str:
    if issubclass(kind, ctypes.Array):
        element: Any = kind._type_
        shape = f"[{kind._length_ - 1}:0][{8 * ctypes.sizeof(element) - 1}:0]"
    else:
        shape = f"[{8 * ctypes.sizeof(kind) - 1}:0]"
    return f"    logic {shape} {name}{'_' if name in _KEYWORDS else ''};"


def _declaration(name: str, value: Any) -> list[str]:
    if isinstance(value, enum.IntEnum):
        return []
    if isinstance(value, int):
        return [f"  localparam int {name} = {value if value < 2**31 else value - 2**32};"]
    if issubclass(value, enum.IntEnum):
        members = ",\n".join(f"    {member.name} = {member.value}" for member in value)
        return ["  typedef enum int {", members, f"  }} {name};"]
    # A packed struct lists its most significant field first, and C its lowest address.
    fields = [_field(*field) for field in reversed(value._fields_)]
    return ["  typedef struct packed {", *fields, f"  }} {name};"]


def _shared() -> list[str]:
    program = layout.load("program").names
    descriptors = ("ZlMatrix", "ZlDescriptor", "ZlProgram", "ZlStates", "ZlOutcome")  # firmware's
    names = program | layout.load("microcode").names
    return [
        line
        for name, value in names.items()
        if name not in descriptors
        for line in _declaration(name, value)
    ]


def layout_package(board: BoardSpec | str | None = None) -> str:
    """The constants, enums and structures of layout/, and the build's parameters."""
    build = load_board(board).kernel_macros
    lines = [
        "// Generated from layout/ and a board's description. Not all of it is used.",
        "package zl_layout_pkg;",
        "  // verilator lint_off UNUSEDPARAM",
        *_shared(),
        *(line for name, value in build.items() for line in _declaration(name, value)),
        "  // verilator lint_on UNUSEDPARAM",
        "endpackage",
    ]
    return "\n".join(lines) + "\n"


def written_by_hand(top: str = ENGINE) -> list[Path]:
    """The files of rtl/ that a top needs, each after the packages that it imports."""
    root = source_root() / "rtl"
    found = [path for folder in _FOLDERS[top] for path in sorted((root / folder).glob("*.sv"))]
    return [*sorted(found, key=lambda path: not path.stem.endswith("_pkg")), root / f"{top}.v"]


def sources_hash() -> int:
    """What ZL_REG_SOURCES reads in any build of these sources."""
    by_hand = (path.read_text(encoding="utf-8") for path in written_by_hand(ACCELERATOR))
    return int(hashlib.sha256("\n".join([*_shared(), *by_hand]).encode()).hexdigest()[:8], 16)


def texts(board: BoardSpec | str | None = None, top: str = ENGINE) -> dict[str, str]:
    """Every source of a top by its name, in the order to compile them."""
    named = {"zl_layout_pkg.sv": layout_package(board)}
    if top == ACCELERATOR:
        hashed = f"  localparam logic [31:0] Hash = 32'h{sources_hash():08X};"
        named["zl_sources_pkg.sv"] = f"package zl_sources_pkg;\n{hashed}\nendpackage\n"
    return named | {path.name: path.read_text(encoding="utf-8") for path in written_by_hand(top)}


def write(folder: Path, board: BoardSpec | str | None = None, top: str = ENGINE) -> list[Path]:
    """Puts every source in `folder`, and their names in files.txt, in the order to compile them."""
    named = texts(board, top)
    update(folder / "files.txt", "".join(f"{name}\n" for name in named))
    return [update(folder / name, text) for name, text in named.items()]


def update(path: Path, text: str) -> Path:
    """Leaves a file alone if it holds `text` already, so that `make` builds nothing again."""
    if not path.is_file() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic.file(path, _COPY_KIND) as staging:
            staging.write_text(text, encoding="utf-8")
    return path


if __name__ == "__main__":
    write(Path(sys.argv[1]), sys.argv[2] if sys.argv[2:] else None, ACCELERATOR)
