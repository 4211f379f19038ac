/* Runs passes of the model on either engine. Everything needs good weights. */
#ifndef ZL_FIRMWARE_CORE_MODEL_H
#define ZL_FIRMWARE_CORE_MODEL_H

#include <stdbool.h>
#include <stdint.h>

#include "firmware/core/base/names.h"
#include "firmware/core/model/pass_costs.h"
#include "firmware/core/model/states.h"
#include "firmware/core/reply/reply.h"
#include "layout/program.h"

/* Makes the ZlEngine that was asked for the one that runs, or fails the request. */
ZL_MUST_USE bool zl_model_choose_engine(uint32_t wanted);
uint32_t zl_model_engine(void);

/* Of that engine: the most positions in a pass, and what they cost from this position on. */
uint32_t zl_model_pass_limit(void);
const ZlPassCosts *zl_model_pass_costs(uint32_t position);

/* The most positions of a pass that keeps its logits, for which the scratch needs room; at least 1.
 */
uint32_t zl_model_logits_limit(void);

typedef struct {
    uint32_t tokens[ZL_MAX_PASS];
    uint32_t count;
    uint32_t position; /* of the first */
    uint32_t headless; /* positions, from the first, that skip the head; fewer than `count` */
    uint32_t top_k;    /* 0: they all skip it */
    bool keep_logits;
    bool keep_trace;
} ZlPass;

/* Runs tokens that follow those in the KV cache, which then ends with them. False if it has failed
 * the request. */
ZL_MUST_USE bool zl_model_run(const ZlPass *pass);

/* A part of the model, apart from any conversation. */
typedef struct {
    uint32_t first; /* descriptor */
    uint32_t end;
    uint32_t input;       /* a beat, as in ZlProgram */
    bool after_embedding; /* that runs first, in place of an input; for at most a layer */
    ZlPassStates states;
} ZlKernels;

/* The descriptors that zl_model_run runs for this pass. */
ZlKernels zl_model_kernels(const ZlPass *pass);

/* All caches are empty afterwards. */
ZL_MUST_USE bool zl_model_run_kernels(const ZlPass *pass, const ZlKernels *kernels);

/* What the last pass left for one position. */
typedef struct {
    const ZlOutcome *outcome;
    const float *logits;
    const float *trace;
    uint32_t logit_count; /* these two are 0 for what was not kept */
    uint32_t trace_count;
    uint64_t address; /* of `logits`; 0 if the CPU's caches may hold newer values than DDR */
} ZlOutputs;

/* `index` counts from the pass's first position. A headless one has no outcome. */
const ZlOutputs *zl_model_outputs(uint32_t index);

/* Gives the plan's KV cache and the scratch to the CPU to overwrite, and forgets all tokens. */
void zl_model_release_memory(void);

#endif
