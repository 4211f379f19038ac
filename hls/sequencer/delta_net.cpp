// Qwen3.5's gated DeltaNet. For the residual x:              golden: _delta_net() in model.py
//     h       = norm(x)                                 norm.cpp has done this
//     q, k, v = silu(conv(W_qkv h))                     over four positions: convolution.hpp
//     q, k    = q / |q| / sqrt(head_size), k / |k|      for each key head
//     beta    = sigmoid(W_beta h)                       for each value head
//     decay   = e^(ssm_a softplus(W_alpha h))
// Each value head remembers values by their keys, in a matrix S of [head_size][head_size]:
//     S       = decay S                                 forget a little of everything
//     u       = v - k S                                 how far the memory of k is from v
//     S      += beta k' u                               correct it: the delta rule
//     y       = q S                                     recall
// gated_output.cpp ends the layer:  x += W_out (silu(W_gate h) * rms_norm(y))
//
// S is in DDR, as part of the state. Its columns don't depend on each other, so it comes to the
// chip a tile of 32 columns at a time: one burst in, and one burst out.
#include "hls/sequencer/convolution.hpp"
#include "hls/sequencer/engine.hpp"
#include "hls/sequencer/kernels.hpp"
#include "hls/sequencer/logistic.hpp"
#include "hls/sequencer/long_sum.hpp"

