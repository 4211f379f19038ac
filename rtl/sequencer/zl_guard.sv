// Turns an offset into a region into an address. What doesn't lie wholly inside goes no further.
module zl_guard
  import zl_layout_pkg::*;
  import zl_sequencer_pkg::*;
#(
    parameter int        Width       = 1,              // of what travels with the address
    parameter ZlRegionId FirstRegion = ZL_REGION_CODE  // that may be reached
) (
    input logic          clk_i,
    input logic          rst_ni,
    input bounds_write_t bounds_i,

    input  logic             valid_i,
    output logic             ready_o,
    input  region_t          region_i,
    input  logic [     31:0] offset_i,
    input  logic [     33:0] extent_i,  // from the offset to the end
    input  logic [Width-1:0] data_i,

    output logic             valid_o,
    input  logic             ready_i,
    output logic [     31:0] address_o,
    output logic [Width-1:0] data_o,
    output logic             fault_o
);
  (* ram_style = "distributed" *) logic [31:0] addresses[2**$bits(region_t)];
  (* ram_style = "distributed" *) logic [31:0] lengths[2**$bits(region_t)];

  logic valid_q, is_open_q, is_inside;
  logic [31:0] address_q, length_q;
  logic [34:0] end_q;
  logic [Width-1:0] data_q;

  assign ready_o   = ready_i || !valid_o;
  assign is_inside = is_open_q && end_q <= 35'(length_q);

  always_ff @(posedge clk_i) begin
    if (bounds_i.valid && bounds_i.is_length) lengths[bounds_i.region] <= bounds_i.value;
    if (bounds_i.valid && !bounds_i.is_length) addresses[bounds_i.region] <= bounds_i.value;

    fault_o <= valid_q && !is_inside;
    if (ready_o) begin
      valid_o   <= valid_q && is_inside;
      address_o <= address_q;
      data_o    <= data_q;

      valid_q   <= valid_i;
      is_open_q <= int'(region_i) >= FirstRegion && int'(region_i) < ZL_REGIONS;
      address_q <= addresses[region_i] + offset_i;
      length_q  <= lengths[region_i];
      end_q     <= 35'(offset_i) + 35'(extent_i);
      data_q    <= data_i;
    end

    if (!rst_ni) {valid_o, valid_q} <= '0;
  end
endmodule
