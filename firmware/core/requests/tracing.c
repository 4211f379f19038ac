#include "firmware/core/requests/tracing.h"

#include "firmware/core/base/maths.h"
#include "firmware/core/model/images.h"
#include "firmware/core/model/kv_cache.h"
#include "firmware/core/model/model.h"
#include "firmware/platform/platform.h"

#define FLOATS_BETWEEN_POLLS 1024

static bool is_possible(const ZlForward *forward) {
    const uint32_t token_count = zl_images()->weights->token_count;
    const uint32_t context = zl_images()->plan.context;
    if (forward->token >= token_count) {
        return zl_fail(ZL_ERROR_LIMIT, forward->token, token_count - 1,
                       "There is no token %u: this model's ids end at %u.", forward->token,
                       token_count - 1);
    }
    if (forward->position >= context) {
        return zl_fail(ZL_ERROR_CONTEXT, forward->position + 1, context,
                       "Position %u is beyond the context of %u.", forward->position, context);
    }
    return forward->position <= zl_kv_cache_held() ||
           zl_fail(ZL_ERROR_REQUEST, forward->position, zl_kv_cache_held(),
                   "Position %u needs all before it, and the KV cache holds %u.", forward->position,
                   zl_kv_cache_held());
}

/* Makes the cache end at this position. A model with a state gets there from a checkpoint. */
static bool go_back_to(uint32_t position) {
    zl_kv_cache_truncate(position);
    while (zl_kv_cache_held() < position) {
        ZlPass again = {.position = zl_kv_cache_held()};
        again.count = zl_min(zl_model_pass_limit(), position - again.position);
        for (uint32_t i = 0; i < again.count; i++) {
            again.tokens[i] = zl_kv_cache_token(again.position + i);
        }
        if (!zl_still_wanted()) {
            return zl_fail_cancelled();
        }
        if (!zl_model_run(&again)) {
            return false;
        }
    }
    return true;
}

bool zl_serve_forward(ZlReader *reader) {
    ZlForward forward;
    if (!zl_read(reader, &forward, sizeof forward) || forward.top_k > ZL_MAX_TOP_K ||
        forward.flags > (ZL_FORWARD_TRACE | ZL_FORWARD_LOGITS)) {
        return zl_fail_malformed("FORWARD");
    }
    if (forward.reserved != 0) {
        return zl_fail_reserved("ZlForward");
    }
    if (!zl_require_weights() || !is_possible(&forward) ||
        !zl_model_choose_engine(forward.engine) || !go_back_to(forward.position)) {
        return false;
    }
    const ZlPass step = {.tokens = {forward.token},
                         .count = 1,
                         .position = forward.position,
                         .top_k = forward.top_k,
                         .keep_logits = (forward.flags & ZL_FORWARD_LOGITS) != 0,
                         .keep_trace = (forward.flags & ZL_FORWARD_TRACE) != 0};
    const uint64_t started = zl_microseconds();
    if (!zl_model_run(&step)) {
        return false;
    }
    const ZlOutputs *kept = zl_model_outputs(0);
    const ZlForwarded answer = {
        .address = kept->address,
        .trace_start = (uint32_t)(kept->trace - kept->logits),
        .trace_count = kept->trace_count,
        .engine = zl_model_engine(),
        .log_sum_exp = step.top_k ? kept->outcome->log_sum_exp : 0,
        .microseconds = zl_microseconds() - started,
    };
    const uint32_t candidates = step.top_k ? kept->outcome->count : 0;
    zl_reply(ZL_MSG_FORWARDED, &answer, sizeof answer, kept->outcome->best,
             candidates * sizeof(ZlCandidate));
    return true;
}

static bool was_kept(ZlRange range) {
    const ZlOutputs *kept = zl_model_outputs(0);
    if (range.start >= range.end) {
        return false;
    }
    if (range.end <= kept->logit_count) {
        return true;
    }
    const uint32_t trace_start = kept->trace_count ? (uint32_t)(kept->trace - kept->logits) : 0;
    return range.start >= trace_start && range.end <= trace_start + kept->trace_count;
}

static void send_sketch(const float *values, uint32_t count, uint32_t sum_count) {
    double sums[ZL_MAX_SKETCH] = {0};
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t spread = (i + 1) * ZL_SKETCH_A;
        const uint32_t hash = (spread ^ (spread >> 16)) * ZL_SKETCH_B >> 16;
        sums[(hash >> 1) % sum_count] += hash & 1 ? -values[i] : values[i];
    }
    for (uint32_t i = 0; i < sum_count; i++) {
        const float sum = (float)sums[i];
        zl_reply_data(&sum, sizeof sum);
    }
}

static void send_values(const float *values, uint32_t count) {
    for (uint32_t done = 0; done < count && zl_still_wanted(); done += FLOATS_BETWEEN_POLLS) {
        zl_reply_data(values + done, zl_min(count - done, FLOATS_BETWEEN_POLLS) * sizeof(float));
    }
}

bool zl_serve_fetch(ZlReader *reader) {
    ZlFetchRequest fetch;
    if (!zl_read(reader, &fetch, sizeof fetch) || fetch.sketch > ZL_MAX_SKETCH ||
        reader->left % sizeof(ZlRange) != 0) {
        return zl_fail_malformed("FETCH");
    }
    if (fetch.reserved != 0) {
        return zl_fail_reserved("ZlFetchRequest");
    }
    ZlRange range;
    while (zl_read(reader, &range, sizeof range)) {
        if (!was_kept(range)) {
            return zl_fail(ZL_ERROR_REQUEST, range.start, range.end,
                           "The last FORWARD didn't keep the values from %u up to %u.", range.start,
                           range.end);
        }
        const float *values = zl_model_outputs(0)->logits + range.start;
        if (fetch.sketch) {
            send_sketch(values, range.end - range.start, fetch.sketch);
        } else {
            send_values(values, range.end - range.start);
        }
        if (!zl_still_wanted()) {
            return zl_fail_cancelled();
        }
    }
    return true;
}
