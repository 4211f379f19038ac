#include "firmware/core/model/model.h"

#include <string.h>

#include "firmware/core/base/maths.h"
#include "firmware/core/model/checkpoints.h"
#include "firmware/core/model/fabric_pass.h"
#include "firmware/core/model/images.h"
#include "firmware/core/model/kv_cache.h"
#include "firmware/core/model/run_errors.h"
#include "firmware/cpu/engine.h"
#include "firmware/platform/platform.h"

#ifndef ZL_PRICES_AS_RTL /* for a virtual board whose HLS kernels stand in for the RTL */
#define ZL_PRICES_AS_RTL 0
#endif

/* All that the CPU writes for one pass, at the start of the scratch. */
typedef struct {
    ZlProgram program;
    ZlStates states;
    ZlDescriptor gathered[1 + 3]; /* the embedding and a layer, which lie apart in the weights */
    uint32_t more_tokens[ZL_MAX_PASS];
    float rope[2 * ZL_MAX_PASS * ZL_MAX_HEAD_SIZE]; /* [table][position of the pass][head_size] */
} PassInputs;

_Static_assert(offsetof(PassInputs, states) == sizeof(ZlProgram), "as program.h has it");
_Static_assert(offsetof(PassInputs, gathered) % ZL_BEAT_BYTES == 0 &&
                   offsetof(PassInputs, more_tokens) % ZL_BEAT_BYTES == 0 &&
                   offsetof(PassInputs, rope) % ZL_BEAT_BYTES == 0,
               "what the program points to starts on a beat");
_Static_assert(sizeof(PassInputs) <= ZL_SCRATCH_OUTCOMES &&
                   ZL_SCRATCH_OUTCOMES % ZL_CACHE_LINE == 0 &&
                   ZL_SCRATCH_OUTCOMES + ZL_MAX_PASS * sizeof(ZlOutcome) <= ZL_SCRATCH_LOGITS,
               "the CPU and the accelerator never write to the same cache line");

static uint32_t engine; /* also the last writer of the scratch; ZL_ENGINE_AUTO before any */
static uint32_t pass_limit = 1;
static ZlFabric fabric; /* that was chosen last */
static ZlPassCosts costs;
static uint32_t costs_page; /* of the cache, from 1, for which they hold; 0: none */
static ZlOutputs outputs[ZL_MAX_PASS];

static void *view(ZlRegion region) { return zl_ddr(region.address, region.bytes); }

static uint32_t beat(uint64_t address) { return (uint32_t)(address / ZL_BEAT_BYTES); }

static void hand_scratch_to(uint32_t next) {
    const ZlPlan *plan = &zl_images()->plan;
    if (engine == ZL_ENGINE_CPU && next == ZL_ENGINE_PL) {
        /* Or a dirty line would later be evicted over the accelerator's results. */
        zl_cache_clean(view(plan->scratch), plan->scratch.bytes);
    }
    engine = next;
    costs_page = 0;
}

static void choose_cpu(void) {
    hand_scratch_to(ZL_ENGINE_CPU);
    pass_limit = ZL_MAX_PASS;
}

bool zl_model_choose_engine(uint32_t wanted) {
    if (wanted > ZL_ENGINE_CPU) {
        return zl_fail(ZL_ERROR_REQUEST, wanted, 0, "There is no engine number %u.", wanted);
    }
    if (wanted == ZL_ENGINE_CPU) {
        choose_cpu();
        return true;
    }
    fabric = zl_fabric_probe();
    if (fabric.why && wanted == ZL_ENGINE_PL) {
        const bool has_remedy =
            fabric.state == ZL_FABRIC_UNCONFIGURED && zl_machine()->gives_remedies;
        return zl_fail(ZL_ERROR_NO_FABRIC, fabric.state, 0, "The accelerator can't be used: %s. %s",
                       fabric.why,
                       has_remedy ? "Meanwhile, use --engine cpu."
                                  : "Load this version's bitstream, built for this model, with "
                                    "`zynqlm load --bitstream`, or use --engine cpu.");
    }
    if (fabric.why) {
        choose_cpu();
        return true;
    }
    hand_scratch_to(ZL_ENGINE_PL);
    pass_limit = fabric.capabilities.pass_positions;
    return true;
}

