/* What the board says about itself. */
#ifndef ZL_FIRMWARE_CORE_INFO_H
#define ZL_FIRMWARE_CORE_INFO_H

#include <stdbool.h>

void zl_serve_info(void);
bool zl_serve_descriptors(void);

#endif
