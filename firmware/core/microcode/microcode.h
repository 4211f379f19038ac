/* Turns a pass into the micro-operations of layout/microcode.h, for the RTL sequencer.
 * That is done anew for each pass, so every address in them is a plain number. */
#ifndef ZL_FIRMWARE_CORE_MICROCODE_H
#define ZL_FIRMWARE_CORE_MICROCODE_H

#include <stdint.h>

#include "layout/microcode.h"

/* The program, and the CPU's view of what it points to. A pointer is followed only if the program
 * passes the checks that come before. */
typedef struct {
    const ZlProgram *program;
    const ZlDescriptor *descriptors;
    const void *weights;
    const uint32_t *more_tokens;
    const ZlStates *states;
    void *code;         /* where the microcode goes; on a beat */
    ZlBounds code_room; /* the same place, as the accelerator sees it */
    uint32_t head_lanes;
} ZlMicroSource;

typedef struct {
    uint32_t status;   /* ZlStatus; unless it is ZL_OK, there is nothing to run */
    uint32_t progress; /* the descriptor that was refused */
    uint32_t beats;    /* for ZL_REG_PROGRAM */
    uint32_t data;     /* the first beat of the rows at the room's end */
    ZlBounds regions[ZL_REGIONS];
} ZlMicrocode;

void zl_translate(const ZlMicroSource *source, ZlMicrocode *made);

/* The sequencer leaves a ZlRankingHeader where an outcome starts. This takes its logarithm. */
void zl_finish_outcome(ZlOutcome *outcome);

#endif
