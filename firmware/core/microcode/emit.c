#include "firmware/core/microcode/emit.h"

#include <string.h>

#define EMIT(e, operation) append(e, &(operation), sizeof(operation))
#define BEAT_EXPONENTS (ZL_BEAT_BYTES / 2) /* positions whose K and V exponents share a beat */

static inline void append(ZlEmitter *e, const void *operation, size_t bytes) {
    if (e->data_start - e->code_end < bytes) {
        e->is_full = true;
        return;
    }
    __builtin_memcpy(__builtin_assume_aligned(e->code + e->code_end, ZL_BEAT_BYTES), operation,
                     bytes);
    e->code_end += bytes;
}

float *zl_emit_data(ZlEmitter *e, uint32_t quads, uint32_t *offset) {
    const size_t bytes = (size_t)quads * ZL_BEAT_BYTES;
    if (e->data_start - e->code_end < bytes) {
        e->is_full = true;
        return NULL;
    }
    e->data_start -= bytes;
    *offset = (uint32_t)(e->data_start / ZL_BEAT_BYTES);
    return (void *)(e->code + e->data_start);
}

void zl_emit_mark(ZlEmitter *e, uint32_t progress) {
    const ZlMicroMark mark = {.kind = ZL_MICRO_MARK, .progress = (uint16_t)progress};
    EMIT(e, mark);
}

void zl_emit_fetch(ZlEmitter *e, uint32_t region, uint32_t offset, uint32_t stride,
                   uint32_t words) {
    const ZlMicroFetch fetch = {ZL_MICRO_FETCH, (uint8_t)region, 0, offset, stride, words};
    EMIT(e, fetch);
}

void zl_emit_job(ZlEmitter *e, ZlJob job) {
    const ZlMicroJob queued = {.kind = ZL_MICRO_JOB, .job = job};
    EMIT(e, queued);
}

void zl_emit_rank(ZlEmitter *e) {
    const uint32_t tokens = e->program->token_count;
    const ZlMicroRank rank = {
        .kind = ZL_MICRO_RANK,
        .top_k = (uint8_t)e->program->top_k,
        .token_count = tokens < ZL_MAX_VOCABULARY ? tokens : ZL_MAX_VOCABULARY,
    };
    EMIT(e, rank);
}

static ZlMicroTransfer transfer(uint32_t kind, uint32_t memory, uint32_t at, uint32_t quads,
                                uint32_t region, uint32_t offset) {
    return (ZlMicroTransfer){.kind = (uint8_t)kind,
                             .region = (uint8_t)region,
                             .memory = (uint8_t)memory,
                             .at = (uint16_t)at,
                             .quads = (uint16_t)quads,
                             .offset = offset};
}

static void for_each_position(ZlEmitter *e, ZlMicroTransfer first, uint32_t stride) {
    for (uint8_t position = e->first; position <= e->last; position++) {
        ZlMicroTransfer own = first;
        own.position = position;
        own.offset += position * stride;
        EMIT(e, own);
    }
}

void zl_load_each(ZlEmitter *e, uint32_t memory, uint32_t at, uint32_t quads, uint32_t region,
                  uint32_t offset, uint32_t stride) {
    for_each_position(e, transfer(ZL_MICRO_LOAD, memory, at, quads, region, offset), stride);
}

void zl_store_each(ZlEmitter *e, uint32_t memory, uint32_t at, uint32_t quads, uint32_t region,
                   uint32_t offset, uint32_t stride) {
    for_each_position(e, transfer(ZL_MICRO_STORE, memory, at, quads, region, offset), stride);
}

void zl_load(ZlEmitter *e, uint32_t memory, uint32_t at, uint32_t quads, uint32_t offset) {
    const ZlMicroTransfer load =
        transfer(ZL_MICRO_LOAD, memory, at, quads, ZL_REGION_WEIGHTS, offset);
    EMIT(e, load);
}

void zl_move_state(ZlEmitter *e, uint32_t kind, uint32_t position, uint32_t at, uint32_t quads,
                   uint32_t offset) {
    ZlMicroTransfer move = transfer(kind, ZL_VECTORS, at, quads, ZL_REGION_STATES, offset);
    move.position = (uint8_t)position;
    EMIT(e, move);
}

void zl_emit_delta(ZlEmitter *e, const ZlMicroDelta *delta) { EMIT(e, *delta); }

static ZlMicroSend rows_of(const ZlEmitter *e, uint32_t form, uint32_t from, uint32_t rows,
                           uint32_t row_quads, uint32_t to_value) {
    return (ZlMicroSend){.kind = ZL_MICRO_SEND,
                         .form = (uint8_t)form,
                         .first_position = e->first,
                         .last_position = e->last,
                         .from = (uint16_t)from,
                         .rows = (uint16_t)rows,
                         .row_quads = (uint16_t)row_quads,
                         .to_value = (uint16_t)to_value};
}

