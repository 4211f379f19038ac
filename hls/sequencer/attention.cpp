// Attention. For each query head q:                           golden: _attention() in model.py
//     score[t] = q . K[t] / sqrt(head_size)             for each position t that q sees
//     score[t] = cap tanh(score[t] / cap)               only in Gemma 2
//     y        = sum(softmax(score)[t] V[t])  =  sum(e^score[t] V[t]) / sum(e^score[t])
// gated_output.cpp ends the layer:  x += W_out y
//
// The engine streams the KV cache once and does the products. This kernel is the softmax:
//     the engine gives q . K[t];                       softmax_shares() answers e^score[t], a share
//     the engine adds up the shares, and share V[t];   divide_sums() divides the two
// The engine's half is hls/engine/mix.cpp. It keeps each sum at the largest exponent so far, and
// shifts it down when a larger share comes: the online softmax's rescaling, in powers of two.
#include "hls/sequencer/engine.hpp"
#include "hls/sequencer/heads.hpp"
#include "hls/sequencer/kernels.hpp"
#include "hls/sequencer/logistic.hpp"
#include "hls/sequencer/rounds.hpp"
#include "hls/sequencer/scalars.hpp"

namespace zl {
namespace {

// One head of one position, while the engine holds it.
struct Query {
    uint8_t position;    // in the pass
    uint16_t first_quad; // of its head
    int16_t unit;        // the engine has it in units of 2^unit
    uint16_t first_seen; // it attends to the positions from here, where its window starts,
    uint16_t last_seen;  // to its own
};

using Queries = Query[ZL_QUERY_SPANS];

// A soft cap, for a score that is already times log2(e).
//     cap tanh(score / cap) + cap = 2 cap / (1 + e^(-2 score / cap))
// The `+ cap` makes every share larger by the same factor, which the softmax divides out.
struct ScoreCap {
    explicit ScoreCap(const ZlDescriptor &d)
        : is_on(has_soft_cap(d)), height(2.0F * d.soft_cap * LOG2_E),
          slope(is_on ? divide(-2.0F, d.soft_cap) : 0.0F) {}

    float operator()(float score) const { return is_on ? logistic(height, score * slope) : score; }

