#include "firmware/core/requests/selftest_passes.h"

#include "firmware/core/base/crc32.h"
#include "firmware/core/base/maths.h"
#include "firmware/core/model/images.h"
#include "firmware/core/model/model.h"
#include "firmware/core/requests/selftest_common.h"

#define NOWHERE UINT32_MAX

/* States. In a pass together, those after START are the positions' own. */
enum {
    START,
    RUNNING
};

static uint32_t checksum(const ZlPass *pass, uint32_t index) {
    const ZlOutputs *outputs = zl_model_outputs(index);
    if (pass->keep_trace) {
        return zl_crc32(0, outputs->trace, outputs->trace_count * sizeof(float));
    }
    const ZlOutcome *outcome = outputs->outcome;
    const uint32_t crc = zl_crc32(0, &outcome->log_sum_exp, sizeof outcome->log_sum_exp);
    return zl_crc32(crc, outcome->best, outcome->count * sizeof(ZlCandidate));
}

/* Notes the first position that differs. Alone, the positions work on one state in place. */
static bool compare(const ZlPass *pass, ZlKernels kernels, uint32_t *differing) {
    uint32_t together[ZL_MAX_PASS] = {0};
    kernels.states = (ZlPassStates){START, {1, 2, 3, 4}};
    if (!zl_model_run_kernels(pass, &kernels)) {
        return false;
    }
    for (uint32_t i = pass->headless; i < pass->count; i++) {
        together[i] = checksum(pass, i);
    }
    for (uint32_t i = 0; i < pass->count; i++) {
        ZlPass alone = *pass;
        alone.tokens[0] = pass->tokens[i];
        alone.position += i;
        alone.count = 1;
        alone.headless = 0;
        kernels.states = (ZlPassStates){i == 0 ? START : RUNNING, {RUNNING}};
        if (!zl_still_wanted()) {
            return zl_fail_cancelled();
        }
        if (!zl_model_run_kernels(&alone, &kernels)) {
            return false;
        }
        if (i >= pass->headless && checksum(&alone, 0) != together[i] && *differing == NOWHERE) {
            *differing = alone.position;
        }
    }
    return true;
}

/* Their tokens are not those in the cache, so a stale row shows. */
static bool compare_attention(uint32_t count, uint32_t *differing) {
    const uint32_t layer = zl_first_attention();
    const ZlKernels kernels = {.first = layer, .end = layer + 3, .after_embedding = true};
    const uint32_t context = zl_images()->plan.context;
    const uint32_t edges[] = {ZL_CACHE_PAGE, 2 * ZL_CACHE_PAGE, context};
    for (uint32_t i = 0; layer != 0 && i < sizeof edges / sizeof *edges; i++) {
        const uint32_t first = zl_min(edges[i] - count / 2, context - count);
        const ZlPass pass = zl_selftest_pass(first, count, i + 1);
        if (!compare(&pass, kernels, differing)) {
            return false;
        }
    }
    return true;
}

bool zl_selftest_passes(void) {
    const uint32_t context = zl_images()->plan.context;
    const uint32_t count = zl_min(zl_model_pass_limit(), context);
    if (count == 1) {
        zl_report_check("passes", ZL_CHECK_SKIPPED, 0, 0, "It runs one position at a time.");
        return true;
    }
    uint32_t differing = NOWHERE;
    zl_state_zero(START);
    if (!compare_attention(count, &differing)) {
        return false;
    }
    ZlPass whole = zl_selftest_pass(0, count, 4);
    whole.keep_trace = false;
    whole.headless = 1;
    whole.top_k = ZL_MAX_TOP_K;
    if (!compare(&whole, zl_model_kernels(&whole), &differing)) {
        return false;
    }
    const char *engine = zl_engine_name(zl_model_engine());
    if (differing == NOWHERE) {
        zl_report_check("passes", ZL_CHECK_PASSED, 0, 0,
                        "On the %s engine, %u positions together give the bits that each gives "
                        "alone.",
                        engine, count);
    } else {
        zl_report_check("passes", ZL_CHECK_FAILED, 0, 0,
                        "On the %s engine, position %u gives other bits in a pass of %u than "
                        "alone. Run `make csim CASE='*pass*'`.",
                        engine, differing, count);
    }
    return true;
}
