/* What an IntegerConv adds to a plan: its levels, and the origins of its sums. */
#include <stdio.h>

#include "cuda/conv.h"

enum {
    MOST_ORIGINS = 1 << 24
};

static fv_conv_levels ready(fv_levels levels)
{
    return (fv_conv_levels){levels.scale, levels.scale != 0 ? 1 / levels.scale : 0,
                            (float)levels.zero};
}

static fv_conv_border border_of(const fv_conv_axis *axis)
{
    const int64_t room = axis->in + axis->pad - (int64_t)(axis->size - 1) * axis->dilation;
    const int64_t leading = fv_min(fv_div_up(fv_max(axis->pad, 0), axis->stride), axis->out.value);
    const int64_t inner_end = fv_min(fv_div_up(fv_max(room, 0), axis->stride), axis->out.value);
    return (fv_conv_border){(int)leading, (int)fv_max(inner_end - leading - 1, 0)};
}

static int kinds_along(const fv_conv_axis *axis, fv_conv_border border)
{
    return axis->out.value - border.alike;
}

static int input_zero(const fv_conv_plan *plan)
{
    return ((const fv_integer_conv_attrs *)plan->conv->attrs)->input_zero;
}

bool fv_conv_describe_levels(fv_conv_plan *plan)
{
    const fv_integer_conv_attrs *attrs = plan->conv->attrs;
    fv_conv_params *p = &plan->params;
    fv_integer_setup *s = &p->integer;
    *s = (fv_integer_setup){.addend = ready(attrs->addend),
                            .residual = ready(attrs->residual),
                            .output = ready(attrs->output)};
    if (input_zero(plan) == 0)
        return true;

    s->y = border_of(&p->y);
    s->x = border_of(&p->x);
    const int64_t across = kinds_along(&p->x, s->x), kinds = across * kinds_along(&p->y, s->y);
    if (kinds * plan->groups * p->rows > MOST_ORIGINS)
        return false;
    s->x.step = plan->groups * p->rows;
    s->y.step = s->x.step * (int)across;
    /* Kernels then have to know where each pixel lies. */
    if (kinds > 1)
        p->out.pitch = 0;
    return true;
}

static bool is_inside(const fv_conv_axis *axis, fv_conv_border border, int kind, int tap)
{
    const int64_t output = kind > border.leading ? kind + border.alike : kind;
    const int64_t at = output * axis->stride - axis->pad + (int64_t)tap * axis->dilation;
    return at >= 0 && at < axis->in;
}

/* Adds `amount` to one output's origin, for each kind of pixel that has this tap inside. */
static void add_tap(const fv_conv_params *p, int tap, int amount, int *origins)
{
    const fv_integer_setup *s = &p->integer;
    for (int y = 0; y < kinds_along(&p->y, s->y); y++)
        for (int x = 0; x < kinds_along(&p->x, s->x); x++)
            if (is_inside(&p->y, s->y, y, tap / p->x.size) &&
                is_inside(&p->x, s->x, x, tap % p->x.size))
                origins[y * s->y.step + x * s->x.step] += amount;
}

static void pack_origins(const fv_node *conv, const void *how, void *packed)
{
    const fv_conv_plan *plan = how;
    const fv_conv_params *p = &plan->params;
    const fv_value *weights = conv->inputs[FV_CONV_WEIGHTS];
    const int64_t inputs = weights->shape.dims[1];
    for (int64_t output = 0; output < weights->shape.dims[0]; output++) {
        const int8_t *own = (const int8_t *)weights->data + output * inputs * p->taps;
        int *origins =
            (int *)packed + output / p->out_channels * p->rows + output % p->out_channels;
        for (int tap = 0; tap < p->taps; tap++) {
            int sum = 0;
            for (int64_t c = 0; c < inputs; c++)
                sum += own[c * p->taps + tap];
            add_tap(p, tap, -input_zero(plan) * sum, origins);
        }
    }
}

fv_status fv_conv_pack_origins(fv_step *step, fv_conv_plan *plan, fv_error *err)
{
    fv_conv_params *p = &plan->params;
    if (input_zero(plan) == 0)
        return FV_OK;
    char format[64];
    snprintf(format, sizeof format, "origins %d %d", plan->groups, p->rows);
    const size_t count =
        (size_t)kinds_along(&p->y, p->integer.y) * (size_t)p->integer.y.step + FV_CONV_SPARE_ROWS;
    const void *origins;
    FV_TRY(fv_step_pack(step, plan->conv, format, count * sizeof(int), pack_origins, plan, &origins,
                        err));
    p->integer.origins = origins;
    return FV_OK;
}
