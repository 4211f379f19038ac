#include "firmware/cpu/engine.h"

#include <string.h>

#include "firmware/cpu/run.h"
#include "layout/program_check.h"

static bool read_into(ZlCpuRun *run, void *target, uint64_t address, size_t bytes) {
    const void *source = zl_cpu_memory(run, address, bytes / sizeof(float));
    if (source != NULL) {
        memcpy(target, source, bytes);
    }
    return source != NULL;
}

/* A region of the program, or NULL if it has none. */
static void *region(ZlCpuRun *run, uint32_t address, uint64_t beats) {
    return address != 0 ? zl_cpu_memory(run, address, beats * ZL_BEAT_FLOATS) : NULL;
}

static void open_lanes(ZlCpuRun *run) {
    const ZlProgram *program = &run->program;
    const uint32_t count = zl_pass_positions(program);
    ZlQuad *trace = region(run, program->trace, (uint64_t)count * program->trace_beats);
    for (uint32_t index = 0; index < count; index++) {
        ZlLane *lane = &run->lanes[index];
        lane->index = index;
        lane->position = program->position + index;
        lane->trace = trace != NULL ? trace + (size_t)index * program->trace_beats : NULL;
    }
    run->end = run->lanes + count;
}

static void open_program(ZlCpuRun *run, uint32_t address) {
    const ZlProgram *program = &run->program;
    run->status = ZL_OK;
    if (read_into(run, &run->program, address, sizeof(ZlProgram))) {
        zl_cpu_fail(run, zl_check_program(program));
    }
    if (run->status == ZL_OK) {
        /* They may span a gap in DDR, with only matrices beyond it. */
        run->weights = zl_cpu_memory(run, program->weights, 0);
        zl_cpu_memory(run, (uint64_t)program->weights + program->weights_beats, 0);
        run->cache = region(run, program->cache, (uint64_t)ZL_PORTS * program->cache_stride);
        open_lanes(run);
    }
}

/* Sets the buffers as an earlier kernel would have, so that a program can start anywhere. */
static void load_input(ZlCpuRun *run) {
    const ZlDescriptor *d = &run->descriptor;
    for (ZlLane *lane = run->lanes; lane < run->end; lane++) {
        const uint64_t input = run->program.input + (uint64_t)lane->index * zl_input_beats(d);
        read_into(run, lane->residual, input, d->width * sizeof(float));
        if (d->opcode == ZL_OP_ATTENTION) {
            const uint32_t count = zl_query_width(d) + 2 * zl_kv_width(d);
            read_into(run, lane->rows, input + d->width / ZL_BEAT_FLOATS, count * sizeof(float));
            zl_cpu_quantize_heads(run, lane);
        } else if (d->opcode == ZL_OP_GATED_OUTPUT) {
            const uint32_t count = d->matrix[0].columns;
            read_into(run, lane->y, input + d->width / ZL_BEAT_FLOATS, count * sizeof(float));
        }
    }
}

static void open_states(ZlCpuRun *run, uint64_t program) {
    const uint64_t address = program + sizeof(ZlProgram) / ZL_BEAT_BYTES;
    if (read_into(run, &run->states, address, sizeof(ZlStates))) {
        zl_cpu_fail(run, zl_check_states(&run->program, &run->descriptor, &run->states));
    }
    if (run->status == ZL_OK) {
        run->state_region = region(run, run->states.address, run->states.beats);
    }
}

/* Headless lanes sit out a head page, and leave its part of their trace unwritten. */
static void choose_lanes(ZlCpuRun *run) {
    const bool is_head = run->descriptor.opcode == ZL_OP_LM_HEAD;
    run->first = run->lanes + (is_head ? run->program.headless : 0);
    for (ZlLane *lane = run->lanes; lane < run->first && lane->trace != NULL; lane++) {
        lane->trace += zl_trace_beats(&run->descriptor);
    }
}

uint32_t zl_cpu_run(uint32_t program, uint32_t *progress, void (*poll)(void)) {
    static void (*const kernels[])(ZlCpuRun *) = {
        [ZL_OP_EMBED] = zl_cpu_embed,         [ZL_OP_QKV_ROPE] = zl_cpu_qkv_rope,
        [ZL_OP_ATTENTION] = zl_cpu_attention, [ZL_OP_MLP] = zl_cpu_mlp,
        [ZL_OP_LM_HEAD] = zl_cpu_head_page,   [ZL_OP_SHORT_CONV] = zl_cpu_short_conv,
        [ZL_OP_DELTA_NET] = zl_cpu_delta_net, [ZL_OP_GATED_OUTPUT] = zl_cpu_gated_output,
    };
    static ZlCpuRun run;
    ZlCheckState checked = {0};
    *progress = 0;
    open_program(&run, program);

    for (uint32_t i = 0; run.status == ZL_OK && i < run.program.descriptor_count; i++) {
        const uint64_t offset = i * sizeof(ZlDescriptor) / ZL_BEAT_BYTES;
        *progress = i;
        if (read_into(&run, &run.descriptor, run.program.descriptors + offset,
                      sizeof(ZlDescriptor))) {
            zl_cpu_fail(&run, zl_check_descriptor(&run.program, &run.descriptor, &checked));
        }
        if (run.status == ZL_OK && zl_has_state(&run.descriptor)) {
            open_states(&run, program);
        }
        if (run.status == ZL_OK && i == 0 && run.program.input != 0) {
            load_input(&run);
        }
        if (run.status == ZL_OK) {
            choose_lanes(&run);
            kernels[run.descriptor.opcode](&run);
            poll();
        }
    }
    if (run.status == ZL_OK && checked.head_width != 0) {
        zl_cpu_write_outcomes(&run);
    }
    return run.status;
}
