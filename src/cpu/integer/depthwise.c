/*
 * Integer convolution with one input for each output channel. A patch of the input is first turned
 * into words that each hold a channel's last few levels along a row. One product of words then
 * covers that many taps, with the channels in the lanes.
 */
#include "cpu/integer/layer.h"

enum {
#ifdef FV_HAS_QUADS
    WORD_TAPS = 4,
    ORIGIN = FV_QUAD_ORIGIN,
#else
    WORD_TAPS = 2,
    ORIGIN = 0,
#endif
    TAP_BITS = 32 / WORD_TAPS,
    VECTORS = 4,
    PART = VECTORS * FV_LANES, /* channels */
    PART_BYTES = VECTORS * FV_VECTOR_BYTES,
    ROWS = 3,               /* pixels in registers */
    PATCH_BYTES = 32 << 10, /* of words, to aim for */
    MAX_PATCH_WIDTH = 20,
    ROWS_AHEAD =
        2, /* are prefetched, as a patch's rows are too short for the processor to notice */
};

/* The newest tap is a word's lowest. */
FV_INLINE fv_uvec ready(fv_uvec taps)
{
#ifdef FV_HAS_QUADS
    return taps;
#else
    return fv_wready_pairs(taps);
#endif
}

FV_INLINE fv_uvec dot(fv_uvec sum, fv_uvec x, fv_uvec w)
{
#ifdef FV_HAS_QUADS
    return fv_wdot_quads(sum, x, w);
#else
    /* The second factor may stay in memory. */
    return fv_wdot_pairs(sum, w, x);
#endif
}

/* A row of a window is covered from its right end. Taps past the left one have no weight. */
static int word_count(const fv_window *window)
{
    return window->y.size * (int)fv_div_up(window->x.size, WORD_TAPS);
}

static int inputs_for(const fv_window_axis *axis, int outputs)
{
    return (outputs - 1) * axis->stride + axis->size;
}

/* Each part has a row that its sums start from, and then a row for each word. */
static int64_t part_offset(const fv_int_layer *layer, int part)
{
    return (int64_t)part * (1 + word_count(&layer->window)) * PART_BYTES;
}

static void pack_channel(const fv_int_layer *layer, const int8_t *filter, uint32_t *lane)
{
    const int width = layer->window.x.size;
    uint32_t *word = lane;
    for (int y = 0; y < layer->window.y.size; y++, filter += width) {
        for (int back = 0; back < width; back++) {
            const int8_t weight = filter[width - 1 - back];
            word += back % WORD_TAPS == 0 ? PART : 0;
            *word |= ((uint32_t)weight & ((1u << TAP_BITS) - 1)) << back % WORD_TAPS * TAP_BITS;
            *lane += (uint32_t)(weight * (ORIGIN - layer->zero));
        }
    }
}

static void pack_parts(const fv_node *conv, const void *how, void *packed)
{
    const fv_int_layer *layer = how;
    const int8_t *filter = conv->inputs[FV_CONV_WEIGHTS]->data;
    for (int c = 0; c < layer->window.out_channels; c++, filter += fv_taps(&layer->window))
        pack_channel(layer, filter,
                     (uint32_t *)((uint8_t *)packed + part_offset(layer, c / PART)) + c % PART);
    for (int part = 0; part < layer->parts; part++)
        for (int64_t at = part_offset(layer, part) + PART_BYTES; at < part_offset(layer, part + 1);
             at += FV_VECTOR_BYTES)
            fv_wstore((uint8_t *)packed + at, ready(fv_wload((uint8_t *)packed + at)));
}

static fv_status pack(fv_int_layer *layer, fv_step *step, fv_error *err)
{
    return fv_step_pack(step, layer->node, "depthwise words",
                        (size_t)part_offset(layer, layer->parts), pack_parts, layer,
                        (const void **)&layer->weights, err);
}

typedef struct scratch {
    fv_patch *patch;
    fv_place *places;
    int32_t *corners; /* where each output's window starts in `words`, in bytes */
    int32_t *offsets; /* from there to each of its words */
    uint8_t *words;   /* [row][column][channel of one part] */
    uint8_t *sums;
    int32_t row_bytes;
} scratch;

