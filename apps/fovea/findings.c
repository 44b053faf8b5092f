#include "findings.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/report.h"
#include "fovea/private/media.h"

static void print_finding(const fv_finding *finding, fv_task_kind kind)
{
    const float *box = finding->box;
    printf("  %5.1f%%  ", 100 * finding->score);
    /* A label comes from a model's author, and must not drive the terminal. */
    for (const char *c = finding->label; *c; c++)
        putchar((unsigned char)*c < ' ' ? ' ' : *c);
    if (finding->track_id)
        printf(" #%d", finding->track_id);
    if (kind == FV_TASK_DETECT || kind == FV_TASK_POSE)
        printf("  (%.0f, %.0f) to (%.0f, %.0f)", box[0], box[1], box[2], box[3]);
    putchar('\n');
}

/* The JSON has the figures of a map. */
static fv_status print_map(char *json, fv_task_kind kind, fv_error *err)
{
    json_t *report = NULL;
    TRY(report_parse(json, &report, err));
    const json_t *depth = json_object_get(report, "depth");
    if (kind == FV_TASK_DEPTH)
        printf("  depth from %g to %g\n", report_number(depth, "min"), report_number(depth, "max"));
    else
        printf("  %5.1f%%  foreground\n", 100 * report_number(report, "foreground"));
    json_decref(report);
    return FV_OK;
}

fv_status print_json(const fv_sample *sample, fv_error *err)
{
    char *json = NULL;
    TRY(fv_sample_json(sample, &json, err));
    console_clear();
    puts(json);
    fv_free(json);
    return console_flush(err);
}

fv_status print_findings(const fv_sample *sample, fv_task_kind kind, bool is_photo, fv_error *err)
{
    char *json = NULL;
    if (kind == FV_TASK_DEPTH || kind == FV_TASK_MATTE)
        TRY(fv_sample_json(sample, &json, err));

    fv_status status = FV_OK;
    console_clear();
    flockfile(stdout);
    if (is_photo)
        puts(sample->source);
    else
        printf("%s, frame %" PRId64 " at %.3f s\n", sample->source, sample->frame, sample->time);
    if (json)
        status = print_map(json, kind, err);
    else if (fv_result_count(sample->result) == 0)
        puts("  nothing found");
    for (size_t i = 0; i < fv_result_count(sample->result); i++)
        print_finding(fv_result_finding(sample->result, i), kind);
    funlockfile(stdout);
    return status == FV_OK ? console_flush(err) : status;
}
