/* Which programs and descriptors are well-formed, for the sequencer and the firmware alike.
 * One that passes stays inside the on-chip buffers, the weights, the cache and the trace. */
#ifndef ZL_LAYOUT_PROGRAM_CHECK_H
#define ZL_LAYOUT_PROGRAM_CHECK_H

#include "layout/geometry.h"

static inline uint32_t zl_check_program(const ZlProgram *p) {
    if (p->version != ZL_PROGRAM_VERSION || p->descriptor_count == 0 ||
        p->descriptor_count > ZL_MAX_DESCRIPTORS || p->top_k == 0 || p->top_k > ZL_MAX_TOP_K ||
        p->context == 0 || p->context > ZL_MAX_CONTEXT || p->more_positions >= ZL_MAX_PASS ||
        p->headless > p->more_positions) {
        return ZL_BAD_PROGRAM;
    }
    const uint64_t weights_end = (uint64_t)p->weights + p->weights_beats;
    const uint64_t cache_end = p->cache + (uint64_t)ZL_PORTS * p->cache_stride;
    const uint64_t trace_end =
        p->trace + (uint64_t)p->trace_beats * (p->more_positions % ZL_MAX_PASS + 1);
    if (p->descriptors == 0 || (weights_end | cache_end | trace_end) > UINT32_MAX) {
        return ZL_BAD_ADDRESS;
    }
    return (uint64_t)p->position + p->more_positions < p->context ? ZL_OK : ZL_BAD_POSITION;
}

static inline bool zl_is_block_count(uint32_t values, uint32_t most) {
    return values != 0 && values <= most && values % ZL_BLOCK == 0;
}

static inline bool zl_has_shape(const ZlMatrix *m, uint32_t rows, uint32_t columns) {
    return m->rows == rows && m->columns == columns;
}

static inline bool zl_heads_fit(const ZlDescriptor *d) {
    return d->head_size != 0 && d->head_size <= ZL_BUILD_HEAD_SIZE && d->head_size % 8 == 0 &&
           d->kv_heads != 0 && d->kv_heads <= ZL_MAX_KV_HEADS && d->heads <= ZL_MAX_HEADS &&
           zl_group_size(d) != 0 && zl_is_block_count(zl_query_width(d), ZL_BUILD_QUERY_WIDTH) &&
           d->layer < ZL_MAX_LAYERS;
}

static inline bool zl_mlp_fits(const ZlDescriptor *d) {
    const uint32_t hidden = d->matrix[2].columns;
    const bool gated = (d->flags & ZL_FLAG_GATED) != 0;
    const bool paired = (d->flags & ZL_FLAG_PAIRED) != 0;
    const bool gate_fits =
        gated && !paired ? zl_has_shape(&d->matrix[0], hidden, d->width) : d->matrix[0].rows == 0;
    return gate_fits && (gated || !paired) && zl_is_block_count(hidden, ZL_BUILD_HIDDEN) &&
           zl_has_shape(&d->matrix[1], paired ? 2 * hidden : hidden, d->width) &&
           d->matrix[2].rows == d->width;
}

static inline bool zl_taps_fit(const ZlDescriptor *d) {
    return d->window >= 2 && d->window <= ZL_MAX_TAPS && d->layer < ZL_MAX_LAYERS;
}

static inline bool zl_short_conv_fits(const ZlDescriptor *d) {
    return zl_taps_fit(d) && d->width <= ZL_BUILD_QUERY_WIDTH && d->matrix[2].rows == 0 &&
           zl_has_shape(&d->matrix[0], d->width, d->width) &&
           zl_has_shape(&d->matrix[1], d->width, d->width);
}

