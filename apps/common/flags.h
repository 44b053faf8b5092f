/* Flags as tables: the same rows drive the parser and --help. */
#ifndef APPS_FLAGS_H
#define APPS_FLAGS_H

#include <stdio.h>

#include "common/console.h"

typedef struct flag flag;

/* Stores `text` in the flag's target, or fails with FV_ERR_ARGUMENT. */
typedef fv_status flag_parser(const flag *self, const char *text, fv_error *err);

struct flag {
    const char *name;  /* "--output" */
    const char *value; /* how --help names the value; NULL for a switch */
    flag_parser *parse;
    void *target;
    const char *help;
    const char *alias; /* "-o", or NULL */
};

/* A section of --help. `flags` ends with a zeroed row. */
typedef struct flag_group {
    const char *title;
    const flag *flags;
} flag_group;

/* Strings that stay in argv. */
typedef struct text_list {
    const char **items;
    size_t count;
} text_list;

fv_status text_list_append(text_list *list, const char *text, fv_error *err);

/* Parsers, with the type of their target. */
flag_parser flag_switch;   /* bool */
flag_parser flag_text;     /* const char * */
flag_parser flag_texts;    /* text_list; the flag may be repeated */
flag_parser flag_count;    /* int, 1 or more */
flag_parser flag_whole;    /* int, 0 or more */
flag_parser flag_real;     /* double */
flag_parser flag_duration; /* double, 0 or more */
flag_parser flag_positive; /* double, above 0 */
flag_parser flag_fraction; /* double, 0 to 1 */
flag_parser flag_choice;   /* int: the position of the text in a `value` such as "off|fast|full" */

/* Fails with "--name needs WANTED, got 'text'". */
fv_status flag_refuse(const flag *self, const char *wanted, const char *text, fv_error *err);

/*
 * Parses `--flag value` and `--flag=value` anywhere before a `--`, and collects the other
 * arguments in `operands`. `groups` and `arguments` end with NULL.
 */
fv_status flags_parse(const flag_group *const *groups, char **arguments, text_list *operands,
                      fv_error *err);

/* The flag called by the first `length` characters of `name`, or NULL. Earlier groups win. */
const flag *flags_find(const flag_group *const *groups, const char *name, size_t length);

/* `separator` stands between a flag and its value. */
void flags_write_help(FILE *stream, const flag_group *const *groups, const char *separator);

static inline void flags_print_help(const flag_group *const *groups, const char *separator)
{
    flags_write_help(stdout, groups, separator);
}

#endif
