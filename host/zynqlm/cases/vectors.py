"""Writes one real case as files that any bench can read."""

import ctypes
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zynqlm.cases import checks, programs
from zynqlm.cases.case import Case, Place
from zynqlm.cases.expectation import Expectation, port_streams
from zynqlm.cases.kv_cache import KvCache
from zynqlm.cases.programs import ZL
from zynqlm.cases.real import RealCases
from zynqlm.cases.state import LayerState
from zynqlm_tools import atomic
from zynqlm_tools.export import requantize
from zynqlm_tools.export.blocks import BLOCK_TYPES, ggml_type
from zynqlm_tools.export.packing import BEAT
from zynqlm_tools.ownership import FolderKind
from zynqlm_tools.tensor import Tensor

FORMAT = "zynqlm-vectors"
VERSION = 2
MANIFEST = "manifest.json"

_LINES_AT_ONCE = 1 << 16
_MATRIX_NAMES = {
    "qkv_rope": ("q", "k", "v"),
    "attention": ("output", "gate"),
    "short_conv": ("b", "x"),
    "delta_net": ("qkv", "alpha", "beta"),
    "gated_output": ("output", "gate"),
    "mlp": ("gate", "up", "down"),
    "lm_head_topk": ("head",),
}
_GGUF_PREFIXES = {
    "qkv_rope": ("attn_norm", "attn_q", "attn_k", "attn_v"),
    "attention": ("attn_output",),
    "short_conv": ("attn_norm", "shortconv.in_proj", "shortconv.conv"),
    "delta_net": ("attn_norm", "attn_qkv", "ssm_conv1d", "ssm_a", "ssm_beta", "ssm_dt"),
    "gated_output": (
        "attn_norm",
        "shortconv.in_proj",
        "shortconv.out_proj",
        "attn_gate",
        "attn_qkv_gate",
        "ssm_norm",
        "ssm_out",
    ),
    "mlp": ("ffn_", "post_ffw_norm"),
}

Entry = tuple[str, str, NDArray[Any], dict[str, Any]]  # role, name, values, further facts


def write_vectors(
    cases: RealCases, kernel: str, layer: int | None, position: int, folder: Path, count: int = 1
) -> dict[str, Any]:
    """Replaces the vectors in `folder`, all or nothing, and returns the manifest.

    They are of a pass of `count` positions, which ends at `position`.
    """
    atomic.check(folder, _VECTORS_KIND)
    is_head = kernel == "lm_head_topk"
    layer = layer or 0 if is_head else cases.layer_with(kernel, layer)
    cases.require(layer, position)
    if is_head:
        case = cases.head(position, False, count)
    else:
        case = cases.in_layer([kernel], layer, position, count)
    address = case.starts[0].arguments[ZL.ZL_REG_PROGRAM]
    wanted = Expectation(case.memory, address, first_layer=layer)
    goldens = cases.goldens(position, count, None if is_head else f"layer.{layer}.output")
    place = Place(kernel, "input", None if is_head else layer)
    entries = [
        ("memory", "image", case.memory.data.reshape(-1, BEAT), {"address": 0}),
        *_inputs(case, wanted, place, goldens),
        *_gguf_tensors(cases, kernel, layer),
        *_port_order(case, wanted, kernel),
        *_cache(cases, case, wanted, place),
        *_states(cases, case, wanted, layer),
        *_outputs(wanted, goldens),
    ]
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "model": cases.path.name,
        "kernel": kernel,
        "layer": place.layer,
        "position": position,
        "ids": cases.ids_to(position),
        "rope_halves_interleaved": cases.model.settings.family.rope_halves,
        "program_address": address,
        "program": _fields(wanted.program),
        "descriptor": _fields(wanted.descriptors[0]),
    }
    if (turned := cases.model.settings.rope.size) != cases.model.shape.head_size:
        manifest["rope_values"] = turned
    if wanted.remembered:
        manifest["states"] = _fields(wanted.states)
    return save(folder, manifest, entries)


