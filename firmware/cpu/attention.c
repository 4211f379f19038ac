/* Attention over the int16 cache, in float, with the lanes' query heads dealt out to the cores. */
#include "firmware/cpu/run.h"
#include "firmware/platform/platform.h"

/* A position's K row; its V row follows. Beat b of a row is on port b % 4. */
typedef struct {
    const ZlBytes *beats;
    size_t port_stride;
    const int8_t *exponents; /* K's, then V's */
} Rows;

static ZlQuad scores[ZL_CORES][ZL_MAX_CONTEXT / 4];

ZL_INLINE Rows rows_at(const ZlCpuRun *run, uint32_t kv_head, const ZlBytes *start,
                       uint32_t position) {
    if (position >= run->program.position) {
        const ZlFreshHead *fresh = &run->lanes[position - run->program.position].fresh[kv_head];
        return (Rows){(const ZlBytes *)fresh->beats, 2 * ZL_CPU_ROW_WORDS, fresh->exponents};
    }
    const uint32_t head_size = run->descriptor.head_size;
    const size_t stride = run->program.cache_stride;
    const uint32_t byte = 2 * (position % ZL_CACHE_PAGE);
    const ZlBytes *page =
        start + zl_cache_page(head_size, position) + byte / ZL_BEAT_BYTES * stride;
    return (Rows){start + zl_cache_row(head_size, position), stride,
                  (const int8_t *)page + byte % ZL_BEAT_BYTES};
}

/* Quad `i` of a word of the rows. */
ZL_INLINE ZlQuad quad_at(Rows rows, uint32_t word, uint32_t i) {
    return zl_widen(((const ZlShortQuad *)(rows.beats + word + i / 2 * rows.port_stride))[i % 2]);
}

static void attend(const ZlCpuRun *run, ZlLane *lane, uint32_t head, ZlQuad *score_quads) {
    enum {
        WORD_QUADS = ZL_BLOCK / 4
    };
    const ZlDescriptor *d = &run->descriptor;
    const uint32_t quads = d->head_size / 4U;
    const uint32_t words = zl_row_words(d->head_size);
    const uint32_t kv_head = head / (d->heads / d->kv_heads);
    const uint32_t oldest = zl_window_start(d, lane->position);
    const uint32_t positions = lane->position + 1 - oldest;
    const ZlBytes *start = run->cache + zl_cache_head(&run->program, d, kv_head);
    const float to_power = d->score_scale != 0 ? ZL_LOG2_E * d->score_scale
                                               : ZL_LOG2_E / __builtin_sqrtf((float)d->head_size);
    float *score = (float *)score_quads;

    ZlQuad query[ZL_CPU_ROW_WORDS * WORD_QUADS];
    ZlQuad sum[ZL_CPU_ROW_WORDS * WORD_QUADS];
    for (uint32_t i = 0; i < words * WORD_QUADS; i++) {
        query[i] = i < quads ? lane->rows[head * quads + i] : zl_splat(0);
        sum[i] = zl_splat(0);
    }
    float top = -__builtin_inff();
    for (uint32_t position = 0; position < positions; position++) {
        const Rows rows = rows_at(run, kv_head, start, oldest + position);
        ZlQuad dot = zl_splat(0);
#pragma GCC unroll 1
        for (uint32_t word = 0; word < words; word++) {
#pragma GCC unroll 8
            for (uint32_t i = 0; i < WORD_QUADS; i++) {
                dot += query[word * WORD_QUADS + i] * quad_at(rows, word, i);
            }
        }
        score[position] = zl_total(dot) * zl_power_of_two(rows.exponents[0]) * to_power;
        top = score[position] > top ? score[position] : top;
    }
    if (d->soft_cap != 0) {
        const float cap = d->soft_cap * ZL_LOG2_E; /* the scores are powers of two */
        top = zl_soft_cap(zl_splat(top), cap)[0];
        for (uint32_t i = 0; i < zl_ceil_div(positions, 4); i++) {
            score_quads[i] = zl_soft_cap(score_quads[i], cap);
        }
    }
    for (uint32_t i = 0; i < zl_ceil_div(positions, 4); i++) {
        score_quads[i] = zl_exp2(score_quads[i] - top);
    }

    float denominator = 0;
    for (uint32_t position = 0; position < positions; position++) {
        const Rows rows = rows_at(run, kv_head, start, oldest + position);
        const float weight = score[position] * zl_power_of_two(rows.exponents[1]);
        denominator += score[position];
#pragma GCC unroll 1
        for (uint32_t word = 0; word < words; word++) {
#pragma GCC unroll 8
            for (uint32_t i = 0; i < WORD_QUADS; i++) {
                sum[word * WORD_QUADS + i] += quad_at(rows, words + word, i) * weight;
            }
        }
    }
    for (uint32_t i = 0; i < quads; i++) {
        lane->y[head * quads + i] = sum[i] / denominator;
    }
}

/* Core 0 has the work between the products, so it gets the smallest share. */
static void attend_share(uint32_t share, void *context) {
    ZlCpuRun *run = context;
    const uint32_t heads = run->descriptor.heads;
    const uint32_t jobs = heads * zl_pass_positions(&run->program);
    for (uint32_t job = share * jobs / ZL_CORES; job < (share + 1) * jobs / ZL_CORES; job++) {
        attend(run, &run->lanes[job / heads], job % heads, scores[share]);
    }
}

void zl_cpu_attention(ZlCpuRun *run) {
    zl_run_on_cores(attend_share, run);
    zl_cpu_gated_output(run);
}
