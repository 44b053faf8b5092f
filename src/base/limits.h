/* Every limit on what users bring, in one place. docs/limits.md tells users of them. */
#ifndef FV_BASE_LIMITS_H
#define FV_BASE_LIMITS_H

#include "base/error.h"

#ifndef __cplusplus /* kernels need only the fixed ones */

/* A guard against runaway input, which users move with an environment variable. */
typedef struct fv_limit {
    const char *variable, *unit;
    int64_t usual, most;
    _Atomic int64_t value; /* 0 until the variable is read, on first use */
} fv_limit;

extern fv_limit fv_limit_model_bytes; /* of a model, weights or .npy file */
extern fv_limit fv_limit_nodes;
extern fv_limit fv_limit_steps;   /* of a plan, with one for each part of a concatenation */
extern fv_limit fv_limit_nesting; /* of subgraphs, functions and prototxt blocks */
extern fv_limit fv_limit_loop_turns;
extern fv_limit fv_limit_tensor_bytes;
extern fv_limit fv_limit_arena_bytes; /* of all the tensors that one run holds at once */
extern fv_limit fv_limit_image_bytes;
extern fv_limit fv_limit_image_pixels;
extern fv_limit fv_limit_text_bytes; /* of a description, prototxt, or list of labels or colours */
extern fv_limit fv_limit_label_bytes;
extern fv_limit fv_limit_classes;      /* of a model, and lines of labels or colours */
extern fv_limit fv_limit_page_clients; /* of events or MJPEG, which keep their connection */

int64_t fv_limit_value(fv_limit *limit);

/* For tests and fuzzers. 0 has the variable read again. */
void fv_limit_set(fv_limit *limit, int64_t value);

/* FV_ERR_LIMIT if `amount` is over: "SUBJECT is past the limit of ...", and how to raise it. */
FV_PRINTF(4, 5)
fv_status fv_limit_check(fv_limit *limit, int64_t amount, fv_error *err, const char *subject, ...);

#endif

/* The rest are fixed, as arrays or index types are sized by them. */
#define FV_LIMIT_TENSOR_ELEMENTS INT32_MAX
#define FV_LIMIT_BIN_SAMPLES 4096 /* along one side of a RoiAlign bin */
#define FV_LIMIT_PRIOR_SIZES 32   /* sizes, ratios or feature maps of one anchor layer */

#define FV_LIMIT_PLANS 8 /* that an engine keeps for reuse */
#define FV_LIMIT_TUNING_BYTES ((size_t)512 << 20)
#define FV_LIMIT_CACHE_RECORDS 8192 /* in each file */
#define FV_LIMIT_CACHE_FILES 16
#define FV_LIMIT_BENCH_RUNS 10000000

#define FV_LIMIT_JPEG_SCANS 500
#define FV_LIMIT_PNG_SIDE 1000000 /* libpng's usual limit */
#define FV_LIMIT_FONT_PIXELS 4096
#define FV_LIMIT_INPUT_SIDE 16384 /* of the image that a task feeds to its network */
#define FV_LIMIT_KEYPOINTS 1024
#define FV_LIMIT_BATCH 256 /* a task splits longer lists of images */

#define FV_LIMIT_PAGE_STREAMS 256
#define FV_LIMIT_PAGE_EVENTS 1024 /* that a client may fall behind before it misses any */
#define FV_LIMIT_STREAMS 1024
#define FV_LIMIT_STREAM_BUFFERS 1024
#define FV_LIMIT_STREAM_SIDE 16384 /* that a stream's frames are scaled to */
#define FV_LIMIT_STREAM_RATE 1000
#define FV_LIMIT_WORKERS 16 /* of a pipeline, on each device */

#endif
