// x u + y v, which is RoPE, the residual connection, or a product with another vector:
//
//                       u        y          v
//   RoPE, even value    cos      its odd    -sin
//   RoPE, odd value     cos      its even   sin
//   otherwise           scale    residual   1
module zl_rotate
  import zl_layout_pkg::*;
  import zl_float_pkg::*;
  import zl_sequencer_pkg::*;
(
    input logic       clk_i,
    input logic       start_i,
    input ZlMicroWalk walk_i,
    input load_t      load_i,

    input  tag_t   early_tag_i,  // OperandCycles before the item
    input  item_t  item_i,
    input  float_t vector_i,
    output item_t  item_o        // RotateCycles later; with RoPE, after the pair's odd value
);
  float_t cos, sin, residual, x_q, u_q, y_q, v_q, first, second;
  item_t held_q;
  tag_t tag_q;
  logic rotates, has_pair, odd_due_q, unused_walk;

  assign rotates = has(walk_i.stages, ZL_ROTATE);
  assign has_pair = rotates && item_i.tag.valid && item_i.tag.part[0];
  assign unused_walk = |walk_i;

  zl_angles angles (
      .head_quads_i(head_quad_t'(walk_i.head_quads)),
      .tag_i       (early_tag_i),
      .cos_o       (cos),
      .sin_o       (sin),
      .*
  );

  zl_residual residuals (
      .first_i   (walk_i.residual),
      .tag_i     (early_tag_i),
      .residual_o(residual),
      .keeps_i   (has(walk_i.stages, ZL_KEEP_RESIDUAL)),
      .item_i    (item_o),
      .*
  );

  // The even value waits for the odd one, and the odd one then follows it.
  always_ff @(posedge clk_i) begin
    if (item_i.tag.valid) held_q <= item_i;
    odd_due_q <= has_pair;

    if (odd_due_q) begin
      {x_q, y_q}   <= {y_q, x_q};
      v_q.negative <= !v_q.negative;
    end else if (rotates) begin
      {x_q, u_q, y_q, v_q} <= {held_q.value, cos, item_i.value, sin ^ MinusZero};
    end else begin
      x_q <= item_i.value;
      u_q <= has(walk_i.stages, ZL_TIMES_VECTORS) ? vector_i
           : has(walk_i.stages, ZL_TIMES_RESIDUAL) ? residual : walk_i.scale;
      y_q <= has(walk_i.stages, ZL_ADD_RESIDUAL) ? residual : MinusZero;
      v_q <= One;
    end
    tag_q <= !rotates ? item_i.tag : has_pair || odd_due_q ? held_q.tag : '0;
  end

  zl_multiply x_times_u (
      .clk_i,
      .a_i      (x_q),
      .b_i      (u_q),
      .product_o(first)
  );

  zl_multiply y_times_v (
      .clk_i,
      .a_i      (y_q),
      .b_i      (v_q),
      .product_o(second)
  );

  zl_add both (
      .clk_i,
      .a_i  (first),
      .b_i  (second),
      .sum_o(item_o.value)
  );

  zl_delay #(
      .Width ($bits(tag_t)),
      .Cycles(RotateCycles - 1)
  ) tag_delay (
      .clk_i,
      .data_i(tag_q),
      .data_o(item_o.tag)
  );
endmodule
