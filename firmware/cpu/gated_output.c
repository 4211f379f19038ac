/* The end of a layer's first half: residual += output (gate * y). */
#include <string.h>

#include "firmware/cpu/run.h"

/* vector = y times the gate's rows, as the kind of layer has it. */
static void apply_gate(ZlCpuRun *run, ZlLane *lane, uint32_t count) {
    const ZlDescriptor *d = &run->descriptor;
    const bool is_attention = d->opcode == ZL_OP_ATTENTION;
    const bool is_delta_net = !is_attention && d->q_norm != 0;
    for (uint32_t head = 0; is_delta_net && head < d->heads; head++) {
        ZlQuad *values = &lane->y[head * d->head_size / 4];
        zl_cpu_scale(run, values, 0, d->q_norm, d->head_size, values);
    }
    for (uint32_t i = 0; i < count / 4; i++) {
        ZlQuad gate = lane->rows[i];
        if (is_attention) {
            gate = zl_sigmoid(gate);
        } else if (is_delta_net) {
            gate = zl_silu(gate);
        }
        lane->vector[i] = gate * lane->y[i];
    }
}

void zl_cpu_gated_output(ZlCpuRun *run) {
    const ZlDescriptor *d = &run->descriptor;
    const uint32_t count = d->matrix[0].columns;
    if (zl_has_output_gate(d)) {
        zl_cpu_normalize(run);
        zl_cpu_set_input(run, d->width);
        zl_cpu_multiply(run, &d->matrix[1], 0, count, 0);
    }
    ZL_EACH_LANE (lane, run) {
        if (zl_has_output_gate(d)) {
            zl_cpu_trace(lane, lane->rows, count);
            apply_gate(run, lane, count);
        } else {
            memcpy(lane->vector, lane->y, count * sizeof(float));
        }
        zl_cpu_trace(lane, lane->vector, count);
    }
    zl_cpu_project(run, &d->matrix[0]);
}
