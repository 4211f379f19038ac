// Every port of the accelerator, for any micro-operations. The units that run them are left open,
// so they may ask for any read and any write at any time. The slaves answer only what was asked.
module prove_core
  import zl_layout_pkg::*;
  import zl_common_pkg::*;
  import zl_sequencer_pkg::*;
(
    input logic                    clk_i,
    input logic                    rst_ni,
    input logic                    control_aw_valid_i,
    input logic  [       7:0]      control_aw_address_i,
    input logic                    control_w_valid_i,
    input logic  [      31:0]      control_w_data_i,
    input logic  [       3:0]      control_w_strobes_i,
    input logic                    control_b_ready_i,
    input logic                    control_ar_valid_i,
    input logic  [       7:0]      control_ar_address_i,
    input logic                    control_r_ready_i,
    input logic                    aw_ready_i,
    input logic                    w_ready_i,
    input logic                    b_valid_i,
    input logic  [       1:0]      b_response_i,
    input logic  [ZL_PORTS:0]      ar_ready_i,
    input logic  [ZL_PORTS:0]      r_valid_i,
    input logic  [ZL_PORTS:0]      r_last_i,
    input logic  [ZL_PORTS:0][1:0] r_response_i,
    input beat_t [ZL_PORTS:0]      r_data_i,
    input logic  [      31:0]      outside_i              // any one beat that no guarded transfer has
);
  logic interrupt_o, control_aw_ready_o, control_w_ready_o, control_b_valid_o, control_b_error_o;
  logic control_ar_ready_o, control_r_valid_o, aw_valid_o, w_valid_o;
  logic [31:0] control_r_data_o;
  logic [63:0] aw_address_o;
  logic [7:0] aw_length_o;
  write_beat_t w_o;
  logic [ZL_PORTS:0] ar_valid_o;
  logic [ZL_PORTS:0][63:0] ar_address_o;
  logic [ZL_PORTS:0][7:0] ar_length_o;

  zl_core dut (.*);

