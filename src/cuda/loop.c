#include "cuda/loop.h"

#include <stdio.h>
#include <stdlib.h>

_Static_assert(FV_WALK_AXES >= FV_MAX_RANK, "a walk has room for every axis");

enum {
    WIDE_BYTES = 16,
    SECTOR_BYTES = 32,
    WARP_THREADS = 32
};

/* What a kernel spends on each dependent trip to the L2 cache. */
#define TRIP_SECONDS 0.3e-6

bool fv_cuda_is_real(const fv_value *value)
{
    if (!value)
        return true;
    const fv_dtype dtype = fv_stored_view(value).dtype;
    return (dtype == FV_F16 || dtype == FV_F32) && fv_is_addressable(value);
}

fv_typed fv_cuda_typed(const fv_step *step, void *const *buffers, const fv_value *value)
{
    return (fv_typed){fv_step_address(step, buffers, value),
                      value ? fv_stored_view(value).dtype : FV_DTYPE_NONE};
}

void fv_loop_add_view(fv_loop *loop, const fv_value *value, const fv_view *view)
{
    loop->values[loop->track_count] = value;
    loop->views[loop->track_count++] = *view;
}

void fv_loop_add(fv_loop *loop, const fv_value *value)
{
    const fv_view own = fv_stored_view(value);
    const fv_view spread = fv_view_broadcast(&own, &value->shape, &loop->shape);
    fv_loop_add_view(loop, value, &spread);
}

fv_loop fv_loop_over(const fv_node *node)
{
    fv_loop loop = {.shape = node->outputs[0]->shape};
    fv_loop_add(&loop, node->outputs[0]);
    for (int i = 0; i < node->input_count; i++)
        fv_loop_add(&loop, node->inputs[i]);
    return loop;
}

bool fv_loop_is_real(const fv_loop *loop)
{
    for (int track = 0; track < loop->track_count; track++)
        if (!fv_cuda_is_real(loop->values[track]))
            return false;
    return true;
}

bool fv_loop_is_real_or_bytes(const fv_loop *loop)
{
    for (int track = 0; track < loop->track_count; track++) {
        const fv_value *value = loop->values[track];
        if (!fv_cuda_is_real(value) && !(value->dtype == FV_U8 && fv_is_addressable(value)))
            return false;
    }
    return true;
}

void fv_loop_add_coordinate(fv_loop *loop, int axis)
{
    fv_view unit = {0};
    if (axis >= 0)
        unit.strides[axis] = 1;
    fv_loop_add_view(loop, NULL, &unit);
}

static bool is_wide_along(const fv_loop *loop, int track, int axis)
{
    const fv_view *view = &loop->views[track];
    const fv_value *value = loop->values[track];
    if (!value || view->strides[axis] != 1)
        return false;
    int64_t jumps = view->offset;
    for (int other = 0; other < loop->shape.rank; other++)
        jumps |= other == axis ? 0 : view->strides[other];
    if (jumps * (int64_t)fv_dtype_size(view->dtype) % WIDE_BYTES != 0)
        return false;

    /* A kernel that has coordinates also moves by the value's own strides. */
    const fv_view own = fv_stored_view(value);
    return loop->values[loop->track_count - 1] ||
           fv_view_is_aligned(&own, &value->shape, WIDE_BYTES);
}

static bool has_coordinate(const fv_loop *loop, int axis)
{
    for (int track = 0; track < loop->track_count; track++)
        if (!loop->values[track] && loop->views[track].strides[axis] != 0)
            return true;
    return false;
}

static double bytes_of(const fv_loop *loop, int track)
{
    const fv_value *value = loop->values[track];
    return value ? (double)fv_shape_bytes(&value->shape, loop->views[track].dtype) : 0;
}

/*
 * Chooses the axis for runs and the one for adjacent threads. They differ when the largest input is
 * laid out unlike the output: then one side has wide accesses, and the other coalesced ones.
 */
static void choose_axes(const fv_loop *loop, int *along, int *across)
{
    const int inner = loop->shape.rank - 1;
    *along = *across = inner;
    int input = 1;
    for (int track = 2; track < loop->track_count; track++)
        input = bytes_of(loop, track) > bytes_of(loop, input) ? track : input;
    for (int axis = 0; axis < inner && loop->run > 1; axis++) {
        if (is_wide_along(loop, input, axis))
            *along = axis;
        else if (loop->views[input].strides[axis] == 1 && loop->values[input])
            *across = axis;
    }
}

static void append_axis(fv_loop *loop, int axis, bool has_runs)
{
    const int scale = has_runs ? loop->run : 1;
    const int64_t size = fv_div_up(loop->shape.dims[axis], scale);
    if (size == 1)
        return;
    fv_walk_axis *added = &loop->walk.axes[loop->walk.rank++];
    *added = (fv_walk_axis){fv_divisor_of(size), has_runs ? scale : 0};
    for (int track = 0; track < loop->track_count; track++)
        added->steps[track] = (int)(loop->views[track].strides[axis] * scale);
    loop->walk.count *= (int)size;
}

