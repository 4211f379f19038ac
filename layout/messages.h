/* What the host and the firmware say to each other over the link; docs/protocol.md explains it.
 * Every request but CANCEL is answered by zero or more messages and then one DONE or one ERROR.
 * All numbers are little-endian. Reserved fields are sent as zero. */
#ifndef ZL_LAYOUT_MESSAGES_H
#define ZL_LAYOUT_MESSAGES_H

#include <stdint.h>

#include "layout/tokenizer_image.h"

#define ZL_MAX_SPANS 16384
#define ZL_MAX_STOPS 64
#define ZL_MAX_STOP_BYTES 255
#define ZL_MAX_LOGPROBS 20
#define ZL_MAX_BIASES 4096
#define ZL_MAX_SKETCH 64
#define ZL_MAX_TIMED_MS 10000
#define ZL_MAX_TIMED_RUNS 1000
#define ZL_MAX_TIMED_FETCHES 4096
#define ZL_MAX_TIMED_WORDS 0x100000
#define ZL_SHORT_ID_BYTES 3 /* all ones: text that was held back, and comes without a token */

enum ZlMessageType {
    /* Requests. */
    ZL_MSG_INFO = 1,         /* nothing -> BOARD */
    ZL_MSG_TEMPLATE = 2,     /* nothing -> DATA...: ZlTemplate, BOS text, EOS text, template */
    ZL_MSG_TOKENIZE = 3,     /* ZlTextRequest, spans, text -> DATA...: pieces */
    ZL_MSG_TEXT_PROMPT = 4,  /* ZlPrompt, stops, as TOKENIZE -> BEGIN, tokens */
    ZL_MSG_CANCEL = 5,       /* nothing -> the running request ends early */
    ZL_MSG_PIECES = 6,       /* uint32 ids -> DATA...: pieces */
    ZL_MSG_FORWARD = 7,      /* ZlForward -> FORWARDED */
    ZL_MSG_FETCH = 8,        /* ZlFetchRequest, ZlRange... -> DATA...: float32 */
    ZL_MSG_SELFTEST = 9,     /* ZlSelftestRequest -> CHECK... */
    ZL_MSG_LOOPBACK = 10,    /* any bytes -> DATA...: the same bytes */
    ZL_MSG_REVISE = 11,      /* ZlRevise, ids, runs -> tokens; it also ends the running reply */
    ZL_MSG_TIME_PASS = 12,   /* ZlTimePass -> TIMED */
    ZL_MSG_TIME_READS = 13,  /* ZlTimeReads -> TIMED */
    ZL_MSG_DESCRIPTORS = 14, /* nothing -> DATA...: the ZlDescriptors, to the head's first */

    /* Replies. */
    ZL_MSG_DONE = 64,      /* nothing; after TEXT_PROMPT, a ZlDone */
    ZL_MSG_ERROR = 65,     /* ZlError, then a sentence in UTF-8 */
    ZL_MSG_DATA = 66,      /* the next part of a long answer, cut anywhere */
    ZL_MSG_BOARD = 67,     /* ZlBoard, then a line of UTF-8 for each warning */
    ZL_MSG_BEGIN = 68,     /* ZlBegin */
    ZL_MSG_CONTENT = 69,   /* a short id, then whole UTF-8 characters */
    ZL_MSG_REASONING = 70, /* the same, inside a thought */
    ZL_MSG_LOGPROBS = 71,  /* before its token: (float32, piece) of the chosen, then of the best */
    ZL_MSG_PREFILLED = 72, /* uint32: prompt tokens in the cache so far; about once a second */
    ZL_MSG_WORD = 73,      /* uint32 token if it is taken whole, then a word of the split */
    ZL_MSG_MERGE = 74,     /* ZlMergeStep */
    ZL_MSG_FORWARDED = 75, /* ZlForwarded, then ZlCandidate... */
    ZL_MSG_CHECK = 76,     /* ZlCheck, then a sentence in UTF-8 */
    ZL_MSG_SCORED = 77,    /* as LOGPROBS, for a token of the prompt */
    ZL_MSG_PASS = 78,      /* ZlPassRecord */
    ZL_MSG_DRAFTS = 79,    /* ZlDrafts, before the DONE of a prompt that has a ZlPromptExtra */
    ZL_MSG_TIMED = 80,     /* ZlTimed */
};

enum ZlErrorCode {
    ZL_ERROR_REQUEST = 1,     /* unknown or malformed, or a value out of range */
    ZL_ERROR_LIMIT = 2,       /* value is beyond limit */
    ZL_ERROR_CONTEXT = 3,     /* value: the prompt's tokens; limit: the context */
    ZL_ERROR_IMAGE = 4,       /* value: ZlImageKind; limit: its ZlImageState */
    ZL_ERROR_NO_FABRIC = 5,   /* value: ZlFabricState */
    ZL_ERROR_ACCELERATOR = 6, /* value: the descriptor; limit: ZlStatus */
    ZL_ERROR_TIMEOUT = 7,     /* value: the descriptor; limit: milliseconds waited */
    ZL_ERROR_CANCELLED = 8,
};

