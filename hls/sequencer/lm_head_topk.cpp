// The head, with a streaming top-k. For the residual x:         golden: logits() in model.py
//     h           = norm(x) * scale          [width]    norm.cpp has done this
//     logits      = W_head h                 [vocabulary]
//     logits      = cap tanh(logits / cap)   only in Gemma 2
//     best        = the k largest logits, with their tokens
//     log_sum_exp = log(sum(e^logits))       so that log P(token) = logit - log_sum_exp
// Only a slice of 256 logits is ever held: they are ranked as they leave the engine.
#include <stddef.h>

#include "hls/sequencer/fetches.hpp"
#include "hls/sequencer/kernels.hpp"
#include "hls/sequencer/logarithm.hpp"
#include "hls/sequencer/logistic.hpp"
#include "hls/sequencer/long_sum.hpp"

namespace zl {
namespace {

static_assert(ZL_MAX_VOCABULARY <= 1 << (62 - 24 - WideSum::GUARD_BITS), "the sum must fit int64");

// cap tanh(logit / cap) = 2 cap / (1 + e^(-2 logit / cap)) - cap
struct LogitCap {
    explicit LogitCap(const ZlDescriptor &d)
        : is_on(has_soft_cap(d)), cap(d.soft_cap),
          slope(is_on ? divide(-2.0F * LOG2_E, cap) : 0.0F) {}

    float operator()(float logit) const {
        return is_on ? logistic(times_pow2(cap, 1), logit * slope) - cap : logit;
    }

