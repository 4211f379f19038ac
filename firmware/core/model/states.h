/* The pool of states as memory, by their numbers. checkpoints.h knows what each one holds. */
#ifndef ZL_FIRMWARE_CORE_STATES_H
#define ZL_FIRMWARE_CORE_STATES_H

#include <stdint.h>

#include "layout/program.h"

/* The states of one pass, as in ZlStates. A model without a state ignores them. */
typedef struct {
    uint32_t before;
    uint32_t after[ZL_MAX_PASS];
} ZlPassStates;

/* Hands those of the pass's `positions` to the engine, and says where they are. */
ZlStates zl_states_hand_to(uint32_t engine, const ZlPassStates *states, uint32_t positions);

/* Hands one to the CPU, to read or to write. */
void *zl_state_view(uint32_t state);

/* Makes it the state before a text's first position. */
void zl_state_zero(uint32_t state);

#endif