static inline bool zl_delta_net_fits(const ZlDescriptor *d) {
    const uint32_t channels = 2 * zl_kv_width(d) + zl_query_width(d);
    return zl_taps_fit(d) && zl_heads_fit(d) && d->heads % ZL_BEAT_FLOATS == 0 &&
           d->head_size % ZL_STATE_TILE == 0 && d->head_size <= ZL_MAX_DELTA_HEAD_SIZE &&
           channels <= ZL_MAX_CONV_CHANNELS && zl_has_shape(&d->matrix[0], channels, d->width) &&
           zl_has_shape(&d->matrix[1], d->heads, d->width) &&
           zl_has_shape(&d->matrix[2], d->heads, d->width);
}

/* The output matrix of `columns`, and its gate if it has one. */
static inline bool zl_output_fits(const ZlDescriptor *d, uint32_t columns) {
    return zl_has_shape(&d->matrix[0], d->width, columns) && d->matrix[2].rows == 0 &&
           (d->matrix[1].rows == 0 || zl_has_shape(&d->matrix[1], columns, d->width));
}

static inline bool zl_gated_output_fits(const ZlDescriptor *d) {
    const uint32_t columns = d->matrix[0].columns;
    const bool heads_fit =
        zl_heads_fit(d) && zl_query_width(d) == columns && d->head_size <= ZL_MAX_DELTA_HEAD_SIZE;
    return zl_is_block_count(columns, ZL_BUILD_QUERY_WIDTH) && zl_has_output_gate(d) &&
           zl_output_fits(d, columns) && (d->q_norm == 0 || heads_fit);
}

/* As bits, so that the HLS kernels need no float comparator. */
static inline uint32_t zl_soft_cap_bits(const ZlDescriptor *d) {
    union {
        float value;
        uint32_t bits;
    } cap = {d->soft_cap};
    return cap.bits;
}

/* It is none, or from 1 to 1,024. */
static inline bool zl_soft_cap_fits(const ZlDescriptor *d) {
    const uint32_t bits = zl_soft_cap_bits(d);
    const bool may_have_one = d->opcode == ZL_OP_ATTENTION || d->opcode == ZL_OP_LM_HEAD;
    return bits == 0 || (may_have_one && bits >= 0x3F800000 && bits <= 0x44800000);
}

/* The ZlOperations that a descriptor needs. */
static inline uint32_t zl_operations(const ZlDescriptor *d) {
    const bool is_gated_output = d->opcode == ZL_OP_GATED_OUTPUT;
    const bool of_short_conv = d->opcode == ZL_OP_SHORT_CONV || (is_gated_output && d->q_norm == 0);
    const bool of_delta_net =
        !of_short_conv && (zl_has_state(d) || is_gated_output || zl_has_output_gate(d));
    return (of_short_conv ? ZL_WITH_SHORT_CONV : 0) | (of_delta_net ? ZL_WITH_DELTA_NET : 0) |
           (zl_soft_cap_bits(d) != 0 ? ZL_WITH_SOFT_CAP : 0);
}

/* Whether this is of an operation that the build has. The compiler drops the checks of others. */
#define ZL_IS_BUILT(operations) ((ZL_BUILD_OPERATIONS & (operations)) != 0)

static inline bool zl_shapes_fit(const ZlDescriptor *d) {
    const ZlMatrix *first = &d->matrix[0];
    const bool alone = d->matrix[1].rows == 0 && d->matrix[2].rows == 0;
    const bool is_table = alone && first->rows != 0 && first->rows <= ZL_MAX_VOCABULARY &&
                          first->columns == d->width && first->bias == 0;
    switch (d->opcode) {
    case ZL_OP_EMBED:
        return is_table && d->position_count <= ZL_MAX_CONTEXT;
    case ZL_OP_QKV_ROPE:
        return zl_heads_fit(d) && zl_has_shape(first, zl_query_width(d), d->width) &&
               zl_has_shape(&d->matrix[1], zl_kv_width(d), d->width) &&
               zl_has_shape(&d->matrix[2], zl_kv_width(d), d->width) &&
               (d->q_norm == 0) == (d->k_norm == 0);
    case ZL_OP_ATTENTION:
        return zl_heads_fit(d) && zl_output_fits(d, zl_query_width(d));
    case ZL_OP_SHORT_CONV:
        return ZL_IS_BUILT(ZL_WITH_SHORT_CONV) && zl_short_conv_fits(d);
    case ZL_OP_DELTA_NET:
        return ZL_IS_BUILT(ZL_WITH_DELTA_NET) && zl_delta_net_fits(d);
    case ZL_OP_GATED_OUTPUT:
        return ZL_IS_BUILT(ZL_WITH_SHORT_CONV | ZL_WITH_DELTA_NET) && zl_gated_output_fits(d);
    case ZL_OP_MLP:
        return zl_mlp_fits(d);
    default:
        return is_table && d->row_count != 0 && d->first_row < first->rows &&
               d->row_count <= first->rows - d->first_row;
    }
}

