#include "tasks/calibration_cache.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/half.h"
#include "base/log.h"
#include "tasks/text.h"

#define BLANKS " \t"
#define LINE_ENDS "\r\n"

/* A scale is the bits of a float32, as up to eight hex digits, and covers 127 levels each way. */
static fv_status read_line(char *line, fv_arena *arena, fv_range *out, fv_error *err)
{
    char *colon = strrchr(line, ':');
    if (!colon)
        return fv_fail(err, FV_ERR_FORMAT, "'%.80s' is not a tensor's name, a colon and a scale",
                       line);
    *colon = 0;
    const char *digits = colon + 1 + strspn(colon + 1, BLANKS);
    const size_t length = strspn(digits, "0123456789abcdefABCDEF");
    const float peak = 127 * (fv_float_bits){.bits = (uint32_t)strtoul(digits, NULL, 16)}.value;
    if ((length != 8 && (length != 1 || *digits != '0')) ||
        digits[length + strspn(digits + length, BLANKS)] || !isfinite(2 * peak) || peak < 0)
        return fv_fail(err, FV_ERR_FORMAT,
                       "the scale of '%.200s' is '%.40s', not the 8 hex digits of a positive float",
                       line, digits);
    *out = (fv_range){fv_arena_strdup(arena, line), -peak, peak};
    return out->tensor ? FV_OK : fv_out_of_memory(err);
}

static fv_status parse(char *text, fv_arena *arena, fv_ranges *out, fv_error *err)
{
    size_t most = 0;
    for (const char *c = text; *c; c++)
        most += *c == ':';
    if (!(out->at = FV_ARENA_NEW(arena, fv_range, most + 1)))
        return fv_out_of_memory(err);

    char *rest;
    text += strspn(text, BLANKS LINE_ENDS);
    if (strncasecmp(text, "TRT-", 4) != 0)
        return fv_fail(err, FV_ERR_FORMAT,
                       "it does not start with TRT-, as a calibration cache does");
    strtok_r(text, LINE_ENDS, &rest);
    for (char *line; (line = strtok_r(NULL, LINE_ENDS, &rest));)
        if (line[strspn(line, BLANKS)])
            FV_TRY(read_line(line, arena, &out->at[out->count++], err));
    const char *repeated = fv_ranges_sort(out);
    return repeated ? fv_fail(err, FV_ERR_FORMAT, "'%.200s' has two scales", repeated) : FV_OK;
}

/* Caches also list tensors that TensorRT made up, so a few strangers are no cause for alarm. */
static fv_status check_names(const fv_graph *graph, const fv_ranges *ranges, fv_error *err)
{
    size_t inner = 0;
    FV_EACH_NODE(node, graph)
        for (int i = 0; i < node->output_count; i++)
            inner += fv_ranges_find(ranges, node->outputs[i]->name) && node->outputs[i]->uses;
    if (ranges->count == 0 || (inner == 0 && graph->first != graph->last))
        return fv_fail(err, FV_ERR_FORMAT, "none of its %zu tensors lies inside this model",
                       ranges->count);
    fv_log(FV_LOG_INFO, "the cache has scales for %zu tensors inside the model", inner);
    return FV_OK;
}

fv_status fv_calibration_cache_read(const char *path, const fv_graph *graph, fv_arena *arena,
                                    fv_ranges *out, fv_error *err)
{
    char *text;
    FV_TRY(fv_text_read(path, &text, err));
    *out = (fv_ranges){0};
    fv_status status = parse(text, arena, out, err);
    if (status == FV_OK)
        status = check_names(graph, out, err);
    if (status != FV_OK)
        fv_error_prefix(err, "%s", path);
    free(text);
    return status;
}
