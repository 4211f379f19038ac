#include "firmware/core/model/states.h"

#include <string.h>

#include "firmware/core/model/images.h"
#include "firmware/platform/platform.h"

static uint32_t owners[ZL_MOST_STATES];

static ZlRegion hand_to(uint32_t engine, uint32_t state) {
    const ZlRooms *rooms = &zl_images()->rooms;
    const ZlRegion room = {rooms->states + state * rooms->state_bytes, rooms->state_bytes};
    zl_hand_over(room, &owners[state], engine);
    return room;
}

ZlStates zl_states_hand_to(uint32_t engine, const ZlPassStates *states, uint32_t positions) {
    const ZlRooms *rooms = &zl_images()->rooms;
    const uint32_t beats = zl_images()->weights->state_beats;
    if (beats == 0) {
        return (ZlStates){0};
    }
    ZlStates placed = {.address = (uint32_t)(rooms->states / ZL_BEAT_BYTES),
                       .beats = rooms->state_count * beats,
                       .before = states->before * beats};
    hand_to(engine, states->before);
    for (uint32_t i = 0; i < positions; i++) {
        hand_to(engine, states->after[i]);
        placed.after[i] = states->after[i] * beats;
    }
    return placed;
}

void *zl_state_view(uint32_t state) {
    const ZlRegion room = hand_to(ZL_ENGINE_CPU, state);
    return zl_ddr(room.address, room.bytes);
}

void zl_state_zero(uint32_t state) {
    const uint64_t bytes = zl_images()->rooms.state_bytes;
    if (bytes != 0) {
        memset(zl_state_view(state), 0, bytes);
    }
}
