/*
 * Work that takes several kernels, with scratch memory between them. The same code first runs
 * without a stream, to learn how much scratch it needs. The first failure sticks.
 */
#ifndef FV_CUDA_SERIES_H
#define FV_CUDA_SERIES_H

#include "base/arith.h"
#include "cuda/launch.h"

typedef struct fv_series {
    const fv_device *device;
    fv_stream *stream; /* NULL to measure */
    char *scratch;     /* 16-byte aligned */
    fv_error *err;
    const fv_step *step; /* NULL for a frame kernel */
    void *const *buffers;

    fv_status status;
    size_t scratch_size;
    int launches;
} fv_series;

/* Uninitialised room for `count` elements of `size` bytes. */
static inline void *fv_series_take(fv_series *series, int64_t count, size_t size)
{
    void *start = series->stream ? series->scratch + series->scratch_size : NULL;
    series->scratch_size += (size_t)fv_round_up(count * (int64_t)size, 16);
    return start;
}

static inline void fv_series_run(fv_series *series, const fv_cuda_launch *launch)
{
    series->launches++;
    if (series->stream && series->status == FV_OK)
        series->status = fv_cuda_run(series->stream, launch, series->err);
}

/* An operand of the step, with strides for its first four axes. `value` may be NULL. */
fv_strided fv_series_strided(const fv_series *series, const fv_value *value);

/* A tactic that is a series has one of these as its `params`, and FV_SERIES_TACTIC in its row. */
typedef struct fv_series_tactic {
    void (*launch)(fv_series *series);
} fv_series_tactic;

#define FV_SERIES_TACTIC .prepare = fv_series_prepare, .run = fv_series_launch

fv_status fv_series_prepare(fv_step *step, fv_error *err);
fv_status fv_series_launch(const fv_step *step, fv_stream *stream, void *const *buffers,
                           fv_error *err);

/* For its `cost`, given the instructions of all its threads. */
double fv_series_seconds(const fv_step *step, double instructions);

#endif
