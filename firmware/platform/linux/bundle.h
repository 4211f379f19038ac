/* A bundle's folder: its plan, and its images as open files. The core checks what is in them. */
#ifndef ZL_PLATFORM_LINUX_BUNDLE_H
#define ZL_PLATFORM_LINUX_BUNDLE_H

#include "layout/plan.h"

#define ZL_PARTS 9 /* the regions of a ZlPlan */

typedef struct {
    const char *name; /* of its file, if it is an image */
    ZlRegion *region; /* in the bundle's `plan` */
    int file;         /* -1 for a part that isn't loaded */
} ZlPart;

typedef struct {
    ZlPlan plan;
    ZlPart parts[ZL_PARTS];
} ZlBundle;

/* Ends the program, with the reason, unless the folder holds a whole bundle. */
void zl_open_bundle(ZlBundle *bundle, const char *folder);

/* Makes the plan's CRC right again, after its regions were moved. */
void zl_seal_plan(ZlPlan *plan);

#endif
