// Counts through the delta rule in slots of eight cycles, and reads each slot's part of the vectors.
//
//   for head, for tile:  a turn, which reads the tile's v;  then for each key, a row
//
// One more tile ends it, in which only the last one is updated.
module zl_delta_slots
  import zl_layout_pkg::*;
  import zl_float_pkg::*;
  import zl_sequencer_pkg::*;
(
    input logic clk_i,
    input logic rst_ni,

    input  logic        start_i,
    input  ZlMicroDelta delta_i,
    output logic        running_o,

    input  logic       state_arrives_i,
    input  logic       room_i,
    output slot_t      slot_o,           // cycle 0 is its first
    output logic [2:0] phase_o,

    output place_t place_o,
    input  quad_t  quad_i,
    output float_t scalar_o  // what a phase reads, ScalarCycles later
);
  typedef logic [$clog2(ZL_MAX_DELTA_HEAD_SIZE)-1:0] row_t;
  typedef logic [$clog2(ZL_MAX_DELTA_HEAD_SIZE/ZL_STATE_TILE)-1:0] tile_t;
  typedef logic [$clog2(ZL_MAX_HEADS)-1:0] head_t;

  row_t row_q;
  tile_t tile_q, last_tile;
  head_t head_q, old_head_q, key_head_q;
  quad_address_t value_q, query_q, old_query_q, start_q, offset_q;
  logic [9:0] waiting_q;  // beats of the state
  logic turns_q, recalls_q, updates_q, ends_tile, is_live, goes, takes_row, unused_delta;
  part_t part;

  assign last_tile = tile_t'(delta_i.last_tile);
  assign ends_tile = row_q == {last_tile, {$clog2(ZL_STATE_TILE) {1'b1}}};
  assign is_live = slot_o.turns || slot_o.recalls || slot_o.updates;
  assign goes = running_o && room_i && (turns_q || !recalls_q || waiting_q >= 10'(TileQuads));
  assign takes_row = phase_o == 0 && slot_o.recalls;
  assign unused_delta = |delta_i;

  always_ff @(posedge clk_i) begin
    phase_o   <= phase_o + 1'b1;
    waiting_q <= waiting_q + 10'(state_arrives_i) - (takes_row ? 10'(TileQuads) : '0);
    if (&phase_o) begin
      slot_o <= !goes ? '0 : '{turns_q, !turns_q && recalls_q, !turns_q && updates_q, ends_tile};
    end

    // The counters move on once the slot's last scalar has its address.
    if (phase_o == 6 && is_live) begin
      turns_q <= slot_o.ends_tile;
      if (!slot_o.turns) row_q <= slot_o.ends_tile ? '0 : row_q + 1'b1;
    end
    if (phase_o == 6 && slot_o.ends_tile) begin
      {running_o, updates_q, old_head_q, old_query_q} <= {recalls_q, 1'b1, head_q, query_q};
      tile_q <= tile_q + 1'b1;
      if (tile_q == last_tile) begin
        tile_q     <= '0;
        head_q     <= head_q + 1'b1;
        recalls_q  <= head_q != head_t'(delta_i.last_head);
        key_head_q <= key_head_q + 1'b1;
        query_q    <= query_q + quad_address_t'({last_tile, 3'b111}) + 1'b1;
        if (key_head_q == head_t'(delta_i.last_key_head)) begin
          {key_head_q, query_q} <= {head_t'(0), quad_address_t'(delta_i.queries)};
        end
      end
    end
    if (slot_o.turns) value_q <= value_q + 1'b1;

    if (start_i) begin
      {running_o, turns_q, recalls_q, updates_q} <= 4'b1110;
      {row_q, tile_q, head_q, key_head_q} <= '0;
      value_q <= quad_address_t'(delta_i.values);
      query_q <= quad_address_t'(delta_i.queries);
    end
    if (!rst_ni) {running_o, phase_o, slot_o, waiting_q} <= '0;
  end

  // A scalar is value `index` of the vector at `start`.
  quad_address_t start;
  row_t index;

  always_comb begin
    unique case (int'(phase_o))
      DecayPhase: {start, index} = {quad_address_t'(delta_i.decays), row_t'(head_q)};
      BetaPhase: {start, index} = {quad_address_t'(delta_i.betas), row_t'(old_head_q)};
      QueryPhase, OldKeyPhase: {start, index} = {old_query_q, row_q};
      default: {start, index} = {query_q, row_q};
    endcase
    if (slot_o.turns) {start, index} = {value_q, row_t'(0)};
  end

  logic is_key;
  logic [$bits(row_t)-$bits(part_t)-1:0] index_q;

  assign is_key = !slot_o.turns && int'(phase_o) >= OldKeyPhase;
  assign place_o.position = position_t'(delta_i.position);
  assign scalar_o = quad_i[part];

  always_ff @(posedge clk_i) begin
    start_q      <= start;
    index_q      <= index[$bits(row_t)-1:$bits(part_t)];
    offset_q     <= is_key ? quad_address_t'(delta_i.to_key) : '0;
    place_o.quad <= start_q + offset_q + quad_address_t'(index_q);
  end

  zl_delay #(
      .Width ($bits(part_t)),
      .Cycles(ScalarCycles)
  ) part_delay (
      .clk_i,
      .data_i(part_t'(index)),
      .data_o(part)
  );
endmodule
