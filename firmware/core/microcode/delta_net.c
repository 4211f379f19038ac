/* Qwen3.5's stand-in for attention, gated DeltaNet.   h = norm(residual);
 *     beta = sigmoid(W_beta h);   decay = e^(ssm_a softplus(W_alpha h));
 *     q, k, v = silu(conv(W_qkv h));   q, k = l2norm(q) / sqrt(head_size), l2norm(k);
 * and then the delta rule, which is one micro-operation. On chip v comes first, as y replaces it.
 */
#include "firmware/core/base/maths.h"
#include "firmware/core/microcode/translation.h"

enum {
    QKV,
    ALPHA,
    BETA
};

/* Vectors with a value for each head, in the spare room. The last two outlast the convolution. */
enum {
    LOGIT,
    POSITIVE,
    RATIO,
    DECAYS = (ZL_MAX_TAPS - 1) * ZL_CONV_QUADS / (ZL_MAX_HEADS / ZL_BEAT_FLOATS),
    BETAS,
};
#define SERIES_TERMS 6

static uint32_t gates_at(const ZlDescriptor *d, uint32_t which) {
    return zl_spare_at(d) + which * zl_quads(ZL_MAX_HEADS);
}

void zl_fetch_delta_net(ZlEmitter *e, const ZlDescriptor *d) {
    zl_fetch_matrix(e, d, &d->matrix[BETA]);
    zl_fetch_matrix(e, d, &d->matrix[ALPHA]);
    zl_fetch_matrix(e, d, &d->matrix[QKV]);
}

/* softplus(a) = max(a, 0) + log(1 + e^-|a|), into `to`. No stage takes a logarithm, but that one is
 * 2 atanh(z) = 2 z (1 + z^2 / 3 + z^4 / 5 + ...), for z = sigmoid(-|a| - ln 2), at most 1/3. */
static void softplus(ZlTranslation *t, ZlMicroWalk a, uint32_t to) {
    ZlEmitter *e = &t->out;
    a.stages |= ZL_CHECK_FINITE;
    zl_store(e, &a, gates_at(t->d, LOGIT));
    ZlMicroWalk positive = zl_bent(a, ZL_ACTIVATE);
    positive.linear = -0x1p120F; /* so steep a SiLU is max(a, 0) */
    zl_store(e, &positive, gates_at(t->d, POSITIVE));

    a.gain = -1;
    zl_accumulate(t, a);
    ZlMicroWalk z = zl_with_accumulator(t, positive, ZL_ADD_RESIDUAL);
    z.gain = 2; /* |a| = 2 max(a, 0) - a */
    zl_store(e, &z, gates_at(t->d, RATIO));
    z.stages = ZL_SIGMOID;
    z.bias = ZL_LN_2;
    z.linear = ZL_LOG2_E;
    zl_store(e, &z, gates_at(t->d, RATIO));

    ZlMicroWalk square = z;
    square.stages = ZL_TIMES_VECTORS;
    zl_accumulate(t, square);
    ZlMicroWalk series = zl_walk(e, ZL_FROM_ONES, a.steps);
    series.gain = 0;
    for (uint32_t n = SERIES_TERMS; n > 0; n--) {
        series = zl_with_accumulator(t, series, ZL_TIMES_RESIDUAL);
        series.bias = 1.0F / (float)(2 * n + 1);
        zl_store(e, &series, to);
    }
    zl_accumulate(t, z);
    series = zl_with_accumulator(t, series, ZL_TIMES_RESIDUAL);
    series.gain = series.bias = 2;
    zl_store(e, &series, to);
    zl_accumulate(t, positive);
    series = zl_with_accumulator(t, series, ZL_ADD_RESIDUAL);
    zl_store(e, &series, to);
}

