#include "hls/sequencer/parameters.hpp"

namespace zl {
namespace {

enum Vector : uint8_t {
    BIAS_0, // of each matrix
    BIAS_1,
    BIAS_2,
    NORM_WEIGHT,
    NORM_BIAS,
    POST_NORM,
    Q_NORM,
    K_NORM,
    BALANCE,
    ANGLES,
    SSM_A,
};

constexpr uint8_t LAST_VECTOR = BUILDS_DELTA_NET ? SSM_A : ANGLES;

// Its offset in the weights image. 0 means that the model has none, or that the kernel needs none.
uint32_t offset_of(const ZlDescriptor &d, uint8_t vector) {
#pragma HLS inline
    const bool is_qkv = d.opcode == ZL_OP_QKV_ROPE;
    const bool is_attention = d.opcode == ZL_OP_ATTENTION;
    switch (vector) {
    case NORM_WEIGHT:
        return starts_with_norm(d) ? d.norm_weight : 0;
    case NORM_BIAS:
        return starts_with_norm(d) ? d.norm_bias : 0;
    case POST_NORM:
        return adds_to_residual(d) ? d.post_norm : 0;
    case Q_NORM:
        return is_qkv || normalizes_y(d) ? d.q_norm : 0;
    case K_NORM:
        return is_qkv ? d.k_norm : 0;
    case BALANCE:
        return is_qkv || is_attention ? d.balance : 0;
    case SSM_A: // after the taps
        return is_delta_net(d) ? d.positions + d.window * zl_conv_channels(&d) / QUAD : 0;
    default:
        return matrix_of(d, vector).rows != 0 ? matrix_of(d, vector).bias : 0;
    }
}

uint32_t length_of(const Run &run, const ZlDescriptor &d, uint8_t vector) {
#pragma HLS inline
    switch (vector) {
    case NORM_WEIGHT:
    case NORM_BIAS:
    case POST_NORM:
        return d.width;
    case Q_NORM:
    case K_NORM:
        return d.head_size;
    case BALANCE:
        return zl_query_width(&d) + zl_kv_width(&d);
    case ANGLES:
        return run.end * d.head_size;
    case SSM_A:
        return d.heads;
    default:
        return matrix_of(d, vector).rows;
    }
}

void store(Parameters &to, uint8_t vector, uint32_t i, float value) {
#pragma HLS inline
    if (vector <= BIAS_2) {
        to.bias[i] = value;
    } else if (vector == NORM_WEIGHT) {
        to.norm_weight[i] = value;
    } else if (vector == NORM_BIAS) {
        to.norm_bias[i] = value;
    } else if (vector == BALANCE) {
        to.balance[i] = value;
    } else if (vector == ANGLES) {
        to.angles[i] = value;
    } else if (BUILDS_DELTA_NET && vector == SSM_A) {
        to.ssm_a[i] = value;
    } else {
        to.second_norm[i] = value;
    }
}

} // namespace

void load_parameters(MemoryPort memory, const Run &run, const ZlDescriptor &d, Parameters &to) {
#pragma HLS inline off
    const bool rotates = d.opcode == ZL_OP_QKV_ROPE && has_flag(d, ZL_FLAG_ROPE);
    uint16_t first = 0; // quads of its memory that come before the vector
    for (uint8_t vector = 0; vector <= LAST_VECTOR; vector++) {
#pragma HLS pipeline off
        const uint16_t quads = static_cast<uint16_t>(length_of(run, d, vector) / QUAD);
        // The angles are the pass's, not the model's. A second table of them follows the first.
        const uint32_t table = has_flag(d, ZL_FLAG_SECOND_ROPE) ? quads : 0;
        const uint32_t base = vector == ANGLES ? run.program.rope : run.program.weights;
        const uint32_t offset = vector == ANGLES ? table : offset_of(d, vector);
        if (vector == ANGLES ? rotates : offset != 0) {
            ReadBurst source = read_burst(memory, base + offset, quads);
        load_quads:
            for (uint16_t quad = 0; quad < quads; quad++) {
#pragma HLS pipeline II=1
                const Beat beat = source[quad];
                for (uint32_t j = 0; j < QUAD; j++) {
#pragma HLS unroll
                    store(to, vector, (first + quad) * QUAD + j, float_of(get_u32(beat, j)));
                }
            }
        }
        const uint16_t next = vector + 1 == Q_NORM ? HEAD_NORMS / QUAD : 0;
        first = vector < BIAS_2 || vector == Q_NORM ? first + quads : next;
    }
}

} // namespace zl
