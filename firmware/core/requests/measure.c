#include "firmware/core/requests/measure.h"

#include "firmware/core/base/maths.h"
#include "firmware/core/microcode/emit.h"
#include "firmware/core/model/fabric_pass.h"
#include "firmware/core/model/images.h"
#include "firmware/core/model/kv_cache.h"
#include "firmware/core/model/model.h"
#include "firmware/core/model/run_errors.h"
#include "firmware/platform/platform.h"

#define REST_US 10000

/* Runs something once. False if it has failed the request. */
typedef bool (*Run)(const void *what);

static void add_counters(ZlTimed *timed) {
    timed->cycles += zl_accelerator_read(ZL_REG_CYCLES);
    timed->working += zl_accelerator_read(ZL_REG_WORKING);
    timed->starved += zl_accelerator_read(ZL_REG_STARVED);
    timed->beats += zl_accelerator_read(ZL_REG_BEATS);
    timed->latency += zl_accelerator_read(ZL_REG_LATENCY);
}

static bool repeat(Run run, const void *what, uint32_t milliseconds, bool has_counters) {
    const ZlPowerMeter *meter = zl_machine()->power_meter;
    if (milliseconds > ZL_MAX_TIMED_MS) {
        return zl_fail(ZL_ERROR_LIMIT, milliseconds, ZL_MAX_TIMED_MS,
                       "One measurement takes at most %u ms. Ask for less.", ZL_MAX_TIMED_MS);
    }
    if (meter != NULL) {
        meter->start();
    }
    ZlTimed timed = {0};
    bool fine = true;
    const uint64_t started = zl_nanoseconds();
    do {
        fine = run(what) && (zl_still_wanted() || zl_fail_cancelled());
        if (fine && has_counters) {
            add_counters(&timed);
        }
        timed.runs++;
        timed.nanoseconds = zl_nanoseconds() - started;
    } while (fine && timed.runs < ZL_MAX_TIMED_RUNS &&
             timed.nanoseconds < milliseconds * 1000000ULL);
    timed.microwatts = meter != NULL ? meter->stop() : 0;
    if (fine) {
        zl_reply(ZL_MSG_TIMED, &timed, sizeof timed, NULL, 0);
    }
    return fine;
}

static bool engine_has_counters(void) {
    return zl_model_engine() == ZL_ENGINE_PL && zl_fabric_probe().version == ZL_MICROCODE_VERSION;
}

static bool rest(const void *nothing) {
    (void)nothing;
    zl_wait(REST_US);
    return true;
}

/* As in a reply, each position with a head writes a state of its own. */
static bool run_pass(const void *what) {
    const ZlPass *pass = what;
    ZlKernels kernels = zl_model_kernels(pass);
    for (uint32_t i = 0; i < pass->count; i++) {
        kernels.states.after[i] = pass->top_k && i > pass->headless ? 1 + i : 1;
    }
    return zl_model_run_kernels(pass, &kernels);
}

static bool is_possible(const ZlTimePass *request) {
    const uint32_t context = zl_images()->plan.context;
    if (request->positions > zl_model_pass_limit()) {
        return zl_fail(ZL_ERROR_LIMIT, request->positions, zl_model_pass_limit(),
                       "A pass of this engine has at most %u positions.", zl_model_pass_limit());
    }
    return (uint64_t)request->position + request->positions <= context ||
           zl_fail(ZL_ERROR_CONTEXT, request->position, context,
                   "A pass of %u from position %u is beyond the context of %u.", request->positions,
                   request->position, context);
}

bool zl_serve_time_pass(ZlReader *reader) {
    ZlTimePass request;
    if (!zl_read(reader, &request, sizeof request) || request.heads > request.positions) {
        return zl_fail_malformed("TIME_PASS");
    }
    if (request.reserved0 != 0 || request.reserved != 0) {
        return zl_fail_reserved("ZlTimePass");
    }
    if (request.positions == 0) {
        return repeat(rest, NULL, request.milliseconds, false);
    }
    if (!zl_require_weights() || !zl_model_choose_engine(request.engine) ||
        !is_possible(&request)) {
        return false;
    }
    ZlPass pass = {.count = request.positions,
                   .position = request.position,
                   .headless = request.positions - zl_max(request.heads, 1),
                   .top_k = request.heads != 0 ? ZL_MAX_TOP_K : 0};
    const uint32_t token_count = zl_images()->weights->token_count;
    for (uint32_t i = 0; i < pass.count; i++) {
        pass.tokens[i] = (token_count / 2 + i) % token_count;
    }
    /* A pass's time doesn't depend on what the cache holds, so no prompt needs to run first. */
    zl_kv_cache_forget_all();
    zl_kv_cache_hand_to(ZL_ENGINE_CPU);
    zl_kv_cache_zero(pass.position);
    zl_kv_cache_hand_to(zl_model_engine());
    zl_state_zero(0);
    const ZlPassStates all = {0, {1, 2, 3, 4}};
    zl_states_hand_to(zl_model_engine(), &all, ZL_MAX_PASS);
    return repeat(run_pass, &pass, request.milliseconds, engine_has_counters());
}

