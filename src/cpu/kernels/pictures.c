/*
 * The frame kernels that make pictures. Each goes down a band of rows in narrow strips. A source
 * row is sampled at the strip's columns once, into a line of floats for each channel, and kept for
 * the output rows that follow; the rest is arithmetic on whole vectors.
 */
#include "base/half.h"
#include "cpu/kernels/frame.h"
#include "cpu/kernels/move.h"
#include "cpu/simd/maths.h"

enum {
    STRIP = 256,       /* columns, at most */
    LINES_SIZE = 4096, /* floats for all channels of one source row */
    COLOURS = 3,
};

typedef struct taps {
    int first, second;
    float weight;
} taps;

typedef struct ruler {
    float step, origin;
    int size;
    bool nearest;
} ruler;

static taps taps_at(const ruler *r, int64_t index)
{
    const float at = (float)index * r->step + r->origin, last = (float)(r->size - 1);
    const float u = at > 0 ? at < last ? at : last : 0;
    const int first = (int)(r->nearest ? u + 0.5f : u);
    const float weight = r->nearest ? 0 : u - (float)first;
    return (taps){first, first + (weight > 0), weight};
}

typedef struct strip strip;

/* Samples source row `y`. Channel c's line starts at lines + c * pitch. */
typedef void sample_fn(const strip *s, int y, float *lines);

struct strip {
    const void *source;
    sample_fn *sample;
    int64_t count,
        pitch;          /* columns; the pitch is whole vectors, and spare columns repeat the last */
    bool is_blended;    /* some weight is not zero */
    bool is_contiguous; /* the columns are adjacent source pixels */
    int32_t offsets[2][COLOURS][STRIP]; /* by tap; first in pixels, then as `sample` wants them */
    float weights[STRIP];

    int held[2]; /* source row y lies in lines[y % 2] */
    float lines[2][LINES_SIZE];
};

static void begin_strip(strip *s, const ruler *x, int64_t left, int64_t count)
{
    s->count = count;
    s->pitch = fv_round_up(count, FV_LANES);
    s->held[0] = s->held[1] = -1;
    s->is_blended = false;
    s->is_contiguous = true;
    for (int64_t i = 0; i < s->pitch; i++) {
        const int64_t column = fv_min(i, count - 1);
        const taps t = taps_at(x, left + column);
        s->offsets[0][0][i] = t.first;
        s->offsets[1][0][i] = t.second;
        s->weights[i] = t.weight;
        s->is_blended |= t.weight != 0;
        s->is_contiguous &= t.weight == 0 && t.first == s->offsets[0][0][0] + column;
    }
}

static const float *lines_of(strip *s, int y)
{
    if (s->held[y % 2] != y)
        s->sample(s, s->held[y % 2] = y, s->lines[y % 2]);
    return s->lines[y % 2];
}

FV_INLINE fv_vec lerp(fv_vec a, fv_vec b, fv_vec weight)
{
    return fv_vfma(b - a, weight, a);
}

/* One output row of a strip, between two source rows. */
typedef struct row {
    const float *above, *below;
    fv_vec weight;
    int64_t pitch;
} row;

FV_INLINE row row_at(strip *s, const ruler *y, int64_t index)
{
    const taps t = taps_at(y, index);
    return (row){lines_of(s, t.first), lines_of(s, t.second), fv_vset(t.weight), s->pitch};
}

FV_INLINE fv_vec value_at(const row *r, int64_t channel, int64_t i)
{
    const int64_t at = channel * r->pitch + i;
    return lerp(fv_vload(r->above + at), fv_vload(r->below + at), r->weight);
}

/* Rounds half up and saturates; NaN becomes 0. */
FV_INLINE fv_vec to_byte(fv_vec x)
{
    return fv_vfrom_int(fv_vto_int(fv_vmin(fv_vset(255), fv_vmax_number(x, fv_vzero())) + 0.5f));
}

/* Stores `count` >= 1 floats, which `from` has in whole vectors, `step` elements apart. */
static void store_line(void *data, fv_dtype dtype, int64_t at, int64_t step, float *from,
                       int64_t count)
{
    if (dtype == FV_F32) {
        fv_cpu_move((fv_matrix){(float *)data + at, 0, step}, (fv_matrix){from, 0, 1}, 1, count);
    } else if (dtype == FV_F16) {
        for (int64_t i = 0; i < count; i++)
            ((fv_half *)data)[at + i * step] = fv_half_from_float(from[i]);
    } else {
        uint8_t bytes[STRIP], *to = (uint8_t *)data + at;
        for (int64_t i = 0; i < count; i += FV_LANES)
            fv_vstore_u8(bytes + i, to_byte(fv_vload(from + i)));
        if (step == 1)
            memcpy(to, bytes, (size_t)count);
        for (int64_t i = 0; step != 1 && i < count; i++)
            to[i * step] = bytes[i];
    }
}

