/* What each state holds: the state after the first tokens of one or more KV caches. A text can go
 * on only from a position that has one. None is ever copied: to keep a state, the next position
 * writes another. For a model without a state, every position can be gone on from. */
#ifndef ZL_FIRMWARE_CORE_CHECKPOINTS_H
#define ZL_FIRMWARE_CORE_CHECKPOINTS_H

#include <stdbool.h>
#include <stdint.h>

#include "firmware/core/model/states.h"

/* Why a state is kept. */
enum ZlCheckpoint {
    ZL_CHECKPOINT_NONE,      /* only until a few more tokens have run */
    ZL_CHECKPOINT_MILESTONE, /* it bounds what must run again */
    ZL_CHECKPOINT_TURN,      /* the conversation's next prompt is likely to part here */
    ZL_CHECKPOINT_SHARED,    /* and so are other conversations' */
};

/* The last position of a cache, up to this one, that can be gone on from. */
uint32_t zl_checkpoint_before(uint32_t cache, uint32_t position);

/* A prompt goes on in `cache`, which now holds `source`'s tokens up to such a position. */
void zl_checkpoints_resume(uint32_t cache, uint32_t source, uint32_t position, bool is_next_turn);

/* Forgets all, and makes the first cache current. */
void zl_checkpoints_forget_all(void);

/* The rest is about the cache that was resumed last. */

/* Keeps the state after so many tokens: once they have run, or else the nearest before it. */
void zl_checkpoints_keep(uint32_t position, enum ZlCheckpoint why);

/* Forgets the states beyond this position. Returns the position to go on from. */
uint32_t zl_checkpoints_truncate(uint32_t position);

/* The states of a pass that goes on from there. Its first `settled` positions are not going to be
 * taken back, so they work in place where they can. */
ZlPassStates zl_checkpoints_advance(uint32_t count, uint32_t settled);

#endif
