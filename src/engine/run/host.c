/* The host's part of a run: reading values, and the references of nodes that have no tactic. */
#include <stdlib.h>

#include "base/limits.h"
#include "engine/run/section.h"
#include "graph/evaluate.h"
#include "ops/control.h"

void *fv_runner_address(const fv_runner *runner, const fv_value *value)
{
    const fv_view *view = &value->view;
    return (char *)runner->buffers[view->buffer] +
           view->offset * (int64_t)fv_dtype_size(view->dtype);
}

/* Copies all the bytes that a value spans between the device and the bounce buffer. */
static fv_status bounce(fv_runner *runner, const fv_value *value, fv_direction direction,
                        fv_error *err)
{
    fv_stream *stream = runner->stream;
    const fv_extent extent = fv_extent_of(value);
    const size_t size = extent.end - extent.start;
    FV_TRY(fv_buffer_reserve(&runner->bounce, stream->device, size, err));
    void *there = (char *)runner->buffers[value->view.buffer] + extent.start;
    void *here = runner->bounce.data;
    if (size > 0)
        FV_TRY(stream->ops->copy(stream, direction, direction == FV_TO_HOST ? here : there,
                                 direction == FV_TO_HOST ? there : here, size, err));
    return stream->ops->wait(stream, err);
}

fv_status fv_runner_peek(fv_runner *runner, const fv_value *value, fv_glimpse *out, fv_error *err)
{
    *out = (fv_glimpse){runner->buffers[value->view.buffer], value->view};
    if (runner->stream->device->is_host)
        return runner->stream->ops->wait(runner->stream, err);
    FV_TRY(bounce(runner, value, FV_TO_HOST, err));
    out->data = runner->bounce.data;
    out->view.offset -= (int64_t)(fv_extent_of(value).start / fv_dtype_size(value->view.dtype));
    return FV_OK;
}

fv_status fv_runner_read(fv_runner *runner, const fv_value *value, void *dense, fv_error *err)
{
    fv_glimpse seen;
    FV_TRY(fv_runner_peek(runner, value, &seen, err));
    const fv_view to = fv_view_dense(&value->shape, value->dtype);
    fv_view_copy(&value->shape, dense, &to, seen.data, &seen.view);
    return FV_OK;
}

static fv_status write_back(fv_runner *runner, const fv_value *value, const void *dense,
                            fv_error *err)
{
    /* The bytes between the elements may be another value's, so they make the round trip too. */
    fv_glimpse seen;
    FV_TRY(fv_runner_peek(runner, value, &seen, err));
    const fv_view from = fv_view_dense(&value->shape, value->dtype);
    fv_view_copy(&value->shape, seen.data, &seen.view, dense, &from);
    return runner->stream->device->is_host ? FV_OK : bounce(runner, value, FV_TO_DEVICE, err);
}

/* Gives a value's stand-in dense memory: the value's own if that will do, or else a lasting blob.
 */
static fv_status make_room(fv_runner *runner, const fv_value *value, fv_error *err)
{
    fv_value *stand_in = &runner->on_host[value->id];
    if (stand_in->blob)
        return FV_OK;
    *stand_in = (fv_value){.name = value->name, .dtype = value->dtype, .shape = value->shape};
    if (!runner->stream->device->is_host || !fv_value_is_plain(value))
        return fv_value_allocate(stand_in, err);
    stand_in->data = fv_runner_address(runner, value);
    return FV_OK;
}

/* Fills the start of `runner->operands`. */
static fv_status gather_inputs(fv_runner *runner, const fv_node *node, fv_error *err)
{
    FV_TRY(runner->stream->ops->wait(runner->stream, err));
    for (int i = 0; i < node->input_count; i++) {
        fv_value *input = runner->operands[i] = node->inputs[i];
        if (!input || fv_value_is_constant(input))
            continue;
        fv_value *stand_in = runner->operands[i] = &runner->on_host[input->id];
        if (!fv_value_has_shape(input))
            continue;
        FV_TRY(make_room(runner, input, err));
        if (stand_in->blob)
            FV_TRY(fv_runner_read(runner, input, stand_in->data, err));
    }
    return FV_OK;
}

fv_status fv_run_reference(fv_runner *runner, const fv_node *node, fv_error *err)
{
    FV_TRY(gather_inputs(runner, node, err));
    fv_node call = *node;
    call.inputs = runner->operands;
    call.outputs = runner->operands + node->input_count;
    for (int i = 0; i < node->output_count; i++) {
        FV_TRY(make_room(runner, node->outputs[i], err));
        call.outputs[i] = &runner->on_host[node->outputs[i]->id];
    }
    const fv_status status = node->op->reference(&call, err);
    if (status != FV_OK) {
        fv_error_prefix(err, "%s (%s)", node->name, node->type);
        return status;
    }
    for (int i = 0; i < node->output_count; i++)
        if (call.outputs[i]->blob)
            FV_TRY(write_back(runner, node->outputs[i], call.outputs[i]->data, err));
    return FV_OK;
}

static fv_status evaluate(fv_runner *runner, const fv_node *node, fv_value *results, fv_error *err)
{
    bool is_done = false;
    if (node->op == &fv_op_section) {
        for (int i = 0; i < node->input_count; i++) {
            fv_value *input = node->inputs[i];
            runner->operands[i] = fv_value_has_shape(input) ? input : &runner->on_host[input->id];
        }
        FV_TRY(fv_run_section(runner, node, runner->operands, results, &is_done, err));
    }
    if (is_done)
        return FV_OK;
    FV_TRY(gather_inputs(runner, node, err));
    return fv_node_evaluate(node, runner->operands, results, err);
}

static fv_status run_tail_node(fv_runner *runner, const fv_node *node, fv_error *err)
{
    fv_value *results = calloc((size_t)node->output_count, sizeof *results);
    if (!results)
        return fv_out_of_memory(err);
    const fv_status status = evaluate(runner, node, results, err);
    for (int i = 0; status == FV_OK && i < node->output_count; i++) {
        fv_value *stand_in = &runner->on_host[node->outputs[i]->id];
        fv_blob_release(stand_in->blob);
        *stand_in = results[i];
    }
    free(results);
    return status;
}

/* Its results are all kept until the next run, so they count with the arena. */
fv_status fv_run_tail(fv_runner *runner, fv_error *err)
{
    size_t held = runner->plan->arena_bytes;
    FV_EACH_NODE(node, runner->plan->graph) {
        if (fv_role_of(node) != FV_ROLE_TAIL)
            continue;
        FV_TRY(run_tail_node(runner, node, err));
        for (int i = 0; i < node->output_count; i++) {
            const fv_value *result = &runner->on_host[node->outputs[i]->id];
            held += fv_shape_bytes(&result->shape, result->dtype);
        }
        FV_TRY(fv_limit_check(&fv_limit_arena_bytes, (int64_t)held, err,
                              "the memory of a run's tensors, up to %s,", node->name));
    }
    return FV_OK;
}
