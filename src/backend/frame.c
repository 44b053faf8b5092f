/* The frame kernels in plain C: the oracle for each back end's own. */
#include "backend/frame.h"

#include <string.h>

#include "base/arith.h"

/* The two elements that an output index reads, and the second's weight. */
typedef struct taps {
    int first, second;
    float weight;
} taps;

static float clamp(float x, float low, float high)
{
    return fminf(fmaxf(x, low), high);
}

static float lerp(float a, float b, float weight)
{
    return a + (b - a) * weight;
}

static float sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

static uint8_t to_byte(float x)
{
    return (uint8_t)(clamp(x, 0, 255) + 0.5f);
}

static void store(void *data, fv_dtype dtype, int64_t index, float value)
{
    fv_store_real(data, dtype, index, dtype == FV_U8 ? (float)to_byte(value) : value);
}

static taps find_taps(fv_sampling axis, int index, int size, bool nearest)
{
    const float u = clamp((float)index * axis.step + axis.origin, 0, (float)(size - 1));
    const int first = (int)(nearest ? u + 0.5f : u);
    if (nearest)
        return (taps){first, first, 0};
    return (taps){first, (int)fv_min(first + 1, size - 1), u - (float)first};
}

static float component_at(const fv_component *c, int x, int y)
{
    return c->data[(y >> c->shift) * c->row_stride + (int64_t)(x >> c->shift) * c->step];
}

static float sample_component(const fv_component *c, taps x, taps y)
{
    return lerp(
        lerp(component_at(c, x.first, y.first), component_at(c, x.second, y.first), x.weight),
        lerp(component_at(c, x.first, y.second), component_at(c, x.second, y.second), x.weight),
        y.weight);
}

static float mix_colour(const float mix[4], const float p[3])
{
    return clamp(mix[0] * p[0] + mix[1] * p[1] + mix[2] * p[2] + mix[3], 0, 255);
}

static int64_t grid_index(const fv_grid *grid, int channel, int x, int y)
{
    return channel * grid->channel_stride + y * grid->row_stride + x * grid->column_stride;
}

static float grid_at(const fv_grid *grid, int channel, int x, int y)
{
    return (float)fv_load_real(grid->data, grid->dtype, grid_index(grid, channel, x, y));
}

static float sample_grid(const fv_grid *grid, int c, taps x, taps y)
{
    return lerp(
        lerp(grid_at(grid, c, x.first, y.first), grid_at(grid, c, x.second, y.first), x.weight),
        lerp(grid_at(grid, c, x.first, y.second), grid_at(grid, c, x.second, y.second), x.weight),
        y.weight);
}

static void preprocess_pixel(const fv_preprocess_job *job, int x, int y)
{
    const fv_pixels *source = &job->source;
    const int column = x - job->left, row = y - job->top;
    const bool inside = column >= 0 && column < job->width && row >= 0 && row < job->height;

    float p[3] = {0};
    for (int i = 0; inside && i < 3; i++)
        p[i] = sample_component(&source->components[i],
                                find_taps(job->x, column, source->width, job->nearest),
                                find_taps(job->y, row, source->height, job->nearest));

    for (int c = 0; c < job->out.channels; c++) {
        const float colour = inside ? mix_colour(source->mix[c], p) : job->pad;
        store(job->out.data, job->out.dtype, grid_index(&job->out, c, x, y),
              colour * job->gain[c] + job->bias[c]);
    }
}

static fv_status preprocess(fv_stream *stream, const fv_preprocess_job *job, fv_error *err)
{
    (void)stream, (void)err;
    for (int y = 0; y < job->out.height; y++)
        for (int x = 0; x < job->out.width; x++)
            preprocess_pixel(job, x, y);
    return FV_OK;
}

static float resample_pixel(const fv_resample_job *job, taps x, taps y)
{
    if (job->mode == FV_RESAMPLE_VALUE) {
        const float value = sample_grid(&job->source, 0, x, y);
        return (job->sigmoid ? sigmoid(value) : value) * job->gain + job->bias;
    }

    int best = job->ignore == 0 ? 1 : 0;
    float highest = -INFINITY;
    for (int c = 0; c < job->source.channels; c++) {
        const float value = sample_grid(&job->source, c, x, y);
        if (c != job->ignore && value > highest) {
            best = c;
            highest = value;
        }
    }
    return (float)best;
}

static fv_status resample(fv_stream *stream, const fv_resample_job *job, fv_error *err)
{
    (void)stream, (void)err;
    for (int y = 0; y < job->height; y++) {
        const taps row = find_taps(job->y, y, job->source.height, job->nearest);
        for (int x = 0; x < job->width; x++) {
            const taps column = find_taps(job->x, x, job->source.width, job->nearest);
            store(job->out, job->dtype, (int64_t)y * job->width + x,
                  resample_pixel(job, column, row));
        }
    }
    return FV_OK;
}

static fv_status overlay(fv_stream *stream, const fv_overlay_job *job, fv_error *err)
{
    (void)stream, (void)err;
    const fv_pixels *source = &job->source;
    for (int y = 0; y < source->height; y++) {
        for (int x = 0; x < source->width; x++) {
            const int64_t at = (int64_t)y * source->width + x;
            const uint8_t *paint = job->palette[job->mask[at]];
            float p[3];
            for (int i = 0; i < 3; i++)
                p[i] = component_at(&source->components[i], x, y);
            for (int c = 0; c < 3; c++)
                job->out[3 * at + c] =
                    to_byte(lerp(mix_colour(source->mix[c], p), paint[c], (float)paint[3] / 255));
        }
    }
    return FV_OK;
}

