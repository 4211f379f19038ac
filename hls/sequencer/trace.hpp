// What lets a program start at any kernel and show every tensor: ZlProgram's `input` and `trace`.
#pragma once

#include "hls/sequencer/state.hpp"

namespace zl {

// Sets x, and q, k and v or y, as the kernels before `first` would have left them.
void read_input(MemoryPort memory, const Run &run, const ZlDescriptor &first, State &s);

// Appends the tensors that the descriptor's kernel has left, as ZlOpcode lists them.
void write_trace(MemoryPort memory, Run &run, const ZlDescriptor &d, const State &s);

} // namespace zl
