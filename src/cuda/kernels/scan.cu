/* Looks for infinities and NaNs, so that a tensor need not go to the host to be checked. */
#include "cuda/kernels/scan.h"
#include "cuda/kernels/walk.cuh"

template <int N> DEVICE void scan(const fv_scan_params &p)
{
    constexpr unsigned EXPONENT = 0x7f800000;
    const auto run = own_run<1, N>(p.walk);
    if (run.count == 0)
        return;
    await_inputs();
    float v[N];
    read(p.in, run.at[0], run.count, v);
    bool is_finite = true;
    UNROLL
    for (int i = 0; i < N; i++)
        is_finite &= i >= run.count || (__float_as_uint(v[i]) & EXPONENT) != EXPONENT;
    if (!is_finite)
        *p.flag = 1;
}

RUN_KERNELS(scan, fv_scan_params, scan)
