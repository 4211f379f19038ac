/* The parameters of one accelerator build, which come from a board's description.
 * They change its area and its speed, and never a bit of its results. */
#ifndef ZL_LAYOUT_BUILD_H
#define ZL_LAYOUT_BUILD_H

#include "layout/maxima.h"

/* Positions that meet a weight in the same cycle: 1, 2 or 4. */
#ifndef ZL_BANKS
#define ZL_BANKS 1
#endif

/* Runs of 32 values of a head that attention multiplies in a cycle: 1 or 2. */
#ifndef ZL_HEAD_LANES
#define ZL_HEAD_LANES 1
#endif

/* 1 puts the large buffers in UltraRAM, which not every part has. */
#ifndef ZL_USE_URAM
#define ZL_USE_URAM 0
#endif

/* The ZlOperations that it has. */
#ifndef ZL_BUILD_OPERATIONS
#define ZL_BUILD_OPERATIONS 7
#endif

/* The largest shapes that this build runs. They size its on-chip memories. */
#ifndef ZL_BUILD_WIDTH
#define ZL_BUILD_WIDTH ZL_MAX_WIDTH
#endif
#ifndef ZL_BUILD_HIDDEN
#define ZL_BUILD_HIDDEN ZL_MAX_HIDDEN
#endif
#ifndef ZL_BUILD_QUERY_WIDTH
#define ZL_BUILD_QUERY_WIDTH ZL_MAX_QUERY_WIDTH
#endif
#ifndef ZL_BUILD_HEAD_SIZE
#define ZL_BUILD_HEAD_SIZE ZL_MAX_HEAD_SIZE
#endif

#endif
