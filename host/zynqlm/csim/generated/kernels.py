"""A generated case for each kernel, with everything that the catalogue varies as a parameter."""

import dataclasses
import enum
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from zynqlm.cases import checks
from zynqlm.cases.builder import CaseBuilder
from zynqlm.cases.case import Case
from zynqlm.cases.programs import ZL
from zynqlm.csim.generated.weights import Scales, Weights, narrowest
from zynqlm_tools.export.packing import BLOCK

PAIRED = ZL.ZL_FLAG_GATED | ZL.ZL_FLAG_PAIRED
SECOND_ROPE = ZL.ZL_FLAG_ROPE | ZL.ZL_FLAG_SECOND_ROPE
OUTLIER = 1e4

_ROPE_BASES = (10000.0, 30.0)


class Input(enum.Enum):
    NORMAL = enum.auto()
    ZERO = enum.auto()
    OUTLIERS = enum.auto()
    CONSTANT = enum.auto()
    OFF_CENTRE = enum.auto()  # a mean that is far larger than the spread
    UNEVEN = enum.auto()  # each run of 32 has its own size, down to 2^-80
    SATURATING = enum.auto()  # the largest int16 of its scale, or between that and the next

    def draw(self, random: Generator, *shape: int) -> NDArray[np.float64]:
        values = random.normal(size=shape)
        if self is Input.OUTLIERS and values.size:
            chosen = random.choice(values.size, 1 + values.size // 100)
            values.flat[chosen] = OUTLIER * np.sign(values.flat[chosen])
        elif self is Input.UNEVEN:
            runs = 2.0 ** -random.choice([0, 0, 3, 11, 30, 80], -(-values.size // BLOCK))
            values *= np.repeat(runs, BLOCK)[: values.size].reshape(shape)
        elif self is Input.SATURATING:
            below_one = 1 - 2.0 ** -random.choice([15, 24], size=shape)
            values = np.sign(values) * below_one * 2.0 ** -random.integers(3, size=shape)
        elif self is Input.OFF_CENTRE:
            values += 3000
        elif self in (Input.ZERO, Input.CONSTANT):
            values[:] = self is Input.CONSTANT
        return values


def rope_tables(descriptors: Sequence[Any], positions: Sequence[int]) -> NDArray[np.float64] | None:
    """The angles [table, position, pair] that these descriptors need."""
    turning = [d for d in descriptors if d.flags & ZL.ZL_FLAG_ROPE]
    if not turning:
        return None
    tables = 1 + any(d.flags & ZL.ZL_FLAG_SECOND_ROPE for d in turning)
    powers = np.arange(0, turning[0].head_size, 2) / turning[0].head_size
    return np.array([np.outer(positions, base**-powers) for base in _ROPE_BASES[:tables]])


def matvec(
    random: Generator,
    kind: str,
    scales: Scales = Scales.ORDINARY,
    inputs: Sequence[Input] = (Input.NORMAL,),
    rows: int = 37,
    columns: int = 512,
) -> Case:
    """The head, as the plainest way to the engine, and the embedding's own decoder."""
    weights = Weights(random, scales)
    table = weights.matrix(kind, rows, columns)
    head, lookup = weights.head(table), weights.embed(table)
    builder = CaseBuilder(weights.image(), [head])
    for each in inputs:
        builder.start(
            builder.program([head], each.draw(random, columns)), [head], each.name.lower()
        )
    token = int(random.integers(rows))
    builder.start(builder.program([lookup], token=token), [lookup], f"embedding of {token}")
    return builder.case()


def embed(
    random: Generator,
    rows: int,
    width: int,
    tokens: Sequence[int],
    positions: int,
    output_scale: float = 0,
) -> Case:
    weights = Weights(random)
    d = weights.embed(weights.matrix("Q5_1", rows, width), positions)
    d.output_scale = output_scale
    builder = CaseBuilder(weights.image(), [d], context=max(positions, len(tokens)))
    for position, token in enumerate(tokens, max(positions - len(tokens), 0)):
        builder.start(builder.program([d], token=token, position=position), [d], f"token {token}")
    return builder.case()


def qkv_rope_descriptor(
    weights: Weights,
    types: Sequence[str] = ("Q4_0", "Q5_0", "Q8_0"),
    width: int = 64,
    heads: int = 4,
    kv_heads: int = 2,
    head_size: int = 16,
    flags: int = ZL.ZL_FLAG_ROPE,
    bias: float = 0,
    head_norms: bool = False,
    balanced: bool = False,
    layer: int = 1,
    **fields: float,
) -> Any:
    counts = (heads, kv_heads, kv_heads)
    matrices = [
        weights.matrix(kind, count * head_size, width, bias)
        for kind, count in zip(types, counts, strict=True)
    ]
    d = weights.qkv_rope(matrices, head_size, flags, head_norms, layer=layer)
    if balanced:
        weights.balance(d)
    return weights.with_options(d, **fields)


def qkv_rope(
    random: Generator, positions: Sequence[int] = (5,), values: Input = Input.NORMAL, **shape: Any
) -> Case:
    weights = Weights(random)
    d = qkv_rope_descriptor(weights, **shape)
    builder = CaseBuilder(weights.image(), [d], context=max(positions) + 1)
    builder.fill_cache(d, *Input.UNEVEN.draw(random, 2, min(positions), d.kv_heads * d.head_size))
    for position in positions:
        turns = rope_tables([d], [position])
        program = builder.program([d], values.draw(random, d.width), turns, position=position)
        builder.start(program, [d], f"position {position}")
    return builder.case()


def attention_descriptor(
    weights: Weights,
    kind: str = "Q4_0",
    width: int = 32,
    heads: int = 4,
    kv_heads: int = 2,
    head_size: int = 16,
    balanced: bool = False,
    layer: int = 1,
    gate_bias: float | None = None,
    flags: int = 0,
    **fields: float,
) -> Any:
    """With a `gate_bias`, even of 0, it has a gate."""
    output = weights.matrix(kind, width, heads * head_size, bias=0.5)
    gate = None if gate_bias is None else weights.matrix("Q5_0", output.columns, width, gate_bias)
    d = weights.attention(output, kv_heads, head_size, gate, layer=layer, flags=flags)
    if balanced:
        weights.balance(d)
    return weights.with_options(d, **fields)


def attention(
    random: Generator,
    positions: Sequence[int] = (9,),
    key_offset: float = 0,
    rising: float = 0,
    value_size: float = 0,
    values: Input = Input.NORMAL,
    **shape: Any,
) -> Case:
    """`rising` lifts later positions' scores, so that the softmax must rescale again and again.

    With a `value_size`, all of V lies between that and twice that.
    """
    weights = Weights(random)
    d = attention_descriptor(weights, **shape)
    width, kv_heads, head_size, output = d.width, d.kv_heads, d.head_size, d.matrix[0]
    count = max(positions) + 1
    builder = CaseBuilder(weights.image(), [d], context=count + 3)
    keys, cached = values.draw(random, 2, count, kv_heads * head_size)
    keys += key_offset * random.normal(size=keys.shape[1])
    keys[:, ::head_size] += rising * np.linspace(0, 1, count)[:, None]
    cached *= 2.0 ** random.integers(-3, 4, size=(count, 1))
    if value_size:
        cached = value_size * random.uniform(1, 2, cached.shape)
    builder.fill_cache(d, keys[:-1], cached[:-1])
    for position in positions:
        query = (Input.NORMAL if values is Input.OUTLIERS else values).draw(random, output.columns)
        query[::head_size] += bool(rising) * np.sqrt(head_size)
        inputs = [values.draw(random, width), query, keys[-1], cached[-1]]
        program = builder.program([d], np.concatenate(inputs), position=position)
        builder.start(program, [d], f"position {position}")
    return builder.case()


def mlp_descriptor(
    weights: Weights,
    types: Sequence[str] = ("Q4_0", "Q4_0", "Q4_0"),
    width: int = 64,
    hidden: int = 96,
    flags: int = PAIRED,
    bias: float = 0,
    **fields: float,
) -> Any:
    separate = flags & PAIRED == ZL.ZL_FLAG_GATED
    gate = weights.matrix(types[0], hidden, width, bias) if separate else None
    up = weights.matrix(types[1], hidden * (2 if flags & PAIRED == PAIRED else 1), width, bias)
    d = weights.mlp(gate, up, weights.matrix(types[2], width, hidden, bias), flags)
    return weights.with_options(d, **fields)


def mlp(random: Generator, inputs: Sequence[Input] = (Input.NORMAL,), **shape: Any) -> Case:
    weights = Weights(random)
    d = mlp_descriptor(weights, **shape)
    builder = CaseBuilder(weights.image(), [d])
    for each in inputs:
        builder.start(builder.program([d], each.draw(random, d.width)), [d], each.name.lower())
    return builder.case()


def head(
    random: Generator,
    rows: int = 300,
    kind: str = "Q8_0",
    top_k: Sequence[int] = (1, 64),
    distinct_rows: int | None = None,
    page_starts: Sequence[int] = (),
    padding: int = 0,
    flags: int = 0,
    values: Input = Input.NORMAL,
    output_scale: float = 0,
    soft_cap: float = 0,
) -> Case:
    """With few `distinct_rows`, most logits tie. Pages must merge to the whole's outcome."""
    weights = Weights(random)
    table = weights.matrix(kind, rows, narrowest(kind))
    if distinct_rows:
        copies = table.blocks[random.integers(distinct_rows, size=rows)]
        table = dataclasses.replace(table, blocks=copies)
    whole = weights.head(table, flags)
    whole.output_scale, whole.soft_cap = output_scale, soft_cap
    builder = CaseBuilder(weights.image(), [whole])
    residual = values.draw(random, table.columns)
    for k in top_k:
        fields: dict[str, Any] = {"top_k": k, "token_count": rows - padding}
        program = builder.program([whole], residual, **fields)
        builder.start(program, [whole], f"k = {k}")
    if page_starts:
        pages = paged(whole, page_starts)
        in_pages = builder.program(pages, residual, **fields)
        start = builder.start(in_pages, pages, "pages")
        start.checks.append(checks.same_outcome(in_pages, program, "one page"))
        alone = paged(whole, page_starts[1:])[0]
        builder.start(builder.program([alone], residual), [alone])
    return builder.case()


def head_with_winners(random: Generator, rows: int, winners: Sequence[int]) -> Case:
    """All rows are alike but for their sign, so in one of two starts these rows are the best."""
    weights = Weights(random)
    table = weights.matrix("Q4_0", rows, BLOCK)
    table.blocks[:] = table.blocks[0]
    table.blocks[winners, 1] ^= 0x80
    d = weights.head(table)
    builder = CaseBuilder(weights.image(), [d])
    residual = random.normal(size=BLOCK)
    for sign in (1, -1):
        builder.start(builder.program([d], sign * residual), [d], f"sign {sign}")
    return builder.case()


def paged(whole: Any, starts: Sequence[int]) -> list[Any]:
    pages: list[Any] = []
    for first, end in zip(starts, [*starts[1:], whole.row_count], strict=True):
        page = ZL.ZlDescriptor.from_buffer_copy(whole)
        page.first_row, page.row_count = first, end - first
        page.flags |= ZL.ZL_FLAG_CONTINUE * bool(pages)
        page.output_scale *= not pages  # the first page's holds
        pages.append(page)
    return pages


def model(
    weights: Weights, layers: int, kv_heads: int = 2, gpt2: bool = False, window: int = 0
) -> list[Any]:
    """A whole token's descriptors: 32 wide, with heads of 8 and 70 tokens.

    With a `window` it is like Gemma 3: every scale, post-norms, and even layers that are windowed
    and turn by the second RoPE table.
    """
    norm = ZL.ZL_FLAG_LAYER_NORM if gpt2 else 0
    bias, query_width = 0.5 * gpt2, max(32, 8 * kv_heads)
    table = weights.matrix("Q8_0", 70, 32)
    descriptors = [weights.embed(table, positions=64 * gpt2)]
    for layer in range(layers):
        sizes = {"Q4_0": query_width, "Q5_1": 8 * kv_heads, "Q8_0": 8 * kv_heads}
        qkv = [weights.matrix(kind, rows, 32, bias) for kind, rows in sizes.items()]
        output = weights.matrix("Q4_1", 32, query_width, bias)
        flags = norm | ZL.ZL_FLAG_GELU if gpt2 else PAIRED
        descriptors += [
            weights.qkv_rope(qkv, 8, norm or ZL.ZL_FLAG_ROPE, layer=layer),
            weights.attention(output, kv_heads, 8, layer=layer),
            mlp_descriptor(weights, ["Q5_0"] * 3, 32, 32, flags, bias),
        ]
        descriptors[-1].layer = layer
        if window:
            first, attending, feeding = descriptors[-3:]
            _like_gemma(weights, first, attending, feeding, window * (layer % 2 == 0))
    whole = weights.head(table, norm)
    if window:
        descriptors[0].output_scale, whole.output_scale = 32**0.5, 0.125
    return [*descriptors, *paged(whole, (0, 32))]


def _like_gemma(weights: Weights, qkv: Any, attending: Any, feeding: Any, window: int) -> None:
    qkv.flags = SECOND_ROPE if window else ZL.ZL_FLAG_ROPE
    feeding.flags |= ZL.ZL_FLAG_GELU
    weights.with_options(attending, post_norm=True, window=window, score_scale=0.3)
    weights.with_options(feeding, post_norm=True, output_scale=0.22)


def tokens(
    random: Generator,
    count: int = 3,
    layers: int = 2,
    kv_heads: int = 2,
    gpt2: bool = False,
    origin: int = 0,
    window: int = 0,
) -> Case:
    """Tokens back to back, each on the cache of those before. The last is run again untraced."""
    weights = Weights(random)
    descriptors = model(weights, layers, kv_heads, gpt2, window)
    builder = CaseBuilder(weights.image(), descriptors, context=count, origin=origin)
    for position in range(count):
        fields: dict[str, Any] = {"token": int(random.integers(70)), "position": position}
        fields["angles"] = rope_tables(descriptors, [position])
        program = builder.program(descriptors, **fields)
        builder.start(program, descriptors, f"position {position}")
    quiet = builder.program(descriptors, trace=False, logits=False, **fields)
    start = builder.start(quiet, descriptors, "untraced")
    start.checks.append(checks.same_outcome(quiet, program, "the traced run"))
    return builder.case()