static inline bool zl_vector_inside(const ZlProgram *p, uint32_t offset, uint32_t values) {
    return offset == 0 || (uint64_t)offset + values / ZL_BEAT_FLOATS <= p->weights_beats;
}

static inline uint32_t zl_check_matrix(const ZlProgram *p, const ZlMatrix *m, uint32_t stride) {
    if (m->type >= ZL_BLOCK_TYPES || m->top_scale == 0 || m->top_scale > ZL_MAX_TOP_SCALE) {
        return ZL_BAD_TYPE;
    }
    if (zl_is_k_type(m->type) && m->columns % (ZL_SUPER_BLOCKS * ZL_BLOCK) != 0) {
        return ZL_BAD_SHAPE;
    }
    const uint64_t end =
        m->offset + (uint64_t)(ZL_PORTS - 1) * stride + zl_matrix_words(m, m->rows);
    const bool inside = end <= p->weights_beats && zl_vector_inside(p, m->bias, m->rows);
    return inside ? ZL_OK : ZL_BAD_ADDRESS;
}

static inline bool zl_addresses_fit(const ZlProgram *p, const ZlDescriptor *d) {
    const bool has_norm = d->norm_weight != 0 && zl_vector_inside(p, d->norm_weight, d->width) &&
                          zl_vector_inside(p, d->norm_bias, d->width);
    const bool has_post_norm = zl_vector_inside(p, d->post_norm, d->width);
    const bool has_cache = p->cache != 0 && zl_cache_head(p, d, d->kv_heads) <= p->cache_stride &&
                           zl_vector_inside(p, d->balance, zl_query_width(d) + zl_kv_width(d));
    const uint32_t rates = d->opcode == ZL_OP_DELTA_NET ? d->heads : 0;
    switch (d->opcode) {
    case ZL_OP_EMBED:
        return zl_vector_inside(p, d->positions, d->position_count * d->width) &&
               (p->more_tokens != 0 || p->more_positions == 0);
    case ZL_OP_QKV_ROPE:
        return has_norm && has_cache && (p->rope != 0 || (d->flags & ZL_FLAG_ROPE) == 0) &&
               zl_vector_inside(p, d->q_norm, d->head_size) &&
               zl_vector_inside(p, d->k_norm, d->head_size);
    case ZL_OP_ATTENTION:
        return has_cache && has_post_norm && (has_norm || !zl_has_output_gate(d));
    case ZL_OP_SHORT_CONV:
    case ZL_OP_DELTA_NET:
        return ZL_IS_BUILT(ZL_WITH_SHORT_CONV | ZL_WITH_DELTA_NET) && has_norm &&
               d->positions != 0 &&
               zl_vector_inside(p, d->positions, d->window * zl_conv_channels(d) + rates);
    case ZL_OP_GATED_OUTPUT:
        return has_norm && has_post_norm && zl_vector_inside(p, d->q_norm, d->head_size);
    case ZL_OP_MLP:
        return has_norm && has_post_norm;
    default:
        return has_norm && p->outcome != 0;
    }
}

