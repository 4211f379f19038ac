// How gated_output() and the MLP both end, with their last matrix W:
//     out = (W input + bias) * scale;    x += out
// In a model with a post-norm, this stops at W input + bias, and post_norm() in norm.cpp does the
// rest.
#pragma once

#include "hls/sequencer/engine.hpp"
#include "hls/sequencer/parameters.hpp"

namespace zl {

inline void project(const Run &run, const ZlDescriptor &d, State &s, const Parameters &w,
                    Engine &engine, const ZlMatrix &matrix, uint16_t first_bias,
                    const Tensor input) {
#pragma HLS inline
    const float scale = d.post_norm == 0 ? output_scale(d) : 1.0F;
    engine.multiply(matrix, d.width, input);
add_to_residual:
    for (Rows at(run, d.width); at.more(); at.next()) {
#pragma HLS pipeline II=1
#pragma HLS dependence variable=s.x type=inter dependent=false
        const uint16_t i = at.row();
        const uint8_t p = at.position();
        const float out = (engine.read_row(matrix, p) + bias_of(matrix, w, first_bias + i)) * scale;
        s.out[i][p] = out;
        if (d.post_norm == 0) {
            s.x[i][p] += out;
        }
    }
    engine.finish();
}

} // namespace zl
