/* Sizes that follow from the layouts, for the kernels and the firmware alike. */
#ifndef ZL_LAYOUT_GEOMETRY_H
#define ZL_LAYOUT_GEOMETRY_H

#include <stdbool.h>
#include <stdint.h>

#include "layout/build.h"
#include "layout/engine.h"
#include "layout/program.h"

#define ZL_BEAT_FLOATS (ZL_BEAT_BYTES / 4)

#ifdef __cplusplus
#define ZL_PURE static constexpr
#else
#define ZL_PURE static inline
#endif

/* Masks tell the HLS compiler how narrow a factor is, so that one DSP multiplies it. */
#define ZL_HEAD_SIZE_MASK 0x1FF
#define ZL_FACTOR_MASK 0xFFFF
#if ZL_MAX_HEAD_SIZE > ZL_HEAD_SIZE_MASK || ZL_MAX_VOCABULARY / ZL_GROUP_ROWS > ZL_FACTOR_MASK ||  \
    ZL_MAX_HIDDEN / ZL_BLOCK * (2 * ZL_TILE_ROWS + 1) > ZL_FACTOR_MASK
#error "a mask would cut a shape that is within the maxima"
#endif

ZL_PURE uint32_t zl_ceil_div(uint32_t value, uint32_t step) { return (value + step - 1) / step; }

/* Whether eight blocks share an f16 scale, and each has a small multiplier of its own. */
ZL_PURE bool zl_is_k_type(uint32_t type) {
    return type == ZL_Q4_K || type == ZL_Q5_K || type == ZL_Q6_K || type == ZL_IQ4_XS;
}

ZL_PURE bool zl_is_iq4_type(uint32_t type) { return type == ZL_IQ4_NL || type == ZL_IQ4_XS; }

ZL_PURE bool zl_has_minimum(uint32_t type) {
    return type == ZL_Q4_1 || type == ZL_Q5_1 || type == ZL_Q4_K || type == ZL_Q5_K;
}

/* Bits of a weight above its low nibble. */
ZL_PURE uint32_t zl_high_bits(uint32_t type) {
    if (type == ZL_Q8_0) {
        return 4;
    }
    if (type == ZL_Q6_K) {
        return 2;
    }
    return type == ZL_Q5_0 || type == ZL_Q5_1 || type == ZL_Q5_K ? 1 : 0;
}

/* Words of one group of 32 rows. */
ZL_PURE uint32_t zl_group_words(uint32_t type, uint32_t blocks) {
    const uint32_t codes = blocks * (ZL_TILE_ROWS + 2 * zl_high_bits(type));
    if (type == ZL_IQ4_XS) {
        return codes + blocks / 2; /* d and three beats of multipliers for each super-block */
    }
    /* A super-block's scales come to one beat a block, and Q6_K's d to one more. */
    if (zl_is_k_type(type)) {
        return codes + blocks + (type == ZL_Q6_K ? blocks / ZL_SUPER_BLOCKS : 0);
    }
    return codes + (zl_has_minimum(type) ? 2 * blocks : blocks);
}

/* Words that hold a matrix's first `rows` rows. */
ZL_PURE uint32_t zl_matrix_words(const ZlMatrix *m, uint32_t rows) {
    return (zl_ceil_div(rows, ZL_GROUP_ROWS) & ZL_FACTOR_MASK) *
           (zl_group_words(m->type, m->columns / ZL_BLOCK) & ZL_FACTOR_MASK);
}

ZL_PURE uint32_t zl_query_width(const ZlDescriptor *d) { return (uint32_t)d->heads * d->head_size; }

ZL_PURE uint32_t zl_kv_width(const ZlDescriptor *d) { return (uint32_t)d->kv_heads * d->head_size; }

/* Query heads on one KV head; 0 if that is no whole number up to the maximum. Needs no divider. */
ZL_PURE uint32_t zl_group_size(const ZlDescriptor *d) {
    uint32_t found = 0;
    for (uint32_t group = 1; group <= ZL_MAX_GROUP; group++) {
        found = group * d->kv_heads == d->heads ? group : found;
    }
    return found;
}

ZL_PURE bool zl_has_state(const ZlDescriptor *d) {
    return d->opcode == ZL_OP_SHORT_CONV || d->opcode == ZL_OP_DELTA_NET;
}

/* Whether a gate multiplies what goes into the output matrix. */
ZL_PURE bool zl_has_output_gate(const ZlDescriptor *d) {
    return (d->opcode == ZL_OP_ATTENTION || d->opcode == ZL_OP_GATED_OUTPUT) &&
           d->matrix[1].rows != 0;
}

/* Of a descriptor with a state: what its convolution takes, and the y that it leaves. */
ZL_PURE uint32_t zl_conv_channels(const ZlDescriptor *d) { return d->matrix[0].rows; }

ZL_PURE uint32_t zl_mixed_width(const ZlDescriptor *d) {
    return d->opcode == ZL_OP_DELTA_NET ? zl_query_width(d) : d->width;
}

