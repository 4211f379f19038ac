#include "firmware/core/requests/generate.h"

#include "firmware/core/base/maths.h"
#include "firmware/core/model/checkpoints.h"
#include "firmware/core/model/drafter.h"
#include "firmware/core/model/images.h"
#include "firmware/core/model/kv_cache.h"
#include "firmware/core/model/model.h"
#include "firmware/core/model/sampler.h"
#include "firmware/core/requests/decode.h"
#include "firmware/core/requests/echo.h"
#include "firmware/core/requests/prefill.h"
#include "firmware/platform/platform.h"

static ZlDecoder decoder;
static bool can_revise;

ZlSampling zl_prompt_sampling(const ZlPrompt *prompt) {
    const ZlWeightsHeader *weights = zl_images()->weights;
    const ZlSampling model = weights ? zl_model_defaults(weights) : (ZlSampling){0, 0, 1, 1};
    const ZlSampling *own = &prompt->sampling;
    const uint32_t flags = prompt->flags;
    return (ZlSampling){
        flags & ZL_PROMPT_TEMPERATURE ? own->temperature : model.temperature,
        flags & ZL_PROMPT_TOP_K ? own->top_k : model.top_k,
        flags & ZL_PROMPT_TOP_P ? own->top_p : model.top_p,
        flags & ZL_PROMPT_PENALTY ? own->repetition_penalty : model.repetition_penalty,
    };
}

/* The request's options, with the model's min_p and window for those that it leaves open, and with
 * the model's stop strings after its own. */
static ZlPromptOptions with_model_defaults(ZlPromptOptions options) {
    const ZlImages *images = zl_images();
    ZlPromptExtra *extra = &options.extra;
    if (extra->min_p == 0 && !(extra->flags & ZL_EXTRA_MIN_P)) {
        extra->min_p = images->weights->min_p;
    }
    if (extra->repetition_window == 0 && !(extra->flags & ZL_EXTRA_WINDOW)) {
        extra->repetition_window = images->weights->repetition_window;
    }
    if (!(extra->flags & (ZL_EXTRA_ONLY_THESE_STOPS | ZL_EXTRA_IGNORE_EOS))) {
        ZlStops *stops = &options.stops;
        stops->count += zl_stop_strings(&images->tokenizer, stops->strings + stops->count);
    }
    return options;
}

static bool allows(uint32_t token) { return zl_decoder_allows(&decoder, token); }

static void restart_reply(uint64_t seed, uint32_t keep) {
    const ZlPromptOptions *options = &decoder.transcript.options;
    const ZlSampling sampling = zl_prompt_sampling(&options->prompt);
    zl_sampler_begin(&sampling, &options->extra, seed, allows);
    for (uint32_t i = 0; i < options->extra.biases; i++) {
        zl_sampler_bias(options->biases[i]);
    }
    zl_transcript_rewind(&decoder.transcript, keep);
}

static bool decode_to_the_end(void) {
    ZlTranscript *transcript = &decoder.transcript;
    can_revise = zl_decode(&decoder);
    if (!can_revise) {
        return false;
    }
    if (!transcript->has_ended) {
        transcript->done.finish = ZL_FINISH_CANCELLED;
    }
    zl_checkpoints_keep(zl_kv_cache_held(), ZL_CHECKPOINT_TURN);
    zl_text_end();
    if (transcript->options.prompt.flags & ZL_PROMPT_EXTRA) {
        zl_reply(ZL_MSG_DRAFTS, &decoder.drafts, sizeof decoder.drafts, NULL, 0);
    }
    zl_reply_close(&transcript->done, sizeof transcript->done);
    return true;
}

static bool end_without_reply(void) {
    zl_kv_cache_give_up();
    const ZlDone done = {.finish = zl_still_wanted() ? ZL_FINISH_MAX_TOKENS : ZL_FINISH_CANCELLED,
                         .prefill_microseconds = zl_microseconds() - decoder.started};
    zl_reply_close(&done, sizeof done);
    return true;
}

static bool fits_context(uint32_t count, bool has_reply) {
    const uint32_t context = zl_images()->plan.context;
    if (count == 0) {
        return zl_fail(ZL_ERROR_REQUEST, 0, 0, "The prompt is empty. Give the model some text.");
    }
    return count + has_reply <= context ||
           zl_fail(ZL_ERROR_CONTEXT, count, context,
                   "The prompt has %u tokens, but the context of %u must hold %s. Shorten it, or "
                   "export with a larger --context if the model has more positions.",
                   count, context, has_reply ? "both it and the reply" : "it");
}

