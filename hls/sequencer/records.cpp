#include "hls/sequencer/records.hpp"

#include <stddef.h>

namespace zl {
namespace {

template <uint32_t BEATS>
void read_record(MemoryPort memory, uint32_t address, Beat (&beats)[BEATS]) {
#pragma HLS inline
    ReadBurst source = read_burst(memory, address, BEATS);
read_record_beats:
    for (uint32_t i = 0; i < BEATS; i++) {
#pragma HLS pipeline II=1
        beats[i] = source[i];
    }
}

// The bits from byte `offset` to the end of its 32-bit word. It is only wiring.
uint32_t bits_at(const Beat beats[], uint32_t offset) {
#pragma HLS inline
    return get_u32(beats[offset / ZL_BEAT_BYTES], offset % ZL_BEAT_BYTES / 4) >> offset % 4 * 8;
}

template <typename T> void assign(T &field, uint32_t bits) { field = static_cast<T>(bits); }

void assign(float &field, uint32_t bits) { field = float_of(bits); }

#define UNPACK(Type, record, field) assign((record).field, bits_at(beats, offsetof(Type, field)))

ZlMatrix unpack_matrix(const Beat &beat) {
#pragma HLS inline
    static_assert(sizeof(ZlMatrix) == ZL_BEAT_BYTES, "a matrix is one beat of a descriptor");
    const Beat beats[] = {beat};
    ZlMatrix matrix;
    UNPACK(ZlMatrix, matrix, offset);
    UNPACK(ZlMatrix, matrix, rows);
    UNPACK(ZlMatrix, matrix, bias);
    UNPACK(ZlMatrix, matrix, columns);
    UNPACK(ZlMatrix, matrix, type);
    UNPACK(ZlMatrix, matrix, top_scale);
    return matrix;
}

} // namespace

ZlProgram read_program(MemoryPort memory, uint32_t address) {
    Beat beats[sizeof(ZlProgram) / ZL_BEAT_BYTES];
#pragma HLS array_partition variable=beats type=complete
    read_record(memory, address, beats);
    ZlProgram program = {};
    UNPACK(ZlProgram, program, version);
    UNPACK(ZlProgram, program, descriptors);
    UNPACK(ZlProgram, program, descriptor_count);
    UNPACK(ZlProgram, program, outcome);
    UNPACK(ZlProgram, program, token);
    UNPACK(ZlProgram, program, position);
    UNPACK(ZlProgram, program, top_k);
    UNPACK(ZlProgram, program, token_count);
    UNPACK(ZlProgram, program, weights);
    UNPACK(ZlProgram, program, weights_beats);
    UNPACK(ZlProgram, program, cache);
    UNPACK(ZlProgram, program, cache_stride);
    UNPACK(ZlProgram, program, context);
    UNPACK(ZlProgram, program, rope);
    UNPACK(ZlProgram, program, input);
    UNPACK(ZlProgram, program, logits);
    UNPACK(ZlProgram, program, trace);
    UNPACK(ZlProgram, program, trace_beats);
    UNPACK(ZlProgram, program, more_tokens);
    UNPACK(ZlProgram, program, more_positions);
    UNPACK(ZlProgram, program, headless);
    return program;
}

ZlStates read_states(MemoryPort memory, uint32_t program_address) {
    static_assert(ZL_MAX_PASS == 4, "each position's state is named below");
    Beat beats[sizeof(ZlStates) / ZL_BEAT_BYTES];
#pragma HLS array_partition variable=beats type=complete
    read_record(memory, program_address + sizeof(ZlProgram) / ZL_BEAT_BYTES, beats);
    ZlStates states = {};
    UNPACK(ZlStates, states, address);
    UNPACK(ZlStates, states, beats);
    UNPACK(ZlStates, states, before);
    UNPACK(ZlStates, states, reserved);
    UNPACK(ZlStates, states, after[0]);
    UNPACK(ZlStates, states, after[1]);
    UNPACK(ZlStates, states, after[2]);
    UNPACK(ZlStates, states, after[3]);
    return states;
}

ZlDescriptor read_descriptor(MemoryPort memory, uint32_t address) {
    Beat beats[DESCRIPTOR_BEATS];
#pragma HLS array_partition variable=beats type=complete
    read_record(memory, address, beats);
    ZlDescriptor descriptor = {};
    UNPACK(ZlDescriptor, descriptor, opcode);
    UNPACK(ZlDescriptor, descriptor, flags);
    UNPACK(ZlDescriptor, descriptor, width);
    UNPACK(ZlDescriptor, descriptor, layer);
    UNPACK(ZlDescriptor, descriptor, heads);
    UNPACK(ZlDescriptor, descriptor, kv_heads);
    UNPACK(ZlDescriptor, descriptor, head_size);
    UNPACK(ZlDescriptor, descriptor, window);
    UNPACK(ZlDescriptor, descriptor, epsilon);
    UNPACK(ZlDescriptor, descriptor, norm_weight);
    UNPACK(ZlDescriptor, descriptor, norm_bias);
    UNPACK(ZlDescriptor, descriptor, port_stride);
    UNPACK(ZlDescriptor, descriptor, q_norm);
    UNPACK(ZlDescriptor, descriptor, k_norm);
    UNPACK(ZlDescriptor, descriptor, first_row);
    UNPACK(ZlDescriptor, descriptor, row_count);
    UNPACK(ZlDescriptor, descriptor, positions);
    UNPACK(ZlDescriptor, descriptor, position_count);
    UNPACK(ZlDescriptor, descriptor, balance);
    UNPACK(ZlDescriptor, descriptor, post_norm);
    UNPACK(ZlDescriptor, descriptor, output_scale);
    UNPACK(ZlDescriptor, descriptor, score_scale);
    UNPACK(ZlDescriptor, descriptor, soft_cap);
    UNPACK(ZlDescriptor, descriptor, reserved[0]);
    for (uint32_t m = 0; m < ZL_DESCRIPTOR_MATRICES; m++) {
#pragma HLS unroll
        descriptor.matrix[m] =
            unpack_matrix(beats[offsetof(ZlDescriptor, matrix) / ZL_BEAT_BYTES + m]);
    }
    return descriptor;
}

} // namespace zl
