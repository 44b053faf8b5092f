/* A network's outputs as decoders see them. */
#ifndef FV_TASKS_OUTPUTS_H
#define FV_TASKS_OUTPUTS_H

#include "backend/frame.h"
#include "tasks/description.h"

/* What last computed an output's first numbers. Shapes alone cannot tell logits from scores. */
typedef enum fv_origin {
    FV_ORIGIN_UNKNOWN,
    FV_ORIGIN_LINEAR,      /* a convolution or a matrix product */
    FV_ORIGIN_PROBABILITY, /* a sigmoid or a softmax */
    FV_ORIGIN_SCALED,      /* an elementwise product, as in boxes that the graph decodes */
} fv_origin;

/* Where the cells of a map lie on the network's input. */
typedef enum fv_alignment {
    FV_ALIGN_EDGES,   /* the cells tile the input */
    FV_ALIGN_CENTRES, /* the first and last cells are centred on the first and last pixels */
    FV_ALIGN_FIRST,   /* the first is, and the cells are as far apart as if they tiled */
} fv_alignment;

typedef struct fv_output {
    const char *name;
    fv_origin origin;
    fv_alignment alignment;
    bool is_integer; /* in the model; a map reaches its decoder as float32 all the same */
    /* Before a run it has no data, and what only a run can tell is FV_FREE_DIM, or rank -1. */
    fv_tensor tensor;
} fv_output;

typedef struct fv_outputs {
    fv_output *at;
    int count;
    int images, width, height; /* of the input */
    fv_axis_order input_layout;
    const fv_description *description;
} fv_outputs;

static inline int fv_rank(const fv_output *output)
{
    return output->tensor.shape.rank;
}

/* Counts from the end if `axis` is negative. 0 if there is no such axis. */
int fv_dim(const fv_output *output, int axis);

/* Letter case is ignored. */
bool fv_is_named(const fv_output *output, const char *part);

/* Whether it holds real numbers, a table of rows for each image. */
bool fv_is_table(const fv_outputs *outputs, const fv_output *output);

/* The columns of such a table from `first` on. If `transposed`, its rows are the last axis. */
fv_rows fv_table_columns(const fv_output *output, int first, bool transposed);

/*
 * One image's planes of an output that is a map, channels first or last, whichever has the
 * input's proportions. It has 0 channels if the output is no map.
 */
fv_grid fv_output_grid(const fv_outputs *outputs, const fv_output *output, int image);

/* Whether a map may be of the whole input, rather than a table or a list that has its rank. */
bool fv_spans_input(const fv_outputs *outputs, const fv_output *output);

/* For a grid of float32 on the host. */
static inline float fv_grid_at(const fv_grid *grid, int channel, int x, int y)
{
    return ((const float *)grid->data)[channel * grid->channel_stride + y * grid->row_stride +
                                       x * grid->column_stride];
}

/* Whether no cell of the channel within `radius` of (x, y) is higher. */
bool fv_grid_is_peak(const fv_grid *grid, int channel, int x, int y, int radius);

/* The cells of a grid with this stride over the input. */
int fv_cell_count(const fv_outputs *outputs, int stride);

/* If `rows` is one for each cell of strides 8, 16, 32 and perhaps 64, the last stride; else 0. */
int fv_pyramid_top(const fv_outputs *outputs, int rows);

static inline float fv_sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

#endif
