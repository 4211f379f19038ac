/* The `cpu` engine: runs the sequencer's programs on the A53 cores, with no fabric. */
#ifndef ZL_FIRMWARE_CPU_ENGINE_H
#define ZL_FIRMWARE_CPU_ENGINE_H

#include <stdint.h>

/* Runs the ZlProgram at `program` (in beats) and returns a ZlStatus. `*progress` is the descriptor
 * that runs, or that failed. `poll` is called on this core between descriptors.
 * Everything goes through the CPU's caches, the KV cache and the states too. */
uint32_t zl_cpu_run(uint32_t program, uint32_t *progress, void (*poll)(void));

#endif
