#include "ops/sample.h"

#include "base/limits.h"
#include "ops/loops.h"

/* The places along one axis that a sample is made of. Those that count as zero are left out. */
typedef struct taps {
    int count;
    int64_t source[4];
    double weight[4];
} taps;

/* Where `index` falls in an axis of `size`, or -1 for nowhere. */
static int64_t fold_index(const fv_grid_sample_attrs *how, int64_t size, int64_t index)
{
    if (index >= 0 && index < size)
        return index;
    if (how->padding_mode == FV_OUTSIDE_ZEROS || size == 0)
        return -1;
    if (how->padding_mode == FV_OUTSIDE_BORDER || size == 1)
        return fv_clamp(index, 0, size - 1);
    /* The mirror stands on the last pixel's centre, or else on its outer edge. */
    const int64_t period = 2 * (how->align_corners ? size - 1 : size);
    const int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - !how->align_corners;
}

/* `x` counts pixels' centres. */
static taps taps_at(const fv_grid_sample_attrs *how, int64_t size, double x)
{
    x = fmin(fmax(x, -INT32_MAX), INT32_MAX);
    x = how->mode == FV_RESIZE_NEAREST ? rint(x) : x;
    const int radius = how->mode == FV_RESIZE_CUBIC ? 2 : 1;
    taps found = {0};
    for (int64_t at = (int64_t)floor(x) + 1 - radius; at <= (int64_t)floor(x) + radius; at++) {
        const double distance = fabs((double)at - x);
        found.source[found.count] = fold_index(how, size, at);
        found.weight[found.count] = radius == 2 ? fv_cubic_weight(distance, -0.75) : 1 - distance;
        found.count += found.source[found.count] >= 0 && found.weight[found.count] != 0;
    }
    return found;
}

/* Interpolates along `axis` and all after it. `outer` counts the elements of those before it. */
static double interpolate(const fv_value *x, int axis, int64_t outer, const taps *along)
{
    if (axis == x->shape.rank)
        return fv_get(x, outer);
    double sum = 0;
    for (int i = 0; i < along->count; i++)
        sum += along->weight[i] *
               interpolate(x, axis + 1, outer * x->shape.dims[axis] + along->source[i], along + 1);
    return sum;
}

static fv_status grid_sample_shape(const fv_node *node, fv_error *err)
{
    const fv_value *x = node->inputs[0], *grid = node->inputs[1];
    FV_TRY(fv_check_rank(x, 3, FV_MAX_RANK, "the input", err));
    const int rank = x->shape.rank;
    if (grid->shape.rank != rank || grid->shape.dims[0] != x->shape.dims[0] ||
        grid->shape.dims[rank - 1] != rank - 2)
        return fv_misfit(err, "the grid %s does not fit the input %s", fv_shape_text(&grid->shape),
                         fv_shape_text(&x->shape));
    fv_shape out = x->shape;
    for (int axis = 2; axis < rank; axis++)
        out.dims[axis] = grid->shape.dims[axis - 1];
    return fv_yield(node, x->dtype, out);
}

static fv_status grid_sample_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_grid_sample_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[0], *y = node->outputs[0];
    const fv_axis_split out = fv_split_at(&y->shape, 1, 2);
    const int spatial = x->shape.rank - 2;
    for (int64_t point = 0; point < out.outer * out.inner; point++) {
        taps along[FV_MAX_RANK] = {{0}};
        for (int i = 0; i < spatial; i++) {
            const int64_t size = x->shape.dims[2 + i];
            const double share = (fv_get(node->inputs[1], (point + 1) * spatial - 1 - i) + 1) / 2;
            along[i] = taps_at(attrs, size,
                               (float)(attrs->align_corners ? share * (double)(size - 1)
                                                            : share * (double)size - 0.5));
        }
        const int64_t first_plane = point / out.inner * out.size;
        for (int64_t plane = first_plane; plane < first_plane + out.size; plane++)
            fv_set(y, plane * out.inner + point % out.inner, interpolate(x, 2, plane, along));
    }
    return FV_OK;
}

