/*
 * A tactic is one way to run a step of a plan. It sees nodes whose values have views, and says
 * for itself which shapes, strides and stored types it takes. The planner tries layouts and
 * fusions by asking for costs, so a tactic that takes more makes copies and launches vanish.
 */
#ifndef FV_BACKEND_TACTIC_H
#define FV_BACKEND_TACTIC_H

#include <math.h>

#include "graph/graph.h"

typedef struct fv_device fv_device;
typedef struct fv_stream fv_stream;
typedef struct fv_step fv_step;
typedef struct fv_weights fv_weights;

/* The cost of a step that a tactic cannot run. */
#define FV_UNFIT INFINITY

#define FV_MAX_FUSED 4

typedef struct fv_tactic {
    const char *name; /* tuning records keep it, so it never changes its meaning */

    /* The operators of the chain that it runs, in order. Most tactics have one. */
    const fv_op_def *ops[FV_MAX_FUSED];

    const void *params; /* its own, for functions that serve several rows */
    int variants;       /* settings to choose among, such as splits; 0 stands for 1 */

    /*
     * It reads what it needs of constant inputs in `prepare`. If false, every constant input is
     * put on the device as it is, for fv_step_address().
     */
    bool packs_constants;

    /*
     * Estimated seconds, launch included, or FV_UNFIT. Called often, so keep it cheap. It may
     * depend on a view's offset only through its alignment, and on a constant's contents only if
     * they are parameters, such as a Resize's scales.
     */
    double (*cost)(const fv_step *step);

    /* Optional. Packs weights, and sets the step's `state` and `workspace_size`. */
    fv_status (*prepare)(fv_step *step, fv_error *err);

    /*
     * Does the work, or hands it to the stream. It allocates nothing, leaves `step` alone, and
     * writes only the outputs' own elements and its workspace. It may read a pixel's padding, up
     * to the device's pitch alignment, but results never depend on it. Outputs are never empty,
     * and never overlap inputs.
     */
    fv_status (*run)(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err);
} fv_tactic;

/*
 * One node, or a chain in which each node's only output is input 0 of the next and of nothing
 * else. The values inside a chain have shapes but no storage.
 */
struct fv_step {
    const fv_node *nodes[FV_MAX_FUSED];
    int node_count;
    fv_device *device;
    fv_dtype arithmetic; /* FV_F16 lets products have float16 operands; sums stay float32 */
    const fv_tactic *tactic;
    int variant;

    /* Set while preparing. */
    void *state; /* from `arena` */
    size_t workspace_size;
    fv_arena arena;
    fv_weights *weights;
    struct fv_weights_claim *claims;

    /* Set by the memory planner. */
    size_t workspace_offset;     /* in bytes, in buffer 0 */
    const fv_step *const *after; /* the steps that must finish first */
    int after_count;
};

static inline const fv_node *fv_step_last(const fv_step *step)
{
    return step->nodes[step->node_count - 1];
}

/* The cost under the step's `tactic` and `variant`; FV_UNFIT if the operators differ. */
double fv_step_cost(const fv_step *step);

/* Prepares the step's `tactic`, keeping device data in `weights`. Cleans up on failure. */
fv_status fv_step_prepare(fv_step *step, fv_weights *weights, fv_error *err);

/* Undoes fv_step_prepare(). Harmless on a step that is not prepared. */
void fv_step_release(fv_step *step);

/* Fills `packed`, which is zeroed host memory. */
typedef void fv_pack_fn(const fv_node *node, const void *how, void *packed);

/*
 * For `prepare`: the device address of `size` read-only bytes made by `pack`. Steps that ask
 * for the same `format` of the same node share one copy, so the name must tell apart every
 * `how`. That is what makes trying many tactics cheap.
 */
fv_status fv_step_pack(fv_step *step, const fv_node *node, const char *format, size_t size,
                       fv_pack_fn *pack, const void *how, const void **out, fv_error *err);

/* For `prepare`, with `packs_constants`: puts one input on the device after all, if it is one. */
fv_status fv_step_upload(fv_step *step, const fv_value *constant, fv_error *err);

/* For `run`: the device address of a value's first element. NULL for a NULL value. */
void *fv_step_address(const fv_step *step, void *const *buffers, const fv_value *value);

static inline void *fv_step_workspace(const fv_step *step, void *const *buffers)
{
    return (char *)buffers[0] + step->workspace_offset;
}

/* The least work that a step must do, for cost models and floors. */
double fv_step_flops(const fv_step *step);
double fv_step_bytes(const fv_step *step);

#endif