def save(folder: Path, manifest: dict[str, Any], entries: Iterable[Entry]) -> dict[str, Any]:
    """Returns the manifest, to which it adds the files."""
    with atomic.folder(folder, _VECTORS_KIND) as staging:
        manifest["files"] = [_write(staging, *entry) for entry in entries]
        (staging / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
    return manifest


def _earlier_files(folder: Path) -> list[str]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        names = [Path(file[kind]).name for file in manifest["files"] for kind in ("bin", "hex")]
        return [MANIFEST, *names] if manifest["format"] == FORMAT else []
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return []


_VECTORS_KIND = FolderKind("a set of test vectors", _earlier_files, manifest=MANIFEST)


def _inputs(
    case: Case, wanted: Expectation, place: Place, goldens: Sequence[checks.Golden]
) -> Iterator[Entry]:
    program, d = wanted.program, wanted.descriptors[0]
    for slot, golden in zip(programs.slots(program), goldens, strict=True):
        at = slot.input(d)
        for name, size in programs.inputs(d).items():
            shown = _named("residual" if name == "input" else name, slot)
            yield "input", shown, golden(place._replace(tensor=name)), {"address": at}
            at += programs.float_beats(size)
        if d.flags & ZL.ZL_FLAG_ROPE:
            turns = case.memory.view(slot.rope(d), d.head_size).reshape(-1, 2)
            yield "input", _named("cos_sin", slot), turns, {"address": slot.rope(d)}
    if d.balance:
        at = program.weights + d.balance
        factors = case.memory.view(at, (d.heads + d.kv_heads) * d.head_size)
        yield "input", "balance", factors, {"address": at}


def _gguf_tensors(cases: RealCases, kernel: str, layer: int) -> Iterator[Entry]:
    tensors = cases.file.tensors
    head = "output." if "output.weight" in tensors else "token_embd."
    family, prefixes = cases.model.settings.family, [*_GGUF_PREFIXES.get(kernel, ())]
    if kernel == "attention":
        prefixes += ["attn_norm", "attn_q."] * family.attention_gate
        prefixes += ["post_attention_norm"] * family.post_norms
    prefixes += [family.mlp_norm] * (kernel == "mlp")
    in_layer = tuple(f"blk.{layer}.{prefix}" for prefix in prefixes)
    for name, stored in tensors.items():
        if name.startswith(in_layer or (f"{family.final_norm}.", head)):
            converted = requantize.is_converted(stored)
            tensor: Tensor = requantize.Conversion(stored).result if converted else stored
            facts = {"type": tensor.type.name, "rows": tensor.rows, "columns": tensor.columns}
            in_blocks = tensor.type in BLOCK_TYPES and tensor.rows > 1
            yield "gguf", name, tensor.read() if in_blocks else tensor.floats(), facts


def _port_order(case: Case, wanted: Expectation, kernel: str) -> Iterator[Entry]:
    program, d = wanted.program, wanted.descriptors[0]
    for name, matrix in zip(_MATRIX_NAMES[kernel], d.matrix, strict=False):
        if not matrix.rows:
            continue
        paired = name == "up" and d.flags & ZL.ZL_FLAG_PAIRED
        facts = {"type": ggml_type(matrix.type).name, "rows": matrix.rows}
        facts |= {"columns": matrix.columns, "top_scale": matrix.top_scale}
        for port, stream in enumerate(
            port_streams(case.memory, program, d, matrix, 0, matrix.rows)
        ):
            address = program.weights + matrix.offset + port * d.port_stride
            shown = f"{'gate_up' if paired else name}.port{port}"
            yield "weights", shown, stream.reshape(-1, BEAT), facts | {"address": address}


def _cache(cases: RealCases, case: Case, wanted: Expectation, place: Place) -> Iterator[Entry]:
    program = wanted.program
    if not program.cache or place.layer is None:
        return
    if program.position:
        keys, values = cases.history(
            place.layer, program.position + program.more_positions, program.position
        )
        yield "cache", "keys", keys, {}
        yield "cache", "values", values, {}
    for port, words in enumerate(KvCache(program, wanted.descriptors[0]).words(case.memory)):
        yield (
            "cache",
            f"port{port}",
            words,
            {"address": program.cache + port * program.cache_stride},
        )


def _states(cases: RealCases, case: Case, wanted: Expectation, layer: int) -> Iterator[Entry]:
    """In memory's order. Each position of a pass leaves a state of its own."""
    if not wanted.remembered:
        return
    program, d, states = wanted.program, wanted.descriptors[0], wanted.states
    part, at = LayerState(d), states.address + states.before
    yield "input", "state", part.stored(case.memory, at), {"address": at}
    for left in wanted.remembered:
        last, name = program.position + program.more_positions, _named("state", left.slot)
        values = part.in_memory_order(*cases.state(d, layer, last, left.slot.position + 1))
        yield "expected", name, values, {"address": left.address, "first_value": 0}
        bounds = part.in_memory_order(left.matrices.golden_bound, left.inputs.golden_bound)
        yield "tolerance", name, bounds, {}


def _outputs(wanted: Expectation, goldens: Sequence[checks.Golden]) -> Iterator[Entry]:
    for tensor in wanted.tensors:
        name = _named(tensor.place.tensor, tensor.slot)
        values = checks.golden_part(goldens[tensor.slot.index], tensor)
        where = {"address": tensor.address, "first_value": tensor.skip}
        yield "expected", name, values.astype(np.float32), where
        yield "tolerance", name, tensor.estimate.golden_bound.astype(np.float32), {}
        if tensor.place.tensor == "logits":
            best = checks.best_rows(values, wanted.ranked_rows, wanted.program)
            yield "expected", _named("top_k_tokens", tensor.slot), best.astype(np.uint32), {}


def _named(name: str, slot: programs.Slot) -> str:
    """In a pass, each position has files of its own: q.0, q.1 and so on."""
    return f"{name}.{slot.index}" if slot.program.more_positions else name


def _write(
    folder: Path, role: str, name: str, values: NDArray[Any], facts: dict[str, Any]
) -> dict[str, Any]:
    """A line of the $readmemh file is a beat, a value or a GGUF's byte, high digits first."""
    stem = f"{role}.{name}"
    data = np.ascontiguousarray(values, values.dtype.newbyteorder("<")).view(np.uint8)
    line_bytes = BEAT if values.dtype == np.uint8 and role != "gguf" else values.itemsize
    (folder / f"{stem}.bin").write_bytes(data.tobytes())
    lines = data.reshape(-1, line_bytes)[:, ::-1]
    with (folder / f"{stem}.hex").open("w", encoding="ascii", newline="\n") as file:
        for first in range(0, len(lines), _LINES_AT_ONCE):
            file.write(lines[first : first + _LINES_AT_ONCE].tobytes().hex("\n", line_bytes) + "\n")
    described = {"role": role, "name": name, "bin": f"{stem}.bin", "hex": f"{stem}.hex"}
    form = {"dtype": values.dtype.name, "shape": list(values.shape), "hex_bits": 8 * line_bytes}
    return described | form | facts


def _fields(value: Any) -> Any:
    """A layout structure as JSON."""
    if isinstance(value, ctypes.Array):
        return [_fields(item) for item in value]
    if isinstance(value, int | float):
        return value
    names = (field[0] for field in value._fields_ if not field[0].startswith("reserved"))
    return {name: _fields(getattr(value, name)) for name in names}
