#include "ops/window.h"

#include "graph/size.h"
#include "ops/support.h"

/* A stride or dilation up to this stays as the model states it, however small the image. */
enum {
    USUAL_STEP = 64
};

const char *const fv_auto_pad_names[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL};

fv_status fv_window_list(const fv_ints *list, int count, int min, const char *what, fv_error *err)
{
    if (list->count != 0 && list->count != count)
        return fv_misfit(err, "%s has %d entries, not %d", what, list->count, count);
    for (int i = 0; i < list->count; i++)
        FV_TRY(fv_check_range(list->at[i], min, INT32_MAX, what, err));
    return FV_OK;
}

fv_status fv_window_read(const fv_window_attrs *attrs, const fv_shape *in, fv_window *window,
                         fv_error *err)
{
    const int spatial = in->rank - 2;
    if (spatial < 1 || spatial > FV_MAX_SPATIAL)
        return fv_fail(err, spatial < 1 ? FV_ERR_SHAPE : FV_ERR_UNSUPPORTED,
                       "the input must have rank 3 to 5, but is %s", fv_shape_text(in));
    if (attrs->kernel_shape.count != spatial)
        return fv_misfit(err, "the kernel has %d axes, which does not fit the input %s",
                         attrs->kernel_shape.count, fv_shape_text(in));
    FV_TRY(fv_window_list(&attrs->kernel_shape, spatial, 1, "kernel_shape", err));
    FV_TRY(fv_window_list(&attrs->strides, spatial, 1, "strides", err));
    FV_TRY(fv_window_list(&attrs->dilations, spatial, 1, "dilations", err));
    FV_TRY(fv_window_list(&attrs->pads, 2 * spatial, 0, "pads", err));

    const fv_window_axis trivial = {.in = 1, .out = 1, .size = 1, .stride = 1, .dilation = 1};
    const int channels = (int)in->dims[1];
    *window = (fv_window){(int)in->dims[0], channels, channels, 1, trivial, trivial, trivial};
    const bool padded = attrs->auto_pad == FV_PAD_EXPLICIT && attrs->pads.count;
    for (int i = 0; i < spatial; i++) {
        fv_window_axis *axis = fv_window_axis_at(window, spatial, i);
        *axis = (fv_window_axis){
            .in = (int)in->dims[2 + i],
            .size = (int)attrs->kernel_shape.at[i],
            .stride = attrs->strides.count ? (int)attrs->strides.at[i] : 1,
            .dilation = attrs->dilations.count ? (int)attrs->dilations.at[i] : 1,
            .pad = padded ? (int)attrs->pads.at[i] : 0,
            .pad_end = padded ? (int)attrs->pads.at[spatial + i] : 0,
        };
        FV_TRY(fv_check_range(fv_window_extent(axis), 1, INT32_MAX, "the kernel's extent", err));
    }
    return FV_OK;
}

static void pad_to_same(fv_window_axis *axis, fv_auto_pad auto_pad)
{
    const int64_t last_start = (fv_div_up(axis->in, axis->stride) - 1) * axis->stride;
    const int total = (int)fv_max(last_start + fv_window_extent(axis) - axis->in, 0);
    axis->pad = auto_pad == FV_PAD_SAME_UPPER ? total / 2 : total - total / 2;
    axis->pad_end = total - axis->pad;
}

fv_status fv_window_bound(fv_window *window, fv_shape covered, fv_error *err)
{
    covered.dims[0] = 1;
    if (fv_tensor_size_check(&covered, FV_U8, err) != FV_OK) {
        fv_error_prefix(err, "with its padding");
        return FV_ERR_LIMIT;
    }
    for (int i = 2; i < covered.rank; i++) {
        fv_window_axis *axis = fv_window_axis_at(window, covered.rank - 2, i - 2);
        const int64_t longest = fv_max(covered.dims[i], USUAL_STEP);
        axis->stride = (int)fv_min(axis->stride, longest);
        axis->dilation = (int)fv_min(axis->dilation, longest);
    }
    return FV_OK;
}

fv_status fv_window_slide(const fv_window_attrs *attrs, const fv_shape *in, bool ceil_mode,
                          fv_window *window, fv_error *err)
{
    FV_TRY(fv_window_read(attrs, in, window, err));
    fv_shape covered = *in;
    for (int i = 0; i < in->rank - 2; i++) {
        fv_window_axis *axis = fv_window_axis_at(window, in->rank - 2, i);
        if (attrs->auto_pad == FV_PAD_SAME_UPPER || attrs->auto_pad == FV_PAD_SAME_LOWER)
            pad_to_same(axis, attrs->auto_pad);

        const int64_t padded = (int64_t)axis->in + axis->pad + axis->pad_end;
        const int64_t reach = padded + (ceil_mode ? axis->stride - 1 : 0);
        FV_TRY(fv_check_range(reach, 0, INT32_MAX, "a padded size", err));
        if (reach < fv_window_extent(axis))
            return fv_misfit(err, "a window of %" PRId64 " does not fit axis %d of the input %s",
                             fv_window_extent(axis), 2 + i, fv_shape_text(in));
        axis->out = (int)((reach - fv_window_extent(axis)) / axis->stride) + 1;
        /* Rounding up never adds a window that starts past the input. */
        if (ceil_mode && (axis->out - 1) * axis->stride >= axis->in + axis->pad)
            axis->out--;
        covered.dims[2 + i] = fv_max(padded, fv_window_extent(axis));
    }
    return fv_window_bound(window, covered, err);
}

fv_shape fv_window_output(const fv_window *window, int rank)
{
    const int sizes[] = {window->z.out, window->y.out, window->x.out};
    fv_shape shape = {rank, {window->batch, window->out_channels}};
    for (int axis = 2; axis < rank; axis++)
        shape.dims[axis] = sizes[FV_MAX_SPATIAL - (rank - axis)];
    return shape;
}
