"""Board descriptions: the files in boards/, or a user's own."""

import dataclasses
import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from zynqlm_tools import decoding, layout
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.sources import source_root

# A build has each of its two halves in SystemVerilog, or from the HLS sources.
Sequencer = Literal["rtl", "hls"]
Engine = Literal["rtl", "hls"]

DEFAULT_BOARD = "kv260"
LEAST_FABRIC_MHZ = 25

_MAXIMA = layout.load("maxima")
_BLOCK = layout.load("engine").ZL_BLOCK
# The ZlOperations, which only some families need, by their names in a board's description.
OPERATIONS: dict[str, int] = {
    each.name.removeprefix("ZL_WITH_").lower(): int(each)
    for each in layout.load("program").ZlOperation
}
# A part of this size has room for the HLS sequencer with all of them; the kv260's has for none.
LUTS_FOR_ALL_OPERATIONS = 170_000
_MOST_HEAD_LANES = 2  # the softmax takes a score a cycle, which two lanes give
_LIMITS = ("max_width", "max_hidden", "max_query_width", "max_head_size")
_OPTIONAL = ("uart_mio", "banks", *_LIMITS, "operations")
_MAX_FILE_BYTES = 65536
_KINDS = {str: "a string", int: "a whole number", float: "a number", bool: "true or false"}
# Names end up in C, Tcl and U-Boot scripts, so they keep to characters that none of those reads.
_PATTERNS = {
    "name": r"[A-Za-z0-9][\w.-]{0,30}",
    "part": r"[A-Za-z0-9][\w.-]*",
    "vivado_board": r"[\w.-]+:[\w.-]+:[\w.-]+",
}
# Commercial, automotive and defence grades, and the Kria modules' own names.
_ZYNQ_ULTRASCALE = r"(x[caq]r?)?(zu\d+[a-z]|k2[46])"
_RANGES = {
    "ddr_mib": (512, 32768),
    "peak_gb_per_s": (0.1, 100),
    "sustained_gb_per_s": (0.1, 100),
    "uart": (0, 1),
    "uart_mio": (0, 76),
    "baud": (9600, 6_000_000),
    "reference_mhz": (27, 60),
    "read_latency_cycles": (1, 1024),
    "fabric_mhz": (LEAST_FABRIC_MHZ, 333),
    "head_lanes": (1, 16),
    "banks": (1, _MAXIMA.ZL_MAX_PASS),
    **{key: (_BLOCK, _MAXIMA.names[f"ZL_{key.upper()}"]) for key in _LIMITS},
    **dict.fromkeys(("lut", "ff", "dsp", "bram36", "uram"), (0, 10**8)),
}


@dataclasses.dataclass(frozen=True)
class BoardSpec:
    """One board. docs/boards.md explains each key."""

    name: str
    part: str
    vivado_board: str
    ddr_mib: int
    peak_gb_per_s: float
    sustained_gb_per_s: float
    read_latency_cycles: int
    uart: int
    baud: int
    reference_mhz: float
    fabric_mhz: int
    lut: int
    ff: int
    dsp: int
    bram36: int
    uram: int
    head_lanes: int
    use_uram: bool
    uart_mio: int | None = None
    banks: int = 1
    max_width: int = _MAXIMA.ZL_MAX_WIDTH
    max_hidden: int = _MAXIMA.ZL_MAX_HIDDEN
    max_query_width: int = _MAXIMA.ZL_MAX_QUERY_WIDTH
    max_head_size: int = _MAXIMA.ZL_MAX_HEAD_SIZE
    operations: tuple[str, ...] | None = None  # of the HLS kernels; all, unless some are chosen
    text: str = dataclasses.field(default="", repr=False, compare=False)  # the file itself

    def __post_init__(self) -> None:
        if self.operations is not None:  # a file has a list, in any order
            ordered = tuple(name for name in OPERATIONS if name in self.operations)
            object.__setattr__(self, "operations", ordered)

    @property
    def operation_bits(self) -> int:
        """The ZlOperations that the build has."""
        names = OPERATIONS if self.operations is None else self.operations
        return sum(OPERATIONS[name] for name in names)

    @property
    def bytes_per_cycle(self) -> float:
        """What the memory sustains. The four ports carry no more than 64, however fast it is."""
        return min(self.sustained_gb_per_s * 1e3 / self.fabric_mhz, 64.0)

    @property
    def kernel_macros(self) -> dict[str, int]:
        """The accelerator's build parameters, as layout/build.h names them."""
        return {
            "ZL_BANKS": self.banks,
            "ZL_HEAD_LANES": min(self.head_lanes, _MOST_HEAD_LANES),
            "ZL_USE_URAM": int(self.use_uram),
            **{key.upper().replace("MAX", "ZL_BUILD"): getattr(self, key) for key in _LIMITS},
        }

    @property
    def hls_macros(self) -> dict[str, int]:
        """Those, and the one that the RTL doesn't have."""
        return {**self.kernel_macros, "ZL_BUILD_OPERATIONS": self.operation_bits}

    def with_sequencer(self, sequencer: Sequencer, needed: Iterable[str] = ()) -> "BoardSpec":
        """With the operations of a bitstream. The RTL has all. Unless some have been chosen, the
        HLS sequencer has all where they fit, and else only those `needed`."""
        if sequencer == "rtl":
            return self if self.operations is None else self.changed(operations=tuple(OPERATIONS))
        if self.operations is not None or self.lut >= LUTS_FOR_ALL_OPERATIONS:
            return self
        return self.changed(operations=tuple(needed))

    def changed(self, **settings: int | tuple[str, ...] | None) -> "BoardSpec":
        """The same board with other values for some keys. None keeps a key's value."""
        values: dict[str, Any] = {name: getattr(self, name) for name in _keys()} | {
            key: value for key, value in settings.items() if value is not None
        }
        values = {key: value for key, value in values.items() if value is not None}
        if problems := _problems(values):
            raise ZynqlmError(f"the {self.name} can't be built so: {'; '.join(problems)}.")
        if (board := BoardSpec(**values)) == self:
            return self
        return dataclasses.replace(board, text=board.plain_text())

    def plain_text(self) -> str:
        """A file for this board, with a line for each key and nothing else."""
        values = ((key, getattr(self, key)) for key in _keys())
        return "".join(
            f"{key} = {json.dumps(value)}\n" for key, value in values if value is not None
        )


