#include "tasks/text.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/limits.h"
#include "engine/json.h"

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

fv_status fv_json_parse(const char *text, size_t flags, const char *origin, json_t **out,
                        fv_error *err)
{
    json_error_t problem;
    errno = 0;
    if ((*out = json_loads(text, flags, &problem)))
        return FV_OK;
    if (fv_was_out_of_memory())
        return fv_out_of_memory(err);
    return fv_fail(err, FV_ERR_FORMAT, "%s:%d: %s", origin, problem.line, problem.text);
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
        return fv_parse_numbers(text, " \t,;|()[]");

    const size_t digits = strspn(text + 1, "0123456789abcdefABCDEF");
    if (text[1 + digits] || (digits != 6 && digits != 8))
        return NULL;
    json_t *numbers = json_array();
    for (size_t i = 1; i < digits; i += 2)
        fv_json_append(&numbers, json_integer(strtol((char[]){text[i], text[i + 1], 0}, NULL, 16)));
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
