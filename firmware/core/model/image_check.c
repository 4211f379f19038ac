#include "firmware/core/model/image_check.h"

#include <string.h>

#include "firmware/core/base/crc32.h"
#include "firmware/core/base/format.h"
#include "firmware/core/base/maths.h"
#include "firmware/core/model/sampler.h"
#include "layout/program_check.h"

#define CRC_STEP (1u << 20)
#define MAGIC_MOSTLY 6 /* of its 8 bytes: the image is there, but damaged */
#define BURST_BYTES 64
#define ACCELERATOR_REACH ((uint64_t)UINT32_MAX * ZL_BEAT_BYTES)

static const ZlImageVerdict GOOD = {ZL_IMAGE_GOOD, NULL};

static ZlImageVerdict malformed(const char *why) {
    return (ZlImageVerdict){ZL_IMAGE_MALFORMED, why};
}

static ZlImageVerdict foreign(const char *why) { return (ZlImageVerdict){ZL_IMAGE_FOREIGN, why}; }

static bool inside(uint32_t offset, uint64_t size, uint64_t bytes) {
    return offset != 0 && (uint64_t)offset * ZL_BEAT_BYTES + size <= bytes;
}

static uint32_t continue_crc(uint32_t crc, ZlImagePiece piece, uint64_t from, void (*poll)(void)) {
    for (uint64_t at = from; at < piece.bytes; at += CRC_STEP) {
        const uint64_t step = piece.bytes - at < CRC_STEP ? piece.bytes - at : CRC_STEP;
        crc = zl_crc32(crc, (const uint8_t *)piece.start + at, step);
        if (poll) {
            poll();
        }
    }
    return crc;
}

ZlImageVerdict zl_check_envelope(ZlImagePiece first, ZlImagePiece rest, const char *magic,
                                 uint32_t version, void (*poll)(void)) {
    const ZlImageHeader *header = first.start;
    uint32_t matching = 0;
    for (uint32_t i = 0; first.bytes >= sizeof *header && i < sizeof header->magic; i++) {
        matching += header->magic[i] == magic[i];
    }
    if (matching < MAGIC_MOSTLY) {
        return (ZlImageVerdict){ZL_IMAGE_ABSENT, "nothing like it is at its address in DDR"};
    }
    if (matching < sizeof header->magic) {
        return (ZlImageVerdict){ZL_IMAGE_DAMAGED, "its magic number is wrong"};
    }
    if (header->version == 0 || header->version > version) {
        return (ZlImageVerdict){ZL_IMAGE_OTHER_VERSION, "this firmware reads another version"};
    }
    if (header->bytes != first.bytes + rest.bytes) {
        return foreign("its size is not the one in the plan, which may also be damage");
    }
    uint32_t crc = continue_crc(0, first, ZL_IMAGE_CHECKED_FROM, poll);
    crc = continue_crc(crc, rest, 0, poll);
    return crc == header->crc ? GOOD : (ZlImageVerdict){ZL_IMAGE_DAMAGED, "its checksum is wrong"};
}

ZlImageVerdict zl_check_reserved(const void *reserved, uint32_t bytes, const char *why) {
    for (uint32_t i = 0; i < bytes; i++) {
        if (((const uint8_t *)reserved)[i] != 0) {
            return (ZlImageVerdict){ZL_IMAGE_OTHER_VERSION, why};
        }
    }
    return GOOD;
}

