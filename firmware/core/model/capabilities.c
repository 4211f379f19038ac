#include "firmware/core/model/capabilities.h"

#include <string.h>

#include "firmware/core/base/format.h"
#include "firmware/core/base/maths.h"
#include "firmware/core/base/names.h"
#include "firmware/core/model/image_check.h"
#include "layout/program_check.h"

static char phrase[120];

static uint32_t limit_field(uint32_t limits, uint32_t lowest_bit, uint32_t end_bit) {
    return (uint32_t)((limits & ((UINT64_C(1) << end_bit) - 1)) >> lowest_bit) * ZL_BLOCK;
}

ZlCapabilities zl_capabilities(uint32_t features, uint32_t limits) {
    ZlFeatures said;
    memcpy(&said, &features, sizeof said);
    return (ZlCapabilities){
        .pass_positions = zl_max(1, zl_min(said.pass_and_banks & 15, ZL_MAX_PASS)),
        .banks = said.pass_and_banks >> 4,
        .flags = said.flags,
        .types = said.types & ((1U << ZL_OPERATIONS_SHIFT) - 1),
        .operations = said.types >> ZL_OPERATIONS_SHIFT,
        .width = limit_field(limits, ZL_LIMIT_WIDTH, ZL_LIMIT_QUERY_WIDTH),
        .query_width = limit_field(limits, ZL_LIMIT_QUERY_WIDTH, ZL_LIMIT_HEAD_SIZE),
        .head_size = limit_field(limits, ZL_LIMIT_HEAD_SIZE, ZL_LIMIT_HIDDEN),
        .hidden = limit_field(limits, ZL_LIMIT_HIDDEN, 32),
    };
}

static const char *oversized_shape(const ZlCapabilities *has, const ZlWeightsHeader *weights) {
    /* What a layer with a state gives lies where attention's queries do. */
    uint32_t query_width = 0;
    uint32_t head_size = 0;
    for (uint32_t layer = 0; layer < weights->layers; layer++) {
        const ZlDescriptor *d = &zl_descriptors(weights)[zl_layer_start(layer)];
        query_width = zl_max(query_width, zl_has_state(d) ? zl_mixed_width(d) : zl_query_width(d));
        head_size = zl_max(head_size, d->opcode == ZL_OP_SHORT_CONV ? 0 : d->head_size);
    }
    const struct {
        const char *name;
        uint32_t needed;
        uint32_t most;
    } shapes[] = {
        {"width", weights->width, has->width},
        {"query width", query_width, has->query_width},
        {"head size", head_size, has->head_size},
        {"hidden width", weights->hidden, has->hidden},
    };
    for (uint32_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        if (shapes[i].needed > shapes[i].most) {
            zl_format(phrase, sizeof phrase, "the model's %s is %u, and it was built for up to %u",
                      shapes[i].name, shapes[i].needed, shapes[i].most);
            return phrase;
        }
    }
    return NULL;
}

static const char *missing_feature(const ZlCapabilities *has, const ZlDescriptor *d) {
    for (const ZlMatrix *m = d->matrix; m < d->matrix + ZL_DESCRIPTOR_MATRICES; m++) {
        if (m->rows != 0 && !(has->types >> m->type & 1)) {
            return zl_block_type_name(m->type);
        }
    }
    const uint32_t left_out = zl_operations(d) & ~has->operations;
    if (left_out & ZL_WITH_SHORT_CONV) {
        return "short convolutions";
    }
    if (left_out != 0) {
        return left_out & ZL_WITH_DELTA_NET ? "DeltaNet" : "soft caps";
    }
    const uint32_t unknown_flags = d->flags & ~has->flags;
    if (unknown_flags != 0) {
        return unknown_flags == ZL_FLAG_SECOND_ROPE ? "a second RoPE table" : "a descriptor flag";
    }
    return NULL;
}

const char *zl_missing_capability(const ZlCapabilities *has, const ZlWeightsHeader *weights) {
    for (uint32_t i = 0; i < weights->descriptor_count; i++) {
        const char *feature = missing_feature(has, &zl_descriptors(weights)[i]);
        if (feature) {
            zl_format(phrase, sizeof phrase, "the model needs %s, which it lacks", feature);
            return phrase;
        }
    }
    return oversized_shape(has, weights);
}
