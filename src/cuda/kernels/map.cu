/* Interprets a Map's program. Every thread takes the same branches, once for a whole run. */
#include "cuda/kernels/map.h"
#include "cuda/kernels/walk.cuh"

/* Out of line, to keep the common paths short. */
static __device__ __noinline__ float rare_unary(fv_unary f, float x)
{
    switch (f.kind) {
    case FV_ABS:
        return fabsf(x);
    case FV_LOG:
        return logf(x);
    case FV_SQRT:
        return sqrtf(x);
    case FV_RECIPROCAL:
        return 1 / x;
    case FV_GELU: /* an epilogue's 1 + erf is faster, but loses the far tail's digits */
        return 0.5f * x * erfcf(-0.70710678f * x);
    case FV_ERF:
        return erff(x);
    case FV_SOFTPLUS:
        return max_nan(x, 0) + log1pf(expf(-fabsf(x)));
    case FV_ELU:
        return f.beta * (x < 0 ? f.alpha * expm1f(x) : x);
    case FV_FLOOR:
        return floorf(x);
    case FV_CEIL:
        return ceilf(x);
    case FV_SIN:
        return sinf(x);
    default:
        return cosf(x);
    }
}

static __device__ __noinline__ float power(float a, float b)
{
    return powf(a, b);
}

/* Dividing zero takes a path ten times as slow, and half of what follows a ReLU is zero. */
DEVICE float quotient(float a, float b)
{
    const float q = (a == 0 ? 1e-9f : a) / b;
    return a == 0 ? a * q : q;
}

template <int N> DEVICE void apply_unary(const fv_unary &f, float (&v)[N])
{
    if (f.kind <= FV_LAST_ACTIVATION && f.kind != FV_GELU) {
        activate(f, v);
    } else if (f.kind == FV_AFFINE) {
        EACH_OF(v, x = f.alpha * x + f.beta)
    } else if (f.kind == FV_ROUND) {
        EACH_OF(v, x = rintf(x))
    } else if (f.kind == FV_EXP) {
        EACH_OF(v, x = expf(x))
    } else {
        EACH_OF(v, x = rare_unary(f, x))
    }
}

template <int N, class Function> DEVICE void zip(float (&a)[N], const float (&b)[N], Function f)
{
    UNROLL
    for (int i = 0; i < N; i++)
        a[i] = f(a[i], b[i]);
}

template <int N> DEVICE void apply_binary(fv_binary_kind kind, float (&x)[N], const float (&y)[N])
{
    switch (kind) {
    case FV_ADD:
        return zip(x, y, [](float a, float b) { return a + b; });
    case FV_SUB:
        return zip(x, y, [](float a, float b) { return a - b; });
    case FV_MUL:
        return zip(x, y, [](float a, float b) { return a * b; });
    case FV_DIV:
        return zip(x, y, [](float a, float b) { return quotient(a, b); });
    case FV_MIN:
        return zip(x, y, [](float a, float b) { return min_nan(a, b); });
    case FV_MAX:
        return zip(x, y, [](float a, float b) { return max_nan(a, b); });
    case FV_POW:
        return zip(x, y, [](float a, float b) { return power(a, b); });
    default:
        return zip(x, y, [](float a, float b) { return a < 0 ? a * b : a; });
    }
}

template <int N> DEVICE void assign(float (&to)[N], const float (&from)[N])
{
    zip(to, from, [](float, float b) { return b; });
}

/* Registers cannot be indexed. Selecting bit by bit keeps the inputs out of local memory. */
template <int INPUTS, int N> DEVICE Fetched<N> select(const Fetched<N> (&inputs)[INPUTS], int which)
{
    Fetched<N> chosen = {};
    UNROLL
    for (int i = 0; i < INPUTS; i++) {
        const uint32_t mask = which == i ? ~0u : 0;
        UNROLL
        for (int j = 0; j < N; j++)
            chosen.bits[j] |= inputs[i].bits[j] & mask;
    }
    return chosen;
}

template <int INPUTS, int N> DEVICE void map(const fv_map_params &p)
{
    const auto run = own_run<1 + INPUTS, N>(p.walk);
    if (run.count == 0)
        return;
    await_inputs();
    Fetched<N> inputs[INPUTS] = {};
    UNROLL
    for (int i = 0; i < INPUTS; i++)
        if (i < p.input_count)
            inputs[i] = fetch_any<N>(p.inputs[i], run.at[1 + i], run.count);

    float x[N], saved[N] = {};
    unpack_any(p.inputs[0], inputs[0], x);
#pragma unroll 1
    for (int index = 0; index < p.program.step_count; index++) {
        const fv_map_step &step = p.program.steps[index];
        if (step.opcode == FV_MAP_UNARY) {
            apply_unary(step.unary, x);
            continue;
        }
        if (step.opcode == FV_MAP_SAVE) {
            assign(saved, x);
            continue;
        }

        float y[N];
        if (step.operand == FV_MAP_SAVED)
            assign(y, saved);
        else
            unpack_any(p.inputs[step.operand], select(inputs, step.operand), y);
        if (step.opcode != FV_MAP_BINARY) {
            float old[N];
            assign(old, x), assign(x, y), assign(y, old);
        }
        if (step.opcode != FV_MAP_LOAD)
            apply_binary(step.binary, x, y);
    }
    write_any(p.out, run.at[0], run.count, x);
}

template <int N> DEVICE void map_few(const fv_map_params &p)
{
    map<FV_MAP_FEW_INPUTS, N>(p);
}

template <int N> DEVICE void map_many(const fv_map_params &p)
{
    map<FV_MAP_MAX_INPUTS, N>(p);
}

RUN_KERNELS(map_few, fv_map_params, map_few)
RUN_KERNELS(map_many, fv_map_params, map_many)
