#include "ops/columns.h"

#include "ops/loops.h"

/* The window that would cut the blocks out of the result, and the result's shape. */
static fv_status resolve(const fv_node *node, fv_window *window, fv_shape *image, fv_error *err)
{
    const fv_value *x = node->inputs[0];
    fv_window_attrs attrs = *(const fv_window_attrs *)node->attrs;
    fv_ints sizes;
    FV_TRY(fv_check_rank(x, 3, 3, "the input", err));
    FV_TRY(fv_read_ints(node->inputs[1], "the image's shape", &sizes, err));
    FV_TRY(fv_read_ints(node->inputs[2], "the block's shape", &attrs.kernel_shape, err));
    FV_TRY(fv_check_range(sizes.count, 1, FV_MAX_SPATIAL, "the count of the image's axes", err));
    *image = (fv_shape){2 + sizes.count, {x->shape.dims[0], 1}};
    memcpy(image->dims + 2, sizes.at, (size_t)sizes.count * sizeof *sizes.at);
    FV_TRY(fv_shape_check(image, err));
    FV_TRY(fv_window_slide(&attrs, image, false, window, err));

    const fv_shape block = FV_SHAPE(window->z.size, window->y.size, window->x.size);
    const fv_shape places = FV_SHAPE(window->z.out, window->y.out, window->x.out);
    FV_TRY(fv_shape_check(&block, err));
    FV_TRY(fv_shape_check(&places, err));
    image->dims[1] = x->shape.dims[1] / fv_shape_count(&block);
    const fv_shape expected =
        FV_SHAPE(image->dims[0], image->dims[1] * fv_shape_count(&block), fv_shape_count(&places));
    return fv_check_shape(x, expected, "the input", err);
}

static fv_status col2im_shape(const fv_node *node, fv_error *err)
{
    fv_window window;
    fv_shape image;
    FV_TRY(resolve(node, &window, &image, err));
    return fv_yield(node, node->inputs[0]->dtype, image);
}

static fv_status col2im_reference(const fv_node *node, fv_error *err)
{
    const fv_value *y = node->outputs[0];
    fv_window w;
    fv_shape image;
    FV_TRY(resolve(node, &w, &image, err));
    const fv_window_axis axes[] = {w.z, w.y, w.x};
    const fv_shape columns = FV_SHAPE(fv_shape_span(&image, 0, 2), w.z.size, w.y.size, w.x.size,
                                      w.z.out, w.y.out, w.x.out);
    fv_zero(y);
    FV_EACH_ELEMENT(walk, &columns, NULL, 0) {
        const int64_t *tap = walk.index + 1, *block = tap + FV_MAX_SPATIAL;
        int64_t to = walk.index[0];
        for (int i = 0; i < FV_MAX_SPATIAL && to >= 0; i++) {
            const int64_t at = block[i] * axes[i].stride - axes[i].pad + tap[i] * axes[i].dilation;
            to = at >= 0 && at < axes[i].in ? to * axes[i].in + at : -1;
        }
        if (to >= 0)
            fv_set(y, to, fv_get(y, to) + fv_get(node->inputs[0], walk.element));
    }
    return FV_OK;
}

const fv_op_def fv_op_col2im = {
    .name = "Col2Im",
    .min_inputs = 3,
    .max_inputs = 3,
    FV_ATTRS(fv_window_attrs, FV_WINDOW_FIELDS),
    .shape_inputs = FV_BIT(1) | FV_BIT(2),
    .shape = col2im_shape,
    .reference = col2im_reference,
};
