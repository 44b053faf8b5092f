#include "tasks/input.h"

#include <string.h>

#include "base/arith.h"
#include "base/limits.h"
#include "base/log.h"
#include "image/image.h"

enum {
    DEFAULT_FRAMES = 16,
    /* Where the size follows the photo, larger ones are shrunk: few networks have seen more. */
    LONGEST_FREE_SIDE = 1344,
};

static bool is_mask(const fv_port *port)
{
    return port->shape.rank == 3 && strcasestr(port->name, "mask");
}

static fv_status find_image_port(const fv_model *model, size_t *index, fv_error *err)
{
    const fv_port *image = NULL;
    for (size_t i = 0; i < fv_model_input_count(model); i++) {
        const fv_port *port = fv_model_input(model, i);
        if (is_mask(port))
            continue;
        if (image)
            return fv_fail(err, FV_ERR_SHAPE,
                           "a task feeds one image, but the model has the inputs '%s' and '%s'; "
                           "'fovea run' takes any tensors",
                           image->name, port->name);
        image = port;
        *index = i;
    }
    return image ? FV_OK : fv_fail(err, FV_ERR_SHAPE, "the model has no input for an image");
}

static bool is_colours(int64_t dim)
{
    return dim == 1 || dim == 3;
}

/* Stills are NCHW or NHWC. Clips are NCFHW, NFCHW or NFHWC. */
static void find_axes(fv_input *input, fv_axis_order layout)
{
    const int rank = input->shape.rank;
    const int64_t *dims = input->shape.dims;
    const int first = rank == 5 && dims[1] != 3 && is_colours(dims[2]) ? 2 : 1;
    if (layout == FV_ORDER_AUTO)
        layout = is_colours(dims[rank - 1]) && dims[first] != 3 ? FV_ORDER_NHWC : FV_ORDER_NCHW;

    input->layout = layout;
    input->channel_axis = layout == FV_ORDER_NHWC ? rank - 1 : first;
    input->height_axis = rank - (layout == FV_ORDER_NHWC ? 3 : 2);
    input->frame_axis = rank == 4 ? 0 : input->channel_axis == 1 ? 2 : 1;
}

static int settle(int64_t *dim, int otherwise)
{
    if (*dim == FV_FREE_DIM)
        *dim = otherwise;
    return (int)fv_min(*dim, INT32_MAX);
}

static void apply_size(fv_input *input, const fv_numbers *size, bool is_resizable)
{
    const fv_size wanted = {(int)size->at[0], (int)size->at[1]};
    if (is_resizable)
        input->shape.dims[input->height_axis] = input->shape.dims[input->height_axis + 1] =
            FV_FREE_DIM;
    fv_input_fix_free_sides(input, wanted);

    const fv_size fixed = fv_input_size(input);
    if (fixed.width != wanted.width || fixed.height != wanted.height)
        fv_log(FV_LOG_WARNING, "the size %dx%d is not used: the model's input is fixed at %dx%d",
               wanted.width, wanted.height, fixed.width, fixed.height);
}

static fv_shape with_batch(const fv_shape *still)
{
    return FV_SHAPE(1, still->dims[0], still->dims[1], still->dims[2]);
}

static fv_shape described_shape(const fv_port *port, const fv_numbers *given)
{
    if (!given->count)
        return port->shape.rank < 0 ? FV_SHAPE(1, 3, FV_FREE_DIM, FV_FREE_DIM) : port->shape;
    fv_shape shape = {.rank = given->count};
    for (int i = 1; i < shape.rank; i++)
        shape.dims[i] = (int64_t)given->at[i];
    /* How many images a call brings decides the batch, unless the model does. */
    shape.dims[0] = port->shape.rank > 0 ? port->shape.dims[0] : 1;
    return shape;
}

