#include "firmware/core/microcode/microcode.h"

#include <string.h>

#include "firmware/core/microcode/translation.h"
#include "layout/program_check.h"

/* Fetches are queued this many descriptors early, so the memory works on between matrices. */
#define LOOKAHEAD 2
#define OUTCOME_BEATS ((uint32_t)sizeof(ZlOutcome) / ZL_BEAT_BYTES)

_Static_assert((LOOKAHEAD + 1) * (ZL_MAX_HEADS + 2) <= ZL_FETCH_FIFO_DEPTH / 2,
               "a full queue of fetches would hold up the jobs that empty it");

static void check(const ZlMicroSource *source, ZlMicrocode *made) {
    ZlCheckState state = {0};
    made->status = zl_check_program(source->program);
    for (uint32_t i = 0; made->status == ZL_OK && i < source->program->descriptor_count; i++) {
        made->progress = i;
        const ZlDescriptor *d = &source->descriptors[i];
        made->status = zl_check_descriptor(source->program, d, &state);
        if (made->status == ZL_OK && zl_has_state(d)) {
            made->status = zl_check_states(source->program, d, source->states);
        }
    }
}

static void fetch(ZlTranslation *t, const ZlDescriptor *d) {
    if (d->opcode == ZL_OP_QKV_ROPE) {
        zl_fetch_qkv(&t->out, d);
    } else if (d->opcode == ZL_OP_ATTENTION) {
        zl_fetch_attention(&t->out, d, t->source->head_lanes);
    } else if (d->opcode == ZL_OP_SHORT_CONV) {
        zl_fetch_short_conv(&t->out, d);
    } else if (d->opcode == ZL_OP_DELTA_NET) {
        zl_fetch_delta_net(&t->out, d);
    } else if (d->opcode == ZL_OP_GATED_OUTPUT) {
        zl_fetch_output(&t->out, d);
    } else if (d->opcode == ZL_OP_MLP) {
        zl_fetch_mlp(&t->out, d);
    } else if (d->opcode == ZL_OP_LM_HEAD) {
        zl_fetch_matrix(&t->out, d, &d->matrix[0]);
    }
}

static void translate(ZlTranslation *t, uint32_t index) {
    static void (*const kernels[])(ZlTranslation *) = {
        [ZL_OP_EMBED] = zl_translate_embed,
        [ZL_OP_QKV_ROPE] = zl_translate_qkv_rope,
        [ZL_OP_ATTENTION] = zl_translate_attention,
        [ZL_OP_MLP] = zl_translate_mlp,
        [ZL_OP_LM_HEAD] = zl_translate_lm_head,
        [ZL_OP_SHORT_CONV] = zl_translate_short_conv,
        [ZL_OP_DELTA_NET] = zl_translate_delta_net,
        [ZL_OP_GATED_OUTPUT] = zl_translate_gated_output,
    };
    const ZlProgram *program = t->source->program;
    t->d = &t->source->descriptors[index];
    t->next = index + 1 < program->descriptor_count ? t->d + 1 : NULL;
    if (index == 0 && program->input != 0) {
        zl_translate_input(t);
    }
    t->out.first = t->d->opcode == ZL_OP_LM_HEAD ? (uint8_t)program->headless : 0;
    kernels[t->d->opcode](t);
    t->out.traced += zl_trace_beats(t->d);
}

static ZlBounds region(uint32_t address, uint32_t beats) {
    return (ZlBounds){address, address != 0 ? beats : 0};
}

