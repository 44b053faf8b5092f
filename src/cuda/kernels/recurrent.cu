#include "cuda/kernels/element.cuh"
#include "cuda/kernels/recurrent.h"

struct Unit {
    const fv_recurrent_params &p;
    int direction, item, index, time;

    DEVICE float own(const fv_strided &state) const
    {
        return real_at(state, direction, item, index);
    }

    DEVICE void set(const fv_strided &state, float value) const
    {
        if (threadIdx.x % WARP == 0)
            put_at(state, value, direction, item, index);
    }

    /* The input's part of a gate's sum. */
    DEVICE float given(int gate) const
    {
        const int row = gate * p.hidden + index;
        return real_at(p.given, time, item, direction * p.rows + row) +
               real_at(p.biases, direction, row);
    }

    /* The part that `vector` has in the sums of the gates from `first` on. */
    template <int GATES>
    DEVICE void recall(const fv_strided &vector, int first, float (&sums)[GATES]) const
    {
        const int row = first * p.hidden + index;
        const float *weights =
            &element<float>(p.weights.elements, offset(p.weights, direction, row));
        /* Lane 0 starts from the biases, whose loads then go out with the rest. */
        UNROLL
        for (int gate = 0; gate < GATES; gate++) {
            const float bias = real_at(p.biases, direction, p.rows + row + gate * p.hidden);
            sums[gate] = threadIdx.x % WARP == 0 ? bias : 0;
        }
#pragma unroll 8
        for (int i = threadIdx.x % WARP; i < p.hidden; i += WARP) {
            const float x = real_at(vector, direction, item, i);
            UNROLL
            for (int gate = 0; gate < GATES; gate++)
                sums[gate] += x * weights[offset(p.weights, 0, gate * p.hidden, i)];
        }
        UNROLL
        for (int bit = 1; bit < WARP; bit *= 2)
            EACH_OF(sums, x += __shfl_xor_sync(ALL_LANES, x, bit))
    }

    DEVICE float squash(const fv_unary &function, float sum) const
    {
        return activate(function, clip(sum, -p.clip, p.clip));
    }
};

DEVICE float step_plain(const Unit &u)
{
    const float given = u.given(0);
    float recalled[1];
    u.recall(u.p.state, 0, recalled);
    return u.squash(u.p.f, given + recalled[0]);
}

DEVICE float step_lstm(const Unit &u)
{
    enum {
        IN,
        OUT,
        FORGET,
        NEW
    };
    const fv_recurrent_params &p = u.p;
    const float given[] = {u.given(IN), u.given(OUT), u.given(FORGET), u.given(NEW)};
    float cell = u.own(p.cell), recalled[4];
    u.recall(p.state, 0, recalled);
    const auto gate = [&](int which) {
        const float peephole = real_at(p.peepholes, u.direction, which * p.hidden + u.index);
        return u.squash(p.f, given[which] + recalled[which] + peephole * cell);
    };
    const float in = gate(IN), forget = p.input_forget ? 1 - in : gate(FORGET);
    cell = forget * cell + in * u.squash(p.g, given[NEW] + recalled[NEW]);
    u.set(p.next_cell, cell);
    return gate(OUT) * activate(p.h, cell);
}

enum {
    GRU_UPDATE,
    GRU_RESET,
    GRU_NEW
};

DEVICE void reset_gru(const Unit &u)
{
    float recalled[1];
    u.recall(u.p.state, GRU_RESET, recalled);
    u.set(u.p.reset, u.squash(u.p.f, u.given(GRU_RESET) + recalled[0]) * u.own(u.p.state));
}

DEVICE float step_gru(const Unit &u)
{
    const fv_recurrent_params &p = u.p;
    const float given[] = {u.given(GRU_UPDATE), u.given(GRU_RESET), u.given(GRU_NEW)};
    const float state = u.own(p.state);
    float recalled[3], renewal[1];
    u.recall(p.state, 0, recalled);
    if (p.phase == FV_STEP_GRU_FINISH)
        u.recall(p.reset, GRU_NEW, renewal);
    else
        renewal[0] = u.squash(p.f, given[GRU_RESET] + recalled[GRU_RESET]) * recalled[GRU_NEW];
    const float update = u.squash(p.f, given[GRU_UPDATE] + recalled[GRU_UPDATE]);
    return (1 - update) * u.squash(p.g, given[GRU_NEW] + renewal[0]) + update * state;
}

KERNEL(recur, fv_recurrent_params, FV_RECURRENT_THREADS)
{
    const int index = (blockIdx.x * FV_RECURRENT_THREADS + threadIdx.x) / WARP;
    Unit u = {p, int(blockIdx.y), int(blockIdx.z), index, p.step};
    release_dependents();
    if (index >= p.hidden)
        return;
    await_inputs();
    const fv_typed &lengths = p.lengths.elements;
    const int64_t length = lengths.data ? get_integer(lengths, offset(p.lengths, u.item)) : p.steps;
    if (length < 0 || length > p.steps)
        return report(p.alarm, FV_FAULT_LENGTH, length, p.steps);

    const bool has_ended = p.step >= length;
    if (!has_ended && (p.reverse || u.direction == 1))
        u.time = length - 1 - p.step;
    if (p.phase == FV_STEP_GRU_RESET)
        return reset_gru(u);
    const float state = has_ended                  ? u.own(p.state)
                        : p.phase == FV_STEP_LSTM  ? step_lstm(u)
                        : p.phase == FV_STEP_PLAIN ? step_plain(u)
                                                   : step_gru(u);
    if (has_ended || p.phase != FV_STEP_LSTM)
        u.set(p.next_cell, u.own(p.cell));
    u.set(p.next_state, state);
    if (threadIdx.x % WARP == 0)
        put_at(p.all_states, has_ended ? 0 : state, u.time, u.direction, u.item, index);
}