FV_INLINE void pick_bytes(uint8_t bytes[COLOURS][STRIP], const uint8_t *const rows[COLOURS],
                          const int32_t offsets[COLOURS][STRIP], int64_t count)
{
    const uint8_t *a = rows[0], *b = rows[1], *c = rows[2];
    for (int64_t i = 0; i < count; i++) {
        bytes[0][i] = a[offsets[0][i]];
        bytes[1][i] = b[offsets[1][i]];
        bytes[2][i] = c[offsets[2][i]];
    }
}

/* Whether a pixel of row `y` can be read as one word, which may take in a byte of what follows. */
static bool has_packed_words(const fv_pixels *source, int y)
{
    const fv_component *first = source->components;
    for (int c = 0; c < COLOURS; c++) {
        const fv_component *other = &source->components[c];
        if (other->data != first->data + c || other->step != first->step ||
            other->row_stride != first->row_stride || other->shift != 0)
            return false;
    }
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && y + 1 < source->height &&
           first->row_stride > 0;
}

static void sample_words(const strip *s, const uint8_t *from, float *lines)
{
    fv_ivec words[2][STRIP / FV_LANES];
    for (int tap = 0; tap <= s->is_blended; tap++) {
        for (int64_t i = 0, end = s->pitch; i < end; i += FV_LANES) {
            FV_UNROLL
            for (int lane = 0; lane < FV_LANES; lane++)
                memcpy((int32_t *)words[tap] + i + lane, from + s->offsets[tap][0][i + lane],
                       sizeof(int32_t));
        }
    }
    const int64_t pitch = s->pitch;
    for (int64_t i = 0; i < pitch; i += FV_LANES) {
        const fv_ivec first = words[0][i / FV_LANES], second = words[s->is_blended][i / FV_LANES];
        const fv_vec weight = fv_vload(s->weights + i);
        FV_UNROLL
        for (int c = 0; c < COLOURS; c++)
            fv_vstore(lines + c * pitch + i, lerp(fv_vfrom_int(first >> 8 * c & 255),
                                                  fv_vfrom_int(second >> 8 * c & 255), weight));
    }
}

static void sample_pixels(const strip *s, int y, float *lines)
{
    const fv_component *components = ((const fv_pixels *)s->source)->components;
    const uint8_t *rows[COLOURS];
    for (int c = 0; c < COLOURS; c++)
        rows[c] = components[c].data + (y >> components[c].shift) * components[c].row_stride;
    if (has_packed_words(s->source, y)) {
        sample_words(s, rows[0], lines);
        return;
    }
    uint8_t first[COLOURS][STRIP], second[COLOURS][STRIP];
    pick_bytes(first, rows, s->offsets[0], s->pitch);
    if (s->is_blended)
        pick_bytes(second, rows, s->offsets[1], s->pitch);

    for (int c = 0; c < COLOURS; c++, lines += s->pitch) {
        for (int64_t i = 0; i < s->pitch; i += FV_LANES) {
            const fv_vec a = fv_vload_u8(first[c] + i);
            fv_vstore(lines + i, s->is_blended
                                     ? lerp(a, fv_vload_u8(second[c] + i), fv_vload(s->weights + i))
                                     : a);
        }
    }
}

static void begin_pixel_strip(strip *s, const fv_pixels *source, const ruler *x, int64_t left,
                              int64_t count)
{
    begin_strip(s, x, left, count);
    s->source = source;
    s->sample = sample_pixels;
    for (int tap = 0; tap < 2; tap++)
        for (int c = COLOURS - 1; c >= 0; c--)
            for (int64_t i = 0; i < s->pitch; i++)
                s->offsets[tap][c][i] = (s->offsets[tap][0][i] >> source->components[c].shift) *
                                        source->components[c].step;
}

FV_INLINE fv_vec mix_colour(const float mix[4], const fv_vec p[COLOURS])
{
    return fv_vwithin(p[0] * mix[0] + p[1] * mix[1] + p[2] * mix[2] + mix[3], 0, 255);
}

static void store_colours(const fv_grid *out, int64_t x, int64_t y, float colours[COLOURS][STRIP],
                          int64_t count)
{
    for (int c = 0; c < out->channels; c++)
        store_line(out->data, out->dtype,
                   c * out->channel_stride + y * out->row_stride + x * out->column_stride,
                   out->column_stride, colours[c], count);
}

