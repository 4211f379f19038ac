"""Lays out DDR for a pass, or for matrices alone, and has a simulator count its cycles."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from zynqlm.cycles.bench.profiles import WORD_BYTES, Command, Ddr, Memory, Profile, Simulator
from zynqlm_tools import layout
from zynqlm_tools.export import blocks, packing
from zynqlm_tools.export.packing import BEAT
from zynqlm_tools.plan import cache_span
from zynqlm_tools.weights_image import WeightsImage, used_matrices

_ENGINE = layout.load("engine")
_PROGRAM = layout.load("program")

_MATRICES_IN_A_ROW = 8
_SHAPE = (1536, 576)  # rows and columns; K types, whose rows are whole super-blocks, turn it over


class Pass(NamedTuple):
    """Consecutive positions that share a pass over the weights. The last `heads` run the head."""

    position: int
    positions: int = 1
    heads: int = 1


def prefill_passes(prompt_tokens: int, most_positions: int) -> dict[Pass, int]:
    """A prompt's passes, and how often each counts. Only its last position runs the head.

    The earlier passes' cost grows evenly with their position, so the middle one stands for all.
    """
    earlier = (prompt_tokens - 1) // most_positions
    start = earlier * most_positions
    last = {Pass(start, prompt_tokens - start, heads=1): 1}
    middle = Pass((start - most_positions) // 2, most_positions, heads=0)
    return last | {middle: earlier} if earlier else last


def _add_weights(ddr: Ddr, image: WeightsImage) -> int:
    """The first of two pieces is whole pages, so here they join."""
    addresses = [ddr.add(file) for file in image.files]
    return addresses[0]


def program_of(weights: Path, work: Pass) -> tuple[int, Ddr]:
    """The program that the firmware would write for a pass, and the DDR that it runs in."""
    image = WeightsImage(weights)
    header, end = image.header, work.position + work.positions
    frequencies = image.vector(header.rope_frequencies, header.head_size // 2)
    angles = np.outer(range(work.position, end), frequencies if header.rope_frequencies else [0])
    table = np.stack([np.cos(angles), np.sin(angles)], -1).astype("<f4").tobytes()
    cached_heads = (header.layers - header.state_layers) * header.kv_heads
    stride = cached_heads * cache_span(header.head_size, end)
    # Cycles don't depend on the cache's values. These bytes are sane as exponents too.
    cache = np.random.default_rng(0).integers(-20, -12, stride * WORD_BYTES, np.int8)
    tokens = header.token_count // 2 + np.arange(_PROGRAM.ZL_MAX_PASS + 1, dtype="<u4")
    opcodes = [descriptor.opcode for descriptor in image.descriptors]
    # Without a head, nothing needs the last layer's attention and MLP.
    count = len(opcodes) if work.heads else opcodes.index(_PROGRAM.ZL_OP_LM_HEAD) - 2

    ddr = Ddr()
    base = _add_weights(ddr, image)
    program = _PROGRAM.ZlProgram(
        version=_PROGRAM.ZL_PROGRAM_VERSION,
        descriptors=base + header.descriptors,
        descriptor_count=count,
        outcome=ddr.add(bytes(_PROGRAM.ZlOutcome()) * work.positions),
        token=tokens[0],
        position=work.position,
        top_k=_PROGRAM.ZL_MAX_TOP_K,
        token_count=header.token_count,
        weights=base,
        weights_beats=image.size // BEAT,
        cache=ddr.add(cache.tobytes()),
        cache_stride=stride,
        context=end,
        rope=ddr.add(2 * table),  # for a model with a second table too
        more_tokens=ddr.add(tokens[1:].tobytes()),
        more_positions=work.positions - 1,
        headless=work.positions - max(work.heads, 1),
    )
    # One state, changed in place, takes as long as one for each position.
    states = _PROGRAM.ZlStates(ddr.add(bytes(header.state_beats * BEAT)), header.state_beats)
    return ddr.add(bytes(program) + bytes(states)), ddr


def profile_pass(simulator: Simulator, weights: Path, work: Pass, memory: Memory) -> Profile:
    program, ddr = program_of(weights, work)
    return simulator.profile(program, memory, ddr)


def _command(kind: int, top_scale: int, rows: int, columns: int, at: int, stride: int) -> Command:
    words = packing.stream_words(kind, rows, columns)
    job = _ENGINE.ZlJob(kind=_ENGINE.ZL_JOB_MATRIX, type=kind, top_scale=top_scale, reuse=1)
    job.blocks, job.rows, job.words = columns // _ENGINE.ZL_BLOCK, -(-rows // 4) * 4, words
    return Command(_ENGINE.ZlFetch(at, stride, words), job)


def _back_to_back(simulator: Simulator, commands: list[Command], memory: Memory, ddr: Ddr) -> int:
    loaded = 0
    for _, job in commands:  # a vector serves every matrix that is no wider
        job.reuse, loaded = job.blocks <= loaded, max(job.blocks, loaded)
    return simulator.back_to_back(commands, memory, ddr)


def matrix_cycles(simulator: Simulator, weights: Path, memory: Memory) -> int:
    """One token's matrices back to back, from the first command to the last result."""
    ddr, commands = Ddr(), []
    image = WeightsImage(weights)
    base = _add_weights(ddr, image)
    for d in image.descriptors[1:]:
        is_page = d.opcode == _PROGRAM.ZL_OP_LM_HEAD
        skipped = d.first_row - d.first_row % packing.GROUP_ROWS if is_page else 0
        for m in used_matrices(d):
            rows = d.first_row + d.row_count - skipped if is_page else m.rows
            at = base + m.offset + packing.stream_words(m.type, skipped, m.columns)
            commands.append(_command(m.type, m.top_scale, rows, m.columns, at, d.port_stride))
    return _back_to_back(simulator, commands, memory, ddr)


def block_type_utilisation(simulator: Simulator, name: str, memory: Memory) -> float:
    """Useful bytes over the ports' capacity, for random matrices of one type in a row."""
    kind = blocks.ggml_type(name)
    form = blocks.FORMATS[kind]
    rows, columns = _SHAPE if form.tiles == 1 else _SHAPE[::-1]
    size = rows * packing.row_bytes(kind, columns)
    rng = np.random.default_rng(0)

    ddr, commands = Ddr(), []
    for _ in range(_MATRICES_IN_A_ROW):
        matrix = rng.integers(0, 256, size, np.uint8)
        for scale in form.scale_names:
            records = blocks.records(kind, matrix)
            records[scale] = rng.normal(0, 0.01, len(records)).astype(np.float16).view(np.uint16)
        streams = packing.pack(kind, matrix, rows, columns)
        index, top_scale = blocks.BLOCK_TYPES.index(kind), packing.top_scale(kind, matrix)
        at = ddr.add(streams.tobytes())
        commands.append(_command(index, top_scale, rows, columns, at, streams.shape[1]))
    cycles = _back_to_back(simulator, commands, memory, ddr)
    return _MATRICES_IN_A_ROW * size / (WORD_BYTES * cycles)
