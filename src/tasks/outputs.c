#include "tasks/outputs.h"

#include <stdlib.h>
#include <string.h>

#include "base/arith.h"

int fv_dim(const fv_output *output, int axis)
{
    const int index = axis < 0 ? axis + fv_rank(output) : axis;
    return index >= 0 && index < fv_rank(output) ? (int)output->tensor.shape.dims[index] : 0;
}

bool fv_is_named(const fv_output *output, const char *part)
{
    return strcasestr(output->name, part) != NULL;
}

static bool is_real(const fv_output *output)
{
    return output->tensor.dtype == FV_F32 || output->tensor.dtype == FV_F16;
}

bool fv_is_table(const fv_outputs *outputs, const fv_output *output)
{
    return is_real(output) && fv_rank(output) == 3 && fv_dim(output, 0) == outputs->images &&
           fv_dim(output, 1) > 0 && fv_dim(output, 2) > 0;
}

static void *element(const fv_output *output, int64_t index)
{
    char *data = output->tensor.data;
    return data ? data + (size_t)index * fv_dtype_size(output->tensor.dtype) : NULL;
}

fv_rows fv_table_columns(const fv_output *output, int first, bool transposed)
{
    const int64_t length = fv_dim(output, -1);
    return (fv_rows){
        .data = element(output, transposed ? first * length : first),
        .dtype = output->tensor.dtype,
        .image_stride = fv_shape_span(&output->tensor.shape, 1, fv_rank(output)),
        .row_stride = transposed ? 1 : length,
        .column_stride = transposed ? length : 1,
    };
}

/* By how many whole cells a map of this size misses the input's proportions. */
static int64_t distortion(const fv_outputs *outputs, int64_t height, int64_t width)
{
    return llabs(height * outputs->width - width * outputs->height) /
           fv_max(outputs->width, outputs->height);
}

static bool is_channels_last(const fv_outputs *outputs, const fv_output *output)
{
    if (outputs->description->output_layout != FV_ORDER_AUTO)
        return outputs->description->output_layout == FV_ORDER_NHWC;
    const int64_t if_last = distortion(outputs, fv_dim(output, 1), fv_dim(output, 2));
    const int64_t if_first = distortion(outputs, fv_dim(output, 2), fv_dim(output, 3));
    return if_last == if_first ? outputs->input_layout == FV_ORDER_NHWC : if_last < if_first;
}

fv_grid fv_output_grid(const fv_outputs *outputs, const fv_output *output, int image)
{
    const int rank = fv_rank(output);
    bool is_map = (rank == 3 || rank == 4) && fv_dim(output, 0) == outputs->images &&
                  (is_real(output) || output->is_integer);
    for (int axis = 1; axis < rank; axis++)
        is_map &= fv_dim(output, axis) > 0;
    if (!is_map)
        return (fv_grid){0};

    const bool last = rank == 4 && is_channels_last(outputs, output);
    const int channels = rank == 3 ? 1 : fv_dim(output, last ? 3 : 1);
    const int height = fv_dim(output, last ? -3 : -2), width = fv_dim(output, last ? -2 : -1);
    return (fv_grid){
        .data = element(output, (int64_t)image * channels * height * width),
        .dtype = output->tensor.dtype,
        .channels = channels,
        .height = height,
        .width = width,
        .channel_stride = last ? 1 : (int64_t)height * width,
        .row_stride = last ? (int64_t)width * channels : width,
        .column_stride = last ? channels : 1,
    };
}

bool fv_spans_input(const fv_outputs *outputs, const fv_output *output)
{
    const fv_grid grid = fv_output_grid(outputs, output, 0);
    const double ratio = (double)grid.width * outputs->height / grid.height / outputs->width;
    return grid.width > 1 && grid.height > 1 && ratio > 0.4 && ratio < 2.5;
}

bool fv_grid_is_peak(const fv_grid *grid, int channel, int x, int y, int radius)
{
    const float value = fv_grid_at(grid, channel, x, y);
    for (int v = (int)fv_max(y - radius, 0); v <= y + radius && v < grid->height; v++)
        for (int u = (int)fv_max(x - radius, 0); u <= x + radius && u < grid->width; u++)
            if (fv_grid_at(grid, channel, u, v) > value)
                return false;
    return true;
}

int fv_cell_count(const fv_outputs *outputs, int stride)
{
    return (int)(fv_div_up(outputs->width, stride) * fv_div_up(outputs->height, stride));
}

int fv_pyramid_top(const fv_outputs *outputs, int rows)
{
    const int usual =
        fv_cell_count(outputs, 8) + fv_cell_count(outputs, 16) + fv_cell_count(outputs, 32);
    return rows == usual ? 32 : rows == usual + fv_cell_count(outputs, 64) ? 64 : 0;
}
