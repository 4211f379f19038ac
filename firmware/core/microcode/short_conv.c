/* LFM2's stand-in for attention.   h = norm(residual);   y = conv((b h) x (x h)). */
#include "firmware/core/microcode/translation.h"

enum {
    B,
    X
};

void zl_fetch_short_conv(ZlEmitter *e, const ZlDescriptor *d) {
    zl_fetch_matrix(e, d, &d->matrix[B]);
    zl_fetch_matrix(e, d, &d->matrix[X]);
}

void zl_translate_short_conv(ZlTranslation *t) {
    ZlEmitter *e = &t->out;
    const ZlDescriptor *d = t->d;
    const uint32_t quads = zl_quads(d->width);
    const uint32_t y_at = zl_y_at(d, d->width);
    zl_start_matrix(t, &d->matrix[B], false);
    zl_send_norm(t, 1);
    zl_start_matrix(t, &d->matrix[X], true);
    ZlMicroWalk b = zl_rows(t, &t->normed_rows, &d->matrix[B], 0, quads);
    zl_store(e, &b, y_at);

    for (uint32_t done = 0; done < quads; done += ZL_CONV_QUADS) {
        ZlMicroWalk x = zl_rows(t, &t->normed_rows, &d->matrix[X], done, ZL_CONV_QUADS);
        x.stages |= ZL_TIMES_VECTORS;
        x.from = (uint16_t)(y_at + done);
        zl_store(e, &x, y_at + done);
        zl_trace_vectors(e, y_at + done, x.steps, quads + done);
        ZlMicroWalk y = zl_convolve(t, y_at + done, done, x.steps);
        y.stages |= ZL_CHECK_FINITE;
        zl_store(e, &y, y_at + done);
    }
    zl_trace_vectors(e, y_at, quads, 2 * quads);
}
