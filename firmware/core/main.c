/* Starts the firmware, and hands each request to the part that serves it. */
#include "firmware/core/model/images.h"
#include "firmware/core/model/model.h"
#include "firmware/core/reply/terminal_output.h"
#include "firmware/core/requests/generate.h"
#include "firmware/core/requests/info.h"
#include "firmware/core/requests/measure.h"
#include "firmware/core/requests/prompt.h"
#include "firmware/core/requests/selftest.h"
#include "firmware/core/requests/terminal.h"
#include "firmware/core/requests/tracing.h"
#include "firmware/platform/platform.h"

#define FAULT_EVERY_US 1000000

static const char TYPING_PROMPT[] = "zynqlm> ";

static bool serve_selftest(ZlReader *reader) {
    ZlSelftestRequest request;
    if (!zl_read(reader, &request, sizeof request)) {
        return zl_fail_malformed("SELFTEST");
    }
    return request.reserved ? zl_fail_reserved("ZlSelftestRequest") : zl_selftest(request.engine);
}

static bool serve_message(const ZlRequest *request) {
    ZlReader reader = {request->bytes, request->size};
    switch (request->type) {
    case ZL_MSG_INFO:
        zl_serve_info();
        return true;
    case ZL_MSG_TEMPLATE:
        return zl_serve_template();
    case ZL_MSG_DESCRIPTORS:
        return zl_serve_descriptors();
    case ZL_MSG_TOKENIZE:
        return zl_serve_tokenize(&reader);
    case ZL_MSG_TEXT_PROMPT:
        return zl_serve_prompt(&reader);
    case ZL_MSG_REVISE:
        return zl_serve_revise(&reader);
    case ZL_MSG_PIECES:
        return zl_serve_pieces(&reader);
    case ZL_MSG_FORWARD:
        return zl_serve_forward(&reader);
    case ZL_MSG_FETCH:
        return zl_serve_fetch(&reader);
    case ZL_MSG_SELFTEST:
        return serve_selftest(&reader);
    case ZL_MSG_TIME_PASS:
        return zl_serve_time_pass(&reader);
    case ZL_MSG_TIME_READS:
        return zl_serve_time_reads(&reader);
    case ZL_MSG_LOOPBACK:
        zl_reply_data(request->bytes, request->size);
        return true;
    default:
        return zl_fail(ZL_ERROR_REQUEST, request->type, 0,
                       "This firmware doesn't know requests of type %u. Load the host's own with "
                       "`zynqlm load`.",
                       request->type);
    }
}

/* One client must learn nothing of the one before it: not its settings, nor its reply by REVISE,
 * its tensors by FETCH, or its prompt by FORWARD or by the count of cached tokens. */
static void forget_client(void) {
    zl_terminal_reset();
    zl_forget_reply();
    if (zl_images()->weights) {
        zl_model_release_memory();
    }
}

static void serve(const ZlRequest *request) {
    if (request->follows_hang_up) {
        forget_client();
    }
    const bool typed = request->kind == ZL_REQUEST_LINE;
    if (!typed && request->type == ZL_MSG_CANCEL) {
        return; /* it has done its work while it waited, or it came too late */
    }
    if (typed || request->type != ZL_MSG_REVISE) {
        zl_forget_reply();
    }
    zl_reply_open(request->kind);
    if (request->too_long) {
        const uint32_t limit = typed ? ZL_MAX_LINE_BYTES : ZL_MAX_REQUEST_BYTES;
        zl_fail(ZL_ERROR_LIMIT, 0, limit, "The %s is beyond the limit of %u bytes. Shorten it.",
                typed ? "line" : "request", limit);
    } else if (typed) {
        zl_terminal_serve((ZlText){request->bytes, request->size});
    } else {
        serve_message(request);
    }
    zl_reply_close(NULL, 0);
    if (typed) {
        zl_link_print(TYPING_PROMPT, sizeof TYPING_PROMPT - 1);
    }
}

_Noreturn void zl_main(void) {
    zl_link_init(ZL_LONGEST_SILENCE_MS);
    zl_terminal_print("zynqlm " ZL_FIRMWARE_VERSION ": checking the images\n");
    zl_reply_open(ZL_REQUEST_LINE);
    zl_images_load();
    zl_serve_info();
    zl_terminal_print("Type HELP for the commands.\n");
    zl_link_print(TYPING_PROMPT, sizeof TYPING_PROMPT - 1);
    for (;;) {
        const ZlRequest request = zl_link_receive();
        serve(&request);
    }
}

/* No state can be trusted now, so this is plain text, repeated for a host that connects later. */
_Noreturn void zl_fault(const ZlFault *fault) {
    char text[ZL_SENTENCE_BYTES];
    const uint32_t length = zl_format(
        text, sizeof text,
        "\n" ZL_FAULT_TEXT "%s on core %u, at pc 0x%llx, address 0x%llx, syndrome 0x%llx\n",
        fault->cause, fault->core, (unsigned long long)fault->pc,
        (unsigned long long)fault->address, (unsigned long long)fault->syndrome);
    for (;;) {
        zl_link_print(text, length);
        for (const uint64_t said = zl_microseconds(); zl_microseconds() - said < FAULT_EVERY_US;) {
            uint8_t unread[64];
            (void)zl_uart_read(unread, sizeof unread);
            zl_wait(FAULT_EVERY_US / 10);
        }
    }
}
