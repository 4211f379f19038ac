/* The bundle in DDR, and what its checks found. */
#ifndef ZL_FIRMWARE_CORE_IMAGES_H
#define ZL_FIRMWARE_CORE_IMAGES_H

#include <stdbool.h>

#include "firmware/core/model/image_check.h"
#include "firmware/core/model/rooms.h"
#include "firmware/core/reply/reply.h"
#include "firmware/core/tokenizer/tokenizer.h"

typedef struct {
    ZlImageVerdict verdicts[ZL_IMAGE_KINDS];
    ZlPlan plan;                      /* all zeros unless it is good */
    ZlTokenizer tokenizer;            /* the byte fallback unless it is good */
    const ZlWeightsHeader *weights;   /* null unless it is good */
    const ZlSelftestHeader *selftest; /* likewise */
    ZlRooms rooms;                    /* all zeros without good weights */
    uint64_t descriptors;             /* the address of those that the engines run */
    uint64_t weights_span;            /* bytes from the weights' start to their end, with any gap */
} ZlImages;

const ZlImages *zl_images(void);

/* Finds and checks them all, keeping the link alive meanwhile. */
void zl_images_load(void);

/* A ZlMode. It means nothing while zl_require_undamaged fails. */
uint32_t zl_mode(void);

const char *zl_image_name(uint32_t kind);

/* True if the image is there but unfit, or is missing although the plan has it. */
bool zl_image_is_wrong(uint32_t kind);

/* Writes what is wrong with an image that is not good, and the remedy. Returns the length. */
uint32_t zl_describe_image(uint32_t kind, char *out, uint32_t size);

/* These fail the request if the plan, or an image up to the kind `last`, is there but unfit; and
 * if there are no good weights. */
ZL_MUST_USE bool zl_require_undamaged(uint32_t last);
ZL_MUST_USE bool zl_require_weights(void);

#endif