namespace zl {
namespace {

constexpr uint32_t MAX_KEYS = ZL_MAX_DELTA_HEAD_SIZE;
constexpr uint32_t TILE = ZL_STATE_TILE;
constexpr uint32_t TILE_QUADS = TILE / QUAD; // beats in a row of a tile

// A column's sum gains a term with each row of a tile, and a float adder needs more than eight
// cycles for that, with its memory. So a beat takes two, and its four columns share two lanes.
constexpr uint32_t BEAT_CYCLES = 2;

// A key head's q and k, at their final lengths.
struct KeyHead {
    float q[MAX_KEYS];
    float k[MAX_KEYS];
};

// softplus(a) = log(1 + e^a) = max(a, 0) + log(1 + u), for u = e^-|a|
// log(1 + u)  = 2 (z + z^3 / 3 + z^5 / 5 + ...), for z = u / (2 + u), which is at most 1/3
float softplus(float a) {
#pragma HLS inline
    constexpr float INVERSE_ODD[] = {1.0F / 13, 1.0F / 11, 1.0F / 9, 1.0F / 7, 1.0F / 5, 1.0F / 3};
    const float z = logistic(1.0F, (absolute(a) + static_cast<float>(LN_2)) * LOG2_E);
    float series = 0.0F;
    for (const float coefficient : INVERSE_ODD) {
#pragma HLS unroll
        series = (series + coefficient) * (z * z);
    }
    return (series * 2.0F + 2.0F) * z + ((bits_of(a) & SIGN_BIT) != 0 ? 0.0F : a);
}

// Each head's beta and decay, from the rows of W_alpha and W_beta. Both pairs follow q, k and v.
void find_rates(Run &run, const ZlDescriptor &d, State &s, const Parameters &w, uint8_t p) {
#pragma HLS inline
    const uint16_t first = static_cast<uint16_t>(zl_conv_channels(&d));
    const uint8_t heads = static_cast<uint8_t>(d.heads);
    const uint16_t second = first + heads;
    bool finite = true;
beta_and_decay:
    for (uint8_t head = 0; head < heads; head++) {
#pragma HLS pipeline II=16
        const float a = s.conv_in()[first + head][p];
        const float b = s.conv_in()[second + head][p];
        const float decay = 1.0F / two_to(w.ssm_a[head] * softplus(a) * -LOG2_E);
        s.conv_out()[first + head][p] = times_sigmoid(1.0F, b);
        s.conv_out()[second + head][p] = decay;
        finite = finite && is_finite(a) && is_finite(b) && is_finite(decay);
    }
    run.fail(finite ? ZL_OK : ZL_NOT_FINITE);
}

// q = q / |q| / sqrt(head_size);  k = k / |k|
void normalize_key_head(Run &run, const ZlDescriptor &d, State &s, uint8_t key_head, uint8_t p,
                        KeyHead &to) {
#pragma HLS inline
    FloatSum sum;
#pragma HLS disaggregate variable=sum
#pragma HLS bind_storage variable=sum.total type=ram_s2p impl=lutram
#pragma HLS bind_storage variable=sum.field type=ram_s2p impl=lutram
    const uint8_t size = static_cast<uint8_t>(d.head_size);
    const float query_length = divide(1.0F, square_root(static_cast<float>(size)));
    for (uint8_t part = 0; part < 2; part++) {
#pragma HLS pipeline off
        const bool is_query = part == 0;
        const uint16_t first = (key_head + (is_query ? 0 : d.kv_heads)) * size;
    sum_head_squares:
        for (uint8_t i = 0; i < size; i++) {
#pragma HLS pipeline II=1
#pragma HLS dependence variable=sum.total type=inter direction=RAW distance=PARTIAL_SUMS dependent=true
#pragma HLS dependence variable=sum.field type=inter direction=RAW distance=PARTIAL_SUMS dependent=true
            const float value = s.conv_out()[first + i][p];
            sum.add(i, absolute(value * value));
        }
        const float squares = sum.value() + d.epsilon;
        run.expect_finite(field_of(squares));
        const float gain = divide(is_query ? query_length : 1.0F, square_root(squares));
    scale_key_head:
        for (uint8_t i = 0; i < size; i++) {
#pragma HLS pipeline II=1
            const float value = s.conv_out()[first + i][p] * gain;
            if (is_query) {
                to.q[i] = value;
            } else {
                to.k[i] = value;
            }
        }
    }
}

// Where one tile of S is, and its values.
struct Tile {
    uint32_t beat;    // in a state
    uint16_t first_v; // in s.conv_out()
    uint16_t first_y; // in s.y()
};

// The delta rule for one tile, at position p.
void update_tile(MemoryPort memory, const Run &run, State &s, const KeyHead &head, uint8_t keys,
                 float beta, float decay, Tile tile, uint8_t p) {
#pragma HLS inline
    float decayed[MAX_KEYS * TILE_QUADS][QUAD];
#pragma HLS array_partition variable=decayed type=complete dim=2
#pragma HLS bind_storage variable=decayed type=ram_s2p impl=bram
    float u[TILE_QUADS][QUAD];
#pragma HLS array_partition variable=u type=complete dim=2
#pragma HLS bind_storage variable=u type=ram_s2p impl=lutram
    float y[TILE_QUADS][QUAD];
#pragma HLS array_partition variable=y type=complete dim=2
#pragma HLS bind_storage variable=y type=ram_s2p impl=lutram
    const uint16_t beats = keys * TILE_QUADS;

start_sums:
    for (uint8_t j = 0; j < TILE; j++) {
#pragma HLS pipeline II=1
        u[j / QUAD][j % QUAD] = s.conv_out()[tile.first_v + j][p];
        y[j / QUAD][j % QUAD] = 0.0F;
    }

    // S = decay S;  u = v - k S
    ReadBurst before = read_burst(memory, run.state_before(p) + tile.beat, beats);
forget:
    for (uint16_t n = 0; n < beats; n++) {
#pragma HLS pipeline II=BEAT_CYCLES
#pragma HLS dependence variable=u type=inter direction=RAW distance=TILE_QUADS dependent=true
        const Beat beat = before[n];
        const float minus_k = negated(head.k[n / TILE_QUADS]);
        for (uint32_t j = 0; j < QUAD; j++) {
#pragma HLS unroll
            const float kept = decay * float_of(get_u32(beat, j));
            decayed[n][j] = kept;
            u[n % TILE_QUADS][j] += minus_k * kept;
        }
    }

    // S += beta k' u;  y = q S
    WriteBurst after = write_burst(memory, run.state_after(p) + tile.beat, beats);
learn_and_recall:
    for (uint16_t n = 0; n < beats; n++) {
#pragma HLS pipeline II=BEAT_CYCLES
#pragma HLS dependence variable=y type=inter direction=RAW distance=TILE_QUADS dependent=true
        const float beta_k = beta * head.k[n / TILE_QUADS];
        const float q = head.q[n / TILE_QUADS];
        Beat beat;
        for (uint32_t j = 0; j < QUAD; j++) {
#pragma HLS unroll
            const float learned = decayed[n][j] + beta_k * u[n % TILE_QUADS][j];
            set_u32(beat, j, bits_of(learned));
            y[n % TILE_QUADS][j] += q * learned;
        }
        after[n] = beat;
    }

keep_recalled:
    for (uint8_t j = 0; j < TILE; j++) {
#pragma HLS pipeline II=1
        s.y()[tile.first_y + j][p] = y[j / QUAD][j % QUAD];
    }
}

} // namespace

void delta_net(MemoryPort memory, Run &run, const ZlDescriptor &d, State &s, const Parameters &w,
               JobStream &job, ActivationStream &activation, ResultStream &result) {
#pragma HLS inline off
    Engine engine(run, s, job, activation, result);
    KeyHead key_head;
#pragma HLS disaggregate variable=key_head
#pragma HLS bind_storage variable=key_head.q type=ram_s2p impl=lutram
#pragma HLS bind_storage variable=key_head.k type=ram_s2p impl=lutram

    uint16_t first = 0; // the rows of W_qkv, W_alpha and W_beta lie one after the other
    for (uint8_t m = 0; m < ZL_DESCRIPTOR_MATRICES; m++) {
#pragma HLS pipeline off
        const ZlMatrix matrix = matrix_of(d, m);
        const uint16_t rows = static_cast<uint16_t>(matrix.rows);
        engine.multiply(matrix, rows, s.normed, /*reuse=*/m != 0);
    delta_rows:
        for (Rows at(run, rows); at.more(); at.next()) {
#pragma HLS pipeline II=1
            const uint8_t p = at.position();
            const uint16_t i = first + at.row();
            s.conv_in()[i][p] = engine.read_row(matrix, p) * s.gain[p] + bias_of(matrix, w, i);
        }
        engine.finish();
        first += rows;
    }

    const uint16_t channels = static_cast<uint16_t>(zl_conv_channels(&d));
    const uint16_t first_v = static_cast<uint16_t>(2 * zl_kv_width(&d));
    const uint8_t size = static_cast<uint8_t>(d.head_size);
    const uint8_t heads = static_cast<uint8_t>(d.heads);
    const uint8_t key_heads = static_cast<uint8_t>(d.kv_heads);
    const uint32_t layer = d.layer * zl_state_beats(&d);
    // Each position needs the state that the one before it leaves.
    for (uint8_t position = 0; position < run.end; position++) {
#pragma HLS pipeline off
        const uint8_t p = position % MAX_PASS;
        convolve(memory, run, d, s, p, layer + zl_delta_beats(&d));
        bool finite = true;
    activate_channels:
        for (uint16_t c = 0; c < channels; c++) {
#pragma HLS pipeline II=1
            const float sum = s.y()[c][p];
            const float silu = times_sigmoid(sum, sum);
            s.conv_out()[c][p] = silu;
            finite = finite && is_finite(silu);
        }
        run.fail(finite ? ZL_OK : ZL_NOT_FINITE);
        find_rates(run, d, s, w, p);

        for (uint8_t shared = 0; shared < key_heads; shared++) {
#pragma HLS pipeline off
            normalize_key_head(run, d, s, shared, p, key_head);
            // The value heads that share this key head.
            for (uint8_t head = shared; head < heads; head += key_heads) {
#pragma HLS pipeline off
                const float beta = s.conv_out()[channels + head][p];
                const float decay = s.conv_out()[channels + heads + head][p];
                for (uint8_t column = 0; column < size; column += TILE) {
#pragma HLS pipeline off
                    const uint16_t value = head * size + column;
                    const Tile tile = {layer + value / QUAD * size,
                                       static_cast<uint16_t>(first_v + value), value};
                    update_tile(memory, run, s, key_head, size, beta, decay, tile, p);
                }
            }
        }
    }
}

} // namespace zl
