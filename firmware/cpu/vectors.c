/* The vector work between the products. */
#include <string.h>

#include "firmware/cpu/run.h"
#include "firmware/platform/platform.h"

#define NOT_FINITE_FIELD 255
/* A value with this exponent field fills an int16 at a scale of 1. */
#define INT16_FIELD 141
/* Keeps a scale and its inverse normal. */
#define LEAST_PEAK (INT16_FIELD - 126)

void *zl_cpu_memory(ZlCpuRun *run, uint64_t address, uint64_t count) {
    void *memory = zl_ddr(address * ZL_BEAT_BYTES, count * sizeof(float));
    if (memory == NULL) {
        zl_cpu_fail(run, ZL_BAD_ADDRESS);
    }
    return memory;
}

void zl_cpu_trace(ZlLane *lane, const ZlQuad *values, uint32_t count) {
    if (lane->trace != NULL) {
        memcpy(lane->trace, values, count * sizeof(float));
        lane->trace += count / 4;
    }
}

void zl_cpu_add(ZlQuad *sum, const ZlQuad *values, uint32_t count) {
    for (uint32_t i = 0; i < count / 4; i++) {
        sum[i] += values[i];
    }
}

void zl_cpu_apply_output_scale(const ZlCpuRun *run, ZlQuad *values, uint32_t count) {
    const float scale = run->descriptor.output_scale;
    for (uint32_t i = 0; scale != 0 && i < count / 4; i++) {
        values[i] *= scale;
    }
}

void zl_cpu_require_finite(ZlCpuRun *run, const ZlQuad *values, uint32_t count) {
    /* Times 0, a value is NaN where it isn't finite. */
    ZlQuad zeros = zl_splat(0);
    for (uint32_t i = 0; i < count / 4; i++) {
        zeros += values[i] * 0;
    }
    if (__builtin_isnan(zl_total(zeros))) {
        zl_cpu_fail(run, ZL_NOT_FINITE);
    }
}

float zl_cpu_sum_of_squares(ZlCpuRun *run, const ZlQuad *x, float mean, uint32_t count) {
    ZlQuad squares = zl_splat(0);
    for (uint32_t i = 0; i < count / 4; i++) {
        squares += (x[i] - mean) * (x[i] - mean);
    }
    /* An infinite sum would give a gain of 0, and the overflow would go unseen. */
    if (!__builtin_isfinite(zl_total(squares))) {
        zl_cpu_fail(run, ZL_NOT_FINITE);
    }
    return zl_total(squares);
}

void zl_cpu_scale(ZlCpuRun *run, const ZlQuad *x, float mean, uint32_t weight, uint32_t count,
                  ZlQuad *out) {
    const float mean_square = zl_cpu_sum_of_squares(run, x, mean, count) / (float)count;
    const float gain = 1.0F / __builtin_sqrtf(mean_square + run->descriptor.epsilon);
    const ZlQuad *weights = zl_cpu_constants(run, weight);
    for (uint32_t i = 0; i < count / 4; i++) {
        out[i] = (x[i] - mean) * gain * weights[i];
    }
}

static void normalize(ZlCpuRun *run, ZlLane *lane) {
    const ZlDescriptor *d = &run->descriptor;
    ZlQuad sum = zl_splat(0);
    if ((d->flags & ZL_FLAG_LAYER_NORM) != 0) {
        for (uint32_t i = 0; i < d->width / 4U; i++) {
            sum += lane->residual[i];
        }
    }
    const float mean = zl_total(sum) / (float)d->width;
    zl_cpu_scale(run, lane->residual, mean, d->norm_weight, d->width, lane->vector);
    if (d->norm_bias != 0) {
        zl_cpu_add(lane->vector, zl_cpu_constants(run, d->norm_bias), d->width);
    }
    if (!zl_has_output_gate(d)) {
        zl_cpu_trace(lane, lane->vector, d->width);
    }
}

void zl_cpu_normalize(ZlCpuRun *run) {
    ZL_EACH_LANE (lane, run) {
        normalize(run, lane);
    }
}

int32_t zl_cpu_quantize(ZlCpuRun *run, const ZlQuad *values, uint32_t count, ZlShortQuad *out) {
    ZlIntQuad peaks = {0};
    for (uint32_t i = 0; i < count / 4; i++) {
        const ZlIntQuad field = (ZlIntQuad)values[i] >> 23 & 255;
        peaks = zl_choose(field > peaks, field, peaks);
    }
    int32_t peak = LEAST_PEAK;
    for (uint32_t j = 0; j < 4; j++) {
        peak = peaks[j] > peak ? peaks[j] : peak;
    }
    if (peak == NOT_FINITE_FIELD) {
        zl_cpu_fail(run, ZL_NOT_FINITE);
    }
    const float inverse = zl_power_of_two(INT16_FIELD - peak);
    for (uint32_t i = 0; i < count / 4; i++) {
        const ZlIntQuad rounded = zl_round(values[i] * inverse);
        /* Only 32768 is too large, and a comparison that holds is -1. */
        out[i] = __builtin_convertvector(rounded + (rounded > INT16_MAX), ZlShortQuad);
    }
    return peak - INT16_FIELD;
}
