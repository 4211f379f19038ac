/* Functions built from IEEE additions and multiplications only, so that every machine gets the
 * same bits and a seed repeats a run anywhere. */
#ifndef ZL_FIRMWARE_CORE_MATHS_H
#define ZL_FIRMWARE_CORE_MATHS_H

#include <stdbool.h>
#include <stdint.h>

/* e^x for -700 <= x <= 0, with a relative error below 1e-12. */
double zl_exp(double x);

/* One position's RoPE row: cos, sin for each of `pairs` frequencies, in radians per position.
 * `gain` multiplies those of the pairs that turn. */
void zl_rope_row(const float *frequencies, uint32_t pairs, uint32_t position, float gain,
                 float *row);

/* The largest frequency for which zl_rope_row is accurate at every position. */
#define ZL_MAX_ROPE_FREQUENCY 16.0f

/* SplitMix64: the next 64 random bits. */
uint64_t zl_random(uint64_t *state);

static inline bool zl_is_finite(float value) { return value - value == 0.0f; } // NOLINT

static inline float zl_abs(float value) { return value < 0 ? -value : value; }

static inline uint32_t zl_min(uint32_t a, uint32_t b) { return a < b ? a : b; }

static inline uint32_t zl_max(uint32_t a, uint32_t b) { return a > b ? a : b; }

#endif
