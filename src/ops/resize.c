/*
 * Sizes and coordinates are worked out in float32, as the frameworks that train and export models
 * do. More precision would send the nearest mode to another pixel at ties.
 */
#include "ops/resize.h"

#include "ops/loops.h"

static const fv_value *given(const fv_node *node, int index)
{
    const fv_value *value = fv_node_input(node, index);
    return value && fv_count(value) > 0 ? value : NULL;
}

static fv_status scale_by_factors(const fv_value *scales, const fv_ints *listed,
                                  fv_resize_axis *axes, fv_error *err)
{
    for (int i = 0; i < listed->count; i++) {
        fv_resize_axis *axis = &axes[listed->at[i]];
        axis->scale = fv_get(scales, i);
        const float size = floorf((float)axis->scale * (float)axis->in);
        if (!(axis->scale > 0 && size < 0x1p31f))
            return fv_misfit(err, "cannot scale a size of %d by %g", axis->in, axis->scale);
        axis->out = (int)size;
    }
    return FV_OK;
}

static fv_status scale_to_sizes(const fv_value *sizes, fv_aspect_policy policy,
                                const fv_ints *listed, fv_resize_axis *axes, fv_error *err)
{
    double smallest = INFINITY, largest = 0;
    for (int i = 0; i < listed->count; i++) {
        fv_resize_axis *axis = &axes[listed->at[i]];
        const int64_t size = fv_get_int(sizes, i);
        FV_TRY(fv_check_range(size, 0, axis->in ? INT32_MAX : 0, "a new size", err));
        axis->out = (int)size;
        axis->scale = axis->in ? (float)axis->out / (float)axis->in : 1;
        smallest = fmin(smallest, axis->scale);
        largest = fmax(largest, axis->scale);
    }
    for (int i = 0; policy != FV_ASPECT_STRETCH && i < listed->count; i++) {
        fv_resize_axis *axis = &axes[listed->at[i]];
        axis->scale = policy == FV_ASPECT_NOT_LARGER ? smallest : largest;
        axis->out = (int)fmin(roundf((float)axis->scale * (float)axis->in), INT32_MAX);
    }
    return FV_OK;
}

/* How much wider than usual the filter is. */
static double filter_stretch(const fv_resize_axis *axis)
{
    return axis->attrs->antialias && axis->scale < 1 && axis->out > 0 ? 1 / axis->scale : 1;
}

static void count_taps(fv_resize_axis *axis)
{
    const fv_resize_mode mode = axis->attrs->mode;
    const double radius = (mode == FV_RESIZE_CUBIC ? 2 : 1) * filter_stretch(axis);
    axis->is_identity =
        axis->in == axis->out && axis->scale == 1 && axis->roi_start == 0 && axis->roi_end == 1;
    axis->taps = axis->is_identity || mode == FV_RESIZE_NEAREST
                     ? 1
                     : 2 * (int)fmin(ceil(radius), INT32_MAX / 4.0);
}

static fv_status resolve(const fv_node *node, fv_resize_axis *axes, fv_error *err)
{
    const fv_resize_attrs *attrs = node->attrs;
    const fv_shape *in = &node->inputs[FV_RESIZE_INPUT]->shape;
    for (int i = 0; i < in->rank; i++)
        axes[i] =
            (fv_resize_axis){attrs, (int)in->dims[i], (int)in->dims[i], .scale = 1, .roi_end = 1};

    fv_ints listed = attrs->axes.count ? attrs->axes : fv_all_axes(in->rank);
    uint32_t mask;
    FV_TRY(fv_resolve_axes(&listed, in->rank, &mask, err));
    const fv_value *scales = given(node, FV_RESIZE_SCALES), *sizes = given(node, FV_RESIZE_SIZES);
    if (!scales == !sizes)
        return fv_misfit(err, "exactly one of the scales and the sizes must be given");
    FV_TRY(fv_check_shape(scales, FV_SHAPE(listed.count), "the list of scales", err));
    FV_TRY(fv_check_shape(sizes, FV_SHAPE(listed.count), "the list of sizes", err));
    FV_TRY(scales ? scale_by_factors(scales, &listed, axes, err)
                  : scale_to_sizes(sizes, attrs->keep_aspect_ratio_policy, &listed, axes, err));

    const fv_value *roi = given(node, FV_RESIZE_ROI);
    if (roi && attrs->coordinate_transformation_mode == FV_TF_CROP_AND_RESIZE) {
        FV_TRY(fv_check_shape(roi, FV_SHAPE(2 * (int64_t)listed.count), "the region", err));
        for (int i = 0; i < listed.count; i++) {
            axes[listed.at[i]].roi_start = fv_get(roi, i);
            axes[listed.at[i]].roi_end = fv_get(roi, listed.count + i);
        }
    }
    for (int i = 0; i < in->rank; i++)
        count_taps(&axes[i]);
    return FV_OK;
}

