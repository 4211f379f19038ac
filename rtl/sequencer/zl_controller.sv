// Runs the micro-operations, one at a time, and ends every program alike, good or bad: the ports take
// no more bursts, those in flight end, and all else is reset.
//
//   Reset -> Idle -> Read -> Offer -> Start -> Run -> Read ... -> Drain -> Halt -> Reset
//                    '------------- at the first error, from any of these ---^
module zl_controller
  import zl_layout_pkg::*;
  import zl_common_pkg::*;
  import zl_sequencer_pkg::*;
(
    input logic clk_i,
    input logic rst_ni,

    input  logic        go_i,
    input  code_beats_t code_beats_i,
    output logic        begin_o,
    output logic        running_o,
    output logic        done_o,
    output status_t     status_o,
    output logic [15:0] progress_o,

    input  logic  code_valid_i,
    output logic  code_ready_o,
    input  beat_t code_i,

    output beat_t [MicroBeats-1:0]     micro_o,
    input  logic  [ZL_MICRO_KINDS-1:0] may_start_i,
    output logic  [ZL_MICRO_KINDS-1:0] starts_o,
    input  logic                       busy_i,       // from the cycle after a start
    input  logic                       moves_i,      // some unit is getting on
    input  faults_t                    faults_i,

    input  logic written_i,
    output logic halt_o,
    input  logic quiet_i,
    output logic units_rst_no
);
  // Longer than the pipeline, whose delay lines have no reset.
  localparam int ResetBits = 8;
  // Longer than the ranker takes for a full queue.
  localparam int PatienceBits = 16;

  typedef enum logic [2:0] {
    Reset,
    Idle,
    Read,
    Offer,
    Start,
    Run,
    Drain,
    Halt
  } state_e;

  state_e state_q;
  logic [ZL_MICRO_KINDS-1:0] kind_q;
  logic [$clog2(MicroBeats)-1:0] beat_q, last_beat_q, last_beat;
  code_beats_t left_q;
  logic [PatienceBits:0] waited_q;
  logic takes, is_at_end_q, is_unknown, works;
  status_t fault;
  ZlMicroMark mark;
  logic unused_mark;

  assign code_ready_o = state_q == Read;
  assign takes = code_valid_i && code_ready_o;
  assign running_o = !(state_q inside {Reset, Idle});
  assign works = running_o && state_q != Halt;
  assign is_unknown = state_q == Offer && kind_q[ZL_MICRO_KINDS-1:ZL_MICRO_MARK] == 0;
  assign mark = micro_o[0];
  assign unused_mark = |mark;

  always_comb begin
    unique case (int'(code_i[7:0]))
      ZL_MICRO_JOB, ZL_MICRO_CACHE, ZL_MICRO_DELTA: last_beat = 1;
      ZL_MICRO_WALK: last_beat = 3;
      default: last_beat = 0;
    endcase
    if (beat_q != 0) last_beat = last_beat_q;

    if (faults_i.bus_error) fault = status_t'(ZL_BUS_ERROR);
    else if (faults_i.bad_address) fault = status_t'(ZL_BAD_ADDRESS);
    else if (faults_i.bad_scale) fault = status_t'(ZL_BAD_SCALE);
    else if (faults_i.not_finite) fault = status_t'(ZL_NOT_FINITE);
    else if (is_unknown) fault = status_t'(ZL_BAD_OPCODE);
    else if (waited_q[PatienceBits]) fault = status_t'(ZL_STALLED);
    else fault = status_t'(ZL_OK);
  end

  always_ff @(posedge clk_i) begin
    {begin_o, done_o, starts_o} <= '0;
    waited_q <= state_q != Reset && (moves_i || !quiet_i || takes || !works) ? '0 : waited_q + 1'b1;
    is_at_end_q <= left_q == 0;

    unique case (state_q)
      Reset: if (waited_q[ResetBits]) state_q <= Idle;
      Idle:
      if (go_i) begin
        {begin_o, status_o, progress_o, beat_q} <= {1'b1, status_t'(ZL_OK), 16'd0, 2'd0};
        left_q  <= code_beats_i;
        state_q <= code_beats_i == 0 ? Drain : Read;
      end
      Read:
      if (takes) begin
        micro_o[beat_q] <= code_i;
        if (beat_q == 0) kind_q <= ZL_MICRO_KINDS'(1) << code_i[7:0];
        last_beat_q <= last_beat;
        beat_q      <= beat_q == last_beat ? '0 : beat_q + 1'b1;
        left_q      <= left_q - 1'b1;
        if (beat_q == last_beat) state_q <= Offer;
      end
      Offer:
      if ((kind_q & may_start_i) != 0) begin
        starts_o <= kind_q;
        state_q  <= Start;
      end
      Start: state_q <= Run;
      Run: begin
        if (kind_q[ZL_MICRO_MARK]) progress_o <= mark.progress;
        if (!busy_i) state_q <= is_at_end_q ? Drain : Read;
      end
      Drain: if (written_i && quiet_i) state_q <= Halt;
      default:
      if (halt_o && quiet_i) begin
        done_o  <= 1'b1;
        state_q <= Reset;
      end
    endcase

    if (fault != status_t'(ZL_OK) && running_o) begin
      if (status_o == status_t'(ZL_OK)) status_o <= fault;
      if (works) state_q <= Halt;
    end
    halt_o <= !works;
    units_rst_no <= state_q != Reset;

    if (!rst_ni) begin
      state_q <= Reset;
      {waited_q, status_o, progress_o, done_o, units_rst_no} <= '0;
      halt_o <= 1'b1;
    end
  end
endmodule
