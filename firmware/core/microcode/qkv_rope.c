/* q, k, v = W norm(residual) + bias;   q, k = rope(head_norm(q, k));   the cache gains k and v.
 * K and V go first, so that the cache is written while the engine multiplies Q. */
#include "firmware/core/microcode/translation.h"

enum {
    Q,
    K,
    V
};

#define HEAD_NORM_AT (ZL_OPERAND_QUADS - ZL_HEAD_QUADS) /* above a head's balance */
_Static_assert(ZL_MAX_QUERY_WIDTH / ZL_BEAT_FLOATS <= ZL_OPERAND_QUADS, "the balance fits");

void zl_fetch_qkv(ZlEmitter *e, const ZlDescriptor *d) {
    zl_fetch_matrix(e, d, &d->matrix[K]);
    zl_fetch_matrix(e, d, &d->matrix[V]);
    zl_fetch_matrix(e, d, &d->matrix[Q]);
}

static void load_angles(ZlTranslation *t) {
    ZlEmitter *e = &t->out;
    const uint32_t quads = zl_quads(t->d->head_size);
    const bool is_second = t->d->flags & ZL_FLAG_SECOND_ROPE;
    const uint32_t wanted = 2 * quads + is_second;
    if (t->angles != wanted) {
        const uint32_t table = is_second ? (e->last + 1U) * quads : 0;
        zl_load_each(e, ZL_ANGLES, 0, quads, ZL_REGION_ROPE, table, quads);
        t->angles = wanted;
    }
}

/* A matrix's rows. `at` is their place among q, k and v, which the trace has after the norm. */
static ZlMicroWalk rows_of(ZlTranslation *t, const ZlMatrix *m, uint32_t at) {
    ZlMicroWalk rows = zl_rows(t, &t->normed_rows, m, 0, zl_quads(m->rows));
    zl_trace(&t->out, &rows, zl_heads_at(t->d) + at, zl_quads(t->d->width) + at);
    return rows;
}

static void rotate_heads(ZlTranslation *t, const ZlMatrix *m, uint32_t at, uint32_t head_norm) {
    ZlEmitter *e = &t->out;
    const ZlDescriptor *d = t->d;
    const uint32_t head_quads = zl_quads(d->head_size);
    const uint32_t rotated = zl_quads(d->width + zl_query_width(d) + 2 * zl_kv_width(d)) + at;
    const uint32_t to = zl_heads_at(d) + at;
    if (head_norm != 0) {
        zl_load(e, ZL_WEIGHTS, HEAD_NORM_AT, head_quads, head_norm);
    }
    const ZlMicroWalk rows = rows_of(t, m, at);
    const uint32_t at_once = head_norm != 0 ? head_quads : rows.steps;
    for (uint32_t done = 0; done < rows.steps; done += at_once) {
        ZlMicroWalk x = zl_part(&rows, done, at_once);
        if (d->balance != 0) {
            zl_load(e, ZL_WEIGHTS, 0, at_once, d->balance + at + done);
        }
        if (head_norm != 0) {
            x = zl_rms_norm(t, x, HEAD_NORM_AT, to + done);
        }
        x.stages |= d->flags & ZL_FLAG_ROPE ? ZL_ROTATE : 0;
        x.head_quads = (uint8_t)head_quads;
        zl_trace(e, &x, to + done, rotated + done);
        x.stages |= ZL_CHECK_FINITE | (d->balance != 0 ? ZL_TIMES_WEIGHTS : 0);
        zl_store(e, &x, to + done);
    }
}

void zl_translate_qkv_rope(ZlTranslation *t) {
    const ZlDescriptor *d = t->d;
    const uint32_t keys = zl_quads(zl_query_width(d));
    const uint32_t values = keys + zl_quads(zl_kv_width(d));
    zl_start_matrix(t, &d->matrix[K], false);
    zl_send_norm(t, 1);
    zl_start_matrix(t, &d->matrix[V], true);
    zl_start_matrix(t, &d->matrix[Q], true);
    if (d->flags & ZL_FLAG_ROPE) {
        load_angles(t);
    }

    rotate_heads(t, &d->matrix[K], keys, d->k_norm);
    ZlMicroWalk v = rows_of(t, &d->matrix[V], values);
    zl_store(&t->out, &v, zl_heads_at(d) + values);
    zl_append_to_cache(&t->out, d, zl_heads_at(d) + keys);
    rotate_heads(t, &d->matrix[Q], 0, d->q_norm);
}
