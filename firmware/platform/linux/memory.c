#include "firmware/platform/linux/memory.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "firmware/platform/common/cache_lines.h"
#include "firmware/platform/common/ddr_range.h"
#include "firmware/platform/platform.h"

/* Beyond the plan's parts the core gets this share of the RAM, for further conversations. */
#define SPARE_SHARE 8

static ZlSpan ddr[1 + ZL_PARTS];
static size_t ddr_count;

void *zl_ddr(uint64_t address, uint64_t bytes) {
    for (const ZlSpan *span = ddr; span < ddr + ddr_count; span++) {
        if (zl_within(address, bytes, span->address, span->address + span->bytes)) {
            return span->view + (address - span->address);
        }
    }
    return NULL;
}

void zl_cache_clean(const void *start, size_t bytes) { zl_clean_and_invalidate(start, bytes); }

void zl_cache_invalidate(const void *start, size_t bytes) { zl_clean_and_invalidate(start, bytes); }

static uint64_t aligned(uint64_t bytes) {
    return (bytes + ZL_REGION_ALIGNMENT - 1) / ZL_REGION_ALIGNMENT * ZL_REGION_ALIGNMENT;
}

uint64_t zl_bundle_bytes(const ZlBundle *bundle) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < ZL_PARTS; i++) {
        bytes += aligned(bundle->parts[i].region->bytes);
    }
    return bytes;
}

static int larger_first(const void *a, const void *b) {
    const uint64_t first = ((const ZlPart *)a)->region->bytes;
    const uint64_t second = ((const ZlPart *)b)->region->bytes;
    return (first < second) - (first > second);
}

static uint64_t room(const ZlSpan *span) { return span->bytes - span->used; }

static void put(ZlRegion *region, ZlSpan *span) {
    region->address = span->address + span->used;
    span->used += aligned(region->bytes);
}

/* The second piece must lie above the first, and the spans rise. */
static bool place_two_pieces(ZlPlan *plan, ZlSpan *span, const ZlSpan *end) {
    ZlRegion *const pieces[] = {&plan->weights, &plan->weights_rest};
    for (size_t i = 0; i < 2; i++) {
        while (span < end && room(span) < pieces[i]->bytes) {
            span++;
        }
        if (span == end) {
            return false;
        }
        put(pieces[i], span);
    }
    return true;
}

/* The largest part first, each where it leaves the least room. The used spans become DDR. */
static bool place(ZlBundle *bundle, ZlSpan *spans, size_t count) {
    ZlPlan *plan = &bundle->plan;
    const bool is_in_two = plan->weights_rest.bytes != 0;
    if (is_in_two && !place_two_pieces(plan, spans, spans + count)) {
        return false;
    }
    qsort(bundle->parts, ZL_PARTS, sizeof *bundle->parts, larger_first);
    for (size_t i = 0; i < ZL_PARTS && bundle->parts[i].region->bytes != 0; i++) {
        ZlRegion *region = bundle->parts[i].region;
        if (is_in_two && (region == &plan->weights || region == &plan->weights_rest)) {
            continue;
        }
        ZlSpan *best = NULL;
        for (ZlSpan *span = spans; span < spans + count; span++) {
            if (room(span) >= region->bytes && (best == NULL || room(span) < room(best))) {
                best = span;
            }
        }
        if (best == NULL) {
            return false;
        }
        put(region, best);
    }
    zl_seal_plan(plan);
    ddr[ddr_count++] = (ZlSpan){ZL_PLAN_ADDRESS, sizeof(ZlPlan), (uint8_t *)plan, 0};
    for (const ZlSpan *span = spans; span < spans + count; span++) {
        if (span->used != 0) {
            ddr[ddr_count++] = *span;
        }
    }
    return true;
}

static void read_image(const ZlPart *part) {
    uint8_t *image = zl_ddr(part->region->address, part->region->bytes);
    for (uint64_t done = 0; done < part->region->bytes;) {
        const ssize_t count = read(part->file, image + done, part->region->bytes - done);
        if (count <= 0) {
            errx(EXIT_FAILURE, "can't read all of %s. Copy the bundle again.", part->name);
        }
        done += (uint64_t)count;
    }
}

/* Not mapped: a bundle that is copied over these files would change the model under the core. */
static void read_images(ZlBundle *bundle) {
    for (ZlPart *part = bundle->parts; part < bundle->parts + ZL_PARTS; part++) {
        if (part->file >= 0) {
            read_image(part);
            close(part->file);
        }
    }
}

/* Huge pages that were reserved for the fabric in vain are not among them. */
static uint64_t available_bytes(uint64_t if_untold) {
    static const char key[] = "MemAvailable:";
    uint64_t bytes = if_untold;
    char line[128];
    FILE *facts = fopen("/proc/meminfo", "r");
    if (facts == NULL) {
        return bytes;
    }
    while (fgets(line, sizeof line, facts) != NULL) {
        if (strncmp(line, key, sizeof key - 1) == 0) {
            bytes = strtoull(line + sizeof key - 1, NULL, 10) << 10;
        }
    }
    (void)fclose(facts);
    return bytes;
}

void zl_load_bundle_for_cpu(ZlBundle *bundle) {
    const uint64_t ram = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    const uint64_t weights = bundle->plan.weights.bytes + bundle->plan.weights_rest.bytes;
    const uint64_t available = available_bytes(ram);
    if (weights > available) {
        errx(EXIT_FAILURE,
             "the weights take %llu MiB, and this Linux has %llu to spare. Give back any huge "
             "pages (`sudo ./fabric.sh down`), or choose a smaller type or model.",
             (unsigned long long)(weights >> 20), (unsigned long long)(available >> 20));
    }
    ZlSpan span = {ZL_HIGH_DDR, zl_bundle_bytes(bundle) + aligned(ram / SPARE_SHARE), NULL, 0};
    span.view = mmap(NULL, span.bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (span.view == MAP_FAILED) {
        errx(EXIT_FAILURE,
             "can't map %llu MiB (%s). Lift `ulimit -v`, or export with a smaller --context.",
             (unsigned long long)(span.bytes >> 20), strerror(errno));
    }
    place(bundle, &span, 1);
    read_images(bundle);
}

bool zl_load_bundle(ZlBundle *bundle, ZlSpan *spans, size_t count) {
    if (!place(bundle, spans, count)) {
        return false;
    }
    read_images(bundle);
    /* Not only the images: the zeros that Linux filled the pages with may still be in the cache. */
    for (const ZlSpan *span = ddr + 1; span < ddr + ddr_count; span++) {
        zl_cache_clean(span->view, span->bytes);
    }
    return true;
}
