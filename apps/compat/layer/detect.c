/* detectNet. The device thresholds and decodes; clustering is sequential, so the host does it. */
#include <math.h>
#include <stdio.h>

#include "net.h"

static bool belongs_to(const fvc_net *net, const fvc_detection *box, const fvc_detection *cluster)
{
    if (!net->merging || box->class_id != cluster->class_id)
        return false;
    if (net->merging == MERGE_TOUCHING)
        return boxes_touch(box, cluster);
    return shared_area(box, cluster) / fmaxf(box_area(box), box_area(cluster)) >
           (float)net->settings.clustering;
}

static fv_status cluster(fvc_net *net, fvc_detection box, size_t first, fv_error *err)
{
    for (size_t i = first; i < net->answers.count; i++) {
        fvc_detection *kept = (fvc_detection *)net->answers.items + i;
        if (!belongs_to(net, &box, kept))
            continue;
        kept->left = fminf(kept->left, box.left);
        kept->top = fminf(kept->top, box.top);
        kept->right = fmaxf(kept->right, box.right);
        kept->bottom = fmaxf(kept->bottom, box.bottom);
        if (net->merging == MERGE_OVERLAPPING)
            kept->confidence = fmaxf(kept->confidence, box.confidence);
        return FV_OK;
    }
    return LIST_APPEND(&net->answers, box, err);
}

static fv_status add_finding(fvc_net *net, const fv_finding *finding, size_t first, fv_error *err)
{
    int class_id = finding->class_id;
    if (class_id >= net->info.class_count && path_exists(net->choice.labels.text) &&
        strcmp(net->info.model_type, "UFF") == 0)
        class_id = 0;
    TRY(classes_extend(net, class_id + 1, err));
    if (net->merging == MERGE_OVERLAPPING &&
        strcmp(fvc_net_class(net, class_id)->label, "void") == 0)
        return FV_OK;
    const float *box = finding->box;
    return cluster(
        net,
        (fvc_detection){class_id, finding->score, -1, -1, 0, 0, box[0], box[1], box[2], box[3]},
        first, err);
}

/* Until they are tracked, `track_frames` is free to keep the order of equal areas. */
static int compare_areas(const void *first, const void *second)
{
    const fvc_detection *a = first, *b = second;
    if (box_area(a) != box_area(b))
        return box_area(a) > box_area(b) ? -1 : 1;
    return a->track_frames - b->track_frames;
}

static void sort_and_clamp(fvc_detection *boxes, size_t count, const fvc_picture *image)
{
    const float width = (float)image->width, height = (float)image->height;
    for (size_t i = 0; i < count; i++)
        boxes[i].track_frames = (int)i;
    qsort(boxes, count, sizeof *boxes, compare_areas);
    for (fvc_detection *box = boxes; box < boxes + count; box++) {
        box->track_frames = 0;
        box->left = box->left > 0 ? box->left : 0;
        box->top = box->top > 0 ? box->top : 0;
        box->right = box->right < width ? box->right : width - 1;
        box->bottom = box->bottom < height ? box->bottom : height - 1;
    }
}

static fv_status add_image(fvc_net *net, const fv_result *result, const fvc_picture *image,
                           fv_error *err)
{
    const net_settings *settings = &net->settings;
    const size_t first = net->answers.count;
    for (size_t i = 0; i < fv_result_count(result); i++)
        TRY(add_finding(net, fv_result_finding(result, i), first, err));
    if (net->answers.count > first)
        sort_and_clamp((fvc_detection *)net->answers.items + first, net->answers.count - first,
                       image);
    if (!settings->tracking)
        return FV_OK;
    const tracker_rules rules = {(int)settings->min_frames, (int)settings->drop_frames,
                                 (float)settings->overlap};
    return tracker_update(&net->tracker, rules, &net->answers, first, err);
}

fv_status fvc_detect(fvc_net *net, const fvc_picture *images, size_t image_count,
                     const fvc_detection **out, size_t *counts, fv_error *err)
{
    TRY(net_require(net, FVC_FLAGS_DETECTNET, err));
    TRY(net_run(net, images, image_count, err));
    for (size_t i = 0; i < image_count; i++) {
        const size_t first = net->answers.count;
        TRY(add_image(net, net_result(net, i), &images[i], err));
        counts[i] = net->answers.count - first;
    }
    *out = net->answers.items;
    return net_end_stage(net, STAGE_POST, FV_OK);
}

