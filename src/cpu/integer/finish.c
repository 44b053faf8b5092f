#include "cpu/integer/finish.h"

#include "cpu/kernels/unary.h"
#include "cpu/simd/maths.h"
#include "ops/integer_conv.h"

/* In running order. A pass that stores neither levels nor reals leaves floats in place. */
enum stage {
    SCALE = 1 << 0, /* a pass without it starts from the activation's results */
    ROUND_ADDEND = 1 << 1,
    ADD_LEVELS = 1 << 2,
    ADD_REALS = 1 << 3,
    CLAMP_LOW = 1 << 4,
    STORE_LEVELS = 1 << 5,
    STORE_REALS = 1 << 6,
};

enum {
    VECTORS = 4, /* whose levels fill one */
    WIDTH = VECTORS * FV_LANES,
};

static unsigned residual_stages(const fv_node *conv)
{
    const fv_integer_conv_attrs *attrs = conv->attrs;
    if (!conv->inputs[FV_CONV_RESIDUAL])
        return 0;
    return (attrs->addend.scale != 0 ? ROUND_ADDEND : 0) |
           (attrs->residual.scale != 0 ? ADD_LEVELS : ADD_REALS);
}

static float unit_of(fv_levels levels)
{
    return levels.scale != 0 ? levels.scale : 1;
}

/* Returns the stages that end the last pass. */
static unsigned set_output(fv_finish *finish, fv_levels output, fv_unary clip)
{
    finish->low = clip.alpha / unit_of(output);
    finish->high = clip.beta / unit_of(output);
    if (output.scale == 0)
        return CLAMP_LOW | STORE_REALS;
    finish->zero = output.zero;
    finish->high = fminf(finish->high, (float)(255 - output.zero));
    return (finish->low > (float)-output.zero ? CLAMP_LOW : 0) | STORE_LEVELS;
}

fv_finish fv_finish_of(const fv_node *conv)
{
    const fv_integer_conv_attrs *attrs = conv->attrs;
    const unsigned adding = residual_stages(conv);
    const fv_unary activation = attrs->conv.activation;
    const bool is_early = !adding || attrs->conv.residual_last;
    const bool clips_last = activation.kind == FV_CLIP && !(adding && is_early);
    const bool activates = activation.kind != FV_IDENTITY && !clips_last;

    const float output_unit = unit_of(attrs->output);
    const float total_unit = activates && !is_early ? 1 : output_unit;
    const float addend_unit = adding & ROUND_ADDEND ? attrs->addend.scale : total_unit;
    fv_finish finish = {
        .activation = activates ? activation : (fv_unary){FV_IDENTITY},
        .rescale = 1 / (is_early ? addend_unit : output_unit),
        .addend_low = (float)-attrs->addend.zero,
        .addend_high = (float)(255 - attrs->addend.zero),
        .addend_scale = addend_unit / total_unit,
        .residual_zero = (float)attrs->residual.zero,
        .residual_scale = unit_of(attrs->residual) / total_unit,
        .sum_unit = activates && is_early ? 1 : addend_unit,
    };
    const fv_unary no_clip = {FV_CLIP, -INFINITY, INFINITY};
    const unsigned storing = set_output(&finish, attrs->output, clips_last ? activation : no_clip);
    finish.before = activates ? SCALE | (is_early ? 0 : adding) : 0;
    finish.after = (SCALE | adding | storing) & ~finish.before;
    return finish;
}

/* A constant's elements in `unit`s, or zeros if it is absent. */
static const float *by_channel(fv_step *step, int input, float unit)
{
    const fv_value *constant = step->nodes[0]->inputs[input];
    const int64_t channels = step->nodes[0]->outputs[0]->shape.dims[1];
    float *array = FV_ARENA_NEW(&step->arena, float, (size_t)channels + FV_LANES);
    for (int64_t c = 0; array && constant && c < channels; c++)
        array[c] = ((const float *)constant->data)[c] / unit;
    return array;
}

fv_status fv_finish_prepare(fv_finish *finish, fv_step *step, fv_error *err)
{
    const bool has_slopes =
        finish->activation.kind == FV_LEAKY_RELU && step->nodes[0]->inputs[FV_CONV_SLOPES];
    finish->scales = by_channel(step, FV_CONV_SCALES, finish->sum_unit);
    finish->biases = by_channel(step, FV_CONV_BIAS, finish->sum_unit);
    finish->slopes = has_slopes ? by_channel(step, FV_CONV_SLOPES, 1) : NULL;
    if (!finish->scales || !finish->biases || (has_slopes && !finish->slopes))
        return fv_out_of_memory(err);
    return FV_OK;
}

#define EACH_VECTOR(expression)                                       \
    do {                                                              \
        FV_UNROLL                                                     \
        for (int64_t v = 0, at = 0; v < vectors; v++, at += FV_LANES) \
            (expression);                                             \
    } while (0)

/* `count` channels of one pixel, from `first` on, which fill `vectors` vectors or nearly. */
typedef struct piece {
    int vectors, count;
    int64_t first;
} piece;

