/*
 * Several layers as one step. Each thread takes a strip of the last layer's rows and pulls them
 * through the chain, a band at a time. A layer's results go to a ring of just the rows that the
 * next still needs, so they never leave the cache. Rows that two strips need are made twice.
 */
#include "cpu/kernels/conv_layer.h"
#include "ops/pool.h"

enum {
    BAND_PIXELS = 48, /* with variant 0; each further variant doubles it */
    STRIPS_PER_THREAD = 4,
    MIN_SPARE_STRIP = 24, /* rows, below which strips are not multiplied to balance the threads */
};

typedef struct chain {
    int count;
    fv_layer layers[FV_MAX_FUSED];
    size_t ring_offsets[FV_MAX_FUSED]; /* of each layer's output, in a thread's scratch */
    size_t rings_size, scratch_size;
    int strips; /* in each image */
} chain;

static double plan_fastest(fv_layer *layer)
{
    static const fv_algorithm *const candidates[] = {
        &fv_direct, &fv_stem, &fv_depthwise, &fv_max_pool, &fv_winograd[1], &fv_winograd[2],
    };
    const int64_t wanted = layer->rows;
    const fv_algorithm *best = NULL;
    int64_t best_rows = 0;
    double least = FV_UNFIT;
    for (size_t i = 0; i < FV_COUNT(candidates); i++) {
        layer->rows = wanted;
        double cycles = fv_layer_plan(layer, candidates[i]);
        if (cycles < FV_UNFIT && layer->row_multiple > 1) {
            layer->rows = fv_min(fv_round_up(wanted, layer->row_multiple), layer->window.y.out);
            cycles = fv_layer_plan(layer, candidates[i]);
        }
        if (cycles / (double)layer->rows < least) {
            least = cycles / (double)layer->rows;
            best = candidates[i];
            best_rows = layer->rows;
        }
    }
    layer->rows = best_rows;
    return best ? fv_layer_plan(layer, best) : FV_UNFIT;
}

/* Makes the images between two layers a ring. Its length is settled later. */
static void join(fv_layer *maker, fv_layer *reader)
{
    const int channels = maker->window.out_channels;
    const int64_t pitch = channels % (8 * FV_LINE_FLOATS) == 0 ? fv_skewed(channels)
                          : channels < FV_LANES                ? channels
                                                               : fv_round_up(channels, FV_LANES);
    maker->layout.output = reader->layout.input =
        (fv_images){.channel = 1, .row = fv_skewed(pitch * maker->window.x.out), .pixel = pitch};
}

static size_t size_ring(fv_layer *maker, fv_layer *reader)
{
    const int64_t rows = fv_reach(&reader->window.y, reader->rows) + maker->row_multiple - 1;
    maker->layout.output.kept = reader->layout.input.kept = (int)fv_min(rows, maker->window.y.out);
    return (size_t)(maker->layout.output.kept * maker->layout.output.row) * sizeof(float);
}

static int choose_strips(const fv_layer *last)
{
    const int64_t threads = last->cpu->threads, height = last->window.y.out;
    const int64_t least = fv_div_up(threads, last->window.batch);
    const int64_t spare = fv_clamp(height / (least * MIN_SPARE_STRIP), 1, STRIPS_PER_THREAD);
    return threads == 1 ? 1 : (int)fv_min(least * spare, fv_div_up(height, last->row_multiple));
}

/* Weights and rings compete for the second-level cache; what does not fit comes from further. */
static double spill_cycles(const chain *made, double bands)
{
    double weights = 0;
    for (int i = 0; i < made->count; i++) {
        const fv_window *window = &made->layers[i].window;
        if (made->layers[i].node->op == &fv_op_conv)
            weights +=
                4.0 * fv_taps(window) * window->in_channels / window->groups * window->out_channels;
    }
    const double bytes = weights + (double)made->rings_size;
    const double room = 0.7 * (double)made->layers[0].cpu->l2_bytes;
    return 0.15 * weights + bands * 0.03 * fmax(0, bytes - room);
}

static double plan(chain *made, const fv_step *step)
{
    *made = (chain){.count = step->node_count};
    fv_layer *layers = made->layers, *last = &layers[made->count - 1];
    for (int i = 0; i < made->count; i++) {
        if (!fv_layer_describe(&layers[i], step, step->nodes[i]))
            return FV_UNFIT;
        if (i > 0)
            join(&layers[i - 1], &layers[i]);
    }

    double per_row[FV_MAX_FUSED];
    int64_t band = fv_div_up(BAND_PIXELS << step->variant, last->window.x.out);
    for (int i = made->count - 1; i >= 0; i--) {
        layers[i].threads = 1;
        layers[i].rows = fv_min(band, layers[i].window.y.out);
        per_row[i] = plan_fastest(&layers[i]);
        if (per_row[i] == FV_UNFIT)
            return FV_UNFIT;
        per_row[i] /= (double)layers[i].rows;
        band = layers[i].rows * layers[i].window.y.stride;
        made->scratch_size =
            (size_t)fv_max((int64_t)made->scratch_size, (int64_t)layers[i].scratch_size);
        if (&layers[i] != last) {
            made->ring_offsets[i] = made->rings_size;
            made->rings_size += size_ring(&layers[i], &layers[i + 1]);
        }
    }
    made->scratch_size += made->rings_size;
    made->strips = choose_strips(last);

    int64_t rows = fv_div_up(last->window.y.out, made->strips);
    double strip = spill_cycles(made, (double)fv_div_up(rows, last->rows));
    for (int i = made->count - 1; i >= 0; i--) {
        const fv_window_axis *y = &layers[i].window.y;
        strip += per_row[i] * (double)fv_round_up(rows, layers[i].row_multiple);
        rows = fv_min(fv_reach(y, rows) - (made->strips <= 2 ? y->pad : 0), y->in);
    }
    const int64_t tasks = (int64_t)made->strips * last->window.batch;
    return strip * (double)fv_div_up(tasks, last->cpu->threads);
}

