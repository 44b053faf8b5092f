/* The numbers that can change between frames. Each has the name of its flag. */
#include <float.h>
#include <math.h>
#include <strings.h>

#include "flag_table.h"
#include "log.h"
#include "net.h"

typedef struct setting {
    const char *name;
    size_t offset;
    double usual, low, high;
    bool is_switch;
} setting;

#define AT(field) offsetof(net_settings, field)

/* A classifier's scores may be logits, so its threshold may be any number. */
static const setting settings[] = {
    {"threshold", AT(threshold), 0, -FLT_MAX, FLT_MAX},
    {"smoothing", AT(smoothing), 0, 0, 1e6},
    {"skip-frames", AT(skip_frames), 1, 0, 1e6},
    {"clustering", AT(clustering), 0.75, 0, 1e6},
    {"alpha", AT(alpha), 0, 0, 255},
    {"line-width", AT(line_width), 2, 0, 1e4},
    {"tracking", AT(tracking), 0, 0, 1, .is_switch = true},
    {"tracker-min-frames", AT(min_frames), 3, 0, 1e6},
    {"tracker-drop-frames", AT(drop_frames), 15, 0, 1e6},
    {"tracker-overlap", AT(overlap), 0.5, 0, 1},
    {"keypoint-scale", AT(keypoint_scale), 0.0052, 0, 1e3},
    {"link-scale", AT(link_scale), 0.0013, 0, 1e3},
    {"profile", AT(profile), 0, 0, 1, .is_switch = true},
};

static const setting *find_setting(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (is_same_name(name, strlen(name), settings[i].name))
            return &settings[i];
    return NULL;
}

/* A task that finds objects applies the threshold itself, on the device. */
static fv_status pass_threshold(fvc_net *net, double value, fv_error *err)
{
    if (net->kind != FVC_DETECTNET && net->kind != FVC_POSENET)
        return FV_OK;
    json_t *number = json_real(value);
    char *text = json_dumps(number, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    const fv_status status =
        text ? fv_task_set(net->task, "threshold", text, err) : OUT_OF_MEMORY(err);
    json_decref(number);
    free(text);
    return status;
}

fv_status fvc_net_set(fvc_net *net, const char *name, double value, fv_error *err)
{
    const setting *row = find_setting(name);
    if (!row)
        return FAIL(err, FV_ERR_ARGUMENT, "there is no setting '%s'", name);
    if (!(value >= row->low && value <= row->high))
        return FAIL(err, FV_ERR_ARGUMENT, "%s needs a number from %.10g to %.10g, got %g",
                    row->name, row->low, row->high, value);
    if (row->offset == AT(threshold))
        TRY(pass_threshold(net, value, err));
    memcpy((char *)&net->settings + row->offset, &value, sizeof value);
    if (row->offset == AT(alpha))
        classes_apply_alpha(net);
    return FV_OK;
}

double fvc_net_get(const fvc_net *net, const char *name)
{
    const setting *row = find_setting(name);
    double value = NAN;
    if (row)
        memcpy(&value, (const char *)&net->settings + row->offset, sizeof value);
    return value;
}

static double usual_value(const fvc_net *net, const setting *row)
{
    if (row->offset == AT(alpha))
        return net_kinds[net->kind].alpha;
    if (row->offset != AT(threshold))
        return row->usual;
    const json_t *stated = json_object_get(net->description, "threshold");
    return stated ? json_number_value(stated) : net_kinds[net->kind].threshold;
}

static fv_status read_tracker(fvc_net *net, const char *name, fv_error *err)
{
    if (strcasecmp(name, "KLT") == 0)
        log_line(FVC_LOG_WARNING, "Fovea has no KLT tracker, so the IOU tracker is used");
    else if (strcasecmp(name, "IOU") != 0 && strcasecmp(name, "none") != 0)
        return FAIL(err, FV_ERR_ARGUMENT, "--tracker needs IOU, got '%s'", name);
    net->settings.tracking = strcasecmp(name, "none") != 0;
    return FV_OK;
}

fv_status settings_read(fvc_net *net, const fvc_args *args, fv_error *err)
{
    for (const setting *row = settings; row < settings + COUNT_OF(settings); row++) {
        double value = usual_value(net, row);
        const bool is_ours = find_flag(1u << net->kind, row->name, strlen(row->name)) != NULL;
        if (is_ours && row->is_switch)
            value = fvc_args_has(args, row->name);
        else if (is_ours)
            TRY(fvc_args_number(args, row->name, row->low, row->high, &value, err));
        TRY(fvc_net_set(net, row->name, value, err));
    }
    const char *name = fvc_args_text(args, "tracker", NULL);
    return name && net->kind == FVC_DETECTNET ? read_tracker(net, name, err) : FV_OK;
}
