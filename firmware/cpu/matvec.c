/* The matrix-vector product. Each core stands in for one port, so it reads one straight stream. */
#include "firmware/cpu/run.h"
#include "firmware/cpu/tile.h"
#include "firmware/platform/platform.h"

_Static_assert(ZL_CORES == ZL_PORTS, "a core takes a port's stream");

/* Far enough for DDR to answer before the multiplications get there. */
#define PREFETCH_BEATS 32

typedef struct {
    const ZlBytes *stream; /* port 0's */
    uint32_t port_stride;
    uint32_t type;
    uint32_t groups;
    uint32_t blocks;
    uint32_t at;
    const ZlCpuRun *run;
} Product;

ZL_INLINE void add_half_tile(uint32_t type, const ZlFourSlots *weights, ZlQuad first_scale,
                             ZlQuad second_scale, const ZlInputBlock *input, ZlQuad *sums) {
    ZlIntQuad dots[2];
    zl_dots(type, weights, input->value, dots);
    ZlQuad product = zl_floats(dots[0]) * first_scale;
    if (type == ZL_Q6_K) {
        product += zl_floats(dots[1]) * second_scale;
    }
    *sums += product * input->scale;
    if (zl_has_minimum(type)) {
        *sums += second_scale * input->sum;
    }
}

/* Half a tile's weights fill half of NEON's registers, and stay there for all the lanes. */
ZL_INLINE void add_tile(uint32_t type, uint32_t lanes, const ZlTileReader *reader,
                        const ZlInputBlock *input, ZlSlots *sums) {
#pragma GCC unroll 2
    for (uint32_t i = 0; i < 2; i++) {
        const ZlFourSlots weights = zl_unpack(type, reader->next, 4 * i);
        const ZlQuad first = reader->first.quad[i];
        const ZlQuad second = reader->second.quad[i];
        if (ZL_TILE_IN_REGISTERS && lanes == ZL_MAX_PASS) { /* nearly all of a prompt's passes */
#pragma GCC unroll 4
            for (uint32_t lane = 0; lane < ZL_MAX_PASS; lane++) {
                add_half_tile(type, &weights, first, second, &input[lane], &sums[lane].quad[i]);
            }
            continue;
        }
#pragma GCC unroll 1
        for (uint32_t lane = 0; lane < lanes; lane++) {
            add_half_tile(type, &weights, first, second, &input[lane], &sums[lane].quad[i]);
        }
    }
}

ZL_INLINE void multiply_stream(uint32_t type, uint32_t lanes, const Product *product,
                               uint32_t port) {
    const ZlCpuRun *run = product->run;
    const uint32_t blocks = product->blocks;
    ZlTileReader reader = {.next = product->stream + (size_t)port * product->port_stride};
    for (uint32_t group = 0; group < product->groups; group++) {
        ZlSlots sums[ZL_MAX_PASS] = {0};
        for (uint32_t tile = 0; tile < blocks; tile++) {
            __builtin_prefetch(reader.next + PREFETCH_BEATS);
            zl_read_scales(type, tile, &reader);
            add_tile(type, lanes, &reader, run->input[tile], sums);
            reader.next += zl_code_beats(type);
        }
        const uint32_t row = product->at + group * ZL_GROUP_ROWS + port;
        for (uint32_t lane = 0; lane < lanes; lane++) {
            float *rows = (float *)run->first[lane].rows + row;
            for (uint32_t slot = 0; slot < ZL_TILE_ROWS; slot++) {
                rows[slot * ZL_PORTS] = sums[lane].quad[slot / 4][slot % 4];
            }
        }
    }
}

/* Where it pays, a lone position gets code of its own, which keeps its sums in registers. */
ZL_INLINE void multiply_as(uint32_t type, const Product *product, uint32_t port) {
    const uint32_t lanes = (uint32_t)(product->run->end - product->run->first);
    if (ZL_TILE_IN_REGISTERS && lanes <= 1) {
        multiply_stream(type, 1, product, port);
    } else {
        multiply_stream(type, lanes, product, port);
    }
}

#define MULTIPLY_AS(type)                                                                          \
    case type:                                                                                     \
        multiply_as(type, product, port);                                                          \
        break

static void multiply_port(uint32_t port, void *context) {
    const Product *product = context;
    switch ((enum ZlBlockType)product->type) {
        MULTIPLY_AS(ZL_Q4_0);
        MULTIPLY_AS(ZL_Q4_1);
        MULTIPLY_AS(ZL_Q5_0);
        MULTIPLY_AS(ZL_Q5_1);
        MULTIPLY_AS(ZL_Q8_0);
        MULTIPLY_AS(ZL_Q4_K);
        MULTIPLY_AS(ZL_Q5_K);
        MULTIPLY_AS(ZL_Q6_K);
        MULTIPLY_AS(ZL_IQ4_NL);
        MULTIPLY_AS(ZL_IQ4_XS);
    }
}

void zl_cpu_set_input(ZlCpuRun *run, uint32_t columns) {
    ZL_EACH_LANE (lane, run) {
        for (uint32_t b = 0; b < columns / ZL_BLOCK; b++) {
            ZlInputBlock *block = &run->input[b][lane - run->first];
            const ZlQuad *values = &lane->vector[b * ZL_BLOCK / 4];
            const int32_t exponent =
                zl_cpu_quantize(run, values, ZL_BLOCK, (ZlShortQuad *)block->value);
            int32_t sum = 0;
            for (uint32_t j = 0; j < ZL_BLOCK; j++) {
                sum += block->value[j];
            }
            block->scale = zl_power_of_two(exponent);
            block->sum = (float)sum * block->scale;
        }
    }
}

void zl_cpu_multiply(ZlCpuRun *run, const ZlMatrix *matrix, uint32_t first, uint32_t count,
                     uint32_t at) {
    const uint64_t beats = (uint64_t)(ZL_PORTS - 1) * run->descriptor.port_stride +
                           zl_matrix_words(matrix, matrix->rows);
    const ZlBytes *streams =
        zl_cpu_memory(run, run->program.weights + matrix->offset, beats * ZL_BEAT_FLOATS);
    if (streams == NULL) {
        return;
    }
    Product product = {
        .stream = streams + zl_matrix_words(matrix, first),
        .port_stride = run->descriptor.port_stride,
        .type = matrix->type,
        .groups = zl_ceil_div(count, ZL_GROUP_ROWS),
        .blocks = matrix->columns / ZL_BLOCK,
        .at = at,
        .run = run,
    };
    zl_run_on_cores(multiply_port, &product);
    for (ZlLane *lane = run->first; matrix->bias != 0 && lane < run->end; lane++) {
        zl_cpu_add(&lane->rows[at / 4], zl_cpu_constants(run, matrix->bias + first / 4), count);
    }
}

void zl_cpu_project(ZlCpuRun *run, const ZlMatrix *matrix) {
    const uint32_t post_norm = run->descriptor.post_norm;
    zl_cpu_set_input(run, matrix->columns);
    zl_cpu_multiply(run, matrix, 0, matrix->rows, 0);
    ZL_EACH_LANE (lane, run) {
        if (post_norm != 0) {
            zl_cpu_scale(run, lane->rows, 0, post_norm, matrix->rows, lane->rows);
        }
        zl_cpu_apply_output_scale(run, lane->rows, matrix->rows);
        zl_cpu_trace(lane, lane->rows, matrix->rows);
        zl_cpu_add(lane->residual, lane->rows, matrix->rows);
        zl_cpu_trace(lane, lane->residual, matrix->rows);
    }
}