    bool is_on;
    float cap;
    float slope;
};

// A key is a logit's bits, changed so that they sort as unsigned integers: those compare in a
// cycle.
uint32_t key_of(float logit) {
#pragma HLS inline
    return (bits_of(logit) & SIGN_BIT) != 0 ? ~bits_of(logit) : bits_of(logit) | SIGN_BIT;
}

uint32_t logit_bits(uint32_t key) {
#pragma HLS inline
    return (key & SIGN_BIT) != 0 ? key & ~SIGN_BIT : ~key;
}

struct Candidate {
    uint32_t key;
    uint32_t token;
};

// For each position, a list of the best candidates so far, largest first.
struct TopK {
    Candidate best[MAX_PASS][ZL_MAX_TOP_K];
    uint8_t count[MAX_PASS];
    uint32_t threshold[MAX_PASS]; // the key to beat: the k-th, or 0 while there are fewer
};

// One step of an insertion sort, for a candidate above the threshold. It takes the first place that
// it beats, the rest move down, and the last drops out. On a tie the earlier token stays ahead.
void insert(TopK &top, uint8_t p, uint8_t k, Candidate candidate) {
#pragma HLS inline
    const uint8_t count = top.count[p];
    const uint8_t places = lesser<uint8_t>(count + 1, k);
    Candidate moving = candidate;
    uint32_t last_key = 0;
insert_candidate:
    for (uint8_t place = 0; place < places; place++) {
#pragma HLS pipeline II=1
#pragma HLS dependence variable=top.best type=inter dependent=false
        const Candidate holder = top.best[p][place];
        if (place == count || candidate.key > holder.key) {
            top.best[p][place] = moving;
            last_key = moving.key;
            moving = holder;
        }
    }
    top.count[p] = places;
    top.threshold[p] = places == k ? last_key : 0;
}

// A ZlOutcome: a beat with the count and the log-sum-exp, then two candidates to a beat.
void write_outcome(MemoryPort memory, const Run &run, const TopK &top, uint8_t p,
                   float log_sum_exp) {
#pragma HLS inline
    constexpr uint32_t BEATS = sizeof(ZlOutcome) / ZL_BEAT_BYTES;
    constexpr uint32_t TO_A_BEAT = ZL_BEAT_BYTES / sizeof(ZlCandidate);
    static_assert(offsetof(ZlOutcome, best) == ZL_BEAT_BYTES, "they follow the first beat");
    const uint32_t header[QUAD] = {top.count[p], bits_of(log_sum_exp), 0, 0};
    WriteBurst sink = write_burst(memory, run.program.outcome + p * BEATS, BEATS);
write_candidates:
    for (uint8_t n = 0; n < BEATS; n++) {
#pragma HLS pipeline II=TO_A_BEAT
        Beat beat;
        for (uint32_t j = 0; j < TO_A_BEAT; j++) {
#pragma HLS unroll
            const uint32_t place = ((n - 1U) * TO_A_BEAT + j) % ZL_MAX_TOP_K;
            const Candidate each = top.best[p][place];
            const bool taken = place < header[0];
            set_u32(beat, 2 * j, n == 0 ? header[2 * j] : (taken ? each.token : 0));
            set_u32(beat, 2 * j + 1,
                    n == 0 ? header[2 * j + 1] : (taken ? logit_bits(each.key) : 0));
        }
        sink[n] = beat;
    }
}

// For a caller that wants every logit: a slice of them, from s.out.
void write_logits(MemoryPort memory, const Run &run, const ZlMatrix &head, const State &s,
                  uint32_t slice_start, uint16_t rows) {
#pragma HLS inline
    for (uint8_t position = run.first; position < run.end; position++) {
#pragma HLS pipeline off
        const uint8_t p = position % MAX_PASS;
        const uint32_t own = run.program.logits + p * zl_logits_beats(head.rows);
        WriteBurst sink = write_burst(memory, own + slice_start / QUAD, rows / QUAD);
    store_logits:
        for (uint16_t quad = 0; quad < rows / QUAD; quad++) {
#pragma HLS pipeline II=1
            Beat beat;
            for (uint32_t j = 0; j < QUAD; j++) {
#pragma HLS unroll
                set_u32(beat, j, bits_of(s.out[quad * QUAD + j][p]));
            }
            sink[quad] = beat;
        }
    }
}

} // namespace

void lm_head_topk(MemoryPort memory, Run &run, const ZlDescriptor &d, bool is_last_page, State &s,
                  JobStream &job, ActivationStream &activation, ResultStream &result) {
#pragma HLS inline off
    // The vocabulary comes in pages of 2,048 rows or more, a descriptor each, and the rows of a
    // page in slices. These two last from page to page.
    static TopK top;
#pragma HLS disaggregate variable=top
#pragma HLS aggregate variable=top.best compact=bit
#pragma HLS bind_storage variable=top.best type=ram_s2p impl=bram
    static PowerSum sum_exp[MAX_PASS];
#pragma HLS bind_storage variable=sum_exp type=ram_s2p impl=lutram

    Engine engine(run, s, job, activation, result);
    const ZlMatrix head = d.matrix[0];
    const RowRange streamed = streamed_rows(d, 0); // the page, and a few rows around it
    const bool continues = has_flag(d, ZL_FLAG_CONTINUE);
    if (!continues) {
        for (uint8_t p = 0; p < MAX_PASS; p++) {
#pragma HLS pipeline off
            top.count[p] = 0;
            top.threshold[p] = 0;
            sum_exp[p].clear();
        }
    }
    engine.multiply(head, streamed.count, s.normed, /*reuse=*/continues);
    const LogitCap capped(d);

    // An insertion takes up to k cycles, but few logits need one. So a slice of them streams by at
    // one a cycle, those above the threshold are noted, and they are inserted after the slice.
    for (uint32_t done = 0; done < streamed.count; done += SLICE_ROWS) {
#pragma HLS pipeline off
        const uint32_t slice_start = streamed.first + done;
        const uint16_t rows = static_cast<uint16_t>(lesser(streamed.count - done, SLICE_ROWS));
        uint16_t noted[SLICE_ROWS * MAX_PASS]; // row * MAX_PASS + position
#pragma HLS bind_storage variable=noted type=ram_s2p impl=bram
        uint16_t noted_count = 0;
        bool finite = true;
    stream_logits:
        for (Rows at(run, rows); at.more(); at.next()) {
#pragma HLS pipeline II=1
#pragma HLS dependence variable=sum_exp type=inter direction=RAW distance=PARTIAL_SUMS dependent=true
            const uint8_t p = at.position();
            const uint32_t token = slice_start + at.row();
            const float row = engine.read_row(head, p) * s.gain[p];
            const float logit = capped(row);
            s.out[at.row()][p] = logit;
            if (token - d.first_row < d.row_count) { // in the page: unsigned, so both ends count
                finite = finite && is_finite(row);
                sum_exp[p].add(token, pow2(logit * LOG2_E));
                // Rows beyond the tokenizer's last token are padding, which can't be chosen.
                if (token < run.program.token_count && key_of(logit) > top.threshold[p]) {
                    noted[noted_count++] = at.row() * MAX_PASS + p;
                }
            }
        }
        run.fail(finite ? ZL_OK : ZL_NOT_FINITE);

        for (uint16_t n = 0; n < noted_count; n++) {
#pragma HLS pipeline off
            const uint16_t row = noted[n] / MAX_PASS;
            const uint8_t p = noted[n] % MAX_PASS;
            const uint32_t key = key_of(s.out[row][p]);
            if (key > top.threshold[p]) { // it may have risen since
                insert(top, p, static_cast<uint8_t>(run.program.top_k), {key, slice_start + row});
            }
        }
        if (run.program.logits != 0) {
            write_logits(memory, run, head, s, slice_start, rows);
        }
    }
    engine.finish();

    for (uint8_t p = run.first; is_last_page && run.status == ZL_OK && p < run.end; p++) {
#pragma HLS pipeline off
        write_outcome(memory, run, top, p % MAX_PASS, logarithm(sum_exp[p % MAX_PASS].merged()));
    }
}

} // namespace zl
