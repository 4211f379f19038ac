"""Reads the importance matrix of llama-imatrix: each column's mean square input, by matrix."""

import os
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from zynqlm_tools.convert import recipes
from zynqlm_tools.convert.architecture import Tensor
from zynqlm_tools.convert.fitting import Floats, Inputs
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.ownership import first_bytes

_SUMS = ".in_sum2"
_MOST_DAT_BYTES = 256 << 20  # a dense model of 70 billion weights needs 25 MB
_LONGEST_NAME = 256
_REMEDY = "Make one for this model with llama-imatrix."


def read_imatrix(
    file: str | os.PathLike[str], tensors: Sequence[Tensor], notices: list[str]
) -> dict[str, Inputs]:
    """Only the ratios within a matrix matter, so the counts of tokens are not read."""
    path = Path(file)
    if not path.is_file():
        raise ZynqlmError(f"There is no file {path}. {_REMEDY}")
    entries = _of_gguf(path) if first_bytes(path).startswith(b"GGUF") else _of_dat(path)
    columns, found = {t.name: t.shape[1] for t in tensors if recipes.is_matrix(t)}, {}
    for name, sums in entries:
        if columns.get(name) != len(sums):
            here = f"{columns[name]:,}" if name in columns else "no such matrix"
            raise ZynqlmError(
                f"{path} is for another model: it has {len(sums):,} columns for {name}, and this "
                f"model has {here}. {_REMEDY}"
            )
        if not np.isfinite(sums).all() or sums.min() < 0:
            raise ZynqlmError(f"{path} has a negative, NaN or infinite sum for {name}. {_REMEDY}")
        found[name] = Inputs.independent(sums)
    if not found:
        raise ZynqlmError(f"{path} is not an importance matrix: it has no sums. {_REMEDY}")
    if missing := [name for name in columns if name.startswith("blk.") and name not in found]:
        notices.append(
            f"{path} has nothing for {len(missing)} of the layers' matrices, such as "
            f"{missing[0]}, so they are rounded without it"
        )
    return found


def _of_gguf(path: Path) -> Iterator[tuple[str, Floats]]:
    for name, tensor in GgufFile(path).tensors.items():
        if name.endswith(_SUMS):
            yield name.removesuffix(_SUMS), tensor.floats().ravel()


def _of_dat(path: Path) -> list[tuple[str, Floats]]:
    """The older format: a count, and then each entry's name, number of calls, and floats."""
    with path.open("rb") as stream:
        data = stream.read(_MOST_DAT_BYTES)
    entries, at = [], 4
    try:
        for _ in range(struct.unpack_from("<I", data)[0]):
            length = min(struct.unpack_from("<I", data, at)[0], _LONGEST_NAME)
            name, _, count = struct.unpack_from(f"<{length}sII", data, at + 4)
            at += 12 + length
            entries.append((name.decode("ascii"), np.frombuffer(data, "<f4", count, at)))
            at += 4 * count
            if not name.endswith(b".weight"):
                raise ValueError(name)
    except (struct.error, ValueError):
        raise ZynqlmError(f"{path} is cut short, or not an importance matrix. {_REMEDY}") from None
    return entries
