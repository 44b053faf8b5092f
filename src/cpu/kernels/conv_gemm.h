/*
 * The matrix product behind every dense convolution: pixels by depth, times depth by channels.
 * Output channels are cut into panels a few vectors wide, whose sums stay in registers.
 */
#ifndef FV_CPU_KERNELS_CONV_GEMM_H
#define FV_CPU_KERNELS_CONV_GEMM_H

#include "cpu/kernels/conv_fetch.h"

/* The usual width of a panel, and the most floats across one: a group's last may be wider. */
enum {
    FV_PANEL_VECTORS = FV_REGISTERS / 8,
    FV_PANEL_FLOATS = (FV_PANEL_VECTORS + 1) * FV_LANES,
};

typedef struct fv_panel {
    fv_channels channels;
    int group;
    int64_t lane; /* how many lanes the panels before it have */
} fv_panel;

static inline int64_t fv_panel_width(const fv_panel *panel)
{
    return (int64_t)panel->channels.vectors * FV_LANES;
}

/* Over all groups. */
static inline int fv_panel_count(const fv_layer *layer)
{
    return layer->window.groups * layer->group_panels;
}

static inline fv_panel fv_panel_at(const fv_layer *layer, int index)
{
    const int panels = layer->group_panels, outputs = layer->group_outputs;
    const int group = index < panels ? 0 : index / panels, place = index - group * panels;
    const int width = layer->panel_vectors * FV_LANES, first = place * width;
    const int count = place < panels - 1 ? width : outputs - first;
    return (fv_panel){
        .channels = {group * outputs + first, count, (int)fv_div_up(count, FV_LANES)},
        .group = group,
        .lane = group * fv_round_up(outputs, FV_LANES) + first,
    };
}

/* Makes the layer's panels the usual width, or narrower if that leaves fewer than `wanted`. */
#define fv_choose_panels FV_PER_ISA(fv_choose_panels)
void fv_choose_panels(fv_layer *layer, int64_t wanted);

/* Sets `weights`. Each panel has a row of biases, then a row for each tap and input channel. */
#define fv_pack_panels FV_PER_ISA(fv_pack_panels)
fv_status fv_pack_panels(fv_layer *layer, fv_step *step, fv_error *err);

static inline int64_t fv_panel_rows(const fv_layer *layer)
{
    return 1 + (int64_t)fv_taps(&layer->window) * layer->group_inputs;
}

static inline const float *fv_panel_weights(const fv_layer *layer, const fv_panel *panel)
{
    return layer->weights + panel->lane * fv_panel_rows(layer);
}

/*
 * sum[p] = start[p] + the sum over t and k of inputs[t][p][offset + k] * weights[t][k], for one
 * panel. Terms are added in that order, so results do not depend on how pixels are shared out.
 */
typedef struct fv_gemm {
    int pixels, taps, depth;
    fv_channels channels;

    const float *const *inputs;
    int64_t tap_stride, offset;
    const int32_t *gather; /* if set, gather[k] takes the place of k in the inputs */
    const float *weights;
    const float *start;
    int64_t start_stride;

    /* Sums go to `sums`, dense, or if that is NULL through the epilogue to the targets. */
    float *sums;
    const fv_epilogue *epilogue;
    const fv_targets *targets;

    /* Memory that is needed next, to be fetched meanwhile. It need not be valid. */
    const float *ahead;
    int64_t ahead_floats;
    fv_fetcher *fetcher; /* optional; it gets a turn for each tile of pixels */
} fv_gemm;

#define fv_gemm_run FV_PER_ISA(fv_gemm_run)
void fv_gemm_run(const fv_gemm *gemm);

/* The cycles that a product of this size takes with all the layer's panels, epilogue aside. */
#define fv_gemm_cycles FV_PER_ISA(fv_gemm_cycles)
double fv_gemm_cycles(const fv_layer *layer, int pixels, int taps, int depth);

/* Convolves `pixels` with panels `first` to `end` - 1. `sums` has FV_PANEL_FLOATS for each. */
#define fv_convolve_pixels FV_PER_ISA(fv_convolve_pixels)
void fv_convolve_pixels(const fv_layer *layer, const fv_pixels *pixels, int first, int end,
                        float *sums);

/* The same for a run of adjacent pixels of a layer that fv_stem has prepared. */
#define fv_stem_convolve FV_PER_ISA(fv_stem_convolve)
void fv_stem_convolve(const fv_layer *layer, const fv_operands *operands, fv_run run, int first,
                      int end, void *memory);
#define fv_stem_scratch_size FV_PER_ISA(fv_stem_scratch_size)
int64_t fv_stem_scratch_size(const fv_layer *layer);

#endif
