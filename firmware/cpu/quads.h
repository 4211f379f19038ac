/* Four values at a time, in the vector notation that GCC and Clang share. It becomes NEON on the
 * A53, and gives the same bits on any host. */
#ifndef ZL_FIRMWARE_CPU_QUADS_H
#define ZL_FIRMWARE_CPU_QUADS_H

#include <stdint.h>

#define ZL_INLINE static inline __attribute__((always_inline))
#define ZL_LOG2_E 1.4426950408889634F
#define ZL_LN_2 0.6931471805599453F

/* They need no alignment of their own, and may lie over bytes of any type. */
typedef float ZlQuad __attribute__((vector_size(16), aligned(4), may_alias));
typedef int32_t ZlIntQuad __attribute__((vector_size(16), aligned(4), may_alias));
typedef int16_t ZlShortQuad __attribute__((vector_size(8), aligned(2), may_alias));
typedef uint8_t ZlBytes __attribute__((vector_size(16), aligned(4), may_alias));

ZL_INLINE ZlQuad zl_splat(float value) { return (ZlQuad){value, value, value, value}; }

ZL_INLINE float zl_total(ZlQuad quad) { return (quad[0] + quad[1]) + (quad[2] + quad[3]); }

ZL_INLINE ZlQuad zl_floats(ZlIntQuad quad) { return __builtin_convertvector(quad, ZlQuad); }

ZL_INLINE ZlQuad zl_widen(ZlShortQuad quad) {
    return zl_floats(__builtin_convertvector(quad, ZlIntQuad));
}

/* `mask` is what a comparison gives: all ones where it holds. */
ZL_INLINE ZlIntQuad zl_choose(ZlIntQuad mask, ZlIntQuad yes, ZlIntQuad no) {
    return (yes & mask) | (no & ~mask);
}

/* 0 below the normal range. */
ZL_INLINE float zl_power_of_two(int32_t exponent) {
    const union {
        int32_t bits;
        float value;
    } power = {exponent < -126 ? 0 : (exponent + 127) << 23};
    return power.value;
}

/* Adding this leaves a float's nearest integer in its low bits. */
#define ZL_ROUNDER 12582912.0F

ZL_INLINE ZlIntQuad zl_round(ZlQuad quad) {
    return ((ZlIntQuad)(quad + ZL_ROUNDER) & 0x7FFFFF) - 0x400000;
}

#define ZL_LARGEST_POWER 126.0F

/* 2^power, with the power limited to plus or minus that. */
ZL_INLINE ZlQuad zl_exp2(ZlQuad power) {
    const ZlQuad limit = zl_splat(ZL_LARGEST_POWER);
    power = (ZlQuad)zl_choose(power > -limit, (ZlIntQuad)power, (ZlIntQuad)-limit);
    power = (ZlQuad)zl_choose(power < limit, (ZlIntQuad)power, (ZlIntQuad)limit);
    const ZlIntQuad whole = zl_round(power);
    const ZlQuad x = (power - zl_floats(whole)) * ZL_LN_2;
    const ZlQuad tail = 1.0F / 24 + x * (1.0F / 120 + x * (1.0F / 720));
    const ZlQuad series = 1.0F + x * (1.0F + x * (0.5F + x * (1.0F / 6 + x * tail)));
    return series * (ZlQuad)((whole + 127) << 23);
}

/* top / (1 + e^-x) */
ZL_INLINE ZlQuad zl_logistic(ZlQuad top, ZlQuad x) {
    return top / (1.0F + zl_exp2(x * -ZL_LOG2_E));
}

ZL_INLINE ZlQuad zl_sigmoid(ZlQuad x) { return zl_logistic(zl_splat(1), x); }

ZL_INLINE ZlQuad zl_silu(ZlQuad x) { return zl_logistic(x, x); }

/* cap tanh(x / cap), for x and cap in any one unit. */
ZL_INLINE ZlQuad zl_soft_cap(ZlQuad x, float cap) {
    return 2 * cap / (1.0F + zl_exp2(x * (-2 * ZL_LOG2_E / cap))) - cap;
}

#endif