uint32_t zl_model_engine(void) { return engine; }

uint32_t zl_model_pass_limit(void) { return pass_limit; }

const ZlPassCosts *zl_model_pass_costs(uint32_t position) {
    const ZlWeightsHeader *weights = zl_images()->weights;
    const ZlPricedBuild build = {
        .banks = zl_max(fabric.capabilities.banks, 1),
        .head_lanes = fabric.head_lanes,
        .prefetch_words = ZL_BOARD_URAM ? ZL_URAM_PREFETCH_BEATS : ZL_PREFETCH_BEATS,
        .words_per_cycle = ZL_BYTES_PER_CYCLE / (ZL_PORTS * ZL_BEAT_BYTES),
        .is_hls = fabric.version != ZL_MICROCODE_VERSION && !ZL_PRICES_AS_RTL,
    };
#ifdef ZL_PASS_COSTS /* for a test that sets the prices */
    costs_page = position / ZL_CACHE_PAGE + 1;
    costs = (ZlPassCosts){ZL_PASS_COSTS};
#endif
    if (costs_page != position / ZL_CACHE_PAGE + 1) {
        costs_page = position / ZL_CACHE_PAGE + 1;
        costs = zl_pass_costs(engine == ZL_ENGINE_PL ? &build : NULL, zl_descriptors(weights),
                              weights->descriptor_count, position - position % ZL_CACHE_PAGE);
    }
    return &costs;
}

static uint64_t logits_bytes(void) { return zl_logits_room(zl_images()->weights) * sizeof(float); }

uint32_t zl_model_logits_limit(void) {
    const uint64_t room = (zl_images()->plan.scratch.bytes - ZL_SCRATCH_LOGITS) / logits_bytes();
    return room < pass_limit ? (uint32_t)room : pass_limit;
}

/* The sampler relies on this, whatever a faulty design has written. */
static bool is_sane(const ZlOutputs *head, uint32_t top_k) {
    const uint32_t token_count = zl_images()->weights->token_count;
    const ZlOutcome *outcome = head->outcome;
    bool sane = outcome->count == zl_min(top_k, token_count) && zl_is_finite(outcome->log_sum_exp);
    for (uint32_t i = 0; sane && i < outcome->count; i++) {
        const ZlCandidate best = outcome->best[i];
        sane = best.token < token_count && zl_is_finite(best.logit) &&
               (head->logit_count == 0 || head->logits[best.token] == best.logit);
    }
    uint32_t not_finite = 0; /* a loop with no exit can be vectorized */
    for (uint32_t i = 0; i < head->logit_count; i++) {
        not_finite |= !zl_is_finite(head->logits[i]);
    }
    return sane && !not_finite;
}

/* The model's descriptor that is this one of the program. */
static uint32_t descriptor_at(const ZlKernels *kernels, uint32_t progress) {
    if (kernels->after_embedding) {
        return progress == 0 ? 0 : kernels->first + progress - 1;
    }
    return kernels->first + progress;
}

static bool run_on_fabric(const PassInputs *inputs, const ZlKernels *kernels) {
    const ZlWeightsHeader *weights = zl_images()->weights;
    const uint32_t positions = zl_pass_positions(&inputs->program);
    const uint32_t rope_values = zl_rope_tables(weights) * positions * weights->head_size;
    zl_cache_clean(inputs, offsetof(PassInputs, rope) + rope_values * sizeof(float));
    const ZlFabricRun run = zl_fabric_run_pass(&fabric, beat(zl_images()->plan.scratch.address));
    if (!run.finished) {
        return zl_fail_timed_out(descriptor_at(kernels, run.progress), zl_fabric_patience_ms());
    }
    if (run.status != ZL_OK) {
        return zl_fail_with_status(engine, run.status, descriptor_at(kernels, run.progress));
    }
    if (inputs->program.logits) {
        zl_cache_invalidate(outputs->logits, positions * logits_bytes());
    }
    if (inputs->program.trace) {
        zl_cache_invalidate(outputs->trace, positions * sizeof(float) * outputs->trace_count);
    }
    return true;
}

