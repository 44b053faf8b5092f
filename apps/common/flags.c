#include "common/flags.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/parse.h"

fv_status text_list_append(text_list *list, const char *text, fv_error *err)
{
    const char **items = realloc(list->items, (list->count + 1) * sizeof *items);
    if (!items)
        return OUT_OF_MEMORY(err);
    items[list->count++] = text;
    list->items = items;
    return FV_OK;
}

fv_status flag_refuse(const flag *self, const char *wanted, const char *text, fv_error *err)
{
    return FAIL(err, FV_ERR_ARGUMENT, "%s needs %s, got '%s'", self->name, wanted, text);
}

fv_status flag_switch(const flag *self, const char *text, fv_error *err)
{
    if (text)
        return flag_refuse(self, "no value", text, err);
    *(bool *)self->target = true;
    return FV_OK;
}

fv_status flag_text(const flag *self, const char *text, fv_error *err)
{
    if (!*text)
        return flag_refuse(self, "a value", text, err);
    *(const char **)self->target = text;
    return FV_OK;
}

fv_status flag_texts(const flag *self, const char *text, fv_error *err)
{
    return text_list_append(self->target, text, err);
}

static fv_status store_integer(const flag *self, const char *text, int low, fv_error *err)
{
    long number;
    if (!parse_integer(text, low, INT_MAX, &number))
        return flag_refuse(self, low ? "a whole number above 0" : "a whole number", text, err);
    *(int *)self->target = (int)number;
    return FV_OK;
}

fv_status flag_count(const flag *self, const char *text, fv_error *err)
{
    return store_integer(self, text, 1, err);
}

fv_status flag_whole(const flag *self, const char *text, fv_error *err)
{
    return store_integer(self, text, 0, err);
}

fv_status flag_real(const flag *self, const char *text, fv_error *err)
{
    return parse_real(text, self->target) ? FV_OK : flag_refuse(self, "a number", text, err);
}

fv_status flag_duration(const flag *self, const char *text, fv_error *err)
{
    double *number = self->target;
    if (!parse_real(text, number) || *number < 0)
        return flag_refuse(self, "a time of 0 or more", text, err);
    return FV_OK;
}

fv_status flag_positive(const flag *self, const char *text, fv_error *err)
{
    double *number = self->target;
    if (!parse_real(text, number) || *number <= 0)
        return flag_refuse(self, "a number above 0", text, err);
    return FV_OK;
}

fv_status flag_fraction(const flag *self, const char *text, fv_error *err)
{
    double *number = self->target;
    if (!parse_real(text, number) || *number < 0 || *number > 1)
        return flag_refuse(self, "a number from 0 to 1", text, err);
    return FV_OK;
}

fv_status flag_choice(const flag *self, const char *text, fv_error *err)
{
    const char *choice = self->value;
    for (int position = 0; *choice; position++) {
        size_t length = strcspn(choice, "|");
        if (strlen(text) == length && strncasecmp(choice, text, length) == 0) {
            *(int *)self->target = position;
            return FV_OK;
        }
        choice += length + (choice[length] == '|');
    }
    return flag_refuse(self, self->value, text, err);
}

static bool is_named(const char *name, const char *argument, size_t length)
{
    return name && strlen(name) == length && strncmp(name, argument, length) == 0;
}

const flag *flags_find(const flag_group *const *groups, const char *name, size_t length)
{
    for (; *groups; groups++)
        for (const flag *row = (*groups)->flags; row->name; row++)
            if (is_named(row->name, name, length) || is_named(row->alias, name, length))
                return row;
    return NULL;
}

/* Parses the flag at `*cursor`, and steps over its value if that is an argument of its own. */
static fv_status parse_flag(const flag_group *const *groups, char ***cursor, fv_error *err)
{
    const char *argument = **cursor;
    size_t length = strcspn(argument, "=");
    const flag *row = flags_find(groups, argument, length);
    if (!row)
        return FAIL(err, FV_ERR_ARGUMENT, "unknown flag '%.*s'", (int)length, argument);

    const char *value = argument[length] ? argument + length + 1 : NULL;
    if (row->value && !value) {
        value = *++*cursor;
        if (!value || strncmp(value, "--", 2) == 0)
            return FAIL(err, FV_ERR_ARGUMENT, "%s needs a value: %s", row->name, row->value);
    }
    return row->parse(row, value, err);
}

fv_status flags_parse(const flag_group *const *groups, char **arguments, text_list *operands,
                      fv_error *err)
{
    bool only_operands = false;
    for (; *arguments; arguments++) {
        const char *argument = *arguments;
        if (only_operands || argument[0] != '-' || !argument[1])
            TRY(text_list_append(operands, argument, err));
        else if (strcmp(argument, "--") == 0)
            only_operands = true;
        else
            TRY(parse_flag(groups, &arguments, err));
    }
    return FV_OK;
}

static void write_flag(FILE *stream, const flag *row, const char *separator)
{
    const int help_column = 30;
    int width = fprintf(stream, "  ");
    if (row->alias)
        width += fprintf(stream, "%s, ", row->alias);
    width += fprintf(stream, "%s", row->name);
    if (row->value)
        width += fprintf(stream, "%s%s", separator, row->value);
    if (width > help_column - 2) { /* the man page finds the help by two spaces before it */
        fputc('\n', stream);
        width = 0;
    }
    fprintf(stream, "%*s%s\n", help_column - width, "", row->help);
}

void flags_write_help(FILE *stream, const flag_group *const *groups, const char *separator)
{
    for (const flag_group *const *group = groups; *group; group++) {
        fprintf(stream, "\n%s:\n", (*group)->title);
        for (const flag *row = (*group)->flags; row->name; row++)
            if (flags_find(groups, row->name, strlen(row->name)) == row)
                write_flag(stream, row, separator);
    }
}
