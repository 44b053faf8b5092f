/* Gathers and scatters by computed indices, an element a thread. */
#include "cuda/kernels/element.cuh"
#include "cuda/kernels/indexed.h"
#include "cuda/kernels/walk.cuh"

/* Calls `transfer(picked, indexed)` with the offsets of the thread's element. */
template <class Transfer> DEVICE void follow_indices(const fv_indexed_params &p, Transfer transfer)
{
    const auto run = own_run<3, 1>(p.walk);
    if (run.count == 0)
        return;
    await_inputs();
    int at = run.at[1];
    for (int i = 0; i < p.depth; i++) {
        const int64_t index = get_integer(p.indices, run.at[2] + i * p.index_step);
        if (index < -p.sizes[i] || index >= p.sizes[i])
            return report(p.alarm, FV_FAULT_INDEX, index, p.sizes[i]);
        at += int(index < 0 ? index + p.sizes[i] : index) * p.strides[i];
    }
    transfer(run.at[0], at);
}

KERNEL(gather_x1, fv_indexed_params, 256)
{
    follow_indices(p, [&](int picked, int at) { move(p.picked, picked, p.indexed, at); });
}

KERNEL(scatter_x1, fv_indexed_params, 256)
{
    follow_indices(p, [&](int picked, int at) { move(p.indexed, at, p.picked, picked); });
}

template <class Bits, class Change> DEVICE void change_atomically(Bits &target, Change change)
{
    for (Bits seen = target, assumed = ~seen; seen != assumed;) {
        assumed = seen;
        seen = atomicCAS(&target, assumed, Bits(change(assumed)));
    }
}

DEVICE float fold(fv_binary_kind kind, float a, float b)
{
    return kind == FV_MUL ? a * b : kind == FV_MAX ? max_nan(a, b) : min_nan(a, b);
}

DEVICE uint64_t fold(fv_binary_kind kind, int64_t a, int64_t b)
{
    if (kind == FV_ADD || kind == FV_MUL)
        return kind == FV_ADD ? uint64_t(a) + b : uint64_t(a) * b;
    return (a > b) == (kind == FV_MAX) ? a : b;
}

KERNEL(scatter_fold_x1, fv_indexed_params, 256)
{
    follow_indices(p, [&](int picked, int at) {
        if (is_real(p.indexed)) {
            const float x = get_real(p.picked, picked);
            if (p.fold == FV_ADD)
                atomicAdd(&element<float>(p.indexed, at), x);
            else
                change_atomically(element<unsigned>(p.indexed, at), [&](unsigned old) {
                    return __float_as_uint(fold(p.fold, __uint_as_float(old), x));
                });
            return;
        }
        const int64_t x = get_integer(p.picked, picked);
        if (p.indexed.dtype == FV_I32)
            change_atomically(element<unsigned>(p.indexed, at),
                              [&](int old) { return fold(p.fold, int64_t(old), x); });
        else
            change_atomically(element<unsigned long long>(p.indexed, at),
                              [&](int64_t old) { return fold(p.fold, old, x); });
    });
}
