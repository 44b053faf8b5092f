/*
 * Several layers as one step. A task pulls a strip of the last layer's rows through the chain, a
 * band at a time. Each layer's results go to a ring of just the rows that the next still needs, so
 * they never leave the cache. A thread that goes on to the next strip finds its rings ready; one
 * that jumps makes again the rows that the strip shares with the one above.
 */
#include "cpu/kernels/conv_layer.h"
#include "ops/pool.h"

enum {
    BAND_PIXELS = 72, /* the least that the last layer makes at a time */
    STRIPS_PER_THREAD = 12,
};

/* Starts a thread's scratch; its rings follow, then the layers' own scratch. */
typedef struct progress {
    int64_t next_task;
    int made[FV_MAX_FUSED]; /* each layer's rows before this one are done with, or in its ring */
} progress;

typedef struct chain {
    int count;
    fv_layer layers[FV_MAX_FUSED];
    size_t ring_offsets[FV_MAX_FUSED]; /* of each layer's output, in a thread's scratch */
    size_t rings_size, scratch_size;
    int strips; /* in each image */
} chain;

/* Gives the layer its quickest algorithm, and as many more `rows` a call as that one likes. */
static double plan_fastest(fv_layer *layer)
{
    static const fv_algorithm *const candidates[] = {
        &fv_direct,
        &fv_narrow,
        &fv_stem,
        &fv_depthwise,
        &fv_max_pool,
        &fv_winograd[FV_TILE_6],
        &fv_winograd[FV_TILE_8],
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
    const int64_t each = fv_clamp(height / (least * fv_max(last->rows, 3)), 1, STRIPS_PER_THREAD);
    return threads == 1 ? 1 : (int)fv_min(least * each, fv_div_up(height, last->row_multiple));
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

/* For the thread with the most strips, which are taken to be adjacent. */
static double chain_cycles(const chain *made, const double *per_row)
{
    const fv_layer *last = &made->layers[made->count - 1];
    const int threads = last->cpu->threads, height = last->window.y.out;
    const int64_t strips = fv_div_up((int64_t)made->strips * last->window.batch, threads);
    const double images = fmax(1, (double)strips / made->strips);
    int64_t rows = fv_min(height, fv_div_up(strips * height, made->strips));
    double cycles = spill_cycles(made, (double)fv_div_up(rows, last->rows));
    for (int i = made->count - 1; i >= 0; i--) {
        const fv_window_axis *y = &made->layers[i].window.y;
        cycles += per_row[i] * (double)fv_round_up(rows, made->layers[i].row_multiple);
        rows = fv_min(fv_reach(y, rows) - (threads <= 2 ? y->pad : 0), y->in);
    }
    return images * cycles;
}

static double plan(chain *made, const fv_step *step)
{
    *made = (chain){.count = step->node_count,
                    .rings_size = (size_t)fv_round_up(sizeof(progress), FV_LINE_BYTES)};
    fv_layer *layers = made->layers, *last = &layers[made->count - 1];
    for (int i = 0; i < made->count; i++) {
        if (!fv_layer_describe(&layers[i], step, step->nodes[i]))
            return FV_UNFIT;
        if (i > 0)
            join(&layers[i - 1], &layers[i]);
    }

    double per_row[FV_MAX_FUSED];
    int64_t band = fv_div_up(BAND_PIXELS, last->window.x.out);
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
    return chain_cycles(made, per_row);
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

typedef struct strip {
    const chain *chain;
    int image;
    fv_operands operands[FV_MAX_FUSED];
    progress *progress;
    void *scratch;
} strip;

/* Has layer `index` make its rows up to `bottom`, after those that they need. */
static void pull(const strip *work, int index, int64_t bottom) /* NOLINT(misc-no-recursion) */
{
    const fv_layer *layer = &work->chain->layers[index];
    const fv_window_axis *y = &layer->window.y;
    int *made = &work->progress->made[index];
    bottom = fv_min(fv_round_up(fv_max(bottom, 0), layer->row_multiple), y->out);
    while (*made < bottom) {
        const fv_band band = {work->image, *made, (int)fv_min(*made + layer->rows, bottom)};
        if (index > 0)
            pull(work, index - 1, fv_reach(y, band.bottom) - y->pad);
        layer->algorithm->run_band(layer, &work->operands[index], band, work->scratch);
        *made = band.bottom;
    }
}

/* Winograd's tiles keep their places, so results do not depend on which thread takes a strip. */
static void start_afresh(const chain *made, progress *state, int top)
{
    for (int i = made->count - 1; i >= 0; i--) {
        const fv_layer *layer = &made->layers[i];
        state->made[i] = top - top % layer->row_multiple;
        top = (int)fv_max(0, state->made[i] * layer->window.y.stride - layer->window.y.pad);
    }
}

typedef struct chain_job {
    const fv_step *step;
    void *const *buffers;
} chain_job;

static void *scratch_of(const chain_job *job, int worker)
{
    const chain *made = job->step->state;
    return (char *)fv_step_workspace(job->step, job->buffers) + (size_t)worker * made->scratch_size;
}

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
    char *memory = scratch_of(job, worker);
    strip work = {made, (int)(task / made->strips), .progress = scratch_of(job, worker),
                  .scratch = memory + made->rings_size};
    for (int i = 0; i < made->count; i++) {
        work.operands[i] = fv_layer_operands(&made->layers[i], job->step, job->buffers);
        if (i > 0)
            work.operands[i - 1].output.data = work.operands[i].input.data =
                (float *)(memory + made->ring_offsets[i - 1]);
    }

    const fv_layer *last = &made->layers[made->count - 1];
    const int64_t index = task % made->strips;
    if (index == 0 || task != work.progress->next_task)
        start_afresh(made, work.progress, strip_start(last, index, made->strips));
    work.progress->next_task = task + 1;
    pull(&work, made->count - 1, strip_start(last, index + 1, made->strips));
}

static fv_status run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    (void)err;
    const chain *made = step->state;
    const chain_job job = {step, buffers};
    for (int worker = 0; worker < fv_cpu_of(step->device)->threads; worker++)
        ((progress *)scratch_of(&job, worker))->next_task = 0;
    fv_cpu_parallel(stream, run_strip, &job, (int64_t)made->strips * made->layers[0].window.batch);
    return FV_OK;
}

#define CONV (&fv_op_conv)
#define POOL (&fv_op_pool)
#define ROW(row_name, ...)                                                               \
    {                                                                                    \
        .name = (row_name), .ops = {__VA_ARGS__}, .packs_constants = true, .cost = cost, \
        .prepare = prepare, .run = run                                                   \
    }

static const fv_tactic rows[] = {
    ROW("chain-conv-conv", CONV, CONV),
    ROW("chain-conv-conv-conv", CONV, CONV, CONV),
    ROW("chain-conv-conv-conv-conv", CONV, CONV, CONV, CONV),
    ROW("chain-conv-pool", CONV, POOL),
    ROW("chain-pool-conv", POOL, CONV),
    ROW("chain-conv-conv-pool", CONV, CONV, POOL),
};

FV_CPU_FAMILY(conv_chain, rows);
