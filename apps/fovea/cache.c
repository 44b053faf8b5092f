#include <stdio.h>
#include <string.h>

#include "command.h"
#include "common/report.h"
#include "fovea/report.h"

static bool as_json;

static const flag_group cache_flags = {
    "Report",
    (const flag[]){
        {"--json", NULL, flag_switch, &as_json, "print one JSON object"},
        {0},
    },
};

static void print_cache(const json_t *report)
{
    printf("%s: %.0f bytes\n", report_text(report, "path"), report_number(report, "bytes"));
    size_t index;
    const json_t *device;
    json_array_foreach(json_object_get(report, "devices"), index, device)
        printf("%6.0f records for %s, Fovea %s\n", report_number(device, "records"),
               report_text(device, "name"), report_text(device, "version"));
}

static fv_status cache(const text_list *operands, fv_error *err)
{
    const char *action = operands->count ? operands->items[0] : "show";
    if (strcmp(action, "clear") == 0)
        TRY(fv_cache_clear(err));
    else if (strcmp(action, "show") != 0)
        return FAIL(err, FV_ERR_ARGUMENT, "expected 'show' or 'clear', got '%s'", action);

    char *text;
    TRY(fv_cache_inspect(&text, err));
    json_t *report;
    TRY(report_parse(text, &report, err));
    (as_json ? report_print : print_cache)(report);
    json_decref(report);
    return FV_OK;
}

const command cache_command = {
    .name = "cache",
    .summary = "Show or clear the tuning cache",
    .usage = "[show|clear] [--json]",
    .example = "fovea cache clear",
    .max_operands = 1,
    .groups = {&cache_flags},
    .run = cache,
};
