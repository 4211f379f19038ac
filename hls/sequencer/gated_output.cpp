// How attention, a short convolution and DeltaNet all end. Each has left a vector y on the chip.
//     h       = norm(x)                       [width]    norm.cpp has done this, if there is a gate
//     context = y                             attention, in most models
//             = sigmoid(W_gate h) * y         Qwen3.5's attention
//             = (W_gate h) * y                LFM2's short convolution
//             = silu(W_gate h) * rms_norm(y)  DeltaNet, with a norm for each head
//     x      += W_out context                 [width]    project.hpp
#include "hls/sequencer/kernels.hpp"
#include "hls/sequencer/logistic.hpp"
#include "hls/sequencer/norm.hpp"
#include "hls/sequencer/project.hpp"

namespace zl {

void gated_output(Run &run, const ZlDescriptor &d, State &s, const Parameters &w, JobStream &job,
                  ActivationStream &activation, ResultStream &result) {
#pragma HLS inline off
    constexpr uint8_t OUT = 0; // the descriptor's matrices
    constexpr uint8_t GATE = 1;
    Engine engine(run, s, job, activation, result);
    Inner &context = s.y(); // made of y, in place
    const bool after_attention = BUILDS_DELTA_NET && d.opcode == ZL_OP_ATTENTION;
    const bool after_delta_net = normalizes_y(d);

    for (uint8_t head = 0; after_delta_net && head < d.heads; head++) {
#pragma HLS pipeline off
        normalize_head(run, d, w, context, head, HEAD_NORMS);
    }

    if (has_output_gate(d)) {
        const ZlMatrix matrix = d.matrix[GATE];
        const uint16_t rows = static_cast<uint16_t>(matrix.rows);
        engine.multiply(matrix, rows, s.normed);
    gate_rows:
        for (Rows at(run, rows); at.more(); at.next()) {
#pragma HLS pipeline II=1
#pragma HLS dependence variable=context type=inter dependent=false
            const uint16_t i = at.row();
            const uint8_t p = at.position();
            const float gate =
                engine.read_row(matrix, p) * s.gain[p] + bias_of(matrix, w, d.width + i);
            s.gate[i][p] = gate; // only for the trace
            // Sigmoid or SiLU. Written with one call, since each call would be a circuit.
            const float activated = times_sigmoid(after_attention ? 1.0F : gate, gate);
            context[i][p] *= after_attention || after_delta_net ? activated : gate;
        }
        engine.finish();
    }

    project(run, d, s, w, engine, d.matrix[OUT], 0, context);
}

} // namespace zl
