// Asks for a run of beats a burst at a time, and stays at most MostAhead before whoever takes them.
module zl_read_ahead
  import zl_layout_pkg::*;
  import zl_common_pkg::*;
  import zl_sequencer_pkg::*;
#(
    parameter ZlRegionId Region    = ZL_REGION_CODE,
    parameter int        MostAhead = 64               // a power of two
) (
    input logic clk_i,
    input logic rst_ni,

    input logic        begin_i,
    input logic [31:0] offset_i,
    input code_beats_t beats_i,

    output logic      wants_o,
    output transfer_t next_o,
    input  logic      asks_i,
    input  logic      takes_i
);
  typedef logic [$clog2(MostAhead):0] ahead_t;

  code_beats_t unasked_q;
  ahead_t ahead_q;
  logic [31:0] offset_q;
  logic [$clog2(BurstBeats):0] run_q;

  assign next_o = '{region_t'(Region), offset_q, length_t'(run_q)};

  always_ff @(posedge clk_i) begin
    wants_o <= unasked_q != 0 && !ahead_q[$clog2(MostAhead)] && !asks_i;
    run_q <= $bits(run_q)'(unasked_q < code_beats_t'(BurstBeats) ? int'(unasked_q) : BurstBeats);
    ahead_q <= ahead_q + (asks_i ? ahead_t'(run_q) : '0) - ahead_t'(takes_i);
    if (asks_i) begin
      offset_q  <= offset_q + BurstBeats;
      unasked_q <= unasked_q - code_beats_t'(run_q);
    end
    if (begin_i) {offset_q, unasked_q} <= {offset_i, beats_i};

    if (!rst_ni) {unasked_q, ahead_q, wants_o} <= '0;
  end
endmodule
