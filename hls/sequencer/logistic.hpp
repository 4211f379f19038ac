// The S-shaped functions. Each is a / (1 + 2^b): one power of two, and one divider.
#pragma once

#include "hls/sequencer/numeric.hpp"

namespace zl {

inline float two_to(float power) {
#pragma HLS inline
    return join_float(pow2(power));
}

inline float logistic(float height, float power) {
#pragma HLS inline
    return height / (1.0F + two_to(power));
}

// a / (1 + e^-x). With a = 1 that is sigmoid(x), and with a = x it is silu(x).
inline float times_sigmoid(float a, float x) {
#pragma HLS inline
    return logistic(a, x * -LOG2_E);
}

} // namespace zl
