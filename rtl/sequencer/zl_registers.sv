// The AXI4-Lite registers: ZlRegister and ZlSequencerRegister. The first four behave as those that
// Vitis makes, so one driver serves both sequencers. Every input and output has a flip-flop.
module zl_registers
  import zl_layout_pkg::*;
  import zl_sequencer_pkg::*;
(
    input logic clk_i,
    input logic rst_ni,

    input  logic        aw_valid_i,
    output logic        aw_ready_o,
    input  logic [ 7:0] aw_address_i,
    input  logic        w_valid_i,
    output logic        w_ready_o,
    input  logic [31:0] w_data_i,
    input  logic [ 3:0] w_strobes_i,
    output logic        b_valid_o,
    input  logic        b_ready_i,
    output logic        b_error_o,     // only whole words can be written
    input  logic        ar_valid_i,
    output logic        ar_ready_o,
    input  logic [ 7:0] ar_address_i,
    output logic        r_valid_o,
    input  logic        r_ready_i,
    output logic [31:0] r_data_o,
    output logic        interrupt_o,

    output logic          go_o,
    output code_beats_t   code_beats_o,
    output bounds_write_t bounds_o,
    input  logic          begin_i,
    input  logic          done_i,
    input  status_t       status_i,
    input  logic   [15:0] progress_i,
    input  counters_t     counters_i
);
  localparam int Operations = ZL_WITH_SHORT_CONV | ZL_WITH_DELTA_NET | ZL_WITH_SOFT_CAP;
  localparam int Types = 2 ** ZL_BLOCK_TYPES - 1 | Operations << ZL_OPERATIONS_SHIFT;
  localparam int Features = ZL_MAX_PASS | ZL_BANKS << 4 | ZL_ALL_FLAGS << 8 | Types << 16;
  localparam int Limits =
      ZL_BUILD_WIDTH / ZL_BLOCK << ZL_LIMIT_WIDTH |
      ZL_BUILD_QUERY_WIDTH / ZL_BLOCK << ZL_LIMIT_QUERY_WIDTH |
      (ZL_BUILD_HEAD_SIZE + ZL_BLOCK - 1) / ZL_BLOCK << ZL_LIMIT_HEAD_SIZE |
      ZL_BUILD_HIDDEN / ZL_BLOCK << ZL_LIMIT_HIDDEN;

  logic [7:0] write_address_q, read_address_q;
  logic [31:0] data_q, word;
  logic awake_q, is_whole_q, is_empty_q, has_write, writes, reads;
  logic busy_q, done_q, global_enable_q, enable_q, pending_q;

  assign has_write = awake_q && !aw_ready_o && !w_ready_o && !b_valid_o;
  assign writes = has_write && is_whole_q;
  assign reads = awake_q && !ar_ready_o && !r_valid_o;

  function automatic logic writes_to(int offset);
    return writes && int'(write_address_q) == offset;
  endfunction

  always_comb begin
    unique case (int'(read_address_q))
      ZL_REG_CONTROL:
      word = (busy_q ? ZL_CONTROL_START : ZL_CONTROL_IDLE) |
             (done_q ? ZL_CONTROL_DONE | ZL_CONTROL_READY : 0);
      ZL_REG_GLOBAL_INTERRUPT: word = 32'(global_enable_q);
      ZL_REG_INTERRUPT_ENABLE: word = 32'(enable_q);
      ZL_REG_INTERRUPT_STATUS: word = 32'(pending_q);
      ZL_REG_PROGRAM: word = 32'(code_beats_o);
      ZL_REG_STATUS: word = 32'(status_i);
      ZL_REG_PROGRESS: word = 32'(progress_i);
      ZL_REG_ID: word = ZL_ACCELERATOR_ID;
      ZL_REG_VERSION: word = ZL_MICROCODE_VERSION;
      ZL_REG_SOURCES: word = zl_sources_pkg::Hash;
      ZL_REG_FEATURES: word = Features;
      ZL_REG_LIMITS: word = Limits;
      ZL_REG_CYCLES: word = counters_i.cycles;
      ZL_REG_WORKING: word = counters_i.working;
      ZL_REG_STARVED: word = counters_i.starved;
      ZL_REG_BEATS: word = counters_i.beats;
      ZL_REG_LATENCY: word = counters_i.latency;
      ZL_REG_HEAD_LANES: word = ZL_HEAD_LANES;
      default: word = '0;
    endcase
  end

  always_ff @(posedge clk_i) begin
    if (aw_ready_o) {aw_ready_o, write_address_q} <= {!aw_valid_i, aw_address_i};
    if (w_ready_o) {w_ready_o, data_q, is_whole_q} <= {!w_valid_i, w_data_i, &w_strobes_i};
    if (w_ready_o) is_empty_q <= w_strobes_i == 0;  // as a bridge may send for a lane that it skips
    if (b_ready_i) b_valid_o <= 1'b0;
    if (has_write) {aw_ready_o, w_ready_o, b_valid_o, b_error_o} <= {3'b111, !is_whole_q && !is_empty_q};

    if (ar_ready_o) {ar_ready_o, read_address_q} <= {!ar_valid_i, ar_address_i};
    if (r_ready_i) r_valid_o <= 1'b0;
    if (reads) {ar_ready_o, r_valid_o, r_data_o} <= {2'b11, word};

    if (writes_to(ZL_REG_GLOBAL_INTERRUPT)) global_enable_q <= data_q[0];
    if (writes_to(ZL_REG_INTERRUPT_ENABLE)) enable_q <= data_q[0];
    if (writes_to(ZL_REG_INTERRUPT_STATUS)) pending_q <= pending_q != data_q[0];
    if (writes_to(ZL_REG_PROGRAM) && !busy_q) code_beats_o <= code_beats_t'(data_q);
    bounds_o <= '{
        valid: writes && int'(write_address_q) >= ZL_REG_REGIONS && !busy_q,
        region: write_address_q[3+:$bits(region_t)],
        is_length: write_address_q[2],
        value: data_q
    };

    if (reads && int'(read_address_q) == ZL_REG_CONTROL) done_q <= 1'b0;
    if (begin_i) go_o <= 1'b0;
    if (writes_to(ZL_REG_CONTROL) && data_q[0] && !busy_q) {go_o, busy_q, done_q} <= 3'b110;
    if (done_i) begin
      {busy_q, done_q} <= 2'b01;
      if (enable_q) pending_q <= 1'b1;
    end
    interrupt_o <= global_enable_q && pending_q;

    // The reset ends here a cycle after the master's, and nothing may be taken before that.
    if (!awake_q) {awake_q, aw_ready_o, w_ready_o, ar_ready_o} <= '1;
    if (!rst_ni) begin
      {awake_q, aw_ready_o, w_ready_o, ar_ready_o} <= '0;
      {b_valid_o, r_valid_o, interrupt_o, go_o, code_beats_o} <= '0;
      {busy_q, done_q, global_enable_q, enable_q, pending_q} <= '0;
    end
  end
endmodule