static scratch carve(const fv_int_layer *layer, fv_carver *carver)
{
    const fv_window *window = &layer->window;
    const int64_t pixels = fv_round_up(layer->block, ROWS);
    scratch made = {.row_bytes = inputs_for(&window->x, layer->patch_width) * PART_BYTES};
    made.patch = fv_carve(carver, 1, sizeof(fv_patch));
    made.places = fv_carve(carver, pixels, sizeof(fv_place));
    made.corners = fv_carve(carver, pixels, sizeof(int32_t));
    made.offsets = fv_carve(carver, word_count(window), sizeof(int32_t));
    made.words = fv_carve(carver, inputs_for(&window->y, layer->patch_height), made.row_bytes);
    made.sums = fv_carve(carver, pixels, PART_BYTES);
    return made;
}

static void load(const fv_int_job *job, int64_t block, void *memory)
{
    const fv_int_layer *layer = job->layer;
    const fv_window *window = &layer->window;
    scratch own = carve(layer, &(fv_carver){memory});
    const fv_patch patch = fv_patch_at(window, layer->patch_height, layer->patch_width, block);
    *own.patch = patch;
    int count = 0;
    for (int y = 0; y < patch.y.count; y++) {
        for (int x = 0; x < patch.x.count; x++, count++) {
            own.places[count] = fv_patch_place(job, &patch, y, x);
            own.corners[count] =
                y * window->y.stride * own.row_bytes + x * window->x.stride * PART_BYTES;
        }
    }
    for (; count % ROWS != 0; count++)
        own.corners[count] = 0;
    for (int y = 0; y < window->y.size; y++)
        for (int x = window->x.size - 1; x >= 0; x -= WORD_TAPS)
            *own.offsets++ = y * own.row_bytes + x * PART_BYTES;
}

/* Adds `count` pixels to the words of a row. Returns where the next go. */
FV_INLINE uint8_t *shift_in(int vectors, fv_uvec *taps, uint8_t *to, const uint8_t *from,
                            int64_t stride, int count)
{
    for (; count > 0; count--, from += stride, to += PART_BYTES) {
        FV_UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            taps[v] = taps[v] << TAP_BITS | (fv_wload_bytes(from + v * FV_LANES) ^ ORIGIN);
            fv_wstore(to + v * FV_VECTOR_BYTES, ready(taps[v]));
        }
    }
    return to;
}

/* How many of a patch's `columns` lie left of input position `x`. */
static int columns_before(const fv_window_axis *axis, const fv_span *span, int columns, int64_t x)
{
    return (int)fv_min(fv_div_up(fv_max(x - span->input, 0), axis->dilation), columns);
}

FV_INLINE void make_words(int vectors, const fv_int_job *job, const scratch *own, int first,
                          int channels)
{
    const fv_window_axis *x = &job->layer->window.x, *y = &job->layer->window.y;
    const fv_patch patch = *own->patch;
    const uint8_t *padding = job->layer->padding;
    const int64_t pixel = job->input.pixel, stride = pixel * x->dilation;
    const uintptr_t ahead = (uintptr_t)(ROWS_AHEAD * job->input.row * y->dilation);
    const int columns = inputs_for(x, patch.x.count), rows = inputs_for(y, patch.y.count);
    const int left = columns_before(x, &patch.x, columns, 0);
    const int right = columns_before(x, &patch.x, columns, x->in);
    /* A last vector that is not full reads on into the next pixels, where the row has them. */
    const int64_t over = vectors * FV_LANES - channels;
    const int64_t reach = over == 0 ? 0 : pixel > 0 ? fv_div_up(over, pixel) : x->in;
    const int whole = (int)fv_max(columns_before(x, &patch.x, columns, x->in - reach), left);

    for (int row = 0, at = patch.y.input; row < rows; row++, at += y->dilation) {
        fv_uvec taps[VECTORS] = {0};
        uint8_t *to = own->words + (int64_t)row * own->row_bytes;
        const bool is_inside = fv_is_inside(y, at) && left < right;
        to = shift_in(vectors, taps, to, padding, 0, is_inside ? left : columns);
        if (!is_inside)
            continue;
        const uint8_t *from =
            fv_pixel_at(&job->input, patch.image, at, patch.x.input + left * x->dilation) + first;
        for (int column = 0; column < whole - left; column++)
            __builtin_prefetch((const void *)((uintptr_t)(from + column * stride) + ahead));
        to = shift_in(vectors, taps, to, from, stride, whole - left);
        for (int column = whole; column < right; column++) {
            uint8_t few[PART] = {0};
            fv_copy_bytes(few, from + (column - left) * stride, channels);
            to = shift_in(vectors, taps, to, few, 0, 1);
        }
        shift_in(vectors, taps, to, padding, 0, columns - right);
    }
}

