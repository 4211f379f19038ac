// The tensors on the chip. A pass has up to four positions, so each tensor has four columns:
// x[i][p] is value i of position p. A memory gives a quad, four neighbouring values, in a cycle.
#pragma once

#include "hls/sequencer/run.hpp"

namespace zl {

using Tensor = float[][MAX_PASS];

// The head ranks its logits this many rows at a time, while the engine goes on.
constexpr uint32_t SLICE_ROWS = 256;
static_assert(ZL_RESULT_FIFO_DEPTH >= MAX_PASS * SLICE_ROWS, "the engine must not wait");

constexpr uint32_t MAX_WIDTH = ZL_BUILD_WIDTH;
constexpr uint32_t MAX_QKV = 3 * ZL_BUILD_QUERY_WIDTH;
// DeltaNet's q, k and v, and two more values for each head.
constexpr uint32_t MAX_DELTA_ROWS =
    BUILDS_DELTA_NET ? lesser<uint32_t>(MAX_QKV, ZL_MAX_CONV_CHANNELS) + 2 * ZL_MAX_HEADS : 0;
constexpr uint32_t MAX_INNER = greater<uint32_t>(ZL_BUILD_HIDDEN, greater(MAX_QKV, MAX_DELTA_ROWS));
constexpr uint32_t MAX_QKV_HEADS = ZL_MAX_HEADS + 2 * ZL_MAX_KV_HEADS;

using Inner = float[MAX_INNER][MAX_PASS];

struct State {
    float x[MAX_WIDTH][MAX_PASS];                        // the residual
    float normed[MAX_WIDTH][MAX_PASS];                   // norm(x), but for its gain: see norm.cpp
    float out[greater(MAX_WIDTH, SLICE_ROWS)][MAX_PASS]; // what x gains, or a slice of logits
    Inner gate;
    Inner up;
    Inner mid;

    // Attention's tensors borrow the MLP's memories. These three hold q's heads, k's and v's.
    Inner &qkv() { return gate; }   // from the matrices
    Inner &rotated() { return up; } // after RoPE
    Inner &heads() { return mid; }  // ready to be quantized

    // So do those of a layer with a state.
    Inner &conv_in() { return gate; } // then in DeltaNet the rows of W_alpha and W_beta
    Inner &conv_out() { return up; }  // DeltaNet's q, k and v; then its beta and decay

    // What either kind of layer leaves for gated_output(). A head's y takes the place of its q.
    Inner &y() { return mid; }

    float gain[MAX_PASS];   // what a matrix on `normed` has its rows multiplied by
    float rms[MAX_PASS];    // what the trace has to divide `normed` by
    int16_t unit[MAX_PASS]; // the engine's input is in units of 2^unit
    // A peak is the largest exponent field among some floats, and sets their scale as integers.
    uint8_t block_peak[greater(MAX_WIDTH, MAX_INNER) / ZL_BLOCK];
    uint8_t head_peak[MAX_QKV_HEADS][MAX_PASS];

    uint32_t fetch_words[ZL_FETCH_FIFO_DEPTH]; // of each fetch that has no job yet
};

constexpr uint16_t HEAD_NORMS = MAX_WIDTH; // where the heads' weights start in `second_norm`
constexpr uint32_t MAX_BIASES =
    greater(greater(2 * ZL_BUILD_HIDDEN, ZL_BUILD_QUERY_WIDTH) + MAX_WIDTH, MAX_INNER);

// The small vectors of the descriptor that is running.
struct Parameters {
    float norm_weight[MAX_WIDTH];
    float norm_bias[MAX_WIDTH];
    // The weights of a post-norm; then those of q's heads, or of y's; then those of k's.
    float second_norm[HEAD_NORMS + 2 * ZL_BUILD_HEAD_SIZE];
    float bias[MAX_BIASES];                      // each matrix's in turn
    float angles[MAX_PASS * ZL_BUILD_HEAD_SIZE]; // RoPE's, for each position
    float balance[2 * ZL_BUILD_QUERY_WIDTH];
    float ssm_a[ZL_MAX_HEADS]; // how fast each head of DeltaNet forgets
};

inline State &on_chip_state() {
#pragma HLS inline
    static State s;
#pragma HLS disaggregate variable=s
#pragma HLS array_partition variable=s.x type=cyclic factor=QUAD dim=1
#pragma HLS array_partition variable=s.normed type=cyclic factor=QUAD dim=1
#pragma HLS array_partition variable=s.out type=cyclic factor=QUAD dim=1
#pragma HLS array_partition variable=s.gate type=cyclic factor=QUAD dim=1
#pragma HLS array_partition variable=s.up type=cyclic factor=QUAD dim=1
#pragma HLS array_partition variable=s.mid type=cyclic factor=QUAD dim=1
#pragma HLS bind_storage variable=s.x type=ram_s2p impl=bram
#pragma HLS bind_storage variable=s.normed type=ram_s2p impl=bram
#pragma HLS bind_storage variable=s.out type=ram_s2p impl=bram
#pragma HLS bind_storage variable=s.block_peak type=ram_s2p impl=bram
#pragma HLS bind_storage variable=s.head_peak type=ram_s2p impl=bram
#pragma HLS bind_storage variable=s.fetch_words type=ram_s2p impl=bram
#if ZL_USE_URAM
    // These are several UltraRAMs deep, and the cascade needs its registers.
#pragma HLS bind_storage variable=s.gate type=ram_s2p impl=uram latency=3
#pragma HLS bind_storage variable=s.up type=ram_s2p impl=uram latency=3
#pragma HLS bind_storage variable=s.mid type=ram_s2p impl=uram latency=3
#else
#pragma HLS bind_storage variable=s.gate type=ram_s2p impl=bram latency=2
#pragma HLS bind_storage variable=s.up type=ram_s2p impl=bram latency=2
#pragma HLS bind_storage variable=s.mid type=ram_s2p impl=bram latency=2
#endif
    return s;
}

inline Parameters &on_chip_parameters() {
#pragma HLS inline
    static Parameters w;
#pragma HLS disaggregate variable=w
#pragma HLS array_partition variable=w.norm_weight type=cyclic factor=QUAD
#pragma HLS array_partition variable=w.norm_bias type=cyclic factor=QUAD
#pragma HLS array_partition variable=w.second_norm type=cyclic factor=QUAD
#pragma HLS array_partition variable=w.bias type=cyclic factor=QUAD
#pragma HLS array_partition variable=w.angles type=cyclic factor=QUAD
#pragma HLS array_partition variable=w.balance type=cyclic factor=QUAD
#pragma HLS array_partition variable=w.ssm_a type=cyclic factor=QUAD
#pragma HLS bind_storage variable=w.ssm_a type=ram_s2p impl=lutram
#pragma HLS bind_storage variable=w.norm_weight type=ram_s2p impl=bram
#pragma HLS bind_storage variable=w.norm_bias type=ram_s2p impl=bram
#pragma HLS bind_storage variable=w.second_norm type=ram_s2p impl=bram
#pragma HLS bind_storage variable=w.angles type=ram_s2p impl=bram
#pragma HLS bind_storage variable=w.balance type=ram_s2p impl=bram
#if ZL_USE_URAM
#pragma HLS bind_storage variable=w.bias type=ram_s2p impl=uram latency=3
#else
#pragma HLS bind_storage variable=w.bias type=ram_s2p impl=bram latency=2
#endif
    return w;
}

} // namespace zl
