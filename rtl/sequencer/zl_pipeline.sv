// Runs a walk: a value a cycle, through every stage. A stage that the walk doesn't name multiplies
// by 1 or adds -0, which changes no bit.
//
//   source -> x gain + bias -> RoPE, or + residual -+-------------------+-> x weight -> vectors
//                                                   +-> 2^x -> divide --'
//                                                   |     +-> shares, for the engine
//                                                   |     '-> long sums
//                                                   +-> x^2 -> long sums
//                                                   '-> the ranker
module zl_pipeline
  import zl_layout_pkg::*;
  import zl_float_pkg::*;
  import zl_sequencer_pkg::*;
(
    input logic clk_i,
    input logic rst_ni,

    input  logic       start_i,
    input  ZlMicroWalk walk_i,
    input  logic       room_i,   // for shares and candidates
    output logic       busy_o,
    output logic       issue_o,
    output logic       bus_error_o,
    output logic       bad_scale_o,
    output logic       not_finite_o,

    input  logic           result_valid_i,
    output logic           result_ready_o,
    input  logic    [63:0] result_i,
    input  lane_exponent_t sent_exponent_i,
    output logic           share_valid_o,
    output ZlActivation    share_o,

    input  load_t                   load_i,
    output place_t                  place_o,
    input  quad_t                   quad_i,
    output store_t                  store_o,
    input  logic                    forget_tops_i,
    output peak_t [ZL_MAX_PASS-1:0] tops_o,

    output item_t     candidate_o,
    input  logic      merge_i,           // for the ranker's report
    input  position_t merge_position_i,
    output logic      merged_o,
    output sum_t      sum_o
);
  logic activates, activates_q, raises_q, divides_q, shares_at_once;
  logic ranks, shares, sums, source_busy, source_merges, sets_gain, retires;
  logic [1:0] not_finite;
  position_t source_position;
  lane_t lane;
  item_t sourced, biased, rotated, raised, divided;
  tag_t early_tag;
  float_t vector, late_vector;
  logic [7:0] value_exponent;
  scaled_t power;

  assign ranks = has(walk_i.stages, ZL_RANK);
  assign shares = has(walk_i.stages, ZL_SHARE);
  assign shares_at_once = shares && !has(walk_i.stages, ZL_SIGMOID);
  assign activates = (walk_i.stages & (ZL_ACTIVATE | ZL_SIGMOID | ZL_DECAY)) != 0;
  assign sums = has(walk_i.stages, ZL_SUM_VALUES) || has(walk_i.stages, ZL_SUM_SQUARES);
  assign not_finite_o = |not_finite;
  assign candidate_o = '{ranks ? rotated.tag : '0, rotated.value};

  always_ff @(posedge clk_i) begin
    activates_q <= activates;
    raises_q    <= activates || ranks || shares;
    divides_q   <= activates || has(walk_i.stages, ZL_DIVIDE);
  end

  zl_source source (
      .busy_o          (source_busy),
      .merge_o         (source_merges),
      .merge_position_o(source_position),
      .merged_i        (merged_o),
      .sum_i           (sum_o),
      .lane_o          (lane),
      .item_o          (sourced),
      .vector_o        (vector),
      .value_exponent_o(value_exponent),
      .*
  );

  zl_affine affine (
      .sets_gain_i(sets_gain),
      .gain_i     (store_o.value),
      .lane_i     (lane),
      .item_i     (sourced),
      .early_tag_o(early_tag),
      .item_o     (biased),
      .*
  );

  zl_delay #(
      .Width ($bits(float_t)),
      .Cycles(AffineCycles)
  ) vector_delay (
      .clk_i,
      .data_i(vector),
      .data_o(late_vector)
  );

  zl_rotate rotate (
      .early_tag_i(early_tag),
      .item_i     (biased),
      .vector_i   (late_vector),
      .item_o     (rotated),
      .*
  );

  zl_power raise (
      .clk_i,
      .is_cubic_i(has(walk_i.stages, ZL_CUBIC)),
      .linear_i  (walk_i.linear),
      .cubic_i   (walk_i.cubic),
      .item_i    ({raises_q ? rotated.tag : tag_t'(0), rotated.value}),
      .item_o    (raised),
      .power_o   (power)
  );

  zl_quotient divider (
      .clk_i,
      .stages_i    (walk_i.stages),
      .activates_i (activates_q),
      .numerator_i (walk_i.numerator),
      .item_i      (rotated),
      .raised_i    (raised),
      .power_i     (power),
      .item_o      (divided),
      .not_finite_o(not_finite[0])
  );

  zl_sink sink (
      .item_i      (divides_q ? divided : rotated),
      .retires_o   (retires),
      .sets_gain_o (sets_gain),
      .not_finite_o(not_finite[1]),
      .*
  );

  zl_shares share (
      .clk_i,
      .value_exponent_i(value_exponent),
      .tag_i           (shares_at_once ? raised.tag : '0),
      .power_i         (power),
      .capped_i        ({shares ? divided.tag : tag_t'(0), divided.value}),
      .valid_o         (share_valid_o),
      .share_o
  );

  zl_terms terms (
      .clk_i,
      .clear_i         (start_i && has(walk_i.stages, ZL_NEW_SUMS)),
      .squares_i       (has(walk_i.stages, ZL_SUM_SQUARES)),
      .item_i          ({sums ? rotated.tag : tag_t'(0), rotated.value}),
      .power_tag_i     (ranks ? raised.tag : '0),
      .power_i         (power),
      .merge_i         (merge_i || source_merges),
      .merge_position_i(merge_i ? merge_position_i : source_position),
      .merged_o,
      .sum_o
  );

  // A walk is over when its last value has left the longest path that it takes.
  logic [7:0] under_way_q;
  logic leaves, is_under_way_q;

  assign leaves = ranks || shares_at_once ? raised.tag.valid : retires;
  assign busy_o = source_busy || is_under_way_q;

  always_ff @(posedge clk_i) begin
    if (issue_o != leaves) begin
      under_way_q    <= leaves ? under_way_q - 1'b1 : under_way_q + 1'b1;
      is_under_way_q <= issue_o || under_way_q != 1;
    end
    if (!rst_ni) {under_way_q, is_under_way_q} <= '0;
  end
endmodule
