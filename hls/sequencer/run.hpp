// The program that is running, and what its descriptors say.
#pragma once

#include <hls_stream.h>

#include "hls/common/jobs.hpp"
#include "hls/common/ports.hpp"
#include "hls/sequencer/numeric.hpp"

namespace zl {

using JobStream = hls::stream<ZlJob>;
using ActivationStream = hls::stream<ZlActivation>;
using ResultStream = hls::stream<int64_t>;

constexpr uint32_t MAX_PASS = ZL_MAX_PASS;

// What only some families need. Where a build leaves it out, the compiler drops its circuits.
constexpr bool BUILDS_SHORT_CONV = (ZL_BUILD_OPERATIONS & ZL_WITH_SHORT_CONV) != 0;
constexpr bool BUILDS_DELTA_NET = (ZL_BUILD_OPERATIONS & ZL_WITH_DELTA_NET) != 0;
constexpr bool BUILDS_SOFT_CAP = (ZL_BUILD_OPERATIONS & ZL_WITH_SOFT_CAP) != 0;
constexpr bool BUILDS_STATES = BUILDS_SHORT_CONV || BUILDS_DELTA_NET;

template <typename T> T pick(uint8_t index, T first, T second, T third) {
#pragma HLS inline
    return index == 0 ? first : (index == 1 ? second : third);
}

struct Run {
    ZlProgram program;
    ZlStates states;  // zeros, until a descriptor has a state
    uint32_t traced;  // beats of each position's trace that are taken
    uint16_t fetches; // queued so far
    uint16_t jobs;    // started so far
    uint8_t first;    // the positions of the pass that this descriptor works on
    uint8_t end;
    uint8_t status; // the first error; a kernel still finishes its jobs

    void fail(uint32_t error) { status = status != ZL_OK ? status : static_cast<uint8_t>(error); }

    void expect_finite(int32_t peak) { fail(peak == NOT_FINITE_FIELD ? ZL_NOT_FINITE : ZL_OK); }

    uint8_t positions() const { return end - first; }

    // The address of the state that position p reads, and of the one that it writes.
    uint32_t state_before(uint8_t p) const { return state(p); }
    uint32_t state_after(uint8_t p) const { return state(p + 1); }

    // Without an index, which would turn these registers into a RAM.
    uint32_t state(uint8_t n) const {
#pragma HLS inline
        const uint32_t late =
            pick<uint32_t>(n - 2, states.after[1], states.after[2], states.after[3]);
        return states.address + pick(n, states.before, states.after[0], late);
    }
};

inline bool has_flag(const ZlDescriptor &d, ZlFlag flag) {
#pragma HLS inline
    return (d.flags & flag) != 0;
}

inline bool is_short_conv(const ZlDescriptor &d) {
#pragma HLS inline
    return BUILDS_SHORT_CONV && d.opcode == ZL_OP_SHORT_CONV;
}

inline bool is_delta_net(const ZlDescriptor &d) {
#pragma HLS inline
    return BUILDS_DELTA_NET && d.opcode == ZL_OP_DELTA_NET;
}

inline bool is_gated_output(const ZlDescriptor &d) {
#pragma HLS inline
    return BUILDS_STATES && d.opcode == ZL_OP_GATED_OUTPUT;
}

inline bool has_state(const ZlDescriptor &d) {
#pragma HLS inline
    return is_short_conv(d) || is_delta_net(d);
}

inline bool has_output_gate(const ZlDescriptor &d) {
#pragma HLS inline
    return BUILDS_STATES && zl_has_output_gate(&d);
}

// Whether this ends a DeltaNet layer.
inline bool normalizes_y(const ZlDescriptor &d) {
#pragma HLS inline
    return BUILDS_DELTA_NET && is_gated_output(d) && d.q_norm != 0;
}

inline bool has_soft_cap(const ZlDescriptor &d) {
#pragma HLS inline
    return BUILDS_SOFT_CAP && !is_zero(d.soft_cap);
}

inline bool starts_with_norm(const ZlDescriptor &d) {
#pragma HLS inline
    const bool starts_head = d.opcode == ZL_OP_LM_HEAD && !has_flag(d, ZL_FLAG_CONTINUE);
    return d.opcode == ZL_OP_QKV_ROPE || d.opcode == ZL_OP_MLP || starts_head || has_state(d) ||
           has_output_gate(d);
}

// Whether gated_output() is its kernel, or the second half of it.
inline bool ends_with_output(const ZlDescriptor &d) {
#pragma HLS inline
    return d.opcode == ZL_OP_ATTENTION || is_gated_output(d);
}

inline bool adds_to_residual(const ZlDescriptor &d) {
#pragma HLS inline
    return ends_with_output(d) || d.opcode == ZL_OP_MLP;
}

// In a descriptor, a scale of 0 stands for 1.
inline float output_scale(const ZlDescriptor &d) {
#pragma HLS inline
    return is_zero(d.output_scale) ? 1.0F : d.output_scale;
}

// d.matrix[m]. That index would turn the descriptors' registers into a RAM.
inline ZlMatrix matrix_of(const ZlDescriptor &d, uint8_t m) {
#pragma HLS inline
    const ZlMatrix a = d.matrix[0];
    const ZlMatrix b = d.matrix[1];
    const ZlMatrix c = d.matrix[2];
    return {pick(m, a.offset, b.offset, c.offset), pick(m, a.rows, b.rows, c.rows),
            pick(m, a.bias, b.bias, c.bias),       pick(m, a.columns, b.columns, c.columns),
            pick(m, a.type, b.type, c.type),       pick(m, a.top_scale, b.top_scale, c.top_scale)};
}

} // namespace zl
