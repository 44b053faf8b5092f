#include "engine/mock.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/context.h"
#include "graph/evaluate.h"
#include "harness/random.h"

/* No address with this bit can be followed. */
#define DEVICE_BIT ((uintptr_t)1 << 55)

enum {
    MOST_OPERANDS = 16
};

mock_counters mock;

typedef struct mock_stream {
    fv_stream base;
    dice order;
} mock_stream;

struct fv_program {
    const fv_step *const *steps;
    int count;
    void *const *buffers;
    bool in_order;
    bool is_done[];
};

static void *on_host(const fv_device *device, const void *address)
{
    assert(device->is_host != (bool)((uintptr_t)address & DEVICE_BIT));
    return (void *)((uintptr_t)address & ~DEVICE_BIT);
}

static const mock_row *row_of(const fv_step *step)
{
    return step->tactic->params;
}

double mock_cost(const fv_step *step)
{
    return row_of(step)->price ? row_of(step)->price(step) : row_of(step)->cost;
}

fv_status mock_prepare(fv_step *step, fv_error *err)
{
    mock.prepares++;
    step->workspace_size = row_of(step)->workspace;
    return row_of(step)->fails_to_prepare ? fv_fail(err, FV_ERR_MEMORY, "no room to pack") : FV_OK;
}

static void transfer(const fv_step *step, void *const *buffers, const fv_value *value, void *dense,
                     bool stores)
{
    void *there = on_host(step->device, fv_step_address(step, buffers, value));
    fv_view view = value->view;
    view.offset = 0;
    const fv_view plain = fv_view_dense(&value->shape, value->dtype);
    if (stores)
        fv_view_copy(&value->shape, there, &view, dense, &plain);
    else
        fv_view_copy(&value->shape, dense, &plain, there, &view);
}

static fv_status poison(const fv_value *like, fv_value *out, fv_error *err)
{
    *out = (fv_value){.dtype = like->dtype, .shape = like->shape};
    FV_TRY(fv_value_allocate(out, err));
    memset(out->data, 0xff, fv_shape_bytes(&out->shape, out->dtype));
    return FV_OK;
}

static void scribble_on_workspace(const fv_step *step, void *const *buffers)
{
    memset(on_host(step->device, fv_step_workspace(step, buffers)), 0xff, step->workspace_size);
}

/* `result` holds input 0 on entry, unless this is the chain's first node. */
static fv_status run_node(const fv_step *step, int index, void *const *buffers, fv_value *result,
                          fv_error *err)
{
    const fv_node *node = step->nodes[index];
    assert(node->input_count <= MOST_OPERANDS && node->output_count == 1);
    fv_value values[MOST_OPERANDS] = {*result}, *inputs[MOST_OPERANDS] = {&values[0]};
    fv_status status = FV_OK;
    for (int i = index > 0; i < node->input_count && status == FV_OK; i++) {
        inputs[i] = node->inputs[i] ? &values[i] : NULL;
        if (inputs[i] && (status = poison(node->inputs[i], &values[i], err)) == FV_OK)
            transfer(step, buffers, node->inputs[i], values[i].data, false);
    }
    if (status == FV_OK)
        status = fv_node_evaluate(node, inputs, result, err);
    for (int i = 0; i < node->input_count; i++)
        fv_blob_release(values[i].blob);
    return status;
}

fv_status mock_run(const fv_step *step, fv_stream *stream, void *const *buffers, fv_error *err)
{
    (void)stream;
    if (row_of(step)->fails_to_run)
        return fv_fail(err, FV_ERR_DEVICE, "the launch failed");

    /* Spoiling all that it may write, before it reads, shows up any overlap with the inputs. */
    const fv_value *output = fv_step_last(step)->outputs[0];
    fv_value result;
    FV_TRY(poison(output, &result, err));
    transfer(step, buffers, output, result.data, true);
    scribble_on_workspace(step, buffers);
    fv_blob_release(result.blob);
    result = (fv_value){0};

    for (int i = 0; i < step->node_count; i++)
        FV_TRY(run_node(step, i, buffers, &result, err));
    for (int64_t i = 0; row_of(step)->skew != 0 && i < fv_shape_count(&result.shape); i++)
        ((float *)result.data)[i] += row_of(step)->skew;
    transfer(step, buffers, output, result.data, true);
    scribble_on_workspace(step, buffers);
    fv_blob_release(result.blob);
    return FV_OK;
}

static fv_status record(fv_stream *stream, const fv_step *const *steps, int count,
                        void *const *buffers, bool in_order, fv_program **out, fv_error *err)
{
    if (!(*out = malloc(sizeof **out + (size_t)count)))
        return fv_out_of_memory(err);
    **out = (fv_program){steps, count, buffers, in_order || !stream->device->runs_branches};
    mock.recordings++;
    return FV_OK;
}

static bool is_ready(const fv_program *program, int index)
{
    const fv_step *step = program->steps[index];
    for (int i = 0; i < index; i++) {
        bool waits = program->in_order;
        for (int k = 0; k < step->after_count; k++)
            waits |= step->after[k] == program->steps[i];
        if (waits && !program->is_done[i])
            return false;
    }
    return !program->is_done[index];
}

