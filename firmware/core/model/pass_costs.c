/* A pass is a row of stretches. In each, the engine needs some cycles and takes some words, while
 * the memory fills the prefetch buffer at its own rate. Whichever is slower sets the time.
 * tests/benchmarks/pass_costs.py compares the result with RTL simulation. */
#include "firmware/core/model/pass_costs.h"

#include <stddef.h>

#include "firmware/core/base/maths.h"
#include "layout/geometry.h"

/* Cycles in which the engine waits for pipelines to fill and to empty. */
#define MATRIX_LATENCY 200
#define ROUND_LATENCY 350
/* Many of the head's first rows enter the list of the best, which is slow. */
#define EARLY_ROWS 1024

/* A sequencer's cycles, as simulation shows them. All but the first are for each position. */
typedef struct {
    float descriptor;
    float embedding;  /* for each value of the row */
    float rope;       /* for each value of q */
    float caching;    /* for each layer */
    float context;    /* for each value of q: into attention, and out of it */
    float fetching;   /* for each layer with a state: the waits for it */
    float tap;        /* of a convolution, for each channel */
    float activation; /* for each of DeltaNet's channels: its SiLU, and its head's norm */
    float state;      /* for each beat of DeltaNet's matrices */
    float gate;       /* for each value that one multiplies */
    float gate_norm;  /* and more, if each head has a norm first */
    float beside;     /* the share of its matrix that runs while a convolution does */
    uint32_t early_ranking;
} Pace;

static const Pace RTL_PACE = {.embedding = 1.5F,
                              .context = 1.4F,
                              .fetching = 1400,
                              .tap = 1.5F,
                              .activation = 3.5F,
                              .state = 1.07F,
                              .gate = 1.5F,
                              .gate_norm = 3,
                              .beside = 0.25F,
                              .early_ranking = 7500};
static const Pace HLS_PACE = {.descriptor = 330,
                              .embedding = 13.4F,
                              .rope = 1.4F,
                              .caching = 1500,
                              .context = 2.7F,
                              .fetching = 3000,
                              .tap = 2,
                              .activation = 3,
                              .state = 4.6F,
                              .gate = 2,
                              .gate_norm = 2,
                              .early_ranking = 16500};

/* The cpu engine's instructions: for a weight, which a pass unpacks once, by the pass's positions;
 * and for a product in attention, a tap and a value of DeltaNet's state, which are each position's
 * own. */
static const float CPU_WEIGHT[ZL_MAX_PASS] = {0.73F, 1.22F, 1.62F, 1.90F};
#define CPU_PRODUCT 2.36F
#define CPU_TAP 4.0F
#define CPU_STATE 2.5F

typedef struct {
    const ZlPricedBuild *build;
    const Pace *pace;
    uint32_t positions;
    float cycles;
    float buffered;
} Pass;

static float larger(float a, float b) { return a > b ? a : b; }

static void spend(Pass *pass, float cycles, float words) {
    const float rate = pass->build->words_per_cycle;
    const float time = larger(cycles, (words - pass->buffered) / rate);
    pass->cycles += time;
    pass->buffered =
        -larger(words - pass->buffered - time * rate, -(float)pass->build->prefetch_words);
}

static uint32_t rows_of(const ZlDescriptor *d, const ZlMatrix *m) {
    return d->opcode == ZL_OP_LM_HEAD ? d->row_count : m->rows;
}

static uint32_t keys_of(const ZlDescriptor *d, uint32_t position) {
    return d->opcode == ZL_OP_ATTENTION ? position + 1 - zl_window_start(d, position) : 0;
}

/* The RTL sends four values a cycle, the last vector while the engine runs. The HLS kernels take a
 * norm at one value a cycle, and quantize while the engine runs. */
static void send_input(Pass *pass, const ZlMatrix *m, bool is_normed) {
    const uint32_t by_rtl = (pass->positions - 1) * m->columns / ZL_BEAT_FLOATS;
    const uint32_t by_hls = is_normed ? pass->positions * (m->columns + MATRIX_LATENCY) : 0;
    spend(pass, (float)((pass->build->is_hls ? by_hls : by_rtl) + MATRIX_LATENCY), 0);
}

/* Each position's rows keep the sequencer for `row_cycles`, while the engine goes on. */
static void multiply(Pass *pass, const ZlMatrix *m, uint32_t rows, uint32_t row_cycles) {
    const float words = (float)zl_matrix_words(m, rows);
    const float weight_words = (float)rows * (float)m->columns / (ZL_PORTS * ZL_BLOCK);
    const float more_turns = (float)(zl_ceil_div(pass->positions, pass->build->banks) - 1);
    spend(pass, larger(words + more_turns * weight_words, (float)(row_cycles * pass->positions)),
          words);
}

static void attend(Pass *pass, const ZlDescriptor *d, uint32_t keys) {
    const uint32_t spans = zl_ceil_div(zl_row_words(d->head_size), pass->build->head_lanes);
    const uint32_t most_heads = ZL_QUERY_SPANS / (spans * pass->positions);
    const uint32_t rounds = d->kv_heads * zl_ceil_div(d->heads / d->kv_heads, most_heads);
    const float words = (float)rounds * (float)zl_cache_words(d->head_size, keys);
    const float scores = (float)(d->heads * pass->positions * spans) * (float)keys;
    const float values = (float)(pass->positions * zl_query_width(d));
    spend(pass, values * pass->pace->rope + (float)pass->positions * pass->pace->caching, 0);
    const float in_and_out = values * pass->pace->context + (float)(rounds * ROUND_LATENCY);
    spend(pass, larger(words, scores) + in_and_out, words);
}

