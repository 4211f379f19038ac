/* The causal convolution over a few positions, and LFM2's layer: y = conv(b h * x h). */
#include <string.h>

#include "firmware/cpu/run.h"

static ZlQuad *layer_part(const ZlCpuRun *run, uint32_t state) {
    const ZlDescriptor *d = &run->descriptor;
    return run->state_region + state + (size_t)d->layer * zl_state_beats(d);
}

const ZlQuad *zl_cpu_state_before(const ZlCpuRun *run, const ZlLane *lane) {
    return layer_part(run, zl_state_before(&run->states, lane->index));
}

ZlQuad *zl_cpu_state_after(const ZlCpuRun *run, const ZlLane *lane) {
    return layer_part(run, run->states.after[lane->index]);
}

void zl_cpu_convolve(const ZlCpuRun *run, ZlLane *lane) {
    const ZlDescriptor *d = &run->descriptor;
    const size_t quads = zl_conv_channels(d) / 4;
    const ZlQuad *taps = zl_cpu_constants(run, d->positions);
    const ZlQuad *earlier = zl_cpu_state_before(run, lane) + zl_delta_beats(d);
    ZlQuad *kept = zl_cpu_state_after(run, lane) + zl_delta_beats(d);
    for (size_t i = 0; i < quads; i++) {
        ZlQuad sum = taps[i] * earlier[i];
        for (size_t tap = 1; tap < d->window; tap++) {
            const ZlQuad input = tap + 1 < d->window ? earlier[tap * quads + i] : lane->rows[i];
            sum += taps[tap * quads + i] * input;
            kept[(tap - 1) * quads + i] = input;
        }
        lane->rows[i] = sum;
    }
}

void zl_cpu_short_conv(ZlCpuRun *run) {
    const ZlDescriptor *d = &run->descriptor;
    const uint32_t width = d->width;
    zl_cpu_normalize(run);
    zl_cpu_set_input(run, width);
    zl_cpu_multiply(run, &d->matrix[0], 0, width, 0);
    zl_cpu_multiply(run, &d->matrix[1], 0, width, width);
    ZL_EACH_LANE (lane, run) {
        for (uint32_t i = 0; i < width / 4; i++) {
            lane->rows[i] *= lane->rows[width / 4 + i];
        }
        zl_cpu_trace(lane, lane->rows, width);
        zl_cpu_convolve(run, lane);
        zl_cpu_require_finite(run, lane->rows, width);
        zl_cpu_trace(lane, lane->rows, width);
        memcpy(lane->y, lane->rows, width * sizeof(float));
    }
}
