/* Where a pass starts: from its tokens' rows, or from an input that sets all as a kernel would. */
#include "firmware/core/microcode/translation.h"
#include "firmware/cpu/table_row.h"

/* residual = scale x table[token] + positions[position]. A row is decoded here: it is needed once.
 */
void zl_translate_embed(ZlTranslation *t) {
    ZlEmitter *e = &t->out;
    const ZlDescriptor *d = t->d;
    const uint32_t quads = zl_quads(d->width);
    const float *learned =
        (const float *)t->source->weights + (size_t)d->positions * ZL_BEAT_FLOATS;
    uint32_t offset = 0;
    float *row = zl_emit_data(e, (e->last + 1U) * quads, &offset);
    for (uint32_t i = 0; row != NULL && i <= e->last; i++, row += d->width) {
        const uint32_t token = i == 0 ? e->program->token : t->source->more_tokens[i - 1];
        if (token >= d->matrix[0].rows) {
            t->status = ZL_BAD_POSITION;
            return;
        }
        if (!zl_read_table_row(t->source->weights, d, token, row)) {
            t->status = ZL_BAD_SCALE;
            return;
        }
        for (uint32_t j = 0; d->output_scale != 0 && j < d->width; j++) {
            row[j] *= d->output_scale;
        }
        for (uint32_t j = 0; d->positions != 0 && j < d->width; j++) {
            row[j] += learned[(size_t)(e->program->position + i) * d->width + j];
        }
    }
    zl_load_each(e, ZL_VECTORS, ZL_INPUT, quads, ZL_REGION_CODE, offset, quads);
    zl_end_with_residual(t, zl_walk_vectors(e, ZL_INPUT, quads), 0);
}

static void balance(ZlEmitter *e, uint32_t at, uint32_t quads, uint32_t factors) {
    ZlMicroWalk heads = zl_walk_vectors(e, at, quads);
    zl_load(e, ZL_WEIGHTS, 0, quads, factors);
    heads.stages |= ZL_TIMES_WEIGHTS;
    zl_store(e, &heads, at);
}

void zl_translate_input(ZlTranslation *t) {
    ZlEmitter *e = &t->out;
    const ZlDescriptor *d = t->d;
    const uint32_t quads = zl_quads(d->width);
    const uint32_t stride = zl_input_beats(d);
    ZlMicroWalk residual = zl_walk_vectors(e, ZL_INPUT, quads);
    zl_load_each(e, ZL_VECTORS, ZL_INPUT, quads, ZL_REGION_INPUT, 0, stride);
    residual.stages |= ZL_KEEP_RESIDUAL;
    zl_run(e, &residual);
    if (stride == quads) {
        return;
    }
    const uint32_t heads = zl_y_at(d, d->matrix[0].columns);
    zl_load_each(e, ZL_VECTORS, heads, stride - quads, ZL_REGION_INPUT, quads, stride);
    if (d->opcode == ZL_OP_ATTENTION && d->balance != 0) {
        const uint32_t q = zl_quads(zl_query_width(d));
        balance(e, zl_heads_at(d), q, d->balance);
        balance(e, zl_heads_at(d) + q, zl_quads(zl_kv_width(d)), d->balance + q);
    }
}
