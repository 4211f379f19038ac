/* A causal convolution of each channel by itself: the sum of taps[t] x the input t positions after
 * the oldest. The state has the inputs before this one. */
#include "firmware/core/microcode/translation.h"

uint32_t zl_spare_at(const ZlDescriptor *d) {
    return zl_y_at(d, zl_mixed_width(d)) + zl_quads(zl_conv_channels(d));
}

uint32_t zl_layer_of(const ZlDescriptor *d, uint32_t state) {
    return state + d->layer * zl_state_beats(d);
}

ZlMicroWalk zl_convolve(ZlTranslation *t, uint32_t at, uint32_t first, uint32_t quads) {
    ZlEmitter *e = &t->out;
    const ZlDescriptor *d = t->d;
    const ZlStates *states = t->source->states;
    const uint32_t channels = zl_quads(zl_conv_channels(d));
    const uint32_t newest = d->window - 1U;
    const uint32_t in_state = zl_layer_of(d, zl_delta_beats(d) + first);
    uint32_t inputs[ZL_MAX_TAPS];
    for (uint32_t tap = 0; tap <= newest; tap++) {
        inputs[tap] = tap == newest ? at : zl_spare_at(d) + tap * ZL_CONV_QUADS;
    }

    /* Each position finds its earlier inputs in the state that the one before it has left. */
    for (uint32_t p = e->first; p <= e->last; p++) {
        for (uint32_t tap = 0; tap < newest; tap++) {
            zl_move_state(e, ZL_MICRO_LOAD, p, inputs[tap], quads,
                          zl_state_before(states, p) + in_state + tap * channels);
        }
        for (uint32_t tap = 0; tap < newest; tap++) {
            zl_move_state(e, ZL_MICRO_STORE, p, inputs[tap + 1], quads,
                          states->after[p] + in_state + tap * channels);
        }
    }

    for (uint32_t tap = 0;; tap++) {
        ZlMicroWalk sum =
            zl_times_table(e, inputs[tap], quads, d->positions + tap * channels + first);
        sum = zl_with_accumulator(t, sum, tap != 0 ? ZL_ADD_RESIDUAL : 0);
        if (tap == newest) {
            return sum;
        }
        zl_accumulate(t, sum);
    }
}