fv_resize_axis fv_resize_axis_of(const fv_node *resize, int axis)
{
    fv_resize_axis axes[FV_MAX_RANK] = {{0}};
    resolve(resize, axes, NULL);
    return axes[axis];
}

/* Where in the input output `index` lies. */
static float locate(const fv_resize_axis *axis, int index)
{
    const float x = (float)index, in = (float)axis->in, out = (float)axis->out;
    const float scale = (float)axis->scale, centred = (x + 0.5f) / scale - 0.5f;
    const float start = (float)axis->roi_start, end = (float)axis->roi_end;
    switch (axis->attrs->coordinate_transformation_mode) {
    case FV_HALF_PIXEL_SYMMETRIC:
        return in / 2 * (1 - out / (scale * in)) + centred;
    case FV_PYTORCH_HALF_PIXEL:
        return out > 1 ? centred : 0;
    case FV_ALIGN_CORNERS:
        return out > 1 ? x * (in - 1) / (out - 1) : 0;
    case FV_ASYMMETRIC:
        return x / scale;
    case FV_TF_HALF_PIXEL_FOR_NN:
        return (x + 0.5f) / scale;
    case FV_TF_CROP_AND_RESIZE:
        return out > 1 ? start * (in - 1) + x * (end - start) * (in - 1) / (out - 1)
                       : (start + end) / 2 * (in - 1);
    default:
        return centred;
    }
}

static double nearest(const fv_resize_axis *axis, double x)
{
    /* A tie that rounding has moved a little is still a tie. */
    const double half = 0.5 + 1e-6;
    switch (axis->attrs->nearest_mode) {
    case FV_NEAREST_ROUND_PREFER_CEIL:
        return floor(x + half);
    case FV_NEAREST_FLOOR:
        return floor(x);
    case FV_NEAREST_CEIL:
        return ceil(x);
    case FV_NEAREST_LEGACY:
        return axis->scale < 1 ? ceil(x) : floor(x);
    default:
        return ceil(x - half);
    }
}

