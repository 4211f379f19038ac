/* h = norm(residual);   residual += W_out (act(W_gate h) x y), for the y that is on chip.
 * After a short convolution act is nothing, and after attention a sigmoid. After DeltaNet it is
 * SiLU, and each head of y has its RMS norm taken. */
#include "firmware/core/microcode/translation.h"

enum {
    OUTPUT,
    GATE
};

void zl_fetch_output(ZlEmitter *e, const ZlDescriptor *d) {
    if (zl_has_output_gate(d)) {
        zl_fetch_matrix(e, d, &d->matrix[GATE]);
    }
    zl_fetch_matrix(e, d, &d->matrix[OUTPUT]);
}

void zl_translate_gated_output(ZlTranslation *t) {
    ZlEmitter *e = &t->out;
    const ZlDescriptor *d = t->d;
    const ZlMatrix *gate = &d->matrix[GATE];
    const bool after_attention = d->opcode == ZL_OP_ATTENTION;
    const bool has_norm = !after_attention && d->q_norm != 0;
    const uint32_t at_once = has_norm ? zl_quads(d->head_size) : ZL_CONV_QUADS;
    const ZlMicroWalk all = zl_walk_vectors(e, zl_y_at(d, gate->rows), zl_quads(gate->rows));
    zl_start_matrix(t, gate, false);
    zl_send_norm(t, 1);
    if (has_norm) {
        zl_load(e, ZL_WEIGHTS, 0, at_once, d->q_norm);
    }
    for (uint32_t done = 0; done < all.steps; done += at_once) {
        const ZlMicroWalk y = zl_part(&all, done, at_once);
        zl_accumulate(t, has_norm ? zl_rms_norm(t, y, 0, y.from) : y);
        ZlMicroWalk x = zl_rows(t, &t->normed_rows, gate, done, at_once);
        zl_trace(e, &x, ZL_INPUT + done, done);
        if (has_norm || after_attention) {
            x = zl_bent(x, has_norm ? ZL_ACTIVATE : ZL_SIGMOID);
            zl_store(e, &x, ZL_INPUT + done);
        }
        x = zl_with_accumulator(t, x, ZL_TIMES_RESIDUAL | ZL_IS_INPUT);
        zl_store(e, &x, ZL_INPUT + done);
    }
    zl_project(t, &d->matrix[OUTPUT], all.steps);
}
