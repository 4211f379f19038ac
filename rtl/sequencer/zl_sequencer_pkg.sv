// The sequencer's sizes, and what its units say to each other. layout/microcode.h has the rest.
package zl_sequencer_pkg;
  import zl_layout_pkg::*;
  import zl_common_pkg::*;
  import zl_float_pkg::*;

  function automatic int greater(int a, int b);
    return a > b ? a : b;
  endfunction

  function automatic int lesser(int a, int b);
    return a < b ? a : b;
  endfunction

  localparam int Quad = 4;
  localparam int BlockQuads = ZL_BLOCK / Quad;
  localparam int WidthQuads = ZL_BUILD_WIDTH / Quad;
  localparam int QueryQuads = ZL_BUILD_QUERY_WIDTH / Quad;
  localparam int MlpQuads = ZL_BUILD_HIDDEN / Quad + ZL_SPARE_QUADS;
  localparam int ConvQuads = lesser(3 * QueryQuads, ZL_MAX_CONV_CHANNELS / Quad) + ZL_SPARE_QUADS;
  localparam int MixerQuads = greater(WidthQuads, QueryQuads) + greater(3 * QueryQuads, ConvQuads);
  localparam int VectorQuads = greater(MlpQuads, MixerQuads);
  localparam int ResidualQuads = WidthQuads + ZL_SPARE_QUADS;
  localparam int Lanes = ZL_QUERY_SPANS;
  localparam int MicroBeats = $bits(ZlMicroWalk) / BeatBits;  // of the longest

  // In flight on one channel. The processing system is known to take eight.
  localparam int MostBursts = 32;

  localparam int VectorCycles = 4;  // from an address in the vectors to its quad
  localparam int OperandCycles = 3;  // from a value's tag to its operand

  // A value's time in each part of the pipeline.
  localparam int SourceCycles = 1 + ToFloatCycles + 1;
  localparam int AffineCycles = MultiplyCycles + AddCycles;
  localparam int RotateCycles = 1 + MultiplyCycles + AddCycles;
  localparam int PowerCycles = 1 + MultiplyCycles + Pow2Cycles;  // without ZL_CUBIC
  localparam int QuotientCycles = 1 + AddCycles + 1 + DivideCycles + 1;  // after a power

  // The delta rule takes a row of a tile in as many cycles as an adder has.
  localparam int TileQuads = ZL_STATE_TILE / Quad;
  localparam int ScalarCycles = 2 + VectorCycles;
  // In which of those cycles it reads each of the row's scalars, so that they come just in time.
  localparam int DecayPhase = 0, BetaPhase = 1, QueryPhase = 2, OldKeyPhase = 4, KeyPhase = 5;

  typedef logic [$clog2(ZL_MAX_PASS)-1:0] position_t;
  typedef logic [$clog2(Quad)-1:0] part_t;  // of a quad
  typedef logic [$clog2(Lanes)-1:0] lane_t;
  typedef logic [$clog2(VectorQuads)-1:0] quad_address_t;
  typedef logic [$clog2(ZL_HEAD_QUADS)-1:0] head_quad_t;
  typedef logic [$clog2(ZL_REGIONS)-1:0] region_t;
  typedef logic [$clog2(ZL_STALLED+1)-1:0] status_t;
  typedef logic [15:0] length_t;  // of a transfer, in beats
  typedef logic [23:0] code_beats_t;
  typedef logic [7:0] peak_t;  // the largest exponent field of some floats
  typedef float_t [Quad-1:0] quad_t;

  // Travels beside each value. A source that gives single values marks each as a quad's last.
  typedef struct packed {
    logic      valid;
    position_t position;
    part_t     part;
    logic      last_head;
    logic      ends_step;
    logic      counts;
  } tag_t;

  typedef struct packed {
    tag_t   tag;
    float_t value;
  } item_t;

  typedef struct packed {
    quad_address_t quad;
    position_t     position;
  } place_t;  // in the vectors

  // A quad on its way from DDR into one of the on-chip memories.
  typedef struct packed {
    logic [ZL_ANGLES:0] memories;
    logic [15:0]        at;
    position_t          position;
    quad_t              quad;
  } load_t;

  typedef struct packed {
    logic [Quad-1:0] parts;
    place_t          place;
    float_t          value;
  } store_t;

  typedef struct packed {
    logic   valid;
    place_t place;
    quad_t  quad;
  } quad_store_t;

  // What the delta rule does in a slot of eight cycles. With none of these, the slot is a bubble.
  typedef struct packed {
    logic turns;      // to the next tile
    logic recalls;    // a row of this tile
    logic updates;    // and the same row of the tile before
    logic ends_tile;
  } slot_t;

  typedef struct packed {
    logic   valid;
    lane_t  lane;
    field_t exponent;
  } lane_exponent_t;

  // Where a quad stands in a send.
  typedef struct packed {
    position_t position;
    logic      is_value;
    logic      ends_peaks;     // no later quad needs the same peaks
    logic      ends_row;
    logic      ends_position;
  } row_mark_t;

  typedef struct packed {
    row_mark_t mark;
    quad_t     values;
  } row_quad_t;

  typedef struct packed {
    peak_t value;  // of the V row after a K row
    peak_t own;
  } peaks_t;

  // A long sum is total x 2^(exponent - ZL_SUM_GUARD_BITS).
  typedef struct packed {
    logic signed [62:0] total;
    logic signed [25:0] exponent;
  } sum_t;

  typedef struct packed {
    logic        valid;
    region_t     region;
    logic        is_length;
    logic [31:0] value;
  } bounds_write_t;

  typedef struct packed {
    region_t     region;
    logic [31:0] offset;
    length_t     beats;
  } transfer_t;

  // A transfer is announced once, and its beats follow, or come with it.
  typedef struct packed {
    logic                     announces;
    transfer_t                transfer;
    logic                     has_beat;
    logic [ZL_BEAT_BYTES-1:0] strobes;
    beat_t                    beat;
  } write_t;

  typedef struct packed {
    logic bus_error;
    logic bad_address;
    logic bad_scale;
    logic not_finite;
  } faults_t;

  typedef struct packed {
    logic [31:0] cycles;
    logic [31:0] working;
    logic [31:0] starved;
    logic [31:0] beats;
    logic [31:0] latency;
  } counters_t;

  function automatic logic has(logic [31:0] stages, ZlStage stage);
    return (stages & stage) != 0;
  endfunction

  // Signs are extended by hand: Vivado has been seen to lose that of a cast in an unsigned expression.
  function automatic field_t widened(logic [7:0] int8);
    return {{3{int8[7]}}, int8};
  endfunction

  function automatic logic [31:0] as_int32(logic [25:0] int26);
    return {{6{int26[25]}}, int26};
  endfunction

  function automatic peak_t higher(peak_t a, peak_t b);
    return a > b ? a : b;
  endfunction
endpackage
