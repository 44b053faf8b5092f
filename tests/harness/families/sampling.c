/* Resizing, and sampling at computed places. */
#include <math.h>

#include "harness/problem.h"
#include "ops/sample.h"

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

/* In float32 a place is off by about 1e-7 of the image's side, so images stay small. */
static fv_value *add_images(problem *p, int batch, int channels)
{
    p->is_channels_last = !one_in(p->dice, 4);
    const int height = between(p->dice, 1, 16);
    return problem_input(p, FV_F32, FV_SHAPE(batch, channels, height, between(p->dice, 1, 16)),
                         UNIT_RANGE);
}

static void grid_sample(problem *p)
{
    static const float extremes[] = {-1, 1, 0, 0.5f, 3, -3, NAN};
    dice *d = p->dice;
    fv_grid_sample_attrs attrs = {
        ONE_OF(d, FV_RESIZE_NEAREST, FV_RESIZE_LINEAR, FV_RESIZE_LINEAR, FV_RESIZE_CUBIC)};
    attrs.padding_mode = between(d, FV_OUTSIDE_ZEROS, FV_OUTSIDE_REFLECTION);
    attrs.align_corners = one_in(d, 2);
    const int channels = one_in(d, 5) ? 1 : draw_channels(d, 64);
    const fv_shape out = draw_images(p, channels, 1, 100.0 * channels);
    const contents places = {-1.3f, 1.3f, extremes,
                             (int)FV_COUNT(extremes) -
                                 (attrs.padding_mode == FV_OUTSIDE_REFLECTION)};
    fv_value *x = add_images(p, (int)out.dims[0], channels);
    FV_EMIT(p->graph, &fv_op_grid_sample, &attrs, x,
            problem_operand(p, 4, FV_SHAPE(out.dims[0], out.dims[2], out.dims[3], 2), places));
    problem_note(p, " mode %d outside %d corners %d", attrs.mode, attrs.padding_mode,
                 attrs.align_corners);
}

static void roi_align(problem *p)
{
    dice *d = p->dice;
    fv_roi_align_attrs attrs = {ONE_OF(d, 1, 2, 4, 7)};
    attrs.output_width = ONE_OF(d, 1, 3, 7);
    attrs.sampling_ratio = ONE_OF(d, 0, 0, 1, 2, 2, 5);
    attrs.spatial_scale = (float)ONE_OF(d, 1, 2, 4) / 4;
    attrs.take_max = one_in(d, 4);
    attrs.half_pixel = one_in(d, 2);
    const int batch = between(d, 1, 3), channels = draw_channels(d, 64);
    const int regions = between(d, 1, 1 + (int)(p->budget / 6000 / channels));
    fv_value *x = add_images(p, batch, channels);
    /* A sample's weight jumps a pixel outside the image, where the coarse float16 often lands. */
    const float side = (float)fv_min(x->shape.dims[2], x->shape.dims[3]);
    const contents corners =
        p->is_half ? (contents){0, (side - 1) / attrs.spatial_scale} : (contents){-4, 24};
    fv_value *boxes = problem_input(p, FV_F32, FV_SHAPE(regions, 4), corners);
    FV_EMIT(p->graph, &fv_op_roi_align, &attrs, x, boxes,
            problem_input(p, FV_I64, FV_SHAPE(regions), (contents){0, (float)batch - 0.1f}));
    problem_note(p, " ratio %d scale %g max %d half %d", (int)attrs.sampling_ratio,
                 attrs.spatial_scale, attrs.take_max, attrs.half_pixel);
}

static void deform_columns(problem *p)
{
    dice *d = p->dice;
    const int rows = ONE_OF(d, 1, 3, 3), columns = ONE_OF(d, 2, 3), stride = ONE_OF(d, 1, 1, 2);
    const int dilation = ONE_OF(d, 1, 1, 2), groups = ONE_OF(d, 1, 1, 2, 3);
    const fv_deform_attrs attrs = {
        {{FV_INTS(rows, columns), FV_INTS(stride, 1), FV_INTS(1, dilation), FV_INTS(1, 2, 1, 2)},
         .group = 1},
        groups};
    fv_value *x = add_images(p, ONE_OF(d, 1, 1, 2), groups * ONE_OF(d, 1, 3, 8, 12, 16));
    const int64_t *in = x->shape.dims, taps = (int64_t)groups * rows * columns;
    const int64_t height = (in[2] + 2 - rows) / stride + 1,
                  width = in[3] + 4 - (int64_t)(columns - 1) * dilation;
    fv_value *weights = problem_constant(p, FV_SHAPE(1, in[1], rows, columns), UNIT_RANGE);
    fv_value *offsets =
        problem_input(p, FV_F32, FV_SHAPE(in[0], 2 * taps, height, width), (contents){-3, 3});
    FV_EMIT(p->graph, &fv_op_deform_columns, &attrs, x, weights, offsets,
            one_in(d, 2)
                ? NULL
                : problem_input(p, FV_F32, FV_SHAPE(in[0], taps, height, width), UNIT_RANGE));
    problem_note(p, " %dx%d stride %d dilation %d groups %d", rows, columns, stride, dilation,
                 groups);
}

const family sampling_families[] = {{"resize", resize},
                                    {"grid_sample", grid_sample},
                                    {"roi_align", roi_align},
                                    {"deform_columns", deform_columns},
                                    {0}};
