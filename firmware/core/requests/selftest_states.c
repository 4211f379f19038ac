/* States in DDR. The last layer that has one runs a pass from a state of random values, at the far
 * end of the pool. From each position's state and trace, this file works out in doubles what it
 * must give, and what it must leave in the next state. It needs no golden. */
#include "firmware/core/requests/selftest_states.h"

#include <string.h>

#include "firmware/core/base/maths.h"
#include "firmware/core/model/images.h"
#include "firmware/core/requests/selftest_common.h"

#define BOUND 1e-3f

/* One position: the layer's part of its two states, and its tensors. */
typedef struct {
    const ZlDescriptor *d;
    const float *before;
    const float *after;
    const float *conv_in;
    const float *conv_out;
    const float *beta; /* these three are DeltaNet's */
    const float *decay;
    const float *recalled;
} Step;

static float expected[ZL_MAX_DELTA_HEAD_SIZE * ZL_MAX_DELTA_HEAD_SIZE];
static float worst;
static const char *worst_tensor;

_Static_assert(sizeof expected / sizeof *expected >= ZL_MAX_CONV_CHANNELS, "it serves both steps");

static void compare(const char *tensor, const float *actual, const float *right, uint32_t count) {
    const float error = zl_relative_error(actual, right, count);
    if (worst <= BOUND && error > worst) {
        worst = error;
        worst_tensor = tensor;
    }
}

static void check_convolution(const Step *step) {
    const ZlDescriptor *d = step->d;
    const uint32_t channels = zl_conv_channels(d);
    const uint32_t older = (d->window - 1U) * channels;
    const float *taps = zl_at_beat(zl_images()->weights, d->positions);
    const float *inputs = zl_at_beat(step->before, zl_delta_beats(d));
    const float *kept = zl_at_beat(step->after, zl_delta_beats(d));
    for (uint32_t channel = 0; channel < channels; channel++) {
        double sum = (double)taps[older + channel] * step->conv_in[channel];
        for (uint32_t at = channel; at < older; at += channels) {
            sum += (double)taps[at] * inputs[at];
        }
        expected[channel] = (float)(d->opcode == ZL_OP_DELTA_NET ? sum * zl_sigmoid(sum) : sum);
    }
    compare("conv_out", step->conv_out, expected, channels);
    compare("state", kept, inputs + channels, older - channels);
    compare("state", kept + older - channels, step->conv_in, channels);
}

static double inverse_length(const float *head, const ZlDescriptor *d) {
    double squares = d->epsilon;
    for (uint32_t i = 0; i < d->head_size; i++) {
        squares += (double)head[i] * head[i];
    }
    return 1 / (double)__builtin_sqrtf((float)squares);
}

/* S = decay S;   S += beta k (v - k S);   recalled = q S. */
static void check_delta_rule(const Step *step, uint32_t head) {
    const ZlDescriptor *d = step->d;
    const uint32_t size = d->head_size;
    const float *query = step->conv_out + head % d->kv_heads * size;
    const float *key = query + zl_kv_width(d);
    const float *value = step->conv_out + 2 * zl_kv_width(d) + head * size;
    const float *matrix = step->before + head * size * size;
    const double query_gain = inverse_length(query, d) / __builtin_sqrtf((float)size);
    const double key_gain = inverse_length(key, d);
    const double decay = step->decay[head];
    float recalled[ZL_MAX_DELTA_HEAD_SIZE];
    for (uint32_t j = 0; j < size; j++) {
        const uint32_t column = j / ZL_STATE_TILE * size * ZL_STATE_TILE + j % ZL_STATE_TILE;
        double surprise = value[j];
        for (uint32_t i = 0; i < size; i++) {
            surprise -= key[i] * key_gain * decay * matrix[column + i * ZL_STATE_TILE];
        }
        double sum = 0;
        for (uint32_t i = 0; i < size; i++) {
            const uint32_t at = column + i * ZL_STATE_TILE;
            expected[at] =
                (float)(decay * matrix[at] + step->beta[head] * key_gain * key[i] * surprise);
            sum += query[i] * query_gain * expected[at];
        }
        recalled[j] = (float)sum;
    }
    compare("recalled", step->recalled + head * size, recalled, size);
    compare("state", step->after + head * size * size, expected, size * size);
}

