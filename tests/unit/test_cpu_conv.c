/* What the harness does not ask of the CPU's convolutions: non-finite inputs, and repeatability. */
#include <stdlib.h>

#include "backend/weights.h"
#include "cpu_stream.h"
#include "graph/evaluate.h"
#include "harness/random.h"
#include "ops/conv.h"
#include "unit.h"

typedef struct layer {
    int outputs, size, stride, dilation, groups;
} layer;

/* A chain of convolutions, with its input and output in buffers 1 and 2. */
typedef struct network {
    fv_graph *graph;
    fv_value *input, *output;
    fv_step step;
    float *dense; /* the input, row-major */
} network;

static float *fill(float *to, int64_t count, float range)
{
    dice d = {(uint64_t)count};
    for (int64_t i = 0; i < count; i++)
        to[i] = uniform(&d, -range, range);
    return to;
}

static fv_value *add_conv(fv_graph *graph, fv_value *x, const layer *l)
{
    const fv_shape shape = FV_SHAPE(l->outputs, x->shape.dims[1] / l->groups, l->size, l->size);
    fv_value *weights = fv_graph_constant(graph, FV_F32, &shape, NULL);
    fill(weights->data, fv_shape_count(&shape), sqrtf(3.0f / (float)fv_shape_span(&shape, 1, 4)));
    const int pad = l->size / 2 * l->dilation;
    const fv_conv_attrs attrs = {
        .window.strides = FV_INTS(l->stride, l->stride),
        .window.dilations = FV_INTS(l->dilation, l->dilation),
        .window.pads = FV_INTS(pad, pad, pad, pad),
        .group = l->groups,
        .activation = {FV_CLIP, 0, INFINITY},
    };
    return FV_EMIT(graph, &fv_op_conv, &attrs, x, weights);
}

static void place(fv_value *value, int buffer)
{
    const int64_t channels = value->shape.dims[1];
    value->view = channels == 3 ? fv_view_dense(&value->shape, FV_F32)
                                : fv_view_channels_last(&value->shape, FV_F32, channels);
    value->view.buffer = buffer;
}

static network build(fv_device *device, fv_shape shape, const layer *layers, int count)
{
    network net = {fv_graph_create(), .step = {.node_count = count, device, FV_F32}};
    net.graph->is_specialised = true;
    const fv_port port = {.name = "x", .dtype = FV_F32, .shape = shape};
    net.output = net.input = fv_graph_add_input(net.graph, &port);
    for (int i = 0; i < count; i++) {
        net.output = add_conv(net.graph, net.output, &layers[i]);
        net.step.nodes[i] = net.output->producer;
    }
    fv_graph_add_output(net.graph, &port, net.output);
    place(net.input, 1);
    place(net.output, 2);
    net.dense = fill(malloc(fv_shape_bytes(&shape, FV_F32)), fv_shape_count(&shape), 1);
    return net;
}

static void release(network *net)
{
    fv_graph_release(net->graph);
    free(net->dense);
}

/* The output, row-major, for the caller to free. NULL if the tactic does not fit. */
static float *run(const network *net, fv_stream *stream, const fv_tactic *tactic)
{
    fv_step step = net->step;
    step.tactic = tactic;
    if (fv_step_cost(&step) == FV_UNFIT)
        return NULL;
    fv_weights weights = {step.device};
    assert_ok(fv_step_prepare(&step, &weights, &err));
    const fv_shape *in = &net->input->shape, *out = &net->output->shape;
    const fv_view dense_in = fv_view_dense(in, FV_F32), dense_out = fv_view_dense(out, FV_F32);
    void *buffers[] = {fv_alloc_aligned(step.workspace_size), malloc(fv_shape_bytes(in, FV_F32)),
                       malloc(fv_shape_bytes(out, FV_F32))};
    float *result = malloc(fv_shape_bytes(out, FV_F32));
    fv_view_copy(in, buffers[1], &net->input->view, net->dense, &dense_in);
    assert_ok(tactic->run(&step, stream, buffers, &err));
    fv_view_copy(out, result, &dense_out, buffers[2], &net->output->view);

    for (size_t i = 0; i < FV_COUNT(buffers); i++)
        free(buffers[i]);
    fv_step_release(&step);
    fv_weights_trim(&weights);
    return result;
}

