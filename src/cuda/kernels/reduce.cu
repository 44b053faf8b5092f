/* Reduce. Runs lie across the lines, as in global pooling with channels last, or along them. */
#include "cuda/kernels/lines.cuh"

template <int N> DEVICE void touch(fv_touch how, float (&v)[N])
{
    if (how == FV_TOUCH_ABS) {
        EACH_OF(v, x = fabsf(x))
    } else if (how == FV_TOUCH_SQUARE) {
        EACH_OF(v, x *= x)
    }
}

static __device__ __noinline__ float finish(fv_touch how, float x)
{
    return how == FV_TOUCH_ROOT ? sqrtf(x) : logf(x);
}

template <int ACROSS, int ALONG, class Fold>
DEVICE void reduce_with(const fv_reduce_params &p, const Run<2> &line, float start, Fold fold)
{
    constexpr int N = ACROSS * ALONG;
    const fv_lines &lines = p.lines;
    const unsigned spacing = gridDim.y << lines.team_bits, member = member_of_team(lines);
    float result[ACROSS];
    EACH_OF(result, x = start)

    unsigned index = (blockIdx.y << lines.team_bits) + member;
    while (line.count > 0 && index < unsigned(lines.along.count)) {
        Fetched<N> got[FV_REDUCE_BATCH];
        int offsets[FV_REDUCE_BATCH], counts[FV_REDUCE_BATCH];
        UNROLL
        for (int i = 0; i < FV_REDUCE_BATCH; i++, index += spacing) {
            const auto run = locate<1, ALONG>(lines.along, index);
            offsets[i] = line.at[0] + run.at[0];
            counts[i] = run.count * line.count;
        }
        await_inputs(); /* only the first call waits; a thread that writes has always made it */
        UNROLL
        for (int i = 0; i < FV_REDUCE_BATCH; i++)
            if (counts[i] > 0)
                got[i] = fetch<N>(lines.in, offsets[i], counts[i]);
        UNROLL
        for (int i = 0; i < FV_REDUCE_BATCH; i++) {
            if (counts[i] == 0)
                break;
            float v[N];
            unpack(lines.in, got[i], v);
            touch(p.before, v);
            UNROLL
            for (int j = 0; j < N; j++)
                if (ALONG == 1 || j < counts[i])
                    result[j % ACROSS] = fold(result[j % ACROSS], v[j]);
        }
    }
    fold_team(lines, result, fold, member == 0);

    if (member > 0 || line.count == 0)
        return;
    EACH_OF(result, x = p.after == FV_TOUCH_NONE ? x * p.gain : finish(p.after, x * p.gain))
    write(lines.out, line.at[1] + int(blockIdx.y) * p.part_step, line.count, result);
}

template <int ACROSS, int ALONG> DEVICE void reduce(const fv_reduce_params &p)
{
    const auto line = own_line<2, ACROSS>(p.lines);
    const fv_fold fold = p.fold;
    if (fold == FV_FOLD_SUM)
        return reduce_with<ACROSS, ALONG>(p, line, 0, [](float a, float b) { return a + b; });

    const float start = fold == FV_FOLD_MAX ? -INFINITY : fold == FV_FOLD_MIN ? INFINITY : 1;
    reduce_with<ACROSS, ALONG>(p, line, start, [fold](float a, float b) {
        return fold == FV_FOLD_MAX ? max_nan(a, b) : fold == FV_FOLD_MIN ? min_nan(a, b) : a * b;
    });
}

KERNEL(reduce_across, fv_reduce_params, FV_LINES_THREADS)
{
    reduce<FV_RUN, 1>(p);
}

KERNEL(reduce_along, fv_reduce_params, FV_LINES_THREADS)
{
    reduce<1, FV_RUN>(p);
}

KERNEL(reduce_singly, fv_reduce_params, FV_LINES_THREADS)
{
    reduce<1, 1>(p);
}
