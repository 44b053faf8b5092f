/*
 * UltraFace with tensors in and out, as a TensorRT program would run it: the caller prepares the
 * input and decodes the outputs, and fv_nms() picks among the boxes. A task does all of this in
 * one call, and on the device; see ../detect.c.
 *
 *     cmake -S examples/ultraface -B build-ultraface && cmake --build build-ultraface
 *     build-ultraface/ultraface version-RFB-640.onnx photo.jpg
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <fovea/fovea.h>

#define LEAST_SCORE 0.7f
#define MOST_OVERLAP 0.3f

static bool refuse(fv_error *err, const char *message)
{
    snprintf(err->message, sizeof err->message, "%s", message);
    return false;
}

/* Stretches the photo over planes of R, G and B, each pixel from the one under its centre. */
static void fill_input(const fv_frame *photo, const fv_tensor *input)
{
    const int64_t height = input->shape.dims[2], width = input->shape.dims[3];
    float *next = input->data;
    for (int channel = 0; channel < 3; channel++) {
        for (int64_t y = 0; y < height; y++) {
            const size_t row = (size_t)((2 * y + 1) * photo->height / (2 * height));
            const uint8_t *pixels = photo->planes[0] + row * photo->strides[0] + channel;
            for (int64_t x = 0; x < width; x++)
                *next++ =
                    ((float)pixels[3 * ((2 * x + 1) * photo->width / (2 * width))] - 127) / 128;
        }
    }
}

static bool run(fv_context *context, const fv_port *port, const fv_frame *photo, fv_error *err)
{
    const int64_t *dims = port->shape.dims;
    if (port->shape.rank != 4 || dims[1] != 3 || dims[2] < 1 || dims[3] < 1)
        return refuse(err, "the input is not 1x3xHxW");
    const fv_tensor input = {FV_F32,
                             FV_MEMORY_HOST,
                             {4, {1, 3, dims[2], dims[3]}},
                             calloc((size_t)(3 * dims[2] * dims[3]), sizeof(float))};
    if (!input.data)
        return refuse(err, "out of memory");
    fill_input(photo, &input);
    const bool ok = fv_context_run(context, &input, 1, err) == FV_OK;
    free(input.data);
    return ok;
}

static bool is_table(const fv_tensor *tensor, int64_t rows, int64_t columns)
{
    return tensor->dtype == FV_F32 && tensor->shape.rank == 3 && tensor->shape.dims[1] == rows &&
           tensor->shape.dims[2] == columns;
}

/* `chances` and `kept` have room for every row. */
static bool print_best(const fv_tensor *scores, const fv_tensor *corners, const fv_frame *photo,
                       float *chances, size_t *kept, fv_error *err)
{
    /* A row has the scores of the background and a face. Boxes that may be faces move up. */
    float(*boxes)[4] = corners->data;
    size_t count = 0, kept_count = 0;
    for (int64_t row = 0; row < scores->shape.dims[1]; row++) {
        chances[count] = ((const float *)scores->data)[2 * row + 1];
        if (chances[count] > LEAST_SCORE)
            memmove(boxes[count++], boxes[row], sizeof *boxes);
    }
    if (fv_nms(*boxes, chances, NULL, count, MOST_OVERLAP, kept, &kept_count, err) != FV_OK)
        return false;

    const float width = (float)photo->width, height = (float)photo->height;
    for (size_t i = 0; i < kept_count; i++) {
        const float *box = boxes[kept[i]];
        printf("face %.4f at (%.1f, %.1f) to (%.1f, %.1f)\n", chances[kept[i]], box[0] * width,
               box[1] * height, box[2] * width, box[3] * height);
    }
    return true;
}

static bool print_faces(fv_context *context, const fv_frame *photo, fv_error *err)
{
    fv_tensor scores, borrowed, corners;
    if (fv_context_output(context, 0, FV_MEMORY_HOST, &scores, err) != FV_OK ||
        fv_context_output(context, 1, FV_MEMORY_HOST, &borrowed, err) != FV_OK)
        return false;
    const int64_t rows = scores.shape.dims[1];
    if (!is_table(&scores, rows, 2) || !is_table(&borrowed, rows, 4))
        return refuse(err, "the outputs are not UltraFace's scores and boxes");
    if (fv_tensor_convert(&borrowed, FV_F32, &corners, err) != FV_OK)
        return false;

    float *chances = calloc((size_t)rows, sizeof *chances);
    size_t *kept = calloc((size_t)rows, sizeof *kept);
    const bool ok = chances && kept ? print_best(&scores, &corners, photo, chances, kept, err)
                                    : refuse(err, "out of memory");
    free(kept);
    free(chances);
    fv_free(corners.data);
    return ok;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s MODEL.onnx PHOTO\n", argv[0]);
        return 2;
    }

    fv_error err;
    fv_model *model = NULL;
    fv_engine *engine = NULL;
    fv_context *context = NULL;
    fv_image *photo = NULL;
    const bool ok = fv_model_load(argv[1], NULL, &model, &err) == FV_OK &&
                    (fv_model_input_count(model) == 1 || refuse(&err, "UltraFace has one input")) &&
                    fv_engine_create(model, NULL, &engine, &err) == FV_OK &&
                    fv_context_create(engine, &context, &err) == FV_OK &&
                    fv_image_load(argv[2], &photo, &err) == FV_OK &&
                    run(context, fv_model_input(model, 0), fv_image_frame(photo), &err) &&
                    print_faces(context, fv_image_frame(photo), &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);

    fv_image_destroy(photo);
    fv_context_destroy(context);
    fv_engine_destroy(engine);
    fv_model_destroy(model);
    return ok ? 0 : 1;
}
