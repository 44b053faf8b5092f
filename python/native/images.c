#include "native.h"

METHOD(load_image)
{
    const char *path;
    if (!PyArg_ParseTuple(args, "O&", read_text, &path))
        return NULL;
    fv_image *image = NULL;
    CALL(fv_image_load(path, &image, &err));
    return wrap(&image_kind, image);
}

METHOD(decode_image)
{
    const char *bytes;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "y#", &bytes, &size))
        return NULL;
    fv_image *image = NULL;
    CALL(fv_image_load_memory(bytes, (size_t)size, &image, &err));
    return wrap(&image_kind, image);
}

/* Chroma follows the luma without a gap, as OpenCV lays it out. */
static void place_chroma(fv_frame *frame)
{
    const size_t luma = frame->strides[0] * (size_t)frame->height;
    if (frame->format == FV_PIXEL_NV12) {
        frame->planes[1] = frame->planes[0] + luma;
        frame->strides[1] = frame->strides[0];
    } else if (frame->format == FV_PIXEL_I420) {
        frame->planes[1] = frame->planes[0] + luma;
        frame->planes[2] = frame->planes[1] + luma / 4;
    }
}

METHOD(wrap_pixels)
{
    fv_frame frame = {sizeof frame};
    if (!PyArg_ParseTuple(args, "O&piiin", read_address, &frame.planes[0], &frame.memory,
                          &frame.format, &frame.width, &frame.height, &frame.strides[0]))
        return NULL;
    place_chroma(&frame);
    fv_image *image;
    fv_error err;
    return fv_image_wrap(&frame, &image, &err) == FV_OK ? wrap(&image_kind, image)
                                                        : raise_error(&err);
}

METHOD(image_size)
{
    fv_image *image;
    if (!PyArg_ParseTuple(args, "O&", HANDLE(image, &image)))
        return NULL;
    return Py_BuildValue("ii", fv_image_frame(image)->width, fv_image_frame(image)->height);
}

METHOD(copy_pixels)
{
    fv_image *image, *dense = NULL;
    if (!PyArg_ParseTuple(args, "O&", HANDLE(image, &image)))
        return NULL;
    const fv_frame *frame = fv_image_frame(image);
    const bool has_alpha = frame->format == FV_PIXEL_RGBA || frame->format == FV_PIXEL_BGRA;
    PyObject *copy = NULL;
    if (CALL(fv_image_convert(image, has_alpha ? FV_PIXEL_RGBA : FV_PIXEL_RGB, &dense, &err))) {
        const fv_shape shape = {3, {frame->height, frame->width, has_alpha ? 4 : 3}};
        copy = copy_tensor(
            &(fv_tensor){FV_U8, FV_MEMORY_HOST, shape, fv_image_frame(dense)->planes[0]});
    }
    fv_image_destroy(dense);
    return copy;
}

METHOD(save_image)
{
    fv_image *image;
    const char *path;
    if (!PyArg_ParseTuple(args, "O&O&", HANDLE(image, &image), read_text, &path) ||
        !CALL(fv_image_save(image, path, &err)))
        return NULL;
    return Py_BuildValue("");
}

METHOD(encode_image)
{
    fv_image *image;
    const char *type;
    if (!PyArg_ParseTuple(args, "O&s", HANDLE(image, &image), &type))
        return NULL;
    void *bytes = NULL;
    size_t size = 0;
    CALL(fv_image_encode(image, type, &bytes, &size, &err));
    return take_bytes(bytes, size);
}

PyMethodDef image_methods[] = {
    {METHOD_ROW(load_image)},   {METHOD_ROW(decode_image)},
    {METHOD_ROW(wrap_pixels)},  {METHOD_ROW(image_size)},
    {METHOD_ROW(copy_pixels)},  {METHOD_ROW(save_image)},
    {METHOD_ROW(encode_image)}, {0},
};
