/* Any program on the HLS sequencer and on the cpu engine. Each must end, touch only what the
 * program allows, and refuse just what layout/program_check.h refuses.
 * Input: a byte that chooses the weights, a ZlProgram, its ZlStates, then its descriptors. The
 * harness replaces the regions' addresses, which the firmware and not an image chooses. */
#include "firmware/cpu/engine.h"
#include "firmware/platform/platform.h"
#include "layout/program_check.h"
#include "tests/fuzz/support/machine.h"

#define MOST_DESCRIPTORS 8
#define MOST_CACHE_STRIDE 2048
#define MOST_TRACE_BEATS 8192
#define MOST_STATE_BEATS 16384
#define GUARD_BYTES 65536
#define SOME_FLOAT_BYTE 0x3C /* four of these are about 0.01 */

typedef struct {
    ZlProgram program;
    ZlStates states;
} Start;

static uint64_t next_address;

static uint32_t at_most(uint32_t value, uint64_t most) { return value < most ? value : most; }

static void *at_beat(uint32_t beat) { return zl_ddr((uint64_t)beat * ZL_BEAT_BYTES, 0); }

/* Opens a region of its own for a buffer, and returns its beat. */
static uint32_t place(uint64_t bytes, Bytes contents) {
    const uint64_t address = next_address;
    REQUIRE(fuzz_open_region((ZlRegion){address, bytes}, contents) != NULL);
    next_address += (bytes / GUARD_BYTES + 2) * GUARD_BYTES;
    return (uint32_t)(address / ZL_BEAT_BYTES);
}

static uint32_t place_floats(uint32_t wanted, uint64_t count) {
    if (wanted == 0) {
        return 0;
    }
    const uint32_t beat = place(count * sizeof(float), (Bytes){0});
    __builtin_memset(at_beat(beat), SOME_FLOAT_BYTE, count * sizeof(float));
    return beat;
}

static uint32_t logit_count(const ZlDescriptor *descriptors, uint32_t count) {
    uint32_t rows = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t own = at_most(descriptors[i].matrix[0].rows, ZL_MAX_VOCABULARY);
        rows = descriptors[i].opcode == ZL_OP_LM_HEAD && own > rows ? own : rows;
    }
    return zl_logits_beats(rows) * ZL_BEAT_FLOATS;
}

static uint32_t load(Bytes input, Bytes weights) {
    fuzz_close_ddr();
    next_address = ZL_PLAN_ADDRESS;
    ZlProgram p = {0};
    ZlStates states = {0};
    fuzz_overlay(&input, &p, sizeof p);
    fuzz_overlay(&input, &states, sizeof states);
    states.beats = at_most(states.beats, MOST_STATE_BEATS);
    p.descriptor_count = at_most(p.descriptor_count, MOST_DESCRIPTORS);
    p.weights_beats = at_most(p.weights_beats, weights.size / ZL_BEAT_BYTES);
    p.cache_stride = at_most(p.cache_stride, MOST_CACHE_STRIDE);
    p.trace_beats = at_most(p.trace_beats, MOST_TRACE_BEATS);

    p.descriptors = place(p.descriptor_count * sizeof(ZlDescriptor), input);
    p.weights = place((uint64_t)p.weights_beats * ZL_BEAT_BYTES, weights);
    p.cache = place_floats(p.cache, (uint64_t)ZL_PORTS * p.cache_stride * ZL_BEAT_FLOATS);
    const uint64_t positions = at_most(zl_pass_positions(&p), ZL_MAX_PASS);
    const uint32_t logits = logit_count(at_beat(p.descriptors), p.descriptor_count);
    const uint32_t tokens[ZL_BEAT_FLOATS] = {p.token / 2, p.more_tokens, p.token};
    p.trace = place_floats(p.trace, positions * p.trace_beats * ZL_BEAT_FLOATS);
    p.outcome = place_floats(p.outcome, positions * sizeof(ZlOutcome) / sizeof(float));
    p.rope = place_floats(p.rope, 2 * positions * ZL_MAX_HEAD_SIZE);
    p.input = place_floats(p.input, positions * (ZL_MAX_WIDTH + 3 * ZL_MAX_QUERY_WIDTH));
    p.logits = place_floats(p.logits, positions * logits);
    if (p.more_tokens != 0) {
        p.more_tokens = place(sizeof tokens, (Bytes){(const uint8_t *)tokens, sizeof tokens});
    }
    states.address = place_floats(states.address, (uint64_t)states.beats * ZL_BEAT_FLOATS);
    const Start start = {p, states};
    return place(sizeof start, (Bytes){(const uint8_t *)&start, sizeof start});
}

static uint32_t checked_status(const Start *start) {
    const ZlProgram *program = &start->program;
    const ZlDescriptor *descriptors = at_beat(program->descriptors);
    ZlCheckState state = {0};
    uint32_t status = zl_check_program(program);
    for (uint32_t i = 0; status == ZL_OK && i < program->descriptor_count; i++) {
        status = zl_check_descriptor(program, &descriptors[i], &state);
        if (status == ZL_OK && zl_has_state(&descriptors[i])) {
            status = zl_check_states(program, &descriptors[i], &start->states);
        }
    }
    return status;
}

/* An engine checks a pass's later tokens only when it reads them. */
static bool has_a_token_beyond_a_table(const ZlProgram *program) {
    const ZlDescriptor *descriptors = at_beat(program->descriptors);
    if (program->more_tokens == 0 || program->more_positions >= ZL_MAX_PASS) {
        return false;
    }
    const uint32_t *tokens = at_beat(program->more_tokens);
    for (uint32_t i = 0; i < program->descriptor_count; i++) {
        for (uint32_t n = 0; descriptors[i].opcode == ZL_OP_EMBED && n < program->more_positions;
             n++) {
            if (tokens[n] >= descriptors[i].matrix[0].rows) {
                return true;
            }
        }
    }
    return false;
}

static bool agrees(uint32_t status, uint32_t checked, const ZlProgram *program) {
    return status == checked || status == ZL_BAD_SCALE || status == ZL_NOT_FINITE ||
           (status == ZL_BAD_POSITION && has_a_token_beyond_a_table(program));
}

static void no_poll(void) {}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Bytes input = {data, size};
    const Bytes weights = fuzz_bundle(fuzz_take_byte(&input))->weights;
    const uint32_t program = load(input, weights);
    const uint32_t checked = checked_status(at_beat(program));

    zl_accelerator_write(ZL_REG_PROGRAM, program);
    zl_accelerator_write(ZL_REG_CONTROL, ZL_CONTROL_START);
    REQUIRE(agrees(zl_accelerator_read(ZL_REG_STATUS), checked, at_beat(program)));

    uint32_t progress = 0;
    REQUIRE(agrees(zl_cpu_run(program, &progress, no_poll), checked, at_beat(program)));
    return 0;
}
