// LFM2's short convolution. For the residual x:             golden: _convolution() in model.py
//     h       = norm(x)                       [width]    norm.cpp has done this
//     conv_in = (W_b h) * (W_x h)             [width]
//     y       = conv(conv_in)                 [width]    over three positions: convolution.hpp
// gated_output.cpp ends the layer:  x += W_out ((W_c h) * y)
#include "hls/sequencer/convolution.hpp"
#include "hls/sequencer/engine.hpp"
#include "hls/sequencer/kernels.hpp"

namespace zl {

void short_conv(MemoryPort memory, Run &run, const ZlDescriptor &d, State &s, const Parameters &w,
                JobStream &job, ActivationStream &activation, ResultStream &result) {
#pragma HLS inline off
    constexpr uint8_t B = 0; // the descriptor's matrices
    constexpr uint8_t X = 1;
    Engine engine(run, s, job, activation, result);
    Inner &conv_in = s.conv_in();

    for (uint8_t m = B; m <= X; m++) {
#pragma HLS pipeline off
        const ZlMatrix matrix = matrix_of(d, m);
        const uint16_t first_bias = m == B ? 0 : d.width;
        engine.multiply(matrix, d.width, s.normed, /*reuse=*/m != B);
    b_times_x:
        for (Rows at(run, d.width); at.more(); at.next()) {
#pragma HLS pipeline II=1
#pragma HLS dependence variable=conv_in type=inter dependent=false
            const uint16_t c = at.row();
            const uint8_t p = at.position();
            const float row =
                engine.read_row(matrix, p) * s.gain[p] + bias_of(matrix, w, first_bias + c);
            conv_in[c][p] = m == B ? row : row * conv_in[c][p];
        }
        engine.finish();
    }

    for (uint8_t position = 0; position < run.end; position++) {
#pragma HLS pipeline off
        const uint8_t p = position % MAX_PASS;
        convolve(memory, run, d, s, p, d.layer * zl_state_beats(&d));
        uint8_t top = 0;
    check_output:
        for (uint16_t quad = 0; quad < d.width / QUAD; quad++) {
#pragma HLS pipeline II=1
            top = greater(top, peak_of(s.y(), quad, p));
        }
        run.expect_finite(top);
    }
}

} // namespace zl