static bool share_workspace(const fv_step *a, const fv_step *b)
{
    return a->workspace_size > 0 && b->workspace_size > 0 &&
           a->workspace_offset < b->workspace_offset + b->workspace_size &&
           b->workspace_offset < a->workspace_offset + a->workspace_size;
}

static fv_status launch(fv_stream *stream, fv_program *program, fv_error *err)
{
    memset(program->is_done, 0, (size_t)program->count);
    for (int left = program->count; left > 0; left--) {
        int next = between(&((mock_stream *)stream)->order, 0, program->count - 1);
        while (!is_ready(program, next))
            next = (next + 1) % program->count;
        const fv_step *step = program->steps[next];
        for (int i = 0; i < program->count; i++)
            if (i != next && is_ready(program, i) && share_workspace(step, program->steps[i]))
                return fv_fail(err, FV_ERR_DEVICE, "steps %d and %d race for a workspace", i, next);
        FV_TRY(step->tactic->run(step, stream, program->buffers, err));
        program->is_done[next] = true;
    }
    return FV_OK;
}

static fv_status time_program(fv_stream *stream, fv_program *program, int count, double *seconds,
                              fv_error *err)
{
    mock.timings++;
    double total = 0;
    for (int i = 0; i < program->count; i++) {
        const fv_step *step = program->steps[i];
        total += row_of(step)->seconds > 0 ? row_of(step)->seconds : mock_cost(step);
        total += program->in_order ? 0 : row_of(step)->in_company;
    }
    for (int i = 0; i < count; i++)
        seconds[i] = mock.timings == mock.lucky_timing ? total / 2 : total;
    return launch(stream, program, err);
}

static void free_program(fv_stream *stream, fv_program *program)
{
    (void)stream;
    free(program);
}

static fv_status copy(fv_stream *stream, fv_direction direction, void *to, const void *from,
                      size_t size, fv_error *err)
{
    (void)err;
    memcpy(direction == FV_TO_HOST ? to : on_host(stream->device, to),
           direction == FV_TO_DEVICE ? from : on_host(stream->device, from), size);
    return FV_OK;
}

static fv_status wait_for(fv_stream *stream, fv_error *err)
{
    (void)stream, (void)err;
    return FV_OK;
}

static fv_status flag_non_finite(fv_stream *stream, const fv_value *value, void *address, int *flag,
                                 fv_error *err)
{
    fv_value dense;
    FV_TRY(poison(value, &dense, err));
    const fv_view plain = fv_view_dense(&value->shape, value->dtype);
    fv_view view = value->view;
    view.offset = 0;
    fv_view_copy(&value->shape, dense.data, &plain, on_host(stream->device, address), &view);
    for (int64_t i = 0; i < fv_shape_count(&value->shape); i++)
        *flag |= !isfinite(((const float *)dense.data)[i]);
    fv_blob_release(dense.blob);
    return FV_OK;
}

static void destroy(fv_stream *stream)
{
    free(stream);
}

static fv_status create_stream(fv_device *device, fv_stream **out, fv_error *err)
{
    static const fv_stream_ops ops = {destroy, copy,         wait_for,     record,
                                      launch,  time_program, free_program, flag_non_finite};
    mock_stream *stream = malloc(sizeof *stream);
    if (!stream)
        return fv_out_of_memory(err);
    *stream = (mock_stream){{&ops, device}};
    *out = &stream->base;
    return FV_OK;
}

static fv_status allocate_staging(fv_device *device, size_t size, void **out, fv_error *err)
{
    (void)device;
    if ((mock.allocation_limit && size > mock.allocation_limit) ||
        posix_memalign(out, FV_BUFFER_ALIGNMENT, size + 1) != 0)
        return fv_fail(err, FV_ERR_MEMORY, "the device has no room for %zu bytes", size);
    memset(*out, 0xff, size);
    mock.allocations++;
    mock.live_allocations++;
    return FV_OK;
}

static void free_staging(fv_device *device, void *memory)
{
    (void)device;
    mock.live_allocations--;
    free(memory);
}

static fv_status allocate(fv_device *device, size_t size, void **out, fv_error *err)
{
    FV_TRY(allocate_staging(device, size, out, err));
    *out = (void *)((uintptr_t)*out | (device->is_host ? 0 : DEVICE_BIT));
    return FV_OK;
}

static void free_memory(fv_device *device, void *memory)
{
    free_staging(device, on_host(device, memory));
}

static fv_status upload(fv_device *device, void *to, const void *from, size_t size, fv_error *err)
{
    (void)err;
    memcpy(on_host(device, to), from, size);
    return FV_OK;
}

static void close_device(fv_device *device)
{
    free(device);
}

fv_device *mock_open(const fv_tactic *const *tactics)
{
    static const fv_device_ops ops = {close_device, allocate, free_memory,  allocate_staging,
                                      free_staging, upload,   create_stream};
    fv_device *device = malloc(sizeof *device);
    if (!device)
        return NULL;
    *device = (fv_device){.ops = &ops,
                          .id = "mock",
                          .name = "Mock",
                          .runs_branches = true,
                          .has_fp16 = true,
                          .pitch_alignment = 16,
                          .fp32_flops = 1e9,
                          .fp16_flops = 1e9,
                          .bytes_per_second = 1e9,
                          .tactics = tactics};
    while (tactics[device->tactic_count])
        device->tactic_count++;
    return device;
}