static bool run_on_cpu(const ZlKernels *kernels) {
    uint32_t progress = 0;
    const uint32_t status =
        zl_cpu_run(beat(zl_images()->plan.scratch.address), &progress, zl_keep_alive);
    return status == ZL_OK || zl_fail_with_status(engine, status, descriptor_at(kernels, progress));
}

static uint32_t descriptor_count(const ZlKernels *kernels) {
    return kernels->after_embedding + kernels->end - kernels->first;
}

static uint32_t trace_beats(const ZlKernels *kernels) {
    uint32_t beats = 0;
    for (uint32_t i = 0; i < descriptor_count(kernels); i++) {
        beats += zl_trace_beats(&zl_descriptors(zl_images()->weights)[descriptor_at(kernels, i)]);
    }
    return beats;
}

/* The beat of the program's descriptors. Those that follow each other run where they lie. */
static uint32_t place_descriptors(const ZlKernels *kernels, PassInputs *inputs) {
    const ZlImages *images = zl_images();
    if (!kernels->after_embedding) {
        return beat(images->descriptors + kernels->first * sizeof(ZlDescriptor));
    }
    const ZlDescriptor *all = zl_ddr(images->descriptors, 0);
    for (uint32_t i = 0; i < descriptor_count(kernels); i++) {
        inputs->gathered[i] = all[descriptor_at(kernels, i)];
    }
    return beat(images->plan.scratch.address + offsetof(PassInputs, gathered));
}

static void write_tokens_and_rope(const ZlPass *pass, PassInputs *inputs) {
    const ZlWeightsHeader *weights = zl_images()->weights;
    memset(inputs->more_tokens, 0, sizeof inputs->more_tokens);
    memcpy(inputs->more_tokens, pass->tokens + 1, (pass->count - 1) * sizeof *pass->tokens);
    const float gain = weights->rope_gain != 0 ? weights->rope_gain : 1;
    float *row = inputs->rope;
    for (uint32_t table = 0; table < zl_rope_tables(weights); table++) {
        for (uint32_t i = 0; i < pass->count; i++, row += weights->head_size) {
            zl_rope_row(zl_rope_frequencies(weights, table), weights->head_size / 2,
                        pass->position + i, gain, row);
        }
    }
}

/* Points `outputs` at what the program will write. */
static void expect_outputs(const ZlProgram *program) {
    const ZlRegion scratch = zl_images()->plan.scratch;
    const uint8_t *memory = view(scratch);
    memset(outputs, 0, sizeof outputs);
    for (uint32_t i = 0; i < zl_pass_positions(program); i++) {
        const uint64_t logits = ZL_SCRATCH_LOGITS + (program->logits ? i * logits_bytes() : 0);
        const uint32_t trace = program->trace + i * program->trace_beats;
        outputs[i] = (ZlOutputs){
            .outcome = (const ZlOutcome *)(memory + ZL_SCRATCH_OUTCOMES) + i,
            .logits = (const void *)(memory + logits),
            .trace = program->trace ? zl_at_beat(memory, trace - beat(scratch.address))
                                    : memory + ZL_SCRATCH_LOGITS + logits_bytes(),
            .logit_count =
                program->logits && i >= program->headless ? zl_images()->weights->vocabulary : 0,
            .trace_count = program->trace_beats * ZL_BEAT_FLOATS,
            .address = engine == ZL_ENGINE_PL ? scratch.address + logits : 0,
        };
    }
}

