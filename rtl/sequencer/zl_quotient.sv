// The pipeline's one divider, for five things:
//
//   x / (power + 1)            SiLU and GELU
//   numerator / (power + 1)    a sigmoid, or a soft cap's tanh
//   numerator / power          a state's decay
//   numerator / sqrt(x)        a norm's gain
//   numerator / x              a softmax's gain
module zl_quotient
  import zl_layout_pkg::*;
  import zl_float_pkg::*;
  import zl_sequencer_pkg::*;
(
    input logic        clk_i,
    input logic [31:0] stages_i,
    input logic        activates_i,  // it is one of the first three
    input float_t      numerator_i,

    input  item_t   item_i,
    input  item_t   raised_i,  // an item that has been through zl_power
    input  scaled_t power_i,
    output item_t   item_o,
    output logic    not_finite_o
);
  logic divides, takes_root, checks, unused_sign;
  logic signed [$bits(power_i.exponent):0] field;
  float_t power_q, denominator, root, denominator_q, quotient;
  item_t raised, chosen, item_q, passed;
  tag_t rooted;

  assign divides = has(stages_i, ZL_DIVIDE);
  assign takes_root = has(stages_i, ZL_ROOT);
  assign checks = takes_root || has(stages_i, ZL_SIGMOID) && has(stages_i, ZL_CHECK_FINITE);
  assign unused_sign = |{power_i.mantissa[25], power_i.mantissa[FractionBits]};

  // A mantissa of 2^24 has a fraction of 0.
  assign field = 27'(as_int32(power_i.exponent) + Bias + FractionBits + 32'(power_i.mantissa[24]));

  always_ff @(posedge clk_i) begin
    power_q <= '{1'b0, field[7:0], power_i.mantissa[FractionBits-1:0]};
    if (field >= 255) power_q <= '{1'b0, '1, '0};
    if (field <= 0) power_q <= '0;
    not_finite_o <= checks && item_i.tag.valid && !is_finite(item_i.value);
  end

  zl_add plus_one (
      .clk_i,
      .a_i  (power_q),
      .b_i  (has(stages_i, ZL_DECAY) ? MinusZero : One),
      .sum_o(denominator)
  );

  zl_delay #(
      .Width ($bits(item_t)),
      .Cycles(1 + AddCycles)
  ) add_delay (
      .clk_i,
      .data_i({activates_i ? raised_i.tag : tag_t'(0), raised_i.value}),
      .data_o(raised)
  );

  zl_root square_root (
      .clk_i,
      .start_i(item_i.tag.valid),
      .x_i    (item_i.value),
      .root_o (root)
  );

  zl_delay #(
      .Width ($bits(tag_t)),
      .Cycles(RootCycles)
  ) root_delay (
      .clk_i,
      .data_i(takes_root ? item_i.tag : tag_t'(0)),
      .data_o(rooted)
  );

  assign chosen.tag = !divides ? raised.tag : takes_root ? rooted : item_i.tag;
  assign chosen.value = has(stages_i, ZL_ACTIVATE) ? raised.value : numerator_i;

  always_ff @(posedge clk_i) begin
    item_q <= chosen;
    denominator_q <= !divides ? denominator : takes_root ? root : item_i.value;
    item_o <= '{passed.tag, has(stages_i, ZL_GATE_PAIRS) && passed.tag.part[0] ? passed.value : quotient};
  end

  zl_divide divide (
      .clk_i,
      .a_i       (item_q.value),
      .b_i       (denominator_q),
      .quotient_o(quotient)
  );

  zl_delay #(
      .Width ($bits(item_t)),
      .Cycles(DivideCycles)
  ) divide_delay (
      .clk_i,
      .data_i(item_q),
      .data_o(passed)
  );
endmodule