fv_status fv_input_find(const fv_model *model, const fv_description *description, fv_input *out,
                        fv_error *err)
{
    *out = (fv_input){0};
    FV_TRY(find_image_port(model, &out->index, err));
    const fv_port *port = fv_model_input(model, out->index);
    out->dtype = port->dtype;
    out->lacks_batch = port->shape.rank == 3;
    fv_port batched = *port;
    if (out->lacks_batch) {
        /* A free first axis before two fixed sides is a batch of grey images. */
        if (port->shape.dims[0] == FV_FREE_DIM && port->shape.dims[2] > 3)
            batched.shape.dims[0] = 1;
        batched.shape = with_batch(&batched.shape);
    }
    out->shape = described_shape(&batched, &description->shape);

    bool fits = (out->shape.rank == 4 || (out->shape.rank == 5 && !out->lacks_batch)) &&
                (port->dtype == FV_F32 || port->dtype == FV_F16 || port->dtype == FV_U8);
    if (fits) {
        int64_t *dims = out->shape.dims;
        find_axes(out, description->layout);
        out->channels = settle(&dims[out->channel_axis], 3);
        const int frames = description->frames ? description->frames : DEFAULT_FRAMES;
        out->frames = out->frame_axis ? settle(&dims[out->frame_axis], frames) : 1;
        fits = is_colours(out->channels);
        for (int i = 0; i < out->shape.rank; i++)
            fits &= dims[i] != 0;
    }
    if (!fits)
        return fv_fail(err, FV_ERR_SHAPE,
                       "the input '%s' is %s %s, but a task feeds float32, float16 or uint8 images "
                       "of 1 or 3 channels, as NCHW or NHWC; 'fovea run' takes any tensors",
                       port->name, fv_dtype_name(port->dtype),
                       fv_shape_text(description->shape.count ? &out->shape : &port->shape));
    for (int i = 0; i < out->shape.rank; i++)
        if (out->shape.dims[i] > FV_LIMIT_INPUT_SIDE)
            return fv_fail(
                err, FV_ERR_LIMIT,
                "the input '%s' of %s is past the limit of %d a side, which cannot be raised",
                port->name, fv_shape_text(&port->shape), FV_LIMIT_INPUT_SIDE);

    if (description->size.count && !description->shape.count)
        apply_size(out, &description->size, model->graph->inputs[out->index].is_resizable);
    return FV_OK;
}

fv_size fv_input_size(const fv_input *input)
{
    const int64_t *sides = input->shape.dims + input->height_axis;
    return (fv_size){(int)sides[1], (int)sides[0]};
}

void fv_input_fix_free_sides(fv_input *input, fv_size size)
{
    settle(&input->shape.dims[input->height_axis], size.height);
    settle(&input->shape.dims[input->height_axis + 1], size.width);
}

static int free_side(const fv_description *description, int side, fv_size photo)
{
    const int multiple = description->multiple;
    if (description->resize == FV_FIT_PAD)
        return (int)fv_round_up(side, multiple);
    if (description->resize == FV_FIT_CROP)
        return (int)fv_max(side / multiple, 1) * multiple;

    const double shortest = fmin(photo.width, photo.height);
    const double scale = fmin(description->short_side ? description->short_side / shortest : 1,
                              LONGEST_FREE_SIDE / fmax(photo.width, photo.height));
    return (int)fv_max(lround(side * scale / multiple), 1) * multiple;
}

fv_status fv_input_size_for(const fv_input *input, const fv_description *description, fv_size photo,
                            fv_size *out, fv_error *err)
{
    *out = fv_input_size(input);
    if (out->width == FV_FREE_DIM)
        out->width = free_side(description, photo.width, photo);
    if (out->height == FV_FREE_DIM)
        out->height = free_side(description, photo.height, photo);
    if (fv_max(out->width, out->height) > FV_LIMIT_INPUT_SIDE)
        return fv_fail(
            err, FV_ERR_LIMIT,
            "an input of %dx%d is past the limit of %d a side, which cannot be raised; set --size",
            out->width, out->height, FV_LIMIT_INPUT_SIDE);
    return FV_OK;
}

void fv_input_shapes(const fv_input *input, const fv_model *model, int images, fv_size size,
                     fv_shape *shapes)
{
    for (size_t i = 0; i < fv_model_input_count(model); i++) {
        shapes[i] = i == input->index ? input->shape : fv_model_input(model, i)->shape;
        int64_t *sides = shapes[i].dims + (i == input->index ? input->height_axis : 1);
        shapes[i].dims[0] = images;
        settle(&sides[0], size.height);
        settle(&sides[1], size.width);
    }
    const int64_t *dims = shapes[input->index].dims;
    if (input->lacks_batch)
        shapes[input->index] = FV_SHAPE(dims[1], dims[2], dims[3]);
}

fv_shape fv_input_batched_shape(const fv_input *input, const fv_tensor *tensor)
{
    return input->lacks_batch ? with_batch(&tensor->shape) : tensor->shape;
}

