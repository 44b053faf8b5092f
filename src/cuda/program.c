/*
 * A program is one CUDA graph. Its edges are the steps' dependencies, so branches run side by side.
 * Where launches overlap, the edges are programmatic: a kernel starts once those before it have
 * called release_dependents(), and waits for their results in await_inputs().
 */
#include <assert.h>
#include <stdlib.h>

#include "cuda/gpu.h"

typedef struct fv_gpu_recording {
    fv_gpu *gpu;
    cu_graph *graph;
    cu_node **last_nodes; /* of each step so far */
    cu_node **after;      /* what the next kernel waits for */
    size_t after_count;
} recording;

cu_result fv_gpu_record_kernel(recording *into, const cu_kernel_node *kernel,
                               const cu_launch_attribute *cluster)
{
    static const cu_edge early = {.from_port = CU_PORT_PROGRAMMATIC, .type = CU_EDGE_PROGRAMMATIC};
    const fv_cuda_driver *driver = &into->gpu->driver;
    const bool overlaps = into->gpu->traits.overlaps_launches;

    cu_node *node = NULL;
    cu_result result = driver->cuGraphAddKernelNode(&node, into->graph, into->after,
                                                    overlaps ? 0 : into->after_count, kernel);
    if (result == 0 && cluster)
        result = driver->cuGraphKernelNodeSetAttribute(node, cluster->id, cluster->value);
    for (size_t i = 0; result == 0 && overlaps && i < into->after_count; i++)
        result = driver->cuGraphAddDependencies(into->graph, &into->after[i], &node, &early, 1);

    into->after[0] = node;
    into->after_count = 1;
    return result;
}

static void find_predecessors(recording *into, const fv_step *const *steps, int index)
{
    const fv_step *step = steps[index];
    into->after_count = 0;
    for (int earlier = index - 1; earlier >= 0 && (int)into->after_count < step->after_count;
         earlier--) {
        for (int i = 0; i < step->after_count; i++) {
            if (step->after[i] == steps[earlier]) {
                into->after[into->after_count++] = into->last_nodes[earlier];
                break;
            }
        }
    }
}

static fv_status record_steps(fv_gpu_stream *stream, const fv_step *const *steps, int count,
                              void *const *buffers, bool in_order, fv_error *err)
{
    recording *into = stream->recording;
    for (int i = 0; i < count; i++) {
        if (!in_order)
            find_predecessors(into, steps, i);
        FV_TRY(steps[i]->tactic->run(steps[i], &stream->stream, buffers, err));
        assert(into->after_count == 1); /* every tactic launches something */
        into->last_nodes[i] = into->after[0];
    }
    return FV_OK;
}

fv_status fv_gpu_record(fv_stream *stream, const fv_step *const *steps, int count,
                        void *const *buffers, bool in_order, fv_program **out, fv_error *err)
{
    fv_gpu_stream *own = (fv_gpu_stream *)stream;
    fv_gpu *gpu = own->gpu;
    FV_GPU_SCOPE(gpu);
    cu_node **nodes = calloc(2 * (size_t)count + 1, sizeof(cu_node *));
    if (!nodes)
        return fv_out_of_memory(err);
    recording into = {.gpu = gpu, .last_nodes = nodes, .after = nodes + count};

    fv_status status = FV_GPU_CALL(gpu, cuGraphCreate(&into.graph, 0), err, "create a CUDA graph");
    if (status == FV_OK) {
        own->recording = &into;
        status = record_steps(own, steps, count, buffers, in_order, err);
        own->recording = NULL;
        if (status == FV_OK)
            status = FV_GPU_CALL(
                gpu, cuGraphInstantiate((cu_executable **)out, into.graph, NULL, NULL, 0), err,
                "make a CUDA graph of %d steps", count);
        gpu->driver.cuGraphDestroy(into.graph);
    }
    free((void *)nodes);
    return status;
}

fv_status fv_gpu_launch(fv_stream *stream, fv_program *program, fv_error *err)
{
    fv_gpu_stream *own = (fv_gpu_stream *)stream;
    FV_GPU_SCOPE(own->gpu);
    return FV_GPU_CALL(own->gpu, cuGraphLaunch((cu_executable *)program, own->handle), err,
                       "launch the network on %s", stream->device->id);
}

void fv_gpu_free_program(fv_stream *stream, fv_program *program)
{
    fv_gpu *gpu = ((fv_gpu_stream *)stream)->gpu;
    FV_GPU_SCOPE(gpu);
    if (program)
        gpu->driver.cuGraphExecDestroy((cu_executable *)program);
}