typedef struct {
    uint32_t code; /* ZlErrorCode */
    uint32_t value;
    uint32_t limit;
    uint32_t reserved;
} ZlError;

enum ZlEngine {
    ZL_ENGINE_AUTO = 0, /* in a reply: no engine ran */
    ZL_ENGINE_PL = 1,
    ZL_ENGINE_CPU = 2,
};

enum ZlMode {
    ZL_MODE_MODEL = 0,
    ZL_MODE_ECHO = 1,  /* no weights: the prompt's tokens come back */
    ZL_MODE_BYTES = 2, /* no tokenizer: one token for each byte, and those come back */
};

enum ZlImageKind {
    ZL_IMAGE_PLAN = 0,
    ZL_IMAGE_TOKENIZER = 1,
    ZL_IMAGE_WEIGHTS = 2,
    ZL_IMAGE_SELFTEST = 3,
};
#define ZL_IMAGE_KINDS 4

enum ZlImageState {
    ZL_IMAGE_GOOD = 0,
    ZL_IMAGE_ABSENT = 1,
    ZL_IMAGE_OTHER_VERSION = 2,
    ZL_IMAGE_DAMAGED = 3,   /* magic, size or checksum */
    ZL_IMAGE_MALFORMED = 4, /* the checksum is right, but the contents are out of bounds */
    ZL_IMAGE_FOREIGN = 5,   /* from another bundle than the other images */
};

enum ZlFabricState {
    ZL_FABRIC_READY = 0,
    ZL_FABRIC_UNCONFIGURED = 1,
    ZL_FABRIC_OTHER_DESIGN = 2,
    ZL_FABRIC_OTHER_VERSION = 3, /* or a build that lacks what the model needs */
    ZL_FABRIC_STUCK = 4,         /* it was started and has not finished */
};

typedef struct {
    float temperature; /* 0: always the best token */
    uint32_t top_k;    /* 0: no limit */
    float top_p;
    float repetition_penalty; /* 1: none */
} ZlSampling;

#define ZL_FIRMWARE_VERSION "0.2.0" /* a test keeps it equal to the package's */

enum ZlFirmwareFeature {
    ZL_FEATURE_EXTRAS = 1,    /* ZlPromptExtra and REVISE; always set */
    ZL_FEATURE_SIMULATED = 2, /* its times are not a board's */
};

typedef struct {
    char firmware[16]; /* its version; this and the other strings are zero-padded UTF-8 */
    char machine[16];  /* "board", "linux", "qemu" or "native" */
    char board[32];    /* that the firmware was built for */
    char model[64];
    char architecture[16];

    uint8_t images[ZL_IMAGE_KINDS]; /* ZlImageState, by ZlImageKind */
    uint8_t mode;                   /* ZlMode */
    uint8_t fabric;                 /* ZlFabricState */
    uint8_t cores;
    uint8_t exception_level;
    uint32_t cpu_hz; /* 0 if unknown, as is the next */
    uint32_t fabric_hz;
    uint32_t fabric_version;
    uint32_t fabric_sources;   /* hash of the kernel sources in the fabric */
    uint32_t firmware_sources; /* and of those that this firmware was built beside */

    uint32_t source_crc; /* of the GGUF's tensors, as in the weights image */
    uint32_t weights_crc;
    uint32_t vocabulary_crc;
    uint32_t model_flags; /* ZlModelFlag */
    uint32_t context;
    uint32_t layers;
    uint32_t width;
    uint32_t hidden;
    uint32_t heads;
    uint32_t kv_heads;
    uint32_t head_size;
    uint32_t vocabulary; /* rows of the head */
    uint32_t token_count;
    uint64_t weights_bytes;
    ZlSampling defaults;
    uint32_t template_bytes;
    uint32_t features;   /* ZlFirmwareFeature */
    uint8_t kv_caches;   /* conversations that stay cached */
    uint8_t fabric_pass; /* the most positions in a pass of the accelerator */
    uint8_t fabric_banks;
    uint8_t fabric_head_lanes;
    uint32_t tokenizer_crc; /* of the whole image */
    float default_min_p;
    uint32_t default_repetition_window;
    uint16_t operations;  /* the ZlOperations that the model needs */
    uint16_t rope_values; /* as in the weights image */
    uint32_t reserved[3];
} ZlBoard;

typedef struct {
    uint32_t bos_bytes;
    uint32_t eos_bytes;
    uint32_t template_bytes;
    uint32_t reserved;
} ZlTemplate;

