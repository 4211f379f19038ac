"""Reads and writes the micro-operations of layout/microcode.h."""

import ctypes
from collections.abc import Iterator
from typing import Any

from zynqlm_tools import layout

ZL = layout.load("microcode")
_STRUCTURES: dict[int, Any] = {
    ZL.ZL_MICRO_MARK: ZL.ZlMicroMark,
    ZL.ZL_MICRO_FETCH: ZL.ZlMicroFetch,
    ZL.ZL_MICRO_JOB: ZL.ZlMicroJob,
    ZL.ZL_MICRO_LOAD: ZL.ZlMicroTransfer,
    ZL.ZL_MICRO_STORE: ZL.ZlMicroTransfer,
    ZL.ZL_MICRO_SEND: ZL.ZlMicroSend,
    ZL.ZL_MICRO_CACHE: ZL.ZlMicroCache,
    ZL.ZL_MICRO_RANK: ZL.ZlMicroRank,
    ZL.ZL_MICRO_WALK: ZL.ZlMicroWalk,
    ZL.ZL_MICRO_DELTA: ZL.ZlMicroDelta,
}
_NEUTRAL = {"gain": 1.0, "bias": -0.0, "scale": 1.0, "numerator": 1.0, "linear": 1.0}


def operation(kind: int, **fields: Any) -> Any:
    """A walk changes nothing but what its `fields` say."""
    if kind == ZL.ZL_MICRO_CACHE:
        fields["rows"].kind = kind
        return ZL.ZlMicroCache(**fields)
    return _STRUCTURES[kind](kind=kind, **(_NEUTRAL if kind == ZL.ZL_MICRO_WALK else {}) | fields)


def operations(code: bytes) -> Iterator[Any]:
    offset = 0
    while offset < len(code):
        found = _STRUCTURES[code[offset]].from_buffer_copy(code, offset)
        offset += ctypes.sizeof(found)
        yield found


def name_of(found: Any) -> str:
    """Such as "load", "send queries" or "walk from scores"."""
    kind = bytes(found)[0]
    name = ZL.ZlMicroKind(kind).name.removeprefix("ZL_MICRO_")
    if kind == ZL.ZL_MICRO_SEND:
        name += ZL.ZlForm(found.form).name.removeprefix("ZL_FORM")
    elif kind == ZL.ZL_MICRO_WALK:
        name += ZL.ZlSource(found.source).name.removeprefix("ZL")
    return str(name).lower().replace("_", " ")