static bool run(const ZlPass *pass, const ZlKernels *kernels) {
    const ZlPlan *plan = &zl_images()->plan;
    const ZlWeightsHeader *weights = zl_images()->weights;
    const uint64_t scratch = plan->scratch.address;
    const bool has_head = kernels->end > weights->body_count;
    const bool has_logits = has_head && pass->keep_logits;
    const uint64_t trace_offset =
        ZL_SCRATCH_LOGITS + (has_logits ? pass->count : 1) * logits_bytes();
    const uint32_t traced = pass->keep_trace ? trace_beats(kernels) : 0;
    if (trace_offset + (uint64_t)traced * pass->count * ZL_BEAT_BYTES > plan->scratch.bytes) {
        return zl_fail(ZL_ERROR_IMAGE, ZL_IMAGE_PLAN, ZL_IMAGE_FOREIGN,
                       "The plan's scratch has no room for a trace. Export the bundle again.");
    }
    zl_kv_cache_hand_to(engine);
    PassInputs *inputs = view(plan->scratch);
    inputs->program = (ZlProgram){
        .version = ZL_PROGRAM_VERSION,
        .descriptors = place_descriptors(kernels, inputs),
        .descriptor_count = descriptor_count(kernels),
        .outcome = beat(scratch + ZL_SCRATCH_OUTCOMES),
        .token = pass->tokens[0],
        .position = pass->position,
        .top_k = has_head ? pass->top_k : 1,
        .token_count = weights->token_count,
        .weights = beat(plan->weights.address),
        .weights_beats = beat(zl_images()->weights_span),
        .cache = beat(zl_kv_cache_address()),
        .cache_stride = plan->cache_stride,
        .context = plan->context,
        .rope = zl_rope_tables(weights) > 0 ? beat(scratch + offsetof(PassInputs, rope)) : 0,
        .input = kernels->input,
        .logits = has_logits ? beat(scratch + ZL_SCRATCH_LOGITS) : 0,
        .trace = traced ? beat(scratch + trace_offset) : 0,
        .trace_beats = traced,
        .more_tokens = pass->count > 1 ? beat(scratch + offsetof(PassInputs, more_tokens)) : 0,
        .more_positions = (uint16_t)(pass->count - 1),
        .headless = (uint16_t)(has_head ? pass->headless : 0),
    };
    inputs->states = zl_states_hand_to(engine, &kernels->states, pass->count);
    write_tokens_and_rope(pass, inputs);
    expect_outputs(&inputs->program);
    bool fine = engine == ZL_ENGINE_PL ? run_on_fabric(inputs, kernels) : run_on_cpu(kernels);
    for (uint32_t i = pass->headless; fine && has_head && i < pass->count; i++) {
        fine = is_sane(&outputs[i], pass->top_k) ||
               zl_fail_with_status(engine, ZL_OK, kernels->end - 1);
    }
    if (!fine) {
        memset(outputs, 0, sizeof outputs);
    }
    return fine;
}

ZlKernels zl_model_kernels(const ZlPass *pass) {
    const ZlWeightsHeader *weights = zl_images()->weights;
    /* The last layer's last two steps feed only the head: cache and state are complete before. */
    const uint32_t headless_end = weights->body_count - (pass->keep_trace ? 0 : 2);
    return (ZlKernels){.end = pass->top_k ? weights->descriptor_count : headless_end};
}

bool zl_model_run(const ZlPass *pass) {
    ZlKernels kernels = zl_model_kernels(pass);
    /* A position with a head may be a guess, or run again for its logits; a traced one, on the
     * other engine. */
    const uint32_t settled = pass->top_k ? pass->headless : pass->count;
    kernels.states = zl_checkpoints_advance(pass->count, pass->keep_trace ? 0 : settled);
    if (!run(pass, &kernels)) {
        zl_kv_cache_forget_all(); /* a faulty run may have written anywhere */
        return false;
    }
    zl_kv_cache_record(pass->position, pass->tokens, pass->count);
    return true;
}

bool zl_model_run_kernels(const ZlPass *pass, const ZlKernels *kernels) {
    zl_kv_cache_forget_all();
    return run(pass, kernels);
}

const ZlOutputs *zl_model_outputs(uint32_t index) { return &outputs[index]; }

void zl_model_release_memory(void) {
    choose_cpu();
    zl_kv_cache_forget_all();
    zl_kv_cache_hand_to(ZL_ENGINE_CPU);
    memset(outputs, 0, sizeof outputs);
}
