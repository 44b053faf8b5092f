#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "common/report.h"
#include "zoo_cache.h"

static bool as_json;

static const flag_group zoo_flags = {
    "Report",
    (const flag[]){
        {"--json", NULL, flag_switch, &as_json, "print a line of JSON for each model"},
        {0},
    },
};

static void print_json(const zoo_entry *entry, const zoo_place *at)
{
    json_object_set_new(entry->json, "path", json_string(at->files[0].text));
    json_object_set_new(entry->json, "cached", json_boolean(zoo_has_files(entry, at)));
    report_print(entry->json);
}

static double megabytes(const zoo_entry *entry)
{
    double total = 0;
    for (size_t i = 0; i < entry->file_count; i++)
        total += (double)entry->files[i].remote.bytes / 1e6;
    return total;
}

static void print_row(const zoo_entry *entry, const zoo_place *at)
{
    printf("%-17s %-8s %6.1f MB  %s%s%s\n", entry->name, report_text(entry->description, "task"),
           megabytes(entry), entry->licence, entry->is_default ? ", default" : "",
           zoo_has_files(entry, at) ? ", cached" : "");
    const char *const notes[][2] = {
        {"", entry->summary}, {"From: ", entry->publisher}, {"Tried: ", entry->tried}};
    for (size_t i = 0; i < COUNT_OF(notes); i++)
        if (*notes[i][1])
            printf("    %s%s\n", notes[i][0], notes[i][1]);
}

static fv_status visit(const zoo_entry *entry, bool pulls, fv_error *err)
{
    zoo_place at;
    TRY(zoo_find_place(entry, &at, err));
    if (pulls)
        TRY(zoo_pull(entry, &at, err));
    if (as_json)
        print_json(entry, &at);
    else if (pulls)
        puts(at.files[0].text);
    else
        print_row(entry, &at);
    return FV_OK;
}

static fv_status visit_all(const catalogue *zoo, bool pulls, text_list names, fv_error *err)
{
    for (size_t i = 0; i < names.count; i++)
        if (!catalogue_find(zoo, names.items[i]))
            return FAIL(err, FV_ERR_IO, "'%s' is not a name in 'fovea zoo list'", names.items[i]);
    for (size_t i = 0; i < names.count; i++)
        TRY(visit(catalogue_find(zoo, names.items[i]), pulls, err));
    for (size_t i = 0; i < zoo->count && !names.count; i++)
        if (!pulls || zoo->entries[i].is_default)
            TRY(visit(&zoo->entries[i], pulls, err));
    return FV_OK;
}

static fv_status run_zoo(const text_list *operands, fv_error *err)
{
    const char *action = operands->count ? operands->items[0] : "list";
    const bool pulls = strcmp(action, "pull") == 0;
    if (!pulls && strcmp(action, "list") != 0)
        return FAIL(err, FV_ERR_ARGUMENT, "expected 'list' or 'pull', got '%s'", action);
    const text_list names =
        operands->count ? (text_list){operands->items + 1, operands->count - 1} : *operands;

    catalogue zoo;
    fv_status status = catalogue_open(&zoo, err);
    if (status == FV_OK)
        status = visit_all(&zoo, pulls, names, err);
    catalogue_close(&zoo);
    return status;
}

const command zoo_command = {
    .name = "zoo",
    .summary = "List or download the trained models whose names work as MODEL",
    .usage = "list|pull [NAME...] [--json]",
    .example = "fovea zoo pull resnet-50",
    .max_operands = SIZE_MAX,
    .groups = {&zoo_flags},
    .run = run_zoo,
};
