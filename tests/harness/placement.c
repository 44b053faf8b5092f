#include "harness/placement.h"

#include <stdio.h>

/* How to lay out one value. */
typedef struct layout {
    int order[FV_MAX_RANK]; /* axes, from the inside out */
    int64_t pitch_multiple; /* the innermost axis is padded to this many elements */
    int64_t before, after;  /* elements of a wider tensor on either side, on that axis */
    int gapped_axis;        /* these three are places in `order`, or -1 */
    int stepped_axis, reversed_axis;
} layout;

static layout tight_layout(int rank, bool channels_last)
{
    layout made = {.pitch_multiple = 1, .gapped_axis = -1, .stepped_axis = -1, .reversed_axis = -1};
    int next = 0;
    if (channels_last && rank > 1)
        made.order[next++] = 1;
    for (int axis = rank - 1; axis >= 0; axis--)
        if (!channels_last || axis != 1)
            made.order[next++] = axis;
    return made;
}

static void shuffle(int *items, int count, dice *d)
{
    for (int i = count - 1; i > 0; i--) {
        const int other = between(d, 0, i), item = items[i];
        items[i] = items[other];
        items[other] = item;
    }
}

/* One of the things that concatenation, slicing and transposing do to a view. */
static void disturb(layout *l, int rank, dice *d)
{
    const int last = (int)fv_max(rank - 1, 0);
    switch (between(d, 0, 11)) {
    case 0:
        l->pitch_multiple = 1;
        l->before = between(d, 0, 3);
        l->after = between(d, 0, 3);
        break;
    case 1:
        *l = tight_layout(rank, one_in(d, 2));
        break;
    case 2:
        shuffle(l->order + 1, last, d);
        break;
    case 3:
        shuffle(l->order, rank, d);
        break;
    case 4:
        l->gapped_axis = between(d, 0, last);
        break;
    case 5:
        *(one_in(d, 3) ? &l->reversed_axis : &l->stepped_axis) = between(d, 0, last);
        break;
    case 6:
    case 7:
    case 8:
        l->before = 8 * (int64_t)between(d, 0, 8);
        l->after = 8 * (int64_t)between(d, 0, 3);
        break;
    default:
        break;
    }
}

/* Returns the elements that the view's buffer needs. */
static int64_t apply(const layout *l, const fv_shape *shape, fv_view *view)
{
    int64_t span = 1;
    view->offset = l->before;
    for (int i = 0; i < shape->rank; i++) {
        const int64_t size = shape->dims[l->order[i]];
        const int64_t stride = i == l->stepped_axis ? 2 * span : span;
        view->strides[l->order[i]] = i == l->reversed_axis ? -stride : stride;
        view->offset += i == l->reversed_axis ? (size - 1) * stride : 0;
        span = stride * (size + (i == l->gapped_axis));
        if (i == 0)
            span = fv_round_up(l->before + span + l->after, l->pitch_multiple);
    }
    return shape->rank > 0 ? span : l->before + 1;
}

typedef enum treatment {
    AS_PLANNED,
    AS_BOUND, /* dense and in its own type, as a model's inputs and outputs are */
    AT_RANDOM,
} treatment;

static size_t place_value(const problem *p, const fv_device *device, fv_value *value, int buffer,
                          treatment how, dice *d)
{
    const bool narrow = p->is_half && value->dtype == FV_F32 &&
                        (how == AS_PLANNED || (how == AT_RANDOM && !one_in(d, 5)));
    value->view = (fv_view){.dtype = narrow ? FV_F16 : value->dtype, .buffer = buffer};
    const int64_t size = (int64_t)fv_dtype_size(value->view.dtype);

    const bool channels_last = p->is_channels_last && how != AS_BOUND;
    layout l = tight_layout(value->shape.rank, channels_last);
    if (channels_last)
        l.pitch_multiple = fv_max(device->pitch_alignment / size, 1);
    if (how == AT_RANDOM)
        disturb(&l, value->shape.rank, d);
    return (size_t)(apply(&l, &value->shape, &value->view) * size);
}

placement place(const problem *p, const fv_device *device, int index, dice *d)
{
    const fv_graph *graph = p->graph;
    placement made = {.input_count = graph->input_count,
                      .count = graph->input_count + graph->output_count};
    made.arithmetic = p->is_half && (index < 3 || !one_in(d, 6)) ? FV_F16 : FV_F32;
    for (int i = 0; i < made.count; i++) {
        const bool is_output = i >= graph->input_count;
        const bool is_bound = (index == 1 && i == 0) || (index == 2 && is_output);
        const treatment how = index >= 3 ? AT_RANDOM : is_bound ? AS_BOUND : AS_PLANNED;
        made.values[i] =
            is_output ? graph->outputs[i - graph->input_count].value : graph->inputs[i].value;
        made.bytes[i] = place_value(p, device, made.values[i], i + 1, how, d);
    }
    for (fv_value *value = graph->newest_value; value; value = value->older)
        if (value->view.buffer == 0)
            value->view = fv_view_dense(&value->shape, value->dtype);
    return made;
}

void describe_placement(const placement *where, char *text, size_t size)
{
    FILE *out = fmemopen(text, size, "w");
    if (!out)
        return;
    for (int i = 0; i < where->count; i++) {
        const fv_value *value = where->values[i];
        const char *separator = i == where->input_count ? " -> " : i > 0 ? ", " : "";
        fprintf(out, "%s%s %s [", separator, fv_shape_text(&value->shape),
                fv_dtype_name(value->view.dtype));
        for (int axis = 0; axis < value->shape.rank; axis++)
            fprintf(out, "%s%lld", axis ? "," : "", (long long)value->view.strides[axis]);
        fprintf(out, "]+%lld", (long long)value->view.offset);
    }
    fprintf(out, "; %s arithmetic", fv_dtype_name(where->arithmetic));
    fclose(out);
}