    bool is_on;
    float height;
    float slope;
};

// The softmax's numerators, for `count` positions t:
//     share = e^(q . K[t] scale) = 2^(q . K[t] scale log2(e)),    scale = 1 / sqrt(head_size)
// A share stays a mantissa and an integer exponent, so it can't overflow. That is why no maximum is
// taken off first, and why one walk over the cache is enough.
void softmax_shares(Engine &engine, const Queries queries, uint8_t query_count, uint16_t first,
                    uint16_t count, float scale_log2_e, const ScoreCap &capped) {
#pragma HLS inline
    const uint8_t last_query = query_count - 1;
    const uint16_t end = first + count;
    uint8_t n = 0;
    // For each t, for each query n. The two loops are written as one, so the pipeline never drains.
softmax:
    for (uint16_t t = first; t != end; t += wraps(n, last_query) ? 1 : 0) {
#pragma HLS pipeline II=1
        const Query query = queries[n];
        // Bits 63..16 are the integer q . K[t]. The cache holds K[t] and V[t] as int16, in units of
        // 2^key_unit and 2^value_unit.
        const int64_t word = engine.read();
        const int8_t key_unit = static_cast<int8_t>(word);        // bits 7..0
        const int8_t value_unit = static_cast<int8_t>(word >> 8); // bits 15..8
        const float dot = to_float(word >> ZL_SCORE_EXPONENT_BITS, query.unit + key_unit);
        const Scaled share = pow2(capped(dot * scale_log2_e));

        const bool seen = t >= query.first_seen && t <= query.last_seen; // the causal mask
        ZlActivation out = {};
        set_i32(out, ZL_SHARE_MANTISSA, seen ? share.mantissa : 0);
        set_i32(out, ZL_SHARE_EXPONENT, seen ? share.exponent : NO_EXPONENT);
        set_i32(out, ZL_SHARE_VALUE_EXPONENT, seen ? share.exponent + value_unit : NO_EXPONENT);
        engine.send(out);
    }
}

// The softmax's division: y = sum(share V) / sum(share).
void divide_sums(Engine &engine, const ZlDescriptor &d, State &s, const Queries queries,
                 uint8_t query_count) {
#pragma HLS inline
    constexpr int32_t DENOMINATOR_UNIT = -(FRACTION_BITS + ZL_SHARE_GUARD_BITS);
    constexpr int32_t SUM_UNIT = -(FRACTION_BITS + 1); // V's weights have one more fraction bit
    float reciprocal[ZL_QUERY_SPANS];
    int16_t unit[ZL_QUERY_SPANS];
    // Two words for each query: sum(share), then the exponent of sum(share V) relative to it.
    for (uint8_t n = 0; n < query_count; n++) {
#pragma HLS pipeline off
        reciprocal[n] = divide(1.0F, to_float(engine.read(), DENOMINATOR_UNIT));
        unit[n] = static_cast<int16_t>(engine.read() + SUM_UNIT);
    }

    // The sums come as a matrix's rows do: four channels of each query in turn.
    const uint8_t quads = static_cast<uint8_t>(d.head_size / QUAD);
    const uint8_t last_step = static_cast<uint8_t>(query_count * QUAD - 1);
    uint8_t step = 0;
context_values:
    for (uint8_t quad = 0; quad != quads; quad += wraps(step, last_step) ? 1 : 0) {
#pragma HLS pipeline II=1
        const uint8_t n = step / QUAD;
        const Query query = queries[n];
        s.y()[(query.first_quad + quad) * QUAD + step % QUAD][query.position % MAX_PASS] =
            to_float(engine.read(), unit[n]) * reciprocal[n];
    }
}

// Gives the engine the round's heads of each position, as int24, and notes them in `queries`.
void send_queries(Engine &engine, const Run &run, const ZlDescriptor &d, State &s,
                  const Round &round, Queries queries) {
#pragma HLS inline
    const uint8_t quads = static_cast<uint8_t>(d.head_size / QUAD);
    const uint8_t last_quad = padded_quads(d) - 1;
    const uint8_t end = round.first_head + round.heads();
    uint8_t n = 0;
    for (uint8_t position = 0; position < run.end; position++) {
#pragma HLS pipeline off
        const uint8_t p = position % MAX_PASS;
        const uint16_t own = static_cast<uint16_t>(run.program.position + p);
        const uint16_t oldest = static_cast<uint16_t>(zl_window_start(&d, own));
        uint8_t quad = 0;
    send_query_quads:
        for (uint8_t head = round.first_head; head != end; head += wraps(quad, last_quad) ? 1 : 0) {
#pragma HLS pipeline II=1
            const uint8_t peak = s.head_peak[head][p];
            const uint16_t first_quad = head * quads;
            ZlActivation word = {};
            for (uint32_t j = 0; j < QUAD; j++) {
#pragma HLS unroll
                const float q = quad < quads ? s.heads()[(first_quad + quad) * QUAD + j][p] : 0.0F;
                set_i32(word, j, quantize<ZL_QUERY_BITS>(q, peak));
            }
            engine.send(word);
            if (quad == 0) {
                const int16_t unit = static_cast<int16_t>(scale_exponent<ZL_QUERY_BITS>(peak));
                queries[n++] = {p, first_quad, unit, oldest, own};
            }
        }
    }
}

// The pass's own k and v come from the chip, so attention never waits for the cache's writes.
void send_own_kv(Engine &engine, const Run &run, const ZlDescriptor &d, State &s, uint8_t kv_head) {
#pragma HLS inline
    const uint8_t last_quad = padded_quads(d) - 1;
    for (uint8_t position = 0; position < run.end; position++) {
#pragma HLS pipeline off
        const uint8_t p = position % MAX_PASS;
        const uint16_t exponents = kv_exponents(d, s, kv_head, p);
        uint8_t quad = 0;
        uint64_t previous = 0;
    send_kv_quads:
        for (uint8_t row = 0; row != 2; row += wraps(quad, last_quad) ? 1 : 0) {
#pragma HLS pipeline II=1
            const uint64_t values = quantize_head(d, s, kv_index(d, kv_head, row == 1), quad, p);
            if (quad % 2 == 1) {
                engine.send(word_of(previous, values, exponents));
            }
            previous = values;
        }
    }
}

} // namespace

void attention(Run &run, const ZlDescriptor &d, State &s, JobStream &job,
               ActivationStream &activation, ResultStream &result) {
#pragma HLS inline off
    Engine engine(run, s, job, activation, result);
    Queries queries;
#pragma HLS aggregate variable=queries compact=bit
#pragma HLS bind_storage variable=queries type=ram_s2p impl=lutram

    const float usual_scale = divide(1.0F, square_root(static_cast<float>(d.head_size)));
    const float scale_log2_e = (is_zero(d.score_scale) ? usual_scale : d.score_scale) * LOG2_E;
    run.expect_finite(field_of(scale_log2_e));
    const ScoreCap capped(d);
    const uint16_t first_cached = static_cast<uint16_t>(first_streamed(run.program, d));
    const uint16_t first_own = static_cast<uint16_t>(run.program.position);

    // A round takes one KV head, and the query heads that share it.
    for (Round round(run.program, d); round.kv_head < d.kv_heads; round.advance()) {
#pragma HLS pipeline off
        const uint8_t query_count = round.heads() * run.end;
        ZlJob command = {};
        command.blocks = static_cast<uint16_t>(zl_row_words(d.head_size));
        command.more_vectors = query_count - 1;
        command.head_quads = static_cast<uint8_t>(d.head_size / QUAD);

        // First the positions in the cache, then the pass's own. Each part is two jobs, which run
        // side by side: one gives the scores, and one mixes V by the shares.
        for (uint8_t part = 0; part < 2; part++) {
#pragma HLS pipeline off
            const bool cached = part == 0;
            const uint16_t count = cached ? first_own - first_cached : run.end;
            command.rows = count;
            command.kind = cached ? ZL_JOB_SCORE_CACHE : ZL_JOB_SCORE_FRESH;
            engine.start(command);
            if (cached) {
                send_queries(engine, run, d, s, round, queries);
            } else {
                send_own_kv(engine, run, d, s, round.kv_head);
            }
            keep_order();
            command.kind = cached ? ZL_JOB_MIX : ZL_JOB_MIX_LAST;
            engine.start(command);
            softmax_shares(engine, queries, query_count, cached ? first_cached : first_own, count,
                           scale_log2_e, capped);
            engine.finish();
        }
        divide_sums(engine, d, s, queries, query_count);
    }
}

} // namespace zl
