/* The insides of an engine: a model, a device, and the plans made so far. */
#ifndef FV_ENGINE_ENGINE_H
#define FV_ENGINE_ENGINE_H

#include <pthread.h>

#include "base/limits.h"
#include "engine/context.h"
#include "engine/names.h"
#include "engine/plan/plan.h"
#include "fovea/private/outputs.h"

typedef struct fv_kept_plan {
    fv_plan *plan;
    fv_rewrite_fn *rewrite;
} fv_kept_plan;

/* What an engine shares with those derived from it. */
typedef struct fv_builder {
    fv_model *model;
    fv_device *device;
    fv_precision asked_precision, precision;
    fv_dtype arithmetic; /* of the products that are not integer ones */
    fv_tuning tuning;
    bool is_surveying; /* no steps are fused, so that every tensor can be seen; nothing is said */

    /* For INT8. With no ranges, the model is quantised, or each plan takes them from noise. */
    fv_ranges ranges;
    const fv_layer_list *float_layers;
    bool is_uncalibrated;
    bool may_prefer_float; /* a plan is in INT8 only if that promises a gain */

    _Atomic bool has_been_audited; /* some plan of it has, for FP16's overflow */
    _Atomic int references;

    /* Held while a plan is made, so that each is made once and the tuner times in peace. */
    pthread_mutex_t lock;
    fv_kept_plan plans[FV_LIMIT_PLANS]; /* the latest used first */
    const fv_layer_list *fp32_layers;   /* the caller's, and those found to overflow */
    int64_t plans_made;
    fv_names announced; /* the layers last said to run on the host */
    bool has_announced_misfits;
    fv_records records;
    fv_arena memory;
} fv_builder;

struct fv_engine {
    fv_builder *builder;
    fv_rewrite_fn *rewrite; /* may be NULL */
    _Atomic int references;
    fv_snapshot *_Atomic spare_snapshot; /* the last one destroyed, for the next to reuse */
};

/* Frees a snapshot of `engine` for good. NULL is allowed. */
void fv_snapshot_free(fv_engine *engine, fv_snapshot *snapshot);

/* fv_engine_create() on an open device, which it takes over even on failure. */
fv_status fv_engine_create_on(fv_device *device, const fv_model *model,
                              const fv_engine_options *options, fv_engine **out, fv_error *err);

fv_engine *fv_engine_retain(fv_engine *engine);

/* Sets the fields of a new builder that say how it computes. */
fv_status fv_builder_choose_precision(fv_builder *builder, const fv_engine_options *options,
                                      fv_error *err);

/* For a caller that holds the lock, or the only reference. */
void fv_builder_forget_plans(fv_builder *builder);

/* The plan for these input shapes, made on `stream` if need be. The caller releases it. */
fv_status fv_engine_plan(fv_engine *engine, fv_stream *stream, const fv_shape *shapes,
                         fv_plan **out, fv_error *err);

/* An untuned plan in FP32 throughout, which the engine does not keep. */
fv_status fv_engine_plan_in_fp32(fv_engine *engine, fv_stream *stream, const fv_shape *shapes,
                                 fv_plan **out, fv_error *err);

/* Keeps `layers` in FP32 in every plan that the engine hands out from now on. */
fv_status fv_engine_keep_in_fp32(fv_engine *engine, const fv_layer_list *layers, fv_error *err);

/*
 * What an engine file must hold to give this engine's bits again: the precision as asked, the
 * layers kept in FP32, and the choices behind every plan so far. It lasts as long as both `arena`
 * and the engine.
 */
fv_status fv_engine_choices(fv_engine *engine, fv_arena *arena, fv_choices *out, fv_error *err);

#endif