/* Beats of its part of a state: DeltaNet's matrices, and all of it, in whole bursts. */
ZL_PURE uint32_t zl_delta_beats(const ZlDescriptor *d) {
    return d->opcode == ZL_OP_DELTA_NET ? zl_query_width(d) * d->head_size / ZL_BEAT_FLOATS : 0;
}

ZL_PURE uint32_t zl_state_beats(const ZlDescriptor *d) {
    const uint32_t inputs = (d->window - 1U) * zl_conv_channels(d) / ZL_BEAT_FLOATS;
    return zl_delta_beats(d) + zl_ceil_div(inputs, 16) * 16;
}

/* Where the state that a position of the pass reads starts, from ZlStates.address. */
ZL_PURE uint32_t zl_state_before(const ZlStates *states, uint32_t index) {
    return index == 0 ? states->before : states->after[index - 1];
}

/* Beats that a descriptor appends to the trace. */
ZL_PURE uint32_t zl_trace_beats(const ZlDescriptor *d) {
    const uint32_t inner_tensors = (d->flags & ZL_FLAG_GATED) != 0 ? 3 : 2;
    switch (d->opcode) {
    case ZL_OP_QKV_ROPE:
        return (d->width + 2 * zl_query_width(d) + 3 * zl_kv_width(d)) / ZL_BEAT_FLOATS;
    case ZL_OP_ATTENTION:
    case ZL_OP_GATED_OUTPUT:
        return (d->matrix[1].rows + d->matrix[0].columns + 2U * d->width) / ZL_BEAT_FLOATS;
    case ZL_OP_SHORT_CONV:
        return 3U * d->width / ZL_BEAT_FLOATS;
    case ZL_OP_DELTA_NET:
        return (d->width + 2 * zl_conv_channels(d) + 2U * d->heads + zl_query_width(d)) /
               ZL_BEAT_FLOATS;
    case ZL_OP_MLP:
        return (3U * d->width + inner_tensors * d->matrix[2].columns) / ZL_BEAT_FLOATS;
    default:
        return (d->flags & ZL_FLAG_CONTINUE) != 0 ? 0 : d->width / ZL_BEAT_FLOATS;
    }
}

/* Beats of ZlProgram.input for each position, by the program's first descriptor. */
ZL_PURE uint32_t zl_input_beats(const ZlDescriptor *d) {
    const uint32_t heads = zl_query_width(d) + 2 * zl_kv_width(d);
    const uint32_t y = d->opcode == ZL_OP_GATED_OUTPUT ? d->matrix[0].columns : 0;
    return (d->width + (d->opcode == ZL_OP_ATTENTION ? heads : y)) / ZL_BEAT_FLOATS;
}

/* Beats from one position's logits to the next's: the head's rows, in whole groups. */
ZL_PURE uint32_t zl_logits_beats(uint32_t rows) {
    return zl_ceil_div(rows, ZL_GROUP_ROWS) * (ZL_GROUP_ROWS / ZL_BEAT_FLOATS);
}

ZL_PURE uint32_t zl_pass_positions(const ZlProgram *p) { return p->more_positions + 1U; }

/* The first position that `position` attends to. */
ZL_PURE uint32_t zl_window_start(const ZlDescriptor *d, uint32_t position) {
    return d->window != 0 && position >= d->window ? position + 1 - d->window : 0;
}

/* Words of one head's K row, or V row. */
ZL_PURE uint32_t zl_row_words(uint32_t head_size) {
    return zl_ceil_div(head_size & ZL_HEAD_SIZE_MASK, ZL_BLOCK);
}

/* Words that hold the first `positions` positions of one KV head. */
ZL_PURE uint32_t zl_cache_words(uint32_t head_size, uint32_t positions) {
    return zl_ceil_div(positions, ZL_CACHE_PAGE) + positions * 2 * zl_row_words(head_size);
}

/* Words from one KV head to the next: whole pages, rounded up to keep bursts 64-byte aligned. */
ZL_PURE uint32_t zl_cache_span(uint32_t head_size, uint32_t context) {
    const uint32_t pages = zl_ceil_div(context, ZL_CACHE_PAGE);
    return zl_ceil_div(zl_cache_words(head_size, pages * ZL_CACHE_PAGE), 4) * 4;
}

/* Where a KV head of the descriptor's layer starts in each port's part of the cache. */
ZL_PURE uint32_t zl_cache_head(const ZlProgram *p, const ZlDescriptor *d, uint32_t kv_head) {
    return ((uint32_t)d->layer * d->kv_heads + kv_head) * zl_cache_span(d->head_size, p->context);
}

/* Words from a KV head's start to the exponents of a position's page, and to its K row. */
ZL_PURE uint32_t zl_cache_page(uint32_t head_size, uint32_t position) {
    return zl_cache_words(head_size, position - position % ZL_CACHE_PAGE);
}

ZL_PURE uint32_t zl_cache_row(uint32_t head_size, uint32_t position) {
    return zl_cache_words(head_size, position + 1) - 2 * zl_row_words(head_size);
}

#endif