static uint32_t taps_of(const ZlDescriptor *d) {
    return zl_has_state(d) ? d->window * zl_conv_channels(d) : 0;
}

/* Positions share no work on a state: each starts from the one before. */
static void advance_state(Pass *pass, const ZlDescriptor *d) {
    const Pace *pace = pass->pace;
    const uint32_t activated = d->opcode == ZL_OP_DELTA_NET ? zl_conv_channels(d) : 0;
    const float cycles = pace->fetching + (float)taps_of(d) * pace->tap +
                         (float)activated * pace->activation +
                         (float)zl_delta_beats(d) * pace->state;
    const float hidden = (float)zl_matrix_words(d->matrix, d->matrix->rows) * pace->beside;
    spend(pass, larger(0, (float)pass->positions * cycles - hidden), 0);
}

static void gate_and_project(Pass *pass, const ZlDescriptor *d) {
    const ZlMatrix *output = &d->matrix[0];
    const ZlMatrix *gate = &d->matrix[1];
    const float each =
        pass->pace->gate +
        (d->opcode == ZL_OP_GATED_OUTPUT && d->q_norm != 0 ? pass->pace->gate_norm : 0);
    send_input(pass, gate, true);
    multiply(pass, gate, gate->rows, gate->rows);
    spend(pass, (float)(pass->positions * gate->rows) * each, 0);
    send_input(pass, output, false);
    multiply(pass, output, output->rows, output->rows);
}

static void rank_logits(Pass *pass, const ZlDescriptor *d) {
    uint32_t rows = d->row_count;
    if ((d->flags & ZL_FLAG_CONTINUE) == 0) {
        const uint32_t early_rows = zl_min(rows, EARLY_ROWS);
        send_input(pass, d->matrix, true);
        multiply(pass, d->matrix, early_rows, pass->pace->early_ranking);
        rows -= early_rows;
    }
    multiply(pass, d->matrix, rows, rows);
}

static void multiply_all(Pass *pass, const ZlDescriptor *d) {
    bool has_input = false;
    for (uint32_t i = 0; i < ZL_DESCRIPTOR_MATRICES; i++) {
        const ZlMatrix *m = &d->matrix[i];
        const bool is_down = d->opcode == ZL_OP_MLP && i == 2;
        if (m->rows == 0) {
            continue;
        }
        if (!has_input || is_down) {
            send_input(pass, m, d->opcode != ZL_OP_ATTENTION && !is_down);
        }
        multiply(pass, m, m->rows, m->rows);
        has_input = true;
    }
}

static float accelerator_cycles(Pass pass, const ZlDescriptor *d, const ZlDescriptor *end,
                                uint32_t position) {
    for (; d < end; d++) {
        spend(&pass, pass.pace->descriptor, 0);
        if (d->opcode == ZL_OP_EMBED) {
            spend(&pass, (float)(pass.positions * d->width) * pass.pace->embedding, 0);
        } else if (d->opcode == ZL_OP_LM_HEAD) {
            rank_logits(&pass, d);
        } else {
            if (d->opcode == ZL_OP_ATTENTION) {
                attend(&pass, d, keys_of(d, position));
            }
            if (zl_has_output_gate(d)) {
                gate_and_project(&pass, d);
            } else {
                multiply_all(&pass, d);
            }
            if (zl_has_state(d)) {
                advance_state(&pass, d);
            }
        }
    }
    return pass.cycles;
}

static float cpu_instructions(uint32_t positions, const ZlDescriptor *d, const ZlDescriptor *end,
                              uint32_t position) {
    float work = 0;
    for (; d < end; d++) {
        const float products = 2 * (float)zl_query_width(d) * (float)keys_of(d, position);
        const float values = (float)zl_delta_beats(d) * ZL_BEAT_BYTES / sizeof(float);
        work += (float)positions *
                (products * CPU_PRODUCT + (float)taps_of(d) * CPU_TAP + values * CPU_STATE);
        for (uint32_t i = 0; i < ZL_DESCRIPTOR_MATRICES && d->opcode != ZL_OP_EMBED; i++) {
            const ZlMatrix *m = &d->matrix[i];
            const float weights = m->rows != 0 ? (float)rows_of(d, m) * (float)m->columns : 0;
            work += weights * CPU_WEIGHT[positions - 1];
        }
    }
    return work;
}

ZlPassCosts zl_pass_costs(const ZlPricedBuild *build, const ZlDescriptor *descriptors,
                          uint32_t count, uint32_t position) {
    const ZlDescriptor *end = descriptors + count;
    const Pace *pace = build != NULL && build->is_hls ? &HLS_PACE : &RTL_PACE;
    ZlPassCosts costs;
    for (uint32_t guesses = 0; guesses < ZL_MAX_PASS; guesses++) {
        const Pass pass = {.build = build, .pace = pace, .positions = guesses + 1};
        costs.with[guesses] = build != NULL
                                  ? accelerator_cycles(pass, descriptors, end, position)
                                  : cpu_instructions(pass.positions, descriptors, end, position);
    }
    for (uint32_t guesses = ZL_MAX_PASS; guesses-- > 0;) {
        costs.with[guesses] /= costs.with[0];
    }
    return costs;
}
