/* norm(x) = (x w) gain, where gain = 1 / sqrt(mean(x x) + epsilon).
 * x w and the sum are ready with x's last value, so a matrix can start on x w at once, and its rows
 * take the gain instead. */
#include "firmware/core/microcode/translation.h"

/* The first gains serve a matrix's rows. A norm that is taken meanwhile has the next. */
#define ROW_GAINS 0
#define OTHER_GAINS ZL_MAX_PASS

/* Each position's long sum, times `factor`. */
static ZlMicroWalk sums(const ZlEmitter *e, float factor, uint32_t gains) {
    ZlMicroWalk sum = zl_walk(e, ZL_FROM_SUMS, 1);
    sum.exponent = -ZL_SUM_GUARD_BITS;
    sum.gain = factor;
    sum.stages = ZL_SET_GAINS;
    sum.to = (uint16_t)gains;
    return sum;
}

static void divide_by_root(ZlTranslation *t, float numerator, float factor, uint32_t gains) {
    ZlMicroWalk gain = sums(&t->out, factor, gains);
    gain.bias = t->d->epsilon;
    gain.numerator = numerator;
    gain.stages |= ZL_ROOT | ZL_DIVIDE;
    zl_run(&t->out, &gain);
}

static void set_gains(ZlTranslation *t, uint32_t quads, float numerator, uint32_t gains) {
    const uint32_t values = quads * ZL_BEAT_FLOATS;
    divide_by_root(t, numerator, 1.0F / (float)values, gains);
}

static ZlMicroWalk times_gains(ZlMicroWalk x, uint32_t gains) {
    x.stages |= ZL_LANE_GAIN;
    x.first_gain = (uint8_t)gains;
    return x;
}

static void sum_and_weigh(ZlEmitter *e, ZlMicroWalk *x, uint32_t weights, uint32_t to) {
    x->stages |= ZL_NEW_SUMS | ZL_SUM_SQUARES | ZL_TIMES_WEIGHTS;
    x->weights = (uint16_t)weights;
    zl_store(e, x, to);
}

ZlMicroWalk zl_rms_norm(ZlTranslation *t, ZlMicroWalk x, uint32_t weights, uint32_t to) {
    sum_and_weigh(&t->out, &x, weights, to);
    set_gains(t, x.steps, 1, OTHER_GAINS);
    return times_gains(x, OTHER_GAINS);
}

void zl_l2_norm(ZlTranslation *t, uint32_t at, uint32_t quads, float numerator) {
    ZlMicroWalk x = zl_walk_vectors(&t->out, at, quads);
    x.stages = ZL_NEW_SUMS | ZL_SUM_SQUARES;
    zl_run(&t->out, &x);
    divide_by_root(t, numerator, 1, OTHER_GAINS);
    x = times_gains(zl_walk_vectors(&t->out, at, quads), OTHER_GAINS);
    zl_store(&t->out, &x, at);
}

/* `x` gives the residual, and keeps it if it is new. */
static void begin_norm(ZlEmitter *e, const ZlDescriptor *d, ZlMicroWalk x) {
    zl_load(e, ZL_WEIGHTS, 0, x.steps, d->norm_weight);
    if (d->flags & ZL_FLAG_LAYER_NORM) {
        x.stages |= ZL_NEW_SUMS | ZL_SUM_VALUES;
        zl_run(e, &x);
        const ZlMicroWalk minus_mean = sums(e, -(1.0F / (float)d->width), OTHER_GAINS);
        zl_run(e, &minus_mean);
        x = times_gains(zl_walk_residual(e, x.steps), OTHER_GAINS);
    }
    x.stages |= d->norm_bias == 0 ? ZL_IS_INPUT : 0;
    sum_and_weigh(e, &x, 0, ZL_INPUT);
}

void zl_end_with_residual(ZlTranslation *t, ZlMicroWalk x, uint32_t tensor) {
    const ZlDescriptor *next = t->next;
    x.stages |= ZL_KEEP_RESIDUAL;
    zl_trace(&t->out, &x, ZL_INPUT, tensor);
    t->norm_has_begun = next != NULL && next->width == t->d->width && next->opcode != ZL_OP_EMBED &&
                        next->opcode != ZL_OP_ATTENTION;
    if (t->norm_has_begun) {
        begin_norm(&t->out, next, x);
    } else {
        zl_run(&t->out, &x);
    }
}

void zl_send_norm(ZlTranslation *t, float output_scale) {
    ZlEmitter *e = &t->out;
    const ZlDescriptor *d = t->d;
    const uint32_t quads = zl_quads(d->width);
    const bool is_traced = e->program->trace != 0 && !zl_has_output_gate(d);
    if (!t->norm_has_begun) {
        begin_norm(e, d, zl_walk_residual(e, quads));
    }
    t->norm_has_begun = false;
    ZlMicroWalk norm = times_gains(zl_walk_vectors(e, ZL_INPUT, quads), ROW_GAINS);
    t->normed_rows = zl_walk(e, ZL_FROM_ROWS, 0);

    if (d->norm_bias != 0) { /* which the gain must not reach, so the matrix waits for all of it */
        set_gains(t, quads, 1, ROW_GAINS);
        zl_load(e, ZL_BIASES, 0, quads, d->norm_bias);
        norm.stages |= ZL_ADD_BIASES | ZL_IS_INPUT;
        zl_store(e, &norm, ZL_INPUT);
        zl_send(e, ZL_FORM_BLOCKS, ZL_INPUT, d->width / ZL_BLOCK, zl_quads(ZL_BLOCK), 0);
        if (is_traced) {
            zl_trace_vectors(e, ZL_INPUT, quads, 0);
        }
        t->normed_rows.gain = output_scale;
        return;
    }
    zl_send(e, ZL_FORM_BLOCKS, ZL_INPUT, d->width / ZL_BLOCK, zl_quads(ZL_BLOCK), 0);
    if (is_traced) {
        set_gains(t, quads, 1, ROW_GAINS);
        zl_trace(e, &norm, ZL_INPUT, 0);
    }
    set_gains(t, quads, output_scale, ROW_GAINS);
    t->normed_rows = times_gains(t->normed_rows, ROW_GAINS);
}
