/* What every part of the API shares: statuses, the log and tensors. */
#ifndef FOVEA_CORE_H
#define FOVEA_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FV_API __attribute__((visibility("default")))

/** The library's version, such as "0.1.0". */
FV_API const char *fv_version(void);

typedef enum fv_status {
    FV_OK = 0,
    FV_ERR_ARGUMENT = 1,    /**< the call itself is wrong */
    FV_ERR_IO = 2,          /**< a file or stream cannot be read or written */
    FV_ERR_FORMAT = 3,      /**< the data is cut, corrupt or of another kind */
    FV_ERR_VERSION = 4,     /**< the data was written by a newer release */
    FV_ERR_UNSUPPORTED = 5, /**< valid, but not implemented */
    FV_ERR_SHAPE = 6,       /**< shapes or types do not add up */
    FV_ERR_LIMIT = 7,       /**< the input is past a stated limit */
    FV_ERR_MEMORY = 8,      /**< host or device memory ran out */
    FV_ERR_DEVICE = 9,      /**< the device is missing or failed */
    FV_ERR_OVERFLOW = 10,   /**< a value left the range of the chosen precision */
    FV_ERR_TIMEOUT = 11,    /**< nothing came in time; the call may be made again */
    FV_ERR_END = 12         /**< the stream has ended */
} fv_status;

/** Why a call failed. Every `err` parameter may be NULL, and is written only on failure. */
typedef struct fv_error {
    fv_status status;
    char message[2044];
} fv_error;

typedef enum fv_log_level {
    FV_LOG_WARNING = 0,
    FV_LOG_INFO = 1,     /**< what was picked or guessed for the user */
    FV_LOG_PROGRESS = 2, /**< the state of a long job; each message replaces the last */
    FV_LOG_DEBUG = 3
} fv_log_level;

typedef void fv_log_fn(void *user, fv_log_level level, const char *message);

/**
 * Sends the library's messages to `log`, which any thread may call. NULL restores the default,
 * which prints warnings to stderr. Call it before other threads use the library.
 */
FV_API void fv_set_log(fv_log_fn *log, void *user);

/** Frees text or bytes that the library handed over. NULL is allowed. */
FV_API void fv_free(void *memory);

/** Element types. The numbers are those of ONNX. */
typedef enum fv_dtype {
    FV_DTYPE_NONE = 0,
    FV_F32 = 1,
    FV_U8 = 2,
    FV_I8 = 3,
    FV_U16 = 4,
    FV_I16 = 5,
    FV_I32 = 6,
    FV_I64 = 7,
    FV_BOOL = 9,
    FV_F16 = 10,
    FV_F64 = 11,
    FV_U32 = 12,
    FV_U64 = 13
} fv_dtype;

/** Bytes an element, or 0 if `dtype` is not a type. */
FV_API size_t fv_dtype_size(fv_dtype dtype);

/** NumPy's name for the type, such as "float32". */
FV_API const char *fv_dtype_name(fv_dtype dtype);

#define FV_MAX_RANK 8

/** In a model's own description, a dimension that the caller chooses. */
#define FV_FREE_DIM (-1)

typedef struct fv_shape {
    int rank;
    int64_t dims[FV_MAX_RANK];
} fv_shape;

typedef enum fv_memory {
    FV_MEMORY_HOST = 0,
    FV_MEMORY_DEVICE = 1 /**< the engine's own device; on the CPU, the same as the host */
} fv_memory;

/** A dense row-major array. It does not own `data`. */
typedef struct fv_tensor {
    fv_dtype dtype;
    fv_memory memory;
    fv_shape shape;
    void *data;
} fv_tensor;

/** Reads a NumPy .npy file into host memory. The caller frees `out->data` with fv_free(). */
FV_API fv_status fv_tensor_load(const char *path, fv_tensor *out, fv_error *err);

/** Writes a tensor in host memory as a .npy file, which appears whole or not at all. */
FV_API fv_status fv_tensor_save(const char *path, const fv_tensor *tensor, fv_error *err);

/**
 * Copies a host tensor with its elements converted to `dtype`; reals become integers by truncation.
 * The caller frees `out->data` with fv_free().
 */
FV_API fv_status fv_tensor_convert(const fv_tensor *tensor, fv_dtype dtype, fv_tensor *out,
                                   fv_error *err);

#ifdef __cplusplus
}
#endif

#endif
