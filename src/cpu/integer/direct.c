/*
 * Integer convolution of any geometry: a block's windows are copied into a matrix, which is then
 * multiplied by each panel of weights. Weights are kept as quads. Where the product takes pairs,
 * both sides are widened in the cache, the even bytes of each quad first and then the odd ones.
 */
#include "cpu/integer/light.h"
#include "cpu/integer/windows.h"

enum {
    PART = 64, /* channels: a cache line of each output pixel */
    MIN_BLOCK = 56,
    MAX_BLOCK = 112,
    LEAST_SHARE = 12, /* pixels that are worth a block of their own */
};

typedef struct block_state {
    fv_words words;
    fv_taken taken;
} block_state;

typedef struct scratch {
    block_state *state;
    fv_place *places;
    uint8_t *windows, *sums;
    uint8_t *factors; /* the windows as the product takes them */
    uint8_t *wide_panel;
    fv_taken_quad *taken;
} scratch;

static scratch carve(const fv_int_layer *layer, fv_carver *carver)
{
    const int64_t size = (int64_t)layer->block * layer->depth + FV_VECTOR_BYTES;
    scratch made = {fv_carve(carver, 1, sizeof(block_state))};
    made.places = fv_carve(carver, layer->block, sizeof(fv_place));
    made.sums = fv_carve(carver, layer->block, PART * sizeof(int32_t));
    made.factors = made.windows = fv_carve(carver, size, 1);
#ifndef FV_HAS_QUADS
    made.factors = fv_carve(carver, size, sizeof(int16_t));
    made.wide_panel = fv_carve(carver, layer->depth, FV_INT_PANEL * sizeof(int16_t));
#endif
#ifdef FV_HAS_LIGHT_QUADS
    made.taken =
        fv_carve(carver, fv_taken_capacity(layer->block, layer->depth), sizeof(fv_taken_quad));
#endif
    return made;
}

/* Each channel has a word that its sum starts from, and then its weights. */
static int64_t channel_bytes(const fv_int_layer *layer)
{
    return FV_WORD_BYTES + layer->depth;
}

static int64_t panel_offset(const fv_int_layer *layer, int group, int channel)
{
    return (group * fv_round_up(layer->group_outputs, FV_LANES) + channel) * channel_bytes(layer);
}

/* Puts `count` weights, `step` apart, into a lane of a panel from its byte `k` on. */
static void pack_weights(uint8_t *lane, size_t pitch, size_t k, const int8_t *from, int64_t step,
                         int count)
{
    for (; k % FV_WORD_BYTES == 0 && count >= FV_WORD_BYTES; count -= FV_WORD_BYTES) {
        const int8_t quad[] = {from[0], from[step], from[2 * step], from[3 * step]};
        memcpy(lane + k / FV_WORD_BYTES * pitch, quad, sizeof quad);
        k += FV_WORD_BYTES, from += FV_WORD_BYTES * step;
    }
    for (; count > 0; count--, k++, from += step)
        lane[k / FV_WORD_BYTES * pitch + k % FV_WORD_BYTES] = (uint8_t)*from;
}

/* Into one lane of a panel, whose rows are `pitch` bytes apart. */
static void pack_channel(const fv_int_layer *layer, int channel, uint8_t *lane, int64_t pitch)
{
    const fv_window *window = &layer->window;
    const int taps = fv_taps(window), inputs = window->in_channels / window->groups;
    const int outputs = window->out_channels / window->groups;
    const int64_t length = (int64_t)inputs * taps;
    const int8_t *filter =
        (const int8_t *)layer->node->inputs[FV_CONV_WEIGHTS]->data + channel * length;
    size_t k = (size_t)(channel % layer->group_outputs / outputs) * (size_t)inputs;
    for (int tap = 0; tap < taps; tap++, k += (size_t)layer->group_inputs)
        pack_weights(lane + pitch, (size_t)pitch, k, filter + tap, taps, inputs);

    int32_t start = 0;
    for (int64_t i = 0; i < length && layer->origin != layer->zero; i++)
        start += filter[i];
    start *= layer->origin - layer->zero;
    memcpy(lane, &start, sizeof start);
}

static void pack_panels(const fv_node *conv, const void *how, void *packed)
{
    (void)conv;
    const fv_int_layer *layer = how;
    for (int channel = 0; channel < layer->window.out_channels; channel++) {
        const int own = channel % layer->group_outputs, lane = own % FV_INT_PANEL;
        const int64_t panel = panel_offset(layer, channel / layer->group_outputs, own - lane);
        const int64_t vectors = fv_panel_vectors(layer->group_outputs - (own - lane));
        pack_channel(layer, channel, (uint8_t *)packed + panel + (int64_t)lane * FV_WORD_BYTES,
                     vectors * FV_VECTOR_BYTES);
    }
}

