/*
 * What the rules that move elementwise work into a Conv share. Views may lie between the two, as
 * in channels-last models and after lowering. They stay, and then show the finished result.
 */
#ifndef FV_PASSES_EPILOGUE_H
#define FV_PASSES_EPILOGUE_H

#include "ops/conv.h"
#include "passes/rule.h"

enum {
    FV_MOST_TRAIL_VIEWS = 6
};

/* A float32 Conv and the Reshapes, Transposes and Slices after it. Each has one reader. */
typedef struct fv_trail {
    fv_node *conv;
    fv_conv_attrs *attrs;
    fv_node *views[FV_MOST_TRAIL_VIEWS]; /* the last one first */
    int view_count;
    fv_value *end;
} fv_trail;

/* Whether input `index` of `node` ends such a trail, and has the shape of the node's output. */
bool fv_find_trail(const fv_node *node, int index, fv_trail *trail);

/*
 * For a constant that broadcasts to the trail's end: a new vector of what each of the Conv's
 * channels meets. NULL if the elements of one channel meet different ones.
 */
fv_value *fv_trail_per_channel(fv_graph *graph, const fv_trail *trail, const fv_value *operand);

/* Removes `node`, whose work the Conv now does. Returns true, for a rule to pass on. */
bool fv_trail_absorb(fv_graph *graph, const fv_trail *trail, fv_node *node);

#endif