/* Where runs cross the threads' axis, a warp first gets its fill of the output's inner axes. */
static void order_axes(fv_loop *loop, int along, int across)
{
    bool has_runs = along == across;
    append_axis(loop, across, has_runs);
    for (int axis = loop->shape.rank - 1; axis >= 0; axis--) {
        if (!has_runs && (axis == along || loop->walk.count >= WARP_THREADS)) {
            append_axis(loop, along, true);
            has_runs = true;
        }
        if (axis != along && axis != across)
            append_axis(loop, axis, false);
    }
}

void fv_loop_group(fv_loop *loop, int axis, int size)
{
    loop->shape.dims[axis] = fv_div_up(loop->shape.dims[axis], size);
    for (int track = 0; track < loop->track_count; track++)
        loop->views[track].strides[axis] *= size;
}

/* Memory moves in sectors, but the caches make up for about half of what is wasted. */
static double scatter_charge(const fv_loop *loop, int track)
{
    const double size = (double)fv_dtype_size(loop->views[track].dtype);
    const double used = loop->operands[track].is_wide ? loop->run * size : size;
    const double spacing = abs(loop->walk.axes[0].steps[track]) * size;
    return fmax(1, fmin(spacing, SECTOR_BYTES) / used / 2);
}

bool fv_loop_plan(fv_loop *loop, int run)
{
    fv_views_coalesce(&loop->shape, loop->views, loop->track_count);
    loop->run = run;
    int along = 0, across = 0;
    choose_axes(loop, &along, &across);
    if (run > 1 && (loop->shape.dims[along] == 1 || has_coordinate(loop, along)))
        return false;

    loop->walk = (fv_walk){.count = 1, .length = (int)loop->shape.dims[along]};
    order_axes(loop, along, across);

    loop->bytes = 0;
    for (int track = 0; track < loop->track_count; track++) {
        if (!loop->values[track])
            continue;
        loop->operands[track] = (fv_operand){
            .step = (int)loop->views[track].strides[along],
            .is_half = loop->views[track].dtype == FV_F16,
            .is_wide = run > 1 && is_wide_along(loop, track, along),
            .is_byte = loop->views[track].dtype == FV_U8,
        };
        loop->bytes += bytes_of(loop, track) * scatter_charge(loop, track);
    }
    return true;
}

fv_walk fv_walk_over_lines(const fv_value *const *values, int count, int axis)
{
    fv_loop lines = {.shape = values[0]->shape};
    lines.shape.dims[axis] = 1;
    for (int i = 0; i < count; i++) {
        const fv_view view = fv_stored_view(values[i]);
        fv_loop_add_view(&lines, values[i], &view);
    }
    fv_loop_plan(&lines, 1);
    return lines.walk;
}

double fv_cuda_seconds(const fv_step *step, double bytes, double instructions, double trips)
{
    const fv_device *device = step->device;
    /* Half of these instructions are integer ones, which issue at half the rate of a float FMA. */
    const double computing = 3 * instructions / device->fp32_flops;
    return fv_cuda_traits_of(device)->launch_seconds + trips * TRIP_SECONDS +
           fmax(bytes / device->bytes_per_second, computing);
}

double fv_loop_seconds(const fv_loop *loop, const fv_step *step, double instructions, double trips)
{
    double each = 20 + loop->walk.rank * (8 + loop->track_count) + loop->run * instructions;
    for (int track = 0; track < loop->track_count; track++)
        if (loop->values[track])
            each += 5 + loop->run * (loop->operands[track].is_wide ? 1 : 5);
    return fv_cuda_seconds(step, loop->bytes, each * loop->walk.count,
                           trips + each / FV_TRIP_INSTRUCTIONS);
}

fv_operand fv_loop_operand(const fv_loop *loop, int track, const fv_step *step,
                           void *const *buffers)
{
    fv_operand operand = loop->operands[track];
    operand.data = fv_step_address(step, buffers, loop->values[track]);
    return operand;
}

fv_status fv_loop_launch(const fv_loop *loop, fv_stream *stream, fv_cuda_launch launch,
                         fv_error *err)
{
    char name[64];
    snprintf(name, sizeof name, "%s_x%d", launch.kernel, loop->run);
    launch.kernel = name;
    /* Small blocks spread a small walk over more multiprocessors. */
    const int multiprocessors = fv_cuda_traits_of(stream->device)->multiprocessors;
    launch.threads = loop->walk.count > 512 * multiprocessors ? 256 : 128;
    launch.grid[0] = (unsigned)fv_div_up(loop->walk.count, launch.threads);
    return fv_cuda_run(stream, &launch, err);
}
