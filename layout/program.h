/* What the sequencer runs: its registers, a program, the descriptors and the outcome.
 * Addresses and offsets count 16-byte beats; 0 means "none". Vectors are float32. */
#ifndef ZL_LAYOUT_PROGRAM_H
#define ZL_LAYOUT_PROGRAM_H

#include <stdint.h>

#include "layout/maxima.h"

#define ZL_ACCELERATOR_ID 0x4D4C515A /* "ZQLM" */
#define ZL_PROGRAM_VERSION 1

/* AXI4-Lite byte offsets. The first four are Vitis's own, for ap_ctrl_hs. */
enum ZlRegister {
    ZL_REG_CONTROL = 0x00,
    ZL_REG_GLOBAL_INTERRUPT = 0x04,
    ZL_REG_INTERRUPT_ENABLE = 0x08,
    ZL_REG_INTERRUPT_STATUS = 0x0C,
    ZL_REG_PROGRAM = 0x10,  /* in: address of a ZlProgram; 0 only fills the registers below */
    ZL_REG_STATUS = 0x18,   /* out: ZlStatus */
    ZL_REG_PROGRESS = 0x20, /* out, live: the descriptor that runs, or that failed */
    ZL_REG_ID = 0x28,       /* out: ZL_ACCELERATOR_ID */
    ZL_REG_VERSION = 0x30,  /* out: ZL_PROGRAM_VERSION */
    ZL_REG_SOURCES = 0x38,  /* out: hash of the kernel sources that were built */
    ZL_REG_FEATURES = 0x40, /* out: a ZlFeatures */
    ZL_REG_LIMITS = 0x48,   /* out: the build's largest shapes; see ZlLimitField */
};

/* What an accelerator can do. */
typedef struct {
    uint8_t pass_and_banks; /* bits 0-3: the most positions in a pass; bits 4-7: ZL_BANKS */
    uint8_t flags;          /* the ZlFlags that it knows */
    uint16_t types; /* bit n: it reads ZlBlockType n; from ZL_OPERATIONS_SHIFT: its ZlOperations */
} ZlFeatures;

/* What only some families need, and a build may leave out. */
enum ZlOperation {
    ZL_WITH_SHORT_CONV = 1, /* LFM2 */
    ZL_WITH_DELTA_NET = 2,  /* Qwen3.5, and its gate on attention */
    ZL_WITH_SOFT_CAP = 4,   /* Gemma 2 */
};
#define ZL_OPERATIONS_SHIFT 13

/* The lowest bit of each field of ZL_REG_LIMITS. Fields count blocks of 32 values. */
enum ZlLimitField {
    ZL_LIMIT_WIDTH = 0,
    ZL_LIMIT_QUERY_WIDTH = 8,
    ZL_LIMIT_HEAD_SIZE = 16,
    ZL_LIMIT_HIDDEN = 22,
};

enum ZlControlBit {
    ZL_CONTROL_START = 1,
    ZL_CONTROL_DONE = 2, /* clears when read */
    ZL_CONTROL_IDLE = 4,
    ZL_CONTROL_READY = 8,
};

enum ZlStatus {
    ZL_OK = 0,
    ZL_BAD_PROGRAM = 1,  /* version, descriptor count, k, context or the size of the pass */
    ZL_BAD_OPCODE = 2,   /* unknown opcode or flag, or a kernel without the one that it follows */
    ZL_BAD_SHAPE = 3,    /* beyond the maxima, misaligned, or matrices that don't fit together */
    ZL_BAD_TYPE = 4,     /* block type or top_scale */
    ZL_BAD_ADDRESS = 5,  /* outside the weights, the cache, the states or the trace */
    ZL_BAD_POSITION = 6, /* token or position out of range */
    ZL_BUS_ERROR = 7,
    ZL_BAD_SCALE = 8,     /* a weight scale above its matrix's top_scale: the weights are damaged */
    ZL_NOT_FINITE = 9,    /* an activation or a logit became infinite or NaN */
    ZL_BAD_RESERVED = 10, /* a descriptor's reserved field is not zero */
    ZL_STALLED = 11,      /* a micro-operation waits for something that will never come */
};

