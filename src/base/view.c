#include "base/view.h"

#include <stdlib.h>
#include <string.h>

fv_view fv_view_dense(const fv_shape *shape, fv_dtype dtype)
{
    fv_view view = {.dtype = dtype};
    for (int axis = 0; axis < shape->rank; axis++)
        view.strides[axis] = fv_shape_span(shape, axis + 1, shape->rank);
    return view;
}

fv_view fv_view_channels_last(const fv_shape *shape, fv_dtype dtype, int64_t pitch)
{
    fv_view view = {.dtype = dtype, .strides = {pitch * fv_shape_span(shape, 2, shape->rank), 1}};
    for (int axis = 2; axis < shape->rank; axis++)
        view.strides[axis] = pitch * fv_shape_span(shape, axis + 1, shape->rank);
    return view;
}

static bool same_strides(const fv_view *a, const fv_view *b, const fv_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] > 1 && a->strides[axis] != b->strides[axis])
            return false;
    return true;
}

bool fv_view_is_dense(const fv_view *view, const fv_shape *shape)
{
    const fv_view dense = fv_view_dense(shape, view->dtype);
    return same_strides(view, &dense, shape);
}

int64_t fv_view_pitch(const fv_view *view, const fv_shape *shape)
{
    if (shape->rank < 2)
        return 0;
    /* The innermost axis that counts pixels shows the pitch. */
    int64_t pitch = shape->dims[1];
    for (int axis = 0; axis < shape->rank; axis++)
        if (axis != 1 && shape->dims[axis] > 1)
            pitch = view->strides[axis];

    const fv_view even = fv_view_channels_last(shape, view->dtype, pitch);
    return pitch >= shape->dims[1] && same_strides(view, &even, shape) ? pitch : 0;
}

bool fv_view_is_aligned(const fv_view *view, const fv_shape *shape, int64_t bytes)
{
    const int64_t size = (int64_t)fv_dtype_size(view->dtype);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] > 1 && view->strides[axis] != 1 && view->strides[axis] * size % bytes)
            return false;
    return view->offset * size % bytes == 0;
}

fv_view fv_view_broadcast(const fv_view *view, const fv_shape *from, const fv_shape *to)
{
    fv_view out = *view;
    for (int axis = 0; axis < to->rank; axis++) {
        const int source = axis - (to->rank - from->rank);
        out.strides[axis] = source >= 0 && from->dims[source] > 1 ? view->strides[source] : 0;
    }
    return out;
}

bool fv_view_reshape(const fv_view *view, const fv_shape *from, const fv_shape *to, fv_view *out)
{
    fv_view made = *view;
    /* From the inside out, new axes are cut from a run of `left` elements, `stride` apart. */
    int64_t left = 1, stride = 1;
    int source = from->rank;
    const bool empty = fv_shape_count(from) == 0;
    for (int axis = to->rank - 1; axis >= 0; axis--) {
        const int64_t size = empty ? 1 : to->dims[axis];
        while (left % size) {
            if (from->dims[--source] == 1)
                continue;
            if (left == 1)
                stride = view->strides[source];
            else if (view->strides[source] != stride * left)
                return false;
            left *= from->dims[source];
        }
        made.strides[axis] = stride;
        stride *= size;
        left /= size;
    }
    *out = made;
    return true;
}

static void move_axis(fv_shape *shape, fv_view *views, int count, int to, int from)
{
    shape->dims[to] = shape->dims[from];
    for (int i = 0; i < count; i++)
        views[i].strides[to] = views[i].strides[from];
}

static void swap(int64_t *a, int64_t *b)
{
    const int64_t old = *a;
    *a = *b;
    *b = old;
}

static void sort_axes(fv_shape *shape, fv_view *views, int count)
{
    for (int next = 1; next < shape->rank; next++) {
        for (int at = next; at > 0; at--) {
            if (llabs(views[0].strides[at - 1]) >= llabs(views[0].strides[at]))
                break;
            swap(&shape->dims[at - 1], &shape->dims[at]);
            for (int i = 0; i < count; i++)
                swap(&views[i].strides[at - 1], &views[i].strides[at]);
        }
    }
}

void fv_views_coalesce(fv_shape *shape, fv_view *views, int count)
{
    int rank = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1)
            move_axis(shape, views, count, rank++, axis);
    if (rank == 0) {
        *shape = FV_SHAPE(1);
        for (int i = 0; i < count; i++)
            views[i].strides[0] = 1;
        return;
    }
    shape->rank = rank;
    sort_axes(shape, views, count);

    int last = 0;
    for (int axis = 1; axis < rank; axis++) {
        bool merges = true;
        for (int i = 0; i < count; i++)
            merges &= views[i].strides[last] == views[i].strides[axis] * shape->dims[axis];
        if (merges)
            shape->dims[axis] *= shape->dims[last];
        else
            last++;
        move_axis(shape, views, count, last, axis);
    }
    shape->rank = last + 1;
}

int64_t fv_view_locate(const fv_view *view, int rank, const int64_t *index)
{
    int64_t at = view->offset;
    for (int axis = 0; axis < rank; axis++)
        at += index[axis] * view->strides[axis];
    return at;
}

void fv_view_copy(const fv_shape *shape, void *to, const fv_view *to_view, const void *from,
                  const fv_view *from_view)
{
    if (fv_shape_count(shape) == 0)
        return;
    fv_shape rows = *shape;
    fv_view views[] = {*to_view, *from_view};
    fv_views_coalesce(&rows, views, 2);
    const int64_t length = rows.dims[--rows.rank];
    const int64_t to_step = views[0].strides[rows.rank], from_step = views[1].strides[rows.rank];
    const fv_dtype to_type = to_view->dtype, from_type = from_view->dtype;
    const int64_t size = (int64_t)fv_dtype_size(to_type);
    const bool real = fv_dtype_is_float(from_type) || fv_dtype_is_float(to_type);
    /* Elements that one memcpy moves, when no conversion is needed. */
    const int64_t run = to_type == from_type && to_step == 1 && from_step == 1 ? length : 1;

    int64_t index[FV_MAX_RANK] = {0};
    do {
        int64_t t = fv_view_locate(&views[0], rows.rank, index);
        int64_t f = fv_view_locate(&views[1], rows.rank, index);
        for (int64_t i = 0; i < length; i += run, t += to_step, f += from_step) {
            if (to_type == from_type)
                memcpy((char *)to + t * size, (const char *)from + f * size, (size_t)(run * size));
            else if (real)
                fv_store_real(to, to_type, t, fv_load_real(from, from_type, f));
            else
                fv_store_int(to, to_type, t, fv_load_int(from, from_type, f));
        }
    } while (fv_shape_next(&rows, index));
}