static void gates(ZlTranslation *t, uint32_t tensor) {
    ZlEmitter *e = &t->out;
    const ZlDescriptor *d = t->d;
    const uint32_t quads = zl_quads(d->heads);
    ZlMicroWalk beta = zl_rows(t, &t->normed_rows, &d->matrix[BETA], 0, quads);
    beta = zl_bent(beta, ZL_SIGMOID | ZL_CHECK_FINITE);
    zl_store(e, &beta, gates_at(d, BETAS));
    zl_trace_vectors(e, gates_at(d, BETAS), quads, tensor);

    const uint32_t decays = gates_at(d, DECAYS);
    const uint32_t rates = d->positions + d->window * zl_quads(zl_conv_channels(d));
    softplus(t, zl_rows(t, &t->normed_rows, &d->matrix[ALPHA], 0, quads), decays);
    ZlMicroWalk decay =
        zl_bent(zl_times_table(e, decays, quads, rates), ZL_DECAY | ZL_CHECK_FINITE);
    zl_store(e, &decay, decays);
    zl_trace_vectors(e, decays, quads, tensor + quads);
}

/* The heads of q, k or v, from the quad `first` of the matrix's rows to `at`. v has no norm. */
static void convolve_heads(ZlTranslation *t, uint32_t first, uint32_t quads, uint32_t at,
                           float length) {
    ZlEmitter *e = &t->out;
    const ZlDescriptor *d = t->d;
    const uint32_t head_quads = zl_quads(d->head_size);
    const uint32_t tensor = zl_quads(d->width) + first;
    for (uint32_t done = 0; done < quads;) {
        const uint32_t now = zl_min(quads - done, ZL_CONV_QUADS / head_quads * head_quads);
        ZlMicroWalk x = zl_rows(t, &t->normed_rows, &d->matrix[QKV], first + done, now);
        zl_store(e, &x, at + done);
        zl_trace_vectors(e, at + done, now, tensor + done);
        x = zl_bent(zl_convolve(t, at + done, first + done, now), ZL_ACTIVATE | ZL_CHECK_FINITE);
        zl_store(e, &x, at + done);
        zl_trace_vectors(e, at + done, now, tensor + zl_quads(zl_conv_channels(d)) + done);
        for (uint32_t head = 0; length != 0 && head < now; head += head_quads) {
            zl_l2_norm(t, at + done + head, head_quads, length);
        }
        done += now;
    }
}

void zl_translate_delta_net(ZlTranslation *t) {
    ZlEmitter *e = &t->out;
    const ZlDescriptor *d = t->d;
    const uint32_t keys = zl_quads(zl_kv_width(d));
    const uint32_t values = zl_quads(zl_query_width(d));
    const uint32_t v_at = zl_heads_at(d);
    const uint32_t q_at = v_at + values;
    const uint32_t traced_gates = zl_quads(d->width + 2 * zl_conv_channels(d));
    zl_start_matrix(t, &d->matrix[BETA], false);
    zl_send_norm(t, 1);
    zl_start_matrix(t, &d->matrix[ALPHA], true);
    zl_start_matrix(t, &d->matrix[QKV], true);
    gates(t, traced_gates);
    convolve_heads(t, 0, keys, q_at, 1.0F / __builtin_sqrtf((float)d->head_size));
    convolve_heads(t, keys, keys, q_at + keys, 1);
    convolve_heads(t, 2 * keys, values, v_at, 0);

    ZlMicroDelta delta = {.kind = ZL_MICRO_DELTA,
                          .last_head = (uint8_t)(d->heads - 1),
                          .last_key_head = (uint8_t)(d->kv_heads - 1),
                          .last_tile = (uint8_t)(d->head_size / ZL_STATE_TILE - 1),
                          .values = (uint16_t)v_at,
                          .queries = (uint16_t)q_at,
                          .to_key = (uint16_t)keys,
                          .decays = (uint16_t)gates_at(d, DECAYS),
                          .betas = (uint16_t)gates_at(d, BETAS),
                          .beats = zl_delta_beats(d)};
    for (delta.position = e->first; delta.position <= e->last; delta.position++) {
        delta.before = zl_layer_of(d, zl_state_before(t->source->states, delta.position));
        delta.after = zl_layer_of(d, t->source->states->after[delta.position]);
        zl_emit_delta(e, &delta);
    }
    zl_trace_vectors(e, v_at, values, traced_gates + 2 * zl_quads(d->heads));
}