/* Each opcode's matrices, and the tensors that it appends to the trace, in order. */
enum ZlOpcode {
    /* [table]. Trace: embedding (with the learned position added). */
    ZL_OP_EMBED = 1,
    /* [q, k, v]. Trace: attn_norm, q, k, v (all three with bias), q_rope, k_rope. */
    ZL_OP_QKV_ROPE = 2,
    /* [output], or [output, gate]: context *= sigmoid(gate norm(x)).
     * Trace: attn_gate (if it has one), context, attn_out, residual. */
    ZL_OP_ATTENTION = 3,
    /* [gate, up, down]; see ZlFlag. Trace: mlp_norm, gate (if gated), up, mid, down, output. */
    ZL_OP_MLP = 4,
    /* [head]. Trace: final_norm, unless the page continues. */
    ZL_OP_LM_HEAD = 5,
    /* [b, x]. Leaves y = conv(b h * x h) on chip. Trace: attn_norm, conv_in, conv_out. */
    ZL_OP_SHORT_CONV = 6,
    /* [qkv, alpha, beta]. Leaves y, what each head's query recalls from its state, on chip.
     * Value head n has key head n % kv_heads.
     * Trace: attn_norm, conv_in, conv_out, beta, decay, recalled. */
    ZL_OP_DELTA_NET = 7,
    /* [output, gate]. Follows one of those two: context = (gate h) * y; or with q_norm,
     * silu(gate h) * the RMS norm of each head of y. Trace: attn_gate, context, attn_out, residual.
     */
    ZL_OP_GATED_OUTPUT = 8,
};

enum ZlFlag {
    ZL_FLAG_LAYER_NORM = 1, /* subtract the mean first; otherwise RMS norm */
    ZL_FLAG_ROPE = 2,       /* rotate adjacent pairs of Q and K */
    ZL_FLAG_GELU = 4,       /* tanh GELU; otherwise SiLU */
    ZL_FLAG_GATED = 8,      /* mid = act(gate) x up; otherwise act(up), and gate has no rows */
    ZL_FLAG_PAIRED = 16,   /* gated, with gate's and up's rows alternating in `up`; gate has none */
    ZL_FLAG_CONTINUE = 32, /* a head page that goes on from the one before, with its scale */
    ZL_FLAG_SECOND_ROPE = 64, /* with ZL_FLAG_ROPE: by the second table of ZlProgram.rope */
};
#define ZL_ALL_FLAGS 127

/* Offsets are from ZlProgram.weights. A matrix that the opcode doesn't use is all zeros. */
typedef struct {
    uint32_t offset; /* port 0's stream; port p's is p x port_stride further */
    uint32_t rows;
    uint32_t bias; /* one value a row, in the matrix's row order; none for embed and head */
    uint16_t columns;
    uint8_t type;      /* ZlBlockType */
    uint8_t top_scale; /* see ZlJob */
} ZlMatrix;

#define ZL_DESCRIPTOR_MATRICES 3

typedef struct {
    uint16_t opcode; /* ZlOpcode */
    uint16_t flags;  /* ZlFlag */
    uint16_t width;
    uint16_t layer; /* selects the KV cache, or the state; each kind of layer counts from 0 */
    uint16_t heads;
    uint16_t kv_heads;
    uint16_t head_size; /* a multiple of 8 */
    /* Attention, or a convolution, sees this many positions, its own among them; 0: all. */
    uint16_t window;

    float epsilon;
    uint32_t norm_weight;
    uint32_t norm_bias;
    uint32_t port_stride;

    uint32_t q_norm; /* per-head RMS norm weights, head_size values each; both or neither */
    uint32_t k_norm;
    uint32_t first_row; /* the head's page */
    uint32_t row_count;

    /* EMBED: the learned positions, [position_count][width]. A convolution's taps,
     * [window][channels], the oldest position's first; then in DELTA_NET each head's ssm_a. */
    uint32_t positions;
    uint32_t position_count;
    /* Powers of two for each value of q_rope and k_rope, applied just before they are quantized.
     * A layer's QKV_ROPE and ATTENTION name the same vector, or none. */
    uint32_t balance;
    /* Weights of an RMS norm, with `epsilon`, of the product that the residual gains. */
    uint32_t post_norm;
    /* Multiplies what the opcode gives: the table's row before a learned position is added, the
     * last matrix's product after bias and post_norm, or the logits. The traced `attn_out` and
     * `down` are after it: they are what the residual gains. 0 stands for 1. */
    float output_scale;
    float score_scale; /* ATTENTION: multiplies q.k; 0 stands for 1 / sqrt(head_size) */
    float soft_cap;    /* ATTENTION, LM_HEAD: x = cap tanh(x / cap), of scores or logits; 0: none */

    uint32_t reserved[1];

    ZlMatrix matrix[ZL_DESCRIPTOR_MATRICES];
} ZlDescriptor;

