#include "ops/ssd.h"

#include "ops/support.h"

static fv_status prior_box_shape(const fv_node *node, fv_error *err)
{
    const fv_value *sizes = node->inputs[FV_PRIOR_SIZES];
    FV_TRY(fv_check_rank(node->inputs[FV_PRIOR_MAP], 4, 4, "the feature map", err));
    FV_TRY(fv_check_rank(node->inputs[FV_PRIOR_IMAGE], 4, 4, "the image", err));
    FV_TRY(fv_check_shape(sizes, FV_SHAPE(sizes->shape.dims[0], 2), "the sizes", err));
    FV_TRY(fv_check_shape(node->inputs[FV_PRIOR_VARIANCES], FV_SHAPE(4), "the variances", err));
    if (!fv_value_is_constant(sizes) || !fv_value_is_constant(node->inputs[FV_PRIOR_VARIANCES]))
        return fv_misfit(err, "the sizes and the variances must be constants");

    const int64_t cells = fv_shape_span(&node->inputs[FV_PRIOR_MAP]->shape, 2, 4);
    return fv_yield(node, FV_F32, FV_SHAPE(1, 2, cells * fv_count(sizes) * 2));
}

static fv_status prior_box_reference(const fv_node *node, fv_error *err)
{
    (void)err;
    const fv_prior_box_attrs *attrs = node->attrs;
    const int64_t *map = node->inputs[FV_PRIOR_MAP]->shape.dims;
    const int64_t *image = node->inputs[FV_PRIOR_IMAGE]->shape.dims;
    const fv_value *sizes = node->inputs[FV_PRIOR_SIZES];

    /* These pairs are x, then y. */
    const double extent[] = {(double)(attrs->image_width ? attrs->image_width : image[3]),
                             (double)(attrs->image_height ? attrs->image_height : image[2])};
    const double step[] = {attrs->step_x != 0 ? attrs->step_x : extent[0] / (double)map[3],
                           attrs->step_y != 0 ? attrs->step_y : extent[1] / (double)map[2]};

    const int64_t boxes = sizes->shape.dims[0];
    const int64_t count = fv_count(node->outputs[0]) / 2;
    for (int64_t i = 0; i < count; i++) {
        const int64_t cell = i / 4 / boxes;
        const int64_t axis = i % 2;
        const int64_t place = axis ? cell / map[3] : cell % map[3];
        const double centre = ((double)place + attrs->offset) * step[axis];
        const double half = fv_get(sizes, i / 4 % boxes * 2 + axis) / 2;
        const double edge = (i % 4 < 2 ? centre - half : centre + half) / extent[axis];
        fv_set(node->outputs[0], i, attrs->clip ? fmin(fmax(edge, 0), 1) : edge);
        fv_set(node->outputs[0], count + i, fv_get(node->inputs[FV_PRIOR_VARIANCES], i % 4));
    }
    return FV_OK;
}

#define PRIOR_FIELD(member) FV_FIELD(fv_prior_box_attrs, member)

const fv_op_def fv_op_prior_box = {
    .name = "PriorBox",
    .min_inputs = 4,
    .max_inputs = 4,
    FV_ATTRS(fv_prior_box_attrs, PRIOR_FIELD(image_height), PRIOR_FIELD(image_width),
             PRIOR_FIELD(step_y), PRIOR_FIELD(step_x), PRIOR_FIELD(offset), PRIOR_FIELD(clip)),
    .reads_only_shapes = true,
    .shape = prior_box_shape,
    .reference = prior_box_reference,
};

typedef struct detector {
    const fv_detection_output_attrs *attrs;
    const fv_value *offsets, *scores, *priors;
    int64_t images, prior_count;
    int64_t boxes_per_prior;
} detector;

static fv_status open_detector(const fv_node *node, detector *d, fv_error *err)
{
    const fv_detection_output_attrs *attrs = node->attrs;
    fv_value *const *in = node->inputs;
    *d = (detector){attrs, in[FV_SSD_OFFSETS], in[FV_SSD_SCORES], in[FV_SSD_PRIORS]};
    FV_TRY(fv_check_range(attrs->num_classes, 1, INT32_MAX, "the number of classes", err));
    FV_TRY(fv_check_range(attrs->top_k, 0, INT32_MAX, "top_k", err));
    FV_TRY(fv_check_range(attrs->keep_top_k, 0, INT32_MAX, "keep_top_k", err));
    FV_TRY(fv_check_rank(d->scores, 2, FV_MAX_RANK, "the scores", err));
    d->images = d->scores->shape.dims[0];
    d->prior_count = fv_count(d->priors) / 8;
    d->boxes_per_prior = attrs->share_location ? 1 : attrs->num_classes;

    const int64_t per_image = fv_shape_span(&d->scores->shape, 1, d->scores->shape.rank);
    if (fv_count(d->priors) % 8 || per_image != d->prior_count * attrs->num_classes ||
        fv_count(d->offsets) != d->images * d->prior_count * d->boxes_per_prior * 4)
        return fv_misfit(err,
                         "offsets %s and scores %s do not fit priors %s and %" PRId64 " classes",
                         fv_shape_text(&d->offsets->shape), fv_shape_text(&d->scores->shape),
                         fv_shape_text(&d->priors->shape), attrs->num_classes);
    return FV_OK;
}

