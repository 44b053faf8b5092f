/*
 * Layers with so few outputs that a vector of them would be mostly empty. Here the lanes run along
 * the input channels instead, and each sum is added up across its lanes at the end.
 */
#include "cpu/kernels/conv_narrow.h"

/* As many as have one sum a lane between them, so that one transposition finishes them all. */
FV_INLINE int tile_pixels(int outputs)
{
    return (int)fv_min(FV_LANES / outputs, FV_MAX_ROWS);
}

/* A vector of biases, repeated for a tile's pixels; then [tap][vector of channels][output]. */
static void pack_weights(const fv_node *conv, const void *how, void *packed)
{
    const fv_window *window = how;
    const fv_value *bias = fv_node_input(conv, FV_CONV_BIAS);
    const float *from = conv->inputs[FV_CONV_WEIGHTS]->data;
    const int64_t outputs = window->out_channels,
                  vectors = fv_div_up(window->in_channels, FV_LANES);
    float *to = packed;
    for (int lane = 0; bias && lane < FV_LANES; lane++)
        to[lane] = ((const float *)bias->data)[lane % outputs];
    for (int64_t output = 0; output < outputs; output++)
        for (int64_t c = 0; c < window->in_channels; c++)
            for (int64_t tap = 0; tap < fv_taps(window); tap++)
                to[(1 + (tap * vectors + c / FV_LANES) * outputs + output) * FV_LANES +
                   c % FV_LANES] = *from++;
}

fv_status fv_narrow_prepare(fv_layer *layer, fv_step *step, fv_error *err)
{
    const fv_window *window = &layer->window;
    const int64_t depth = fv_taps(window) * fv_round_up(window->in_channels, FV_LANES);
    return fv_step_pack(step, layer->node, "narrow",
                        (size_t)(FV_LANES + depth * window->out_channels) * sizeof(float),
                        pack_weights, window, (const void **)&layer->weights, err);
}

FV_INLINE void multiply_add(int outputs, fv_vec *sums, const float *const *inputs, int channel,
                            int lanes, const float *weights)
{
    fv_vec row[FV_NARROW_OUTPUTS];
    FV_UNROLL
    for (ptrdiff_t n = 0; n < outputs; n++)
        row[n] = fv_vload(weights + n * FV_LANES);
    FV_UNROLL
    for (int p = 0; p < tile_pixels(outputs); p++) {
        const fv_vec input = fv_vload_part(inputs[p] + channel, lanes);
        FV_UNROLL
        for (int n = 0; n < outputs; n++)
            sums[p * outputs + n] = fv_vaccumulate(input, row[n], sums[p * outputs + n]);
    }
}

/* Lane p * outputs + n is output n of pixel `first` + p. Pixels past the end repeat the last. */
FV_INLINE fv_vec convolve_tile(int outputs, const fv_layer *layer, const fv_pixels *pixels,
                               int first)
{
    const int channels = layer->window.in_channels, rest = (int)((unsigned)channels % FV_LANES);
    const ptrdiff_t step = (ptrdiff_t)outputs * FV_LANES;
    const float *weights = layer->weights + FV_LANES;
    fv_vec sums[FV_LANES];
    FV_UNROLL
    for (int i = 0; i < FV_LANES; i++)
        sums[i] = fv_vzero();
    for (int tap = 0; tap < fv_taps(&layer->window); tap++) {
        const float *inputs[FV_MAX_ROWS];
        FV_UNROLL
        for (int p = 0; p < tile_pixels(outputs); p++)
            inputs[p] = pixels->inputs[tap * pixels->tap_stride +
                                       fv_min(first + p, pixels->targets.count - 1)];
        for (int c = 0; c < channels - rest; c += FV_LANES, weights += step)
            multiply_add(outputs, sums, inputs, c, FV_LANES, weights);
        if (rest > 0) {
            multiply_add(outputs, sums, inputs, channels - rest, rest, weights);
            weights += step;
        }
    }
    fv_vtranspose(sums);
    FV_UNROLL
    for (int i = FV_LANES - 1; i > 0; i--)
        sums[(i - 1) / 2] += sums[i];
    return sums[0] + fv_vload(layer->weights);
}

FV_INLINE void convolve_all(int outputs, const fv_layer *layer, const fv_pixels *pixels,
                            float *sums)
{
    for (int first = 0; first < pixels->targets.count; first += tile_pixels(outputs))
        fv_vstore(sums + (ptrdiff_t)first * outputs, convolve_tile(outputs, layer, pixels, first));
}

void fv_narrow_convolve(const fv_layer *layer, const fv_pixels *pixels, float *sums)
{
    const int outputs = layer->window.out_channels;
#define CASE(n)                                   \
    case n:                                       \
        if ((n) <= FV_NARROW_OUTPUTS)             \
            convolve_all(n, layer, pixels, sums); \
        break
    switch (outputs) {
        CASE(1);
        CASE(2);
        CASE(3);
        CASE(4);
        CASE(5);
        CASE(6);
        CASE(7);
        CASE(8);
    default:
        break;
    }
#undef CASE

    /* A product of no depth takes the sums through the epilogue. */
    fv_gemm_run(&(fv_gemm){
        .pixels = pixels->targets.count,
        .taps = 1,
        .channels = {0, outputs, 1},
        .inputs = pixels->inputs,
        .start = sums,
        .start_stride = outputs,
        .epilogue = &layer->epilogue,
        .targets = &pixels->targets,
    });
    fv_finish_targets(&layer->epilogue, &pixels->targets, 0, outputs);
}

double fv_narrow_cycles(const fv_layer *layer, int pixels)
{
    const int outputs = layer->window.out_channels, rows = tile_pixels(outputs);
    const double step = fmax(4, fmax(rows * outputs, rows + outputs) / 2);
    const double tap =
        4 + rows + 1.1 * step * (double)fv_div_up(layer->window.in_channels, FV_LANES);
    return (double)fv_div_up(pixels, rows) *
               (fv_taps(&layer->window) * tap + FV_LANES * FV_LANES / 3.0) +
           3.0 * pixels;
}
