/* Writes micro-operations, for the kernels' translations. A walk is built up stage by stage, and
 * is written when it is stored or run. Lengths and on-chip addresses count quads. */
#ifndef ZL_FIRMWARE_CORE_MICROCODE_EMIT_H
#define ZL_FIRMWARE_CORE_MICROCODE_EMIT_H

#include <stdbool.h>
#include <stddef.h>

#include "layout/geometry.h"
#include "layout/microcode.h"

typedef struct {
    const ZlProgram *program;
    uint8_t *code;
    size_t code_end;   /* bytes from `code`: the microcode grows up, */
    size_t data_start; /* and the rows that it loads grow down */
    bool is_full;
    uint8_t first; /* the positions that the operations work on */
    uint8_t last;
    uint32_t traced; /* beats of each position's trace that earlier descriptors took */
} ZlEmitter;

/* Room for quads that a load can read from ZL_REGION_CODE at `*offset`. Null if there is none. */
float *zl_emit_data(ZlEmitter *e, uint32_t quads, uint32_t *offset);

void zl_emit_mark(ZlEmitter *e, uint32_t progress);
void zl_emit_fetch(ZlEmitter *e, uint32_t region, uint32_t offset, uint32_t stride, uint32_t words);
void zl_emit_job(ZlEmitter *e, ZlJob job);
void zl_emit_rank(ZlEmitter *e);

/* `stride` is from one position's part of the region to the next's. */
void zl_load_each(ZlEmitter *e, uint32_t memory, uint32_t at, uint32_t quads, uint32_t region,
                  uint32_t offset, uint32_t stride);
void zl_store_each(ZlEmitter *e, uint32_t memory, uint32_t at, uint32_t quads, uint32_t region,
                   uint32_t offset, uint32_t stride);
/* From the weights, into ZL_BIASES or ZL_WEIGHTS. */
void zl_load(ZlEmitter *e, uint32_t memory, uint32_t at, uint32_t quads, uint32_t offset);

/* Of one position, between its vectors and ZL_REGION_STATES. */
void zl_move_state(ZlEmitter *e, uint32_t kind, uint32_t position, uint32_t at, uint32_t quads,
                   uint32_t offset);
void zl_emit_delta(ZlEmitter *e, const ZlMicroDelta *delta);

void zl_send(ZlEmitter *e, uint32_t form, uint32_t from, uint32_t rows, uint32_t row_quads,
             uint32_t to_value);
/* K's heads are at `from`, and V's follow them. */
void zl_append_to_cache(ZlEmitter *e, const ZlDescriptor *d, uint32_t from);

/* Walks that so far change nothing. */
ZlMicroWalk zl_walk(const ZlEmitter *e, uint32_t source, uint32_t steps);
ZlMicroWalk zl_walk_vectors(const ZlEmitter *e, uint32_t from, uint32_t quads);
ZlMicroWalk zl_walk_residual(const ZlEmitter *e, uint32_t quads);
/* The vectors' values times those of a table in the weights, which this loads into ZL_BIASES. */
ZlMicroWalk zl_times_table(ZlEmitter *e, uint32_t from, uint32_t quads, uint32_t table);

/* Some quads of a walk. Only the last part ends the walk's job. */
ZlMicroWalk zl_part(const ZlMicroWalk *whole, uint32_t first, uint32_t quads);

void zl_run(ZlEmitter *e, const ZlMicroWalk *walk);
/* Runs the walk into the vectors, and leaves in its place a new walk over what it stored. */
void zl_store(ZlEmitter *e, ZlMicroWalk *walk, uint32_t to);

/* These do nothing unless the program has a trace. `tensor` counts from the descriptor's start. */
void zl_trace_vectors(ZlEmitter *e, uint32_t from, uint32_t quads, uint32_t tensor);
void zl_trace(ZlEmitter *e, ZlMicroWalk *walk, uint32_t to, uint32_t tensor);

#endif
