// The delta rule for every fourth value of a tile. A row has eight of them, and an adder takes eight
// cycles, so the sums simply circle through their adders. A bubble adds -0.
//
//   cycle   0             5             10             18
//   S ----> x decay -+--> x -k[i] ----> + --> u = v - S'k
//                    '--> waits for the next tile, when u is complete
//
//   cycle   9             14            22             28
//   u ----> x beta k[i] -> + decay S -+-> x q[i] ----> + --> y = S'q
//                                     '-> the new S
module zl_delta_lane
  import zl_float_pkg::*;
  import zl_sequencer_pkg::*;
(
    input logic clk_i,

    input  float_t state_i,      // in cycle 0; a turn has v
    input  float_t decay_i,      // 0
    output float_t decayed_o,    // 5
    input  float_t minus_key_i,  // 5
    input  logic   turns_i,      // 10

    input  float_t beta_key_i,    // 9
    input  float_t decayed_i,     // 14, of the tile before
    output float_t state_o,       // 22
    input  float_t query_i,       // 22
    input  logic   updates_i,     // 27
    input  logic   turns_late_i,  // 28
    output float_t recalled_o     // 36
);
  float_t forgotten, error, old_error, old_error_q, correction, term, term_q;

  zl_multiply times_decay (
      .clk_i,
      .a_i      (state_i),
      .b_i      (decay_i),
      .product_o(decayed_o)
  );

  zl_multiply times_key (
      .clk_i,
      .a_i      (decayed_o),
      .b_i      (minus_key_i),
      .product_o(forgotten)
  );

  zl_add errors (
      .clk_i,
      .a_i  (turns_i ? MinusZero : error),
      .b_i  (forgotten),
      .sum_o(error)
  );

  // At a turn the finished u moves into a circle of its own.
  zl_delay #(
      .Width ($bits(float_t)),
      .Cycles(TileQuads - 1)
  ) old_errors (
      .clk_i,
      .data_i(turns_i ? error : old_error_q),
      .data_o(old_error)
  );

  always_ff @(posedge clk_i) begin
    old_error_q <= old_error;
    term_q      <= updates_i ? term : MinusZero;
  end

  zl_multiply times_error (
      .clk_i,
      .a_i      (old_error),
      .b_i      (beta_key_i),
      .product_o(correction)
  );

  zl_add plus_correction (
      .clk_i,
      .a_i  (decayed_i),
      .b_i  (correction),
      .sum_o(state_o)
  );

  zl_multiply times_query (
      .clk_i,
      .a_i      (state_o),
      .b_i      (query_i),
      .product_o(term)
  );

  zl_add recalls (
      .clk_i,
      .a_i  (turns_late_i ? '0 : recalled_o),
      .b_i  (term_q),
      .sum_o(recalled_o)
  );
endmodule