static fv_status pack(fv_int_layer *layer, fv_step *step, fv_error *err)
{
    return fv_step_pack(step, layer->node, "panels of quads",
                        (size_t)panel_offset(layer, layer->groups, 0), pack_panels, layer,
                        (const void **)&layer->weights, err);
}

static int64_t pixel_count(const fv_window *window)
{
    return (int64_t)window->batch * window->y.out * window->x.out;
}

static fv_pixel_block block_at(const fv_int_layer *layer, int64_t index)
{
    const int64_t pixels = pixel_count(&layer->window), blocks = layer->blocks / layer->groups;
    const int64_t place = index / layer->groups, first = fv_share_start(pixels, place, blocks);
    return (fv_pixel_block){(int)(index % layer->groups),
                            (int)(fv_share_start(pixels, place + 1, blocks) - first), first};
}

#ifdef FV_HAS_QUADS
static fv_words make_factors(const fv_int_layer *layer, const scratch *own, int pixels)
{
    const int size = FV_QUAD_ORIGIN != 0 ? pixels * layer->depth : 0;
    for (int at = 0; at < size; at += FV_VECTOR_BYTES)
        fv_wstore(own->windows + at,
                  (fv_uvec)((fv_bytes)fv_wload(own->windows + at) - FV_QUAD_ORIGIN));
    return FV_QUADS;
}
#else
/* Each half of a row may run over, into what is written next. */
static void widen_windows(uint8_t *to, fv_byte_rows from, uint16_t origin)
{
    for (; from.pixels > 0; from.pixels--, from.data += from.depth) {
        for (int at = 0; at < from.depth; at += FV_VECTOR_BYTES)
            fv_wstore(to + at, (fv_uvec)(((fv_shorts)fv_wload(from.data + at) & 255) - origin));
        to += from.depth;
        for (int at = 0; at < from.depth; at += FV_VECTOR_BYTES)
            fv_wstore(to + at, (fv_uvec)(((fv_shorts)fv_wload(from.data + at) >> 8) - origin));
        to += from.depth;
    }
}

static fv_words make_factors(const fv_int_layer *layer, const scratch *own, int pixels)
{
    const fv_byte_rows windows = {own->windows, pixels, layer->depth};
#ifdef FV_HAS_LIGHT_QUADS
    own->state->taken.quads = own->taken;
    if (fv_lighten(own->factors, windows, layer->origin, layer->group_outputs, &own->state->taken))
        return FV_QUADS;
#endif
    widen_windows(own->factors, windows, (uint16_t)layer->origin);
    return FV_PAIRS;
}
#endif

static void load(const fv_int_job *job, int64_t index, void *memory)
{
    const scratch own = carve(job->layer, &(fv_carver){memory});
    const fv_pixel_block block = block_at(job->layer, index);
    fv_gather_windows(job, block, own.windows, own.places);
    own.state->words = make_factors(job->layer, &own, block.count);
}

/* Makes it a product of pairs, with its weights at `to`. */
static void widen_panel(fv_product *product, uint8_t *to)
{
    const uint8_t *from = product->weights;
    const int64_t size = (int64_t)product->depth * product->vectors * FV_VECTOR_BYTES;
    for (int64_t at = 0; at < size; at += FV_VECTOR_BYTES) {
        const fv_shorts quads = (fv_shorts)fv_wload(from + at);
        fv_wstore(to + at, fv_wready_pairs((fv_uvec)((fv_signed_shorts)(quads << 8) >> 8)));
        fv_wstore(to + size + at, fv_wready_pairs((fv_uvec)((fv_signed_shorts)quads >> 8)));
    }
    product->words = FV_PAIRS;
    product->weights = to;
    product->depth *= 2;
}

/* Of quads, for the panel that starts `done` channels into `sums`. */
static fv_product product_at(const fv_int_layer *layer, const scratch *own, const fv_sums *sums,
                             int done)
{
    const int channel = sums->first_channel + done, outputs = layer->group_outputs;
    const int vectors = fv_panel_vectors(sums->channels - done);
    const int64_t width = (int64_t)vectors * FV_LANES, size = width * channel_bytes(layer);
    const uint8_t *panel =
        layer->weights + panel_offset(layer, channel / outputs, channel % outputs);
    return (fv_product){
        .words = FV_QUADS,
        .pixels = sums->pixels,
        .vectors = vectors,
        .depth = layer->depth / FV_WORD_BYTES,
        .inputs = own->factors,
        .weights = panel + width * FV_WORD_BYTES,
        .start = panel,
        .sums = own->sums + (ptrdiff_t)done * FV_WORD_BYTES,
        .sums_pitch = fv_round_up(sums->channels, FV_LANES) * FV_WORD_BYTES,
        .ahead = panel + size,
        .ahead_bytes = size,
    };
}

