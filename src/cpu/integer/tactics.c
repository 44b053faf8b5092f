/* The tactics that run an IntegerConv. */
#include "cpu/integer/layer.h"
#include "ops/integer_conv.h"

/* A thread's scratch starts with the number of the block that it holds. */
enum {
    HEADER_BYTES = FV_LINE_BYTES,
    NO_BLOCK = -1,
};

static bool has_adjacent_channels(const fv_value *value)
{
    return !value || value->shape.dims[1] == 1 || value->view.strides[1] == 1;
}

static bool fits(const fv_node *node, const fv_window *window)
{
    for (int i = FV_CONV_WEIGHTS; i <= FV_CONV_SCALES; i++)
        if (i != FV_CONV_RESIDUAL && node->inputs[i] && !fv_value_is_constant(node->inputs[i]))
            return false;
    return node->inputs[0]->shape.rank == 4 && window->in_channels > 0 &&
           fv_is_modest(&window->y) && fv_is_modest(&window->x) &&
           has_adjacent_channels(node->inputs[0]) && has_adjacent_channels(node->outputs[0]) &&
           has_adjacent_channels(node->inputs[FV_CONV_RESIDUAL]);
}

static double plan(fv_int_layer *layer, const fv_step *step, const fv_int_algorithm *algorithm)
{
    const fv_node *node = step->nodes[0];
    *layer = (fv_int_layer){
        .node = node,
        .cpu = fv_cpu_of(step->device),
        .algorithm = algorithm,
        .window = fv_conv_window(node),
        .zero = ((const fv_integer_conv_attrs *)node->attrs)->input_zero,
        .finish = fv_finish_of(node),
    };
    return fits(node, &layer->window) ? algorithm->plan(layer) : FV_UNFIT;
}

static double cost(const fv_step *step)
{
    fv_int_layer layer;
    return fv_layers_cost(step, plan(&layer, step, step->tactic->params));
}

static fv_status prepare(fv_step *step, fv_error *err)
{
    fv_int_layer *layer = step->state = FV_ARENA_NEW(&step->arena, fv_int_layer, 1);
    if (!layer)
        return fv_out_of_memory(err);
    plan(layer, step, step->tactic->params);
    if (layer->algorithm->is_exact && !layer->algorithm->is_exact(layer))
        plan(layer, step, &fv_int_direct);
    step->workspace_size = (size_t)layer->cpu->threads * (HEADER_BYTES + layer->scratch_size);

    const size_t size = (size_t)layer->window.x.size * layer->window.in_channels + FV_VECTOR_BYTES;
    uint8_t *padding = FV_ARENA_NEW(&step->arena, uint8_t, size);
    if (!padding)
        return fv_out_of_memory(err);
    layer->padding = memset(padding, layer->zero, size);
    FV_TRY(fv_finish_prepare(&layer->finish, step, err));
    return layer->algorithm->pack(layer, step, err);
}

static int64_t *header_of(const fv_int_job *job, int worker)
{
    return (int64_t *)(job->workspace + (size_t)worker * (HEADER_BYTES + job->layer->scratch_size));
}

static void run_task(const void *context, int64_t task, int worker)
{
    const fv_int_job *job = context;
    const fv_int_layer *layer = job->layer;
    const int64_t block = task / layer->parts;
    int64_t *loaded = header_of(job, worker);
    void *scratch = (char *)loaded + HEADER_BYTES;
    if (*loaded != block)
        layer->algorithm->load(job, block, scratch);
    *loaded = block;
    layer->algorithm->convolve(job, block, (int)(task % layer->parts), scratch);
}

static fv_byte_images images_of(const fv_step *step, void *const *buffers, const fv_value *value)
{
    const int64_t *strides = value->view.strides, size = (int64_t)fv_dtype_size(value->view.dtype);
    return (fv_byte_images){fv_step_address(step, buffers, value), strides[0] * size,
                            strides[2] * size, strides[3] * size};
}

static fv_status run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    (void)err;
    const fv_int_layer *layer = step->state;
    const fv_value *output = layer->node->outputs[0];
    const fv_value *residual = layer->node->inputs[FV_CONV_RESIDUAL];
    const fv_int_job job = {
        .layer = layer,
        .input = images_of(step, buffers, layer->node->inputs[FV_CONV_INPUT]),
        .residual = images_of(step, buffers, residual ? residual : output),
        .output = images_of(step, buffers, output),
        .workspace = fv_step_workspace(step, buffers),
    };
    for (int worker = 0; worker < layer->cpu->threads; worker++)
        *header_of(&job, worker) = NO_BLOCK;
    fv_cpu_parallel(stream, run_task, &job, layer->blocks * layer->parts);
    return FV_OK;
}

#define ROW(row_name, algorithm)                                                  \
    {                                                                             \
        .name = (row_name), .ops = {&fv_op_integer_conv}, .params = &(algorithm), \
        .packs_constants = true, .cost = cost, .prepare = prepare, .run = run     \
    }

static const fv_tactic rows[] = {
    ROW("int-direct", fv_int_direct),
    ROW("int-winograd", fv_int_winograd),
    ROW("int-depthwise", fv_int_depthwise),
};

const fv_cpu_family FV_PER_SET(fv_cpu_integer) = {rows, FV_COUNT(rows)};