static void pad_rows(const fv_preprocess_job *job, int64_t first, int64_t end)
{
    float colours[COLOURS][STRIP];
    for (int c = 0; c < COLOURS; c++)
        for (int i = 0; i < STRIP; i++)
            colours[c][i] = job->pad * job->gain[c] + job->bias[c];
    for (int64_t y = first; y < end; y++) {
        const bool meets_window = y >= job->top && y < job->top + job->height;
        const int64_t spans[2][2] = {{0, meets_window ? job->left : 0},
                                     {meets_window ? job->left + job->width : 0, job->out.width}};
        for (int i = 0; i < 2; i++)
            for (int64_t x = spans[i][0]; x < spans[i][1]; x += STRIP)
                store_colours(&job->out, x, y, colours, fv_min(STRIP, spans[i][1] - x));
    }
}

static void preprocess_rows(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const fv_preprocess_job job = *(const fv_preprocess_job *)context;
    const ruler across = {job.x.step, job.x.origin, job.source.width, job.nearest};
    const ruler down = {job.y.step, job.y.origin, job.source.height, job.nearest};
    pad_rows(&job, first, end);

    strip s;
    float colours[COLOURS][STRIP];
    for (int64_t x = 0; x < job.width; x += STRIP) {
        begin_pixel_strip(&s, &job.source, &across, x, fv_min(STRIP, job.width - x));
        for (int64_t y = fv_max(first, job.top); y < fv_min(end, job.top + job.height); y++) {
            const row r = row_at(&s, &down, y - job.top);
            for (int64_t i = 0; i < r.pitch; i += FV_LANES) {
                const fv_vec p[] = {value_at(&r, 0, i), value_at(&r, 1, i), value_at(&r, 2, i)};
                FV_UNROLL
                for (int c = 0; c < COLOURS; c++)
                    fv_vstore(colours[c] + i,
                              mix_colour(job.source.mix[c], p) * job.gain[c] + job.bias[c]);
            }
            store_colours(&job.out, job.left + x, y, colours, s.count);
        }
    }
}

fv_status fv_cpu_preprocess(fv_stream *stream, const fv_preprocess_job *job, fv_error *err)
{
    (void)err;
    fv_cpu_parallel_ranges(stream, preprocess_rows, job, job->out.height, job->out.width / 4 + 1);
    return FV_OK;
}

static void paint_row(const fv_overlay_job *job, const float *lines, const strip *s, int64_t at)
{
    uint8_t paints[4][STRIP] = {{0}}, bytes[COLOURS][STRIP];
    for (int64_t i = 0; i < s->count; i++) {
        const uint8_t *paint = job->palette[job->mask[at + i]];
        FV_UNROLL
        for (int c = 0; c < 4; c++)
            paints[c][i] = paint[c];
    }
    for (int64_t i = 0; i < s->pitch; i += FV_LANES) {
        const fv_vec p[] = {fv_vload(lines + i), fv_vload(lines + s->pitch + i),
                            fv_vload(lines + 2 * s->pitch + i)};
        const fv_vec alpha = fv_vload_u8(paints[3] + i) / 255.0f;
        for (int c = 0; c < COLOURS; c++)
            fv_vstore_u8(bytes[c] + i, to_byte(lerp(mix_colour(job->source.mix[c], p),
                                                    fv_vload_u8(paints[c] + i), alpha)));
    }
    uint8_t *out = job->out + COLOURS * at;
    for (int64_t i = 0, count = s->count; i < count; i++) {
        FV_UNROLL
        for (int c = 0; c < COLOURS; c++)
            *out++ = bytes[c][i];
    }
}

static void overlay_rows(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const fv_overlay_job *job = context;
    const int width = job->source.width;
    strip s;
    for (int64_t x = 0; x < width; x += STRIP) {
        begin_pixel_strip(&s, &job->source, &(ruler){1, 0, width}, x, fv_min(STRIP, width - x));
        for (int64_t y = first; y < end; y++)
            paint_row(job, lines_of(&s, (int)y), &s, y * width + x);
    }
}

fv_status fv_cpu_overlay(fv_stream *stream, const fv_overlay_job *job, fv_error *err)
{
    (void)err;
    fv_cpu_parallel_ranges(stream, overlay_rows, job, job->source.height,
                           job->source.width / 4 + 1);
    return FV_OK;
}

static void sample_grid(const strip *s, int y, float *lines)
{
    const fv_grid *grid = s->source;
    float *from = (float *)grid->data + y * grid->row_stride;
    if (s->is_contiguous && s->count == s->pitch) {
        fv_cpu_move(
            (fv_matrix){lines, s->pitch, 1},
            (fv_matrix){from + s->offsets[0][0][0], grid->channel_stride, grid->column_stride},
            grid->channels, s->count);
        return;
    }
    for (int64_t i = 0; i < s->pitch; i += FV_LANES) {
        fv_ivec first, second;
        memcpy(&first, s->offsets[0][0] + i, sizeof first);
        memcpy(&second, s->offsets[1][0] + i, sizeof second);
        for (int c = 0; c < grid->channels; c++) {
            const float *plane = from + c * grid->channel_stride;
            const fv_vec a = fv_vgather(plane, first);
            fv_vstore(lines + c * s->pitch + i,
                      s->is_blended ? lerp(a, fv_vgather(plane, second), fv_vload(s->weights + i))
                                    : a);
        }
    }
}

