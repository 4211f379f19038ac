/* context = softmax(q K' x scale) V;   residual += W context.
 * A round streams one KV head once, for as many of its query heads as the engine can hold. */
#include "firmware/core/base/maths.h"
#include "firmware/core/microcode/translation.h"

/* The largest share is 2^DENOMINATOR_BITS in the denominator, and twice its mantissa in the sums.
 */
#define DENOMINATOR_BITS (23 + ZL_SHARE_GUARD_BITS)
#define SUM_EXPONENT (ZL_SHARE_GUARD_BITS - 1 - DENOMINATOR_BITS)

static uint32_t round_heads(const ZlEmitter *e, const ZlDescriptor *d, uint32_t head_lanes) {
    const uint32_t spans = zl_ceil_div(zl_row_words(d->head_size), head_lanes);
    return ZL_QUERY_SPANS / (spans * zl_pass_positions(e->program));
}

/* The cache is streamed from the page in which the first position's window starts. */
static uint32_t first_streamed(const ZlProgram *program, const ZlDescriptor *d) {
    return zl_window_start(d, program->position) / ZL_CACHE_PAGE * ZL_CACHE_PAGE;
}

static uint32_t streamed_words(const ZlProgram *program, const ZlDescriptor *d) {
    return zl_cache_words(d->head_size, program->position - first_streamed(program, d));
}

void zl_fetch_attention(ZlEmitter *e, const ZlDescriptor *d, uint32_t head_lanes) {
    const ZlProgram *program = e->program;
    const uint32_t rounds = zl_ceil_div(d->heads / d->kv_heads, round_heads(e, d, head_lanes));
    const uint32_t skipped = zl_cache_words(d->head_size, first_streamed(program, d));
    for (uint32_t round = 0; round < rounds * d->kv_heads; round++) {
        zl_emit_fetch(e, ZL_REGION_CACHE, zl_cache_head(program, d, round / rounds) + skipped,
                      program->cache_stride, streamed_words(program, d));
    }
    zl_fetch_output(e, d);
}

/* Answers the scores of `count` keys, from the position `first` on, with their shares 2^score. */
static void share(ZlTranslation *t, uint32_t heads, uint32_t first, uint32_t count,
                  float to_power) {
    const int32_t end = (int32_t)(t->out.program->position + 1 - first);
    ZlMicroWalk scores = zl_walk(&t->out, ZL_FROM_SCORES, count);
    scores.last_head = (uint8_t)(heads - 1);
    scores.gain = to_power;
    scores.first_counted = t->d->window != 0 ? end - t->d->window : -ZL_MAX_PASS;
    scores.end_counted = end;
    scores.stages = ZL_SHARE | ZL_ENDS_JOB;
    if (t->d->soft_cap != 0) { /* cap tanh(s / cap) + cap, whose constant the softmax drops */
        scores.stages |= ZL_SIGMOID;
        scores.linear = -2 / t->d->soft_cap;
        scores.numerator = 2 * t->d->soft_cap * ZL_LOG2_E;
    }
    zl_run(&t->out, &scores);
}

static void attend(ZlTranslation *t, uint32_t kv_head, uint32_t first_head, uint32_t heads,
                   float to_power) {
    ZlEmitter *e = &t->out;
    const ZlDescriptor *d = t->d;
    const uint32_t head_quads = zl_quads(d->head_size);
    const uint32_t cached = first_streamed(e->program, d);
    const uint32_t fresh = e->program->position;
    ZlJob job = {.kind = ZL_JOB_SCORE_CACHE,
                 .blocks = (uint16_t)zl_row_words(d->head_size),
                 .more_vectors = (uint8_t)(heads * zl_pass_positions(e->program) - 1),
                 .head_quads = (uint8_t)head_quads,
                 .rows = fresh - cached,
                 .words = streamed_words(e->program, d)};
    zl_emit_job(e, job);
    zl_send(e, ZL_FORM_QUERIES, zl_heads_at(d) + first_head * head_quads, heads, head_quads, 0);
    job.kind = ZL_JOB_MIX;
    job.words = 0;
    zl_emit_job(e, job);
    share(t, heads, cached, job.rows, to_power);

    /* The pass's own K and V come from on chip, so nothing waits for the cache's writes. */
    job.kind = ZL_JOB_SCORE_FRESH;
    job.rows = zl_pass_positions(e->program);
    zl_emit_job(e, job);
    zl_send(e, ZL_FORM_KEYS_VALUES, zl_heads_at(d) + (d->heads + kv_head) * head_quads, 2,
            head_quads, d->kv_heads * head_quads);
    job.kind = ZL_JOB_MIX_LAST;
    zl_emit_job(e, job);
    share(t, heads, fresh, job.rows, to_power);

    ZlMicroWalk gains = zl_walk(e, ZL_FROM_DENOMINATORS, 1);
    gains.last_head = (uint8_t)(heads - 1);
    gains.exponent = -DENOMINATOR_BITS;
    gains.stages = ZL_DIVIDE | ZL_SET_GAINS;
    zl_run(e, &gains);

    ZlMicroWalk context = zl_walk(e, ZL_FROM_ROWS, head_quads);
    context.last_head = gains.last_head;
    context.head_quads = (uint8_t)head_quads;
    context.exponent = SUM_EXPONENT;
    /* To wait for a gate, it takes the place of its queries. */
    const bool has_gate = zl_has_output_gate(d);
    context.stages = ZL_LANE_GAIN | (has_gate ? 0 : ZL_IS_INPUT);
    zl_store(e, &context, (has_gate ? zl_heads_at(d) : ZL_INPUT) + first_head * head_quads);
}

void zl_translate_attention(ZlTranslation *t) {
    const ZlDescriptor *d = t->d;
    const uint32_t group = d->heads / d->kv_heads;
    const uint32_t most = round_heads(&t->out, d, t->source->head_lanes);
    const float usual = 1.0F / __builtin_sqrtf((float)d->head_size);
    const float to_power = (d->score_scale != 0 ? d->score_scale : usual) * ZL_LOG2_E;
    if (!zl_is_finite(to_power)) {
        t->status = ZL_NOT_FINITE;
        return;
    }
    for (uint32_t kv_head = 0; kv_head < d->kv_heads; kv_head++) {
        for (uint32_t done = 0; done < group; done += most) {
            attend(t, kv_head, kv_head * group + done, zl_min(group - done, most), to_power);
        }
    }
    if (zl_has_output_gate(d)) {
        zl_translate_gated_output(t);
    } else {
        zl_project(t, &d->matrix[0], 0);
    }
}
