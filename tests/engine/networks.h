/* Small networks built by hand, and a rig that runs them beside the reference. */
#ifndef ENGINE_NETWORKS_H
#define ENGINE_NETWORKS_H

#include "unit/unit.h"

#include "engine/mock.h"
#include "engine/run/state.h"
#include "harness/random.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/reduce.h"

/* One test's world. cmocka makes and frees it around each RIG_TEST. */
extern struct rig {
    fv_model *model;
    fv_graph *graph;
    fv_engine *engine;
    fv_context *context;
    dice dice;
    char cache[64];       /* an empty folder, which $FOVEA_CACHE names */
    char warnings[16384]; /* all that were logged */
} rig;

int rig_set_up(void **state);
/* Also fails the test if memory of a mock device is left. */
int rig_tear_down(void **state);

#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

/* Replaces the model with an empty one. */
void new_model(void);

fv_value *input(fv_shape shape);
void output(fv_value *value);
fv_value *noise(fv_shape shape, float low, float high);
/* Pads to keep the size. The layer and its result are both called `name`. */
fv_value *conv(const char *name, fv_value *x, int in, int out, int size);
fv_value *conv_with(const char *name, fv_value *x, fv_value *weights);
fv_value *max_pool(fv_value *x);
fv_value *unary(fv_value *x, fv_unary_kind kind, float alpha, float beta);
fv_value *binary(fv_binary_kind kind, fv_value *a, fv_value *b);
fv_value *reshape(fv_value *x, fv_shape shape);
fv_value *transpose(fv_value *x, fv_ints perm);
fv_value *slice(fv_value *x, int64_t axis, int64_t start, int64_t end, int64_t step);
fv_value *concat(int64_t axis, fv_value *a, fv_value *b);

/* Makes the model that many equal convolutions in a row. */
void chain_of(int length);

#define CONV(name, ...) TACTIC(name, OPS(&fv_op_conv), __VA_ARGS__)
/* Tactics that take any view, and one that takes only aligned channels-last operands. */
#define ANY(op) TACTIC("any", OPS(&(op)), .cost = 1)
#define ALIGNED_CONV TACTIC("aligned", OPS(&fv_op_conv), .price = price_if_aligned)
double price_if_aligned(const fv_step *step);

/* Replaces the rig's engine and context. A NULL device is the real CPU. */
void start(fv_device *device, fv_engine_options options);
#define FAST ((fv_engine_options){.tuning = FV_TUNE_FAST})
#define FULL ((fv_engine_options){.tuning = FV_TUNE_FULL})
#define UNTUNED ((fv_engine_options){.tuning = FV_TUNE_OFF})
#define UNTUNED_FP16 ((fv_engine_options){.tuning = FV_TUNE_OFF, .precision = FV_PRECISION_FP16})
#define UNTUNED_INT8 ((fv_engine_options){.tuning = FV_TUNE_OFF, .precision = FV_PRECISION_INT8})

/* Replaces the model with one that is calibrated on `x`, with no layer kept in float. */
void calibrate_on(const fv_tensor *x);

/*
 * Runs a model of one input on `x`, and gives the largest error of any output, as a share of that
 * output's largest reference value. Infinite if the run fails. Any thread may call it.
 */
double error_on(fv_context *context, const fv_tensor *x);
/* The same on noise of this shape, or of the declared one for NULL. */
double error_on_noise(fv_context *context, const fv_shape *shape, dice *d);

#define assert_matches(tolerance) \
    assert_true(error_on_noise(rig.context, NULL, &rig.dice) <= (tolerance))

const fv_plan *plan(void);
/* The plan's tactics in order, such as "aligned any any". */
const char *tactics(void);
/* The same for a new engine on a mock device, with its timings counted from zero. */
const char *choice(const fv_tactic *const *rows, fv_engine_options options);
/* Does to the model what an engine file would, and clears the cache. */
void save_choices_in_model(void);
int count_steps(const fv_op_def *op);
/* The step whose last node is called `name`. */
const fv_step *step_named(const char *name);

#endif
