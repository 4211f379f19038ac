"""The catalogue of generated cases. A case's name is its seed."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

from zynqlm.cases.programs import ZL, read_program
from zynqlm.csim.generated import (
    errors_in_a_pass,
    hybrid_catalogue,
    kernels,
    limits,
    malformed,
    passes,
)
from zynqlm.csim.generated.kernels import PAIRED, SECOND_ROPE, Input
from zynqlm.csim.generated.passes import Pass
from zynqlm.csim.generated.seeding import seeded
from zynqlm.csim.generated.weights import Scales, narrowest
from zynqlm.csim.tasks import Machine, Task
from zynqlm_tools.boards import BoardSpec, load_board
from zynqlm_tools.export.blocks import BLOCK_TYPES
from zynqlm_tools.export.packing import BEAT

HIGH_DDR_CASE = "token/high-ddr"

_BAD_SCALE = "malformed/bad-scale"
_REGISTERS = "malformed/no-program-features"
_TYPES = [kind.name for kind in BLOCK_TYPES]
_HIGH_DDR = 0x8_0000_0000 // BEAT
_GPT2 = ZL.ZL_FLAG_LAYER_NORM | ZL.ZL_FLAG_GELU
_MOST_HEADS = {"heads": ZL.ZL_MAX_HEADS, "kv_heads": ZL.ZL_MAX_KV_HEADS}
_LIMITS = {
    "max_width": ZL.ZL_MAX_WIDTH,
    "max_hidden": ZL.ZL_MAX_HIDDEN,
    "max_query_width": ZL.ZL_MAX_QUERY_WIDTH,
    "max_head_size": ZL.ZL_MAX_HEAD_SIZE,
}
_ROUGH = (Input.NORMAL, Input.ZERO, Input.OUTLIERS, Input.UNEVEN)


def tasks(board: BoardSpec | str | None = None) -> list[Task]:
    """The cases named "largest" have the limits of the board's build."""
    most = load_board(board)
    alone = [*_engine(most), *_embed(), *_qkv_rope(most), *_attention(most), *_mlp(most), *_head()]
    # A pass runs five times, so Python's slow memory model gets only the whole tokens.
    quick = [dataclasses.replace(task, machine=Machine.CPP_MEMORY) for task in _passes(most)]
    return [*alone, *_programs(most), *quick, *_passes_of_tokens(), *hybrid_catalogue.tasks(most)]


def cpu_tasks() -> list[Task]:
    """For the cpu engine, which has no limits of a build and no use for top_scale."""
    most = load_board().changed(**_LIMITS)
    shared = [task for task in tasks(most) if not task.name.startswith((_BAD_SCALE, _REGISTERS))]
    return [*shared, seeded("malformed/outside-ddr", limits.outside_ddr)]


def is_beyond(task: Task, board: BoardSpec | str | None) -> bool:
    """Whether one of `tasks` has a shape or an operation that a smaller build rightly refuses."""
    most = load_board(board)
    if most.operations is not None and task.make().operations & ~most.operation_bits:
        return True
    if task.kernel == "malformed" or most == most.changed(**_LIMITS):
        return False
    case = task.make()
    addresses = (start.arguments[ZL.ZL_REG_PROGRAM] for start in case.starts)
    return any(
        d.width > most.max_width
        or d.head_size > most.max_head_size
        or d.heads * d.head_size > most.max_query_width
        or (d.opcode == ZL.ZL_OP_SHORT_CONV and d.width > most.max_query_width)
        or (d.opcode == ZL.ZL_OP_GATED_OUTPUT and d.matrix[0].columns > most.max_query_width)
        or (d.opcode == ZL.ZL_OP_MLP and d.matrix[2].columns > most.max_hidden)
        for address in addresses
        for d in read_program(case.memory, address)[1]
    )


def _whole(columns: int, kind: str) -> int:
    """The most columns up to these that the type can have."""
    return columns - columns % narrowest(kind)


