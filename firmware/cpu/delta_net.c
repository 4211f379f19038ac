/* Gated DeltaNet. For each head, with its state S [key][value]:
 *     S *= decay;   S += beta k (v - k S);   y = q S
 * A tile of values needs no other tile, so the tiles are dealt out to the cores. */
#include "firmware/cpu/run.h"
#include "firmware/platform/platform.h"

#define TILE_QUADS (ZL_STATE_TILE / 4)

/* Where things are in a lane's `rows`, after q, k and v. */
#define DECAYS ZL_MAX_CONV_CHANNELS
#define BETAS (DECAYS + ZL_MAX_HEADS)

_Static_assert(BETAS + ZL_MAX_HEADS <= ZL_CPU_ROWS, "the gates must fit");

/* ln(1 + e^a) = max(a, 0) + 2 atanh(z), where z = 1 / (1 + 2 e^|a|) is at most 1/3. */
static ZlQuad softplus(ZlQuad a) {
    const ZlQuad size = (ZlQuad)((ZlIntQuad)a & INT32_MAX);
    const ZlQuad z = zl_sigmoid(-(size + ZL_LN_2));
    ZlQuad series = zl_splat(0);
    for (int32_t odd = 13; odd > 1; odd -= 2) {
        series = (series + 1.0F / (float)odd) * (z * z);
    }
    return (series * 2 + 2) * z + (ZlQuad)((ZlIntQuad)a & (a > 0));
}

/* Turns alpha's rows into decays, and beta's into betas. */
static void open_gates(ZlCpuRun *run, ZlLane *lane) {
    const ZlDescriptor *d = &run->descriptor;
    const ZlQuad *rates = zl_cpu_constants(run, d->positions + d->window * zl_conv_channels(d) / 4);
    ZlQuad *decays = &lane->rows[DECAYS / 4];
    ZlQuad *betas = &lane->rows[BETAS / 4];
    zl_cpu_require_finite(run, decays, d->heads);
    zl_cpu_require_finite(run, betas, d->heads);
    for (uint32_t i = 0; i < d->heads / 4U; i++) {
        const ZlQuad power = rates[i] * softplus(decays[i]) * ZL_LOG2_E;
        /* zl_exp2 would hide an overflow. Where a comparison fails, all ones make a NaN. */
        decays[i] = (ZlQuad)((ZlIntQuad)zl_exp2(power) | ~(power <= ZL_LARGEST_POWER));
        betas[i] = zl_sigmoid(betas[i]);
    }
    zl_cpu_require_finite(run, decays, d->heads);
    zl_cpu_trace(lane, betas, d->heads);
    zl_cpu_trace(lane, decays, d->heads);
}

/* Each head of k gets a length of 1, and each of q 1 / sqrt(head size). */
static void normalize_heads(ZlCpuRun *run, ZlLane *lane) {
    const ZlDescriptor *d = &run->descriptor;
    for (uint32_t head = 0; head < 2U * d->kv_heads; head++) {
        ZlQuad *values = &lane->rows[head * d->head_size / 4];
        const float length = head < d->kv_heads ? 1 / __builtin_sqrtf((float)d->head_size) : 1;
        const float squares = zl_cpu_sum_of_squares(run, values, 0, d->head_size);
        const float gain = length / __builtin_sqrtf(squares + d->epsilon);
        for (uint32_t i = 0; i < d->head_size / 4U; i++) {
            values[i] *= gain;
        }
    }
}

/* One position's step on one tile, which goes by twice: the second time from the L1 cache. */
static void update_tile(const ZlCpuRun *run, ZlLane *lane, size_t tile) {
    const ZlDescriptor *d = &run->descriptor;
    const size_t keys = d->head_size;
    const size_t head = tile * ZL_STATE_TILE / keys;
    const float *rows = (const float *)lane->rows;
    const float *q = rows + head % d->kv_heads * keys;
    const float *k = q + zl_kv_width(d);
    const ZlQuad *v = &lane->rows[zl_kv_width(d) / 2 + tile * TILE_QUADS];
    const float decay = rows[DECAYS + head];
    const float beta = rows[BETAS + head];
    const ZlQuad *before = zl_cpu_state_before(run, lane) + tile * keys * TILE_QUADS;
    ZlQuad *after = zl_cpu_state_after(run, lane) + tile * keys * TILE_QUADS;

    ZlQuad surprise[TILE_QUADS];
    ZlQuad recalled[TILE_QUADS];
#pragma GCC unroll 8
    for (size_t j = 0; j < TILE_QUADS; j++) {
        surprise[j] = v[j];
        recalled[j] = zl_splat(0);
    }
    for (size_t i = 0; i < keys; i++) {
#pragma GCC unroll 8
        for (size_t j = 0; j < TILE_QUADS; j++) {
            surprise[j] -= k[i] * (decay * before[i * TILE_QUADS + j]);
        }
    }
    for (size_t i = 0; i < keys; i++) {
        const float strength = beta * k[i];
        const float query = q[i];
#pragma GCC unroll 8
        for (size_t j = 0; j < TILE_QUADS; j++) {
            const ZlQuad updated = decay * before[i * TILE_QUADS + j] + strength * surprise[j];
            after[i * TILE_QUADS + j] = updated;
            recalled[j] += query * updated;
        }
    }
#pragma GCC unroll 8
    for (size_t j = 0; j < TILE_QUADS; j++) {
        lane->y[tile * TILE_QUADS + j] = recalled[j];
    }
}

/* All positions of the pass meet a tile while it is in the cache. */
static void update_share(uint32_t share, void *context) {
    const ZlCpuRun *run = context;
    const uint32_t tiles = zl_query_width(&run->descriptor) / ZL_STATE_TILE;
    for (uint32_t tile = share * tiles / ZL_CORES; tile < (share + 1) * tiles / ZL_CORES; tile++) {
        ZL_EACH_LANE (lane, run) {
            update_tile(run, lane, tile);
        }
    }
}

void zl_cpu_delta_net(ZlCpuRun *run) {
    const ZlDescriptor *d = &run->descriptor;
    const uint32_t channels = zl_conv_channels(d);
    zl_cpu_normalize(run);
    zl_cpu_set_input(run, d->width);
    zl_cpu_multiply(run, &d->matrix[0], 0, channels, 0);
    zl_cpu_multiply(run, &d->matrix[1], 0, d->heads, DECAYS);
    zl_cpu_multiply(run, &d->matrix[2], 0, d->heads, BETAS);
    ZL_EACH_LANE (lane, run) {
        zl_cpu_trace(lane, lane->rows, channels);
        zl_cpu_convolve(run, lane);
        for (uint32_t i = 0; i < channels / 4; i++) {
            lane->rows[i] = zl_silu(lane->rows[i]);
        }
        zl_cpu_require_finite(run, lane->rows, channels);
        zl_cpu_trace(lane, lane->rows, channels);
        normalize_heads(run, lane);
        open_gates(run, lane);
    }
    zl_run_on_cores(update_share, run);
    ZL_EACH_LANE (lane, run) {
        zl_cpu_trace(lane, lane->y, zl_query_width(d));
    }
}
