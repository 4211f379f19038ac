#include "firmware/core/model/images.h"

#include <string.h>

#include "firmware/core/reply/reply.h"
#include "firmware/platform/platform.h"

static ZlImages images;

const ZlImages *zl_images(void) { return &images; }

static bool is_good(uint32_t kind) { return images.verdicts[kind].state == ZL_IMAGE_GOOD; }

static ZlRegion region_of(uint32_t kind) {
    const ZlRegion regions[ZL_IMAGE_KINDS] = {{ZL_PLAN_ADDRESS, sizeof(ZlPlan)},
                                              images.plan.tokenizer,
                                              images.plan.weights,
                                              images.plan.selftest};
    return regions[kind];
}

static ZlImagePiece piece_at(ZlRegion region) {
    return (ZlImagePiece){zl_ddr(region.address, region.bytes), region.bytes};
}

/* The image, if its envelope is good. */
static const void *open_envelope(uint32_t kind, const char *magic, uint32_t version) {
    const ZlRegion region = region_of(kind);
    if (region.bytes == 0) {
        return NULL;
    }
    const ZlImagePiece first = piece_at(region);
    const ZlImagePiece rest =
        piece_at(kind == ZL_IMAGE_WEIGHTS ? images.plan.weights_rest : (ZlRegion){0});
    images.verdicts[kind] = zl_check_envelope(first, rest, magic, version, zl_keep_alive);
    return is_good(kind) ? first.start : NULL;
}

static bool lies_in_ddr(const ZlPlan *plan) {
    const ZlPlanRegions regions = zl_plan_regions(plan);
    for (const ZlRegion *r = regions.all; r < regions.all + ZL_PLAN_REGIONS; r++) {
        if (r->bytes != 0 && zl_ddr(r->address, r->bytes) == NULL) {
            return false;
        }
    }
    return true;
}

static void load_plan(void) {
    const ZlPlan *plan = open_envelope(ZL_IMAGE_PLAN, ZL_PLAN_MAGIC, ZL_PLAN_VERSION);
    if (!plan) {
        return;
    }
    ZlImageVerdict *verdict = &images.verdicts[ZL_IMAGE_PLAN];
    *verdict = zl_check_plan(plan, sizeof *plan);
    if (!is_good(ZL_IMAGE_PLAN)) {
        return;
    }
    if (lies_in_ddr(plan)) {
        images.plan = *plan;
    } else {
        *verdict = (ZlImageVerdict){ZL_IMAGE_FOREIGN, "it is for a board with more DDR"};
    }
}

/* An image in one piece runs in place. In two, the offsets of the second's matrices need the gap
 * between them added, and that is done in a copy, so that the image keeps its checksum. */
static void place_descriptors(void) {
    const ZlRegion first = images.plan.weights;
    const ZlRegion rest = images.plan.weights_rest;
    images.descriptors = first.address + (uint64_t)images.weights->descriptors * ZL_BEAT_BYTES;
    images.weights_span = first.bytes;
    if (rest.bytes == 0) {
        return;
    }
    images.descriptors = images.plan.descriptors.address;
    images.weights_span = rest.address + rest.bytes - first.address;
    const uint32_t gap = (uint32_t)((rest.address - first.address - first.bytes) / ZL_BEAT_BYTES);
    const size_t bytes = images.weights->descriptor_count * sizeof(ZlDescriptor);
    ZlDescriptor *copy = zl_ddr(images.descriptors, bytes);
    memcpy(copy, zl_descriptors(images.weights), bytes);
    for (ZlDescriptor *d = copy; d < copy + images.weights->descriptor_count; d++) {
        for (ZlMatrix *m = d->matrix; m < d->matrix + ZL_DESCRIPTOR_MATRICES; m++) {
            m->offset += m->offset >= first.bytes / ZL_BEAT_BYTES ? gap : 0;
        }
    }
    zl_cache_clean(copy, bytes);
}

static void load_weights(void) {
    const void *image = open_envelope(ZL_IMAGE_WEIGHTS, ZL_WEIGHTS_MAGIC, ZL_WEIGHTS_VERSION);
    if (image) {
        images.verdicts[ZL_IMAGE_WEIGHTS] =
            zl_check_weights(image, images.plan.weights.bytes, &images.plan);
        images.weights = is_good(ZL_IMAGE_WEIGHTS) ? image : NULL;
    }
    if (images.weights) {
        place_descriptors();
        zl_find_rooms(&images.plan, images.weights, &images.rooms);
    }
}