FV_INLINE void add_word(int vectors, fv_uvec sums[ROWS][VECTORS], const uint8_t *const *windows,
                        int64_t offset, const uint8_t *weights)
{
    FV_UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        const fv_uvec w = fv_wload(weights + v * FV_VECTOR_BYTES);
        FV_UNROLL
        for (int r = 0; r < ROWS; r++)
            sums[r][v] = dot(sums[r][v], fv_wload(windows[r] + offset + v * FV_VECTOR_BYTES), w);
    }
}

FV_INLINE void sum_windows(int vectors, scratch own, const uint8_t *start, int words, int pixels)
{
    for (int first = 0; first < pixels; first += ROWS) {
        fv_uvec sums[ROWS][VECTORS];
        const uint8_t *windows[ROWS], *weights = start;
        FV_UNROLL
        for (int r = 0; r < ROWS; r++) {
            windows[r] = own.words + own.corners[first + r];
            FV_UNROLL
            for (int64_t v = 0; v < vectors; v++)
                sums[r][v] = fv_wload(start + v * FV_VECTOR_BYTES);
        }
        int word = 0;
        do
            add_word(vectors, sums, windows, own.offsets[word], weights += PART_BYTES);
        while (++word < words);
        FV_UNROLL
        for (int i = 0; i < ROWS * vectors; i++, own.sums += FV_VECTOR_BYTES)
            fv_wstore(own.sums, sums[i / vectors][i % vectors]);
    }
}

static void convolve(const fv_int_job *job, int64_t block, int part, void *memory)
{
    (void)block;
    const fv_int_layer *layer = job->layer;
    const scratch own = carve(layer, &(fv_carver){memory});
    const int first = part * PART, channels = (int)fv_min(layer->window.out_channels - first, PART);
    const int pixels = own.patch->y.count * own.patch->x.count, words = word_count(&layer->window);
    const uint8_t *start = layer->weights + part_offset(layer, part);
    if (pixels == 0)
        return;
#define CASE(vectors)                                    \
    case vectors:                                        \
        make_words(vectors, job, &own, first, channels); \
        sum_windows(vectors, own, start, words, pixels); \
        break
    switch (fv_div_up(channels, FV_LANES)) {
        CASE(1);
        CASE(2);
        CASE(3);
    default:
        CASE(VECTORS);
    }
#undef CASE
    fv_finish_sums(&layer->finish, &(fv_sums){own.sums, own.places, pixels, first, channels});
}

/* Evens out the spans of an axis, which have at most `inputs` inputs if one output allows. */
static int span_size(const fv_window_axis *axis, int64_t inputs)
{
    const int64_t outputs = fv_div_up(axis->out, axis->dilation);
    const int64_t most = fv_max(inputs - axis->size, 0) / axis->stride + 1;
    return (int)fv_div_up(outputs, fv_div_up(outputs, most));
}

static double plan(fv_int_layer *layer)
{
    const fv_window *window = &layer->window;
    if (window->groups != window->in_channels || window->groups != window->out_channels)
        return FV_UNFIT;
    layer->patch_width = span_size(&window->x, fv_max(MAX_PATCH_WIDTH, 3 * window->x.size));
    const int columns = inputs_for(&window->x, layer->patch_width);
    layer->patch_height = span_size(
        &window->y, fv_max(PATCH_BYTES / PART_BYTES / columns, 2 * (int64_t)window->y.size));
    layer->block = layer->patch_height * layer->patch_width;
    layer->blocks = fv_patch_count(window, layer->patch_height, layer->patch_width);
    layer->parts = (int)fv_div_up(window->out_channels, PART);
    fv_carver sizes = {0};
    carve(layer, &sizes);
    layer->scratch_size = sizes.used;

    const double inputs = (double)columns * inputs_for(&window->y, layer->patch_height);
    const double output = 1 + 0.75 * word_count(window) + fv_finish_cycles(&layer->finish);
    const double vectors = (double)fv_div_up(window->out_channels, FV_LANES);
    return fv_int_cycles(layer, 100 + 5 * layer->block,
                         200 * layer->parts + vectors * (1.5 * inputs + layer->block * output));
}

const fv_int_algorithm fv_int_depthwise = {
    .plan = plan, .pack = pack, .load = load, .convolve = convolve};