/* What the checks remember from one descriptor to the next. It starts as zeros. */
typedef struct {
    uint32_t traced_beats;
    uint32_t head_width; /* of the descriptor before, if that was a head page */
    bool lacks_heads;    /* that one was no QKV_ROPE, so it has used their place on chip */
    uint32_t y_width;    /* of the y that it left, if it has a state */
    uint32_t y_after;    /* and its own width, which says where on chip that is */
} ZlCheckState;

/* Checks the next descriptor of a program that passed zl_check_program. An engine checks
 * `more_tokens` when it reads them: one beyond the table ends the program with ZL_BAD_POSITION. */
static inline uint32_t zl_check_descriptor(const ZlProgram *p, const ZlDescriptor *d,
                                           ZlCheckState *state) {
    const bool is_head = d->opcode == ZL_OP_LM_HEAD;
    const bool continues = (d->flags & ZL_FLAG_CONTINUE) != 0;
    const bool has_y = state->traced_beats == 0
                           ? p->input != 0
                           : state->y_width == d->matrix[0].columns && state->y_after == d->width;
    if (d->opcode < ZL_OP_EMBED || d->opcode > ZL_OP_GATED_OUTPUT || d->flags > ZL_ALL_FLAGS ||
        (zl_operations(d) & ~(uint32_t)ZL_BUILD_OPERATIONS) != 0 ||
        (continues && (!is_head || state->head_width != d->width)) ||
        (d->opcode == ZL_OP_ATTENTION && state->lacks_heads) ||
        (d->opcode == ZL_OP_GATED_OUTPUT && !has_y)) {
        return ZL_BAD_OPCODE;
    }
    if (d->reserved[0] != 0) {
        return ZL_BAD_RESERVED;
    }
    if (!zl_is_block_count(d->width, ZL_BUILD_WIDTH) || !zl_shapes_fit(d) || !zl_soft_cap_fits(d)) {
        return ZL_BAD_SHAPE;
    }
    /* They move up in turn: an index would make the HLS compiler keep them in a RAM. */
    ZlMatrix first = d->matrix[0];
    ZlMatrix second = d->matrix[1];
    for (uint8_t m = 0; m < ZL_DESCRIPTOR_MATRICES; m++) {
        const uint32_t status = first.rows != 0 ? zl_check_matrix(p, &first, d->port_stride) : 0;
        if (status != ZL_OK) {
            return status;
        }
        first = second;
        second = d->matrix[2];
    }
    state->traced_beats += zl_trace_beats(d);
    state->head_width = is_head ? d->width : 0;
    state->lacks_heads = d->opcode != ZL_OP_QKV_ROPE;
    state->y_width = zl_has_state(d) ? zl_mixed_width(d) : 0;
    state->y_after = d->width;
    if (!zl_addresses_fit(p, d) || (p->trace != 0 && state->traced_beats > p->trace_beats)) {
        return ZL_BAD_ADDRESS;
    }
    const bool beyond_table =
        d->positions != 0 && p->position + p->more_positions >= d->position_count;
    if (d->opcode == ZL_OP_EMBED && (p->token >= d->matrix[0].rows || beyond_table)) {
        return ZL_BAD_POSITION;
    }
    return ZL_OK;
}

/* For a descriptor that has passed that check, and has a state. */
static inline uint32_t zl_check_states(const ZlProgram *p, const ZlDescriptor *d,
                                       const ZlStates *states) {
    const uint32_t end = (d->layer + 1U) * zl_state_beats(d);
    bool inside = states->address != 0 && (uint64_t)states->address + states->beats <= UINT32_MAX &&
                  (uint64_t)states->before + end <= states->beats;
    for (uint32_t i = 0; i < ZL_MAX_PASS; i++) {
        inside &= i > p->more_positions || (uint64_t)states->after[i] + end <= states->beats;
    }
    if (states->reserved != 0) {
        return ZL_BAD_RESERVED;
    }
    return inside ? ZL_OK : ZL_BAD_ADDRESS;
}

#endif
