// Programs, their states and descriptors, from raw beats: HLS allows no cast from one to the other.
#pragma once

#include "hls/sequencer/run.hpp"

namespace zl {

constexpr uint32_t DESCRIPTOR_BEATS = sizeof(ZlDescriptor) / ZL_BEAT_BYTES;

ZlProgram read_program(MemoryPort memory, uint32_t address);
// They follow the program that is at `program_address`.
ZlStates read_states(MemoryPort memory, uint32_t program_address);
ZlDescriptor read_descriptor(MemoryPort memory, uint32_t address);

} // namespace zl