ZlImageVerdict zl_check_plan(const void *image, uint64_t bytes) {
    const ZlPlan *plan = image;
    if (bytes < sizeof *plan) {
        return malformed("it is too short");
    }
    const ZlPlanRegions listed = zl_plan_regions(plan);
    const ZlRegion *regions = listed.all;
    for (uint32_t i = 0; i < ZL_PLAN_REGIONS; i++) {
        const ZlRegion r = regions[i];
        if (r.bytes == 0) {
            continue;
        }
        if (r.address % ZL_REGION_ALIGNMENT != 0 || r.address <= ZL_PLAN_ADDRESS ||
            r.address > ACCELERATOR_REACH || r.bytes > ACCELERATOR_REACH - r.address) {
            return malformed("a region is misplaced");
        }
        for (uint32_t j = 0; j < i; j++) {
            if (regions[j].bytes != 0 && r.address < regions[j].address + regions[j].bytes &&
                regions[j].address < r.address + r.bytes) {
                return malformed("two regions overlap");
            }
        }
    }
    if (plan->context > ZL_MAX_CONTEXT || (plan->weights.bytes != 0 && plan->context == 0) ||
        (uint64_t)plan->cache_stride * ZL_PORTS * ZL_BEAT_BYTES > plan->cache.bytes) {
        return malformed("its context or its cache is out of bounds");
    }
    const bool rest_is_in_place =
        plan->weights.bytes != 0 && plan->weights.bytes % BURST_BYTES == 0 &&
        plan->weights_rest.address > plan->weights.address &&
        plan->descriptors.bytes >= ZL_MAX_DESCRIPTORS * sizeof(ZlDescriptor);
    if (plan->weights_rest.bytes != 0 && !rest_is_in_place) {
        return malformed("the weights' second piece is misplaced");
    }
    return ZL_CHECK_RESERVED(plan->reserved, "ZlPlan");
}

static const char *shape_objection(const ZlWeightsHeader *w, uint64_t bytes) {
    if (w->layers == 0 || w->layers > ZL_MAX_LAYERS || w->head_size > ZL_MAX_HEAD_SIZE ||
        w->vocabulary > ZL_MAX_VOCABULARY || w->token_count == 0 ||
        w->token_count > w->vocabulary || w->state_layers > w->layers) {
        return "a shape is beyond this firmware's limits";
    }
    if (w->body_count != zl_layer_start(w->layers) || w->descriptor_count <= w->body_count ||
        w->descriptor_count > ZL_MAX_DESCRIPTORS ||
        !inside(w->descriptors, w->descriptor_count * sizeof(ZlDescriptor), bytes)) {
        return "its descriptors are out of bounds";
    }
    for (uint32_t table = 0; table < zl_rope_tables(w); table++) {
        if (!inside(zl_rope_offset(w, table), w->head_size / 2 * sizeof(float), bytes)) {
            return "its RoPE frequencies are out of bounds";
        }
        const float *frequencies = zl_rope_frequencies(w, table);
        for (uint32_t pair = 0; pair < w->head_size / 2; pair++) {
            if (!(frequencies[pair] >= 0 && frequencies[pair] <= ZL_MAX_ROPE_FREQUENCY)) {
                return "a RoPE frequency is out of range";
            }
        }
    }
    if (!(w->rope_gain >= 0 && w->rope_gain <= ZL_MAX_ROPE_GAIN)) {
        return "its RoPE gain is out of range";
    }
    const ZlSampling defaults = zl_model_defaults(w);
    const bool is_sound = !zl_sampling_objection(&defaults) && w->min_p >= 0 && w->min_p <= 1;
    return is_sound ? NULL : "a sampling default is out of range";
}

/* What the descriptors so far add up to. */
typedef struct {
    uint32_t attention_layers;
    uint32_t state_layers;
    uint32_t head_rows;
} Counted;

static bool is_attention_step(const ZlWeightsHeader *w, const ZlDescriptor *d, uint32_t layer) {
    return d->layer == layer && d->heads == w->heads && d->kv_heads == w->kv_heads &&
           d->head_size == w->head_size;
}

/* Whether a layer's first two descriptors are attention, or a step with a state and its output. */
static bool is_mixer(const ZlWeightsHeader *w, const ZlDescriptor *d, Counted *counted) {
    if (zl_has_state(d)) {
        return d->layer == counted->state_layers++ && d[1].opcode == ZL_OP_GATED_OUTPUT &&
               (uint64_t)w->state_layers * zl_state_beats(d) == w->state_beats;
    }
    const uint32_t layer = counted->attention_layers++;
    return d->opcode == ZL_OP_QKV_ROPE && is_attention_step(w, d, layer) &&
           d[1].opcode == ZL_OP_ATTENTION && is_attention_step(w, d + 1, layer);
}

