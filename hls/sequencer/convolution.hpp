// A causal convolution of each channel by itself, over the last `window` positions:
//     out[c] = sum(taps[t][c] * input[t][c])       from the oldest position t to this one
// The earlier inputs are in the state, in DDR. The new state drops the oldest, and gains this one.
//
// The taps of a layer would fill 32 block RAMs, so they are used as they arrive, a row at a time.
#pragma once

#include "hls/sequencer/parameters.hpp"

namespace zl {

// s.y() = conv(s.conv_in()), for position p. `first` is where the inputs start in a state.
inline void convolve(MemoryPort memory, const Run &run, const ZlDescriptor &d, State &s, uint8_t p,
                     uint32_t first) {
#pragma HLS inline
    Inner &earlier = s.up; // one position's inputs, on their way from a state to the next
    Inner &sum = s.y();
    const uint16_t quads = static_cast<uint16_t>(zl_conv_channels(&d) / QUAD);
    const uint8_t taps = static_cast<uint8_t>(d.window);
    uint16_t row = 0; // beats before tap t, and before its inputs
    for (uint8_t t = 0; t < taps; t++, row += quads) {
#pragma HLS pipeline off
        const bool is_own = t == taps - 1;
        if (!is_own) {
            ReadBurst before = read_burst(memory, run.state_before(p) + first + row, quads);
        load_inputs:
            for (uint16_t quad = 0; quad < quads; quad++) {
#pragma HLS pipeline II=1
                const Beat beat = before[quad];
                for (uint32_t j = 0; j < QUAD; j++) {
#pragma HLS unroll
                    earlier[quad * QUAD + j][p] = float_of(get_u32(beat, j));
                }
            }
        }
        // They move down a row. That row has been read, so the two states may be the same.
        if (t != 0) {
            WriteBurst after = write_burst(memory, run.state_after(p) + first + row - quads, quads);
        store_inputs:
            for (uint16_t quad = 0; quad < quads; quad++) {
#pragma HLS pipeline II=1
                Beat beat;
                for (uint32_t j = 0; j < QUAD; j++) {
#pragma HLS unroll
                    const uint16_t c = quad * QUAD + j;
                    set_u32(beat, j, bits_of(is_own ? s.conv_in()[c][p] : earlier[c][p]));
                }
                after[quad] = beat;
            }
        }
        ReadBurst weights = read_burst(memory, run.program.weights + d.positions + row, quads);
    add_tap:
        for (uint16_t quad = 0; quad < quads; quad++) {
#pragma HLS pipeline II=QUAD
#pragma HLS dependence variable=sum type=inter dependent=false
            const Beat beat = weights[quad];
            for (uint32_t j = 0; j < QUAD; j++) {
#pragma HLS unroll
                const uint16_t c = quad * QUAD + j;
                const float input = is_own ? s.conv_in()[c][p] : earlier[c][p];
                sum[c][p] = float_of(get_u32(beat, j)) * input + (t == 0 ? NO_BIAS : sum[c][p]);
            }
        }
    }
}

} // namespace zl
