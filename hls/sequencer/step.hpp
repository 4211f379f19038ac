// One descriptor, from start to end. In a transformer's terms:  x += kernel(norm(x)).
#pragma once

#include "hls/sequencer/heads.hpp"
#include "hls/sequencer/kernels.hpp"
#include "hls/sequencer/trace.hpp"

namespace zl {

constexpr uint32_t ALL_KERNELS = 0;

// ONLY is an opcode in a top that has just that kernel. `n` counts the program's descriptors.
template <uint32_t ONLY>
void run_step(MemoryPort memory, Run &run, const ZlDescriptor &d, uint16_t n, State &s,
              JobStream &job, ActivationStream &activation, ResultStream &result) {
#pragma HLS inline
    constexpr bool HAS_EMBED = ONLY == ALL_KERNELS || ONLY == ZL_OP_EMBED;
    constexpr bool HAS_QKV_ROPE = ONLY == ALL_KERNELS || ONLY == ZL_OP_QKV_ROPE;
    constexpr bool HAS_ATTENTION = ONLY == ALL_KERNELS || ONLY == ZL_OP_ATTENTION;
    constexpr bool HAS_SHORT_CONV = ONLY == ALL_KERNELS || ONLY == ZL_OP_SHORT_CONV;
    constexpr bool HAS_DELTA_NET = ONLY == ALL_KERNELS || ONLY == ZL_OP_DELTA_NET;
    constexpr bool HAS_OUTPUT = HAS_ATTENTION || ONLY == ZL_OP_GATED_OUTPUT;
    constexpr bool HAS_MLP = ONLY == ALL_KERNELS || ONLY == ZL_OP_MLP;
    constexpr bool HAS_HEAD = ONLY == ALL_KERNELS || ONLY == ZL_OP_LM_HEAD;
    // Attention takes a norm only for its gate.
    constexpr bool HAS_NORM = ONLY != ZL_OP_EMBED && (ONLY != ZL_OP_ATTENTION || BUILDS_DELTA_NET);
    Parameters &w = on_chip_parameters();

    run.first = d.opcode == ZL_OP_LM_HEAD ? run.program.headless % MAX_PASS : 0;
    load_parameters(memory, run, d, w);
    if (n == 0 && run.program.input != 0) {
        read_input(memory, run, d, s);
        if (HAS_ATTENTION && d.opcode == ZL_OP_ATTENTION) {
            scale_heads(run, d, s, w);
        }
    }

    if (HAS_NORM && starts_with_norm(d)) {
        normalize(run, d, s, w);
    }
    if (HAS_EMBED && d.opcode == ZL_OP_EMBED) {
        embed(memory, run, d, s);
    } else if (HAS_QKV_ROPE && d.opcode == ZL_OP_QKV_ROPE) {
        qkv_rope(memory, run, d, s, w, job, activation, result);
    } else if (HAS_ATTENTION && d.opcode == ZL_OP_ATTENTION) {
        attention(run, d, s, job, activation, result);
    } else if (HAS_SHORT_CONV && is_short_conv(d)) {
        short_conv(memory, run, d, s, w, job, activation, result);
    } else if (HAS_DELTA_NET && is_delta_net(d)) {
        delta_net(memory, run, d, s, w, job, activation, result);
    } else if (HAS_MLP && d.opcode == ZL_OP_MLP) {
        mlp(run, d, s, w, job, activation, result);
    } else if (HAS_HEAD && d.opcode == ZL_OP_LM_HEAD) {
        const bool is_last_page = n + 1U == run.program.descriptor_count;
        lm_head_topk(memory, run, d, is_last_page, s, job, activation, result);
    }
    if (HAS_OUTPUT && ends_with_output(d)) {
        gated_output(run, d, s, w, job, activation, result);
    }
    if ((HAS_OUTPUT || HAS_MLP) && adds_to_residual(d) && d.post_norm != 0) {
        post_norm(run, d, s, w);
    }

    // A token that is out of range leaves no tensor behind.
    if (run.program.trace != 0 && run.status != ZL_BAD_POSITION) {
        write_trace(memory, run, d, s);
    }
}

} // namespace zl