/* Whether descriptor i is the step that the header describes. */
static bool is_in_place(const ZlWeightsHeader *w, uint32_t i, Counted *counted) {
    const ZlDescriptor *d = &zl_descriptors(w)[i];
    if (d->width != w->width || ((d->flags & ZL_FLAG_SECOND_ROPE) && zl_rope_tables(w) < 2)) {
        return false;
    }
    if (i == 0) {
        return d->opcode == ZL_OP_EMBED && d->matrix[0].rows >= w->token_count;
    }
    if (i >= w->body_count) {
        const bool follows =
            d->first_row == counted->head_rows && d->matrix[0].rows == w->vocabulary;
        counted->head_rows += d->row_count;
        return d->opcode == ZL_OP_LM_HEAD && follows &&
               ((d->flags & ZL_FLAG_CONTINUE) != 0) == (i > w->body_count);
    }
    const uint32_t step = (i - 1) % 3;
    if (step < 2) {
        return step == 1 || is_mixer(w, d, counted);
    }
    return d->opcode == ZL_OP_MLP && d->matrix[2].columns == w->hidden &&
           ((d->flags & ZL_FLAG_GATED) != 0) == ((w->flags & ZL_MODEL_GATED) != 0);
}

static ZlImageVerdict unknown_flags(const char *whose, uint32_t flags) {
    static char why[80];
    zl_format(why, sizeof why, "it has the %s flag 0x%x, which this firmware doesn't know", whose,
              flags);
    return (ZlImageVerdict){ZL_IMAGE_OTHER_VERSION, why};
}

/* Whether the image uses only what this firmware knows. */
static ZlImageVerdict check_understood(const ZlWeightsHeader *w) {
    if (w->flags & ~ZL_ALL_MODEL_FLAGS) {
        return unknown_flags("model", w->flags & ~ZL_ALL_MODEL_FLAGS);
    }
    ZlImageVerdict verdict = ZL_CHECK_RESERVED(w->reserved, "ZlWeightsHeader");
    for (uint32_t i = 0; !verdict.why && i < w->descriptor_count; i++) {
        const ZlDescriptor *d = &zl_descriptors(w)[i];
        verdict = d->flags & ~ZL_ALL_FLAGS ? unknown_flags("descriptor", d->flags & ~ZL_ALL_FLAGS)
                                           : ZL_CHECK_RESERVED(d->reserved, "ZlDescriptor");
    }
    return verdict;
}

static bool descriptors_pass(const ZlWeightsHeader *w, const ZlProgram *program) {
    ZlCheckState state = {0};
    for (uint32_t i = 0; i < w->descriptor_count; i++) {
        if (zl_check_descriptor(program, &zl_descriptors(w)[i], &state) != ZL_OK) {
            return false;
        }
    }
    return true;
}

/* Whether each matrix of a descriptor that has passed lies in one piece, and all else in the first:
 * the CPU finds the vectors and the embedding's table from the image's start. */
static bool keeps_to_a_piece(const ZlDescriptor *d, const ZlProgram *first) {
    bool keeps = zl_addresses_fit(first, d);
    for (const ZlMatrix *m = d->matrix; m < d->matrix + ZL_DESCRIPTOR_MATRICES; m++) {
        const bool is_in_rest = m->offset >= first->weights_beats && d->opcode != ZL_OP_EMBED &&
                                zl_vector_inside(first, m->bias, m->rows);
        keeps &= m->rows == 0 || is_in_rest || zl_check_matrix(first, m, d->port_stride) == ZL_OK;
    }
    return keeps;
}