static const char *const outside_names[] = {"zeros", "border", "reflection", NULL};

const fv_op_def fv_op_grid_sample = {
    .name = "GridSample",
    .min_inputs = 2,
    .max_inputs = 2,
    FV_ATTRS(fv_grid_sample_attrs, FV_ENUM_FIELD(fv_grid_sample_attrs, mode, fv_resize_mode_names),
             FV_ENUM_FIELD(fv_grid_sample_attrs, padding_mode, outside_names),
             FV_FIELD(fv_grid_sample_attrs, align_corners)),
    .defaults = &(const fv_grid_sample_attrs){FV_RESIZE_LINEAR},
    .layout = FV_LAYOUT_CHANNELS_LAST,
    .shape = grid_sample_shape,
    .reference = grid_sample_reference,
};

static fv_status affine_grid_shape(const fv_node *node, fv_error *err)
{
    fv_shape image;
    FV_TRY(fv_read_shape(node->inputs[1], "the size", &image, err));
    FV_TRY(fv_check_range(image.rank, 3, FV_MAX_RANK, "the length of the size", err));
    const int spatial = image.rank - 2;
    FV_TRY(fv_check_shape(node->inputs[0], FV_SHAPE(image.dims[0], spatial, spatial + 1), "theta",
                          err));
    fv_shape out = image;
    for (int axis = 1; axis < out.rank; axis++)
        out.dims[axis] = axis <= spatial ? image.dims[axis + 1] : spatial;
    return fv_yield(node, node->inputs[0]->dtype, out);
}

static fv_status affine_grid_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_affine_grid_attrs *attrs = node->attrs;
    const fv_value *theta = node->inputs[0], *y = node->outputs[0];
    const int spatial = y->shape.rank - 2;
    FV_EACH_ELEMENT(walk, &y->shape, NULL, 0) {
        const int64_t row = (walk.index[0] * spatial + walk.index[spatial + 1]) * (spatial + 1);
        double sum = fv_get(theta, row + spatial);
        for (int i = 0; i < spatial; i++) {
            const int64_t size = y->shape.dims[spatial - i];
            const int64_t span = attrs->align_corners ? fv_max(size - 1, 1) : size;
            const int64_t from_centre = 2 * walk.index[spatial - i] + 1 - size;
            sum += fv_get(theta, row + i) * (double)from_centre / (double)span;
        }
        fv_set(y, walk.element, sum);
    }
    return FV_OK;
}

const fv_op_def fv_op_affine_grid = {
    .name = "AffineGrid",
    .min_inputs = 2,
    .max_inputs = 2,
    FV_ATTRS(fv_affine_grid_attrs, FV_FIELD(fv_affine_grid_attrs, align_corners)),
    .shape_inputs = FV_BIT(1),
    .shape = affine_grid_shape,
    .reference = affine_grid_reference,
};

static fv_status roi_align_shape(const fv_node *node, fv_error *err)
{
    const fv_roi_align_attrs *attrs = node->attrs;
    const fv_value *x = node->inputs[0];
    FV_TRY(fv_check_rank(x, 4, 4, "the input", err));
    FV_TRY(fv_check_rank(node->inputs[2], 1, 1, "the list of images", err));
    const int64_t regions = fv_count(node->inputs[2]);
    FV_TRY(fv_check_shape(node->inputs[1], FV_SHAPE(regions, 4), "the regions", err));
    return fv_yield(node, x->dtype,
                    FV_SHAPE(regions, x->shape.dims[1], attrs->output_height, attrs->output_width));
}

/* How a region is cut along one axis. */
typedef struct bins {
    double start, length;
    int64_t samples, size;
} bins;

