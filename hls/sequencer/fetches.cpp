#include "hls/sequencer/fetches.hpp"

namespace zl {
namespace {

void queue(Run &run, const ZlFetch &command, State &s, hls::stream<ZlFetch> &fetch) {
#pragma HLS inline
    s.fetch_words[run.fetches++ % ZL_FETCH_FIFO_DEPTH] = command.words;
    fetch.write(command);
}

// Earlier positions only: their writes were answered before their own programs ended.
void queue_cache(Run &run, const ZlDescriptor &d, State &s, hls::stream<ZlFetch> &fetch) {
#pragma HLS inline
    const ZlProgram &program = run.program;
    const uint32_t skipped = zl_cache_words(d.head_size, first_streamed(program, d));
    const uint32_t words = zl_cache_words(d.head_size, program.position % ZL_MAX_CONTEXT) - skipped;
    for (Round round(program, d); round.kv_head < d.kv_heads; round.advance()) {
#pragma HLS pipeline off
        const uint32_t first = program.cache + zl_cache_head(&program, &d, round.kv_head) + skipped;
        for (uint8_t n = 0; n < ROUND_JOBS; n++) {
#pragma HLS pipeline off
            queue(run, {first, program.cache_stride, n == 0 ? words : 0, 0}, s, fetch);
        }
    }
}

} // namespace

void queue_fetches(Run &run, const ZlDescriptor &d, State &s, hls::stream<ZlFetch> &fetch) {
#pragma HLS inline
    if (d.opcode == ZL_OP_ATTENTION) {
        queue_cache(run, d, s, fetch);
    }
    for (uint8_t n = 0; n < ZL_DESCRIPTOR_MATRICES; n++) {
#pragma HLS pipeline off
        const uint8_t m = has_output_gate(d) && n < 2 ? 1 - n : n; // a gate is needed first
        const ZlMatrix matrix = matrix_of(d, m);
        if (matrix.rows != 0 && d.opcode != ZL_OP_EMBED) {
            const RowRange rows = streamed_rows(d, m);
            const uint32_t first = matrix.offset + zl_matrix_words(&matrix, rows.first);
            const uint32_t words = zl_matrix_words(&matrix, rows.count);
            queue(run, {run.program.weights + first, d.port_stride, words, 0}, s, fetch);
        }
    }
}

void discard_fetches(Run &run, Engine &engine) {
#pragma HLS inline
    while (run.jobs != run.fetches) {
#pragma HLS pipeline off
        ZlJob command = {};
        command.kind = ZL_JOB_DISCARD;
        engine.start(command);
        engine.finish();
    }
}

} // namespace zl
