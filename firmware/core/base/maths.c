#include "firmware/core/base/maths.h"

/* Each constant in two parts, the first short enough that its multiples are exact. */
#define LN2_HIGH 0x1.62e42feep-1
#define LN2_LOW 0x1.a39ef35793c76p-33
#define HALF_PI_HIGH 0x1.921fb544p+0
#define HALF_PI_LOW 0x1.0b4611a626331p-34

double zl_exp(double x) {
    static const double inverse[] = {1.0 / 10, 1.0 / 9, 1.0 / 8, 1.0 / 7, 1.0 / 6,
                                     1.0 / 5,  1.0 / 4, 1.0 / 3, 1.0 / 2, 1.0};
    const int32_t twos = (int32_t)(x * (1 / (LN2_HIGH + LN2_LOW)) - 0.5);
    const double rest = x - twos * LN2_HIGH - twos * LN2_LOW;
    double series = 1;
    for (uint32_t i = 0; i < sizeof inverse / sizeof *inverse; i++) {
        series = 1 + series * (rest * inverse[i]);
    }
    const union {
        uint64_t bits;
        double value;
    } power = {.bits = (uint64_t)(1023 + twos) << 52};
    return series * power.value;
}

/* 1 - x^2 / ((n - 1) n) x (1 - ...): cos x for an even `last`, sin x / x for an odd one. */
static double alternating_series(double x, int32_t last) {
    double series = 1;
    for (int32_t n = last; n >= 2; n -= 2) {
        series = 1 - series * (x * x / (n * (n - 1)));
    }
    return series;
}

void zl_rope_row(const float *frequencies, uint32_t pairs, uint32_t position, float gain,
                 float *row) {
    for (uint32_t pair = 0; pair < pairs; pair++) {
        const double angle = (double)position * frequencies[pair];
        const uint32_t quarters = (uint32_t)(angle / (HALF_PI_HIGH + HALF_PI_LOW) + 0.5); // NOLINT
        const double rest = angle - quarters * HALF_PI_HIGH - quarters * HALF_PI_LOW;
        const double length = frequencies[pair] != 0 ? gain : 1;
        const double cosine = length * alternating_series(rest, 14);
        const double sine = length * rest * alternating_series(rest, 15);
        const double turned[4] = {cosine, -sine, -cosine, sine};
        row[2 * pair] = (float)turned[quarters % 4];
        row[2 * pair + 1] = (float)turned[(quarters + 3) % 4];
    }
}

uint64_t zl_random(uint64_t *state) {
    *state += 0x9E3779B97F4A7C15u;
    uint64_t bits = *state;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBu;
    return bits ^ (bits >> 31);
}
