/* What the kernels' translations share while they turn one ZlProgram into micro-operations. */
#ifndef ZL_FIRMWARE_CORE_MICROCODE_TRANSLATION_H
#define ZL_FIRMWARE_CORE_MICROCODE_TRANSLATION_H

#include "firmware/core/microcode/emit.h"
#include "firmware/core/microcode/microcode.h"
#include "firmware/cpu/quads.h"

/* Each position's vectors start with the engine's next input. The engine keeps its own copy, so
 * that place is free again once it has been sent. */
#define ZL_INPUT 0

typedef struct {
    ZlEmitter out;
    const ZlMicroSource *source;
    const ZlDescriptor *d;
    const ZlDescriptor *next; /* or null */
    bool norm_has_begun;      /* the descriptor before has summed and weighed this one's input */
    ZlMicroWalk normed_rows;  /* how rows that are computed from the last norm become floats */
    uint32_t angles;          /* which RoPE table is on chip; 0: none */
    uint32_t status;
} ZlTranslation;

static inline uint32_t zl_quads(uint32_t values) { return values / ZL_BEAT_FLOATS; }

static inline float zl_output_scale(const ZlDescriptor *d) {
    return d->output_scale != 0 ? d->output_scale : 1;
}

/* Where a y of so many values waits for its gate: beyond any input of the engine's. */
static inline uint32_t zl_y_at(const ZlDescriptor *d, uint32_t values) {
    return zl_quads(d->width > values ? d->width : values);
}

/* Where q, k and v lie in the vectors, one after the other. */
static inline uint32_t zl_heads_at(const ZlDescriptor *d) { return zl_y_at(d, zl_query_width(d)); }

/* Adds stages that work on the accumulator, which follows the residual. */
static inline ZlMicroWalk zl_with_accumulator(const ZlTranslation *t, ZlMicroWalk x,
                                              uint32_t stages) {
    x.stages |= stages;
    x.residual = (uint16_t)zl_quads(t->d->width);
    return x;
}

/* accumulator = x */
static inline void zl_accumulate(ZlTranslation *t, ZlMicroWalk x) {
    x = zl_with_accumulator(t, x, ZL_KEEP_RESIDUAL);
    zl_run(&t->out, &x);
}

/* With ZL_ACTIVATE, silu(x); with ZL_SIGMOID, sigmoid(x); with ZL_DECAY, e^x. */
static inline ZlMicroWalk zl_bent(ZlMicroWalk x, uint32_t stage) {
    x.stages |= stage;
    x.linear = -ZL_LOG2_E;
    return x;
}

/* norms.c */

/* Stores x w at `to`, and returns the walk that gives the RMS norm. w is at `weights` on chip. */
ZlMicroWalk zl_rms_norm(ZlTranslation *t, ZlMicroWalk x, uint32_t weights, uint32_t to);
/* x = numerator x / sqrt(sum(x x) + epsilon), in place. */
void zl_l2_norm(ZlTranslation *t, uint32_t at, uint32_t quads, float numerator);
/* Runs a walk that gives the new residual, and with it what it can of the next norm. */
void zl_end_with_residual(ZlTranslation *t, ZlMicroWalk x, uint32_t tensor);
/* Sends the engine the descriptor's norm of the residual, and sets `normed_rows`. */
void zl_send_norm(ZlTranslation *t, float output_scale);

/* matrices.c */

/* The rows that the engine computes: for a page of the head, from a group's start, in quads. */
uint32_t zl_first_streamed_row(const ZlDescriptor *d);
uint32_t zl_streamed_rows(const ZlDescriptor *d, const ZlMatrix *m);
void zl_fetch_matrix(ZlEmitter *e, const ZlDescriptor *d, const ZlMatrix *m);
void zl_start_matrix(ZlTranslation *t, const ZlMatrix *m, bool reuses_input);
/* Quads of the matrix's rows, with their bias, by a walk like `rows`. */
ZlMicroWalk zl_rows(ZlTranslation *t, const ZlMicroWalk *rows, const ZlMatrix *m, uint32_t first,
                    uint32_t quads);
/* Ends attention and the MLP: residual += scale x post_norm(m input + bias). */
void zl_project(ZlTranslation *t, const ZlMatrix *m, uint32_t tensor);

/* convolution.c */

/* A convolution takes this many quads at once, and keeps their earlier inputs in the spare room. */
#define ZL_CONV_QUADS (ZL_SPARE_QUADS / ZL_MAX_TAPS)

uint32_t zl_spare_at(const ZlDescriptor *d);
/* Where the descriptor's part of a state starts. */
uint32_t zl_layer_of(const ZlDescriptor *d, uint32_t state);
/* The convolution of the channels from the quad `first` on, whose new inputs are at `at`. */
ZlMicroWalk zl_convolve(ZlTranslation *t, uint32_t at, uint32_t first, uint32_t quads);

/* The kernels, and what they have the engine fetch, in the same order. */

void zl_translate_input(ZlTranslation *t);
void zl_translate_embed(ZlTranslation *t);
void zl_translate_qkv_rope(ZlTranslation *t);
void zl_translate_attention(ZlTranslation *t);
void zl_translate_short_conv(ZlTranslation *t);
void zl_translate_delta_net(ZlTranslation *t);
void zl_translate_gated_output(ZlTranslation *t); /* which also ends attention with a gate */
void zl_translate_mlp(ZlTranslation *t);
void zl_translate_lm_head(ZlTranslation *t);

void zl_fetch_qkv(ZlEmitter *e, const ZlDescriptor *d);
void zl_fetch_attention(ZlEmitter *e, const ZlDescriptor *d, uint32_t head_lanes);
void zl_fetch_short_conv(ZlEmitter *e, const ZlDescriptor *d);
void zl_fetch_delta_net(ZlEmitter *e, const ZlDescriptor *d);
void zl_fetch_output(ZlEmitter *e, const ZlDescriptor *d);
void zl_fetch_mlp(ZlEmitter *e, const ZlDescriptor *d);

#endif