static double cost(const fv_step *step)
{
    chain made;
    return fv_layers_cost(step, plan(&made, step));
}

static fv_status prepare(fv_step *step, fv_error *err)
{
    chain *made = step->state = FV_ARENA_NEW(&step->arena, chain, 1);
    if (!made)
        return fv_out_of_memory(err);
    plan(made, step);
    step->workspace_size = made->scratch_size * (size_t)fv_cpu_of(step->device)->threads;
    for (int i = 0; i < made->count; i++)
        FV_TRY(fv_layer_prepare(&made->layers[i], step, err));
    return FV_OK;
}

/* One strip on its way: each layer has made the rows before `pending.top`, and none is to pass
 * `pending.bottom`. */
typedef struct strip {
    const chain *chain;
    fv_operands operands[FV_MAX_FUSED];
    fv_band pending[FV_MAX_FUSED];
    void *scratch;
} strip;

static fv_band rows_read(const fv_layer *layer, fv_band band)
{
    const fv_window_axis *y = &layer->window.y;
    if (band.top >= band.bottom)
        return (fv_band){band.image};
    return (fv_band){band.image, (int)fv_max(0, band.top * y->stride - y->pad),
                     (int)fv_min(y->in, fv_reach(y, band.bottom) - y->pad)};
}

/* Has layer `index` make its rows up to `bottom`, after those that they need. */
static void pull(strip *work, int index, int bottom) /* NOLINT(misc-no-recursion) */
{
    const fv_layer *layer = &work->chain->layers[index];
    fv_band *pending = &work->pending[index];
    while (pending->top < bottom) {
        const int64_t rows =
            fv_min(layer->rows, fv_round_up(bottom - pending->top, layer->row_multiple));
        const fv_band band = {pending->image, pending->top,
                              (int)fv_min(pending->top + rows, pending->bottom)};
        if (index > 0)
            pull(work, index - 1, rows_read(layer, band).bottom);
        layer->algorithm->run_band(layer, &work->operands[index], band, work->scratch);
        pending->top = band.bottom;
    }
}

typedef struct chain_job {
    const fv_step *step;
    void *const *buffers;
} chain_job;

static int strip_start(const fv_layer *last, int64_t index, int64_t strips)
{
    const int64_t units = fv_div_up(last->window.y.out, last->row_multiple);
    return (int)fv_min(fv_share_start(units, index, strips) * last->row_multiple,
                       last->window.y.out);
}

static void run_strip(const void *context, int64_t task, int worker)
{
    const chain_job *job = context;
    const chain *made = job->step->state;
    char *memory =
        (char *)fv_step_workspace(job->step, job->buffers) + (size_t)worker * made->scratch_size;
    strip work = {.chain = made, .scratch = memory + made->rings_size};

    const int last = made->count - 1, index = (int)(task % made->strips);
    fv_band band = {(int)(task / made->strips),
                    strip_start(&made->layers[last], index, made->strips),
                    strip_start(&made->layers[last], index + 1, made->strips)};
    for (int i = last; i >= 0; i--) {
        work.pending[i] = band;
        band = rows_read(&made->layers[i], band);
        work.operands[i] = fv_layer_operands(&made->layers[i], job->step, job->buffers);
        if (i < last)
            work.operands[i].output.data = work.operands[i + 1].input.data =
                (float *)(memory + made->ring_offsets[i]);
    }
    pull(&work, last, work.pending[last].bottom);
}

static fv_status run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    (void)err;
    const chain *made = step->state;
    fv_cpu_parallel(stream, run_strip, &(chain_job){step, buffers},
                    (int64_t)made->strips * made->layers[0].window.batch);
    return FV_OK;
}

#define CONV (&fv_op_conv)
#define POOL (&fv_op_pool)
#define ROW(row_name, ...)                                                                \
    {                                                                                     \
        .name = (row_name), .ops = {__VA_ARGS__}, .variants = 3, .packs_constants = true, \
        .cost = cost, .prepare = prepare, .run = run                                      \
    }

static const fv_tactic rows[] = {
    ROW("chain-conv-conv", CONV, CONV),
    ROW("chain-conv-conv-conv", CONV, CONV, CONV),
    ROW("chain-conv-conv-conv-conv", CONV, CONV, CONV, CONV),
    ROW("chain-conv-pool", CONV, POOL),
    ROW("chain-pool-conv", POOL, CONV),
    ROW("chain-conv-conv-pool", CONV, CONV, POOL),
    ROW("chain-conv-pool-conv", CONV, POOL, CONV),
};

FV_CPU_FAMILY(conv_chain, rows);
