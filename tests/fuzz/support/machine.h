/* The firmware's platform inside the fuzzer: guarded DDR, the HLS kernels as its fabric, and a
 * clock that only the harness moves. */
#ifndef ZL_FUZZ_MACHINE_H
#define ZL_FUZZ_MACHINE_H

#include "layout/plan.h"
#include "tests/fuzz/support/harness.h"

#define FUZZ_DDR_END (ZL_PLAN_ADDRESS + (64u << 20))
#define FUZZ_BUNDLES 5

typedef struct {
    Bytes plan;
    Bytes tokenizer;
    Bytes weights;
    Bytes selftest;
} Bundle;

const Bundle *fuzz_bundle(unsigned index);

/* Makes all of DDR forbidden again. */
void fuzz_close_ddr(void);

/* Allows a region and fills it with `contents`, then zeros. Null if it is not all in DDR. */
void *fuzz_open_region(ZlRegion region, Bytes contents);

/* Puts a bundle where its plan says. */
void fuzz_load_bundle(const Bundle *bundle);

void fuzz_pass_time(uint64_t microseconds);

/* The other end of the UART. */
typedef struct {
    /* The next bytes for the board, or none. `idle` is true if the firmware waits for them. */
    Bytes (*next)(bool idle);
    bool (*has_ended)(void);
    void (*receive)(uint8_t byte);
} Peer;

/* Boots the firmware, and returns when it waits for a peer that has ended. */
void fuzz_run_firmware(const Peer *peer);

#endif
