#include "firmware/core/requests/info.h"

#include <string.h>

#include "firmware/core/base/maths.h"
#include "firmware/core/model/fabric.h"
#include "firmware/core/model/images.h"
#include "firmware/core/reply/reply.h"
#include "firmware/platform/platform.h"
#include "layout/program_check.h"

static char warnings[(ZL_IMAGE_KINDS + 3) * ZL_SENTENCE_BYTES];
static uint32_t warnings_size;

ZL_PRINTF(1) static void warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    warnings_size += zl_format_list(warnings + warnings_size, ZL_SENTENCE_BYTES, format, arguments);
    va_end(arguments);
    warnings[warnings_size++] = '\n';
}

static void warn_of_images(void) {
    for (uint32_t kind = 0; kind < ZL_IMAGE_KINDS; kind++) {
        if (zl_image_is_wrong(kind)) {
            char sentence[ZL_SENTENCE_BYTES];
            zl_describe_image(kind, sentence, sizeof sentence);
            warn("%s", sentence);
        }
    }
}

/* An empty fabric is no fault: that is what the cpu engine is for. */
static void warn_of_fabric(ZlFabric fabric, const ZlMachine *machine) {
    if (fabric.state != ZL_FABRIC_READY) {
        if (fabric.state != ZL_FABRIC_UNCONFIGURED) {
            warn("The accelerator can't be used: %s. Load this version's bitstream, built for this "
                 "model.",
                 fabric.why);
        }
        return;
    }
    if (fabric.sources != fabric.expected_sources) {
        warn("The bitstream was built from other kernel sources (%x) than this firmware expects "
             "(%x). Build both again from one checkout.",
             fabric.sources, fabric.expected_sources);
    }
    const double hz = machine->fabric_hz;
    if (hz > 0 && (hz < 0.98 * machine->planned_hz || hz > 1.02 * machine->planned_hz)) {
        warn("The fabric's clock is %.1f MHz, not the planned %.1f MHz. Load the bitstream with "
             "`zynqlm load --bitstream`, which sets it.",
             hz / 1e6, machine->planned_hz / 1e6);
    }
}

/* With a state, each needs two checkpoints too: before its prompt's end, and at its reply's. */
static uint32_t conversations(const ZlRooms *rooms) {
    if (rooms->state_count == 0) {
        return rooms->cache_count;
    }
    return zl_min(rooms->cache_count, zl_max(1, (rooms->state_count - ZL_LEAST_STATES) / 2));
}

static void describe_model(ZlBoard *board, const ZlWeightsHeader *weights) {
    memcpy(board->model, weights->name, sizeof board->model);
    memcpy(board->architecture, weights->architecture, sizeof board->architecture);
    board->source_crc = weights->source_crc;
    board->weights_crc = weights->header.crc;
    board->vocabulary_crc = weights->vocabulary_crc;
    board->model_flags = weights->flags;
    board->layers = weights->layers;
    board->width = weights->width;
    board->hidden = weights->hidden;
    board->heads = weights->heads;
    board->kv_heads = weights->kv_heads;
    board->head_size = weights->head_size;
    board->rope_values = (uint16_t)weights->rope_values;
    for (uint32_t i = 0; i < weights->descriptor_count; i++) {
        board->operations |= (uint16_t)zl_operations(&zl_descriptors(weights)[i]);
    }
    board->vocabulary = weights->vocabulary;
    board->token_count = weights->token_count;
    board->weights_bytes = weights->header.bytes;
    board->defaults = zl_model_defaults(weights);
    board->default_min_p = weights->min_p;
    board->default_repetition_window = weights->repetition_window;
    board->kv_caches = (uint8_t)conversations(&zl_images()->rooms);
}

void zl_serve_info(void) {
    const ZlImages *images = zl_images();
    const ZlMachine *machine = zl_machine();
    const ZlFabric fabric = zl_fabric_probe();
    ZlBoard board = {
        .firmware = ZL_FIRMWARE_VERSION,
        .mode = (uint8_t)zl_mode(),
        .fabric = (uint8_t)fabric.state,
        .cores = (uint8_t)machine->cores,
        .exception_level = (uint8_t)machine->boot_level,
        .cpu_hz = machine->cpu_hz,
        .fabric_hz = machine->fabric_hz,
        .fabric_version = fabric.version,
        .fabric_sources = fabric.sources,
        .firmware_sources = fabric.version != 0 ? fabric.expected_sources : machine->kernel_sources,
        .features = ZL_FEATURE_EXTRAS | (machine->is_virtual ? ZL_FEATURE_SIMULATED : 0),
        .fabric_pass = (uint8_t)fabric.capabilities.pass_positions,
        .fabric_banks = (uint8_t)fabric.capabilities.banks,
        .fabric_head_lanes = (uint8_t)fabric.head_lanes,
        .tokenizer_crc = images->tokenizer.header->header.crc,
        .vocabulary_crc = images->tokenizer.header->vocabulary_crc,
        .template_bytes = images->tokenizer.header->chat_template.count,
        .context = images->plan.context,
        .token_count = zl_token_count(&images->tokenizer),
    };
    zl_format(board.machine, sizeof board.machine, "%s", machine->machine);
    zl_format(board.board, sizeof board.board, "%s", machine->board);
    for (uint32_t kind = 0; kind < ZL_IMAGE_KINDS; kind++) {
        board.images[kind] = (uint8_t)images->verdicts[kind].state;
    }
    if (images->weights) {
        describe_model(&board, images->weights);
    }
    warnings_size = 0;
    warn_of_images();
    warn_of_fabric(fabric, machine);
    zl_reply(ZL_MSG_BOARD, &board, sizeof board, warnings, warnings_size);
}

bool zl_serve_descriptors(void) {
    if (!zl_require_weights()) {
        return false;
    }
    const ZlWeightsHeader *weights = zl_images()->weights;
    zl_reply_data(zl_descriptors(weights), (weights->body_count + 1) * sizeof(ZlDescriptor));
    return true;
}
