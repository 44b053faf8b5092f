#include "tasks/text.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/limits.h"

#define BLANKS " \t"
#define DIGITS "0123456789"

fv_status fv_text_read(const char *path, char **out, fv_error *err)
{
    fv_bytes file;
    FV_TRY(fv_file_read(path, &fv_limit_text_bytes, &file, err));
    char *text = (char *)file.data;
    if (strlen(text) != file.size) {
        free(text);
        return fv_fail(err, FV_ERR_FORMAT, "%s is UTF-16 or not text; save it as UTF-8", path);
    }
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        memmove(text, text + 3, file.size - 2);
    *out = text;
    return FV_OK;
}

static bool append_numbers(json_t *numbers, const char *text, const char *separators,
                           locale_t plain)
{
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        /* Each number is copied out, or the "0x3" in a shape would be read as hexadecimal. */
        char word[64], *end = NULL;
        const size_t length = strcspn(text, separators);
        if (length >= sizeof word)
            return false;
        memcpy(word, text, length);
        word[length] = 0;
        text += length;

        double number = strtod_l(word, &end, plain);
        if (end != word && *end == '/')
            number /= strtod_l(end + 1, &end, plain);
        if (*end || !isfinite(number))
            return false;
        const bool whole = number == floor(number) && fabs(number) <= INT32_MAX;
        if (json_array_append_new(numbers, whole ? json_integer((int)number) : json_real(number)))
            return false;
    }
    return true;
}

json_t *fv_parse_numbers(const char *text, const char *separators)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return NULL;
    json_t *numbers = json_array();
    const bool parsed = append_numbers(numbers, text, separators, plain);
    freelocale(plain);
    if (parsed)
        return numbers;
    json_decref(numbers);
    return NULL;
}

json_t *fv_parse_colour(const char *text)
{
    if (text[0] != '#')
        return fv_parse_numbers(text, BLANKS ",;|()[]");

    const size_t digits = strspn(text + 1, DIGITS "abcdefABCDEF");
    if (text[1 + digits] || (digits != 6 && digits != 8))
        return NULL;
    json_t *numbers = json_array();
    for (size_t i = 1; i < digits; i += 2)
        json_array_append_new(numbers,
                              json_integer(strtol((char[]){text[i], text[i + 1], 0}, NULL, 16)));
    return numbers;
}

bool fv_is_numbers(const json_t *value, size_t least, size_t most, double low, double high,
                   bool whole)
{
    const size_t count = json_array_size(value);
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(value, i);
        const double x = json_number_value(item);
        if (!json_is_number(item) || x < low || x > high || (whole && x != floor(x)))
            return false;
    }
    return json_is_array(value) && count >= least && count <= most;
}

static json_t *trimmed_string(const char *text, size_t length)
{
    while (length && strchr(BLANKS, *text))
        text++, length--;
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    return json_stringn(text, length);
}

/* Appends the trimmed pieces of `text`. CRLF counts as one separator. False if it is not UTF-8. */
static bool split(const char *text, const char *separators, json_t *pieces)
{
    while (*text) {
        const size_t length = strcspn(text, separators);
        if (json_array_append_new(pieces, trimmed_string(text, length)))
            return false;
        text += length;
        text += strncmp(text, "\r\n", 2) == 0 ? 2 : *text != 0;
    }
    return true;
}

fv_status fv_labels_read(const char *path, json_t **out, fv_error *err)
{
    char *text = NULL;
    FV_TRY(fv_text_read(path, &text, err));
    json_t *lines = json_array();
    const bool is_utf8 = split(text, "\r\n", lines);
    const size_t count = json_array_size(lines);
    free(text);
    if (is_utf8) {
        *out = lines;
        return FV_OK;
    }
    json_decref(lines);
    return fv_fail(err, FV_ERR_FORMAT, "%s:%zu: this is not UTF-8; save the file as UTF-8", path,
                   count + 1);
}

static const char *line_at(const json_t *lines, size_t index)
{
    return json_string_value(json_array_get(lines, index));
}

/* A blank line stands for an unused class only if that makes the count right. */
static void drop_blank_lines(json_t *lines, size_t class_count)
{
    while (json_array_size(lines) && !*line_at(lines, json_array_size(lines) - 1))
        json_array_remove(lines, json_array_size(lines) - 1);
    if (json_array_size(lines) == class_count)
        return;
    for (size_t i = json_array_size(lines); i-- > 0;)
        if (!*line_at(lines, i))
            json_array_remove(lines, i);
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

static void drop_prefixes(json_t *lines)
{
    const size_t count = json_array_size(lines);
    for (size_t i = 0; i < count; i++)
        if (!prefix_length(line_at(lines, i), i))
            return;
    for (size_t i = 0; i < count; i++) {
        const char *line = line_at(lines, i);
        json_array_set_new(lines, i, json_string(line + prefix_length(line, i)));
    }
}

json_t *fv_labels_tidy(const json_t *lines, int class_count)
{
    json_t *labels = json_deep_copy(lines);
    drop_blank_lines(labels, (size_t)class_count);
    if (json_array_size(labels) == 1 && class_count > 1) {
        const char *line = line_at(labels, 0);
        json_t *pieces = json_array();
        split(line, strpbrk(line, ";\t") ? ";\t" : ",", pieces);
        json_decref(labels);
        labels = pieces;
    }
    drop_prefixes(labels);
    return labels;
}

fv_status fv_colours_read(const char *path, json_t **out, fv_error *err)
{
    json_t *lines = NULL;
    FV_TRY(fv_labels_read(path, &lines, err));
    json_t *colours = json_array();
    fv_status status = FV_OK;
    for (size_t i = 0; i < json_array_size(lines) && status == FV_OK; i++) {
        const char *line = line_at(lines, i);
        json_t *colour = fv_parse_colour(line);
        if (fv_is_colour(colour))
            status = json_array_append(colours, colour) ? fv_out_of_memory(err) : FV_OK;
        else if (*line)
            status = fv_fail(err, FV_ERR_FORMAT,
                             "%s:%zu: a colour is 'R G B [A]', each from 0 to 255, or '#RRGGBB'; "
                             "got '%s'",
                             path, i + 1, line);
        json_decref(colour);
    }
    json_decref(lines);
    if (status == FV_OK && !json_array_size(colours))
        status = fv_fail(err, FV_ERR_FORMAT, "%s has no colours", path);
    if (status == FV_OK)
        *out = colours;
    else
        json_decref(colours);
    return status;
}
