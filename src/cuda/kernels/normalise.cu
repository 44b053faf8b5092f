/* Softmax, LayerNorm and ArgMax. Each passes over its line more than once, from the L1 cache. */
#include "cuda/kernels/lines.cuh"

/* A thread's share of its line. It keeps its first run, which is often its only one. */
template <int TRACKS, int N> struct Share {
    const fv_lines &lines;
    Run<TRACKS> line, first;
    float kept[N];

    DEVICE explicit Share(const fv_lines &all) : lines(all), line(own_line<TRACKS, 1>(all))
    {
        first = run_at(member_of_team(lines));
        await_inputs();
        if (first.count > 0)
            read(lines.in, first.at[0], first.count, kept);
    }

    DEVICE Run<TRACKS> run_at(unsigned index) const
    {
        Run<TRACKS> run = locate<TRACKS, N>(lines.along, index);
        run.count *= line.count;
        UNROLL
        for (int track = 0; track < TRACKS; track++)
            run.at[track] += line.at[track];
        return run;
    }

    /* Calls visit(run, its elements, the first one's position in the line). */
    template <class Visit> DEVICE void each_run(Visit visit) const
    {
        Run<TRACKS> run = first;
        float v[N];
        UNROLL
        for (int i = 0; i < N; i++)
            v[i] = kept[i];
        for (unsigned index = member_of_team(lines); run.count > 0;) {
            visit(run, v, index * N);
            index += 1 << lines.team_bits;
            if (index >= unsigned(lines.along.count))
                break;
            run = run_at(index);
            read(lines.in, run.at[0], run.count, v);
        }
    }

    /* Folds term(element, position) over the whole line. */
    template <class T, class Term, class Fold> DEVICE T fold(T start, Term term, Fold combine) const
    {
        T result[] = {start};
        each_run([&](const Run<TRACKS> &run, const float(&v)[N], int position) {
            UNROLL
            for (int i = 0; i < N; i++)
                if (i < run.count)
                    result[0] = combine(result[0], term(v[i], position + i));
        });
        fold_team(lines, result, combine, true);
        return result[0];
    }

    template <class Term> DEVICE float sum(Term term) const
    {
        return fold(0.0f, term, [](float a, float b) { return a + b; });
    }

    template <class Term> DEVICE float largest(Term term) const
    {
        return fold(-INFINITY, term, [](float a, float b) { return fmaxf(a, b); });
    }
};

template <int N> DEVICE void softmax(const fv_softmax_params &p)
{
    const Share<2, N> share(p.lines);
    const float top = share.largest([](float x, int) { return x; });
    float scale;
    if (p.log) {
        /* Without one of the largest terms, each exactly 1, a tiny remainder keeps its digits. */
        const float ones = share.sum([=](float x, int) { return float(x == top); });
        const float rest = share.sum([=](float x, int) { return x == top ? 0 : expf(x - top); });
        scale = log1pf(ones - 1 + rest);
    } else {
        scale = __fdividef(1, share.sum([=](float x, int) { return __expf(x - top); }));
    }
    share.each_run([&](const Run<2> &run, float(&v)[N], int) {
        EACH_OF(v, x = p.log ? x - top - scale : __expf(x - top) * scale)
        write(p.lines.out, run.at[1], run.count, v);
    });
}

RUN_KERNELS(softmax, fv_softmax_params, softmax)

template <int N> DEVICE void layer_norm(const fv_layer_norm_params &p)
{
    const Share<4, N> share(p.lines);
    const float mean = p.rms ? 0 : p.share * share.sum([](float x, int) { return x; });
    const float squares = share.sum([=](float x, int) { return (x - mean) * (x - mean); });
    const float gain = rsqrtf(p.share * squares + p.epsilon);
    share.each_run([&](const Run<4> &run, float(&v)[N], int) {
        Fetched<N> got[2] = {};
        if (p.scale.data)
            got[0] = fetch<N>(p.scale, run.at[2], run.count);
        if (p.bias.data)
            got[1] = fetch<N>(p.bias, run.at[3], run.count);
        float scale[N], bias[N];
        unpack(p.scale, got[0], scale);
        unpack(p.bias, got[1], bias);
        UNROLL
        for (int i = 0; i < N; i++)
            v[i] = (v[i] - mean) * gain * (p.scale.data ? scale[i] : 1) + bias[i];
        write(p.lines.out, run.at[1], run.count, v);
    });
}

RUN_KERNELS(layer_norm, fv_layer_norm_params, layer_norm)

template <int N> DEVICE void arg_max(const fv_arg_max_params &p)
{
    const Share<2, N> share(p.lines);
    const float top = share.largest([&](float x, int) { return p.sign * x; });
    /* Positions count down where the first should win, so that the largest always does. */
    const int order = p.takes_last ? 1 : -1;
    const int found = share.fold(
        INT32_MIN, [&](float x, int at) { return p.sign * x == top ? order * at : INT32_MIN; },
        [](int a, int b) { return max(a, b); });
    if (member_of_team(p.lines) == 0 && share.line.count > 0)
        static_cast<int64_t *>(p.lines.out.data)[share.line.at[1]] =
            found == INT32_MIN ? 0 : order * found;
}

RUN_KERNELS(arg_max, fv_arg_max_params, arg_max)
