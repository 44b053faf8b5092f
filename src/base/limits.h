/* Every limit on what users bring, in one place. */
#ifndef FV_BASE_LIMITS_H
#define FV_BASE_LIMITS_H

#include <stdint.h>

#define FV_LIMIT_MODEL_BYTES ((int64_t)8 << 30)
#define FV_LIMIT_NODES 200000
#define FV_LIMIT_NESTING 32 /* of subgraphs and functions */
#define FV_LIMIT_LOOP_TURNS 1000000
#define FV_LIMIT_BIN_SAMPLES 4096 /* along one side of a RoiAlign bin */
#define FV_LIMIT_IMAGE_BYTES ((int64_t)1 << 30)
#define FV_LIMIT_IMAGE_PIXELS 250000000
#define FV_LIMIT_JPEG_SCANS 500
#define FV_LIMIT_FONT_PIXELS 4096
#define FV_LIMIT_INPUT_SIDE 16384 /* of the image that a task feeds to its network */
#define FV_LIMIT_KEYPOINTS 1024
#define FV_LIMIT_BATCH 256                      /* a task splits longer lists of images */
#define FV_LIMIT_TEXT_BYTES ((int64_t)64 << 20) /* descriptions, labels and colours */
#define FV_LIMIT_PROTOTXT_DEPTH 32
#define FV_LIMIT_PRIOR_SIZES 32 /* sizes, ratios or feature maps of one anchor layer */
#define FV_LIMIT_TENSOR_ELEMENTS INT32_MAX
#define FV_LIMIT_STEPS 20000
#define FV_LIMIT_PLANS 8 /* that an engine keeps for reuse */
#define FV_LIMIT_TUNING_BYTES ((size_t)512 << 20)
#define FV_LIMIT_CACHE_RECORDS 8192 /* in each file */
#define FV_LIMIT_CACHE_FILES 16
#define FV_LIMIT_PAGE_STREAMS 256
#define FV_LIMIT_PAGE_CONNECTIONS 128 /* half of them from one address */
#define FV_LIMIT_PAGE_FEEDS 32        /* clients of events or MJPEG, which keep their connection */
#define FV_LIMIT_PAGE_EVENTS 1024     /* that a client may fall behind before it misses any */
#define FV_LIMIT_STREAMS 1024
#define FV_LIMIT_STREAM_BUFFERS 1024
#define FV_LIMIT_STREAM_SIDE 16384 /* that a stream's frames are scaled to */
#define FV_LIMIT_STREAM_RATE 1000
#define FV_LIMIT_WORKERS 16 /* of a pipeline, on each device */
#define FV_LIMIT_BENCH_RUNS 10000000

#endif
