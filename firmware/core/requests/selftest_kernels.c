#include "firmware/core/requests/selftest_kernels.h"

#include "firmware/core/base/maths.h"
#include "firmware/core/model/images.h"
#include "firmware/core/model/model.h"
#include "firmware/core/requests/selftest_common.h"

/* States. A layer's cases go on from each other in its part of the second. */
enum {
    ZEROS,
    RUNNING
};

/* A kernel's first tensor beyond the bound or, while there is none, its largest error. */
typedef struct {
    uint32_t cases;
    float error;
    char where[64];
} Finding;

static void note(Finding *finding, const ZlSelftestCase *test, const char *tensor, float error) {
    const uint32_t body_count = zl_images()->weights->body_count;
    if (finding->error > zl_images()->selftest->bound || error < finding->error) {
        return;
    }
    finding->error = error;
    const int most = sizeof test->tensors[0].name;
    if (test->descriptor == 0 || test->descriptor == body_count) {
        zl_format(finding->where, sizeof finding->where, "%.*s", most, tensor);
    } else {
        zl_format(finding->where, sizeof finding->where, "layer.%u.%.*s at position %u",
                  (test->descriptor - 1) / 3, most, tensor, test->position);
    }
}

/* Whether the candidates are in order, and no other token's logit is above the last of them. */
static bool ranks_its_own_logits(const ZlOutputs *kept) {
    const ZlOutcome *outcome = kept->outcome;
    const float last = outcome->best[outcome->count - 1].logit;
    uint32_t above = 0;
    for (uint32_t token = 0; token < zl_images()->weights->token_count; token++) {
        above += kept->logits[token] > last;
    }
    for (uint32_t i = 0; i + 1 < outcome->count; i++) {
        const ZlCandidate a = outcome->best[i];
        const ZlCandidate b = outcome->best[i + 1];
        if (a.logit < b.logit || (a.logit == b.logit && a.token >= b.token)) {
            return false;
        }
        above -= a.logit > last;
    }
    return above == 0;
}

static bool run_case(const ZlSelftestCase *test, Finding *finding) {
    const ZlImages *images = zl_images();
    const uint32_t base = (uint32_t)(images->plan.selftest.address / ZL_BEAT_BYTES);
    const ZlPass step = {{test->token}, 1, test->position, 0, ZL_MAX_TOP_K, true, true};
    const bool is_head = test->descriptor == images->weights->body_count;
    const ZlKernels kernels = {
        .first = test->descriptor,
        .end = is_head ? images->weights->descriptor_count : test->descriptor + 1,
        .input = test->input ? base + test->input : 0,
        .states = {test->position == 0 ? ZEROS : RUNNING, {RUNNING}},
    };
    if (!zl_model_run_kernels(&step, &kernels)) {
        return false;
    }
    finding->cases++;
    const ZlOutputs *kept = zl_model_outputs(0);
    const float *actual = kept->trace;
    const float *expected = zl_at_beat(images->selftest, test->expected);
    for (const ZlCaseTensor *t = test->tensors; t < test->tensors + ZL_CASE_TENSORS; t++) {
        if (t->count > 0) {
            note(finding, test, t->name, zl_relative_error(actual, expected, t->count));
        }
        actual += t->count;
        expected += t->count;
    }
    if (kept->logit_count > 0) {
        const float *log_sum_exp = expected + kept->logit_count;
        note(finding, test, "logits", zl_relative_error(kept->logits, expected, kept->logit_count));
        /* A difference of logarithms is the relative error of the sum. */
        note(finding, test, "log-sum-exp", zl_abs(kept->outcome->log_sum_exp - *log_sum_exp));
        if (!ranks_its_own_logits(kept)) {
            note(finding, test, "the top-k", ZL_WORST_ERROR);
        }
    }
    return true;
}

static void report(uint32_t opcode, const Finding *finding) {
    const char *name = zl_kernel_name(opcode);
    const char *engine = zl_engine_name(zl_model_engine());
    const float bound = zl_images()->selftest->bound;
    if (finding->cases == 0) {
        zl_report_check(name, ZL_CHECK_SKIPPED, 0, 0, "The selftest image has no case for it.");
    } else if (finding->error <= bound) {
        zl_report_check(name, ZL_CHECK_PASSED, finding->error, bound,
                        "Equals the golden on the %s engine; cases: %u.", engine, finding->cases);
    } else {
        zl_report_check(name, ZL_CHECK_FAILED, finding->error, bound,
                        "On the %s engine, %s differs from the golden. Run `make csim`; if that "
                        "passes, check the bitstream's timing.",
                        engine, finding->where);
    }
}

bool zl_selftest_kernels(void) {
    const ZlImages *images = zl_images();
    if (!images->selftest) {
        zl_report_check("kernels", ZL_CHECK_SKIPPED, 0, 0, "There are no goldens to compare with.");
        return true;
    }
    zl_state_zero(ZEROS);
    zl_state_zero(RUNNING);
    Finding findings[ZL_OP_GATED_OUTPUT + 1] = {{0}};
    const ZlSelftestCase *cases = zl_at_beat(images->selftest, images->selftest->cases);
    for (const ZlSelftestCase *test = cases; test < cases + images->selftest->case_count; test++) {
        if (!zl_still_wanted()) {
            return zl_fail_cancelled();
        }
        const uint32_t opcode = zl_descriptors(images->weights)[test->descriptor].opcode;
        if (test->position < images->plan.context && !run_case(test, &findings[opcode])) {
            return false;
        }
    }
    /* The model's own kernels, in the order in which it first runs them. */
    uint32_t reported = 0;
    for (uint32_t i = 0; i < images->weights->descriptor_count; i++) {
        const uint32_t opcode = zl_descriptors(images->weights)[i].opcode;
        if (!(reported >> opcode & 1)) {
            report(opcode, &findings[opcode]);
        }
        reported |= 1U << opcode;
    }
    return true;
}
