// Each position's vectors. A load or the delta rule writes a quad, and the pipeline a value;
// all read quads.
module zl_vectors
  import zl_layout_pkg::*;
  import zl_common_pkg::*;
  import zl_float_pkg::*;
  import zl_sequencer_pkg::*;
(
    input logic clk_i,

    input  load_t       load_i,
    input  quad_store_t recalled_i,
    input  store_t      store_i,
    input  place_t      place_i,
    output quad_t       quad_o       // VectorCycles later
);
  place_t write_q, read_q;
  logic loads, unused_load;

  assign loads = load_i.memories[ZL_VECTORS];
  assign unused_load = |{load_i.memories, load_i.at};

  always_ff @(posedge clk_i) begin
    write_q <= loads ? '{quad_address_t'(load_i.at), load_i.position}
             : recalled_i.valid ? recalled_i.place : store_i.place;
    read_q  <= place_i;
  end

  for (genvar part = 0; part < Quad; part++) begin : g_part
    logic writes_q;
    float_t value_q, value;

    always_ff @(posedge clk_i) begin
      writes_q     <= loads || recalled_i.valid || store_i.parts[part];
      value_q      <= loads ? load_i.quad[part] : recalled_i.valid ? recalled_i.quad[part] : store_i.value;
      quad_o[part] <= value;
    end

    zl_ram #(
        .Width($bits(float_t)),
        .Depth(VectorQuads * ZL_MAX_PASS),
        .Style(ZL_USE_URAM != 0 ? UltraRam : BlockRam)
    ) values (
        .clk_i,
        .write_i        (writes_q),
        .write_address_i(write_q),
        .data_i         (value_q),
        .read_address_i (read_q),
        .data_o         (value)
    );
  end
endmodule