fv_status fv_detection_output_check(const fv_node *node, fv_error *err)
{
    detector d;
    return open_detector(node, &d, err);
}

fv_nms_rule fv_detection_output_rule(const fv_detection_output_attrs *attrs)
{
    return (fv_nms_rule){
        .iou_threshold = attrs->iou_threshold,
        .size_offset = attrs->in_pixels,
        .overlap_offset = attrs->in_pixels,
        .eta = attrs->eta,
        .class_candidates = (size_t)attrs->top_k,
        .limit = (size_t)attrs->keep_top_k,
    };
}

static void decode_box(const detector *d, int64_t image, fv_candidate *candidate)
{
    const fv_box_code code = d->attrs->code;
    const int64_t prior = candidate->index;
    const int64_t box = (image * d->prior_count + prior) * d->boxes_per_prior +
                        candidate->class_id % d->boxes_per_prior;
    double corners[4];
    double moves[4];
    for (int i = 0; i < 4; i++) {
        corners[i] = fv_get(d->priors, 4 * prior + i);
        moves[i] = fv_get(d->offsets, 4 * box + (code == FV_BOX_TF_CENTER ? i ^ 1 : i));
        if (!d->attrs->ignore_variances)
            moves[i] *= fv_get(d->priors, 4 * (d->prior_count + prior) + i);
    }
    for (int i = 0; i < 4; i++) {
        const int axis = i % 2;
        const double size = corners[axis + 2] - corners[axis];
        double edge = corners[i] + moves[i] * (code == FV_BOX_CORNER ? 1 : size);
        if (code == FV_BOX_CENTER_SIZE || code == FV_BOX_TF_CENTER) {
            const double centre = corners[axis] + size * (0.5 + moves[axis]);
            edge = centre + size * exp(moves[axis + 2]) * (i < 2 ? -0.5 : 0.5);
        }
        candidate->box[i] = (float)edge;
    }
}

/* Leaves the image's detections at `found`, best first. It needs room for all its scores. */
static size_t detect(const detector *d, int64_t image, fv_candidate *found)
{
    const fv_detection_output_attrs *attrs = d->attrs;
    size_t count = 0;
    int64_t next = image * d->prior_count * attrs->num_classes;
    for (int32_t prior = 0; prior < d->prior_count; prior++) {
        for (int32_t class_id = 0; class_id < attrs->num_classes; class_id++) {
            const float score = (float)fv_get(d->scores, next++);
            if (score > attrs->score_threshold && class_id != attrs->background) {
                found[count] = (fv_candidate){.score = score, .class_id = class_id, .index = prior};
                decode_box(d, image, &found[count++]);
            }
        }
    }
    const fv_nms_rule rule = fv_detection_output_rule(attrs);
    return fv_suppress(found, count, &rule);
}

static void write_row(const fv_value *rows, int64_t row, int64_t image, const fv_candidate *found)
{
    float *to = (float *)rows->data + row * FV_SSD_ROW_SIZE;
    to[0] = (float)image;
    to[1] = (float)found->class_id;
    to[2] = found->score;
    memcpy(to + 3, found->box, sizeof found->box);
}

static int by_class_then_score(const void *left, const void *right)
{
    const fv_candidate *a = left;
    const fv_candidate *b = right;
    if (a->class_id != b->class_id)
        return a->class_id - b->class_id;
    return a->score != b->score ? (a->score < b->score ? 1 : -1) : a->index - b->index;
}

/* Puts one image's detections in Caffe's order. Their priors have served, and give way to it. */
static int64_t finish_image(fv_candidate *found, size_t count, int64_t image)
{
    qsort(found, count, sizeof *found, by_class_then_score);
    for (size_t i = 0; i < count; i++)
        found[i].index = (int32_t)image;
    return (int64_t)count;
}

static fv_status write_list(fv_value *list, const fv_candidate *found, int64_t total,
                            int64_t images, fv_error *err)
{
    static const fv_candidate nothing = {{-1, -1, -1, -1}, -1, -1};
    const int64_t rows = total ? total : images;
    FV_TRY(fv_make_result(list, FV_F32, FV_SHAPE(1, 1, rows, FV_SSD_ROW_SIZE), err));
    for (int64_t row = 0; row < rows; row++)
        write_row(list, row, total ? found[row].index : row, total ? &found[row] : &nothing);
    return FV_OK;
}

