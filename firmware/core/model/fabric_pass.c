#include "firmware/core/model/fabric_pass.h"

#include "firmware/core/microcode/microcode.h"
#include "firmware/core/model/images.h"
#include "firmware/platform/platform.h"
#include "layout/geometry.h"

static void *at_beat(uint32_t beat) { return zl_ddr((uint64_t)beat * ZL_BEAT_BYTES, 0); }

ZlRegion zl_microcode_room(void) {
    const ZlRegion moved = zl_images()->plan.microcode;
    return moved.bytes != 0 ? moved : (ZlRegion){ZL_MICROCODE_ADDRESS, ZL_MICROCODE_BYTES};
}

ZlFabricRun zl_fabric_run_microcode(const ZlBounds *regions, uint32_t beats, uint32_t marks) {
    for (uint32_t region = 0; region < ZL_REGIONS; region++) {
        const uint32_t bounds = ZL_REG_REGIONS + region * sizeof(ZlBounds);
        zl_accelerator_write(bounds + offsetof(ZlBounds, address), regions[region].address);
        zl_accelerator_write(bounds + offsetof(ZlBounds, beats), regions[region].beats);
    }
    return zl_fabric_run(beats, marks);
}

static ZlFabricRun translate_and_run(const ZlFabric *fabric, const ZlProgram *program) {
    const ZlRegion room = zl_microcode_room();
    uint8_t *code = zl_ddr(room.address, room.bytes);
    const ZlMicroSource source = {
        .program = program,
        .descriptors = at_beat(program->descriptors),
        .weights = at_beat(program->weights),
        .more_tokens = at_beat(program->more_tokens),
        .states = (const ZlStates *)(program + 1),
        .code = code,
        .code_room = {(uint32_t)(room.address / ZL_BEAT_BYTES),
                      (uint32_t)(room.bytes / ZL_BEAT_BYTES)},
        .head_lanes = fabric->head_lanes,
    };
    ZlMicrocode made;
    zl_translate(&source, &made);
    if (made.status != ZL_OK) {
        return (ZlFabricRun){true, made.status, made.progress};
    }
    const size_t data = (size_t)made.data * ZL_BEAT_BYTES;
    zl_cache_clean(code, (size_t)made.beats * ZL_BEAT_BYTES);
    zl_cache_clean(code + data, room.bytes - data);
    return zl_fabric_run_microcode(made.regions, made.beats, program->descriptor_count);
}

ZlFabricRun zl_fabric_run_pass(const ZlFabric *fabric, uint32_t address) {
    const ZlProgram *program = at_beat(address);
    const bool is_rtl = fabric->version == ZL_MICROCODE_VERSION;
    const ZlFabricRun run = is_rtl ? translate_and_run(fabric, program)
                                   : zl_fabric_run(address, program->descriptor_count);
    const ZlDescriptor *descriptors = at_beat(program->descriptors);
    if (!run.finished || run.status != ZL_OK ||
        descriptors[program->descriptor_count - 1].opcode != ZL_OP_LM_HEAD) {
        return run;
    }
    /* Only now: until the accelerator is done, the CPU may fetch these lines speculatively. */
    ZlOutcome *outcomes = at_beat(program->outcome);
    const uint32_t positions = zl_pass_positions(program);
    zl_cache_invalidate(outcomes, positions * sizeof *outcomes);
    if (is_rtl) {
        for (uint32_t i = program->headless; i < positions; i++) {
            zl_finish_outcome(&outcomes[i]);
        }
        zl_cache_clean(outcomes, positions * sizeof *outcomes);
    }
    return run;
}