static float *part_of(uint32_t state, const ZlDescriptor *d) {
    return (float *)zl_state_view(state) + (size_t)d->layer * zl_state_beats(d) * ZL_BEAT_FLOATS;
}

static void check_position(const ZlDescriptor *d, const ZlPassStates *states, uint32_t index) {
    Step step = {.d = d,
                 .before = part_of(index == 0 ? states->before : states->after[index - 1], d),
                 .after = part_of(states->after[index], d),
                 .conv_in = zl_model_outputs(index)->trace + 2 * d->width};
    step.conv_out = step.conv_in + zl_conv_channels(d);
    step.beta = step.conv_out + zl_conv_channels(d);
    step.decay = step.beta + d->heads;
    step.recalled = step.decay + d->heads;
    check_convolution(&step);
    for (uint32_t head = 0; d->opcode == ZL_OP_DELTA_NET && head < d->heads; head++) {
        check_delta_rule(&step, head);
        zl_keep_alive();
    }
}

/* From -1/8 to 1/8. Those that the pass is to write get them too, so that an old result shows. */
static void fill_at_random(uint32_t state, const ZlDescriptor *d) {
    float *values = part_of(state, d);
    uint64_t seed = state;
    for (uint32_t i = 0; i < zl_state_beats(d) * ZL_BEAT_FLOATS; i++) {
        values[i] = (float)(int16_t)zl_random(&seed) * 0x1p-18F;
    }
}

static uint32_t last_layer_with_a_state(void) {
    const ZlWeightsHeader *weights = zl_images()->weights;
    uint32_t layer = weights->layers - 1;
    while (!zl_has_state(&zl_descriptors(weights)[zl_layer_start(layer)])) {
        layer--;
    }
    return layer;
}

bool zl_selftest_states(void) {
    const ZlImages *images = zl_images();
    const uint32_t state_count = images->rooms.state_count;
    if (state_count == 0) {
        return true;
    }
    const uint32_t layer = last_layer_with_a_state();
    const uint32_t first = zl_layer_start(layer);
    const ZlDescriptor *d = &zl_descriptors(images->weights)[first];
    const ZlPass pass = zl_selftest_pass(0, zl_min(zl_model_pass_limit(), images->plan.context), 5);
    const ZlKernels kernels = {.first = first,
                               .end = first + 1,
                               .after_embedding = true,
                               .states = {state_count - 1, {0, state_count - 2, 2, 1}}};
    fill_at_random(kernels.states.before, d);
    for (uint32_t i = 0; i < pass.count; i++) {
        fill_at_random(kernels.states.after[i], d);
    }
    if (!zl_model_run_kernels(&pass, &kernels)) {
        return false;
    }
    const char *engine = zl_engine_name(zl_model_engine());
    worst = 0;
    for (uint32_t i = 0; i < pass.count; i++) {
        check_position(d, &kernels.states, i);
        if (worst > BOUND) {
            zl_report_check("states", ZL_CHECK_FAILED, worst, BOUND,
                            "On the %s engine, layer.%u.%s at position %u is not what the state "
                            "before it gives. Run `make csim KERNEL=%s`.",
                            engine, layer, worst_tensor, i, zl_kernel_name(d->opcode));
            return true;
        }
    }
    zl_report_check("states", ZL_CHECK_PASSED, worst, BOUND,
                    "On the %s engine, %u positions read and write theirs rightly, at both ends of "
                    "a pool of %u.",
                    engine, pass.count, state_count);
    return true;
}
