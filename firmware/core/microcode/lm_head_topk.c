/* logits = scale x W norm(residual), for one page of the vocabulary. Each position keeps its best,
 * and the sum of their exponentials, from page to page. */
#include "firmware/core/microcode/translation.h"

/* cap tanh(x / cap) = 2 cap sigmoid(2 x / cap) - cap. The ranking needs a trip of its own. */
static ZlMicroWalk soft_cap(ZlEmitter *e, ZlMicroWalk x, float cap) {
    x.stages |= ZL_SIGMOID | ZL_CHECK_FINITE;
    x.linear = -2 * ZL_LOG2_E / cap;
    x.numerator = 2 * cap;
    zl_store(e, &x, ZL_INPUT);
    x.bias = -cap;
    return x;
}

void zl_translate_lm_head(ZlTranslation *t) {
    ZlEmitter *e = &t->out;
    const ZlDescriptor *d = t->d;
    const ZlMatrix *head = &d->matrix[0];
    const bool continues = d->flags & ZL_FLAG_CONTINUE;
    const bool keeps_logits = e->program->logits != 0;
    const uint32_t quads = zl_quads(zl_streamed_rows(d, head));
    const uint32_t at_once = keeps_logits || d->soft_cap != 0 ? ZL_SPARE_QUADS : quads;
    zl_start_matrix(t, head, continues);
    if (!continues) {
        zl_send_norm(t, zl_output_scale(d));
        zl_emit_rank(e);
    }
    for (uint32_t done = 0; done < quads; done += at_once) {
        ZlMicroWalk logits = zl_rows(t, &t->normed_rows, head, done, at_once);
        if (d->soft_cap != 0) {
            logits = soft_cap(e, logits, d->soft_cap);
        }
        const uint32_t first = zl_first_streamed_row(d) + done * ZL_BEAT_FLOATS;
        logits.stages |= ZL_RANK | (done == 0 && !continues ? ZL_NEW_SUMS : 0);
        logits.linear = ZL_LOG2_E;
        logits.first_token = first;
        logits.first_counted = (int32_t)(d->first_row - first);
        logits.end_counted = (int32_t)(d->first_row + d->row_count - first);
        if (keeps_logits) {
            zl_store(e, &logits, ZL_INPUT);
            zl_store_each(e, ZL_VECTORS, ZL_INPUT, logits.steps, ZL_REGION_LOGITS, zl_quads(first),
                          zl_logits_beats(head->rows));
        } else {
            zl_run(e, &logits);
        }
    }
}
