// One kernel as a top of its own. `zynqlm hls --kernel` puts the names in.
// It runs the descriptors of a ZlProgram as zl_sequencer does, but takes them on trust.
#include "hls/vitis/kernel_top.hpp"

#include "hls/sequencer/fetches.hpp"
#include "hls/sequencer/flush_to_zero.hpp"
#include "hls/sequencer/records.hpp"
#include "hls/sequencer/step.hpp"

void zl_kernel(MemoryPort memory, uint32_t program_address, uint32_t &status,
               hls::stream<ZlFetch> &fetch, hls::stream<ZlJob> &job,
               hls::stream<ZlActivation> &activation, hls::stream<int64_t> &result) {
#pragma HLS interface mode=m_axi port=memory bundle=memory offset=off depth=COSIM_BEATS max_read_burst_length=16 num_read_outstanding=16 max_write_burst_length=16 num_write_outstanding=16
#pragma HLS interface mode=s_axilite port=program_address bundle=control offset=0x10
#pragma HLS interface mode=s_axilite port=status bundle=control offset=0x18
#pragma HLS interface mode=s_axilite port=return bundle=control
#pragma HLS interface mode=axis port=fetch
#pragma HLS interface mode=axis port=job
#pragma HLS interface mode=axis port=activation
#pragma HLS interface mode=axis port=result
    using namespace zl;
    ZL_FLUSH_TO_ZERO;
    State &s = on_chip_state();
    Run run = {};
    run.program = read_program(memory, program_address);
    run.end = run.program.more_positions % MAX_PASS + 1;
    for (uint32_t n = 0; n < run.program.descriptor_count && run.status == ZL_OK; n++) {
#pragma HLS pipeline off
        const ZlDescriptor d =
            read_descriptor(memory, run.program.descriptors + n * DESCRIPTOR_BEATS);
        if (has_state(d)) {
            run.states = read_states(memory, program_address);
        }
        queue_fetches(run, d, s, fetch);
        run_step<ZL_OP_MLP>(memory, run, d, static_cast<uint16_t>(n), s, job, activation, result);
    }
    status = run.status;
}
