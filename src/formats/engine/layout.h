/* What the reader and the writer of engine files agree on. */
#ifndef FV_FORMATS_ENGINE_LAYOUT_H
#define FV_FORMATS_ENGINE_LAYOUT_H

#include <stdint.h>

#include "fovea/engine.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers and weights are used in place");

#define FV_FILE_MAGIC "\211FOVEA\r\n"
#define FV_FILE_VERSION 1
#define FV_FILE_ALIGNMENT 64

/* Put before the source's format in a loaded model's, and not saved again. */
#define FV_FILE_FORMAT_PREFIX "Fovea engine, made from "

/* The manifest follows it, then the aligned weights, then the XXH64 of all that. */
typedef struct fv_file_header {
    char magic[8];
    uint32_t version;
    uint32_t manifest_size;
    uint64_t file_size;
} fv_file_header;

static inline uint64_t fv_file_align(uint64_t offset)
{
    return (offset + FV_FILE_ALIGNMENT - 1) / FV_FILE_ALIGNMENT * FV_FILE_ALIGNMENT;
}

static const char *const fv_file_precisions[] = {
    [FV_PRECISION_AUTO] = "auto",
    [FV_PRECISION_FP32] = "fp32",
    [FV_PRECISION_FP16] = "fp16",
    [FV_PRECISION_INT8] = "int8",
    NULL,
};

#endif
