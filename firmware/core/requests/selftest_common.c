#include "firmware/core/requests/selftest_common.h"

#include "firmware/core/base/maths.h"
#include "firmware/core/model/images.h"

#define LEAST_POWER (-700.0)

ZlPass zl_selftest_pass(uint32_t position, uint32_t count, uint32_t seed) {
    ZlPass pass = {.count = count, .position = position, .keep_trace = true};
    for (uint32_t i = 0; i < count; i++) {
        uint64_t state = (uint64_t)seed << 32 | (position + i);
        pass.tokens[i] = (uint32_t)(zl_random(&state) % zl_images()->weights->token_count);
    }
    return pass;
}

uint32_t zl_first_attention(void) {
    const ZlWeightsHeader *weights = zl_images()->weights;
    for (uint32_t layer = 0; layer < weights->layers; layer++) {
        if (!zl_has_state(&zl_descriptors(weights)[zl_layer_start(layer)])) {
            return zl_layer_start(layer);
        }
    }
    return 0;
}

double zl_decay(double power) { return power >= LEAST_POWER ? zl_exp(power) : 0; }

double zl_sigmoid(double x) {
    return x < 0 ? zl_decay(x) / (1 + zl_decay(x)) : 1 / (1 + zl_decay(-x));
}

float zl_relative_error(const float *actual, const float *expected, uint32_t count) {
    double difference = 0;
    double size = 1e-30;
    for (uint32_t i = 0; i < count; i++) {
        const double d = (double)actual[i] - expected[i];
        difference += d * d;
        size += (double)expected[i] * expected[i];
    }
    const float error = __builtin_sqrtf((float)(difference / size));
    return error < ZL_WORST_ERROR ? error : ZL_WORST_ERROR;
}

void zl_report_check(const char *name, uint32_t verdict, float value, float bound,
                     const char *format, ...) {
    ZlCheck check = {.verdict = verdict, .value = value, .bound = bound};
    zl_format(check.name, sizeof check.name, "%s", name);
    char sentence[ZL_SENTENCE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    const uint32_t length = zl_format_list(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    zl_reply(ZL_MSG_CHECK, &check, sizeof check, sentence, length);
}