void zl_send(ZlEmitter *e, uint32_t form, uint32_t from, uint32_t rows, uint32_t row_quads,
             uint32_t to_value) {
    const ZlMicroSend send = rows_of(e, form, from, rows, row_quads, to_value);
    EMIT(e, send);
}

void zl_append_to_cache(ZlEmitter *e, const ZlDescriptor *d, uint32_t from) {
    const ZlProgram *program = e->program;
    const uint32_t first_head = zl_cache_head(program, d, 0);
    ZlMicroCache cache = {
        .rows = rows_of(e, ZL_FORM_KEYS_VALUES, from, 2U * d->kv_heads,
                        d->head_size / ZL_BEAT_FLOATS, zl_kv_width(d) / ZL_BEAT_FLOATS),
        .stride = program->cache_stride,
    };
    cache.rows.kind = ZL_MICRO_CACHE;
    for (uint8_t index = e->first; index <= e->last; index++) {
        const uint32_t position = program->position + index;
        const uint32_t port = position % ZL_CACHE_PAGE / BEAT_EXPONENTS;
        cache.rows.first_position = cache.rows.last_position = index;
        cache.key = first_head + zl_cache_row(d->head_size, position);
        cache.exponents = first_head + zl_cache_page(d->head_size, position) + port * cache.stride;
        cache.span_place = zl_cache_span(d->head_size, program->context) | position % BEAT_EXPONENTS
                                                                               << ZL_PLACE_SHIFT;
        EMIT(e, cache);
    }
}

ZlMicroWalk zl_walk(const ZlEmitter *e, uint32_t source, uint32_t steps) {
    return (ZlMicroWalk){.kind = ZL_MICRO_WALK,
                         .source = (uint8_t)source,
                         .first_position = e->first,
                         .last_position = e->last,
                         .steps = steps,
                         .gain = 1,
                         .bias = -0.0F,
                         .scale = 1,
                         .numerator = 1,
                         .linear = 1};
}

ZlMicroWalk zl_walk_vectors(const ZlEmitter *e, uint32_t from, uint32_t quads) {
    ZlMicroWalk walk = zl_walk(e, ZL_FROM_VECTORS, quads);
    walk.from = (uint16_t)from;
    return walk;
}

ZlMicroWalk zl_walk_residual(const ZlEmitter *e, uint32_t quads) {
    ZlMicroWalk walk = zl_walk(e, ZL_FROM_ONES, quads);
    walk.gain = -0.0F;
    walk.stages = ZL_ADD_RESIDUAL;
    return walk;
}

ZlMicroWalk zl_times_table(ZlEmitter *e, uint32_t from, uint32_t quads, uint32_t table) {
    ZlMicroWalk walk = zl_walk(e, ZL_FROM_ONES, quads);
    zl_load(e, ZL_BIASES, 0, quads, table);
    walk.gain = -0.0F;
    walk.from = (uint16_t)from;
    walk.stages = ZL_ADD_BIASES | ZL_TIMES_VECTORS;
    return walk;
}

ZlMicroWalk zl_part(const ZlMicroWalk *whole, uint32_t first, uint32_t quads) {
    ZlMicroWalk part = *whole;
    part.from += (uint16_t)first;
    part.biases += (uint16_t)first;
    part.steps = whole->steps - first;
    if (quads < part.steps) {
        part.steps = quads;
        part.stages &= ~(uint32_t)ZL_ENDS_JOB;
    }
    return part;
}

void zl_run(ZlEmitter *e, const ZlMicroWalk *walk) { EMIT(e, *walk); }

void zl_store(ZlEmitter *e, ZlMicroWalk *walk, uint32_t to) {
    walk->stages |= ZL_STORE_EVEN | ZL_STORE_ODD;
    walk->to = (uint16_t)to;
    zl_run(e, walk);
    *walk = zl_walk_vectors(e, to, walk->steps);
}

void zl_trace_vectors(ZlEmitter *e, uint32_t from, uint32_t quads, uint32_t tensor) {
    if (e->program->trace != 0) {
        zl_store_each(e, ZL_VECTORS, from, quads, ZL_REGION_TRACE, e->traced + tensor,
                      e->program->trace_beats);
    }
}

void zl_trace(ZlEmitter *e, ZlMicroWalk *walk, uint32_t to, uint32_t tensor) {
    if (e->program->trace != 0) {
        zl_store(e, walk, to);
        zl_trace_vectors(e, to, walk->steps, tensor);
    }
}
