/* The head: pages of logits, of which the best and the log-sum-exp are kept. */
#include <string.h>

#include "firmware/cpu/run.h"

/* Keeps the order falling; on a tie the earlier row stays ahead. */
static void insert(ZlOutcome *outcome, uint32_t most, ZlCandidate candidate) {
    uint32_t place = outcome->count < most ? outcome->count++ : most - 1;
    for (; place > 0 && candidate.logit > outcome->best[place - 1].logit; place--) {
        outcome->best[place] = outcome->best[place - 1];
    }
    outcome->best[place] = candidate;
}

/* `rows` holds the logits from token `first` on. Ranks those from index `from` up to `to`. */
static void rank(ZlCpuRun *run, ZlLane *lane, uint32_t first, uint32_t from, uint32_t to) {
    const uint32_t most = run->program.top_k;
    ZlOutcome *outcome = &lane->outcome;
    float *logits = (float *)lane->rows;
    float top = lane->top_logit;
    for (uint32_t i = from; i < to; i++) {
        const float logit = logits[i];
        if (!__builtin_isfinite(logit)) {
            zl_cpu_fail(run, ZL_NOT_FINITE);
        }
        top = logit > top ? logit : top;
        const bool places = outcome->count < most || logit > outcome->best[most - 1].logit;
        if (places && first + i < run->program.token_count) {
            insert(outcome, most, (ZlCandidate){first + i, logit});
        }
    }

    /* Rows outside the page that share a quad with it must add nothing. */
    for (uint32_t i = from - from % 4; i < from; i++) {
        logits[i] = -__builtin_inff();
    }
    for (uint32_t i = to; i % 4 != 0; i++) {
        logits[i] = -__builtin_inff();
    }
    ZlQuad sum = zl_splat(0);
    for (uint32_t i = from / 4; i < zl_ceil_div(to, 4); i++) {
        sum += zl_exp2((lane->rows[i] - top) * ZL_LOG2_E);
    }
    const float shrink = zl_exp2(zl_splat((lane->top_logit - top) * ZL_LOG2_E))[0];
    lane->exp_sum = lane->exp_sum * shrink + zl_total(sum);
    lane->top_logit = top;
}

/* A logit that isn't finite stays so, for `rank` to find: times 0, it is NaN. */
static void cap_logits(ZlQuad *logits, uint32_t count, float cap) {
    for (uint32_t i = 0; cap != 0 && i < count / 4; i++) {
        logits[i] = zl_soft_cap(logits[i], cap) + logits[i] * 0;
    }
}

static void keep_logits(ZlCpuRun *run, const ZlLane *lane, uint32_t first, uint32_t count) {
    const uint64_t part = (uint64_t)lane->index * zl_logits_beats(run->descriptor.matrix[0].rows);
    void *logits = zl_cpu_memory(run, run->program.logits + part + first / 4, count);
    if (logits != NULL) {
        memcpy(logits, lane->rows, count * sizeof(float));
    }
}

void zl_cpu_head_page(ZlCpuRun *run) {
    const ZlDescriptor *d = &run->descriptor;
    if ((d->flags & ZL_FLAG_CONTINUE) == 0) {
        ZL_EACH_LANE (lane, run) {
            memset(&lane->outcome, 0, sizeof lane->outcome);
            lane->top_logit = -__builtin_inff();
            lane->exp_sum = 0;
        }
        run->head_scale = d->output_scale;
        zl_cpu_normalize(run);
        zl_cpu_set_input(run, d->width);
    }
    run->descriptor.output_scale = run->head_scale;
    const uint32_t end = d->first_row + d->row_count;
    uint32_t skipped = d->first_row % ZL_GROUP_ROWS;
    for (uint32_t first = d->first_row - skipped; first < end; first += ZL_CPU_ROWS, skipped = 0) {
        const uint32_t count = end - first < ZL_CPU_ROWS ? end - first : ZL_CPU_ROWS;
        const uint32_t whole = zl_ceil_div(count, 4) * 4;
        zl_cpu_multiply(run, &d->matrix[0], first, count, 0);
        ZL_EACH_LANE (lane, run) {
            zl_cpu_apply_output_scale(run, lane->rows, whole);
            cap_logits(lane->rows, whole, d->soft_cap);
            if (run->program.logits != 0) {
                keep_logits(run, lane, first, whole);
            }
            rank(run, lane, first, skipped, count);
        }
    }
}

/* ln x = 2 atanh((x - 1) / (x + 1)), after halving x into the range where that converges fast. */
static float logarithm(float x) {
    float whole = 0;
    for (uint32_t halvings = 0; x > 1.5F && halvings < 128; halvings++) {
        x /= 2;
        whole += ZL_LN_2;
    }
    const float ratio = (x - 1) / (x + 1);
    float series = 0;
    for (int32_t odd = 11; odd > 0; odd -= 2) {
        series = series * ratio * ratio + 1.0F / (float)odd;
    }
    return whole + 2 * ratio * series;
}

void zl_cpu_write_outcomes(ZlCpuRun *run) {
    ZL_EACH_LANE (lane, run) {
        lane->outcome.log_sum_exp = lane->top_logit + logarithm(lane->exp_sum);
        const uint64_t part = lane->index * sizeof(ZlOutcome) / ZL_BEAT_BYTES;
        void *outcome =
            zl_cpu_memory(run, run->program.outcome + part, sizeof(ZlOutcome) / sizeof(float));
        if (outcome != NULL) {
            memcpy(outcome, &lane->outcome, sizeof(ZlOutcome));
        }
    }
}
