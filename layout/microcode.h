/* What the RTL sequencer runs: micro-operations, one after the other, each to its end.
 * It knows no model. firmware/core/microcode/ writes them from a ZlProgram, and
 * docs/sequencer.md explains them. A quad is four floats, which is one beat. */
#ifndef ZL_LAYOUT_MICROCODE_H
#define ZL_LAYOUT_MICROCODE_H

#include <stdint.h>

#include "layout/engine.h"
#include "layout/program.h"

/* What ZL_REG_VERSION reads. ZL_REG_PROGRAM then takes the microcode's length, in beats. */
#define ZL_MICROCODE_VERSION 0x102

/* The RTL sequencer's further registers. The counters start from 0 with each program. */
enum ZlSequencerRegister {
    ZL_REG_CYCLES = 0x50,
    ZL_REG_WORKING = 0x54, /* cycles in which the engine took a word */
    ZL_REG_STARVED = 0x58, /* cycles in which it had none, with reads in flight */
    ZL_REG_BEATS = 0x5C,   /* that all ports moved */
    ZL_REG_LATENCY = 0x60, /* cycles from port 0's first read to its first beat */
    ZL_REG_HEAD_LANES = 0x64,
    ZL_REG_REGIONS = 0x80, /* a ZlBounds for each ZlRegionId; write-only, and only while idle */
};

/* Every address in a micro-operation is an offset into one of these, and must stay inside it. */
enum ZlRegionId {
    ZL_REGION_CODE = 0, /* the microcode from its start, and the embedding's rows further on */
    ZL_REGION_WEIGHTS = 1,
    ZL_REGION_INPUT = 2,
    ZL_REGION_ROPE = 3,
    ZL_REGION_CACHE = 4, /* this one and the later ones may be written */
    ZL_REGION_TRACE = 5,
    ZL_REGION_LOGITS = 6,
    ZL_REGION_OUTCOMES = 7,
    ZL_REGION_STATES = 8, /* whatever reads it waits until all earlier writes have ended */
};
#define ZL_REGIONS 9

typedef struct {
    uint32_t address;
    uint32_t beats;
} ZlBounds;

/* The on-chip memories that a transfer can reach. */
enum ZlChipMemory {
    ZL_VECTORS = 0, /* a part for each position; see ZL_SPARE_QUADS */
    ZL_BIASES = 1,
    ZL_WEIGHTS = 2,
    ZL_ANGLES = 3,  /* cos, sin for each pair of a head; a part for each position */
    ZL_RANKING = 4, /* can only be stored: a ZlRankingHeader, then ZlOutcome.best */
};
#define ZL_OPERAND_QUADS 1024 /* of ZL_BIASES, and of ZL_WEIGHTS */
#define ZL_HEAD_QUADS (ZL_MAX_HEAD_SIZE / 4)
/* A position's vectors hold the MLP's inner one and this much more; or the engine's input, then
 * q, k and v; or that input, a convolution's channels and this much more. Its residual is followed
 * by this much too, as an accumulator. */
#define ZL_SPARE_QUADS 256

enum ZlMicroKind {
    ZL_MICRO_MARK = 1,
    ZL_MICRO_FETCH = 2,
    ZL_MICRO_JOB = 3,
    ZL_MICRO_LOAD = 4,  /* a ZlMicroTransfer */
    ZL_MICRO_STORE = 5, /* likewise */
    ZL_MICRO_SEND = 6,
    ZL_MICRO_CACHE = 7,
    ZL_MICRO_RANK = 8,
    ZL_MICRO_WALK = 9,
    ZL_MICRO_DELTA = 10,
};
#define ZL_MICRO_KINDS 11

/* Sets ZL_REG_PROGRESS. */
typedef struct {
    uint8_t kind;
    uint8_t reserved;
    uint16_t progress;
    uint32_t unused[3];
} ZlMicroMark;

