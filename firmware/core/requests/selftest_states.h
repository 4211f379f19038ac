#ifndef ZL_FIRMWARE_CORE_SELFTEST_STATES_H
#define ZL_FIRMWARE_CORE_SELFTEST_STATES_H

#include <stdbool.h>

/* Reports one check, if the model has a state. False if it has failed the request. */
bool zl_selftest_states(void);

#endif
