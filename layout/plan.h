/* Where everything is in DDR. These addresses count bytes; divide by 16 for the accelerator's. */
#ifndef ZL_LAYOUT_PLAN_H
#define ZL_LAYOUT_PLAN_H

#include <stdint.h>

#include "layout/image.h"

#define ZL_PLAN_MAGIC "ZQLMPLAN"
#define ZL_PLAN_VERSION 1

/* The ZynqMP shows the first 2 GiB of DDR from address 0, and the rest from ZL_HIGH_DDR. */
#define ZL_LOW_DDR_BYTES 0x80000000ULL
#define ZL_HIGH_DDR 0x800000000ULL

/* The same for every model and board. Code, data and stacks all lie in the firmware's part. */
#define ZL_FIRMWARE_ADDRESS 0x00200000
#define ZL_FIRMWARE_BYTES 0x03E00000
/* That part's end is kept for the micro-operations that the firmware writes for the accelerator. */
#define ZL_MICROCODE_ADDRESS 0x03C00000
#define ZL_MICROCODE_BYTES 0x00400000
#define ZL_PLAN_ADDRESS 0x04000000
#define ZL_PLAN_BYTES 0x1000

#define ZL_REGION_ALIGNMENT 0x10000
#define ZL_LEAST_STATES 5 /* the one before a pass, and one for each of its positions */

typedef struct {
    uint64_t address; /* a multiple of ZL_REGION_ALIGNMENT */
    uint64_t bytes;   /* 0: the bundle has no such part */
} ZlRegion;

typedef struct {
    ZlImageHeader image;
    uint32_t context;      /* positions that the KV cache is laid out for */
    uint32_t cache_stride; /* beats, as in ZlProgram */

    ZlRegion tokenizer; /* an image's region is exactly as long as its file */
    ZlRegion weights;
    ZlRegion selftest;
    ZlRegion cache;
    ZlRegion scratch; /* the program, its outcome, the logits and the trace */
    ZlRegion
        microcode;   /* none in a bundle: zynqlmd sets it, as it can't have ZL_MICROCODE_ADDRESS */
    ZlRegion states; /* room for ZL_LEAST_STATES or more, if the model has a state */
    /* A weights image may lie in two pieces. `weights` is then the first, and this is above it. */
    ZlRegion weights_rest;
    /* With that, room for ZL_MAX_DESCRIPTORS: the firmware's copy, whose offsets span the gap. */
    ZlRegion descriptors;
    ZlRegion reserved[5];
} ZlPlan;

#endif