enum ZlTextFlag {
    ZL_TEXT_ADD_BOS = 1, /* if the model wants one, and the text doesn't begin with it */
    ZL_TEXT_EXPLAIN = 2, /* TOKENIZE only: send each WORD and MERGE */
};

/* Then `spans` ZlRange of bytes, rising and apart, in which special tokens are plain text; then
 * the UTF-8 text, to the end of the message. */
typedef struct {
    uint32_t flags; /* ZlTextFlag */
    uint32_t spans;
} ZlTextRequest;

typedef struct {
    uint32_t start;
    uint32_t end; /* just after the last */
} ZlRange;

/* A reply's text leaves out both kinds. */
enum ZlPieceFlag {
    ZL_PIECE_SPECIAL = 1,
    ZL_PIECE_STOP = 2,
};

/* A piece is this, then the token's bytes. */
typedef struct {
    uint32_t token;
    uint16_t bytes;
    uint16_t flags; /* ZlPieceFlag */
} ZlPiece;

typedef struct {
    ZlMerge merge;
    uint32_t position; /* of the left token in the word, counting the bytes that have a token */
} ZlMergeStep;

enum ZlPromptFlag {
    /* Without one of these four, the model's own default stands for that field. */
    ZL_PROMPT_TEMPERATURE = 1,
    ZL_PROMPT_TOP_K = 2,
    ZL_PROMPT_TOP_P = 4,
    ZL_PROMPT_PENALTY = 8,
    ZL_PROMPT_LOGPROBS = 16,
    ZL_PROMPT_SPLIT_THINKING = 32,
    ZL_PROMPT_COLD = 64,   /* reuse nothing that the KV cache holds */
    ZL_PROMPT_EXTRA = 256, /* a ZlPromptExtra follows the stop strings */
};
#define ZL_ALL_PROMPT_FLAGS (127 | ZL_PROMPT_EXTRA)

/* Then `stops` strings, each a byte of length and its UTF-8; then a ZlTextRequest. */
typedef struct {
    uint8_t engine;   /* ZlEngine */
    uint8_t logprobs; /* how many of the best tokens, with ZL_PROMPT_LOGPROBS */
    uint8_t stops;
    uint8_t reserved0;
    uint32_t flags; /* ZlPromptFlag */
    uint64_t seed;
    ZlSampling sampling;
    uint32_t max_tokens; /* 0: until the context is full */
    uint32_t reserved[3];
} ZlPrompt;

enum ZlExtraFlag {
    ZL_EXTRA_IDS = 1,        /* uint32 ids stand in place of the ZlTextRequest */
    ZL_EXTRA_IGNORE_EOS = 2, /* never choose a stop token */
    ZL_EXTRA_GUIDED = 4,     /* nor inside a thought, where the host doesn't check the reply */
    ZL_EXTRA_NO_REPLY = 8,   /* only run the prompt, which may then fill the context */
    ZL_EXTRA_DRAFT = 16,     /* `draft` replaces the board's own choice */
    ZL_EXTRA_PASSES = 32,    /* send a PASS after each */
    ZL_EXTRA_TEMPERATURE_LAST = 64,  /* top-p and min-p cut before the temperature acts */
    ZL_EXTRA_MIN_P = 128,            /* a min_p of 0 turns the model's off */
    ZL_EXTRA_WINDOW = 256,           /* and so does a repetition_window of 0 */
    ZL_EXTRA_ONLY_THESE_STOPS = 512, /* the model's own stop strings don't count */
};
#define ZL_ALL_EXTRA_FLAGS 1023

/* Then `biases` ZlBias. All zeros leave the model's defaults. */
typedef struct {
    uint16_t flags;      /* ZlExtraFlag */
    uint8_t draft;       /* the most guessed tokens in a pass */
    uint8_t score_best;  /* how many of the best tokens in each SCORED */
    uint32_t score_from; /* send SCORED for the prompt's tokens from this index on; 0: for none */
    float min_p;
    float presence_penalty;
    float frequency_penalty;
    uint32_t repetition_window; /* the last tokens that the repetition penalty sees; 0: all */
    uint32_t biases;
} ZlPromptExtra;

typedef struct {
    uint32_t token;
    float bias; /* added to its logit; minus infinity bans it */
} ZlBias;

/* Takes back the last reply after its first `keep` tokens, and goes on from there. Then `forced`
 * uint32 ids, which come next. Then the tokens that may follow those, as LEB128 lengths of runs of
 * ids from 0 on: allowed, forbidden, allowed and so on. The last run is left out. */
typedef struct {
    uint64_t seed;
    uint32_t keep;
    uint32_t forced;
} ZlRevise;