def operation_names(bits: int) -> tuple[str, ...]:
    """Of these ZlOperations."""
    return tuple(name for name, bit in OPERATIONS.items() if bits & bit)


def board_names() -> list[str]:
    """The boards that come with zynqlm."""
    return sorted(path.stem for path in (source_root() / "boards").glob("*.toml"))


def load_board(board: str | os.PathLike[str] | BoardSpec | None = None) -> BoardSpec:
    """The board of this name, or the one that this file describes; by default the kv260."""
    if isinstance(board, BoardSpec):
        return board
    name = os.fspath(board or DEFAULT_BOARD)
    known = name.lower() in board_names()
    path = source_root() / "boards" / f"{name.lower()}.toml" if known else Path(name)
    if not path.is_file():
        raise ZynqlmError(
            f"there is no board '{name}'. Choose one of {', '.join(board_names())}, "
            "or give the path of your own board's .toml file."
        )
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise ValueError("it is far too large")
        text = decoding.read_file(path)
        values = tomllib.loads(text)
        _refuse_other_families(values.get("part"), path)
        if problems := _problems(values):
            raise ValueError("; ".join(problems))
    except RecursionError:
        raise ZynqlmError(f"{path} is not a board description: it is nested too deeply.") from None
    except ValueError as error:
        example = source_root() / "boards" / f"{DEFAULT_BOARD}.toml"
        raise ZynqlmError(
            f"{path} is not a board description: {error}. Compare it with {example}."
        ) from None
    return BoardSpec(**values, text=text)


def _refuse_other_families(part: object, path: Path) -> None:
    if isinstance(part, str) and not re.match(_ZYNQ_ULTRASCALE, part, re.IGNORECASE):
        is_zynq_7000 = re.match(r"(x[caq])?7z", part, re.IGNORECASE)
        what = "a Zynq-7000, with 32-bit cores" if is_zynq_7000 else "not a Zynq UltraScale+"
        raise ZynqlmError(
            f"{path} has the part {part!r}, which is {what}. zynqlm needs the Cortex-A53 cores "
            "and the 128-bit ports of a Zynq UltraScale+, whose parts begin with xczu, xck24 or "
            "xck26. Without such a board, `--sim` runs a virtual one."
        )


def _keys() -> dict[str, Any]:
    return {field.name: field.type for field in dataclasses.fields(BoardSpec) if field.compare}


def _unknown(key: str, values: dict[str, Any]) -> str:
    near = difflib.get_close_matches(key.lower(), _keys().keys() - values.keys(), n=1)
    return f"the key {key!r} is unknown" + "".join(f" (did you mean '{name}'?)" for name in near)


def _problems(values: dict[str, Any]) -> list[str]:
    kinds = {key: kind for key, kind in _keys().items() if key not in _OPTIONAL}
    kinds |= {key: int for key in _OPTIONAL if key in values and key != "operations"}
    problems = [_unknown(key, values) for key in values if key not in _keys()]
    chosen = values.get("operations", ())
    if not isinstance(chosen, list | tuple) or any(str(name) not in OPERATIONS for name in chosen):
        problems.append(f"'operations' must be a list of names from {', '.join(OPERATIONS)}")
    for key, kind in kinds.items():
        value = values.get(key)
        if value is None:
            problems.append(f"'{key}' is missing")
        elif type(value) is not kind and (kind, type(value)) != (float, int):
            problems.append(f"'{key}' must be {_KINDS[kind]}")
        elif key in _PATTERNS and not re.fullmatch(_PATTERNS[key], value, re.ASCII):
            problems.append(f"'{key}' can't be {value!r}")
        elif key in _RANGES and not _RANGES[key][0] <= value <= _RANGES[key][1]:
            problems.append(f"'{key}' must be from {_RANGES[key][0]} to {_RANGES[key][1]}")
    if problems:
        return problems
    if values["use_uram"] and not values["uram"]:
        problems.append("'use_uram' must be false, as the part has no URAM")
    if values["sustained_gb_per_s"] > values["peak_gb_per_s"]:
        problems.append("'sustained_gb_per_s' is above the peak, 'peak_gb_per_s'")
    for key in ("ddr_mib", "head_lanes", "banks"):
        if values.get(key, 1).bit_count() != 1:
            problems.append(f"'{key}' must be a power of two")
    for key in _LIMITS:
        if values.get(key, 0) % _BLOCK:
            problems.append(f"'{key}' must be a multiple of {_BLOCK}")
    return problems