typedef struct {
    ZlBounds regions[ZL_REGIONS];
    uint32_t beats;
} Reads;

static bool run_reads(const void *what) {
    const Reads *reads = what;
    const ZlFabricRun run = zl_fabric_run_microcode(reads->regions, reads->beats, 0);
    if (!run.finished) {
        return zl_fail_timed_out(0, zl_fabric_patience_ms());
    }
    return run.status == ZL_OK || zl_fail_with_status(ZL_ENGINE_PL, run.status, 0);
}

static ZlBounds bounds_of(ZlRegion region) {
    return (ZlBounds){(uint32_t)(region.address / ZL_BEAT_BYTES),
                      (uint32_t)(region.bytes / ZL_BEAT_BYTES)};
}

/* One job drops the words of all fetches, so the ports never pause between two of them. */
static Reads write_reads(const ZlTimeReads *request) {
    const ZlRegion room = zl_microcode_room();
    ZlEmitter e = {.code = zl_ddr(room.address, room.bytes), .data_start = room.bytes};
    zl_emit_job(&e, (ZlJob){.kind = ZL_JOB_DISCARD, .words = request->words * request->fetches});
    for (uint32_t i = 0; i < request->fetches; i++) {
        zl_emit_fetch(&e, ZL_REGION_WEIGHTS, i * request->step, request->stride, request->words);
    }
    ZlMicroWalk status = zl_walk(&e, ZL_FROM_ROWS, 0);
    status.stages = ZL_ENDS_JOB;
    zl_run(&e, &status);
    zl_cache_clean(e.code, e.code_end);
    return (Reads){.regions = {[ZL_REGION_CODE] = bounds_of(room),
                               [ZL_REGION_WEIGHTS] = bounds_of(zl_images()->plan.weights)},
                   .beats = (uint32_t)(e.code_end / ZL_BEAT_BYTES)};
}

static bool are_possible(const ZlTimeReads *request) {
    if (request->fetches > ZL_MAX_TIMED_FETCHES ||
        (uint64_t)request->words * request->fetches > ZL_MAX_TIMED_WORDS) {
        return zl_fail(ZL_ERROR_LIMIT, 0, ZL_MAX_TIMED_WORDS,
                       "Timed reads have at most %u fetches, and %u words in all.",
                       ZL_MAX_TIMED_FETCHES, ZL_MAX_TIMED_WORDS);
    }
    const uint32_t beats = bounds_of(zl_images()->plan.weights).beats;
    const uint64_t end = (uint64_t)(request->fetches - 1) * request->step +
                         (uint64_t)(ZL_PORTS - 1) * request->stride + request->words;
    return end <= beats || zl_fail(ZL_ERROR_LIMIT, 0, beats,
                                   "Timed reads must lie within the weights' %u beats.", beats);
}

bool zl_serve_time_reads(ZlReader *reader) {
    ZlTimeReads request;
    if (!zl_read(reader, &request, sizeof request) || request.words == 0 || request.fetches == 0) {
        return zl_fail_malformed("TIME_READS");
    }
    if (request.reserved != 0) {
        return zl_fail_reserved("ZlTimeReads");
    }
    if (!zl_require_weights() || !zl_model_choose_engine(ZL_ENGINE_PL)) {
        return false;
    }
    if (!engine_has_counters()) {
        return zl_fail(ZL_ERROR_REQUEST, 0, 0,
                       "Only the RTL sequencer can time reads. Load the default bitstream.");
    }
    if (request.stride == 0) {
        request.stride = zl_descriptors(zl_images()->weights)->port_stride;
    }
    if (!are_possible(&request)) {
        return false;
    }
    const Reads reads = write_reads(&request);
    return repeat(run_reads, &reads, request.milliseconds, true);
}