static void bound(const ZlMicroSource *source, ZlBounds regions[ZL_REGIONS]) {
    const ZlProgram *program = source->program;
    const uint32_t positions = zl_pass_positions(program);
    uint32_t logits = 0;
    for (uint32_t i = 0; i < program->descriptor_count; i++) {
        const ZlDescriptor *d = &source->descriptors[i];
        const uint32_t beats = d->opcode == ZL_OP_LM_HEAD ? zl_logits_beats(d->matrix[0].rows) : 0;
        logits = beats > logits ? beats : logits;
        if (zl_has_state(d)) {
            regions[ZL_REGION_STATES] = (ZlBounds){source->states->address, source->states->beats};
        }
    }
    regions[ZL_REGION_CODE] = source->code_room;
    regions[ZL_REGION_WEIGHTS] = (ZlBounds){program->weights, program->weights_beats};
    regions[ZL_REGION_INPUT] =
        region(program->input, positions * zl_input_beats(source->descriptors));
    regions[ZL_REGION_ROPE] = region(program->rope, 2 * positions * ZL_HEAD_QUADS);
    regions[ZL_REGION_CACHE] = region(program->cache, ZL_PORTS * program->cache_stride);
    regions[ZL_REGION_TRACE] = region(program->trace, positions * program->trace_beats);
    regions[ZL_REGION_LOGITS] = region(program->logits, positions * logits);
    regions[ZL_REGION_OUTCOMES] = region(program->outcome, positions * OUTCOME_BEATS);
}

void zl_translate(const ZlMicroSource *source, ZlMicrocode *made) {
    const ZlProgram *program = source->program;
    *made = (ZlMicrocode){0};
    check(source, made);
    if (made->status != ZL_OK) {
        return;
    }
    ZlTranslation t = {.source = source,
                       .out = {.program = program,
                               .code = source->code,
                               .data_start = (size_t)source->code_room.beats * ZL_BEAT_BYTES,
                               .last = (uint8_t)program->more_positions}};
    uint32_t fetched = 0;
    for (uint32_t i = 0; t.status == ZL_OK && i < program->descriptor_count; i++) {
        made->progress = i;
        zl_emit_mark(&t.out, i);
        for (; fetched <= i + LOOKAHEAD && fetched < program->descriptor_count; fetched++) {
            fetch(&t, &source->descriptors[fetched]);
        }
        translate(&t, i);
    }
    if (t.d->opcode == ZL_OP_LM_HEAD) {
        zl_store_each(&t.out, ZL_RANKING, 0, OUTCOME_BEATS, ZL_REGION_OUTCOMES, 0, OUTCOME_BEATS);
    }
    made->status = t.out.is_full ? ZL_BAD_PROGRAM : t.status;
    made->beats = (uint32_t)(t.out.code_end / ZL_BEAT_BYTES);
    made->data = (uint32_t)(t.out.data_start / ZL_BEAT_BYTES);
    bound(source, made->regions);
}

/* The logarithm is found a bit at a time, by squaring, as the HLS kernels find it. */
void zl_finish_outcome(ZlOutcome *outcome) {
    enum {
        FRACTION_BITS = 24,
        FLOAT_DIGITS = 23,
        FLOAT_BIAS = 127,
        POINT = 30
    };
    ZlRankingHeader header;
    memcpy(&header, outcome, sizeof header);
    const float total = (float)header.total;
    uint32_t bits = 0;
    memcpy(&bits, &total, sizeof bits);

    uint64_t mantissa = ((bits & ((1U << FLOAT_DIGITS) - 1)) | 1U << FLOAT_DIGITS)
                        << (POINT - FLOAT_DIGITS);
    int64_t log2 =
        (int64_t)(bits >> FLOAT_DIGITS) - FLOAT_BIAS + header.exponent - ZL_SUM_GUARD_BITS;
    for (uint32_t bit = 0; bit < FRACTION_BITS; bit++) {
        mantissa = mantissa * mantissa >> POINT;
        const uint32_t carry = (uint32_t)(mantissa >> (POINT + 1));
        mantissa >>= carry;
        log2 = 2 * log2 + carry;
    }
    outcome->log_sum_exp = (float)log2 / (1 << FRACTION_BITS) * ZL_LN_2;
    memset(outcome->reserved, 0, sizeof outcome->reserved);
}
