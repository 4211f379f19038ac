/* Where the KV caches and the states lie. The plan has room for one cache and a few states, and DDR
 * that it leaves free holds more, so that several conversations stay cached. */
#ifndef ZL_FIRMWARE_CORE_ROOMS_H
#define ZL_FIRMWARE_CORE_ROOMS_H

#include <stdint.h>

#include "layout/plan.h"
#include "layout/weights_image.h"

#ifndef ZL_MOST_CACHES
#define ZL_MOST_CACHES 64
#endif
#ifndef ZL_MOST_STATES
#define ZL_MOST_STATES 256
#endif
#define ZL_MOST_POSITIONS (8 * ZL_MAX_CONTEXT) /* of all caches together */

typedef struct {
    uint64_t caches[ZL_MOST_CACHES]; /* addresses; the first is the plan's */
    uint64_t cache_bytes;
    uint32_t cache_count;
    uint32_t state_count; /* 0 for a model without a state */
    uint64_t states;      /* back to back, since a pass names its states within one region */
    uint64_t state_bytes;
} ZlRooms;

/* For a plan and weights that have passed their checks. */
void zl_find_rooms(const ZlPlan *plan, const ZlWeightsHeader *weights, ZlRooms *rooms);

/* The cache maintenance that `engine` needs before it reads or writes there. `owner` is the
 * ZlEngine that had the room last, or ZL_ENGINE_AUTO before there was one. */
void zl_hand_over(ZlRegion room, uint32_t *owner, uint32_t engine);

#endif
