#include "backend/blending.h"

#include "backend/stored.h"
#include "base/arith.h"

static void describe_grid_sample(const fv_node *node, fv_blending *loop)
{
    const fv_grid_sample_attrs *attrs = node->attrs;
    const int64_t *grid = loop->views[FV_BLEND_PLACES].strides;
    fv_blend_rule *rule = &loop->rule;
    rule->taps = attrs->mode == FV_RESIZE_NEAREST ? 1 : attrs->mode == FV_RESIZE_LINEAR ? 2 : 4;
    rule->place_step = (int)grid[3];
    rule->y.outside = rule->x.outside = attrs->padding_mode;
    rule->y.align_corners = rule->x.align_corners = attrs->align_corners;
    loop->views[FV_BLEND_PLACES] =
        (fv_view){loop->views[FV_BLEND_PLACES].dtype, .strides = {grid[0], 0, grid[1], grid[2]}};
}

static void describe_roi_align(const fv_node *node, fv_blending *loop)
{
    const fv_roi_align_attrs *attrs = node->attrs;
    fv_view *views = loop->views;
    fv_blend_rule *rule = &loop->rule;
    rule->y.outside = rule->x.outside = FV_OUTSIDE_BORDER;
    rule->region =
        (fv_region_rule){attrs->spatial_scale, (int)fv_clamp(attrs->sampling_ratio, 0, INT32_MAX),
                         attrs->half_pixel, attrs->take_max};
    rule->rows = (int)attrs->output_height;
    rule->columns = (int)attrs->output_width;
    rule->images = (int)node->inputs[0]->shape.dims[0];
    rule->image_step = (int)views[FV_BLEND_IN].strides[0];
    rule->place_step = (int)views[FV_BLEND_PLACES].strides[1];
    views[FV_BLEND_IN].strides[0] = 0;
    for (int track = FV_BLEND_PLACES; track <= FV_BLEND_EXTRAS; track++)
        views[track] = (fv_view){views[track].dtype, .strides = {views[track].strides[0]}};
    views[FV_BLEND_ROW].strides[2] = views[FV_BLEND_COLUMN].strides[3] = 1;
}

/* Splits axis 1 of a track into group, channel, the tap's row and its column, at these spacings. */
static void split_channels(fv_view *view, int64_t group, int64_t channel, int64_t row,
                           int64_t column)
{
    const fv_view old = *view;
    const int64_t *s = old.strides;
    *view = (fv_view){
        old.dtype, .offset = old.offset,
        .strides = {s[0], group * s[1], channel * s[1], row * s[1], column * s[1], s[2], s[3]}};
}

static void describe_deform_columns(const fv_node *node, fv_blending *loop)
{
    const fv_window w = fv_conv_window(node);
    const int64_t groups = ((const fv_deform_attrs *)node->attrs)->offset_group;
    const int64_t channels = w.in_channels / groups, across = w.x.size, taps = w.y.size * across;
    fv_view *views = loop->views;
    loop->shape = FV_SHAPE(w.batch, groups, channels, w.y.size, across, w.y.out, w.x.out);
    loop->channels = 2;
    loop->rule.place_step = (int)views[FV_BLEND_PLACES].strides[1];
    loop->rule.top = -w.y.pad;
    loop->rule.left = -w.x.pad;
    split_channels(&views[FV_BLEND_OUT], channels * taps, taps, across, 1);
    split_channels(&views[FV_BLEND_IN], channels, 1, 0, 0);
    split_channels(&views[FV_BLEND_PLACES], 2 * taps, 0, 2 * across, 2);
    split_channels(&views[FV_BLEND_EXTRAS], taps, 0, across, 1);
    views[FV_BLEND_ROW] = (fv_view){.strides = {[3] = w.y.dilation, [5] = w.y.stride}};
    views[FV_BLEND_COLUMN] = (fv_view){.strides = {[4] = w.x.dilation, [6] = w.x.stride}};
}

bool fv_blending_of(const fv_node *node, fv_blending *out)
{
    const fv_value *in = node->inputs[0];
    const int places = node->op == &fv_op_deform_columns ? FV_DEFORM_OFFSETS : 1;
    *out = (fv_blending){
        node->outputs[0]->shape,
        1,
        {node->outputs[0], in, node->inputs[places], fv_node_input(node, places + 1)}};
    for (int track = 0; track < FV_BLEND_ROW; track++) {
        if (!out->values[track])
            continue;
        if (!fv_is_addressable(out->values[track]))
            return false;
        out->views[track] = fv_stored_view(out->values[track]);
    }
    if (in->shape.rank != 4)
        return false;

    int64_t *strides = out->views[FV_BLEND_IN].strides;
    out->rule = (fv_blend_rule){{(int)in->shape.dims[2], (int)strides[2]},
                                {(int)in->shape.dims[3], (int)strides[3]},
                                .taps = 2};
    strides[2] = strides[3] = 0;
    (node->op == &fv_op_grid_sample ? describe_grid_sample
     : node->op == &fv_op_roi_align ? describe_roi_align
                                    : describe_deform_columns)(node, out);
    return true;
}