double fv_cubic_weight(double distance, double a)
{
    const double d = fabs(distance);
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

static double filter(const fv_resize_axis *axis, int64_t source, double x)
{
    const fv_resize_attrs *attrs = axis->attrs;
    if (attrs->exclude_outside && (source < 0 || source >= axis->in))
        return 0;
    const double distance = ((double)source - x) / filter_stretch(axis);
    return attrs->mode == FV_RESIZE_CUBIC ? fv_cubic_weight(distance, attrs->cubic_coeff_a)
                                          : fmax(1 - fabs(distance), 0);
}

bool fv_resize_taps(const fv_resize_axis *axis, int index, int32_t *sources, float *weights)
{
    const double x = axis->is_identity ? index : (double)locate(axis, index);
    const bool inside = axis->attrs->coordinate_transformation_mode != FV_TF_CROP_AND_RESIZE ||
                        (x >= 0 && x <= axis->in - 1);
    if (!inside) {
        memset(sources, 0, (size_t)axis->taps * sizeof *sources);
        memset(weights, 0, (size_t)axis->taps * sizeof *weights);
        return false;
    }
    if (axis->taps == 1) {
        sources[0] = (int32_t)fv_clamp((int64_t)nearest(axis, x), 0, axis->in - 1);
        weights[0] = 1;
        return true;
    }
    const int64_t first = (int64_t)floor(x) + 1 - axis->taps / 2;
    double total = 0;
    for (int tap = 0; tap < axis->taps; tap++)
        total += filter(axis, first + tap, x);
    for (int tap = 0; tap < axis->taps; tap++) {
        sources[tap] = (int32_t)fv_clamp(first + tap, 0, axis->in - 1);
        weights[tap] = (float)(filter(axis, first + tap, x) / total);
    }
    return true;
}

static fv_status resize_shape(const fv_node *node, fv_error *err)
{
    const fv_value *x = node->inputs[FV_RESIZE_INPUT];
    fv_resize_axis axes[FV_MAX_RANK];
    FV_TRY(resolve(node, axes, err));
    fv_shape out = x->shape;
    for (int i = 0; i < out.rank; i++)
        out.dims[i] = axes[i].out;
    return fv_yield(node, x->dtype, out);
}

/* `in` is laid out as `split`. The caller frees the result, which is NULL when out of memory. */
static double *resample(const fv_resize_axis *axis, fv_axis_split split, const double *in)
{
    int32_t *sources = calloc((size_t)axis->taps, sizeof *sources);
    float *weights = calloc((size_t)axis->taps, sizeof *weights);
    double *out = sources && weights ? fv_new_reals(split.outer * axis->out * split.inner) : NULL;
    for (int index = 0; out && index < axis->out; index++) {
        const bool inside = fv_resize_taps(axis, index, sources, weights);
        for (int64_t outer = 0; outer < split.outer; outer++) {
            for (int64_t inner = 0; inner < split.inner; inner++) {
                double sum = inside ? 0 : axis->attrs->extrapolation_value;
                for (int tap = 0; tap < axis->taps; tap++)
                    if (weights[tap] != 0)
                        sum += weights[tap] *
                               in[(outer * axis->in + sources[tap]) * split.inner + inner];
                out[(outer * axis->out + index) * split.inner + inner] = sum;
            }
        }
    }
    free(sources);
    free(weights);
    return out;
}

static fv_status resize_reference(const fv_node *node, fv_error *err)
{
    fv_shape shape = node->inputs[FV_RESIZE_INPUT]->shape;
    fv_rows all;
    FV_TRY(fv_rows_read(node->inputs[FV_RESIZE_INPUT], 0, &all, err));
    double *data = all.data;
    /* Axes that shrink go first, so that no stage is larger than both the input and the output. */
    for (int step = 2 * shape.rank - 1; step >= 0; step--) {
        const int i = step % shape.rank;
        const fv_resize_axis axis = fv_resize_axis_of(node, i);
        if (axis.is_identity || (axis.out < axis.in) != (step >= shape.rank))
            continue;
        double *resampled = resample(&axis, fv_split_at(&shape, i, i + 1), data);
        free(data);
        if (!resampled)
            return fv_out_of_memory(err);
        data = resampled;
        shape.dims[i] = axis.out;
    }
    for (int64_t i = 0, count = fv_shape_count(&shape); i < count; i++)
        fv_set_nearest(node->outputs[0], i, data[i]);
    free(data);
    return FV_OK;
}

const char *const fv_resize_mode_names[] = {"nearest", "linear", "cubic", NULL};
static const char *const coordinates[] = {
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
static const char *const nearest_modes[] = {
    "round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "legacy", NULL};
static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};

const fv_op_def fv_op_resize = {
    .name = "Resize",
    .min_inputs = 1,
    .max_inputs = 4,
    FV_ATTRS(fv_resize_attrs, FV_ENUM_FIELD(fv_resize_attrs, mode, fv_resize_mode_names),
             FV_ENUM_FIELD(fv_resize_attrs, coordinate_transformation_mode, coordinates),
             FV_ENUM_FIELD(fv_resize_attrs, nearest_mode, nearest_modes),
             FV_ENUM_FIELD(fv_resize_attrs, keep_aspect_ratio_policy, policies),
             FV_FIELD(fv_resize_attrs, axes), FV_FIELD(fv_resize_attrs, cubic_coeff_a),
             FV_FIELD(fv_resize_attrs, extrapolation_value),
             FV_FIELD(fv_resize_attrs, exclude_outside), FV_FIELD(fv_resize_attrs, antialias)),
    .defaults = &(const fv_resize_attrs){.cubic_coeff_a = -0.75f},
    .shape_inputs = FV_BIT(FV_RESIZE_ROI) | FV_BIT(FV_RESIZE_SCALES) | FV_BIT(FV_RESIZE_SIZES),
    .layout = FV_LAYOUT_ANY,
    .shape = resize_shape,
    .reference = resize_reference,
};