static void multiply(const fv_int_layer *layer, const scratch *own, const fv_sums *sums)
{
    for (int done = 0; done < sums->channels; done += FV_INT_PANEL) {
        fv_product product = product_at(layer, own, sums, done);
        if (own->state->words == FV_PAIRS)
            widen_panel(&product, own->wide_panel);
        fv_product_run(&product);
    }
#ifdef FV_HAS_LIGHT_QUADS
    for (int done = 0; done < sums->channels && own->state->words == FV_QUADS;) {
        const fv_product first = product_at(layer, own, sums, done);
        const int panels = (int)fv_max((sums->channels - done) / FV_INT_PANEL, 1);
        fv_add_taken(&first, panels, &own->state->taken);
        done += panels * FV_INT_PANEL;
    }
#endif
}

static void convolve(const fv_int_job *job, int64_t index, int part, void *memory)
{
    const fv_int_layer *layer = job->layer;
    const scratch own = carve(layer, &(fv_carver){memory});
    const fv_pixel_block block = block_at(layer, index);
    const int first = part * PART, channels = (int)fv_min(layer->group_outputs - first, PART);
    const fv_sums sums = {own.sums, own.places, block.count,
                          block.group * layer->group_outputs + first, channels};
    multiply(layer, &own, &sums);
    fv_finish_sums(&layer->finish, &sums);
}

/* Groups too small to fill a vector are joined, with zero weights between them. */
static void join_groups(fv_int_layer *layer)
{
    const fv_window *window = &layer->window;
    const int inputs = window->in_channels / window->groups;
    const int outputs = window->out_channels / window->groups;
    int joined = (int)fv_clamp(FV_LANES / outputs, 1, window->groups);
    while (window->groups % joined != 0)
        joined--;
    layer->groups = window->groups / joined;
    layer->group_inputs = joined * inputs;
    layer->group_outputs = joined * outputs;
    layer->depth = (int)fv_round_up((int64_t)fv_taps(window) * layer->group_inputs, FV_OCTET);
}

/*
 * Light quads want small numbers. A low zero may have levels below it, as after a SiLU; a high one
 * has none if it is that of an int8 tensor after a ReLU.
 */
static int origin_for(int zero)
{
#ifdef FV_HAS_QUADS
    (void)zero;
    return FV_QUAD_ORIGIN;
#else
    return zero < 64 ? 0 : zero;
#endif
}

static fv_words likely_words(const fv_int_layer *layer)
{
#if defined(FV_HAS_QUADS) || defined(FV_HAS_LIGHT_QUADS)
    return layer->origin == origin_for(0) ? FV_QUADS : FV_PAIRS;
#else
    (void)layer;
    return FV_PAIRS;
#endif
}

/* A block should stay in the second-level cache while the panels pass over it. */
static void choose_blocks(fv_int_layer *layer)
{
    const int64_t pixels = pixel_count(&layer->window), threads = layer->cpu->threads;
    const int64_t most = fv_clamp(layer->cpu->l2_bytes / 4 / layer->depth, MIN_BLOCK, MAX_BLOCK);
    int64_t blocks = fv_div_up(pixels, most);
    layer->parts = (int)fv_div_up(layer->group_outputs, PART);
    /* Threads share out whichever is larger, pixels or weights, and each reads all of the other. */
    const int64_t wanted = pixels >= layer->group_outputs / 2
                               ? fv_round_up(blocks, threads)
                               : fv_div_up(threads, (int64_t)layer->parts * layer->groups);
    blocks = fv_max(blocks, fv_min(wanted, pixels / LEAST_SHARE));
    layer->block = (int)fv_div_up(pixels, blocks);
    layer->blocks = blocks * layer->groups;
}

static double plan(fv_int_layer *layer)
{
    join_groups(layer);
    if (layer->depth / FV_WORD_BYTES > UINT16_MAX)
        return FV_UNFIT;
    layer->origin = origin_for(layer->zero);
    choose_blocks(layer);
    fv_carver sizes = {0};
    carve(layer, &sizes);
    layer->scratch_size = sizes.used;

    const fv_words words = likely_words(layer);
    const int depth = layer->depth / (words == FV_PAIRS ? 2 : 4), outputs = layer->group_outputs;
    const double loading = 2 + 3 * layer->window.y.size + 4.0 * layer->depth / FV_VECTOR_BYTES;
    const double finishing =
        (double)fv_div_up(outputs, FV_LANES) * fv_finish_cycles(&layer->finish);
    return fv_int_cycles(layer, 200 + layer->block * loading,
                         fv_product_cycles(words, layer->block, depth, outputs) +
                             layer->block * finishing);
}

const fv_int_algorithm fv_int_direct = {
    .plan = plan, .pack = pack, .load = load, .convolve = convolve};
