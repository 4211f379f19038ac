/* Checks of images in a buffer. They read nothing beyond `bytes`, and need 8-byte alignment.
 * Once an image has passed, the rest of the firmware trusts every count and offset in it. */
#ifndef ZL_FIRMWARE_CORE_IMAGE_CHECK_H
#define ZL_FIRMWARE_CORE_IMAGE_CHECK_H

#include <stdint.h>

#include "layout/geometry.h"
#include "layout/messages.h"
#include "layout/plan.h"
#include "layout/selftest_image.h"
#include "layout/weights_image.h"

/* The scratch region: the program, its outcomes, then the logits and the trace. */
#define ZL_SCRATCH_OUTCOMES 12288
#define ZL_SCRATCH_LOGITS 16384

typedef struct {
    uint32_t state;  /* ZlImageState */
    const char *why; /* a phrase; null for a good image */
} ZlImageVerdict;

typedef struct {
    const void *start;
    uint64_t bytes;
} ZlImagePiece;

/* The magic, version (from 1 to `version`), size and CRC of any image, which goes on in `rest` if
 * that has bytes. `poll` may be null. */
ZlImageVerdict zl_check_envelope(ZlImagePiece first, ZlImagePiece rest, const char *magic,
                                 uint32_t version, void (*poll)(void));

/* Good if all are zero. A later version may give them a meaning, which must not go unnoticed. */
ZlImageVerdict zl_check_reserved(const void *reserved, uint32_t bytes, const char *why);
#define ZL_CHECK_RESERVED(field, name)                                                             \
    zl_check_reserved(&(field), sizeof(field), "the field " name ".reserved is not zero")

/* These check the contents, whatever the CRC says. Of weights in two pieces, they take the first.
 */
ZlImageVerdict zl_check_plan(const void *image, uint64_t bytes);
ZlImageVerdict zl_check_weights(const void *image, uint64_t bytes, const ZlPlan *plan);
ZlImageVerdict zl_check_selftest(const void *image, uint64_t bytes, const ZlWeightsHeader *weights);

#define ZL_PLAN_REGIONS 9

typedef struct {
    ZlRegion all[ZL_PLAN_REGIONS];
} ZlPlanRegions;

static inline ZlPlanRegions zl_plan_regions(const ZlPlan *plan) {
    return (ZlPlanRegions){{plan->tokenizer, plan->weights, plan->selftest, plan->cache,
                            plan->scratch, plan->microcode, plan->states, plan->weights_rest,
                            plan->descriptors}};
}

static inline const void *zl_at_beat(const void *image, uint32_t offset) {
    return (const uint8_t *)image + (uint64_t)offset * ZL_BEAT_BYTES;
}

static inline const ZlDescriptor *zl_descriptors(const ZlWeightsHeader *weights) {
    return zl_at_beat(weights, weights->descriptors);
}

/* The first of a layer's three descriptors. */
static inline uint32_t zl_layer_start(uint32_t layer) { return 1 + 3 * layer; }

static inline uint32_t zl_attention_layers(const ZlWeightsHeader *weights) {
    return weights->layers - weights->state_layers;
}

static inline uint32_t zl_rope_tables(const ZlWeightsHeader *weights) {
    if (!(weights->flags & ZL_MODEL_ROPE)) {
        return 0;
    }
    return weights->flags & ZL_MODEL_SECOND_ROPE ? 2 : 1;
}

static inline uint32_t zl_rope_offset(const ZlWeightsHeader *weights, uint32_t table) {
    return table == 0 ? weights->rope_frequencies : weights->second_rope_frequencies;
}

static inline const float *zl_rope_frequencies(const ZlWeightsHeader *weights, uint32_t table) {
    return zl_at_beat(weights, zl_rope_offset(weights, table));
}

static inline ZlSampling zl_model_defaults(const ZlWeightsHeader *weights) {
    return (ZlSampling){weights->temperature, weights->top_k, weights->top_p,
                        weights->repetition_penalty};
}

/* Floats that are set aside for the logits: whole groups of rows, and so whole cache lines. */
static inline uint32_t zl_logits_room(const ZlWeightsHeader *weights) {
    return zl_ceil_div(weights->vocabulary, ZL_GROUP_ROWS) * ZL_GROUP_ROWS;
}

#endif
