// Gated DeltaNet's state goes from DDR to DDR through here, a quad a cycle. For each head's matrix S:
//
//   S = decay S;    u = v - S'k;    S += (beta k) u';    y = S'q
//
// Each value's column of S is a problem of its own, so a tile of 32 columns is enough to hold. While
// one tile's rows arrive and give its u, those of the tile before are updated and leave.
module zl_delta_rule
  import zl_layout_pkg::*;
  import zl_common_pkg::*;
  import zl_float_pkg::*;
  import zl_sequencer_pkg::*;
(
    input logic clk_i,
    input logic rst_ni,

    input  logic        start_i,
    input  ZlMicroDelta delta_i,
    output logic        busy_o,

    input  logic  state_arrives_i,
    output logic  takes_state_o,
    input  quad_t state_i,          // two cycles later

    output place_t      place_o,
    input  quad_t       quad_i,
    output quad_store_t recalled_o,

    input  logic   room_i,
    output write_t write_o
);
  // When a slot's first quad gets there: see zl_delta_lane, whose cycle 0 is Enters.
  localparam int Enters = ScalarCycles + 1;
  localparam int Decayed = Enters + MultiplyCycles;
  localparam int Corrected = Decayed + 2 * MultiplyCycles - 1;
  localparam int Updated = Corrected + AddCycles;
  localparam int Recalled = Updated + MultiplyCycles + 1 + AddCycles;

  logic running;
  logic [2:0] phase;
  slot_t slots[0:Recalled];
  float_t scalar;

  zl_delta_slots counter (
      .running_o(running),
      .slot_o   (slots[0]),
      .phase_o  (phase),
      .scalar_o (scalar),
      .*
  );

  for (genvar cycle = 1; cycle <= Recalled; cycle++) begin : g_cycle
    (* shreg_extract = "no" *) slot_t slot_q;  // some of these drive all four lanes

    always_ff @(posedge clk_i) slot_q <= slots[cycle-1];

    assign slots[cycle] = slot_q;
  end

  // Each scalar stands for the eight cycles of its row. A turn takes v through both multipliers
  // unchanged, and a bubble gives 0 x -0.
  logic turns, recalls;
  quad_t state_q;
  float_t decay_q, minus_key_q, beta_q, old_key_q, query_q, beta_key, query;

  function automatic logic brings(int scalar_phase);
    return phase == 3'(scalar_phase + ScalarCycles);
  endfunction

  assign {turns, recalls} = {slots[ScalarCycles].turns, slots[ScalarCycles].recalls};
  assign takes_state_o = slots[ScalarCycles-2].recalls;

  always_ff @(posedge clk_i) begin
    state_q <= recalls ? state_i : turns ? quad_i : '0;
    if (brings(DecayPhase)) decay_q <= recalls ? scalar : One;
    if (brings(KeyPhase)) minus_key_q <= recalls ? scalar ^ MinusZero : turns ? One : MinusZero;
    if (brings(BetaPhase) && slots[ScalarCycles].updates) beta_q <= scalar;
    if (brings(OldKeyPhase)) old_key_q <= scalar;
    if (brings(QueryPhase)) query_q <= scalar;
  end

  zl_multiply beta_times_key (
      .clk_i,
      .a_i      (beta_q),
      .b_i      (old_key_q),
      .product_o(beta_key)
  );

  zl_delay #(
      .Width ($bits(float_t)),
      .Cycles(Updated - Enters - QueryPhase)
  ) query_delay (
      .clk_i,
      .data_i(query_q),
      .data_o(query)
  );

  // A quad of the tile before is read a cycle before the new one takes its place.
  localparam int TileBeats = ZL_MAX_DELTA_HEAD_SIZE * TileQuads;

  logic [$clog2(TileBeats)-1:0] read_q, write_q;
  quad_t decayed, early_old, old, updated;

  zl_ram #(
      .Width(BeatBits),
      .Depth(TileBeats),
      .Style(BlockRam)
  ) tile (
      .clk_i,
      .write_i        (slots[Decayed].recalls),
      .write_address_i(write_q),
      .data_i         (decayed),
      .read_address_i (read_q),
      .data_o         (early_old)
  );

  zl_delay #(
      .Width (BeatBits),
      .Cycles(Corrected - Decayed - 1)
  ) old_delay (
      .clk_i,
      .data_i(early_old),
      .data_o(old)
  );

  for (genvar part = 0; part < Quad; part++) begin : g_part
    zl_delta_lane lane (
        .clk_i,
        .state_i     (state_q[part]),
        .decay_i     (decay_q),
        .decayed_o   (decayed[part]),
        .minus_key_i (minus_key_q),
        .turns_i     (slots[Decayed+MultiplyCycles].turns),
        .beta_key_i  (beta_key),
        .decayed_i   (old[part]),
        .state_o     (updated[part]),
        .query_i     (query),
        .updates_i   (slots[Updated+MultiplyCycles].updates),
        .turns_late_i(slots[Recalled-AddCycles].turns),
        .recalled_o  (recalled_o.quad[part])
    );
  end

  logic [31:0] after_q;
  logic [$clog2(BurstBeats)-1:0] in_burst_q;
  logic is_last_q;
  quad_address_t value_q;

  assign recalled_o.valid = slots[Recalled].updates && slots[Recalled].ends_tile;
  assign recalled_o.place = '{value_q, position_t'(delta_i.position)};
  assign write_o = '{
          announces: slots[Updated].updates && in_burst_q == 0,
          transfer: '{region_t'(ZL_REGION_STATES), after_q, length_t'(BurstBeats)},
          has_beat: slots[Updated].updates,
          strobes: '1,
          beat: updated
      };

  always_ff @(posedge clk_i) begin
    if (slots[Decayed-1].recalls || slots[Decayed-1].updates) read_q <= read_q + 1'b1;
    if (slots[Decayed-1].turns) read_q <= '0;
    write_q <= read_q;

    if (write_o.announces) after_q <= after_q + BurstBeats;
    if (write_o.has_beat) in_burst_q <= in_burst_q + 1'b1;
    if (recalled_o.valid) value_q <= value_q + 1'b1;
    is_last_q <= recalled_o.valid && !running;
    if (is_last_q && !recalled_o.valid) busy_o <= 1'b0;
    if (start_i) {busy_o, after_q, value_q} <= {1'b1, delta_i.after, quad_address_t'(delta_i.values)};
    if (!rst_ni) {busy_o, in_burst_q} <= '0;
  end
endmodule