FV_INLINE void add_residual(unsigned stages, piece p, const fv_finish *f, fv_vec *y,
                            const uint8_t *residual)
{
    const int vectors = p.vectors;
    if (stages & ROUND_ADDEND) {
        const fv_vec low = fv_vset(f->addend_low), high = fv_vset(f->addend_high);
        EACH_VECTOR(y[v] = fv_vround(fv_vmin(fv_vmax_number(y[v], low), high)) * f->addend_scale);
    }
    const fv_vec scale = fv_vset(f->residual_scale);
    if (stages & ADD_LEVELS) {
        const uint8_t *from = residual + p.first;
        uint8_t few[WIDTH];
        if (p.count < vectors * FV_LANES) {
            fv_wstore(few, (fv_uvec){0});
            fv_copy_bytes(few, from, p.count);
            from = few;
        }
        EACH_VECTOR(y[v] = fv_vfma(fv_vload_u8(from + at) - f->residual_zero, scale, y[v]));
    } else if (stages & ADD_REALS) {
        const float *from = (const float *)residual + p.first;
        EACH_VECTOR(y[v] = fv_vfma(fv_vload_part(from + at, p.count - at), scale, y[v]));
    }
}

FV_INLINE void store(unsigned stages, piece p, const fv_finish *f, fv_vec *y, uint8_t *output)
{
    const int vectors = p.vectors;
    if (stages & CLAMP_LOW)
        EACH_VECTOR(y[v] = fv_vmax(fv_vset(f->low), y[v]));
    EACH_VECTOR(y[v] = fv_vmin(fv_vset(f->high), y[v]));
    if (stages & STORE_REALS) {
        EACH_VECTOR(fv_vstore_part((float *)output + p.first + at, y[v], p.count - at));
        return;
    }
    const fv_uvec levels = fv_wpack_levels(y, f->zero);
    if (p.count == vectors * FV_LANES) {
        memcpy(output + p.first, &levels, (size_t)vectors * FV_LANES);
    } else {
        uint8_t few[WIDTH];
        fv_wstore(few, levels);
        fv_copy_bytes(output + p.first, few, p.count);
    }
}

FV_INLINE void finish_pieces(unsigned stages, piece p, const fv_finish *finish, const fv_sums *sums)
{
    /* Copies, as a store of bytes could change any memory for all that the compiler knows. */
    const fv_finish f = *finish;
    const int vectors = p.vectors;
    const int64_t pitch = fv_round_up(sums->channels, FV_LANES);
    const float *scales = f.scales + p.first, *biases = f.biases + p.first;
    float *row = (float *)sums->data + (p.first - sums->first_channel);
    const fv_place *end = sums->places + sums->pixels;
    for (const fv_place *place = sums->places; place < end; place++, row += pitch) {
        fv_vec y[VECTORS] = {0};
        if (stages & SCALE)
            EACH_VECTOR(y[v] = fv_vfma(fv_vfrom_int((fv_ivec)fv_wload(row + at)),
                                       fv_vload(scales + at), fv_vload(biases + at)));
        else
            EACH_VECTOR(y[v] = fv_vload(row + at) * f.rescale);
        add_residual(stages, p, &f, y, place->residual);
        if (stages & (STORE_LEVELS | STORE_REALS))
            store(stages, p, &f, y, place->output);
        else
            EACH_VECTOR(fv_vstore(row + at, y[v]));
    }
}

/* What most layers do has code of its own. */
static void finish_whole(unsigned stages, int first, const fv_finish *finish, const fv_sums *sums)
{
    const piece whole = {VECTORS, WIDTH, first};
    if (stages == (SCALE | STORE_LEVELS))
        finish_pieces(SCALE | STORE_LEVELS, whole, finish, sums);
    else if (stages == (SCALE | ROUND_ADDEND | ADD_LEVELS | STORE_LEVELS))
        finish_pieces(SCALE | ROUND_ADDEND | ADD_LEVELS | STORE_LEVELS, whole, finish, sums);
    else
        finish_pieces(stages, whole, finish, sums);
}

static void run_pass(unsigned stages, const fv_finish *finish, const fv_sums *sums)
{
    const int end = sums->first_channel + sums->channels;
    int first = sums->first_channel;
    for (; first + WIDTH <= end; first += WIDTH)
        finish_whole(stages, first, finish, sums);
    for (; end - first > FV_LANES; first += 2 * FV_LANES)
        finish_pieces(stages, (piece){2, (int)fv_min(end - first, FV_SHORTS), first}, finish, sums);
    if (first < end)
        finish_pieces(stages, (piece){1, end - first, first}, finish, sums);
}

static void activate(const fv_finish *finish, const fv_sums *sums)
{
    const int64_t pitch = fv_round_up(sums->channels, FV_LANES), count = sums->pixels * pitch;
    float *data = sums->data;
    if (!finish->slopes) {
        fv_cpu_unary(&finish->activation, data, data, count);
        return;
    }
    for (int64_t c = 0; c < pitch; c += FV_LANES) {
        const fv_vec slopes = fv_vload(finish->slopes + sums->first_channel + c);
        for (int64_t at = c; at < count; at += pitch)
            fv_vstore(data + at, fv_vleaky(fv_vload(data + at), slopes));
    }
}

void fv_finish_sums(const fv_finish *finish, const fv_sums *sums)
{
    if (finish->before) {
        run_pass(finish->before, finish, sums);
        activate(finish, sums);
    }
    run_pass(finish->after, finish, sums);
}

double fv_finish_cycles(const fv_finish *finish)
{
    const double activation = !finish->before ? 0 : finish->activation.kind >= FV_SIGMOID ? 11 : 4;
    return 1.5 * __builtin_popcount(finish->before | finish->after) + activation;
}
