// All that the sequencer reads from DDR: its own microcode and a state, both some way ahead, and what a
// load names.
//
//   next microcode -+-> guard -> bursts -> the port -+-> queue -> controller
//   next of a state +                                +-> queue -> the delta rule
//   load -----------'                                '-> an on-chip memory
module zl_reader
  import zl_layout_pkg::*;
  import zl_common_pkg::*;
  import zl_sequencer_pkg::*;
(
    input logic          clk_i,
    input logic          rst_ni,
    input bounds_write_t bounds_i,

    input  logic        begin_i,
    input  code_beats_t code_beats_i,
    output logic        code_valid_o,
    input  logic        code_ready_i,
    output beat_t       code_o,

    input  logic           start_i,
    input  ZlMicroTransfer transfer_i,
    output logic           busy_o,
    output load_t          load_o,
    output logic           bad_address_o,
    output logic           bus_error_o,

    input  logic        starts_delta_i,
    input  ZlMicroDelta delta_i,
    output logic        state_arrives_o,
    input  logic        takes_state_i,
    output quad_t       state_o,          // two cycles later

    output logic       burst_valid_o,
    input  logic       burst_ready_i,
    output burst_t     burst_o,
    input  read_beat_t beat_i
);
  localparam int MostStateAhead = 256;

  typedef enum logic [1:0] {
    Code,
    Load,
    State
  } owner_e;

  transfer_t next_code, next_state, wanted;
  owner_e asker, owner, owner_q;
  logic load_due_q, wants_code, wants_state, guard_ready, unused_room, unused_transfer;
  logic [1:0] guarded_owner;
  length_t left_q;

  assign asker = load_due_q ? Load : wants_state ? State : Code;
  assign wanted = load_due_q ? '{region_t'(transfer_i.region), transfer_i.offset, transfer_i.quads}
                : wants_state ? next_state : next_code;
  assign unused_transfer = |{transfer_i, delta_i};

  // A load waits for the microcode that was asked for before it, so that is little.
  zl_read_ahead #(
      .Region   (ZL_REGION_CODE),
      .MostAhead(64)
  ) code_ahead (
      .offset_i('0),
      .beats_i (code_beats_i),
      .wants_o (wants_code),
      .next_o  (next_code),
      .asks_i  (wants_code && guard_ready && asker == Code),
      .takes_i (code_valid_o && code_ready_i),
      .*
  );

  zl_read_ahead #(
      .Region   (ZL_REGION_STATES),
      .MostAhead(MostStateAhead)
  ) state_ahead (
      .begin_i (starts_delta_i),
      .offset_i(delta_i.before_),
      .beats_i (code_beats_t'(delta_i.beats)),
      .wants_o (wants_state),
      .next_o  (next_state),
      .asks_i  (guard_ready && asker == State),
      .takes_i (takes_state_i),
      .*
  );

  always_ff @(posedge clk_i) begin
    if (guard_ready) load_due_q <= 1'b0;
    if (start_i) load_due_q <= 1'b1;
    if (!rst_ni) load_due_q <= 1'b0;
  end

  logic guarded, bursts_ready;
  logic [31:0] address;
  length_t beats;

  zl_guard #(
      .Width($bits(owner_e) + $bits(length_t))
  ) guard (
      .valid_i  (load_due_q || wants_state || wants_code),
      .ready_o  (guard_ready),
      .region_i (wanted.region),
      .offset_i (wanted.offset),
      .extent_i (34'(wanted.beats)),
      .data_i   ({asker, wanted.beats}),
      .valid_o  (guarded),
      .ready_i  (bursts_ready),
      .address_o(address),
      .data_o   ({guarded_owner, beats}),
      .fault_o  (bad_address_o),
      .*
  );

  zl_bursts bursts (
      .valid_i  (guarded),
      .ready_o  (bursts_ready),
      .address_i(address),
      .beats_i  (beats),
      .valid_o  (burst_valid_o),
      .ready_i  (burst_ready_i),
      .*
  );

  // Bursts are answered in order, so a note for each says whose its beats are.
  (* ram_style = "distributed" *) logic [$bits(owner_e)-1:0] owners[MostBursts];
  logic [$clog2(MostBursts)-1:0] newest_q, oldest_q;
  logic is_loaded, loaded_q, has_code_q;

  assign owner = owner_e'(owners[oldest_q]);
  assign is_loaded = beat_i.valid && owner == Load;
  assign busy_o = left_q != 0;

  always_ff @(posedge clk_i) begin
    if (bursts_ready) owner_q <= owner_e'(guarded_owner);
    if (burst_valid_o && burst_ready_i) begin
      owners[newest_q] <= owner_q;
      newest_q <= newest_q + 1'b1;
    end
    if (beat_i.valid && beat_i.last) oldest_q <= oldest_q + 1'b1;

    bus_error_o <= beat_i.valid && beat_i.error;
    has_code_q <= beat_i.valid && owner == Code && !beat_i.error;
    state_arrives_o <= beat_i.valid && owner == State && !beat_i.error;
    loaded_q <= is_loaded;
    load_o.memories <= $bits(load_o.memories)'(is_loaded) << transfer_i.memory[1:0];
    load_o.position <= position_t'(transfer_i.position);
    load_o.quad <= beat_i.data;
    if (loaded_q) begin
      load_o.at <= load_o.at + 1'b1;
      left_q    <= left_q - 1'b1;
    end
    if (start_i) begin
      load_o.at <= transfer_i.at;
      left_q    <= transfer_i.quads;
    end

    if (!rst_ni) {newest_q, oldest_q, left_q} <= '0;
  end

  zl_fifo #(
      .Width(BeatBits)
  ) code (
      .room_o (unused_room),
      .push_i (has_code_q),
      .data_i (load_o.quad),
      .valid_o(code_valid_o),
      .ready_i(code_ready_i),
      .data_o (code_o),
      .*
  );

  // A row's beats must follow one another with no gap, which a zl_fifo doesn't promise.
  logic [$clog2(2*MostStateAhead)-1:0] arrived_q, taken_q;

  zl_ram #(
      .Width(BeatBits),
      .Depth(2 * MostStateAhead),
      .Style(BlockRam)
  ) state (
      .clk_i,
      .write_i        (state_arrives_o),
      .write_address_i(arrived_q),
      .data_i         (load_o.quad),
      .read_address_i (taken_q),
      .data_o         (state_o)
  );

  always_ff @(posedge clk_i) begin
    if (state_arrives_o) arrived_q <= arrived_q + 1'b1;
    if (takes_state_i) taken_q <= taken_q + 1'b1;
    if (!rst_ni) {arrived_q, taken_q} <= '0;
  end
endmodule
