/* imageNet and actionNet. */
#include "net.h"

static fv_status update_scores(fvc_net *net, fv_error *err)
{
    const fv_result *result = net_result(net, 0);
    const float factor = (float)net->settings.smoothing, weight = factor > 1 ? 1 / factor : factor;
    const bool is_smoothed = weight > 0 && weight < 1;
    if (!is_smoothed)
        net->scores.count = 0;
    for (size_t i = 0; i < fv_result_count(result); i++) {
        const float score = fv_result_finding(result, i)->score;
        float *scores = net->scores.items;
        if (i < net->scores.count)
            scores[i] += weight * (score - scores[i]);
        else
            TRY(LIST_APPEND(&net->scores, score, err));
    }
    return FV_OK;
}

static int compare_predictions(const void *first, const void *second)
{
    const fvc_prediction *a = first, *b = second;
    if (a->confidence != b->confidence)
        return a->confidence > b->confidence ? -1 : 1;
    return a->class_id - b->class_id;
}

static fv_status rank(fvc_net *net, int top, fv_error *err)
{
    list *ranked = &net->answers;
    ranked->count = 0;
    for (size_t i = 0; i < net->scores.count; i++) {
        const fvc_prediction prediction = {(int)i, ((float *)net->scores.items)[i]};
        /* A lone answer needs some confidence, even at a threshold of 0. */
        if (prediction.confidence >= (float)net->settings.threshold &&
            (top != 1 || prediction.confidence > 0))
            TRY(LIST_APPEND(ranked, prediction, err));
    }
    if (ranked->count > 1)
        qsort(ranked->items, ranked->count, sizeof(fvc_prediction), compare_predictions);
    if (top > 0 && ranked->count > (size_t)top)
        ranked->count = (size_t)top;
    return FV_OK;
}

fv_status fvc_classify(fvc_net *net, const fvc_picture *image, int top, const fvc_prediction **out,
                       size_t *count, fv_error *err)
{
    TRY(net_require(net, FVC_FLAGS_IMAGENET | FVC_FLAGS_ACTIONNET, err));
    if (net->frames_to_skip > 0) {
        net->frames_to_skip--;
    } else {
        TRY(net_run(net, image, 1, err));
        TRY(net_end_stage(net, STAGE_POST, update_scores(net, err)));
        net->frames_to_skip = net->clip ? (int)net->settings.skip_frames : 0;
    }
    TRY(rank(net, top, err));
    *out = net->answers.items;
    *count = net->answers.count;
    return FV_OK;
}