static void load_tokenizer(void) {
    const void *image = open_envelope(ZL_IMAGE_TOKENIZER, ZL_TOKENIZER_MAGIC, ZL_TOKENIZER_VERSION);
    if (!image) {
        return;
    }
    ZlImageVerdict *verdict = &images.verdicts[ZL_IMAGE_TOKENIZER];
    const ZlWeightsHeader *weights = images.weights;
    const char *why = zl_tokenizer_open(&images.tokenizer, image, images.plan.tokenizer.bytes);
    if (why) {
        *verdict = (ZlImageVerdict){ZL_IMAGE_MALFORMED, why};
    } else if (weights && (weights->vocabulary_crc != images.tokenizer.header->vocabulary_crc ||
                           weights->token_count != zl_token_count(&images.tokenizer))) {
        *verdict = (ZlImageVerdict){ZL_IMAGE_FOREIGN, "its vocabulary is another model's"};
    } else {
        *verdict = ZL_CHECK_RESERVED(images.tokenizer.header->reserved, "ZlTokenizerHeader");
    }
    if (!is_good(ZL_IMAGE_TOKENIZER)) {
        zl_tokenizer_open_bytes(&images.tokenizer);
    }
}

static void load_selftest(void) {
    const void *image = open_envelope(ZL_IMAGE_SELFTEST, ZL_SELFTEST_MAGIC, ZL_SELFTEST_VERSION);
    if (image && images.weights) {
        images.verdicts[ZL_IMAGE_SELFTEST] =
            zl_check_selftest(image, images.plan.selftest.bytes, images.weights);
        images.selftest = is_good(ZL_IMAGE_SELFTEST) ? image : NULL;
    }
}

void zl_images_load(void) {
    memset(&images, 0, sizeof images);
    for (uint32_t kind = 0; kind < ZL_IMAGE_KINDS; kind++) {
        images.verdicts[kind] = (ZlImageVerdict){ZL_IMAGE_ABSENT, "no plan in DDR lists one"};
    }
    zl_tokenizer_open_bytes(&images.tokenizer);
    load_plan();
    load_weights();
    load_tokenizer();
    load_selftest();
}

uint32_t zl_mode(void) {
    if (!is_good(ZL_IMAGE_TOKENIZER)) {
        return ZL_MODE_BYTES;
    }
    return images.weights ? ZL_MODE_MODEL : ZL_MODE_ECHO;
}

const char *zl_image_name(uint32_t kind) {
    static const char *const names[ZL_IMAGE_KINDS] = {"plan", "tokenizer", "weights", "selftest"};
    return names[kind];
}

static bool is_unfit(uint32_t kind) {
    return !is_good(kind) && images.verdicts[kind].state != ZL_IMAGE_ABSENT;
}

bool zl_image_is_wrong(uint32_t kind) {
    return is_unfit(kind) || (!is_good(kind) && region_of(kind).bytes != 0);
}

uint32_t zl_describe_image(uint32_t kind, char *out, uint32_t size) {
    static const char *const words[][2] = {
        [ZL_IMAGE_ABSENT] = {"is not loaded", "Load a whole bundle, and restart the firmware"},
        [ZL_IMAGE_OTHER_VERSION] = {"has another format version, or is damaged",
                                    "Export the bundle and build the firmware with one zynqlm"},
        [ZL_IMAGE_DAMAGED] = {"is damaged",
                              "Check the bundle with `zynqlm inspect`, and load it again"},
        [ZL_IMAGE_MALFORMED] = {"is malformed", "Export the bundle again"},
        [ZL_IMAGE_FOREIGN] = {"is from another bundle",
                              "Load all the files of one bundle, exported for this board"},
    };
    const ZlImageVerdict verdict = images.verdicts[kind];
    return zl_format(out, size, "The %s image %s: %s. %s.", zl_image_name(kind),
                     words[verdict.state][0], verdict.why, words[verdict.state][1]);
}

static bool fail_for(uint32_t kind) {
    char sentence[ZL_SENTENCE_BYTES];
    zl_describe_image(kind, sentence, sizeof sentence);
    return zl_fail(ZL_ERROR_IMAGE, kind, images.verdicts[kind].state, "%s", sentence);
}

bool zl_require_undamaged(uint32_t last) {
    for (uint32_t kind = ZL_IMAGE_PLAN; kind <= last; kind++) {
        if (is_unfit(kind)) {
            return fail_for(kind);
        }
    }
    return true;
}

bool zl_require_weights(void) {
    return zl_require_undamaged(ZL_IMAGE_PLAN) && (images.weights || fail_for(ZL_IMAGE_WEIGHTS));
}
