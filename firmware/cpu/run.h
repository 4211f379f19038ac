/* What the cpu engine's kernels share while a program runs, and the kernels themselves.
 * hls/sequencer/kernels.hpp gives their formulas. */
#ifndef ZL_FIRMWARE_CPU_RUN_H
#define ZL_FIRMWARE_CPU_RUN_H

#include <stddef.h>

#include "firmware/cpu/quads.h"
#include "layout/geometry.h"

/* Rows that one product can hold: a gate and an up. */
#define ZL_CPU_ROWS (2 * ZL_MAX_HIDDEN)
#define ZL_CPU_ROW_WORDS (ZL_MAX_HEAD_SIZE / ZL_BLOCK)

_Static_assert(ZL_CPU_ROWS >= 3 * ZL_MAX_QUERY_WIDTH + ZL_GROUP_ROWS, "q, k and v must fit");

typedef struct {
    int16_t value[ZL_BLOCK];
    float scale;
    float sum; /* of value x scale */
} ZlInputBlock;

/* A position's K and V of one head, laid out like a row pair of the cache. */
typedef struct {
    ZlBytes beats[ZL_PORTS][2 * ZL_CPU_ROW_WORDS];
    int8_t exponents[2];
} ZlFreshHead;

/* One position of a pass. */
typedef struct {
    uint32_t index; /* in the pass */
    uint32_t position;
    ZlQuad *trace; /* where the next traced tensor goes, or NULL */

    ZlQuad residual[ZL_MAX_WIDTH / 4];
    ZlQuad vector[ZL_MAX_HIDDEN / 4]; /* the next product's input */
    ZlQuad rows[ZL_CPU_ROWS / 4];     /* its results */
    ZlQuad y[ZL_MAX_QUERY_WIDTH / 4]; /* what attention, or a layer with a state, gives */
    ZlFreshHead fresh[ZL_MAX_KV_HEADS];

    ZlOutcome outcome;
    float top_logit;
    float exp_sum; /* of e^(logit - top_logit) */
} ZlLane;

typedef struct {
    ZlProgram program;
    ZlDescriptor descriptor;
    uint32_t status;  /* the first error */
    float head_scale; /* the first page's output_scale */
    const ZlBytes *weights;
    ZlBytes *cache;
    ZlStates states;
    ZlQuad *state_region;

    ZlLane lanes[ZL_MAX_PASS];
    ZlLane *first, *end; /* the lanes that this descriptor works on */
    ZlInputBlock input[ZL_MAX_HIDDEN / ZL_BLOCK][ZL_MAX_PASS]; /* [block][lane - first] */
} ZlCpuRun;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `lane` is declared here */
#define ZL_EACH_LANE(lane, run) for (ZlLane *lane = (run)->first; lane < (run)->end; lane++)

static inline void zl_cpu_fail(ZlCpuRun *run, uint32_t error) {
    run->status = run->status != ZL_OK ? run->status : error;
}

static inline const ZlQuad *zl_cpu_constants(const ZlCpuRun *run, uint32_t offset) {
    return (const ZlQuad *)(run->weights + offset);
}

/* vectors.c. Counts are of values, in multiples of 4. */

/* The values at a beat address, or NULL and ZL_BAD_ADDRESS if they aren't all in DDR. */
void *zl_cpu_memory(ZlCpuRun *run, uint64_t address, uint64_t count);
void zl_cpu_trace(ZlLane *lane, const ZlQuad *values, uint32_t count);
void zl_cpu_add(ZlQuad *sum, const ZlQuad *values, uint32_t count);
void zl_cpu_apply_output_scale(const ZlCpuRun *run, ZlQuad *values, uint32_t count);
void zl_cpu_require_finite(ZlCpuRun *run, const ZlQuad *values, uint32_t count);
/* Of x - mean. It must be finite. */
float zl_cpu_sum_of_squares(ZlCpuRun *run, const ZlQuad *x, float mean, uint32_t count);
/* out = (x - mean) / sqrt(mean square + epsilon) x weight; `out` may be `x`. */
void zl_cpu_scale(ZlCpuRun *run, const ZlQuad *x, float mean, uint32_t weight, uint32_t count,
                  ZlQuad *out);
/* Each lane's vector = norm(residual), which is traced unless it is for an output's gate. */
void zl_cpu_normalize(ZlCpuRun *run);
/* Rounds to int16 with one power-of-two scale, and returns the scale's exponent. */
int32_t zl_cpu_quantize(ZlCpuRun *run, const ZlQuad *values, uint32_t count, ZlShortQuad *out);

/* matvec.c. These act on each lane. */

/* Makes `vector` the input of the products that follow. */
void zl_cpu_set_input(ZlCpuRun *run, uint32_t columns);
/* Puts `count` rows from `first`, the start of a group, with their bias, in `rows` from index `at`
 * on. It writes whole groups, and uses all cores. */
void zl_cpu_multiply(ZlCpuRun *run, const ZlMatrix *matrix, uint32_t first, uint32_t count,
                     uint32_t at);
/* residual += output_scale x post_norm(matrix x vector + bias). Traces the gain and the sum. */
void zl_cpu_project(ZlCpuRun *run, const ZlMatrix *matrix);

/* short_conv.c. The descriptor's layer of the states that a lane reads and writes. */

const ZlQuad *zl_cpu_state_before(const ZlCpuRun *run, const ZlLane *lane);
ZlQuad *zl_cpu_state_after(const ZlCpuRun *run, const ZlLane *lane);
/* Replaces the position's channels in `rows` by their convolution, and adds them to the state. */
void zl_cpu_convolve(const ZlCpuRun *run, ZlLane *lane);

/* The kernels, each for run->descriptor. */

void zl_cpu_embed(ZlCpuRun *run);
void zl_cpu_qkv_rope(ZlCpuRun *run);
void zl_cpu_quantize_heads(ZlCpuRun *run, ZlLane *lane); /* from q, k, v in `rows` to `fresh` */
void zl_cpu_attention(ZlCpuRun *run);
void zl_cpu_short_conv(ZlCpuRun *run);
void zl_cpu_delta_net(ZlCpuRun *run);
void zl_cpu_gated_output(ZlCpuRun *run); /* also attention's output, with or without a gate */
void zl_cpu_mlp(ZlCpuRun *run);
void zl_cpu_head_page(ZlCpuRun *run);
void zl_cpu_write_outcomes(ZlCpuRun *run);

#endif
