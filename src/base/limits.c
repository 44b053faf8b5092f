#include "base/limits.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

#define MIB(count) ((int64_t)(count) << 20)
#define GIB(count) ((int64_t)(count) << 30)

fv_limit fv_limit_model_bytes = {"FOVEA_MAX_MODEL_BYTES", "bytes", GIB(8), GIB(1024)};
fv_limit fv_limit_nodes = {"FOVEA_MAX_NODES", "nodes", 200000, 100000000};
/* So that any layer may also be a part of a concatenation. */
fv_limit fv_limit_steps = {"FOVEA_MAX_STEPS", "steps", 400000, 200000000};
/* Each level is a few frames of the stack. */
fv_limit fv_limit_nesting = {"FOVEA_MAX_NESTING", "levels", 32, 128};
fv_limit fv_limit_loop_turns = {"FOVEA_MAX_LOOP_TURNS", "turns", 1000000, INT32_MAX};
fv_limit fv_limit_tensor_bytes = {"FOVEA_MAX_TENSOR_BYTES", "bytes", GIB(4), GIB(16)};
fv_limit fv_limit_arena_bytes = {"FOVEA_MAX_ARENA_BYTES", "bytes", GIB(32), GIB(1024)};
fv_limit fv_limit_image_bytes = {"FOVEA_MAX_IMAGE_BYTES", "bytes", GIB(1), GIB(16)};
/* At the most, four bytes for each still fit an int. */
fv_limit fv_limit_image_pixels = {"FOVEA_MAX_IMAGE_PIXELS", "pixels", 250000000, 500000000};
fv_limit fv_limit_text_bytes = {"FOVEA_MAX_TEXT_BYTES", "bytes", MIB(64), GIB(1)};
fv_limit fv_limit_label_bytes = {"FOVEA_MAX_LABEL_BYTES", "bytes", 4096, MIB(1)};
fv_limit fv_limit_classes = {"FOVEA_MAX_CLASSES", "classes", 1000000, 100000000};
fv_limit fv_limit_page_clients = {"FOVEA_MAX_PAGE_CLIENTS", "clients", 32, 256};

/* A number, with K, M or G after it for powers of 1024. 0 if `text` is anything else. */
static double parse_amount(const char *text)
{
    static const char suffixes[] = "KMG";
    char *end;
    const double number = (double)strtoll(text, &end, 10);
    if (!*end)
        return number;
    const char *suffix = strchr(suffixes, toupper((unsigned char)*end));
    return suffix && !end[1] ? number * (1024 << 10 * (suffix - suffixes)) : 0;
}

static int64_t read_variable(const fv_limit *limit)
{
    const char *text = getenv(limit->variable);
    if (!text || !*text)
        return limit->usual;
    const double amount = parse_amount(text);
    if (amount >= 1 && amount <= (double)limit->most)
        return (int64_t)amount;

    const int64_t instead = amount < 1 ? limit->usual : limit->most;
    fv_log(FV_LOG_WARNING,
           "%s is \"%s\", not a whole number from 1 to %" PRId64
           " (K, M or G may follow it); using %" PRId64,
           limit->variable, text, limit->most, instead);
    return instead;
}

int64_t fv_limit_value(fv_limit *limit)
{
    if (!limit->value)
        limit->value = read_variable(limit);
    return limit->value;
}

void fv_limit_set(fv_limit *limit, int64_t value)
{
    limit->value = value;
}

fv_status fv_limit_check(fv_limit *limit, int64_t amount, fv_error *err, const char *subject, ...)
{
    const int64_t value = fv_limit_value(limit);
    if (amount <= value)
        return FV_OK;

    char text[sizeof err->message / 2];
    va_list args;
    va_start(args, subject);
    vsnprintf(text, sizeof text, subject, args);
    va_end(args);
    if (value >= limit->most)
        return fv_fail(err, FV_ERR_LIMIT,
                       "%s is past the limit of %" PRId64 " %s, which cannot be raised", text,
                       value, limit->unit);
    return fv_fail(err, FV_ERR_LIMIT,
                   "%s is past the limit of %" PRId64 " %s; set %s to raise it, up to %" PRId64,
                   text, value, limit->unit, limit->variable, limit->most);
}
