// Float work that is done on the bits: it takes a cycle or two, few DSPs, and is the same in
// C simulation and in the fabric, whose float cores flush subnormals.
#pragma once

#include "hls/common/words.hpp"

namespace zl {

constexpr int32_t EXPONENT_BIAS = 127;
constexpr int32_t FRACTION_BITS = 23;
constexpr int32_t NOT_FINITE_FIELD = 255;
constexpr uint32_t SIGN_BIT = 0x80000000U;
constexpr uint32_t INFINITE_BITS = 0x7F800000U;
constexpr float LOG2_E = 1.4426950408889634F;
constexpr double LN_2 = 0.6931471805599453;
// Below every real exponent, and far enough from the end of int32 to subtract from.
constexpr int32_t NO_EXPONENT = -(1 << 28);

union FloatBits {
    float value;
    uint32_t bits;
};

inline uint32_t bits_of(float value) {
#pragma HLS inline
    FloatBits both;
    both.value = value;
    return both.bits;
}

inline float float_of(uint32_t bits) {
#pragma HLS inline
    FloatBits both;
    both.bits = bits;
    return both.value;
}

inline int32_t field_of(float value) {
#pragma HLS inline
    return static_cast<int32_t>(bits_of(value) >> FRACTION_BITS & 255);
}

inline bool is_finite(float value) {
#pragma HLS inline
    return field_of(value) != NOT_FINITE_FIELD;
}

// Of the bits, which needs no float comparator: -0 isn't.
inline bool is_zero(float value) {
#pragma HLS inline
    return bits_of(value) == 0;
}

inline float negated(float value) {
#pragma HLS inline
    return float_of(bits_of(value) ^ SIGN_BIT);
}

inline float absolute(float value) {
#pragma HLS inline
    return float_of(bits_of(value) & ~SIGN_BIT);
}

// |value| = magnitude x 2^(field - 150); a subnormal counts as 0.
inline int32_t magnitude_of(float value) {
#pragma HLS inline
    const int32_t fraction = static_cast<int32_t>(bits_of(value) & ((1U << FRACTION_BITS) - 1));
    return field_of(value) == 0 ? 0 : fraction | 1 << FRACTION_BITS;
}

// value x 2^exponent: +0 below the normal range, and infinite above it or if `value` isn't finite.
inline float times_pow2(float value, int32_t exponent) {
#pragma HLS inline
    const int32_t field = field_of(value) + exponent;
    const uint32_t sign = bits_of(value) & SIGN_BIT;
    const uint32_t scaled = bits_of(value) + (static_cast<uint32_t>(exponent) << FRACTION_BITS);
    const uint32_t infinite = sign | INFINITE_BITS;
    const bool vanishes = field_of(value) == 0 || field <= 0;
    const bool overflows =
        field_of(value) == NOT_FINITE_FIELD || (field_of(value) != 0 && field >= NOT_FINITE_FIELD);
    return float_of(overflows ? infinite : (vanishes ? 0 : scaled));
}

// whole x 2^exponent, rounded to nearest.
inline float to_float(int64_t whole, int32_t exponent) {
#pragma HLS inline
    return times_pow2(static_cast<float>(whole), exponent);
}

// The scale at which values whose largest field is `peak` fill a signed integer of BITS.
template <int32_t BITS> constexpr int32_t scale_exponent(int32_t peak) {
    return peak - EXPONENT_BIAS - (BITS - 2);
}

// value / 2^scale_exponent(peak), rounded to nearest, halves away from zero, saturating.
// One of the float's 24 bits must be left to round with, so `bits` is at most 24.
inline int32_t quantize_to(int32_t bits, float value, int32_t peak) {
#pragma HLS inline
    const uint32_t below_peak = static_cast<uint8_t>(peak - field_of(value));
    const uint32_t shift = lesser<uint32_t>(FRACTION_BITS + 1 - bits + below_peak, 31);
    const int32_t halves = magnitude_of(value) >> shift;
    const bool rounds_up = (halves & 1) != 0 && halves != (1 << bits) - 1;
    const bool negative = (bits_of(value) & SIGN_BIT) != 0;
    // -(n + 1) is ~n, so one adder rounds and negates.
    return (halves >> 1 ^ (negative ? -1 : 0)) + (rounds_up != negative ? 1 : 0);
}

template <int32_t BITS> int32_t quantize(float value, int32_t peak) {
#pragma HLS inline
    return quantize_to(BITS, value, peak);
}

// mantissa x 2^exponent
struct Scaled {
    int32_t mantissa;
    int32_t exponent;
};

inline Scaled split_float(float value) {
#pragma HLS inline
    const int32_t magnitude = magnitude_of(value);
    return {(bits_of(value) & SIGN_BIT) != 0 ? -magnitude : magnitude,
            field_of(value) - EXPONENT_BIAS - FRACTION_BITS};
}

// For a mantissa from 2^23 to 2^24.
inline float join_float(Scaled value) {
#pragma HLS inline
    constexpr uint32_t BELOW_ONE = (EXPONENT_BIAS - 1) << FRACTION_BITS;
    const float one_to_two = float_of(BELOW_ONE + static_cast<uint32_t>(value.mantissa));
    return times_pow2(one_to_two, value.exponent + FRACTION_BITS);
}

constexpr int32_t POW2_INDEX_BITS = 8;
constexpr int32_t POW2_TABLE_BITS = 25;

struct Pow2Table {
    uint32_t at[1 << POW2_INDEX_BITS];
};

constexpr Pow2Table make_pow2_table() {
    Pow2Table table{};
    for (int32_t index = 0; index < 1 << POW2_INDEX_BITS; index++) {
        double sum = 0;
        double term = 1 << POW2_TABLE_BITS;
        for (int32_t order = 1; order < 16; order++) {
            sum += term;
            term *= LN_2 * index / (1 << POW2_INDEX_BITS) / order;
        }
        table.at[index] = static_cast<uint32_t>(2 * sum + 1) / 2;
    }
    return table;
}

constexpr Pow2Table POW2_TABLE = make_pow2_table();

// 2^power with a mantissa from 2^23 to 2^24, within 2^-22 of itself. The exponent is an integer,
// so a softmax needs no maximum taken off first.
inline Scaled pow2(float power) {
#pragma HLS inline
    constexpr int32_t POINT = 24;
    constexpr int32_t REST_BITS = POINT - POW2_INDEX_BITS;
    constexpr uint32_t LN_2_Q16 = 45426;
    // The power in fixed point, within +-2^24.
    const int32_t shift = EXPONENT_BIAS + FRACTION_BITS - field_of(power);
    const int32_t size = shift < 0 ? 1 << POINT : magnitude_of(power);
    const int32_t mantissa = narrow<POINT + 2>((bits_of(power) & SIGN_BIT) != 0 ? -size : size);
    const int64_t fixed = mantissa * (int64_t{1} << POINT) >> greater(lesser(shift, 63), 0);
    const uint32_t fraction = static_cast<uint32_t>(fixed) & ((1U << POINT) - 1);
    const uint32_t coarse = POW2_TABLE.at[fraction >> REST_BITS];
    // e^x - 1 = x + x^2 / 2 for the rest, in units of 2^-25; x is below 0.003.
    const uint32_t x = (fraction & ((1U << REST_BITS) - 1)) * LN_2_Q16 >> 15;
    const uint32_t growth = x + ((x >> 4) * (x >> 4) >> 18);
    const uint32_t fine = static_cast<uint32_t>(static_cast<uint64_t>(coarse) * growth >> 25);
    return {static_cast<int32_t>((coarse + fine + 2) >> (POW2_TABLE_BITS - FRACTION_BITS)),
            static_cast<int32_t>(fixed >> POINT) - FRACTION_BITS};
}

// A running sum: an integer whose binary point follows the largest term so far.
// It has room for 2^19 terms, and at 250 MHz takes one every second cycle.
struct WideSum {
    static constexpr int32_t GUARD_BITS = 19;
    int64_t total;
    int32_t exponent;

    static WideSum zero() { return {0, NO_EXPONENT}; }

    void add(Scaled term) {
#pragma HLS inline
        merge({static_cast<int64_t>(term.mantissa) * (1 << GUARD_BITS), term.exponent});
    }

    void merge(WideSum other) {
#pragma HLS inline
        const int32_t top = greater(exponent, other.exponent);
        total = (total >> lesser(top - exponent, 63)) +
                (other.total >> lesser(top - other.exponent, 63));
        exponent = top;
    }

    // The sum is total x 2^unit().
    int32_t unit() const { return exponent - GUARD_BITS; }

    float value() const { return to_float(total, unit()); }
};

} // namespace zl
