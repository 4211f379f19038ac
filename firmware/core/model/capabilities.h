/* What an accelerator says that it can do, and whether that is enough for a model. */
#ifndef ZL_FIRMWARE_CORE_CAPABILITIES_H
#define ZL_FIRMWARE_CORE_CAPABILITIES_H

#include <stdint.h>

#include "layout/weights_image.h"

typedef struct {
    uint32_t pass_positions;
    uint32_t banks;
    uint32_t flags;      /* ZlFlag */
    uint32_t types;      /* bit n: ZlBlockType n */
    uint32_t operations; /* ZlOperation */
    uint32_t width;      /* this and the next three are the largest, in values */
    uint32_t query_width;
    uint32_t head_size;
    uint32_t hidden;
} ZlCapabilities;

/* From ZL_REG_FEATURES and ZL_REG_LIMITS. */
ZlCapabilities zl_capabilities(uint32_t features, uint32_t limits);

/* Null, or a phrase about the first thing that the model needs in vain. */
const char *zl_missing_capability(const ZlCapabilities *has, const ZlWeightsHeader *weights);

#endif
