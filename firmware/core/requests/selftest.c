#include "firmware/core/requests/selftest.h"

#include "firmware/core/base/maths.h"
#include "firmware/core/model/fabric.h"
#include "firmware/core/model/images.h"
#include "firmware/core/model/model.h"
#include "firmware/core/requests/selftest_attention.h"
#include "firmware/core/requests/selftest_common.h"
#include "firmware/core/requests/selftest_kernels.h"
#include "firmware/core/requests/selftest_passes.h"
#include "firmware/core/requests/selftest_states.h"
#include "firmware/platform/platform.h"

#define DDR_TEST_BYTES (32u << 20) /* of each region: 32 times the L2 cache, so it reaches DDR */
#define WORDS_BETWEEN_POLLS (1u << 17)
#define TIMED_TOKENS 16
#define TIMED_MICROSECONDS 2000000

/* They are read again, as they may have decayed or been overwritten since the start. */
static void check_images(void) {
    zl_images_load();
    for (uint32_t kind = 0; kind < ZL_IMAGE_KINDS; kind++) {
        char name[sizeof((ZlCheck){0}.name)];
        zl_format(name, sizeof name, "%s image", zl_image_name(kind));
        const bool is_good = zl_images()->verdicts[kind].state == ZL_IMAGE_GOOD;
        if (zl_image_is_wrong(kind) || (kind == ZL_IMAGE_PLAN && !is_good)) {
            char sentence[ZL_SENTENCE_BYTES];
            zl_describe_image(kind, sentence, sizeof sentence);
            zl_report_check(name, ZL_CHECK_FAILED, 0, 0, "%s", sentence);
        } else if (is_good) {
            zl_report_check(name, ZL_CHECK_PASSED, 0, 0, "Version, checksum and bounds are right.");
        } else {
            zl_report_check(name, ZL_CHECK_SKIPPED, 0, 0, "No plan in DDR lists one.");
        }
    }
}

/* Each word's pattern follows from its address, so that aliased address lines show. The second
 * pass inverts it, so that every bit has held both values. */
static bool holds_patterns(ZlRegion region, uint64_t *tested) {
    const uint64_t count = (region.bytes < DDR_TEST_BYTES ? region.bytes : DDR_TEST_BYTES) / 8;
    volatile uint64_t *words = zl_ddr(region.address, region.bytes);
    for (uint32_t sweep = 0; sweep < 4; sweep++) {
        const uint64_t inversion = sweep < 2 ? 0 : UINT64_MAX;
        uint64_t state = region.address;
        for (uint64_t i = 0; i < count; i++) {
            const uint64_t pattern = zl_random(&state) ^ inversion;
            if (sweep % 2 == 0) {
                words[i] = pattern;
            } else if (words[i] != pattern) {
                zl_report_check("ddr", ZL_CHECK_FAILED, 0, 0,
                                "Address 0x%llx reads back with the bits 0x%llx wrong. Check that "
                                "the boot firmware is this board's.",
                                (unsigned long long)region.address + 8 * i,
                                (unsigned long long)(words[i] ^ pattern));
                return false;
            }
            if (i % WORDS_BETWEEN_POLLS == 0) {
                zl_keep_alive();
            }
        }
    }
    *tested += 8 * count;
    return true;
}

static void check_ddr(void) {
    const ZlPlan *plan = &zl_images()->plan;
    uint64_t tested = 0;
    zl_model_release_memory();
    if (holds_patterns(plan->cache, &tested) && holds_patterns(plan->scratch, &tested)) {
        zl_report_check("ddr", ZL_CHECK_PASSED, 0, 0,
                        "%.1f MB of the KV cache and the scratch hold two patterns.",
                        (double)tested / 1e6);
    }
}

static void check_fabric(uint32_t engine) {
    if (engine == ZL_ENGINE_CPU) {
        zl_report_check("fabric", ZL_CHECK_SKIPPED, 0, 0, "The cpu engine was asked for.");
        return;
    }
    const ZlFabric fabric = zl_fabric_probe();
    const uint32_t expected = fabric.expected_sources;
    if (fabric.why) {
        const bool fine = engine == ZL_ENGINE_AUTO && fabric.state == ZL_FABRIC_UNCONFIGURED;
        zl_report_check("fabric", fine ? ZL_CHECK_SKIPPED : ZL_CHECK_FAILED, 0, 0,
                        "The accelerator can't be used: %s. Load this version's bitstream.",
                        fabric.why);
    } else if (fabric.sources != expected) {
        zl_report_check("fabric", ZL_CHECK_FAILED, 0, 0,
                        "The bitstream is from other kernel sources (%x) than the firmware (%x). "
                        "Build both again from one checkout.",
                        fabric.sources, expected);
    } else {
        zl_report_check("fabric", ZL_CHECK_PASSED, 0, 0, "Id, version and sources are right.");
    }
}

static uint64_t streamed_bytes(const ZlWeightsHeader *weights) {
    uint64_t words = 0;
    for (uint32_t i = 1; i < weights->descriptor_count; i++) {
        const ZlDescriptor *d = &zl_descriptors(weights)[i];
        for (const ZlMatrix *m = d->matrix; m < d->matrix + ZL_DESCRIPTOR_MATRICES; m++) {
            words += zl_matrix_words(m, m->rows && d->row_count ? d->row_count : m->rows);
        }
    }
    return words * ZL_PORTS * ZL_BEAT_BYTES;
}

static bool measure_speed(void) {
    const uint32_t most = zl_min(TIMED_TOKENS, zl_images()->plan.context);
    const uint64_t started = zl_microseconds();
    uint64_t elapsed = 0;
    ZlPass step = {.count = 1, .top_k = 1};
    for (; step.position < most && elapsed < TIMED_MICROSECONDS; step.position++) {
        if (!zl_model_run(&step)) {
            return false;
        }
        step.tokens[0] = zl_model_outputs(0)->outcome->best[0].token;
        elapsed = zl_microseconds() - started + 1;
    }
    const double rate = step.position * 1e6 / (double)elapsed;
    const double gigabytes = rate * (double)streamed_bytes(zl_images()->weights) / 1e9;
    const char *engine = zl_engine_name(zl_model_engine());
    const char *machine = zl_machine()->machine;
    zl_report_check("bandwidth", ZL_CHECK_MEASURED, (float)gigabytes, 0,
                    "%.2f GB/s of weights, by the %s engine on the %s machine.", gigabytes, engine,
                    machine);
    zl_report_check(
        "speed", ZL_CHECK_MEASURED, (float)rate, 0,
        "%.1f tokens/s over the first %u positions, by the %s engine on the %s machine.", rate,
        step.position, engine, machine);
    return true;
}

bool zl_selftest(uint32_t engine) {
    check_images();
    if (zl_images()->weights) {
        check_ddr();
    }
    check_fabric(engine);
    if (!zl_images()->weights) {
        zl_report_check("kernels", ZL_CHECK_SKIPPED, 0, 0, "There are no weights to run.");
        return true;
    }
    return zl_model_choose_engine(engine) && zl_selftest_kernels() && zl_selftest_attention() &&
           zl_selftest_states() && zl_selftest_passes() && measure_speed();
}
