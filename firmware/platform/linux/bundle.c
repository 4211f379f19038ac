#include "firmware/platform/linux/bundle.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "firmware/core/base/crc32.h"

#define MAKE_ONE "`zynqlm export MODEL.gguf -o FOLDER` makes one"
#define COPY_AGAIN "Copy the bundle's whole folder again"
#define OPEN_UP "Let this user read the bundle, as with `chmod -R a+rX`"
#define LARGEST_PART (16ULL << 30)

static uint32_t crc_of(const ZlPlan *plan) {
    return zl_crc32(0, (const char *)plan + ZL_IMAGE_CHECKED_FROM,
                    sizeof *plan - ZL_IMAGE_CHECKED_FROM);
}

void zl_seal_plan(ZlPlan *plan) { plan->image.crc = crc_of(plan); }

static int open_image(int directory, const char *folder, const char *name, uint64_t bytes) {
    struct stat facts;
    const int file = openat(directory, name, O_RDONLY | O_NONBLOCK);
    if (file < 0 || fstat(file, &facts) != 0) {
        errx(EXIT_FAILURE, "can't read %s/%s (%s). %s.", folder, name, strerror(errno),
             errno == EACCES ? OPEN_UP : COPY_AGAIN);
    }
    if (!S_ISREG(facts.st_mode) || (uint64_t)facts.st_size != bytes) {
        errx(EXIT_FAILURE, "%s/%s is damaged: it should have %llu bytes. " COPY_AGAIN ".", folder,
             name, (unsigned long long)bytes);
    }
    return file;
}

static void read_plan(int directory, const char *folder, ZlPlan *plan) {
    if (faccessat(directory, "plan.bin", F_OK, 0) != 0 && errno == ENOENT) {
        errx(EXIT_FAILURE, "%s is not a bundle, as it has no plan.bin: " MAKE_ONE ".", folder);
    }
    const int file = open_image(directory, folder, "plan.bin", sizeof *plan);
    if (read(file, plan, sizeof *plan) != sizeof *plan ||
        memcmp(plan->image.magic, ZL_PLAN_MAGIC, sizeof plan->image.magic) != 0 ||
        plan->image.crc != crc_of(plan)) {
        errx(EXIT_FAILURE, "%s/plan.bin is damaged. " COPY_AGAIN ".", folder);
    }
    if (plan->image.version != ZL_PLAN_VERSION) {
        errx(EXIT_FAILURE,
             "%s is from a later zynqlm. Make the folder with that one's `zynqlm load --linux`.",
             folder);
    }
    close(file);
}

void zl_open_bundle(ZlBundle *bundle, const char *folder) {
    const int directory = open(folder, O_RDONLY | O_DIRECTORY);
    if (directory < 0) {
        errx(EXIT_FAILURE, "can't open the bundle %s (%s). %s.", folder, strerror(errno),
             errno == EACCES ? OPEN_UP : "A bundle is a folder: " MAKE_ONE);
    }
    ZlPlan *plan = &bundle->plan;
    read_plan(directory, folder, plan);
    plan->microcode.bytes = ZL_MICROCODE_BYTES;
    const ZlPart parts[ZL_PARTS] = {
        {"weights.bin", &plan->weights, -1},
        {"weights_rest.bin", &plan->weights_rest, -1},
        {"tokenizer.bin", &plan->tokenizer, -1},
        {"selftest.bin", &plan->selftest, -1},
        {NULL, &plan->cache, -1},
        {NULL, &plan->states, -1},
        {NULL, &plan->scratch, -1},
        {NULL, &plan->microcode, -1},
        {NULL, &plan->descriptors, -1},
    };
    memcpy(bundle->parts, parts, sizeof parts);
    for (ZlPart *part = bundle->parts; part < bundle->parts + ZL_PARTS; part++) {
        if (part->region->bytes > LARGEST_PART) {
            errx(EXIT_FAILURE, "%s/plan.bin is malformed. Export the bundle again.", folder);
        }
        if (part->name != NULL && part->region->bytes != 0) {
            part->file = open_image(directory, folder, part->name, part->region->bytes);
        }
    }
    close(directory);
}