static fv_vec classes_at(const fv_resample_job *job, const row *r, int64_t i)
{
    fv_vec highest = fv_vset(-INFINITY), best = fv_vset(job->ignore == 0), number = fv_vzero();
    for (int c = 0; c < job->source.channels; c++, number += 1.0f) {
        if (c == job->ignore)
            continue;
        const fv_vec x = value_at(r, c, i);
        const fv_vmask wins = fv_vless(highest, x);
        best = fv_vselect(wins, number, best);
        highest = fv_vselect(wins, x, highest);
    }
    return best;
}

/* The end of the output rows from `y` on that lie between the same two source rows. */
static int64_t end_of_run(const ruler *down, int64_t y, int64_t end)
{
    const taps start = taps_at(down, y);
    while (++y < end && taps_at(down, y).first == start.first &&
           taps_at(down, y).second == start.second)
        continue;
    return y;
}

/*
 * Between two source rows every score is linear. So a class that wins on the first and last rows
 * of such a run wins on all of them, and only vectors on a border need more work.
 */
static void write_classes(const fv_resample_job *job, strip *s, const ruler *down, int64_t x,
                          int64_t first, int64_t end)
{
    fv_vec top[STRIP / FV_LANES], bottom[STRIP / FV_LANES];
    float classes[STRIP];
    const row first_row = row_at(s, down, first), last_row = row_at(s, down, end - 1);
    for (int64_t i = 0, v = 0; i < s->pitch; i += FV_LANES, v++) {
        top[v] = classes_at(job, &first_row, i);
        bottom[v] = end - first > 1 ? classes_at(job, &last_row, i) : top[v];
    }
    for (int64_t y = first; y < end; y++) {
        const row r = row_at(s, down, y);
        for (int64_t i = 0, v = 0; i < s->pitch; i += FV_LANES, v++) {
            const bool is_known = y == first || y == end - 1 ||
                                  !fv_vany(fv_vless(fv_vzero(), fv_vabs(top[v] - bottom[v])));
            fv_vstore(classes + i, !is_known    ? classes_at(job, &r, i)
                                   : y == first ? top[v]
                                                : bottom[v]);
        }
        store_line(job->out, job->dtype, y * job->width + x, 1, classes, s->count);
    }
}

static void write_values(const fv_resample_job *job, strip *s, const ruler *down, int64_t x,
                         int64_t first, int64_t end)
{
    float values[STRIP];
    for (int64_t y = first; y < end; y++) {
        const row r = row_at(s, down, y);
        for (int64_t i = 0; i < r.pitch; i += FV_LANES) {
            const fv_vec value = value_at(&r, 0, i);
            fv_vstore(values + i,
                      (job->sigmoid ? fv_vsigmoid(value) : value) * job->gain + job->bias);
        }
        store_line(job->out, job->dtype, y * job->width + x, 1, values, s->count);
    }
}

static void resample_rows(const void *context, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const fv_resample_job *job = context;
    fv_grid source = job->source;
    source.channels = job->mode == FV_RESAMPLE_VALUE ? 1 : source.channels;
    const ruler across = {job->x.step, job->x.origin, source.width, job->nearest};
    const ruler down = {job->y.step, job->y.origin, source.height, job->nearest};
    const int64_t widest =
        fv_min(STRIP, LINES_SIZE / source.channels / FV_LANES * (int64_t)FV_LANES);

    strip s;
    s.source = &source;
    s.sample = sample_grid;
    for (int64_t x = 0; x < job->width; x += widest) {
        begin_strip(&s, &across, x, fv_min(widest, job->width - x));
        for (int tap = 0; tap < 2; tap++)
            for (int64_t i = 0; i < s.pitch; i++)
                s.offsets[tap][0][i] *= (int32_t)source.column_stride;
        for (int64_t y = first, next; y < end; y = next) {
            next = end_of_run(&down, y, end);
            (job->mode == FV_RESAMPLE_VALUE ? write_values : write_classes)(job, &s, &down, x, y,
                                                                            next);
        }
    }
}

fv_status fv_cpu_resample(fv_stream *stream, const fv_resample_job *job, fv_error *err)
{
    if (job->source.dtype != FV_F32)
        return fv_frame_reference.resample(stream, job, err);
    fv_cpu_parallel_ranges(stream, resample_rows, job, job->height, job->width / 4 + 1);
    return FV_OK;
}
