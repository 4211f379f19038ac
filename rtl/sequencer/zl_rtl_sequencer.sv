// The sequencer: runs the micro-operations of layout/microcode.h, one at a time, beside the engine.
//
//   DDR -> reader -> controller          commands -> the engine's fetches and jobs
//            '-> vectors and operands
//   the engine's results -> pipeline -+-> vectors -+-> sender -+-> the engine's activations
//                                     |            |           '-> cache writer -+-> writer -> DDR
//                                     '-> ranker --+-> storer -------------------+
//   reader -> a state -> the delta rule, with q, k and v of the vectors ---------'
module zl_rtl_sequencer
  import zl_layout_pkg::*;
  import zl_common_pkg::*;
  import zl_sequencer_pkg::*;
(
    input  logic clk_i,
    input  logic rst_ni,
    output logic units_rst_no,  // also between programs

    input  logic          go_i,
    input  code_beats_t   code_beats_i,
    input  bounds_write_t bounds_i,
    output logic          begin_o,
    output logic          running_o,
    output logic          done_o,
    output status_t       status_o,
    output logic   [15:0] progress_o,

    output logic        fetch_valid_o,
    input  logic        fetch_ready_i,
    output ZlFetch      fetch_o,
    output logic        job_valid_o,
    input  logic        job_ready_i,
    output ZlJob        job_o,
    output logic        activation_valid_o,
    input  logic        activation_ready_i,
    output ZlActivation activation_o,
    input  logic        result_valid_i,
    output logic        result_ready_o,
    input  logic [63:0] result_i,
    input  logic        word_taken_i,

    output logic       halt_o,
    input  logic       reads_quiet_i,  // on all five ports
    output logic       burst_valid_o,
    input  logic       burst_ready_i,
    output burst_t     burst_o,
    input  read_beat_t beat_i,

    output logic        aw_valid_o,
    input  logic        aw_ready_i,
    output burst_t      aw_o,
    output logic        w_valid_o,
    input  logic        w_ready_i,
    output write_beat_t w_o,
    input  logic        b_valid_i,
    input  logic        b_error_i
);
  localparam int Load = 0, Walk = 1, Send = 2, Store = 3, Delta = 4;

  beat_t [MicroBeats-1:0] micro;
  ZlMicroWalk walk;
  ZlMicroTransfer transfer;
  ZlMicroDelta delta;
  logic [ZL_MICRO_KINDS-1:0] may_start, starts;
  logic [Delta:Load] busy;
  logic [2:0] bus_errors, bad_addresses, not_finite;
  logic bad_scale, code_valid, code_ready, walks, written, writes_quiet;
  logic fetch_room, job_room, activation_room, write_room, ranker_room, ranker_idle;
  beat_t code;
  logic sent, ends_pair, caches_q, moves_q, room_q, settled_q, unused_starts;

  assign walk = micro;
  assign transfer = micro[0];
  assign delta = micro[1:0];
  assign unused_starts = |starts[ZL_MICRO_MARK:0];

  always_comb begin
    may_start = '1;
    may_start[ZL_MICRO_FETCH] = fetch_room;
    may_start[ZL_MICRO_JOB] = job_room;
    may_start[ZL_MICRO_RANK] = ranker_idle;
    may_start[ZL_MICRO_STORE] = write_room && (ranker_idle || int'(transfer.memory) != ZL_RANKING);
    may_start[ZL_MICRO_LOAD] = settled_q || int'(region_t'(transfer.region)) != ZL_REGION_STATES;
    may_start[ZL_MICRO_DELTA] = settled_q;
  end

  always_ff @(posedge clk_i) begin
    if (starts[ZL_MICRO_SEND] || starts[ZL_MICRO_CACHE]) caches_q <= starts[ZL_MICRO_CACHE];
    moves_q   <= walks || sent || word_taken_i;
    room_q    <= activation_room && ranker_room;
    settled_q <= written && writes_quiet;
  end

  zl_controller controller (
      .code_valid_i(code_valid),
      .code_ready_o(code_ready),
      .code_i      (code),
      .micro_o     (micro),
      .may_start_i (may_start),
      .starts_o    (starts),
      .busy_i      (|busy),
      .moves_i     (moves_q),
      .faults_i    ({|bus_errors, |bad_addresses, bad_scale, |not_finite}),
      .written_i   (written),
      .quiet_i     (reads_quiet_i && writes_quiet),
      .*
  );

  load_t load;
  logic state_arrives, takes_state;
  quad_t state;

  zl_reader reader (
      .rst_ni       (units_rst_no),
      .begin_i      (begin_o),
      .code_valid_o (code_valid),
      .code_ready_i (code_ready),
      .code_o       (code),
      .start_i      (starts[ZL_MICRO_LOAD]),
      .transfer_i   (transfer),
      .busy_o       (busy[Load]),
      .load_o       (load),
      .bad_address_o(bad_addresses[0]),
      .bus_error_o  (bus_errors[0]),

      .starts_delta_i (starts[ZL_MICRO_DELTA]),
      .delta_i        (delta),
      .state_arrives_o(state_arrives),
      .takes_state_i  (takes_state),
      .state_o        (state),
      .*
  );

  zl_commands commands (
      .rst_ni        (units_rst_no),
      .starts_fetch_i(starts[ZL_MICRO_FETCH]),
      .micro_fetch_i (micro[0]),
      .fetch_room_o  (fetch_room),
      .bad_address_o (bad_addresses[1]),
      .starts_job_i  (starts[ZL_MICRO_JOB]),
      .micro_job_i   (micro[1]),
      .job_room_o    (job_room),
      .*
  );

  place_t places[Walk:Delta];
  store_t store;
  quad_store_t recalled;
  quad_t quad;

  zl_vectors vectors (
      .clk_i,
      .load_i    (load),
      .recalled_i(recalled),
      .store_i   (store),
      .place_i   (busy[Delta] ? places[Delta] : busy[Send] ? places[Send]
                  : busy[Store] ? places[Store] : places[Walk]),
      .quad_o    (quad)
  );

  logic result_valid, result_ready, share_valid, forget_tops, merge, merged;
  logic [63:0] result;
  lane_exponent_t sent_exponent;
  ZlActivation share, word;
  peak_t [ZL_MAX_PASS-1:0] tops;
  item_t logit;
  sum_t sum;

  zl_slice #(
      .Width($bits(result))
  ) results (
      .clk_i,
      .rst_ni (units_rst_no),
      .valid_i(result_valid_i),
      .ready_o(result_ready_o),
      .data_i (result_i),
      .valid_o(result_valid),
      .ready_i(result_ready),
      .data_o (result)
  );

  zl_pipeline pipeline (
      .clk_i,
      .rst_ni          (units_rst_no),
      .start_i         (starts[ZL_MICRO_WALK]),
      .walk_i          (walk),
      .room_i          (room_q),
      .busy_o          (busy[Walk]),
      .issue_o         (walks),
      .bus_error_o     (bus_errors[1]),
      .bad_scale_o     (bad_scale),
      .not_finite_o    (not_finite[0]),
      .result_valid_i  (result_valid),
      .result_ready_o  (result_ready),
      .result_i        (result),
      .sent_exponent_i (sent_exponent),
      .share_valid_o   (share_valid),
      .share_o         (share),
      .load_i          (load),
      .place_o         (places[Walk]),
      .quad_i          (quad),
      .store_o         (store),
      .forget_tops_i   (forget_tops),
      .tops_o          (tops),
      .candidate_o     (logit),
      .merge_i         (merge),
      .merge_position_i(position_t'(transfer.position)),
      .merged_o        (merged),
      .sum_o           (sum)
  );

  zl_sender sender (
      .clk_i,
      .rst_ni       (units_rst_no),
      .start_i      (starts[ZL_MICRO_SEND] || starts[ZL_MICRO_CACHE]),
      .send_i       (micro[0]),
      .busy_o       (busy[Send]),
      .not_finite_o (not_finite[1]),
      .place_o      (places[Send]),
      .quad_i       (quad),
      .tops_i       (tops),
      .forget_tops_o(forget_tops),
      .exponent_o   (sent_exponent),
      .room_i       (caches_q ? write_room : activation_room),
      .valid_o      (sent),
      .ends_pair_o  (ends_pair),
      .word_o       (word)
  );

  zl_fifo #(
      .Width($bits(ZlActivation))
  ) activations (
      .clk_i,
      .rst_ni (units_rst_no),
      .room_o (activation_room),
      .push_i (share_valid || sent && !caches_q),
      .data_i (share_valid ? share : word),
      .valid_o(activation_valid_o),
      .ready_i(activation_ready_i),
      .data_o (activation_o)
  );

  logic [5:0] rank;
  logic [6:0] count;
  ZlCandidate best;
  write_t cached, stored, updated, write_q;

  zl_ranker ranker (
      .clk_i,
      .rst_ni       (units_rst_no),
      .restart_i    (starts[ZL_MICRO_RANK]),
      .rank_i       (micro[0]),
      .start_i      (starts[ZL_MICRO_WALK]),
      .first_token_i(walk.first_token),
      .logit_i      (logit),
      .room_o       (ranker_room),
      .not_finite_o (not_finite[2]),
      .idle_o       (ranker_idle),
      .position_i   (position_t'(transfer.position)),
      .place_i      (rank),
      .count_o      (count),
      .best_o       (best)
  );

  zl_storer storer (
      .clk_i,
      .rst_ni  (units_rst_no),
      .start_i (starts[ZL_MICRO_STORE]),
      .store_i (transfer),
      .busy_o  (busy[Store]),
      .place_o (places[Store]),
      .quad_i  (quad),
      .rank_o  (rank),
      .count_i (count),
      .best_i  (best),
      .merge_o (merge),
      .merged_i(merged),
      .sum_i   (sum),
      .room_i  (write_room),
      .write_o (stored)
  );

  zl_cache_writer cache_writer (
      .clk_i,
      .start_i    (starts[ZL_MICRO_CACHE]),
      .cache_i    (micro[1:0]),
      .valid_i    (sent && caches_q),
      .ends_pair_i(ends_pair),
      .word_i     (word),
      .write_o    (cached)
  );

  zl_delta_rule delta_rule (
      .clk_i,
      .rst_ni         (units_rst_no),
      .start_i        (starts[ZL_MICRO_DELTA]),
      .delta_i        (delta),
      .busy_o         (busy[Delta]),
      .state_arrives_i(state_arrives),
      .takes_state_o  (takes_state),
      .state_i        (state),
      .place_o        (places[Delta]),
      .quad_i         (quad),
      .recalled_o     (recalled),
      .room_i         (write_room),
      .write_o        (updated)
  );

  logic writer_empty;

  always_ff @(posedge clk_i) write_q <= busy[Delta] ? updated : cached.has_beat ? cached : stored;

  assign written = writer_empty && !write_q.has_beat;

  zl_writer writer (
      .rst_ni       (units_rst_no),
      .write_i      (write_q),
      .room_o       (write_room),
      .bad_address_o(bad_addresses[2]),
      .bus_error_o  (bus_errors[2]),
      .empty_o      (writer_empty),
      .halt_i       (halt_o),
      .quiet_o      (writes_quiet),
      .*
  );
endmodule
