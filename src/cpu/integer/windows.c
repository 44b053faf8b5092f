#include "cpu/integer/windows.h"

/* The same piece of the windows of `count` adjacent pixels. */
typedef struct pieces {
    uint8_t *to;
    const uint8_t *from;
    int64_t from_stride, length;
    int count;
} pieces;

static void copy_pieces(const fv_int_layer *layer, pieces p)
{
    const int64_t pitch = layer->depth;
    for (; p.count > 0; p.count--, p.to += pitch, p.from += p.from_stride)
        fv_copy_bytes(p.to, p.from, p.length);
}

/* Outputs `first` to `end` - 1 of a row. The windows from `inner` to `inner_end` meet no side. */
typedef struct run {
    int first, inner, inner_end, end;
} run;

static run run_of(const fv_window_axis *x, int first, int end)
{
    const int64_t room = x->in + x->pad - fv_window_extent(x);
    const int64_t inner = fv_clamp(fv_div_up(x->pad, x->stride), first, end);
    return (run){first, (int)inner, (int)fv_clamp(room < 0 ? 0 : room / x->stride + 1, inner, end),
                 end};
}

static void gather_at_side(const fv_int_job *job, uint8_t *to, const uint8_t *row, int output)
{
    const fv_int_layer *layer = job->layer;
    const fv_window_axis *x = &layer->window.x;
    for (int tap = 0; tap < x->size; tap++, to += layer->group_inputs) {
        const int at = output * x->stride - x->pad + tap * x->dilation;
        fv_copy_bytes(to, fv_is_inside(x, at) ? row + at * job->input.pixel : layer->padding,
                      layer->group_inputs);
    }
}

/* One row of each window, from one row of the input. */
static void gather_row(const fv_int_job *job, uint8_t *to, const uint8_t *row, run r)
{
    const fv_int_layer *layer = job->layer;
    const fv_window_axis *x = &layer->window.x;
    const int64_t pitch = layer->depth, channels = layer->group_inputs, pixel = job->input.pixel;
    for (int output = r.first; output < r.inner; output++)
        gather_at_side(job, to + (output - r.first) * pitch, row, output);

    const int joined = pixel * x->dilation == channels ? x->size : 1; /* taps that lie end to end */
    for (int tap = 0; tap < x->size && r.inner < r.inner_end; tap += joined) {
        const int at = r.inner * x->stride - x->pad + tap * x->dilation;
        copy_pieces(layer,
                    (pieces){to + (r.inner - r.first) * pitch + tap * channels, row + at * pixel,
                             x->stride * pixel, joined * channels, r.inner_end - r.inner});
    }
    for (int output = r.inner_end; output < r.end; output++)
        gather_at_side(job, to + (output - r.first) * pitch, row, output);
}

static void gather_run(const fv_int_job *job, uint8_t *to, const uint8_t *image, int output_y,
                       run r)
{
    const fv_int_layer *layer = job->layer;
    const fv_window_axis *y = &layer->window.y;
    const int64_t length = (int64_t)layer->window.x.size * layer->group_inputs;
    const int64_t used = y->size * length;
    const int count = r.end - r.first;
    if (used < layer->depth)
        copy_pieces(layer, (pieces){to + used, layer->padding, 0, layer->depth - used, count});
    for (int tap = 0; tap < y->size; tap++, to += length) {
        const int at = output_y * y->stride - y->pad + tap * y->dilation;
        if (fv_is_inside(y, at))
            gather_row(job, to, image + at * job->input.row, r);
        else
            copy_pieces(layer, (pieces){to, layer->padding, 0, length, count});
    }
}

void fv_gather_windows(const fv_int_job *job, fv_pixel_block block, uint8_t *rows, fv_place *places)
{
    const fv_int_layer *layer = job->layer;
    const int width = layer->window.x.out, height = layer->window.y.out;
    const int64_t row = block.first / width, channel = (int64_t)block.group * layer->group_inputs;
    const int64_t output_step = job->output.pixel, residual_step = job->residual.pixel;
    int image = (int)(row / height), y = (int)(row % height), x = (int)(block.first % width);
    for (int left = block.count; left > 0; x = 0) {
        const int count = (int)fv_min(left, width - x);
        gather_run(job, rows, fv_pixel_at(&job->input, image, 0, 0) + channel, y,
                   run_of(&layer->window.x, x, x + count));
        const fv_place first = fv_place_at(job, image, y, x);
        for (int i = 0; i < count; i++)
            *places++ =
                (fv_place){first.output + i * output_step, first.residual + i * residual_step};
        rows += (int64_t)count * layer->depth;
        left -= count;
        if (++y == height)
            y = 0, image++;
    }
}
