/* The largest shapes that the formats allow. layout/build.h has those of one accelerator build. */
#ifndef ZL_LAYOUT_MAXIMA_H
#define ZL_LAYOUT_MAXIMA_H

#define ZL_MAX_WIDTH 3072
#define ZL_MAX_HIDDEN 11008     /* the MLP's inner width */
#define ZL_MAX_QUERY_WIDTH 4096 /* heads x head size; K and V are never wider */
#define ZL_MAX_HEAD_SIZE 256
#define ZL_MAX_HEADS 64
#define ZL_MAX_KV_HEADS 32
#define ZL_MAX_GROUP 16          /* query heads on one KV head */
#define ZL_MAX_VOCABULARY 294912 /* Gemma's 262,144, and room for a fine-tune's own tokens */
#define ZL_MAX_CONTEXT 32768
#define ZL_MAX_LAYERS 256
#define ZL_MAX_TAPS 4 /* positions that a convolution sees */
#define ZL_MAX_CONV_CHANNELS 8192
#define ZL_MAX_DELTA_HEAD_SIZE 128
#define ZL_MAX_TOP_K 64
#define ZL_MAX_DESCRIPTORS 1024
#define ZL_MAX_PASS 4 /* positions that share one pass over the weights */

#endif
