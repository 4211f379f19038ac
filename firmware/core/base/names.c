#include "firmware/core/base/names.h"

#include "layout/engine.h"
#include "layout/program.h"

const char *zl_kernel_name(uint32_t opcode) {
    static const char *const names[] = {"embed",        "qkv_rope",   "attention", "mlp",
                                        "lm_head_topk", "short_conv", "delta_net", "gated_output"};
    return names[opcode - ZL_OP_EMBED];
}

const char *zl_engine_name(uint32_t engine) {
    static const char *const names[] = {"auto", "pl", "cpu"};
    return names[engine];
}

const char *zl_block_type_name(uint32_t type) {
    static const char *const names[ZL_BLOCK_TYPES] = {
        [ZL_Q4_0] = "Q4_0",     [ZL_Q4_1] = "Q4_1",     [ZL_Q5_0] = "Q5_0", [ZL_Q5_1] = "Q5_1",
        [ZL_Q8_0] = "Q8_0",     [ZL_Q4_K] = "Q4_K",     [ZL_Q5_K] = "Q5_K", [ZL_Q6_K] = "Q6_K",
        [ZL_IQ4_NL] = "IQ4_NL", [ZL_IQ4_XS] = "IQ4_XS",
    };
    return names[type];
}