def _widest_heads(most: BoardSpec, heads: int) -> dict[str, int]:
    heads = min(heads, most.max_query_width // most.max_head_size)
    return {"heads": heads, "head_size": most.max_head_size}


def _engine(most: BoardSpec) -> Iterator[Task]:
    for index, kind in enumerate(_TYPES):
        # Two super-blocks, or an odd number of blocks. No row count divides by the ports.
        columns = 96 if narrowest(kind) < 96 else 512
        case = functools.partial(seeded, make=kernels.matvec, kind=kind, columns=columns)
        few = (1, 2, 3, 5, 13, 30, 31, 27, 6, 17)[index]
        yield case(f"engine/{kind}-random-bytes", scales=Scales.ANY, rows=33 + index // 3)
        yield case(f"engine/{kind}-extreme-scales", scales=Scales.EXTREME, rows=31)
        yield case(f"engine/{kind}-subnormal-scales", scales=Scales.SUBNORMAL, rows=few)
        yield case(f"engine/{kind}-zeros-and-outliers", inputs=_ROUGH, rows=29)
        widest = functools.partial(case, columns=_whole(most.max_width, kind), rows=23)
        yield widest(f"engine/{kind}-largest-sums", scales=Scales.LARGEST, inputs=[Input.CONSTANT])


def _embed() -> Iterator[Task]:
    case = functools.partial(seeded, make=kernels.embed, width=32, positions=0)
    yield case("embed/every-slot", rows=67, tokens=[*range(0, 32, 3), 32, 66])
    yield case("embed/learned-positions", rows=9, width=96, tokens=[8, 0], positions=5)
    yield case("embed/scaled", rows=9, tokens=[3, 4], positions=5, output_scale=-25.3)
    last = ZL.ZL_MAX_VOCABULARY - 1
    yield case("embed/largest-tables", rows=last + 1, tokens=[last], positions=ZL.ZL_MAX_CONTEXT)


def _qkv_rope(most: BoardSpec) -> Iterator[Task]:
    case = functools.partial(seeded, make=kernels.qkv_rope)
    for types in (_TYPES[:3], _TYPES[3:6], _TYPES[5:8], _TYPES[7:]):
        width = max(map(narrowest, types))
        yield case(f"qkv_rope/{'-'.join(types)}", types=types, width=width, heads=2, kv_heads=1)
    yield case("qkv_rope/page-edges", positions=(0, 7, 8, 31, 32, 33), width=32, heads=2)
    yield case("qkv_rope/biases-of-130", bias=130)
    yield case("qkv_rope/head-norms", head_norms=True, head_size=40)
    yield case("qkv_rope/large-epsilon", head_norms=True, epsilon=0.7)
    yield case("qkv_rope/second-table", flags=SECOND_ROPE, head_size=24)
    yield case("qkv_rope/layer-norm-no-rope", flags=ZL.ZL_FLAG_LAYER_NORM, bias=1, kv_heads=4)
    yield case("qkv_rope/balanced", balanced=True, bias=0.5)
    yield case("qkv_rope/zero-input", values=Input.ZERO, head_norms=True)
    yield case("qkv_rope/outliers", values=Input.OUTLIERS)
    small = functools.partial(case, width=32, heads=4, kv_heads=1, head_size=8, layer=0)
    yield small("qkv_rope/largest-width", width=most.max_width)
    yield small("qkv_rope/largest-context", positions=[ZL.ZL_MAX_CONTEXT - 1])
    yield small("qkv_rope/largest-layer", layer=ZL.ZL_MAX_LAYERS - 1)
    yield small("qkv_rope/most-heads", head_norms=True, **_MOST_HEADS)
    widest = _widest_heads(most, ZL.ZL_MAX_KV_HEADS)
    yield small("qkv_rope/largest-heads", head_norms=True, kv_heads=widest["heads"], **widest)


def _attention(most: BoardSpec) -> Iterator[Task]:
    case = functools.partial(seeded, make=kernels.attention)
    yield case("attention/page-and-chunk-edges", positions=(0, 1, 31, 32, 33, 63, 64, 65), layer=0)
    yield case("attention/groups-of-7", kind="Q5_0", heads=14, head_size=64)
    yield case("attention/no-groups", kind="Q6_K", heads=8, kv_heads=8, head_size=32)
    yield case("attention/heads-of-40", kind="Q8_0", head_size=40)
    yield case("attention/balanced", balanced=True)
    yield case("attention/key-biases-of-130", key_offset=130, positions=[70])
    yield case("attention/rising-scores", rising=200, positions=[200], heads=2, kv_heads=1)
    yield case("attention/falling-scores", rising=-200, positions=[200], heads=2, kv_heads=1)
    yield case("attention/smallest-values", value_size=2.0**-112)
    yield case("attention/window-of-1", window=1, positions=(0, 1, 32, 40))
    yield case("attention/window-of-20", window=20, positions=(18, 19, 20, 50, 51, 52, 83))
    yield case("attention/window-of-70", window=70, positions=(69, 70, 101, 133, 197), layer=0)
    yield case("attention/window-without-the-top", window=9, rising=-900, positions=[30, 200])
    yield case("attention/window-beyond-a-byte", window=300, positions=[320], heads=2, kv_heads=1)
    yield case("attention/score-scale", score_scale=1 / 64, key_offset=9, positions=[40])
    yield case("attention/post-norm", post_norm=True, epsilon=0.3, width=96)
    yield case("attention/output-scale", output_scale=0.22)
    yield case("attention/post-norm-then-scale", post_norm=True, output_scale=-3.1)
    for values in (*_ROUGH[1:], Input.SATURATING):
        yield case(f"attention/{values.name.lower()}-input", values=values, positions=[20])
    small = functools.partial(case, heads=4, kv_heads=1, head_size=8, layer=0)
    yield small("attention/largest-width", width=most.max_width, post_norm=True)
    yield small("attention/largest-context", positions=[ZL.ZL_MAX_CONTEXT - 4])
    yield small("attention/largest-layer", layer=ZL.ZL_MAX_LAYERS - 1)
    yield small("attention/most-heads", **_MOST_HEADS)
    size = min(most.max_head_size, most.max_query_width // ZL.ZL_MAX_GROUP // 8 * 8)
    yield small("attention/largest-group", heads=ZL.ZL_MAX_GROUP, head_size=size)
    yield small("attention/largest-heads", positions=[66], **_widest_heads(most, ZL.ZL_MAX_GROUP))


def _mlp(most: BoardSpec) -> Iterator[Task]:
    case = functools.partial(seeded, make=kernels.mlp)
    yield case("mlp/paired", types=["Q5_0", "Q5_0", "Q4_K"], width=32, hidden=256, bias=1)
    yield case("mlp/zeros-and-outliers", inputs=_ROUGH, width=32)
    separate: dict[str, Any] = {"types": ["Q4_1", "Q8_0", "Q5_1"], "flags": ZL.ZL_FLAG_GATED}
    yield case("mlp/separate-gate", width=32, hidden=288, bias=1, **separate)
    yield case("mlp/gelu-and-layer-norm", flags=_GPT2, bias=1, inputs=_ROUGH)
    yield case("mlp/off-centre", flags=_GPT2, inputs=[Input.OFF_CENTRE], width=32, hidden=32)
    uneven = (Input.OFF_CENTRE, *_ROUGH)
    yield case("mlp/layer-norm-without-a-bias", flags=_GPT2, norm_bias=0, inputs=uneven, width=256)
    yield case("mlp/rms-norm-with-a-bias", biased_norm=True)
    yield case("mlp/saturated-silu", bias=100)
    yield case("mlp/saturated-gelu", flags=_GPT2, bias=100)
    yield case("mlp/paired-gelu", flags=PAIRED | ZL.ZL_FLAG_GELU, width=32)
    yield case("mlp/separate-gelu", flags=ZL.ZL_FLAG_GATED | ZL.ZL_FLAG_GELU, width=32)
    yield case("mlp/silu-without-a-gate", flags=0, width=32)
    yield case("mlp/post-norm", post_norm=True, epsilon=0.3, bias=1, inputs=_ROUGH[:2])
    yield case("mlp/output-scale", output_scale=0.22, bias=1)
    yield case("mlp/layer-norm-then-post-norm", flags=_GPT2, post_norm=True, output_scale=7, bias=1)
    yield case("mlp/largest-width", width=most.max_width, hidden=32)
    yield case("mlp/largest-hidden", **_widest_mlp(most))


def _widest_mlp(most: BoardSpec) -> dict[str, Any]:
    down = "Q6_K" if most.max_hidden == _whole(most.max_hidden, "Q6_K") else "Q5_0"
    return {"types": ["Q4_0", "Q4_0", down], "width": 32, "hidden": most.max_hidden, "bias": 1}


def _head() -> Iterator[Task]:
    case = functools.partial(seeded, make=kernels.head)
    yield case("lm_head_topk/k-of-1-and-64", rows=301)
    yield case("lm_head_topk/ties", distinct_rows=7, page_starts=(0, 100, 290))
    yield case("lm_head_topk/all-tied", values=Input.ZERO)
    yield case("lm_head_topk/fewer-rows-than-k", rows=10, flags=ZL.ZL_FLAG_LAYER_NORM)
    yield case("lm_head_topk/scaled", rows=70, output_scale=0.125, page_starts=(0, 32, 41))
    yield case("lm_head_topk/scaled-layer-norm", flags=ZL.ZL_FLAG_LAYER_NORM, output_scale=0.3)
    yield case("lm_head_topk/scaled-into-reverse", rows=70, output_scale=-1.7)
    yield case("lm_head_topk/padding-rows", rows=90, padding=40)
    yield case("lm_head_topk/uneven-pages", rows=203, top_k=[17], page_starts=(0, 1, 35, 64, 202))
    yield case(
        "lm_head_topk/largest-vocabulary", rows=ZL.ZL_MAX_VOCABULARY, kind="Q4_0", top_k=[64]
    )
    # Where an engine may cut a long head into slices.
    edges = [*(1 << power for power in range(5, 15)), ZL.ZL_MAX_HIDDEN, 2 * ZL.ZL_MAX_HIDDEN]
    winners = [row for edge in edges for row in (edge - 1, edge)]
    yield seeded(
        "lm_head_topk/slice-edges", kernels.head_with_winners, rows=edges[-1] + 9, winners=winners
    )
    most = ZL.ZL_MAX_DESCRIPTORS
    yield case("lm_head_topk/most-descriptors", rows=most, top_k=[64], page_starts=range(most))


def _programs(most: BoardSpec) -> Iterator[Task]:
    yield seeded("token/back-to-back", kernels.tokens)
    yield seeded("token/gpt2", kernels.tokens, gpt2=True, count=2)
    yield seeded(
        "token/most-fetches", kernels.tokens, kv_heads=ZL.ZL_MAX_KV_HEADS, count=2, layers=1
    )
    yield seeded("token/gemma", kernels.tokens, window=2)
    yield seeded(HIGH_DDR_CASE, kernels.tokens, origin=_HIGH_DDR, count=2, layers=1)
    for status in malformed.FAULTS:
        name = ZL.ZlStatus(status).name.removeprefix("ZL_").lower().replace("_", "-")
        yield seeded(f"malformed/{name}", malformed.refused, status=status)
    yield seeded(_BAD_SCALE, malformed.damaged_scales)
    yield seeded("malformed/not-finite", malformed.not_finite)
    yield seeded("malformed/no-program", malformed.no_program)
    yield seeded("malformed/no-power", malformed.no_power)
    yield seeded("malformed/post-norm-overflows", malformed.post_norm_overflows)
    yield seeded("malformed/infinite-logit", malformed.infinite_logit)
    yield seeded("malformed/beyond-a-table", malformed.beyond_a_table)
    yield seeded("malformed/every-flag", malformed.every_flag)
    yield seeded(_REGISTERS, limits.registers, most=most)
    yield seeded("malformed/last-address", limits.last_address)
    yield seeded("malformed/just-too-large", limits.shapes, most=most)
    yield dataclasses.replace(seeded("malformed/ends", limits.ends), machine=Machine.CPP_MEMORY)


def _passes(most: BoardSpec) -> Iterator[Task]:
    full = [Pass(3)]
    for kind in _TYPES:
        shape = {"kind": kind, "rows": 37, "columns": 96, "values": Input.UNEVEN}
        yield seeded(f"engine/{kind}-pass", passes.head, passes=[Pass(0, 3), Pass(0)], **shape)
    widest = {"kind": "Q8_0", "rows": 33, "columns": most.max_width}
    yield seeded("engine/pass-largest-width", passes.head, passes=full, **widest)

    for errors in ("norms", "rows", "attention", "headless"):
        yield seeded(f"malformed/pass-{errors}", getattr(errors_in_a_pass, errors))
    yield seeded("malformed/pass-tokens", errors_in_a_pass.tokens, status=ZL.ZL_BAD_POSITION)
    yield seeded(f"{_BAD_SCALE}-in-a-pass", errors_in_a_pass.tokens, status=ZL.ZL_BAD_SCALE)

    yield seeded("embed/pass", passes.embed, kind="Q4_K", output_scale=16)
    yield seeded("embed/pass-learned-positions", passes.embed, kind="IQ4_NL", positions=6)

    case = functools.partial(seeded, make=passes.qkv_rope)
    edges = [Pass(6), Pass(29), Pass(30), Pass(31), Pass(32, 2)]
    yield case("qkv_rope/pass", bias=1, head_norms=True, balanced=True)
    yield case("qkv_rope/pass-page-edges", passes=edges, width=32, heads=2)
    yield case("qkv_rope/pass-second-table", flags=SECOND_ROPE, head_size=40)
    yield case("qkv_rope/pass-layer-norm", flags=ZL.ZL_FLAG_LAYER_NORM, passes=full)
    small = functools.partial(case, width=32, heads=4, kv_heads=1, head_size=8, layer=0)
    end = [Pass(ZL.ZL_MAX_CONTEXT - ZL.ZL_MAX_PASS)]
    heads = _widest_heads(most, ZL.ZL_MAX_KV_HEADS)
    heads["kv_heads"] = heads["heads"]
    yield small("qkv_rope/pass-largest-context", passes=end)
    yield small("qkv_rope/pass-most-heads", passes=full, **_MOST_HEADS)
    yield small("qkv_rope/pass-largest-heads", passes=full, flags=SECOND_ROPE, **heads)

    case = functools.partial(seeded, make=passes.attention)
    yield case("attention/pass", balanced=True, head_size=40)
    yield case("attention/pass-page-edges", passes=edges[1:], layer=0)
    chunks = [Pass(61), Pass(62), Pass(63), Pass(64, 2), Pass(126, 3)]
    yield case("attention/pass-chunk-edges", passes=chunks, layer=0)
    yield case("attention/pass-groups-of-7", passes=[Pass(62)], heads=14, head_size=64)
    yield case("attention/pass-no-groups", passes=[Pass(30)], heads=3, kv_heads=3, head_size=96)
    yield case("attention/pass-window-of-2", passes=[Pass(0), Pass(31), Pass(63)], window=2)
    sliding = [Pass(38), Pass(69), Pass(101), Pass(126)]
    yield case("attention/pass-window-of-40", passes=sliding, window=40, layer=0)
    yield case("attention/pass-scaled", post_norm=True, output_scale=0.22, score_scale=0.1)
    small = functools.partial(case, heads=4, kv_heads=1, head_size=8, layer=0)
    yield small("attention/pass-largest-context", passes=end, window=100)
    yield small("attention/pass-most-heads", passes=full, **_MOST_HEADS)
    yield small("attention/pass-largest-group", passes=[Pass(62)], heads=ZL.ZL_MAX_GROUP)
    for size in (64, 128, 192):  # each fills the engine's spans of queries in another way
        yield small(f"attention/pass-full-round-of-{size}", passes=full, heads=9, head_size=size)
    yield small("attention/pass-largest-heads", passes=full, **heads)

    case = functools.partial(seeded, make=passes.mlp)
    yield case("mlp/pass", bias=1)
    yield case("mlp/pass-separate-gate", flags=ZL.ZL_FLAG_GATED, hidden=288, bias=1, passes=full)
    yield case("mlp/pass-gelu-and-post-norm", flags=_GPT2, post_norm=True, output_scale=0.22)
    yield case("mlp/pass-largest-width", width=most.max_width, hidden=32, passes=full)
    yield case("mlp/pass-wide-and-scaled", width=most.max_width, hidden=32, output_scale=3)
    yield case("mlp/pass-largest-hidden", passes=full, **_widest_mlp(most))

    case = functools.partial(seeded, make=passes.head)
    yield case("lm_head_topk/pass", output_scale=0.125)
    yield case("lm_head_topk/pass-pages", page_starts=(0, 1, 35, 64), top_k=7, token_count=70)
    headless = [Pass(0, 2, 1), Pass(0, 3, 1), Pass(0, 4, 2), Pass(0, 4, 3)]
    yield case("lm_head_topk/pass-headless", passes=headless, page_starts=(0, 32))
    yield case("lm_head_topk/pass-many-rows", passes=full, rows=5003, kind="Q4_0")


def _passes_of_tokens() -> Iterator[Task]:
    case = functools.partial(seeded, make=passes.tokens)
    yield case("token/pass", passes=[Pass(30, 4, 1)], layers=2)
    yield case("token/pass-gpt2", passes=[Pass(61, 3, 2)], gpt2=True)
    yield case("token/pass-gemma", passes=[Pass(62, 4, 3)], layers=2, window=31)
    yield case("token/pass-without-a-head", passes=[Pass(0, 2)], head=False)
    yield seeded(
        "token/pass-after-rejected-guesses", passes.rejected_guesses, model=kernels.model, layers=1
    )
