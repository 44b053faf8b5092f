#include "cpu/kernels/conv_pixels.h"

#include "cpu/simd/maths.h"

void fv_point_inputs(const float **table, const fv_layer *layer, const fv_images *input, fv_run run)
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

FV_INLINE void point_at_run(const void *table, const fv_images *images, fv_run run)
{
    fv_point_evenly(table, run.count,
                    fv_images_row(images, run.image, run.y) + run.x * images->pixel,
                    run.step * images->pixel);
}

void fv_targets_add(fv_targets *targets, const fv_operands *operands, fv_run run)
{
    point_at_run(targets->outputs + targets->count, &operands->output, run);
    if (operands->residual.data)
        point_at_run(targets->residuals + targets->count, &operands->residual, run);
    targets->count += run.count;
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

FV_INLINE fv_vec finished(fv_unary_kind kind, const fv_epilogue *epilogue, const float *output,
                          const float *residual, int channel, int left)
{
    const fv_vec alpha = kind == FV_LEAKY_RELU && epilogue->slopes
                             ? fv_vload_part(epilogue->slopes + channel, left)
                             : fv_vset(epilogue->pass_activation.alpha);
    const fv_vec x = fv_vactivate(kind, fv_vload_part(output + channel, left), alpha,
                                  fv_vset(epilogue->pass_activation.beta));
    if (residual)
        return x + fv_vload_part(residual + channel, left);
    return x;
}

FV_INLINE void finish_as(fv_unary_kind kind, fv_epilogue epilogue, fv_targets targets, int channel,
                         int count)
{
    const int last = channel + fv_vector_start(count, count / FV_LANES);
    for (int i = 0; i < targets.count; i++) {
        float *output = targets.outputs[i];
        const float *residual = epilogue.pass_adds_residual ? targets.residuals[i] : NULL;
        /* The last vector may overlap another, so it is read before that one is written. */
        const fv_vec tail = finished(kind, &epilogue, output, residual, last, count);
        for (int c = channel; c < last; c += FV_LANES)
            fv_vstore(output + c, finished(kind, &epilogue, output, residual, c, FV_LANES));
        fv_vstore_part(output + last, tail, count);
    }
}

void fv_finish_targets(const fv_epilogue *epilogue, const fv_targets *targets, int channel,
                       int count)
{
    if (!epilogue->has_pass)
        return;
#define CASE(kind)                                            \
    case kind:                                                \
        finish_as(kind, *epilogue, *targets, channel, count); \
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
        finish_as(FV_IDENTITY, *epilogue, *targets, channel, count);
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