typedef struct {
    uint32_t position; /* of its first token */
    uint8_t positions;
    uint8_t heads;   /* of those, the last that ran the head */
    uint8_t drafted; /* of those, the last that were guesses */
    uint8_t sampled; /* tokens of the reply that it gave */
} ZlPassRecord;

typedef struct {
    uint32_t decode_passes; /* after the one that gave the first token */
    uint32_t drafted;
    uint32_t accepted;
} ZlDrafts;

typedef struct {
    uint8_t mode;   /* ZlMode */
    uint8_t engine; /* ZlEngine: the one that runs */
    uint16_t reserved;
    uint32_t prompt_tokens;
    uint32_t cached_tokens; /* of those, how many the KV cache already held */
} ZlBegin;

enum ZlFinish {
    ZL_FINISH_STOP_TOKEN = 0,
    ZL_FINISH_STOP_STRING = 1,
    ZL_FINISH_MAX_TOKENS = 2,
    ZL_FINISH_CONTEXT = 3,
    ZL_FINISH_CANCELLED = 4,
};

typedef struct {
    uint32_t finish;               /* ZlFinish */
    uint32_t completion_tokens;    /* every sampled token, the stop token too */
    uint32_t reasoning_tokens;     /* of those, the thought's, with its two marks */
    uint32_t stop_index;           /* of the stop string that ended it */
    uint64_t prefill_microseconds; /* until the first token is chosen */
    uint64_t decode_microseconds;  /* for all tokens after the first */
} ZlDone;

enum ZlForwardFlag {
    ZL_FORWARD_TRACE = 1,  /* keep every tensor that ZlOpcode lists */
    ZL_FORWARD_LOGITS = 2, /* keep the logits */
};

/* Runs one token. The KV cache must hold all earlier positions; later ones are forgotten. */
typedef struct {
    uint8_t engine; /* ZlEngine */
    uint8_t top_k;  /* 0: leave out the head */
    uint16_t flags; /* ZlForwardFlag */
    uint32_t token;
    uint32_t position;
    uint32_t reserved;
} ZlForward;

/* What was kept is one array of float32: the logits, then the trace. */
typedef struct {
    uint64_t address; /* of that array in DDR; 0 if only FETCH can read it */
    uint32_t trace_start;
    uint32_t trace_count;
    uint32_t engine; /* ZlEngine */
    float log_sum_exp;
    uint64_t microseconds;
} ZlForwarded;

/* Reads ranges of that array. With sketch = n, a range comes back as n sums: value i of the range
 * goes to sum (h >> 1) % n, negated if h is odd, where h = ((i + 1) x A) ^ its own top half, times
 * B, all modulo 2^32, shifted right by 16. */
#define ZL_SKETCH_A 0x9E3779B1
#define ZL_SKETCH_B 0x85EBCA6B

typedef struct {
    uint32_t sketch; /* 0: the values themselves */
    uint32_t reserved;
} ZlFetchRequest;

typedef struct {
    uint32_t engine; /* ZlEngine */
    uint32_t reserved;
} ZlSelftestRequest;

enum ZlVerdict {
    ZL_CHECK_PASSED = 0,
    ZL_CHECK_FAILED = 1,
    ZL_CHECK_SKIPPED = 2,
    ZL_CHECK_MEASURED = 3,
};

typedef struct {
    char name[24];
    uint32_t verdict; /* ZlVerdict */
    float value;      /* an error, or a measurement in the unit that the sentence names */
    float bound;      /* of the error; 0 if there is none */
    uint32_t reserved;
} ZlCheck;

/* Runs one pass again and again, on a KV cache of zeros. All conversations are forgotten. */
typedef struct {
    uint8_t engine;    /* ZlEngine */
    uint8_t positions; /* 0: only waits, for the idle board's power */
    uint8_t heads;     /* of those, the last that run the head */
    uint8_t reserved0;
    uint32_t position;
    uint32_t milliseconds; /* or ZL_MAX_TIMED_RUNS, if those come first; 0 gives one run */
    uint32_t reserved;
} ZlTimePass;

/* Has the engine read the weights image and drop it. In fetch i, port p reads `words` beats from
 * beat i x step + p x stride. */
typedef struct {
    uint32_t stride; /* 0: that of the weights themselves */
    uint32_t words;
    uint32_t step;
    uint32_t fetches;
    uint32_t milliseconds;
    uint32_t reserved;
} ZlTimeReads;

typedef struct {
    uint32_t runs;
    uint32_t microwatts;  /* the module's mean power; 0 without a sensor */
    uint64_t nanoseconds; /* by the firmware's clock, with its own work */
    uint64_t cycles;      /* from here on, sums of ZlSequencerRegister's counters; 0 without them */
    uint64_t working;
    uint64_t starved;
    uint64_t beats;
    uint64_t latency;
} ZlTimed;

#endif
