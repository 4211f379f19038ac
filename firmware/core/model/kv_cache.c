#include "firmware/core/model/kv_cache.h"

#include <string.h>

#include "firmware/core/base/maths.h"
#include "firmware/core/model/checkpoints.h"
#include "firmware/core/model/images.h"
#include "firmware/core/reply/reply.h"
#include "firmware/platform/platform.h"

#define ENGINE_SHIFT 24
#define LINE_BEATS (ZL_CACHE_LINE / ZL_BEAT_BYTES)

_Static_assert(ZL_MAX_VOCABULARY <= 1 << ENGINE_SHIFT, "a token leaves room for its engine");

typedef struct {
    uint64_t last_use;
    uint32_t held;
    uint32_t prompt_tokens; /* of the last prompt */
    uint32_t owner;         /* the ZlEngine that wrote last; ZL_ENGINE_AUTO before there was one */
} Cache;

static Cache caches[ZL_MOST_CACHES];
static uint32_t current;
static uint64_t uses;
static uint32_t stamps[ZL_MOST_POSITIONS]; /* [cache][context] */

/* The two engines round differently, so a position is reused only by the one that computed it. */
static uint32_t stamp(uint32_t token, uint32_t engine) { return token | engine << ENGINE_SHIFT; }

static uint32_t *stamps_of(uint32_t cache) { return stamps + cache * zl_images()->plan.context; }

static ZlRegion room_of(uint32_t cache) {
    return (ZlRegion){zl_images()->rooms.caches[cache], zl_images()->rooms.cache_bytes};
}

static uint8_t *view(uint32_t cache) {
    return zl_ddr(room_of(cache).address, room_of(cache).bytes);
}

static uint32_t cached_heads(void) {
    return zl_attention_layers(zl_images()->weights) * zl_images()->weights->kv_heads;
}

void zl_kv_cache_hand_to(uint32_t engine) {
    zl_hand_over(room_of(current), &caches[current].owner, engine);
}

/* Copying a position takes about a hundredth of the time of computing it. */
static void copy_to_current(uint32_t source, uint32_t positions) {
    const ZlPlan *plan = &zl_images()->plan;
    const ZlWeightsHeader *weights = zl_images()->weights;
    const bool is_on_fabric = caches[current].owner == ZL_ENGINE_PL;
    const uint32_t span = zl_cache_span(weights->head_size, plan->context);
    const uint32_t lines = zl_ceil_div(zl_cache_words(weights->head_size, positions), LINE_BEATS);
    const size_t bytes = (size_t)lines * ZL_CACHE_LINE;
    for (uint32_t head = 0; head < cached_heads(); head++) {
        for (uint64_t port = 0; port < ZL_PORTS; port++) {
            const uint64_t offset = (port * plan->cache_stride + head * span) * ZL_BEAT_BYTES;
            if (is_on_fabric) {
                zl_cache_invalidate(view(source) + offset, bytes);
            }
            memcpy(view(current) + offset, view(source) + offset, bytes);
            if (is_on_fabric) {
                zl_cache_clean(view(current) + offset, bytes);
            }
        }
        zl_keep_alive();
    }
    memcpy(stamps_of(current), stamps_of(source), positions * sizeof *stamps);
}

static uint32_t common_prefix(uint32_t cache, const uint32_t *prompt, uint32_t most,
                              uint32_t engine) {
    const uint32_t *held = stamps_of(cache);
    const uint32_t end = zl_min(most, caches[cache].held);
    uint32_t same = 0;
    while (same < end && held[same] == stamp(prompt[same], engine)) {
        same++;
    }
    return same;
}

/* What a cache has of a prompt. */
typedef struct {
    uint32_t cache;
    uint32_t common;
    uint32_t reused; /* of those: a model with a state goes on only from a checkpoint */
} Match;

static bool is_closer(Match a, Match b) {
    if (a.reused != b.reused) {
        return a.reused > b.reused;
    }
    return a.common != b.common ? a.common > b.common : caches[a.cache].held < caches[b.cache].held;
}

static bool is_next_turn(Match match) {
    return match.common + ZL_TURN_TOKENS >= caches[match.cache].prompt_tokens;
}

uint32_t zl_kv_cache_choose(const uint32_t *prompt, uint32_t count, uint32_t reusable,
                            uint32_t engine) {
    Match closest = {0};
    Match longest = {0};
    uint32_t oldest = 0;
    for (uint32_t i = 0; i < zl_images()->rooms.cache_count; i++) {
        const uint32_t same = common_prefix(i, prompt, count, engine);
        const Match match = {i, same, zl_checkpoint_before(i, zl_min(same, reusable))};
        closest = is_closer(match, closest) ? match : closest;
        longest = same > longest.common ? match : longest;
        oldest = caches[i].last_use < caches[oldest].last_use ? i : oldest;
    }
    /* Go on in the closest cache if that loses nothing, or if it loses only this conversation's
     * last reply, where another cache would lose another conversation. */
    const bool loses_nothing = closest.common == caches[closest.cache].held;
    const bool loses_less = is_next_turn(closest) && caches[oldest].held > 0;
    current = closest.common > 0 && (loses_nothing || loses_less) ? closest.cache : oldest;
    zl_kv_cache_hand_to(engine);
    if (current != closest.cache && closest.reused > 0) {
        copy_to_current(closest.cache, closest.reused);
    }
    zl_checkpoints_resume(current, closest.cache, closest.reused,
                          closest.reused > 0 && is_next_turn(closest));
    if (!is_next_turn(longest)) {
        zl_checkpoints_keep(zl_min(longest.common, reusable), ZL_CHECKPOINT_SHARED);
    }
    caches[current].held = closest.reused;
    caches[current].prompt_tokens = count;
    caches[current].last_use = ++uses;
    return closest.reused;
}

uint64_t zl_kv_cache_address(void) { return room_of(current).address; }

uint32_t zl_kv_cache_held(void) { return caches[current].held; }

uint32_t zl_kv_cache_token(uint32_t position) {
    return stamps_of(current)[position] & ((1U << ENGINE_SHIFT) - 1);
}

void zl_kv_cache_record(uint32_t position, const uint32_t *tokens, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        stamps_of(current)[position + i] = stamp(tokens[i], caches[current].owner);
    }
    caches[current].held = position + count;
}

void zl_kv_cache_zero(uint32_t positions) {
    const ZlPlan *plan = &zl_images()->plan;
    const ZlWeightsHeader *weights = zl_images()->weights;
    const uint32_t span = zl_cache_span(weights->head_size, plan->context);
    const size_t bytes = (size_t)zl_cache_words(weights->head_size, positions) * ZL_BEAT_BYTES;
    for (uint32_t head = 0; head < cached_heads(); head++) {
        for (uint64_t port = 0; port < ZL_PORTS; port++) {
            const uint64_t offset = (port * plan->cache_stride + head * span) * ZL_BEAT_BYTES;
            memset(view(current) + offset, 0, bytes);
        }
        zl_keep_alive();
    }
}

void zl_kv_cache_truncate(uint32_t positions) {
    caches[current].held = zl_checkpoints_truncate(zl_min(caches[current].held, positions));
}

void zl_kv_cache_give_up(void) { caches[current].last_use = 0; }

void zl_kv_cache_forget_all(void) {
    for (uint32_t i = 0; i < ZL_MOST_CACHES; i++) {
        caches[i].held = 0;
        caches[i].last_use = 0;
    }
    current = 0;
    zl_checkpoints_forget_all();
}
