/* Resizing. */
#include "harness/problem.h"
#include "ops/resize.h"

static void resize(problem *p)
{
    dice *d = p->dice;
    fv_resize_attrs attrs = {.cubic_coeff_a = -0.75f};
    attrs.mode = ONE_OF(d, FV_RESIZE_NEAREST, FV_RESIZE_NEAREST, FV_RESIZE_LINEAR, FV_RESIZE_LINEAR,
                        FV_RESIZE_LINEAR, FV_RESIZE_CUBIC);
    attrs.coordinate_transformation_mode = between(d, 0, FV_ASYMMETRIC);
    attrs.nearest_mode = between(d, 0, FV_NEAREST_LEGACY);
    attrs.antialias = attrs.mode != FV_RESIZE_NEAREST && one_in(d, 10);

    /* 0 stands for any ratio, shrinking included. */
    const int factor = ONE_OF(d, 0, 0, 0, 2, 2, 4, 8, 32),
              channels = draw_channels(d, factor > 4 ? 21 : 64);
    const int growth = factor ? factor * factor : 4;
    fv_shape in = draw_images(p, factor > 4 ? (int)fv_min(channels, 21) : channels, 1,
                              50.0 * channels * growth);
    fv_shape out = in;
    for (int axis = 2; axis < 4; axis++)
        out.dims[axis] = factor ? factor * in.dims[axis] : between(d, 1, 3 * in.dims[axis]);

    p->is_channels_last = !one_in(d, 4);
    if (!p->is_channels_last && one_in(d, 2)) {
        /* TensorFlow's order of axes. */
        in = FV_SHAPE(in.dims[0], in.dims[2], in.dims[3], in.dims[1]);
        out = FV_SHAPE(out.dims[0], out.dims[2], out.dims[3], out.dims[1]);
    }
    p->tolerance = attrs.mode == FV_RESIZE_NEAREST ? 0 : p->tolerance;
    FV_EMIT(p->graph, &fv_op_resize, &attrs, problem_input(p, FV_F32, in, UNIT_RANGE), NULL, NULL,
            fv_graph_ints(p->graph, out.dims, out.rank));
    problem_note(p, " mode %d coordinates %d rounding %d antialias %d", attrs.mode,
                 attrs.coordinate_transformation_mode, attrs.nearest_mode, attrs.antialias);
}

const family sampling_families[] = {{"resize", resize}, {0}};
