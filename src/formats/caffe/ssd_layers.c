/* The layers of the SSD fork. */
#include <math.h>

#include "base/arith.h"
#include "base/limits.h"
#include "formats/caffe/layer.h"
#include "ops/normalise.h"
#include "ops/ssd.h"

static fv_value *normalize_images(const fv_caffe_layer *layer, fv_value *scale, float epsilon)
{
    fv_graph *graph = layer->graph;
    const fv_reduce_attrs attrs = {FV_REDUCE_L2, true};
    fv_value *length = fv_caffe_reduce_from(layer, attrs, layer->x, 1);
    fv_value *squared = fv_add_binary(graph, FV_MUL, length, length);
    squared = fv_add_unary(graph, (fv_unary){FV_AFFINE, 1, epsilon}, squared);
    length = fv_add_unary(graph, (fv_unary){FV_SQRT}, squared);
    return fv_add_binary(graph, FV_MUL, fv_add_binary(graph, FV_DIV, layer->x, length),
                         fv_caffe_line_up(layer, scale, 1));
}

/* A LayerNorm never stores the sum of squares, which in VGG is far past the range of float16. */
static fv_value *normalize_pixels(const fv_caffe_layer *layer, fv_value *scale, float epsilon)
{
    fv_graph *graph = layer->graph;
    const float channels = (float)layer->x->shape.dims[1];
    const fv_layer_norm_attrs attrs = {.axis = 3, .epsilon = epsilon / channels, .rms = true};
    scale = fv_add_unary(graph, (fv_unary){FV_AFFINE, 1 / sqrtf(channels)}, scale);
    fv_value *pixels = fv_add_transpose(graph, layer->x, FV_INTS(0, 2, 3, 1));
    return fv_add_transpose(graph, FV_EMIT(graph, &fv_op_layer_norm, &attrs, pixels, scale),
                            FV_INTS(0, 3, 1, 2));
}

static fv_value *import_normalize(fv_caffe_layer *layer)
{
    const fv_shape *shape = &layer->x->shape;
    const int64_t channels = shape->dims[fv_caffe_axis(layer, 1)];
    const bool is_shared = fv_block_bool(layer->params, "channel_shared", true);
    const float epsilon = fv_block_real(layer->params, "eps", 1e-10F);
    fv_value *scale = fv_caffe_next_blob(layer, FV_SHAPE(is_shared ? 1 : channels));
    return fv_block_bool(layer->params, "across_spatial", true) || shape->rank == 2
               ? normalize_images(layer, scale, epsilon)
               : normalize_pixels(layer, scale, epsilon);
}

typedef struct reals {
    int count;
    float at[FV_LIMIT_PRIOR_SIZES];
} reals;

static reals read_positive(const fv_caffe_layer *layer, const char *key)
{
    reals list = {0};
    FV_EACH_FIELD(field, layer->params.field, key) {
        const float number = (float)fv_field_real(layer->graph, field);
        if (list.count == FV_LIMIT_PRIOR_SIZES || !(number > 0))
            FV_CAFFE_FAIL(layer, FV_ERR_FORMAT, "line %d: %s takes at most %d positive numbers",
                          field->line, key, FV_LIMIT_PRIOR_SIZES);
        else
            list.at[list.count++] = number;
    }
    return list;
}

/* Stores the ratios other than 1, each once and with any reciprocal after it. Returns the count. */
static int distinct_ratios(const fv_caffe_layer *layer, float *ratios)
{
    const reals listed = read_positive(layer, "aspect_ratio");
    const bool flips = fv_block_bool(layer->params, "flip", true);
    int count = 0;
    for (int i = 0; i < listed.count; i++) {
        bool is_new = fabsf(listed.at[i] - 1) >= 1e-6F;
        for (int j = 0; j < count; j++)
            is_new &= fabsf(listed.at[i] - ratios[j]) >= 1e-6F;
        if (is_new)
            ratios[count++] = listed.at[i];
        if (is_new && flips)
            ratios[count++] = 1 / listed.at[i];
    }
    return count;
}

static float *put_box(float *size, float side, float ratio)
{
    size[0] = side * sqrtf(ratio);
    size[1] = side / sqrtf(ratio);
    return size + 2;
}

