// Each position's residual, and its accumulator. Only the pipeline reaches them: a walk reads a
// value, and then writes it.
module zl_residual
  import zl_layout_pkg::*;
  import zl_common_pkg::*;
  import zl_float_pkg::*;
  import zl_sequencer_pkg::*;
(
    input logic        clk_i,
    input logic        start_i,
    input logic [15:0] first_i,

    input  tag_t   tag_i,
    output float_t residual_o,  // OperandCycles later

    input logic  keeps_i,
    input item_t item_i
);
  typedef logic [$clog2(ResidualQuads)-1:0] address_t;

  address_t read_q, write_q;
  float_t value;
  logic unused_tags;

  assign unused_tags = |{first_i, tag_i, item_i.tag};

  zl_ram #(
      .Width($bits(float_t)),
      .Depth(ResidualQuads * ZL_MAX_PASS * Quad),
      .Style(BlockRam)
  ) values (
      .clk_i,
      .write_i        (keeps_i && item_i.tag.valid),
      .write_address_i({write_q, item_i.tag.position, item_i.tag.part}),
      .data_i         (item_i.value),
      .read_address_i ({read_q, tag_i.position, tag_i.part}),
      .data_o         (value)
  );

  always_ff @(posedge clk_i) begin
    residual_o <= value;
    if (tag_i.ends_step) read_q <= read_q + 1'b1;
    if (item_i.tag.ends_step) write_q <= write_q + 1'b1;
    if (start_i) {read_q, write_q} <= {2{address_t'(first_i)}};
  end
endmodule
