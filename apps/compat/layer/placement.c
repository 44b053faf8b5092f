#include "placement.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "args.h"
#include "compat/picture/gpu.h"
#include "flag_table.h"
#include "fovea/compat/net.h"
#include "log.h"

static const char *without_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

/* `choices` lists the words for each number from 0, and ends with NULL. */
static fv_status read_choice(const fvc_args *args, const char *name, const char *const *choices,
                             int *out, fv_error *err)
{
    const char *given = fvc_args_text(args, name, NULL);
    for (*out = 0; choices[*out]; ++*out)
        if (!given || fvc_list_has(choices[*out], given))
            return FV_OK;
    return FAIL(err, FV_ERR_ARGUMENT, "--%s needs %s, got '%s'", name,
                find_flag(EVERY_FLAG_SET, name, strlen(name))->value, given);
}

static bool may_fall_back(const fvc_args *args)
{
    return fvc_args_has(args, "allowGPUFallback") &&
           !fvc_list_has("0,false,no,off", fvc_args_text(args, "allowGPUFallback", "1"));
}

fv_status placement_read(const fvc_args *args, placement *self, fv_error *err)
{
    const char *given = without_prefix(fvc_args_text(args, "device", "auto"), "DEVICE_");
    self->may_fall_back = may_fall_back(args);
    const bool is_dla = fvc_list_has("DLA,DLA_0,DLA_1,DLA0,DLA1", given);
    if (is_dla && !self->may_fall_back)
        return FAIL(err, FV_ERR_DEVICE,
                    "Fovea cannot run on %s, as the DLA has no public interface; "
                    "--allowGPUFallback lets it run elsewhere",
                    given);
    if (is_dla)
        log_line(FVC_LOG_WARNING, "Fovea does not use the DLA, so %s falls back", given);

    snprintf(self->device, sizeof self->device, "%s%s",
             isdigit((unsigned char)*given) ? "cuda:" : "",
             is_dla                          ? "auto"
             : strcasecmp(given, "GPU") == 0 ? "cuda"
                                             : given);
    for (char *c = self->device; *c; c++)
        *c = (char)tolower((unsigned char)*c);

    static const char *const precisions[] = {"auto,fastest,TYPE_FASTEST", "fp32,TYPE_FP32",
                                             "fp16,TYPE_FP16", "int8,TYPE_INT8", NULL};
    static const char *const tunings[] = {"fast", "off", "full", NULL};
    int precision, tuning;
    TRY(read_choice(args, "precision", precisions, &precision, err));
    TRY(read_choice(args, "tune", tunings, &tuning, err));
    self->options =
        (fv_engine_options){sizeof self->options, self->device,
                            .precision = (fv_precision)precision, .tuning = (fv_tuning)tuning};
    return args_whole(args, "threads", 0, 1024, &self->options.threads, err);
}

fv_status placement_create_task(placement *self, const fv_model *model,
                                const fv_task_options *options, fv_task **out, fv_error *err)
{
    if (strcmp(self->device, "cpu") != 0 && gpu_is_lost_to_fork())
        log_line(FVC_LOG_WARNING, "this process cannot use the GPU, as its parent did before the "
                                  "fork; fork before the first image or network, or use spawn");
    const fv_status status = fv_task_create(model, options, out, err);
    if (status != FV_ERR_DEVICE || !self->may_fall_back)
        return status;
    log_line(FVC_LOG_WARNING, "%s; falling back", err->message);
    self->options.device = "auto";
    return fv_task_create(model, options, out, err);
}
