#include "tasks/labels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "tasks/text.h"

#define BLANKS " \t"
#define DIGITS "0123456789"

/* Takes over `item`, which is NULL if memory ran out. */
static fv_status append(json_t *list, json_t *item, fv_error *err)
{
    return json_array_append_new(list, item) ? fv_out_of_memory(err) : FV_OK;
}

static fv_status keep_if_good(fv_status status, json_t **list)
{
    if (status != FV_OK) {
        json_decref(*list);
        *list = NULL;
    }
    return status;
}

static json_t *trimmed_string(const char *text, size_t length)
{
    while (length && strchr(BLANKS, *text))
        text++, length--;
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    return json_stringn(text, length);
}

/* Appends the trimmed pieces of `text`. CRLF counts as one separator. */
static fv_status split(const char *text, const char *separators, json_t *pieces, fv_error *err)
{
    while (*text) {
        FV_TRY(fv_limit_check(&fv_limit_classes, (int64_t)json_array_size(pieces) + 1, err,
                              "the list"));
        const size_t length = strcspn(text, separators);
        errno = 0;
        json_t *piece = trimmed_string(text, length);
        if (!piece && !fv_was_out_of_memory())
            return fv_fail(err, FV_ERR_FORMAT, "this is not UTF-8; save the file as UTF-8");
        FV_TRY(append(pieces, piece, err));
        text += length;
        text += strncmp(text, "\r\n", 2) == 0 ? 2 : *text != 0;
    }
    return FV_OK;
}

fv_status fv_labels_read(const char *path, json_t **out, fv_error *err)
{
    char *text = NULL;
    FV_TRY(fv_text_read(path, &text, err));
    *out = json_array();
    const fv_status status = *out ? split(text, "\r\n", *out, err) : fv_out_of_memory(err);
    free(text);
    if (status != FV_OK)
        fv_error_prefix(err, "%s:%zu", path, json_array_size(*out) + 1);
    return keep_if_good(status, out);
}

static const char *line_at(const json_t *lines, size_t index)
{
    return json_string_value(json_array_get(lines, index));
}

/* A blank line stands for an unused class only if that makes the count right. */
static fv_status copy_lines(const json_t *lines, size_t class_count, json_t *labels, fv_error *err)
{
    size_t end = json_array_size(lines);
    while (end && !*line_at(lines, end - 1))
        end--;
    for (size_t i = 0; i < end; i++)
        if (end == class_count || *line_at(lines, i))
            FV_TRY(append(labels, json_incref(json_array_get(lines, i)), err));
    return FV_OK;
}

/* The length of a WordNet id ("n01440764 ") or of the line's own index ("7: "), else 0. */
static size_t prefix_length(const char *line, size_t index)
{
    const bool is_synset = line[0] == 'n' && strspn(line + 1, DIGITS) == 8;
    const size_t length = is_synset ? 9 : strspn(line, DIGITS);
    const size_t gap = strspn(line + length, BLANKS ":,;");
    const bool fits = is_synset || (length && strtoul(line, NULL, 10) == index);
    return fits && gap && line[length + gap] ? length + gap : 0;
}

static fv_status drop_prefixes(json_t *labels, fv_error *err)
{
    const size_t count = json_array_size(labels);
    for (size_t i = 0; i < count; i++)
        if (!prefix_length(line_at(labels, i), i))
            return FV_OK;
    for (size_t i = 0; i < count; i++) {
        const char *line = line_at(labels, i);
        if (json_array_set_new(labels, i, json_string(line + prefix_length(line, i))))
            return fv_out_of_memory(err);
    }
    return FV_OK;
}

static fv_status tidy(const json_t *lines, int class_count, json_t *labels, fv_error *err)
{
    FV_TRY(fv_limit_check(&fv_limit_classes, (int64_t)json_array_size(lines), err, "the list"));
    FV_TRY(copy_lines(lines, (size_t)class_count, labels, err));
    if (json_array_size(labels) == 1 && class_count > 1) {
        const char *line = line_at(labels, 0); /* which `lines` keeps alive */
        json_array_clear(labels);
        FV_TRY(split(line, strpbrk(line, ";\t") ? ";\t" : ",", labels, err));
    }
    FV_TRY(drop_prefixes(labels, err));
    for (size_t i = 0; i < json_array_size(labels); i++)
        FV_TRY(fv_limit_check(&fv_limit_label_bytes, (int64_t)strlen(line_at(labels, i)), err,
                              "label %zu", i));
    return FV_OK;
}

fv_status fv_labels_tidy(const json_t *lines, int class_count, json_t **out, fv_error *err)
{
    if (!(*out = json_array()))
        return fv_out_of_memory(err);
    return keep_if_good(tidy(lines, class_count, *out, err), out);
}

/*
 * A class's name or a comment may follow R G B, as in CamVid's list. Four numbers and a name are
 * refused, as they may as well be "ID R G B".
 */
static json_t *parse_named_colour(const char *line)
{
    char parts[3][16], name, plain[sizeof parts];
    if (sscanf(line, "%15[0-9]%*[ \t,;]%15[0-9]%*[ \t,;]%15[0-9]%*[ \t,;]%c", parts[0], parts[1],
               parts[2], &name) != 4 ||
        strchr("0123456789+-.|()[]", name))
        return fv_parse_colour(line);
    snprintf(plain, sizeof plain, "%s %s %s", parts[0], parts[1], parts[2]);
    return fv_parse_colour(plain);
}

static fv_status parse_colours(const json_t *lines, const char *path, json_t *colours,
                               fv_error *err)
{
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const char *line = line_at(lines, i);
        if (!*line)
            continue;
        errno = 0;
        json_t *colour = parse_named_colour(line);
        if (!colour && fv_was_out_of_memory())
            return fv_out_of_memory(err);
        FV_TRY(append(colours, colour ? colour : json_null(), err));
        if (!fv_is_colour(colour))
            return fv_fail(err, FV_ERR_FORMAT,
                           "%s:%zu: a colour is 'R G B [A]', each from 0 to 255, or '#RRGGBB'; "
                           "got '%.200s'",
                           path, i + 1, line);
    }
    return json_array_size(colours) ? FV_OK
                                    : fv_fail(err, FV_ERR_FORMAT, "%s has no colours", path);
}

fv_status fv_colours_read(const char *path, json_t **out, fv_error *err)
{
    json_t *lines = NULL;
    FV_TRY(fv_labels_read(path, &lines, err));
    *out = json_array();
    const fv_status status = *out ? parse_colours(lines, path, *out, err) : fv_out_of_memory(err);
    json_decref(lines);
    return keep_if_good(status, out);
}
