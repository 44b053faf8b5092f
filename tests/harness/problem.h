/* A problem is a graph of one step: a node, or a chain that a fused tactic might take. */
#ifndef HARNESS_PROBLEM_H
#define HARNESS_PROBLEM_H

#include "base/levels.h"
#include "graph/graph.h"
#include "harness/random.h"
#include "ops/functions.h"

enum {
    MAX_OPERANDS = 24,
    MAX_RESULTS = 5,
};

/* What random numbers a value holds. */
typedef struct contents {
    float low, high;
    const float *extremes; /* optional; one element in 16 is one of these */
    int extreme_count;
} contents;

#define UNIT_RANGE ((contents){-1, 1})
#define ALL_LEVELS ((contents){0, 255.9f})

typedef struct problem {
    dice *dice;
    double budget;   /* about how many multiply-adds the reference may take */
    bool is_half;    /* all data fits float16, so any operand may be stored as that */
    bool has_levels; /* activations are uint8, and no arithmetic is float16 */
    fv_graph *graph;

    /* A generator may change these. A result may be off by tolerance (|reference| + floor). */
    double tolerance, floor;
    bool is_channels_last; /* the layout that a plan would start from */
    /* In the last node's attributes, if it rounds to levels. The reference is then not rounded. */
    fv_levels *rounding;
    /* Optional. Fills `leeway`, which is what each element may be off by besides. */
    fv_status (*find_leeway)(struct problem *p, fv_error *err);

    struct {
        fv_value *value;
        contents contents;
    } operands[MAX_OPERANDS];
    int operand_count;
    char text[512];

    /* Made by problem_solve(), which few problems get as far as. */
    fv_value inputs[MAX_OPERANDS], references[MAX_RESULTS], leeway;
    bool is_solved;
} problem;

/* A kind of problem. Each file of families/ offers a list that ends with a zeroed row. */
typedef struct family {
    const char *name;
    void (*generate)(problem *p);
    bool has_levels;
} family;

fv_value *problem_input(problem *p, fv_dtype dtype, fv_shape shape, contents with);
fv_value *problem_constant(problem *p, fv_shape shape, contents with);
fv_value *problem_typed_constant(problem *p, fv_dtype dtype, fv_shape shape, contents with);

/* A float32 input, or one time in `odds` a constant. */
fv_value *problem_operand(problem *p, int odds, fv_shape shape, contents with);

/* Adds to the description. Operands' shapes and layouts are printed anyway. */
FV_PRINTF(2, 3) void problem_note(problem *p, const char *format, ...);

/* A count of channels up to about `most`: odd, or a multiple of 8, 32 or 64. */
int draw_channels(dice *d, int most);

/* Images of at least `least` pixels a side, as large as the budget allows at `pixel_cost`. */
fv_shape draw_images(problem *p, int channels, int least, double pixel_cost);

/* Any rank from 1 to 5, with up to about `most` elements. */
fv_shape draw_shape(dice *d, double most);

fv_unary draw_unary(dice *d, fv_unary_kind kind);

/* Levels that span about `width`, with any zero. */
fv_levels draw_levels(dice *d, float width);

/* Fills the operands and runs the references, once. */
fv_status problem_solve(problem *p, fv_error *err);
void problem_release(problem *p);

#endif