/* The cache holds no logits, so a token runs again if the next is to be sampled or scored. */
static uint32_t reusable_tokens(const ZlPromptOptions *options, uint32_t count) {
    const uint32_t score_from = options->extra.score_from;
    return (score_from != 0 ? zl_min(score_from, count) : count) - 1;
}

/* Where later prompts are likely to part from this one. */
static void keep_checkpoints(ZlTokens prompt, uint32_t reusable) {
    zl_checkpoints_keep(reusable, ZL_CHECKPOINT_TURN); /* the same prompt again */
    if (prompt.count > ZL_TURN_TOKENS) {
        zl_checkpoints_keep(prompt.count - ZL_TURN_TOKENS, ZL_CHECKPOINT_TURN);
    }
    /* The first message is often a system prompt. A text's first token may be a stop token too. */
    for (uint32_t i = 1; i < prompt.count; i++) {
        if (zl_token_is_stop(&zl_images()->tokenizer, prompt.ids[i])) {
            zl_checkpoints_keep(i + 1, ZL_CHECKPOINT_SHARED);
            return;
        }
    }
}

static bool has_valid_sampling(const ZlPromptOptions *options) {
    const ZlSampling sampling = zl_prompt_sampling(&options->prompt);
    const char *objection = zl_sampling_objection(&sampling);
    objection = objection ? objection : zl_extra_sampling_objection(&options->extra);
    return !objection || zl_fail(ZL_ERROR_REQUEST, 0, 0, "%s", objection);
}

bool zl_generate(const ZlPromptOptions *options, ZlTokens prompt) {
    const ZlPromptExtra *extra = &options->extra;
    const bool has_reply = !(extra->flags & ZL_EXTRA_NO_REPLY);
    const bool needs_model = !has_reply || extra->score_from || (extra->flags & ZL_EXTRA_GUIDED);
    if (!has_valid_sampling(options) || !zl_require_undamaged(ZL_IMAGE_WEIGHTS)) {
        return false;
    }
    if (zl_mode() != ZL_MODE_MODEL && needs_model) {
        return zl_fail(ZL_ERROR_REQUEST, 0, 0,
                       "This board only echoes, so it can't score a prompt or follow a grammar. "
                       "Load a bundle that has a model.");
    }
    if (zl_mode() != ZL_MODE_MODEL) {
        zl_echo(options, prompt);
        return true;
    }
    if (!fits_context(prompt.count, has_reply) || !zl_model_choose_engine(options->prompt.engine)) {
        return false;
    }
    decoder.started = zl_microseconds();
    const uint32_t reusable = reusable_tokens(options, prompt.count);
    const bool is_cold = (options->prompt.flags & ZL_PROMPT_COLD) != 0;
    const ZlBegin begin = {
        .mode = ZL_MODE_MODEL,
        .engine = (uint8_t)zl_model_engine(),
        .prompt_tokens = prompt.count,
        .cached_tokens =
            zl_kv_cache_choose(prompt.ids, prompt.count, is_cold ? 0 : reusable, zl_model_engine()),
    };
    zl_reply(ZL_MSG_BEGIN, &begin, sizeof begin, NULL, 0);
    keep_checkpoints(prompt, reusable);
    if (!zl_prefill(prompt, extra)) {
        return false;
    }
    if (!has_reply) {
        return end_without_reply();
    }
    decoder.forced = (ZlTokens){NULL, 0};
    decoder.allowed = NULL;
    decoder.drafts = (ZlDrafts){0};
    const ZlPromptOptions completed = with_model_defaults(*options);
    zl_transcript_begin(&decoder.transcript, &completed, prompt);
    zl_drafter_begin(prompt.ids, prompt.count);
    restart_reply(options->prompt.seed, 0);
    return decode_to_the_end();
}

bool zl_revise(const ZlRevise *revise, ZlTokens forced, const bool *allowed) {
    const ZlTranscript *transcript = &decoder.transcript;
    const uint32_t sent = transcript->done.completion_tokens;
    if (!can_revise || revise->keep > sent) {
        return zl_fail(
            ZL_ERROR_REQUEST, revise->keep, can_revise ? sent : 0,
            "REVISE must directly follow a reply of at least the %u tokens that it keeps.",
            revise->keep);
    }
    if (!zl_model_choose_engine(zl_model_engine())) {
        return false;
    }
    decoder.forced = forced;
    decoder.allowed = allowed;
    zl_drafter_take_back(sent - revise->keep);
    restart_reply(revise->seed, revise->keep);
    zl_kv_cache_truncate(transcript->count - 1);
    zl_checkpoints_keep(transcript->count - 1, ZL_CHECKPOINT_MILESTONE); /* for the next REVISE */
    return decode_to_the_end();
}

void zl_forget_reply(void) { can_revise = false; }
