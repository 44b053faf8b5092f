/*
 * A first layer, whose few input channels may be planar. The input of a run of pixels is copied,
 * with its padding, to a patch of fixed shape. The whole window is then one list of offsets.
 */
#include "cpu/kernels/conv_gemm.h"

enum {
    MAX_RUN = 192,
    MAX_DEPTH = 1024,
    MAX_PITCH = 16,
    MAX_PATCH = 1 << 16, /* floats */
};

/* A patch is [window row][plane][column][pitch]: planar input keeps its planes, others have one. */
typedef struct patch_shape {
    int planes, pitch, used; /* `used` of a pixel's `pitch` floats are channels */
    int64_t line;
} patch_shape;

static int longest_run(const fv_layer *layer)
{
    return (int)fv_div_up(layer->window.x.out, fv_div_up(layer->window.x.out, MAX_RUN));
}

static patch_shape shape_of(const fv_layer *layer)
{
    const fv_images *input = &layer->layout.input;
    const int channels = layer->window.in_channels;
    patch_shape shape = {channels, 1, 1};
    if (input->channel == 1 && input->pixel >= channels && input->pixel <= MAX_PITCH)
        shape = (patch_shape){1, (int)input->pixel, channels};
    shape.line = fv_reach(&layer->window.x, longest_run(layer)) * shape.pitch;
    return shape;
}

static int64_t patch_floats(const fv_layer *layer)
{
    const patch_shape shape = shape_of(layer);
    return shape.line * shape.planes * layer->window.y.size;
}

typedef struct scratch {
    fv_pixels pixels;
    float *patch;
} scratch;

static scratch carve(const fv_layer *layer, fv_carver *carver)
{
    scratch made = {fv_pixels_carve(carver, 1, MAX_RUN)};
    made.patch = fv_carve(carver, patch_floats(layer), sizeof(float));
    return made;
}

int64_t fv_stem_scratch_size(const fv_layer *layer)
{
    fv_carver sizes = {0};
    carve(layer, &sizes);
    return (int64_t)sizes.used;
}

static void clear(float *floats, int64_t count)
{
    if (count > 0)
        memset(floats, 0, (size_t)count * sizeof(float));
}

static void fill_patch(float *line, const fv_layer *layer, const fv_images *input, fv_run run)
{
    const fv_window_axis *y = &layer->window.y, *x = &layer->window.x;
    const patch_shape shape = shape_of(layer);
    const int64_t left = run.x * x->stride - x->pad, columns = fv_reach(x, run.count);
    const int64_t first = fv_clamp(-left, 0, columns), end = fv_clamp(x->in - left, first, columns);
    for (int ky = 0; ky < y->size; ky++) {
        const int row = run.y * y->stride - y->pad + ky * y->dilation;
        for (int plane = 0; plane < shape.planes; plane++, line += shape.line) {
            if (row < 0 || row >= y->in || first == end) {
                clear(line, columns * shape.pitch);
                continue;
            }
            const float *from = fv_images_row(input, run.image, row) + plane * input->channel +
                                (left + first) * input->pixel;
            clear(line, first * shape.pitch);
            if (input->pixel == shape.pitch)
                memcpy(line + first * shape.pitch, from,
                       (size_t)((end - first - 1) * shape.pitch + shape.used) * sizeof(float));
            else
                for (int64_t i = first; i < end; i++, from += input->pixel)
                    line[i] = *from;
            clear(line + end * shape.pitch, (columns - end) * shape.pitch);
        }
    }
}

void fv_stem_convolve(const fv_layer *layer, const fv_operands *operands, fv_run run, int first,
                      int end, void *memory)
{
    scratch own = carve(layer, &(fv_carver){memory});
    fill_patch(own.patch, layer, &operands->input, run);
    fv_point_evenly(own.pixels.inputs, run.count, own.patch,
                    (int64_t)layer->window.x.stride * shape_of(layer).pitch);
    fv_targets_add(&own.pixels.targets, operands, run);
    for (int index = first; index < end; index++) {
        const fv_panel panel = fv_panel_at(layer, index);
        const float *bias = fv_panel_weights(layer, &panel);
        fv_gemm_run(&(fv_gemm){
            .pixels = run.count,
            .taps = 1,
            .depth = (int)fv_panel_rows(layer) - 1,
            .channels = panel.channels,
            .inputs = own.pixels.inputs,
            .gather = layer->gather,
            .weights = bias + fv_panel_width(&panel),
            .start = bias,
            .epilogue = &layer->epilogue,
            .targets = &own.pixels.targets,
        });
        fv_finish_targets(&layer->epilogue, &own.pixels.targets, panel.channels.first,
                          panel.channels.count);
    }
}

static void run_band(const fv_layer *layer, const fv_operands *operands, fv_band band, void *memory)
{
    const int width = layer->window.x.out, panels = fv_panel_count(layer);
    for (int y = band.top; y < band.bottom; y++) {
        for (int x = 0; x < width; x += layer->block) {
            const fv_run run = {band.image, y, x, 1, (int)fv_min(layer->block, width - x)};
            fv_stem_convolve(layer, operands, run, 0, panels, memory);
        }
    }
}

static double plan(fv_layer *layer)
{
    const fv_window *window = &layer->window;
    const int64_t depth = fv_panel_rows(layer) - 1, runs = fv_div_up(window->x.out, MAX_RUN);
    layer->block = longest_run(layer);
    fv_choose_panels(layer, 1);
    if (window->groups > 1 || window->in_channels > MAX_PITCH || depth > MAX_DEPTH ||
        patch_floats(layer) > MAX_PATCH)
        return FV_UNFIT;
    layer->scratch_size = (size_t)fv_stem_scratch_size(layer);

    const patch_shape shape = shape_of(layer);
    const double per_float = layer->layout.input.pixel == shape.pitch ? 0.3 : 1.2;
    const double copying =
        (double)patch_floats(layer) * per_float + 25.0 * shape.planes * window->y.size;
    const double finishing = (double)(layer->block * fv_div_up(window->out_channels, FV_LANES)) *
                             fv_epilogue_cycles(&layer->epilogue);
    const double each =
        1.1 * fv_gemm_cycles(layer, layer->block, 1, (int)depth) + copying + finishing;
    return fv_parallel_cycles(each * (double)(runs * layer->rows), layer->rows, layer->threads);
}

static fv_status prepare(fv_layer *layer, fv_step *step, fv_error *err)
{
    const fv_window *window = &layer->window;
    const patch_shape shape = shape_of(layer);
    int32_t *gather = FV_ARENA_NEW(&step->arena, int32_t, (size_t)fv_panel_rows(layer));
    if (!gather)
        return fv_out_of_memory(err);
    layer->gather = gather;
    const int64_t channel_stride = shape.planes > 1 ? shape.line : 1;
    for (int64_t ky = 0; ky < window->y.size; ky++)
        for (int64_t kx = 0; kx < window->x.size; kx++)
            for (int64_t c = 0; c < window->in_channels; c++)
                *gather++ = (int32_t)(ky * shape.planes * shape.line + c * channel_stride +
                                      kx * window->x.dilation * shape.pitch);
    return fv_pack_panels(layer, step, err);
}

const fv_algorithm fv_stem = {plan, prepare, fv_run_by_rows, run_band, .reads_planes = true};
