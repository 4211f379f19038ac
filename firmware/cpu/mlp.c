#include "firmware/cpu/run.h"

/* SiLU is x sigmoid(x). GELU's tanh form is x sigmoid(2 sqrt(2 / pi) (x + 0.044715 x^3)). */
ZL_INLINE ZlQuad activate(ZlQuad x, bool gelu) {
    ZlQuad argument = x;
    if (gelu) {
        argument = x * (1.0F + 0.044715F * x * x) * 1.5957691216057308F;
    }
    return zl_logistic(x, argument);
}

/* Leaves the gates at the start of `rows` and the ups in `vector`. */
static void separate_pairs(ZlLane *lane, uint32_t hidden) {
    for (uint32_t i = 0; i < hidden / 4; i++) {
        const ZlQuad a = lane->rows[2 * i];
        const ZlQuad b = lane->rows[2 * i + 1];
        lane->rows[i] = (ZlQuad){a[0], a[2], b[0], b[2]};
        lane->vector[i] = (ZlQuad){a[1], a[3], b[1], b[3]};
    }
}

void zl_cpu_mlp(ZlCpuRun *run) {
    const ZlDescriptor *d = &run->descriptor;
    const uint32_t hidden = d->matrix[2].columns;
    const bool gated = (d->flags & ZL_FLAG_GATED) != 0;
    const bool paired = (d->flags & ZL_FLAG_PAIRED) != 0;
    const bool gelu = (d->flags & ZL_FLAG_GELU) != 0;
    zl_cpu_normalize(run);
    zl_cpu_set_input(run, d->width);
    zl_cpu_multiply(run, &d->matrix[1], 0, d->matrix[1].rows, paired ? 0 : hidden);
    if (gated && !paired) {
        zl_cpu_multiply(run, &d->matrix[0], 0, hidden, 0);
    }

    ZL_EACH_LANE (lane, run) {
        if (paired) {
            separate_pairs(lane, hidden);
        }
        const ZlQuad *gate = lane->rows;
        const ZlQuad *up = paired ? lane->vector : &lane->rows[hidden / 4];
        zl_cpu_trace(lane, gate, gated ? hidden : 0);
        zl_cpu_trace(lane, up, hidden);
        for (uint32_t i = 0; i < hidden / 4; i++) {
            if (gated) {
                lane->vector[i] = activate(gate[i], gelu) * up[i];
            } else {
                lane->vector[i] = activate(up[i], gelu);
            }
        }
        zl_cpu_trace(lane, lane->vector, hidden);
    }
    zl_cpu_project(run, &d->matrix[2]);
}