/* A track fades as it is lost. */
static fvc_color faded(fvc_color color, const fvc_detection *box)
{
    const float frames = 15;
    if (box->track_id >= 0)
        color.a *= 1 - fminf((float)box->track_lost, frames) / frames;
    return color;
}

static fv_status draw_outline(const fvc_picture *picture, const fvc_detection *box, float reach,
                              fvc_color color, fv_error *err)
{
    const int left = pixel_at(box->left), top = pixel_at(box->top);
    const int right = pixel_at(box->right), bottom = pixel_at(box->bottom);
    TRY(fvc_draw_line(picture, left, top, right, top, reach, color, NULL, err));
    TRY(fvc_draw_line(picture, right, top, right, bottom, reach, color, NULL, err));
    TRY(fvc_draw_line(picture, left, bottom, right, bottom, reach, color, NULL, err));
    return fvc_draw_line(picture, left, top, left, bottom, reach, color, NULL, err);
}

static fv_status draw_caption(fvc_net *net, const fvc_picture *picture, const fvc_detection *box,
                              unsigned overlay, fv_error *err)
{
    const char *label = overlay & FVC_OVERLAY_LABEL ? fvc_net_class(net, box->class_id)->label : "";
    char id[16] = "", confidence[64] = "", *text;
    if (overlay & FVC_OVERLAY_TRACKING && box->track_id >= 0)
        snprintf(id, sizeof id, " %d", box->track_id);
    if (overlay & FVC_OVERLAY_CONFIDENCE)
        snprintf(confidence, sizeof confidence, " %.1f%%", 100.0 * box->confidence);
    TRY(net_choose_font(net, picture->width, err));
    if (asprintf(&text, "%s%s%s", label, id, confidence) < 0)
        return OUT_OF_MEMORY(err);
    const fv_status status =
        fvc_draw_text(picture, net->font, text + strspn(text, " "), pixel_at(box->left + 5),
                      pixel_at(box->top + 3), faded((fvc_color){255, 255, 255, 255}, box),
                      (fvc_color){0}, 0, NULL, err);
    free(text);
    return status;
}

static fv_status draw_layer(fvc_net *net, const fvc_picture *picture, const fvc_detection *box,
                            unsigned layer, fv_error *err)
{
    const fvc_class *kind = fvc_net_class(net, box->class_id);
    if (!kind)
        return FAIL(err, FV_ERR_ARGUMENT, "a detection has class %d, but there are %d classes",
                    box->class_id, net->info.class_count);
    if (layer == FVC_OVERLAY_BOX)
        return fvc_draw_rect(picture, pixel_at(box->left), pixel_at(box->top),
                             pixel_at(box->right - box->left), pixel_at(box->bottom - box->top),
                             faded(kind->color, box), NULL, err);
    if (layer == FVC_OVERLAY_LINES)
        return draw_outline(picture, box, (float)net->settings.line_width, kind->color, err);
    return draw_caption(net, picture, box, layer, err);
}

fv_status fvc_draw_detections(fvc_net *net, const fvc_picture *input, const fvc_picture *output,
                              const fvc_detection *detections, size_t count, unsigned overlay,
                              fv_error *err)
{
    static const unsigned layers[] = {FVC_OVERLAY_BOX, FVC_OVERLAY_LINES,
                                      FVC_OVERLAY_LABEL | FVC_OVERLAY_CONFIDENCE |
                                          FVC_OVERLAY_TRACKING};
    TRY(net_begin_drawing(net, FVC_FLAGS_DETECTNET, input, output, err));
    for (size_t layer = 0; layer < COUNT_OF(layers); layer++)
        for (size_t i = 0; i < count && overlay & layers[layer]; i++)
            TRY(draw_layer(net, output, &detections[i], overlay & layers[layer], err));
    return net_end_stage(net, STAGE_DRAW, FV_OK);
}