static fv_value *box_sizes(const fv_caffe_layer *layer)
{
    const reals least = read_positive(layer, "min_size");
    const reals most = read_positive(layer, "max_size");
    float ratios[2 * FV_LIMIT_PRIOR_SIZES];
    const int ratio_count = distinct_ratios(layer, ratios);
    if (least.count == 0 || (most.count && most.count != least.count))
        return FV_CAFFE_FAIL(layer, FV_ERR_FORMAT, "it has %d min_size and %d max_size values",
                             least.count, most.count);

    const int boxes = least.count * (1 + ratio_count) + most.count;
    fv_value *sizes = fv_graph_constant(layer->graph, FV_F32, &FV_SHAPE(boxes, 2), NULL);
    float *next = sizes ? sizes->data : NULL;
    for (int i = 0; next && i < least.count; i++) {
        /* Caffe keeps these two in ints. */
        const float side = truncf(least.at[i]);
        next = put_box(next, side, 1);
        if (most.count)
            next = put_box(next, sqrtf(side * truncf(most.at[i])), 1);
        for (int j = 0; j < ratio_count; j++)
            next = put_box(next, side, ratios[j]);
    }
    return sizes;
}

static fv_value *variances(const fv_caffe_layer *layer)
{
    const reals given = read_positive(layer, "variance");
    if (given.count > 1 && given.count != 4)
        return FV_CAFFE_FAIL(layer, FV_ERR_FORMAT, "it takes 1 or 4 variances, not %d",
                             given.count);
    float four[4];
    for (int i = 0; i < 4; i++)
        four[i] = given.count ? given.at[i % given.count] : 0.1F;
    return fv_graph_constant(layer->graph, FV_F32, &FV_SHAPE(4), four);
}

static fv_value *import_prior_box(fv_caffe_layer *layer)
{
    const fv_block params = layer->params;
    const int64_t side = fv_block_int(params, "img_size", 0);
    const float step = fv_block_real(params, "step", 0);
    const fv_prior_box_attrs attrs = {
        .image_height = fv_block_int(params, "img_h", side),
        .image_width = fv_block_int(params, "img_w", side),
        .step_y = fv_block_real(params, "step_h", step),
        .step_x = fv_block_real(params, "step_w", step),
        .offset = fv_block_real(params, "offset", 0.5F),
        .clip = fv_block_bool(params, "clip", false),
    };
    return FV_EMIT(layer->graph, &fv_op_prior_box, &attrs, layer->x, layer->bottoms[1],
                   box_sizes(layer), variances(layer));
}

/* TensorRT's users add a second top, for the count, and then expect TensorRT's padded rows. */
static fv_value *import_detection_output(fv_caffe_layer *layer)
{
    static const char *const codes[] = {"", "CORNER", "CENTER_SIZE", "CORNER_SIZE", NULL};
    const fv_block params = layer->params;
    const fv_block nms = fv_block_child(params, "nms_param");
    const fv_detection_output_attrs attrs = {
        .num_classes = fv_block_int(params, "num_classes", 0),
        .background = fv_block_int(params, "background_label_id", 0),
        .top_k = fv_max(fv_block_int(nms, "top_k", 0), 0),
        .keep_top_k = fv_max(fv_block_int(params, "keep_top_k", 0), 0),
        .score_threshold = fv_block_real(params, "confidence_threshold", -INFINITY),
        .iou_threshold = fv_block_real(nms, "nms_threshold", 0.3F),
        .eta = fv_block_real(nms, "eta", 1),
        .code = fv_block_enum(params, "code_type", codes, 1) - 1,
        .share_location = fv_block_bool(params, "share_location", true),
        .ignore_variances = fv_block_bool(params, "variance_encoded_in_target", false),
    };
    const bool is_padded = layer->top_count == 2;
    const fv_node *node = fv_graph_add_node(
        layer->graph, is_padded ? &fv_op_padded_detection_output : &fv_op_detection_output, &attrs,
        layer->bottoms, FV_SSD_PRIORS + 1, layer->top_count);
    if (node && is_padded)
        layer->tops[1] = node->outputs[1];
    return fv_node_result(node);
}

const fv_caffe_type fv_caffe_ssd_types[] = {
    {"DetectionOutput", "detection_output_param", import_detection_output, 3, 4, 2},
    {"Normalize", "norm_param", import_normalize, 1, 1, 1},
    {"PriorBox", "prior_box_param", import_prior_box, 2, 2, 1},
    {0},
};
