// RMS norm, of n values x with weights w:                           golden: _norm() in model.py
//     rms = sqrt(sum(x * x) / n + epsilon);    norm(x) = x * w / rms
// LayerNorm first takes the mean off x, and may add a bias at the end.
#pragma once

#include "hls/sequencer/long_sum.hpp"
#include "hls/sequencer/parameters.hpp"

namespace zl {

static_assert(MAX_WIDTH <= 4096, "a FloatSum has room for no more");

// 1 / n for every length that a vector or a head can have: a ROM in place of a divider.
constexpr uint32_t LENGTH_STEP = 8;
constexpr uint32_t LONGEST = greater<uint32_t>(MAX_WIDTH, ZL_BUILD_HEAD_SIZE);

struct Reciprocals {
    float at[LONGEST / LENGTH_STEP + 1];
};

constexpr Reciprocals make_reciprocals() {
    Reciprocals table{};
    for (uint32_t n = LENGTH_STEP; n <= LONGEST; n += LENGTH_STEP) {
        table.at[n / LENGTH_STEP] = 1.0F / static_cast<float>(n);
    }
    return table;
}

constexpr Reciprocals RECIPROCALS = make_reciprocals();

// Some values of one position, and where their weights start.
struct Span {
    uint16_t first;
    uint16_t count;
    uint8_t position;
    uint16_t first_weight;
};

// The first half of a norm: writes x * w, and returns the rms.
inline float weigh_and_measure(Run &run, const Tensor x, Span span, const float w[], float epsilon,
                               bool subtracts_mean, Tensor weighted) {
#pragma HLS inline
    FloatSum sum;
#pragma HLS disaggregate variable=sum
#pragma HLS bind_storage variable=sum.total type=ram_s2p impl=lutram
#pragma HLS bind_storage variable=sum.field type=ram_s2p impl=lutram
    const uint8_t p = span.position % MAX_PASS;
    float mean = 0.0F;
    // LayerNorm goes round twice: for the mean of x, then for the mean of the squares.
    for (uint8_t moment = subtracts_mean ? 1 : 2; moment <= 2; moment++) {
#pragma HLS pipeline off
    sum_squares:
        for (uint16_t i = 0; i < span.count; i++) {
#pragma HLS pipeline II=1
#pragma HLS dependence variable=sum.total type=inter direction=RAW distance=PARTIAL_SUMS dependent=true
#pragma HLS dependence variable=sum.field type=inter direction=RAW distance=PARTIAL_SUMS dependent=true
#pragma HLS dependence variable=weighted type=inter dependent=false
            const float own = x[span.first + i][p];
            const float value = subtracts_mean ? own - mean : own;
            sum.add(i, moment == 1 ? value : absolute(value * value));
            weighted[span.first + i][p] = value * w[span.first_weight + i];
        }
        mean = sum.value() * RECIPROCALS.at[span.count / LENGTH_STEP];
    }
    const float power = mean + epsilon;
    run.expect_finite(field_of(power));
    return square_root(power);
}

// The RMS norm of one head of x by itself, in place, at each position.
inline void normalize_head(Run &run, const ZlDescriptor &d, const Parameters &w, Tensor x,
                           uint8_t head, uint16_t first_weight) {
#pragma HLS inline
    const uint16_t first = head * d.head_size;
    for (uint8_t p = 0; p < run.end; p++) {
#pragma HLS pipeline off
        const Span span = {first, d.head_size, p, first_weight};
        const float rms = weigh_and_measure(run, x, span, w.second_norm, d.epsilon, false, x);
        const float gain = divide(1.0F, rms);
    scale_head:
        for (uint16_t i = 0; i < d.head_size; i++) {
#pragma HLS pipeline II=1
#pragma HLS dependence variable=x type=inter dependent=false
            x[first + i][p % MAX_PASS] *= gain;
        }
    }
}

} // namespace zl
