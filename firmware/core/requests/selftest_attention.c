/* Attention at far positions. Straight after the embedding, a layer's Q, K and V depend only on a
 * token and its position, so the engine can fill a whole context cheaply, while this file works out
 * in doubles what attention must give from them. It needs no golden, and so serves every bundle. */
#include "firmware/core/requests/selftest_attention.h"

#include <string.h>

#include "firmware/core/base/maths.h"
#include "firmware/core/model/images.h"
#include "firmware/core/model/model.h"
#include "firmware/core/requests/selftest_common.h"
#include "layout/geometry.h"

#define BOUND 5e-3f
#define CHUNK 64 /* positions between two rescalings of the first accelerator's softmax */
#define MOST_PROBES 12

/* From the layer's first descriptor. */
enum {
    QKV_ROPE,
    ATTENTION
};

/* A softmax that takes one position at a time, for one position's query. */
typedef struct {
    uint32_t position;
    float query[ZL_MAX_QUERY_WIDTH];
    double top[ZL_MAX_HEADS];
    double total[ZL_MAX_HEADS];
    double sum[ZL_MAX_QUERY_WIDTH];
} Probe;

static Probe probes[MOST_PROBES];
static uint32_t layer_start;

static const ZlDescriptor *attention(void) {
    return &zl_descriptors(zl_images()->weights)[layer_start + ATTENTION];
}

/* Both sides of a page's, a chunk's and the window's edge, and the end of the context. */
static uint32_t choose_probes(void) {
    const uint32_t last = zl_images()->plan.context - 1;
    const uint32_t window = attention()->window ? attention()->window : last;
    const uint32_t wanted[MOST_PROBES] = {ZL_CACHE_PAGE - 1,
                                          ZL_CACHE_PAGE,
                                          ZL_CACHE_PAGE + 1,
                                          CHUNK - 1,
                                          CHUNK,
                                          CHUNK + 1,
                                          2 * CHUNK,
                                          4 * CHUNK + 1,
                                          window - 1,
                                          window,
                                          window + ZL_CACHE_PAGE + 1,
                                          last};
    uint32_t count = 0;
    for (uint32_t i = 0; i < MOST_PROBES; i++) {
        bool is_new = wanted[i] <= last;
        for (uint32_t j = 0; j < count; j++) {
            is_new = is_new && probes[j].position != wanted[i];
        }
        if (is_new) {
            memset(&probes[count], 0, sizeof *probes);
            probes[count++].position = wanted[i];
        }
    }
    return count;
}

static bool run_through(uint32_t descriptor, uint32_t position, uint32_t count) {
    const ZlPass pass = zl_selftest_pass(position, count, 0);
    const ZlKernels kernels = {
        .first = layer_start, .end = layer_start + descriptor + 1, .after_embedding = true};
    return zl_model_run_kernels(&pass, &kernels);
}

/* The trace holds the embedding, attn_norm, q, k, v, q_rope, k_rope, any gate, and the context. */
typedef struct {
    const float *value;
    const float *query;
    const float *key;
    const float *gate;
    const float *context;
} Traced;

static Traced traced(uint32_t index) {
    const ZlDescriptor *d = attention();
    const float *value =
        zl_model_outputs(index)->trace + 2 * d->width + zl_query_width(d) + zl_kv_width(d);
    const float *query = value + zl_kv_width(d);
    const float *key = query + zl_query_width(d);
    const float *gate = key + zl_kv_width(d);
    return (Traced){value, query, key, gate, gate + d->matrix[1].rows};
}

static double capped(double score, double cap) {
    return cap == 0 ? score : cap * (2 * zl_sigmoid(2 * score / cap) - 1);
}

static void attend_to(Probe *probe, Traced earlier) {
    const ZlDescriptor *d = attention();
    const uint32_t size = d->head_size;
    const double scale = d->score_scale != 0 ? d->score_scale : 1 / __builtin_sqrtf((float)size);
    for (uint32_t head = 0; head < d->heads; head++) {
        const uint32_t shared = head / (d->heads / d->kv_heads) * size;
        double score = 0;
        for (uint32_t i = 0; i < size; i++) {
            score += scale * probe->query[head * size + i] * earlier.key[shared + i];
        }
        if (!zl_is_finite((float)score)) {
            continue;
        }
        score = capped(score, d->soft_cap);
        const bool is_first = probe->total[head] == 0;
        const double top = is_first || score > probe->top[head] ? score : probe->top[head];
        const double kept = is_first ? 0 : zl_decay(probe->top[head] - top);
        const double weight = zl_decay(score - top);
        probe->top[head] = top;
        probe->total[head] = probe->total[head] * kept + weight;
        for (uint32_t i = 0; i < size; i++) {
            double *sum = &probe->sum[head * size + i];
            *sum = *sum * kept + weight * earlier.value[shared + i];
        }
    }
}

static bool fill_cache(uint32_t probe_count) {
    const uint32_t context = zl_images()->plan.context;
    for (uint32_t first = 0; first < context; first += zl_model_pass_limit()) {
        const uint32_t count = zl_min(zl_model_pass_limit(), context - first);
        if (!zl_still_wanted()) {
            return zl_fail_cancelled();
        }
        if (!run_through(QKV_ROPE, first, count)) {
            return false;
        }
        for (uint32_t i = 0; i < count; i++) {
            for (Probe *probe = probes; probe < probes + probe_count; probe++) {
                const uint32_t start = zl_window_start(attention(), probe->position);
                if (start <= first + i && first + i <= probe->position) {
                    attend_to(probe, traced(i));
                }
            }
        }
    }
    return true;
}

static float error_of(const Probe *probe, Traced own) {
    static float expected[ZL_MAX_QUERY_WIDTH];
    const ZlDescriptor *d = attention();
    for (uint32_t i = 0; i < zl_query_width(d); i++) {
        const double share = zl_has_output_gate(d) ? zl_sigmoid(own.gate[i]) : 1;
        expected[i] = (float)(share * probe->sum[i] / probe->total[i / d->head_size]);
    }
    return zl_relative_error(own.context, expected, zl_query_width(d));
}

bool zl_selftest_attention(void) {
    layer_start = zl_first_attention();
    if (layer_start == 0) {
        zl_report_check("far attention", ZL_CHECK_SKIPPED, 0, 0, "The model has no attention.");
        return true;
    }
    const uint32_t count = choose_probes();
    for (Probe *probe = probes; probe < probes + count; probe++) {
        if (!run_through(QKV_ROPE, probe->position, 1)) {
            return false;
        }
        memcpy(probe->query, traced(0).query, zl_query_width(attention()) * sizeof(float));
    }
    if (!fill_cache(count)) {
        return false;
    }
    const char *engine = zl_engine_name(zl_model_engine());
    float worst = 0;
    for (const Probe *probe = probes; probe < probes + count; probe++) {
        if (!run_through(ATTENTION, probe->position, 1)) {
            return false;
        }
        const float error = error_of(probe, traced(0));
        if (error > BOUND) {
            zl_report_check(
                "far attention", ZL_CHECK_FAILED, error, BOUND,
                "On the %s engine, layer.%u.context at position %u is not what its Q, K "
                "and V give. Run `make csim KERNEL=attention`.",
                engine, (layer_start - 1) / 3, probe->position);
            return true;
        }
        worst = error > worst ? error : worst;
    }
    zl_report_check("far attention", ZL_CHECK_PASSED, worst, BOUND,
                    "Right on the %s engine at %u positions up to %u, around pages and chunks.",
                    engine, count, zl_images()->plan.context - 1);
    return true;
}
