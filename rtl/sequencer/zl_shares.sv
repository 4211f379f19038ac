// Answers a score with its share of the softmax, 2^score, or with none if the query doesn't see it.
// A soft cap has used the pipeline's 2^x already, so a capped score has one of its own here.
module zl_shares
  import zl_layout_pkg::*;
  import zl_float_pkg::*;
  import zl_sequencer_pkg::*;
(
    input logic       clk_i,
    input logic [7:0] value_exponent_i,  // a cycle after the score was taken

    input tag_t    tag_i,
    input scaled_t power_i,
    input item_t   capped_i,  // QuotientCycles later, in place of those two

    output logic        valid_o,
    output ZlActivation share_o
);
  localparam int NoExponent = -(1 << 28);

  logic signed [7:0] early_exponent, late_exponent, value_exponent;
  logic seen, unused_tags;
  tag_t late_tag;
  scaled_t late_power, power;
  logic [3:0][31:0] fields;

  zl_delay #(
      .Width (8),
      .Cycles(SourceCycles - 1 + AffineCycles + RotateCycles + PowerCycles)
  ) exponent_delay (
      .clk_i,
      .data_i(value_exponent_i),
      .data_o(early_exponent)
  );

  zl_delay #(
      .Width (8),
      .Cycles(QuotientCycles + Pow2Cycles)
  ) cap_delay (
      .clk_i,
      .data_i(early_exponent),
      .data_o(late_exponent)
  );

  zl_pow2 pow2 (
      .clk_i,
      .x_i    (capped_i.value),
      .power_o(late_power)
  );

  zl_delay #(
      .Width ($bits(tag_t)),
      .Cycles(Pow2Cycles)
  ) tag_delay (
      .clk_i,
      .data_i(capped_i.tag),
      .data_o(late_tag)
  );

  assign {seen, power, value_exponent} =
      late_tag.valid ? {late_tag.counts, late_power, late_exponent} : {tag_i.counts, power_i, early_exponent};
  assign unused_tags = |{tag_i, late_tag};

  always_comb begin
    fields = '0;
    fields[ZL_SHARE_MANTISSA] = seen ? 32'(power.mantissa) : '0;
    fields[ZL_SHARE_EXPONENT] = seen ? as_int32(power.exponent) : NoExponent;
    fields[ZL_SHARE_VALUE_EXPONENT] =
        seen ? as_int32(power.exponent) + {{24{value_exponent[7]}}, value_exponent} : NoExponent;
  end

  always_ff @(posedge clk_i) begin
    valid_o <= tag_i.valid || late_tag.valid;
    share_o <= '{drop: '0, value: fields};
  end
endmodule