static float cell(const fv_rows *rows, int image, int row, int column)
{
    const int64_t index =
        image * rows->image_stride + row * rows->row_stride + column * rows->column_stride;
    return (float)fv_load_real(rows->data, rows->dtype, index);
}

static fv_candidate *candidate_at(const fv_candidate_lists *lists, int image, int index)
{
    const size_t slot = (size_t)image * (size_t)lists->capacity + (size_t)index;
    return (fv_candidate *)((char *)lists->records + slot * fv_candidate_size(lists->extra_count));
}

static float score_row(const fv_collect_job *job, int image, int row, int *class_id)
{
    *class_id = job->first_class;
    for (int c = job->first_class + 1; c < job->end_class; c++)
        if (cell(&job->scores, image, row, c) > cell(&job->scores, image, row, *class_id))
            *class_id = c;

    float score = cell(&job->scores, image, row, *class_id);
    if (job->score_kind == FV_SCORE_SIGMOID) {
        score = sigmoid(score);
    } else if (job->score_kind == FV_SCORE_SOFTMAX) {
        float sum = 0;
        for (int c = 0; c < job->columns; c++)
            sum += expf(cell(&job->scores, image, row, c) - score);
        score = 1 / sum;
    }
    if (job->objectness.data)
        score *= cell(&job->objectness, image, row, 0);
    return job->square_root ? sqrtf(score) : score;
}

static void decode_box(const fv_collect_job *job, int image, int row, float box[4])
{
    static const float unit[4] = {0, 0, 1, 1};
    const float *anchor = job->anchors ? job->anchors + 4 * (int64_t)row : unit;
    for (int axis = 0; axis < 2; axis++) {
        const float a = cell(&job->boxes, image, row, axis) * job->gain[axis];
        const float b = cell(&job->boxes, image, row, axis + 2) * job->gain[axis + 2];
        const float origin = anchor[axis], extent = anchor[axis + 2];
        const float point = origin + a * extent;
        if (job->box_kind == FV_BOX_CORNERS) {
            box[axis] = point;
            box[axis + 2] = origin + b * extent;
        } else {
            const float half = (job->box_kind == FV_BOX_CENTRE ? b : expf(b)) * extent / 2;
            box[axis] = point - half;
            box[axis + 2] = point + half;
        }
    }
}

static void collect_row(const fv_collect_job *job, int image, int row)
{
    int class_id = 0;
    const float score = score_row(job, image, row, &class_id);
    if (!(score > job->threshold))
        return;

    fv_candidate *found = candidate_at(&job->out, image, job->out.counts[image]++);
    *found = (fv_candidate){
        .score = score, .class_id = job->class_base + class_id, .row = job->row_base + row};
    decode_box(job, image, row, found->box);
    float *extras = (float *)(found + 1);
    for (int i = 0; i < job->out.extra_count; i++)
        extras[i] = cell(&job->extras, image, row, i);
}

static fv_status collect(fv_stream *stream, const fv_collect_job *job, fv_error *err)
{
    (void)stream, (void)err;
    for (int image = 0; image < job->out.images; image++) {
        if (!job->append)
            job->out.counts[image] = 0;
        for (int row = 0; row < job->rows; row++)
            collect_row(job, image, row);
    }
    return FV_OK;
}

static float area(float left, float top, float right, float bottom)
{
    return fmaxf(right - left, 0) * fmaxf(bottom - top, 0);
}

static bool hides(const fv_suppress_job *job, const fv_candidate *kept, const fv_candidate *other)
{
    const float *a = kept->box, *b = other->box;
    const float shared =
        area(fmaxf(a[0], b[0]), fmaxf(a[1], b[1]), fminf(a[2], b[2]), fminf(a[3], b[3]));
    const float either = area(a[0], a[1], a[2], a[3]) + area(b[0], b[1], b[2], b[3]) - shared;
    return (job->any_class || kept->class_id == other->class_id) && shared > job->iou * either;
}

static const fv_candidate *best_candidate(const fv_candidate_lists *lists, int image, int count)
{
    const fv_candidate *best = candidate_at(lists, image, 0);
    for (int i = 1; i < count; i++) {
        const fv_candidate *c = candidate_at(lists, image, i);
        if (c->score > best->score || (c->score == best->score && c->row < best->row))
            best = c;
    }
    return best;
}

static fv_status suppress(fv_stream *stream, const fv_suppress_job *job, fv_error *err)
{
    (void)stream, (void)err;
    const size_t size = fv_candidate_size(job->in.extra_count);
    for (int image = 0; image < job->in.images; image++) {
        int left = job->in.counts[image], count = 0;
        while (left > 0 && count < job->out.capacity) {
            fv_candidate *kept = candidate_at(&job->out, image, count++);
            memcpy(kept, best_candidate(&job->in, image, left), size);
            for (int i = left - 1; i >= 0; i--) {
                fv_candidate *other = candidate_at(&job->in, image, i);
                if (other->row == kept->row || hides(job, kept, other))
                    memmove(other, candidate_at(&job->in, image, --left), size);
            }
        }
        job->out.counts[image] = count;
    }
    return FV_OK;
}

const fv_frame_kernels fv_frame_reference = {
    .preprocess = preprocess,
    .resample = resample,
    .overlay = overlay,
    .collect = collect,
    .suppress = suppress,
};
