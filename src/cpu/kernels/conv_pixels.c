#include "cpu/kernels/conv_pixels.h"

#include "cpu/simd/maths.h"

enum {
    FINISH_FLOATS = 4096 /* are finished together, so that they stay in the first-level cache */
};

void fv_point_past_edges(const float **table, const fv_layer *layer, const fv_images *input,
                         fv_run run)
{
    if (run.y < 0 || run.y >= layer->window.y.in) {
        fv_point_evenly(table, run.count, layer->padding, 0);
        return;
    }
    int first = 0, end = run.count;
    while (first < end && run.x + first * run.step < 0)
        table[first++] = layer->padding;
    while (end > first && run.x + (end - 1) * run.step >= layer->window.x.in)
        end--;
    if (first < end)
        fv_point_evenly(table + first, end - first,
                        fv_images_row(input, run.image, run.y) +
                            (run.x + first * run.step) * input->pixel,
                        run.step * input->pixel);
    while (end < run.count)
        table[end++] = layer->padding;
}

void fv_pixels_add(fv_pixels *pixels, const fv_layer *layer, const fv_operands *operands,
                   fv_run run)
{
    const fv_window_axis *y = &layer->window.y, *x = &layer->window.x;
    const float **table = pixels->inputs + pixels->targets.count;
    for (int ky = 0; ky < y->size; ky++) {
        for (int kx = 0; kx < x->size; kx++, table += pixels->tap_stride) {
            const fv_run tap = {run.image, run.y * y->stride - y->pad + ky * y->dilation,
                                run.x * x->stride - x->pad + kx * x->dilation, run.step * x->stride,
                                run.count};
            fv_point_inputs(table, layer, &operands->input, tap);
        }
    }
    fv_targets_add(&pixels->targets, operands, run);
}

/* One vector of each target, of which the first `done` lanes belong to the vector before. */
FV_INLINE void finish_vector(fv_unary_kind kind, const fv_epilogue *epilogue, fv_targets targets,
                             int channel, int lanes, int done)
{
    const fv_vec beta = fv_vset(epilogue->pass_activation.beta);
    fv_vec alpha = fv_vset(epilogue->pass_activation.alpha);
    if (kind == FV_LEAKY_RELU && epilogue->slopes)
        alpha = fv_vload_part(epilogue->slopes + channel, lanes);
    const bool adds_residual = epilogue->pass_adds_residual;
    if (lanes >= FV_LANES && done == 0 && !adds_residual) {
        for (int i = 0; i < targets.count; i++) {
            float *at = targets.outputs[i] + channel;
            fv_vstore(at, fv_vactivate(kind, fv_vload(at), alpha, beta));
        }
        return;
    }
    const fv_vmask is_done = fv_vless(fv_vlanes(), fv_vset((float)done));
    for (int i = 0; i < targets.count; i++) {
        float *at = targets.outputs[i] + channel;
        const fv_vec x = fv_vload_part(at, lanes);
        fv_vec y = fv_vactivate(kind, x, alpha, beta);
        if (adds_residual)
            y += fv_vload_part(targets.residuals[i] + channel, lanes);
        fv_vstore_part(at, fv_vselect(is_done, x, y), lanes);
    }
}

FV_INLINE void finish_as(fv_unary_kind kind, const fv_epilogue *epilogue, const fv_targets *targets,
                         int channel, int count)
{
    const int most = (int)fv_max(8, FINISH_FLOATS / count);
    for (int i = 0; i < targets->count; i += most) {
        const fv_targets some = {targets->outputs + i, targets->residuals + i,
                                 (int)fv_min(most, targets->count - i)};
        for (int v = 0; v * FV_LANES < count; v++) {
            const int start = fv_vector_start(count, v);
            finish_vector(kind, epilogue, some, channel + start, count, v * FV_LANES - start);
        }
    }
}

void fv_finish_targets(const fv_epilogue *epilogue, const fv_targets *targets, int channel,
                       int count)
{
    if (!epilogue->has_pass)
        return;
#define CASE(kind)                                          \
    case kind:                                              \
        finish_as(kind, epilogue, targets, channel, count); \
        break
    switch (epilogue->pass_activation.kind) {
        CASE(FV_LEAKY_RELU);
        CASE(FV_HARD_SIGMOID);
        CASE(FV_HARD_SWISH);
        CASE(FV_SIGMOID);
        CASE(FV_SILU);
        CASE(FV_TANH);
        CASE(FV_GELU);
        CASE(FV_GELU_TANH);
    default:
        finish_as(FV_IDENTITY, epilogue, targets, channel, count);
    }
#undef CASE
}

double fv_epilogue_cycles(const fv_epilogue *epilogue)
{
    const double in_registers =
        1 + 0.5 * (epilogue->adds_residual + epilogue->has_low + epilogue->has_high);
    if (!epilogue->has_pass)
        return in_registers;
    return in_registers + (epilogue->pass_activation.kind >= FV_SIGMOID ? 9 : 2.5);
}
