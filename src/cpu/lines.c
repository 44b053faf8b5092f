#include "cpu/lines.h"

#include "cpu/tiles.h"

bool fv_lines_find(const fv_node *node, uint32_t axes, fv_lines *lines)
{
    const fv_value *in = node->inputs[0], *out = node->outputs[0];
    fv_shape along = in->shape, others = in->shape;
    for (int axis = 0; axis < in->shape.rank; axis++)
        (axes >> axis & 1 ? &others : &along)->dims[axis] = 1;
    if (fv_shape_count(&along) == 0)
        return false;

    fv_view views[] = {in->view, out->view};
    if (!fv_shape_equal(&in->shape, &out->shape)) {
        /* This only puts back axes of size 1, so it cannot fail. */
        fv_view_reshape(&out->view, &out->shape, &others, &views[FV_LINES_OUT]);
        views[FV_LINES_OUT] = fv_view_broadcast(&views[FV_LINES_OUT], &others, &in->shape);
    }
    *lines = (fv_lines){.outer = others, .views = {views[0], views[1]}};
    fv_views_coalesce(&along, views, 2);
    fv_views_coalesce(&lines->outer, lines->views, 2);
    const int innermost = --lines->outer.rank;
    lines->length = along.dims[0];
    lines->count = lines->outer.dims[innermost];
    for (int i = 0; i < 2; i++) {
        lines->steps[i] = views[i].strides[0];
        lines->strides[i] = lines->views[i].strides[innermost];
    }
    return along.rank == 1;
}

void fv_lines_cut(fv_lines *lines, int64_t widest, int64_t multiple, const fv_device *device)
{
    const int64_t outer = fv_shape_count(&lines->outer);
    const int64_t fair = fv_div_up(lines->count, fv_div_up(fv_cpu_of(device)->threads, outer));
    lines->width = fv_clamp(widest / multiple, 1, fv_div_up(fair, multiple)) * multiple;
    lines->across = fv_div_up(lines->count, lines->width);
    lines->batches = outer * lines->across;
}

fv_line_batch fv_lines_batch(const fv_lines *lines, int64_t index)
{
    const int64_t first = index % lines->across * lines->width;
    fv_line_batch batch = {fv_min(lines->width, lines->count - first)};
    for (int i = 0; i < 2; i++)
        batch.offsets[i] = fv_offset_of(&lines->outer, &lines->views[i], index / lines->across) +
                           first * lines->strides[i];
    return batch;
}
