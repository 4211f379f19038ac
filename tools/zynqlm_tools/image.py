"""The header that every image begins with (layout/image.h): magic, version, size and CRC."""

import ctypes
import io
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from zynqlm_tools import layout
from zynqlm_tools.errors import ZynqlmError

_IMAGE = layout.load("image")
_HEADER_BYTES = ctypes.sizeof(_IMAGE.ZlImageHeader)
_CHUNK = 1 << 22
_REMEDY = "Copy or export the bundle again"


def seal(image: bytes | bytearray, magic: bytes, version: int) -> bytes:
    """The image with its header filled in."""
    file = io.BytesIO(image)
    seal_file(file, magic, version)
    return file.getvalue()


def seal_file(file: BinaryIO, magic: bytes, version: int) -> None:
    """Fills in the header of an image whose other bytes are all written."""
    header = _IMAGE.ZlImageHeader(magic=magic, version=version, bytes=file.seek(0, io.SEEK_END))
    file.seek(0)
    file.write(bytes(header))
    header.crc = _crc(file)
    file.seek(0)
    file.write(bytes(header))


def check(
    source: Path | bytes,
    name: str,
    magic: bytes,
    version: int,
    *,
    whole: bool = True,
    rest: Path | None = None,
) -> None:
    """Refuses an image that isn't right, or is newer than `version`. Only with `whole` is all of
    it read, for the CRC. The image goes on in the file `rest`, if there is one."""
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        start = file.read(_HEADER_BYTES)
        if len(start) < _HEADER_BYTES or not start.startswith(magic):
            raise ZynqlmError(
                f"{name} is damaged, or is another kind of file: it doesn't begin with a "
                f"{magic.decode()} header. {_REMEDY}"
            )
        header: Any = _IMAGE.ZlImageHeader.from_buffer_copy(start)
        if not 1 <= header.version <= version:
            raise ZynqlmError(
                f"{name} has version {header.version}, and this zynqlm reads up to version "
                f"{version}: export the bundle again, or upgrade zynqlm"
            )
        size = file.seek(0, io.SEEK_END) + (rest.stat().st_size if rest else 0)
        if size != header.bytes:
            raise ZynqlmError(
                f"{name} is {'truncated' if size < header.bytes else 'damaged'}: it has "
                f"{size:,} bytes, and its header says {header.bytes:,}. {_REMEDY}"
            )
        if whole and _crc(file, rest) != header.crc:
            raise ZynqlmError(f"{name} is damaged: its checksum is wrong. {_REMEDY}")


def check_understood(name: str, structure: Any, known_flags: int = -1) -> None:
    """Refuses a structure in which a later zynqlm has used a reserved field or a new flag."""
    kind = type(structure).__name__
    remedy = "It is from a later zynqlm: upgrade this one, or export the bundle again"
    if unknown := getattr(structure, "flags", 0) & ~known_flags:
        raise ZynqlmError(f"{name} has the unknown flag {unknown:#x} in a {kind}. {remedy}")
    if any(bytes(structure.reserved)):
        raise ZynqlmError(f"{name} has a {kind} whose reserved field isn't zero. {remedy}")


def _crc(file: BinaryIO, rest: Path | None = None) -> int:
    file.seek(_IMAGE.ZL_IMAGE_CHECKED_FROM)
    if rest is None:
        return _continued_crc(0, file)
    with rest.open("rb") as second:
        return _continued_crc(_continued_crc(0, file), second)


def _continued_crc(crc: int, file: BinaryIO) -> int:
    while chunk := file.read(_CHUNK):
        crc = zlib.crc32(chunk, crc)
    return crc