/* `axis` is 0 for x and 1 for y. */
static fv_status cut_region(const fv_node *node, int64_t region, int axis, bins *out, fv_error *err)
{
    const fv_roi_align_attrs *attrs = node->attrs;
    const float start = (float)fv_get(node->inputs[1], 4 * region + axis) * attrs->spatial_scale;
    const float end = (float)fv_get(node->inputs[1], 4 * region + 2 + axis) * attrs->spatial_scale;
    const float length = (attrs->half_pixel ? end - start : fmaxf(end - start, 1)) /
                         (float)node->outputs[0]->shape.dims[3 - axis];
    const double samples =
        attrs->sampling_ratio > 0 ? (double)attrs->sampling_ratio : ceilf(length);
    if (!(samples <= FV_LIMIT_BIN_SAMPLES))
        return fv_fail(err, FV_ERR_LIMIT, "a bin needs %g samples a side, past the limit of %d",
                       samples, FV_LIMIT_BIN_SAMPLES);
    *out = (bins){attrs->half_pixel ? start - 0.5 : start, length, (int64_t)fmax(samples, 0),
                  node->inputs[0]->shape.dims[3 - axis]};
    return FV_OK;
}

/* A sample more than a pixel outside is zero. */
static taps taps_in_bin(const bins *cut, int64_t bin, int64_t sample)
{
    static const fv_grid_sample_attrs how = {FV_RESIZE_LINEAR, FV_OUTSIDE_BORDER};
    const double size = (double)cut->size;
    const double x =
        cut->start + cut->length * ((double)bin + ((double)sample + 0.5) / (double)cut->samples);
    return x >= -1 && x <= size ? taps_at(&how, cut->size, fmin(fmax(x, 0), size - 1)) : (taps){0};
}

/* ONNX's maximum is over the weighted corners of the samples, and not over the samples. */
static double largest_corner(const fv_value *x, int64_t plane, const taps *along)
{
    double max = along[0].count * along[1].count == 4 ? -INFINITY : 0;
    for (int i = 0; i < along[0].count; i++) {
        const int64_t row = (plane * x->shape.dims[2] + along[0].source[i]) * x->shape.dims[3];
        for (int j = 0; j < along[1].count; j++)
            max = fmax(max, along[0].weight[i] * along[1].weight[j] *
                                fv_get(x, row + along[1].source[j]));
    }
    return max;
}

static double pool_bin(const fv_node *node, int64_t plane, const bins *rows, const bins *columns,
                       const int64_t *bin)
{
    const bool take_max = ((const fv_roi_align_attrs *)node->attrs)->take_max;
    const int64_t count = rows->samples * columns->samples;
    double result = take_max && count > 0 ? -INFINITY : 0;
    for (int64_t i = 0; i < count; i++) {
        const taps along[] = {taps_in_bin(rows, bin[0], i / columns->samples),
                              taps_in_bin(columns, bin[1], i % columns->samples)};
        result = take_max ? fmax(result, largest_corner(node->inputs[0], plane, along))
                          : result + interpolate(node->inputs[0], 2, plane, along) / (double)count;
    }
    return result;
}

static fv_status roi_align_reference(const fv_node *node, fv_error *err)
{
    const int64_t *out = node->outputs[0]->shape.dims;
    for (int64_t region = 0; region < out[0]; region++) {
        const int64_t image = fv_get_int(node->inputs[2], region);
        bins columns, rows;
        FV_TRY(fv_check_range(image, 0, node->inputs[0]->shape.dims[0] - 1, "an image", err));
        FV_TRY(cut_region(node, region, 0, &columns, err));
        FV_TRY(cut_region(node, region, 1, &rows, err));
        FV_EACH_ELEMENT(walk, &FV_SHAPE(out[1], out[2], out[3]), NULL, 0)
            fv_set(node->outputs[0], region * walk.end + walk.element,
                   pool_bin(node, image * out[1] + walk.index[0], &rows, &columns, walk.index + 1));
    }
    return FV_OK;
}

#define ROI_ALIGN(member) FV_FIELD(fv_roi_align_attrs, member)