fv_grid fv_input_grid(const fv_input *input, const fv_shape *shape, void *data, int image,
                      int frame)
{
    const fv_view view = fv_view_dense(shape, input->dtype);
    const int64_t offset = image * view.strides[0] + frame * view.strides[input->frame_axis];
    return (fv_grid){
        .data = (char *)data + (size_t)offset * fv_dtype_size(input->dtype),
        .dtype = input->dtype,
        .channels = input->channels,
        .height = (int)shape->dims[input->height_axis],
        .width = (int)shape->dims[input->height_axis + 1],
        .channel_stride = view.strides[input->channel_axis],
        .row_stride = view.strides[input->height_axis],
        .column_stride = view.strides[input->height_axis + 1],
    };
}

/* The factor by which both of the photo's sides are scaled. */
static double common_scale(const fv_description *description, const int photo[2], const int room[2])
{
    const double across = (double)room[0] / photo[0], down = (double)room[1] / photo[1];
    switch (description->resize) {
    case FV_FIT_CROP:
        return 1;
    case FV_FIT_PAD:
        return fmin(1, fmin(across, down));
    case FV_FIT_SHORT_SIDE:
        return fmax(description->short_side / fmin(photo[0], photo[1]), fmax(across, down));
    default:
        return fmin(across, down);
    }
}

/* Where the scaled photo starts along `axis`; negative if it is cropped. */
static int64_t offset_of(const fv_description *description, int axis, int64_t spare)
{
    if (description->resize == FV_FIT_CROP && description->crop_origin.count)
        return -(int64_t)description->crop_origin.at[axis];
    const bool at_corner =
        description->resize == FV_FIT_LETTERBOX || description->resize == FV_FIT_PAD;
    return at_corner ? 0 : spare / 2;
}

static void set_colours(const fv_description *description, fv_preprocess_job *job)
{
    float rgb[3][4];
    memcpy(rgb, job->source.mix, sizeof rgb);
    for (int c = 0; c < job->out.channels; c++) {
        const int from = description->channel_order == FV_CHANNELS_BGR ? 2 - c : c;
        for (int i = 0; i < 4; i++)
            job->source.mix[c][i] =
                job->out.channels == 3
                    ? rgb[from][i]
                    : fv_luma[0] * rgb[0][i] + fv_luma[1] * rgb[1][i] + fv_luma[2] * rgb[2][i];
        job->gain[c] = (float)(description->scale / description->std.at[c]);
        job->bias[c] = (float)(-description->mean.at[c] / description->std.at[c]);
    }
    job->pad = (float)description->pad_value;
}

fv_status fv_input_place(const fv_description *description, fv_preprocess_job *job,
                         fv_placement *placement, fv_error *err)
{
    const int photo[2] = {job->source.width, job->source.height};
    const int room[2] = {job->out.width, job->out.height};
    const double scale = common_scale(description, photo, room);
    job->nearest = description->sampling == FV_FILTER_NEAREST;
    for (int axis = 0; axis < 2; axis++) {
        const int64_t scaled = description->resize == FV_FIT_STRETCH
                                   ? room[axis]
                                   : fv_max(llround(photo[axis] * scale), 1);
        const int64_t offset = offset_of(description, axis, room[axis] - scaled);
        const int64_t start = fv_max(offset, 0), end = fv_min(offset + scaled, room[axis]);
        if (end <= start)
            return fv_fail(err, FV_ERR_SHAPE, "crop_origin lies outside the %dx%d image", photo[0],
                           photo[1]);

        const double step = (double)photo[axis] / (double)scaled;
        *(axis ? &job->top : &job->left) = (int)start;
        *(axis ? &job->height : &job->width) = (int)(end - start);
        /* The nearest pixel is the one under an input pixel's corner, not under its centre. */
        const double first = (double)(start - offset) + (job->nearest ? 0 : 0.5);
        *(axis ? &job->y : &job->x) = (fv_sampling){(float)step, (float)(first * step - 0.5)};
        placement->pixels[axis] = photo[axis];
        placement->scaled[axis] = (double)scaled;
        placement->shift[axis] = (double)offset;
    }
    set_colours(description, job);
    return FV_OK;
}

fv_status fv_scale_into(const fv_image *image, fv_fit fit, fv_image *picture, fv_error *err)
{
    const fv_frame *frame = &picture->frame;
    const fv_description as_is = {.resize = fit, .scale = 1, .std = {3, {1, 1, 1}}};
    fv_preprocess_job job = {
        .source = fv_frame_pixels(&image->frame),
        .out = {frame->planes[0], FV_U8, 3, frame->height, frame->width, .channel_stride = 1,
                .row_stride = (int64_t)frame->strides[0], .column_stride = 3},
    };
    fv_placement placement;
    FV_TRY(fv_input_place(&as_is, &job, &placement, err));
    return fv_frame_reference.preprocess(NULL, &job, err);
}
