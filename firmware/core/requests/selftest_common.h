/* What the self-test's checks share. */
#ifndef ZL_FIRMWARE_CORE_SELFTEST_COMMON_H
#define ZL_FIRMWARE_CORE_SELFTEST_COMMON_H

#include "firmware/core/model/model.h"
#include "firmware/core/reply/reply.h"

#define ZL_WORST_ERROR 1e9f /* stands for NaN too */

/* A traced pass, whose tokens follow from their positions and the seed. */
ZlPass zl_selftest_pass(uint32_t position, uint32_t count, uint32_t seed);

/* The first descriptor of the first layer with attention; 0 if there is none. */
uint32_t zl_first_attention(void);

/* e^power for any power up to 0, and the logistic function. Neither is ever NaN. */
double zl_decay(double power);
double zl_sigmoid(double x);

/* |actual - expected| / |expected|, and very large for NaN. */
float zl_relative_error(const float *actual, const float *expected, uint32_t count);

ZL_PRINTF(5)
void zl_report_check(const char *name, uint32_t verdict, float value, float bound,
                     const char *format, ...);

#endif
