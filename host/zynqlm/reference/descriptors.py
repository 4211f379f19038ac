"""The tensors that each descriptor takes and traces, as layout/program.h lists them."""

import itertools
from collections.abc import Sequence
from typing import Any

from zynqlm_tools import layout

ZL = layout.load("program")
KERNELS: dict[int, str] = {
    ZL.ZL_OP_EMBED: "embed",
    ZL.ZL_OP_QKV_ROPE: "qkv_rope",
    ZL.ZL_OP_ATTENTION: "attention",
    ZL.ZL_OP_MLP: "mlp",
    ZL.ZL_OP_LM_HEAD: "lm_head_topk",
    ZL.ZL_OP_SHORT_CONV: "short_conv",
    ZL.ZL_OP_DELTA_NET: "delta_net",
    ZL.ZL_OP_GATED_OUTPUT: "gated_output",
}


def layer_numbers(descriptors: Sequence[Any], first_layer: int = 0) -> list[int | None]:
    """Each descriptor's layer of the model. Its own `layer` counts only those of its kind."""
    in_layer = [d.opcode not in (ZL.ZL_OP_EMBED, ZL.ZL_OP_LM_HEAD) for d in descriptors]
    first = first_layer + next((d.layer for d in itertools.compress(descriptors, in_layer)), 0)
    numbers = itertools.accumulate((d.opcode == ZL.ZL_OP_MLP for d in descriptors), initial=first)
    return [number if has_one else None for has_one, number in zip(in_layer, numbers, strict=False)]


def inputs(d: Any) -> dict[str, int]:
    """Sizes of the tensors at ZlProgram.input, for a program that begins with `d`."""
    sizes = {"input": d.width}
    if d.opcode == ZL.ZL_OP_ATTENTION:
        kv = d.kv_heads * d.head_size
        sizes |= {"q_rope": d.heads * d.head_size, "k_rope": kv, "v": kv}
    elif d.opcode == ZL.ZL_OP_GATED_OUTPUT:
        sizes["recalled" if d.q_norm else "conv_out"] = d.matrix[0].columns
    return sizes


def traced(d: Any) -> dict[str, int]:
    """Sizes of the tensors that a descriptor appends to the trace, in order."""
    width, q, kv = d.width, d.heads * d.head_size, d.kv_heads * d.head_size
    match d.opcode:
        case ZL.ZL_OP_EMBED:
            return {"embedding": width}
        case ZL.ZL_OP_QKV_ROPE:
            return {"attn_norm": width, "q": q, "k": kv, "v": kv, "q_rope": q, "k_rope": kv}
        case ZL.ZL_OP_ATTENTION | ZL.ZL_OP_GATED_OUTPUT:
            gate = {"attn_gate": d.matrix[1].rows} if d.matrix[1].rows else {}
            return gate | {"context": d.matrix[0].columns, "attn_out": width, "residual": width}
        case ZL.ZL_OP_SHORT_CONV | ZL.ZL_OP_DELTA_NET:
            channels = dict.fromkeys(("conv_in", "conv_out"), d.matrix[0].rows)
            recurrence = {"beta": d.heads, "decay": d.heads, "recalled": q}
            return {"attn_norm": width, **channels} | (
                recurrence if d.opcode == ZL.ZL_OP_DELTA_NET else {}
            )
        case ZL.ZL_OP_MLP:
            names = ("gate", "up", "mid") if d.flags & ZL.ZL_FLAG_GATED else ("up", "mid")
            inner = dict.fromkeys(names, d.matrix[2].columns)
            return {"mlp_norm": width, **inner, "down": width, "output": width}
    return {} if d.flags & ZL.ZL_FLAG_CONTINUE else {"final_norm": width}


def head_size(d: Any) -> int:
    """Of its tensors. LFM2's convolution has no heads, whatever its descriptors' fields say."""
    is_plain_output = d.opcode == ZL.ZL_OP_GATED_OUTPUT and not d.q_norm
    return 0 if d.opcode == ZL.ZL_OP_SHORT_CONV or is_plain_output else int(d.head_size)
