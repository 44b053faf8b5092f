/* Jansson's constructors take NULL for a part that failed, so only the whole needs a check. */
#include "base/float_state.h"
#include "engine/json.h"
#include "tasks/result.h"

static json_t *rounded(float value, double steps)
{
    return json_real(round(value * steps) / steps);
}

static json_t *position(float value)
{
    return rounded(value, 100);
}

static json_t *score(float value)
{
    return rounded(value, 1e6);
}

static json_t *with_field(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *keypoints_json(const fv_finding *finding, bool as_pairs)
{
    json_t *list = json_array();
    for (size_t i = 0; i < finding->keypoint_count; i++) {
        const fv_keypoint *point = &finding->keypoints[i];
        json_t *x = position(point->x), *y = position(point->y);
        fv_json_append(&list, as_pairs ? json_pack("[oo]", x, y)
                                       : json_pack("{sssososo}", "name", point->name, "x", x, "y",
                                                   y, "score", score(point->score)));
    }
    return list;
}

static json_t *finding_json(const fv_finding *finding, const fv_decoder *decoder)
{
    const fv_task_kind kind = decoder->kind;
    json_t *object = json_pack("{sissso}", "class_id", finding->class_id, "label", finding->label,
                               kind == FV_TASK_SEGMENT ? "share" : "score", score(finding->score));
    if (!fv_finds_objects(decoder))
        return object;

    const float *box = finding->box;
    object = with_field(object, "box",
                        json_pack("[oooo]", position(box[0]), position(box[1]), position(box[2]),
                                  position(box[3])));
    if (finding->track_id)
        object = with_field(object, "track_id", json_integer(finding->track_id));
    if (finding->frames_lost)
        object = with_field(object, "frames_lost", json_integer(finding->frames_lost));
    if (kind == FV_TASK_POSE)
        return with_field(object, "keypoints", keypoints_json(finding, false));
    return finding->keypoint_count ? with_field(object, "landmarks", keypoints_json(finding, true))
                                   : object;
}

static json_t *findings_json(const fv_result *result)
{
    json_t *list = json_array();
    for (size_t i = 0; i < fv_result_count(result); i++)
        fv_json_append(&list, finding_json(fv_result_finding(result, i), result->recipe->decoder));
    return list;
}

static json_t *with_answer(json_t *object, const fv_result *result)
{
    const fv_task_kind kind = result->recipe->decoder->kind;
    if (kind == FV_TASK_MATTE)
        return with_field(object, "foreground", score(fv_result_summarise(result).mean));
    if (kind == FV_TASK_DEPTH) {
        const fv_map_summary depth = fv_result_summarise(result);
        return with_field(object, "depth",
                          json_pack("{sososo}", "min", score(depth.low), "max", score(depth.high),
                                    "mean", score(depth.mean)));
    }
    const char *key = kind == FV_TASK_DETECT ? "detections"
                      : kind == FV_TASK_POSE ? "poses"
                                             : "classes";
    return with_field(object, key, findings_json(result));
}

fv_status fv_result_json_at(const fv_result *result, const char *source, int64_t frame,
                            const double *time, char **json, fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    json_t *object = json_pack("{sosIsisi}", "source", fv_json_text(source ? source : ""), "frame",
                               (json_int_t)frame, "width", result->width, "height", result->height);
    if (time)
        object = with_field(object, "time", fv_json_number(round(*time * 1e6) / 1e6));
    object = with_answer(object, result);
    *json = fv_json_dump(object, JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(10));
    json_decref(object);
    return *json ? FV_OK : fv_out_of_memory(err);
}

fv_status fv_result_json(const fv_result *result, const char *source, int64_t frame, char **json,
                         fv_error *err)
{
    return fv_result_json_at(result, source, frame, NULL, json, err);
}