/* Queues a ZlFetch, for a job that may come much later. */
typedef struct {
    uint8_t kind;
    uint8_t region;
    uint16_t reserved;
    uint32_t offset;
    uint32_t stride;
    uint32_t words;
} ZlMicroFetch;

/* Queues a job. The engine starts it once the one before is done. */
typedef struct {
    uint8_t kind;
    uint8_t reserved[15];
    ZlJob job;
} ZlMicroJob;

/* Copies quads between DDR and the chip. */
typedef struct {
    uint8_t kind;
    uint8_t region;
    uint8_t memory; /* ZlChipMemory */
    uint8_t position;
    uint16_t at;
    uint16_t quads;
    uint32_t offset;
    uint32_t reserved;
} ZlMicroTransfer;

/* Each row gets a scale of its own, and is padded to whole blocks. */
enum ZlForm {
    ZL_FORM_BLOCKS = 0,      /* int16: a matrix's input, which ZL_IS_INPUT has stored */
    ZL_FORM_QUERIES = 1,     /* int24 */
    ZL_FORM_KEYS_VALUES = 2, /* int16: a K row, then the V row that lies `to_value` further */
};

/* Quantizes rows of each position's vectors, for the engine. The exponent of each vector, or query,
 * goes to its lane. */
typedef struct {
    uint8_t kind;
    uint8_t form;
    uint8_t first_position;
    uint8_t last_position;
    uint16_t from;
    uint16_t rows;
    uint16_t row_quads;
    uint16_t to_value;
    uint32_t reserved;
} ZlMicroSend;

/* Quantizes one position's K and V into ZL_REGION_CACHE, at a place of its own. */
typedef struct {
    ZlMicroSend rows;    /* its `kind` is ZL_MICRO_CACHE */
    uint32_t key;        /* the first KV head's K row, in port 0's part */
    uint32_t exponents;  /* the beat that has that head's */
    uint32_t stride;     /* to the next port's part */
    uint32_t span_place; /* bits 0-23: to the next KV head; 24-26: the pair of bytes in that beat */
} ZlMicroCache;
#define ZL_PLACE_SHIFT 24

/* Empties every position's ranking. */
typedef struct {
    uint8_t kind;
    uint8_t top_k;
    uint16_t reserved;
    uint32_t token_count; /* rows from here on are never candidates */
    uint32_t unused[2];
} ZlMicroRank;

/* The sum of the logits' exponentials is total x 2^(exponent - ZL_SUM_GUARD_BITS). */
typedef struct {
    uint32_t count;
    int32_t exponent;
    int64_t total;
} ZlRankingHeader;
#define ZL_SUM_GUARD_BITS 19

/* Streams one position's matrices S of ZL_REGION_STATES through the delta rule. For each head:
 *     S = decay S;   S += (beta k) (v - S'k)';   v = S'q
 * The five uint16 are places in the position's vectors. */
typedef struct {
    uint8_t kind;
    uint8_t position;
    uint8_t last_head;
    uint8_t last_key_head; /* after which q and k start again */
    uint8_t last_tile;     /* of a head: see ZlStates */
    uint8_t reserved;
    uint16_t values;
    uint16_t queries;
    uint16_t to_key; /* from a query */
    uint16_t decays;
    uint16_t betas;

    uint32_t before;
    uint32_t after;
    uint32_t beats;
    uint32_t unused;
} ZlMicroDelta;

/* Where a walk's values x come from. The first three give a quad for each step and lane. */
enum ZlSource {
    ZL_FROM_ONES = 0,
    ZL_FROM_VECTORS = 1,
    ZL_FROM_ROWS = 2,         /* the engine's int64, times 2^(exponent + the lane's) */
    ZL_FROM_SCORES = 3,       /* its q.k, times that and K's scale */
    ZL_FROM_DENOMINATORS = 4, /* times 2^exponent; the word after each is its lane's exponent */
    ZL_FROM_SUMS = 5,         /* the position's long sum, times 2^exponent */
};