static fv_status detection_output_reference(const fv_node *node, fv_error *err)
{
    detector d;
    FV_TRY(open_detector(node, &d, err));
    fv_candidate *found = malloc(((size_t)fv_count(d.scores) + 1) * sizeof *found);
    if (!found)
        return fv_out_of_memory(err);

    int64_t total = 0;
    for (int64_t image = 0; image < d.images; image++)
        total += finish_image(found + total, detect(&d, image, found + total), image);
    const fv_status status = write_list(node->outputs[0], found, total, d.images, err);
    free(found);
    return status;
}

static fv_status trim_reference(const fv_node *node, fv_error *err)
{
    const int64_t images = node->inputs[0]->shape.dims[0], limit = node->inputs[0]->shape.dims[2];
    fv_candidate *found = malloc((size_t)(images * limit) * sizeof *found);
    if (!found)
        return fv_out_of_memory(err);

    int64_t total = 0;
    for (int64_t image = 0; image < images; image++) {
        const float *row = (const float *)node->inputs[0]->data + image * limit * FV_SSD_ROW_SIZE;
        int32_t count = 0;
        for (; count < limit && row[1] >= 0; count++, row += FV_SSD_ROW_SIZE)
            found[total + count] =
                (fv_candidate){{row[3], row[4], row[5], row[6]}, row[2], (int32_t)row[1], count};
        total += finish_image(found + total, (size_t)count, image);
    }
    const fv_status status = write_list(node->outputs[0], found, total, images, err);
    free(found);
    return status;
}

static fv_status padded_shape(const fv_node *node, fv_error *err)
{
    detector d;
    FV_TRY(open_detector(node, &d, err));
    FV_TRY(fv_check_range(d.attrs->keep_top_k, 1, INT32_MAX, "keep_top_k", err));
    FV_TRY(fv_check_output_count(node, 2, err));
    fv_set_output(node, 1, FV_I32, FV_SHAPE(d.images, 1, 1, 1));
    return fv_yield(node, FV_F32, FV_SHAPE(d.images, 1, d.attrs->keep_top_k, FV_SSD_ROW_SIZE));
}

static fv_status padded_reference(const fv_node *node, fv_error *err)
{
    detector d;
    FV_TRY(open_detector(node, &d, err));
    fv_candidate *found = malloc(((size_t)(fv_count(d.scores) / d.images) + 1) * sizeof *found);
    if (!found)
        return fv_out_of_memory(err);

    for (int64_t image = 0; image < d.images; image++) {
        const int64_t count = (int64_t)detect(&d, image, found);
        fv_set_int(node->outputs[1], image, count);
        for (int64_t row = 0; row < d.attrs->keep_top_k; row++) {
            fv_candidate detection = row < count ? found[row] : (fv_candidate){.class_id = -1};
            for (int i = 0; i < 4; i++)
                detection.box[i] = fminf(fmaxf(detection.box[i], 0), 1);
            write_row(node->outputs[0], image * d.attrs->keep_top_k + row, image, &detection);
        }
    }
    free(found);
    return FV_OK;
}

static const char *const box_codes[] = {"CORNER", "CENTER_SIZE", "CORNER_SIZE", "TF_CENTER", NULL};

#define FIELD(member) FV_FIELD(fv_detection_output_attrs, member)

static const fv_attr_def detection_fields[] = {
    FIELD(num_classes),
    FIELD(background),
    FIELD(top_k),
    FIELD(keep_top_k),
    FIELD(score_threshold),
    FIELD(iou_threshold),
    FIELD(eta),
    FV_ENUM_FIELD(fv_detection_output_attrs, code, box_codes),
    FIELD(share_location),
    FIELD(ignore_variances),
    FIELD(in_pixels),
    {0},
};

const fv_op_def fv_op_detection_output = {
    .name = "DetectionOutput",
    .min_inputs = 3,
    .max_inputs = 3,
    .attrs_size = sizeof(fv_detection_output_attrs),
    .fields = detection_fields,
    .data_dependent = true,
    .reference = detection_output_reference,
};

const fv_op_def fv_op_padded_detection_output = {
    .name = "PaddedDetectionOutput",
    .min_inputs = 3,
    .max_inputs = 3,
    .max_outputs = 2,
    .attrs_size = sizeof(fv_detection_output_attrs),
    .fields = detection_fields,
    .shape = padded_shape,
    .reference = padded_reference,
};

const fv_op_def fv_op_trim_detections = {
    .name = "TrimDetections",
    .min_inputs = 1,
    .max_inputs = 1,
    .data_dependent = true,
    .only_trims = true,
    .reference = trim_reference,
};