`define WRITER dut.sequencer.writer
`define CONTROLLER dut.sequencer.controller

  // The reset takes three cycles to reach every unit.
  logic [2:0] resets_q = '0;
  logic awake, is_idle;
  logic [31:0] outside_q;

  assign awake = resets_q[2];
  assign is_idle = !dut.registers.busy_q;  // as the control register shows it

  always_ff @(posedge clk_i) {resets_q, outside_q} <= {resets_q[1:0], 1'b1, outside_i};
  always_comb assume (rst_ni == awake && (!awake || outside_i == outside_q));

  function automatic logic is_legal(logic [63:0] address, logic [7:0] length);
    return address[3:0] == 0 && length < BurstBeats && 9'(address[11:4]) + 9'(length) < 256;
  endfunction

  function automatic logic is_legal_burst(burst_t burst);
    return is_legal(64'(burst.address) << 4, 8'(burst.last_beat));
  endfunction

  function automatic logic misses(logic [31:0] first, logic [16:0] beats);
    return outside_i - first >= 32'(beats);
  endfunction

  // AXI4-Lite

  logic [1:0] addresses_q, words_q, asked_q;  // taken, and not yet answered
  logic answers;

  stream_rules b (clk_i, rst_ni, control_b_valid_o, control_b_ready_i, control_b_error_o);
  stream_rules #(32) r (clk_i, rst_ni, control_r_valid_o, control_r_ready_i, control_r_data_o);

  assign answers = control_b_valid_o && control_b_ready_i;

  always_ff @(posedge clk_i) begin
    addresses_q <= addresses_q + 2'(control_aw_valid_i && control_aw_ready_o) - 2'(answers);
    words_q <= words_q + 2'(control_w_valid_i && control_w_ready_o) - 2'(answers);
    asked_q <= asked_q + 2'(control_ar_valid_i && control_ar_ready_o) -
        2'(control_r_valid_o && control_r_ready_i);
    if (!rst_ni) {addresses_q, words_q, asked_q} <= '0;
  end

  always_comb begin
    if (awake) begin
      one_answer_to_a_write : assert (
              addresses_q == 2'(dut.registers.awake_q && !control_aw_ready_o) + 2'(control_b_valid_o) &&
              words_q == 2'(dut.registers.awake_q && !control_w_ready_o) + 2'(control_b_valid_o));
      one_answer_to_a_read : assert (
              asked_q == 2'(dut.registers.awake_q && !control_ar_ready_o) + 2'(control_r_valid_o));
    end
  end

  // AXI4 reads

  for (genvar p = 0; p <= ZL_PORTS; p++) begin : g_port
    logic [6:0] reads_q;

    stream_rules #(72) ar (clk_i, rst_ni, ar_valid_o[p], ar_ready_i[p], {ar_address_o[p], ar_length_o[p]});

    always_ff @(posedge clk_i) begin
      reads_q <= reads_q + 7'(ar_valid_o[p] && ar_ready_i[p]) - 7'(r_valid_i[p] && r_last_i[p]);
      if (!rst_ni) reads_q <= '0;
    end

    always_comb begin
      assume (!r_valid_i[p] || awake && reads_q != 0);
      if (p < ZL_PORTS) assume (is_legal_burst(dut.bursts[p]));  // which prove_read_port shows

      if (awake) begin
        legal_read : assert (!ar_valid_o[p] || is_legal(ar_address_o[p], ar_length_o[p]));
        idle_reads_nothing : assert (!is_idle || !ar_valid_o[p] && reads_q == 0);

`ifdef INDUCTION
        assert (dut.g_port[p].channel.in_flight_q <= MostBursts);
        assert (dut.quiet[p] == (dut.g_port[p].channel.in_flight_q == 0));
        assert (8'(dut.g_port[p].channel.in_flight_q) ==
                8'(reads_q) + 8'(ar_valid_o[p]) + 8'(!dut.g_port[p].channel.slice_ready) +
                8'(dut.g_port[p].channel.ends));
        assert (dut.g_port[p].channel.slice_ready ||
                ar_valid_o[p] && is_legal_burst(dut.g_port[p].channel.slice.skid_q));
`endif
      end
    end
  end

  // AXI4 writes. Bursts are numbered, and the last four's lengths are kept.

  typedef struct packed {
    logic [1:0] burst;
    logic [3:0] beat;
  } place_t;

  logic [6:0] announced_q, ended_q;  // bursts without a response, on AW and on W
  logic [3:0][3:0] lengths_q;
  logic [1:0] started_q, aw_q;
  place_t w_q, skid_place, next_place;
  burst_t aw_skid;
  write_beat_t w_skid;

  stream_rules #(72) aw (clk_i, rst_ni, aw_valid_o, aw_ready_i, {aw_address_o, aw_length_o});
  stream_rules #($bits(w_o)) w (clk_i, rst_ni, w_valid_o, w_ready_i, w_o);

  function automatic logic is_last(place_t place);
    return place.beat == lengths_q[place.burst];
  endfunction

  function automatic place_t after(place_t place);
    return is_last(place) ? {place.burst + 1'b1, 4'd0} : place + 1'b1;
  endfunction

  assign skid_place = w_valid_o ? after(w_q) : w_q;
  assign next_place = `WRITER.w_ready ? skid_place : after(skid_place);
  assign aw_skid = `WRITER.aw_slice.skid_q;
  assign w_skid = `WRITER.w_slice.skid_q;

  always_ff @(posedge clk_i) begin
    announced_q <= announced_q + 7'(aw_valid_o && aw_ready_i) - 7'(b_valid_i);
    ended_q <= ended_q + 7'(w_valid_o && w_ready_i && w_o.last) - 7'(b_valid_i);
    if (`WRITER.starts) {started_q, lengths_q[started_q]} <= {started_q + 1'b1, `WRITER.burst.last_beat};
    if (aw_valid_o && aw_ready_i) aw_q <= aw_q + 1'b1;
    if (w_valid_o && w_ready_i) w_q <= after(w_q);
    if (!rst_ni) {announced_q, ended_q, started_q, aw_q, w_q} <= '0;
  end

  // A write is within the regions if the guard passes only transfers that are, and no burst has a
  // beat that none of those transfers has. Each transfer is followed through the guard's stages.
  typedef struct packed {
    transfer_t   transfer;
    logic [31:0] base;
    logic [31:0] length;
  } asked_t;

  asked_t judged_q, passed_q;

  function automatic logic is_writable(transfer_t transfer);
    return int'(transfer.region) >= ZL_REGION_CACHE && int'(transfer.region) < ZL_REGIONS;
  endfunction

  function automatic logic [34:0] end_of(transfer_t transfer);
    return 35'(transfer.offset) + 35'(transfer.beats);
  endfunction

  always_ff @(posedge clk_i) begin
    if (`WRITER.guard_ready) begin
      passed_q <= judged_q;
      judged_q <= {
        `WRITER.transfer,
        `WRITER.guard.addresses[`WRITER.transfer.region],
        `WRITER.guard.lengths[`WRITER.transfer.region]
      };
    end
  end

  always_comb begin
    assume (!b_valid_i || awake && announced_q != 0 && ended_q != 0);
    assume (!`WRITER.guarded || misses(`WRITER.address, 17'(`WRITER.beats)));

    if (awake) begin
      if (`WRITER.guarded) begin
        within_a_region : assert (
            is_writable(passed_q.transfer) &&
            end_of(passed_q.transfer) <= 35'(passed_q.length) &&
            `WRITER.address == passed_q.base + passed_q.transfer.offset &&
            `WRITER.beats == passed_q.transfer.beats);
      end
      if (aw_valid_o) begin
        legal_write : assert (is_legal(aw_address_o, aw_length_o));
        within_a_transfer : assert (misses(aw_address_o[4+:32], 17'(aw_length_o) + 1'b1));
        assert (aw_length_o == 8'(lengths_q[aw_q]));
      end
      last_beat_is_marked : assert (!w_valid_o || w_o.last == is_last(w_q));
      idle_writes_nothing : assert (!is_idle || {aw_valid_o, w_valid_o, announced_q, ended_q} == 0);

`ifdef INDUCTION
      assert (&resets_q);
      assert (dut.registers.awake_q || {control_aw_ready_o, control_w_ready_o, control_ar_ready_o,
                                        control_b_valid_o, control_r_valid_o} == 0);

      // Who holds each burst in flight.
      assert (`WRITER.in_flight_q <= MostBursts && `WRITER.quiet_o == (`WRITER.in_flight_q == 0));
      assert (8'(`WRITER.in_flight_q) ==
              8'(announced_q) + 8'(aw_valid_o) + 8'(!`WRITER.aw_ready) + 8'(`WRITER.answered_q));
      assert (8'(`WRITER.in_flight_q) ==
              8'(ended_q) + 8'(2'(started_q - w_q.burst)) + 8'(`WRITER.answered_q));
      assert (2'(started_q - aw_q) == 2'(aw_valid_o) + 2'(!`WRITER.aw_ready));
      if (!`WRITER.aw_ready) begin
        assert (aw_valid_o && is_legal_burst(aw_skid) && aw_skid.last_beat == lengths_q[2'(aw_q+1)]);
        assert (misses(aw_skid.address, 17'(aw_skid.last_beat) + 1'b1));
      end
      assert (`WRITER.w_ready || w_valid_o && w_skid.last == is_last(skid_place));
      assert (w_q.beat <= lengths_q[w_q.burst]);
      if (`WRITER.sends_q) begin
        assert (2'(next_place.burst + 1) == started_q &&
                5'(next_place.beat) + 5'(`WRITER.after_q) == 5'(lengths_q[next_place.burst]));
      end else begin
        assert (next_place == {started_q, 4'd0});
      end

      if (`WRITER.guard.valid_q) begin
        assert (`WRITER.guard.is_open_q == is_writable(judged_q.transfer));
        assert (`WRITER.guard.address_q == judged_q.base + judged_q.transfer.offset);
        assert (`WRITER.guard.end_q == end_of(judged_q.transfer));
        assert ({`WRITER.guard.length_q, `WRITER.guard.data_q} == {judged_q.length, judged_q.transfer.beats});
      end

      // Nothing between the guard and the port holds the beat that is outside.
      assert (`WRITER.bursts_ready || misses(`WRITER.burst.address, 17'(`WRITER.bursts.after_q) + 1'b1));
      assert (!(`WRITER.has_burst && `WRITER.bursts.plans_q));
      if (`WRITER.has_burst) begin
        assert (is_legal_burst(`WRITER.burst) && 16'(`WRITER.burst.last_beat) <= `WRITER.bursts.after_q);
        assert (`WRITER.bursts.is_last_q || `WRITER.bursts.after_q > 16'(`WRITER.bursts.to_boundary));
      end
      assert (!dut.burst_valid[ZL_PORTS] ||
              is_legal_burst(dut.bursts[ZL_PORTS]) && !dut.sequencer.reader.bursts.plans_q);

      // A program ends only once the ports are halted and quiet, and only then are units reset.
      assert (dut.running || dut.halt && `CONTROLLER.quiet_i);
      assert (dut.units_rst_n || !dut.running);
      assert (!is_idle || !(dut.running || dut.done || dut.go));
      assert (!(dut.go && dut.running) || dut.begins);
      assert (!dut.begins || `CONTROLLER.works || !dut.rst_nq);
      assert (!dut.done || !dut.go && int'(`CONTROLLER.state_q) == 0);
`endif
    end
  end
endmodule