/* What a walk does to each value, in this order. */
enum ZlStage {
    ZL_LANE_GAIN = 1 << 0,     /* x *= the lane's gain; otherwise `gain` */
    ZL_ADD_BIASES = 1 << 1,    /* x += biases[i]; otherwise `bias` */
    ZL_ROTATE = 1 << 2,        /* each pair turns by its angle; otherwise x *= `scale` */
    ZL_TIMES_VECTORS = 1 << 3, /* vectors[i] in place of `scale` */
    ZL_ADD_RESIDUAL = 1 << 4,  /* x += residual[i] */
    ZL_KEEP_RESIDUAL = 1 << 5, /* residual[i] = x */
    ZL_NEW_SUMS = 1 << 6,      /* the long sums start from 0 */
    ZL_SUM_VALUES = 1 << 7,    /* sum += x */
    ZL_SUM_SQUARES = 1 << 8,   /* sum += x x */
    ZL_CUBIC = 1 << 9,         /* power = 2^(x (linear + cubic x x)); otherwise 2^(x linear) */
    ZL_RANK = 1 << 10,         /* sum += power, and x is a candidate */
    ZL_SHARE = 1 << 11,        /* the engine gets power as a share */
    ZL_ACTIVATE = 1 << 12,     /* x /= power + 1 */
    ZL_ROOT = 1 << 13,         /* x = sqrt(x), which must be finite; only from sums, to divide */
    ZL_DIVIDE = 1 << 14,       /* x = numerator / x */
    ZL_GATE_PAIRS = 1 << 15,   /* only even values are activated, and multiply the odd ones */
    ZL_TIMES_WEIGHTS = 1 << 16,
    ZL_CHECK_FINITE = 1 << 17,
    ZL_STORE_EVEN = 1 << 18, /* into the vectors; one of these two alone packs what it stores */
    ZL_STORE_ODD = 1 << 19,
    ZL_IS_INPUT = 1 << 20,  /* what is stored counts towards the next ZL_FORM_BLOCKS's top */
    ZL_SET_GAINS = 1 << 21, /* of the lanes from `to` */
    ZL_ENDS_JOB = 1 << 22,  /* takes the engine's status last */

    /* These stand in for another stage. */
    ZL_TIMES_RESIDUAL = 1 << 23, /* residual[i] in place of `scale` */
    /* For ZL_ACTIVATE: x = numerator / (power + 1). ZL_SHARE then takes 2^x of that, and
     * ZL_CHECK_FINITE also checks the x before. */
    ZL_SIGMOID = 1 << 24,
    ZL_DECAY = 1 << 25, /* for ZL_ACTIVATE: x = numerator / power */
};

/* Takes values through the float pipeline, one a cycle: for each step, each position's heads in
 * turn. Each (position, head) is a lane, counted from 0. */
typedef struct {
    uint8_t kind;
    uint8_t source; /* ZlSource */
    uint8_t first_position;
    uint8_t last_position;
    uint32_t stages; /* ZlStage */
    uint32_t steps;
    uint8_t last_head;
    uint8_t head_quads; /* from one head's vector to the next, and the period of the angles */
    uint8_t first_gain; /* of lane 0, among the ZL_QUERY_SPANS gains */
    int8_t exponent;

    uint16_t from;
    uint16_t to;
    uint16_t biases;
    uint16_t weights;
    /* ZL_RANK takes only these rows of the walk. ZL_SHARE gives 0 outside these steps, which are
     * one later for each position after the first. */
    int32_t first_counted;
    int32_t end_counted;

    float gain; /* 1, -0 and 1 leave x as it is */
    float bias;
    float scale;
    float numerator;

    float linear;
    float cubic;
    uint32_t first_token; /* a multiple of 4 */
    uint16_t residual;    /* where residual[0] is: further on, a walk finds the accumulator */
    uint16_t reserved;
} ZlMicroWalk;

#endif
