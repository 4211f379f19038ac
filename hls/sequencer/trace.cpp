#include "hls/sequencer/trace.hpp"

#include "hls/sequencer/scalars.hpp"

namespace zl {
namespace {

// The State's memories, in the order in which every kernel's tensors are traced.
enum Memory : uint8_t {
    NORMED,
    GATE, // or qkv, or conv_in
    UP,   // or rotated, or conv_out
    MID,  // or y
    OUT,
    X,
    MEMORIES,
};

// How many values of a memory the descriptor traces.
uint32_t traced_values(const ZlDescriptor &d, uint8_t memory) {
#pragma HLS inline
    const bool is_qkv = d.opcode == ZL_OP_QKV_ROPE;
    const bool is_mlp = d.opcode == ZL_OP_MLP;
    const uint32_t inner = is_mlp ? d.matrix[2].columns : 0;
    const uint32_t rotated = zl_query_width(&d) + zl_kv_width(&d);
    switch (memory) {
    case NORMED: // a gate takes its layer's norm again, which has been traced
        return starts_with_norm(d) && !has_output_gate(d) ? d.width : 0;
    case GATE:
        if (has_state(d) || has_output_gate(d)) {
            return has_state(d) ? zl_conv_channels(&d) : d.matrix[1].rows;
        }
        if (is_qkv) {
            return rotated + zl_kv_width(&d);
        }
        return has_flag(d, ZL_FLAG_GATED) ? inner : 0;
    case UP:
        if (is_delta_net(d)) {
            return zl_conv_channels(&d) + 2 * d.heads;
        }
        return is_qkv ? rotated : inner;
    case MID:
        if (has_state(d)) {
            return zl_mixed_width(&d);
        }
        return ends_with_output(d) ? d.matrix[0].columns : inner;
    case OUT:
        return adds_to_residual(d) ? d.width : 0;
    default:
        return adds_to_residual(d) || d.opcode == ZL_OP_EMBED ? d.width : 0;
    }
}

float traced_value(const State &s, uint8_t memory, uint32_t i, uint8_t p) {
#pragma HLS inline
    switch (memory) {
    case NORMED:
        return s.normed[i][p];
    case GATE:
        return s.gate[i][p];
    case UP:
        return s.up[i][p];
    case MID:
        return s.mid[i][p];
    case OUT:
        return s.out[i][p];
    default:
        return s.x[i][p];
    }
}

} // namespace

void read_input(MemoryPort memory, const Run &run, const ZlDescriptor &first, State &s) {
#pragma HLS inline off
    const uint16_t x_quads = first.width / QUAD;
    const uint16_t quads = static_cast<uint16_t>(zl_input_beats(&first));
    for (uint8_t position = 0; position < run.end; position++) {
#pragma HLS pipeline off
        const uint8_t p = position % MAX_PASS;
        ReadBurst source = read_burst(memory, run.program.input + p * quads, quads);
    input_quads:
        for (uint16_t quad = 0; quad < quads; quad++) {
#pragma HLS pipeline II=1
            const Beat beat = source[quad];
            for (uint32_t j = 0; j < QUAD; j++) {
#pragma HLS unroll
                if (quad < x_quads) {
                    s.x[quad * QUAD + j][p] = float_of(get_u32(beat, j));
                } else if (is_gated_output(first)) {
                    s.y()[(quad - x_quads) * QUAD + j][p] = float_of(get_u32(beat, j));
                } else {
                    s.rotated()[(quad - x_quads) * QUAD + j][p] = float_of(get_u32(beat, j));
                }
            }
        }
    }
}

void write_trace(MemoryPort memory, Run &run, const ZlDescriptor &d, const State &s) {
#pragma HLS inline off
    const ZlProgram &program = run.program;
    for (uint8_t from = 0; from < MEMORIES; from++) {
#pragma HLS pipeline off
        const uint16_t quads = static_cast<uint16_t>(traced_values(d, from) / QUAD);
        for (uint8_t position = run.first; quads != 0 && position < run.end; position++) {
#pragma HLS pipeline off
            const uint8_t p = position % MAX_PASS;
            const float gain = divide(1.0F, from == NORMED ? s.rms[p] : 1.0F);
            WriteBurst sink =
                write_burst(memory, program.trace + p * program.trace_beats + run.traced, quads);
        trace_quads:
            for (uint16_t quad = 0; quad < quads; quad++) {
#pragma HLS pipeline II=1
                Beat beat;
                for (uint32_t j = 0; j < QUAD; j++) {
#pragma HLS unroll
                    set_u32(beat, j, bits_of(traced_value(s, from, quad * QUAD + j, p) * gain));
                }
                sink[quad] = beat;
            }
        }
        run.traced += quads;
    }
}

} // namespace zl
