#include "firmware/core/model/checkpoints.h"

#include <string.h>

#include "firmware/core/base/maths.h"
#include "firmware/core/model/images.h"

#define MILESTONE_POSITIONS 256
/* States of the last tokens, for a grammar that rejects one while the board has run ahead. */
#define LONGEST_TRAIL 16
/* How much likelier a prompt is to part at a turn, or at a shared start, than at a milestone. */
#define LIKELIER 16

_Static_assert(ZL_MOST_CACHES <= 64, "a cache is a bit of State.caches");
_Static_assert(ZL_MOST_STATES >= ZL_LEAST_STATES, "a pass may need a state for each position");

typedef struct {
    uint64_t caches;   /* bit n: cache n begins with the tokens that it has seen; 0: it is free */
    uint64_t prompt;   /* the last that began with them */
    uint64_t pass;     /* the last that read or wrote it */
    uint32_t position; /* how many they are */
    uint32_t why;      /* ZlCheckpoint */
} State;

static State states[ZL_MOST_STATES];
static uint8_t wanted[ZL_MAX_CONTEXT + 1]; /* a ZlCheckpoint for each position yet to run */
static uint64_t current = 1;               /* the cache's bit */
static uint32_t end;                       /* of its last state, where the next pass begins */
static uint64_t prompts;
static uint64_t passes;

static uint32_t state_count(void) { return zl_images()->rooms.state_count; }

/* Null if none of these caches has a state up to this position. */
static State *nearest(uint64_t caches, uint32_t position) {
    State *found = NULL;
    for (State *s = states; s < states + state_count(); s++) {
        if ((s->caches & caches) && s->position <= position &&
            (!found || s->position > found->position)) {
            found = s;
        }
    }
    return found;
}

static uint32_t position_of(const State *state) { return state ? state->position : 0; }

static void promote(State *state, uint32_t why) {
    if (state) {
        state->why = zl_max(state->why, why);
    }
}

uint32_t zl_checkpoint_before(uint32_t cache, uint32_t position) {
    return state_count() == 0 ? position : position_of(nearest(UINT64_C(1) << cache, position));
}

void zl_checkpoints_resume(uint32_t cache, uint32_t source, uint32_t position, bool is_next_turn) {
    current = UINT64_C(1) << cache;
    end = position;
    prompts++;
    for (State *s = states; s < states + state_count(); s++) {
        const bool is_of_source = s->caches >> source & 1;
        if (is_of_source && is_next_turn && s->why == ZL_CHECKPOINT_TURN) {
            s->why = ZL_CHECKPOINT_MILESTONE;
        }
        if (is_of_source && s->position == position && position != 0) {
            promote(s, ZL_CHECKPOINT_MILESTONE);
        }
        s->caches = s->why == ZL_CHECKPOINT_NONE ? 0 : s->caches & ~current;
        if (is_of_source && s->position <= position && s->why != ZL_CHECKPOINT_NONE) {
            s->caches |= current;
            s->prompt = prompts;
        }
    }
    memset(wanted, ZL_CHECKPOINT_NONE, zl_images()->plan.context + 1);
}

void zl_checkpoints_forget_all(void) {
    memset(states, 0, sizeof states);
    memset(wanted, ZL_CHECKPOINT_NONE, zl_images()->plan.context + 1);
    current = 1;
    end = 0;
}

void zl_checkpoints_keep(uint32_t position, enum ZlCheckpoint why) {
    if (position <= end) {
        promote(nearest(current, position), why);
    } else {
        wanted[position] = (uint8_t)zl_max(wanted[position], why);
    }
}

uint32_t zl_checkpoints_truncate(uint32_t position) {
    for (State *s = states; s < states + state_count(); s++) {
        s->caches &= s->position > position ? ~current : UINT64_MAX;
    }
    end = state_count() == 0 ? position : position_of(nearest(current, position));
    return end;
}

/* Where a prompt would go on from without this checkpoint. */
static State *fallback(const State *checkpoint) {
    return checkpoint->position == 0 ? NULL : nearest(checkpoint->caches, checkpoint->position - 1);
}

/* The tokens that it saves, times how likely it is to be needed, which fades with each prompt. */
static float worth(const State *checkpoint) {
    const uint32_t saved = checkpoint->position - position_of(fallback(checkpoint));
    const uint32_t likelihood = checkpoint->why >= ZL_CHECKPOINT_TURN ? LIKELIER : 1;
    return (float)(saved * likelihood) / (float)(1 + prompts - checkpoint->prompt);
}

/* Null if the pass uses all checkpoints. */
static State *evict_checkpoint(void) {
    State *least = NULL;
    float least_worth = 0;
    for (State *s = states; s < states + state_count(); s++) {
        if (s->why == ZL_CHECKPOINT_NONE || s->pass == passes) {
            continue;
        }
        const float its_worth = worth(s);
        if (!least || its_worth < least_worth) {
            least = s;
            least_worth = its_worth;
        }
    }
    if (least) {
        promote(fallback(least), least->why); /* which now serves the same prompts */
    }
    return least;
}

/* A state for the pass to write. There is always one, as the pool has ZL_LEAST_STATES. */
static State *take(void) {
    State *unused = NULL;
    State *oldest = states;
    uint32_t trail = 0;
    for (State *s = states; s < states + state_count(); s++) {
        if (s->caches == 0) {
            unused = unused ? unused : s;
        } else if (s->why == ZL_CHECKPOINT_NONE && s->pass != passes) {
            oldest = trail++ == 0 || s->position < oldest->position ? s : oldest;
        }
    }
    if (trail > zl_min(LONGEST_TRAIL, (state_count() - ZL_LEAST_STATES) / 4)) {
        return oldest;
    }
    State *taken = unused ? unused : evict_checkpoint();
    return taken ? taken : oldest;
}

static uint32_t record(State *state, uint32_t position) {
    const bool is_milestone = position != 0 && position % MILESTONE_POSITIONS == 0;
    const uint32_t why = is_milestone ? ZL_CHECKPOINT_MILESTONE : ZL_CHECKPOINT_NONE;
    *state = (State){current, prompts, passes, position, zl_max(why, wanted[position])};
    return (uint32_t)(state - states);
}

ZlPassStates zl_checkpoints_advance(uint32_t count, uint32_t settled) {
    if (state_count() == 0) {
        end += count;
        return (ZlPassStates){0};
    }
    passes++;
    State *last = nearest(current, end);
    if (!last) {
        last = take();
        zl_state_zero(record(last, 0));
    }
    last->pass = passes;
    ZlPassStates used = {.before = (uint32_t)(last - states)};
    for (uint32_t i = 0; i < count; i++) {
        last = i < settled && last->why == ZL_CHECKPOINT_NONE ? last : take();
        used.after[i] = record(last, ++end);
    }
    return used;
}
