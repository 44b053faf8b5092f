/* Merging sorted runs, and TopK. */
#include "cuda/kernels/sort.cuh"
#include "cuda/kernels/walk.cuh"

KERNEL(merge, fv_merge_params, FV_MERGE_THREADS)
{
    merge_runs(p, [&](int run, int rank, const Entry &entry) {
        p.out.keys[size_t(run) * p.out.room + rank] = entry.key;
        p.out.items[size_t(run) * p.out.room + rank] = entry.item;
    });
}

KERNEL(top_k_sort, fv_top_k_params, FV_SORT_THREADS)
{
    sort_runs(p.sorting, [&](int line, int position) {
        float x[1];
        read(p.in, locate<3, 1>(p.lines, line).at[2] + position * p.in.step, 1, x);
        const unsigned bits = ordered_bits(x[0]);
        return Entry{key_of(p.largest ? bits : ~bits, position), position};
    });
}

KERNEL(top_k_merge, fv_top_k_params, FV_MERGE_THREADS)
{
    merge_runs(p.merge, [&](int index, int rank, const Entry &entry) {
        const auto line = locate<3, 1>(p.lines, index);
        float x[1];
        read(p.in, line.at[2] + entry.item * p.in.step, 1, x);
        write(p.values, line.at[0] + rank * p.values.step, 1, x);
        static_cast<int64_t *>(p.indices.data)[line.at[1] + rank * p.indices.step] = entry.item;
    });
}