const fv_op_def fv_op_roi_align = {
    .name = "RoiAlign",
    .min_inputs = 3,
    .max_inputs = 3,
    FV_ATTRS(fv_roi_align_attrs, ROI_ALIGN(output_height), ROI_ALIGN(output_width),
             ROI_ALIGN(sampling_ratio), ROI_ALIGN(spatial_scale), ROI_ALIGN(take_max),
             ROI_ALIGN(half_pixel)),
    .defaults = &(const fv_roi_align_attrs){1, 1, .spatial_scale = 1},
    .layout = FV_LAYOUT_CHANNELS_LAST,
    .shape = roi_align_shape,
    .reference = roi_align_reference,
};

static fv_status deform_shape(const fv_node *node, fv_error *err)
{
    const int64_t groups = ((const fv_deform_attrs *)node->attrs)->offset_group;
    const fv_value *x = node->inputs[FV_CONV_INPUT];
    fv_window w;
    FV_TRY(fv_check_rank(x, 4, 4, "the input", err));
    FV_TRY(fv_conv_resolve(node, &w, err));
    if (groups < 1 || groups > w.in_channels || w.in_channels % groups)
        return fv_misfit(err, "the channels of %s do not make %" PRId64 " offset groups",
                         fv_shape_text(&x->shape), groups);
    const int64_t kernel = (int64_t)w.y.size * w.x.size;
    FV_TRY(fv_check_shape(node->inputs[FV_DEFORM_OFFSETS],
                          FV_SHAPE(w.batch, groups * kernel * 2, w.y.out, w.x.out), "the offsets",
                          err));
    FV_TRY(fv_check_shape(fv_node_input(node, FV_DEFORM_MASK),
                          FV_SHAPE(w.batch, groups * kernel, w.y.out, w.x.out), "the mask", err));
    return fv_yield(node, x->dtype, FV_SHAPE(w.batch, w.in_channels * kernel, w.y.out, w.x.out));
}

static taps moved_tap(const fv_window_axis *axis, int64_t output, int64_t tap, double offset)
{
    static const fv_grid_sample_attrs how = {FV_RESIZE_LINEAR, FV_OUTSIDE_ZEROS};
    const int64_t place = output * axis->stride - axis->pad + tap * axis->dilation;
    return taps_at(&how, axis->in, (double)place + offset);
}

static fv_status deform_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const int64_t groups = ((const fv_deform_attrs *)node->attrs)->offset_group;
    const fv_value *offsets = node->inputs[FV_DEFORM_OFFSETS];
    const fv_window w = fv_conv_window(node);
    const int64_t kernel = (int64_t)w.y.size * w.x.size, pixels = (int64_t)w.y.out * w.x.out;
    const int64_t channels = w.in_channels / groups;
    FV_EACH_ELEMENT(walk, &FV_SHAPE(w.batch * groups, kernel, pixels), NULL, 0) {
        const int64_t group = walk.index[0], tap = walk.index[1], pixel = walk.index[2];
        const int64_t at = (group * kernel + tap) * 2 * pixels + pixel;
        const taps along[] = {
            moved_tap(&w.y, pixel / w.x.out, tap / w.x.size, fv_get(offsets, at)),
            moved_tap(&w.x, pixel % w.x.out, tap % w.x.size, fv_get(offsets, at + pixels))};
        const double gain = fv_get_or(fv_node_input(node, FV_DEFORM_MASK), walk.element, 1);
        for (int64_t plane = group * channels; plane < (group + 1) * channels; plane++)
            fv_set(node->outputs[0], (plane * kernel + tap) * pixels + pixel,
                   gain * interpolate(node->inputs[FV_CONV_INPUT], 2, plane, along));
    }
    return FV_OK;
}

const fv_op_def fv_op_deform_columns = {
    .name = "DeformColumns",
    .min_inputs = 3,
    .max_inputs = 4,
    FV_ATTRS(fv_deform_attrs, FV_WINDOW_FIELDS, FV_FIELD(fv_conv_attrs, group),
             FV_FIELD(fv_deform_attrs, offset_group)),
    .layout = FV_LAYOUT_CHANNELS_LAST,
    .shape = deform_shape,
    .reference = deform_reference,
};