ZlImageVerdict zl_check_weights(const void *image, uint64_t bytes, const ZlPlan *plan) {
    const ZlWeightsHeader *w = image;
    const char *objection = bytes < sizeof *w ? "it is too short" : shape_objection(w, bytes);
    if (objection) {
        return malformed(objection);
    }
    if (w->version != (w->header.version >= 3 ? w->header.version : 0)) {
        return (ZlImageVerdict){ZL_IMAGE_DAMAGED, "its two version numbers differ"};
    }
    const ZlImageVerdict understood = check_understood(w);
    if (understood.why) {
        return understood;
    }
    /* The least that a program can ask of the descriptors, and then the most that this plan will.
     */
    ZlProgram program = {.outcome = 1,
                         .weights_beats =
                             (uint32_t)((bytes + plan->weights_rest.bytes) / ZL_BEAT_BYTES),
                         .cache = 1,
                         .cache_stride = UINT32_MAX,
                         .context = 1,
                         .rope = w->flags & ZL_MODEL_ROPE};
    if (!descriptors_pass(w, &program)) {
        return malformed("a descriptor is out of bounds");
    }
    ZlProgram first_piece = program;
    first_piece.weights_beats = (uint32_t)(bytes / ZL_BEAT_BYTES);
    Counted counted = {0};
    for (uint32_t i = 0; i < w->descriptor_count; i++) {
        if (!keeps_to_a_piece(&zl_descriptors(w)[i], &first_piece)) {
            return foreign("the plan cuts it where it can't be cut");
        }
        if (!is_in_place(w, i, &counted)) {
            return malformed("a descriptor disagrees with its header");
        }
    }
    if (counted.state_layers != w->state_layers || (w->state_layers == 0 && w->state_beats != 0)) {
        return malformed("its layers with a state disagree with its header");
    }
    if (counted.head_rows != w->vocabulary) {
        return malformed("the head's pages don't cover the vocabulary");
    }
    program.cache_stride = plan->cache_stride;
    program.context = plan->context;
    program.position = plan->context - 1;
    const uint64_t scratch = ZL_SCRATCH_LOGITS + zl_logits_room(w) * sizeof(float);
    if (!descriptors_pass(w, &program) || plan->scratch.bytes < scratch) {
        return foreign("it doesn't fit the plan's context, cache or scratch");
    }
    if (plan->states.bytes < (uint64_t)ZL_LEAST_STATES * w->state_beats * ZL_BEAT_BYTES) {
        return foreign("the plan has too little room for its states");
    }
    return GOOD;
}

static bool case_fits(const ZlSelftestCase *test, uint64_t bytes, const ZlWeightsHeader *w) {
    if (test->descriptor > w->body_count || test->token >= w->token_count) {
        return false;
    }
    const ZlDescriptor *d = &zl_descriptors(w)[test->descriptor];
    uint64_t traced = 0;
    for (uint32_t i = 0; i < ZL_CASE_TENSORS; i++) {
        traced += test->tensors[i].count;
    }
    const uint64_t outputs = traced + (d->opcode == ZL_OP_LM_HEAD ? w->vocabulary + 1 : 0);
    const uint64_t input_bytes = (uint64_t)zl_input_beats(d) * ZL_BEAT_BYTES;
    const bool has_input =
        d->opcode == ZL_OP_EMBED ? test->input == 0 : inside(test->input, input_bytes, bytes);
    return traced == zl_trace_beats(d) * ZL_BEAT_FLOATS && has_input &&
           inside(test->expected, outputs * sizeof(float), bytes);
}

ZlImageVerdict zl_check_selftest(const void *image, uint64_t bytes,
                                 const ZlWeightsHeader *weights) {
    const ZlSelftestHeader *header = image;
    if (bytes < sizeof *header) {
        return malformed("it is too short");
    }
    if (header->weights_crc != weights->header.crc) {
        return foreign("it was made for other weights");
    }
    if (!inside(header->cases, (uint64_t)header->case_count * sizeof(ZlSelftestCase), bytes)) {
        return malformed("its cases are out of bounds");
    }
    const ZlSelftestCase *cases = zl_at_beat(image, header->cases);
    ZlImageVerdict verdict = ZL_CHECK_RESERVED(header->reserved, "ZlSelftestHeader");
    for (uint32_t i = 0; !verdict.why && i < header->case_count; i++) {
        verdict = case_fits(&cases[i], bytes, weights)
                      ? ZL_CHECK_RESERVED(cases[i].reserved, "ZlSelftestCase")
                      : malformed("a case is out of bounds");
    }
    return verdict;
}
