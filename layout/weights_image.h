/* The weights image: this header, the descriptors, float32 vectors, then the four ports' streams.
 * Offsets count 16-byte beats from the start of the image. If it is cut in two (see ZlPlan), the
 * second piece has only matrices of layers, with four streams of its own. */
#ifndef ZL_LAYOUT_WEIGHTS_IMAGE_H
#define ZL_LAYOUT_WEIGHTS_IMAGE_H

#include <stdint.h>

#include "layout/image.h"

#define ZL_WEIGHTS_MAGIC "ZQLMWGHT"
/* Versions 1 and 2 have the same layout, with zeros in the fields that came later. */
#define ZL_WEIGHTS_VERSION 3
#define ZL_MAX_ROPE_GAIN 16

enum ZlModelFlag {
    ZL_MODEL_ROPE = 1,
    /* The model rotates halves, so each head's Q and K rows were stored as 0, h/2, 1, h/2 + 1...
     * With `rope_values`, h is that, and the rows after them keep their places. */
    ZL_MODEL_ROPE_HALVES = 2,
    ZL_MODEL_GATED = 4,
    ZL_MODEL_SECOND_ROPE = 8,  /* some layers rotate by second_rope_frequencies */
    ZL_MODEL_USUAL_TOP_K = 16, /* the model names no top_k, so the exporter chose one */
};
#define ZL_ALL_MODEL_FLAGS 31

typedef struct {
    ZlImageHeader header;
    uint32_t vocabulary_crc; /* equals the tokenizer image's, or the two don't belong together */
    uint32_t flags;          /* ZlModelFlag */

    char name[64]; /* UTF-8, zero-padded */
    char architecture[16];

    uint32_t layers;
    uint32_t width;
    uint32_t hidden;
    uint32_t heads;
    uint32_t kv_heads;
    uint32_t head_size;
    uint32_t vocabulary;  /* rows of the head */
    uint32_t token_count; /* rows that are tokens; the rest is padding */
    uint32_t trained_context;

    uint32_t descriptors;      /* embed, three for each layer, then the head's pages */
    uint32_t descriptor_count; /* all of them */
    uint32_t body_count;       /* those before the head: all that a prompt token needs */
    uint32_t rope_frequencies; /* float32 radians per position for each pair; 0 without RoPE */

    /* The model's sampling defaults. Two more follow below. */
    float temperature;
    uint32_t top_k;
    float top_p;
    float repetition_penalty;

    uint32_t source_crc; /* CRC-32 of the GGUF's tensor bytes, in the order of their names */
    uint32_t second_rope_frequencies;
    float min_p;
    uint32_t repetition_window; /* 0: all tokens */
    uint32_t state_layers;      /* of `layers`, those with a state in place of a KV cache */
    uint32_t state_beats;       /* of one whole state: see ZlStates */
    float rope_gain;            /* multiplies cos and sin of each pair that turns; 0 stands for 1 */
    uint32_t rope_values;       /* the first so many of a head's values turn; 0 stands for all */
    /* Again, from 3 on: the CRC doesn't cover the first, and 3 is one bit away from 1 and 2. */
    uint32_t version;
    uint32_t reserved[10];
} ZlWeightsHeader;

#endif
