/* Q, K and V of each position, and their place in the cache. */
#include <string.h>

#include "firmware/cpu/run.h"

static void normalize_heads(ZlCpuRun *run, ZlLane *lane) {
    const ZlDescriptor *d = &run->descriptor;
    for (uint32_t head = 0; head < (uint32_t)d->heads + d->kv_heads; head++) {
        ZlQuad *values = &lane->rows[head * d->head_size / 4];
        zl_cpu_scale(run, values, 0, head < d->heads ? d->q_norm : d->k_norm, d->head_size, values);
    }
}

static void rotate_heads(ZlCpuRun *run, ZlLane *lane) {
    const ZlDescriptor *d = &run->descriptor;
    const bool second = (d->flags & ZL_FLAG_SECOND_ROPE) != 0;
    const uint64_t row = (second ? zl_pass_positions(&run->program) : 0) + lane->index;
    const ZlQuad *turns =
        zl_cpu_memory(run, run->program.rope + row * (d->head_size / 4U), d->head_size);
    for (uint32_t i = 0; turns != NULL && i < d->head_size / 4U; i++) {
        const ZlQuad turn = turns[i];
        const ZlQuad cosines = {turn[0], turn[0], turn[2], turn[2]};
        const ZlQuad sines = {-turn[1], turn[1], -turn[3], turn[3]};
        for (uint32_t head = 0; head < (uint32_t)d->heads + d->kv_heads; head++) {
            ZlQuad *pairs = &lane->rows[head * d->head_size / 4 + i];
            const ZlQuad x = *pairs;
            *pairs = x * cosines + (ZlQuad){x[1], x[0], x[3], x[2]} * sines;
        }
    }
}

void zl_cpu_quantize_heads(ZlCpuRun *run, ZlLane *lane) {
    const ZlDescriptor *d = &run->descriptor;
    const uint32_t row_words = zl_row_words(d->head_size);
    if (d->balance != 0) {
        const ZlQuad *factors = zl_cpu_constants(run, d->balance);
        for (uint32_t i = 0; i < (zl_query_width(d) + zl_kv_width(d)) / 4; i++) {
            lane->rows[i] *= factors[i];
        }
    }
    /* q stays a float, so no quantizer sees it. */
    zl_cpu_require_finite(run, lane->rows, zl_query_width(d));
    for (uint32_t head = 0; head < d->kv_heads; head++) {
        ZlFreshHead *fresh = &lane->fresh[head];
        for (uint32_t is_value = 0; is_value < 2; is_value++) {
            const uint32_t first = (d->heads + is_value * d->kv_heads + head) * d->head_size;
            ZlBytes row[ZL_CPU_ROW_WORDS * ZL_PORTS] = {0};
            fresh->exponents[is_value] = (int8_t)zl_cpu_quantize(run, &lane->rows[first / 4],
                                                                 d->head_size, (ZlShortQuad *)row);
            for (uint32_t beat = 0; beat < row_words * ZL_PORTS; beat++) {
                fresh->beats[beat % ZL_PORTS][is_value * row_words + beat / ZL_PORTS] = row[beat];
            }
        }
    }
}

static void append_to_cache(ZlCpuRun *run, const ZlLane *lane) {
    const ZlDescriptor *d = &run->descriptor;
    const ZlProgram *program = &run->program;
    const size_t stride = program->cache_stride;
    const uint32_t exponent_byte = 2 * (lane->position % ZL_CACHE_PAGE);
    for (uint32_t head = 0; head < d->kv_heads; head++) {
        const ZlFreshHead *fresh = &lane->fresh[head];
        ZlBytes *start = run->cache + zl_cache_head(program, d, head);
        ZlBytes *rows = start + zl_cache_row(d->head_size, lane->position);
        for (uint32_t port = 0; port < ZL_PORTS; port++) {
            memcpy(rows + port * stride, fresh->beats[port],
                   2 * zl_row_words(d->head_size) * sizeof(ZlBytes));
        }
        ZlBytes *page = start + zl_cache_page(d->head_size, lane->position);
        uint8_t *beat = (uint8_t *)(page + exponent_byte / ZL_BEAT_BYTES * stride);
        memcpy(beat + exponent_byte % ZL_BEAT_BYTES, fresh->exponents, sizeof fresh->exponents);
    }
}

void zl_cpu_qkv_rope(ZlCpuRun *run) {
    const ZlDescriptor *d = &run->descriptor;
    zl_cpu_normalize(run);
    zl_cpu_set_input(run, d->width);
    uint32_t count = 0;
    for (uint32_t m = 0; m < ZL_DESCRIPTOR_MATRICES; m++) {
        zl_cpu_multiply(run, &d->matrix[m], 0, d->matrix[m].rows, count);
        count += d->matrix[m].rows;
    }
    ZL_EACH_LANE (lane, run) {
        zl_cpu_trace(lane, lane->rows, count);
        if (d->q_norm != 0) {
            normalize_heads(run, lane);
        }
        if ((d->flags & ZL_FLAG_ROPE) != 0) {
            rotate_heads(run, lane);
        }
        zl_cpu_trace(lane, lane->rows, zl_query_width(d) + zl_kv_width(d));
        zl_cpu_quantize_heads(run, lane);
        append_to_cache(run, lane);
    }
}
