/*
 * A program is one CUDA graph. Its edges are the steps' dependencies, so branches run side by side.
 * Where launches overlap, the edges are programmatic: a kernel starts once those before it have
 * called release_dependents(), and waits for their results in await_inputs().
 * Steps on the longest path get the highest priority, so that side branches fill what they leave.
 */
#include <assert.h>
#include <stdlib.h>

#include "backend/slack.h"
#include "base/arith.h"
#include "cuda/gpu.h"

typedef struct fv_gpu_recording {
    fv_gpu *gpu;
    cu_graph *graph;
    cu_node **last_nodes; /* of each step so far */
    cu_node **after;      /* what the next kernel waits for */
    size_t after_count;
    fv_span *spans; /* of each step; NULL if priorities are not used */
    int priority;   /* of the next kernel */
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
    if (result == 0 && into->spans) {
        const cu_launch_attribute priority = {CU_LAUNCH_PRIORITY, {(unsigned)into->priority}};
        result = driver->cuGraphKernelNodeSetAttribute(node, priority.id, priority.value);
    }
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

/* By the cost model. The caller frees the array, which is NULL when out of memory. */
static fv_span *estimate_spans(const fv_step *const *steps, int count)
{
    fv_span *spans = calloc((size_t)count + 1, sizeof *spans);
    if (!spans)
        return NULL;
    for (int i = 0; i < count; i++)
        spans[i].seconds = fv_step_cost(steps[i]);
    fv_find_slack(steps, count, spans);
    return spans;
}

/* Lower is more urgent. The driver clamps it to what the GPU has. */
static int priority_for(double slack)
{
    static const double bounds[] = {1e-6, 4e-6, 16e-6};
    int priority = 0;
    for (size_t i = 0; i < FV_COUNT(bounds); i++)
        priority -= slack < bounds[i];
    return priority;
}

static fv_status record_steps(fv_gpu_stream *stream, const fv_step *const *steps, int count,
                              void *const *buffers, bool in_order, fv_error *err)
{
    recording *into = stream->recording;
    for (int i = 0; i < count; i++) {
        if (!in_order)
            find_predecessors(into, steps, i);
        if (into->spans)
            into->priority = priority_for(into->spans[i].slack);
        FV_TRY(steps[i]->tactic->run(steps[i], &stream->stream, buffers, err));
        assert(into->after_count == 1); /* every tactic launches something */
        into->last_nodes[i] = into->after[0];
    }
    return FV_OK;
}

static fv_status instantiate(const recording *done, int count, fv_program **out, fv_error *err)
{
    const fv_cuda_driver *driver = &done->gpu->driver;
    cu_executable **executable = (cu_executable **)out;
    const cu_result result =
        done->spans
            ? driver->cuGraphInstantiateWithFlags(executable, done->graph, CU_GRAPH_USE_PRIORITIES)
            : driver->cuGraphInstantiate(executable, done->graph, NULL, NULL, 0);
    return fv_cuda_check(driver, result, err, "make a CUDA graph of %d steps", count);
}

fv_status fv_gpu_record(fv_stream *stream, const fv_step *const *steps, int count,
                        void *const *buffers, bool in_order, fv_program **out, fv_error *err)
{
    fv_gpu_stream *own = (fv_gpu_stream *)stream;
    fv_gpu *gpu = own->gpu;
    FV_GPU_SCOPE(gpu);
    const bool has_priorities = !in_order && gpu->traits.overlaps_launches;
    cu_node **nodes = calloc(2 * (size_t)count + 1, sizeof(cu_node *));
    recording into = {.gpu = gpu,
                      .last_nodes = nodes,
                      .spans = has_priorities ? estimate_spans(steps, count) : NULL};

    fv_status status =
        !nodes || (has_priorities && !into.spans)
            ? fv_out_of_memory(err)
            : FV_GPU_CALL(gpu, cuGraphCreate(&into.graph, 0), err, "create a CUDA graph");
    if (status == FV_OK) {
        into.after = nodes + count;
        own->recording = &into;
        status = record_steps(own, steps, count, buffers, in_order, err);
        own->recording = NULL;
        if (status == FV_OK)
            status = instantiate(&into, count, out, err);
        gpu->driver.cuGraphDestroy(into.graph);
    }
    free(into.spans);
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
