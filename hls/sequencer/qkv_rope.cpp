// Q, K and V, with RoPE. For the residual x:                  golden: _attention() in model.py
//     h       = norm(x)                       [width]    norm.cpp has done this
//     q, k, v = W_q h, W_k h, W_v h           [heads, kv_heads, kv_heads][head_size]
//     q, k    = rope(q), rope(k)              Qwen3 and Gemma first take each head's RMS norm
//     k and v join the KV cache
// A pass takes up to four positions at once, so a tensor is t[i][p]: value i of position p.
#include "hls/sequencer/engine.hpp"
#include "hls/sequencer/kernels.hpp"
#include "hls/sequencer/kv_cache.hpp"
#include "hls/sequencer/norm.hpp"

namespace zl {
namespace {

// RoPE turns each pair (a, b) of every head of q and k by an angle that grows with the position:
//     a' = a cos - b sin;    b' = b cos + a sin
// The exporter makes every model's pairs adjacent. The firmware gives each position of the pass a
// table of head_size values: cos and sin for each pair.
void rope(const Run &run, const ZlDescriptor &d, State &s, const Parameters &w) {
#pragma HLS inline
    Inner &qk = s.rotated(); // q, k and v, one after the other; turned in place
    const uint16_t pairs = static_cast<uint16_t>((zl_query_width(&d) + zl_kv_width(&d)) / 2);
    const uint8_t last_of_head = static_cast<uint8_t>(d.head_size / 2 - 1);
    for (uint8_t position = 0; position < run.end; position++) {
#pragma HLS pipeline off
        const uint8_t p = position % MAX_PASS; // never wraps: it tells HLS the index's range
        uint8_t of_head = 0;                   // the pair's place in its head
    rotate_pairs:
        for (uint16_t pair = 0; pair < pairs; pair++) {
#pragma HLS pipeline II=2
#pragma HLS dependence variable=qk type=inter dependent=false
            const uint16_t angle = p * (d.head_size / 2) + of_head;
            const float cos = w.angles[2 * angle];
            const float sin = w.angles[2 * angle + 1];
            const float a = qk[2 * pair][p];
            const float b = qk[2 * pair + 1][p];
            qk[2 * pair][p] = a * cos - b * sin;
            qk[2 * pair + 1][p] = b * cos + a * sin;
            wraps(of_head, last_of_head); // of_head = (of_head + 1) % (head_size / 2)
        }
    }
}

} // namespace

void qkv_rope(MemoryPort memory, Run &run, const ZlDescriptor &d, State &s, const Parameters &w,
              JobStream &job, ActivationStream &activation, ResultStream &result) {
#pragma HLS inline off
    Engine engine(run, s, job, activation, result);

    uint16_t first = 0; // q, k and v lie one after the other
    for (uint8_t m = 0; m < ZL_DESCRIPTOR_MATRICES; m++) {
#pragma HLS pipeline off
        const ZlMatrix matrix = matrix_of(d, m);
        const uint16_t rows = static_cast<uint16_t>(matrix.rows);
        engine.multiply(matrix, rows, s.normed, /*reuse=*/m != 0);
    qkv_rows:
        for (Rows at(run, rows); at.more(); at.next()) {
#pragma HLS pipeline II=1
            const uint8_t p = at.position();
            const uint16_t i = first + at.row();
            // The norm's 1 / rms, its gain, comes after the matrix: W (g h) = g (W h).
            const float row = engine.read_row(matrix, p) * s.gain[p] + bias_of(matrix, w, i);
            s.qkv()[i][p] = row; // stays as it is, for the trace
            s.rotated()[i][p] = row;
        }
        engine.finish();
        first += rows;
    }

    for (uint8_t head = 0; d.q_norm != 0 && head < d.heads + d.kv_heads; head++) {
#pragma HLS pipeline off
        const uint16_t first_weight = HEAD_NORMS + (head < d.heads ? 0 : d.head_size); // q's or k's
        normalize_head(run, d, w, s.rotated(), head, first_weight);
    }
    if (has_flag(d, ZL_FLAG_ROPE)) {
        rope(run, d, s, w);
    }
    scale_heads(run, d, s, w);          // heads.hpp
    append_to_cache(memory, run, d, s); // kv_cache.hpp
}

} // namespace zl
