/* Sorting, and the tactic for TopK. */
#include "cuda/sort.h"

#include "cuda/loop.h"
#include "ops/axes.h"
#include "ops/select.h"

enum {
    MERGED_AT_ONCE = 32,   /* keys, by one block */
    MERGE_BLOCKS_EACH = 4, /* for each multiprocessor */
};

static fv_runs take_runs(fv_series *series, int64_t count, int64_t room)
{
    fv_runs runs = {.room = (int)room, .count = (int)count};
    runs.keys = fv_series_take(series, count * room, sizeof *runs.keys);
    runs.items = fv_series_take(series, count * room, sizeof *runs.items);
    runs.sizes = fv_series_take(series, count, sizeof *runs.sizes);
    return runs;
}

fv_sorting fv_plan_sorting(fv_series *series, int64_t lists, int64_t length, int64_t wanted)
{
    int bits = 0;
    while (1 << bits < fv_min(length, FV_SORT_THREADS))
        bits++;
    const int64_t each = fv_div_up(length, 1 << bits);
    const int64_t room = fv_min(fv_min(length, wanted), 1 << bits);
    return (fv_sorting){take_runs(series, lists * each, room), fv_divisor_of(each), (int)length,
                        bits};
}

void fv_sort_runs(fv_series *series, const fv_sorting *sorting, fv_cuda_launch launch)
{
    launch.grid[0] = (unsigned)fv_div_up(sorting->out.count, FV_SORT_THREADS >> sorting->run_bits);
    launch.threads = FV_SORT_THREADS;
    fv_series_run(series, &launch);
}

/* A key searches every run of its group, so equal passes make the least work. */
static int ways_for(int runs)
{
    int passes = 1;
    for (int64_t reach = FV_MERGE_WAYS; reach < runs; reach *= FV_MERGE_WAYS)
        passes++;
    return (int)fmin(ceil(pow(runs, 1.0 / passes)), FV_MERGE_WAYS);
}

fv_merge_params fv_begin_merging(fv_series *series, fv_runs runs, int64_t lists, int64_t wanted)
{
    for (;;) {
        fv_merge_params pass = {runs, .in_each = (int)(runs.count / lists)};
        pass.ways = ways_for(pass.in_each);
        pass.out_each = (int)fv_div_up(pass.in_each, pass.ways);
        pass.out = take_runs(series, lists * pass.out_each,
                             fv_min((int64_t)pass.ways * runs.room, wanted));
        if (pass.out_each == 1)
            return pass;
        runs = fv_merge(series, &pass);
    }
}

void fv_merge_with(fv_series *series, const fv_merge_params *pass, fv_cuda_launch launch)
{
    const int blocks = MERGE_BLOCKS_EACH * fv_cuda_traits_of(series->device)->multiprocessors;
    launch.grid[0] = (unsigned)pass->in.count;
    launch.grid[1] = (unsigned)fv_min(fv_div_up(pass->in.room, MERGED_AT_ONCE),
                                      fv_div_up(blocks, pass->in.count));
    launch.threads = FV_MERGE_THREADS;
    fv_series_run(series, &launch);
}

fv_runs fv_merge(fv_series *series, const fv_merge_params *pass)
{
    fv_merge_with(series, pass, (fv_cuda_launch){FV_KERNEL("sort", "merge", *pass)});
    return pass->out;
}

static void find_top_k(fv_series *series)
{
    const fv_node *node = series->step->nodes[0];
    const fv_top_k_attrs *attrs = node->attrs;
    const fv_value *const values[] = {node->outputs[0], node->outputs[1], node->inputs[0]};
    const int axis = fv_axis(attrs->axis, values[0]->shape.rank);
    const int64_t k = values[0]->shape.dims[axis];

    fv_top_k_params params = {.largest = attrs->largest};
    fv_operand *const operands[] = {&params.values, &params.indices, &params.in};
    for (size_t i = 0; i < FV_COUNT(values); i++) {
        const fv_view view = fv_stored_view(values[i]);
        *operands[i] = (fv_operand){fv_series_strided(series, values[i]).elements.data,
                                    (int)view.strides[axis], .is_half = view.dtype == FV_F16};
    }
    params.lines = fv_walk_over_lines(values, FV_COUNT(values), axis);

    params.sorting = fv_plan_sorting(series, params.lines.count, values[2]->shape.dims[axis], k);
    fv_sort_runs(series, &params.sorting,
                 (fv_cuda_launch){FV_KERNEL("sort", "top_k_sort", params)});
    params.merge = fv_begin_merging(series, params.sorting.out, params.lines.count, k);
    fv_merge_with(series, &params.merge,
                  (fv_cuda_launch){FV_KERNEL("sort", "top_k_merge", params)});
}

static double top_k_cost(const fv_step *step)
{
    const fv_node *node = step->nodes[0];
    if (!fv_cuda_is_real(node->inputs[0]) || !fv_cuda_is_real(node->outputs[0]) ||
        !fv_is_addressable(node->outputs[1]))
        return FV_UNFIT;
    return fv_series_seconds(step, 500.0 * (double)fv_shape_count(&node->inputs[0]->shape));
}

static const fv_series_tactic top_k = {find_top_k};

static const fv_tactic rows[] = {
    {"top-k", {&fv_op_top_k}, &top_k, .cost = top_k_cost, FV_SERIES_TACTIC},
};

FV_CUDA_FAMILY(sort, FV_CUDA_PLAIN, rows);