static void compare(const char *tactic, const float *got, const fv_value *reference)
{
    const float *wanted = reference->data;
    int64_t finite = 0, infinite = 0, nans = 0;
    for (int64_t i = 0; i < fv_shape_count(&reference->shape); i++) {
        finite += isfinite(wanted[i]) != 0;
        infinite += isinf(wanted[i]) != 0;
        nans += isnan(wanted[i]) != 0;
        if (isnan(wanted[i]) ? !isnan(got[i])
                             : got[i] != wanted[i] && !(fabsf(got[i] - wanted[i]) < 1e-4f))
            fail_msg("%s: element %d is %g, not %g", tactic, (int)i, got[i], wanted[i]);
    }
    assert_true(infinite > 0 && nans > 0 && finite > infinite + nans);
}

/* Returns how many tactics were checked. */
static int check_non_finite(fv_stream *stream, int channels, layer l)
{
    const fv_device *device = stream->device;
    const int side = 31;
    network net = build(stream->device, FV_SHAPE(1, channels, side, side), &l, 1);
    net.dense[0] = INFINITY;
    net.dense[side * side + 12 * side + 12] = NAN;
    net.dense[2 * side * side + 24 * side + 18] = -INFINITY;
    const fv_value input = {.dtype = FV_F32, .shape = net.input->shape, .data = net.dense};
    fv_value reference;
    assert_ok(fv_graph_evaluate(net.graph, &input, &reference, NULL, &err));

    int checked = 0;
    for (int i = 0; i < device->tactic_count; i++) {
        float *got = run(&net, stream, device->tactics[i]);
        if (got)
            compare(device->tactics[i]->name, got, &reference);
        checked += got != NULL;
        free(got);
    }
    fv_blob_release(reference.blob);
    release(&net);
    return checked;
}

/* Winograd's transforms mix a tile's inputs, so alone they would spoil all of its outputs. */
TEST(infinities_and_nans_reach_only_their_own_windows)
{
    assert_int_equal(check_non_finite(*state, 20, (layer){41, 3, 1, 1, 1}), 7);
    assert_int_equal(check_non_finite(*state, 20, (layer){2, 3, 1, 3, 1}), 8);
    assert_int_equal(check_non_finite(*state, 20, (layer){24, 3, 2, 1, 1}), 5);
    assert_int_equal(check_non_finite(*state, 20, (layer){16, 5, 1, 1, 1}), 5);
    assert_int_equal(check_non_finite(*state, 3, (layer){40, 7, 2, 1, 1}), 2);
    assert_int_equal(check_non_finite(*state, 20, (layer){20, 3, 1, 1, 20}), 2);
}

TEST(a_chain_gives_the_same_bits_whoever_takes_each_strip)
{
    fv_stream *stream = *state;
    const layer layers[] = {{32, 3, 1, 1, 1}, {32, 3, 1, 1, 32}, {32, 3, 1, 1, 1}};
    network net = build(stream->device, FV_SHAPE(1, 32, 150, 48), layers, FV_COUNT(layers));
    int checked = 0;
    for (int i = 0; i < stream->device->tactic_count; i++) {
        float *first = run(&net, stream, stream->device->tactics[i]);
        for (int again = 0; first && again < 10; again++, checked++) {
            float *next = run(&net, stream, stream->device->tactics[i]);
            assert_memory_equal(first, next, fv_shape_bytes(&net.output->shape, FV_F32));
            free(next);
        }
        free(first);
    }
    assert_true(checked > 0);
    release(&net);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(infinities_and_nans_reach_only_their_own_windows),
        cmocka_unit_test(a_chain_gives_the_same_bits_whoever_takes_each_strip),
    };
    return cmocka_run_group_tests(tests, open_stream, close_stream);
}
