#include "firmware/core/model/rooms.h"

#include "firmware/core/base/maths.h"
#include "firmware/core/model/image_check.h"
#include "firmware/platform/platform.h"

#define FIRST_FREE_ADDRESS 0x10000000 /* above all that has a fixed address */
#define BANKS 3
#define STATES_FOR_A_CACHE 4 /* about what a conversation keeps */

static uint64_t aligned(uint64_t address) {
    return (address + ZL_REGION_ALIGNMENT - 1) / ZL_REGION_ALIGNMENT * ZL_REGION_ALIGNMENT;
}

/* The last is for Linux, where our memory begins at neither of the others. */
static uint64_t bank_start(const ZlPlan *plan, uint32_t bank) {
    const uint64_t starts[BANKS] = {FIRST_FREE_ADDRESS, ZL_HIGH_DDR, plan->cache.address};
    return starts[bank];
}

/* The first address from this one on where so many bytes touch none of the plan's regions. */
static uint64_t past_the_plan(const ZlPlan *plan, uint64_t address, uint64_t bytes) {
    const ZlPlanRegions taken = zl_plan_regions(plan);
    for (bool moved = true; moved;) {
        moved = false;
        for (const ZlRegion *r = taken.all; r < taken.all + ZL_PLAN_REGIONS; r++) {
            if (r->bytes != 0 && address < r->address + r->bytes && r->address < address + bytes) {
                address = aligned(r->address + r->bytes);
                moved = true;
            }
        }
    }
    return address;
}

/* The next piece of free DDR from this address on. It is empty at the end of a bank. */
static ZlRegion next_piece(const ZlPlan *plan, uint64_t address) {
    ZlRegion piece = {past_the_plan(plan, address, ZL_REGION_ALIGNMENT), 0};
    for (uint64_t step = ZL_LOW_DDR_BYTES; step >= ZL_REGION_ALIGNMENT; step /= 2) {
        const uint64_t bytes = piece.bytes + step;
        if (past_the_plan(plan, piece.address, bytes) == piece.address &&
            zl_ddr(piece.address, bytes) != NULL) {
            piece.bytes = bytes;
        }
    }
    return piece;
}

static ZlRegion largest_piece(const ZlPlan *plan) {
    ZlRegion largest = {0, 0};
    for (uint32_t bank = 0; bank < (largest.bytes == 0 ? BANKS : BANKS - 1); bank++) {
        for (ZlRegion piece = next_piece(plan, bank_start(plan, bank)); piece.bytes != 0;
             piece = next_piece(plan, piece.address + piece.bytes)) {
            largest = piece.bytes > largest.bytes ? piece : largest;
        }
    }
    return largest;
}

static uint32_t states_within(uint64_t count) {
    return count < ZL_MOST_STATES ? (uint32_t)count : ZL_MOST_STATES;
}

/* They move to the largest free piece, if their share of that is more than the plan gives them. */
static void place_states(const ZlPlan *plan, ZlRooms *rooms) {
    const ZlRegion piece = largest_piece(plan);
    const uint64_t conversation = rooms->cache_bytes + STATES_FOR_A_CACHE * rooms->state_bytes;
    const uint32_t in_piece = states_within(STATES_FOR_A_CACHE * piece.bytes / conversation);
    const uint32_t in_plan = states_within(plan->states.bytes / rooms->state_bytes);
    rooms->states = in_piece > in_plan ? piece.address : plan->states.address;
    rooms->state_count = zl_max(in_piece, in_plan);
}

static void place_caches(const ZlPlan *plan, ZlRooms *rooms) {
    const uint32_t most = zl_min(ZL_MOST_CACHES, ZL_MOST_POSITIONS / plan->context);
    const uint64_t bytes = rooms->cache_bytes;
    rooms->caches[rooms->cache_count++] = plan->cache.address;
    for (uint32_t bank = 0; bank < (rooms->cache_count == 1 ? BANKS : BANKS - 1); bank++) {
        uint64_t address = past_the_plan(plan, bank_start(plan, bank), bytes);
        while (rooms->cache_count < most && zl_ddr(address, bytes) != NULL) {
            rooms->caches[rooms->cache_count++] = address;
            address = past_the_plan(plan, aligned(address + bytes), bytes);
        }
    }
}

void zl_find_rooms(const ZlPlan *plan, const ZlWeightsHeader *weights, ZlRooms *rooms) {
    *rooms = (ZlRooms){.cache_bytes = (uint64_t)plan->cache_stride * ZL_PORTS * ZL_BEAT_BYTES,
                       .state_bytes = (uint64_t)weights->state_beats * ZL_BEAT_BYTES};
    if (rooms->state_bytes != 0) {
        place_states(plan, rooms);
    }
    ZlPlan with_states = *plan;
    with_states.states = (ZlRegion){rooms->states, rooms->state_count * rooms->state_bytes};
    place_caches(&with_states, rooms);
}

void zl_hand_over(ZlRegion room, uint32_t *owner, uint32_t engine) {
    if (*owner == ZL_ENGINE_CPU && engine == ZL_ENGINE_PL) {
        zl_cache_clean(zl_ddr(room.address, room.bytes), room.bytes);
    } else if (*owner == ZL_ENGINE_PL && engine == ZL_ENGINE_CPU) {
        zl_cache_invalidate(zl_ddr(room.address, room.bytes), room.bytes);
    }
    *owner = engine;
}
