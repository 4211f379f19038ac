#include "hls/sequencer/sequencer.hpp"

#include "hls/sequencer/fetches.hpp"
#include "hls/sequencer/flush_to_zero.hpp"
#include "hls/sequencer/records.hpp"
#include "hls/sequencer/step.hpp"
#include "layout/program_check.h"

// The build passes the hash of these sources, by which a host knows a stale bitstream.
#ifndef ZL_KERNEL_SOURCES_HASH
#define ZL_KERNEL_SOURCES_HASH 0
#endif

namespace zl {
namespace {

constexpr uint32_t TYPES = ((1U << ZL_BLOCK_TYPES) - 1) | ZL_BUILD_OPERATIONS
                                                              << ZL_OPERATIONS_SHIFT;
constexpr uint32_t FEATURES = ZL_MAX_PASS | ZL_BANKS << 4 | ZL_ALL_FLAGS << 8 | TYPES << 16;
constexpr uint32_t LIMITS = ZL_BUILD_WIDTH / ZL_BLOCK << ZL_LIMIT_WIDTH |
                            ZL_BUILD_QUERY_WIDTH / ZL_BLOCK << ZL_LIMIT_QUERY_WIDTH |
                            zl_row_words(ZL_BUILD_HEAD_SIZE) << ZL_LIMIT_HEAD_SIZE |
                            ZL_BUILD_HIDDEN / ZL_BLOCK << ZL_LIMIT_HIDDEN;

void run_program(MemoryPort memory, uint32_t address, Run &run, volatile uint32_t &progress,
                 hls::stream<ZlFetch> &fetch, JobStream &job, ActivationStream &activation,
                 ResultStream &result) {
#pragma HLS inline
    State &s = on_chip_state();
    // Checked, with their fetches queued, and not yet run. The oldest is first.
    ZlDescriptor queued[LOOKAHEAD] = {};
#pragma HLS array_partition variable=queued type=complete

    ZlCheckState checked = {};
    const uint16_t count = static_cast<uint16_t>(run.program.descriptor_count);
    // Each turn queues descriptor `turn` and runs descriptor `turn - LOOKAHEAD`.
    for (uint16_t turn = 0; turn < count + LOOKAHEAD && run.status == ZL_OK; turn++) {
#pragma HLS pipeline off
        const ZlDescriptor d = queued[0];
        for (uint32_t i = 0; i + 1 < LOOKAHEAD; i++) {
#pragma HLS unroll
            queued[i] = queued[i + 1];
        }
        if (turn < count) {
            ZlDescriptor &next = queued[LOOKAHEAD - 1];
            next = read_descriptor(memory, run.program.descriptors + turn * DESCRIPTOR_BEATS);
            run.fail(zl_check_descriptor(&run.program, &next, &checked));
            if (run.status == ZL_OK && has_state(next)) {
                if (run.states.address == 0) { // the first such descriptor
                    run.states = read_states(memory, address);
                }
                run.fail(zl_check_states(&run.program, &next, &run.states));
            }
            if (run.status != ZL_OK) {
                progress = turn;
                break;
            }
            queue_fetches(run, next, s, fetch);
        }
        if (turn >= LOOKAHEAD) {
            progress = turn - LOOKAHEAD;
            run_step<ALL_KERNELS>(memory, run, d, turn - LOOKAHEAD, s, job, activation, result);
        }
    }
    Engine engine(run, s, job, activation, result);
    discard_fetches(run, engine);
}

} // namespace
} // namespace zl

void zl_sequencer(MemoryPort memory, uint32_t program_address, uint32_t &status,
                  volatile uint32_t &progress, uint32_t &id, uint32_t &version, uint32_t &sources,
                  uint32_t &features, uint32_t &limits, hls::stream<ZlFetch> &fetch,
                  hls::stream<ZlJob> &job, hls::stream<ZlActivation> &activation,
                  hls::stream<int64_t> &result) {
#pragma HLS interface mode=m_axi port=memory bundle=memory offset=off depth=COSIM_BEATS max_read_burst_length=16 num_read_outstanding=16 max_write_burst_length=16 num_write_outstanding=16
#pragma HLS interface mode=s_axilite port=program_address bundle=control offset=0x10
#pragma HLS interface mode=s_axilite port=status bundle=control offset=0x18
#pragma HLS interface mode=s_axilite port=progress bundle=control offset=0x20
#pragma HLS interface mode=s_axilite port=id bundle=control offset=0x28
#pragma HLS interface mode=s_axilite port=version bundle=control offset=0x30
#pragma HLS interface mode=s_axilite port=sources bundle=control offset=0x38
#pragma HLS interface mode=s_axilite port=features bundle=control offset=0x40
#pragma HLS interface mode=s_axilite port=limits bundle=control offset=0x48
#pragma HLS interface mode=s_axilite port=return bundle=control
#pragma HLS interface mode=ap_ctrl_hs port=return
#pragma HLS interface mode=axis port=fetch
#pragma HLS interface mode=axis port=job
#pragma HLS interface mode=axis port=activation
#pragma HLS interface mode=axis port=result
    ZL_FLUSH_TO_ZERO;
    id = ZL_ACCELERATOR_ID;
    version = ZL_PROGRAM_VERSION;
    sources = ZL_KERNEL_SOURCES_HASH;
    features = zl::FEATURES;
    limits = zl::LIMITS;
    progress = 0;

    zl::Run run = {};
    if (program_address != 0) {
        run.program = zl::read_program(memory, program_address);
        run.end = run.program.more_positions % ZL_MAX_PASS + 1;
        run.fail(zl_check_program(&run.program));
        zl::run_program(memory, program_address, run, progress, fetch, job, activation, result);
    }
    status = run.status;
}