/* One pass: the work of 1 to ZL_MAX_PASS consecutive positions, which meet each weight together.
 * Each gives the bits that it would give alone, after the positions before it.
 * Descriptors hold only offsets, so they serve every pass, in place.
 *
 * `input`, `trace`, `outcome` and `logits` name the first position's part, and the others' follow:
 * zl_input_beats, `trace_beats`, a ZlOutcome and zl_logits_beats apart. Positions without a head
 * have no outcome and no logits, and leave the head's part of their trace unwritten. */
typedef struct {
    uint32_t version; /* ZL_PROGRAM_VERSION */
    uint32_t descriptors;
    uint32_t descriptor_count;
    uint32_t outcome; /* a ZlOutcome, written when the last descriptor is a head page */

    uint32_t token; /* of the first position */
    uint32_t position;
    uint32_t top_k;       /* 1 to ZL_MAX_TOP_K */
    uint32_t token_count; /* head rows from here on are padding: never candidates */

    uint32_t weights;
    uint32_t weights_beats;
    uint32_t cache;
    uint32_t cache_stride; /* beats from one port's part of the KV cache to the next */

    uint32_t context; /* positions that the cache is laid out for */
    /* cos, sin for each pair: head_size values for each position of the pass. A second table of
     * that size follows, if a descriptor asks for it. */
    uint32_t rope;
    uint32_t input; /* loaded first: the residual, then q_rope, k_rope, v, or y, if it needs them */
    uint32_t logits; /* receives row r's logit at index r, in whole beats from a group's start */

    uint32_t trace; /* receives the tensors that ZlOpcode lists, back to back */
    uint32_t trace_beats;
    uint32_t more_tokens;    /* a beat with the uint32 tokens of the positions after the first */
    uint16_t more_positions; /* after the first; ZL_REG_FEATURES says how many there may be */
    uint16_t headless; /* positions, from the first, that skip the head; at most more_positions */
} ZlProgram;

/* Follows the ZlProgram in memory, if a descriptor has a state. A state can't be rewound, so each
 * position reads the one before it and writes one of its own. Two states are one and the same, or
 * don't overlap. The one before a text's first position is all zeros.
 *
 * A state has zl_state_beats for each layer: DeltaNet's matrices as
 * [head][tile of ZL_STATE_TILE values][key][value of the tile], then the convolution's last inputs
 * as [window - 1][channels], the oldest first. */
typedef struct {
    uint32_t address;
    uint32_t beats;
    uint32_t before; /* this and `after` are offsets from `address` */
    uint32_t reserved;
    uint32_t after[ZL_MAX_PASS];
} ZlStates;
#define ZL_STATE_TILE 32

typedef struct {
    uint32_t token;
    float logit;
} ZlCandidate;

typedef struct {
    uint32_t count;
    float log_sum_exp; /* over every row of the pages, padding rows too */
    uint32_t reserved[2];
    ZlCandidate best[ZL_MAX_TOP_K]; /* falling logits; on a tie, the row that came first */
} ZlOutcome;

/* The KV cache. Each (layer, KV head) owns a run of words; beat p of a word is in port p's part.
 * A page is one word of int8 exponents (byte 2i: K of its position i, 2i + 1: V), then for each
 * position K's row and V's row: int16, zero-padded to whole words. Value = int16 x 2^exponent. */
#define ZL_CACHE_PAGE 32

#endif
